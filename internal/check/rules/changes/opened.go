package changes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
)

// openedByAnnotation reports each route, or each controller, whose annotations or keys let more clients in.
func (p change) openedByAnnotation() {
	told := map[*kube.Object]bool{}
	for _, s := range p.settings() {
		report := func(format string, args ...any) {
			p.Report(s.at, "in %s, %s "+format, append([]any{s.owner.ID(), s.key}, args...)...).In(s.owner)
		}
		switch s.name {
		case "whitelist-source-range", "allowlist-source-range":
			is := cmp.Or(s.is, s.sibling("allowlist-source-range"), s.sibling("whitelist-source-range")) // They are one annotation.
			if added := beyond(rangesOf(s.was), rangesOf(is)); s.was != nil && len(added) > 0 {
				report("was %q, and now lets %s reach %s", s.was.Value, delta.List(added), hostsOf(s.owner))
			}
		case "denylist-source-range":
			if lifted := beyond(words(s.is.String()), words(s.was.String())); len(lifted) > 0 {
				report("no longer keeps %s from %s", delta.List(lifted), hostsOf(s.owner))
			}
		case "auth-url", "auth-type", "auth-secret", "auth-tls-secret", "global-auth-url", "basic-auth-secret", "jwt-key":
			if s.is.String() == "" && !told[s.owner] {
				told[s.owner] = true
				report("is removed: requests reach %s without that authentication", hostsOf(s.owner))
			}
		case "enable-global-auth", "satisfy":
			if !s.created && (s.is.String() == "false" || s.is.String() == "any") {
				report("becomes %q: requests can reach %s without authentication", s.is.Value, hostsOf(s.owner))
			}
		case "policies":
			if lost := missing(words(s.was.String()), words(s.is.String())); len(lost) > 0 {
				report("no longer has %s: what that refused reaches %s", delta.List(lost), hostsOf(s.owner))
			}
		}
	}
}

// sibling gives the annotation, or the key, that has the same prefix and another name.
func (s setting) sibling(name string) *kube.Node {
	key := strings.TrimSuffix(s.key, s.name) + name
	return cmp.Or(s.owner.Get("metadata", "annotations", key), s.owner.Get("data", key))
}

// openedByPolicy reports each route that loses a policy or a filter that may guard it, and each list of a Policy that lets more in.
func (p change) openedByPolicy() {
	for c := range p.updated("VirtualServer", "VirtualServerRoute", "HTTPRoute", "GRPCRoute") {
		if lost := lostGuards(c); lost != nil {
			p.Report(slices.Concat(having(c, "policies", "filters"), c.Fields)[0].At, "%s no longer has %s: what that refused reaches %s",
				c.After.ID(), delta.List(lost), hostsOf(c.After)).In(c.After)
		}
	}
	for c := range p.updated("Policy") {
		was, is := c.Before.Get("spec", "accessControl"), c.After.Get("spec", "accessControl")
		added := beyond(rangesOf(was.Get("allow")), rangesOf(is.Get("allow")))
		for _, denied := range was.Get("deny").Items() {
			if is.Get("deny") == nil && is.Get("allow") == nil || is.Get("deny") != nil && !covered(denied.Value, rangesOf(is.Get("deny"))) {
				added = append(added, denied.Value)
			}
		}
		if len(added) > 0 {
			p.Report(slices.Concat(having(c, "accessControl"), c.Fields)[0].At, "%s now lets %s reach its routes", c.After.ID(), delta.List(added)).In(c.After)
		}
	}
}

// lostGuards names the policies and filters that a route has less often than before.
func lostGuards(c *diff.Change) (lost []string) {
	count := map[string]int{}
	for o, step := range map[*kube.Object]int{c.Before: 1, c.After: -1} {
		o.Get("spec").Walk(func(n *kube.Node) {
			for _, policy := range n.Get("policies").Items() {
				count["the Policy "+policy.Get("name").String()] += step
			}
			if ref := n.Get("extensionRef"); ref != nil {
				count["the "+ref.Get("kind").String()+" "+ref.Get("name").String()] += step
			} else if n.Key == "externalAuth" {
				count["an ExternalAuth filter"] += step
			}
		})
	}
	for name, n := range sorted(count) {
		if n > 0 {
			lost = append(lost, name)
		}
	}
	return lost
}
