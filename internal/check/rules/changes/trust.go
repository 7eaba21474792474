package changes

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var snippetAdded = &rule.Rule{
	ID:       "snippet-added",
	Severity: finding.Warning,
	Doc: `A route or a controller gets a new or edited snippet of raw nginx config, or snippets are turned on.

It runs inside the shared controller, where it can reach other teams' routes and Secrets, and a fault in it
stops every reload.

Use an annotation or a policy made for the purpose, or have the platform's owners review it.`,
	Good: anIngress,
	Bad:  edited(anIngress, "proxy-body-size: 8m", "server-snippet: return 404;"),
	Change: on(func(p change) {
		const consequence = "raw nginx config runs inside the shared controller"
		for _, s := range p.settings() {
			if isSwitch := s.name == "allow-snippet-annotations"; isSwitch && isOn(s.is.String()) || !isSwitch && s.is != nil && strings.Contains(s.name, "snippet") {
				p.Report(s.at, "in %s, %s is new or changes: %s", s.owner.ID(), s.key, consequence).In(s.owner)
			}
		}
		for c := range p.written("VirtualServer", "VirtualServerRoute", "TransportServer", "SnippetsFilter", "SnippetsPolicy") {
			had := snippets(old(c))
			for _, n := range snippets(c.After) {
				if !slices.ContainsFunc(had, func(other *kube.Node) bool { return kube.Equal(n, other) }) {
					p.Report(n.Pos, "in %s, %s is new or changes: %s", c.After.ID(), n.Key, consequence).In(c.After)
				}
			}
		}
	}),
}

func snippets(o *kube.Object) (found []*kube.Node) {
	o.Get("spec").Walk(func(n *kube.Node) {
		if strings.HasSuffix(strings.ToLower(n.Key), "snippets") {
			found = append(found, n)
		}
	})
	return found
}

// everyone is the ranges of all addresses.
var everyone = []string{"0.0.0.0/0", "::/0"}

// covered reports whether an address or a range lies within one of some others. A name covers only itself.
func covered(text string, others []string) bool {
	parse := func(text string) netip.Prefix {
		if addr, err := netip.ParseAddr(text); err == nil {
			return netip.PrefixFrom(addr, addr.BitLen())
		}
		prefix, _ := netip.ParsePrefix(text) // The zero prefix contains nothing.
		return prefix
	}
	inner := parse(text)
	return slices.ContainsFunc(others, func(other string) bool {
		outer := parse(other)
		return other == text || outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	})
}

// beyond gives the ranges that the old ones did not cover.
func beyond(was, is []string) []string {
	return slices.DeleteFunc(missing(is, was), func(text string) bool { return covered(text, was) })
}

// rangesOf reads a list of ranges, of which none stands for everyone.
func rangesOf(n *kube.Node) []string {
	ranges := words(n.String())
	for _, item := range n.Items() {
		ranges = append(ranges, item.Value)
	}
	if len(ranges) == 0 {
		return everyone
	}
	return ranges
}

var realIPWidened = &rule.Rule{
	ID:       "real-ip-widened",
	Severity: finding.Warning,
	Doc: `More peers are trusted to say what a client's address is.

Anyone in the new range can then pass allow lists and rate limits, and forge the logs.

Trust only the addresses of the load balancers in front.`,
	Good: aServer,
	Bad:  edited(aServer, "10.0.1.0/24", "10.0.0.0/8"),
	Change: on(func(p change) {
		const consequence = "a peer there can claim any client address"
		for _, s := range p.settings() {
			var added []string
			switch s.name {
			case "proxy-real-ip-cidr": // ingress-nginx trusts everyone unless it is told otherwise.
				added = beyond(rangesOf(s.was), rangesOf(s.is))
			case "set-real-ip-from":
				added = beyond(words(s.was.String()), words(s.is.String()))
			case "use-forwarded-headers", "enable-real-ip":
				if isOn(s.is.String()) {
					added = rangesOf(s.owner.Get("data", "proxy-real-ip-cidr"))
				}
			}
			if len(added) > 0 {
				p.Report(s.at, "in %s, %s now trusts %s: %s", s.owner.ID(), s.key, delta.List(added), consequence).In(s.owner)
			}
		}
		for was, is := range p.configs() {
			var trusted []string
			for _, d := range find(was.Config.Directives, named("set_real_ip_from")) {
				trusted = append(trusted, d.Args[0])
			}
			var added []string
			var first *syntax.Directive
			for _, d := range find(is.Config.Directives, named("set_real_ip_from")) {
				if !covered(d.Args[0], trusted) {
					added, first = append(added, d.Args[0]), cmp.Or(first, d)
				}
			}
			if first != nil {
				p.Report(first.Pos, "set_real_ip_from now trusts %s, where it trusted %s: %s", delta.List(added), cmp.Or(delta.List(trusted), "nobody"), consequence)
			}
		}
	}),
}

var protectionRemoved = &rule.Rule{
	ID:       "protection-removed",
	Severity: finding.Warning,
	Doc: `A route or a location loses its authentication, an allow list grows, or a policy that guards traffic is deleted.

For nginx config, the traffic shows the requests that are newly let in.

Restore it, unless the backend is meant to be open.`,
	Good: edited(anIngress, "proxy-body-size: 8m", "whitelist-source-range: 10.0.0.0/8"),
	Bad:  anIngress,
	Change: on(func(p change) {
		for c := range p.updated("Service") {
			was, is := c.Before.Get("spec", "loadBalancerSourceRanges"), c.After.Get("spec", "loadBalancerSourceRanges")
			if added := beyond(rangesOf(was), rangesOf(is)); len(added) > 0 && c.After.Get("spec", "type").String() == "LoadBalancer" {
				p.Report(c.After.Nearest("spec", "loadBalancerSourceRanges"), "the loadBalancerSourceRanges of %s now let in %s", c.After.ID(), delta.List(added)).In(c.After)
			}
		}
		for o := range p.pruned() {
			if strings.HasSuffix(o.Kind(), "NetworkPolicy") || slices.Contains([]string{"AuthorizationPolicy", "SecurityPolicy", "ValidatingWebhookConfiguration"}, o.Kind()) {
				p.Report(o.Nearest("kind"), "%s is no longer rendered, so pruning deletes it: what it allowed and refused changes", o.ID()).In(o)
			}
		}
	}, change.openedByAnnotation, change.openedByPolicy, change.openedLocations),
}

var namespaceSelectorChanged = &rule.Rule{
	ID:       "namespace-selector-changed",
	Severity: finding.Warning,
	Doc: `A policy, a webhook, a Gateway or a controller applies to other namespaces.

It then covers workloads that are not in this change, or stops covering them.

List the namespaces that the old and the new selector match, in each cluster.`,
	Good: aWebhook,
	Bad:  edited(aWebhook, "stage: prod", "stage: test"),
	Change: on(func(p change) {
		const consequence = "it applies to other namespaces"
		for c := range p.updated() {
			fields := slices.DeleteFunc(slices.Clone(c.Fields), func(f diff.Field) bool {
				found := strings.Contains(f.Path.Schema(), "namespaceSelector") || strings.Contains(f.Path.Schema(), "allowedRoutes")
				for _, n := range []*kube.Node{f.Before, f.After} {
					n.Walk(func(n *kube.Node) { found = found || n.Key == "namespaceSelector" })
				}
				return !found
			})
			if len(fields) > 0 && c.After.Kind() != "CustomResourceDefinition" && kube.PodOf(c.After) == nil && !strings.HasSuffix(c.After.Kind(), "Monitor") {
				p.flag(c, fields, consequence)
			}
		}
		for _, name := range []string{"-watch-namespace", "-watch-namespace-selector", "-watch-namespace-label"} {
			p.flagControllerFlag(name, consequence)
		}
	}),
}

var webhookPolicyChanged = &rule.Rule{
	ID:       "webhook-policy-changed",
	Severity: finding.Warning,
	Doc: `The failurePolicy of an admission webhook changes.

With Ignore, objects pass unchecked while the webhook is down. With Fail, none that it covers can be applied.

Have the platform's owners review it.`,
	Good: aWebhook,
	Bad:  edited(aWebhook, "Fail", "Ignore"),
	Change: on(func(p change) {
		for c := range p.updated("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy") {
			for _, f := range having(c, "failurePolicy") {
				consequence := "while it fails, no object that it covers can be applied"
				if f.After.String() == "Ignore" {
					consequence = "while it fails, objects pass unchecked"
				}
				p.flag(c, []diff.Field{f}, consequence)
			}
		}
	}),
}
