package sandbox_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func TestRelativePathsStartAtTheMainFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		cfg := load(t, "server { location /up/ { alias ../public/; } }", "conf/prod/html/a.txt", "conf/public/b.txt")
		cfg.Files.Dir = "conf/prod"
		box := start(t, cfg)
		for path, want := range map[string]string{"/a.txt": "html/a.txt", "/up/b.txt": "../public/b.txt"} {
			if got := get(t, box, "http://a.example"+path); got.Status != 200 || got.File != want {
				t.Errorf("%s gives %+v, want %s", path, got, want)
			}
		}
	})
}

func TestOfALargeTreeOnlyTheRootsAreLaidOut(t *testing.T) {
	files := []string{"www/a.txt"}
	for i := range 2000 {
		files = append(files, fmt.Sprintf("src/%d.go", i))
	}
	box := start(t, load(t, "server { location /w { alias www/; } }", files...))
	if got := get(t, box, "http://a.example/w/a.txt").Status; got != 200 {
		t.Errorf("a file under a root gives %d", got)
	}
	if _, err := box.Probe(t.Context(), traffic.Request{URL: "http://a.example/w../src/999.go"}); !errors.Is(err, sandbox.ErrNotObservable) {
		t.Errorf("a path out of the root gives %v", err)
	}
}
