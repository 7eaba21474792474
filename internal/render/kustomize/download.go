package kustomize

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ngxproof/ngxproof/internal/render/job"
)

const (
	// fetchTimeout is about Kustomize's own limit on one base.
	fetchTimeout = 30 * time.Second
	// freshFor is how long a download that is not pinned is used again, so that the overlays of one run share it.
	freshFor = time.Minute
	// protocols are those that git may use. The others run a program, or read this machine's files.
	protocols = "https:http:ssh"
)

var errOffline = errors.New("it has not been downloaded, and the network is off")

// downloads is the folder of what has been fetched. Several processes share it.
type downloads struct {
	ctx context.Context
	job.Env
}

// cached gives what is kept under a key, and fetches it first if that is due. What is stale is better than nothing.
func (d downloads) cached(key string, pinned bool, fetch func(ctx context.Context, folder string) ([]byte, error)) ([]byte, error) {
	if d.Downloads == "" {
		return nil, errOffline
	}
	folder := filepath.Join(d.Downloads, "kustomize")
	file := filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	kept, missing := os.ReadFile(file)
	info, err := os.Stat(file)
	isFresh := err == nil && !d.Refresh && (pinned || time.Since(info.ModTime()) < freshFor)
	switch {
	case missing == nil && (d.Offline || isFresh):
		return kept, nil
	case d.Offline:
		return nil, errOffline
	}
	ctx, cancel := context.WithTimeout(d.ctx, fetchTimeout)
	defer cancel()
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	data, err := fetch(ctx, folder)
	if err != nil && missing == nil && !d.Refresh {
		return kept, nil
	} else if err != nil {
		return nil, err
	}
	return data, renameio.WriteFile(file, data, 0o600)
}

// get gives the content at a URL.
func (d downloads) get(address string, pinned bool) ([]byte, error) {
	return d.cached(address, pinned, func(ctx context.Context, _ string) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, errors.New("it is not a URL")
		}
		response, err := http.DefaultClient.Do(request)
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			return nil, wrapped.Err // The rest repeats the URL, with its token.
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("the server answers %d", response.StatusCode)
		}
		return readAll(response.Body)
	})
}

// checkout gives a folder with the files of a revision. Each commit has its own, which never changes.
func (d downloads) checkout(from gitSource, pinned bool) (string, error) {
	name, err := d.cached(fmt.Sprintf("%#v", from), pinned, func(ctx context.Context, folder string) ([]byte, error) {
		work, err := os.MkdirTemp(folder, "tmp-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(work)
		commit, err := cloneInto(ctx, work, from)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("%s-%t", commit, from.submodules)
		if err := os.Rename(work, filepath.Join(folder, name)); err != nil && !errors.Is(err, os.ErrExist) {
			return nil, err
		}
		return []byte(name), nil
	})
	return filepath.Join(d.Downloads, "kustomize", string(name)), err
}

func cloneInto(ctx context.Context, folder string, from gitSource) (commit string, err error) {
	commands := [][]string{
		{"init", "--template="},
		{"remote", "add", "--", "origin", from.url},
		{"fetch", "--depth=1", "--", "origin", cmp.Or(from.ref, "HEAD")},
		{"checkout", "FETCH_HEAD"},
	}
	if from.submodules {
		commands = append(commands, []string{"submodule", "update", "--init", "--recursive"})
	}
	for _, args := range append(commands, []string{"rev-parse", "HEAD"}) {
		if commit, err = git(ctx, folder, args...); err != nil {
			return "", err
		}
	}
	return commit, os.RemoveAll(filepath.Join(folder, ".git")) // It holds the URL, with any password.
}

// git runs the user's git, so that their credentials apply. It has no terminal to ask for them on.
func git(ctx context.Context, folder string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.hooksPath=" + os.DevNull}, args...)...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = folder, &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A hook that runs us has set these for the user's own repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}, name)
	})
	cmd.Env = append(cmd.Env, "GIT_ALLOW_PROTOCOL="+protocols, "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1", "LC_ALL=C")
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		line, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		return "", fmt.Errorf("git %s: %s", args[0], userInfo().ReplaceAllString(strings.TrimPrefix(line, "fatal: "), "://"))
	}
	return strings.TrimSpace(string(output)), cmp.Or(ctx.Err(), err)
}
