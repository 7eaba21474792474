package fabric

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// always is the test of a match that has no condition. Any other is a variable that is 1 or 0.
const always = ""

// matchedLocations gives the locations of a path whose requests go to the first match that they meet. If they
// meet none they get 404: no other path is tried.
func (t *translator) matchedLocations(s *server, p *path) (b block) {
	first := p.matches[0]
	inherited := t.policiesOf(p)
	body, extra := t.dealByRewrite(p), block(nil)
	// An if that holds would take try_files out of force.
	if s.snippets && !slices.ContainsFunc(inherited, func(d *syntax.Directive) bool { return d.Name == "if" }) {
		body, extra = t.dealAfterAccess(p, inherited)
	}
	for _, selector := range t.selectors(s, p) {
		b = append(b, edge.Block(first.Pos, append([]string{"location"}, selector...), slices.Concat(inherited, body)...))
	}
	for i, m := range p.matches {
		location := edge.Block(m.Pos, []string{"location", p.internal(i)}, t.handle(s, p, m, site{matched: true, mirror: m.rule.mirrored != nil})...)
		b = append(b, location)
		t.claim(s.host, m, location)
	}
	return append(b, extra...)
}

// dealByRewrite sends a request on before the access phase. That is all one, unless a snippet has a say in it.
func (t *translator) dealByRewrite(p *path) (b block) {
	for i, m := range p.matches {
		b = append(b, t.doubtsAt(p, i)...)
		at := m.conditionsAt()
		step := edge.Line(at, "rewrite", "^", p.internal(i), "last")
		if m.throws {
			step = edge.Line(at, "return", "500")
		}
		if m.test == always {
			return append(b, step)
		}
		b = append(b, edge.If(at, []string{m.test}, step))
	}
	return append(b, edge.Line(p.matches[0].conditionsAt(), "return", "404"))
}

// dealAfterAccess sends a request on as the controller does: once it has been let in, and through the server's
// rewrites again. It uses a try_files that finds no file, since "/." is a folder.
func (t *translator) dealAfterAccess(p *path, inherited block) (body, extra block) {
	at := p.matches[0].conditionsAt()
	answer := func(status string) string {
		name := p.stem + "-" + status
		if !slices.ContainsFunc(extra, func(d *syntax.Directive) bool { return d.Word(1) == name }) {
			extra = append(extra, edge.Block(at, []string{"location", "=", name}, slices.Concat(block{t.line("internal")}, inherited, block{edge.Line(at, "return", status)})...))
		}
		return name
	}
	var tests string
	var entries []string
	var otherwise string
	for i, m := range p.matches {
		body = append(body, t.doubtsAt(p, i)...)
		if m.test == always {
			otherwise = p.internal(i)
			break
		}
		target := p.internal(i)
		if m.throws {
			target = answer("500")
		}
		tests, entries = tests+m.test, append(entries, "~^"+strings.Repeat(".", i)+"1", target)
	}
	if otherwise == "" {
		otherwise = answer("404")
	}
	target := otherwise
	if tests != "" {
		target = t.derive(at, "rule", tests, append(entries, "default", otherwise)...)
	}
	return append(body, edge.Line(at, "root", "/"), edge.Line(at, "try_files", "/.", target+"?$args")), extra
}

// doubtsAt marks the requests that come as far as a match and for which it cannot be told whether it takes them.
func (t *translator) doubtsAt(p *path, i int) (b block) {
	m := p.matches[i]
	if m.doubt != nil {
		b = append(b, onlyIf(m.conditionsAt(), m.test, m.doubt))
	}
	if i > 0 && compareDemands(p.matches[i-1], m) == 0 {
		return b
	}
	tied := p.matches[i:]
	if end := slices.IndexFunc(tied, func(other *match) bool { return compareDemands(m, other) != 0 }); end >= 0 {
		tied = tied[:end]
	}
	return append(b, t.rivalry(tied)...)
}

// rivalry marks the requests that meet matches of two routes which only their ages, that are not known, put in order.
func (t *translator) rivalry(tied []*match) block {
	var routes []*gateway.Route
	tests := map[*gateway.Route][]string{}
	var at source.Pos
	for _, m := range tied {
		if slices.ContainsFunc(tied, func(other *match) bool {
			return !t.Site.Dated(m.rule.Route.Object, other.rule.Route.Object) && !gateway.SameAction(m.rule.Rule, other.rule.Rule)
		}) {
			routes, at = appendNew(routes, m.rule.Route), m.Pos
			tests[m.rule.Route] = append(tests[m.rule.Route], m.test)
		}
	}
	if routes == nil {
		return nil
	}
	mark := edge.Unknown(at, "two routes match, the older wins, and the source does not show which that is")
	if tied[0].test == always {
		return block{mark}
	}
	var each []string
	for _, r := range routes {
		each = append(each, t.join(at, tests[r], "~1"))
	}
	return block{onlyIf(at, t.join(at, each, "~1.*1"), mark)}
}

func onlyIf(at source.Pos, test string, d *syntax.Directive) *syntax.Directive {
	if test == always {
		return d
	}
	return edge.If(at, []string{test}, d)
}

// join gives a test that holds where the results of some tests, side by side, fit the key of a map.
func (t *translator) join(at source.Pos, tests []string, key string) string {
	if len(tests) == 1 {
		return tests[0]
	}
	return t.test(at, strings.Join(tests, ""), key)
}

// test gives a variable that is 1 where a value fits the key of a map, and else 0.
func (t *translator) test(at source.Pos, subject, key string) string {
	return t.derive(at, "match", subject, key, "1", "default", "0")
}

// conditionsAt gives the place of the first condition of a match, or else that of its path.
func (m *match) conditionsAt() source.Pos {
	switch {
	case m.Method != "":
		return m.Node.Nearest("method")
	case len(m.Headers) > 0:
		return m.Headers[0].Node.Nearest("value")
	case len(m.Query) > 0:
		return m.Query[0].Node.Nearest("value")
	}
	return m.Pos
}

// readConditions gives a match its test. The matcher tries the conditions in order and stops at the first that
// fails, so the test ends with one that throws or cannot be spelt, and holds where that is reached.
func (t *translator) readConditions(m *match) {
	var tests []string
	if m.Method != "" {
		tests = append(tests, t.test(m.Node.Nearest("method"), "$request_method", m.Method))
	}
	for i, c := range slices.Concat(m.Headers, m.Query) {
		at, subject, spelling := c.Node.Nearest("value"), "$http_"+strings.ToLower(strings.ReplaceAll(c.Name, "-", "_")), inHeader
		if i >= len(m.Headers) {
			subject, spelling = t.derive(at, "query", "$args", "~"+firstParameter(c.Name), "$1"), inQuery
		} else if !c.Regex && strings.Contains(c.Value, ",") {
			f := faultAt(at, "%s splits a header at its commas before it compares the parts", product)
			t.refuse(edge.Rejected, m.rule.Route.Object, f, fmt.Sprintf("%s never has the value %q", c.Name, c.Value))
		}
		pattern, err := spelling.pattern(c)
		if err == nil {
			tests = append(tests, t.test(at, subject, "~"+pattern))
			continue
		}
		tests = append(tests, t.test(at, subject, "~."))
		if m.throws = !errors.Is(err, errUnspellable); m.throws {
			f := faultAt(at, "the regex %q for %s does not compile: %v", c.Value, c.Name, err)
			t.refuse(edge.Rejected, m.rule.Route.Object, f, "the requests that it is tried on get 500")
		} else {
			m.doubt = edge.Unknown(at, "what this regex matches in the controller's JavaScript is not modelled", m.Node)
		}
		break
	}
	if tests != nil {
		m.test = t.join(m.conditionsAt(), tests, strings.Repeat("1", len(tests)))
	}
}
