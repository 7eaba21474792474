package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ngxproof/ngxproof/internal/cli"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

func TestSignalLeavesNoNginxAndNoFolder(t *testing.T) {
	nginx, tree := nginxtest.Binary(t), t.TempDir()
	writeFile(t, filepath.Join(tree, "shop.conf"), "server { location / { proxy_pass http://api:80; } }")
	writeFile(t, filepath.Join(tree, "contract.yaml"), "apiVersion: ngxproof.io/v1alpha1\nkind: Contract\nspec:\n  cases:\n"+
		strings.Repeat("  - request: {url: 'http://shop.example/'}\n", 20000)) // Enough to be caught at work.

	for _, tt := range []struct {
		name, sandbox string
		signal        syscall.Signal
		group         bool
	}{
		{name: "Ctrl-C reaches the whole process group", signal: syscall.SIGINT, group: true},
		{name: "SIGTERM reaches ngxproof alone", signal: syscall.SIGTERM},
		{name: "without namespaces there is a folder", sandbox: "loopback", signal: syscall.SIGINT, group: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			temp := t.TempDir()
			if err := os.Chmod(filepath.Dir(temp), 0o755); err != nil { // nginx does not run as root.
				t.Fatal(err)
			}
			var output strings.Builder
			cmd := exec.CommandContext(t.Context(), "ngxproof", "test", tree, "--against", "nginx", "--nginx", nginx)
			cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TMPDIR="+temp, "NGXPROOF_SANDBOX="+tt.sandbox), &syscall.SysProcAttr{Setpgid: true}
			cmd.Stdout, cmd.Stderr = &output, &output
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			pid := cmd.Process.Pid
			started := awaitNginx(strconv.Itoa(pid))
			if tt.group {
				pid = -pid
			}
			if err := syscall.Kill(pid, tt.signal); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != cli.CouldNotRun || output.String() != "ngxproof: interrupted\n" {
				t.Errorf("ended with %v, and printed %q", err, output.String())
			}
			if left := slices.DeleteFunc(started, func(pid string) bool { return !running(pid) }); len(left) > 0 {
				t.Errorf("processes %v still run", left)
			}
			if left, err := os.ReadDir(temp); len(left) > 0 || err != nil {
				t.Errorf("left in the temporary folder: %v, %v", left, err)
			}
		})
	}
}

// awaitNginx waits until a process runs nginx for more than its version, or ends, and gives all that it started.
func awaitNginx(pid string) []string {
	for ; running(pid); time.Sleep(5 * time.Millisecond) {
		started := descendants(pid)
		if slices.ContainsFunc(started, func(pid string) bool {
			return proc(pid, "comm") == "nginx\n" && !strings.Contains(proc(pid, "cmdline"), "-V")
		}) {
			return started
		}
	}
	return nil
}

// proc reads a file about a process. It is empty once the process is gone.
func proc(pid, file string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%s/%s", pid, file))
	return string(data)
}

func running(pid string) bool {
	status := proc(pid, "status")
	return status != "" && !strings.Contains(status, "zombie")
}

func descendants(parent string) (pids []string) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid := entry.Name(); strings.Contains(proc(pid, "status"), "\nPPid:\t"+parent+"\n") {
			pids = append(append(pids, pid), descendants(pid)...)
		}
	}
	return pids
}
