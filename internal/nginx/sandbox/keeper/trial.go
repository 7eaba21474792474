package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
)

// versionTimeout is how long a program has to say that it is nginx.
const versionTimeout = 10 * time.Second

// test runs nginx -t on a config. The walls are not sealed, so that it can run again.
func (k *keeper) test(ctx context.Context, config []byte) (*Refusal, error) {
	// It has no folder, which nginx would put before an inherited certificate once for each server.
	file, scratch := stage.ConfigFile, k.Layout.Scratch("")
	if err := cmp.Or(os.WriteFile(file, config, fileMode), os.RemoveAll(scratch), os.Mkdir(scratch, folderMode)); err != nil {
		return nil, err
	}
	log, err := k.runOnce(ctx, startTimeout, "-t", "-q", "-p", "", "-c", file)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		return nil, err
	}
	if reason, line, ok := log.Refusal(); ok {
		return &Refusal{reason, line}, nil
	}
	return nil, fmt.Errorf("nginx -t gives no reason for its failure (%w)", err) // Its other messages may quote the config.
}

// describe gives the output of nginx -V.
func (k *keeper) describe(ctx context.Context) (string, error) {
	log, err := k.runOnce(ctx, versionTimeout, "-V")
	if err != nil {
		return "", fmt.Errorf("%w: %.200q", err, log.Text)
	}
	return log.Text, nil
}

// runOnce runs nginx until it ends by itself, and gives what it wrote.
func (k *keeper) runOnce(ctx context.Context, timeout time.Duration, args ...string) (stage.Log, error) {
	attributes, err := k.walls.confine()
	if err := cmp.Or(err, k.log.clear()); err != nil {
		return stage.Log{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := command(ctx, k.Setup, attributes, k.log.file, args...)
	if err := cmd.Start(); err != nil {
		return stage.Log{}, err
	}
	limitMemory(cmd.Process.Pid)
	if err = cmd.Wait(); ctx.Err() != nil {
		err = fmt.Errorf("nginx was still busy after %s", timeout)
	}
	return k.log.read(), err
}
