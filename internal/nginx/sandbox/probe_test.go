package sandbox_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A script is one file of testdata: a config, and probes that are sent to one sandbox in order.
type script struct {
	HTTP    string
	Files   []string
	Omitted []string
	Probes  []struct {
		Name    string
		Request traffic.Request
		// Want holds fields of the outcome, by paths such as "upstreamHeaders.Host". An empty one is absent.
		Want map[string]string
		// Refused is "always" or "loopback", for a probe that is not observable.
		Refused string
	}
}

func TestProbes(t *testing.T) {
	names, err := fs.Glob(os.DirFS("testdata"), "*.yaml")
	if err != nil || len(names) == 0 {
		t.Fatal("no scripts", err)
	}
	inBothModes(t, func(t *testing.T, mode string) {
		for _, name := range names {
			t.Run(strings.TrimSuffix(name, ".yaml"), func(t *testing.T) { readScript(t, name).run(t, mode) })
		}
	})
}

func readScript(t *testing.T, name string) (s script) {
	f, err := os.Open(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	decoder := yaml.NewDecoder(f)
	decoder.KnownFields(true)
	if err := decoder.Decode(&s); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s script) run(t *testing.T, mode string) {
	box := start(t, load(t, s.HTTP, s.Files...))
	var omitted []string
	for _, u := range box.Omitted() {
		omitted = append(omitted, fmt.Sprintf("%d: %s", u.Line, u.Reason))
	}
	if got, want := strings.Join(omitted, "\n"), strings.Join(s.Omitted, "\n"); got != want {
		t.Errorf("omitted:\n%s\nwant:\n%s", got, want)
	}
	for _, p := range s.Probes {
		outcome, err := box.Probe(t.Context(), p.Request)
		if p.Refused == "always" || p.Refused == mode {
			if !errors.Is(err, sandbox.ErrNotObservable) {
				t.Errorf("%s: got %+v and %v, want it not observable", p.Name, outcome, err)
			}
			continue
		}
		if err != nil {
			t.Errorf("%s: %v", p.Name, err)
			continue
		}
		got := flatten(t, outcome)
		for field, want := range p.Want {
			if got[field] != want {
				t.Errorf("%s: %s is %q, want %q, in %v", p.Name, field, got[field], want, got)
			}
		}
		if text := fmt.Sprint(got); strings.Contains(strings.ToLower(text), "sandbox") {
			t.Errorf("%s: the sandbox shows in %s", p.Name, text)
		}
	}
}

func flatten(t *testing.T, outcome traffic.Outcome) map[string]string {
	var fields map[string]any
	if text, err := json.Marshal(outcome); err != nil || json.Unmarshal(text, &fields) != nil {
		t.Fatal("the outcome is not JSON", err)
	}
	flat := map[string]string{}
	for key, value := range fields {
		if group, ok := value.(map[string]any); ok {
			for name, member := range group {
				flat[key+"."+name] = fmt.Sprint(member)
			}
		} else if value != nil {
			flat[key] = fmt.Sprint(value)
		}
	}
	return flat
}

// sites gives a config of about ten lines for each site.
func sites(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `upstream pool%[1]d { server a%[1]d.internal:9000; }
			server {
				listen 80; listen 443 ssl;
				server_name site%[1]d.example;
				location / { proxy_pass http://pool%[1]d; }
				location /api/ {
					proxy_set_header Host $host;
					proxy_pass http://api%[1]d.internal:9000/;
				}
				location ~ \.(png|css)$ { expires 1h; }
			}
		`, i)
	}
	return text.String()
}

func BenchmarkStart(b *testing.B) {
	bin, cfg := find(b), load(b, sites(200))
	for b.Loop() {
		box, err := sandbox.Start(b.Context(), bin, cfg)
		if err != nil {
			b.Fatal(err)
		}
		box.Close()
	}
}

func BenchmarkProbe(b *testing.B) {
	box := start(b, load(b, sites(200)))
	for _, scheme := range []string{"http", "https"} {
		b.Run(scheme, func(b *testing.B) {
			for b.Loop() {
				get(b, box, scheme+"://site7.example/api/x")
			}
		})
	}
}
