package gateway

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The types of a match.
const (
	Exact  = "Exact"
	Prefix = "PathPrefix"
	Regex  = "RegularExpression"
)

// A Route is an HTTPRoute or a GRPCRoute.
type Route struct {
	Object *kube.Object
	GRPC   bool
	// Hostnames are as they are written. A route with none takes those of its listeners.
	Hostnames []string
	Rules     []*Rule

	// rank is its place among all routes, from the oldest.
	rank int
}

// A Rule says what is done with the requests that meet any of its matches.
type Rule struct {
	// Node also has the fields that are not read here, such as timeouts. It is nil for the default rule.
	Node  *kube.Node
	Pos   source.Pos
	Route *Route
	Index int
	// Matches are never empty.
	Matches  []*Match
	Filters  []*Filter
	Backends []*BackendRef
}

// A Match is a set of conditions that a request must all meet.
type Match struct {
	// Node is nil for the default match. Pos is that of the path's value, or else the nearest to it.
	Node  *kube.Node
	Pos   source.Pos
	Rule  *Rule
	Index int
	// PathType and Path are, for a GRPCRoute, what its method comes to: Exact "/service/method", the Prefix
	// "/service", or a Regex.
	PathType, Path string
	Method         string
	// Headers and Query hold only the first condition on each name, since the others are ignored.
	Headers, Query []Condition
}

// A Condition is a demand on a header or a query parameter.
type Condition struct {
	Node        *kube.Node
	Name, Value string
	Regex       bool
}

// A BackendRef is a backend of a rule, or that of a mirror.
type BackendRef struct {
	Ref
	// Port is empty if it is left out.
	Port    string
	Weight  int
	Filters []*Filter
}

// Conditional reports whether a match asks for more than a path.
func (m *Match) Conditional() bool { return m.Method != "" || len(m.Headers)+len(m.Query) > 0 }

// CompareConditions orders matches of one path by precedence: a method, the most headers, the most query
// parameters, the oldest route, the first by name, and then as they are written.
func CompareConditions(a, b *Match) int {
	return cmp.Or(compareDemands(a, b), cmp.Compare(a.Rule.Route.rank, b.Rule.Route.rank), cmp.Compare(a.Rule.Index, b.Rule.Index), cmp.Compare(a.Index, b.Index))
}

// Tied reports whether only the age of their routes orders two matches of one path.
func Tied(a, b *Match) bool { return a.Rule.Route != b.Rule.Route && compareDemands(a, b) == 0 }

func compareDemands(a, b *Match) int {
	return cmp.Or(cmp.Compare(min(len(b.Method), 1), min(len(a.Method), 1)), cmp.Compare(len(b.Headers), len(a.Headers)), cmp.Compare(len(b.Query), len(a.Query)))
}

func (r *resolver) readRoute(o *kube.Object) *Route {
	r.routes++
	route := &Route{Object: o, GRPC: o.Kind() == "GRPCRoute", rank: r.routes}
	for _, host := range o.Get("spec", "hostnames").Items() {
		route.Hostnames = append(route.Hostnames, host.Value)
	}
	rules := o.Get("spec", "rules").Items()
	if o.Get("spec", "rules") == nil && !route.GRPC {
		rules = []*kube.Node{nil}
	}
	for i, n := range rules {
		rule := &Rule{Node: n, Pos: cmp.Or(n.At(), o.Nearest("spec")), Route: route, Index: i, Filters: r.readFilters(o, n)}
		matches := n.Get("matches").Items()
		if len(matches) == 0 {
			matches = []*kube.Node{nil}
		}
		for _, match := range matches {
			rule.Matches = append(rule.Matches, readMatch(rule, match))
		}
		for _, backend := range n.Get("backendRefs").Items() {
			rule.Backends = append(rule.Backends, r.readBackend(o, backend))
		}
		route.Rules = append(route.Rules, rule)
	}
	return route
}

func (r *resolver) readBackend(o *kube.Object, n *kube.Node) *BackendRef {
	return &BackendRef{Ref: r.refer(o, n, "Service"), Port: n.Get("port").String(), Weight: max(number(n, "weight", 1), 0), Filters: r.readFilters(o, n)}
}

func readMatch(rule *Rule, n *kube.Node) *Match {
	m := &Match{Node: n, Rule: rule, Index: len(rule.Matches), Headers: readConditions(n.Get("headers"), strings.EqualFold)}
	if rule.Route.GRPC {
		m.Pos = cmp.Or(n.Nearest("method"), rule.Pos)
		m.PathType, m.Path = rpcPath(n.Get("method"))
		return m
	}
	m.Pos = cmp.Or(n.Nearest("path", "value"), rule.Pos)
	m.PathType, m.Path = text(n.Get("path"), "type", Prefix), text(n.Get("path"), "value", "/")
	m.Method = n.Get("method").String()
	m.Query = readConditions(n.Get("queryParams"), func(a, b string) bool { return a == b })
	return m
}

// rpcPath gives the paths of the calls that a GRPCRoute's method match takes.
func rpcPath(n *kube.Node) (pathType, path string) {
	const anyName = "[^/]+"
	service, method := n.Get("service").String(), n.Get("method").String()
	switch {
	case service == "" && method == "":
		return Prefix, "/"
	case text(n, "type", Exact) == Regex:
		return Regex, "/(?:" + cmp.Or(service, anyName) + ")/(?:" + cmp.Or(method, anyName) + ")"
	case method == "":
		return Prefix, "/" + service
	case service == "":
		return Regex, "/" + anyName + "/" + regexp.QuoteMeta(method)
	}
	return Exact, "/" + service + "/" + method
}

func readConditions(list *kube.Node, sameName func(a, b string) bool) (conditions []Condition) {
	for _, n := range list.Items() {
		c := Condition{Node: n, Name: n.Get("name").String(), Value: n.Get("value").String(), Regex: n.Get("type").String() == Regex}
		if !slices.ContainsFunc(conditions, func(earlier Condition) bool { return sameName(earlier.Name, c.Name) }) {
			conditions = append(conditions, c)
		}
	}
	return conditions
}
