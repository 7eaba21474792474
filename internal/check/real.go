package check

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/cache"
	"github.com/ngxproof/ngxproof/internal/check/rules"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
	"github.com/ngxproof/ngxproof/internal/project"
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
	result   TestResult
	why      string
	fleeting bool
	omitted  []finding.Unknown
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

// testable gives the configs of a project's targets and, of its controllers, the parts that have snippets.
// What a dialect writes by itself needs no test.
func (c *Checker) testable(p *project.Project) (all []*dialect.Instance) {
	for _, t := range p.Targets {
		all = append(all, t.Instances...)
	}
	for _, cluster := range p.Clusters {
		for _, proxy := range cluster.Edge().Proxies {
			if in := c.world.Snippets(proxy).Instance; in != nil {
				all = append(all, in)
			}
		}
	}
	return all
}

// snippetTest holds a refusal of a proxy's config against the user only if it is at a line of a snippet.
func (c *Checker) snippetTest(p *edge.Proxy, tested map[*dialect.Instance]test) test {
	snippets := c.world.Snippets(p)
	t, ok := tested[snippets.Instance], false
	if t.refusal.Object, ok = snippets.Author(t.refusal.Pos); t.result == Refused && !ok {
		return test{result: Untested, why: t.refusal.Message}
	}
	return t
}

// refusedSnippets gives what nginx -t finds in the snippets of a target.
func (c *Checker) refusedSnippets(t *target.Target, tested map[*dialect.Instance]test) (all []finding.Finding) {
	for _, cluster := range t.Clusters {
		all = append(all, cluster.Charged(t, c, func(p *edge.Proxy) []finding.Finding {
			if test := c.snippetTest(p, tested); test.result == Refused {
				return []finding.Finding{test.refusal}
			}
			return nil
		})...)
	}
	for i := range all {
		all[i].Target = t.Name
	}
	return all
}

// testConfigs starts nginx -t on each config in which we found no fault. The function that it gives
// waits for the results.
func testConfigs(ctx context.Context, opts Options, configs func() []*dialect.Instance) func() map[*dialect.Instance]test {
	tests := map[*dialect.Instance]test{}
	var running sync.WaitGroup
	if opts.Nginx != nil {
		running.Go(func() {
			var sound []*dialect.Instance
			for _, in := range configs() {
				if tests[in] = (test{result: Untested, why: HasErrors}); !in.Broken() {
					sound = append(sound, in)
				}
			}
			for i, verdict := range verdicts(ctx, sound, opts) {
				tests[sound[i]] = judge(sound[i], verdict, opts.Nginx)
			}
		})
	}
	return func() map[*dialect.Instance]test {
		running.Wait()
		return tests
	}
}

// verdicts asks nginx about the configs that the cache does not know.
func verdicts(ctx context.Context, instances []*dialect.Instance, opts Options) []sandbox.Verdict {
	all, keys := make([]sandbox.Verdict, len(instances)), make([]cache.Key, len(instances))
	var missing []int
	var configs []*syntax.Config
	for i, in := range instances {
		var known bool
		keys[i] = cache.KeyOf(sandbox.Key(opts.Nginx, in.Config))
		if all[i], known = cache.Get[sandbox.Verdict](opts.Store, keys[i]); !known {
			missing, configs = append(missing, i), append(configs, in.Config)
		}
	}
	if configs == nil {
		return all
	}
	fresh, err := sandbox.Test(ctx, opts.Nginx, configs)
	for j, i := range missing {
		if err != nil {
			all[i].Untested = err.Error()
		} else if all[i] = fresh[j]; fresh[j].Untested == "" {
			cache.Put(opts.Store, keys[i], fresh[j])
		}
	}
	return all
}

// judge holds a refusal against the user only if it cannot come from the binary or from what we do not see.
func judge(in *dialect.Instance, verdict sandbox.Verdict, nginx *sandbox.Binary) test {
	switch {
	case verdict.Untested != "":
		return test{result: Untested, why: verdict.Untested, fleeting: true}
	case verdict.Refusal == nil:
		return test{result: Accepted, omitted: verdict.Omitted}
	}
	refusal := finding.Finding{
		Rule: rules.NginxTest, Severity: finding.Error, Pos: verdict.Refusal.Pos,
		Message: fmt.Sprintf("%s refuses this config: %s", nginx, verdict.Refusal.Reason),
	}
	switch {
	case nginx.Version != in.Version && finding.HasError(validate.Config(in.Config, nginx.Version)):
		return test{result: Untested, why: fmt.Sprintf("it is for nginx %s, and %s refuses it: %s", in.Version, nginx.Version, verdict.Refusal)}
	case nginx.Version != in.Version:
		refusal.Severity = finding.Warning
		refusal.Fix = fmt.Sprintf("the config is for nginx %s, which may accept it: test that with --nginx-image", in.Version)
	}
	// An unseen part may define what nginx misses.
	if len(in.Gaps()) > 0 || slices.ContainsFunc(in.Findings, isDoubt) {
		return test{result: Untested, why: "it is not whole, and nginx refuses the part that is known: " + verdict.Refusal.String()}
	}
	return test{result: Refused, refusal: refusal}
}

// isDoubt recognises what validation says where it cannot see the whole config.
func isDoubt(f finding.Finding) bool { return f.Severity == finding.Warning }
