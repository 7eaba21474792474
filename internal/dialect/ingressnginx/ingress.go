package ingressnginx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// defaultPrefix starts the controller's annotations, unless a flag names another.
const defaultPrefix = "nginx.ingress.kubernetes.io"

// An ingress is an Ingress as the controller understands it.
type ingress struct {
	*kube.Object
	key, namespace string
	// written holds its annotations by their name without the prefix, and notes those that take effect.
	written map[string]*kube.Node
	notes   map[string]value
	rules   []rule
	// fallback is the path that its defaultBackend amounts to, or nil.
	fallback *path

	// blamed is the missing annotation that was last reported.
	blamed string
	// refused says that the controller leaves it out.
	refused bool
	// denial is the annotation for which its locations answer 503, and lockout that for which its hosts answer 403.
	denial, lockout *kube.Node
	// doubts are the marks that all its locations get.
	doubts directives

	references
	// snippets are parsed when they are first used.
	snippets map[string]directives
	tuning   directives
}

// A rule is a host and its paths.
type rule struct {
	// host is catchAll where the rule names none.
	host  string
	node  *kube.Node
	paths []*path
	// route is the claim of a rule that has no paths, for the defaultBackend.
	route *edge.Route
}

// A path is one that a rule claims.
type path struct {
	text  string
	exact bool
	node  *kube.Node
	// service is nil for a backend that is a resource.
	service *kube.Node
	route   *edge.Route
}

// get gives an annotation that takes effect. The nil ingress has none.
func (in *ingress) get(name string) value {
	if in == nil {
		return value{}
	}
	return in.notes[name]
}

// either gives an annotation, or else the older name for it.
func (in *ingress) either(name, alias string) value {
	return choose(in.get(name).set(), in.get(name), in.get(alias))
}

func (in *ingress) canary() bool { return in.get("canary").on() }

// asksRegex gives the annotation with which a location turns its host's paths into regexes, if it has one.
func (in *ingress) asksRegex(path string) value {
	if v := in.get("use-regex"); v.on() {
		return v
	}
	target := in.get("rewrite-target")
	return choose(target.text != path, target, value{})
}

func (t *translator) readIngress(o *kube.Object) *ingress {
	in := &ingress{Object: o, key: edge.Key(o), namespace: edge.Namespace(o), written: map[string]*kube.Node{}, notes: map[string]value{}}
	t.Cover(o)
	t.readRules(in)
	for _, n := range o.Get("metadata", "annotations").Fields() {
		if name, ours := strings.CutPrefix(n.Key, t.prefix); ours {
			in.written[name] = n
		}
	}
	// A name sorts after that which it needs, where that is its stem; the others wait for a second round.
	names := slices.Sorted(maps.Keys(in.written))
	for _, dependent := range []bool{false, true} {
		for _, name := range names {
			if (t.annotations[name].needs != "") == dependent {
				t.readAnnotation(in, name)
			}
		}
	}
	t.screen(in)
	if !in.refused {
		t.interpret(in)
	}
	return in
}

func (t *translator) readRules(in *ingress) {
	if n := in.Get("spec", "defaultBackend"); n != nil {
		in.fallback = &path{text: "/", node: n, service: n.Get("service")}
	}
	for _, n := range in.Get("spec", "rules").Items() {
		host := n.Get("host").String()
		r := rule{host: cmp.Or(host, catchAll), node: n}
		for _, item := range n.Get("http", "paths").Items() {
			p := &path{text: cmp.Or(item.Get("path").String(), "/"), exact: item.Get("pathType").String() == "Exact", node: item, service: item.Get("backend", "service")}
			p.route = t.Claim(in.Object, host, p.text, item.Nearest("path"))
			if edge.Unfilled(p.text) {
				t.hostDoubts[r.host] = append(t.hostDoubts[r.host], edge.Unknown(p.route.Pos, "the path"+notFilled, item, in.Get("metadata", "annotations")))
				continue
			}
			r.paths = append(r.paths, p)
		}
		if n.Get("http") == nil && in.fallback != nil {
			r.route = t.Claim(in.Object, host, "/", n.Nearest("host"))
		}
		in.rules = append(in.rules, r)
	}
	if in.fallback != nil && len(in.rules) == 0 {
		in.fallback.route = t.Claim(in.Object, "", "/", in.fallback.node.Pos)
	}
}

func (t *translator) readAnnotation(in *ingress, name string) {
	n := in.written[name]
	a, known := t.annotations[name]
	if !known || !a.holds(t.release) {
		t.reportAnnotation(in, name)
		return
	}
	if !t.permits(in, name, a) {
		return
	}
	if edge.Unfilled(n.Value) {
		t.unfilledAnnotation(in, name)
		return
	}
	if t.isUnread(in, name, a) {
		return
	}
	switch {
	case n.Value == "" && name == "whitelist-source-range": // An older name is read only if it has a value.
	case n.Value == "" && name == "allowlist-source-range" && in.written["whitelist-source-range"].String() != "":
	case n.Value == "" && a.fate == denied && a.needs == "":
		t.reject(in, name, denied, "is empty")
	case n.Value == "":
	case (t.validates || a.form.parsed) && !a.form.fits(n.Value):
		f := t.reject(in, name, t.fateOf(name, a), "must be "+a.form.wants)
		if worksUnchecked(name, a) && len(t.Controller.Unseen) > 0 && t.Controller.Flags["enable-annotation-validation"] == nil {
			f.Severity = finding.Warning
			f.Message += ", unless it is older than 1.12 or does not validate annotations, which the source does not show"
		}
	default:
		in.notes[name] = valueOf(n)
	}
}

// worksUnchecked reports whether a value that validation refuses may do what it should where there is none.
// That goes for free text, and not for sizes, origins or one of a few words.
func worksUnchecked(name string, a annotation) bool {
	return !a.form.parsed && (a.risk > low && name != "proxy-body-size" && name != "cors-allow-origin" || name == "upstream-vhost")
}

// hostWide are the annotations that act on a whole host.
var hostWide = []string{"server-snippet", "server-alias", "use-regex", "rewrite-target", "app-root", "from-to-www-redirect", "auth-tls-", "ssl-passthrough", "canary"}

// doubtAnnotation marks the requests that an annotation can affect.
func (t *translator) doubtAnnotation(in *ingress, name, reason string) {
	mark := edge.Unknown(in.written[name].Pos, reason, in.written[name])
	switch {
	case isQuiet(name):
	case strs.HasAnyPrefix(name, hostWide...):
		for _, r := range in.rules {
			t.hostDoubts[r.host] = append(t.hostDoubts[r.host], mark)
		}
	default:
		in.doubts = append(in.doubts, mark)
	}
}

// isUnread reports whether the controller never reads an annotation, for want of another.
func (t *translator) isUnread(in *ingress, name string, a annotation) bool {
	if (name == "whitelist-source-range" || name == "limit-whitelist") && in.written[strings.Replace(name, "white", "allow", 1)].String() != "" {
		t.idle(in, name, "%s takes its place", strings.Replace(name, "white", "allow", 1))
		return true
	}
	if strings.HasPrefix(name, "permanent-redirect") && in.written["temporal-redirect"].String() != "" {
		t.idle(in, name, "temporal-redirect takes its place")
		return true
	}
	needed := in.get(a.needs)
	if a.needs == "" || needed.set() && (t.annotations[a.needs].form.wants != boolean.wants || needed.on()) {
		return false
	}
	// These are read, and their bad values punished, whether or not they are used.
	n := in.written[name]
	if (name == "x-forwarded-prefix" || name == "permanent-redirect-code") && t.validates && n.Value != "" && !a.form.fits(n.Value) {
		return false
	}
	if in.written[a.needs] == nil && !isQuiet(name) && n.Value != "" && n.Value != fallbacks[name] && in.blamed != a.needs {
		in.blamed = a.needs // One finding serves the group, whose names sort together.
		t.idle(in, name, "the Ingress has no %s", a.needs).Fix = fmt.Sprintf("add %s%s, or remove it", t.prefix, a.needs)
	}
	return true
}
