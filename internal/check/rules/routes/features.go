package routes

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// The prefixes of annotations.
const (
	communityPrefix = "nginx.ingress.kubernetes.io"
	f5Prefix        = "nginx.org"
	// oldPrefix is that of ingress-nginx until 0.9. Other controllers still read or write it.
	oldPrefix = "ingress.kubernetes.io"
)

// otherPrefixes are those of controllers that are not modelled.
var otherPrefixes = map[string]string{
	"traefik.ingress.kubernetes.io": "Traefik", "alb.ingress.kubernetes.io": "the AWS Load Balancer Controller",
	"appgw.ingress.kubernetes.io": "Azure's Application Gateway", "haproxy.org": "HAProxy", "konghq.com": "Kong",
}

// A stray is an annotation that is meant for some controller of Ingresses.
type stray struct {
	*kube.Node
	prefix, name string
	// feature is the zero value if the name is not a known one.
	feature
}

// readKey reports whether an annotation has the prefix of a controller, or one that is meant to be that.
func readKey(n *kube.Node) (stray, bool) {
	prefix, name, ok := strings.Cut(n.Key, "/")
	if !ok { // A dot stands for the slash.
		i := strings.LastIndexByte(n.Key, '.')
		prefix, name = n.Key[:max(i, 0)], n.Key[i+1:]
	}
	s := stray{Node: n, prefix: prefix, name: name, feature: featureOf(name)}
	switch {
	case prefix == communityPrefix || prefix == f5Prefix || otherPrefixes[prefix] != "":
		if !ok {
			s.prefix += "."
		}
		return s, true
	case prefix == "nginx.com":
		return s, false
	}
	isNear := strs.Mentions(prefix, "nginx", "ngnix") || prefix == oldPrefix || prefix == "kubernetes.io"
	return s, isNear && s.feature != feature{} || strs.Nearest(prefix, []string{communityPrefix}) != ""
}

// A feature is one job, as each way of routing spells it. A spelling is empty where there is none.
type feature struct {
	// community and f5 are the names of annotations.
	community, f5 string
	// server and gateway say what a VirtualServer and the Gateway API have for it.
	server, gateway string
	// harm is what comes of losing it, if it protects or reroutes.
	harm string
}

// The harms.
const (
	unauthenticated = "requests reach the backend without that authentication"
	unrestricted    = "clients from any address reach the backend"
	notRewritten    = "the backend gets the path as it was sent"
	notRedirected   = "requests are not redirected"
	wrongProtocol   = "the backend is spoken to in plain HTTP"
)

var features = []feature{
	{"auth-secret", "basic-auth-secret", "a basicAuth Policy", "an authentication filter or policy", unauthenticated},
	{"auth-type", "", "a basicAuth Policy", "an authentication filter or policy", ""},
	{"auth-realm", "basic-auth-realm", "a basicAuth Policy", "an authentication filter or policy", ""},
	{"auth-url", "", "an externalAuth Policy", "an ExternalAuth filter or a policy", unauthenticated},
	{"auth-tls-secret", "", "an ingressMTLS Policy", "the Gateway's tls.frontend", unauthenticated},
	{"allowlist-source-range", "", "an accessControl Policy", "", unrestricted},
	{"whitelist-source-range", "", "an accessControl Policy", "", unrestricted},
	{"denylist-source-range", "", "an accessControl Policy", "", unrestricted},
	{"rewrite-target", "rewrite-target", "rewritePath", "a URLRewrite filter", notRewritten},
	{"rewrite-target", "rewrites", "rewritePath", "a URLRewrite filter", notRewritten},
	{"use-regex", "path-regex", `a path that starts with "~"`, "a match of the type RegularExpression", ""},
	{"app-root", "app-root", "a redirect action", "a RequestRedirect filter", notRedirected},
	{"permanent-redirect", "", "a redirect action", "a RequestRedirect filter", notRedirected},
	{"temporal-redirect", "", "a redirect action", "a RequestRedirect filter", notRedirected},
	{"from-to-www-redirect", "", "a redirect action", "a RequestRedirect filter", notRedirected},
	{"ssl-redirect", "ssl-redirect", "tls.redirect", "a RequestRedirect filter on the HTTP listener", ""},
	{"force-ssl-redirect", "redirect-to-https", "tls.redirect", "a RequestRedirect filter on the HTTP listener", ""},
	{"canary", "", "splits or matches", "weights in backendRefs", "it claims the host and the path for all requests"},
	{"backend-protocol", "ssl-services", "tls in the upstream", "a BackendTLSPolicy or a GRPCRoute", wrongProtocol},
	{"backend-protocol", "grpc-services", "type: grpc in the upstream", "a GRPCRoute", wrongProtocol},
	{"ssl-passthrough", "", "a TransportServer", "a TLSRoute", ""},
	{"proxy-body-size", "client-max-body-size", "client-max-body-size in the upstream", "a policy such as ClientSettingsPolicy", ""},
	{"proxy-connect-timeout", "proxy-connect-timeout", "connect-timeout in the upstream", "timeouts in the rule, or a policy", ""},
	{"proxy-read-timeout", "proxy-read-timeout", "read-timeout in the upstream", "timeouts in the rule, or a policy", ""},
	{"proxy-send-timeout", "proxy-send-timeout", "send-timeout in the upstream", "timeouts in the rule, or a policy", ""},
	{"proxy-buffering", "proxy-buffering", "buffering in the upstream", "", ""},
	{"proxy-buffer-size", "proxy-buffer-size", "buffer-size in the upstream", "", ""},
	{"proxy-buffers-number", "proxy-buffers", "buffers in the upstream", "", ""},
	{"client-body-buffer-size", "client-body-buffer-size", "", "", ""},
	{"configuration-snippet", "location-snippets", "location-snippets", "a SnippetsFilter", ""},
	{"server-snippet", "server-snippets", "server-snippets", "a SnippetsFilter", ""},
	{"limit-rps", "limit-req-rate", "a rateLimit Policy", "a policy such as RateLimitPolicy", ""},
	{"load-balance", "lb-method", "lb-method in the upstream", "", ""},
	{"affinity", "sticky-cookie-services", "sessionCookie in the upstream", "sessionPersistence in the rule", ""},
	{"enable-cors", "", "a cors Policy", "a CORS filter", ""},
	{"upstream-vhost", "", "requestHeaders in a proxy action", "a URLRewrite filter with a hostname", ""},
	{"", "websocket-services", "", "", ""},
}

func featureOf(name string) feature {
	if i := slices.IndexFunc(features, func(f feature) bool { return f.community == name || f.f5 == name }); i >= 0 && name != "" {
		return features[i]
	}
	return feature{}
}

// annotation gives the name under which a controller of Ingresses has the feature.
func (f feature) annotation(product edge.Product) string {
	if product == edge.IngressNginx {
		return f.community
	}
	return f.f5
}
