package ingressnginx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A value is the text of an annotation, a key or a flag, or its default. The zero value is one that is absent.
type value struct {
	text string
	at   source.Pos
	// node is nil for a default.
	node *kube.Node
}

func valueOf(n *kube.Node) value { return value{strings.TrimSpace(n.String()), n.At(), n} }

func (v value) set() bool { return v.text != "" }

func (v value) on() bool {
	b, _ := strconv.ParseBool(v.text) // Anything else is false to the controller too.
	return b
}

func (v value) number() int {
	n, _ := strconv.Atoi(v.text) // As above, with 0.
	return n
}

// or gives a default in the place of a value that is absent.
func (v value) or(text string, at source.Pos) value {
	return choose(v.set(), v, value{text: text, at: at})
}

// flag gives a flag of the controller.
func (t *translator) flag(name, fallback string) value {
	return valueOf(t.Controller.Flags[name]).or(fallback, t.Controller.Pos)
}

// flagRef gives the object that a flag names as namespace/name. The name is empty if it names none.
func (t *translator) flagRef(flag string) (namespace, name string) {
	namespace, name, _ = strings.Cut(t.flag(flag, "").text, "/")
	return choose(namespace == "$(POD_NAMESPACE)", cmp.Or(t.Controller.Namespace, "default"), namespace), name
}

// key gives a key of the ConfigMap.
func (t *translator) key(name string) value {
	if v, ok := t.config[name]; ok {
		return v
	}
	return value{text: t.keys[name].fallback, at: t.Controller.Pos}
}

// option gives an annotation, or else the key of the same name.
func (t *translator) option(in *ingress, name string) value {
	if v := in.get(name); v.set() {
		return v
	}
	return t.key(name)
}

// readConfig keeps the keys that the controller takes, and reports the others.
func (t *translator) readConfig() {
	owner := t.Controller.ConfigOwner
	if owner != nil {
		t.Cover(owner)
	}
	for _, written := range slices.Sorted(maps.Keys(t.Controller.Config)) {
		n, name := t.Controller.Config[written], strings.ToLower(written)
		k, known := t.keys[name]
		switch {
		case !known || !k.holds(t.release):
			t.reportKey(written, n)
		case edge.Unfilled(n.String()):
			t.unfilledKey(name, k, n)
		case !k.form.fits(n.String()):
			t.rejectKey(name, k, n)
		default:
			t.config[name] = keyValue(k, n)
		}
	}
	for _, s := range optionalSizes {
		if v := t.key(s.name); v.node != nil && s.name != "client-body-buffer-size" && !s.form.fits(v.text) {
			t.Report(edge.InvalidSetting, owner, v.at, "%s is %q, but must be %s; it is left out, so nginx's own default applies", s.name, v.text, s.form.wants)
		}
	}
}

// keyValue spells a number as the template prints it.
func keyValue(k key, n *kube.Node) value {
	v := valueOf(n)
	if k.form.wants == numberKey.wants {
		number, _ := strconv.ParseInt(v.text, 0, 64) // It fits, or is empty.
		v.text = strconv.FormatInt(number, 10)
	}
	return v
}

func (t *translator) rejectKey(name string, k key, n *kube.Node) {
	used := cmp.Or(k.fallback, choose(k.form.wants == switchKey.wants, "false", "its default"))
	if name == "annotations-risk-level" {
		used = riskNames[low]
		t.config[name] = value{used, n.At(), n}
	}
	f := t.Report(edge.InvalidSetting, t.Controller.ConfigOwner, n.At(), "%s is %q, but must be %s; the controller uses %s instead", name, n.String(), k.form.wants, used)
	if k.role == idle || meansTheSame(n.String(), used) {
		f.Severity = finding.Warning
	}
}

// meansTheSame reports whether a bad value asks for what is used in its place.
func meansTheSame(bad, used string) bool {
	switch bad = strings.ToLower(strings.TrimSpace(bad)); bad {
	case "yes", "on":
		bad = "true"
	case "no", "off":
		bad = "false"
	case "true", "false":
		return used == bad || used == choose(bad == "true", "on", "off")
	}
	return strings.TrimSuffix(bad, "s") == used || bad == used
}

func (t *translator) reportKey(name string, n *kube.Node) {
	f := t.Report(edge.UnknownSetting, t.Controller.ConfigOwner, n.At(), "ingress-nginx %s has no ConfigMap key %q, and ignores it", t.Controller.Version, name)
	if k, known := t.keys[name]; known {
		f.Message += k.explain()
		f.Severity = choose(k.role == idle, finding.Warning, finding.Error)
		return
	}
	near := strs.Nearest(strings.ReplaceAll(name, "_", "-"), slices.Sorted(maps.Keys(t.keys)))
	suggest(f, name, near, t.Controller.Config[near] != nil || t.keys[near].role == idle || meansTheSame(n.String(), t.keys[near].fallback))
	if _, exists := t.annotations[name]; exists {
		f.Message += "; it is an annotation of an Ingress"
	}
}

func (s span) explain() string {
	if s.until != 0 {
		return fmt.Sprintf("; it was removed in 1.%d", s.until)
	}
	return fmt.Sprintf("; it came with 1.%d", s.since)
}

// suggest adds the name that was meant to a finding. Only a typo that loses something is an error.
func suggest(f *finding.Finding, name, near string, harmless bool) {
	if near == "" || harmless {
		f.Severity = finding.Warning
	}
	if near = cmp.Or(near, successors[name]); near != "" {
		f.Message += fmt.Sprintf("; did you mean %q?", near)
		f.Fix = fmt.Sprintf("write %q", near)
	}
}

// configMap finds the ConfigMap that a value names as namespace/name. If it gives none, hidden says
// whether there may be one that the source does not show.
func (t *translator) configMap(ref string) (found *kube.Object, hidden bool) {
	namespace, name, qualified := strings.Cut(ref, "/")
	if !qualified {
		return nil, false
	}
	if found = t.Site.Find("ConfigMap", namespace, name); found == nil {
		return nil, t.Site.MayHide("ConfigMap", namespace)
	}
	return found, false
}

// entries gives the keys of a ConfigMap in order of name, as a template ranges over them.
func entries(o *kube.Object) []*kube.Node {
	if o == nil {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(o.Get("data").Fields()), func(a, b *kube.Node) int { return cmp.Compare(a.Key, b.Key) })
}

// headerMap gives the headers in the ConfigMap that a key names.
func (t *translator) headerMap(name string) []*kube.Node {
	v := t.key(name)
	if !v.set() {
		return nil
	}
	found, hidden := t.configMap(v.text)
	switch {
	case hidden:
		t.doubts = append(t.doubts, edge.Unknown(v.at, "the source does not show the ConfigMap "+v.text+", which "+name+" names", v.node))
	case found == nil:
		t.Report(edge.InvalidSetting, t.Controller.ConfigOwner, v.at, "%s names %q, which is not the namespace/name of a ConfigMap, so no header is set", name, v.text)
	}
	return t.filled(found, &t.doubts)
}

// filled covers a ConfigMap and gives its entries. One with a placeholder becomes a mark instead.
func (t *translator) filled(o *kube.Object, doubts *directives) []*kube.Node {
	if o != nil {
		t.Cover(o)
	}
	return slices.DeleteFunc(entries(o), func(n *kube.Node) bool {
		if edge.Unfilled(n.Value) {
			*doubts = append(*doubts, edge.Unknown(n.Pos, n.Key+notFilled, n))
		}
		return edge.Unfilled(n.Value)
	})
}
