package validate

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// pageSize is that of x86-64 and of most arm64 Linux. nginx counts its least sizes in pages.
const (
	pageSize     = 4 << 10
	minZone      = 8 * pageSize
	minCacheZone = 2 * pageSize
)

// A zone is a piece of shared memory. All modules of all sections share one set of names.
type zone struct {
	// owner tells the modules apart, and first is where the name first came up.
	owner string
	first *syntax.Directive
	// declared is the directive that gave it its size, which is 0 if that could not be read.
	declared *syntax.Directive
	size     int64
}

// zone finds or adds the zone that u names. It gives nil if another module has the name.
func (c *checker) zone(u use, name string) *zone {
	owner := u.spec.Module
	if u.Name == "ssl_ocsp_cache" || u.Name == "sticky" {
		owner += " " + u.Name
	}
	z := c.zones[name]
	if z == nil {
		z = &zone{owner: owner, first: u.Directive}
		c.zones[name] = z
	}
	if z.owner != owner {
		c.fail(u.Directive, ruleConflict, "the shared memory zone %s already has another use, by %q at %s", quote(name), z.first.Name, place(z.first)).
			Fix = "give each zone a name of its own, in http and stream alike"
		return nil
	}
	return z
}

// declareZone checks "name:size". An exclusive zone can be declared once, any other again with the same size.
func (c *checker) declareZone(u use, text string, least int64, exclusive bool) {
	name, sizeText, _ := strings.Cut(text, ":")
	size, ok := catalog.Size.Parse(sizeText)
	switch {
	case !ok || name == "":
		c.fail(u.Directive, ruleArguments, `invalid zone %s in %q: it must be a name and a size, as in "one:10m"`, quote(text), u.Name)
	case size < least:
		c.fail(u.Directive, ruleArguments, "zone %s is too small: it needs at least %s", quote(name), catalog.Size.Format(least))
	}
	c.sizeZone(u, name, size, exclusive)
}

func (c *checker) sizeZone(u use, name string, size int64, exclusive bool) {
	c.noteDeclared(u, name)
	switch z := c.zone(u, name); {
	case z == nil:
	case z.declared == nil:
		z.declared, z.size = u.Directive, size
	case exclusive:
		c.duplicate(u.Directive, z.declared, "zone "+quote(name))
	case size != z.size && size != 0 && z.size != 0:
		c.fail(u.Directive, ruleConflict, "the size %s of zone %s conflicts with the %s at %s",
			catalog.Size.Format(size), quote(name), catalog.Size.Format(z.size), place(z.declared)).Fix = "use one size, or another name"
	}
}

// useZone checks that a directive called declarer declares the zone, before or after u.
func (c *checker) useZone(u use, name, declarer string) {
	z := c.zone(u, name)
	if z == nil || z.declared != nil {
		return
	}
	c.later(func() {
		if z.declared == nil && !u.in.section.isUnfilled(u.Directive) {
			c.lacks(u.Directive, ruleUnknownReference, "unknown zone %s in %q: no %q declares it with a size", quote(name), u.Name, declarer)
		}
	})
}

func (c *checker) upstreamZone(u use) {
	c.noEmptyArgument(u, u.Args[:1])
	if len(u.Args) == 1 {
		c.useZone(u, u.Args[0], "zone")
		return
	}
	size, _ := catalog.Size.Parse(u.Args[1])
	c.sizeZone(u, u.Args[0], size, false)
}

func (c *checker) handleLimit(u use) {
	switch u.Name {
	case "limit_req_zone", "limit_conn_zone":
		if text, ok := c.require(u, 1, "zone="); ok {
			c.declareZone(u, text, minZone, true)
		}
		if rate, ok := u.param(1, "rate="); ok && !isRate(rate) {
			c.invalid(u, "rate="+rate, `it must be a whole number of requests and "r/s" or "r/m"`)
		}
	case "limit_req":
		if name, ok := c.require(u, 0, "zone="); ok {
			c.limit(u, name)
		}
	case "limit_conn":
		c.limit(u, u.Args[0])
	}
}

func isRate(s string) bool {
	count, perSecond := strings.CutSuffix(s, "r/s")
	if !perSecond {
		count = strings.TrimSuffix(s, "r/m")
	}
	n, _ := number(count)
	return n > 0
}

func (c *checker) limit(u use, name string) {
	c.useZone(u, name, u.Name+"_zone")
	if u.in.limits == nil {
		u.in.limits = map[string]*syntax.Directive{}
	}
	if first := u.in.limits[name]; first != nil && first.Name == u.Name {
		c.duplicate(u.Directive, first, quote(u.Name)+" for zone "+quote(name))
		return
	}
	u.in.limits[name] = u.Directive
}
