package configmaps

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

var unservedPort = &rule.Rule{
	ID:       "unserved-port",
	Severity: finding.Error,
	Doc: `A Service, a probe or a published port leads to a port that nginx does not listen on.

Each connection is refused. So is one to a port that nginx opens only on 127.0.0.1. It is a warning where
another program may answer, where only containerPort or EXPOSE has the number, and for a spare port
beside one that works.

Use one number in listen and in all that lead to it.`,
	Bad:  configMap(site) + pod("") + service("web", "{port: 80, targetPort: 80}"),
	Good: configMap(site) + pod("") + service("web", "{port: 80, targetPort: 8080}"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		ports := portsOf(in)
		if len(ports.all) == 0 && !ports.complete {
			return
		}
		for _, group := range ports.groups() {
			if on := ports.on(group[0].Inner, group[0].UDP); len(on) == 0 {
				ports.reportClosed(p, group)
			} else if slices.ContainsFunc(group, demand.isUse) {
				ports.checkAddress(p, group, on)
			}
		}
	},
}

var wrongPortScheme = &rule.Rule{
	ID:       "wrong-port-scheme",
	Severity: finding.Warning,
	Doc: `A port for HTTPS leads to a listen without ssl, or one for HTTP to a listen with it.

Lead each port to the listen of its own kind.`,
	Bad:  configMap(twoSchemes) + pod("") + service("web", "{name: https, port: 443, targetPort: 8080}"),
	Good: configMap(twoSchemes) + pod("") + service("web", "{name: https, port: 443, targetPort: 8443}"),
	Nginx: func(p *rule.Pass, in *dialect.Instance) {
		ports := portsOf(in)
		for _, port := range in.Published {
			on, scheme := ports.on(port.Inner, port.UDP), schemeOf(port)
			if len(on) == 0 || !on[0].http || port.UDP || scheme == "" || on[0].SSL == (scheme == "https") {
				continue
			}
			// A load balancer may end TLS, so a plain port is wrong only beside one that has it.
			if i := slices.IndexFunc(ports.all, func(s socket) bool { return s.http && !s.udp && s.SSL != on[0].SSL }); i >= 0 || on[0].SSL && port.Outer == 80 {
				report := p.Report(port.Pos, "%s is for %s, but leads to port %d, where nginx (%s) does not speak that", describe(port), scheme, port.Inner, on[0].pos)
				if i >= 0 {
					report.Fix("lead it to port %d", ports.all[i].port())
				}
			}
		}
	},
}

const twoSchemes = "server { listen 8080; listen 8443 ssl; ssl_reject_handshake on; }"

// schemeOf gives "http" or "https" if a port's name and number say so, and do not disagree.
func schemeOf(port dialect.Port) string {
	byNumber := map[int]string{80: "http", 443: "https"}[port.Outer]
	if port.Label != "http" && port.Label != "https" {
		return byNumber
	} else if byNumber != "" && byNumber != port.Label {
		return ""
	}
	return port.Label
}

var portConflict = &rule.Rule{
	ID:       "port-conflict",
	Severity: finding.Error,
	Doc: `Two containers of a pod open the same port, so the second exits with "Address already in use".

The containers of a pod share one address. If the other one only declares the port, it is a warning.

Give each container a port of its own.`,
	Bad:  configMap(edited(site, "8080", "80")) + pod("    - {name: pages, image: nginx:1.28.0}\n"),
	Good: configMap(site) + pod("    - {name: pages, image: nginx:1.28.0}\n"),
	Target: func(p *rule.Pass) {
		earlier := map[*kube.Pod][]*dialect.Instance{}
		for _, in := range p.Instances {
			if in.Pod != nil && !in.Broken() && len(workload.Running(in.Pod)) > 1 {
				checkConflicts(p, in, earlier[in.Pod])
				earlier[in.Pod] = append(earlier[in.Pod], in)
			}
		}
	},
}

func checkConflicts(p *rule.Pass, in *dialect.Instance, earlier []*dialect.Instance) {
	reported := map[int]bool{}
	report := func(s socket, other *kube.Node, sure bool) {
		if !reported[s.port()] {
			reported[s.port()] = true
			p.Report(s.pos, "the containers %q and %q both use port %d, so the one that starts second fails to bind it",
				in.PodContainer.Get("name").String(), other.Get("name").String(), s.port()).Fix("move one of them to another port").In(in.Pod.Owner).As(errorIf(sure))
		}
	}
	own := socketsOf(in)
	for _, other := range earlier {
		theirs := socketsOf(other)
		for _, s := range own.all {
			if slices.ContainsFunc(theirs.on(s.port(), s.udp), func(t socket) bool { return t.Addr == s.Addr }) {
				report(s, other.PodContainer, own.complete && theirs.complete)
			}
		}
	}
	declares := func(c *kube.Node, s socket) bool {
		return c.Get("ports").Find("containerPort", strconv.Itoa(s.port())) != nil
	}
	for _, s := range own.all {
		for _, other := range workload.Running(in.Pod) {
			isNginx := slices.ContainsFunc(p.Instances, func(i *dialect.Instance) bool { return i.PodContainer == other })
			if !s.udp && declares(other, s) && declares(in.PodContainer, s) && !isNginx {
				report(s, other, false)
			}
		}
	}
}

// A demand is a place that expects nginx on a port.
type demand struct {
	dialect.Port
	kind demandKind
}

type demandKind int

const (
	// declared is a containerPort or an EXPOSE, which by itself sends nothing there.
	declared demandKind = iota
	probed
	routed
)

func (d demand) isUse() bool { return d.kind != declared }

func (d demand) String() string {
	if d.kind == routed {
		return describe(d.Port)
	}
	return d.By
}

func describe(port dialect.Port) string {
	switch {
	case port.By != "ports":
		return fmt.Sprintf("the targetPort of %s (port %d)", port.By, port.Outer)
	case port.Outer == 0:
		return "a published port"
	}
	return fmt.Sprintf("the published port %d", port.Outer)
}

// ports sets the sockets of an instance against the demands on it.
type ports struct {
	sockets
	in      *dialect.Instance
	demands []demand
}

func portsOf(in *dialect.Instance) ports {
	ps := ports{sockets: socketsOf(in), in: in}
	for _, port := range in.PodContainer.Get("ports").Items() {
		number, _ := port.Get("containerPort").Int()
		ps.demands = append(ps.demands, demand{Port: dialect.Port{
			Inner: int(number), By: "containerPort", Pos: port.Nearest("containerPort"), UDP: port.Get("protocol").String() == "UDP",
		}})
	}
	for _, pr := range probesOf(in.Pod, in.PodContainer) {
		if number, ok := pr.number.Int(); ok && (pr.owner == nil || pr.owner == in.PodContainer) {
			ps.demands = append(ps.demands, demand{dialect.Port{Inner: int(number), By: "the " + pr.Key, Pos: pr.number.Pos}, probed})
		}
	}
	for _, port := range in.Published {
		d := demand{port, routed}
		if port.By == "EXPOSE" {
			d.kind = declared
		}
		ps.demands = append(ps.demands, d)
	}
	return ps
}

// groups gives the demands by port.
func (ps ports) groups() [][]demand {
	var groups [][]demand
	index := map[dialect.Port]int{}
	for _, d := range ps.demands {
		key := dialect.Port{Inner: d.Inner, UDP: d.UDP}
		if _, ok := index[key]; !ok && d.Inner > 0 {
			index[key], groups = len(groups), append(groups, nil)
		}
		if d.Inner > 0 {
			groups[index[key]] = append(groups[index[key]], d)
		}
	}
	return groups
}

// spare gives a socket that nothing leads to and that suits a demand, or nil.
func (ps ports) spare(d demand) *socket {
	tls := d.Inner == 443 || d.Inner == 8443 || schemeOf(d.Port) == "https"
	for _, s := range ps.all {
		wanted := slices.ContainsFunc(ps.demands, func(d demand) bool { return s.has(d.Inner, d.UDP) })
		if !wanted && !s.isLocal() && !s.status && s.udp == d.UDP && s.SSL == tls && (!s.stock || ps.in.Container.Stock()) {
			return &s
		}
	}
	return nil
}

// anyServed reports whether nginx listens on some port that the same Service, or list of ports, leads to.
func (ps ports) anyServed(by string) bool {
	return slices.ContainsFunc(ps.demands, func(d demand) bool { return d.By == by && len(ps.on(d.Inner, d.UDP)) > 0 })
}

func isUsual(port int) bool { return slices.Contains([]int{80, 443, 8080, 8443}, port) }

// reportClosed reports a port that nginx does not open. If several places agree on it, or it is a usual
// one and that of the listen is not, it is the listen that is out of step.
func (ps ports) reportClosed(p *rule.Pass, group []demand) {
	first, last := group[0], group[len(group)-1]
	spare := ps.spare(last)
	vital := slices.ContainsFunc(group, func(d demand) bool { return d.kind == probed || !ps.anyServed(d.By) })
	alone := ps.complete && runsAlone(ps.in)
	shared := (ps.in.Pod != nil || ps.in.Service != nil) && sharesNetwork(ps.in)
	ours := first.By == "containerPort" || first.kind == probed // The pod gives the port to this container.
	switch {
	case (!ps.complete || shared && !ours) && (spare == nil || !vital),
		(shared || !alone) && spare == nil && !vital,
		!last.isUse() && spare == nil && !vital,
		proxiesTo(ps.in, first.Inner):
		return
	}
	var who []string
	places := map[source.Pos]bool{}
	for _, d := range group {
		who, places[d.Pos] = append(who, d.String()), true
	}
	at, listens := first.Pos, "listens on "+ps.ports()
	if spare != nil && !spare.stock && (len(places) > 1 || isUsual(first.Inner) && !isUsual(spare.port()) && first.kind == declared) {
		at = spare.pos
	}
	if len(ps.all) == 0 {
		listens = "listens on no port"
	} else if s := cmp.Or(spare, &ps.all[0]); s.stock {
		listens += ", as the image's own config says"
	} else if s.pos != at {
		listens += " (" + s.pos.String() + ")"
	}
	sure := last.isUse() && ps.complete && (vital || spare != nil) && (alone && !shared || spare != nil && ours && vital)
	p.Report(at, "nginx %s, but port %d is named by %s: connections to it are refused", listens, first.Inner, listed(slices.Compact(who))).
		Fix("use one port number in listen and at %s", first.Pos).As(errorIf(sure))
}

// checkAddress reports a port that is open, but not on the container's address.
func (ps ports) checkAddress(p *rule.Pass, group []demand, on []socket) {
	if !ps.complete || slices.ContainsFunc(on, func(s socket) bool { return !s.isLocal() && !s.isIPv6Only() }) {
		return
	}
	user := group[slices.IndexFunc(group, demand.isUse)]
	if i := slices.IndexFunc(on, func(s socket) bool { return !s.isLocal() }); i >= 0 {
		p.Report(on[i].pos, "nginx listens on port %d for IPv6 only, so %s cannot reach it over IPv4", user.Inner, user).
			Fix("add \"listen %d;\"", user.Inner).As(finding.Warning)
	} else if in := ps.in; in.Service == nil || !sharesNetwork(in) {
		p.Report(on[0].pos, "nginx listens on port %d only at %s, but %s comes to the container's own address and is refused", user.Inner, cmp.Or(on[0].Host, on[0].Addr.Addr().String()), user).
			Fix("write \"listen %d;\"", user.Inner).As(errorIf(in.Pod == nil || !hasUnseenNeighbours(in)))
	}
}
