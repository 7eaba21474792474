package ingressnginx

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// maySend reports whether a path gets a location. An upstream serves either canaries or the others,
// as the first Ingress to name it does.
func (t *translator) maySend(in *ingress, p *path, u *upstream) bool {
	if in.canary() == u.creator.canary() {
		return !in.canary()
	}
	canary, plain := choose(in.canary(), in, u.creator), choose(in.canary(), u.creator, in)
	dated := t.Site.Dated(in.Object, u.creator.Object)
	if !dated {
		u.doubts = append(u.doubts, ageMark(p.route.Pos, canary, plain, "decides whether the Service is a canary"))
	}
	f := t.Report(edge.Conflict, in.Object, p.service.Nearest("name"),
		"Service %q is the backend of both the canary Ingress %s and Ingress %s, and serves only the older one, %s",
		p.service.Get("name").String(), canary.key, plain.key, choose(dated, u.creator.key, "whichever that is"))
	f.Rival, f.Fix = u.creator.ID(), "give the canary a Service of its own"
	return !u.creator.canary() || !dated
}

// attachCanary makes the backends of a canary the alternatives of those with the same host and path.
func (t *translator) attachCanary(in *ingress) {
	if p := in.fallback; p != nil && p.service != nil {
		t.attach(in, p, catchAll, t.servers[catchAll].locations)
	}
	for _, r := range in.rules {
		for _, p := range r.paths {
			if p.service == nil {
				continue
			}
			var candidates []*location
			if s := t.servers[r.host]; s != nil {
				candidates = s.locations
			}
			t.attach(in, p, r.host, candidates)
		}
	}
}

func (t *translator) attach(in *ingress, p *path, host string, candidates []*location) {
	alternative, attached := t.upstreams[upstreamName(in, p.service)], false
	for _, l := range candidates {
		primary := l.upstream
		if primary == alternative {
			return // The Service is no canary's alone, which has been reported.
		}
		if primary == t.fallback || primary.creator.canary() || p != in.fallback && (l.path != p.text || l.exact != p.exact) {
			continue
		}
		attached, l.guests = true, append(l.guests, p.route)
		primary.canary = cmp.Or(primary.canary, alternative)
		if first := primary.canary.creator; primary.canary != alternative {
			t.Report(edge.Conflict, in.Object, p.node.Nearest("path"),
				"Service %q, which serves %q of %q, already has the canary Ingress %s; only the oldest canary of a Service gets requests", primary.backend.Name, p.text, host, first.key).Rival = first.ID()
			if !t.Site.Dated(in.Object, first.Object) {
				primary.doubts = append(primary.doubts, ageMark(p.node.Nearest("path"), in, first, "is the canary"))
			}
		}
	}
	if attached {
		return
	}
	alternative.removed = alternative.removed || candidates != nil
	f := t.Report(edge.OrphanCanary, in.Object, p.node.Nearest("path"),
		"the canary Ingress %s has no primary: no other Ingress has the host %q with the path %q and the same pathType, so Service %q gets no request",
		in.key, host, p.text, p.service.Get("name").String())
	f.Fix = "copy the host, path and pathType of the primary Ingress"
	if candidates == nil && t.Site.MayHide("Ingress", in.namespace) {
		f.Severity = finding.Warning
	}
}

// canaryOf gives the upstream that takes some of the requests of another, or nil.
func canaryOf(primary *upstream) *upstream {
	if c := primary.canary; c != nil && c.ready && !c.removed && c.creator.canary() {
		return c
	}
	return nil
}

// chooseCanary gives the name of one of two upstreams, or a variable that holds it. A header decides
// before a cookie, and that before the weight.
func (t *translator) chooseCanary(in *ingress, primary, canary string) string {
	choice := t.weigh(in, primary, canary)
	switches := []string{"~^always$", canary, "~^never$", primary}
	if v := in.get("canary-by-cookie"); v.set() {
		choice = t.lookupAt(v.at, in.key, "canary_cookie", t.cookie(v.text), choice, switches...)
	}
	header := in.get("canary-by-header")
	if !headerName.fits(header.text) {
		return choice
	}
	if v := in.get("canary-by-header-value"); v.set() {
		header.at, switches = v.at, []string{"~^" + regexp.QuoteMeta(v.text) + "$", canary}
	} else if v := in.get("canary-by-header-pattern"); v.set() {
		header.at, switches = v.at, []string{"~(?:" + v.text + ")", canary}
		if _, err := pcre.Compile(v.text, false); err != nil {
			switches = []string{"~.", primary}
		}
	}
	return t.lookupAt(header.at, in.key, "canary_header", headerVariable(header.text), choice, switches...)
}

func (t *translator) weigh(in *ingress, primary, canary string) string {
	const least, whole = 100, 100_00 // A total below 100 counts as 100. nginx takes hundredths of a percent.
	weight, total := in.get("canary-weight"), max(least, in.get("canary-weight-total").number())
	switch {
	case weight.number() <= 0:
		return primary
	case weight.number() >= total:
		return canary
	}
	share := whole - max(1, int(float64(weight.number())/float64(total)*whole+0.5))
	percent := strings.TrimSuffix(fmt.Sprintf("%d.%02d", max(1, share)/100, max(1, share)%100), ".00") + "%"
	name := "$canary_weight_" + digest(in.key, primary, canary)
	t.declare(name, edge.Block(weight.at, []string{"split_clients", "$request_id", name}, edge.Line(weight.at, percent, primary), edge.Line(weight.at, "*", canary)))
	return name
}

// cookie gives the variable of a cookie, whose name nginx may be unable to spell.
func (t *translator) cookie(name string) string {
	if headerName.fits(name) && !strings.Contains(name, "-") {
		return "$cookie_" + name
	}
	return t.lookup("cookie", "$http_cookie", "", `~*(?:^|[;,]) *`+regexp.QuoteMeta(name)+` *= *([^;]*)`, "$1")
}

func headerVariable(name string) string { return "$http_" + variableSuffix(name) }

func variableSuffix(header string) string {
	return strings.ReplaceAll(strings.ToLower(header), "-", "_")
}

// withAffinity adds the cookie that the balancer gives a client who has none. Its value is a matter of chance,
// and its attributes are among the settings.
func (t *translator) withAffinity(d *draft, s inherited) inherited {
	v := d.in.get("affinity")
	if !v.set() || d.claim == nil || !d.target.ready || d.target.sticky == nil {
		return s
	}
	name := t.with(d.target.sticky, "session-cookie-name").text
	fresh := t.lookupAt(v.at, d.in.key, "affinity", t.cookie(name), "", "", t.Literal(name)+"=$request_id")
	h := header{name: "Set-Cookie", text: t.lookupAt(v.at, d.in.key, "balanced", "$upstream_status", fresh, "", ""), at: v.at, beside: true}
	return choose(s.find(h) < 0, s.with(h), s)
}

// balancing gives the settings of how requests are spread over the pods of an upstream.
func (t *translator) balancing(u *upstream) (settings directives) {
	describe := func(in *ingress, names ...string) (words []string) {
		for _, name := range names {
			if v := in.get(name); v.set() {
				words = append(words, strings.TrimPrefix(name, "session-cookie-")+"="+v.text)
			}
		}
		return words
	}
	if in := u.sticky; in != nil {
		words := describe(in, "affinity-mode", "session-cookie-path", "session-cookie-domain", "session-cookie-expires", "session-cookie-max-age",
			"session-cookie-secure", "session-cookie-samesite", "session-cookie-conditional-samesite-none", "session-cookie-change-on-failure")
		if c := canaryOf(u); c != nil {
			words = append(words, describe(c.creator, "affinity-canary-behavior")...)
		}
		settings = append(settings, edge.Setting(in.get("affinity").at, "session_affinity", strings.Join(append([]string{"cookie", t.with(in, "session-cookie-name").text}, words...), " ")))
	} else if v := u.creator.get("upstream-hash-by"); v.set() {
		words := describe(u.creator, "upstream-hash-by-subset", "upstream-hash-by-subset-size")
		settings = append(settings, edge.Setting(v.at, "load_balancing", strings.Join(append([]string{"hash", v.text, "consistent"}, words...), " ")))
	} else if v := t.option(u.creator, "load-balance"); v.set() && v.text != "round_robin" {
		settings = append(settings, edge.Setting(v.at, "load_balancing", v.text))
	}
	if v := t.option(u.creator, "service-upstream"); v.on() {
		settings = append(settings, edge.Setting(v.at, "service-upstream", "true"))
	}
	return settings
}
