package changes

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

const aRole = `-- role.yaml --
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: web}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
`

var rbacBroadened = &rule.Rule{
	ID:       "rbac-broadened",
	Severity: finding.Warning,
	Doc: `A role grants more than it did, or is bound to someone new.

For a new Role or RoleBinding, which reach only their own namespace, this is a note.

Grant only the verbs and resources that are needed, in a Role where one will do.`,
	Good: aRole,
	Bad:  edited(aRole, "[configmaps]", "[configmaps, secrets]"),
	Change: on(func(p change) {
		for c := range p.written("Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding") {
			var r *rule.Report
			if added, at := newGrants(old(c), c.After); added != nil {
				r = p.Report(at, "%s now allows %s", c.After.ID(), delta.List(added))
			} else if added, at := newSubjects(old(c), c.After); added != nil {
				r = p.Report(at, "%s now gives the role %q to %s", c.After.ID(), c.After.Get("roleRef", "name").String(), delta.List(added))
			} else if fields := c.Under("aggregationRule"); fields != nil {
				r = p.flag(c, fields, "it takes in the rules of other roles")
			} else {
				continue
			}
			if r.In(c.After); c.Before == nil && !strings.HasPrefix(c.After.Kind(), "Cluster") {
				r.As(finding.Info)
			}
		}
	}),
}

// maxGrants bounds the combinations of group, resource and verb that are looked at in one role.
const maxGrants = 10_000

// newGrants gives each "verb resource" that a role allows and its old form did not, with the place of the first.
func newGrants(was, is *kube.Object) (added []string, at source.Pos) {
	left := maxGrants
	for _, r := range is.Get("rules").Items() {
		groups := r.Get("apiGroups").Items()
		if groups == nil {
			groups = []*kube.Node{nil}
		}
		for _, group := range groups {
			for _, resource := range slices.Concat(r.Get("resources").Items(), r.Get("nonResourceURLs").Items()) {
				for _, verb := range r.Get("verbs").Items() {
					if left--; left < 0 {
						return append(added, "more than was compared"), cmp.Or(at, r.Pos)
					}
					if !slices.ContainsFunc(was.Get("rules").Items(), func(had *kube.Node) bool { return allows(had, r, group, resource, verb) }) {
						added, at = append(added, verb.Value+" "+resource.Value), cmp.Or(at, r.Pos)
					}
				}
			}
		}
	}
	return added, at
}

// allows reports whether the rule had covers one combination of the rule r.
func allows(had, r, group, resource, verb *kube.Node) bool {
	has := func(list string, want *kube.Node) bool {
		return want == nil || slices.ContainsFunc(had.Get(list).Items(), func(n *kube.Node) bool { return n.Value == "*" || n.Value == want.Value })
	}
	names := r.Get("resourceNames").Items()
	named := len(had.Get("resourceNames").Items()) == 0 || len(names) > 0 && !slices.ContainsFunc(names, func(n *kube.Node) bool { return !has("resourceNames", n) })
	return named && has("apiGroups", group) && has("verbs", verb) && (has("resources", resource) || has("nonResourceURLs", resource))
}

func newSubjects(was, is *kube.Object) (added []string, at source.Pos) {
	name := func(subject *kube.Node) string {
		return path.Join(subject.Get("kind").String(), subject.Get("namespace").String(), subject.Get("name").String())
	}
	sameRole := was.Get("roleRef", "name").String() == is.Get("roleRef", "name").String()
	for _, subject := range is.Get("subjects").Items() {
		if !sameRole || !slices.ContainsFunc(was.Get("subjects").Items(), func(had *kube.Node) bool { return name(had) == name(subject) }) {
			added, at = append(added, name(subject)), cmp.Or(at, subject.Pos)
		}
	}
	return added, at
}
