package agreement

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/generate"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first config; the others follow it")
	configs   = flag.Uint64("configs", 60, "how many configs to generate")
	requests  = flag.Int("requests", 80, "how many requests to send to each")
	reports   = flag.Int("reports", 3, "how many disagreements to shrink and print; any more are only counted")
)

// minCompared is the share of requests, in percent, that must be compared. It keeps a model that knows
// nothing, or a sandbox that stages nothing, from passing. Without namespaces about four in five are.
const minCompared = 60

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

// A verdict is how the comparison of one request ended.
type verdict string

const (
	agreed        verdict = "agreed"
	disagreed     verdict = "disagreed"
	unknown       verdict = "unknown to the model"
	notObservable verdict = "not observable"
)

// A trial is one request to one config.
type trial struct {
	config    *generate.Config
	request   traffic.Request
	verdict   verdict
	fields    []string
	predicted *eval.Result
	seen      traffic.Outcome
}

func TestModelAgreesWithNginx(t *testing.T) {
	bin, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	counts, reported := map[verdict]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*configs; seed++ {
		c := generate.New(seed)
		trials, err := try(t, bin, c, c.Requests(seed, *requests)...)
		if err != nil {
			t.Errorf("seed %d: %v\n%s", seed, err, c.Text())
		}
		first := true
		for _, tr := range trials {
			if counts[tr.verdict]++; tr.verdict == disagreed && first && reported < *reports {
				first, reported = false, reported+1
				t.Errorf("seed %d: %s", seed, shrink(t, bin, tr))
			}
		}
	}
	t.Logf("nginx %s: %v", bin.Version, counts)
	if counts[disagreed] > 0 {
		t.Errorf("the model and nginx disagree on %d requests", counts[disagreed])
	}
	if compared, all := counts[agreed]+counts[disagreed], int(*configs)**requests; compared*100 < all*minCompared {
		t.Errorf("only %d of %d requests were compared", compared, all)
	}
}

// try runs requests on the model and on nginx.
func try(t *testing.T, bin *sandbox.Binary, c *generate.Config, requests ...traffic.Request) ([]trial, error) {
	box, err := sandbox.Start(t.Context(), bin, c.Tree())
	if err != nil {
		return nil, err
	}
	defer box.Close()
	if omitted := box.Omitted(); len(omitted) > 0 {
		return nil, fmt.Errorf("%s: %s", omitted[0].Pos, omitted[0].Reason)
	}
	m := model.Build(c.Tree(), bin.Version)
	trials := make([]trial, len(requests))
	for i, req := range requests {
		trials[i] = trial{config: c, request: req}
		if err := trials[i].run(t, m, box); err != nil {
			return nil, fmt.Errorf("%s: %w", asJSON(req), err)
		}
	}
	return trials, nil
}

func (tr *trial) run(t *testing.T, m *model.Config, box *sandbox.Sandbox) (err error) {
	if tr.predicted, err = eval.Run(m, tr.request); err != nil {
		return err
	}
	if len(tr.predicted.Unknown) > 0 {
		tr.verdict = unknown
		return nil
	}
	switch tr.seen, err = box.Probe(t.Context(), tr.request); {
	case errors.Is(err, sandbox.ErrNotObservable):
		tr.verdict = notObservable
	case errors.Is(err, sandbox.ErrCrashed):
		tr.verdict, tr.fields = disagreed, []string{err.Error()}
	case err != nil:
		return err
	default:
		tr.verdict = agreed
		if tr.fields = sandbox.Disagree(tr.predicted.Outcome, tr.seen); len(tr.fields) > 0 {
			tr.verdict = disagreed
		}
	}
	return nil
}

func (tr trial) String() string {
	var text strings.Builder
	tr.predicted.Outcome.Settings = nil
	fmt.Fprintf(&text, "the model and nginx disagree on %s\n", strings.Join(tr.fields, ", "))
	for i, line := range strings.Split(strings.TrimSpace(tr.config.Text()), "\n") {
		fmt.Fprintf(&text, "%3d  %s\n", i+1, line)
	}
	fmt.Fprintf(&text, "request  %s\nmodel    %s\nnginx    %s\n", asJSON(tr.request), asJSON(tr.predicted.Outcome), asJSON(tr.seen))
	for _, step := range tr.predicted.Steps {
		fmt.Fprintf(&text, "%3d  %s\n", step.Line, step.What)
	}
	return text.String()
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
