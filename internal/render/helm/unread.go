package helm

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/usage"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/source"
)

// judgeTemplates reports what shows in the templates without running them.
func (e *execution) judgeTemplates() {
	e.lintHelpers()
	use := e.analyse()
	for _, call := range use.Lookups {
		e.report(RuleLookup, finding.Warning, call.At, "pass the value in, or refer to an existing Secret by name",
			"lookup finds nothing under helm template and Argo CD, so what is reviewed here is not what helm install deploys")
	}
	byPath := map[string]*values.Value{}
	if len(use.Tpls) > 0 {
		e.values.Walk(func(v *values.Value) { byPath[v.Path()] = v })
		delete(byPath, "") // That is also the path of a value that is not known.
	}
	for _, call := range use.Tpls {
		e.report(RuleTpl, warnIfOverridden(byPath[call.Value.Path()]), call.At, "print the value as it is, unless it must hold template code",
			"tpl runs %s as a template, so whoever sets it can read every value, and the cluster through lookup", cmp.Or(call.Value.Path(), "a value"))
	}
	for _, l := range e.layers {
		if l.Kind != values.Defaults || len(l.Scope) == 0 && e.parts[0].standing == ownChart {
			for _, document := range l.Documents {
				e.judgeKeys(l, level{node: document, keys: []*usage.Key{use.Values}, value: e.values})
			}
		}
	}
}

// analyse finds the values that the templates, or Helm itself, can read.
func (e *execution) analyse() *usage.Result {
	var charts []*usage.Chart
	var texts []*gotpl.File
	for _, p := range e.parts {
		charts = append(charts, &usage.Chart{Scope: p.scope, Templates: p.templates, BasePath: path.Join(p.ChartFullPath(), "templates")})
		for _, f := range p.files {
			if strings.Contains(f.Text.Data, "{{") && !strings.Contains(path.Base(f.Name), ".md") && len(f.Trees()) > 0 {
				texts = append(texts, f)
			}
		}
	}
	e.values.Walk(func(v *values.Value) {
		if text, ok := v.Data.(string); ok && strings.Contains(text, "{{") {
			if f := (&gotpl.File{Name: "values:" + v.Path(), Text: source.Text{Data: text}}); len(f.Trees()) > 0 {
				texts = append(texts, f)
			}
		}
	})
	use := usage.Analyse(charts, texts)
	for _, scope := range e.unseen {
		use.Values.Descend(scope).Whole = true
		for i := range scope {
			use.Values.Descend(scope[:i]).Child("global").Whole = true
		}
	}
	for _, p := range e.parts {
		readByHelm(use.Values, p)
	}
	return use
}

// readByHelm marks the conditions, tags and imports of a chart's dependencies, and its own exports.
func readByHelm(top *usage.Key, p *part) {
	own := top.Descend(p.scope)
	own.Child("exports").Whole = true
	for _, d := range p.declared {
		for condition := range strings.SplitSeq(d.Condition, ",") {
			if condition = strings.TrimSpace(condition); condition != "" {
				keys := strings.Split(condition, ".")
				if own.Descend(keys); keys[0] == "global" {
					top.Descend(keys)
				}
			}
		}
		for _, tag := range d.Tags {
			top.Descend([]string{"tags", tag})
		}
		for _, imported := range d.ImportValues {
			if paths, ok := imported.(map[string]any); ok {
				own.Child(calledBy(&d)).Descend(strings.Split(fmt.Sprint(paths["child"]), ".")).Whole = true
			}
		}
	}
}

// A level is a map or list of a values file, with the keys that stand for it and its merged value.
type level struct {
	node  *kube.Node
	path  string
	keys  []*usage.Key
	value *values.Value
	above *level
	// blurred says that the keys are only those which templates name outright.
	blurred bool
}

func (l level) below(name string) (keys []*usage.Key) {
	for _, k := range l.keys {
		for _, child := range []*usage.Key{k.Children[name], k.Children[usage.Any]} {
			if child != nil && !slices.Contains(keys, child) && (child.Name != usage.Any || !k.Blurred()) {
				keys = append(keys, child)
			}
		}
	}
	return keys
}

// names gives the keys that templates read at this level.
func (l level) names() (names []string) {
	for _, k := range l.keys {
		names = slices.AppendSeq(names, maps.Keys(k.Children))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l level) pathOf(name string) string {
	if l.node.Is(kube.List) {
		return l.path + "[" + name + "]"
	}
	return strings.TrimPrefix(l.path+"."+name, ".")
}

// judgeKeys reports the highest keys of a level and below it that nothing reads.
func (e *execution) judgeKeys(layer *values.Layer, l level) {
	if slices.ContainsFunc(l.keys, func(k *usage.Key) bool { return k.Whole && !k.Blurred() }) {
		return
	}
	l.blurred = l.blurred || slices.ContainsFunc(l.keys, (*usage.Key).Blurred)
	for i, child := range l.node.Children {
		name := child.Key
		if l.node.Is(kube.List) {
			name = strconv.Itoa(i)
		}
		if keys := l.below(name); keys != nil {
			e.judgeKeys(layer, level{child, l.pathOf(name), keys, l.value.Child(name), &l, l.blurred})
		} else if l.node.Is(kube.Map) && !layer.Anchors(child) && !child.Is(kube.Null) {
			e.reportUnread(layer, l, child)
		}
	}
}

func (e *execution) reportUnread(layer *values.Layer, l level, field *kube.Node) {
	name, meant := l.pathOf(field.Key), nearMiss(field.Key, l.names())
	inDefaults := layer.Kind == values.Defaults || l.value.Child(field.Key).Default() != nil
	if meant != "" && layer.Kind == values.Defaults && !l.blurred && l.value.Declared(meant) == nil {
		if at := l.below(meant)[0].At; at.File != "" {
			e.reportOnce(RuleUndefined, finding.Error, at, "write "+field.Key+", or rename the key",
				"the template reads %s, which is not set, while nothing reads %s (%s)", l.pathOf(meant), name, field.Pos)
		}
	}
	if layer.Kind == values.Flag {
		name = "--set " + name
	}
	if meant != "" && (l.node.Field(meant) == nil || fold(meant) == fold(field.Key)) {
		meant = l.pathOf(meant)
	} else {
		meant = l.misplaced(field)
	}
	switch {
	case l.blurred:
		if meant != "" && !inDefaults {
			e.report(RuleUnread, finding.Warning, field.Pos, "write "+meant, "no template names %s, so it likely has no effect: the chart reads %s", name, meant)
		}
	case layer.Kind == values.Defaults:
		e.report(RuleUnread, finding.Info, field.Pos, "remove it, or use it in a template", "no template reads %s", name)
	case meant != "" && !inDefaults:
		e.report(RuleUnread, finding.Error, field.Pos, "write "+meant, "no template reads %s, so it has no effect: the chart reads %s", name, meant)
	default:
		e.report(RuleUnread, finding.Warning, field.Pos, "remove it, or correct its name", "no template reads %s, so it has no effect", name)
	}
}

// misplaced gives the path that a field has if it is indented one level more or less, or if its dots are
// taken for levels, provided that the chart reads just one such.
func (l level) misplaced(field *kube.Node) string {
	var found []string
	if first, rest, dotted := strings.Cut(field.Key, "."); dotted && slices.Contains(l.names(), first) {
		return fmt.Sprintf("%s with %s nested under it", l.pathOf(first), rest)
	}
	if slices.Contains([]string{"enabled", "name", "type", "create"}, field.Key) { // These are everywhere.
		return ""
	}
	if l.above != nil && slices.Contains(l.above.names(), field.Key) && l.above.node.Field(field.Key) == nil && fits(field, l.above.value.Child(field.Key)) {
		found = append(found, l.above.pathOf(field.Key))
	}
	for _, name := range l.names() {
		if v := l.value.Child(name).Child(field.Key); fits(field, v) && l.node.Get(name, field.Key) == nil {
			found = append(found, v.Path())
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// fits reports whether a field could replace a default value.
func fits(field *kube.Node, v *values.Value) bool {
	return v != nil && v.Node != nil && v.Node.Type == field.Type && !kube.Equal(v.Node, field)
}
