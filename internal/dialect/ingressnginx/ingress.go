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
				t.hostDoubts[r.host] = append(t.hostDoubts[r.host], edge.Unknown(p.route.Pos, "the path holds a placeholder that is not filled in", item, in.Get("metadata", "annotations")))
				continue
			}
			r.paths = append(r.paths, p)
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
		t.doubtAnnotation(in, name, "the annotation "+name+" holds a placeholder that is not filled in")
		return
	}
	if t.isUnread(in, name, a) {
		return
	}
	switch {
	case n.Value == "" && a.fate == denied && a.needs == "":
		t.reject(in, name, denied, "is empty")
	case n.Value == "":
	case (t.validates || a.form.parsed) && !a.form.fits(n.Value):
		t.reject(in, name, t.fateOf(name, a), "must be "+a.form.wants)
	default:
		in.notes[name] = valueOf(n)
	}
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
	if in.written[a.needs] == nil && !isQuiet(name) && n.Value != "" && in.blamed != a.needs {
		in.blamed = a.needs // One finding serves the group, whose names sort together.
		t.idle(in, name, "the Ingress has no %s", a.needs).Fix = fmt.Sprintf("add %s%s, or remove it", t.prefix, a.needs)
	}
	return true
}

// fateOf gives what follows from a bad value, which is milder where annotations are not validated.
func (t *translator) fateOf(name string, a annotation) fate {
	if !t.validates && a.fate != denied {
		return choose(strings.HasSuffix(name, "-redirect-code"), voided, defaulted)
	}
	return a.fate
}

// reject reports an annotation's bad value, and carries out what follows.
func (t *translator) reject(in *ingress, name string, bad fate, fault string) *finding.Finding {
	n, needs := in.written[name], t.annotations[name].needs
	delete(in.notes, name)
	f := t.Report(edge.InvalidAnnotation, in.Object, n.Pos, "%s is %q, but %s; ", name, n.Value, fault)
	switch bad {
	case dropped:
		in.refused = true
		f.Message += t.refusal(in)
	case denied:
		in.denial = cmp.Or(in.denial, n)
		f.Message += "every path of Ingress " + in.key + " answers 503"
	case voided:
		delete(in.notes, needs)
		f.Message += "the controller drops " + needs + " with it" + choose(needs == "auth-url", ", so no request is authenticated", "")
	default:
		used := t.fallbackOf(name)
		f.Message += "the controller drops it" + choose(used != "", " and uses "+used, "")
		if name == "cors-allow-origin" {
			f.Message += ", which allows every origin"
		}
		if isQuiet(name) || meansTheSame(n.Value, used) {
			f.Severity = finding.Warning
		}
	}
	if bare := strings.TrimSuffix(n.Value, "s"); bare != n.Value && integer.fits(bare) {
		f.Fix = fmt.Sprintf("write %q", bare)
	}
	return f
}

// fallbacks are the defaults of annotations that no key of the ConfigMap sets.
var fallbacks = map[string]string{
	"cors-allow-origin": "*", "cors-allow-credentials": "true", "cors-max-age": "1728000", "cors-allow-methods": "GET, PUT, POST, DELETE, PATCH, OPTIONS",
	"cors-allow-headers": "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
	"backend-protocol":   "HTTP", "canary-weight": "0", "canary-weight-total": "100", "limit-burst-multiplier": "5", "enable-global-auth": "true",
	"auth-tls-verify-client": "on", "auth-tls-verify-depth": "1", "satisfy": "all", "mirror-request-body": "on", "session-cookie-name": "INGRESSCOOKIE",
	"proxy-ssl-ciphers": "DEFAULT", "proxy-ssl-protocols": "TLSv1.2", "proxy-ssl-verify": "off", "proxy-ssl-verify-depth": "1", "proxy-ssl-server-name": "off",
	"permanent-redirect-code": "301", "temporal-redirect-code": "302", "affinity-mode": "balanced",
}

func (t *translator) fallbackOf(name string) string {
	return cmp.Or(fallbacks[name], t.key(name).text, choose(t.annotations[name].form.wants == boolean.wants, "false", ""))
}

// with gives an annotation or its default, which is placed at the annotation that it needs.
func (t *translator) with(in *ingress, name string) value {
	return in.get(name).or(fallbacks[name], cmp.Or(in.get(t.annotations[name].needs).at, t.Controller.Pos))
}

// idle reports an annotation that has no effect.
func (t *translator) idle(in *ingress, name, format string, args ...any) *finding.Finding {
	return t.Report(edge.IdleAnnotation, in.Object, in.written[name].At(), "%s has no effect, because %s", name, fmt.Sprintf(format, args...))
}

func (t *translator) reportAnnotation(in *ingress, name string) {
	n := in.written[name]
	if Newest().LessThan(t.Controller.Version) {
		t.doubtAnnotation(in, name, "the annotation "+name+" is not one of the releases that are modelled")
		return
	}
	f := t.Report(edge.UnknownAnnotation, in.Object, n.Pos, "ingress-nginx %s has no annotation %q, and ignores it", t.Controller.Version, n.Key)
	if a, known := t.annotations[name]; known {
		f.Message += a.span.explain()
		f.Severity = choose(isQuiet(name), finding.Warning, finding.Error)
		return
	}
	_, isKey := t.keys[name]
	if isKey {
		f.Message += "; it is a key of the controller's ConfigMap"
	}
	near := choose(isKey, "", strs.Nearest(strings.ReplaceAll(name, "_", "-"), t.annotationNames()))
	suggest(f, name, near, in.written[near] != nil || isQuiet(near) || meansTheSame(n.Value, t.fallbackOf(near)))
}
