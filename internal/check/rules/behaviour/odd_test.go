package behaviour

import (
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/generate"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/target"
)

// runAll runs every rule on a config that has been read.
func runAll(cfg *syntax.Config) (all []finding.Finding) {
	tg := &target.Target{Instances: []*dialect.Instance{dialect.New(cfg, nil, catalog.Version{})}}
	for _, r := range Family.Rules {
		all = append(all, r.Run(rule.World{}, tg)...)
	}
	return all
}

func TestPlaceholdersAndEmptyArgumentsCauseNoPanic(t *testing.T) {
	for _, r := range Family.Rules {
		if strings.HasPrefix(r.Bad, "-- ") {
			continue
		}
		t.Run(r.ID, func(t *testing.T) {
			_, targets := ruletest.Load(t, r.Bad)
			cfg := targets[0].Instances[0].Config
			for d := range syntax.Walk(cfg.Directives) {
				if d.Pos.Line == 0 || strings.HasSuffix(d.Name, "_param") {
					continue // Stock directives are many, and shared.
				}
				args := d.Args
				for i := range args {
					for _, odd := range [][]string{{"${VALUE}"}, {""}, nil} {
						for _, rest := range [][]string{args[i+1:], nil} {
							d.Args = slices.Concat(args[:i], odd, rest)
							runAll(cfg)
						}
					}
				}
				d.Args = args
			}
		})
	}
}

func TestEachWitnessCanBeSent(t *testing.T) {
	witnesses := 0
	for seed := range uint64(200) {
		for _, f := range runAll(generate.New(seed).Tree()) {
			if f.Witness == nil {
				continue
			}
			witnesses++
			if _, err := f.Witness.Wire(); err != nil {
				t.Errorf("seed %d: %s: %v", seed, f.Rule, err)
			}
		}
	}
	if witnesses < 50 {
		t.Errorf("the generated configs gave only %d witnesses", witnesses)
	}
}

func FuzzFamily(f *testing.F) {
	for _, r := range Family.Rules {
		http, whole := strings.CutPrefix(r.Bad, "events {}\nhttp {")
		if whole {
			http = strings.TrimSuffix(http, "}")
		}
		f.Add(http)
	}
	f.Fuzz(func(_ *testing.T, http string) {
		if directives, findings := syntax.Parse("nginx.conf", []byte("events {} http {"+http+"\n}")); findings == nil {
			runAll(&syntax.Config{Directives: directives})
		}
	})
}
