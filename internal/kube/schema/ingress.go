package schema

import (
	"net/netip"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// matchedClass is the release from which an Ingress may name its class twice, if it does so alike.
const matchedClass = 28

func ingressChecks(all checks) {
	on[networkingv1.Ingress](all, oneClass)
	on[networkingv1.IngressSpec](all, notEmpty("ingressClassName"), at("ingressClassName", spelt(validation.IsDNS1123Subdomain)), func(w *walk, f *field) {
		if !f.get("defaultBackend").set() {
			required("rules")(w, f)
		}
	})
	on[networkingv1.IngressRule](all, at("host", spelt(isRouteHost)))
	on[networkingv1.IngressTLS](all, at("hosts", each(spelt(isHost))), at("secretName", spelt(validation.IsDNS1123Subdomain)))
	on[networkingv1.HTTPIngressRuleValue](all, required("paths"))
	on[networkingv1.HTTPIngressPath](all, required("pathType", "backend"), ingressPath)
	on[networkingv1.IngressBackend](all, exactlyOne("service", "resource"))
	on[networkingv1.IngressServiceBackend](all, required("name", "port"), at("name", spelt(validation.IsDNS1123Label)))
	on[networkingv1.ServiceBackendPort](all, backendPort, at("number", optionalPort), at("name", spelt(validation.IsValidPortName)))
	enum(all, networkingv1.PathTypeExact, networkingv1.PathTypePrefix, networkingv1.PathTypeImplementationSpecific)

	// The Gateway API keeps its validation in its definitions. These are the slips that its types alone let through.
	on[gatewayv1.GatewaySpec](all, required("gatewayClassName", "listeners"), at("listeners", unique("name")))
	on[gatewayv1.Listener](all, required("name", "port", "protocol"), at("port", portNumber))
	on[gatewayv1.ParentReference](all, required("name"))
	on[gatewayv1.BackendObjectReference](all, required("name"), at("port", portNumber), func(w *walk, f *field) {
		if kind := f.Get("kind").String(); !f.get("group").set() && (kind == "" || kind == "Service") {
			required("port")(w, f)
		}
	})
	on[gatewayv1.Hostname](all, spelt(isHost))
	enum(all, gatewayv1.PathMatchExact, gatewayv1.PathMatchPathPrefix, gatewayv1.PathMatchRegularExpression)
	enum(all, gatewayv1.NamespacesFromAll, gatewayv1.NamespacesFromSelector, gatewayv1.NamespacesFromSame, gatewayv1.NamespacesFromNone)
}

func oneClass(w *walk, f *field) {
	annotation, name := f.get("metadata", "annotations", "kubernetes.io/ingress.class"), f.get("spec", "ingressClassName")
	if annotation.set() && name.set() && !name.open() && (annotation.Value != name.Value || w.version.Minor < matchedClass) {
		w.refuse(annotation, "is not allowed beside ingressClassName: %s", name.Value)
	}
}

func isHost(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return validation.IsDNS1123Subdomain(host)
}

func isRouteHost(host string) []string {
	if _, err := netip.ParseAddr(host); err == nil {
		return []string{"it must be a DNS name, not an IP address"}
	}
	return isHost(host)
}

func ingressPath(w *walk, f *field) {
	path, kind := f.get("path"), f.Get("pathType").String()
	literal := kind == "Exact" || kind == "Prefix"
	switch {
	case !path.set() && literal:
		required("path")(w, f)
	case path.set() && !strings.HasPrefix(path.Value, "/"):
		w.refuse(path, "must start with a slash")
	case path.set() && literal:
		for _, part := range []string{"//", "/./", "/../", "%2f", "%2F"} {
			if strings.Contains(strings.TrimSuffix(path.Value, "/")+"/", part) || strings.Contains(path.Value, part) {
				w.refuse(path, "must not hold %q with the pathType %s", part, kind)
				return
			}
		}
	}
}

func backendPort(w *walk, f *field) {
	if f.Get("number").String() == "0" {
		required("name")(w, f)
	} else {
		exactlyOne("number", "name")(w, f)
	}
}
