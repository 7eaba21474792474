package helm

import (
	"fmt"
	"net/mail"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/source"
)

// lint reports what helm lint does of a chart that loads. Helm's linter reads only from disk, and gives no lines.
func (r *run) lint(c *chart.Chart) {
	h, m := r.home(c), c.Metadata
	warn := func(at source.Pos, fix, format string, args ...any) {
		r.report(RuleLint, finding.Warning, at, fix, format, args...)
	}
	if version := h.manifest.Get("apiVersion").String(); version != chart.APIVersionV1 && version != chart.APIVersionV2 {
		warn(h.field("apiVersion"), "write apiVersion: v2", "apiVersion is %q, but a chart's is v1 or v2", version)
	}
	for _, field := range h.manifest.Fields() {
		if m.APIVersion == chart.APIVersionV1 && (field.Key == "dependencies" || field.Key == "type") {
			warn(field.Pos, "write apiVersion: v2", "%s is not valid in a chart of apiVersion v1", field.Key)
		}
	}
	if _, err := semver.StrictNewVersion(m.Version); err != nil {
		warn(h.field("version"), "write it as 1.2.3", "the version %q is not strict SemVer, which registries and other tools need", m.Version)
	}
	r.lintKeys(h.manifest, reflect.TypeFor[chart.Metadata]())
	for _, d := range h.dependencies.Items() {
		r.lintKeys(d, reflect.TypeFor[chart.Dependency]())
	}
	r.lintAppVersion(c)
	r.lintLinks(h.manifest)
	for _, t := range c.Templates {
		if extension := path.Ext(t.Name); !slices.Contains([]string{".yaml", ".yml", ".tpl", ".txt"}, extension) && !strings.HasPrefix(path.Base(t.Name), "_") {
			warn(source.Pos{File: path.Join(h.dir, t.Name), Line: 1}, "delete it, list it in .helmignore, or start its name with _",
				"Helm deploys %s as a manifest, like every file in templates/", path.Base(t.Name))
		}
	}
	for _, sub := range c.Dependencies() {
		if !slices.ContainsFunc(m.Dependencies, func(d *chart.Dependency) bool { return d.Name == sub.Name() }) {
			warn(h.field("dependencies"), "list it under dependencies, or delete it", "charts/ holds %s, which is no dependency: Helm deploys it all the same", sub.Name())
		}
	}
}

// lintKeys reports the keys that a struct of Helm's has no field for.
func (r *run) lintKeys(n *kube.Node, fields reflect.Type) {
	var known []string
	for field := range fields.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		known = append(known, name)
	}
	for _, field := range n.Fields() {
		if !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, field.Key) }) {
			fix := "remove it, or move it under annotations"
			if meant := nearMiss(field.Key, known); meant != "" {
				fix = "write " + meant
			}
			r.report(RuleLint, finding.Warning, field.Pos, fix, "Helm ignores the key %q", field.Key)
		}
	}
}

func (r *run) lintAppVersion(c *chart.Chart) {
	field := r.home(c).manifest.Get("appVersion")
	if field == nil || field.Is(kube.String) {
		return
	}
	i := slices.IndexFunc(c.Raw, func(f *common.File) bool { return f.Name == chartFile })
	layer, _ := values.Parse(values.Defaults, field.Pos.File, c.Raw[i].Data) // It has been read before.
	written := layer.Written(field)
	if fix := fmt.Sprintf("quote it: appVersion: %q", written); written == c.AppVersion() {
		r.report(RuleLint, finding.Warning, field.Pos, fix, "appVersion %s is a number, and a later one such as 1.30 will lose its zero", written)
	} else {
		severity := finding.Warning
		if slices.ContainsFunc(c.Templates, func(f *common.File) bool { return appVersionAsTag().Match(f.Data) }) {
			severity = finding.Error
		}
		r.report(RuleMangled, severity, field.Pos, fix, "YAML reads appVersion %s as a number, so templates get %s", written, c.AppVersion())
	}
}

var appVersionAsTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(image|tag).*\.Chart\.AppVersion`) })

func (r *run) lintLinks(manifest *kube.Node) {
	for _, link := range append(slices.Clip(manifest.Get("sources").Items()), manifest.Get("icon")) {
		if address, err := url.Parse(link.String()); link.String() != "" && (err != nil || address.Scheme == "") {
			r.report(RuleLint, finding.Warning, link.Pos, "write a whole URL", "%q is not a URL, so helm lint fails", link.Value)
		}
	}
	for _, maintainer := range manifest.Get("maintainers").Items() {
		email := maintainer.Get("email").String()
		if _, err := mail.ParseAddress(email); maintainer.Get("name").String() == "" || email != "" && err != nil {
			r.report(RuleLint, finding.Warning, maintainer.Pos, "give a name, and a valid email or none", "this maintainer has no name or a bad email, so helm lint fails")
		}
	}
}

// lintHelpers reports a name that is defined twice, differently. All charts share one set of names, but a
// chart may replace a helper of its subchart on purpose.
func (e *execution) lintHelpers() {
	type helper struct {
		at    source.Pos
		body  fmt.Stringer
		depth int
	}
	defined := map[string]helper{}
	for _, p := range e.parts {
		for _, t := range p.templates {
			for name, tree := range t.Trees() {
				first, seen := defined[name]
				if this := (helper{t.At(tree.Root.Pos), tree.Root, len(p.scope)}); !seen {
					defined[name] = this
				} else if p.standing == ownChart && first.depth == this.depth && first.body.String() != this.body.String() {
					e.report(RuleLint, finding.Warning, this.at, "rename one of the two",
						"the helper %q is also defined at %s, and Helm uses one of the two for both", name, first.at)
				}
			}
		}
	}
}
