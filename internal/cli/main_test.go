package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"log"
	"os"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/render"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	render.Init()
	dir, err := os.MkdirTemp("", "ngxproof-cache")
	if err = errors.Join(err, os.Setenv("NGXPROOF_CACHE", dir)); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// runJSON runs a command as a script would, and decodes what it prints. It must not say anything else.
func runJSON(t *testing.T, result any, args ...string) (exitCode int) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	exitCode = Run(t.Context(), append(args, "--format", "json"), nil, &stdout, &stderr)
	if err := json.Unmarshal(stdout.Bytes(), result); err != nil || stderr.Len() > 0 {
		t.Fatalf("ngxproof %v: exit code %d, %v\n%s%s", args, exitCode, err, &stderr, &stdout)
	}
	return exitCode
}
