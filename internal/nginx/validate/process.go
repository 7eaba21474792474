package validate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// defaultConnections is the default of worker_connections.
const defaultConnections = 512

// checkEvents checks that there is an events block, with a connection for each listening socket.
func (c *checker) checkEvents(cfg *syntax.Config, top *block) {
	if c.events != nil {
		c.checkConnections()
		return
	}
	if cfg.Fragment || top.own("events") != nil || top.own("include") != nil || slices.ContainsFunc(cfg.Directives, isDamaged) {
		return
	}
	var at source.Pos
	switch i := slices.IndexFunc(cfg.Directives, func(d *syntax.Directive) bool { return d.HasBlock }); {
	case len(cfg.Directives) > 0:
		at = cfg.Directives[max(i, 0)].Pos
	case len(cfg.Sources) > 0:
		at = source.Pos{File: cfg.Sources[0], Line: 1}
	default:
		return
	}
	c.report(finding.Error, at, ruleMissing, `no "events" block in the configuration`).Fix = `add "events {}" at the top level`
}

func isDamaged(d *syntax.Directive) bool { return d.Recovered }

func (c *checker) checkConnections() {
	at, connections := c.events.opener, int64(defaultConnections)
	if d := c.events.own("worker_connections"); d != nil {
		var ok bool
		if connections, ok = number(c.events.value(d.Name)); !ok {
			return
		}
		at = d
	} else if c.events.open {
		return
	}
	if connections <= int64(len(c.ports)) {
		c.fail(at, ruleConflict, "%d worker_connections are not enough for %d listening sockets", connections, len(c.ports))
	}
}

func (c *checker) loadModule(u use) {
	c.mustPrecede(u, "events", "http", "stream", "mail")
	file := path.Base(u.Args[0])
	if first := c.modules[file]; first != nil {
		c.duplicate(u.Directive, first, "module "+quote(file))
	}
	c.modules[file] = u.Directive
	name := strings.TrimSuffix(file, "_module.so")
	switch strings.TrimPrefix(strings.TrimPrefix(name, "ngx_http_"), "ngx_stream_") {
	case "ngx_stream", "ngx_mail", "geoip", "image_filter", "xslt_filter", "perl", "js":
	default:
		c.foreign = cmp.Or(c.foreign, "the module "+quote(file))
	}
}

// mustPrecede reports a directive that comes after a block which has already used its setting.
func (c *checker) mustPrecede(u use, blocks ...string) {
	for _, name := range blocks {
		if earlier := u.in.own(name); earlier != nil {
			c.fail(u.Directive, ruleContext, "%q comes too late", u.Name).Fix = fmt.Sprintf("move it before the %q at %s", name, earlier.Pos)
			return
		}
	}
}

func (c *checker) threadPool(u use) {
	if first := c.threadPools[u.Args[0]]; first != nil {
		c.duplicate(u.Directive, first, "thread pool "+quote(u.Args[0]))
	}
	c.threadPools[u.Args[0]] = u.Directive
	c.require(u, 1, "threads=")
}

func (c *checker) aio(u use) {
	name, ok := strings.CutPrefix(u.Args[0], "threads=")
	if !ok || name == "default" || strings.Contains(name, "$") {
		return
	}
	c.later(func() {
		if c.threadPools[name] == nil {
			c.lacks(u.Directive, ruleUnknownReference, `unknown thread pool %s: no "thread_pool" declares it`, quote(name))
		}
	})
}

func (c *checker) cpuAffinity(u use) {
	masks := u.Args
	if masks[0] == "auto" {
		if masks = masks[1:]; len(masks) > 1 {
			c.invalid(u, masks[1], `only one mask may follow "auto"`)
		}
	}
	for _, mask := range masks {
		if strings.Trim(mask, "01 ") != "" {
			c.invalid(u, mask, "a mask is made of 0 and 1")
		}
	}
}

// maxLevelDigits is how many digits of a file's number the levels of a temporary path may take.
const maxLevelDigits = 10

func (c *checker) tempPath(u use) {
	var digits int64
	for _, level := range u.Args[1:] {
		n, _ := number(level)
		digits += min(n, maxLevelDigits)
	}
	if digits > maxLevelDigits {
		c.fail(u.Directive, ruleArguments, "the levels of %q add up to more than %d", u.Name, maxLevelDigits)
	}
	c.claimFolder(u)
}

// claimFolder checks that the folder of a cache has no other use, and that of temporary files one layout.
func (c *checker) claimFolder(u use) {
	name := strings.TrimSuffix(u.Args[0], "/")
	first, taken := c.folders[name]
	isCache := func(u use) bool { return strings.HasSuffix(u.Name, "_cache_path") }
	switch {
	case !taken:
		c.folders[name] = u
	case isCache(u) || isCache(first):
		c.fail(u.Directive, ruleConflict, "the folder %s is already used by %q at %s", quote(name), first.Name, place(first.Directive))
	case !slices.Equal(u.Args[1:], first.Args[1:]):
		c.fail(u.Directive, ruleConflict, "the folder %s has other levels in %q at %s", quote(name), first.Name, place(first.Directive))
	}
}
