package validate

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// strictOff is the release from which "off" cannot share a block with rules of proxy_redirect and the like.
var strictOff = catalog.V(1, 19, 3)

// handleBackend checks the directives of proxy, fastcgi and their kin, by the name after the prefix.
func (c *checker) handleBackend(u use) {
	switch name := strings.TrimPrefix(u.Name, u.prefix()); name {
	case "_pass":
		c.pass(u)
	case "_bind":
		c.localAddress(u)
	case "_redirect", "_cookie_path", "_cookie_domain", "_cookie_flags":
		c.proxyRewrite(u)
	case "_cache":
		c.cache(u)
	case "_store":
		c.store(u)
	case "_cache_path":
		c.cachePath(u)
	case "_temp_path":
		c.tempPath(u)
	case "_ssl_certificate_cache":
		c.cacheWithMax(u)
	case "_split_path_info":
		if re := c.compile(u.Directive, u.Args[0]); re.err == nil && re.groups != 2 {
			c.invalid(u, u.Args[0], "the pattern must have 2 captures, the script and the path after it")
		}
	case "_buffers", "_buffer_size", "_busy_buffers_size", "_temp_file_write_size", "_max_temp_file_size":
		u.in.section.tuned[u.prefix()] = true
	}
}

// schemes gives the prefixes that the address of a pass directive may have, the one for TLS last.
func schemes(u use) []string {
	switch u.spec.Module {
	case "http_proxy":
		return []string{"http://", "https://"}
	case "http_grpc":
		return []string{"grpc://", "grpcs://"}
	case "http_uwsgi":
		return []string{"uwsgi://", "suwsgi://"}
	}
	return nil
}

func (c *checker) pass(u use) {
	if len(u.Args) == 0 {
		return
	}
	text, isProxy, known := u.Args[0], u.spec.Module == "http_proxy", schemes(u)
	if u.Name == "memcached_pass" {
		c.useVariable(u.in.section, u.Directive, "memcached_key")
	}
	if strings.Contains(text, "$") && u.spec.Variables {
		if known != nil && len(placeholders(u.in.section, u.Args, expanded)) == 0 {
			c.later(func() { c.checkBackendTLS(u.in, u.prefix()) })
		}
		return
	}
	for i, scheme := range known {
		if len(text) >= len(scheme) && strings.EqualFold(text[:len(scheme)], scheme) {
			if text = text[len(scheme):]; i > 0 {
				c.later(func() { c.checkBackendTLS(u.in, u.prefix()) })
			}
			break
		}
	}
	if isProxy && text == u.Args[0] {
		c.fail(u.Directive, ruleArguments, `invalid URL prefix in "proxy_pass": it must start with "http://" or "https://"`)
		return
	}
	a, ok := c.address(u, text, isProxy)
	if !ok || hasPlaceholder(text) {
		return
	}
	c.useUpstream(u, a, isProxy)
	if a.URI != "" && !u.in.takesURI() {
		c.fail(u.Directive, ruleContext, `"proxy_pass" cannot have a URI part (%s) in a regular-expression or named location, or inside "if" or "limit_except"`, quote(a.URI)).
			Fix = `remove the URI part, and change the path with "rewrite ... break" if need be`
	}
}

func (c *checker) streamPass(u use) {
	if strings.Contains(u.Args[0], "$") {
		return
	}
	if a, ok := c.address(u, u.Args[0], false); ok && a.Unix == "" && (isName(a) || a.Port == 0) {
		c.invalid(u, u.Args[0], "it must be an IP address with a port, or a socket")
	}
}

// localAddress checks proxy_bind and its kin.
func (c *checker) localAddress(u use) {
	text := u.Args[0]
	if text == "off" && len(u.Args) == 1 || strings.Contains(text, "$") {
		return
	}
	if strings.Count(text, ":") > 1 && text[0] != '[' {
		text = "[" + text + "]"
	}
	if a, ok := c.address(u, text, false); ok && !a.IP.IsValid() {
		c.invalid(u, u.Args[0], `it must be an IP address or "off"`)
	}
}

// proxyRewrite checks proxy_redirect and the directives that rewrite cookies.
func (c *checker) proxyRewrite(u use) {
	if c.version.AtLeast(strictOff) {
		c.offStandsAlone(u)
	}
	first, isRedirect := u.Args[0], u.Name == "proxy_redirect"
	if len(u.Args) == 1 {
		switch {
		case first == "off", isRedirect && first == "false" && !c.version.AtLeast(strictOff):
		case isRedirect && first == "default":
			c.redirectDefault(u)
		default:
			c.invalid(u, first, "a second argument must follow it")
		}
		return
	}
	if pattern, ok := strings.CutPrefix(first, "~"); !ok {
		c.template(u.in.section, u.Directive, first)
	} else if isRedirect || u.Name == "proxy_cookie_path" {
		c.regex(u.in.section, u.Directive, strings.TrimPrefix(pattern, "*"))
	} else {
		c.regex(u.in.section, u.Directive, pattern)
	}
	for _, a := range u.Args[1:] {
		c.template(u.in.section, u.Directive, a)
	}
}

func (c *checker) redirectDefault(u use) {
	switch pass := u.in.own("proxy_pass"); {
	case pass == nil && u.in.own("include") == nil:
		c.fail(u.Directive, ruleConflict, `"proxy_redirect default" must come after a "proxy_pass" in the same block`)
	case pass != nil && len(pass.Args) == 1 && strings.Contains(pass.Args[0], "$") && !u.in.section.isUnfilled(pass):
		c.fail(u.Directive, ruleConflict, `"proxy_redirect default" cannot be used with a "proxy_pass" that has variables`)
	}
}

// offStandsAlone checks a repeatable directive whose "off" must be its only use in a block.
func (c *checker) offStandsAlone(u use) {
	isOff := func(args []string) bool { return len(args) == 1 && args[0] == "off" }
	s := u.in.setting(u.Name)
	if len(s.more) == 0 || u.Name == "http2_push" && isOff(u.Args) && isOff(s.first.Args) {
		return
	}
	if isOff(u.Args) || isOff(s.first.Args) {
		c.duplicate(u.Directive, s.first, quote(u.Name)+` directive, where "off" must stand alone`)
	}
}

func (c *checker) cache(u use) {
	if u.Args[0] == "off" {
		return
	}
	c.excludes(u, u.prefix()+"_store")
	if !strings.Contains(u.Args[0], "$") {
		c.useZone(u, u.Args[0], u.prefix()+"_cache_path")
	}
}

func (c *checker) store(u use) {
	if c.version.AtLeast(catalog.V(1, 27, 3)) {
		c.noEmptyArgument(u, u.Args)
	}
	if u.Args[0] != "off" {
		c.excludes(u, u.prefix()+"_cache")
	}
}

// excludes reports an earlier directive of the block that is not off.
func (c *checker) excludes(u use, other string) {
	if d := u.in.own(other); d != nil && u.in.value(other) != "off" && !u.in.section.isUnfilled(d) {
		c.fail(u.Directive, ruleConflict, "%q cannot be in one block with the %q at %s", u.Name, other, place(d))
	}
}

func (c *checker) cachePath(u use) {
	if levels, ok := u.param(1, "levels="); ok && levels != "" {
		const maxLevels = 3
		parts := strings.Split(levels, ":")
		for _, part := range parts {
			if part != "1" && part != "2" || len(parts) > maxLevels {
				c.invalid(u, "levels="+levels, `it must be one to three of 1 and 2, as in "1:2"`)
			}
		}
	}
	c.claimFolder(u)
	if text, ok := c.require(u, 1, "keys_zone="); ok {
		c.declareZone(u, text, minCacheZone, true)
	}
}
