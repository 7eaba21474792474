package security

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe/probetest"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/generate"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/target"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

func TestNginxConfirmsTheWitnesses(t *testing.T) { probetest.Witnesses(t, Family) }

// A variant is a config, and the one finding that a rule gives for it, or none.
type variant struct {
	name, config string
	want         finding.Severity
}

// hold runs a rule on variants. A config with no server block is put in one, which has the root /srv/www.
func hold(t *testing.T, r *rule.Rule, variants []variant) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			config := strings.NewReplacer(
				"PASS;", "proxy_pass http://app:8080;",
				"PHP;", "fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name; fastcgi_pass php:9000;",
				"OFFICE;", "allow 10.0.0.0/8; deny all;",
				"LOGIN;", "auth_basic on; auth_basic_user_file /etc/nginx/users;",
			).Replace(v.config)
			if !strings.Contains(config, "server {") {
				config = "server { server_name shop.example; root /srv/www;\n" + config + "\n}"
			}
			found := ruletest.Run(t, r, config)
			if len(found) > 1 || (len(found) == 0) != (v.want == "") || len(found) == 1 && found[0].Severity != v.want {
				t.Fatalf("want %q, got %+v", v.want, found)
			}
			if v.want == finding.Error && found[0].Witness == nil && r != shadowedAccessRule {
				t.Error("an error needs a witness")
			}
			// A split request line is no longer HTTP, and the stub backend refuses it.
			if v.want != "" && found[0].Witness != nil && (r != responseSplitting || !strings.Contains(found[0].Message, "proxy_pass")) {
				probetest.Confirm(t, r, config)
			}
		})
	}
}

const (
	fault   = finding.Error
	warning = finding.Warning
	note    = finding.Info
	clean   = ""
)

func runAll(cfg *syntax.Config) (all []finding.Finding) {
	tg := &target.Target{Instances: []*dialect.Instance{dialect.New(cfg, nil, catalog.Version{})}}
	for _, r := range Family.Rules {
		all = append(all, r.Run(rule.World{}, tg)...)
	}
	return all
}

func TestOddArgumentsCauseNoPanic(t *testing.T) {
	for _, r := range Family.Rules {
		_, targets := ruletest.Load(t, r.Bad)
		cfg := targets[0].Instances[0].Config
		for d := range written(targets[0].Instances[0]) {
			args := d.Args
			for i := range args {
				for _, odd := range []string{"${VALUE}", ""} {
					for _, rest := range [][]string{args[i+1:], nil} {
						d.Args = slices.Concat(args[:i], []string{odd}, rest)
						runAll(cfg)
					}
				}
			}
			d.Args = args
		}
	}
}

func TestErrorsOfGeneratedConfigsHaveWitnesses(t *testing.T) {
	faults := 0
	for seed := range uint64(300) {
		for _, f := range runAll(generate.New(seed).Tree()) {
			if f.Severity != finding.Error || f.Rule == shadowedAccessRule.ID {
				continue
			}
			if faults++; f.Witness == nil {
				t.Errorf("seed %d: %s has no witness", seed, f.Rule)
			}
		}
	}
	if faults == 0 {
		t.Error("no config has a hole")
	}
}
