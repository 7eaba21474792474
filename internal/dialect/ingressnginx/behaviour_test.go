package ingressnginx_test

import (
	"fmt"
	"testing"

	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
)

const (
	plain  = `url: "http://shop.example/a"`
	secure = `url: "https://shop.example/a"`
	// unknown stands for the outcome of a request that is not decided.
	unknown = ""
	served  = `backend: "shop/web:80"`
)

var (
	twoSizes    = many(ing("a", host, "/x", "proxy-body-size", "8m"), ing("b", host, "/y"))
	weighted    = many(ing("a", host, "/"), ing("b", host, "/>next", "canary", "true", "canary-weight", "2", "canary-weight-total", "3"))
	openProxies = one().keys(`use-forwarded-headers: "true", proxy-real-ip-cidr: "${LAN}"`)
	sticky      = one("affinity", "cookie", "session-cookie-name", "route")
	through     = one("ssl-passthrough", "true").args(`enable-ssl-passthrough: "true"`)
)

var behaviours = []struct {
	name             string
	setup            setup
	request, outcome string
}{
	{"HSTS was shorter", one().at("1.9.4"), secure, `responseHeaders: {Strict-Transport-Security: "max-age=15724800; includeSubDomains"}`},
	{"www had no port", one("from-to-www-redirect", "true").at("1.11.8"), `url: "http://www.shop.example/a/"`, `redirect: "http://shop.example/a"`},
	{"the forwarded host was not kept", one().at("1.12.8"), plain + ", headers: {X-Forwarded-Host: a}", "upstreamHeaders: {X-Original-Forwarded-Host: null}"},
	{"a query in a target worked", one("rewrite-target", "/b?c=d").at("1.10.6"), plain, `upstreamURI: "/b?c=d"`},
	{"a refused snippet was left out", one("configuration-snippet", "return 204;").at("1.11.8"), plain, served},
	{"an old webhook keeps the config whole", one("configuration-snippet", "bogus;").keys(snippetsOn).at("1.11.4").admitted(), plain, "status: 404"},
	{"a prefix is changed by its flag", one("permanent-redirect", "/b").args("annotations-prefix: edge.example"), plain, served},
	{"the port of the pod shows", one().args(`http-port: "8080"`), plain, `upstreamHeaders: {X-Forwarded-Port: "8080"}`},
	{"a load balancer adds the PROXY protocol", one("allowlist-source-range", "192.0.2.1").keys(`use-proxy-protocol: "true"`), plain, "upstreamHeaders: {X-Real-IP: 192.0.2.1}"},
	{"a timeout is a setting", one("proxy-read-timeout", "90"), plain, "settings: {proxy_read_timeout: 90s, proxy_connect_timeout: 5s}"},
	{"a server snippet does not reach it", one("server-snippet", "proxy_read_timeout 9s;").keys(snippetsOn), plain, "settings: {proxy_read_timeout: 60s}"},
	{"nor does the controller reach a snippet's location", one("server-snippet", "location /a { proxy_pass http://192.0.2.7; }").keys(snippetsOn), plain,
		"settings: {proxy_connect_timeout: 60s}, upstreamHeaders: {X-Real-IP: null}"},
	{"headers-more has the last word on HSTS", one("configuration-snippet", `more_set_headers "Strict-Transport-Security: max-age=5";`).keys(snippetsOn), secure,
		"responseHeaders: {Strict-Transport-Security: max-age=5}"},
	{"affinity is a setting", sticky, plain, "settings: {session_affinity: cookie route}"},
	{"a slash is added also where the Service is missing", many(ing("a", host, "/a/>gone"), "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}}"), plain, "status: 301"},
	{"an unclaimed path is not found behind CORS and a list", many(ing("a", host, "/x", "enable-cors", "true", "denylist-source-range", "10.0.0.1")),
		plain + ", method: PUT", `status: 404, responseHeaders: {Access-Control-Allow-Origin: "*"}`},
	{"a total below 100 is 100", weighted, plain, served},
	{"the heaviest share is the backend", many(ing("a", host, "/"), ing("b", host, "/>next", "canary", "true", "canary-weight", "60")), plain, `backend: "shop/next:80"`},
	{"gRPC gets the headers", one("backend-protocol", "GRPC"), plain, "upstreamHeaders: {X-Real-IP: 192.0.2.1}, settings: {grpc_connect_timeout: 5s}"},
	{"FastCGI gets parameters", one("backend-protocol", "FCGI"), plain, "upstreamParams: {SCRIPT_NAME: /a}"},
	{"a client needs a certificate", one("auth-tls-secret", "shop/ca"), secure, "status: 400"},
	{"and is known by it", one("auth-tls-secret", "shop/ca"), secure + ", given: {clientCertificate: valid}", "upstreamHeaders: {ssl-client-verify: SUCCESS}"},
	{"a rate limit has its status", one("limit-rps", "1").keys(`limit-req-status-code: "429"`), plain + ", given: {failure: 429}", "status: 429"},
	{"a host has its Secret", one("tls", "tls"), secure, "settings: {ssl_certificate: /etc/secrets/shop_tls}"},
	{"unless that does not cover it", one("tls", "tls").args("default-ssl-certificate: edge/all").
		and("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c, namespace: shop}, spec: {secretName: tls, dnsNames: [a.example]}}"),
		secure, "settings: {ssl_certificate: /etc/secrets/edge_all}"},

	{"a path that two undated Ingresses claim", many(ing("a", host, "/a>a"), ing("b", host, "/a>b")), plain, unknown},
	{"but not their other paths", many(ing("a", host, "/a /b>a"), ing("b", host, "/b>b")), plain, served},
	{"unless the webhook refuses either", many(ing("a", host, "/a /b>a"), ing("b", host, "/b>b")).admitted(), plain, unknown},
	{"a root that either may lend a list", many(ing("a", host, "/x", "allowlist-source-range", "10.0.0.1"), ing("b", host, "/y")), plain, unknown},
	{"a size does not matter without a body", twoSizes, plain, "status: 404"},
	{"but does with one", twoSizes, plain + ", method: POST, bodySize: 2000000", unknown},
	{"two server snippets", many(ing("a", host, "/a", "server-snippet", "return 204;"), ing("b", host, "/b", "server-snippet", "return 410;")).keys(snippetsOn), plain, unknown},
	{"ModSecurity", one("enable-modsecurity", "true"), plain, unknown},
	{"but not where it is off", one("enable-modsecurity", "false").keys(`enable-modsecurity: "true"`), plain, served},
	{"Lua", one("configuration-snippet", "access_by_lua_block { ngx.exit(403) }").keys(snippetsOn), plain, unknown},
	{"TLS that is passed through", through, secure, unknown},
	{"but not plain HTTP beside it", through, plain, served},
	{"a placeholder", one("allowlist-source-range", "${LAN}"), plain, unknown},
	{"one in a timeout is a setting", one("proxy-read-timeout", "${WAIT}"), plain, served},
	{"one in a size concerns only bodies", one("proxy-body-size", "${SIZE}"), plain, served},
	{"however large", one("proxy-body-size", "${SIZE}"), plain + ", method: POST, bodySize: 2000000", unknown},
	{"one among the trusted proxies does not concern a client", openProxies, plain, served},
	{"but a proxy", openProxies, plain + ", headers: {X-Forwarded-For: 203.0.113.9}", unknown},
	{"a name of a later release", one("brand-new", "true").at("1.16.0"), plain, unknown},
	{"the cookie of affinity is a matter of chance", sticky, plain, "varying: {responseHeaders.Set-Cookie: \"route=${request_id}\"}"},
	{"and is given once", sticky, plain + ", headers: {Cookie: route=1}", "responseHeaders: {Set-Cookie: null}"},
}

func TestAuthenticationOnTheRequestsOwnHost(t *testing.T) {
	p := one("auth-url", "https://$host/oauth2/auth", "auth-signin", "https://$host/oauth2/start?rd=$escaped_request_uri").translate(t)
	cases := `- {request: {url: "https://shop.example/a?b"}, expect: {` + served + `}}
- {request: {url: "https://shop.example/a?b", given: {authStatus: 401}}, expect: {status: 302, redirect: "https://shop.example/oauth2/start?rd=%2Fa%3Fb"}}`
	edgetest.Holds(t, p, cases)
	edgetest.HoldsOnNginx(t, p, cases)
}

func TestAnyTargetIsEscapedButNotByNginx(t *testing.T) {
	p := one("auth-url", "http://a.example/", "auth-signin", "http://a.example/in").translate(t)
	cases := `- {request: {url: "http://shop.example/a%20b,@+;", given: {authStatus: 401}}, expect: {redirect: "http://a.example/in?rd=http://shop.example%2Fa%2520b,@%2B%3B"}}`
	edgetest.Holds(t, p, cases)
	nginx, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	if r := edgetest.Run(t, p, cases, nginx)[0]; r.Verdict != contract.Unknown {
		t.Errorf("against nginx the case is a %s", r.Verdict)
	}
}

func TestBehaviours(t *testing.T) {
	for _, row := range behaviours {
		t.Run(row.name, func(t *testing.T) {
			p := row.setup.translate(t)
			if row.outcome != unknown {
				edgetest.Holds(t, p, fmt.Sprintf("- {request: {%s}, expect: {%s}}", row.request, row.outcome))
			} else if r := edgetest.Run(t, p, fmt.Sprintf("- {request: {%s}}", row.request), nil)[0]; len(r.Unknown) == 0 || p.Broken() {
				t.Errorf("it is decided, or the config is broken: %v", p.Findings)
			}
		})
	}
}
