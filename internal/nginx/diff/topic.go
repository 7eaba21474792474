package diff

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// maxRoutes is how many pairs of routes a change between unrelated configs names.
const maxRoutes = 3

// A topic is what a change between unrelated configs is about. Their lines all differ, so a request that
// goes elsewhere is filed under its two routes, and any other under the text of the directives that
// decide it. What differs on every route is thereby one change.
type topic struct {
	key string
	// byCase says that the path in lower case takes another course. anyCase is the key without that.
	byCase  bool
	anyCase string
	// own is the witness's route before and after, and routes holds those of all witnesses.
	own    [2]source.Pos
	routes [][2]source.Pos
	listed map[[2]source.Pos]bool
	// gates are the lines at which nginx answers the witness itself.
	gates []Cause
	// marks has one for each field, if the witness is routed as it was.
	marks []mark
}

// A mark is one field that differs, with the directives that set it.
type mark struct {
	field, key string
	lines      []Cause
}

var sideNames = [2]string{"before", "after"}

func (r *Result) setTopic(c *Change, runs [2]*eval.Result) {
	t := &topic{own: [2]source.Pos{routeOf(runs[0].Effect), routeOf(runs[1].Effect)}}
	c.topic = t
	t.addRoutes(t.own)
	var answers [2]string
	gated := false
	for side, run := range runs {
		answers[side] = treatment(run)
		status := run.Outcome.Status
		if status == http.StatusMethodNotAllowed && runs[1-side].Outcome.Status != http.StatusNotFound && !run.Effect.Refused {
			answers[side] = fmt.Sprint(http.StatusNotFound) // It is what some methods get where no route is.
		} else if run.Effect.Refused || run.Effect.Answer != eval.Backend && status != http.StatusNotFound {
			gated = true
			answers[side] = t.gate(side, run)
		}
	}
	first := endsFirst(c.Before.Status, c.After.Status)
	switch {
	case c.kind >= otherHeaders:
		t.key = "marks "
		for _, field := range c.Fields {
			t.marks = append(t.marks, markOf(field, runs))
			t.key += t.marks[len(t.marks)-1].key
		}
		t.gates = nil
	case first >= 0:
		t.key = fmt.Sprint(first, answers[first])
		if scopes := runs[1-first].Effect.Scopes; runs[first].Outcome.Status == http.StatusRequestEntityTooLarge && len(scopes) > 0 {
			if limit := scopes[len(scopes)-1].Origin("client_max_body_size"); limit != nil {
				t.gates = append(t.gates, Cause{sideNames[1-first], limit.Pos})
			}
		}
	case c.Witness.Given.AuthStatus != 0 && authorises(runs[0]) != authorises(runs[1]):
		t.key = fmt.Sprint("auth", authorises(runs[0]), c.Before.Backend+c.After.Backend == "")
	case gated:
		t.key = fmt.Sprint(c.kind, answers)
	default:
		t.anyCase = fmt.Sprint(c.kind, t.own, c.Before.Backend, c.After.Backend)
		t.byCase = r.hingesOnCase(c.Witness, t.own)
		t.key = fmt.Sprint(t.anyCase, t.byCase)
	}
	c.Causes = t.causes()
}

// endsFirst gives the side that turns a request away before it matters what the other does with it, or -1.
func endsFirst(statuses ...int) int {
	for _, early := range []int{traffic.NoAnswer, http.StatusMisdirectedRequest, http.StatusRequestEntityTooLarge} {
		if side := slices.Index(statuses, early); side >= 0 && statuses[0] != statuses[1] {
			return side
		}
	}
	return -1
}

func authorises(run *eval.Result) bool {
	return slices.ContainsFunc(run.Steps, func(s eval.Step) bool { return s.Directive != nil && s.Directive.Name == "auth_request" })
}

// routeOf gives the place of the location that a request arrives at, or else of its server.
func routeOf(e *eval.Effect) source.Pos {
	if len(e.Locations) > 0 {
		return e.Locations[0].Block.Pos
	} else if len(e.Scopes) > 0 {
		return e.Scopes[0].Block.Pos
	}
	return source.Pos{}
}

// gate notes the directive for which nginx answers a request itself, and gives a text that stands for it.
func (t *topic) gate(side int, run *eval.Result) string {
	text := fmt.Sprint(run.Outcome.Status, " ")
	for _, s := range slices.Backward(run.Steps) {
		if s.Directive == nil {
			continue
		}
		switch s.Directive.Name {
		case "location": // It adds a slash. Any other answer here is a default.
			if run.Outcome.Status != http.StatusMovedPermanently {
				return text
			}
		case "deny":
			for d := range run.Effect.Scopes[len(run.Effect.Scopes)-1].Directives() {
				if d.Name == "allow" {
					text += textOf(d)
				}
			}
		case "return", "rewrite", "client_max_body_size", "auth_basic", "auth_request":
		default:
			continue
		}
		t.gates = append(t.gates, Cause{sideNames[side], s.Pos})
		return text + textOf(s.Directive)
	}
	return text
}

func markOf(field string, runs [2]*eval.Result) mark {
	m, f := mark{field: field, key: field}, eval.ParseField(field)
	for side, run := range slices.Backward(runs[:]) {
		var last *syntax.Directive
		for _, s := range run.Trace {
			if s.Field == f && s.Directive != nil {
				last = s.Directive
			}
		}
		if m.key += "\n"; last != nil {
			m.key, m.lines = m.key+textOf(last), append(m.lines, Cause{sideNames[side], last.Pos})
		}
	}
	return m
}

// hingesOnCase reports whether a request would take other routes if its path were in lower case.
func (r *Result) hingesOnCase(req traffic.Request, routes [2]source.Pos) bool {
	path, _, _ := strings.Cut(req.URL, "?")
	lower := strings.ToLower(path)
	if lower == path {
		return false
	}
	req.URL = lower + req.URL[len(path):]
	before, err := eval.Run(r.before, req)
	after, _ := eval.Run(r.after, req)
	return err == nil && routes != [2]source.Pos{routeOf(before.Effect), routeOf(after.Effect)}
}

// capitalised gives a change that hinges on case with the first segment of its witness in capitals, if that shows it too.
func (r *Result) capitalised(c *Change) *Change {
	parts := strings.SplitN(c.Witness.URL, "/", 5) // The scheme, nothing, the host, the segment and the rest.
	if c.topic == nil || !c.topic.byCase || len(parts) < 4 {
		return c
	}
	req := c.Witness
	parts[3] = strings.ToUpper(parts[3])
	req.URL = strings.Join(parts, "/")
	if other := r.evaluate(req); other != nil && other.key() == c.key() {
		return other
	}
	return c
}

func (t *topic) addRoutes(routes ...[2]source.Pos) {
	if t.listed == nil {
		t.listed = map[[2]source.Pos]bool{}
	}
	for _, route := range routes {
		if !t.listed[route] {
			t.listed[route], t.routes = true, append(t.routes, route)
		}
	}
}

// causes gives the witness's routes, the lines that decide it, and some other routes.
func (t *topic) causes() (causes []Cause) {
	all := []Cause{{"after", t.own[1]}, {"before", t.own[0]}}
	all = append(all, t.gates...)
	for _, m := range t.marks {
		all = append(all, m.lines...)
	}
	for _, route := range t.routes[:min(len(t.routes), maxRoutes)] {
		all = append(all, Cause{"after", route[1]}, Cause{"before", route[0]})
	}
	for _, cause := range all {
		sameLine := func(old Cause) bool {
			return old.Side == cause.Side && old.File == cause.File && old.Line == cause.Line
		}
		if cause.File != "" && len(causes) < 2*maxRoutes && !slices.ContainsFunc(causes, sameLine) {
			causes = append(causes, cause)
		}
	}
	return causes
}
