package standard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
)

const (
	backendTLS   = "BackendTLSPolicy." + gateway.Group
	envoyTraffic = "BackendTrafficPolicy.gateway.envoyproxy.io"
)

// tuningFields are, for the kinds of policy that are known, the fields that cannot change the answer to a single
// request, and the limit of a body, which is modelled. Any other field, and any other kind, may change it.
var tuningFields = map[string]string{
	backendTLS: "validation options",
	"XBackendTrafficPolicy.gateway.networking.x-k8s.io": "retryConstraint sessionPersistence",
	envoyTraffic: "circuitBreaker compression compressor connection dns healthCheck http2 httpUpgrade loadBalancer mergeType proxyProtocol " +
		"rateLimit requestBuffer retry routingType tcpKeepalive telemetry timeout useClientProtocol",
	"ClientTrafficPolicy.gateway.envoyproxy.io": "clientIPDetection connection http1 http2 http3 path tcpKeepalive timeout enableProxyProtocol proxyProtocol " +
		"tls.alpnProtocols tls.ciphers tls.ecdhCurves tls.maxVersion tls.minVersion tls.session tls.signatureAlgorithms " +
		"headers.enableEnvoyHeaders headers.preserveXRequestID headers.requestID headers.disableRateLimitHeaders",
	"HealthCheckPolicy.networking.gke.io": "default",
	"GCPGatewayPolicy.networking.gke.io":  "default",
	"GCPBackendPolicy.networking.gke.io":  "default.timeoutSec default.connectionDraining default.sessionAffinity default.logging default.maxRatePerEndpoint",
}

// otherGroups have policies that do nothing to the requests of such a Gateway.
var otherGroups = []string{"gateway.nginx.org", "telemetry.istio.io"}

// A policy is an object with one of its targets.
type policy struct {
	*kube.Object
	// target is a reference or a selector.
	target *kube.Node
}

func (p policy) kind() string { return p.Kind() + "." + p.Group() }

// A policyIndex leads from the kind and name of a target to its policies. Selectors are under the empty name.
type policyIndex map[[2]string][]policy

func indexPolicies(objects *kube.Set) policyIndex {
	index := policyIndex{}
	for _, o := range objects.All() {
		spec := o.Get("spec")
		for _, target := range slices.Concat([]*kube.Node{spec.Get("targetRef")}, spec.Get("targetRefs").Items(), spec.Get("targetSelectors").Items()) {
			if target != nil && !slices.Contains(otherGroups, o.Group()) {
				key := [2]string{target.Get("kind").String(), target.Get("name").String()}
				index[key] = append(index[key], policy{o, target})
			}
		}
	}
	for _, list := range index {
		slices.SortStableFunc(list, func(a, b policy) int { return cmp.Compare(a.ID(), b.ID()) })
	}
	return index
}

// on gives the policies of one section of an object, or with no section those of the whole. The object is nil if
// it is assumed.
func (index policyIndex) on(o *kube.Object, kind, namespace, name, section string) (found []policy) {
	for _, p := range slices.Concat(index[[2]string{kind, name}], index[[2]string{kind, ""}]) {
		near := kind == "GatewayClass" || kube.MayShare(cmp.Or(p.target.Get("namespace").String(), p.Namespace()), namespace) || p.target.Get("namespaces") != nil
		picked := p.target.Get("name") != nil || o == nil || kube.SelectorOf(p.target).Matches(o.Get("metadata", "labels"))
		if near && picked && p.target.Get("sectionName").String() == section {
			found = append(found, p)
		}
	}
	return found
}

// levels gives the policies of a section of an object, then those of the whole.
func (index policyIndex) levels(o *kube.Object, section string) [][]policy {
	whole := index.on(o, o.Kind(), o.Namespace(), o.Name(), "")
	if section == "" {
		return [][]policy{whole}
	}
	return [][]policy{index.on(o, o.Kind(), o.Namespace(), o.Name(), section), whole}
}

// ofListener gives the levels of policies above the routes of a listener, from the nearest.
func (w *writer) ofListener(l *gateway.Listener) (levels [][]policy) {
	gw := w.gw
	if l.Owner != nil {
		levels = w.policies.levels(l.Owner, l.Name)
	}
	if l.Owner == nil || l.Owner != gw.Object {
		levels = append(levels, w.policies.on(gw.Object, "Gateway", gw.Namespace, gw.Name, ""))
	}
	if l.Owner == nil && l.Name != "" {
		levels = slices.Insert(levels, 0, w.policies.on(nil, "Gateway", gw.Namespace, gw.Name, l.Name))
	}
	return append(levels, w.policies.on(gw.Class, "GatewayClass", "", gw.ClassName, ""))
}

// ofRule gives the policies in force for a rule. Envoy's for traffic replace those further out, unless they merge.
func (s *server) ofRule(rule *gateway.Rule) (policies []policy) {
	own := s.policies.levels(rule.Route.Object, rule.Node.Get("name").String())
	replaced := false
	for i, level := range append(own, s.ofListener(s.listener)...) {
		for _, p := range level {
			if isTraffic := p.kind() == envoyTraffic; isTraffic && !replaced || !isTraffic && i < len(own) {
				policies = append(policies, p)
			}
		}
		replaced = replaced || slices.ContainsFunc(level, func(p policy) bool { return p.kind() == envoyTraffic && p.Get("spec", "mergeType") == nil })
	}
	return policies
}

func (s *server) rulePolicies(rule *gateway.Rule) directives {
	return append(s.effects(s.ofRule(rule)), vendorAnnotations(rule.Route.Object)...)
}

// listenerPolicies gives the effects of the policies that hold for all the requests of a listener.
func (w *writer) listenerPolicies(l *gateway.Listener) directives {
	policies := slices.DeleteFunc(slices.Concat(w.ofListener(l)...), func(p policy) bool { return p.kind() == envoyTraffic })
	return append(w.effects(policies), vendorAnnotations(w.gw.Object)...)
}

// backendPolicies gives the effects of the policies of a Service, and reports whether one asks for TLS.
func (w *writer) backendPolicies(b edge.Backend) (lines directives, tls bool) {
	policies := w.policies.on(b.Service, "Service", b.Namespace, b.Name, "")
	if port := b.Spec.Get("name").String(); port != "" {
		policies = append(w.policies.on(b.Service, "Service", b.Namespace, b.Name, port), policies...)
	}
	return w.effects(policies), slices.ContainsFunc(policies, func(p policy) bool { return p.kind() == backendTLS })
}

// effects gives a setting for each field of some policies that only tunes, and a mark for each policy that may do more.
func (w *writer) effects(policies []policy) (lines directives) {
	settings := map[string][]string{}
	for _, p := range policies {
		w.Cover(p.Object)
		tuning, others := sortFields(p.Get("spec"), "", strings.Fields(tuningFields[p.kind()]))
		for _, field := range tuning {
			// Which of several policies counts is the implementation's to say, so the setting has them all.
			name := p.Kind() + " " + field.Key
			settings[name] = append(settings[name], spell(field))
			lines = append(lines, edge.Setting(field.Pos, name, strings.Join(settings[name], "; ")))
		}
		if _, known := tuningFields[p.kind()]; others != nil || !known {
			at := cmp.Or(append(others, p.target)...).Pos
			lines = append(lines, edge.Unknown(at, fmt.Sprintf("what the %s %s does is up to the implementation", p.Kind(), edge.Key(p.Object)), others...))
		}
	}
	return lines
}

// sortFields tells the fields that have one of some dotted paths from the others.
func sortFields(n *kube.Node, prefix string, paths []string) (listed, others []*kube.Node) {
	for _, field := range n.Fields() {
		switch path := prefix + field.Key; {
		case path == "targetRef" || path == "targetRefs" || path == "targetSelectors":
		case slices.Contains(paths, path):
			listed = append(listed, field)
		case slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p, path+".") }):
			inner, rest := sortFields(field, path+".", paths)
			listed, others = append(listed, inner...), append(others, rest...)
		default:
			others = append(others, field)
		}
	}
	return listed, others
}

// vendorAnnotations marks the annotations by which some implementations change what an object does.
func vendorAnnotations(o *kube.Object) (marks directives) {
	if o == nil {
		return nil
	}
	for _, a := range o.Get("metadata", "annotations").Fields() {
		if domain, _, _ := strings.Cut(a.Key, "/"); slices.Contains([]string{"konghq.com", "k8s.apisix.apache.org", "haproxy.org", "projectcontour.io", "traefik.io"}, domain) {
			marks = append(marks, edge.Unknown(a.Pos, fmt.Sprintf("what the annotation %q does is up to the implementation", a.Key), a))
		}
	}
	return marks
}

// bodyLimit gives the limit on the body of a location's requests. nginx applies it before it chooses among
// options, so they must agree on it.
func (s *server) bodyLimit(options []option) directives {
	var fields []*kube.Node // Nil is no limit.
	for _, o := range options {
		policies := slices.DeleteFunc(s.ofRule(o.Rule), func(p policy) bool { return p.kind() != envoyTraffic })
		if len(policies) == 0 {
			fields = append(fields, nil)
		}
		for _, p := range policies {
			fields = append(fields, p.Get("spec", "requestBuffer", "limit"))
		}
	}
	limit := cmp.Or(fields...)
	if limit == nil {
		return nil
	}
	size, err := resource.ParseQuantity(limit.Value)
	if err == nil && size.Value() > 0 && !slices.ContainsFunc(fields, func(n *kube.Node) bool { return n.String() != limit.Value }) {
		return directives{edge.Line(limit.Pos, "client_max_body_size", strconv.FormatInt(size.Value(), 10))}
	}
	mark := edge.Unknown(limit.Pos, "which limit of a body holds here is not modelled", fields...)
	return directives{edge.If(limit.Pos, []string{"$content_length"}, mark, edge.Line(limit.Pos, "return", "413"))}
}

// spell gives a field as the value of a setting.
func spell(n *kube.Node) string {
	if n.Is(kube.String) {
		return n.Value
	}
	text, err := json.Marshal(n.Plain())
	if err != nil { // JSON has no infinite number.
		return edge.Digest(n)
	}
	return string(text)
}
