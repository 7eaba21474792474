package behaviour

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var malformedHeader = &rule.Rule{
	ID:       "malformed-header",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A header is sent in a form that its receiver cannot use.

A colon after the name becomes part of the value. add_header never replaces, so a second Content-Type or
Access-Control-Allow-Origin is sent beside the first.

Write the bare name, once. Set the type with default_type.`,
	Bad:  `server { add_header X-Frame-Options: DENY; }`,
	Good: `server { add_header X-Frame-Options DENY; }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		checkHeaderLines(pass, p.Model.HTTP)
		for _, pl := range p.Places {
			for s := range pl.Scopes() {
				checkHeaderLines(pass, s)
				checkContentType(pass, p, pl, s)
			}
		}
	}),
}

// singleHeaders are those that a receiver refuses or misreads if they come twice.
var singleHeaders = []string{"Access-Control-Allow-Origin", "X-Frame-Options", "Host"}

func checkHeaderLines(pass *rule.Pass, s *model.Scope) {
	var singles []*syntax.Directive
	for _, d := range s.Block.Block {
		if d.Name != "add_header" && d.Name != "proxy_set_header" && d.Name != "grpc_set_header" {
			continue
		}
		name := d.Args[0]
		switch {
		case strings.ContainsAny(name, ": "):
			pass.Report(d.Pos, "the header name %q holds a colon or a space, so the header is sent garbled", name).Fix("write the name alone, and then its value")
		case slices.Contains(singleHeaders, traffic.HeaderName(name)) && (d.Name != "add_header" || !strings.Contains(secondArgument(d), "$")):
			same := func(old *syntax.Directive) bool { return old.Name == d.Name && strings.EqualFold(old.Args[0], name) }
			// One directive that is there twice is the fault of included-twice.
			if i := slices.IndexFunc(singles, same); i < 0 {
				singles = append(singles, d)
			} else if singles[i].Pos != d.Pos {
				pass.Report(editAt(s, d), "%s does not replace the %s at %s, so the header is sent twice", d.Name, name, singles[i].Pos).Fix("remove one of them")
			}
		}
	}
}

func checkContentType(pass *rule.Pass, p *probe.Prober, pl *probe.Place, s *model.Scope) {
	for _, h := range s.Headers {
		if d := h.Value.At; h.Name == "Content-Type" && slices.Contains(s.Block.Block, d) {
			twice := func(a *probe.Answer) bool {
				first, second, ok := strings.Cut(a.Outcome.ResponseHeaders.Get(h.Name), ", ")
				return ok && first != second && a.Outcome.Status == 200
			}
			if a := (trial{meets: d, shows: twice}).at(p, pl); a != nil {
				r := pass.Report(d.Pos, "add_header sends Content-Type %q beside the one that nginx chose, not in its place", secondArgument(d)).
					Fix(`write "default_type %s"`, secondArgument(d))
				prove(r, p, a, saying("gets Content-Type: %s", a.Outcome.ResponseHeaders.Get(h.Name))).As(finding.Info)
			}
		}
	}
}

var headerWithoutAlways = &rule.Rule{
	ID:       "header-without-always",
	Severity: finding.Warning,
	Doc: `A block returns an error, and adds a header that nginx sends only with a success or a redirect.

Add "always" to the add_header.`,
	Bad: `server {
    location / {
        add_header Retry-After 120;
        return 503;
    }
}`,
	Good: `server {
    location / {
        add_header Retry-After 120 always;
        return 503;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			for s := range pl.Scopes() {
				ret := firstReturn(s.Script)
				if pl.Location == nil || ret == nil || ret.Status < 400 || ret.Status == traffic.NoAnswer || len(s.Script) > 1 || own(s, "add_header") == nil {
					continue
				}
				if i := slices.IndexFunc(s.Headers, func(h model.Header) bool { return !h.Always }); i >= 0 {
					h := s.Headers[i]
					r := pass.Report(editAt(s, h.Value.At), `%s returns %d, and without "always" nginx does not add %s to such an answer`, nameOf(pl, s), ret.Status, h.Name)
					prove(r, p, trial{meets: ret.Directive()}.at(p, pl), saying("is answered without %s", h.Name)).Fix(`end the add_header with "always"`)
				}
			}
		}
	}),
}
