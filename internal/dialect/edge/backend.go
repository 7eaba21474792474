package edge

import (
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Backend is one port of a Service.
type Backend struct {
	Namespace, Name string
	// Port is its number. It is its name only if the Service is assumed and the route gives no number.
	Port string
	// Service and Spec, the entry of its ports, are nil if it is assumed.
	Service *kube.Object
	Spec    *kube.Node
	// Pos is where it is first named.
	Pos source.Pos
}

// Label gives "namespace/service:port", which is how an outcome names it.
func (b Backend) Label() string { return b.Namespace + "/" + b.Name + ":" + b.Port }

// Backend finds a port of a Service, and reports false if there is none. The port is the first whose
// number or name is the given one or, failing that, whose other fields, such as "targetPort", have it.
// A Service that the source may hide is assumed to be there.
func (d *Draft) Backend(at source.Pos, namespace, name, port string, otherFields ...string) (Backend, bool) {
	b := Backend{Namespace: namespace, Name: name, Port: port, Service: d.Site.Find("Service", namespace, name), Pos: at}
	switch {
	case name == "" || port == "":
		return b, false
	case b.Service == nil && d.Site.MayHide("Service", namespace):
		d.Assume(at, "the Service %s/%s, which the source does not show, exists and has the port %s", namespace, name, port)
		return b, true
	case b.Service == nil:
		return b, false
	}
	for _, field := range append([]string{"port", "name"}, otherFields...) {
		if b.Spec = b.Service.Get("spec", "ports").Find(field, port); b.Spec != nil {
			b.Port = b.Spec.Get("port").String()
			return b, true
		}
	}
	return b, b.Service.Get("spec", "type").String() == "ExternalName"
}

// Upstream declares the upstream of a backend, and gives its name. Every dialect gives one backend the
// same name and member, so that it compares equal across controllers. How its pods are balanced is a [Setting].
func (d *Draft) Upstream(b Backend) string {
	name := strings.Map(hostRune, b.Namespace+"_"+b.Name+"_"+b.Port)
	if _, declared := d.labels[name]; !declared {
		host, port := b.Name+"."+b.Namespace+".svc", b.Port
		if strings.Trim(port, "0123456789") != "" {
			host, port = "_"+port+"._tcp."+host, "80"
		}
		member := Line(b.Pos, "server", fmt.Sprintf("%s:%s", strings.Map(hostRune, host), port))
		d.upstreams = append(d.upstreams, Block(b.Pos, []string{"upstream", name}, member))
		d.labels[name], d.proxy.Backends[b.Label()] = b.Label(), b
	}
	return name
}

// hostRune keeps the name of a Service that the API server would refuse from being more than a name.
func hostRune(r rune) rune {
	if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '_' || r == '.' {
		return r
	}
	return '-'
}
