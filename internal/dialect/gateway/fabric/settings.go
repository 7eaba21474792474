package fabric

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The settings of an upstream, under the names that the other dialects give them.
const (
	balancing = "load_balancing"
	hashKey   = "load_balancing_key"
	keepAlive = "upstream_keepalive"
)

// A policyKind is one of the controller's own.
type policyKind struct {
	since release
	// targets are the kinds that it may target.
	targets []string
	// settings are the fields on which two policies of one target conflict.
	settings []setting
}

// A setting is a field of a policy.
type setting struct {
	// path leads to it from the spec. directive is empty if it has no effect on requests, or a special one.
	path, directive string
	form
	// parts are the keys of its arguments, if it has several.
	parts []string
}

func (s setting) in(p *policy) *kube.Node { return p.Get("spec").Get(strings.Split(s.path, ".")...) }

var (
	boolean     = oneOf("true", "false")
	routeKinds  = []string{"HTTPRoute", "GRPCRoute"}
	anyParent   = append([]string{"Gateway"}, routeKinds...)
	policyKinds = map[string]*policyKind{
		"ClientSettingsPolicy": {release{1, 3}, anyParent, []setting{
			{"body.maxSize", "client_max_body_size", size, nil},
			{"body.timeout", "client_body_timeout", duration, nil},
			{"keepAlive.requests", "keepalive_requests", number, nil},
			{"keepAlive.time", "keepalive_time", duration, nil},
			{"keepAlive.minTimeout", "keepalive_min_timeout", duration, nil},
			{"keepAlive.timeout", "keepalive_timeout", duration, []string{"server", "header"}},
		}},
		"ProxySettingsPolicy": {release{2, 4}, anyParent, []setting{
			{"buffering.disable", "proxy_buffering", boolean, nil},
			{"buffering.bufferSize", "proxy_buffer_size", size, nil},
			{"buffering.buffers", "proxy_buffers", size, []string{"number", "size"}},
			{"buffering.busyBuffersSize", "proxy_busy_buffers_size", size, nil},
			{"timeout.connect", "proxy_connect_timeout", duration, nil},
			{"timeout.read", "proxy_read_timeout", duration, nil},
			{"timeout.send", "proxy_send_timeout", duration, nil},
		}},
		"RateLimitPolicy": {release{2, 4}, anyParent, []setting{
			{"rateLimit.rejectCode", "limit_req_status", number, nil},
			{"rateLimit.dryRun", "limit_req_dry_run", boolean, nil},
			{"rateLimit.logLevel", "", oneOf("info", "notice", "warn", "error"), nil},
		}},
		"UpstreamSettingsPolicy": {release{1, 6}, []string{"Service"}, []setting{
			{"loadBalancingMethod", balancing, matching("a method of balancing", `[a-z_= ]+`), nil},
			{"hashMethodKey", hashKey, aVariable, nil},
			{"keepAlive.connections", keepAlive, number, nil},
			{"keepAlive.requests", "upstream_keepalive_requests", number, nil},
			{"keepAlive.time", "upstream_keepalive_time", duration, nil},
			{"keepAlive.timeout", "upstream_keepalive_timeout", duration, nil},
			{"zoneSize", "", size, nil},
		}},
		snippetsPolicy:        {release{2, 4}, []string{"Gateway"}, nil},
		"ObservabilityPolicy": {release{1, 3}, routeKinds, nil},
	}
	// switches gives the argument of a directive whose field is a boolean.
	switches = map[string]map[string]string{
		"proxy_buffering":   {"true": "off", "false": "on"},
		"limit_req_dry_run": {"true": "on"},
	}
)

// readSettings writes the directives of a policy of the controller's own, unless it has a fault.
func (t *translator) readSettings(p *policy) *fault {
	for _, ref := range p.refs {
		if f := oneOf(p.kind.targets...).fault(ref.Get("kind")); f != nil {
			return f
		}
	}
	var b block
	for _, s := range p.kind.settings {
		d, f := s.read(p)
		if f != nil {
			return f
		} else if d != nil {
			b = append(b, d)
		}
	}
	p.server, p.location = b, b
	switch spec := p.Get("spec"); p.Kind() {
	case "ProxySettingsPolicy":
		p.http, p.server = b, nil
		return busyBuffersFault(spec.Get("buffering"))
	case "RateLimitPolicy":
		return p.readLimits(spec.Get("rateLimit", "local", "rules").Items())
	case "UpstreamSettingsPolicy":
		if method := spec.Get("loadBalancingMethod"); strings.Contains(method.String(), "least_time") && !t.flag("nginx-plus") && len(t.Controller.Unseen) == 0 {
			return faultAt(method.Pos, "the loadBalancingMethod %q needs NGINX Plus", method.Value)
		}
	case snippetsPolicy:
		s, f := t.readSnippets(p.Object)
		if f != nil {
			return f
		}
		p.snippets = *s
	}
	return nil
}

// read gives the directive of a setting in a policy, or nil if it needs none.
func (s setting) read(p *policy) (*syntax.Directive, *fault) {
	field := s.in(p)
	values := []*kube.Node{field}
	if s.parts != nil {
		values = []*kube.Node{field.Get(s.parts[0]), field.Get(s.parts[1])}
		if values[0] == nil && values[1] != nil {
			return nil, faultAt(field.Pos, "%s has %s and no %s", s.path, s.parts[1], s.parts[0])
		}
	}
	var words []string
	for _, value := range values {
		if f := s.fault(value); f != nil {
			return nil, f
		} else if word := value.String(); switches[s.directive] != nil {
			words = append(words, strings.Fields(switches[s.directive][word])...)
		} else if value != nil {
			words = append(words, word)
		}
	}
	if words == nil || s.directive == "" {
		return nil, nil
	}
	return edge.Line(field.Pos, s.directive, words...), nil
}

func busyBuffersFault(buffering *kube.Node) *fault {
	busy, one, buffers := buffering.Get("busyBuffersSize"), buffering.Get("bufferSize"), buffering.Get("buffers")
	bytes := func(n *kube.Node) int64 {
		value, _ := arg.Size(n.String())
		return value
	}
	switch {
	case busy == nil || bytes(busy) == 0:
	case one != nil && bytes(busy) <= bytes(one):
		return faultAt(busy.Pos, "the busyBuffersSize %q is not larger than the bufferSize %q", busy.Value, one.Value)
	case buffers != nil && bytes(busy) >= (bytes(buffers.Get("number"))-1)*bytes(buffers.Get("size")):
		return faultAt(busy.Pos, "the busyBuffersSize %q is not less than all the buffers but one", busy.Value)
	}
	return nil
}

// readLimits gives a RateLimitPolicy a zone and a limit for each of its rules.
func (p *policy) readLimits(rules []*kube.Node) *fault {
	for i, rule := range rules {
		value := func(key, absent string) string { return cmp.Or(rule.Get(key).String(), absent) }
		if f := cmp.Or(size.fault(rule.Get("zoneSize")), rate.fault(rule.Get("rate")), limitKey.fault(rule.Get("key"))); f != nil {
			return f
		}
		zone := fmt.Sprintf("zone=%s_rl_%s_rule%d", edge.Namespace(p.Object), p.Name(), i)
		p.declarations = append(p.declarations, edge.Line(rule.Nearest("rate"), "limit_req_zone",
			value("key", "$binary_remote_addr"), zone+":"+value("zoneSize", "10m"), "rate="+value("rate", "100r/s")))
		words := []string{zone}
		for _, key := range []string{"burst", "delay"} {
			if value(key, "0") != "0" {
				words = append(words, key+"="+value(key, ""))
			}
		}
		if rule.Get("noDelay").True() {
			words = append(words, "nodelay")
		}
		p.server = append(slices.Clip(p.server), edge.Line(rule.Nearest("burst"), "limit_req", words...))
	}
	p.location = p.server
	return nil
}

// upstreamSettings gives those of the upstream of a backend, by name, and what is not known of them.
func (t *translator) upstreamSettings(b *backend) (settings map[string]*syntax.Directive, doubts block) {
	settings = map[string]*syntax.Directive{balancing: t.line(balancing, "random two least_conn")}
	if t.has(defaultKeepAlive) {
		settings[keepAlive] = t.line(keepAlive, "16")
	}
	service := serviceOf(b.Backend)
	t.settle(service)
	for _, p := range t.policies[service] {
		if p.Kind() != "UpstreamSettingsPolicy" || p.refused {
			continue
		}
		for _, d := range p.location {
			if d.Remark == syntax.UnknownRemark {
				doubts = append(doubts, d)
			} else {
				settings[d.Name] = d
			}
		}
	}
	if method, key := settings[balancing], settings[hashKey]; key != nil && strings.HasPrefix(method.Word(0), "hash") {
		settings[balancing] = edge.Line(key.Pos, balancing, strings.Replace(method.Word(0), "hash", "hash "+key.Word(0), 1))
	}
	maps.DeleteFunc(settings, func(name string, d *syntax.Directive) bool {
		return name == hashKey || d.Word(0) == "round_robin" || name == keepAlive && d.Word(0) == "0"
	})
	return settings, doubts
}

// tuneUpstreams gives a pass the settings of its upstreams. Where they differ, each value names its backend.
func (t *translator) tuneUpstreams(backends []*backend, p *pass) {
	values, labelled, at := map[string][]string{}, map[string][]string{}, map[string]source.Pos{}
	for _, b := range backends {
		settings, doubts := t.upstreamSettings(b)
		p.remarks = append(p.remarks, doubts...)
		for name, d := range settings {
			values[name], labelled[name] = appendNew(values[name], d.Word(0)), append(labelled[name], b.Label()+" "+d.Word(0))
			if at[name] == (source.Pos{}) || d.Pos != t.gw.Pos {
				at[name] = d.Pos
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name][0]
		if len(values[name]) > 1 || len(labelled[name]) < len(backends) {
			value = strings.Join(labelled[name], ", ")
		}
		p.remarks = append(p.remarks, edge.Setting(at[name], name, value))
	}
	if values[keepAlive] != nil {
		p.connection = "$connection_keepalive"
	}
}
