package nginxingress

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// This file holds rate limits, caches and CORS.

// A rateLimit is a Policy of that kind, or the annotations that stand for one.
type rateLimit struct {
	zone                           string
	rate, key, size, burst, delay  *kube.Node
	noDelay, dryRun, scale, status *kube.Node
}

// rateLimit gives the directives of a limit. Only the first of a block says how it refuses.
func (t *translator) rateLimit(l rateLimit, first bool) (b block) {
	t.declare(l.zone, func() *syntax.Directive {
		return edge.Line(l.rate.Pos, "limit_req_zone", unescape(l.key.Value), "zone="+l.zone+":"+l.size.Value, "rate="+l.rate.Value)
	})
	args := []string{"zone=" + l.zone}
	if or(l.burst, "0") != "0" {
		args = append(args, "burst="+l.burst.Value)
	}
	if isOn(l.noDelay) {
		args = append(args, "nodelay")
	} else if or(l.delay, "0") != "0" {
		args = append(args, "delay="+l.delay.Value)
	}
	b.add(cmp.Or(l.burst, l.rate).Pos, "limit_req", args...)
	if isOn(l.scale) {
		b.join(edge.Setting(l.scale.Pos, "limit_req_zone "+l.zone, "the rate is divided among the controller's pods"))
	}
	if first {
		b.join(t.enable("limit_req_dry_run", l.dryRun)...)
	}
	if first && l.status.Value != "0" {
		b.join(t.set("limit_req_status", l.status)...)
	}
	return b
}

func (s *server) annotatedLimit(in *ingress) block {
	get := func(name string) *kube.Node { return in.options.get("limit-req-" + name) }
	if get("rate") == nil {
		return nil
	}
	return s.rateLimit(rateLimit{
		zone: identifier("ingress", edge.Namespace(in.Object), in.Name()), rate: get("rate"), key: get("key"), size: get("zone-size"), burst: get("burst"),
		delay: get("delay"), noDelay: get("no-delay"), dryRun: get("dry-run"), scale: get("scale"), status: get("reject-code"),
	}, true)
}

// limit adds rateLimit Policies to some guards. It gives the reference to one that cannot go with the others, or nil.
func (s *server) limit(g *guards, by *resource, policies []policy) *kube.Node {
	defaults := map[string]bool{}
	for i, p := range policies {
		get := func(key string) *kube.Node { return p.spec.Get(key) }
		zone := identifier("limit", edge.Namespace(p.policy), p.policy.Name(), edge.Namespace(s.owner.Object), s.owner.Name())
		g.limits.join(s.rateLimit(rateLimit{
			zone: zone, rate: get("rate"), key: get("key"), size: get("zoneSize"), burst: get("burst"), delay: get("delay"),
			noDelay: get("noDelay"), dryRun: get("dryRun"), scale: get("scale"), status: cmp.Or(get("rejectCode"), value(p.spec.Pos, "503")),
		}, i == 0)...)
		condition := get("condition")
		if condition == nil {
			continue
		}
		g.limits.join(edge.Setting(condition.Pos, "limit_req "+zone, fmt.Sprint(condition.Plain())))
		subject := condition.Get("jwt", "claim").String()
		for _, variable := range condition.Get("variables").Items() {
			subject = variable.Get("name").String()
		}
		if isDefault := condition.Get("default").True(); isDefault && defaults[subject] {
			s.Report(edge.Conflict, by.Object, p.at, "%s is a second default tier for %s, so %s", admit.Title(p.policy), subject, failing)
			return value(p.at, p.policy.Name())
		} else if isDefault {
			defaults[subject] = true
		}
	}
	return nil
}

func (s *server) cache(by *resource, p policy) (b block) {
	spec := p.spec
	zone := identifier("cache", edge.Namespace(by.Object), by.Name(), spec.Get("cacheZoneName").Value)
	s.declare(zone, func() *syntax.Directive {
		args := []string{"/var/cache/nginx/" + zone, "keys_zone=" + zone + ":" + spec.Get("cacheZoneSize").Value, "use_temp_path=" + onOff(spec.Get("useTempPath").True())}
		for _, f := range [][]string{
			{"levels", "levels"}, {"inactive", "inactive"}, {"max_size", "maxSize"}, {"min_free", "minFree"},
			{"manager_files", "manager", "files"}, {"manager_sleep", "manager", "sleep"}, {"manager_threshold", "manager", "threshold"},
		} {
			if n := spec.Get(f[1:]...); n != nil {
				args = append(args, f[0]+"="+n.Value)
			}
		}
		return edge.Line(spec.Pos, "proxy_cache_path", args...)
	})
	b.add(p.at, "proxy_cache", zone)
	b.join(s.splice(spec.Nearest("cacheKey"), "proxy_cache_key", or(spec.Get("cacheKey"), "$scheme$proxy_host$request_uri"))...)
	if n := spec.Get("overrideUpstreamCache"); n.True() {
		b.add(n.Pos, "proxy_ignore_headers", "Cache-Control", "Expires", "Set-Cookie", "Vary", "X-Accel-Expires")
	}
	if time := spec.Get("time"); time != nil {
		b.add(time.Pos, "proxy_cache_valid", append(slices.Sorted(slices.Values(values(spec.Get("allowedCodes")))), time.Value)...)
	}
	for _, f := range [][]string{
		{"cache_methods", "allowedMethods"}, {"cache_use_stale", "cacheUseStale"}, {"cache_revalidate", "cacheRevalidate"},
		{"cache_background_update", "cacheBackgroundUpdate"}, {"cache_min_uses", "cacheMinUses"}, {"cache_lock", "lock", "enable"},
		{"cache_lock_timeout", "lock", "timeout"}, {"cache_lock_age", "lock", "age"}, {"no_cache", "conditions", "noCache"}, {"cache_bypass", "conditions", "bypass"},
	} {
		if n := spec.Get(f[1:]...); n.Is(kube.Bool) {
			b.join(s.enable("proxy_"+f[0], n)...)
		} else if text := n.String() + strings.Join(values(n), " "); text != "" {
			b.join(s.splice(n.Pos, "proxy_"+f[0], text)...)
		}
	}
	if n := spec.Get("cachePurgeAllow"); len(n.Items()) > 0 {
		b.join(edge.If(n.Pos, []string{"$request_method", "=", "PURGE"}, edge.Unknown(n.Pos, "purging needs NGINX Plus, which is not modelled", n)))
	}
	return b
}

// cors gives the headers of a Policy. The last two have the defaults of its CRD.
func (s *server) cors(p policy) (headers []header) {
	add := func(key, name, text string) {
		if text != "" {
			headers = append(headers, header{p.spec.Nearest(key), name, text, true})
		}
	}
	list := func(key string) string { return strings.Join(values(p.spec.Get(key)), ", ") }
	origin := list("allowOrigin")
	if origin != "*" {
		add("allowOrigin", "Vary", "Origin")
	}
	if strings.Contains(origin, ", ") || strings.Contains(origin, "://*.") {
		name := "$" + identifier("cors", edge.Namespace(p.policy), p.policy.Name())
		origin = s.declare(name, func() *syntax.Directive {
			return origins(p.spec.Nearest("allowOrigin"), name, p.spec.Get("allowOrigin"))
		})
	}
	add("allowOrigin", "Access-Control-Allow-Origin", origin)
	add("allowMethods", "Access-Control-Allow-Methods", list("allowMethods"))
	add("allowHeaders", "Access-Control-Allow-Headers", list("allowHeaders"))
	add("exposeHeaders", "Access-Control-Expose-Headers", list("exposeHeaders"))
	add("allowCredentials", "Access-Control-Allow-Credentials", or(p.spec.Get("allowCredentials"), "false"))
	add("maxAge", "Access-Control-Max-Age", or(p.spec.Get("maxAge"), "86400"))
	return headers
}

// origins makes the map from a request's origin to the one that is allowed.
func origins(at source.Pos, variable string, allowed *kube.Node) *syntax.Directive {
	rows := block{edge.Line(at, "default", "")}
	for _, n := range allowed.Items() {
		if scheme, domain, wild := strings.Cut(n.Value, "://*."); wild {
			rows.add(n.Pos, "~^"+scheme+`://[^.]+\.`+regexp.QuoteMeta(strings.TrimSuffix(domain, "/"))+"$", "$http_origin")
		} else {
			rows.add(n.Pos, n.Value, n.Value)
		}
	}
	return edge.Block(at, []string{"map", "$http_origin", variable}, rows...)
}

// withCORS adds the headers of a location and those of CORS, with which any OPTIONS request is answered at once.
func withCORS(own, cors []header) (b block) {
	all := slices.Concat(own, cors)
	b.addHeaders(all)
	if len(cors) == 0 {
		return b
	}
	var preflight block
	at := cors[0].at
	for _, h := range append(all, header{at: at, name: "Content-Type", value: "text/plain"}, header{at: at, name: "Content-Length", value: "0"}) {
		preflight.add(h.at, "add_header", h.name, h.value)
	}
	preflight.add(at, "return", "204")
	return append(b, edge.If(at, []string{"$request_method", "=", "OPTIONS"}, preflight...))
}
