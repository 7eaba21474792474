package live

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A role is what a field means to a copy.
type role int

const (
	_ role = iota
	hostName
	aliasList
	referenceList
	configMapReference
	// authURL and mirrorURL are where the controller would send the test's requests. They lead to stubs instead.
	authURL
	mirrorURL
	// authService is a Service that is asked for permission.
	authService
	// listenPorts are opened by the nginx that all share, which fails to reload if it cannot.
	listenPorts
	// outward would have other controllers act: claim an address, order a certificate, publish a name, shape a pod.
	outward
)

// roles holds fields by their path without indexes, and annotations by "@" and their name without its prefix.
// Besides, each field that is called "namespace" is one.
var roles = map[string]role{
	"spec.rules.host": hostName, "spec.tls.hosts": hostName, "spec.host": hostName, "spec.hostnames": hostName,
	"spec.listeners.hostname": hostName, "@server-alias": aliasList,

	"spec.routes.route": referenceList, "spec.upstreams.service": referenceList, "spec.upstreams.backup": referenceList,
	"spec.dos": referenceList, "spec.routes.dos": referenceList, "spec.subroutes.dos": referenceList, "@policies": referenceList,
	"@custom-headers": configMapReference, "@auth-proxy-set-headers": configMapReference, "@fastcgi-params-configmap": configMapReference,

	"@auth-url": authURL, "@mirror-target": mirrorURL, "spec.externalAuth.authServiceName": authService,

	"@listen-ports": listenPorts, "@listen-ports-ssl": listenPorts,

	"spec.addresses": outward, "spec.infrastructure": outward, "spec.externalDNS": outward, "spec.tls.cert-manager": outward,
}

// annotationPrefixes are those of the controllers. Any other annotation is for some other program, and is left out.
var annotationPrefixes = []string{"nginx.ingress.kubernetes.io/", "nginx.org/", "nginx.com/", "kubernetes.io/ingress.class"}

// copy adds an object under throwaway names, without its status and with little of its metadata.
func (d *draft) copy(o *kube.Object) {
	labels := mapping("labels", text(runLabel, d.token))
	if o.Kind() == "VirtualServerRoute" { // A VirtualServer can select it.
		labels.Children = append(labels.Children, slices.DeleteFunc(slices.Clone(o.Get("metadata", "labels").Fields()), isRunLabel)...)
	}
	annotations := mapping("annotations")
	for _, a := range o.Get("metadata", "annotations").Fields() {
		if _, name, _ := strings.Cut(a.Key, "/"); d.isForController(a.Key) {
			annotations.Children = append(annotations.Children, d.copyField(o, a, "@"+name))
		}
	}
	metadata := mapping("metadata", text("name", o.Name()), text("namespace", d.namespace(edge.Namespace(o))), labels, annotations)
	c := &replica{Object: &kube.Object{Node: mapping("", o.Field("apiVersion"), o.Field("kind"), metadata)}, origin: o}
	for _, key := range []string{"spec", "data"} {
		if field := o.Get(key); field != nil {
			c.Children = append(c.Children, d.copyField(o, field, key))
		}
	}
	d.copies = append(d.copies, c)
	switch o.Kind() {
	case "Ingress":
		for _, part := range catchAlls(o) {
			d.hazard(o, part.Pos, "a backend without a host")
		}
	case "Gateway":
		d.confineGateway(c)
	}
	d.addSecrets(c)
}

func isRunLabel(label *kube.Node) bool { return label.Key == runLabel }

func (d *draft) isForController(annotation string) bool {
	return slices.ContainsFunc(annotationPrefixes, func(prefix string) bool { return strings.HasPrefix(annotation, prefix) }) ||
		slices.ContainsFunc(d.proxies, func(p *edge.Proxy) bool {
			own := p.Controller.Flags["annotations-prefix"]
			return own != nil && strings.HasPrefix(annotation, own.Value+"/")
		})
}

func (d *draft) copyField(o *kube.Object, n *kube.Node, path string) *kube.Node {
	c := &kube.Node{Key: n.Key, Type: n.Type, Value: n.Value, Pos: n.Pos}
	if strings.Contains(strings.ToLower(n.Key), "snippet") && (n.Value != "" || len(n.Children) > 0) && o.Kind() != "ConfigMap" {
		d.hazard(o, n.Pos, "a snippet")
	}
	for _, child := range n.Children {
		inner := strings.TrimSuffix(path+"."+child.Key, ".")
		if roles[inner] == outward {
			d.omitted = append(d.omitted, noticeOf(o, LeftOut, inner, "it would have another program act").at(child.Pos))
			continue
		}
		c.Children = append(c.Children, d.copyField(o, child, inner))
	}
	if c.Is(kube.String) && c.Value != "" {
		for word := range strings.FieldsFuncSeq(c.Value, func(r rune) bool { return strings.ContainsRune("/,=: ", r) }) {
			d.words[word] = true
		}
		d.rename(o, c, path)
	}
	return c
}

// rename changes the copy of a string as its role asks.
func (d *draft) rename(o *kube.Object, c *kube.Node, path string) {
	eachItem := func(change func(string) string) {
		items := split(c.Value)
		for i, item := range items {
			items[i] = change(item)
		}
		c.Value = strings.Join(items, ",")
	}
	switch role := roles[path]; {
	case c.Key == "namespace" && strings.HasPrefix(path, "spec.") && !strings.Contains(path, ".matchLabels."):
		c.Value = d.namespace(c.Value)
	case role == hostName:
		c.Value += d.domain
	case role == aliasList:
		eachItem(func(alias string) string {
			if strings.ContainsAny(strings.TrimPrefix(alias, "*."), "~* \t\r\n;") {
				d.hazard(o, c.Pos, "the alias "+strconv.Quote(alias))
			}
			return alias + d.domain
		})
	case role == configMapReference:
		namespace, name := resolve(o, c.Value)
		if found := d.site.Find("ConfigMap", namespace, name); found != nil && d.replicaOf(found) == nil {
			d.copy(found)
		}
		c.Value = d.reference(c.Value)
	case role == authService:
		namespace, name := resolve(o, c.Value)
		d.service(namespace, name).auth = true
		c.Value = d.reference(c.Value)
	case role == listenPorts:
		d.hazard(o, c.Pos, "ports of its own")
	case role == referenceList:
		eachItem(d.reference)
	case role == authURL || role == mirrorURL:
		d.divert(c, role)
	}
}

// resolve reads "namespace/name", or a name in the namespace of the object that has it.
func resolve(in *kube.Object, ref string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(ref, "/"); ok {
		return namespace, name
	}
	return edge.Namespace(in), ref
}

// divert points a URL at a stub of its own. What has no scheme is no URL, and stays as wrong as it is.
func (d *draft) divert(url *kube.Node, r role) {
	_, rest, ok := strings.Cut(url.Value, "://")
	if !ok {
		return
	}
	end := len(rest)
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		end = i
	}
	if i := strings.Index(rest[:end], "$request_uri"); i >= 0 {
		end = i
	}
	port := &stubPort{label: rest[:end], auth: r == authURL, mirror: r == mirrorURL}
	d.ports = append(d.ports, port)
	d.wiring = append(d.wiring, func(host string) {
		url.Value = "http://" + net.JoinHostPort(host, strconv.Itoa(port.number)) + rest[end:]
	})
}

// catchAlls gives the parts of an Ingress that serve any host.
func catchAlls(ingress *kube.Object) []*kube.Node {
	rules := ingress.Get("spec", "rules").Items()
	if backend := ingress.Get("spec", "defaultBackend"); backend != nil && len(rules) == 0 {
		return []*kube.Node{backend}
	}
	return slices.DeleteFunc(slices.Clone(rules), func(rule *kube.Node) bool { return rule.Get("host").String() != "" })
}

// confineGateway narrows the listeners to the run's hosts, since some implementations merge all Gateways of a
// class. It also renames the namespaces that they select.
func (d *draft) confineGateway(c *replica) {
	const byName = "kubernetes.io/metadata.name"
	for _, l := range c.Get("spec", "listeners").Items() {
		switch named := slices.Contains([]string{"HTTP", "HTTPS", "TLS"}, l.Get("protocol").String()); {
		case !named:
			d.hazard(c.origin, l.Pos, "a listener that takes a whole port")
		case l.Get("hostname").String() == "" && d.domain != "":
			l.Children = append(l.Children, text("hostname", "*"+d.domain))
		}
		for _, term := range kube.SelectorOf(l.Get("allowedRoutes", "namespaces", "selector")) {
			if term.Key != byName {
				d.selected[term.Key] = true
				continue
			}
			for _, value := range append([]*kube.Node{term.Node}, term.Node.Get("values").Items()...) {
				if value.Is(kube.String) {
					value.Value = d.namespace(value.Value)
				}
			}
		}
	}
}

func text(key, value string) *kube.Node { return &kube.Node{Key: key, Type: kube.String, Value: value} }

func mapping(key string, fields ...*kube.Node) *kube.Node {
	return &kube.Node{Key: key, Type: kube.Map, Children: fields}
}
