package ingressnginx

import (
	"regexp"
	"strings"
)

// A risk is how much harm the controller thinks that an annotation can do.
type risk int

const (
	low risk = iota
	medium
	high
	critical
)

var riskNames = []string{"Low", "Medium", "High", "Critical"}

// A fate is what follows from a bad value.
type fate int

const (
	// defaulted leaves the annotation out.
	defaulted fate = iota
	// dropped leaves the whole Ingress out, where annotations are validated.
	dropped
	// denied makes all the locations of the Ingress answer 503.
	denied
	// voided leaves out the annotation that this one needs, too.
	voided
)

// An annotation is what the controller knows of a name.
type annotation struct {
	form form
	risk risk
	fate fate
	// needs is the annotation without which this one does nothing.
	needs string
	span
}

// annotationTable gathers rows of names that are alike.
type annotationTable map[string]annotation

func (a annotationTable) add(names string, f form, r risk, bad fate) {
	for name := range strings.FieldsSeq(names) {
		a[name] = annotation{form: f, risk: r, fate: bad}
	}
}

// group makes every name with a prefix need another.
func (a annotationTable) group(prefix, needs string) {
	for name, row := range a {
		if strings.HasPrefix(name, prefix) && name != needs {
			row.needs = needs
			a[name] = row
		}
	}
}

func (a annotationTable) limit(names string, s span) {
	for name := range strings.FieldsSeq(names) {
		row := a[name]
		row.span = s
		a[name] = row
	}
}

// annotationsOf gives every annotation of any release, with the forms of one.
func annotationsOf(r release) annotationTable {
	a := annotationTable{}
	a.addRouting(r)
	a.addAccess()
	a.addBackend(r)
	a.add("configuration-snippet server-snippet stream-snippet auth-snippet modsecurity-snippet", anything, critical, defaulted)
	a.add("enable-access-log enable-rewrite-log enable-opentelemetry opentelemetry-trust-incoming-span", boolean, low, defaulted)
	a.add("enable-opentracing opentracing-trust-incoming-span", boolean, low, defaulted)
	a.add("opentelemetry-operation-name", spaced("made of letters, digits, dashes and underscores", `[-\w]*`), medium, dropped)

	for _, g := range [][2]string{
		{"auth-", "auth-url"}, {"auth-tls-", "auth-tls-secret"}, {"auth-secret", "auth-type"}, {"auth-realm", "auth-type"},
		{"auth-signin-", "auth-signin"}, {"auth-type", ""}, {"auth-tls-secret", ""},
		{"canary-", "canary"}, {"canary-by-header-", "canary-by-header"}, {"cors-", "enable-cors"}, {"mirror-", "mirror-target"},
		{"proxy-ssl-", "proxy-ssl-secret"}, {"session-cookie-", "affinity"}, {"affinity-mode", "affinity"},
		{"permanent-redirect-", "permanent-redirect"}, {"temporal-redirect-", "temporal-redirect"},
		{"x-forwarded-prefix", "rewrite-target"}, {"opentelemetry-operation-name", "enable-opentelemetry"},
	} {
		a.group(g[0], g[1])
	}
	a.limit("enable-opentracing opentracing-trust-incoming-span", span{until: 10})
	a.limit("global-rate-limit global-rate-limit-window global-rate-limit-key global-rate-limit-ignored-cidrs", span{until: 12})
	a.limit("custom-headers", span{since: 11})
	a.limit("temporal-redirect-code", span{since: 12})
	a.limit("proxy-busy-buffers-size relative-redirects", span{since: 13})
	return a
}

// urlChars gives the characters of a URL without variables.
func urlChars(r release) string { return plainChars + "?&=" + choose(r.has(commaInURLs), ",", "") }

func plainURL(r release) form {
	return spaced("made of letters, digits and -._~/:?&=, with no variables", `[`+urlChars(r)+`]*`)
}

func (a annotationTable) addRouting(r release) {
	a.add("server-alias", serverName.listed("host names, with commas between them"), high, dropped)
	a.add("rewrite-target app-root", pathText, medium, defaulted)
	a.add("use-regex ssl-redirect use-port-in-redirects", boolean, low, defaulted)
	a.add("force-ssl-redirect preserve-trailing-slash", boolean, medium, defaulted)
	a.add("from-to-www-redirect relative-redirects ssl-passthrough http2-push-preload", boolean, low, dropped)
	a.add("permanent-redirect temporal-redirect", matching("a URL of letters, digits and -._~/:?&=, with no variables", `[`+urlChars(r)+`]*`), medium, dropped)
	a.add("permanent-redirect-code temporal-redirect-code", integer, low, dropped)
	a.add("default-backend", dnsLabel, low, dropped)
	a.add("custom-http-errors", spaced("statuses from 400 to 599, with commas between them", `([4,5]\d\d,?)*`), low, dropped)
	a.add("disable-proxy-intercept-errors", boolean, low, defaulted)
	a.add("custom-headers", plainText, medium, defaulted)
	a.add("ssl-ciphers", spaced("an OpenSSL cipher list", `([-\w!:+]|@STRENGTH|@SECLEVEL=[0-5])*`), low, dropped)
	a.add("ssl-prefer-server-ciphers", boolean, low, defaulted)

	a.add("canary", boolean, low, defaulted)
	a.add("canary-weight canary-weight-total", integer, low, defaulted)
	a.add("canary-by-header canary-by-header-value canary-by-cookie", plainText, medium, defaulted)
	a.add("canary-by-header-pattern", matching("a regex with no spaces, commas or quotes", `[`+regexChars+`]*`), medium, defaulted)

	a.add("enable-cors cors-allow-credentials", boolean, low, defaulted)
	a.add("cors-max-age", integer, low, defaulted)
	a.add("cors-allow-origin", spaced("* or origins such as https://app.example, with no path or final slash",
		`((`+originScheme(r)+`)?(\*\.)?[-A-Za-z0-9.]*(:\d+)?,?)+|\*`), medium, defaulted)
	a.add("cors-allow-headers", headerList.always(), medium, defaulted)
	lineEnd := choose(r.has(noLineBreaks), "", `\s?`)
	a.add("cors-allow-methods", spaced("methods, with commas between them", `([A-Za-z]+,?`+lineEnd+`)+`).always(), medium, defaulted)
	a.add("cors-expose-headers", spaced("header names, with commas between them", `(([-\w]+|\*),?`+lineEnd+`)+`).always(), medium, defaulted)

	a.add("mirror-target mirror-host", serverName, high, defaulted)
	a.add("mirror-request-body", onOff.always(), low, defaulted)
}

func originScheme(r release) string { return choose(r.has(anyOriginScheme), `[a-z]+://`, `https?://`) }

func (a annotationTable) addAccess() {
	a.add("allowlist-source-range whitelist-source-range denylist-source-range", networks, medium, denied)
	a.add("satisfy", oneOf("any", "all").always(), low, defaulted)

	a.add("auth-type", matching("basic or digest", `.*(basic|digest).*`), low, dropped)
	a.add("auth-secret", plainText, medium, denied)
	a.add("auth-secret-type", matching("auth-file or auth-map", `.*auth-(file|map).*`), low, dropped)
	a.add("auth-realm", plainText, medium, dropped)

	a.add("auth-url", urlPattern, high, dropped)
	a.add("auth-signin", urlPattern, high, defaulted)
	a.add("auth-method", httpMethod, low, denied)
	a.add("auth-response-headers", matching(headerList.wants, ` *[-\w]* *(, *[-\w]* *)*`).always(), medium, denied)
	a.add("auth-proxy-set-headers", plainText, medium, defaulted)
	a.add("auth-cache-key", variables, medium, defaulted)
	a.add("auth-cache-duration", spaced("statuses and times, as in 200 202 10m, 401 5m", `[`+plainChars+`,]*`), medium, voided)
	a.add("auth-always-set-cookie", boolean, low, voided)
	a.add("auth-keepalive auth-keepalive-requests auth-keepalive-timeout", integer, low, defaulted)
	a.add("auth-keepalive-share-vars enable-global-auth", boolean, low, defaulted)

	a.add("auth-tls-secret", plainText, medium, dropped)
	a.add("auth-tls-verify-client", oneOf("on", "off", "optional", "optional_no_ca").always(), medium, defaulted)
	a.add("auth-tls-verify-depth", integer, low, defaulted)
	a.add("auth-tls-error-page", spaced("a URL with no query, or a named location", `@[-\w]+|((https?://)?[-A-Za-z0-9.]+(:\d+)?)?(/[-\w.]+)*/?`), high, dropped)
	a.add("auth-tls-pass-certificate-to-upstream", boolean, low, dropped)
	a.add("auth-tls-match-cn", form{wants: "CN= and a regex", fits: func(s string) bool {
		_, err := regexp.Compile(s)
		return err == nil && strings.HasPrefix(s, "CN=")
	}}, high, dropped)

	a.add("limit-rps limit-rpm limit-connections", integer, low, dropped)
	a.add("limit-rate limit-rate-after limit-burst-multiplier global-rate-limit", integer, low, defaulted)
	a.add("limit-allowlist limit-whitelist", networks, low, dropped)
	a.add("global-rate-limit-window", matching("a duration such as 1m", `([\d.]+(ns|us|ms|s|m|h))+`).always(), low, denied)
	a.add("global-rate-limit-key", variables, high, defaulted)
	a.add("global-rate-limit-ignored-cidrs", networks, medium, defaulted)

	a.add("enable-modsecurity enable-owasp-core-rules", boolean, low, defaulted)
	a.add("modsecurity-transaction-id", variables, high, defaulted)
}

func (a annotationTable) addBackend(r release) {
	a.add("auth-signin-redirect-param", plainURL(r), medium, defaulted)
	a.add("auth-request-redirect", plainURL(r), medium, voided)

	a.add("backend-protocol", oneOf("http", "https", "auto_http", "grpc", "grpcs", "fcgi").anyCase(), low, defaulted)
	a.add("upstream-vhost", serverName, low, dropped)
	a.add("x-forwarded-prefix", spaced(pathText.wants, `[`+plainChars+`$]*`), medium, dropped)
	a.add("connection-proxy-header", oneOf("close", "keep-alive"), low, dropped)
	a.add("fastcgi-index", spaced("a file name", `[-\w.]+`), medium, dropped)
	a.add("fastcgi-params-configmap", plainText, medium, dropped)

	a.add("proxy-connect-timeout proxy-send-timeout proxy-read-timeout proxy-next-upstream-timeout proxy-next-upstream-tries proxy-buffers-number", integer, low, defaulted)
	a.add("proxy-buffer-size proxy-busy-buffers-size proxy-max-temp-file-size", size, low, defaulted)
	a.add("proxy-body-size", size, medium, defaulted)
	a.add("client-body-buffer-size", size, low, dropped)
	a.add("proxy-buffering proxy-request-buffering", onOff, low, defaulted)
	a.add("proxy-http-version", oneOf("1.0", "1.1"), low, defaulted)
	a.add("proxy-cookie-path proxy-redirect-from proxy-redirect-to", plainURL(r), medium, defaulted)
	twoDomains := matching("off, or two domains", `off|[`+plainChars+`]+[ \t]+[`+plainChars+`]+`)
	a.add("proxy-cookie-domain", choose(r.has(cookieDomainSet), twoDomains, plainText), medium, defaulted)
	a.add("proxy-next-upstream", matching("conditions of proxy_next_upstream, with spaces between them",
		`((error|timeout|invalid_header|http_(50[0234]|40[34]|429)|non_idempotent|off) ?)+`), medium, defaulted)

	a.add("proxy-ssl-secret", plainText, medium, dropped)
	a.add("proxy-ssl-ciphers", spaced("an OpenSSL cipher list", `[-\w+:!]*`), medium, defaulted)
	a.add("proxy-ssl-protocols", spaced("TLSv1.2, TLSv1.3 or both", choose(r.has(modernProxyTLS), `(TLSv1\.[23])*`, `(SSLv[23]|TLSv1(\.[123])?)*`)).always(), low, defaulted)
	a.add("proxy-ssl-name", serverName, high, defaulted)
	a.add("proxy-ssl-verify proxy-ssl-server-name", onOff.always(), low, defaulted)
	a.add("proxy-ssl-verify-depth", integer, low, defaulted)

	a.add("service-upstream", boolean, low, defaulted)
	a.add("load-balance", oneOf("round_robin", "ewma", "chash", "chashsubset", "sticky_balanced", "sticky_persistent"), low, dropped)
	a.add("upstream-hash-by", variables, high, dropped)
	a.add("upstream-hash-by-subset", boolean, low, dropped)
	a.add("upstream-hash-by-subset-size", integer, low, dropped)
	a.add("affinity", oneOf("cookie").always(), low, defaulted)
	a.add("affinity-mode", oneOf("balanced", "persistent"), medium, defaulted)
	a.add("affinity-canary-behavior", oneOf("sticky", "legacy"), low, defaulted)
	a.add("session-cookie-name session-cookie-domain", plainText, medium, defaulted)
	a.add("session-cookie-path", plainURL(r), medium, defaulted)
	a.add("session-cookie-expires session-cookie-max-age", matching("a number of seconds", `0.*|.*[1-9]\d*`).always(), medium, defaulted)
	a.add("session-cookie-samesite", oneOf("none", "lax", "strict").anyCase(), low, defaulted)
	a.add("session-cookie-secure session-cookie-conditional-samesite-none session-cookie-change-on-failure", boolean, low, defaulted)
}

// isQuiet reports whether an annotation or a key concerns only logs and traces.
func isQuiet(name string) bool {
	return strings.Contains(name, "-log") || strings.Contains(name, "opentelemetry") || strings.Contains(name, "opentracing")
}

// successors are names that releases before 1.9 had, or that people expect, with what does the job.
var successors = map[string]string{
	"secure-backends": "backend-protocol", "grpc-backend": "backend-protocol", "secure-verify-ca-secret": "proxy-ssl-secret",
	"client-max-body-size": "proxy-body-size", "body-size": "proxy-body-size", "mirror-uri": "mirror-target",
	"proxy-write-timeout": "proxy-send-timeout",
}
