package schema

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// The node ports of a cluster that does not choose others.
const firstNodePort, lastNodePort = 30000, 32767

func serviceChecks(all checks) {
	isIP := spelt(complaints(validation.IsValidIPForLegacyField))
	isRange := spelt(func(s string) []string { return complaints(validation.IsValidCIDRForLegacyField)(strings.TrimSpace(s)) })
	on[corev1.ServiceSpec](all, fitsType, at("selector", labelSet), at("ports", unique("name"), servicePorts),
		at("externalIPs", each(isIP)), at("loadBalancerSourceRanges", each(isRange)),
		at("clusterIP", func(w *walk, f *field) {
			if f.Value != corev1.ClusterIPNone {
				isIP(w, f)
			}
		}))
	on[corev1.ServicePort](all, required("port"), at("port", portNumber), at("name", spelt(validation.IsDNS1123Label)),
		at("targetPort", func(w *walk, f *field) {
			if f.Is(kube.String) || f.nonzero() {
				portOrName(w, f)
			}
		}))
	enum(all, corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeExternalName)
	enum(all, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	enum(all, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	enum(all, corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	enum(all, corev1.IPFamilyPolicySingleStack, corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack)
	enum(all, corev1.IPv4Protocol, corev1.IPv6Protocol)
}

// fitsType checks the fields that only some types of Service have.
func fitsType(w *walk, spec *field) {
	kind := corev1.ServiceType(cmp.Or(spec.Get("type").String(), "ClusterIP"))
	reason, headless := "in a Service of type "+string(kind), spec.Get("clusterIP").String() == corev1.ClusterIPNone
	switch kind {
	case corev1.ServiceTypeExternalName:
		required("externalName")(w, spec)
		at("externalName", spelt(func(s string) []string { return validation.IsDNS1123Subdomain(strings.TrimSuffix(s, ".")) }))(w, spec)
		w.forbid(spec.get("clusterIP"), reason)
		return
	case corev1.ServiceTypeClusterIP:
		for _, port := range spec.get("ports").children() {
			if port.get("nodePort").nonzero() {
				w.forbid(port.get("nodePort"), reason)
			}
		}
		if !spec.get("externalIPs").set() {
			w.forbid(spec.get("externalTrafficPolicy"), reason)
		}
	case corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer:
		if at("ports", each(at("nodePort", nodePort)))(w, spec); headless {
			w.refuse(spec.get("clusterIP"), "is not allowed %s", reason)
		}
	default:
		return
	}
	if !headless {
		required("ports")(w, spec)
	}
	if kind != corev1.ServiceTypeLoadBalancer {
		for _, key := range []string{"loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"} {
			w.forbid(spec.get(key), reason)
		}
	}
}

func nodePort(w *walk, f *field) {
	if n, _ := f.Int(); n != 0 && (n < firstNodePort || n > lastNodePort) {
		w.doubt(f, "is outside the usual range of node ports, %d-%d", firstNodePort, lastNodePort)
	}
}

func servicePorts(w *walk, f *field) {
	ports := f.children()
	if len(ports) > 1 {
		for _, port := range ports {
			if !port.get("name").set() {
				w.miss(port.get("name"), "add name", "%s has no name, which each of several ports needs", port.path())
			}
		}
	}
	for _, key := range []string{"port", "nodePort"} {
		refuseRepeats(w, ports, key, func(port *field) string {
			if !port.get(key).nonzero() {
				return ""
			}
			return port.Get(key).String() + "/" + cmp.Or(port.Get("protocol").String(), "TCP")
		})
	}
}
