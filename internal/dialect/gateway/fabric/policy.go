package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A target is an object that a policy applies to.
type target struct{ kind, namespace, name string }

func targetOf(o *kube.Object) target { return target{o.Kind(), edge.Namespace(o), o.Name()} }

func serviceOf(b edge.Backend) target {
	if b.Service != nil {
		return targetOf(b.Service)
	}
	return target{"Service", b.Namespace, b.Name}
}

func (t *translator) gatewayTarget() target { return target{"Gateway", t.gw.Namespace, t.gw.Name} }

// A policy is an object that targets others.
type policy struct {
	*kube.Object
	// kind is nil for a BackendTLSPolicy, and for one that is not modelled.
	kind    *policyKind
	refs    []*kube.Node
	targets []target
	refused bool
	// snippets are what it puts in the http block and the servers of a Gateway, and in the locations of a route.
	snippets
	// declarations go in the http block wherever it applies.
	declarations block
}

// readPolicies reads those that target the Gateway, its routes or any Service.
func (t *translator) readPolicies() {
	own := map[target]bool{t.gatewayTarget(): true}
	for _, r := range t.gw.Routes {
		own[targetOf(r.Object)] = true
		for _, rule := range r.Rules {
			for _, ref := range rule.Backends {
				own[t.resolve("Service", ref.Namespace, ref.Name)] = true
			}
			for _, f := range rule.Filters {
				if f.Backend != nil {
					own[t.resolve("Service", f.Backend.Namespace, f.Backend.Name)] = true
				}
			}
		}
	}
	t.policies = map[target][]*policy{}
	objects := slices.Clone(kube.Derived(t.Site.Objects, findPolicies))
	slices.SortStableFunc(objects, t.compareAge)
	for _, o := range objects {
		p := t.findTargets(o)
		if !slices.ContainsFunc(p.targets, func(to target) bool { return own[to] }) {
			continue
		}
		if t.readPolicy(p) {
			for _, to := range p.targets {
				t.policies[to] = append(t.policies[to], p)
			}
		}
	}
}

// policyObjects are those of a site that target others.
type policyObjects []*kube.Object

func findPolicies(objects *kube.Set) (found policyObjects) {
	for _, o := range objects.All() {
		if refsOf(o) != nil && objects.Find(o.Kind(), o.Namespace(), o.Name()) == o {
			found = append(found, o)
		}
	}
	return found
}

func refsOf(o *kube.Object) []*kube.Node {
	if ref := o.Get("spec", "targetRef"); ref != nil {
		return []*kube.Node{ref}
	}
	return o.Get("spec", "targetRefs").Items()
}

// resolve gives the target that a reference leads to.
func (t *translator) resolve(kind, namespace, name string) target {
	if o := t.Site.Find(kind, namespace, name); o != nil {
		return targetOf(o)
	}
	return target{kind, namespace, name}
}

// findTargets follows the references of a policy. Of the controller's own, it reports those that lead nowhere.
func (t *translator) findTargets(o *kube.Object) *policy {
	p := &policy{Object: o, refs: refsOf(o), snippets: snippets{owner: o}}
	if o.Group() == group {
		p.kind = policyKinds[o.Kind()]
	}
	for _, ref := range p.refs {
		kind, called := ref.Get("kind").String(), ref.Get("name").String()
		namespace := cmp.Or(ref.Get("namespace").String(), edge.Namespace(o))
		if kind != "Service" && ref.Get("group").String() != gateway.Group {
			continue
		}
		to := t.resolve(kind, namespace, called)
		p.targets = appendNew(p.targets, to)
		if p.kind != nil && to != t.gatewayTarget() && t.Site.Find(kind, namespace, called) == nil && !t.Site.MayHide(kind, namespace) {
			f := t.absent(ref.Nearest("name"), kind, namespace, called)
			if reported := t.refuse(edge.Unresolved, o, f, name(o)+" does not apply to it"); f.fix == "" {
				reported.Severity = finding.Warning // Nothing shows that it is meant for an object that is there.
			}
		}
	}
	return p
}

// readPolicy validates a policy and writes its directives. It reports whether the policy has any effect.
func (t *translator) readPolicy(p *policy) bool {
	ignored := product + " ignores " + name(p.Object)
	backendTLS := p.Kind() == "BackendTLSPolicy" && p.Group() == gateway.Group
	mark := unfilled(p.Get("spec"))
	if p.kind == nil && !backendTLS {
		if !slices.ContainsFunc(p.targets, func(to target) bool { return to.kind != "Service" }) {
			return false
		}
		mark = edge.Unknown(p.Nearest("spec"), "what "+name(p.Object)+" does is not modelled", p.Get("spec"))
	} else if p.Kind() == snippetsPolicy && t.has(p.kind.since) && !t.flag("snippets") {
		t.refuseSnippets(p.Object, p.Object, p.Nearest("spec", "snippets"), "it has no effect")
		return false
	}
	t.Cover(p.Object)
	var f *fault
	switch {
	case mark != nil:
		p.kind, p.server, p.location = nil, block{mark}, block{mark}
	case backendTLS:
		f, ignored = t.backendTLSFault(p), "the requests for the Services of "+name(p.Object)+" get 500"
	case !t.has(p.kind.since):
		f = faultAt(p.Nearest("kind"), "it is of the kind %s, which %s", p.Kind(), t.tooOld(p.kind.since))
	default:
		f = t.readSettings(p)
	}
	if p.refused = f != nil; p.refused {
		t.refuse(edge.Rejected, p.Object, f, ignored)
	}
	return !p.refused || backendTLS
}

// applyPolicies takes those out of force that conflict, and writes what the others have for the http block.
func (t *translator) applyPolicies() {
	t.refuseOverlaps()
	targets := []target{t.gatewayTarget()}
	for _, r := range t.gw.Routes {
		targets = append(targets, targetOf(r.Object))
	}
	for _, to := range targets {
		t.settle(to)
	}
	for _, to := range targets {
		t.policies[to] = slices.DeleteFunc(t.policies[to], func(p *policy) bool { return p.refused })
		for _, p := range t.policies[to] {
			t.declare("zones of "+p.ID(), p.declarations...)
			if to == t.gatewayTarget() && p.Kind() == snippetsPolicy {
				t.include(&p.snippets)
			} else if to == t.gatewayTarget() {
				t.declare(p.ID(), p.http...)
			}
		}
	}
}

// settle refuses each policy of a target that sets something that an older one of its kind sets too.
func (t *translator) settle(to target) {
	policies := t.policies[to]
	for i, loser := range policies {
		for _, winner := range policies[:i] {
			if loser.refused || winner.refused || loser.kind == nil || loser.kind != winner.kind {
				continue
			}
			for _, s := range loser.kind.settings {
				if field := s.in(loser); field != nil && s.in(winner) != nil && !loser.refused {
					loser.refused = true
					doubts := t.reportLoser(winner, loser, field.Pos, fmt.Sprintf("%s for the %s %s/%s", s.path, to.kind, to.namespace, to.name))
					winner.server, winner.location = slices.Concat(winner.server, doubts), slices.Concat(winner.location, doubts)
				}
			}
		}
	}
}

// reportLoser reports a policy that conflicts with an older one. It gives a mark if their ages are not known.
func (t *translator) reportLoser(winner, loser *policy, at source.Pos, what string) (doubts block) {
	effect := product + " ignores all of the former, which is the newer"
	if !t.Site.Dated(winner.Object, loser.Object) {
		effect = product + " ignores all of whichever is created later"
		doubts = block{edge.Unknown(at, "two policies set "+what+", the older wins, and the source does not show which that is", loser.Get("spec"))}
	} else if t.Site.CompareAge(winner.Object, loser.Object) == 0 {
		effect = product + " ignores all of the former, which comes later by name"
	}
	reported := t.refuse(edge.Conflict, loser.Object, faultAt(at, "%s and %s (%s) both set %s", name(loser.Object), name(winner.Object), winner.Pos, what), effect)
	if reported.Rival = winner.ID(); slices.Equal(settingsOf(winner), settingsOf(loser)) {
		reported.Severity = finding.Warning
		return nil
	}
	return doubts
}

// settingsOf stands for all that a policy says but its targets.
func settingsOf(p *policy) (digests []string) {
	for _, field := range p.Get("spec").Fields() {
		if !strings.HasPrefix(field.Key, "targetRef") {
			digests = append(digests, edge.Digest(field))
		}
	}
	slices.Sort(digests)
	return digests
}

// refuseOverlaps refuses each policy of a route that shares a path with a route that the policy does not target.
// The controller sees that only where both have the very same list of hosts.
func (t *translator) refuseOverlaps() {
	type place struct {
		port        int
		hosts, path string
	}
	var places []place
	users := map[place][]*gateway.Route{}
	for _, l := range t.gw.Listeners {
		for _, a := range l.Routes {
			hosts := strings.Join(t.accepted(l, a), ", ")
			for m := range a.Matches {
				at := place{l.Port, hosts, m.Path}
				if users[at] = appendNew(users[at], a.Route); len(users[at]) == 2 {
					places = append(places, at)
				}
			}
		}
	}
	for _, at := range places {
		for _, r := range users[at] {
			for _, p := range t.policies[targetOf(r.Object)] {
				i := slices.IndexFunc(users[at], func(other *gateway.Route) bool { return !slices.Contains(p.targets, targetOf(other.Object)) })
				if i < 0 || p.refused || p.kind == nil {
					continue
				}
				p.refused = true
				f := faultAt(p.refs[0].Nearest("name"), "%s shares the path %q on %s with %s, which the policy does not target",
					name(r.Object), at.path, cmp.Or(at.hosts, "any host"), name(users[at][i].Object))
				t.refuse(edge.Conflict, p.Object, f.fixedBy("merge the two routes, or target both"), product+" ignores "+name(p.Object)).Rival = users[at][i].Object.ID()
			}
		}
	}
}

// policiesOf gives what the policies put in each location of a path. The controller takes them from any one of
// its routes, and the kind of backend too.
func (t *translator) policiesOf(p *path) (b block) {
	first := p.matches[0]
	var own []*policy
	if first.rule.mirrored == nil {
		own = t.policies[targetOf(first.rule.Route.Object)]
	}
	for _, policy := range t.policies[t.gatewayTarget()] {
		if policy.Kind() == snippetsPolicy {
			b = append(b, policy.location...)
		}
	}
	for _, policy := range own {
		b = append(b, policy.location...)
	}
	for _, m := range p.matches[1:] {
		if r := m.rule.Route; r != first.rule.Route && (r.GRPC != first.rule.Route.GRPC || !slices.Equal(t.policies[targetOf(r.Object)], own)) {
			var causes []*kube.Node
			for _, policy := range t.policies[targetOf(r.Object)] {
				causes = append(causes, policy.Get("spec"))
			}
			b = append(b, edge.Unknown(m.Pos, "routes that differ in kind or policies share this path, and the controller follows any one of them", causes...))
		}
	}
	return b
}
