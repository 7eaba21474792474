package plan

import (
	"math/rand/v2"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func found(rule string, severity finding.Severity) []check.Finding {
	return []check.Finding{{Finding: finding.Finding{Rule: rule, Severity: severity}}}
}

var risks = []struct {
	name   string
	report Report
	level  string
	score  int
}{
	{"nothing is low", Report{}, "low", 1},
	{"a restart is low", Report{Pods: []Pods{{Effect: delta.Restart}}}, "low", 2},
	{"a header is low", Report{Traffic: []Change{{Fields: []string{"responseHeaders.A"}}}}, "low", 4},
	{"a backend is medium", Report{Traffic: []Change{{Fields: []string{"backend"}}}}, "medium", 6},
	{"a whole host weighs more", Report{Traffic: []Change{{Requests: "shop.example  /**", Fields: []string{"backend"}}}}, "medium", 9},
	{"clients keep a permanent redirect", Report{Traffic: []Change{{Fields: []string{"status"}, After: traffic.Outcome{Status: 301}}}}, "medium", 18},
	{"unknown is not low", Report{Unknown: make([]Unknown, 1)}, "medium", 6},
	{"a door that opens is high, even if odd", Report{Traffic: []Change{{Odd: "odd", Before: traffic.Outcome{Status: 403}}}}, "high", 20},
	{"lost data is high", Report{Objects: []Object{{Action: diff.Delete}}, Findings: found("dangerous-deletion", finding.Warning)}, "high", 30},
	{"an object that is kept is not deleted", Report{Objects: []Object{{Action: diff.Delete, Kept: "keep"}}}, "low", 1},
	{"an error is critical", Report{Findings: found("syntax", finding.Error)}, "critical", 75},
}

func TestRiskIsTheProductOfExplainedFactors(t *testing.T) {
	for _, tt := range risks {
		t.Run(tt.name, func(t *testing.T) {
			got, product := assess(&tt.report), 1
			for _, f := range Factors {
				product *= got.Factors[f.Name]
				if explained := got.Reasons[f.Name] != f.calm; explained != (got.Factors[f.Name] > 1) {
					t.Errorf("%s is %d because %s", f.Name, got.Factors[f.Name], got.Reasons[f.Name])
				}
			}
			if got.Level != tt.level || got.Score != tt.score || product != tt.score {
				t.Errorf("got %+v, want %s %d", got, tt.level, tt.score)
			}
		})
	}
}

func TestNoEntryLowersTheRisk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var r Report
		last := 1
		for _, i := range random.Perm(len(risks)) {
			more := risks[i].report
			r.Traffic, r.Unknown, r.Findings = append(r.Traffic, more.Traffic...), append(r.Unknown, more.Unknown...), append(r.Findings, more.Findings...)
			r.Objects, r.Pods = append(r.Objects, more.Objects...), append(r.Pods, more.Pods...)
			score := assess(&r).Score
			if score < max(last, risks[i].score) {
				t.Fatalf("%q takes the score from %d to %d", risks[i].name, last, score)
			}
			last = score
		}
	}
}
