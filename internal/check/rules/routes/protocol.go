package routes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

const secureService = `-- service.yaml --
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{name: https, port: 80, targetPort: 8443}]}
`

var routeBackendProtocol = &rule.Rule{
	ID:       "route-backend-protocol",
	Severity: finding.Warning,
	Doc: `A route speaks another protocol to its backend than the Service's port says that it takes.

A controller sends plain HTTP unless the route asks for TLS or gRPC, whatever the port's name or appProtocol is.
A backend that expects something else answers 400, or the client gets 502.

Set the route's protocol, or name the port that speaks HTTP.`,
	Bad:  nginxClass + secureService + shopIngress,
	Good: nginxClass + secureService + annotated(shopIngress, "backend-protocol: HTTPS"),
	Proxy: func(pass *rule.Pass, proxy *edge.Proxy) {
		if proxy.Controller.Product == edge.GatewayAPI { // Such implementations read appProtocol.
			return
		}
		type use struct {
			by      *kube.Object
			backend string
		}
		told, routes := map[use]bool{}, routesByLocation(proxy)
		for _, r := range proxy.Routes {
			for d := range syntax.Walk(r.Locations) {
				if d.Name != "proxy_pass" && d.Name != "grpc_pass" || routes[r.Locations[0]] != r {
					continue
				}
				to := model.ParseURL(d.Word(0))
				upstream, _, _ := strings.Cut(to.Authority, "$")
				if b := proxy.Backends[proxy.Config.BackendOf(upstream)]; b.Spec != nil && !told[use{r.Object, b.Label()}] {
					told[use{r.Object, b.Label()}] = true
					checkProtocol(pass, proxy.Controller.Product, r, b, cmp.Or(to.Scheme, "grpc"))
				}
			}
		}
	},
}

// protocolOf gives "http", "https" or "grpc" for a port of a Service, or "" if it does not tell.
func protocolOf(port *kube.Node) string {
	words := strings.Split(strings.ToLower(cmp.Or(port.Get("appProtocol"), port.Get("name")).String()), "-")
	switch {
	case slices.Contains(words, "https"):
		return "https"
	case words[0] == "grpc" && !slices.Contains(words, "web") && !slices.Contains(words, "gateway") && !slices.Contains(words, "http"):
		return "grpc"
	case words[0] == "http" && len(words) == 1:
		return "http"
	}
	return ""
}

// spoken names each scheme of a pass.
var spoken = map[string]string{"http": "plain HTTP", "https": "HTTPS", "grpc": "gRPC without TLS", "grpcs": "gRPC with TLS"}

// protocolFixes says how each controller is told to speak a protocol.
var protocolFixes = map[edge.Product]string{
	edge.IngressNginx:  "set nginx.ingress.kubernetes.io/backend-protocol to match",
	edge.NginxIngress:  "set nginx.org/ssl-services or nginx.org/grpc-services, or the upstream's tls or type, to match",
	edge.GatewayFabric: "use a BackendTLSPolicy for HTTPS, and a GRPCRoute for gRPC",
}

func checkProtocol(pass *rule.Pass, product edge.Product, r *edge.Route, b edge.Backend, scheme string) {
	takes := protocolOf(b.Spec)
	mismatch := scheme == "http" && (takes == "https" || takes == "grpc") || scheme == "https" && takes == "http" || scheme == "grpc" && takes == "https"
	target := func(port *kube.Node) string { return cmp.Or(port.Get("targetPort"), port.Get("port")).String() }
	// Several ports that lead to one port of the pods cannot all tell its protocol.
	if !mismatch || slices.ContainsFunc(b.Service.Get("spec", "ports").Items(), func(p *kube.Node) bool { return p != b.Spec && target(p) == target(b.Spec) }) ||
		scheme == "https" && strings.HasSuffix(target(b.Spec), "443") || takes == "https" && slices.Contains([]string{"80", "8080", "http"}, target(b.Spec)) {
		return
	}
	at := portField(r, b)
	for _, n := range r.Object.Get("metadata", "annotations").Fields() {
		if strings.HasSuffix(n.Key, "/ssl-passthrough") {
			return
		} else if strs.HasAnySuffix(n.Key, "/backend-protocol", "/ssl-services", "/grpc-services") {
			at = n.Pos
		}
	}
	label := cmp.Or(b.Spec.Get("appProtocol"), b.Spec.Get("name"))
	pass.Report(at, "%s speaks %s to the port %s of the Service %s, whose %s is %q: a backend that expects that fails each request",
		r.Object.ID(), spoken[scheme], b.Port, b.Name, label.Key, label.Value).In(r.Object).Fix("%s, or name another port", protocolFixes[product])
}

// portField gives the first place at which a route's object names the port of a backend.
func portField(r *edge.Route, b edge.Backend) source.Pos {
	var found *kube.Node
	r.Object.Get("spec").Walk(func(n *kube.Node) {
		if port := n.Get("port"); found == nil && port != nil && cmp.Or(n.Get("service"), n.Get("name")).String() == b.Name {
			found = cmp.Or(port.Get("number"), port.Get("name"), port)
		}
	})
	return cmp.Or(found.At(), r.Pos)
}
