package delta

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// An outline is the http block of a predicted config, taken apart. Such a config reaches an upstream, a
// zone, a file or a variable only where it spells out the name.
type outline struct {
	in      *dialect.Instance
	http    *syntax.Directive
	servers []*syntax.Directive
	// definitions are by the name that they define, and common is the rest.
	definitions map[string][]*syntax.Directive
	common      []*syntax.Directive
	// assigned holds the variables that a set or a named group defines.
	assigned map[string]bool
}

func outlineOf(in *dialect.Instance) *outline {
	o := &outline{in: in, definitions: map[string][]*syntax.Directive{}}
	for _, d := range in.Config.Directives {
		if d.Name == "http" {
			o.http = d
		}
	}
	for _, d := range o.http.Block {
		if name := defined(d); name != "" {
			o.definitions[name] = append(o.definitions[name], d)
		} else if d.Name == "server" {
			o.servers = append(o.servers, d)
		} else {
			o.common = append(o.common, d)
		}
	}
	o.assigned = assignedIn(o.http.Block)
	return o
}

// Reduce gives two predicted configs without the servers that treat every request alike in both, but for
// those of the wanted hosts. It reports whether they differ at all.
func Reduce(both [2]*dialect.Instance, wanted func(host string) bool) (reduced [2]*dialect.Instance, differ bool) {
	was, is := outlineOf(both[0]), outlineOf(both[1])
	edited := editedNames(was, is)
	if both[0].Version != both[1].Version || !sameDirectives(was.common, is.common) || mentionsAny(is.common, edited) {
		return both, true
	}
	olds, news := byIdentity(was.servers), byIdentity(is.servers)
	kept := map[string]bool{}
	for key := range olds {
		kept[key] = news[key] == nil
	}
	for key, servers := range news {
		kept[key] = !sameDirectives(olds[key], servers) || mentionsAny(servers, edited)
	}
	differ = slices.Contains(slices.Collect(maps.Values(kept)), true) ||
		!slices.EqualFunc(was.servers, is.servers, func(a, b *syntax.Directive) bool { return identity(a) == identity(b) })
	was.keep(kept, wanted)
	is.keep(kept, wanted)
	if reduced = [2]*dialect.Instance{was.shrink(kept), is.shrink(kept)}; reduced[0].Broken() || reduced[1].Broken() {
		return both, differ
	}
	return reduced, differ
}

// Narrow gives a predicted config that treats the requests for the wanted hosts as the whole one does.
func Narrow(in *dialect.Instance, wanted func(host string) bool) *dialect.Instance {
	o, kept := outlineOf(in), map[string]bool{}
	o.keep(kept, wanted)
	if narrow := o.shrink(kept); !narrow.Broken() {
		return narrow
	}
	return in
}

// editedNames gives the names whose meaning differs: by their own definition, or by one that it uses.
func editedNames(was, is *outline) map[string]bool {
	edited := map[string]bool{}
	for _, sides := range [2][2]*outline{{was, is}, {is, was}} {
		one, other := sides[0], sides[1]
		for name, definitions := range one.definitions {
			if !sameDirectives(definitions, other.definitions[name]) {
				edited[name] = true
			}
		}
		for name := range one.assigned {
			if !other.assigned[name] {
				edited[name] = true
			}
		}
		_ = fs.WalkDir(one.in.Config.Files.FS, ".", func(name string, _ fs.DirEntry, _ error) error {
			mine, err := fs.ReadFile(one.in.Config.Files.FS, name)
			if theirs, otherErr := fs.ReadFile(other.in.Config.Files.FS, name); err == nil && (otherErr != nil || !bytes.Equal(mine, theirs)) {
				edited[path.Base(name)] = true
			}
			return nil
		})
	}
	for more := len(edited) > 0; more; {
		more = false
		for name, definitions := range is.definitions {
			if !edited[name] && mentionsAny(definitions, edited) {
				edited[name], more = true, true
			}
		}
	}
	return edited
}

func sameDirectives(a, b []*syntax.Directive) bool {
	return slices.EqualFunc(a, b, func(x, y *syntax.Directive) bool {
		return x.Name == y.Name && x.Code == y.Code && x.Remark == y.Remark && slices.Equal(x.Args, y.Args) && sameDirectives(x.Block, y.Block)
	})
}

// wordsOf gives the arguments of a server's directives of one name.
func wordsOf(server *syntax.Directive, name string) (words []string) {
	for _, d := range server.Block {
		if d.Name == name {
			words = append(words, d.Args...)
		}
	}
	return words
}

// identity stands for the requests that a server asks for.
func identity(server *syntax.Directive) string {
	return strings.Join(append(wordsOf(server, "server_name"), wordsOf(server, "listen")...), " ")
}

func byIdentity(servers []*syntax.Directive) map[string][]*syntax.Directive {
	index := make(map[string][]*syntax.Directive, len(servers))
	for _, s := range servers {
		key := identity(s)
		index[key] = append(index[key], s)
	}
	return index
}

// greeting gives what a server does to a connection before the Host is read, and a text that servers
// share if that comes to the same, their certificates aside.
func greeting(server *syntax.Directive) (lines []*syntax.Directive, key string) {
	for _, d := range server.Block {
		if d.Name == "listen" || d.Name == "merge_slashes" || strings.HasPrefix(d.Name, "ssl_") {
			if lines, key = append(lines, d), key+"\n"+d.Name; !strings.HasPrefix(d.Name, "ssl_certificate") {
				key += strings.Join(d.Args, " ")
			}
		}
	}
	return lines, key
}

// keep adds the servers that must stay whole: those that are wanted, those whose place in the order
// counts, and the first with each greeting. That one may be a default, and shows for the rest what
// happens when another server's handshake changes.
func (o *outline) keep(kept map[string]bool, wanted func(host string) bool) {
	greetings, holders := map[string]bool{}, map[[2]string]*syntax.Directive{}
	for _, s := range o.servers {
		_, key := greeting(s)
		names := wordsOf(s, "server_name")
		stays := !greetings[key] || names == nil
		greetings[key] = true
		for _, name := range names {
			stays = stays || wanted(name) || strings.ContainsAny(name, "~*$") || strings.HasPrefix(name, ".") || name == ""
			for _, d := range s.Block {
				if d.Name != "listen" {
					continue
				}
				claim := [2]string{strings.ToLower(name), d.Word(0)}
				if rival := holders[claim]; rival != nil {
					kept[identity(rival)], stays = true, true
				}
				holders[claim] = s
			}
		}
		if stays {
			kept[identity(s)] = true
		}
	}
}

// shrink leaves of the servers that are not kept one stub for each greeting, which has their names and
// answers nothing, and of the definitions those that are still in use.
func (o *outline) shrink(kept map[string]bool) *dialect.Instance {
	at := o.http.Pos
	var whole, stubs []*syntax.Directive
	names := map[string]*syntax.Directive{}
	for _, s := range o.servers {
		if kept[identity(s)] {
			whole = append(whole, s)
			continue
		}
		lines, key := greeting(s)
		if names[key] == nil {
			names[key] = edge.Line(at, "server_name")
			lines = append(lines, names[key], edge.Line(at, "return", strconv.Itoa(traffic.NoAnswer)))
			stubs = append(stubs, edge.Block(at, []string{"server"}, lines...))
		}
		names[key].Args = append(names[key].Args, wordsOf(s, "server_name")...)
	}
	if stubs == nil {
		return o.in
	}
	used := o.usedBy(slices.Concat(o.common, whole, stubs))
	http := *o.http
	http.Block = slices.DeleteFunc(slices.Clone(http.Block), func(d *syntax.Directive) bool {
		return d.Name == "server" || defined(d) != "" && !used[defined(d)]
	})
	http.Block = slices.Concat(http.Block, whole, stubs)
	still := assignedIn(http.Block)
	for _, name := range slices.Sorted(maps.Keys(o.assigned)) {
		if used[name] && !still[name] { // nginx refuses a variable that nothing assigns.
			stubs[0].Block = append(stubs[0].Block, edge.Line(at, "set", name, ""))
		}
	}
	cfg := *o.in.Config
	cfg.Directives = slices.Clone(cfg.Directives)
	cfg.Directives[slices.Index(cfg.Directives, o.http)] = &http
	return dialect.New(&cfg, nil, o.in.Version)
}

// usedBy gives the names that some directives mention, and those that their definitions do.
func (o *outline) usedBy(directives []*syntax.Directive) map[string]bool {
	used := map[string]bool{}
	var use func(name string) bool
	use = func(name string) bool {
		if !used[name] {
			used[name] = true
			mentions(o.definitions[name], use)
		}
		return false
	}
	mentions(directives, use)
	return used
}
