package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// namesGateway reports whether a parentRef is to a Gateway or a ListenerSet.
func namesGateway(ref *kube.Node) bool {
	kind := text(ref, "kind", "Gateway")
	return text(ref, "group", Group) == Group && (kind == "Gateway" || kind == "ListenerSet")
}

// isForMesh reports whether a route has only parents of other kinds, such as Services.
func isForMesh(route *kube.Object) bool {
	refs := route.Get("spec", "parentRefs").Items()
	return len(refs) > 0 && !slices.ContainsFunc(refs, namesGateway)
}

// parentOf follows a parentRef to a Gateway, and to the object whose listeners it means, which is nil if that
// is assumed. It gives no Gateway for a parent of another kind, or for one that is not there.
func (r *resolver) parentOf(child *kube.Object, ref *kube.Node) (*Gateway, *kube.Object) {
	kind, name := text(ref, "kind", "Gateway"), ref.Get("name").String()
	if !namesGateway(ref) || name == "" {
		return nil, nil
	}
	namespace := cmp.Or(ref.Get("namespace").String(), child.Namespace())
	var parent *kube.Object
	for _, o := range r.site.Objects.Named(kind, name) {
		if o.Group() == Group && (o.Namespace() == namespace || kube.MayShare(o.Namespace(), namespace) && (parent == nil || parent.Namespace() != namespace)) {
			parent = o
		}
	}
	namespace = cmp.Or(namespace, edge.Namespace(child))
	switch {
	case parent != nil:
		return r.parents[parent], parent
	case r.reportNearMiss(child, ref, kind, namespace):
		return nil, nil
	}
	return r.assumeGateway(ref, kind, namespace, name), nil
}

// reportNearMiss reports a reference to an absent parent if it seems to mean one that is there, and says
// whether it is sure of that.
func (r *resolver) reportNearMiss(child *kube.Object, ref *kube.Node, kind, namespace string) bool {
	name := ref.Get("name").String()
	parents := ofKind(r.site, kind)
	i, field := slices.IndexFunc(parents, func(o *kube.Object) bool { return o.Name() == name }), "namespace"
	if i < 0 {
		field = "name"
		i = slices.IndexFunc(parents, func(o *kube.Object) bool {
			return kube.MayShare(o.Namespace(), namespace) && isTypo(name, o.Name())
		})
	}
	if i < 0 {
		return false
	}
	f := r.report(edge.Unattached, child, cmp.Or(ref.Get(field), ref.Get("name")).Pos, "the %s %s names the %s %q in the namespace %q, and there is none: there is %s",
		child.Kind(), edge.Key(child), kind, name, namespace, edge.Key(parents[i]))
	f.Fix = fmt.Sprintf("write %s: %s", field, parents[i].Name())
	if field == "namespace" {
		f.Fix = "write namespace: " + edge.Namespace(parents[i])
	}
	if r.site.MayHide(kind, namespace) {
		f.Severity = finding.Warning
	}
	return f.Severity == finding.Error
}

// isTypo reports whether a name seems a slip for another, and not that of a sibling: Gateways often come in
// pairs that differ in a number, or as internal and external.
func isTypo(name, other string) bool {
	stem := func(name string) string {
		return strings.TrimRight(strings.ReplaceAll(name, "ext", "int"), "-0123456789")
	}
	return strs.Nearest(name, []string{other}) != "" && stem(name) != stem(other)
}

func (r *resolver) assumeGateway(ref *kube.Node, kind, namespace, name string) *Gateway {
	g := r.assumed[namespace+"/"+name]
	if g == nil {
		g = &Gateway{Namespace: namespace, Name: name, Pos: ref.Nearest("name")}
		g.assume(g.Pos, "the %s %s/%s, which the source does not show, takes routes of all namespaces and hosts, with HTTP on port 80 and HTTPS on 443", kind, namespace, name)
		r.assumed[namespace+"/"+name], r.Gateways = g, append(r.Gateways, g)
	}
	return g
}

// assumeListeners gives the listeners of an assumed Gateway that a parentRef means. A port, or else the name
// of a section, may tell which protocol that is.
func (g *Gateway) assumeListeners(ref *kube.Node) (listeners []*Listener) {
	section, ports := strings.ToLower(ref.Get("sectionName").String()), []int{80, 443}
	secure := strs.ContainsAny(section, "https", "tls", "ssl", "secure") && !strings.Contains(section, "insecure")
	if port := number(ref, "port", 0); port > 0 && port < 1<<16 {
		ports = []int{port}
	} else if secure {
		ports = []int{443}
	} else if strings.Contains(section, "http") || section == "web" {
		ports = []int{80}
	}
	for _, port := range ports {
		i := slices.IndexFunc(g.Listeners, func(l *Listener) bool { return l.Owner == nil && l.Port == port })
		if i < 0 {
			l := &Listener{Pos: g.Pos, Name: section, Protocol: HTTP, Port: port, Valid: true}
			if port%1000 == 443 || secure && port != 80 {
				l.Protocol = HTTPS
			}
			i, g.Listeners = len(g.Listeners), append(g.Listeners, l)
		}
		listeners = append(listeners, g.Listeners[i])
	}
	if section != "" || ref.Get("port") != nil {
		g.assume(ref.Pos, "the listener %q of the Gateway %s/%s is on port %s", cmp.Or(section, ref.Get("port").String()), g.Namespace, g.Name,
			strings.ReplaceAll(strings.Trim(fmt.Sprint(ports), "[]"), " ", " and "))
	}
	return listeners
}
