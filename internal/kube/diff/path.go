package diff

import (
	"strconv"
	"strings"
)

// A Path leads from the top of an object to a field.
type Path []Step

// A Step is the key of a field or, in a list, the merge key or the index of an item.
type Step struct {
	Name string
	Item bool
}

// String gives the path for people, as in spec.containers[web].env[PORT].value or data["nginx.conf"].
func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		switch {
		case step.Item:
			b.WriteString("[" + step.Name + "]")
		case strings.ContainsAny(step.Name, "./[] "):
			b.WriteString("[" + strconv.Quote(step.Name) + "]")
		case i > 0:
			b.WriteString("." + step.Name)
		default:
			b.WriteString(step.Name)
		}
	}
	return b.String()
}

// Schema gives the keys alone, as in spec.containers.env.value.
func (p Path) Schema() string { return strings.Join(p.keys(), ".") }

func (p Path) keys() []string {
	var keys []string
	for _, step := range p {
		if !step.Item {
			keys = append(keys, step.Name)
		}
	}
	return keys
}

// Last gives the last key.
func (p Path) Last() string {
	if keys := p.keys(); len(keys) > 0 {
		return keys[len(keys)-1]
	}
	return ""
}

// Next gives the name of the step that follows a key, such as that of the container after "containers".
func (p Path) Next(key string) string {
	for i := 1; i < len(p); i++ {
		if p[i-1] == (Step{Name: key}) {
			return p[i].Name
		}
	}
	return ""
}

// In reports whether the path lies at or below one of some paths, written as Schema does.
func (p Path) In(paths ...string) bool {
	schema := p.Schema()
	for _, path := range paths {
		if within(schema, path) {
			return true
		}
	}
	return false
}

// InPod gives the part of the path below the pod template of a workload, and reports whether it is there.
func (p Path) InPod(kind string) (Path, bool) {
	switch {
	case kind == "Pod":
		return p, true
	case p.In("spec.template"):
		return p[2:], true
	case p.In("spec.jobTemplate.spec.template"):
		return p[4:], true
	}
	return nil, false
}

func (p Path) with(step Step) Path { return append(p[:len(p):len(p)], step) }

func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.')
}
