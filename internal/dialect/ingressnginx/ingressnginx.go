// Package ingressnginx predicts the config that ingress-nginx, 1.9 to its last release, makes of Ingresses.
//
// It goes in the controller's own steps: read the ConfigMap and each Ingress, admit, merge by host, and write.
// Every annotation and key becomes directives, a setting or an unknown mark, or is known to have no effect.
// What the controller does in Lua or with headers-more is spelt in plain directives. It stops at the
// HTTP servers: TCP and UDP services and TLS passthrough are not followed.
package ingressnginx

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

type directives = []*syntax.Directive

// A translator makes the config of one controller.
type translator struct {
	*edge.Draft
	release release
	nginx   catalog.Version

	annotations     annotationTable
	annotationNames func() []string
	origin          form
	keys            keyTable
	config          map[string]value
	// prefix ends in a slash.
	prefix                 string
	validates, passthrough bool

	// doubts are the marks that all requests get, and hostDoubts those of single hosts.
	doubts     directives
	hostDoubts map[string]directives
	// breakages are the lines that validation cannot know to be fatal.
	breakages []finding.Finding

	merged
	shared
}

// Translate predicts what a controller does with the Ingresses that it takes, which may be in any order.
// A zero nginx version stands for the one that its release ships.
func Translate(site *edge.Site, c *edge.Controller, ingresses []*kube.Object, nginx catalog.Version) *edge.Proxy {
	ingresses = slices.SortedFunc(slices.Values(ingresses), func(a, b *kube.Object) int {
		return cmp.Or(site.CompareAge(a, b), cmp.Compare(edge.Key(b), edge.Key(a)))
	})
	p := newTranslator(site, c, nginx).translate(ingresses, nil)
	if !c.Webhook || releaseOf(c).has(noConfigTest) {
		return p
	}
	// This webhook runs nginx -t, so an Ingress that would break the config never gets in.
	breakers := map[string]finding.Finding{}
	for _, f := range p.Faults {
		if _, known := breakers[f.Object]; f.Rule == edge.BrokenConfig.ID && !known {
			breakers[f.Object] = f
		}
	}
	if len(breakers) == 0 {
		return p
	}
	return newTranslator(site, c, nginx).translate(ingresses, breakers)
}

func newTranslator(site *edge.Site, c *edge.Controller, nginx catalog.Version) *translator {
	r := releaseOf(c)
	t := &translator{
		Draft: edge.NewDraft(site, c), release: r, nginx: cmp.Or(nginx, r.nginx()),
		annotations: annotationsOf(r), origin: originForm(r), keys: keysOf(r),
		config: map[string]value{}, hostDoubts: map[string]directives{},
	}
	t.annotationNames = sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(t.annotations)) })
	t.prefix = t.flag("annotations-prefix", defaultPrefix).text + "/"
	t.validates = t.flag("enable-annotation-validation", strconv.FormatBool(r.has(strictDefaults))).on()
	t.passthrough = t.flag("enable-ssl-passthrough", "").on()
	return t
}

// translate takes the Ingresses from the oldest. The breakers, by their ID, are those that nginx -t refuses.
func (t *translator) translate(objects []*kube.Object, breakers map[string]finding.Finding) *edge.Proxy {
	t.readConfig()
	all := make([]*ingress, len(objects))
	for i, o := range objects {
		all[i] = t.readIngress(o)
		if f, breaks := breakers[o.ID()]; breaks {
			all[i].refused = true
			why, _, _ := strings.Cut(f.Message, breaksAll)
			t.Report(edge.BrokenConfig, o, f.Pos, "%s; nginx -t fails, so %s", why, t.refusal(all[i])).Fix = f.Fix
		}
	}
	all = t.admit(all)
	t.merge(all)
	t.lint(all)
	p := t.Finish(t.Controller.Name, t.nginx, t.http(all))
	for _, f := range t.breakages {
		if !slices.ContainsFunc(p.Faults, func(o finding.Finding) bool { return o.Rule == f.Rule && o.File == f.File && o.Line == f.Line }) {
			p.Faults = append(p.Faults, f)
		}
	}
	p.Faults = finding.Sort(p.Faults)
	return p
}

// breaksAll stands between the cause and the consequence in a finding of a broken config.
const breaksAll = "; nginx refuses the whole config of "
