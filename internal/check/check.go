// Package check reports the faults of each target, and how much of the target could be looked at.
//
// So far the faults are those for which nginx would refuse to start. A finding carries the lines
// around it, so that printing needs no file; those of a password or key file it never carries.
package check

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/target"
)

// A Status says how much of a target was checked.
type Status string

// The statuses.
const (
	Checked Status = "checked"
	Partial Status = "partial"
	Skipped Status = "skipped"
)

// A Report is the result of a check.
type Report struct {
	Targets  []Target  `json:"targets"`
	Findings []Finding `json:"findings"`
}

// A Target says how far one target was checked, and why no further.
type Target struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Status Status `json:"status"`
	Reason string `json:"reason"`
}

// A Finding is a fault with its source.
type Finding struct {
	finding.Finding
	// Previous and Text are the line before the fault and its own. They are empty where there is none
	// or it must not be shown, and cut short where they are very long.
	Previous, Text string `json:"-"`
	// Offset is where in Text the fault is, in bytes.
	Offset int `json:"-"`
}

// Run checks the targets of a tree.
func Run(fsys fs.FS, targets []*target.Target) *Report {
	r := &Report{Targets: []Target{}, Findings: Findings(fsys, targets)}
	for _, t := range targets {
		status, reason := coverage(t)
		r.Targets = append(r.Targets, Target{t.Name, string(t.Kind), status, reason})
	}
	return r
}

// Inconclusive reports whether no target could be checked.
func (r *Report) Inconclusive() bool {
	return !slices.ContainsFunc(r.Targets, func(t Target) bool { return t.Status != Skipped })
}

func coverage(t *target.Target) (status Status, reason string) {
	status = Checked
	for _, f := range t.AllFindings() {
		switch {
		case f.Rule == syntax.RuleTemplate || f.Rule == syntax.RuleLimit: // Such a target is not validated.
			return Skipped, fmt.Sprintf("%s: %s", f.Pos, f.Message)
		case status == Checked && (f.Rule == syntax.RuleMissingInclude || f.Rule == syntax.RuleUnfilled):
			status, reason = Partial, fmt.Sprintf("%s: %s", f.Pos, f.Message)
		}
	}
	return status, reason
}

// Findings gives the findings of the targets of a tree, in order. It never gives nil.
func Findings(fsys fs.FS, targets []*target.Target) []Finding {
	all := []Finding{}
	for _, t := range targets {
		files := &excerpter{fsys: fsys, config: t.Instances[0].Config}
		for _, f := range t.AllFindings() {
			f.Target = t.Name
			all = append(all, files.excerpt(f))
		}
	}
	return all
}

// Count gives how many of the findings have a severity.
func Count(findings []Finding, severity finding.Severity) (n int) {
	for _, f := range findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}
