package kustomize

import (
	"encoding/json"

	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // Nothing else exports the transformers.
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// transformers are the built-in plugins that write to objects, by kind.
var transformers = map[string]func() resmap.TransformerPlugin{
	"AnnotationsTransformer":         builtins.NewAnnotationsTransformerPlugin,
	"ImageTagTransformer":            builtins.NewImageTagTransformerPlugin,
	"LabelTransformer":               builtins.NewLabelTransformerPlugin,
	"NamespaceTransformer":           builtins.NewNamespaceTransformerPlugin,
	"PatchJson6902Transformer":       builtins.NewPatchJson6902TransformerPlugin,
	"PatchStrategicMergeTransformer": builtins.NewPatchStrategicMergeTransformerPlugin,
	"PatchTransformer":               builtins.NewPatchTransformerPlugin,
	"PrefixTransformer":              builtins.NewPrefixTransformerPlugin,
	"ReplacementTransformer":         builtins.NewReplacementTransformerPlugin,
	"ReplicaCountTransformer":        builtins.NewReplicaCountTransformerPlugin,
	"SuffixTransformer":              builtins.NewSuffixTransformerPlugin,
	"ValueAddTransformer":            builtins.NewValueAddTransformerPlugin,
}

// runPlugins replays a list of generators, transformers or validators, and gives the list that Kustomize
// gets. That holds each plugin's object as text, so that Kustomize runs nothing but what was looked at here.
func (l *layer) runPlugins(m resmap.ResMap, entries []string, key string) (served []string) {
	plugins, faults := resmap.New(), len(l.faults)
	defer func() { l.insist(faults) }() // Kustomize is not shown what failed here, and one that stopped early may name a URL further on.
	for i, written := range entries {   // Kustomize takes those that are written in place first.
		if named := entry(l.written, i, key); isInline(written) {
			l.try(named.Pos, func() error {
				documents, err := l.parse(named.Text())
				if err != nil {
					return err
				}
				return l.addObjects(plugins, []byte(written), documents)
			})
		}
	}
	for i, written := range entries {
		if !isInline(written) {
			l.addResource(plugins, &written, entry(l.written, i, key).Pos)
		}
	}
	for _, res := range plugins.Resources() {
		if config, err := res.MarshalJSON(); err != nil {
			l.note(l.records[res].tree.Pos, err)
		} else if l.runPlugin(m, res, config) {
			served = append(served, string(asYAML(json.RawMessage(config))))
		}
	}
	return served
}

// runPlugin replays one plugin, and reports whether Kustomize is to run it.
func (l *layer) runPlugin(m resmap.ResMap, res *resource.Resource, config []byte) bool {
	named, kind := l.records[res].tree, res.GetKind()
	if res.GetApiVersion() != konfig.BuiltinPluginApiVersion {
		l.gap(named.Pos, "the build goes without the plugin %s, since no program of a repository is run", describe(named))
		return false
	}
	faults := len(l.faults)
	l.wantsURL = false
	switch newTransformer := transformers[kind]; {
	case newTransformer != nil:
		l.configured(m, newTransformer(), json.RawMessage(config), named)
	case kind == "ConfigMapGenerator", kind == "SecretGenerator":
		l.try(named.Pos, func() error { return l.runGeneratorPlugin(m, config, named) })
	case kind == "HelmChartInflationGenerator":
		l.try(named.Pos, func() error { return l.runChartPlugin(m, config, named) })
		return false
	}
	if !l.wantsURL {
		return true
	}
	l.faults = l.faults[:faults]
	l.gap(named.Pos, "the build goes without the plugin %s, which reads a URL", describe(named))
	return false
}

func (l *layer) runGeneratorPlugin(m resmap.ResMap, config []byte, named *kube.Node) error {
	var plugin builtins.SecretGeneratorPlugin // A ConfigMap's has the same fields but one.
	if err := plugin.Config(nil, config); err != nil {
		return err
	}
	l.runGenerator(m, generator{SecretArgs: plugin.SecretArgs, isSecret: named.Get("kind").String() == "SecretGenerator", named: named})
	return nil
}
