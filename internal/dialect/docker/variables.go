package docker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// mark stands on both sides of the name of a variable whose value is not known, where that value
	// would be. No path, argument or variable can hold this byte.
	mark = "\x00"
	// maxValue is the most that Linux lets one variable hold. It keeps variables that each repeat the
	// last one from filling the memory.
	maxValue = 128 << 10
)

func unknownValue(name string) string { return mark + name + mark }

func isUnknown(text string) bool { return strings.Contains(text, mark) }

// unknownNames gives the variables that a text lacks the values of.
func unknownNames(text string) []string {
	var names []string
	for i, part := range strings.Split(text, mark) {
		if i%2 == 1 {
			names = append(names, part)
		}
	}
	return names
}

// shown spells what is unknown in a text as ${NAME}.
func shown(text string) string {
	parts := strings.Split(text, mark)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "${" + parts[i] + "}"
	}
	return strings.Join(parts, "")
}

// A setting is the value of a variable, which may hold marks, and where it is set.
type setting struct {
	value  string
	pos    source.Pos
	secret bool
}

// A scope holds variables by name.
type scope map[string]setting

func scopeOf(variables []container.Variable) scope {
	s := scope{}
	for _, v := range variables {
		s[v.Name] = setting{v.Text, v.Pos, v.Secret}
	}
	return s
}

func (s setting) variable(name string) container.Variable {
	return container.Variable{Name: name, Word: container.Word{Text: shown(s.value), Pos: s.pos}, Unknown: isUnknown(s.value), Secret: s.secret}
}

// variables gives the scope in order of name.
func (s scope) variables() []container.Variable {
	var all []container.Variable
	for _, name := range slices.Sorted(maps.Keys(s)) {
		all = append(all, s[name].variable(name))
	}
	return all
}

// A lookup answers for the variables of one text. One that is not set is unknown, unless the text gives a
// default for it: the deploying shell may still set it, but the default is what the repository says.
type lookup struct {
	scope scope
	text  string
	// last is the setting that was asked for last, and secret says that any of them was one.
	last   setting
	secret bool
}

// Get implements shell.EnvGetter, and is a template.Mapping.
func (l *lookup) Get(name string) (string, bool) {
	if s, ok := l.scope[name]; ok && len(s.value) <= maxValue {
		l.last, l.secret = s, l.secret || s.secret
		return s.value, true
	}
	has := func(operator string) bool {
		return strings.Contains(l.text, "${"+name+operator) && !strings.Contains(l.text, "${"+name+operator+"}")
	}
	switch {
	case has(":-"), has(":+"):
		return "", true // The library would log a variable that is not set.
	case has("-"), has("+"):
		return "", false
	}
	return unknownValue(name), true
}

// Keys implements shell.EnvGetter.
func (l *lookup) Keys() []string { return slices.Sorted(maps.Keys(l.scope)) }

// interpolate replaces variables as Compose does. A text that is just one variable is set where that is.
func (s scope) interpolate(text string, at source.Pos) (setting, error) {
	if !strings.Contains(text, "$") {
		return setting{value: text, pos: at}, nil
	}
	l := &lookup{scope: s, text: text}
	value, err := template.SubstituteWithOptions(text, l.Get, template.WithoutLogging)
	if value == l.last.value && l.last.pos.Line > 0 {
		at = l.last.pos
	}
	return setting{value, at, l.secret}, err
}

// parseEnvFile reads a file of variables, which may use those of outer.
func parseEnvFile(name, text string, outer scope) (scope, error) {
	if err := checkSaved("Compose", source.FileText(name, []byte(text))); err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), "export "))
		lines[strings.TrimSpace(line[:strings.IndexAny(line+"=", "=:")])] = i + 1
	}
	if line := explodingLine(text); line > 0 {
		return nil, refusal(source.Pos{File: name, Line: line}, "the variables of this file repeat each other, to more than %d KiB", maxValue>>10)
	}
	l := &lookup{scope: outer, text: text}
	values, err := dotenv.ParseWithLookup(strings.NewReader(text), func(name string) (string, bool) {
		if _, given := outer[name]; !given && lines[name] > 0 {
			return "", false // The library then takes the file's own.
		}
		return l.Get(name)
	})
	if err != nil {
		// The library's message quotes the line, which may hold a password.
		return nil, refusal(source.Pos{File: name, Line: errorLine(err)}, "Compose cannot read this line: it takes NAME=value, with quotes and ${...} closed")
	}
	s := scope{}
	for key, value := range values {
		secret := !isUnknown(value) && slices.ContainsFunc(credential.In(key, value), func(m credential.Match) bool { return m.Grade > credential.Dummy })
		s[key] = setting{value, source.Pos{File: name, Line: lines[key]}, secret}
	}
	return s, nil
}

// explodingLine gives the first line of an env file whose value may pass maxValue by repeating others, or 0.
func explodingLine(text string) int {
	sizes := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		key, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		added := 0
		for _, part := range strings.Split(value, "$")[1:] {
			part = strings.TrimPrefix(part, "{")
			added += sizes[part[:arg.NameLen(part)]]
		}
		if sizes[strings.TrimSpace(key)] = len(value) + added; added > maxValue {
			return i + 1
		}
	}
	return 0
}

func errorLine(err error) int {
	line := 1
	_, _ = fmt.Sscanf(err.Error(), "line %d:", &line) // Some messages name none.
	return line
}
