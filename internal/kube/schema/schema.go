// Package schema says, offline, what an API server would refuse in an object.
//
// Built-in kinds are known from their Go types, and custom ones from the CustomResourceDefinitions that
// the caller has. What the server validates beyond types is known for the common kinds only, so an
// object without a fault may still be refused; one with a sure fault always is. A value that a later
// step fills in or decrypts has no fault. No message quotes a value of a Secret.
package schema

import (
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Class is a kind of fault.
type Class uint8

// The classes. An object with one of the first four is not looked into, unless it is only deprecated.
const (
	// NoSchema is a kind of which nothing is known. That is no fault of the object.
	NoSchema Class = iota
	// UnknownAPI is a known kind that is misspelt, or under an apiVersion that does not serve it.
	UnknownAPI
	RemovedAPI
	DeprecatedAPI
	UnknownField
	WrongType
	// InvalidField is a value of the right type that validation refuses, or one that is missing.
	InvalidField
)

// A Fault is one thing that is wrong with an object.
type Fault struct {
	Class        Class
	Pos          source.Pos
	Message, Fix string
	// Doubtful says that some clusters, or some tools, accept the object.
	Doubtful bool
	// Absence says that something is missing, which is no fault in a patch.
	Absence bool
}

// A Checker checks objects for one cluster. It is not safe to share.
type Checker struct {
	version Version
	sources []*kube.Set
	// definitions has, for each source, its CustomResourceDefinitions by group and lower-case kind.
	definitions []map[[2]string][]*kube.Object
}

// NewChecker gives a checker for a release. A custom kind is defined by the first set that defines it.
func NewChecker(version Version, definitions ...*kube.Set) *Checker {
	return &Checker{version: version, sources: definitions}
}

// Check gives an object's faults of one class, and does only the work that the class needs.
func (c *Checker) Check(o *kube.Object, class Class) []Fault {
	switch api := c.judgeAPI(o); {
	case api != nil && api.Class == class:
		return []Fault{*api}
	case api != nil && api.Class != DeprecatedAPI, class <= DeprecatedAPI:
		return nil
	}
	// Where targets define a kind differently, nothing says which of them this object meets.
	var fewest []Fault
	for i, s := range c.schemas(o) {
		if faults := c.inspect(o, s, class); i == 0 || len(faults) < len(fewest) {
			fewest = faults
		}
	}
	return fewest
}

// A schema is what the objects of one kind and version must fit.
type schema struct {
	shape *shape
	// validate adds what a custom kind's definition demands besides its shape.
	validate func(*walk, *field)
}

func (c *Checker) inspect(o *kube.Object, s *schema, class Class) []Fault {
	encrypted := o.Get("sops") != nil
	w := &walk{object: o, version: c.version, class: class, validating: class == InvalidField && !encrypted}
	root := &field{Node: o.Node, shape: s.shape}
	w.visit(root)
	if w.validating {
		checkRoot(w, root, s.validate != nil)
		if s.validate != nil && !w.mistyped {
			s.validate(w, root)
		}
	}
	if w.misspelt || w.mistyped {
		return w.faults // What seems absent is probably the field that is misspelt or mistyped.
	}
	for i := range w.absences {
		w.absences[i].Absence = true
	}
	return append(w.faults, w.absences...)
}

// schemas gives what an object of a served kind may have to fit.
func (c *Checker) schemas(o *kube.Object) (all []*schema) {
	definitions := c.definitionsOf(o)
	for _, definition := range definitions {
		if s := compile(servedVersion(definition, o)); s != nil && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	if k := builtIn().find(o); len(definitions) == 0 && k != nil && k.goType != nil {
		all = append(all, &schema{shape: shapeOf(k.goType)})
	}
	return all
}

// subject names an object in a message.
func subject(o *kube.Object) string {
	if o.Name() == "" {
		return "this " + o.Kind()
	}
	return fmt.Sprintf("%s %q", o.Kind(), o.Name())
}
