package routes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var foreignAnnotation = describe(edge.ForeignAnnotation, rule.Rule{
	Doc: `An annotation is meant for another controller or another kind of object, or its prefix is misspelt.

Nothing reads it. That is an error if it would have protected or rerouted requests, the controller is known, and
nothing beside it does the same job. A chart that carries the annotations of several controllers gets warnings.

Write what the controller of the object reads. The message names it.`,
	Bad:  nginxClass + annotated(shopIngress, "nginx.org/basic-auth-secret: staff"),
	Good: nginxClass + annotated(shopIngress, "auth-type: basic", "auth-secret: staff"),
	Target: func(pass *rule.Pass) {
		for _, o := range pass.Objects.All() {
			var strays []stray
			for _, n := range o.Get("metadata", "annotations").Fields() {
				if s, ok := readKey(n); ok {
					strays = append(strays, s)
				}
			}
			switch {
			case o.Kind() == "Ingress" && edge.IsRoute(o):
				checkLabels(pass, o)
				if strays != nil {
					checkIngress(pass, o, strays)
				}
			case edge.IsRoute(o) || o.Kind() == "Service" && o.Group() == "":
				checkOtherKind(pass, o, strays)
			}
		}
	},
})

func checkIngress(pass *rule.Pass, o *kube.Object, strays []stray) {
	r, told := readerOf(pass, o), map[string]bool{}
	for _, s := range strays {
		switch other := otherPrefixes[s.prefix]; {
		case r.name == "", s.prefix == r.prefix:
		case r.product == edge.NginxIngress && s.Key == oldPrefix+"/ssl-redirect":
		case r.product == "":
			if s.prefix == communityPrefix || s.prefix == f5Prefix {
				hasOwn := slices.ContainsFunc(strays, func(s stray) bool {
					return otherPrefixes[s.prefix] != "" && strs.ContainsAny(s.name, "middlewares", "auth", "cidrs", "actions", "plugins")
				})
				s.report(pass, o, r.certain && !hasOwn, "is for nginx, and %s is served by %q, which ignores it", o.ID(), r.name).
					Fix("use what that controller has for it, or move the Ingress to a class of nginx")
			}
		case other != "":
			if !told[s.prefix] { // Charts carry them by the dozen.
				told[s.prefix] = true
				s.report(pass, o, false, "is for %s, and %s is served by %s, which ignores it", other, o.ID(), r.name).Fix("remove it, or correct the class")
			}
		default:
			s.checkPrefix(pass, o, r)
		}
	}
}

// checkPrefix reports an annotation for one nginx on the Ingress of another, or with a prefix that none has.
func (s stray) checkPrefix(pass *rule.Pass, o *kube.Object, r reader) {
	why, name := "has a misspelt prefix", s.annotation(r.product)
	switch s.prefix {
	case communityPrefix:
		why = "is for ingress-nginx"
		if r.product == edge.IngressNginx {
			why, name = "lacks the prefix that the controller's --annotations-prefix sets", s.name
		}
	case f5Prefix:
		why = "is for F5's controller"
	case oldPrefix:
		why = "has the prefix that ingress-nginx gave up in 0.9"
	default:
		r.certain = true // No controller reads it.
	}
	if s.prefix != communityPrefix && s.prefix != f5Prefix && r.product == edge.IngressNginx && s.f5 != s.name {
		name = s.name
	}
	fix, beside := "remove it: "+r.name+" has no such annotation", false
	if name != "" {
		fix, beside = "write "+r.prefix+"/"+name, o.Get("metadata", "annotations", r.prefix+"/"+name) != nil
	} else if r.product == edge.NginxIngress && s.server != "" {
		fix = "use a VirtualServer with " + s.server
	}
	if beside = beside || s.isCoveredIn(o, r); beside {
		fix = "remove it, unless another controller is to serve this Ingress too"
	}
	s.report(pass, o, r.certain && !beside, "%s, and %s is served by %s, which ignores it", why, o.ID(), r.name).Fix("%s", fix)
}

// isCoveredIn reports whether an annotation that the controller does read has the same job.
func (s stray) isCoveredIn(o *kube.Object, r reader) bool {
	return s.harm != "" && slices.ContainsFunc(o.Get("metadata", "annotations").Fields(), func(n *kube.Node) bool {
		name, own := strings.CutPrefix(n.Key, r.prefix+"/")
		return own && (featureOf(name).harm == s.harm || name == "policies" || strings.Contains(name, "snippet"))
	})
}

// checkOtherKind reports the annotations of Ingresses on an object that is none.
func checkOtherKind(pass *rule.Pass, o *kube.Object, strays []stray) {
	for _, s := range strays {
		if s.prefix != communityPrefix && (s.prefix != f5Prefix || s.feature == feature{}) {
			continue
		}
		fix := "move it to the Ingress"
		if o.Group() == "k8s.nginx.org" {
			fix = "use " + cmp.Or(s.server, "a field or a Policy made for it")
		} else if edge.IsRoute(o) {
			fix = "use " + cmp.Or(s.gateway, "a filter or a policy made for it")
		}
		s.report(pass, o, edge.IsRoute(o) && !mayCompensate(pass, o), "is read only on an Ingress, and does nothing on %s", o.ID()).Fix("%s", fix)
	}
}

// mayCompensate reports whether a route may have the job of an annotation done by a filter or a policy.
func mayCompensate(pass *rule.Pass, o *kube.Object) (found bool) {
	o.Get("spec").Walk(func(n *kube.Node) {
		found = found || slices.Contains([]string{"filters", "policies", "rewritePath", "redirect"}, n.Key) || strings.HasSuffix(n.Key, "snippets")
	})
	return found || kube.Derived(pass.Known, policyTargets)[o.Name()]
}

// targeted holds the names of the objects to which a policy attaches.
type targeted map[string]bool

func policyTargets(objects *kube.Set) targeted {
	names := targeted{}
	for _, o := range objects.All() {
		for _, ref := range append(slices.Clip(o.Get("spec", "targetRefs").Items()), o.Get("spec", "targetRef")) {
			names[ref.Get("name").String()] = true
		}
	}
	return names
}

func checkLabels(pass *rule.Pass, o *kube.Object) {
	for _, n := range o.Get("metadata", "labels").Fields() {
		if s, ok := readKey(n); ok && (s.prefix == communityPrefix || s.prefix == f5Prefix) && o.Get("metadata", "annotations", n.Key) == nil {
			s.report(pass, o, true, "is a label of %s, and controllers read only annotations", o.ID()).Fix("move it under metadata.annotations")
		}
	}
}

// report gives an error only for a stray that is sure to be missed, and whose loss does harm.
func (s stray) report(pass *rule.Pass, o *kube.Object, sure bool, format string, args ...any) *rule.Report {
	harm := s.harm
	if slices.Contains([]string{"", "false", "off", "http", "0.0.0.0/0"}, strings.ToLower(s.Value)) || s.name == "rewrite-target" && s.Value == "/" && servesOnlyRoot(o) {
		harm = ""
	}
	format, args = "%s "+format, append([]any{s.Key}, args...)
	if harm != "" && sure {
		return pass.Report(s.Pos, format+": %s", append(args, harm)...).In(o)
	}
	return pass.Report(s.Pos, format, args...).In(o).As(finding.Warning)
}

// servesOnlyRoot reports whether a route has no path but "/", so that there is no prefix to strip.
func servesOnlyRoot(o *kube.Object) bool {
	only := true
	o.Get("spec").Walk(func(n *kube.Node) {
		if n.Key == "path" {
			only = only && slices.Contains([]string{"", "/", "/*"}, cmp.Or(n.Get("value"), n).Value)
		}
	})
	return only
}
