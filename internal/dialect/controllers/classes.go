package controllers

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

const (
	classAnnotation = "kubernetes.io/ingress.class"
	defaultClassKey = "ingressclass.kubernetes.io/is-default-class"
)

// A bid is an Ingress, a VirtualServer or a VirtualServerRoute with what it says of its class.
type bid struct {
	*kube.Object
	// field is its ingressClassName as the API server stores it, and annotation the older way to say the same.
	field, annotation *kube.Node
}

func (b bid) isIngress() bool { return b.Kind() == "Ingress" }

// class is the field that names its class, or nil.
func (b bid) class() *kube.Node { return cmp.Or(b.field, b.annotation) }

// shareIngresses gives each ingress controller the objects that it takes, and accounts for the others.
func (s *survey) shareIngresses() {
	s.readIngressClasses()
	s.findDefaultClass()
	bids := s.bids()
	s.assumeControllers(slices.DeleteFunc(slices.Clone(bids), func(b bid) bool { return len(s.takers(b)) > 0 }))
	for _, in := range s.ingressControllers() {
		if in.owner == nil {
			in.adoptConfig(s.Site, s.isConfig)
		}
		if in.Product == edge.IngressNginx {
			in.findWebhook(s.Site)
		}
		s.christen(in)
	}
	for _, b := range bids {
		takers, served := s.takers(b), false
		for _, in := range takers {
			if in.watches(s.Site, b.Object) {
				in.routes, served = append(in.routes, b.Object), true
			}
		}
		if len(takers) == 0 {
			s.leave(b)
		} else if !served {
			s.reportUnwatched(takers[0], b.Object)
		}
	}
}

func (s *survey) ingressControllers() []*installation {
	return slices.DeleteFunc(slices.Clone(s.installations), (*installation).servesGateways)
}

func (s *survey) isConfig(cm *kube.Object) bool {
	return slices.ContainsFunc(s.installations, func(in *installation) bool { return in.ConfigOwner == cm })
}

func (s *survey) ingressClass(name string) *kube.Object {
	return s.Site.Objects.Find("IngressClass", "", name)
}

// classes gives the objects of a kind by name. The stock class comes first, so that a controller that is
// inferred from several has its stock flags.
func (s *survey) classes(kind string) []*kube.Object {
	all := slices.DeleteFunc(slices.Clone(s.Site.Objects.OfKind(kind)), func(class *kube.Object) bool {
		return s.Site.Objects.Find(kind, "", class.Name()) != class // Another of its name is applied after it.
	})
	rank := func(class *kube.Object) string {
		if class.Name() == stockClass {
			return ""
		}
		return class.Name()
	}
	slices.SortFunc(all, func(a, b *kube.Object) int { return cmp.Compare(rank(a), rank(b)) })
	return all
}

// readIngressClasses ties each IngressClass to its controllers, and infers one where the source installs none.
func (s *survey) readIngressClasses() {
	for _, class := range s.classes("IngressClass") {
		controller := class.Get("spec", "controller").String()
		owners := slices.DeleteFunc(s.ingressControllers(), func(in *installation) bool { return !in.owns(class.Name(), controller) })
		if len(owners) == 0 && (s.reportOrphan(class) || s.reportIdleClass(class)) {
			continue
		}
		if p := productOf(controller); len(owners) == 0 && (p == edge.IngressNginx || p == edge.NginxIngress) {
			in := inferred(p, class.Name(), class.Nearest("spec", "controller"), "IngressClass "+class.Name())
			if flag := products[p].controllerFlag; flag != "" {
				in.setFlag(flag, controller, in.Pos)
			}
			owners = append(owners, s.install(in))
		}
		for _, in := range owners {
			in.classes = append(in.classes, class)
		}
	}
}

// findDefaultClass picks among the classes that are marked as the API server does: the newest, then the first by name.
func (s *survey) findDefaultClass() {
	mark := func(class *kube.Object) *kube.Node { return class.Get("metadata", "annotations", defaultClassKey) }
	marked := slices.DeleteFunc(s.classes("IngressClass"), func(class *kube.Object) bool { return mark(class).String() != "true" })
	if len(marked) == 0 {
		return
	}
	s.defaultClass = slices.MinFunc(marked, func(a, b *kube.Object) int { return cmp.Or(s.Site.CompareAge(b, a), cmp.Compare(a.Name(), b.Name())) })
	for i, class := range marked[1:] {
		f := edge.Conflict.Finding(class, mark(class).Pos, "the IngressClasses %q and %q are both the default, so an Ingress with no class gets "+
			"whichever was created last; that is taken to be %q", marked[i].Name(), class.Name(), s.defaultClass.Name())
		f.Severity, f.Fix = finding.Warning, "leave one of them marked"
		s.Findings = append(s.Findings, f)
	}
}

// owns reports whether a controller takes the Ingresses that name an IngressClass.
func (in *installation) owns(class, controller string) bool {
	if in.Product == edge.NginxIngress {
		return class == in.class() && controller == in.controller()
	}
	return controller == in.controller() || class == in.class() && in.enabled("ingress-class-by-name")
}

// bids gives the objects for ingress controllers. Of two with one name, it keeps that applied last.
func (s *survey) bids() (all []bid) {
	index := map[string]int{}
	for _, o := range s.Site.Objects.All() {
		if !edge.IsRoute(o) || o.Group() == gateway.Group {
			continue
		}
		if o.Kind() == "Ingress" && o.APIVersion() != "networking.k8s.io/v1" {
			s.foreign(o, o.Nearest("apiVersion"), "Kubernetes no longer serves %s, which is not modelled", o.APIVersion())
			continue
		}
		b := bid{Object: o, field: o.Get("spec", "ingressClassName")}
		if b.isIngress() {
			b.annotation = o.Get("metadata", "annotations", classAnnotation)
		}
		if b.field.String() == "" {
			b.field = nil
		}
		if b.isIngress() && b.class() == nil && s.defaultClass != nil {
			b.field = text("ingressClassName", s.defaultClass.Name(), o.Nearest("spec"))
		}
		id := o.Kind() + "/" + edge.Key(o)
		if i, repeated := index[id]; repeated {
			all[i] = b
		} else {
			index[id], all = len(all), append(all, b)
		}
	}
	return all
}

func (s *survey) takers(b bid) []*installation {
	return slices.DeleteFunc(s.ingressControllers(), func(in *installation) bool { return !s.takes(in, b) })
}

// takes is a controller's own test of an object's class.
func (s *survey) takes(in *installation, b bid) bool {
	switch {
	case !b.isIngress():
		crds := in.Flags["enable-custom-resources"] == nil || in.enabled("enable-custom-resources")
		return in.Product == edge.NginxIngress && crds && (b.field == nil || b.field.Value == in.class())
	case in.kindsOnly:
		return false
	case b.class() == nil && in.assumed:
		return in.classless && !hasForeignAnnotation(b.Object)
	case in.Product == edge.NginxIngress:
		return cmp.Or(b.annotation.String(), b.field.String()) == in.class()
	case b.field != nil: // A controller with no IngressClass in the source is taken to have one elsewhere.
		return in.hasClass(b.field.Value) || len(in.classes) == 0 && b.field.Value == in.class() && s.ingressClass(b.field.Value) == nil
	case b.annotation != nil:
		return b.annotation.Value == in.class()
	}
	return in.enabled("watch-ingress-without-class") || !in.Since(1, 0, 0) && in.class() == stockClass
}

// watches reports whether a controller sees the namespace of an object. One that is not known is taken to be seen.
func (in *installation) watches(site *edge.Site, o *kube.Object) bool {
	p, name := products[in.Product], o.Namespace()
	if name == "" || edge.Unfilled(name) || in.servesGateways() && name == in.Namespace {
		return true
	}
	if listed := in.Flags[p.namespacesFlag].String(); listed != "" {
		return slices.Contains(strings.Split(listed, ","), name)
	}
	flag := in.Flags[p.selectorFlag]
	if flag.String() == "" {
		return true
	}
	selector, err := labels.Parse(flag.Value)
	namespace := site.Objects.Find("Namespace", "", name)
	if err != nil || namespace == nil {
		in.cannotSee(flag.Pos, "the namespace %s matches the selector %q", name, flag.Value)
		return true
	}
	has := labels.Set(namespace.Get("metadata", "labels").Strings())
	has["kubernetes.io/metadata.name"] = name
	return selector.Matches(has)
}
