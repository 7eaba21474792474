package docker

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/ngxproof/ngxproof/internal/source"
)

// A buildContext is the folder that COPY takes from. That of a build from elsewhere is nil.
type buildContext struct {
	repo *source.Repo
	dir  string
	// ignoreFile is the .dockerignore that ignored comes from. Without one, ignored is nil.
	ignoreFile string
	ignored    *patternmatcher.PatternMatcher
}

func openContext(repo *source.Repo, dir, dockerfile string) *buildContext {
	c := &buildContext{repo: repo, dir: dir}
	for _, name := range []string{dockerfile + ".dockerignore", path.Join(dir, ".dockerignore")} {
		if text, err := readFile(repo, name); err == nil {
			patterns, _ := ignorefile.ReadAll(strings.NewReader(text)) // A line too long to scan is no pattern.
			c.ignoreFile = name
			c.ignored, _ = patternmatcher.New(patterns) // With a bad pattern there is no build to get wrong.
			break
		}
	}
	return c
}

// name gives the name in the repository of a source, which cannot climb out of the context.
func (c *buildContext) name(written string) string {
	return c.repo.Join(c.dir, "."+path.Join("/", written))
}

// skips reports whether .dockerignore leaves out a name of the repository. An exception may keep a part of a folder.
func (c *buildContext) skips(name string, folder bool) bool {
	if c.ignored == nil || name == c.dir || folder && c.ignored.Exclusions() {
		return false
	}
	matches, _ := c.ignored.MatchesOrParentMatches(c.below(name)) // A bad pattern matches nothing.
	return matches
}

// below gives the path in the context of a name of the repository.
func (c *buildContext) below(name string) string {
	below, _ := filepath.Rel(path.Join(c.repo.Dir(), c.dir), path.Join(c.repo.Dir(), name)) // Neither climbs.
	return below
}

// match gives the names that a source stands for, whether they are ignored or not.
func (c *buildContext) match(written string) []string {
	name := c.name(written)
	if !isGlob(written) {
		if exists(c.repo, name) {
			return []string{name}
		}
		return nil
	}
	names, _ := fs.Glob(c.repo, name) // A bad pattern matches nothing.
	return names
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// maxAbove is how far above the folder that is checked a context is looked for, as from docker/nginx.
const maxAbove = 2

// guessContext gives the folder that a Dockerfile is built in: of its own and those above it, the
// nearest that has the most of what it copies.
func guessContext(repo *source.Repo, name string, file *dockerfile) string {
	best, most := path.Dir(name), 0
	for dir := best; ; dir = repo.Join(dir, "..") {
		c, found := buildContext{repo: repo, dir: dir}, 0
		for _, s := range file.stages {
			for _, in := range s.steps {
				if _, staged := in.flag("from"); staged || in.name != command.Copy && in.name != command.Add {
					continue
				}
				for _, written := range in.args[:len(in.args)-1] {
					found += min(1, len(c.match(file.expand(written, nil))))
				}
			}
		}
		if found > most {
			best, most = dir, found
		}
		if path.Join(repo.Dir(), dir) == "." || strings.Count(dir, "..") >= maxAbove {
			return best
		}
	}
}
