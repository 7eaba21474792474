package fabric

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// internalPrefix starts the names of the locations that only nginx itself can ask for.
const internalPrefix = "/_ngf-internal"

// A pathKey is the type and the value of a path match.
type pathKey struct{ kind, value string }

// A path is all the matches of one host that have the same path.
type path struct {
	pathKey
	// stem starts the names of its internal locations.
	stem    string
	matches []*match
	// regex is that of its location, if it has one that compiles.
	regex *pcre.Regexp
}

// needsMatcher reports whether the requests of a path are dealt out to internal locations.
func (p *path) needsMatcher() bool { return len(p.matches) > 1 || p.matches[0].Conditional() }

// internal gives the name of the location of one of its matches.
func (p *path) internal(match int) string { return fmt.Sprintf("%s-route%d", p.stem, match) }

// nameInternals gives the paths of a server their stems. The controller numbers them, so that one more path renames
// the others' locations. Its names are kept only where a snippet, a redirect or a regex can tell. Elsewhere they are
// ones that no client can ask for, and the location that is returned refuses those of the controller.
func (t *translator) nameInternals(s *server, paths []*path) (standIn block) {
	captors := slices.DeleteFunc(slices.Clone(paths), func(p *path) bool { return p.kind != gateway.Regex })
	own := func(p *path) string { return variable("rule", p.kind, p.value)[1:] }
	var matched []*path
	seen := s.snippets
	for i, p := range paths {
		if !p.needsMatcher() {
			continue
		}
		matched, p.stem = append(matched, p), fmt.Sprintf("%s-rule%d", internalPrefix, i)
		seen = seen || slices.ContainsFunc(p.matches, (*match).showsURI)
		for _, captor := range captors {
			if captor.takes(p.internal(0)) {
				t.reportCapture(s, captor, p)
			}
			seen = seen || captor.takes(p.internal(0)) || captor.takes(own(p))
		}
	}
	if seen || matched == nil {
		return nil
	}
	for _, p := range matched {
		p.stem = own(p)
	}
	return block{edge.Block(s.at, []string{"location", "~", "^" + internalPrefix + `-rule\d+-route\d`}, edge.Line(s.at, "return", "404"))}
}

// showsURI reports whether the rule of a match may show the name of its location.
func (m *match) showsURI() bool {
	redirect := gateway.FirstFilter(m.rule.Filters, gateway.Redirect)
	return m.rule.snippets != nil || redirect != nil && redirect.Path != nil && redirect.Path.Prefix
}

// order gives the paths of a server as the controller numbers them, each with its matches by precedence.
func (t *translator) order(s *server) []*path {
	longest := t.has(longestFirst)
	paths := slices.SortedFunc(maps.Values(s.paths), func(a, b *path) int {
		if longest && len(a.value) != len(b.value) {
			return cmp.Compare(len(b.value), len(a.value))
		}
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.kind, b.kind))
	})
	for _, p := range paths {
		if p.kind == gateway.Regex {
			p.regex, _ = pcre.Compile(t.locationRegex(p), false)
		}
		slices.SortStableFunc(p.matches, func(a, b *match) int {
			return cmp.Or(compareDemands(a, b), t.compareAge(a.rule.Route.Object, b.rule.Route.Object))
		})
	}
	return paths
}

// compareDemands puts first a match with a method, then that with more headers, then more query parameters.
// A header counts each time that it is written.
func compareDemands(a, b *match) int {
	count := func(m *match, field string) int { return len(m.Node.Get(field).Items()) }
	return cmp.Or(cmp.Compare(min(len(b.Method), 1), min(len(a.Method), 1)),
		cmp.Compare(count(b, "headers"), count(a, "headers")), cmp.Compare(count(b, "queryParams"), count(a, "queryParams")))
}

// locations gives those of a server.
func (t *translator) locations(s *server, paths []*path) (b block) {
	b = t.nameInternals(s, paths)
	for _, p := range paths {
		if p.needsMatcher() {
			b = append(b, t.matchedLocations(s, p)...)
			continue
		}
		m := p.matches[0]
		for _, selector := range t.selectors(s, p) {
			body := t.handle(s, p, m, site{mirror: m.rule.mirrored != nil, slashed: strings.HasSuffix(selector[len(selector)-1], "/")})
			location := edge.Block(m.Pos, append([]string{"location"}, selector...), body...)
			b = append(b, location)
			t.claim(s.host, m, location)
		}
	}
	if !slices.ContainsFunc(paths, func(p *path) bool { return p.value == "/" || p.takes("/") }) {
		if !t.has(regexPaths) {
			return append(b, edge.Block(s.at, []string{"location", "/"}, edge.Line(s.at, "return", "404")))
		}
		b = append(b, edge.Block(s.at, []string{"location", "=", "/"}, edge.Line(s.at, "return", "404")))
	}
	if s.paths[pathKey{gateway.Prefix, "/"}] == nil {
		b = append(b, t.noFile(s.at, s.snippets)...)
	}
	return b
}

// selectors gives the arguments of the locations at which the requests of a path arrive. A prefix that does
// not end in a slash has two, and leaves out each that another path has for itself.
func (t *translator) selectors(s *server, p *path) (selectors [][]string) {
	value := unescape(p.value)
	var prefix []string
	if t.has(regexPaths) && !t.has(longestFirst) {
		prefix = []string{"^~"}
	}
	switch {
	case p.kind == gateway.Exact:
		return [][]string{{"=", value}}
	case p.kind == gateway.Regex:
		return [][]string{{"~", t.locationRegex(p)}}
	case strings.HasSuffix(value, "/"):
		return [][]string{append(prefix, value)}
	}
	if s.paths[pathKey{gateway.Prefix, p.value + "/"}] == nil {
		selectors = append(selectors, append(prefix, value+"/"))
	}
	if s.paths[pathKey{gateway.Exact, p.value}] == nil {
		selectors = append(selectors, []string{"=", value})
	}
	return selectors
}

func (t *translator) locationRegex(p *path) string {
	if t.has(longestFirst) {
		return "^" + unescape(p.value)
	}
	return unescape(p.value)
}

// takes reports whether the location of a regex takes a URI.
func (p *path) takes(uri string) bool {
	if p.regex == nil {
		return false
	}
	found, _ := p.regex.Match(uri)
	return found != nil
}

// reportCapture reports a regex that takes the internal locations of a path, since a regex beats their prefixes.
func (t *translator) reportCapture(s *server, captor, victim *path) {
	if m := captor.matches[0]; t.once("capture at " + m.Pos.String()) {
		f := faultAt(m.Pos, "the regex %q also matches %q, the internal location to which %s sends the requests for %q on %s",
			captor.value, victim.internal(0), product, victim.value, cmp.Or(s.host, "any host"))
		t.refuse(edge.MisreadPath, m.rule.Route.Object, f.fixedBy(`write a PathPrefix, or start the regex with "/(?!_ngf-internal)"`), "they never reach their rule")
	}
}

// A claim is a match on a host.
type claim struct {
	*gateway.Match
	host string
}

// claim notes that the requests of a match arrive at a location.
func (t *translator) claim(host string, m *match, location *syntax.Directive) {
	if m.rule.mirrored != nil {
		return
	}
	key := claim{m.Match, host}
	if t.claims[key] == nil {
		t.claims[key] = t.Claim(m.rule.Route.Object, host, m.Path, m.Pos)
	}
	t.claims[key].Locations = append(t.claims[key].Locations, location)
}

// claimUnserved notes the matches that have a location on no host.
func (t *translator) claimUnserved() {
	served := map[*gateway.Match]bool{}
	for key := range t.claims {
		served[key.Match] = true
	}
	for _, r := range t.gw.Routes {
		hosts := r.Hostnames
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for m := range r.Matches {
			for _, host := range hosts {
				if !served[m] {
					t.Claim(r.Object, host, m.Path, m.Pos)
				}
			}
		}
	}
}
