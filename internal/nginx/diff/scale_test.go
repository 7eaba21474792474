package diff_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// Budgets count steps, so a comparison whose cost grows with the list and not with the edit fails here
// with an unknown, on any machine.
func TestOneEditInALongListIsFoundWithinTheBudget(t *testing.T) {
	for _, tc := range []struct {
		name, frame, line string
		lines             int
	}{
		{"a map of names", "map $uri $to { %s } server { if ($to) { return 301 $to; } }", "/old/%d /new/%s;", 10_000},
		{"a map of regexes", "map $uri $to { %s } server { if ($to) { return 301 $to; } }", `~^/old/%d\z /new/%s;`, 500},
		{"rewrites", "server { %s }", `rewrite ^/old/%d\z /new/%s permanent;`, 500},
		{"exact locations", "server { %s }", "location = /old/%d { return 301 /new/%s; }", 5_000},
	} {
		t.Run(tc.name, func(t *testing.T) {
			build := func(edited int) *model.Config {
				var list strings.Builder
				for i := range tc.lines {
					to := strconv.Itoa(i)
					if i == edited {
						to = "elsewhere"
					}
					fmt.Fprintf(&list, tc.line+"\n", i, to)
				}
				text := "events {} http { " + fmt.Sprintf(tc.frame, list.String()) + " }"
				tree, findings := syntax.Load(fstest.MapFS{"nginx.conf": {Data: []byte(text)}}, "nginx.conf")
				if len(findings) > 0 {
					t.Fatal(findings)
				}
				return model.Build(tree, catalog.Newest)
			}
			res, err := diff.Compare(t.Context(), build(-1), build(77), diff.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if len(res.Unknown) > 0 || len(res.Changes) != 1 {
				t.Fatalf("got %d changes and unknown %v, want one change", len(res.Changes), res.Unknown)
			}
			if url := res.Changes[0].Witness.URL; !strings.HasSuffix(url, "/old/77") {
				t.Errorf("the witness is %s, want /old/77", url)
			}
		})
	}
}

// The last of many servers differs in the same terms as the others, but because of a line of its own.
func TestServersShareAWitnessOnlyIfTheyShareItsCause(t *testing.T) {
	const servers = 40
	build := func(value string) *model.Config {
		text := []byte("events {} http { proxy_set_header X-A " + value + ";\n")
		for i := range servers {
			text = fmt.Appendf(text, "server { server_name s%02d.example; location / { proxy_pass http://127.0.0.1:%d; } }\n", i, 8000+i)
		}
		text = fmt.Appendf(text, "server { server_name z.example; location / { proxy_set_header X-A %s; proxy_pass http://127.0.0.1:9000; } } }", value)
		tree, findings := syntax.Load(fstest.MapFS{"nginx.conf": {Data: text}}, "nginx.conf")
		if len(findings) > 0 {
			t.Fatal(findings)
		}
		return model.Build(tree, catalog.Newest)
	}
	witnesses := 0
	res, err := diff.Compare(t.Context(), build("1"), build("2"), diff.Options{
		Attribute: func(_ traffic.Request, _ [2]*eval.Result, lines []diff.Cause) []diff.Cause {
			witnesses++
			return lines
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range res.Changes {
		got = append(got, fmt.Sprint(c.Requests, ": ", c.Summary, ", line ", c.Causes[0].Line))
	}
	want := []string{"s00.example, s01.example and 38 more hosts  /**: request headers only, line 1", "z.example  /**: request headers only, line 42"}
	if slices.Sort(got); !slices.Equal(got, want) || len(res.Unknown) > 0 || witnesses >= servers {
		t.Errorf("got %q and unknown %v from %d witnesses, want %q from fewer than %d", got, res.Unknown, witnesses, want, servers)
	}
}
