package edge

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// HTTP gives the directives of the config's http block.
func (p *Proxy) HTTP() []*syntax.Directive {
	for _, d := range p.Config.Directives {
		if d.Name == "http" {
			return d.Block
		}
	}
	return nil
}

// Part gives a config that is not broken with only some of its servers, and all that their requests can
// meet: the servers of the hosts that they name, wildcard and default servers, upstreams and maps. Its
// model costs what those servers do, however many others there are.
func (p *Proxy) Part(servers []*syntax.Directive) *dialect.Instance {
	optional, pending := map[string][]*syntax.Directive{}, slices.Clone(servers)
	for _, d := range p.HTTP() {
		names := declared(d)
		for _, name := range names {
			optional[name] = append(optional[name], d)
		}
		if names == nil {
			pending = append(pending, d)
		}
	}
	kept := map[*syntax.Directive]bool{}
	for i := 0; i < len(pending); i++ {
		d := pending[i]
		if kept[d] {
			continue
		}
		kept[d] = true
		for name := range mentions(d) {
			if !syntax.IsTable(d.Name) || name[0] == '$' { // A map may list every host.
				pending = append(pending, optional[name]...)
				delete(optional, name)
			}
		}
	}
	return p.With(slices.DeleteFunc(slices.Clone(p.HTTP()), func(d *syntax.Directive) bool { return !kept[d] }))
}

// With gives the config with another http block, which is taken to be valid.
func (p *Proxy) With(http []*syntax.Directive) *dialect.Instance {
	cfg, at := *p.Config, p.Controller.Pos
	cfg.Directives = []*syntax.Directive{Block(at, []string{"events"}), Block(at, []string{"http"}, http...)}
	return &dialect.Instance{
		Name: p.Name, Config: &cfg, Version: p.Version, Findings: p.Findings,
		Model: sync.OnceValue(func() *model.Config { return model.Build(&cfg, p.Version) }),
	}
}

// declared gives the names by which alone a directive of the http block comes into play, or nil.
func declared(d *syntax.Directive) (names []string) {
	switch d.Name {
	case "upstream", "map", "geo", "split_clients":
		return []string{strings.ToLower(d.Word(len(d.Args) - 1))}
	case "server":
		for _, line := range d.Block {
			if line.Name == "listen" && slices.Contains(line.Args, "default_server") {
				return nil
			} else if line.Name == "server_name" {
				names = append(names, line.Args...)
			}
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return name == "" || name == "_" || strings.ContainsAny(name, "*~") }) {
		return nil
	}
	return names
}

// mentions yields all in a directive that may be a host, an upstream or, with its "$", a variable.
func mentions(d *syntax.Directive) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range syntax.Walk([]*syntax.Directive{d}) {
			for _, text := range append([]string{line.Name}, line.Args...) {
				text = strings.ToLower(text)
				for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '-' && hostRune(r) != r }) {
					if !yield(word) {
						return
					}
				}
				for _, rest := range strings.Split(text, "$")[1:] {
					rest = strings.TrimPrefix(rest, "{")
					if !yield("$" + rest[:arg.NameLen(rest)]) {
						return
					}
				}
			}
		}
	}
}

// Own yields the directives of a block and of its if blocks: those that all its requests may meet.
func Own(block []*syntax.Directive) iter.Seq[*syntax.Directive] {
	return func(yield func(*syntax.Directive) bool) {
		for i, d := range block {
			if d.Name == "server" || d.Name == "location" {
				continue
			}
			for inner := range syntax.Walk(block[i : i+1]) {
				if !yield(inner) {
					return
				}
			}
		}
	}
}
