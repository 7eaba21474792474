package behaviour

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

const forwardedProto = "X-Forwarded-Proto"

// A trial is a request that may show the fault of a directive.
type trial struct {
	// target is the path and query as they are sent. If it is empty, a usual path of the place is taken.
	target string
	traffic.Request
	// meets must have a part in the answer, unless it is nil. The request must then enter the place.
	meets *syntax.Directive
	// shows must hold of the answer, unless it is nil.
	shows func(*probe.Answer) bool
}

// at runs the trial as a client that the place lets in. It gives nil if no answer shows the fault.
func (t trial) at(p *probe.Prober, pl *probe.Place) *probe.Answer {
	if t.target == "" {
		t.target = probe.Target(pathTo(p, pl))
	}
	accept := func(a *probe.Answer) bool {
		reached := t.meets != nil && a.Met(t.meets) || t.meets == nil && slices.Contains(a.Effect.Scopes, pl.Scope)
		return reached && (t.shows == nil || t.shows(a))
	}
	req := admitted(pl, t.Request)
	a := p.Send(pl, t.target, req, accept)
	if a.Verdict != probe.Found && len(pl.Server.Script) > 0 && slices.Contains(p.Model.RequestHeaders, forwardedProto) {
		a = p.Send(pl, t.target, withHeader(req, forwardedProto, "https"), accept)
	}
	if a.Verdict != probe.Found {
		return nil
	}
	return &a
}

// pathTo gives a path of a place. For one that no client can ask for, it gives a path that may lead there.
func pathTo(p *probe.Prober, pl *probe.Place) string {
	if pl.Location != nil && !pl.Internal {
		if c := p.Choose(pl, strset.Set{}); c.Verdict == probe.Found {
			return c.URI
		}
	}
	return "/x"
}

// below gives the path of a file in the folder that a prefix location stands for.
func below(pl *probe.Place, name string) string {
	return strings.TrimSuffix(pl.Location.Path, "/") + "/" + name
}

// admitted gives a request the address and the password that a place asks for.
func admitted(pl *probe.Place, req traffic.Request) traffic.Request {
	if d := pl.Origin("allow"); d != nil && d.Name == "allow" {
		if network, err := arg.Prefix(d.Args[0]); err == nil && network.Addr().Is4() && network.Bits() > 0 {
			req.ClientIP = network.Addr()
		}
	}
	if pl.Realm != nil && pl.Realm.Prefix() != "off" {
		req = withHeader(req, "Authorization", "Basic dXNlcjpwYXNz")
		req.Given.Users = []string{"user:pass"}
	}
	return req
}

func withHeader(req traffic.Request, name, value string) traffic.Request {
	headers := map[string]string{name: value}
	maps.Copy(headers, req.Headers)
	req.Headers = headers
	return req
}

// prove gives a report its witness, if there is one. Without one that is sure, the report is a warning.
func prove(r *rule.Report, p *probe.Prober, a *probe.Answer, shows func(*probe.Answer) string) *rule.Report {
	if a == nil || !p.Sure(a) {
		return r.As(finding.Warning)
	}
	return r.Witness(a.Request, shows(a))
}

// outcome says what became of a request.
func outcome(a *probe.Answer) string {
	switch o := a.Outcome; {
	case o.UpstreamURI != "":
		return fmt.Sprintf("reaches %s as %s", o.Backend, o.UpstreamURI)
	case o.Backend != "":
		return "reaches " + o.Backend
	case o.Redirect != "":
		return "redirects to " + o.Redirect
	case a.Effect.Served:
		return "gets the file " + o.File
	case o.File != "":
		return fmt.Sprintf("looks for %s and gets %d", o.File, o.Status)
	default:
		return fmt.Sprintf("gets %d", o.Status)
	}
}

// saying makes the description of an answer from a fixed text.
func saying(format string, args ...any) func(*probe.Answer) string {
	return func(*probe.Answer) string { return fmt.Sprintf(format, args...) }
}

func hasStatus(status int) func(*probe.Answer) bool {
	return func(a *probe.Answer) bool { return a.Outcome.Status == status }
}

// said reports whether a directive had a step of its own, as a rewrite has only if it matches.
func said(a *probe.Answer, d *syntax.Directive) bool {
	for _, step := range a.Steps {
		if step.Directive == d {
			return true
		}
	}
	return false
}
