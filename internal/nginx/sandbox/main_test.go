package sandbox_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

const (
	namespaces = "namespaces"
	loopback   = "loopback"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if os.Getenv(holdVariable) != "" {
		hold()
	}
	os.Exit(m.Run())
}

func find(t testing.TB) *sandbox.Binary {
	t.Helper()
	bin, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	return bin
}

// useMode forces a mode. It skips the test where the system has no namespaces to give.
func useMode(t testing.TB, mode string) {
	t.Helper()
	bin := find(t)
	t.Setenv("NGXPROOF_SANDBOX", mode)
	box, err := sandbox.Start(t.Context(), bin, &syntax.Config{})
	switch {
	case errors.Is(err, sandbox.ErrNoNamespaces):
		t.Skip(err)
	case err != nil:
		t.Fatal(err)
	}
	box.Close()
}

func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	for _, mode := range []string{namespaces, loopback} {
		t.Run(mode, func(t *testing.T) {
			useMode(t, mode)
			test(t, mode)
		})
	}
}

// load reads the content of an http block as a config. A file is a name, and after any "=" its content.
// The tree is also /etc/nginx.
func load(t testing.TB, http string, files ...string) *syntax.Config {
	t.Helper()
	directives, findings := syntax.Parse("nginx.conf", []byte("events {} http { "+http+"\n}"))
	if len(findings) > 0 {
		t.Fatal(findings[0].Message)
	}
	tree := fstest.MapFS{}
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return &syntax.Config{Directives: directives, Files: syntax.Files{FS: tree, Dir: ".", Mounts: []syntax.Mount{{At: "/etc/nginx", Dir: "."}}}}
}

func start(t testing.TB, cfg *syntax.Config) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(t.Context(), find(t), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Error(err)
		}
	})
	return box
}

func get(t testing.TB, box *sandbox.Sandbox, url string) traffic.Outcome {
	t.Helper()
	outcome, err := box.Probe(t.Context(), traffic.Request{URL: url})
	if err != nil {
		t.Fatalf("%s: %v", url, err)
	}
	return outcome
}
