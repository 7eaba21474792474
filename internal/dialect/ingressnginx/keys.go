package ingressnginx

import (
	"strconv"
	"strings"
)

// A role is what becomes of a key of the ConfigMap.
type role int

const (
	// modelled keys become directives or marks, each in its own way.
	modelled role = iota
	// noted keys matter to requests in a way that no single one shows.
	noted
	// idle keys have no effect on requests.
	idle
	// beside keys concern what runs beside the HTTP servers.
	beside
)

// A key is what the controller knows of one in its ConfigMap.
type key struct {
	form     form
	role     role
	fallback string
	span
}

var (
	// The controller's decoder takes an empty value for false and for 0.
	switchKey = form{wants: boolean.wants, fits: func(s string) bool { return s == "" || boolean.fits(s) }}
	numberKey = form{wants: integer.wants, fits: func(s string) bool { _, err := strconv.ParseInt(s, 0, 64); return s == "" || err == nil }}
	urlKey    = form{wants: "a URL with a scheme and a host", fits: func(s string) bool { return s == "" || absoluteURL(s) != nil }}
)

const (
	defaultCiphers = "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:" +
		"ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:DHE-RSA-AES256-GCM-SHA384:DHE-RSA-AES128-GCM-SHA256"
	defaultGzipTypes = "application/atom+xml application/javascript application/x-javascript application/json application/rss+xml " +
		"application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml " +
		"font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component"
)

type keyTable map[string]key

// add takes words that are a name, or name=default.
func (k keyTable) add(f form, r role, words string) {
	for word := range strings.FieldsSeq(words) {
		name, fallback, _ := strings.Cut(word, "=")
		k[name] = key{form: f, role: r, fallback: fallback}
	}
}

// keysOf gives every key of any release, with the defaults of one.
func keysOf(r release) keyTable {
	k := keyTable{}
	k.addModelled()
	k.addOthers()
	strict := r.has(strictDefaults)
	for name, fallback := range map[string]string{
		"annotations-risk-level":          choose(strict, "High", "Critical"),
		"strict-validate-path-type":       strconv.FormatBool(strict),
		"allow-cross-namespace-resources": strconv.FormatBool(!strict),
		"hsts-max-age":                    choose(r.has(longHSTS), "31536000", "15724800"),
		"proxy-busy-buffers-size":         choose(r.has(busyBuffers) && !r.has(freeBusyBuffers), "8k", ""),
		"ssl-ciphers":                     defaultCiphers, "gzip-types": defaultGzipTypes,
		"ssl-protocols": "TLSv1.2 TLSv1.3", "large-client-header-buffers": "4 8k", "proxy-next-upstream": "error timeout",
	} {
		row := k[name]
		row.fallback = fallback
		k[name] = row
	}
	for name, row := range k {
		row.span = keySpan(name)
		k[name] = row
	}
	return k
}

func keySpan(name string) span {
	family, _, _ := strings.Cut(name, "-")
	switch name {
	case "global-allowed-response-headers", "geoip2-autoreload-in-minutes", "grpc-buffer-size-kb", "enable-serial-reloads":
		return span{since: 11}
	case "relative-redirects", "forwarded-host-header", "forwarded-for-proxy-protocol-header", "proxy-busy-buffers-size":
		return span{since: 13}
	}
	switch {
	case name == "plugins" || strings.HasPrefix(name, "global-rate-limit-"):
		return span{until: 12}
	case name == "use-geoip" || strings.Contains(name, "opentracing") || family == "zipkin" || family == "jaeger" || family == "datadog":
		return span{until: 10}
	}
	return span{}
}

func (k keyTable) addModelled() {
	k.add(switchKey, modelled, `allow-snippet-annotations allow-cross-namespace-resources strict-validate-path-type
		allow-backend-server-header server-tokens enable-modsecurity enable-owasp-modsecurity-crs disable-ipv6 use-http2=true
		enable-underscores-in-headers ignore-invalid-headers=true retry-non-idempotent hsts=true hsts-include-subdomains=true hsts-preload
		ssl-early-data ssl-session-cache=true ssl-session-tickets ssl-reject-handshake use-proxy-protocol use-gzip use-geoip2
		use-forwarded-headers enable-real-ip compute-full-forwarded-for generate-request-id=true proxy-add-original-uri-header
		proxy-ssl-location-only preserve-trailing-slash ssl-redirect=true force-ssl-redirect use-port-in-redirects service-upstream
		disable-proxy-intercept-errors relative-redirects global-auth-always-set-cookie`)
	k.add(numberKey, modelled, `client-header-timeout=60 client-body-timeout=60 http2-max-concurrent-streams=128 keep-alive=75
		keep-alive-requests=1000 gzip-level=1 gzip-min-length=256 limit-req-status-code=503 limit-conn-status-code=503 grpc-buffer-size-kb=0
		proxy-connect-timeout=5 proxy-read-timeout=60 proxy-send-timeout=60 proxy-buffers-number=4 proxy-next-upstream-timeout=0
		proxy-next-upstream-tries=3 limit-rate=0 limit-rate-after=0 upstream-keepalive-connections=320`)
	k.add(anything, modelled, `annotation-value-word-blocklist add-headers proxy-set-headers hide-headers global-allowed-response-headers
		modsecurity-snippet http-snippet server-snippet location-snippet plugins client-header-buffer-size=1k client-body-buffer-size=8k
		large-client-header-buffers hsts-max-age ssl-ciphers ssl-ecdh-curve=auto ssl-protocols ssl-session-cache-size=10m
		ssl-session-timeout=10m ssl-buffer-size=4k gzip-disable gzip-types limit-conn-zone-variable=$binary_remote_addr default-type=text/html
		forwarded-for-header=X-Forwarded-For forwarded-host-header=X-Forwarded-Host
		forwarded-for-proxy-protocol-header=X-Forwarded-For-Proxy-Protocol proxy-real-ip-cidr=0.0.0.0/0
		no-tls-redirect-locations=/.well-known/acme-challenge no-auth-locations=/.well-known/acme-challenge
		proxy-body-size=1m proxy-buffer-size=4k proxy-busy-buffers-size proxy-cookie-path=off proxy-cookie-domain=off proxy-next-upstream
		proxy-redirect-from=off proxy-redirect-to=off proxy-request-buffering=on proxy-buffering=off proxy-http-version=1.1
		proxy-max-temp-file-size=1024m load-balance custom-http-errors whitelist-source-range denylist-source-range block-cidrs
		block-user-agents block-referers nginx-status-ipv4-whitelist=127.0.0.1 nginx-status-ipv6-whitelist=::1
		global-auth-signin-redirect-param global-auth-response-headers global-auth-request-redirect global-auth-snippet
		global-auth-cache-key global-auth-cache-duration`)
	k.add(oneOf("low", "medium", "high", "critical").anyCase(), modelled, "annotations-risk-level")
	k.add(oneOf("301", "302", "307", "308"), modelled, "http-redirect-code=308")
	k.add(urlKey, modelled, "global-auth-url global-auth-signin")
	k.add(form{wants: httpMethod.wants, fits: func(s string) bool { return s == "" || httpMethod.fits(s) }}, modelled, "global-auth-method")
}

func (k keyTable) addOthers() {
	k.add(switchKey, noted, "enable-brotli enable-ocsp")
	k.add(numberKey, noted, `brotli-level=4 brotli-min-length=20 upstream-keepalive-timeout=60 upstream-keepalive-requests=10000
		global-rate-limit-status-code=429`)
	k.add(anything, noted, `brotli-types bind-address bind-address-ipv4 bind-address-ipv6 upstream-keepalive-time=1h ssl-dh-param
		proxy-protocol-header-timeout=5s global-rate-limit-memcached-host`)

	k.add(switchKey, beside, "proxy-stream-next-upstream")
	k.add(numberKey, beside, "proxy-stream-responses proxy-stream-next-upstream-tries")
	k.add(anything, beside, "main-snippet stream-snippet proxy-stream-timeout proxy-stream-next-upstream-timeout")

	k.add(switchKey, idle, `enable-access-log-for-default-backend enable-auth-access-log disable-access-log disable-http-access-log
		disable-stream-access-log disable-ipv6-dns log-format-escape-none log-format-escape-json enable-syslog enable-multi-accept reuse-port
		enable-aio-write enable-serial-reloads use-geoip enable-opentelemetry opentelemetry-trust-incoming-span otel-sampler-parent-based
		enable-opentracing opentracing-trust-incoming-span datadog-priority-sampling upstream-hash-by-subset`)
	k.add(numberKey, idle, `max-worker-connections max-worker-open-files map-hash-bucket-size server-name-hash-max-size
		server-name-hash-bucket-size proxy-headers-hash-max-size proxy-headers-hash-bucket-size variables-hash-bucket-size
		variables-hash-max-size http2-max-requests syslog-port geoip2-autoreload-in-minutes otel-max-queuesize otel-schedule-delay-millis
		otel-max-export-batch-size zipkin-collector-port jaeger-collector-port jaeger-sampler-port datadog-collector-port
		global-rate-limit-memcached-port global-rate-limit-memcached-connect-timeout global-rate-limit-memcached-max-idle-timeout
		global-rate-limit-memcached-pool-size upstream-hash-by-subset-size`)
	k.add(anything, idle, `access-log-params access-log-path http-access-log-path stream-access-log-path error-log-path error-log-level
		log-format-upstream log-format-stream skip-access-log-urls syslog-host debug-connections worker-cpu-affinity worker-processes
		worker-shutdown-timeout lua-shared-dicts http2-max-field-size http2-max-header-size ssl-session-ticket-key app-root upstream-hash-by
		opentelemetry-config opentelemetry-operation-name otlp-collector-host otlp-collector-port otel-service-name otel-sampler
		otel-sampler-ratio opentracing-operation-name opentracing-location-operation-name zipkin-collector-host zipkin-service-name
		zipkin-sample-rate jaeger-collector-host jaeger-endpoint jaeger-service-name jaeger-propagation-format jaeger-sampler-type
		jaeger-sampler-param jaeger-sampler-host jaeger-trace-context-header-name jaeger-debug-header jaeger-baggage-header
		jaeger-tracer-baggage-header-prefix datadog-collector-host datadog-environment datadog-service-name
		datadog-operation-name-override datadog-sample-rate`)
}
