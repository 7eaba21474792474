package plan

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/finding"
)

// A Risk ranks a plan for review. It adds up what the report lists and knows nothing of how much
// traffic each class carries, so it is no probability. docs/commands.md has the table.
type Risk struct {
	Level string `json:"level"`
	Score int    `json:"score"`
	// Factors has the points of each kind that occurs. Their sum, up to maxScore, is the score.
	Factors map[string]int `json:"factors"`
}

const (
	maxScore = 100
	// maxCounted is how many entries of one kind count, so that many small changes stay below one fault.
	maxCounted = 3
)

// A factor is a kind of entry in a report, with the points that each brings.
type factor struct {
	name   string
	points int
}

var (
	newErrors       = factor{"errors", 60}
	accessChanges   = factor{"access", 30}
	routingChanges  = factor{"routing", 10}
	unknownRequests = factor{"unknown", 10}
	contentChanges  = factor{"content", 5}
	settingChanges  = factor{"settings", 2}
	newWarnings     = factor{"warnings", 2}
	oddChanges      = factor{"odd", 1}
)

func assess(r *Report) Risk {
	counts := map[factor]int{
		newErrors:       check.Count(r.Findings, finding.Error),
		newWarnings:     check.Count(r.Findings, finding.Warning),
		unknownRequests: len(r.Unknown),
	}
	for _, c := range r.Traffic {
		counts[factorOf(c)]++
	}
	risk := Risk{Factors: map[string]int{}}
	for f, n := range counts {
		if n > 0 {
			risk.Factors[f.name] = f.points * min(n, maxCounted)
			risk.Score = min(risk.Score+risk.Factors[f.name], maxScore)
		}
	}
	switch {
	case risk.Score >= newErrors.points:
		risk.Level = "critical"
	case risk.Score >= accessChanges.points:
		risk.Level = "high"
	case risk.Score >= routingChanges.points:
		risk.Level = "medium"
	default:
		risk.Level = "low"
	}
	return risk
}

func factorOf(c Change) factor {
	denied := func(status int) bool { return status == http.StatusUnauthorized || status == http.StatusForbidden }
	switch {
	case denied(c.Before.Status) != denied(c.After.Status): // An attacker sends odd requests too.
		return accessChanges
	case c.Odd != "":
		return oddChanges
	case slices.ContainsFunc(c.Fields, isRouting):
		return routingChanges
	case onlySettings(c.Fields):
		return settingChanges
	}
	return contentChanges
}

func isRouting(field string) bool {
	return field == "status" || field == "backend" || field == "upstreamURI" || field == "redirect"
}

func onlySettings(fields []string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool { return !strings.HasPrefix(field, "settings.") })
}
