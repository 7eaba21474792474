package check

import (
	"os"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rules"
	"github.com/ngxproof/ngxproof/internal/config"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func TestWhatRealNginxMakesOfAConfig(t *testing.T) {
	nginx, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	example, _ := rules.Lookup(rules.NginxTest)
	// Each release has one of the two directives, and refuses the other.
	other, ofOther := catalog.V(1, 28, 0), "server { http2 on; }"
	if nginx.Version.AtLeast(catalog.V(1, 25, 1)) {
		other, ofOther = catalog.V(1, 22, 0), "server { ssl off; }"
	}
	for _, tt := range []struct {
		name, conf string
		version    catalog.Version
		want       TestResult
		severity   finding.Severity
	}{
		{"the good example is accepted", example.Good, nginx.Version, Accepted, ""},
		{"the bad one is an error", example.Bad, nginx.Version, Refused, finding.Error},
		{"or a warning, from a binary of another release", example.Bad, other, Refused, finding.Warning},
		{"a directive that only the binary lacks is left out", ofOther, other, Accepted, ""},
		{"a config with an error is not run", "server { gzp on; }", nginx.Version, Untested, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tree := source.FromFS(nginxtest.Files{"a.conf": tt.conf}.FS(), "a.conf")
			p, err := project.Load(t.Context(), tree, project.Options{Settings: config.Settings{NginxVersion: tt.version}})
			if err != nil {
				t.Fatal(err)
			}
			r, err := Run(t.Context(), p, Options{Nginx: nginx})
			if err != nil {
				t.Fatal(err)
			}
			var severity finding.Severity
			for _, f := range r.Findings {
				if f.Rule == rules.NginxTest && f.Line > 0 {
					severity = f.Severity
				}
			}
			if got := r.Targets[0].Configs[0]; got.Test != tt.want || severity != tt.severity || (tt.conf == ofOther) != (got.Omitted != nil) {
				t.Errorf("got %+v and %+v", got, r.Findings)
			}
		})
	}
}

func TestEachRuleHasAnIDOfItsOwn(t *testing.T) {
	for r := range rules.All() {
		if first, _ := rules.Lookup(r.ID); first != r {
			t.Errorf("two rules are called %s", r.ID)
		}
	}
}
