package live

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A service stands in for a Service of the source, of whatever type, and leads only to stubs.
type service struct {
	// namespace is the throwaway one, and source that of the source.
	namespace, source, name string
	ports                   []servicePort
	auth                    bool
}

type servicePort struct {
	corev1.ServicePort
	stub *stubPort
}

// service gives the stand-in with a name, which has no ports if it is new.
func (d *draft) service(namespace, name string) *service {
	i := slices.IndexFunc(d.services, func(s *service) bool { return s.source == namespace && s.name == name })
	if i < 0 {
		i, d.services = len(d.services), append(d.services, &service{namespace: d.namespace(namespace), source: namespace, name: name})
	}
	return d.services[i]
}

// addServices stands in for each Service that a copy may name, also for one that the model only assumes.
func (d *draft) addServices() {
	for _, o := range d.site.Objects.OfKind("Service") {
		if o.Group() != "" || !d.touches(edge.Namespace(o)) || !d.words[o.Name()] {
			continue
		}
		for _, p := range o.Get("spec", "ports").Items() {
			port := corev1.ServicePort{Name: p.Get("name").String(), TargetPort: intstr.Parse(p.Get("targetPort").String())}
			if protocol := p.Get("appProtocol"); protocol != nil {
				port.AppProtocol = &protocol.Value
			}
			if cmp.Or(p.Get("protocol").String(), "TCP") == "TCP" {
				d.addPort(d.service(edge.Namespace(o), o.Name()), port, p.Get("port").String())
			}
		}
	}
	for _, p := range d.proxies {
		for _, label := range slices.Sorted(maps.Keys(p.Backends)) {
			if b := p.Backends[label]; b.Spec == nil && d.touches(b.Namespace) && d.words[b.Name] {
				d.addPort(d.service(b.Namespace, b.Name), corev1.ServicePort{Name: "port-" + b.Port}, b.Port)
			}
		}
	}
	d.services = slices.DeleteFunc(d.services, func(s *service) bool { return len(s.ports) == 0 })
	for _, c := range d.copies {
		if c.Kind() == "Ingress" {
			c.Walk(func(n *kube.Node) { d.followTargetPort(c, n.Get("service")) })
		}
	}
}

// addPort gives a port a stub. The port is a number, or the name of one that the source does not show.
func (d *draft) addPort(s *service, port corev1.ServicePort, number string) {
	const firstUnknown = 60000 // No route that names a port by its number is likely to name one of these.
	label := edge.Backend{Namespace: s.source, Name: s.name, Port: number}.Label()
	if slices.ContainsFunc(s.ports, func(p servicePort) bool { return p.stub.label == label }) {
		return
	}
	if n, err := strconv.ParseUint(number, 10, 16); err == nil {
		port.Port = int32(n)
	} else {
		port.Name, port.Port = number, int32(firstUnknown+len(s.ports))
	}
	stub := &stubPort{label: label, auth: s.auth}
	s.ports, d.ports = append(s.ports, servicePort{port, stub}), append(d.ports, stub)
}

// followTargetPort keeps a backend that names only a targetPort doing so when that becomes the stub's port.
// ingress-nginx takes such a backend, and other controllers do not.
func (d *draft) followTargetPort(c *replica, backend *kube.Node) {
	ref := backend.Get("port")
	wanted := cmp.Or(ref.Get("number").String(), ref.Get("name").String())
	for _, s := range d.services {
		if wanted == "" || s.namespace != c.Namespace() || s.name != backend.Get("name").String() {
			continue
		}
		named := slices.ContainsFunc(s.ports, func(p servicePort) bool { return p.Name == wanted || strconv.Itoa(int(p.Port)) == wanted })
		if i := slices.IndexFunc(s.ports, func(p servicePort) bool { return p.TargetPort.String() == wanted }); i >= 0 && !named {
			d.wiring = append(d.wiring, func(string) {
				ref.Children = []*kube.Node{{Key: "number", Type: kube.Int, Value: strconv.Itoa(s.ports[i].stub.number)}}
			})
		}
	}
}

// serviceObjects gives a Service without a selector, and the slice that puts the stubs behind it.
func (d *draft) serviceObjects(s *service, stubs netip.Addr) []*kube.Object {
	svc := &corev1.Service{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: d.meta(s.namespace, s.name)}
	slice := &discoveryv1.EndpointSlice{
		TypeMeta:    metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
		ObjectMeta:  d.meta(s.namespace, s.name+"-stub"), // ingress-nginx looks only at slices whose name starts with the Service's.
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{stubs.String()}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}
	slice.Labels[discoveryv1.LabelServiceName], slice.Labels[discoveryv1.LabelManagedBy] = s.name, "ngxproof.io"
	if stubs.Is6() {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	for _, p := range s.ports {
		p.Protocol, p.TargetPort = corev1.ProtocolTCP, intstr.FromInt(p.stub.number)
		svc.Spec.Ports = append(svc.Spec.Ports, p.ServicePort)
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &p.Name, Port: &p.TargetPort.IntVal, AppProtocol: p.AppProtocol})
	}
	return []*kube.Object{cluster.Untyped(svc), cluster.Untyped(slice)}
}

func (n *names) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{runLabel: n.token}}
}
