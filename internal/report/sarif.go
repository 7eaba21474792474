package report

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/check/rules"
	"github.com/ngxproof/ngxproof/internal/finding"
)

// The part of SARIF 2.1.0 that code scanning reads.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Help  sarifText `json:"help"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifResult struct {
		RuleID       string             `json:"ruleId"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations"`
		Fingerprints map[string]string  `json:"partialFingerprints"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				Line   int `json:"startLine"`
				Column int `json:"startColumn,omitempty"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

func (p Printer) sarif(targets []check.Target, findings, waived []check.Finding) error {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	driver := &run.Tool.Driver
	driver.Name, driver.Version, driver.Rules = "ngxproof", p.Version, []sarifRule{}
	used := map[string]bool{}
	for _, same := range check.Group(slices.Concat(findings, waived)) {
		run.Results, used[same[0].Rule] = append(run.Results, p.sarifResult(same)), true
	}
	for r := range rules.All() {
		if used[r.ID] {
			driver.Rules = append(driver.Rules, sarifRule{r.ID, sarifText{r.Summary()}, sarifText{r.Doc}})
		}
	}
	for _, t := range targets {
		if t.Status != check.Checked {
			note := sarifNotification{"warning", sarifText{t.Name + " is " + string(t.Status) + ": " + t.Reason}}
			run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, note)
		}
	}
	return p.printJSON(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func (p Printer) sarifResult(same []check.Finding) sarifResult {
	f := same[0]
	var at sarifLocation
	at.Physical.Artifact.URI = (&url.URL{Path: path.Join(p.Dir, f.File)}).String()
	at.Physical.Region.Line, at.Physical.Region.Column = max(f.Line, 1), f.Column
	result := sarifResult{
		RuleID: f.Rule, Level: string(f.Severity), Message: sarifText{explanation(same)},
		Locations: []sarifLocation{at}, Fingerprints: map[string]string{"ngxproof/v1": f.Fingerprint()},
	}
	if f.Severity == finding.Info {
		result.Level = "note"
	}
	if f.Waiver != "" {
		result.Suppressions = []sarifSuppression{{"inSource", f.Waiver}}
	}
	return result
}

// explanation gives all that a finding says, for a format that shows the source itself.
func explanation(same []check.Finding) string {
	out := &page{}
	out.put(plain, same[0].Message).end()
	out.advice(0, same)
	return strings.TrimSuffix(out.text.String(), "\n")
}
