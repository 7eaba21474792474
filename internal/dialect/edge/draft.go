package edge

import (
	"fmt"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Draft gathers what a dialect finds out while it writes the config of one proxy.
type Draft struct {
	Site       *Site
	Controller *Controller

	proxy     *Proxy
	upstreams []*syntax.Directive
	labels    map[string]string
	files     fstest.MapFS
	assumed   map[string]bool
	// authors leads from a line of a snippet to the object that has it.
	authors    map[source.Pos]*kube.Object
	unreadable []finding.Finding
	usesDollar bool
}

// NewDraft starts the config of a controller.
func NewDraft(site *Site, c *Controller) *Draft {
	return &Draft{
		Site: site, Controller: c,
		proxy:  &Proxy{Controller: c, Backends: map[string]Backend{}, Modelled: map[*kube.Object]bool{}, Assumptions: slices.Clone(c.Unseen)},
		labels: map[string]string{}, files: fstest.MapFS{}, assumed: map[string]bool{}, authors: map[source.Pos]*kube.Object{},
	}
}

// Report notes a fault of an object, at the place to edit. The result is for setting its fix or a lower
// severity, and is good until the next call.
func (d *Draft) Report(rule Rule, in *kube.Object, at source.Pos, format string, args ...any) *finding.Finding {
	d.proxy.Faults = append(d.proxy.Faults, rule.Finding(in, at, format, args...))
	return &d.proxy.Faults[len(d.proxy.Faults)-1]
}

// Assume notes something that is taken for granted.
func (d *Draft) Assume(at source.Pos, format string, args ...any) {
	if what := fmt.Sprintf(format, args...); !d.assumed[what] {
		d.assumed[what] = true
		d.proxy.Assumptions = append(d.proxy.Assumptions, finding.Unknown{Reason: what, Pos: at})
	}
}

// Claim notes a route. Its locations may be added later.
func (d *Draft) Claim(by *kube.Object, host, path string, at source.Pos) *Route {
	r := &Route{Object: by, Host: host, Path: path, Pos: at}
	d.proxy.Routes = append(d.proxy.Routes, r)
	return r
}

// Cover promises that all that some objects do to requests is in the config. See [Proxy.Modelled].
func (d *Draft) Cover(objects ...*kube.Object) {
	for _, o := range objects {
		d.proxy.Modelled[o] = true
	}
}

// Literal spells a user's text for an argument in which nginx expands variables.
func (d *Draft) Literal(text string) string {
	d.usesDollar = d.usesDollar || strings.Contains(text, "$")
	return strings.ReplaceAll(text, "$", "${dollar}")
}

// Snippet parses a field of raw nginx config. Each directive has its own line in the source. A syntax
// error breaks the config, as it would the controller's.
func (d *Draft) Snippet(in *kube.Object, field *kube.Node) []*syntax.Directive {
	directives, faults := syntax.ParseText(field.Text())
	for line := range strings.Count(field.Value, "\n") + 1 {
		d.authors[field.Text().Locate(line+1, 0).WholeLine()] = in
	}
	d.unreadable = append(d.unreadable, faults...)
	return directives
}

// SecretFile gives the path under which every dialect names a Secret's certificate, key or passwords.
// The model reads the content, if there is any, and shows no more than a digest of it.
func (d *Draft) SecretFile(namespace, name string, content []byte) string {
	file := "etc/secrets/" + strings.Map(hostRune, namespace+"_"+name)
	if content != nil {
		d.files[file] = &fstest.MapFile{Data: content}
	}
	return "/" + file
}

// Finish validates the config whose http block has some directives and the upstreams that were declared.
func (d *Draft) Finish(name string, version catalog.Version, http []*syntax.Directive) *Proxy {
	at := d.Controller.Pos
	if d.usesDollar { // A geo is the one place where a dollar is not expanded.
		http = append(http, Block(at, []string{"geo", "$dollar"}, Line(at, "default", "$")))
	}
	// Upstreams come first: nginx takes one that is used over both HTTP and HTTPS before that for two.
	cfg := &syntax.Config{
		Directives: []*syntax.Directive{Block(at, []string{"events"}), Block(at, []string{"http"}, slices.Concat(d.upstreams, http)...)},
		Files:      syntax.Files{FS: d.files, Dir: "etc/nginx", Mounts: []syntax.Mount{{At: "/", Dir: "."}}},
		Backends:   d.labels,
	}
	p := d.proxy
	p.Instance = dialect.New(cfg, d.unreadable, version)
	p.Name = name
	d.blameRefusals()
	p.Faults = finding.Sort(p.Faults)
	return p
}
