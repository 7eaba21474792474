package ingressnginx_test

import (
	"fmt"
	"strings"
	"testing"
)

const host = "shop.example"

// The rows of this package's tables are read from the controller's source, and not recorded.
var faults = []struct {
	name  string
	setup setup
	// want is the severity and rule of the one finding, or is empty for none.
	want, says string
}{
	{"a plain Ingress has none", one("proxy-body-size", "0", "tls", "tls"), "", ""},
	{"a unit on a timeout", one("proxy-read-timeout", "300s"), "error invalid-annotation", `"300s", but must be a whole number with no unit; the controller drops it and uses 60`},
	{"the default may be the ConfigMap's", one("proxy-read-timeout", "300s").keys(`proxy-read-timeout: "90"`), "error invalid-annotation", "uses 90"},
	{"a bad value that asks for the default", one("ssl-redirect", "yes"), "warning invalid-annotation", "uses true"},
	{"a Kubernetes size", one("proxy-body-size", "8Mi"), "error invalid-annotation", "uses 1m"},
	{"and before validation", one("proxy-body-size", "8Mi").at("1.11.5"), "error invalid-annotation", "nginx's own default"},
	{"a variable in a redirect", one("permanent-redirect", "https://a.example$request_uri"), "error invalid-annotation", "ignores all of Ingress shop/web"},
	{"which an install that is not shown may be from before", one("permanent-redirect", "https://a.example$request_uri").hidden(), "warning invalid-annotation", "older than 1.12"},
	{"was fine before validation", one("permanent-redirect", "https://a.example$request_uri").at("1.11.5"), "", ""},
	{"and is without it", one("permanent-redirect", "https://a.example$request_uri").args(`enable-annotation-validation: "false"`), "", ""},
	{"the webhook refuses what would be dropped", one("limit-rps", "1.5").admitted(), "error invalid-annotation", "webhook refuses"},
	{"a bad list", one("whitelist-source-range", "10.0.0.0/33"), "error invalid-annotation", "answers 503"},
	{"an origin with a slash", one("enable-cors", "true", "cors-allow-origin", "https://a.example/"), "error invalid-annotation", "allows every origin"},
	{"a value that turns authentication off", one("auth-url", "http://a.example", "auth-always-set-cookie", "yes"), "error invalid-annotation", "no request is authenticated"},
	{"a CA without a namespace", one("auth-tls-secret", "ca"), "error invalid-annotation", "answers 403"},
	{"a key pair is no CA", one("auth-tls-secret", "shop/ca").and(secret("ca", "tls.crt: a, tls.key: b")), "error invalid-annotation", "no certificate is verified"},
	{"a placeholder is no fault", one("whitelist-source-range", "${LAN}"), "", ""},

	{"a typo", one("rewrite-taget", "/"), "error unknown-annotation", `did you mean "rewrite-target"`},
	{"a made-up name", one("websocket-services", "web"), "warning unknown-annotation", "ignores it"},
	{"a key of the ConfigMap", one("hsts", "false"), "warning unknown-annotation", "key of the controller's ConfigMap"},
	{"one that came later", one("relative-redirects", "true").at("1.12.3"), "error unknown-annotation", "came with 1.13"},
	{"one that is gone", one("global-rate-limit", "5"), "error unknown-annotation", "removed in 1.12"},
	{"a group without its switch is one finding", one("cors-max-age", "5", "cors-allow-origin", "null"), "warning ineffective-annotation", "has no enable-cors"},
	{"a switch that is off is meant", one("enable-cors", "false", "cors-max-age", "5"), "", ""},
	{"passthrough without its flag", one("ssl-passthrough", "true"), "warning ineffective-annotation", "--enable-ssl-passthrough"},
	{"another prefix", one("use-regex", "true").args("annotations-prefix: edge.example"), "warning ineffective-annotation", "edge.example/"},

	{"a misspelt key", one().keys(`use-forwarded-header: "true"`), "error unknown-controller-setting", `"use-forwarded-headers"`},
	{"a key of nginx", one().keys(`client-max-body-size: 8m`), "warning unknown-controller-setting", `"proxy-body-size"`},
	{"keys ignore case", one().keys(`HSTS: "false"`), "", ""},
	{"a unit in a key", one().keys(`keep-alive: 10s`), "error invalid-controller-setting", "uses 75"},
	{"headers that are not there", one().keys(`add-headers: edge/none`), "error invalid-controller-setting", "no header is set"},

	{"a snippet above the risk level", one("configuration-snippet", "return 204;"), "error refused-snippet", "annotations-risk-level is High"},
	{"a snippet without the switch", one("server-snippet", "return 204;").at("1.11.5"), "error refused-snippet", "served without it"},
	{"settings that are not shown may allow it", one("server-snippet", "return 204;").hidden(), "warning refused-snippet", "does not show"},
	{"a blocked word", one("server-snippet", "return 204;").keys(snippetsOn + ", annotation-value-word-blocklist: return"), "error refused-snippet", `"return"`},
	{"a snippet repeats a directive", one("configuration-snippet", "proxy_read_timeout 5s;").keys(snippetsOn), "error broken-controller-config", "proxy_read_timeout"},
	{"a server snippet may set it", one("server-snippet", "proxy_read_timeout 5s; proxy_buffering on;").keys(snippetsOn), "", ""},
	{"so may the http snippet", one().keys(`http-snippet: "proxy_buffering on;"`), "", ""},
	{"an old webhook tests the config", one("configuration-snippet", "proxy_buffering on;").keys(snippetsOn).at("1.12.0").admitted(), "error broken-controller-config", "webhook refuses"},
	{"root is compiled out", one("server-snippet", "location /a { root /srv; }").keys(snippetsOn), "error broken-controller-config", `without "root"`},
	{"two spellings of a prefix", many(ing("a", host, "/a/", "age", "1"), ing("b", host, "/a", "age", "2")), "error broken-controller-config", "/a/"},

	{"the older wins", many(ing("a", host, "/>a", "age", "1"), ing("b", host, "/>b", "age", "2")), "error route-conflict", `"/" of the host "shop.example" is also claimed by Ingress shop/a, which is older`},
	{"a twin loses nothing", many(ing("a", host, "/"), ing("b", host, "/")), "warning route-conflict", "created first"},
	{"the webhook refuses the second", many(ing("a", host, "/>a"), ing("b", host, "/>b")).admitted(), "error route-conflict", "webhook refuses"},
	{"a strict path", many(ing("a", host, "/a~b")).admitted(), "error rejected-route", "strict-validate-path-type"},
	{"a dot was not strict enough", many(ing("a", host, "/a.b")).admitted().at("1.13.1"), "error rejected-route", `"/a.b"`},
	{"but is on the branch before", many(ing("a", host, "/a.b")).admitted().at("1.12.6"), "", ""},
	{"a canary of another path", many(ing("a", host, "/"), ing("b", host, "/b>b", "canary", "true")), "error orphan-canary", `"/b"`},
	{"a second canary", many(ing("a", host, "/"), ing("b", host, "/>b", "canary", "true", "age", "1"), ing("c", host, "/>c", "canary", "true", "age", "2")), "error route-conflict", "shop/b"},
	{"a canary's own annotation", many(ing("a", host, "/"), ing("b", host, "/>b", "canary", "true", "proxy-body-size", "8m")), "warning ineffective-annotation", "its primary"},
	{"a missing capture", many(ing("a", host, "/v1/(.*)", "rewrite-target", "/$2")), "error rewrite-target-capture", "$2"},
	{"a target that keeps nothing", many(ing("a", host, "/api(/|$)(.*)", "rewrite-target", "/")), "warning rewrite-target-capture", "uses no group"},
	{"a broken regex is one finding", many(ing("a", host, "/(a", "rewrite-target", "/a.html")), "error broken-controller-config", "(a"},
	{"a webhook that may be there", many(ing("a", host, "/a.*", "use-regex", "true")).hidden(), "warning rejected-route", "if it is installed"},
	{"an alias that is a host", many(ing("a", host, "/", "server-alias", "b.example"), ing("b", "b.example", "/")), "warning route-conflict", "Ingress shop/b"},
	{"a typo in a snippet is one finding", one("configuration-snippet", "proxy_set_heder A b;").keys(snippetsOn), "error broken-controller-config", "proxy_set_header"},
	{"a module that the image lacks", one("configuration-snippet", "echo hello;").keys(snippetsOn), "error broken-controller-config", `without "echo"`},
	{"a regex without use-regex", many(ing("a", host, "/v1/.*")), "error misread-route-path", "no use-regex"},
	{"a regex spreads", many(ing("a", host, "/a.*", "use-regex", "true"), ing("b", host, "/cart")), "warning misread-route-path", `"/cart" of Ingress shop/b`},
	{"and a root does not mind", many(ing("a", host, "/a.*", "use-regex", "true"), ing("b", host, "/")), "", ""},
}

func TestFaults(t *testing.T) {
	for _, row := range faults {
		t.Run(row.name, func(t *testing.T) {
			found := row.setup.translate(t).Faults
			if row.want == "" && len(found) == 0 {
				return
			}
			if len(found) != 1 || fmt.Sprint(found[0].Severity, " ", found[0].Rule) != row.want || !strings.Contains(found[0].Message, row.says) || found[0].Line == 0 {
				t.Errorf("got %+v\nwant one %q that says %q", found, row.want, row.says)
			}
		})
	}
}
