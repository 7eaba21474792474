package standard

import (
	"fmt"
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// The results of a test: in every implementation it holds, in some it does, or in none.
const yes, maybe, no = "yes", "maybe", "no"

// A test is a variable that has one of the three results.
type test struct {
	variable string
	at       source.Pos
	// doubt says why it may be open. It is empty if it never is.
	doubt string
}

// A doubt is the requests that meet a condition, and why they are unknown.
type doubt struct {
	at        source.Pos
	condition []string
	reason    string
}

// A pattern is a user's regular expression as two of nginx's: for the texts that every usual engine takes, and
// for those that any does. The first is empty if there are none, and the second if nothing is known.
type pattern struct {
	certain, possible string
	// start is text with which all of them begin.
	start string
}

// parsePattern compares the engines. Some match the whole text and some a part; RE2 knows less than PCRE.
func parsePattern(text string) pattern {
	// A line feed, which only a decoded path can have, is a character like any other.
	body := text
	if rest, anchored := strings.CutSuffix(text, "$"); anchored && !strings.HasSuffix(rest, `\`) {
		body = rest + `\z`
	}
	p := pattern{certain: "^(?s:" + body + `)\z`, possible: "(?s:" + body + ")"}
	for _, spelling := range []string{text, p.certain} {
		if _, err := pcre.Compile(spelling, false); err != nil || edge.Unfilled(text) {
			return pattern{}
		}
	}
	if re, err := resyntax.Parse(text, resyntax.Perl); err != nil {
		p.certain = ""
	} else if parts := re.Sub; re.Op == resyntax.OpConcat && len(parts) > 1 && parts[0].Op == resyntax.OpBeginText &&
		parts[1].Op == resyntax.OpLiteral && parts[1].Flags&resyntax.FoldCase == 0 && !strings.Contains(text, `\x`) {
		p.start = string(parts[1].Rune)
	}
	return p
}

// pathPattern gives that of a match's path. Nothing is known of one whose type is not a regex.
func (w *writer) pathPattern(m *gateway.Match) pattern {
	p, parsed := w.patterns[m]
	if !parsed && m.PathType == gateway.Regex {
		p = parsePattern(m.Path)
		w.patterns[m] = p
	}
	return p
}

// misses reports whether a pattern plainly takes no path of a spot.
func (p pattern) misses(at spot) bool {
	return !strings.HasPrefix(at.path, p.start) && (at.exact || !strings.HasPrefix(p.start, at.path))
}

// entries gives the lines of a map that tests for a pattern.
func (p pattern) entries(at source.Pos) (lines directives) {
	if p.certain != "" {
		lines = append(lines, edge.Line(at, "~"+p.certain, yes))
	}
	if p.possible == "" {
		return append(lines, edge.Line(at, "default", maybe))
	}
	return append(lines, edge.Line(at, "~"+p.possible, maybe), edge.Line(at, "default", no))
}

func openPattern(text string) string {
	if edge.Unfilled(text) {
		return fmt.Sprintf("%q is not filled in", text)
	}
	return fmt.Sprintf("implementations differ on whether the regular expression %q takes these requests: in its syntax, or in matching a part", text)
}

// exactly gives the lines of a map that tests for a regex. Its plain keys would ignore case.
func exactly(at source.Pos, regex string) directives {
	return directives{edge.Line(at, "~^"+regex+`\z`, yes), edge.Line(at, "default", no)}
}

// tests gives all that a match asks of a request that has reached its location.
func (w *writer) tests(m *gateway.Match) (tests []test) {
	if p := w.pathPattern(m); isPattern(m) {
		tests = append(tests, test{w.lookup(m.Pos, "map", "$uri", p.entries(m.Pos)...), m.Pos, openPattern(m.Path)})
	} else if m.PathType == gateway.Regex {
		tests = append(tests, test{variable: w.lookup(m.Pos, "map", "$uri", exactly(m.Pos, m.Path)...)})
	}
	if at := m.Node.Nearest("method"); m.Method != "" {
		tests = append(tests, test{variable: w.lookup(at, "map", "$request_method", exactly(at, regexp.QuoteMeta(m.Method))...)})
	}
	for _, c := range m.Headers {
		tests = append(tests, w.headerTest(c))
	}
	for _, c := range m.Query {
		tests = append(tests, w.queryTest(c))
	}
	return tests
}

// valueTest gives the lines of a map that tests a value, and why that may be open. An absent one never matches.
func valueTest(c gateway.Condition) (lines directives, doubt string) {
	at := c.Node.Nearest("value")
	if c.Regex || edge.Unfilled(c.Value) {
		return append(directives{edge.Line(at, "", no)}, parsePattern(c.Value).entries(at)...), openPattern(c.Value)
	}
	return exactly(at, regexp.QuoteMeta(c.Value)), ""
}

func (w *writer) headerTest(c gateway.Condition) test {
	at := c.Node.Nearest("value")
	variable, ok := w.headerVariable(c.Name)
	if !ok {
		return test{w.lookup(at, "map", "$uri", edge.Line(at, "default", maybe)), at, oddHeader(c.Name)}
	}
	lines, doubt := valueTest(c)
	return test{w.lookup(at, "map", variable, lines...), at, doubt}
}

// queryTest leaves open a parameter that is repeated, or that matches only once it is decoded.
func (w *writer) queryTest(c gateway.Condition) test {
	const repeated = "&" // No value has one.
	at, name := c.Node.Nearest("value"), "(?:^|&)"+regexp.QuoteMeta(c.Name)
	value := w.lookup(at, "map", "$args", edge.Line(at, "~"+name+"(?:=[^&]*)?&(?:.*&)?"+regexp.QuoteMeta(c.Name)+"(?:[=&]|$)", repeated),
		edge.Line(at, "~"+name+"=([^&]*)", "$1"), edge.Line(at, "default", ""))
	lines, doubt := valueTest(c)
	if doubt != "" {
		lines, doubt = slices.Insert(lines, 0, edge.Line(at, "~[%+]", maybe)), doubt+"; or "
	} else {
		lines = slices.Insert(lines, 1, edge.Line(at, "~^"+escapable(c.Value)+`\z`, maybe))
	}
	doubt += fmt.Sprintf("the query parameter %q is repeated or escaped, which implementations read differently", c.Name)
	return test{w.lookup(at, "map", value, slices.Insert(lines, 0, edge.Line(at, repeated, maybe))...), at, doubt}
}

// escapable gives a regex for all the spellings of a value in a query.
func escapable(value string) string {
	var regex strings.Builder
	for _, b := range []byte(value) {
		plain := b
		if b == ' ' {
			plain = '+'
		}
		fmt.Fprintf(&regex, `(?:\x%02x|%%(?i:%02x))`, plain, b)
	}
	return regex.String()
}

// all gives a variable that has the worst result of some tests.
func (w *writer) all(at source.Pos, tests []test) string {
	var variables []string
	for _, t := range tests {
		variables = append(variables, t.variable)
	}
	slices.Sort(variables)
	if variables = slices.Compact(variables); len(variables) == 1 {
		return variables[0]
	}
	return w.lookup(at, "map", strings.Join(variables, ""), edge.Line(at, "~"+no, no), edge.Line(at, "~"+maybe, maybe), edge.Line(at, "default", yes))
}

// verdict gives a variable that says whether a request meets a match.
func (w *writer) verdict(m *gateway.Match) string { return w.all(m.Pos, w.tests(m)) }

// exclusive reports whether two matches plainly never take the same request.
func exclusive(a, b *gateway.Match) bool {
	differ := func(xs, ys []gateway.Condition, sameName func(x, y string) bool) bool {
		return slices.ContainsFunc(xs, func(x gateway.Condition) bool {
			return slices.ContainsFunc(ys, func(y gateway.Condition) bool {
				return !x.Regex && !y.Regex && x.Value != y.Value && sameName(x.Name, y.Name)
			})
		})
	}
	return a.Method != "" && b.Method != "" && a.Method != b.Method ||
		differ(a.Headers, b.Headers, strings.EqualFold) || differ(a.Query, b.Query, func(x, y string) bool { return x == y })
}
