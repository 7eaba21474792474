package render

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// A child is a worker as its parent sees it.
type child struct {
	cmd               *exec.Cmd
	requests, replies *os.File
	out               *gob.Encoder
	in                *gob.Decoder
	log               lastWords
}

func startChild() (*child, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()
	c := &child{requests: requests, replies: replies, out: gob.NewEncoder(requests), in: gob.NewDecoder(bufio.NewReader(replies))}
	c.cmd = &exec.Cmd{
		Path: program, Args: []string{workerName}, ExtraFiles: []*os.File{theirRequests, theirReplies},
		Stderr: &c.log, WaitDelay: time.Second,
		// In a session of its own, a git that it starts can be ended with it, and cannot ask for a password.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := c.cmd.Start(); err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	return c, nil
}

// converse gives the worker an order, and answers its questions until it has a result. After an error
// the worker is gone.
func (c *child) converse(ctx context.Context, order toWorker, ask func(question) answer) (fromWorker, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, order.Limits.Wait, fmt.Errorf("it takes longer than %v", order.Limits.Wait))
	defer cancel()
	defer context.AfterFunc(ctx, c.kill)()
	for message := order; ; {
		var reply fromWorker
		if c.out.Encode(message) != nil || c.in.Decode(&reply) != nil {
			c.stop()
			return reply, c.causeOfDeath(ctx, order.Limits)
		}
		if reply.Question == nil {
			return reply, nil
		}
		message = toWorker{Answer: ask(*reply.Question)}
	}
}

func (c *child) kill() { _ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) }

func (c *child) stop() {
	c.kill()
	_, _, _ = c.requests.Close(), c.replies.Close(), c.cmd.Wait()
}

// errLimit marks a render that no machine would finish.
var errLimit = errors.New("rendering passes a limit")

func (c *child) causeOfDeath(ctx context.Context, limits Limits) error {
	switch words := c.log.fatal; {
	case ctx.Err() != nil:
		return fmt.Errorf("rendering was stopped: %w", context.Cause(ctx))
	case c.cmd.ProcessState.ExitCode() == exitBusy:
		return fmt.Errorf("%w: it computes for more than %v", errLimit, limits.Processor)
	case strings.Contains(words, "memory"), strings.HasPrefix(words, "pthread"):
		return fmt.Errorf("%w: it needs more than %d MiB of memory", errLimit, limits.Memory>>20)
	case strings.Contains(words, "stack overflow"):
		return fmt.Errorf("%w: it recurses without end", errLimit)
	case words != "":
		return errors.New("the renderer crashed: " + words)
	}
	return errors.New("the renderer crashed: " + c.cmd.ProcessState.String())
}

// lastWords keeps the line in which the Go runtime says why a process dies. The rest of what a worker
// prints may quote a Secret.
type lastWords struct{ fatal string }

func (w *lastWords) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		for _, words := range []string{"out of memory", "cannot allocate memory", "pthread_create failed", "stack overflow", "runtime error"} {
			if w.fatal == "" && bytes.Contains(line, []byte(words)) {
				w.fatal = words
			}
		}
	}
	return len(p), nil
}
