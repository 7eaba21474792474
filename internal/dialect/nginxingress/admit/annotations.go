package admit

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// Options are annotations or the keys of a ConfigMap. An annotation of nginx.org goes by its name alone,
// which is also that of the key that gives its default; any other keeps its prefix.
type Options map[string]*kube.Node

const (
	ownPrefix = "nginx.org/"
	// OldRedirect is what ssl-redirect used to be called.
	OldRedirect = "ingress.kubernetes.io/ssl-redirect"
	// Role tells a master and a minion from a plain Ingress.
	Role = "mergeable-ingress-type"
)

// A trait says how an annotation behaves.
type trait uint8

const (
	// inherited passes from a master to the minions that do not set it.
	inherited trait = 1 << iota
	// ofServer means nothing on a minion, and ofPaths nothing on a master.
	ofServer
	ofPaths
	// lenient is left out if its value is wrong. Any other drops its Ingress.
	lenient
	mayBeEmpty
	// unseen is a key of the ConfigMap that no request shows.
	unseen
)

type option struct {
	format
	traits trait
	since  release
	// flag is one that the controller needs to take it, and with an annotation that must stand beside it.
	flag, with string
}

var annotations = sync.OnceValue(func() map[string]option {
	headerNames := listOf("a list with commas of the names of headers", ",", trimmed(headerName.valid))
	ports := listOf("a list of ports with commas and no spaces", ",", between(1, 1<<31-1).valid)
	services := format{want: "a list of Services", valid: func(s string) bool { return s != "" }}
	policies := listOf("a list with commas of NAME or NAMESPACE/NAME", ",", trimmed(inNamespace(objectName).valid))
	sticky := listOf(`a list with ";" of "serviceName=NAME COOKIE OPTIONS"`, ";", whole(`[^ =]*=[^ =]* ([^"$\\]|\\[^$])*`))
	rewrites := listOf(`a list with ";" of "serviceName=NAME rewrite=/PATH"`, ";", trimmed(whole(`serviceName=[^ =]* rewrite=/[^\s{}$=]*`)))
	word := matching(`a word without ";", "#", a brace or a backtick`, "[^;{}`\\s#]+")
	rewritten := format{want: word.want + `, or a regex of that kind after "~"`, valid: func(s string) bool {
		_, err := regexp.Compile(strings.TrimPrefix(strings.TrimPrefix(s, "~"), "*"))
		return word.valid(s) && (s[0] != '~' || err == nil)
	}}
	path := func(want, expr string) format {
		fits := whole(expr)
		return format{want: want, valid: func(s string) bool { return plainPath.valid(s) && fits(s) }}
	}
	const limit, protect = inherited | lenient, "appprotect.f5.com/app-protect-"
	return map[string]option{
		Role:       {format: oneOf("master", "minion")},
		"policies": {format: policies, since: release{5, 4}},

		"path-regex":     {format: oneOf("case_sensitive", "case_insensitive", "exact"), traits: ofPaths, since: release{3, 3}},
		"rewrites":       {format: rewrites, traits: ofPaths},
		"rewrite-target": {format: path("a path without a space, \"..\" or any of ;{}[]|<>,^`~\\", "[^\\[\\]|<>,^`~\\x00-\\x1f\\x7f]*"), traits: ofPaths, since: release{5, 3}},
		"app-root":       {format: path(`a plain path other than "/" that does not end in a slash`, `/[\w\-.!*'():@&=+,/?%]*[\w\-.!*'():@&=+,?%]`), traits: ofServer, since: release{5, 4}},

		"redirect-to-https":  {format: boolean, traits: ofServer},
		"ssl-redirect":       {format: boolean, traits: ofServer, since: release{5, 4}},
		OldRedirect:          {format: boolean, traits: ofServer},
		"http-redirect-code": {format: redirectCode, traits: ofServer, since: release{5, 4}},

		"hsts":                      {format: boolean, traits: ofServer},
		"hsts-max-age":              {format: integer, traits: ofServer, with: "hsts"},
		"hsts-include-subdomains":   {format: boolean, traits: ofServer, with: "hsts"},
		"hsts-behind-proxy":         {format: boolean, traits: ofServer, with: "hsts"},
		"ssl-ciphers":               {traits: ofServer | mayBeEmpty, since: release{5, 3}},
		"ssl-prefer-server-ciphers": {format: boolean, traits: ofServer | lenient, since: release{5, 3}},
		"listen-ports":              {format: ports, traits: ofServer},
		"listen-ports-ssl":          {format: ports, traits: ofServer},
		"server-tokens":             {format: tokens, traits: ofServer | mayBeEmpty},
		"server-snippets":           {traits: ofServer | mayBeEmpty, flag: Snippets},
		"location-snippets":         {traits: inherited | mayBeEmpty, flag: Snippets},

		"basic-auth-secret": {format: objectName, since: release{2, 3}},
		"basic-auth-realm":  {format: plainText, traits: mayBeEmpty, since: release{2, 3}, with: "basic-auth-secret"},

		"proxy-hide-headers":  {format: headerNames, traits: ofServer},
		"proxy-pass-headers":  {format: headerNames, traits: ofServer},
		"proxy-set-headers":   {format: listOf("a list with commas of NAME or NAME:VALUE, whose values have no comma or $", ",", trimmed(whole(headerEntry+`(:\s*`+escapedValue+`)?`))), since: release{3, 6}},
		"add-header":          {format: addedHeaders, since: release{5, 5}},
		"add-header-inherit":  {format: inheritance, since: release{5, 5}},
		"proxy-redirect-from": {format: rewritten, since: release{5, 5}},
		"proxy-redirect-to":   {format: word, since: release{5, 5}, with: "proxy-redirect-from"},

		"proxy-connect-timeout":       {format: duration, traits: inherited},
		"proxy-read-timeout":          {format: duration, traits: inherited},
		"proxy-send-timeout":          {format: duration, traits: inherited},
		"client-max-body-size":        {format: offset, traits: inherited},
		"client-body-buffer-size":     {format: size, traits: ofPaths, since: release{5, 3}},
		"proxy-buffering":             {format: boolean, traits: inherited},
		"proxy-buffers":               {format: buffers, traits: inherited},
		"proxy-buffer-size":           {format: size, traits: inherited},
		"proxy-busy-buffers-size":     {format: matching(size.want, `|\s*\d+[kKmM]?\s*`), traits: inherited | mayBeEmpty, since: release{5, 2}},
		"proxy-max-temp-file-size":    {format: size, traits: inherited},
		"proxy-next-upstream":         {format: retries, traits: ofPaths, since: release{5, 4}},
		"proxy-next-upstream-timeout": {format: duration, traits: ofPaths, since: release{5, 4}},
		"proxy-next-upstream-tries":   {format: count, traits: ofPaths, since: release{5, 4}},

		"websocket-services":     {format: services, traits: ofPaths},
		"ssl-services":           {format: services, traits: ofPaths},
		"grpc-services":          {format: services, traits: ofPaths},
		"sticky-cookie-services": {format: sticky, traits: ofPaths, since: release{5, 4}},
		"use-cluster-ip":         {format: boolean, traits: ofPaths, since: release{3, 5}},
		"lb-method":              {format: balancing, traits: inherited},
		"keepalive":              {format: integer, traits: inherited},
		"max-fails":              {format: count, traits: inherited},
		"max-conns":              {format: count, traits: inherited},
		"fail-timeout":           {format: duration, traits: inherited},
		"upstream-zone-size":     {format: size, traits: inherited},

		"limit-req-rate":        {format: matching("a rate such as 10r/s or 60r/m", `\s*0*[1-9]\d*r/[sm]\s*`).spelt(strings.TrimSpace), traits: limit, since: release{3, 5}},
		"limit-req-key":         {format: matching("one or more variables, such as ${binary_remote_addr}", `(\$\{[a-zA-Z_]\w*\}|\$[a-zA-Z_]\w*)+`), traits: inherited, since: release{3, 5}},
		"limit-req-zone-size":   {format: size, traits: limit, since: release{3, 5}},
		"limit-req-delay":       {format: integer, traits: limit, since: release{3, 5}},
		"limit-req-no-delay":    {format: boolean, traits: limit, since: release{3, 5}},
		"limit-req-burst":       {format: integer, traits: limit, since: release{3, 5}},
		"limit-req-dry-run":     {format: boolean, traits: limit, since: release{3, 5}},
		"limit-req-log-level":   {format: oneOf("info", "notice", "warn", "error"), traits: limit, since: release{3, 5}},
		"limit-req-reject-code": {format: integer, traits: limit, since: release{3, 5}},
		"limit-req-scale":       {format: boolean, traits: limit, since: release{3, 6}},

		"nginx.com/policies":                      {format: policies, flag: Plus, since: release{5, 5}},
		"nginx.com/sticky-cookie-services":        {format: sticky, traits: ofPaths, flag: Plus},
		"nginx.com/slow-start":                    {format: duration, traits: ofPaths, flag: Plus},
		"nginx.com/health-checks":                 {format: boolean, traits: ofPaths, flag: Plus},
		"nginx.com/health-checks-mandatory":       {format: boolean, traits: ofPaths, flag: Plus, with: "nginx.com/health-checks"},
		"nginx.com/health-checks-mandatory-queue": {format: count, traits: ofPaths, flag: Plus, with: "nginx.com/health-checks-mandatory"},
		"nginx.com/jwt-key":                       {format: objectName, flag: Plus},
		"nginx.com/jwt-realm":                     {format: plainText, flag: Plus},
		"nginx.com/jwt-token":                     {flag: Plus},
		"nginx.com/jwt-login-url":                 {flag: Plus},

		protect + "enable":                              {format: boolean, flag: "enable-app-protect"},
		protect + "policy":                              {flag: "enable-app-protect"},
		protect + "security-log-enable":                 {format: boolean, flag: "enable-app-protect"},
		protect + "security-log":                        {flag: "enable-app-protect"},
		protect + "security-log-destination":            {flag: "enable-app-protect"},
		"appprotectdos.f5.com/app-protect-dos-resource": {flag: "enable-app-protect-dos"},
		"nsm.nginx.com/internal-route":                  {format: boolean, flag: "enable-internal-routes"},
	}
})

// counterparts gives this controller's names for what ingress-nginx calls otherwise.
var counterparts = map[string]string{
	"proxy-body-size": "client-max-body-size", "use-regex": "path-regex", "configuration-snippet": "location-snippets",
	"force-ssl-redirect": "ssl-redirect", "backend-protocol": "ssl-services", "load-balance": "lb-method",
	"whitelist-source-range": "policies", "allowlist-source-range": "policies", "denylist-source-range": "policies",
	"auth-secret": "basic-auth-secret", "use-http2": "http2", "use-proxy-protocol": "proxy-protocol", "proxy-real-ip-cidr": "set-real-ip-from",
}

// meant gives the known name for which an unknown one was probably written, or "".
func meant(name string, known map[string]option) string {
	if _, ok := known[counterparts[name]]; ok {
		return counterparts[name]
	}
	return strs.Nearest(name, slices.Sorted(maps.Keys(known)))
}

func fullName(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return ownPrefix + name
}

// annotations gives those of an Ingress that the controller reads.
func (v *verdict) annotations() Options {
	fields := v.object.Get("metadata", "annotations")
	own := Options{}
	for _, n := range fields.Fields() {
		name := strings.TrimPrefix(n.Key, ownPrefix)
		o, known := annotations()[name]
		switch {
		case !strings.Contains(n.Key, "/"):
		case !known && strs.HasAnyPrefix(n.Key, ownPrefix, "nginx.com/"):
			v.unknownAnnotation(n, fields)
		case known && !v.has(o.since):
			v.Report(edge.UnknownAnnotation, v.object, n.Pos, "%s arrived in release %s, so release %s ignores it", n.Key, o.since, v.Controller.Version).Severity = finding.Warning
		case known && v.takes(o, n, fields):
			own[name] = withValue(n, o.spelling(n.Value))
		}
	}
	return own
}

func (v *verdict) takes(o option, n, siblings *kube.Node) bool {
	valid := o.takes(n.Value) && (n.Value != "" || o.traits&mayBeEmpty != 0)
	switch {
	case !v.demand(o.flag, edge.InvalidAnnotation, n.Pos, n.Key):
	case o.with != "" && siblings.Field(fullName(o.with)) == nil:
		v.refuse(edge.InvalidAnnotation, n.Pos, "%s is set without %s", n.Key, fullName(o.with)).Fix = "add " + fullName(o.with)
	case !valid && o.traits&lenient != 0:
		v.Report(edge.InvalidAnnotation, v.object, n.Pos, "%s is %q, which is not %s, so the controller ignores it", n.Key, n.Value, o.want)
	case !valid && n.Value == "":
		v.refuse(edge.InvalidAnnotation, n.Pos, "%s is empty", n.Key).Fix = "give it a value, or remove it"
	case !valid:
		v.refuse(edge.InvalidAnnotation, n.Pos, "%s is %q, which is not %s", n.Key, n.Value, o.want)
	case o.needsPlus(n.Value) && !v.Enabled(Plus):
		v.Hedge(v.refuse(edge.InvalidAnnotation, n.Pos, "%s is %q, which only NGINX Plus takes", n.Key, n.Value)).Fix = "write " + o.want
	default:
		return true
	}
	return false
}

func (v *verdict) unknownAnnotation(n, siblings *kube.Node) {
	if v.Template("ingress") != nil {
		return // It can read any annotation.
	}
	_, name, _ := strings.Cut(n.Key, "/")
	f := v.Report(edge.UnknownAnnotation, v.object, n.Pos, "the controller knows no annotation %s, and ignores it", n.Key)
	near := meant(name, annotations())
	if _, ok := annotations()["nginx.com/"+name]; ok && near != name {
		near = "nginx.com/" + name
	}
	if near == "" || siblings.Field(fullName(near)) != nil {
		f.Severity = finding.Warning
	} else {
		f.Fix = "write " + fullName(near)
	}
}

// Template gives the key or the flag that replaces the "main", "ingress" or "virtualserver" template, or nil.
func (g Gate) Template(name string) *kube.Node {
	if n := g.Controller.Config[name+"-template"]; n != nil {
		return n
	}
	if flag := name + "-template-path"; g.Flag(flag) != "" {
		return g.Controller.Flags[flag]
	}
	return nil
}

// Inherit gives the annotations of a minion with those that it takes from its master.
func Inherit(minion, master Options) Options {
	merged := maps.Clone(minion)
	for name, n := range master {
		if minion[name] == nil && annotations()[name].traits&inherited != 0 {
			merged[name] = n
		}
	}
	return merged
}
