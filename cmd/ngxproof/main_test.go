package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/render"
)

// hung is when scripts that take a few seconds are given up on, with a dump of what they were doing.
const hung = 2 * time.Minute

func TestMain(m *testing.M) {
	sandbox.Init()
	render.Init()
	testscript.Main(m, map[string]func(){"ngxproof": main})
}

func TestCommands(t *testing.T) { runScripts(t, "testdata/model", "none") }

func TestCommandsWithNginx(t *testing.T) { runScripts(t, "testdata/nginx", nginxtest.Binary(t)) }

func runScripts(t *testing.T, dir, nginx string) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Deadline:            time.Now().Add(hung),
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "repeat": repeat},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "EXAMPLES="+examples, "NGXPROOF_NGINX="+nginx, "NGXPROOF_CACHE="+filepath.Join(env.WorkDir, ".cache"), "GIT_CONFIG_NOSYSTEM=1",
				"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
			return nil
		},
	})
}

// exits is exec with the exact exit code: "exits 3 ngxproof route URL".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// repeat appends to a file what is too long to spell out: "repeat FILE COUNT TEXT", with Go's escapes.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	text, err := strconv.Unquote(`"` + args[2] + `"`)
	ts.Check(err)
	f, err := os.OpenFile(ts.MkAbs(args[0]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	ts.Check(err)
	_, err = f.WriteString(strings.Repeat(text, count))
	ts.Check(errors.Join(err, f.Close()))
}
