package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// How well a proxy's routes fit a host.
const (
	noRoute = iota
	anyHost
	wildcardHost
	exactHost
)

// bestRouted gives the proxies whose routes fit a request's host best. One that takes any host counts only
// if no workload names this one.
func bestRouted(proxies []*Subject, wire traffic.Wire, workloadNamesIt bool) (best []*Subject) {
	top := anyHost
	if workloadNamesIt {
		top = wildcardHost
	}
	for _, s := range proxies {
		fit, _ := s.routesOf(wire)
		if fit < wildcardHost && !s.Broken() && s.Model().Serves(wire) { // An alias, or a listener with no route.
			fit = wildcardHost
		}
		if fit > top {
			top, best = fit, nil
		}
		if fit == top {
			best = append(best, s)
		}
	}
	return best
}

// routesOf gives the routes of a proxy that fit a request's host best.
func (s *Subject) routesOf(wire traffic.Wire) (top int, best []*edge.Route) {
	host := model.HostName(wire)
	for _, r := range s.Proxy.Routes {
		fit := noRoute
		switch suffix, isWildcard := strings.CutPrefix(r.Host, "*"); {
		case r.Host == "":
			fit = anyHost
		case r.Host == host:
			fit = exactHost
		case isWildcard && strings.HasSuffix(host, suffix):
			fit = wildcardHost
		}
		if fit > top {
			top, best = fit, nil
		}
		if fit == top && fit != noRoute {
			best = append(best, r)
		}
	}
	return top, best
}

// passedOver tells of the Ingresses that name a request's host and that the proxy does not take, since
// its answer would otherwise make no sense.
func (s *Subject) passedOver(req traffic.Request) (steps []eval.Step) {
	wire, _ := req.Wire() // It has been followed.
	host := model.HostName(wire)
	for _, o := range s.cluster.Edge().Site.Objects.OfKind("Ingress") {
		if rule := o.Get("spec", "rules").Find("host", host); rule != nil && !s.Proxy.Modelled[o] {
			steps = append(steps, eval.Step{What: fmt.Sprintf("%s names this host, but %s does not take it", o.ID(), s.Name), Pos: rule.Pos})
		}
	}
	return steps
}

// oneProxy takes the first of some proxies if they are one controller in several clusters, with the same
// objects for a request's host.
func oneProxy(proxies []*Subject, wire traffic.Wire) (*Subject, error) {
	first := proxies[0]
	_, routes := first.routesOf(wire)
	differs := func(s *Subject) bool {
		_, others := s.routesOf(wire)
		sameObjects := slices.EqualFunc(routes, others, func(a, b *edge.Route) bool { return a.Object == b.Object })
		return s.Name != first.Name || s.Proxy.Controller.Pos != first.Proxy.Controller.Pos || len(routes) == 0 || !sameObjects
	}
	if !slices.ContainsFunc(proxies[1:], differs) {
		return first, nil
	}
	_, choices := choices(proxies)
	if len(routes) == 0 {
		return nil, fmt.Errorf("no route names the host %s on port %d; %s", wire.Headers[0].Value, wire.Port, choices)
	}
	return nil, fmt.Errorf("several controllers or environments serve %s; %s", wire.Headers[0].Value, choices)
}

func ofOneCluster(subjects []*Subject) bool {
	return !slices.ContainsFunc(subjects, func(s *Subject) bool { return s.cluster == nil || s.cluster != subjects[0].cluster })
}
