package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
)

func shellScript(t *testing.T, name, text string) string {
	if err := os.WriteFile(name, []byte("#!/bin/sh\n"+text+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestFind(t *testing.T) {
	onPath, other := t.TempDir(), t.TempDir()
	shellScript(t, filepath.Join(onPath, "nginx"), "echo 'nginx version: nginx/1.24.0 (Ubuntu)' >&2")
	resty := shellScript(t, filepath.Join(other, "resty"), "echo 'nginx version: openresty/1.25.3.2' >&2")
	impostor := shellScript(t, filepath.Join(other, "impostor"), "echo hello")
	for _, test := range []struct{ name, flag, env, path, want, wantErr string }{
		{name: "PATH is the last resort", path: onPath, want: "1.24.0"},
		{name: "the environment goes before PATH", env: resty, path: onPath, want: "1.25.3"},
		{name: "the flag goes before the environment", flag: resty, env: "none", want: "1.25.3"},
		{name: "none is no error", flag: "none", path: onPath},
		{name: "nor is a PATH without one", path: other},
		{name: "one that is named must exist", flag: other + "/missing", wantErr: "no such file"},
		{name: "and must be nginx", flag: impostor, wantErr: "is not nginx"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("PATH", test.path)
			t.Setenv("NGXPROOF_NGINX", test.env)
			bin, err := sandbox.Find(t.Context(), test.flag)
			if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Fatalf("error is %v, want %q", err, test.wantErr)
			}
			if (bin == nil) != (test.want == "") || bin != nil && bin.Version.String() != test.want {
				t.Errorf("found %+v, want version %q", bin, test.want)
			}
		})
	}
}

func TestAScriptCanStandForNginx(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		t.Setenv("NGXPROOF_NGINX", shellScript(t, outsideFolder(t)+"/nginx", "exec "+find(t).Path+` -p /elsewhere "$@"`))
		box := start(t, load(t, "server { return 200 $document_root; }"))
		if got := get(t, box, "http://a.example/").Body; got != "html" {
			t.Errorf("the root is %q", got)
		}
	})
}
