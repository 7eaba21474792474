package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

// A catFile is one `git cat-file` process, started when it is first asked for an object.
type catFile struct {
	git git
	// contents chooses --batch over --batch-check, which gives only sizes.
	contents bool

	mu     sync.Mutex
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	closed bool
}

func (c *catFile) start(ctx context.Context) error {
	mode := "--batch-check"
	if c.contents {
		mode = "--batch"
	}
	cmd := c.git.command(ctx, "cat-file", mode)
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd, c.in, c.out = cmd, in, bufio.NewReader(out)
	return nil
}

// get gives an object's size and, from a process that serves contents, its bytes.
func (c *catFile) get(ctx context.Context, id string) (int64, []byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, nil, fs.ErrClosed
	}
	if c.cmd == nil {
		if err := c.start(ctx); err != nil {
			return 0, nil, fmt.Errorf("git cat-file: %w", err)
		}
	}
	size, data, err := c.exchange(id)
	if err != nil {
		err = fmt.Errorf("git cannot read object %s: %w", id, err)
		c.git.failure.CompareAndSwap(nil, &err)
		return 0, nil, err
	}
	return size, data, nil
}

func (c *catFile) exchange(id string) (int64, []byte, error) {
	if _, err := io.WriteString(c.in, id+"\n"); err != nil {
		return 0, nil, err
	}
	// The header is "ID TYPE SIZE" or "ID missing".
	header, err := c.out.ReadString('\n')
	if err != nil {
		return 0, nil, err
	}
	answer := strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:])
	size, err := strconv.ParseInt(answer, 10, 64)
	if err != nil {
		return 0, nil, fmt.Errorf("it is %s", answer)
	}
	if !c.contents {
		return size, nil, nil
	}
	data := make([]byte, size+1) // A newline follows the contents.
	if _, err := io.ReadFull(c.out, data); err != nil {
		return 0, nil, err
	}
	return size, data[:size], nil
}

func (c *catFile) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cmd != nil && !c.closed {
		// git ends with its input. Had it failed before, the read that it failed has said so.
		_ = c.in.Close()
		_ = c.cmd.Wait()
	}
	c.closed = true
}
