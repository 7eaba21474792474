package report

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// routeJSON is the result of route. A broken target has findings instead of an outcome.
type routeJSON struct {
	Target   string            `json:"target"`
	Workload string            `json:"workload,omitempty"`
	Request  traffic.Request   `json:"request"`
	Outcome  *traffic.Outcome  `json:"outcome"`
	Steps    []eval.Step       `json:"steps"`
	Unknown  []finding.Unknown `json:"unknown"`
	Findings []check.Finding   `json:"findings"`
}

// Route prints what becomes of a request, and the steps that lead there.
func (p Printer) Route(s *contract.Subject, req traffic.Request, r *eval.Result) error {
	value := routeJSON{s.Target.Name, s.Name, req, &r.Outcome, append([]eval.Step{}, r.Steps...), append([]finding.Unknown{}, r.Unknown...), []check.Finding{}}
	return p.print(value, func(out *page) {
		out.request(0, req)
		out.gap()
		if len(r.Unknown) > 0 {
			out.unknown(0, r.Unknown)
			out.put(plain, "The rest of the config alone would give:").end()
		}
		out.put(strong, headline(r.Outcome)).end()
		out.details(r.Outcome)
		out.gap()
		out.steps(0, r.Steps)
	})
}

// Unroutable prints why a request cannot be followed through a subject that has no model.
func (p Printer) Unroutable(s *contract.Subject, req traffic.Request, findings []check.Finding) error {
	value := routeJSON{Target: s.Target.Name, Request: req, Steps: []eval.Step{}, Unknown: []finding.Unknown{}, Findings: findings}
	if len(findings) == 0 {
		value.Unknown = append(value.Unknown, *s.Obstacle())
	}
	return p.print(value, func(out *page) {
		out.findings(findings)
		out.putf(strong, "%s, so no request can be followed.", s.Obstacle().Reason).end()
	})
}

// details prints the fields of an outcome, a group at a time.
func (p *page) details(o traffic.Outcome) {
	p.group("file", nonEmpty(o.File))
	p.group("body", nonEmpty(o.Body))
	p.group("backend gets", slices.Concat(headerLines("", o.UpstreamHeaders), pairLines("", o.UpstreamParams, "=")))
	p.group("client gets", headerLines("", o.ResponseHeaders))
	p.group("settings", pairLines("", o.Settings, " "))
	p.group("varying", pairLines("", o.Varying, ": "))
}

func (p *page) group(title string, lines []string) {
	for _, line := range lines {
		p.cell(4, faint, title).cell(18, plain, line).end()
		title = ""
	}
}

func nonEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}
