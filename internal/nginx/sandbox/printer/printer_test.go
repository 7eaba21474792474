package printer

import (
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// printLoopback prints a config for the mode in which only the printer keeps nginx off the network.
func printLoopback(t *testing.T, http ...*syntax.Directive) *Printout {
	p := New(&syntax.Config{Directives: one(withBlock(line("http"), http))}, catalog.Newest)
	out, err := p.Print(stage.Layout{Token: "tok", Dir: "."}, make([]uint16, len(p.Listeners())))
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func inLocation(directives ...*syntax.Directive) *syntax.Directive {
	return withBlock(line("server"), one(withBlock(line("location", "/"), directives)))
}

func FuzzWithoutNamespacesAPassLeadsOnlyToAStub(f *testing.F) {
	for _, seed := range [][2]string{
		{"api", "http://api/x"}, {"api", "http://127.0.0.1$uri"}, {"api", "$url"}, {"api", "http://api:80"}, {"api", "http://"},
		{"far.example:80", "http://far.example:80"}, {"api", "http://unix:/a:.far.example"}, {"${NAME}", "http://far.example"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, upstream, url string) {
		out := printLoopback(t, withBlock(line("upstream", upstream), nil), inLocation(line("proxy_pass", url)))
		printed := map[string]bool{}
		walk(out.tree, func(d *syntax.Directive) {
			if d.Name == "upstream" {
				printed[strings.ToLower(d.Args[0])] = true
			}
		})
		walk(out.tree, func(d *syntax.Directive) {
			if d.Name != "proxy_pass" {
				return
			}
			_, rest := splitURL(d.Args[0])
			host := rest[:strings.IndexAny(rest+"/", "/?:")]
			if !strings.HasPrefix(host, "tok") || !strings.Contains(rest, "$") && !printed[strings.ToLower(host)] {
				t.Errorf("%q is printed as %q", url, d.Args[0])
			}
		})
	})
}

func FuzzWithoutNamespacesAPathIsRelative(f *testing.F) {
	for _, seed := range []string{"", "/", "/srv", "$arg_a", "${document_root}/a", "html"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if printed := printLoopback(t).path(name); printed == "" || printed[0] == '/' || printed[0] == '$' {
			t.Errorf("%q is printed as %q", name, printed)
		}
	})
}

func TestNoDirectiveThatCanReachOutsideIsPrintedAsItIs(t *testing.T) {
	const word = "/outside"
	for spec := range catalog.All() {
		if spec.Harmless {
			continue
		}
		d := line(spec.Name, word)
		for len(d.Args) < spec.MinArgs {
			d.Args = append(d.Args, word)
		}
		d.HasBlock = spec.Block
		out := printLoopback(t, d, withBlock(line("server"), one(d)), inLocation(d), withBlock(line("upstream", "a"), one(d)))
		if strings.Contains(string(out.Config), " "+word) {
			t.Errorf("%s is printed:\n%s", spec.Name, out.Config)
		}
	}
}
