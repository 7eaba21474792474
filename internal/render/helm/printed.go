package helm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A landing is a line of output, with the field that it ends up in.
type landing struct {
	trace.Line
	object *kube.Object
	field  *kube.Node
}

func (l landing) String() string {
	if l.field.Key == "" {
		return l.object.ID()
	}
	return l.field.Key + " of " + l.object.ID()
}

// judgeObject judges how values were printed into an object whose positions are still lines of its document.
func (e *execution) judgeObject(d *document, object *kube.Object) {
	object.Walk(func(n *kube.Node) {
		if n.Type == kube.Map || n.Type == kube.List && len(n.Children) != 1 {
			return
		}
		numbers := []int{n.Pos.Line}
		if text := n.Text(); n.Start.Line > 0 || n.Lines != nil {
			for i := range strings.Count(strings.TrimSuffix(n.Value, "\n"), "\n") + 1 {
				numbers = append(numbers, text.Locate(i+1, 0).Line)
			}
		}
		for _, number := range numbers {
			e.judgeLanding(landing{d.line(number), object, n})
		}
	})
}

func (e *execution) judgeLanding(l landing) {
	for _, v := range l.Values {
		if e.shown[v] = true; v.Layer != nil && l.field.Type != kube.List {
			e.judgeSpelling(l, v)
			e.judgeSnippet(l, v)
			l.noteFill(v)
		}
	}
	for _, note := range l.Notes {
		switch {
		case note.Kind == trace.Absent && l.field.Is(kube.String) && l.field.Value != "":
			e.judgeAbsent(l, note)
		case note.Kind == trace.Garbled && l.field.Is(kube.String):
			e.judgeFormat(l, note)
		case note.Kind == trace.Collection && (l.field.Is(kube.String) && strings.Contains(l.field.Value, note.Text) && !isList(note.Text) ||
			l.field.Is(kube.List) && len(note.Value.Children) > 1 || isDirective(l.Text)):
			e.reportOnce(RuleMisprint, finding.Error, note.At, "print it with toYaml, join or range",
				"%s is a list or a map, so %s gets it in Go's notation, as in [a b] or map[a:b]", note.Value.Path(), l)
		}
	}
}

// noteFill keeps a value that overrides the chart's own, names an image, or says how a route behaves.
// Of any other default, such as the name or the port of a backend, it is as likely that the template prints the wrong one.
func (l landing) noteFill(v *values.Value) {
	chosen := v.Layer.Kind != values.Defaults || l.field.Key == "image" ||
		strs.HasAnySuffix(l.object.Kind(), "Ingress", "Route", "VirtualServer", "Gateway") && !slices.Contains([]string{"name", "service", "number", "port"}, l.field.Key)
	if chosen && v.At().File != "" && len(v.Children) == 0 && !l.FromValue() && !l.object.IsSecret() {
		l.object.Fills = append(l.object.Fills, kube.Fill{Text: v.Printed(), At: l.At, From: v.At()})
	}
}

// warnIfOverridden raises a note on what a chart allows to a warning once a values file makes use of it.
func warnIfOverridden(v *values.Value) finding.Severity {
	if v != nil && v.Layer != nil && v.Layer.Kind != values.Defaults {
		return finding.Warning
	}
	return finding.Info
}

// isList reports whether text is a list with one item, which Go prints as YAML or JSON might.
func isList(text string) bool { return strings.HasPrefix(text, "[") && !strings.Contains(text, " ") }

func (e *execution) judgeFormat(l landing, note trace.Note) {
	severity := finding.Error
	if note.Text == "<nil>" && l.field.Key != "image" && !isDirective(l.Text) {
		severity = finding.Warning
	}
	e.reportOnce(RuleMisprint, severity, note.At, "use %v for a number, and default or required for a value that may be unset",
		"%s gets %q: a value is unset, or printf has the wrong verb for its type", l, note.Text)
}

func (e *execution) judgeAbsent(l landing, note trace.Note) {
	if note.Value.Declared(note.Text) == nil || isDirective(l.Text) {
		e.reportOnce(RuleUndefined, finding.Warning, note.At, "set it in values.yaml, or use default or required",
			"%s is not set, so nothing is printed in its place in %s", note.Value.PathOf(note.Text), l)
	}
}

// lacksDependency reports whether a document prints a value that a missing subchart would have given.
func (e *execution) lacksDependency(d *document) bool {
	return len(e.missing) > 0 && slices.ContainsFunc(d.lines, func(line trace.Line) bool {
		return slices.ContainsFunc(line.Notes, func(note trace.Note) bool {
			return note.Kind == trace.Absent && slices.ContainsFunc(e.missing, func(scope []string) bool {
				return strings.HasPrefix(note.Value.PathOf(note.Text), strings.Join(scope, ".")+".")
			})
		})
	})
}

// judgeSnippet reports a value that holds nginx directives, and is printed as it is.
func (e *execution) judgeSnippet(l landing, v *values.Value) {
	if l.FromValue() && v.At().File != "" && isDirective(l.Text) {
		e.reportOnce(RuleSnippet, warnIfOverridden(v), v.At(), "keep the directives in the template, and let values choose and fill them",
			"%s holds raw nginx config, so whoever sets values can add any directive, and no schema checks it", v.Path())
	}
}

// judgeNotes reports what went wrong in an action, wherever its result went.
func (e *execution) judgeNotes(notes []trace.Note) {
	for _, note := range notes {
		switch v := note.Value; note.Kind {
		case trace.Swallowed:
			severity := finding.Warning // In a chart's defaults, false and 0 may stand for "not set".
			if v.Layer != nil && v.Layer.Kind != values.Defaults && !kube.Equal(v.Node, v.Default()) {
				severity = finding.Error
			}
			if v.Sensitive() {
				note.Text = "its fallback"
			}
			e.reportOnce(RuleSwallowed, severity, note.At, "put the default in values.yaml, or test with hasKey or kindIs",
				"%s is %s, which default takes for unset, so the chart uses %s instead", named(v), cmp.Or(v.Written(), v.Printed()), note.Text)
		case trace.Truthy:
			e.judgeTruthy(note)
		case trace.Zeroed:
			e.reportOnce(RuleMangled, finding.Error, v.At(), "give a whole number, or drop the int from the template",
				"%s is %s, which is not a whole number, so the int at %s prints 0", v.Path(), quote(v), note.At)
		case trace.NoFile:
			e.judgeFile(note)
		}
	}
}

func (e *execution) judgeTruthy(note trace.Note) {
	v, severity := note.Value, finding.Error
	if v.Default().Is(kube.String) {
		severity = finding.Warning
	}
	if !e.shown[v] { // Otherwise it is quoted so as to pass the test and be printed.
		e.reportOnce(RuleTruthy, severity, v.At(), "remove the quotes",
			"%s is the string %q, which the condition at %s takes for true", v.Path(), v.Data, note.At)
	}
}

func (e *execution) judgeFile(note trace.Note) {
	for _, p := range e.parts {
		if slices.ContainsFunc(p.Files, func(f *common.File) bool { return f.Name == note.Text }) {
			return // It is only empty.
		}
	}
	e.reportOnce(RuleNoFile, finding.Error, note.At, "correct the path, which starts at the chart's folder, or take the file out of .helmignore",
		"the chart has no file %q, so this prints nothing: .Files sees neither templates/ nor what .helmignore lists", note.Text)
}

// quote quotes a value, unless it may be a secret.
func quote(v *values.Value) string {
	if v.Sensitive() {
		return hidden
	}
	return strconv.Quote(v.Printed())
}

// named gives the path of a value, and where it is set.
func named(v *values.Value) string {
	if v.At().File == "" {
		return v.Path()
	}
	return fmt.Sprintf("%s (%s)", v.Path(), v.At())
}
