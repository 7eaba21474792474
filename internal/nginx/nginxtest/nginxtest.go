// Package nginxtest finds the real nginx for the tests that need one, and builds their trees of files.
//
// A developer without nginx still gets a green run, with each test that was left out named. CI never
// does: there a missing nginx is a failure, so that the referee cannot drop out unnoticed.
package nginxtest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Binary gives the absolute path of the nginx that $NGXPROOF_NGINX names, or else of the one on PATH.
// Without one it skips the test, or fails it when $CI is set.
func Binary(t testing.TB) string {
	t.Helper()
	named := os.Getenv("NGXPROOF_NGINX")
	if named != "none" {
		path, err := exec.LookPath(cmp.Or(named, "nginx"))
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err == nil {
			return path
		}
		if named != "" {
			t.Fatalf("NGXPROOF_NGINX: %v", err)
		}
	}
	without(t, "this test needs a real nginx: install one on PATH, or name one in NGXPROOF_NGINX")
	return ""
}

// Program gives the path of another referee, such as helm, and does without it as Binary does.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		without(t, "this test needs "+name+" on PATH")
	}
	return path
}

func without(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
