// Package usage finds which values a chart's templates can read, in any branch and with any values.
//
// It runs the templates on sets of places in the values instead of on data. The answer errs on one side
// only: a value that it calls unread is unread. Whatever it cannot follow counts as read, whole.
package usage

import (
	"maps"
	"path"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Any is the name of a Key that stands for every field or item, as under range.
const Any = "*"

// A Key is a place in the values that a template names.
type Key struct {
	Name   string
	Parent *Key
	// Whole says that all below it is read too.
	Whole    bool
	Children map[string]*Key
	// At is the first action in the repository's own charts that names it.
	At source.Pos

	depth int
	// chart is set if these are the values of a chart.
	chart *Chart
}

// Child gives the key below with a name, and makes it if it is new.
func (k *Key) Child(name string) *Key {
	if k.Children[name] == nil {
		if k.Children == nil {
			k.Children = map[string]*Key{}
		}
		k.Children[name] = &Key{Name: name, Parent: k, depth: k.depth + 1}
	}
	return k.Children[name]
}

// Descend gives the key at a path below, and makes it if it is new.
func (k *Key) Descend(path []string) *Key {
	for _, name := range path {
		k = k.Child(name)
	}
	return k
}

// Path gives the key's name from the top, with dots.
func (k *Key) Path() string {
	if k.Parent == nil {
		return ""
	}
	return strings.TrimPrefix(k.Parent.Path()+"."+k.Name, ".")
}

// Blurred reports whether these are the values of a chart, and it reads them all or by computed names.
// The keys that it names outright are then only part of what it reads.
func (k *Key) Blurred() bool { return k.chart != nil && (k.Whole || k.Children[Any] != nil) }

// globals gives the "global" keys of the charts above, which Helm copies into this one's.
func (k *Key) globals() (keys []*Key) {
	for above := k.Parent; above != nil && k.chart != nil; above = above.Parent {
		keys = append(keys, above.Child("global"))
	}
	return keys
}

// ReadWhole marks all that is below a key as read.
func (k *Key) ReadWhole() {
	k.Whole = true
	for _, global := range k.globals() {
		global.Whole = true
	}
}

// A Chart is the templates that get one part of the values.
type Chart struct {
	Scope     []string
	Templates []*gotpl.File
	// BasePath is that of its .Template.
	BasePath string
}

// A Call is a use of a function in the repository's own charts, with the value that it is given, if any.
type Call struct {
	At    source.Pos
	Value *Key
}

// A Result is what the templates can do.
type Result struct {
	// Values is the top of the values.
	Values        *Key
	Tpls, Lookups []Call
}

// maxSteps bounds the analysis. The largest public charts take a twentieth of it.
const maxSteps = 2_000_000

// Analyse follows the charts, parents first. Texts are the strings and files that tpl could be given.
func Analyse(charts []*Chart, texts []*gotpl.File) *Result {
	a := &analysis{
		Result: Result{Values: new(Key)}, texts: texts, defines: map[string][]definition{}, done: map[string]bool{}, called: map[source.Pos]bool{},
	}
	for _, c := range charts {
		a.Values.Descend(c.Scope).chart = c
		for _, f := range c.Templates {
			if a.define(f); len(f.Trees()) == 0 {
				a.Values.Whole = true
			}
		}
	}
	for _, f := range texts {
		a.define(f)
	}
	for _, c := range charts {
		for _, f := range c.Templates {
			if !strings.HasPrefix(path.Base(f.Name), "_") {
				a.include(f.Name, set{{kind: top, key: a.Values.Descend(c.Scope)}})
			}
		}
	}
	if a.steps > maxSteps {
		a.Values.Whole, a.Values.Children = true, nil
	}
	return &a.Result
}

type analysis struct {
	Result
	texts []*gotpl.File
	// inline says that a template has a string constant with an action in it, which tpl could be given too,
	// and inlineValues that one names .Values. Such constants are pieces, and are not followed.
	inline, inlineValues bool
	// defines has every definition of a name: which of them wins does not matter.
	defines map[string][]definition
	// done has the calls that were followed, by name and argument, and called the lines in Tpls and Lookups.
	done         map[string]bool
	called       map[source.Pos]bool
	steps, depth int
}

type definition struct {
	file *gotpl.File
	tree *parse.Tree
}

func (a *analysis) define(f *gotpl.File) {
	for name, tree := range f.Trees() {
		a.defines[name] = append(a.defines[name], definition{f, tree})
	}
}

// maxCalls bounds the nesting of includes, which a recursive helper makes endless.
const maxCalls = 32

// include follows a named template with a dot.
func (a *analysis) include(name string, dot set) {
	call := name + "\x00" + dot.fingerprint()
	if a.defines[name] == nil || a.depth > maxCalls {
		dot.readWhole()
		return
	} else if a.done[call] {
		return
	}
	a.done[call] = true
	a.depth++
	for _, d := range a.defines[name] {
		s := &scope{analysis: a, file: d.file, dot: dot, variables: []*variable{{"$", dot}}}
		s.list(d.tree.Root)
	}
	a.depth--
}

// includeAny follows each template that a computed name could mean.
func (a *analysis) includeAny(names, dot set) {
	for _, name := range names {
		if name.kind == text {
			a.include(name.text, dot)
			continue
		}
		prefix, _, _ := strings.Cut(name.text, wildcard)
		suffix := name.text[strings.LastIndex(name.text, wildcard)+1:]
		for _, candidate := range slices.Sorted(maps.Keys(a.defines)) {
			if strings.HasPrefix(candidate, prefix) && strings.HasSuffix(candidate, suffix) {
				a.include(candidate, dot)
			}
		}
	}
}
