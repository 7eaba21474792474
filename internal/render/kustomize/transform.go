package kustomize

import (
	"cmp"
	"slices"

	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // Nothing else exports the transformers.
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// fieldConfig is the part of a file of configurations that the replay needs.
type fieldConfig struct {
	Images   []types.FieldSpec `json:"images"`
	Replicas []types.FieldSpec `json:"replicas"`
}

// Kustomize does not export the fields that its transformers write. These are the ones that a later step
// can select or patch by. What else it writes shows in its result, and is placed then.
var (
	scalable  = []string{"Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"}
	selecting = []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"}
	templated = []string{"Deployment", "ReplicationController", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"}
)

// fields gives a path in objects of some kinds, or of all.
func fields(path string, kinds ...string) []types.FieldSpec {
	if len(kinds) == 0 {
		kinds = []string{""}
	}
	specs := make([]types.FieldSpec, len(kinds))
	for i, kind := range kinds {
		specs[i] = types.FieldSpec{Gvk: resid.Gvk{Kind: kind}, Path: path, CreateIfNotPresent: true}
	}
	return specs
}

func labelFields(label types.Label) []types.FieldSpec {
	specs := slices.Concat(label.FieldSpecs, fields("metadata/labels"))
	if label.IncludeTemplates || label.IncludeSelectors {
		specs = append(specs, fields("spec/template/metadata/labels", templated...)...)
	}
	if label.IncludeSelectors {
		specs = slices.Concat(specs, fields("spec/selector", "Service"), fields("spec/selector/matchLabels", selecting...))
	}
	return specs
}

// transform replays the kustomization's transformers, in Kustomize's order.
//
//nolint:staticcheck // Users still write the deprecated fields.
func (l *layer) transform(m resmap.ResMap) {
	k := &l.k
	k.PatchesStrategicMerge = keep(k.PatchesStrategicMerge, func(i int, patch *types.PatchStrategicMerge) bool {
		named := entry(l.written, i, "patchesStrategicMerge")
		if !isInline(string(*patch)) && !l.obtain((*string)(patch), named.Pos) {
			return false
		}
		l.configured(m, builtins.NewPatchStrategicMergeTransformerPlugin(), map[string][]types.PatchStrategicMerge{"paths": {*patch}}, named)
		return true
	})
	k.Patches = keep(k.Patches, func(i int, patch *types.Patch) bool {
		named := entry(l.written, i, "patches")
		return l.obtain(&patch.Path, field(named, "path").Pos) && l.configured(m, builtins.NewPatchTransformerPlugin(), patch, named)
	})
	l.rename(m)
	l.label(m)
	k.PatchesJson6902 = keep(k.PatchesJson6902, func(i int, patch *types.Patch) bool {
		named := entry(l.written, i, "patchesJson6902")
		return l.obtain(&patch.Path, field(named, "path").Pos) && l.configured(m, builtins.NewPatchJson6902TransformerPlugin(),
			builtins.PatchJson6902TransformerPlugin{Target: patch.Target, Path: patch.Path, JsonOp: patch.Patch}, named)
	})
	for i, replicas := range k.Replicas {
		specs := slices.Concat(fields("spec/replicas", scalable...), l.custom.Replicas)
		l.apply(m, &builtins.ReplicaCountTransformerPlugin{Replica: replicas, FieldSpecs: specs}, entry(l.written, i, "replicas"))
	}
	for i, image := range k.Images {
		l.apply(m, &builtins.ImageTagTransformerPlugin{ImageTag: image, FieldSpecs: l.custom.Images}, entry(l.written, i, "images", "imageTags"))
	}
	k.Replacements = keep(k.Replacements, func(i int, r *types.ReplacementField) bool {
		named := entry(l.written, i, "replacements")
		if !l.obtain(&r.Path, named.Pos) {
			return false
		}
		l.replaceAll(m, *r, named)
		return true
	})
	k.Transformers = l.runPlugins(m, k.Transformers, "transformers")
	k.Validators = l.runPlugins(m, k.Validators, "validators")
}

func (l *layer) rename(m resmap.ResMap) {
	if namespace := l.k.Namespace; namespace != "" {
		t := &builtins.NamespaceTransformerPlugin{ObjectMeta: types.ObjectMeta{Namespace: namespace}, FieldSpecs: fields("metadata/name", types.NamespaceKind)}
		l.apply(m, t, field(l.written, "namespace"))
	}
	if prefix := l.k.NamePrefix; prefix != "" {
		l.apply(m, &builtins.PrefixTransformerPlugin{Prefix: prefix, FieldSpecs: fields("metadata/name")}, field(l.written, "namePrefix"))
	}
	if suffix := l.k.NameSuffix; suffix != "" {
		l.apply(m, &builtins.SuffixTransformerPlugin{Suffix: suffix, FieldSpecs: fields("metadata/name")}, field(l.written, "nameSuffix"))
	}
}

//nolint:staticcheck // Users still write the deprecated fields.
func (l *layer) label(m resmap.ResMap) {
	for i, label := range l.k.Labels {
		l.apply(m, &builtins.LabelTransformerPlugin{Labels: label.Pairs, FieldSpecs: labelFields(label)}, field(entry(l.written, i, "labels"), "pairs"))
	}
	if labels := l.k.CommonLabels; len(labels) > 0 {
		specs := labelFields(types.Label{IncludeSelectors: true})
		l.apply(m, &builtins.LabelTransformerPlugin{Labels: labels, FieldSpecs: specs}, field(l.written, "commonLabels"))
	}
	if annotations := l.k.CommonAnnotations; len(annotations) > 0 {
		specs := slices.Concat(fields("metadata/annotations"), fields("spec/template/metadata/annotations", templated...))
		l.apply(m, &builtins.AnnotationsTransformerPlugin{Annotations: annotations, FieldSpecs: specs}, field(l.written, "commonAnnotations"))
	}
}

// configured sets a transformer up, which reads its files, and replays it. It reports true, as the entry stays.
func (l *layer) configured(m resmap.ResMap, t resmap.TransformerPlugin, config any, named *kube.Node) bool {
	at := field(named, "path").Pos
	if l.try(at, func() error {
		if _, err := l.inlinePatches(named); err != nil {
			return err
		}
		return t.Config(loader{layer: l, at: at}.helpers(), asYAML(config))
	}) {
		l.apply(m, t, named)
	}
	return true
}

// apply replays one transformer. named is the field or the plugin's object that sets it up.
func (l *layer) apply(m resmap.ResMap, t resmap.Transformer, named *kube.Node) {
	switch t := t.(type) {
	case *builtins.PatchTransformerPlugin:
		l.patch(m, t, t.Target, named, t.Path)
	case *builtins.PatchJson6902TransformerPlugin:
		l.patch(m, t, t.Target, named, t.Path)
	case *builtins.PatchStrategicMergeTransformerPlugin:
		var paths []string
		for _, path := range t.Paths {
			paths = append(paths, string(path))
		}
		l.patch(m, t, nil, named, paths...)
	case *builtins.ReplacementTransformerPlugin:
		for i, r := range t.ReplacementList {
			l.replaceAll(m, r, entry(named, i, "replacements"))
		}
	case *builtins.ImageTagTransformerPlugin:
		l.setImage(m, t, field(named, "imageTag"))
	case *builtins.ReplicaCountTransformerPlugin:
		l.setReplicas(m, t, field(named, "replica"))
	case *builtins.LabelTransformerPlugin, *builtins.AnnotationsTransformerPlugin:
		for _, label := range cmp.Or(mapAt(named, "labels"), mapAt(named, "annotations"), named).Fields() {
			l.labels[label.Key] = label
		}
		l.step(m, t, named, edit{at: named.Pos, source: l.addedLabel})
	case *builtins.NamespaceTransformerPlugin:
		l.step(m, eachAlone{t, l.build, named.Pos}, named, edit{at: named.Pos})
	case *builtins.PrefixTransformerPlugin, *builtins.SuffixTransformerPlugin:
		l.step(m, t, named, edit{}) // The name to edit is still the object's own.
	default:
		l.step(m, t, named, edit{at: named.Pos})
	}
}

// eachAlone moves each object to a namespace by itself, which spares Kustomize's quadratic search for conflicts.
type eachAlone struct {
	resmap.Transformer
	build *build
	at    source.Pos
}

// Transform implements resmap.Transformer.
func (t eachAlone) Transform(m resmap.ResMap) error {
	seen := map[resid.ResId]*kube.Node{}
	for _, res := range m.Resources() {
		if err := t.Transformer.Transform(t.build.factory.FromResource(res)); err != nil {
			return err
		}
		id, tree := res.CurId(), t.build.records[res].tree
		if first := seen[id]; first != nil {
			return refuse(t.at, "rename one of them, or make the second a patch or a generator with behavior: merge",
				"the namespace makes one object of the two that are %s, from %s and %s", describe(tree), first.Pos, tree.Pos)
		}
		seen[id] = tree
	}
	return nil
}

func mapAt(n *kube.Node, key string) *kube.Node {
	if f := n.Get(key); f.Is(kube.Map) {
		return f
	}
	return nil
}

// step runs a transformer, places what it wrote, and gives the objects that it changed.
func (l *layer) step(m resmap.ResMap, t resmap.Transformer, named *kube.Node, e edit) []change {
	l.try(named.Pos, func() error { return t.Transform(m) })
	changes := l.changes(m)
	for _, c := range changes {
		e.place(c.tree, c.before, nil, c.before.Pos)
	}
	return changes
}

func (l *layer) setReplicas(m resmap.ResMap, t *builtins.ReplicaCountTransformerPlugin, named *kube.Node) {
	var names []string
	for _, res := range m.Resources() {
		if slices.ContainsFunc(t.FieldSpecs, func(spec types.FieldSpec) bool { return res.GetGvk().IsSelected(&spec.Gvk) }) {
			names = append(names, namesOf(res)...)
		}
	}
	if name := t.Replica.Name; !slices.Contains(names, name) {
		at := field(named, "name").Pos
		l.note(at, refuse(at, suggest(name, names, "name one, or remove the entry"), "replicas names %q, and no workload that Kustomize can scale has that name", name))
		return
	}
	l.step(m, t, named, edit{at: field(named, "count").Pos})
}

// seesAll reports whether a step of this kustomization that matches nothing is the user's to mend, and
// cannot be meant for an object that the build goes without.
func (l *layer) seesAll() bool { return l.isLocal() && !l.partial }
