package trace

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/render/helm/values"
)

// A memory knows data again after a template has passed it around. A map is known by its address. A scalar
// has none, so it is taken for the value with that content which was read last.
type memory struct {
	maps    map[uintptr]*values.Value
	scalars map[any][]*values.Value
	// touched has the time at which each value was last read.
	touched map[*values.Value]int
	clock   int
	// made has the strings that actions computed and kept.
	made map[string][]Line
	// parsed has the lines that fromYaml was given, by their gist.
	parsed map[string]Line
}

func newMemory(root *values.Value) memory {
	m := memory{
		maps: map[uintptr]*values.Value{}, scalars: map[any][]*values.Value{},
		touched: map[*values.Value]int{}, made: map[string][]Line{}, parsed: map[string]Line{},
	}
	root.Walk(func(v *values.Value) {
		if values.IsScalar(v.Data) {
			m.scalars[v.Data] = append(m.scalars[v.Data], v)
		} else if fields, ok := values.Map(v.Data); ok {
			m.maps[address(fields)] = v
		}
	})
	return m
}

func address(fields map[string]any) uintptr { return reflect.ValueOf(fields).Pointer() }

// An input is data that an action read, with what is known of its source.
type input struct {
	read
	data  any
	value *values.Value
	made  []Line
	// lacking is the map of the values that does not have the last of the keys.
	lacking *values.Value
}

// follow makes a read as the template will.
func (m *memory) follow(data any, r read) input {
	var parent *values.Value
	key := ""
	for _, key = range r.keys {
		fields, ok := values.Map(data)
		if !ok {
			return input{read: r}
		}
		parent, data = m.maps[address(fields)], fields[key]
	}
	in := input{data: data, value: parent.Child(key)}
	if data == nil {
		in = input{lacking: parent}
	} else if in.value == nil || values.IsScalar(data) && data != in.value.Data { // A template may set a value.
		in = m.recall(data, key)
	}
	if in.read = r; in.value != nil {
		m.touch(in.value)
	}
	return in
}

func (m *memory) touch(v *values.Value) {
	m.clock++
	m.touched[v] = m.clock
	if text, ok := v.Data.(string); ok {
		delete(m.made, text)
	}
}

// maxAlike bounds the values with one content that are told apart. Beyond it they are "true" or "80", and
// the search would make a long list of values cost its square.
const maxAlike = 500

// recall finds the source of data that did not come straight from the values. Of two that were read
// together, the one with the same key wins.
func (m *memory) recall(data any, key string) input {
	in := input{data: data}
	if fields, ok := values.Map(data); ok {
		in.value = m.maps[address(fields)]
	} else if text, ok := data.(string); ok && m.made[text] != nil {
		in.made = m.made[text]
	} else if values.IsScalar(data) && len(m.scalars[data]) <= maxAlike {
		latest := 0
		for _, v := range m.scalars[data] {
			if time := m.lastRead(v); time > latest || time == latest && time > 0 && v.Key == key {
				in.value, latest = v, time
			}
		}
	}
	return in
}

// lastRead gives the time at which a value, or one that holds it, was last read.
func (m *memory) lastRead(v *values.Value) (time int) {
	for ; v != nil; v = v.Parent {
		time = max(time, m.touched[v])
	}
	return time
}

// itemsOf gives the values that a range will visit, if they are known.
func (m *memory) itemsOf(f *frame, result any) []*values.Value {
	if v := m.recall(result, "").value; v != nil {
		return v.Children
	}
	if _, isList := result.([]any); isList && f.site.bare && f.inputs[0].value != nil {
		return f.inputs[0].value.Children
	}
	return nil
}

// lines gives a scalar line by line, or nil if its source is not known.
func (in input) lines() []Line {
	v := in.value
	if v == nil || !values.IsScalar(v.Data) {
		return in.made
	}
	text := v.Node.Text()
	text.Data = v.Printed()
	lines := textLines(text, given)
	for i := range lines {
		lines[i].Values = []*values.Value{v}
	}
	return lines
}

// contents gives the files in the result of a method of .Files.
func contents(result any) []string {
	switch result := result.(type) {
	case string:
		return []string{result}
	case []byte:
		return []string{string(result)}
	case []string:
		if text := strings.Join(result, "\n"); text != "" {
			return []string{text, text + "\n"}
		}
		return []string{""}
	}
	var texts []string
	if v, glob := reflect.ValueOf(result), reflect.TypeFor[map[string][]byte](); v.IsValid() && v.CanConvert(glob) {
		files, _ := reflect.TypeAssert[map[string][]byte](v.Convert(glob)) // Helm does not export the type.
		for _, name := range slices.Sorted(maps.Keys(files)) {
			texts = append(texts, string(files[name]))
		}
	}
	return texts
}
