package controllers

import (
	"cmp"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// An optIn is something that a product refuses unless it is told otherwise.
type optIn struct {
	product edge.Product
	rule    edge.Rule
	what    string
	// settings are the flags or, for ingress-nginx, the keys of the ConfigMap that allow it, each as "name=value".
	settings []string
	// isUse reports whether a field of an object needs it.
	isUse func(in *installation, o *kube.Object, field *kube.Node) bool
}

var optIns = []optIn{
	{edge.IngressNginx, edge.RefusedSnippet, "snippets", []string{"allow-snippet-annotations=true", "annotations-risk-level=Critical"}, isSnippet},
	{edge.IngressNginx, edge.InvalidAnnotation, "Secrets of other namespaces", []string{"allow-cross-namespace-resources=true"}, isDistantSecret},
	{edge.NginxIngress, edge.RefusedSnippet, "snippets", []string{"enable-snippets=true"}, isSnippet},
	{edge.GatewayFabric, edge.RefusedSnippet, "snippets", []string{"snippets=true"}, isSnippet},
}

func isSnippet(in *installation, _ *kube.Object, field *kube.Node) bool {
	return strs.HasAnySuffix(field.Key, "-snippet", "snippets") &&
		(!strings.Contains(field.Key, "/") || strs.HasAnyPrefix(field.Key, products[in.Product].prefixes...))
}

func isDistantSecret(in *installation, o *kube.Object, field *kube.Node) bool {
	namespace, _, qualified := strings.Cut(field.Value, "/")
	return qualified && !kube.MayShare(namespace, o.Namespace()) && in.Since(1, 12, 0) &&
		strings.HasSuffix(field.Key, "-secret") && strs.HasAnyPrefix(field.Key, products[in.Product].prefixes...)
}

// trust opts a controller whose settings are out of sight into what some objects need, since routes are seldom
// written to be refused. The first use of each gets a warning.
func (s *survey) trust(in *installation, objects []*kube.Object) {
	settings, place, isSeen := in.Flags, "its flags", !in.assumed
	if in.Product == edge.IngressNginx {
		settings, place, isSeen = in.Config, "its ConfigMap", isSeen || in.ConfigOwner != nil
	}
	for _, opt := range optIns {
		if name, _, _ := strings.Cut(opt.settings[0], "="); opt.product != in.Product || isSeen && !in.valuesUnseen || settings[name] != nil {
			continue
		}
		o, use := opt.firstUse(in, objects)
		if use == nil {
			continue
		}
		for _, setting := range opt.settings {
			name, value, _ := strings.Cut(setting, "=")
			settings[name] = cmp.Or(settings[name], text(name, value, use.Pos))
		}
		in.cannotSee(use.Pos, "%s allows %s, since the routes need that", in.Product, opt.what)
		f := opt.rule.Finding(o, use.Pos, "%s refuses %s, such as %s of the %s %s, without %s in %s; the source does not show that, and it is assumed",
			in.Product, opt.what, use.Key, o.Kind(), edge.Key(o), strings.Join(opt.settings, " and "), place)
		f.Severity, f.Fix = finding.Warning, "make sure of it, or add the controller's manifests to the source"
		s.Findings = append(s.Findings, f)
	}
}

func (opt optIn) firstUse(in *installation, objects []*kube.Object) (*kube.Object, *kube.Node) {
	var use *kube.Node
	for _, o := range objects {
		o.Walk(func(field *kube.Node) {
			if use == nil && opt.isUse(in, o, field) {
				use = field
			}
		})
		if use != nil {
			return o, use
		}
	}
	return nil, nil
}

// oldestMinor is that of the oldest release of ingress-nginx that is modelled.
const oldestMinor = 9

// noteOldRelease has a release of ingress-nginx from before those that are modelled pass for the oldest of them.
func (in *installation) noteOldRelease() {
	if !in.Since(1, oldestMinor, 0) {
		const key = "allow-snippet-annotations" // It was on by default until then.
		in.Config[key] = cmp.Or(in.Config[key], text(key, "true", in.Pos))
		in.cannotSee(in.Pos, "ingress-nginx %s does what 1.%d does, which is the oldest release that is modelled", in.Version, oldestMinor)
	}
}
