package edge

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// Implementation is the setting that names the implementation of a Gateway, and its parameters.
const Implementation = "implementation"

// ownHeaders are those that proxies add, change or drop of their own accord. One that ends in a dash is a prefix.
var ownHeaders = map[string][]string{
	"upstreamHeaders": {
		"x-forwarded-", "x-original-", "x-envoy-", "x-real-ip", "x-request-id", "x-scheme", "forwarded", "via",
		"connection", "keep-alive", "upgrade", "te", "expect", "proxy", "proxy-connection",
	},
	"responseHeaders": {"x-envoy-", "x-accel-", "x-pad", "server", "via", "alt-svc", "content-type"},
}

// Unspecified gives a test of whether a field of an outcome, such as "upstreamHeaders.X-Forwarded-For" or
// "settings.proxy_read_timeout", is up to an implementation of which only the specification is known. What the
// predicted config gives for such a field is nginx's own, and says nothing of the proxy.
//
// It gives nil for a proxy whose product is modelled.
func (p *Proxy) Unspecified() func(field string) bool {
	if p == nil || p.Controller.Product != GatewayAPI {
		return nil
	}
	p.filtering.Do(func() {
		p.written = map[string]bool{}
		filtered(p.Config.Directives, p.written)
	})
	return func(field string) bool {
		group, name, _ := strings.Cut(field, ".")
		if group == "settings" {
			return isTuning(name)
		}
		name = strings.ToLower(name)
		return !p.written[group+"."+name] && slices.ContainsFunc(ownHeaders[group], func(own string) bool {
			return own == name || strings.HasSuffix(own, "-") && strings.HasPrefix(name, own)
		})
	}
}

// filtered gathers the headers that the filters of any route decide.
func filtered(directives []*syntax.Directive, fields map[string]bool) {
	for _, d := range directives {
		switch name := strings.ToLower(d.Word(0)); {
		case d.Name == "add_header" || d.Name == "proxy_hide_header":
			fields["responseHeaders."+name] = true
		case d.Name == "proxy_set_header" && name != "connection":
			fields["upstreamHeaders."+name] = true
		}
		filtered(d.Block, fields)
	}
}

// isTuning reports whether a setting is one that every proxy has its own default for. The others are features,
// which a proxy has only if it is told to.
func isTuning(setting string) bool {
	name := strings.TrimPrefix(setting, "default server: ")
	_, isDirective := catalog.Lookup(name, catalog.HTTP|catalog.Server|catalog.Location)
	return name == "listen" || name == Implementation || strs.HasAnyPrefix(name, "load_balancing", "upstream_keepalive") || isDirective && !strs.HasAnyPrefix(name,
		"upstream", "split_clients", "limit_", "auth_", "mirror", "proxy_cache", "ssl_certificate", "ssl_client_certificate", "ssl_verify_client")
}
