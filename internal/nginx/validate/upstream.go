package validate

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// maxRoute is the longest route that a server of an upstream may have.
const maxRoute = 32

// An upstream is a name that an upstream block declares, or a pass directive uses.
type upstream struct {
	declared *syntax.Directive
	// firstUse is the first pass directive, if that came before the block, and port the port that it wrote.
	firstUse *syntax.Directive
	port     uint16
}

func (s *section) upstream(name string) *upstream {
	name = strings.ToLower(name)
	if s.upstreams[name] == nil {
		s.upstreams[name] = &upstream{}
	}
	return s.upstreams[name]
}

func (c *checker) handleUpstream(u use) {
	switch u.Name {
	case "upstream":
		c.declareUpstream(u)
	case "server":
		c.upstreamServer(u)
	case "hash", "ip_hash", "random":
		u.in.noBackup = u.Name
	case "least_conn", "least_time":
		u.in.noBackup = ""
	case "resolver":
		c.resolver(u)
	case "zone":
		c.upstreamZone(u)
	case "sticky":
		c.sticky(u)
	}
}

func (c *checker) declareUpstream(u use) {
	name := u.Args[0]
	c.noteDeclared(u, name)
	up := u.in.section.upstream(name)
	switch {
	case up.declared != nil:
		c.duplicate(u.Directive, up.declared, "upstream "+quote(name))
		return
	case up.port != 0:
		c.upstreamWithPort(up.firstUse, name, up.port)
	}
	up.declared = u.Directive
}

func (c *checker) upstreamWithPort(pass *syntax.Directive, name string, port uint16) {
	c.fail(pass, ruleConflict, "upstream %s may not have port %d", quote(name), port).
		Fix = "remove the port: the servers of the upstream have their own"
}

// noteDeclared notes a declaration whose name is a placeholder, and so could be any name.
func (c *checker) noteDeclared(u use, name string) {
	if c.unseen == "" && hasPlaceholder(name) {
		c.unseen = "the placeholder at " + u.Pos.String()
	}
}

// useUpstream checks the constant address of a pass directive. Only proxy_pass in http has a default port.
func (c *checker) useUpstream(u use, a arg.Address, defaultPort bool) {
	if a.Unix != "" {
		return
	}
	up := u.in.section.upstream(a.Host)
	if up.declared != nil {
		if a.Port != 0 {
			c.upstreamWithPort(u.Directive, a.Host, a.Port)
		}
		return
	}
	if up.firstUse == nil {
		up.firstUse, up.port = u.Directive, a.Port
	} else if u.in.section.family == catalog.AnyHTTP {
		defaultPort = true // It joins the first use, and takes its port.
	}
	switch {
	case a.Port == 0 && !defaultPort:
		c.later(func() { c.needUpstream(u, up, a.Host, "it has no port") })
	case isName(a) && !canResolve(a.Host):
		c.later(func() { c.needUpstream(u, up, a.Host, "it is not a host name") })
	}
}

func (c *checker) needUpstream(u use, up *upstream, name, why string) {
	if up.declared == nil {
		c.lacks(u.Directive, ruleUnknownReference, `%s in %q names no "upstream" block, and %s`, quote(name), u.Name, why)
	}
}

func (c *checker) upstreamServer(u use) {
	params := u.Args[1:]
	if u.in.noBackup != "" && slices.Contains(params, "backup") {
		c.fail(u.Directive, ruleConflict, `the balancing method %q does not support "backup"`, u.in.noBackup)
	}
	if route, ok := u.param(1, "route="); ok && (route == "" || len(route) > maxRoute) {
		c.fail(u.Directive, ruleArguments, "a route must have 1 to %d characters", maxRoute)
	}
	a, ok := c.endpoint(u, u.Args[0], false)
	service, hasService := u.param(1, "service=")
	switch {
	case !ok:
	case hasService && (service == "" || !slices.Contains(params, "resolve") || a.Port != 0 || !isName(a)):
		c.fail(u.Directive, ruleArguments, `"service=" needs a name, the "resolve" parameter, and a host name with no port`)
	case !hasService && a.Port == 0 && a.Unix == "" && u.in.section.family == catalog.AnyStream:
		c.invalid(u, u.Args[0], "a server of a stream upstream needs a port")
	}
}

// finishUpstream checks what an upstream block must hold.
func (c *checker) finishUpstream(b *block) {
	if b.open || len(b.opener.Args) != 1 {
		return
	}
	name, servers := quote(b.opener.Args[0]), b.all("server")
	if len(servers) == 0 {
		mark := len(c.findings)
		c.report(finding.Error, closeOf(b.opener), ruleMissing, "no servers are inside upstream %s", name)
		if b.own("zone") != nil { // NGINX Plus can add them while it runs.
			c.holdForPlus(mark)
		}
		return
	}
	if !slices.ContainsFunc(servers, func(d *syntax.Directive) bool { return !hasParam(d, "backup") }) {
		c.fail(b.opener, ruleMissing, "upstream %s has only backup servers", name)
	}
	if !c.version.AtLeast(catalog.V(1, 27, 3)) || !slices.ContainsFunc(servers, resolvesLate) {
		return
	}
	switch {
	case b.own("zone") == nil:
		c.fail(b.opener, ruleMissing, `upstream %s needs a "zone" for its servers with "resolve"`, name)
	case b.inherited("resolver") == nil:
		c.lacks(b.opener, ruleMissing, `upstream %s needs a "resolver" for its servers with "resolve"`, name)
	}
}

func hasParam(d *syntax.Directive, param string) bool {
	return len(d.Args) > 0 && slices.Contains(d.Args[1:], param)
}

// resolvesLate reports whether nginx resolves the name of a server while it runs.
func resolvesLate(server *syntax.Directive) bool {
	if !hasParam(server, "resolve") {
		return false
	}
	a, err := arg.ParseAddress(server.Args[0], false)
	return err == nil && isName(a) && canResolve(a.Host)
}

func (c *checker) sticky(u use) {
	switch u.Args[0] {
	case "cookie":
		c.noEmptyArgument(u, u.Args[1:2])
		c.stickyParams(u, u.Args[2:], "domain=", "path=", "expires=", "samesite=", "httponly", "secure")
	case "route":
		for _, a := range u.Args[1:] {
			if name, ok := c.variableName(u, a); ok {
				c.useVariable(u.in.section, u.Directive, name)
			}
		}
	case "learn":
		c.stickyParams(u, u.Args[1:], "create=", "lookup=", "zone=", "timeout=", "header", "sync")
		c.require(u, 1, "create=")
		c.require(u, 1, "lookup=")
		if text, ok := c.require(u, 1, "zone="); ok {
			c.declareZone(u, text, minZone, true)
		}
	default:
		c.invalid(u, u.Args[0], `it must be "cookie", "route" or "learn"`)
	}
}

func (c *checker) stickyParams(u use, params []string, known ...string) {
	seen := map[string]bool{}
	for _, a := range params {
		key, value, hasValue := strings.Cut(a, "=")
		if hasValue {
			key += "="
		}
		switch {
		case !slices.Contains(known, key):
			c.invalid(u, a, "it must be "+oneOf(known))
		case key == "create=" || key == "lookup=":
			if name, ok := c.variableName(u, value); ok {
				c.useVariable(u.in.section, u.Directive, name)
			}
		case seen[key] && key != "header":
			c.fail(u.Directive, ruleDuplicate, `duplicate parameter %q in "sticky"`, key)
		case hasValue && !isStickyValue(key, value):
			c.fail(u.Directive, ruleArguments, `invalid value of %q in "sticky": %s`, key, quote(value))
		case key == "domain=" || key == "samesite=":
			c.template(u.in.section, u.Directive, value)
		}
		seen[key] = true
	}
}

func isStickyValue(key, value string) bool {
	switch key {
	case "expires=":
		return value == "max" || isKind(catalog.Sec, 0)(value)
	case "timeout=":
		return isKind(catalog.Msec, 1)(value)
	case "samesite=":
		return strings.Contains(value, "$") || slices.Contains([]string{"strict", "lax", "none"}, strings.ToLower(value))
	}
	return value != ""
}
