package nginxingress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A host is a server name, and the objects that want it. It belongs whole to one of them.
type host struct {
	name string
	// bids are those of the objects that could own it, accepted or not.
	bids []bid
	// challenges are the bids of cert-manager, which join a VirtualServer and do not compete with it.
	challenges []bid
	// dependants are its minions and VirtualServerRoutes.
	dependants []*resource
	// owner is nil for the controller's own default server. rule is the part of it that has the host.
	owner *resource
	rule  *kube.Node
	// doubt says why nothing is known of its requests. It is nil for most.
	doubt *finding.Unknown
	// danglingRoute says that its VirtualServer delegates to a name that does not exist.
	danglingRoute bool
}

type bid struct {
	by   *resource
	rule *kube.Node
}

func (b bid) at() source.Pos { return b.rule.Nearest("host") }

func (b bid) isChallenge() bool {
	return b.by.Kind() == "Ingress" && b.by.Get("metadata", "labels", "acme.cert-manager.io/http01-solver").String() == "true"
}

func (t *translator) hostNamed(name string) *host {
	if t.hosts[name] == nil {
		t.hosts[name] = &host{name: name}
	}
	return t.hosts[name]
}

func (r *resource) role() string { return r.own[admit.Role].String() }

// rules gives the parts of an object that each have a host.
func (r *resource) rules() []*kube.Node {
	if r.Kind() == "Ingress" {
		return r.spec.Get("rules").Items()
	}
	return []*kube.Node{r.spec}
}

func pathsOf(rule *kube.Node) []*kube.Node {
	return cmp.Or(rule.Get("http", "paths"), rule.Get("routes"), rule.Get("subroutes")).Items()
}

// read judges an object, and notes what it claims.
func (t *translator) read(o *kube.Object) {
	r := &resource{Object: o, spec: o.Get("spec")}
	if o.Kind() == "Ingress" {
		r.own, r.accepted = t.Ingress(o)
	} else if spec := t.Resource(o); spec != nil {
		r.spec, r.accepted = spec, true
	}
	if r.accepted {
		t.provide(o.Node)
	}
	if o.Kind() == "VirtualServerRoute" {
		t.byName[edge.Key(o)] = r
	}
	for _, rule := range r.rules() {
		h := t.hostNamed(rule.Get("host").String())
		if o.Kind() == "VirtualServerRoute" || r.role() == "minion" {
			h.dependants = append(h.dependants, r)
		} else {
			h.bids = append(h.bids, bid{r, rule})
		}
		for _, p := range pathsOf(rule) {
			if !delegates(p) {
				t.claims[p] = t.Claim(o, h.name, p.Get("path").String(), p.Nearest("path"))
			}
		}
	}
}

// readPassthrough notes the TransportServers that compete for a host.
func (t *translator) readPassthrough() {
	for _, o := range t.Site.Objects.OfKind("TransportServer") {
		if spec := o.Get("spec"); t.Enabled(passthrough) && t.watches(o) && spec.Get("listener", "name").String() == "tls-passthrough" && spec.Get("host") != nil {
			h := t.hostNamed(spec.Get("host").String())
			h.bids = append(h.bids, bid{&resource{Object: o, spec: spec, accepted: true}, spec})
		}
	}
}

// watches reports whether the controller takes a Policy or a TransportServer.
func (t *translator) watches(o *kube.Object) bool {
	class, namespaces := o.Get("spec", "ingressClassName").String(), t.Flag("watch-namespace")
	return o.Group() == group && (class == "" || class == t.class()) &&
		(namespaces == "" || o.Namespace() == "" || slices.Contains(strings.Split(namespaces, ","), o.Namespace()))
}

// awardHosts gives each host to its oldest bidder, and gives those that have a server. They are in the order
// of the controller's files, in which the first on a port is that port's default.
func (t *translator) awardHosts() (served []*host) {
	t.hostNamed("")
	for _, h := range t.hosts {
		bids := slices.DeleteFunc(slices.Clone(h.bids), func(b bid) bool { return !b.by.accepted })
		if t.Enabled("enable-cert-manager") && slices.ContainsFunc(bids, func(b bid) bool { return b.by.Kind() == "VirtualServer" }) {
			h.challenges = slices.DeleteFunc(slices.Clone(bids), func(b bid) bool { return !b.isChallenge() })
			bids = slices.DeleteFunc(bids, bid.isChallenge)
		}
		if len(bids) > 0 {
			winner := slices.MinFunc(bids, func(a, b bid) int { return t.Site.CompareAge(a.by.Object, b.by.Object) })
			h.owner, h.rule = winner.by, winner.rule
		}
		for _, b := range bids {
			if b.by != h.owner && t.lose(b.by, h.owner, b.at(), "the host "+quoted(h.name)) {
				h.doubt = &finding.Unknown{Pos: h.rule.Nearest("host"),
					Reason: "the host goes to the older of " + admit.Title(h.owner.Object) + " and " + admit.Title(b.by.Object) + ", and the source does not show which that is"}
			}
		}
		if h.owner != nil && h.doubt == nil {
			h.doubt = t.obscurity(h)
		}
		if h.owner != nil || h.name == "" {
			served = append(served, h)
		}
	}
	files := make(map[*host]string, len(served))
	for _, h := range served {
		files[h] = h.file()
	}
	slices.SortFunc(served, func(a, b *host) int {
		return cmp.Or(strings.Compare(files[a], files[b]), a.rule.At().Compare(b.rule.At()), strings.Compare(a.name, b.name))
	})
	return served
}

func quoted(s string) string { return `"` + s + `"` }

func (h *host) file() string {
	switch {
	case h.name == "":
		return ""
	case h.owner.Kind() == "Ingress":
		return edge.Namespace(h.owner.Object) + "-" + h.owner.Name() + ".conf"
	}
	return "vs_" + edge.Namespace(h.owner.Object) + "_" + h.owner.Name() + ".conf"
}

// lose reports that an object does not get what another has. It reports true if the other order is possible
// too and would give other answers: the controller breaks a tie by the UID, which is random.
func (t *translator) lose(loser, winner *resource, at source.Pos, what string) (open bool) {
	a, b := admit.Title(loser.Object), admit.Title(winner.Object)
	fix := "merge them, or give one of them another host or path"
	if loser.Kind() == "Ingress" && winner.Kind() == "Ingress" && loser.role() == "" {
		fix = "this controller does not merge Ingresses: put the paths in one, or make them minions of one master"
	}
	f := t.Report(edge.Conflict, loser.Object, at, "%s belongs to %s, which is older, so %s gets none of its requests", what, b, a)
	if f.Rival, f.Fix = winner.ID(), fix; t.Site.CompareAge(winner.Object, loser.Object) != 0 {
		return false
	}
	f.Message = fmt.Sprintf("%s is claimed by both %s and %s: whichever is created first wins, and the other gets none of its requests", what, b, a)
	return edge.Namespace(loser.Object) != edge.Namespace(winner.Object) || edge.Digest(loser.content()...) != edge.Digest(winner.content()...)
}

// content gives all of an object that can affect a request.
func (r *resource) content() []*kube.Node {
	return []*kube.Node{r.Get("metadata", "annotations"), r.Get("spec")}
}

// content gives all that can affect the requests for a host, whoever gets it.
func (t *translator) content(h *host) (all []*kube.Node) {
	add := func(o *kube.Object) {
		all = append(all, value(o.Pos, admit.Title(o)), o.Get("metadata", "labels"), o.Get("metadata", "annotations"), o.Get("spec"))
	}
	for _, b := range h.bids {
		add(b.by.Object)
	}
	for _, r := range h.dependants {
		add(r.Object)
	}
	return append(all, t.allPolicies)
}

// obscurity says why nothing is known of a host although its owner is, or is nil.
func (t *translator) obscurity(h *host) *finding.Unknown {
	if h.owner.Kind() == "TransportServer" {
		return &finding.Unknown{Pos: h.rule.Nearest("host"), Reason: "TLS for the host is passed on to a backend by " + admit.Title(h.owner.Object)}
	}
	for _, r := range append([]*resource{h.owner}, h.dependants...) {
		n := admit.Unfilled(r.spec)
		if r == h.owner {
			n = cmp.Or(n, firstUnfilled(r.own))
		}
		if f, refused := t.rolledBack[r.ID()]; refused {
			cause, _, _ := strings.Cut(f.Message, "; nginx refuses")
			t.Report(edge.Rejected, r.Object, f.Pos, "%s, so no change to the host %q takes effect", cause, h.name).Fix = f.Fix
			return &finding.Unknown{Pos: f.Pos, Reason: "nginx refuses the config of the host, and the controller goes back to an earlier one"}
		} else if n != nil && r.accepted {
			return &finding.Unknown{Pos: n.Pos, Reason: unfilledReason(n)}
		}
	}
	return nil
}

// reportStrays reports the minions and VirtualServerRoutes that nothing takes, unless the fault is their parent's.
func (t *translator) reportStrays() {
	parents := map[string]bool{}
	for _, h := range t.hosts {
		for _, b := range h.bids {
			parents[cmp.Or(b.by.role(), b.by.Kind())] = true
		}
	}
	for _, h := range t.hosts {
		for _, r := range h.dependants {
			parent, title := "VirtualServer", "VirtualServer"
			if r.Kind() == "Ingress" {
				parent, title = "master", "master Ingress"
			}
			blocked := slices.ContainsFunc(h.bids, func(b bid) bool { return b.by != h.owner && cmp.Or(b.by.role(), b.by.Kind()) == parent })
			if !r.accepted || r.explained || blocked || h.danglingRoute || h.doubt != nil {
				continue
			}
			why := "no " + title + " has the host " + quoted(h.name)
			if h.owner != nil && h.owner.Kind() == parent {
				why = "no route of " + admit.Title(h.owner.Object) + " delegates to it"
			} else if h.owner != nil {
				why = "the host " + quoted(h.name) + " belongs to " + admit.Title(h.owner.Object) + ", which is no " + title
			}
			f := t.Report(edge.Unattached, r.Object, r.rules()[0].Nearest("host"), "%s is not served: %s", admit.Title(r.Object), why)
			if h.owner == nil && (!parents[parent] || len(t.Site.Unseen) > 0) {
				f.Severity = finding.Warning // Its parent may well be another team's.
			}
		}
	}
}

func (t *translator) class() string { return cmp.Or(t.Flag("ingress-class"), "nginx") }

// mayHide reports whether an object that is absent may be there all the same. Where every release is seen, a
// source is taken to be whole if it has the controller's IngressClass, or had that kind before a change.
func (t *translator) mayHide(kind, namespace string) bool {
	whole := t.Site.Find("IngressClass", "", t.class()) != nil || len(t.Site.Earlier.OfKind(kind)) > 0
	return t.Site.MayHide(kind, namespace) && (!whole || len(t.Site.Unseen) > 0)
}
