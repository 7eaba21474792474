package standard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A server writes the locations for one hostname of one listener.
type server struct {
	*writer
	listener *gateway.Listener
	// tables are those whose hostnames cover the server's, from the most specific.
	tables []*table
	// targets are the named locations of the matches that a request reaches by a choice.
	targets map[*gateway.Match]*syntax.Directive
	named   directives
}

// An option is a match that a request may meet.
type option struct {
	*gateway.Match
	host string
	// rivals would do something else with some of its requests, and may come first.
	rivals []*gateway.Match
}

// routing gives the locations of a hostname. A request that meets no match of its own falls through to shorter
// prefixes, and then to the routes of the hostnames that cover it.
func (s *server) routing(host string, tables map[string]*table) (lines directives) {
	for _, name := range covering(host) {
		if t := tables[name]; t != nil {
			if s.tables = append(s.tables, t); slices.ContainsFunc(t.prefix[""], takesAll) {
				break
			}
		}
	}
	spots := s.spots()
	if len(spots) > 1 || len(spots[spot{path: "/"}]) > 0 {
		lines = s.oddPaths()
	}
	order := func(a, b spot) int { return cmp.Or(cmp.Compare(a.path, b.path), slices.Compare(a.words(), b.words())) }
	for _, at := range slices.SortedFunc(maps.Keys(spots), order) {
		lines = append(lines, s.location(at, spots[at]))
	}
	return append(lines, s.named...)
}

// spots gives those that need a location, with their options.
func (s *server) spots() map[spot][]option {
	spots := map[spot][]option{{path: "/"}: s.options(spot{path: "/"})}
	for _, t := range s.tables {
		for at, m := range t.spots {
			if options := s.options(at); slices.ContainsFunc(options, func(o option) bool { return o.Match == m }) { // Else a nearer hostname hides it.
				spots[at] = options
			}
		}
	}
	for _, at := range slices.Collect(maps.Keys(spots)) {
		// Otherwise nginx would redirect the path without the slash to the one with it.
		if bare := (spot{strings.TrimSuffix(at.path, "/"), true}); bare.path != "" && spots[bare] == nil {
			spots[bare] = s.options(bare)
		}
	}
	return spots
}

func (at spot) words() []string {
	if at.exact {
		return []string{"=", at.path}
	}
	return []string{at.path}
}

// options gives the matches that can take a request of a spot, in the order in which they are tried.
func (s *server) options(at spot) (options []option) {
	seen := map[string]bool{}
	for _, t := range s.tables {
		list := slices.DeleteFunc(t.candidates(at), func(m *gateway.Match) bool { return isPattern(m) && s.pathPattern(m).misses(at) })
		for i, m := range list {
			if !takesAll(m) {
				if seen[m.String()] {
					continue
				}
				seen[m.String()] = true
			}
			if options = append(options, option{m, t.host, s.rivals(m, list[i+1:])}); takesAll(m) {
				return options
			}
		}
	}
	return options
}

// rivals gives the later matches that the specification, or the source, does not put after one.
func (s *server) rivals(m *gateway.Match, later []*gateway.Match) (rivals []*gateway.Match) {
	for _, other := range later {
		if !isPattern(m) && (other.PathType != m.PathType || pathOf(other) != pathOf(m)) {
			break
		}
		open := isPattern(m) && (other.PathType != m.PathType || other.Path != m.Path) ||
			gateway.Tied(m, other) && !exclusive(m, other) && !s.Site.Dated(m.Rule.Route.Object, other.Rule.Route.Object)
		if open && !exclusive(m, other) && !s.apart(m, other) && !s.alike(m, other) {
			rivals = append(rivals, other)
		}
		if isPattern(m) && takesAll(other) {
			break
		}
	}
	return rivals
}

// apart reports whether two patterns plainly take no path in common.
func (s *server) apart(a, b *gateway.Match) bool {
	return s.pathPattern(a).misses(spot{path: s.pathPattern(b).start})
}

// alike reports whether two matches do the same with a request.
func (s *server) alike(a, b *gateway.Match) bool {
	return gateway.SameAction(a.Rule, b.Rule) && fingerprint(s.rulePolicies(a.Rule)...) == fingerprint(s.rulePolicies(b.Rule)...)
}

func (s *server) location(at spot, options []option) *syntax.Directive {
	pos, body := s.listener.Pos, directives{edge.Line(s.listener.Pos, "return", "404")}
	if len(options) == 0 {
		return location(pos, body, at.words()...)
	}
	first := options[0]
	if takesAll(first.Match) && first.rivals == nil {
		block := location(first.Pos, append(s.bodyLimit(options), s.action(first.Match)...), at.words()...)
		s.reached(first, block)
		return block
	}
	// A mark stands for all that the request may meet instead.
	var all directives
	for _, o := range options {
		all = append(all, s.target(o))
		for _, rival := range o.rivals {
			if !slices.ContainsFunc(options, func(other option) bool { return other.Match == rival }) {
				all = append(all, s.action(rival)...)
			}
		}
	}
	lines, cause := s.bodyLimit(options), opaque(all...)
	for _, o := range options {
		onward := jump(o.Pos, s.target(o).Args[0])
		for _, d := range s.doubts(o) {
			lines = append(lines, edge.If(d.at, d.condition, append(directives{edge.Unknown(d.at, d.reason, cause)}, onward...)...))
		}
		if takesAll(o.Match) {
			body = onward
		} else {
			lines = append(lines, edge.If(o.Pos, []string{s.verdict(o.Match), "=", yes}, onward...))
		}
	}
	return location(first.Pos, append(lines, body...), at.words()...)
}

// target gives the named location that does what an option's rule says.
func (s *server) target(o option) *syntax.Directive {
	if s.targets[o.Match] == nil {
		name := "@match_" + fingerprint(edge.Line(o.Pos, o.host, o.String()))
		block := location(o.Pos, s.action(o.Match), name)
		s.targets[o.Match], s.named = block, append(s.named, block)
		s.reached(o, block)
	}
	return s.targets[o.Match]
}

func (s *server) reached(o option, block *syntax.Directive) {
	route := s.claim(o.host, o.Match)
	route.Locations = append(route.Locations, block)
}

// doubts gives the requests for which it is open whether an option takes them.
func (s *server) doubts(o option) (doubts []doubt) {
	own := s.tests(o.Match)
	for _, t := range own {
		if t.doubt != "" { // This test is open, and none fails.
			doubts = append(doubts, doubt{t.at, []string{s.all(o.Pos, own), "=", maybe}, t.doubt})
			break
		}
	}
	var patterns directives
	for _, rival := range o.rivals {
		if regex := s.pathPattern(rival); isPattern(o.Match) && isPattern(rival) && !rival.Conditional() && regex.possible != "" {
			patterns = append(patterns, edge.Line(rival.Pos, "~"+regex.possible, yes))
			continue
		}
		both := s.all(o.Pos, slices.Concat(own, s.tests(rival)))
		doubts = append(doubts, doubt{o.Pos, []string{both, "!=", no}, rivalry(o.Match, rival)})
	}
	if patterns != nil { // One map for all keeps the config linear in the number of patterns.
		other := test{variable: s.lookup(o.Pos, "map", "$uri", append(patterns, edge.Line(o.Pos, "default", no))...)}
		reason := fmt.Sprintf("which comes first of %s and another regular expression is up to the implementation", o)
		doubts = append(doubts, doubt{o.Pos, []string{s.all(o.Pos, append(own, other)), "!=", no}, reason})
	}
	return doubts
}

func rivalry(m, rival *gateway.Match) string {
	if isPattern(m) && m.Path != rival.Path {
		return fmt.Sprintf("which comes first of %s and %s is up to the implementation", m, rival)
	}
	return fmt.Sprintf("the older of %s and %s takes these requests, and the source does not show which that is", m.Rule.Route.Object.ID(), rival.Rule.Route.Object.ID())
}
