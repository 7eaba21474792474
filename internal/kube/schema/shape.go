package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A form is what a value must look like in JSON.
type form uint8

const (
	anything form = iota
	text
	boolean
	integer
	number
	base64Text
	quantity
	intOrString
	timestamp
	list
	// A dictionary has keys that the user chooses, and a record those of its type.
	dictionary
	record
)

// A shape is the type of a field, from a Go type or from a CustomResourceDefinition. It never changes once built.
type shape struct {
	form form
	// bits is the width of an integer.
	bits int
	// item is the shape of what a list or a dictionary holds.
	item *shape
	// fields are those of a record, which may have others too if it is open.
	fields map[string]*shape
	open   bool
	// since has the release that brought each of the newer fields.
	since map[string]int
	// checks are the API server's validation of the type.
	checks []check
}

// scalars has the Go types that decode themselves, and whose form is known.
var scalars = map[reflect.Type]form{
	reflect.TypeFor[resource.Quantity]():  quantity,
	reflect.TypeFor[intstr.IntOrString](): intOrString,
	reflect.TypeFor[metav1.Time]():        timestamp,
	reflect.TypeFor[metav1.MicroTime]():   timestamp,
	reflect.TypeFor[[]byte]():             base64Text,
}

var shapes = struct {
	sync.Mutex
	built shapeBuilder
}{built: shapeBuilder{}}

// shapeOf gives the shape of a Go type, as encoding/json reads it.
func shapeOf(t reflect.Type) *shape {
	shapes.Lock()
	defer shapes.Unlock()
	return shapes.built.shape(t)
}

// A shapeBuilder builds the shape of each type once, which also ends the recursion of those that hold themselves.
type shapeBuilder map[reflect.Type]*shape

func (b shapeBuilder) shape(t reflect.Type) *shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s := b[t]; s != nil {
		return s
	}
	s := &shape{form: formOf(t), checks: checksByType()[t], since: newerFields()[t]}
	b[t] = s
	switch s.form {
	case integer:
		s.bits = t.Bits()
	case intOrString:
		s.bits = 32
	case list, dictionary:
		s.item = b.shape(t.Elem())
	case record:
		s.fields = map[string]*shape{}
		b.addFields(s, t)
	}
	return s
}

func (b shapeBuilder) addFields(s *shape, t reflect.Type) {
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			b.addFields(s, f.Type)
			s.checks = append(s.checks[:len(s.checks):len(s.checks)], checksByType()[f.Type]...)
		case name != "" && name != "-":
			s.fields[name] = b.shape(f.Type)
		}
	}
}

func formOf(t reflect.Type) form {
	if f, ok := scalars[t]; ok || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return f
	}
	switch t.Kind() {
	case reflect.String:
		return text
	case reflect.Bool:
		return boolean
	case reflect.Int, reflect.Int32, reflect.Int64:
		return integer
	case reflect.Float64:
		return number
	case reflect.Slice:
		return list
	case reflect.Map:
		return dictionary
	case reflect.Struct:
		return record
	}
	return anything
}
