package ingressnginx

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// afterScript adds what the controller's Lua does, which is after nginx's own rewrite directives even if they break.
func afterScript(body, lua directives) directives {
	i := slices.IndexFunc(body, func(d *syntax.Directive) bool { return anywhere(directives{d}, breaks) })
	if i < 0 {
		return append(leaving(body), lua...)
	}
	if anywhere(body[i:], answers) {
		return slices.Concat(body[:i], guardBreaks(body[i:], lua), lua)
	}
	return slices.Concat(body[:i], lua, body[i:])
}

// leaving makes a rewrite that ends a script its last, since the Lua does not run for a request that goes to another location.
func leaving(body directives) directives {
	for i, d := range slices.Backward(body) {
		switch {
		case d.Name == "if":
			d = withBody(d, leaving(d.Block))
		case d.Name == "rewrite" && len(d.Args) == 2 && !redirects(d):
			d = edge.Line(d.Pos, d.Name, d.Args[0], d.Args[1], "last")
		case d.Name != "rewrite" && d.Name != "set" && d.Name != "return":
			continue
		}
		return slices.Replace(slices.Clone(body), i, i+1, d)
	}
	return body
}

// withoutExceptions turns a limit_except into what comes of it. The other methods skip the script that names the
// upstream, so the balancer refuses them before any list is read.
func withoutExceptions(body directives) directives {
	d := named(body, "limit_except")
	if d == nil || len(d.Args) == 0 {
		return body
	}
	methods := strings.ToUpper(strings.Join(d.Args, "|"))
	if slices.Contains(strings.Split(methods, "|"), "GET") {
		methods += "|HEAD"
	}
	refusal := edge.If(d.Pos, []string{"$request_method", "!~", "^(?:" + methods + ")$"}, edge.Line(d.Pos, "return", "503"))
	return append(directives{refusal}, slices.DeleteFunc(body, func(other *syntax.Directive) bool { return other == d })...)
}

// guardBreaks runs the Lua before each directive that can break, for just the requests on which it does.
func guardBreaks(body, lua directives) (guarded directives) {
	for _, d := range body {
		if !anywhere(directives{d}, breaks) || len(lua) == 0 {
			guarded = append(guarded, d)
			continue
		}
		tests := directives{set(d.Pos, "$breaks", choose(d.Name == "if", "", "1"))}
		last := d
		if d.Name == "if" {
			i := slices.IndexFunc(d.Block, breaks)
			tests, last = append(tests, withBody(d, directives{set(d.Pos, "$breaks", "1")})), d.Block[i]
			if rest := slices.Delete(slices.Clone(d.Block), i, i+1); slices.ContainsFunc(rest, answers) || named(rest, "rewrite") != nil {
				tests[1].Block = append(tests[1].Block, unmodelled(d, "whether this if ends before the controller's Lua runs is not modelled"))
			}
		}
		if last.Name == "rewrite" {
			tests = append(tests, edge.If(d.Pos, []string{"$uri", "!~", last.Word(0)}, set(d.Pos, "$breaks", "")))
		}
		for _, step := range lua {
			switch step.Name {
			case "if": // It compares the scheme, and nginx has no "and".
				tests = append(tests, set(d.Pos, "$breaks_on", "${breaks}"+step.Args[1]))
				step = edge.If(step.Pos, []string{"$breaks_on", "=", "1" + step.Args[3]}, step.Block...)
			case "return":
				step = edge.If(step.Pos, []string{"$breaks"}, step)
			}
			tests = append(tests, step)
		}
		guarded = append(append(guarded, tests...), d)
	}
	return guarded
}

func redirects(d *syntax.Directive) bool {
	to := d.Word(1)
	return strings.HasPrefix(to, "http://") || strings.HasPrefix(to, "https://") || strings.HasPrefix(to, "$scheme")
}

// breaks reports whether a directive can end the script and leave the request in its location.
func breaks(d *syntax.Directive) bool {
	return d.Name == "break" || d.Name == "rewrite" && d.Word(2) == "break" && !redirects(d)
}

// answers reports whether a directive can end the request, or send it to another location, before the Lua runs.
func answers(d *syntax.Directive) bool {
	return d.Name == "return" || d.Name == "rewrite" && (redirects(d) || d.Word(2) != "" && d.Word(2) != "break")
}
