package delta

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// A Handover is the hosts that one proxy has before a change and one, often the same, has after it.
type Handover struct {
	// Proxies has a nil on the side where none takes the hosts.
	Proxies [2]*edge.Proxy
	// Hosts is nil for all.
	Hosts *diff.Hosts
	// Moved names the hosts that go from one proxy to another.
	Moved []string
}

// anyHost is the name of the hosts that have no closer one. The other names are exact, or start with "*.".
const anyHost = ""

// A server is a proxy on one side.
type server struct {
	*edge.Proxy
	side  int
	names map[string]bool
	// twin has its name on the other side, and partners have had or will have one of its hosts.
	twin     *server
	partners []*server
	// handed holds the names for which it is compared with a partner.
	handed map[string]bool
}

// alone reports whether the proxy serves hosts on its side only.
func (s *server) alone() bool { return s.twin == nil || len(s.twin.names) == 0 }

// A directory finds out which proxies a host's DNS is likely to lead to, before and after a change.
type directory struct {
	servers [2][]*server
	// holders has for each name the proxies that serve it on each side.
	holders map[string][2][]*server
	links   map[[2]*server]map[string]bool
}

// Handovers pairs the proxies of a cluster by the hosts that they serve. A proxy that is on both sides is
// compared with itself on all hosts but those that it hands over or takes over.
func Handovers(before, after []*edge.Proxy) []Handover {
	d := directory{holders: map[string][2][]*server{anyHost: {}}, links: map[[2]*server]map[string]bool{}}
	d.add(0, before)
	d.add(1, after)
	names := slices.Sorted(maps.Keys(d.holders))
	for _, name := range names {
		d.follow(name)
	}
	d.linkLone()
	for _, name := range names {
		d.inherit(name)
	}
	var all []Handover
	for _, s := range slices.Concat(d.servers[1], d.servers[0]) {
		if h, ok := d.own(s); ok {
			all = append(all, h)
		}
		for _, old := range d.servers[0] {
			if linked := d.links[[2]*server{old, s}]; linked != nil {
				moved := slices.DeleteFunc(slices.Sorted(maps.Keys(linked)), func(name string) bool { return name == anyHost })
				all = append(all, Handover{[2]*edge.Proxy{old.Proxy, s.Proxy}, d.hosts(func(name string) bool { return linked[name] }), moved})
			}
		}
	}
	return all
}

func (d *directory) add(side int, proxies []*edge.Proxy) {
	for _, p := range proxies {
		s := &server{Proxy: p, side: side, names: servedBy(p), handed: map[string]bool{}}
		d.servers[side] = append(d.servers[side], s)
		for name := range s.names {
			holders := d.holders[name]
			holders[side] = append(holders[side], s)
			d.holders[name] = holders
		}
		for _, other := range d.servers[1-side] {
			if other.Name == s.Name {
				s.twin, other.twin = other, s
			}
		}
	}
}

// IsGateway reports whether a proxy is a Gateway, and not a whole ingress controller.
func IsGateway(p *edge.Proxy) bool {
	return p.Controller.Product == edge.GatewayFabric || p.Controller.Product == edge.GatewayAPI
}

// servedBy gives the hosts of a proxy's routes, with their aliases. A Gateway's listener serves nothing by itself.
func servedBy(p *edge.Proxy) map[string]bool {
	names := map[string]bool{}
	for _, r := range p.Routes {
		if len(r.Locations) > 0 {
			names[strings.ToLower(r.Host)] = true
		}
	}
	if IsGateway(p) {
		return names
	}
	for _, block := range p.Config.Directives {
		for _, s := range block.Block {
			for _, name := range wordsOf(s, "server_name") {
				if strings.Contains(name, ".") && !strings.ContainsAny(strings.TrimPrefix(name, "*."), "~*") {
					names[strings.ToLower(name)] = true
				}
			}
		}
	}
	return names
}

// wider gives the closest name that has all the hosts of one.
func (d *directory) wider(name string) string {
	for _, rest, ok := strings.Cut(strings.TrimPrefix(name, "*."), "."); ok; _, rest, ok = strings.Cut(rest, ".") {
		if _, held := d.holders["*."+rest]; held {
			return "*." + rest
		}
	}
	return anyHost
}

func (d *directory) link(name string, s *server, others ...*server) {
	for _, other := range others {
		var pair [2]*server
		if pair[s.side], pair[other.side] = s, other; s.twin == other {
			continue
		}
		if d.links[pair] == nil {
			d.links[pair] = map[string]bool{}
			s.partners, other.partners = append(s.partners, other), append(other.partners, s)
		}
		d.links[pair][name], s.handed[name], other.handed[name] = true, true, true
	}
}

// follow links each proxy that loses or gains a name with those that gain or lose it, or else with those
// that keep it. One that comes or goes as a whole also makes do with a wider name.
func (d *directory) follow(name string) {
	keeps := func(s *server) bool { return s.twin != nil && s.twin.names[name] }
	for side, holders := range d.holders[name] {
		for _, s := range holders {
			if keeps(s) {
				continue
			}
			others := d.holders[name][1-side]
			if changing := slices.DeleteFunc(slices.Clone(others), keeps); len(changing) > 0 {
				others = changing
			}
			for wide := d.wider(name); len(others) == 0 && s.alone() && wide != anyHost; wide = d.wider(wide) {
				others = d.holders[wide][1-side]
			}
			d.link(name, s, others...)
		}
	}
}

// linkLone takes the one proxy that stops serving for the forerunner of the one that starts.
func (d *directory) linkLone() {
	var lone [2][]*server
	for side, servers := range d.servers {
		lone[side] = slices.DeleteFunc(slices.Clone(servers), func(s *server) bool {
			return !s.alone() || s.partners != nil || s.twin != nil && len(s.names) == 0
		})
	}
	if len(lone[0]) == 1 && len(lone[1]) == 1 {
		d.link(anyHost, lone[0][0], lone[1][0])
	}
}

// inherit gives the heirs of a proxy that stops serving the hosts that only one side names, and those that none does.
func (d *directory) inherit(name string) {
	for _, old := range d.servers[0] {
		if !old.alone() || old.partners == nil {
			continue
		}
		if name == anyHost && !old.handed[name] {
			d.link(name, old, old.partners...)
		} else if old.names[name] && !old.handed[name] {
			d.link(name, old, old.partners[0])
		}
		for _, heir := range old.partners {
			if heir.alone() && heir.names[name] && !heir.handed[name] {
				d.link(name, old, heir)
			}
		}
	}
}

// own gives the hosts on which a proxy is compared with its twin, or with none. Of twins it takes the later.
func (d *directory) own(s *server) (h Handover, ok bool) {
	h.Proxies[s.side] = s.Proxy
	switch {
	case s.twin == nil && s.partners == nil:
		return h, true
	case s.twin == nil:
		left := func(name string) bool { return s.names[name] && !s.handed[name] }
		h.Hosts = d.hosts(left)
		return h, slices.ContainsFunc(slices.Collect(maps.Keys(s.names)), left)
	case s.side == 0:
		return h, false
	}
	h.Proxies[0] = s.twin.Proxy
	var stays func(name string) bool
	stays = func(name string) bool {
		if s.names[name] != s.twin.names[name] {
			return !s.handed[name] && !s.twin.handed[name]
		}
		return s.names[name] || name == anyHost || stays(d.wider(name))
	}
	h.Hosts = d.hosts(stays)
	return h, true
}

// hosts gives the set of the hosts whose closest name is within.
func (d *directory) hosts(within func(name string) bool) *diff.Hosts {
	var entries []term.Entry
	for name := range d.holders {
		if name == anyHost || within(name) == within(d.wider(name)) {
			continue
		}
		e := term.Entry{Text: name, Arm: diff.Without}
		if suffix, wild := strings.CutPrefix(name, "*"); wild {
			e.Match, e.Text = term.Suffix, suffix
		}
		if within(name) {
			e.Arm = diff.Within
		}
		entries = append(entries, e)
	}
	if entries == nil && within(anyHost) {
		return nil
	}
	slices.SortFunc(entries, func(a, b term.Entry) int { return cmp.Compare(a.Text, b.Text) })
	return &diff.Hosts{Names: term.NewTable(entries...), Rest: within(anyHost)}
}
