package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/keeper"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/printer"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// trialLayout needs no random token, since no request is served. So equal configs are printed alike.
var trialLayout = stage.Layout{Token: "ngxproof-trial", Dir: "."}

// A Verdict is what nginx -t makes of a config. It is plain data.
type Verdict struct {
	// Refusal is nginx's message, at its place in the source. It is nil if nginx accepts the config, and
	// also if the cause may be the sandbox's printing, or a module that only this machine's binary lacks.
	Refusal *finding.Unknown
	// Omitted lists what nginx was not shown.
	Omitted []finding.Unknown
	// Untested says why there is no answer, or is empty.
	Untested string
}

// Key gives a digest of all that the Verdict on a config depends on.
func Key(bin *Binary, cfg *syntax.Config) string {
	trial := newTrial(bin, cfg)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %t %q %#v %#v", bin.identity, cfg.Fragment, trial.Config, trial.Omitted, trial.Places())
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func newTrial(bin *Binary, cfg *syntax.Config) *printer.Trial {
	return printer.NewTrial(cfg, printer.Build{Version: bin.Version, Exact: bin.image != nil}, trialLayout)
}

// minBatch is how many runs of nginx -t take as long as building the walls for them.
const minBatch = 10

// Test runs nginx -t on each config, behind one set of walls for each processor. It fails only if those
// cannot be built, or if ctx ends.
func Test(ctx context.Context, bin *Binary, configs []*syntax.Config) ([]Verdict, error) {
	batches := slices.Collect(slices.Chunk(configs, max(minBatch, len(configs)/runtime.GOMAXPROCS(0)+1)))
	verdicts := make([][]Verdict, len(batches))
	var group errgroup.Group
	for i, batch := range batches {
		group.Go(func() (err error) {
			verdicts[i], err = testBatch(ctx, bin, batch)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(verdicts...), nil
}

func testBatch(ctx context.Context, bin *Binary, configs []*syntax.Config) (_ []Verdict, err error) {
	k, _, err := startKeeper(ctx, bin, keeper.Setup{Layout: trialLayout})
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	t := tester{keeper: k, refusals: map[[sha256.Size]byte]*keeper.Refusal{}}
	verdicts := make([]Verdict, len(configs))
	for i, cfg := range configs {
		if verdicts[i] = t.judge(ctx, newTrial(bin, cfg)); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return verdicts, nil
}

// A tester remembers what nginx has said of each text.
type tester struct {
	keeper   *keeper.Process
	refusals map[[sha256.Size]byte]*keeper.Refusal
}

func (t tester) judge(ctx context.Context, trial *printer.Trial) (v Verdict) {
	for range maxLaunches {
		refusal, err := t.test(ctx, trial.Config)
		if refusal != nil && trial.Concede(refusal.Reason, refusal.Line) {
			continue
		}
		if v.Omitted = trial.Omitted; err != nil {
			v.Untested = err.Error()
		} else if refusal != nil {
			v.Refusal, v.Untested = trial.Judge(refusal.Reason, refusal.Line)
		}
		return v
	}
	return Verdict{Omitted: trial.Omitted, Untested: fmt.Sprintf("this build of nginx lacks over %d things that the config uses", maxLaunches)}
}

func (t tester) test(ctx context.Context, config []byte) (*keeper.Refusal, error) {
	key := sha256.Sum256(config)
	if refusal, ok := t.refusals[key]; ok {
		return refusal, nil
	}
	refusal, err := t.keeper.Test(ctx, config)
	if err == nil {
		t.refusals[key] = refusal
	}
	return refusal, err
}
