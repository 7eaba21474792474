package admit

import (
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
)

// configKeys are those of the ConfigMap. One without a format is written into the config unchecked.
var configKeys = sync.OnceValue(func() map[string]option {
	headers := addedHeaders
	headers.valid = func(s string) bool { // Here the controller skips an empty entry and a wrong flag.
		return all(strings.Split(s, ","), func(entry string) bool {
			parts := strings.SplitN(entry, ":", 3)
			return strings.TrimSpace(parts[0]) == "" || addedHeaders.valid(strings.Join(parts[:min(len(parts), 2)], ":"))
		})
	}
	keys := map[string]option{
		"server-tokens":           {format: tokens},
		"lb-method":               {format: balancing},
		"add-header":              {format: headers, since: release{5, 5}},
		"add-header-inherit":      {format: inheritance, since: release{5, 5}},
		"http-redirect-code":      {format: redirectCode, since: release{5, 4}},
		"client-body-buffer-size": {format: size, since: release{5, 3}},
		"proxy-buffers":           {format: buffers},
		"proxy-buffer-size":       {format: size},
		"proxy-busy-buffers-size": {format: size, since: release{5, 2}},
		"hsts-max-age":            {format: integer, with: "hsts"},
		"hsts-include-subdomains": {format: boolean, with: "hsts"},
		"hsts-behind-proxy":       {format: boolean, with: "hsts"},
		"access-log":              {format: matching(`a target that starts with "syslog:"`, `(?s)syslog:.*`), traits: unseen},
		"worker-processes":        {format: matching("auto or a whole number", `auto|[-+]?\d+`), traits: unseen},
	}
	add := func(o option, names string) {
		for name := range strings.FieldsSeq(names) {
			keys[name] = o
		}
	}
	add(option{format: boolean}, "http2 redirect-to-https ssl-redirect hsts proxy-protocol real-ip-recursive ssl-prefer-server-ciphers proxy-buffering")
	add(option{format: integer}, "keepalive max-fails keepalive-requests")
	add(option{}, `proxy-connect-timeout proxy-read-timeout proxy-send-timeout proxy-hide-headers proxy-pass-headers client-max-body-size
		proxy-max-temp-file-size real-ip-header set-real-ip-from ssl-protocols ssl-ciphers ssl-dhparam-file default-server-return fail-timeout
		keepalive-timeout main-snippets http-snippets server-snippets location-snippets stream-snippets
		main-template ingress-template virtualserver-template transportserver-template`)
	add(option{format: boolean, traits: unseen}, "access-log-off default-server-access-log-off otel-trace-in-http")
	add(option{format: count, traits: unseen}, "variables-hash-bucket-size variables-hash-max-size")
	add(option{traits: unseen}, `server-names-hash-bucket-size server-names-hash-max-size map-hash-bucket-size map-hash-max-size upstream-zone-size
		external-status-address error-log-level log-format log-format-escaping stream-log-format stream-log-format-escaping
		worker-cpu-affinity worker-shutdown-timeout worker-connections worker-rlimit-nofile
		otel-exporter-endpoint otel-exporter-header-name otel-exporter-header-value otel-service-name opentracing opentracing-tracer opentracing-tracer-config`)
	add(option{flag: Plus}, `resolver-addresses resolver-ipv6 resolver-valid resolver-timeout
		zone-sync zone-sync-port zone-sync-resolver-addresses zone-sync-resolver-ipv6 zone-sync-resolver-valid
		oidc-pkce-timeout oidc-id-tokens-timeout oidc-access-tokens-timeout oidc-refresh-tokens-timeout oidc-sids-timeout
		oidc-pkce-zone-size oidc-id-tokens-zone-size oidc-access-tokens-zone-size oidc-refresh-tokens-zone-size oidc-sids-zone-size
		app-protect-failure-mode-action app-protect-compressed-requests-action app-protect-cookie-seed app-protect-cpu-thresholds
		app-protect-physical-memory-util-thresholds app-protect-reconnect-period-seconds
		app-protect-dos-log-format app-protect-dos-log-format-escaping app-protect-dos-arb-fqdn`)
	return keys
})

// Config gives the keys of the ConfigMap that can affect a request. The controller ignores a wrong one alone.
func (g Gate) Config() Options {
	c, used, badHSTS := g.Controller, Options{}, false
	for name, n := range c.Config {
		ignored := func(rule edge.Rule, format string, args ...any) *finding.Finding {
			return g.Report(rule, c.ConfigOwner, n.At(), format+", so the controller ignores it", args...)
		}
		switch o, known := configKeys()[name]; {
		case n == nil:
		case !known:
			f, near := ignored(edge.UnknownSetting, "%q is no key of the ConfigMap", name), meant(name, configKeys())
			if near == "" || c.Config[near] != nil {
				f.Severity = finding.Warning
			} else {
				f.Fix = "write " + near
			}
		case !g.has(o.since):
			ignored(edge.UnknownSetting, "the key %s arrived in release %s, after %s", name, o.since, c.Version).Severity = finding.Warning
		case o.flag != "" && !g.Enabled(o.flag):
			ignored(edge.InvalidSetting, "the key %s needs NGINX Plus", name).Severity = finding.Warning
		case o.with != "" && c.Config[o.with] == nil:
			ignored(edge.InvalidSetting, "the key %s is set without %s", name, o.with).Severity = finding.Warning
		case o.traits&unseen != 0 && o.takes(n.Value):
		case o.takes(n.Value) && o.needsPlus(n.Value) && !g.Enabled(Plus):
			f := ignored(edge.InvalidSetting, "the key %s is %q, which needs NGINX Plus", name, n.Value)
			f.Severity, f.Fix = finding.Warning, "write "+o.want
		case !o.takes(n.Value):
			f := ignored(edge.InvalidSetting, "the key %s is %q, which is not %s", name, n.Value, o.want)
			if o.traits&unseen != 0 {
				f.Severity = finding.Warning
			}
			badHSTS = badHSTS || strings.HasPrefix(name, "hsts")
		default:
			used[name] = withValue(n, o.spelling(n.Value))
		}
	}
	for name := range used {
		if badHSTS && strings.HasPrefix(name, "hsts") { // They count all together or not at all.
			delete(used, name)
		}
	}
	return used
}
