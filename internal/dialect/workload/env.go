package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxExpansion is the most that Linux lets one argument or variable hold. Without a bound, thirty
// variables that each name the last one twice would fill the memory.
const maxExpansion = 128 << 10

// An environment is the variables that a container declares.
type environment struct {
	variables []container.Variable
	byName    map[string]container.Variable
	// unseen is where variables come from whose names are not known.
	unseen       source.Pos
	unseenSource string
	// implicit gives a variable that the kubelet sets by itself.
	implicit func(name string) (container.Variable, bool)
}

// environment reads envFrom and then env, so that env wins.
func (k kubelet) environment(c *kube.Node) *environment {
	env := &environment{byName: map[string]container.Variable{}, implicit: k.serviceLink}
	for _, from := range c.Get("envFrom").Items() {
		s := k.pick(from, "configMapRef", "secretRef")
		if s == nil {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(s.Files)) {
			env.set(fileVariable(from.Get("prefix").String()+key, s.Files[key]))
		}
		if s.Open {
			env.unseen, env.unseenSource = from.Pos, env.unseenSource+describe(from)
		}
	}
	for _, entry := range c.Get("env").Items() {
		if v, ok := k.variable(entry, env); ok {
			env.set(v)
		}
	}
	return env
}

// pick gives the store that one of two fields names, or nil.
func (k kubelet) pick(from *kube.Node, configMapField, secretField string) *Store {
	if ref := from.Get(configMapField); ref != nil {
		return k.open("ConfigMap", ref.Get("name"))
	}
	if ref := from.Get(secretField); ref != nil {
		return k.open("Secret", ref.Get("name"))
	}
	return nil
}

func fileVariable(name string, file container.File) container.Variable {
	return container.Variable{Name: name, Word: container.Word{Text: file.Data, Pos: file.Pos}, Unknown: file.Unknown, Secret: file.Secret}
}

// variable reads one entry of env, and reports whether it sets anything.
func (k kubelet) variable(entry *kube.Node, env *environment) (container.Variable, bool) {
	name, from := entry.Get("name").String(), entry.Get("valueFrom")
	if value := entry.Get("value").String(); value != "" || from == nil {
		v := env.expand(value)
		v.Name, v.Pos = name, entry.Nearest("value")
		return v, true
	}
	if s := k.pick(from, "configMapKeyRef", "secretKeyRef"); s != nil {
		ref := cmp.Or(from.Get("configMapKeyRef"), from.Get("secretKeyRef"))
		file, ok := s.file(ref.Get("key"), ref.Get("optional").True())
		return fileVariable(name, file), ok
	}
	v := container.Variable{Name: name, Word: container.Word{Text: describe(from), Pos: entry.Pos}, Unknown: true}
	if namespace := k.pod.Owner.Namespace(); namespace != "" && from.Get("fieldRef", "fieldPath").String() == "metadata.namespace" {
		v.Text, v.Unknown = namespace, false
	}
	return v, true
}

func (e *environment) set(v container.Variable) {
	e.variables, e.byName[v.Name] = append(e.variables, v), v
}

// expand replaces each $(NAME) that is set, and $$ by $. The result is unknown or secret if a part is.
func (e *environment) expand(text string) container.Variable {
	var result container.Variable
	room := maxExpansion
	result.Text = substitute(text, func(name string) (string, bool) {
		v, ok := e.lookup(name)
		room -= len(v.Text)
		result.Unknown, result.Secret = result.Unknown || v.Unknown || room < 0, result.Secret || v.Secret
		return v.Text, ok && room >= 0
	})
	return result
}

// expandPublic is expand for a text that may be printed: what is secret stays as it is written, like
// what is unknown. It reports whether there was nothing of the kind.
func (e *environment) expandPublic(text string) (string, bool) {
	sure, room := true, maxExpansion
	text = substitute(text, func(name string) (string, bool) {
		v, ok := e.lookup(name)
		room -= len(v.Text)
		hidden := v.Unknown || v.Secret || room < 0
		sure = sure && !hidden
		return v.Text, ok && !hidden
	})
	return text, sure
}

func (e *environment) lookup(name string) (container.Variable, bool) {
	if v, ok := e.byName[name]; ok {
		return v, true
	}
	if v, ok := e.implicit(name); ok {
		return v, true
	}
	unseen := e.unseen != source.Pos{}
	return container.Variable{Word: container.Word{Text: name}, Unknown: unseen}, unseen
}

// words expands a command or its arguments. An empty list leaves the image's in force.
func (e *environment) words(list *kube.Node) []container.Word {
	var words []container.Word
	for _, item := range list.Items() {
		text, _ := e.expandPublic(item.Value)
		words = append(words, container.Word{Text: text, Pos: item.Text().Locate(1, 0), Origin: new(item.Text())})
	}
	return words
}

// substitute follows the kubelet's syntax. A reference for which value gives nothing stays as it is.
func substitute(text string, value func(name string) (string, bool)) string {
	var out strings.Builder
	for lastClose := strings.LastIndexByte(text, ')'); ; {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		lastClose -= len(before) + 1
		written, used := "$", 0
		if strings.HasPrefix(rest, "$") {
			used = 1
		} else if strings.HasPrefix(rest, "(") && lastClose > 0 {
			used = strings.IndexByte(rest, ')') + 1
			written += rest[:used]
			if v, ok := value(rest[1 : used-1]); ok {
				written = v
			}
		}
		out.WriteString(written)
		text, lastClose = rest[used:], lastClose-used
	}
}
