package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// leave accounts for an object that no modelled controller takes: it is another's, or it is a fault.
func (s *survey) leave(b bid) {
	field := b.class()
	if field == nil {
		s.leaveClassless(b)
		return
	}
	name := field.Value
	class := s.ingressClass(name)
	owner := slices.IndexFunc(s.installations, func(in *installation) bool { return !in.servesGateways() && in.hasClass(name) })
	switch {
	case slices.Contains(s.orphans, class):
	case owner >= 0:
		s.reportMismatch(b, s.installations[owner])
	case class != nil:
		s.foreign(b.Object, field.Pos, "the class %q belongs to %s, which is not modelled", name, class.Get("spec", "controller").String())
	case isForeign(name):
		s.foreign(b.Object, field.Pos, "the class %q belongs to a controller that is not modelled", name)
	case strings.ContainsAny(name, "${"):
		s.foreign(b.Object, field.Pos, "the class %q is filled in later, so its controller is not known", name)
	case s.Site.Earlier.Find("IngressClass", "", name) != nil:
		s.unclaimed(b.Object, field.Pos, false, "keep the IngressClass, or move the route to another", "its class %q is no longer in the source", name)
	case s.showsClasses() && (len(s.ingressControllers()) > 0 || nearClass(name, s.classNames()) != ""):
		s.reportMissingClass(b.Object, field, "IngressClass", s.classNames())
	default:
		s.foreign(b.Object, field.Pos, "the source does not show which controller has the class %q; name it with --controller", name)
	}
}

func (s *survey) leaveClassless(b bid) {
	at, installed := b.Nearest("spec"), s.ingressControllers()
	switch {
	case !b.isIngress():
		s.unclaimed(b.Object, at, true, "remove -enable-custom-resources=false from the controller", "the controller has its custom resources turned off")
	case !s.showsClasses() || hasForeignAnnotation(b.Object) || !slices.ContainsFunc(installed, func(in *installation) bool { return len(in.classes) > 0 }):
		s.foreign(b.Object, at, "it names no class, and the source does not show which controller takes such an Ingress; name it with --controller")
	default:
		// Many other controllers take what names no class, or make theirs the default.
		s.unclaimed(b.Object, at, !s.seesForeign(), "add ingressClassName: "+installed[0].title(),
			"it has no ingressClassName, and no IngressClass (%s) is marked as the default", strings.Join(s.classNames(), ", "))
	}
}

func (s *survey) classNames() (names []string) {
	for _, class := range s.classes("IngressClass") {
		names = append(names, class.Name())
	}
	for _, in := range s.ingressControllers() {
		if len(in.classes) == 0 && !in.assumed {
			names = append(names, in.class())
		}
	}
	return names
}

// reportMismatch reports an object that names a controller's class in a way that the controller does not go by.
func (s *survey) reportMismatch(b bid, in *installation) {
	switch {
	case !b.isIngress() && in.Product != edge.NginxIngress:
		s.unclaimed(b.Object, b.field.Pos, true, "name the class of F5's controller", "its class %q belongs to %s, which serves no %s", b.field.Value, in.Product, b.Kind())
	case !b.isIngress():
		s.leaveClassless(b)
	case b.field == nil:
		s.unclaimed(b.Object, b.annotation.Pos, in.owner != nil && !in.vague, "replace the annotation with ingressClassName: "+b.annotation.Value,
			"its annotation %s says %q, and %s compares that with its flag --ingress-class, %q, not with the IngressClass",
			classAnnotation, b.annotation.Value, in.Product, in.class())
	default:
		s.unclaimed(b.Object, b.annotation.At(), true, "remove the annotation",
			"its annotation %s says %q, which %s goes by, and not its ingressClassName %q", classAnnotation, b.annotation.String(), in.Product, b.field.Value)
	}
}

// reportMissingClass reports a class that is not among those of the source. That is sure to be a fault if it is a
// slip, or if the source installs the controller and hides no other.
func (s *survey) reportMissingClass(o *kube.Object, field *kube.Node, kind string, known []string) {
	near := nearClass(field.Value, known)
	whole := !s.hidesReleases() &&
		slices.ContainsFunc(s.installations, func(in *installation) bool { return in.owner != nil && in.servesGateways() == (kind == "GatewayClass") })
	fix := "name one of those, or add the " + kind
	if near != "" {
		fix = fmt.Sprintf("write %s: %s", field.Key, near)
	}
	s.unclaimed(o, field.Pos, near != "" || whole, fix, "its %s is %q, and the source has no such %s, only %s", field.Key, field.Value, kind, strings.Join(known, ", "))
}

// hidesReleases reports whether anything is deployed that could not be seen into, other than the known controllers.
func (s *survey) hidesReleases() bool {
	return slices.ContainsFunc(s.Site.Unseen, func(r edge.Release) bool {
		return !slices.ContainsFunc(s.installations, func(in *installation) bool { return in.owner != nil && in.owner.ID() == r.Name })
	})
}

// reportOrphan reports an IngressClass that is plainly meant for a controller that the source runs, and names
// another. It says whether it did.
func (s *survey) reportOrphan(class *kube.Object) bool {
	field, all := class.Get("spec", "controller"), s.classes("IngressClass")
	for _, in := range s.ingressControllers() {
		hasOwn := slices.ContainsFunc(all, func(c *kube.Object) bool { return in.owns(c.Name(), c.Get("spec", "controller").String()) })
		isSlip := strs.Nearest(field.String(), []string{in.controller()}) != ""
		isMeant := isSlip || in.class() == class.Name() && strs.Mentions(field.String(), "nginx") && !s.hidesReleases()
		if in.owner == nil || in.vague || hasOwn || !isMeant {
			continue
		}
		s.unclaimed(class, field.At(), true, "write controller: "+in.controller(), "it names the controller %q, and the %s %s is %q, so its Ingresses are not served",
			field.String(), in.owner.Kind(), edge.Key(in.owner), in.controller())
		s.orphans = append(s.orphans, class)
		return true
	}
	return false
}

// reportIdleClass reports an IngressClass of an ingress-nginx other than those that the source runs, where it seems
// to show all that runs. It says whether it did.
func (s *survey) reportIdleClass(class *kube.Object) bool {
	field := class.Get("spec", "controller")
	running := slices.DeleteFunc(s.ingressControllers(), func(in *installation) bool { return in.owner == nil || in.Product != edge.IngressNginx })
	if !strings.HasPrefix(field.String(), "k8s.io/") || productOf(field.String()) != edge.IngressNginx || len(running) == 0 || s.hidesReleases() ||
		slices.ContainsFunc(running, func(in *installation) bool { return in.vague }) {
		return false
	}
	in := running[0]
	s.unclaimed(class, field.At(), false, "run a controller with --controller-class="+field.String()+", or remove the class",
		"it names the controller %q, and the %s %s is %q", field.String(), in.owner.Kind(), edge.Key(in.owner), in.controller())
	s.orphans = append(s.orphans, class)
	return true
}

// nearClass gives the class that a name is a slip for: a typo, or the name of the product in place of its class.
func nearClass(name string, known []string) string {
	const digits = "0123456789" // Classes that differ in a number are two classes.
	if near := strs.Nearest(name, known); strings.TrimRight(near, digits) != strings.TrimRight(name, digits) && near != "" {
		return near
	}
	bare := strings.NewReplacer("ingress", "", "controller", "", "gateway", "", "fabric", "", "class", "", "-", "")
	if i := slices.IndexFunc(known, func(k string) bool { return bare.Replace(k) == bare.Replace(name) }); i >= 0 {
		return known[i]
	}
	return ""
}

func (s *survey) reportUnwatched(in *installation, o *kube.Object) {
	p := products[in.Product]
	flag := in.Flags[p.namespacesFlag]
	if flag.String() == "" {
		flag = in.Flags[p.selectorFlag]
	}
	s.unclaimed(o, o.Nearest("metadata", "namespace"), true, fmt.Sprintf("move it, or widen the flag at %s", flag.Pos),
		"%s runs with --%s=%s, and so does not watch the namespace %q", in.Name, flag.Key, flag.Value, o.Namespace())
}

// unclaimed reports an object that nothing serves. Unless that is sure, the source may hide what does.
func (s *survey) unclaimed(o *kube.Object, at source.Pos, sure bool, fix, format string, args ...any) {
	f := edge.Unclaimed.Finding(o, cmp.Or(at, o.Pos), "no controller takes the %s %s: %s", o.Kind(), strings.TrimPrefix(o.ID(), o.Kind()+"/"), fmt.Sprintf(format, args...))
	if f.Fix = fix; !sure {
		f.Severity, f.Message = finding.Warning, strings.Replace(f.Message, "no controller", "no controller in the source", 1)
	}
	s.Findings = append(s.Findings, f)
}

func (s *survey) foreign(o *kube.Object, at source.Pos, format string, args ...any) {
	reason := fmt.Sprintf("%s %s: %s", o.Kind(), edge.Key(o), fmt.Sprintf(format, args...))
	s.Foreign = append(s.Foreign, edge.Foreign{Object: o, Unknown: finding.Unknown{Reason: reason, Pos: at}})
}
