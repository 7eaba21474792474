package configmaps

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

const (
	// maxRedirects is how many the kubelet follows.
	maxRedirects = 10
	// maxNodes bounds the addresses that are tried as the node's.
	maxNodes = 16
)

// A trip is a request and the redirects that follow it.
type trip struct {
	*eval.Result
	// last is the request that the result is of, and redirect the step that led to it, if one did.
	last     traffic.Request
	redirect *eval.Step
	loops    bool
}

func (t *trip) failed() bool { return t != nil && (t.loops || t.Outcome.Status >= 400) }

// travel gives nil if the outcome is not known.
func travel(m *model.Config, req traffic.Request, follows bool) *trip {
	t := &trip{last: req}
	for range maxRedirects {
		var err error
		if t.Result, err = eval.Run(m, t.last); err != nil || len(t.Unknown) > 0 {
			return nil
		}
		from, err := url.Parse(t.last.URL)
		if err != nil {
			return nil
		}
		to, err := from.Parse(t.Outcome.Redirect)
		if !follows || t.Outcome.Status/100 != 3 || t.Outcome.Redirect == "" || err != nil || to.Hostname() != from.Hostname() {
			return t
		}
		t.last.URL, t.redirect = to.String(), t.decision()
	}
	t.loops = true
	return t
}

// decision gives the step that settled the answer.
func (t *trip) decision() *eval.Step {
	for _, step := range slices.Backward(t.Steps) {
		if step.Directive != nil && step.Field == (eval.Field{}) {
			return &step
		}
	}
	return &t.Steps[0]
}

func (t *trip) met(names ...string) *syntax.Directive {
	for _, step := range t.Steps {
		if d := step.Directive; d != nil && slices.Contains(names, d.Name) {
			return d
		}
	}
	return nil
}

// judge reports a check that fails.
func judge(p *rule.Pass, in *dialect.Instance, c check) {
	m := in.Model()
	wire, err := c.request.Wire()
	if err != nil {
		return
	}
	if c.local {
		c.request.ServerIP = loopback
	}
	report := func(at source.Pos, why string) *rule.Report {
		return p.Report(at, "%s asks for %s on port %d, but %s, so %s", c.what, wire.Target, wire.Port, why, c.outcome)
	}
	l := m.Listener(c.request.ServerIP, wire.Port, true)
	switch sockets := socketsOf(in); {
	case l == nil && c.local && sockets.complete && len(sockets.on(int(wire.Port), false)) == 0 && runsAlone(in) && !sharesNetwork(in):
		report(c.path, "nginx listens on "+sockets.ports()).Fix("use the port of listen")
	case l == nil: // For the kubelet's probes, that is the fault of unserved-port.
	case l.ProxyProtocol:
		report(c.scheme, fmt.Sprintf("that port has proxy_protocol (%s) and the probe sends no PROXY header", l.At.Pos)).
			Fix("probe a port without proxy_protocol, or use tcpSocket")
	case l.TLS && !wire.TLS && travel(m, c.request, c.follows).failed():
		report(c.scheme, fmt.Sprintf("that port has ssl (%s) and nginx answers plain HTTP with 400", l.At.Pos)).
			Fix("use the scheme HTTPS").Witness(c.request, "gets 400")
	case !l.TLS && wire.TLS && len(l.Doubts) == 0:
		report(c.scheme, fmt.Sprintf("it speaks HTTPS and that port has no ssl (%s)", l.At.Pos)).Fix("use the scheme HTTP").Witness(c.request, "gets no handshake")
	default:
		judgeAnswer(in, c, l, func(why string) *rule.Report { return report(c.path, why) })
	}
}

func judgeAnswer(in *dialect.Instance, c check, l *model.Listener, report func(why string) *rule.Report) {
	m := in.Model()
	t := travel(m, c.request, c.follows)
	if t != nil && !t.failed() {
		if d := t.met("auth_request"); d != nil && c.request.Headers["Authorization"] == "" && c.request.Headers["Cookie"] == "" {
			report(fmt.Sprintf("auth_request (%s) guards it and the probe has no credentials", d.Pos)).Fix("turn auth_request off for this path").As(finding.Warning)
		}
	}
	if !t.failed() || !c.local && someNodePasses(m, c) {
		return
	}
	hint, sure := hintFor(l, c.request, t), filesAreKnown(in, t)
	if !sure && hint == "" {
		return
	}
	why, shows := explain(t, len(in.Container.Secrets) > 0)
	// Servers that the repository does not show may take the request, unless the default one is the user's choice.
	sure = sure && (len(in.Gaps()) == 0 && !in.Config.Fragment || slices.Contains(l.DefaultAt.Args, "default_server"))
	report(why).Fix("%s", cmp.Or(hint, "answer this path with \"return 200\" in a location of its own, outside redirects and access rules")).
		Witness(c.request, shows).As(errorIf(sure))
}

// explain says how a trip fails. If it is to be discreet, it quotes nothing that the config makes.
func explain(t *trip, discreet bool) (why, shows string) {
	if t.loops {
		return fmt.Sprintf("nginx redirects it in a loop (%s)", t.redirect.Pos), "is redirected without end"
	}
	step, target := t.decision(), t.last.URL
	cause := fmt.Sprintf("%s: %s", step.Pos, step.What)
	if discreet {
		cause, target = step.String(), "the same host"
	}
	why, shows = fmt.Sprintf("answers %d (%s)", t.Outcome.Status, cause), fmt.Sprintf("gets %d", t.Outcome.Status)
	if t.Effect.Answer == eval.Closed {
		why, shows = fmt.Sprintf("gives no answer (%s)", cause), "gets no answer"
	}
	if t.redirect != nil {
		return fmt.Sprintf("nginx redirects it (%s) to %s, and there %s", t.redirect.Pos, target, why), "is redirected, and then " + shows
	}
	return "nginx " + why, shows
}

// someNodePasses tries the private addresses that the config names, since the repository does not say
// which the nodes and pods have.
func someNodePasses(m *model.Config, c check) bool {
	nodes := map[netip.Addr]bool{netip.AddrFrom4([4]byte{172, 20, 1, 1}): true, netip.AddrFrom4([4]byte{192, 168, 1, 1}): true}
	shared := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
	walk(m.Tree.Directives, func(d *syntax.Directive, around []*syntax.Directive) {
		text := d.Name
		if d.Name == "allow" && len(d.Args) == 1 {
			text = d.Args[0]
		} else if len(around) == 0 || around[len(around)-1].Name != "geo" {
			return
		}
		if prefix, err := arg.Prefix(text); err == nil && len(nodes) < maxNodes {
			if a := prefix.Addr(); a.Is4() && (a.IsPrivate() || a.IsLinkLocalUnicast() || shared.Contains(a)) {
				nodes[a] = true
			}
		}
	})
	return slices.ContainsFunc(slices.Collect(maps.Keys(nodes)), func(node netip.Addr) bool {
		req := c.request
		req.ClientIP, req.URL = node, strings.Replace(req.URL, nodeAddress.Next().String(), node.Next().String(), 1)
		return !travel(m, req, c.follows).failed()
	})
}

// filesAreKnown reports whether an answer stands whatever files the container has beyond those shown.
func filesAreKnown(in *dialect.Instance, t *trip) bool {
	testsFile := slices.ContainsFunc(t.Trace, func(step eval.Step) bool {
		if step.Directive == nil || step.Directive.Name != "if" {
			return false
		}
		condition, err := arg.ParseCondition(step.Directive.Args)
		return err == nil && condition.Op >= arg.IfFile
	})
	if t.Effect.Refused || t.Effect.Answer != eval.Disk && t.Outcome.File == "" && t.met("try_files") == nil && !testsFile {
		return true
	}
	started := in.Container
	answer := func(name string) container.Answer {
		if !path.IsAbs(name) {
			name = path.Join("/", started.Defaults.Prefix, name)
		}
		return started.Exists(name).Answer
	}
	if t.Outcome.File != "" && answer(t.Outcome.File) != container.No {
		return false
	}
	return !slices.ContainsFunc(t.Effect.Scopes, func(s *model.Scope) bool {
		if s.Root == nil {
			return false
		}
		root, fixed := s.Root.Path.Const()
		return !fixed || answer(path.Join(root, "any file")) != container.No
	})
}

// hintFor looks for the location that a failing request was meant to reach.
func hintFor(l *model.Listener, req traffic.Request, t *trip) string {
	u, err := url.Parse(req.URL)
	if err != nil || u.Path == "/" || u.Path == "" || t.redirect != nil || t.Effect.Refused {
		return ""
	}
	reached := slices.ContainsFunc(t.Effect.Locations, func(loc *model.Location) bool { return loc.Path == u.Path })
	for _, server := range l.Servers {
		for _, loc := range server.Locations.All {
			switch {
			case reached || loc.Regex != nil:
			case loc.Path == u.Path && !slices.Contains(t.Effect.Scopes, server.Scope):
				return fmt.Sprintf("the probe's Host is not %q, so it misses the location at %s: move that to the default server, or set Host in httpHeaders", server.Name, loc.Block.Pos)
			case isSlip(loc.Path, u.Path) || isHealthPath(loc.Path) && isHealthPath(u.Path):
				return fmt.Sprintf("the config has %q at %s: use one path in both places", loc.Path, loc.Block.Pos)
			}
		}
	}
	return ""
}

func isHealthPath(name string) bool {
	return path.Ext(name) == "" && strs.Mentions(name, "health", "ready", "live", "ping")
}

// walk visits each directive with the blocks around it, outermost first.
func walk(directives []*syntax.Directive, visit func(d *syntax.Directive, around []*syntax.Directive)) {
	var around []*syntax.Directive
	var descend func([]*syntax.Directive)
	descend = func(block []*syntax.Directive) {
		for _, d := range block {
			if visit(d, around); len(d.Block) > 0 && d.Name != "types" {
				around = append(around, d)
				descend(d.Block)
				around = around[:len(around)-1]
			}
		}
	}
	descend(directives)
}
