package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// holdVariable names the nginx with which the test binary holds a sandbox, in place of running tests.
const holdVariable = "SANDBOX_TEST_HOLD"

// hold prints the outcome of a probe that climbs out of its root, and keeps its sandbox until it is killed.
func hold() {
	ctx := context.Background()
	directives, _ := syntax.Parse("nginx.conf", []byte(`http { server { root /; rewrite ^ $arg_file break; } }`))
	bin, err := sandbox.Find(ctx, os.Getenv(holdVariable))
	if err != nil {
		panic(err)
	}
	box, err := sandbox.Start(ctx, bin, &syntax.Config{Directives: directives})
	if err != nil {
		panic(err)
	}
	outcome, err := box.Probe(ctx, traffic.Request{URL: "http://a.example/?file=" + climb + os.Args[0]})
	fmt.Println(outcome.Status, errors.Is(err, sandbox.ErrNotObservable))
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

type process struct {
	pid, parent int
	command     string
}

// processes lists those that are alive.
func processes(t *testing.T) []process {
	output, err := exec.CommandContext(t.Context(), "ps", "-A", "-o", "pid=,ppid=,stat=,args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	var all []process
	for line := range strings.Lines(string(output)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[2][0] != 'Z' {
			pid, _ := strconv.Atoi(fields[0])
			parent, _ := strconv.Atoi(fields[1])
			all = append(all, process{pid, parent, strings.Join(fields[3:], " ")})
		}
	}
	return all
}

// family gives the keeper that a process started, its nginx and that one's worker.
func family(t *testing.T, parent int) []int {
	var pids []int
	all := processes(t)
	for _, prefix := range []string{"ngxproof-sandbox", "nginx", "nginx"} {
		i := slices.IndexFunc(all, func(p process) bool { return p.parent == parent && strings.HasPrefix(p.command, prefix) })
		if i < 0 {
			t.Fatalf("process %d has no child %s", parent, prefix)
		}
		parent = all[i].pid
		pids = append(pids, parent)
	}
	return pids
}

func leftovers(t *testing.T, pids []int, temp string) []string {
	left, _ := filepath.Glob(temp + "/*")
	for _, p := range processes(t) {
		if slices.Contains(pids, p.pid) {
			left = append(left, p.command)
		}
	}
	return left
}

func awaitNoLeftovers(t *testing.T, pids []int, temp string) {
	for deadline := time.Now().Add(20 * time.Second); len(leftovers(t, pids, temp)) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("left behind: %v", leftovers(t, pids, temp))
		}
	}
}

func TestNothingIsLeftBehind(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		for name, end := range map[string]func(*sandbox.Sandbox, context.CancelFunc, int){
			"after Close":            func(box *sandbox.Sandbox, _ context.CancelFunc, _ int) { box.Close() },
			"after the context ends": func(_ *sandbox.Sandbox, cancel context.CancelFunc, _ int) { cancel() },
			"after the keeper is killed": func(box *sandbox.Sandbox, _ context.CancelFunc, keeper int) {
				_ = syscall.Kill(keeper, syscall.SIGKILL)
				box.Close()
			},
		} {
			t.Run(name, func(t *testing.T) {
				temp := t.TempDir()
				t.Setenv("TMPDIR", temp)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				box, err := sandbox.Start(ctx, find(t), load(t, "server { return 204; }"))
				if err != nil {
					t.Fatal(err)
				}
				pids := family(t, os.Getpid())
				end(box, cancel, pids[0])
				awaitNoLeftovers(t, pids, temp)
				if _, err := box.Probe(t.Context(), traffic.Request{URL: "http://a.example/"}); !errors.Is(err, context.Canceled) {
					t.Errorf("a later probe gives %v", err)
				}
			})
		}
	})
}

func TestAStartThatIsCancelledLeavesNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		temp, bin, cfg := t.TempDir(), find(t), load(t, sites(20))
		t.Setenv("TMPDIR", temp)
		for wait := time.Duration(0); wait < 40*time.Millisecond; wait += 4 * time.Millisecond {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			if box, err := sandbox.Start(ctx, bin, cfg); err == nil {
				box.Close()
			} else if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("after %s: %v", wait, err)
			}
			cancel()
			if left := leftovers(t, nil, temp); len(left) > 0 {
				t.Fatalf("after %s: left behind: %v", wait, left)
			}
		}
	})
}

// Under root this runs as an ordinary user, whom the other tests then do not cover.
func TestNothingOutlivesAKilledParent(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		temp := outsideFolder(t)
		cmd := exec.CommandContext(t.Context(), copyOfSelf(t))
		cmd.Env, cmd.Dir, cmd.Stderr = append(os.Environ(), holdVariable+"="+find(t).Path, "TMPDIR="+temp), "/", os.Stderr
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
			if mode == namespaces {
				cmd.Env = append(cmd.Env, "NGXPROOF_SANDBOX=") // A system may give them to root alone.
			}
		}
		stdin, _ := cmd.StdinPipe()
		defer stdin.Close()
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "404 false\n" && line != "0 true\n" {
			t.Fatalf("a path out of the sandbox gives %q", line)
		}
		pids := family(t, cmd.Process.Pid)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		awaitNoLeftovers(t, pids, temp)
	})
}

// copyOfSelf copies the test binary to where any user can run it.
func copyOfSelf(t *testing.T) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	program, err := os.ReadFile(self)
	if err != nil {
		t.Fatal(err)
	}
	name := outsideFolder(t) + "/hold"
	if err := os.WriteFile(name, program, 0o755); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestACrashIsAnErrorOfItsOwnAndIsSurvived(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		box := start(t, load(t, "server { location / { proxy_pass http://app; } }"))
		worker := family(t, os.Getpid())[2]
		_ = syscall.Kill(worker, syscall.SIGSTOP) // So it dies while the probe waits for it.
		time.AfterFunc(time.Second, func() { _ = syscall.Kill(worker, syscall.SIGKILL) })
		if _, err := box.Probe(t.Context(), traffic.Request{URL: "http://a.example/"}); !errors.Is(err, sandbox.ErrCrashed) {
			t.Errorf("got %v, want a crash", err)
		}
		if got := get(t, box, "http://a.example/").Backend; got != "app" {
			t.Errorf("the next probe reaches %q", got)
		}
	})
}

func TestTwoSandboxesRunAtOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		var group sync.WaitGroup
		for _, name := range []string{"before", "after"} {
			box := start(t, load(t, "server { location / { proxy_pass http://"+name+"; } }"))
			for range 10 {
				group.Go(func() {
					if outcome, err := box.Probe(t.Context(), traffic.Request{URL: "http://a.example/"}); outcome.Backend != name {
						t.Errorf("%s reaches %q: %v", name, outcome.Backend, err)
					}
				})
			}
		}
		group.Wait()
	})
}
