package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

func (t *translator) readPolicies() {
	if t.Flag("enable-custom-resources") != "" && !t.Enabled("enable-custom-resources") {
		return
	}
	var digests []string
	for _, o := range t.Site.Objects.OfKind("Policy") {
		if !t.watches(o) {
			continue
		}
		t.Cover(o)
		if t.policies[o] = t.Resource(o); t.policies[o] != nil {
			t.provide(t.policies[o])
			digests = append(digests, edge.Key(o)+" "+edge.Digest(t.policies[o]))
		}
	}
	t.allPolicies = value(t.Controller.Pos, strings.Join(slices.Sorted(slices.Values(digests)), " "))
}

// A policy is a Policy where it is used.
type policy struct {
	policy *kube.Object
	// spec is the one field that says what it does.
	spec *kube.Node
	// at is the reference to it.
	at source.Pos
}

// guards are what the policies of a server, a route or a minion come to.
type guards struct {
	// failure is the reference for which all requests get 500.
	failure *kube.Node
	unknown block

	allow, deny []*kube.Node
	limits      block
	password    block
	// locked says that the Secret with the passwords cannot be used.
	locked            bool
	clientCertificate block
	backendTLS        block // Its directives lack the name of their module.
	cache             block
	cors              []header
	auth              *externalAuth
	// apiKey asks for a key, which setKey has gathered.
	apiKey, setKey block
}

const failing = "the requests that it should guard get 500"

// policyReferences gives those of a list as NAME or NAMESPACE/NAME.
func policyReferences(list *kube.Node) (references []*kube.Node) {
	for _, item := range list.Items() {
		references = append(references, value(item.Nearest("name"), strings.TrimPrefix(item.Get("namespace").String()+"/"+item.Get("name").String(), "/")))
	}
	return references
}

// guard applies the policies that an object refers to, for its whole server or for a part of it.
func (s *server) guard(by *resource, references []*kube.Node, whole, tls bool) *guards {
	g, seen := &guards{}, map[string]bool{}
	var limits []policy
	for _, reference := range references {
		p, ok := s.findPolicy(by, reference, g)
		if ok && p.spec == nil {
			continue
		}
		kind := ""
		if ok {
			kind = p.spec.Key
		}
		refuse := func(why string) {
			s.Report(edge.Rejected, by.Object, p.at, "%s is of the kind %s, which %s, so %s", admit.Title(p.policy), kind, why, failing)
			ok = false
		}
		switch {
		case !ok:
		case by.Kind() == "Ingress" && !slices.Contains([]string{"accessControl", "cors", "externalAuth", "ingressMTLS", "egressMTLS", "waf"}, kind):
			refuse("an Ingress cannot use")
		case kind == "ingressMTLS" && (!whole || !tls):
			refuse("only a whole host with TLS can use")
		case kind == "apiKey" && seen[kind]:
			refuse("may be listed only once")
		case kind == "rateLimit":
			limits = append(limits, p)
		case seen[kind] && kind != "accessControl" && kind != "cors":
			s.Report(edge.Conflict, by.Object, p.at, "%s is ignored, since another %s Policy is listed before it", admit.Title(p.policy), kind).Severity = finding.Warning
		default:
			ok = s.apply(g, by, p)
		}
		if seen[kind] = true; !ok {
			return &guards{failure: reference, unknown: g.unknown}
		}
	}
	if len(g.allow) > 0 && len(g.deny) > 0 {
		s.Report(edge.Conflict, by.Object, references[len(references)-1].Pos, "accessControl Policies with allow and with deny are listed together, so the controller ignores the deny list of %s", g.deny[0].Value).
			Severity = finding.Warning
	}
	if clash := s.limit(g, by, limits); clash != nil {
		return &guards{failure: clash}
	}
	return g
}

// findPolicy reports false if a reference leads to nothing that the controller can use. The policy has no
// spec if it is not known what it does, which the guards are then marked with.
func (s *server) findPolicy(by *resource, reference *kube.Node, g *guards) (policy, bool) {
	namespace, name := qualify(reference.Value, edge.Namespace(by.Object))
	o := s.Site.Find("Policy", namespace, name)
	spec, watched := s.policies[o]
	switch {
	case o == nil && s.mayHide("Policy", namespace):
		g.unknown.join(edge.Unknown(reference.Pos, "the Policy "+namespace+"/"+name+" is not in the source", reference))
		s.mayLack(by, reference, "the Policy "+namespace+"/"+name, failing)
		return policy{}, true
	case o == nil:
		f := s.Report(edge.Unresolved, by.Object, reference.Pos, "the Policy %s/%s does not exist, so %s", namespace, name, failing)
		f.Fix = suggestion(s.Site.Objects.OfKind("Policy"), namespace, name)
	case !watched:
		s.Hedge(s.Report(edge.Unresolved, by.Object, reference.Pos, "the controller does not take %s, for its class or its namespace, so %s", admit.Title(o), failing))
	case admit.Unfilled(spec) != nil:
		g.unknown.join(edge.Unknown(admit.Unfilled(spec).Pos, unfilledReason(admit.Unfilled(spec)), spec))
		return policy{}, true
	case spec != nil:
		i := slices.IndexFunc(spec.Fields(), func(n *kube.Node) bool { return n.Key != "ingressClassName" })
		return policy{o, spec.Children[i], reference.Pos}, true
	}
	return policy{}, false
}

// mayLack warns of a reference to a kind of which the source has no object, unless a release is to bring it.
func (t *translator) mayLack(by *resource, reference *kube.Node, what, harm string) {
	if len(t.Site.Unseen) == 0 {
		t.Report(edge.Unresolved, by.Object, reference.Pos, "%s is not in the source; unless something else deploys it, %s", what, harm).Severity = finding.Warning
	}
}

// suggestion gives a fix for a reference that leads to none of some objects, or "".
func suggestion(objects []*kube.Object, namespace, name string) string {
	var names []string
	for _, o := range objects {
		if o.Name() == name {
			return "name the namespace of " + admit.Title(o)
		} else if edge.Namespace(o) == namespace {
			names = append(names, o.Name())
		}
	}
	if near := strs.Nearest(name, names); near != "" {
		return "write " + near
	}
	return ""
}

// apply adds a policy to some guards, and reports false if it cannot be used.
func (s *server) apply(g *guards, by *resource, p policy) bool {
	switch p.spec.Key {
	case "accessControl":
		g.allow, g.deny = append(g.allow, p.spec.Get("allow").Items()...), append(g.deny, p.spec.Get("deny").Items()...)
	case "basicAuth":
		file := s.secret(p.policy, p.spec.Get("secret"), passwordSecret, failing)
		g.setPassword(p.spec.Pos, p.spec.Get("realm"), file)
		return file != ""
	case "ingressMTLS":
		return s.clientCertificate(g, p)
	case "egressMTLS":
		return s.backendTLS(g, p)
	case "externalAuth":
		return s.externalAuth(g, p)
	case "apiKey":
		return s.apiKey(g, p)
	case "cors":
		g.cors = s.cors(p)
	case "cache":
		g.cache = s.cache(by, p)
	default:
		g.unknown.join(edge.Unknown(p.spec.Pos, p.spec.Key+" needs NGINX Plus, which is not modelled", p.spec))
	}
	return true
}

// verdict gives what ends a request whatever the other guards say.
func (g *guards) verdict() block {
	if g.failure == nil {
		return g.unknown
	}
	return append(slices.Clip(g.unknown), edge.Line(g.failure.Pos, "return", "500"))
}

// addresses gives the allow and deny lists. After an allow list, all else is denied.
func (g *guards) addresses() (b block) {
	list, verb, rest := g.allow, "allow", "deny"
	if len(list) == 0 {
		list, verb, rest = g.deny, "deny", "allow"
	}
	for _, n := range list {
		b.add(n.Pos, verb, n.Value)
	}
	if len(list) > 0 {
		b.add(list[0].Pos, rest, "all")
	}
	return b
}

func (g *guards) setPassword(at source.Pos, realm *kube.Node, file string) {
	g.password = block{edge.Line(cmp.Or(realm.At(), at), "auth_basic", realm.String()), edge.Line(at, "auth_basic_user_file", file)}
}

// egress gives the TLS towards a backend, for "proxy" or "grpc".
func (g *guards) egress(module string) (b block) {
	for _, d := range g.backendTLS {
		b.add(d.Pos, module+"_"+d.Name, d.Args...)
	}
	return b
}
