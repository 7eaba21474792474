package controllers

import (
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/ingressnginx"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// trustSnippets turns snippets on in a controller whose settings are out of sight, if some objects use them. They
// are off by default, but routes that are written with them are seldom meant to be dropped. It warns of the first.
func (s *survey) trustSnippets(in *installation, objects []*kube.Object) {
	p := products[in.Product]
	settings := in.Flags
	if in.Product == edge.IngressNginx {
		settings = in.Config
	}
	blind := in.assumed && (in.ConfigOwner == nil || in.Product != edge.IngressNginx) || in.valuesUnseen
	if !blind || settings[p.snippets[0][0]] != nil {
		return
	}
	for _, o := range objects {
		snippet := snippetOf(o, p)
		if snippet == nil {
			continue
		}
		for _, setting := range p.snippets {
			if settings[setting[0]] == nil {
				settings[setting[0]] = text(setting[0], setting[1], snippet.Pos)
			}
		}
		in.cannotSee(snippet.Pos, "%s allows snippets, since the routes have them", in.Product)
		f := edge.RefusedSnippet.Finding(o, snippet.Pos, "%s refuses %s of the %s %s, and every other snippet, unless it has %s; the source does not show "+
			"its settings, and they are taken to allow snippets", in.Product, snippet.Key, o.Kind(), edge.Key(o), p.snippetsHint)
		f.Severity, f.Fix = finding.Warning, "make sure of that, or add the controller's manifests to the source"
		s.Findings = append(s.Findings, f)
		return
	}
}

// snippetOf gives the first field of an object that holds raw config for a product, or nil.
func snippetOf(o *kube.Object, p product) (first *kube.Node) {
	o.Walk(func(n *kube.Node) {
		ours := strs.HasAnyPrefix(n.Key, p.prefixes...) || !strings.Contains(n.Key, "/")
		if first == nil && ours && strs.HasAnySuffix(n.Key, "-snippet", "snippets") {
			first = n
		}
	})
	return first
}

// translateIngressNginx predicts ingress-nginx. It refuses much that it once took, so where nothing tells the
// release, an error is only a warning unless the oldest release has it too.
func (s *survey) translateIngressNginx(in *installation) *edge.Proxy {
	p := ingressnginx.Translate(s.Site, in.Controller, in.routes, s.NginxVersion)
	if !in.assumed || !in.versionAssumed || !finding.HasError(p.Faults) {
		return p
	}
	oldest := *in.Controller
	oldest.Version = semver.New(1, 9, 0, "", "")
	lasting := map[source.Pos]bool{}
	for _, f := range ingressnginx.Translate(s.Site, &oldest, in.routes, s.NginxVersion).Faults {
		lasting[f.Pos] = lasting[f.Pos] || f.Severity == finding.Error
	}
	for i, f := range p.Faults {
		if f.Severity == finding.Error && !lasting[f.Pos] && slices.Contains([]string{edge.InvalidAnnotation.ID, edge.Rejected.ID}, f.Rule) {
			p.Faults[i].Severity = finding.Warning
			p.Faults[i].Message += "; older releases take it, and the source does not show which one runs"
		}
	}
	return p
}
