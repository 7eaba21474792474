package probe

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/target"
)

func load(t testing.TB, http string) *dialect.Instance {
	t.Helper()
	directives, findings := syntax.Parse("nginx.conf", []byte("events {} http { "+http+"\n}"))
	return dialect.New(&syntax.Config{Directives: directives}, findings, catalog.Version{})
}

func TestReachesTheLastPlace(t *testing.T) {
	for _, tc := range []struct{ name, http, want string }{
		{"a server by its name", `server { } server { server_name a.example; }`, "http://a.example/"},
		{"a default server with no name", `server { listen 8080; server_name _; }`, "http://site.example:8080/"},
		{"a wildcard beside the name it would take", `server { server_name www.a.example; } server { server_name *.a.example; }`, "http://x0.a.example/"},
		{"a regex after another", `server { server_name ~^x\.a$; } server { server_name ~^[xy]\.a$; }`, "http://y.a/"},
		{"a name that an earlier server has", `server { server_name a; } server { server_name a; }`, "never"},
		{"an underscore is no name", `server { server_name a; } server { server_name _; }`, "never"},
		{"a regex that an earlier one covers", `server { server_name ~a$; } server { server_name ~^b\.a$; }`, "never"},
		{"a unix socket is not modelled", `server { listen unix:/s; }`, "unknown"},
		{"a name that is not filled in", `server { } server { server_name ${HOST_NAME}; }`, "unknown"},
		{"the port that does not redirect", `server { listen 80; listen 81; if ($server_port = 80) { return 301 /; } location /a { } }`, "http://site.example:81/a"},
		{"an IPv6 listener", `server { listen [::]:80; location = /a { } }`, "http://site.example/a"},
		{"a path is escaped", `server { location "/a b/" { } }`, "http://site.example/a%20b/x"},
		{"a regex inside its prefix", `server { location /a/ { location ~ \.php$ { } } }`, "http://site.example/a/x.php"},
		{"a regex that ^~ always stops", `server { location ^~ /a/ { } location ~ ^/a/b { } }`, "never"},
		{"a prefix that a regex covers", `server { location ~ ^/a { } location /a/b/ { } }`, "never"},
		{"a newline does not count", `server { location ~ ^/a/.*$ { } location ~ ^/a/b { } }`, "never"},
		{"no client asks for an internal location", `server { location /a { internal; } }`, "never"},
		{"the server answers first", `server { return 404; location /a { } }`, "unknown"},
		{"a back-reference is not guessed at", `server { location ~ ^/(.)\1?.* { } location /a/ { } }`, "unknown"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			With(nil, load(t, tc.http), func(p *Prober) {
				a := p.Usual(p.Places[len(p.Places)-1])
				if got := [...]string{Unknown: "unknown", Found: a.Request.URL, Never: "never"}[a.Verdict]; got != tc.want {
					t.Errorf("got %s, want %s", got, tc.want)
				}
			})
		})
	}
}

func TestReachKeepsToItsPaths(t *testing.T) {
	With(nil, load(t, `server { location /img { } location ~ \.\./a { } }`), func(p *Prober) {
		img := p.Places[1]
		if a := p.Reach(img, Want{Paths: p.Space().Literals("/img../a", "/img../b")}); a.Path != "/img../b" {
			t.Errorf("got %+v", a.Request)
		}
		if c := p.Choose(img, p.Space().Prefixes("/img../a")); c.Verdict != Never {
			t.Errorf("got %+v", c)
		}
	})
}

func TestARuleSaysOnceThatItsBudgetIsSpent(t *testing.T) {
	site := &target.Target{Instances: []*dialect.Instance{load(t, `server { }`)}}
	for _, tc := range []struct{ steps, want int }{{baseSteps, 1}, {1, 0}} {
		r := rule.Rule{ID: "a", Severity: finding.Error, Nginx: Rule(func(_ *rule.Pass, p *Prober) {
			for range 3 {
				p.Spend(tc.steps)
			}
		})}
		if got := r.Run(rule.World{}, site); len(got) != tc.want || tc.want > 0 && got[0].Severity != finding.Info {
			t.Errorf("%d steps: got %v", tc.steps, got)
		}
	}
}

func TestNeverHoldsOfEveryShortPath(t *testing.T) {
	paths := []string{"/"}
	for i := 0; len(paths[i]) < 5; i++ {
		if paths = append(paths, paths[i]+"a", paths[i]+"b"); !strings.HasSuffix(paths[i], "/") {
			paths = append(paths, paths[i]+"/")
		}
	}
	random, verdicts := rand.New(rand.NewPCG(1, 2)), map[Verdict]int{}
	for range 400 {
		config := "server { " + randomLocations(random, "/", 2) + "}"
		in := load(t, config)
		if in.Broken() {
			continue
		}
		With(nil, in, func(p *Prober) {
			taken := map[*Place]string{}
			for _, path := range paths {
				taken[p.Locate(p.Places[0], path)] = path
			}
			for _, pl := range p.Places {
				c := p.Choose(pl, strset.Set{})
				if verdicts[c.Verdict]++; c.Verdict == Never && taken[pl] != "" || c.Verdict == Found && p.Locate(pl, c.URI) != pl {
					t.Errorf("%s: %+v, but it takes %q in %s", pl, c, taken[pl], config)
				}
			}
		})
	}
	if verdicts[Unknown] > 0 || verdicts[Never] < 50 {
		t.Errorf("verdicts: %v", verdicts)
	}
}

func randomLocations(random *rand.Rand, prefix string, depth int) string {
	var text strings.Builder
	for range random.IntN(4) {
		path, body := prefix+[]string{"", "a", "b", "a/", "ab"}[random.IntN(5)], ""
		head := []string{"", "", "^~ ", "= ", "~ "}[random.IntN(5)]
		switch {
		case head == "~ ":
			path = []string{"a$", "^/a", "b", "^/[ab]/", "/$", "^/ab$"}[random.IntN(6)]
			body = []string{"", "", "location ~ b$ { }"}[random.IntN(3)]
		case head != "= " && depth > 0:
			body = []string{"", "proxy_pass http://a;"}[random.IntN(2)] + randomLocations(random, path, depth-1)
		}
		fmt.Fprintf(&text, "location %s%s { %s } ", head, path, body)
	}
	return text.String()
}

func BenchmarkEveryPlace(b *testing.B) {
	var http strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&http, `server { server_name s%d.example; location / { } location /api/ { } location ~ \.php$ { } }`, i)
	}
	m := load(b, http.String()).Model()
	for b.Loop() {
		p := newProber(m)
		p.limit = baseSteps + stepsPerPlace*len(p.Places)
		for _, pl := range p.Places {
			if p.Usual(pl).Verdict != Found {
				b.Fatal(pl)
			}
		}
	}
}
