package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Variable describes a built-in variable, or a family of them.
type Variable struct {
	// Name has no "$". For a family it is the Prefix, such as "http_".
	Name   string
	Module string
	Prefix bool
	// Changeable says that "set", "map" and the like may define it anew.
	Changeable bool
	// NoCache says that nginx works it out at each use, and not once for a request.
	NoCache bool
	// ThirdParty says that open source nginx does not ship it.
	ThirdParty bool
	Since      Version
}

// A variableTable holds the variables of http or of stream.
type variableTable struct {
	byName   map[string]Variable
	prefixes []Variable
}

var variables = sync.OnceValue(func() map[Context]*variableTable {
	t := map[Context]*variableTable{
		AnyHTTP:   {byName: make(map[string]Variable, 256)},
		AnyStream: {byName: make(map[string]Variable, 128)},
	}
	mustRead("variables", func(heading, fields []string) error {
		for module := range strings.SplitSeq(heading[0], ",") {
			family, _, _ := strings.Cut(module, "_")
			if err := t[families[family]].addRow(module, fields[0], append(fields[1:], heading[1:]...)); err != nil {
				return err
			}
		}
		return nil
	})
	return t
})

func (t *variableTable) addRow(module, names string, attributes []string) (err error) {
	v := Variable{Module: module}
	for _, a := range attributes {
		switch name, value, _ := strings.Cut(a, "="); name {
		case "changeable":
			v.Changeable = true
		case "nocache":
			v.NoCache = true
		case "third-party":
			v.ThirdParty, v.Changeable = true, true
		case "since":
			if v.Since, err = ParseVersion(value); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unknown attribute %q", a)
		}
	}
	for name := range strings.SplitSeq(names, ",") {
		if v.Name, v.Prefix = strings.CutSuffix(name, "*"); v.Prefix {
			t.prefixes = append(t.prefixes, v)
		} else {
			t.byName[name] = v
		}
	}
	return nil
}

func (t *variableTable) lookup(name string) (Variable, bool) {
	name = LowerASCII(name)
	if v, ok := t.byName[name]; ok {
		return v, true
	}
	for _, v := range t.prefixes {
		if strings.HasPrefix(name, v.Name) {
			return v, true
		}
	}
	return Variable{}, false
}

// LookupVariable finds a built-in variable of http, in any release. The name has no "$", and its case does not matter.
func LookupVariable(name string) (Variable, bool) { return variables()[AnyHTTP].lookup(name) }

// VariableNames gives the sorted names of the built-in variables of AnyHTTP or AnyStream, without the families.
func VariableNames(family Context) []string {
	if t := variables()[family]; t != nil {
		return slices.Sorted(maps.Keys(t.byName))
	}
	return nil
}

// LookupStreamVariable is LookupVariable for stream.
func LookupStreamVariable(name string) (Variable, bool) { return variables()[AnyStream].lookup(name) }
