package ingressnginx

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// refusal says what becomes of an Ingress that the controller does not take.
func (t *translator) refusal(in *ingress) string {
	if t.Controller.Webhook {
		return "the admission webhook refuses Ingress " + in.key
	}
	return "the controller ignores all of Ingress " + in.key
}

// ifConfigSeen lowers a finding that rests on a default, where the source may not show the real setting.
func (t *translator) ifConfigSeen(f *finding.Finding, keys ...string) {
	if len(t.Controller.Unseen) > 0 && slices.ContainsFunc(keys, func(name string) bool { return t.key(name).node == nil }) {
		f.Severity = finding.Warning
		f.Message += ", unless settings that the source does not show allow it"
	}
}

// permits reports whether the controller's settings let an annotation take effect.
func (t *translator) permits(in *ingress, name string, a annotation) bool {
	const levelKey, switchKey = "annotations-risk-level", "allow-snippet-annotations"
	n, level := in.written[name], t.key(levelKey).text
	isSnippet := a.risk == critical
	var f *finding.Finding
	switch {
	case int(a.risk) > slices.IndexFunc(riskNames, func(known string) bool { return strings.EqualFold(known, level) }):
		in.refused = true
		f = t.Report(choose(isSnippet, edge.RefusedSnippet, edge.Rejected), in.Object, n.Pos,
			"%s has the risk %s, and %s is %s, so %s", name, riskNames[a.risk], levelKey, level, t.refusal(in))
		t.ifConfigSeen(f, levelKey)
		f.Fix = "remove it, or set " + levelKey + ": " + riskNames[a.risk] + choose(isSnippet && !t.key(switchKey).on(), " and "+switchKey+`: "true"`, "") + " in the controller's ConfigMap"
	case isSnippet && !t.key(switchKey).on():
		in.refused = in.refused || t.Controller.Webhook
		f = t.Report(edge.RefusedSnippet, in.Object, n.Pos, "%s is not allowed, because %s is false, so %s", name, switchKey,
			choose(t.Controller.Webhook, t.refusal(in), "Ingress "+in.key+" is served without it"))
		t.ifConfigSeen(f, switchKey)
		f.Fix = "remove it, or set " + switchKey + `: "true" in the controller's ConfigMap`
	}
	return f == nil
}

var (
	// suspicious is what the controller's inspection finds in a path, a host or the name of a Secret.
	suspicious = matching("", `(?s).*((alias|root).*;|/etc/(passwd|shadow|group|nginx|ingress-controller)|/var/run/secrets|_by_lua).*`)
	strictPath = matching("letters, digits and -_/", `/[-\w/]*`)
	dottedPath = matching("letters, digits and -._/", `/[-\w./]*`)
)

// screen refuses an Ingress for what is wrong with it alone, other than an annotation's value.
func (t *translator) screen(in *ingress) {
	t.screenAnnotations(in)
	if in.fallback != nil && t.flag("disable-catch-all", "").on() {
		t.refuse(in, in.fallback.node, "the controller runs with --disable-catch-all, and this is a defaultBackend")
	}
	// A stock install has the webhook, so where the source does not show the install it may be there.
	mayAdmit := t.Controller.Webhook || len(t.Controller.Unseen) > 0
	inspects, strict := t.flag("deep-inspect", "true").on(), mayAdmit && t.key("strict-validate-path-type").on()
	allowed := choose(t.release.has(dotInPaths), dottedPath, strictPath)
	for _, r := range in.rules {
		for _, p := range r.paths {
			text, kind := p.node.Get("path"), p.node.Get("pathType").String()
			if inspects && suspicious.fits(p.text) {
				t.refuse(in, text, "the path "+strconv.Quote(p.text)+" looks to the controller like an attack on its config")
			} else if strict && kind != "ImplementationSpecific" && !allowed.fits(p.text) {
				t.refusePath(in, text, "the path "+strconv.Quote(p.text)+" has the type "+kind+", for which strict-validate-path-type allows only "+allowed.wants)
			}
		}
	}
}

func (t *translator) refusePath(in *ingress, path *kube.Node, why string) {
	var f *finding.Finding
	if t.Controller.Webhook {
		f = t.refuse(in, path, why)
		t.ifConfigSeen(f, "strict-validate-path-type")
	} else {
		f = t.Report(edge.Rejected, in.Object, path.At(), "%s, so the admission webhook, if it is installed, refuses Ingress %s", why, in.key)
		f.Severity = finding.Warning
	}
	f.Fix = "write pathType: ImplementationSpecific"
}

func (t *translator) screenAnnotations(in *ingress) {
	blocked := t.key("annotation-value-word-blocklist").text
	for _, n := range in.Get("metadata", "annotations").Fields() {
		name, ours := strings.CutPrefix(n.Key, t.prefix)
		switch _, known := t.annotations[name]; {
		case !ours && strings.HasPrefix(n.Key, defaultPrefix+"/") && t.Controller.Webhook:
			t.refuse(in, n, "the controller runs with --annotations-prefix="+strings.TrimSuffix(t.prefix, "/")+", and "+n.Key+" has the default prefix")
		case !ours && strings.HasPrefix(n.Key, defaultPrefix+"/"):
			t.Report(edge.IdleAnnotation, in.Object, n.Pos, "%s has no effect, because the controller reads only annotations that start with %s", n.Key, t.prefix)
		case (!ours || !known) && strings.HasSuffix(n.Key, "-snippet") && t.Controller.Webhook && !t.key("allow-snippet-annotations").on():
			t.ifConfigSeen(t.refuse(in, n, n.Key+" ends in -snippet, and allow-snippet-annotations is false"), "allow-snippet-annotations")
		case ours && blocked != "":
			t.screenWords(in, n, strings.Split(blocked, ","))
		}
	}
}

// screenWords looks for the words of the blocklist, which only the webhook trims.
func (t *translator) screenWords(in *ingress, n *kube.Node, words []string) {
	for _, word := range words {
		if t.Controller.Webhook {
			word = strings.TrimSpace(word)
		}
		if strings.Contains(n.Value, word) {
			f := t.refuse(in, n, n.Key+" holds "+strconv.Quote(word)+", which is in annotation-value-word-blocklist")
			f.Rule = choose(strings.HasSuffix(n.Key, "-snippet"), edge.RefusedSnippet, edge.Rejected).ID
			return
		}
	}
}

func (t *translator) refuse(in *ingress, at *kube.Node, why string) *finding.Finding {
	in.refused = true
	return t.Report(edge.Rejected, in.Object, at.At(), "%s, so %s", why, t.refusal(in))
}

// An occupant is a path of an Ingress that the webhook has admitted.
type occupant struct {
	in   *ingress
	path *path
}

// yields reports whether it is a prefix that is split in two, and so leaves its exact path to any rule for that.
func (o occupant) yields() bool {
	return !o.path.exact && !strings.HasSuffix(o.path.text, "/") && !o.in.asksRegex(o.path.text).set()
}

// admit gives the Ingresses that get past the webhook when they are created in order.
func (t *translator) admit(all []*ingress) []*ingress {
	taken := map[[2]string]occupant{}
	return slices.DeleteFunc(all, func(in *ingress) bool {
		// The webhook passes any Ingress that has the annotation, whatever it says.
		if in.refused || !t.Controller.Webhook || in.written["canary"] != nil {
			return in.refused
		}
		if t.overlaps(in, taken) {
			return true
		}
		if root, p := [2]string{catchAll, "/"}, in.fallback; p != nil && p.service != nil && len(in.rules) == 0 {
			taken[root] = cmp.Or(taken[root], occupant{in, p})
		}
		for _, r := range in.rules {
			for _, p := range r.paths {
				if p.service == nil {
					continue
				}
				o := occupant{in, p}
				if first, clash := taken[[2]string{r.host, p.text}]; !clash || first.yields() {
					taken[[2]string{r.host, p.text}] = o
				}
				if o.yields() {
					taken[[2]string{r.host, withSlash(p.text)}] = o
				}
			}
		}
		return false
	})
}

// overlaps reports whether the webhook refuses an Ingress for a host and path that another has. If either
// may be the first, both stay, and all that they serve is unknown.
func (t *translator) overlaps(in *ingress, taken map[[2]string]occupant) bool {
	for _, r := range in.rules {
		for _, p := range r.paths {
			other, clash := taken[[2]string{r.host, p.text}]
			if !t.release.has(fullOverlap) && (!clash || other.path.exact != p.exact || other.path.text != p.text) {
				return false
			}
			isExact := func(own *path) bool { return own.exact && own.text == other.path.text }
			if !clash || p.service == nil || other.yields() && other.path.text == p.text && slices.ContainsFunc(r.paths, isExact) {
				continue
			}
			t.reportConflict(r.host, occupant{in, p}, other, t.refusal(in))
			if t.Site.Dated(in.Object, other.in.Object) {
				return true
			}
			mark := ageMark(p.route.Pos, in, other.in, "is admitted")
			in.doubts, other.in.doubts = append(in.doubts, mark), append(other.in.doubts, mark)
			return false
		}
	}
	return false
}
