package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

// runJSON runs a command as a script would, and decodes what it prints. It must not say anything else.
func runJSON(t *testing.T, result any, args ...string) (exitCode int) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	exitCode = Run(t.Context(), append(args, "--format", "json"), &stdout, &stderr)
	if err := json.Unmarshal(stdout.Bytes(), result); err != nil || stderr.Len() > 0 {
		t.Fatalf("ngxproof %v: exit code %d, %v\n%s%s", args, exitCode, err, &stderr, &stdout)
	}
	return exitCode
}
