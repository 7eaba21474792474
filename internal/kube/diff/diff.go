// Package diff says what applying one set of objects over another does to a cluster.
//
// It compares what the API server would store, so key order, spelt-out defaults, status and the spelling
// of a quantity make no difference. A deletion is what a tool that prunes would do. It knows the defaults
// and immutable fields of the common built-in kinds; any other kind is compared as it is written.
package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An Action is what happens to an object.
type Action string

// The actions. Replace is an update that the API server refuses, so that the object must be made anew.
const (
	Create  Action = "create"
	Update  Action = "update"
	Delete  Action = "delete"
	Replace Action = "replace"
)

// A Change is what happens to one object.
type Change struct {
	// Before is nil for a Create, and After for a Delete.
	Before, After *kube.Object
	Action        Action
	// Fields is empty for a Create and a Delete.
	Fields []Field
	// Kept names the annotation that saves a deleted object from pruning, if one does.
	Kept string

	mask func() mask
}

// Object gives the object as it was last seen.
func (c *Change) Object() *kube.Object { return cmp.Or(c.After, c.Before) }

// At gives the place of the first changed field, or else that of the object.
func (c *Change) At() source.Pos {
	if len(c.Fields) > 0 {
		return c.Fields[0].At
	}
	return c.Object().Nearest("kind")
}

// Pruned reports whether the object leaves the cluster.
func (c *Change) Pruned() bool { return c.Action == Delete && c.Kept == "" }

// Renamed reports whether the object is the successor of one with another hash in its name.
func (c *Change) Renamed() bool {
	return c.Before != nil && c.After != nil && c.Before.Name() != c.After.Name()
}

// Under gives the changed fields that lie at, below or above a path, which is written as Path.Schema does.
func (c *Change) Under(path string) []Field {
	var fields []Field
	for _, f := range c.Fields {
		if schema := f.Path.Schema(); within(schema, path) || within(path, schema) {
			fields = append(fields, f)
		}
	}
	return fields
}

// Objects gives the changes between two sets, in order of ID.
func Objects(before, after *kube.Set) []*Change {
	olds, news := applied(before), applied(after)
	var changes []*Change
	for _, key := range []func(*kube.Object) string{identity, func(o *kube.Object) string { return kindOf(o) + nameOf(o) }, stem} {
		var pairs [][2]*kube.Object
		pairs, olds, news = match(olds, news, key)
		for _, pair := range pairs {
			if c := Between(pair[0], pair[1]); c != nil {
				changes = append(changes, c)
			}
		}
	}
	for _, o := range olds {
		changes = append(changes, &Change{Before: o, Action: Delete, Kept: keptBy(o)})
	}
	for _, o := range news {
		changes = append(changes, &Change{After: o, Action: Create})
	}
	slices.SortStableFunc(changes, func(a, b *Change) int { return strings.Compare(a.Object().ID(), b.Object().ID()) })
	return changes
}

// Between gives the change that makes one object of another, or nil if they are the same.
func Between(before, after *kube.Object) *Change {
	w := walker{kind: after.Kind(), builtIn: isBuiltIn(after)}
	w.compare(nil, side{node: stored(before)}, side{node: stored(after)})
	if len(w.fields) == 0 {
		return nil
	}
	c := &Change{Before: before, After: after, Action: Update, Fields: w.fields, mask: sync.OnceValue(func() mask { return maskOf(before, after) })}
	for i := range c.Fields {
		if f := &c.Fields[i]; !c.Renamed() && c.forbids(*f) {
			f.Immutable, c.Action = true, Replace
		}
	}
	return c
}

// applied gives the objects that count: of two with one identity, the later.
func applied(s *kube.Set) []*kube.Object {
	last := map[string]*kube.Object{}
	for _, o := range s.All() {
		last[identity(o)] = o
	}
	return slices.DeleteFunc(slices.Clone(s.All()), func(o *kube.Object) bool { return last[identity(o)] != o })
}

// match pairs the objects that have one key and may be in one namespace, and gives those that are left.
func match(olds, news []*kube.Object, key func(*kube.Object) string) (pairs [][2]*kube.Object, oldsLeft, newsLeft []*kube.Object) {
	waiting, taken := map[string][]*kube.Object{}, map[*kube.Object]bool{}
	for _, o := range olds {
		waiting[key(o)] = append(waiting[key(o)], o)
	}
	for _, o := range news {
		candidates := waiting[key(o)]
		i := slices.IndexFunc(candidates, func(old *kube.Object) bool { return !taken[old] && kube.MayShare(old.Namespace(), o.Namespace()) })
		if i < 0 {
			newsLeft = append(newsLeft, o)
			continue
		}
		pairs, taken[candidates[i]] = append(pairs, [2]*kube.Object{candidates[i], o}), true
	}
	return pairs, slices.DeleteFunc(olds, func(o *kube.Object) bool { return taken[o] }), newsLeft
}

func identity(o *kube.Object) string { return kindOf(o) + o.Namespace() + "/" + nameOf(o) }

func nameOf(o *kube.Object) string {
	return cmp.Or(o.Name(), o.Get("metadata", "generateName").String())
}

// kindOf leaves out the group of a built-in kind, which an object keeps when it moves out of "extensions".
func kindOf(o *kube.Object) string {
	if isBuiltIn(o) {
		return o.Kind() + "/"
	}
	return o.Kind() + "." + o.Group() + "/"
}

func isBuiltIn(o *kube.Object) bool {
	group := o.Group()
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") && strings.Count(strings.TrimSuffix(group, ".authorization.k8s.io"), ".") <= 2
}

// hashSuffix matches what Kustomize appends to a generated name, and the hexadecimal hashes of charts.
var hashSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-([2456789bcdfghkmt]{10}|[0-9a-f]{6,64})$`) })

// stem gives a ConfigMap or a Secret the key of its name without the hash.
func stem(o *kube.Object) string {
	if o.Kind() == "ConfigMap" || o.IsSecret() {
		return kindOf(o) + hashSuffix().ReplaceAllString(nameOf(o), "")
	}
	return identity(o)
}

// keptBy gives the mark for which Helm, Argo CD or Flux leaves an object that the source no longer has.
func keptBy(o *kube.Object) string {
	for _, mark := range [][2]string{
		{"helm.sh/resource-policy", "keep"}, {"helm.sh/hook", ""},
		{"argocd.argoproj.io/sync-options", "Prune=false"}, {"kustomize.toolkit.fluxcd.io/prune", "disabled"},
		{"cli-utils.sigs.k8s.io/on-remove", "keep"},
	} {
		if n := cmp.Or(o.Get("metadata", "annotations", mark[0]), o.Get("metadata", "labels", mark[0])); n != nil && strings.Contains(n.Value, mark[1]) {
			return mark[0] + ": " + n.Value
		}
	}
	return ""
}
