package check

import (
	"context"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/target"
)

// A TestResult is what the real nginx -t made of a config.
type TestResult string

// The results.
const (
	Accepted TestResult = "accepted"
	Refused  TestResult = "refused"
	Untested TestResult = "untested"
)

// HasErrors is why a config that the rules know nginx to refuse is Untested.
const HasErrors = "it has errors"

// A test is one run of nginx -t. The zero value stands for having no nginx.
type test struct {
	result TestResult
	why    string
	// refusal is the finding of a config that was Refused.
	refusal finding.Finding
}

func (t test) findings(of *target.Target, in *dialect.Instance) []finding.Finding {
	if t.result != Refused {
		return nil
	}
	if t.refusal.Target = of.Name; in.Pod != nil {
		t.refusal.Object = in.Pod.Owner.ID()
	}
	return []finding.Finding{t.refusal}
}

func testConfigs(context.Context, []*target.Target, Options) func() map[*dialect.Instance]test {
	return func() map[*dialect.Instance]test { return nil }
}
