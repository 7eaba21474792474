package changes

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A guarded is a location, with what it has or inherits to keep clients out.
type guarded struct {
	// key tells it from the other locations, and finds it in another revision.
	key      string
	location *syntax.Directive
	// auth holds auth_basic and auth_request by name, and access the allow and deny directives.
	auth   map[string]*syntax.Directive
	access []*syntax.Directive
}

// guardsOf gives the locations in a block.
func guardsOf(block []*syntax.Directive, outer guarded) (all []guarded) {
	own := guarded{key: outer.key, location: outer.location, auth: map[string]*syntax.Directive{}}
	maps.Copy(own.auth, outer.auth)
	for _, d := range block {
		switch d.Name {
		case "auth_basic", "auth_request":
			own.auth[d.Name] = d
		case "allow", "deny":
			own.access = append(own.access, d)
		case "listen", "server_name":
			own.key += " " + d.Word(0)
		}
	}
	if own.access == nil {
		own.access = outer.access
	}
	if own.location != nil {
		all = append(all, own)
	}
	for _, d := range block {
		switch inner := own; d.Name {
		case "location":
			inner.key, inner.location = own.key+"\n"+strings.Join(d.Args, " "), d
			all = append(all, guardsOf(d.Block, inner)...)
		case "http", "server":
			all = append(all, guardsOf(d.Block, inner)...)
		}
	}
	return all
}

// denyAll gives the directive that refuses all other clients, or nil, and those that let some in before it.
func (g guarded) denyAll() (deny *syntax.Directive, allows []*syntax.Directive) {
	for _, d := range g.access {
		if d.Name == "allow" {
			allows = append(allows, d)
		} else if d.Word(0) == "all" {
			return d, allows
		}
	}
	return nil, nil
}

// openedLocations reports each guard that a location has lost, and each new range of an allow list, once.
func (p change) openedLocations() {
	for was, is := range p.configs() {
		olds, told := map[string]guarded{}, map[*syntax.Directive]bool{}
		for _, g := range guardsOf(was.Config.Directives, guarded{}) {
			olds[g.key] = g
		}
		for _, g := range guardsOf(is.Config.Directives, guarded{}) {
			old := olds[g.key]
			report := func(guard, at *syntax.Directive, what string) {
				if !told[guard] {
					told[guard] = true
					p.Report(at.Pos, "location %s %s", strings.Join(g.location.Args, " "), what)
				}
			}
			for _, name := range slices.Sorted(maps.Keys(old.auth)) {
				if had, has := old.auth[name], g.auth[name]; had.Word(0) != "off" && (has == nil || has.Word(0) == "off") {
					report(had, cmp.Or(has, g.location), "loses its "+name+": requests reach it without that authentication")
				}
			}
			denied, allowed := old.denyAll()
			deny, allows := g.denyAll()
			if denied == nil {
				continue
			} else if deny == nil {
				report(denied, g.location, "loses its \"deny all\": it lets in clients from any address")
			}
			var ranges []string
			for _, d := range allowed {
				ranges = append(ranges, d.Word(0))
			}
			for _, d := range allows {
				if !covered(d.Word(0), ranges) {
					report(d, d, "now allows "+strconv.Quote(d.Word(0))+", where it allowed "+cmp.Or(delta.List(ranges), "nobody"))
				}
			}
		}
	}
}
