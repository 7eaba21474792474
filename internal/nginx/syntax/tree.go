package syntax

import (
	"cmp"
	"io/fs"
	"path"
	"strings"

	"github.com/ngxproof/ngxproof/internal/source"
)

// A Directive is one statement, or one line of a map, geo or types block. It never changes once read.
type Directive struct {
	Name string
	// Args are as nginx sees them: quotes removed and escapes resolved.
	Args []string
	// HasBlock tells "name {}" from "name;".
	HasBlock bool
	// Recovered says that a syntax error lies in this directive, so its words are only a best guess.
	Recovered bool
	// Remark is set in a line that a dialect writes for the model, and that nginx is never given.
	Remark Remark
	Block  []*Directive
	// Code is the text between the braces of a Lua block, which has no Block.
	Code string
	// Pos is where the name starts. End is the ";" or "{", whose line is the one that nginx reports.
	Pos, End source.Pos
	// CloseLine is the line of the "}" that ends the block, in the file of End. It is 0 without one.
	CloseLine int
}

// A Remark is a kind of line that no file can hold. It is printed as a comment.
type Remark uint8

// The remarks.
const (
	// UnknownRemark makes the requests of its block unknown. Its arguments are the reason and a digest of the cause.
	UnknownRemark Remark = iota + 1
	// SettingRemark is a setting of the outcome, with its name and its one argument.
	SettingRemark
	// IntricateRemark makes classes of requests unknown in its block, but no single request. Its argument is the reason.
	IntricateRemark
	// AnonymousRemark, in the http block, takes nginx's own Server header off every answer.
	AnonymousRemark
	// EscapeRemark, in a map, says that its value is its key after set_escape_uri. The entries do that for
	// only some keys, and are for nginx. Its argument says so.
	EscapeRemark
)

// A Config is one whole nginx configuration.
type Config struct {
	// Directives is the main context, with included files spliced in. An include that is still
	// there names something that could not be read, so what it holds is unknown.
	Directives []*Directive
	// Fragment says that the tree has no main file, and that the http block around it is ours.
	Fragment bool
	// Files is where the config's paths lead.
	Files Files
	// Sources names the files of Files.FS that were read, links among them. Included names those
	// that an include led to, and Globbed the folders that a glob searched. All are sorted.
	Sources, Included, Globbed []string
	// Includes lists the includes that were followed, in the order read. One in a file that is itself
	// included in several places is listed once for each kind of block.
	Includes []Include
	// Backends gives what outcomes call an upstream, where that is not its name: "shop/web:80".
	Backends map[string]string
}

// BackendOf gives what outcomes call an upstream.
func (c *Config) BackendOf(upstream string) string { return cmp.Or(c.Backends[upstream], upstream) }

// An Include is one include directive, and what it led to.
type Include struct {
	// From is the file of Config.Files.FS that holds it, by its name without links.
	From string
	At   source.Pos
	// Path is as it is written, and In names the block around it: "main", "http", "location".
	Path, In string
	// Files are names in Config.Files.FS, in order. Stock files that the tree lacks, the sections of a
	// dump and what could not be read are not among them.
	Files []string
}

// Files maps the paths that a config names onto a source tree.
type Files struct {
	FS fs.FS
	// Dir is the folder of the main file in FS. Relative paths start there.
	Dir string
	// Mounts says which absolute folders are in FS, longest first.
	Mounts []Mount
}

// A Mount says that the absolute folder At, such as /etc/nginx, is the folder Dir of the tree.
type Mount struct{ At, Dir string }

// Origin gives the place in the source that a line of a file of FS comes from.
func (f Files) Origin(name string, line int) source.Pos {
	if system, ok := f.FS.(System); ok {
		if text, err := system.Text(name); err == nil {
			return text.Locate(line, 0)
		}
	}
	return source.Pos{File: name, Line: line}
}

// Resolve gives the name in FS of a path as a config writes it. It reports false for a path that
// lies outside the tree. The file need not exist.
func (f Files) Resolve(name string) (string, bool) {
	if f.FS == nil {
		return "", false
	}
	if !path.IsAbs(name) {
		name = path.Join(f.Dir, name)
		return name, fs.ValidPath(name)
	}
	name = path.Clean(name)
	for _, m := range f.Mounts {
		if rest, ok := strings.CutPrefix(name+"/", strings.TrimSuffix(m.At, "/")+"/"); ok {
			return path.Join(m.Dir, rest), true
		}
	}
	return "", false
}
