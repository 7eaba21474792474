package eval

import (
	"reflect"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/generate"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// FuzzRun does not validate its config: a fault that validation misses must not become a panic here.
func FuzzRun(f *testing.F) {
	for seed := range uint64(20) {
		cfg := generate.New(seed)
		f.Add(cfg.Text(), cfg.Requests(seed, 1)[0].URL)
	}
	for _, name := range []string{"location", "if", "rewrite", "return", "set", "try_files", "error_page", "proxy_pass", "listen", "limit_except"} {
		f.Add("server { "+name+"; location / { "+name+"; } }", "http://shop.example/")
	}
	f.Add("map $a $a { default $a; } geo $b { ranges; } split_clients $a $c {} upstream u {} server { return 200 $a$b$c; }", "http://a/")
	f.Fuzz(func(t *testing.T, text, url string) {
		cfg, findings := load(text)
		if finding.HasError(findings) {
			return
		}
		m := model.Build(cfg, catalog.Newest)
		first, err := Run(m, traffic.Request{URL: url})
		if err != nil {
			return
		}
		if again, _ := Run(m, traffic.Request{URL: url}); !reflect.DeepEqual(first.Outcome, again.Outcome) {
			t.Errorf("one request has two outcomes:\n%+v\n%+v", first.Outcome, again.Outcome)
		}
	})
}
