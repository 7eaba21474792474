// Package generate makes small nginx configs from a seed, with requests that are aimed at them.
//
// It is for tests. A config draws on few names, paths and variables, so that its directives meet.
// Every config is one that nginx accepts, from release 1.20 on, and the same seed always gives the same
// one. It uses no Lua, third-party module or include, and nothing that depends on the clock.
package generate

import (
	"encoding/binary"
	"io/fs"
	"iter"
	"math/rand/v2"
	"slices"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
)

const mainFile = "nginx.conf"

// oldest is the first stable release with all the directives of the grammar.
var oldest = catalog.V(1, 20, 0)

// files are those beside every config. A name ends in each of the extensions that the grammar knows.
var files = []string{
	"html/index.html", "html/page.html", "html/x.txt", "html/index.php", "html/a/index.html", "html/a/x.txt", "html/a/b/x.json",
	"html/api/x.json", "html/img/x.png", "html/b/x.php", "static/x.txt", "static/x.png", "static/b/index.html", "static/a/x.css",
}

const passwords = "ann:{PLAIN}secret\nbob:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n"

// A Config is a generated config. It never changes.
type Config struct {
	text string
	tree *syntax.Config
}

// New makes the config of a seed.
func New(seed uint64) *Config {
	r := newRandom(seed, "config")
	for {
		if c := repair(r.directives("config")); c != nil && len(c.servers()) > 0 {
			return c
		}
	}
}

// Text gives the main file.
func (c *Config) Text() string { return c.text }

// Tree gives the config as it is read, with its files.
func (c *Config) Tree() *syntax.Config { return c.tree }

// Smaller yields each valid config that lacks one directive of this one, or has a block's content in place of the block.
func (c *Config) Smaller() iter.Seq[*Config] {
	return func(yield func(*Config) bool) {
		for _, s := range c.sites() {
			replacements := [][]*syntax.Directive{nil}
			if len(s.Block) > 0 {
				replacements = append(replacements, s.Block)
			}
			for _, with := range replacements {
				if smaller := c.replace(s.Directive, with...); smaller != nil && !yield(smaller) {
					return
				}
			}
		}
	}
}

// load prints directives and reads them back, so that they have positions. It gives the errors too.
func load(directives []*syntax.Directive) (*Config, []finding.Finding) {
	text := syntax.Format(directives)
	tree, findings := syntax.Load(treeOf(text), mainFile)
	findings = append(findings, validate.Config(tree, oldest)...)
	return &Config{string(text), tree}, slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.Severity != finding.Error })
}

func treeOf(text []byte) fs.FS {
	tree := fstest.MapFS{mainFile: {Data: text}, "users.txt": {Data: []byte(passwords)}}
	for _, name := range files {
		tree[name] = &fstest.MapFile{}
	}
	return tree
}

// repair drops the directives that nginx would refuse, such as the second of two roots. So the grammar
// needs to know no such rules. It gives nil if an error has no directive to drop.
func repair(directives []*syntax.Directive) *Config {
	for {
		c, errors := load(directives)
		if len(errors) == 0 {
			return c
		}
		dropped := false
		directives = rewrite(c.tree.Directives, func(d *syntax.Directive) ([]*syntax.Directive, bool) {
			refused := slices.ContainsFunc(errors, func(f finding.Finding) bool { return f.Line == d.Pos.Line })
			dropped = dropped || refused
			return nil, refused
		})
		if !dropped {
			return nil
		}
	}
}

// replace gives the config with others in place of one directive, or nil if that is not valid.
func (c *Config) replace(old *syntax.Directive, with ...*syntax.Directive) *Config {
	changed, errors := load(rewrite(c.tree.Directives, func(d *syntax.Directive) ([]*syntax.Directive, bool) { return with, d == old }))
	if len(errors) > 0 {
		return nil
	}
	return changed
}

// rewrite copies a tree. Where edit reports true, its directives take the place of the one that it was given.
func rewrite(directives []*syntax.Directive, edit func(*syntax.Directive) ([]*syntax.Directive, bool)) []*syntax.Directive {
	var result []*syntax.Directive
	for _, d := range directives {
		if with, ok := edit(d); ok {
			result = append(result, with...)
			continue
		}
		clone := *d
		clone.Block = rewrite(d.Block, edit)
		result = append(result, &clone)
	}
	return result
}

// A site is a directive inside the http block, and the block that holds it.
type site struct {
	*syntax.Directive
	parent *syntax.Directive
}

func (c *Config) http() *syntax.Directive { return c.tree.Directives[len(c.tree.Directives)-1] }

func (c *Config) sites() []site { return sitesIn(c.http()) }

func sitesIn(parent *syntax.Directive) []site {
	var sites []site
	for _, d := range parent.Block {
		sites = append(append(sites, site{d, parent}), sitesIn(d)...)
	}
	return sites
}

func (c *Config) servers() []*syntax.Directive { return named(c.http(), "server") }

// named gives the directives of one name that stand directly in a block.
func named(block *syntax.Directive, name string) []*syntax.Directive {
	return slices.DeleteFunc(slices.Clone(block.Block), func(d *syntax.Directive) bool { return d.Name != name })
}

type random struct{ *rand.Rand }

// newRandom gives each purpose a stream of its own.
func newRandom(seed uint64, purpose string) random {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	copy(key[8:], purpose)
	return random{rand.New(rand.NewChaCha8(key))}
}

func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func pick[T any](r random, items []T) T { return items[r.IntN(len(items))] }
