package sandbox_test

import (
	"os"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}
