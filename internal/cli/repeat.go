package cli

import (
	"bytes"
	"io"
	"time"

	"github.com/ngxproof/ngxproof/internal/cache"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An answer is all that a command gave, with what it read to get there.
type answer struct {
	Sightings []source.Sighting
	Output    []byte
	ExitCode  int
}

// repeatable runs a command that depends only on a tree, the flags and the nginx, unless the cache has
// its answer and nothing that it read has changed, as go test does. The command reports whether that is
// all that it depended on.
func (a *app) repeatable(path string, nginx *sandbox.Binary, command func(*source.Tree) (lasting bool, err error)) error {
	tree, journal, err := source.Watch(path)
	if err != nil {
		return err
	}
	defer tree.Close()
	opts := a.project
	if opts.Chart, err = a.chart(tree, path, false); err != nil {
		return err
	}
	// Certificates expire, so an answer lasts no longer than the hour.
	key := cache.KeyOf(tree.Repo.Dir(), tree.Repo.DirInGit(), tree.Folder, tree.Only, opts, a.printer.Format, a.printer.Colour, a.offline,
		nginx.Identity(), time.Now().Truncate(time.Hour).Unix())
	if old, ok := cache.Get[answer](a.store, key); ok && journal.Holds(old.Sightings) {
		a.exitCode = old.ExitCode
		_, err := a.stdout.Write(old.Output)
		return err
	}
	var output bytes.Buffer
	a.printer.Out = io.MultiWriter(a.stdout, &output)
	lasting, err := command(tree)
	if seen, whole := journal.Sightings(); err == nil && lasting && whole {
		cache.Put(a.store, key, answer{seen, output.Bytes(), a.exitCode})
	}
	return err
}
