package report

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/live"
)

// ControllerCases is [Printer.Cases] for a real controller. It adds what the cluster said of the objects, and
// where the model predicts otherwise. Text has the generated config only if a case fails or surprises.
func (p Printer) ControllerCases(results []*contract.Result, findings []check.Finding, seen *live.Report, against string) error {
	value := struct {
		Against    string             `json:"against"`
		Cases      []*contract.Result `json:"cases"`
		Findings   []check.Finding    `json:"findings"`
		Controller *live.Report       `json:"controller"`
	}{against, results, findings, seen}
	if p.Format == JUnit {
		return p.Cases(results, findings, against)
	}
	err := p.print(value, func(out *page) {
		if seen.Config != "" && slices.ContainsFunc(results, func(r *contract.Result) bool { return r.Verdict == contract.Fail || r.Surprises != nil }) {
			out.put(strong, "What the controller generated").end()
			for line := range strings.Lines(seen.Config) {
				out.cell(4, faint, strings.TrimSuffix(line, "\n")).end()
			}
			out.gap()
		}
		for _, n := range seen.Notices {
			if n.Trouble {
				out.put(unsure, strings.ToUpper(string(n.Kind))).cell(0, strong, n.Object).cell(0, plain, n.Reason).cell(causeColumn, faint, n.Pos.String()).end()
				out.cell(4, plain, n.Message).end()
				out.gap()
			}
		}
		for _, r := range results {
			out.surprises(r)
		}
	})
	if err != nil || p.Format == JSON {
		return err
	}
	return p.Cases(results, findings, against)
}

func (p *page) surprises(r *contract.Result) {
	if r.Surprises == nil {
		return
	}
	p.put(unsure, "NOT AS PREDICTED").cell(0, strong, r.Contract+": "+r.Name).cell(causeColumn, faint, r.Pos.String()).end()
	p.request(4, r.Request)
	for _, s := range r.Surprises {
		p.cell(4, plain, s.Field).end()
		p.cell(6, plain, "model").cell(18, plain, show(s.Predicted)).end()
		p.cell(6, plain, "controller").cell(18, plain, show(s.Actual)).end()
	}
	p.gap()
}
