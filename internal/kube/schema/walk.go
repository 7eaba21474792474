package schema

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// A walk holds one object against a shape, and keeps the faults of one class.
type walk struct {
	object  *kube.Object
	version Version
	class   Class
	// validating says to run the checks of each shape.
	validating bool

	// absences are the faults of something missing, which a misspelt or mistyped field would explain.
	faults, absences   []Fault
	misspelt, mistyped bool
}

func (w *walk) visit(f *field) {
	if f.Is(kube.Null) && f.isItem() && f.shape.form == record {
		f.Node = &kube.Node{Type: kube.Map, Pos: f.Pos} // Go makes an empty item of it.
	}
	if f.Is(kube.Null) || f.shape.form == anything {
		return
	}
	if want := misfit(f); want != "" {
		w.reportType(f, want)
		return
	}
	for _, child := range f.children() {
		if child.shape = f.shape.item; f.shape.form == record {
			child.shape = f.shape.fields[child.key]
		}
		switch {
		case f.parent == nil && (child.key == "status" || child.key == "sops"): // The server ignores one, and never sees the other.
		case child.shape == nil && !f.shape.open:
			w.reportUnknown(child)
		case f.shape.since[child.key] > w.version.Minor:
			w.reportNewer(child, f.shape.since[child.key])
		case child.shape != nil:
			w.visit(child)
		}
	}
	if w.validating {
		for _, check := range f.shape.checks {
			check(w, f)
		}
	}
}

// misfit says what a field must be, or nothing if it is that.
func misfit(f *field) string {
	want, fits := "a mapping", f.Is(kube.Map)
	switch f.shape.form {
	case list:
		want, fits = "a list", f.Is(kube.List)
	case text:
		want, fits = "a string", f.Is(kube.String)
	case boolean:
		want, fits = "true or false", f.Is(kube.Bool)
	case number:
		want, fits = "a number", f.Is(kube.Int) || f.Is(kube.Float)
	case integer:
		if want, fits = "a whole number", isInteger(f, f.shape.bits); f.Is(kube.Int) {
			want += fmt.Sprintf(" of %d bits", f.shape.bits)
		}
	case intOrString:
		want, fits = "a whole number or a string", f.Is(kube.String) || isInteger(f, f.shape.bits)
	case quantity:
		_, fits = Quantity(f.Node)
		want = "a quantity, such as 250m or 512Mi"
	case base64Text:
		_, err := base64.StdEncoding.DecodeString(f.Value)
		want, fits = "base64", f.Is(kube.String) && err == nil
	case timestamp:
		_, err := time.Parse(time.RFC3339, f.Value)
		want, fits = "a time, such as 2026-01-31T12:00:00Z", err == nil
	}
	if fits {
		return ""
	}
	return want
}

func isInteger(f *field, bits int) bool {
	_, err := strconv.ParseInt(f.Value, 10, bits)
	return f.Is(kube.Int) && err == nil
}

// Quantity reads an amount of a resource, and reports whether the node is one.
func Quantity(n *kube.Node) (resource.Quantity, bool) {
	const maxExponent = len("-308") // The parser takes minutes to raise ten to a power with more digits.
	text := strings.TrimSpace(n.String())
	if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(exponent) > maxExponent || len(text) > maxQuoted {
		return resource.Quantity{}, false
	}
	q, err := resource.ParseQuantity(text)
	return q, err == nil
}

var typeNames = map[kube.Type]string{
	kube.Bool: "boolean", kube.Int: "number", kube.Float: "number", kube.String: "string", kube.List: "list", kube.Map: "mapping",
}

func (w *walk) reportType(f *field, want string) {
	if f.Is(kube.String) && f.open() {
		return
	}
	if w.mistyped = true; w.class != WrongType {
		return
	}
	is := "a " + typeNames[f.Type]
	if quoted := w.quote(f); quoted != "" {
		is = "the " + typeNames[f.Type] + quoted
	}
	w.faults = append(w.faults, Fault{
		Class: WrongType, Pos: f.Pos, Fix: typeFix(f),
		Message: fmt.Sprintf("%s is refused: %s is %s, and must be %s", subject(w.object), f.path(), is, want),
	})
}

func typeFix(f *field) string {
	switch form := f.shape.form; {
	case form == text && f.Is(kube.Bool):
		return "put the value in quotes: YAML reads true, false, yes, no, on and off as booleans"
	case form == text && f.key == "matchLabels":
		return "list the labels directly under " + f.parent.key
	case form == text && f.isItem() && f.Is(kube.Map):
		return `put the item in quotes: YAML reads ": " as the start of a mapping`
	case form == text && f.Value != "":
		return "put the value in quotes"
	case form == base64Text:
		return "encode the value with base64, or give it as plain text under stringData (data, in a ConfigMap)"
	case form == list && f.Is(kube.Map) && len(f.Children) == 0:
		return "write an empty list as []"
	case form == list:
		return `start each item with "- "`
	case (form == record || form == dictionary) && f.Is(kube.List):
		return `remove the "- " before its keys, and write an empty mapping as {}`
	case (form == integer || form == number || form == boolean) && f.Is(kube.String):
		return "write it without quotes or a unit"
	}
	return "correct the value"
}

func (w *walk) reportUnknown(f *field) {
	if IsPlaceholder(f.key) {
		return
	}
	if w.misspelt = true; w.class != UnknownField {
		return
	}
	hint, fix := explain(f)
	w.faults = append(w.faults, Fault{
		Class: UnknownField, Pos: f.Pos, Fix: fix,
		Message: fmt.Sprintf("%s has the unknown field %s%s: kubectl refuses it, and laxer tools drop it", subject(w.object), f.path(), hint),
		// Nothing is lost with a null, and a release newer than the types has fields that they lack.
		Doubtful: f.Is(kube.Null) || hint == "" && w.version.Minor > Newest.Minor,
	})
}

func (w *walk) reportNewer(f *field, since int) {
	if w.class == UnknownField {
		w.faults = append(w.faults, Fault{
			Class: UnknownField, Pos: f.Pos, Fix: "remove it until the cluster is upgraded", Doubtful: f.Is(kube.Null),
			Message: fmt.Sprintf("%s has the field %s, which came with Kubernetes 1.%d and is unknown to 1.%d", subject(w.object), f.path(), since, w.version.Minor),
		})
	}
}

// refuse reports a value that validation refuses. The reason follows the field's path and value.
func (w *walk) refuse(f *field, format string, args ...any) {
	if f.Is(kube.String) && f.open() {
		return
	}
	w.faults = append(w.faults, w.invalid(f, "correct the value", f.path()+w.quote(f)+" "+fmt.Sprintf(format, args...)))
}

// doubt is refuse for what depends on the cluster's settings.
func (w *walk) doubt(f *field, format string, args ...any) {
	before := len(w.faults)
	if w.refuse(f, format, args...); len(w.faults) > before {
		w.faults[before].Doubtful = true
		w.faults[before].Message = strings.Replace(w.faults[before].Message, " is refused: ", " may be refused: ", 1)
	}
}

// forbid reports a field that must not be there.
func (w *walk) forbid(f *field, reason string) {
	if f.set() && !f.open() {
		w.faults = append(w.faults, w.invalid(f, "remove "+f.key, f.path()+" is not allowed "+reason))
	}
}

// miss reports something that a field lacks.
func (w *walk) miss(f *field, fix, format string, args ...any) {
	if (f.Node == nil || f.Value == "") && (f.parent == nil || f.parent.Node == nil || f.parent.Value == "") { // Neither is a placeholder.
		w.absences = append(w.absences, w.invalid(f, fix, fmt.Sprintf(format, args...)))
	}
}

func (w *walk) invalid(f *field, fix, reason string) Fault {
	return Fault{Class: InvalidField, Pos: f.at(), Fix: fix, Message: subject(w.object) + " is refused: " + reason}
}
