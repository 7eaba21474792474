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
	const missing = "this test needs a real nginx: install one on PATH, or name one in NGXPROOF_NGINX"
	if os.Getenv("CI") != "" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}
