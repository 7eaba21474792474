// Package finding holds what every stage reports: a fault at a place, or a question that a place
// leaves open. Both are plain data; printing them is the report package's job.
package finding

import (
	"cmp"
	"slices"

	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// Severity says how much a finding matters.
type Severity string

// The severities. An Error will break or is a hole; taste and hardening are never errors.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// A Finding is one fault. Rule ids are part of the command-line contract and never change.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	source.Pos
	Target string `json:"target,omitempty"`
	// Object is the Kubernetes object that has the fault, as Kind/namespace/name.
	Object string `json:"object,omitempty"`
	// Rival is the other object, where the fault is that two are in one cluster.
	Rival string `json:"rival,omitempty"`
	Fix   string `json:"fix,omitempty"`
	// Witness is a request that shows the fault, and Shows what becomes of it, as in "reads /srv/x".
	Witness *traffic.Request `json:"witness,omitempty"`
	Shows   string           `json:"shows,omitempty"`
}

// An Unknown names the line that keeps a question from being decided.
type Unknown struct {
	Reason string `json:"reason"`
	source.Pos
}

// Sort orders findings by place and drops repeats, such as those of a file included twice.
func Sort(findings []Finding) []Finding {
	slices.SortStableFunc(findings, compare)
	return slices.CompactFunc(findings, func(a, b Finding) bool { return compare(a, b) == 0 })
}

func compare(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Target, b.Target), a.Compare(b.Pos), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message),
		cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Fix, b.Fix))
}

// HasError reports whether any of the findings is an error.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}

// HasRule reports whether any of the findings is of a rule.
func HasRule(findings []Finding, rule string) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Rule == rule })
}

// String gives "file:line: reason".
func (u Unknown) String() string {
	if u.File == "" {
		return u.Reason
	}
	return u.Pos.String() + ": " + u.Reason
}
