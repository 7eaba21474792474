package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/api/kv"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A generator makes a ConfigMap or a Secret.
type generator struct {
	types.SecretArgs
	isSecret bool
	named    *kube.Node
	// incomplete says that the build goes without one of its files.
	incomplete bool
}

// generate replays the kustomization's generators.
func (l *layer) generate(m resmap.ResMap) {
	for i := range l.k.ConfigMapGenerator {
		args := &l.k.ConfigMapGenerator[i].GeneratorArgs
		l.runGenerator(m, l.prepare(args, generator{named: entry(l.written, i, "configMapGenerator")}))
	}
	for i := range l.k.SecretGenerator {
		args := &l.k.SecretGenerator[i]
		l.runGenerator(m, l.prepare(&args.GeneratorArgs, generator{SecretArgs: *args, isSecret: true, named: entry(l.written, i, "secretGenerator")}))
	}
	l.inflateCharts(m)
	l.k.Generators = l.runPlugins(m, l.k.Generators, "generators")
}

// prepare fetches the files of a generator of the kustomization's, and puts an empty one in place of
// each that the build goes without.
func (l *layer) prepare(args *types.GeneratorArgs, g generator) generator {
	obtain := func(written string, at source.Pos) string {
		if !l.obtain(&written, at) {
			g.incomplete, written = true, l.madeUp()
			l.provide(written, textAt(at, nil))
		}
		return written
	}
	for i, written := range args.EnvSources {
		args.EnvSources[i] = obtain(written, entry(g.named, i, "envs").Pos)
	}
	for i, written := range args.FileSources {
		key, file := fileSource(written)
		if obtained := obtain(file, entry(g.named, i, "files").Pos); obtained != file {
			args.FileSources[i] = key + "=" + obtained
		}
	}
	args.Options = types.MergeGlobalOptionsIntoLocal(args.Options, l.k.GeneratorOptions)
	g.GeneratorArgs = *args
	return g
}

func (l *layer) runGenerator(m resmap.ResMap, g generator) {
	l.try(g.named.Pos, func() error {
		keys, err := l.generatedKeys(g)
		if err != nil {
			return err
		}
		var res *resource.Resource
		pairs := kv.NewLoader(loader{layer: l, at: g.named.Pos, anyFile: true}, l.deps.GetFieldValidator())
		if g.isSecret {
			res, err = l.factory.RF().MakeSecret(pairs, &g.SecretArgs)
		} else {
			res, err = l.factory.RF().MakeConfigMap(pairs, &types.ConfigMapArgs{GeneratorArgs: g.GeneratorArgs})
		}
		if err != nil {
			return err
		}
		return l.absorbGenerated(m, res, g, l.skeleton(g, keys))
	})
}

// absorbGenerated adds a generated object, or lets it take the place of the one that it merges with or replaces.
func (l *layer) absorbGenerated(m resmap.ResMap, res *resource.Resource, g generator, skeleton *kube.Node) error {
	olds := m.GetMatchingResourcesByAnyId(res.CurId().Equals)
	if err := l.checkBehavior(m, res, olds, g); err != nil {
		return err
	}
	if err := m.AbsorbAll(l.factory.FromResource(res)); err != nil {
		return err
	}
	r := &record{generator: g.named}
	if len(olds) > 0 {
		r = l.records[olds[0]]
	}
	before := r.tree
	r.res, r.incomplete = res, g.incomplete || r.incomplete && g.Behavior == types.BehaviorMerge.String()
	r.generator, l.records[res] = cmp.Or(r.generator, g.named), r
	r.refresh()
	edit{}.place(r.tree, before, skeleton, g.named.Pos)
	return nil
}

func (l *layer) checkBehavior(m resmap.ResMap, res *resource.Resource, olds []*resource.Resource, g generator) error {
	behavior := types.NewGenerationBehavior(g.Behavior)
	switch changes := behavior == types.BehaviorMerge || behavior == types.BehaviorReplace; {
	case len(olds) > 0 && !changes:
		return refuse(field(g.named, "behavior").Pos, "add behavior: merge or behavior: replace, or choose another name",
			"the generator makes %s %q, which already comes from %s", res.GetKind(), g.Name, l.records[olds[0]].tree.Pos)
	case len(olds) == 0 && changes:
		var names []string
		fix := "remove the behavior, or name one of the resources"
		for _, other := range m.Resources() {
			if other.GetKind() == res.GetKind() {
				if names = append(names, namesOf(other)...); slices.Contains(namesOf(other), g.Name) {
					fix = fmt.Sprintf("give the generator the namespace of that object, %q", other.GetNamespace())
				}
			}
		}
		if !slices.Contains(names, g.Name) {
			fix = suggest(g.Name, names, fix)
		}
		return refuse(field(g.named, "name").Pos, fix, "the generator has behavior: %s, and there is no %s %q to %[1]s", g.Behavior, res.GetKind(), g.Name)
	}
	return nil
}

// generatedKeys reads a generator's inputs, and gives the origin of each key. It finds the faults whose
// messages would quote a value if Kustomize worded them.
func (l *layer) generatedKeys(g generator) (keys []*kube.Node, _ error) {
	for i, written := range g.EnvSources {
		more, err := l.envKeys(written, entry(g.named, i, "envs").Pos)
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	for i, literal := range g.LiteralSources {
		written := entry(g.named, i, "literals")
		key, _, ok := strings.Cut(literal, "=")
		if !ok || key == "" {
			return nil, refuse(written.Pos, "", "a literal of the generator %q is not KEY=VALUE", g.Name)
		}
		keys = append(keys, &kube.Node{Key: key, Type: kube.String, Pos: written.Pos, Start: source.Pos{File: written.Start.File, Line: written.Start.Line}, Lines: written.Lines})
	}
	for i, written := range g.FileSources {
		at := entry(g.named, i, "files").Pos
		key, file := fileSource(written)
		text, err := l.open(file, at)
		if err != nil {
			return nil, err
		}
		keys = append(keys, &kube.Node{Key: key, Type: kube.String, Pos: at, Start: text.Start, Lines: text.Lines})
	}
	seen := map[string]source.Pos{}
	for _, key := range keys {
		if first, ok := seen[key.Key]; ok {
			return nil, refuse(key.Pos, "keep one of the two", "the generator %q has the key %q twice: it is also at %s", g.Name, key.Key, first)
		}
		seen[key.Key] = key.Pos
	}
	return keys, nil
}

func (l *layer) envKeys(written string, at source.Pos) (keys []*kube.Node, _ error) {
	text, err := l.open(written, at)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(strings.TrimPrefix(text.Data, "\ufeff"), "\n") {
		at := text.Locate(i+1, 0)
		if !utf8.ValidString(line) {
			return nil, refuse(at, "save the file as UTF-8", "this line of %s is not UTF-8", written)
		}
		line = strings.TrimLeftFunc(strings.TrimSuffix(line, "\r"), unicode.IsSpace)
		if strings.Contains(strings.TrimSpace(line), "\r") && l.isLocal() {
			l.remark(RuleQuotedEnv, finding.Warning, at,
				"Kustomize does not end a line at a lone carriage return, so the variables after it are not set", "save the file with LF or CRLF line ends")
		}
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, _ := strings.Cut(line, "=")
		keys = append(keys, &kube.Node{Key: key, Type: kube.String, Pos: at})
		if kept, where := keptInValue(value); kept != "" && l.isLocal() {
			l.remark(RuleQuotedEnv, finding.Warning, at,
				fmt.Sprintf("Kustomize keeps the %s %s the value of %q, so the container gets that as part of it", kept, where, key), "remove the "+kept)
		}
	}
	return keys, nil
}

// keptInValue names what a shell and Compose would take off a value of an env file, and where it stands.
func keptInValue(value string) (what, where string) {
	switch bare := strings.TrimRight(value, " \t"); {
	case len(bare) > 1 && strings.ContainsAny(bare[:1], `"'`) && bare[0] == bare[len(bare)-1]:
		return "quotes", "around"
	case strings.Contains(value, " # "):
		return "comment", "after"
	case bare != value:
		return "spaces", "after"
	}
	return "", ""
}

// skeleton gives the places of a generated object's fields, in the shape of that object.
func (l *layer) skeleton(g generator, keys []*kube.Node) *kube.Node {
	node := func(key string, at source.Pos, fields ...*kube.Node) *kube.Node {
		return &kube.Node{Key: key, Type: kube.Map, Pos: at, Children: slices.DeleteFunc(fields, func(n *kube.Node) bool { return n == nil })}
	}
	options := func(key string) *kube.Node {
		own, shared := g.named.Get("options", key), l.written.Get("generatorOptions", key)
		return node(key, cmp.Or(own, shared, g.named).Pos, slices.Concat(own.Fields(), shared.Fields())...)
	}
	at, identity := g.named.Pos, cmp.Or(mapAt(g.named, "metadata"), g.named)
	metadata := node("metadata", at, identity.Get("name"), identity.Get("namespace"), options("labels"), options("annotations"))
	return node("", at, metadata, g.named.Get("type"), node("data", at, keys...), node("binaryData", at, keys...))
}
