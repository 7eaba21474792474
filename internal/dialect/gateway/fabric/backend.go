package fabric

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// invalidBackend stands for the controller's own server that answers 500. nginx gives the same for a pass
	// whose variable holds a port that is not valid.
	invalidBackend = "invalid-backend-ref:0"
	// noShare is one that is too small to be written.
	noShare = "0.00%"
)

// A pass is where a rule sends requests.
type pass struct {
	at source.Pos
	// to is an upstream, a variable that holds one, or invalidBackend.
	to string
	// tls is the BackendTLSPolicy, and externalName the field of a Service, of the first backend that has one.
	tls          *policy
	externalName *kube.Node
	// connection is the value of the header Connection.
	connection string
	// remarks are the settings of the upstreams, and what is not known of them.
	remarks block
}

// A backend is one of a rule.
type backend struct {
	*gateway.BackendRef
	edge.Backend
	valid bool
	tls   *policy
}

// readBackends resolves those of a rule.
func (t *translator) readBackends(r *rule) *pass {
	p := &pass{at: cmp.Or(r.Node.Nearest("backendRefs"), r.Pos), connection: "$connection_upgrade"}
	var all []*backend
	for _, ref := range r.Backends {
		all = append(all, t.readBackend(r, ref, p))
	}
	agreed := t.agreeOnTLS(r, all, p)
	for _, b := range all {
		b.valid, p.tls = b.valid && agreed, cmp.Or(p.tls, b.tls)
		t.upstreams[t.upstreamOf(b)] = true // Also with a weight of 0: a snippet may pass to it.
		if b.Service != nil && b.Service.Get("spec", "type").String() == "ExternalName" && t.has(externalNames) {
			p.externalName = cmp.Or(p.externalName, b.Service.Get("spec", "externalName"))
		}
	}
	t.tuneUpstreams(slices.DeleteFunc(slices.Clone(all), func(b *backend) bool { return !b.valid || b.Weight == 0 }), p)
	if session := r.Node.Get("sessionPersistence"); session != nil && t.flag("nginx-plus") {
		p.remarks = append(p.remarks, edge.Setting(session.Pos, "session_persistence", "sha256:"+edge.Digest(session)))
	}
	if len(all) > 1 {
		t.split(r, all, p)
	} else if p.to = invalidBackend; len(all) == 1 {
		if p.at = all[0].Node.Nearest("name"); all[0].Weight > 0 {
			p.to = t.upstreamOf(all[0])
		}
	}
	return p
}

func (t *translator) upstreamOf(b *backend) string {
	if !b.valid {
		return invalidBackend
	}
	return t.Upstream(b.Backend)
}

// readBackend resolves one backend. A Service or a port that is missing is for other rules to report.
func (t *translator) readBackend(r *rule, ref *gateway.BackendRef, p *pass) *backend {
	b, o := &backend{BackendRef: ref}, r.Route.Object
	effect := fails(r.Rule)
	if r.mirrored != nil {
		effect = "the mirror gets no requests"
	} else if len(r.Backends) > 1 {
		effect = "its share of " + strings.TrimSuffix(effect, "get 500") + "gets 500"
	}
	switch {
	case ref.Kind == "InferencePool" && !r.Route.GRPC:
		p.remarks = append(p.remarks, edge.Unknown(ref.Node.Pos, "an InferencePool is not modelled", r.Node))
		return b
	case ref.Kind != "Service" || ref.Group != "" && ref.Group != "core":
		t.refuse(edge.Rejected, o, faultAt(ref.Node.Nearest("kind"), "the backend %q is of the kind %s, and %s takes only Services", ref.Name, ref.Kind, product), effect)
		return b
	case len(ref.Filters) > 0:
		f := faultAt(ref.Node.Nearest("filters"), "the backend %q has filters, which %s takes only on a rule", ref.Name, product)
		t.refuse(edge.Rejected, o, f.fixedBy("move them to the rule"), effect)
		return b
	case ref.Permit == gateway.Refused:
		return b
	}
	b.Backend, b.valid = t.Backend(ref.Node.Nearest("name"), ref.Namespace, ref.Name, ref.Port)
	if !b.valid {
		return b
	}
	tls, doubts := t.backendTLS(b.Backend)
	p.remarks = slices.Concat(p.remarks, unsure(ref.Ref), doubts)
	if tls != nil {
		p.remarks = append(p.remarks, tls.location...)
		if b.valid = !tls.refused; b.valid && tls.location == nil {
			b.tls = tls
		}
	}
	if f := t.serviceFault(b, r.Route.GRPC, tls != nil); f != nil {
		b.valid = false
		t.refuse(edge.Rejected, o, f, effect)
	}
	return b
}

// serviceFault says why the controller sends nothing to a port of a Service.
func (t *translator) serviceFault(b *backend, grpc, tls bool) *fault {
	if b.Service == nil {
		return nil
	}
	at, protocol := b.Node.Nearest("name"), b.Spec.Get("appProtocol")
	if b.Service.Get("spec", "type").String() == "ExternalName" {
		switch {
		case !t.has(externalNames):
			return faultAt(at, "%s is of the type ExternalName, which %s", name(b.Service), t.tooOld(externalNames))
		case b.Spec == nil:
			return faultAt(b.Node.Nearest("port"), "%s does not list the port %s, as %s asks even of an ExternalName", name(b.Service), b.BackendRef.Port, product)
		case t.param("dnsResolver") == nil && len(t.params) == 0 && len(t.Controller.Unseen) > 0:
			t.Assume(at, "the NginxProxy that the source does not show has a dnsResolver, which %s needs", name(b.Service))
		case t.param("dnsResolver") == nil:
			return faultAt(at, "%s is of the type ExternalName, and the Gateway's NginxProxy has no dnsResolver", name(b.Service)).fixedBy("give the NginxProxy a dnsResolver")
		}
	}
	switch websocket := protocol.String() == "kubernetes.io/ws" || protocol.String() == "kubernetes.io/wss"; {
	case protocol.String() == "kubernetes.io/h2c" && !grpc, websocket && grpc:
		return faultAt(at, "the port %s has the appProtocol %q, which %s does not speak for a route of this kind", b.Label(), protocol.Value, product).
			fixedBy("%s: remove the appProtocol", protocol.Pos)
	case protocol.String() == "kubernetes.io/wss" && !tls:
		return faultAt(at, "the port %s has the appProtocol %q and no BackendTLSPolicy", b.Label(), protocol.Value)
	}
	return nil
}

// agreeOnTLS reports whether the controller finds that the backends of a rule and of its mirrors have the same TLS.
// It overlooks those without a policy that come first, and takes two policies with the system's roots to differ.
func (t *translator) agreeOnTLS(r *rule, backends []*backend, p *pass) bool {
	backends = slices.Clone(backends)
	for _, f := range r.Filters {
		if f.Type == gateway.Mirror {
			backends = append(backends, t.readBackend(&rule{Rule: r.Rule, mirrored: f}, f.Backend, &pass{}))
		}
	}
	var first *policy
	for _, b := range backends {
		if first = cmp.Or(first, b.tls); first == b.tls {
			continue
		}
		validation := first.Get("spec", "validation")
		own := validation.Get("wellKnownCACertificates") == nil
		if b.tls != nil && own && edge.Digest(validation) == edge.Digest(b.tls.Get("spec", "validation")) {
			continue
		}
		f := faultAt(b.Node.Nearest("name"), "the backend %q does not share %s with the others of its rule", b.BackendRef.Name, name(first.Object))
		t.refuse(edge.Rejected, r.Route.Object, f.fixedBy("let one BackendTLSPolicy target them all"), product+" sends requests to none of them")
		p.remarks = append(p.remarks, edge.Unknown(f.at, "the backends differ in their TLS, so nginx answers 502 or lacks a file for its config", r.Node))
		return false
	}
	return true
}

// split deals out the requests of a rule by weight. Each share is rounded down, and the last backend gets the rest.
func (t *translator) split(r *rule, backends []*backend, p *pass) {
	var total float64
	for _, b := range backends {
		total += float64(b.Weight)
	}
	if p.to = invalidBackend; total == 0 {
		return
	}
	o := r.Route.Object
	if strings.Contains(o.Name(), ".") {
		f := faultAt(p.at, "%s names the variable of a split after its route, and the name %q has a dot", product, o.Name())
		t.refuse(edge.BrokenConfig, o, f.fixedBy("rename the route"), "nginx refuses the whole config of "+t.gw.ID())
		t.http = append(t.http, edge.Unknown(p.at, "nginx refuses the config, and serves what it had before", r.Node))
	}
	var shares block
	rest := 100.0
	for i, b := range backends {
		share := rest
		if i < len(backends)-1 {
			share = math.Floor(float64(b.Weight)*100/total*100) / 100
			rest -= share
		}
		if text := fmt.Sprintf("%.2f%%", share); text != noShare {
			shares = append(shares, edge.Line(b.Node.Nearest("weight"), text, t.upstreamOf(b)))
		}
	}
	if len(shares) == 1 {
		p.at, p.to = shares[0].Pos, shares[0].Word(0)
		return
	}
	p.to = variable("backend", o.ID(), strconv.Itoa(r.Index))
	t.declare(p.to, edge.Block(p.at, []string{"split_clients", "$request_id", p.to}, shares...))
}

// proxy gives what sends a request to the backends of a rule, with restore under the target that the client sent.
func (t *translator) proxy(r *rule, restore bool) (b block) {
	p, module, scheme := r.pass, "proxy", "http"
	if r.Route.GRPC {
		module, scheme, restore = "grpc", "grpc", false
		b = append(b, t.grpcErrorPages(p.to != invalidBackend)...)
	}
	if p.tls != nil {
		scheme += "s"
		b = append(b, t.verifyBackend(p.tls, module)...)
	}
	url := scheme + "://" + p.to
	if p.to == invalidBackend {
		url = scheme + "://" + t.derive(t.gw.Pos, "invalid", "$scheme", "default", invalidBackend)
	}
	if restore {
		url += "$request_uri"
	}
	return slices.Concat(b, t.requestHeaders(r, module), block{edge.Line(p.at, module+"_pass", url)}, responseHeaders(r), p.remarks)
}

// grpcErrors are the errors of nginx's own that a gRPC client is told of in its terms.
var grpcErrors = []struct{ message, code, statuses string }{
	{"deadline exceeded", "4", "408"},
	{"permission denied", "7", "403"},
	{"resource exhausted", "8", "413 414"},
	{"unimplemented", "12", "404"},
	{"internal error", "13", "400 405 415 426 497 501 500"},
	{"unavailable", "14", "429 502 503 504"},
	{"unauthenticated", "16", "401 495 496"},
}

// grpcErrorPages leaves 500 alone where that stands for the answer of the controller's own server.
func (t *translator) grpcErrorPages(with500 bool) (b block) {
	for _, e := range grpcErrors {
		statuses := slices.DeleteFunc(strings.Fields(e.statuses), func(status string) bool { return status == "500" && !with500 })
		b = append(b, edge.Line(t.gw.Pos, "error_page", append(statuses, "=", "@grpc_"+e.code)...))
	}
	return b
}

func (t *translator) grpcErrorLocations() (b block) {
	for _, e := range grpcErrors {
		b = append(b, edge.Block(t.gw.Pos, []string{"location", "@grpc_" + e.code},
			t.line("default_type", "application/grpc"), t.line("add_header", "content-type", "application/grpc"),
			t.line("add_header", "grpc-status", e.code), t.line("add_header", "grpc-message", e.message), t.line("return", "204")))
	}
	return b
}
