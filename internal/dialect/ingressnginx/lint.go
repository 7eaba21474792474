package ingressnginx

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// lint reports what the merged Ingresses do that their authors cannot have meant.
func (t *translator) lint(all []*ingress) {
	for _, in := range all {
		if in.canary() {
			t.lintCanary(in)
			continue
		}
		t.lintCaptures(in)
		for _, r := range in.rules {
			for _, p := range r.paths {
				t.lintRegex(in, t.servers[r.host], p)
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(t.servers)) {
		t.lintSpread(t.servers[host])
		t.lintHostWide(t.servers[host])
	}
}

// looksLikeRegex reports whether a path has what hardly any URL has, and most regexes do.
func looksLikeRegex(path string) bool {
	return strings.ContainsAny(path, `(*[|^\?`) || strings.HasSuffix(path, "$") || strings.Contains(path, ".+")
}

func (t *translator) lintRegex(in *ingress, s *server, p *path) {
	if !looksLikeRegex(p.text) || in.asksRegex(p.text).set() || in.written["use-regex"] != nil && !in.get("use-regex").set() || len(t.hostDoubts[s.host]) > 0 {
		return
	}
	f := t.Report(edge.MisreadPath, in.Object, p.route.Pos, "the path %q looks like a pattern, but Ingress %s has no use-regex, ", p.text, in.key)
	f.Fix = "add " + t.prefix + `use-regex: "true"`
	if bare, isGlob := strings.CutSuffix(p.text, "*"); isGlob && strings.HasSuffix(bare, "/") && !looksLikeRegex(bare) {
		f.Fix = "write " + strconv.Quote(bare) + " with pathType: Prefix"
	}
	if s.regex.set() {
		f.Severity = finding.Warning
		f.Message += "so it is one only while Ingress " + s.regexOwner.key + " makes the paths of " + strconv.Quote(s.host) + " regexes"
	} else {
		f.Message += "so it matches only a request with those very characters"
	}
}

// lintSpread reports the annotation that turns the plain paths of other Ingresses into regexes.
func (t *translator) lintSpread(s *server) {
	if !s.regex.set() {
		return
	}
	i := slices.IndexFunc(s.locations, func(l *location) bool {
		return l.claim != nil && !l.in.asksRegex(l.claim.text).set() && !looksLikeRegex(l.claim.text) && (l.claim.text != "/" || l.exact)
	})
	if i < 0 {
		return
	}
	victim := s.locations[i]
	f := t.Report(edge.MisreadPath, s.regexOwner.Object, s.regex.at,
		"%s makes every path of the host %q a regex, so %q of Ingress %s ignores case and also takes %q",
		strings.TrimPrefix(s.regex.node.Key, t.prefix), s.host, victim.claim.text, victim.in.key, victim.claim.text+"x")
	f.Rival = victim.in.ID()
	f.Severity, f.Fix = finding.Warning, "give the regexes a host of their own, or write the other paths as regexes that end where they should"
}

// lastCapture gives the highest group that a text uses.
func lastCapture(text string) (group int) {
	for _, rest := range strings.Split(text, "$")[1:] {
		if rest != "" && '1' <= rest[0] && rest[0] <= '9' {
			group = max(group, int(rest[0]-'0'))
		}
	}
	return group
}

func (t *translator) lintCaptures(in *ingress) {
	target := in.get("rewrite-target")
	group := lastCapture(target.text)
	if group == 0 {
		t.lintFixedTarget(in, target)
		return
	}
	for _, r := range in.rules {
		for _, p := range r.paths {
			re, err := pcre.Compile(p.text, true)
			if err != nil || re.Groups() >= group {
				continue
			}
			f := t.Report(edge.MissingCapture, in.Object, p.route.Pos, "rewrite-target %q uses $%d, but the path %q has %s, so $%[2]d is empty for every request",
				target.text, group, p.text, countGroups(re.Groups()))
			f.Fix = "give the path the group, or move it to an Ingress without this rewrite-target"
			// An exact path has nothing to keep, and a target that keeps another group may be right for this path.
			if p.exact || re.Groups() > 0 && strings.Contains(target.text, "$"+strconv.Itoa(re.Groups())) {
				f.Severity = finding.Warning
			}
		}
	}
}

// lintFixedTarget reports a target that keeps nothing of a path that stands for many.
func (t *translator) lintFixedTarget(in *ingress, target value) {
	if !strings.HasPrefix(target.text, "/") || strings.Contains(target.text, "$") {
		return
	}
	for _, r := range in.rules {
		for _, p := range r.paths {
			// A target with a dot is a file, such as robots.txt or the one page of an app.
			if !p.exact && p.text != target.text && !strings.HasSuffix(p.text, "$") && !strings.Contains(target.text, ".") {
				f := t.Report(edge.MissingCapture, in.Object, target.at,
					"rewrite-target %q uses no group of the path %q, and replaces the whole path: every request below it reaches the backend as %[1]q", target.text, p.text)
				f.Severity, f.Fix = finding.Warning, "to strip a prefix, write the path as /prefix(/|$)(.*) and the target as /$2"
				return
			}
		}
	}
}

func countGroups(n int) string {
	if n == 0 {
		return "no group"
	}
	return "only " + strconv.Itoa(n) + choose(n == 1, " group", " groups")
}

func (t *translator) lintCanary(in *ingress) {
	if v := in.get("canary-by-header-pattern"); v.set() && in.get("canary-by-header-value").set() {
		t.idle(in, "canary-by-header-pattern", "canary-by-header-value takes its place")
	} else if _, err := pcre.Compile(v.text, false); err != nil {
		t.Report(edge.InvalidAnnotation, in.Object, v.at, "canary-by-header-pattern is %q, which is no regex (%v); no request with the header goes to the canary", v.text, err)
	}
	// A canary is often a copy of its primary, so only an annotation that differs from the primary's misleads.
	for _, r := range in.rules {
		s := t.servers[r.host]
		if s == nil || len(r.paths) == 0 || s.first[r.paths[0].text] == nil {
			continue
		}
		primary := s.first[r.paths[0].text].in
		for _, name := range slices.Sorted(maps.Keys(in.notes)) {
			if !isQuiet(name) && !strs.HasAnyPrefix(name, "canary", "affinity-canary", "load-balance", "upstream-hash-by", "service-upstream", "auth-tls-", "proxy-ssl-") &&
				primary != nil && in.get(name).text != primary.get(name).text {
				t.idle(in, name, "a canary takes it from its primary, Ingress %s", primary.key)
			}
		}
		return
	}
}

// lintHostWide reports the annotations of which a host takes only one.
func (t *translator) lintHostWide(s *server) {
	for _, name := range []string{"server-snippet", "server-alias", "auth-tls-secret", "ssl-ciphers"} {
		first, _ := t.oldestWith(s.members, name)
		for _, in := range s.members {
			if v := in.get(name); v.set() && v.text != first.get(name).text {
				t.idle(in, name, "the host %q takes only that of its oldest Ingress, %s", s.host,
					choose(t.Site.Dated(in.Object, first.Object), "", "which may be ")+first.key)
			}
		}
	}
}
