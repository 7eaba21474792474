package security

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A part is a part of a request that the client writes.
type part uint8

const (
	decodedPath part = iota + 1
	rawTarget
	query
	argument
	cookie
	header
)

// An input is a way in which a part of the request gets into a value.
type input struct {
	part part
	// name is that of the argument, the cookie or the header.
	name string
	// captures are the groups that it goes through, the last first.
	captures []capture
	// variable is what the value calls it, as in "$1".
	variable string
}

type capture struct {
	regex *pcre.Regexp
	group int
}

// inputOf gives the input that one of nginx's own variables stands for.
func inputOf(variable string) (input, bool) {
	switch variable {
	case "uri", "document_uri", "fastcgi_script_name":
		return input{part: decodedPath}, true
	case "request_uri":
		return input{part: rawTarget}, true
	case "args", "query_string":
		return input{part: query}, true
	case "host":
		return input{part: header, name: "Host"}, true
	}
	switch prefix, name, _ := strings.Cut(variable, "_"); prefix {
	case "arg":
		return input{part: argument, name: name}, true
	case "cookie":
		return input{part: cookie, name: name}, true
	case "http":
		return input{part: header, name: model.HeaderOf(name)}, true
	}
	return input{}, false
}

// A use is a value in the place where nginx expands it.
type use struct {
	place *probe.Place
	value model.Template
	// rewrite is the rewrite that the value belongs to, and cond the if around it. Either may be nil.
	rewrite *model.Rewrite
	cond    *model.If
}

// Limits on following variables, which may be defined by one another and by maps of any size.
const (
	maxDepth  = 4
	maxInputs = 6
)

// A tracer finds the inputs of values. It ignores the order of statements: the evaluator has the last word.
type tracer struct {
	*probe.Prober
	assigned map[*probe.Place]map[string][]use
	mapped   map[*model.Lookup][]input
}

func newTracer(p *probe.Prober) *tracer {
	return &tracer{p, map[*probe.Place]map[string][]use{}, map[*model.Lookup][]input{}}
}

// inputs gives those of some pieces of a use's value.
func (t *tracer) inputs(u use, pieces []arg.Piece, depth int) []input {
	var all []input
	for _, piece := range pieces {
		var found []input
		name := piece.Variable
		switch {
		case depth > maxDepth || len(all) >= maxInputs || !t.Spend(0):
			return all
		case piece.Group > 0:
			name, found = strconv.Itoa(piece.Group), t.captured(u, depth, func(*pcre.Regexp) int { return piece.Group })
		case name != "":
			found = t.variable(u, name, depth)
		}
		for _, in := range found {
			in.variable = "$" + name
			all = append(all, in)
		}
	}
	return all
}

func (t *tracer) variable(u use, name string, depth int) []input {
	switch def := t.Model.Variables[name]; {
	case def == nil:
		if in, ok := inputOf(name); ok {
			return []input{in}
		}
		return nil
	case def.Lookup != nil:
		return t.lookup(u, def.Lookup, depth)
	case def.Group:
		return t.captured(u, depth, func(re *pcre.Regexp) int { return groupNamed(re, name) })
	}
	var all []input
	for _, set := range slices.Concat(t.assignments(u.place)[name], t.assignments(u.place.Top())[name]) {
		if t.Spend(1) && len(all) < maxInputs {
			all = append(all, t.inputs(set, set.value.Pieces, depth+1)...)
		}
	}
	return all
}

func groupNamed(re *pcre.Regexp, name string) int {
	for _, n := range re.Names() {
		if strings.EqualFold(n.Name, name) {
			return n.Group
		}
	}
	return 0
}

// captured gives the inputs of a group of the nearest regex that has it.
func (t *tracer) captured(u use, depth int, groupIn func(*pcre.Regexp) int) []input {
	has := func(re *model.Regex) bool {
		return re != nil && groupIn(re.Regexp) > 0 && groupIn(re.Regexp) <= re.Groups()
	}
	path := []input{{part: decodedPath}}
	switch {
	case u.rewrite != nil && has(u.rewrite.Regex):
		return through(path, u.rewrite.Regex.Regexp, groupIn)
	case u.cond != nil && has(u.cond.Regex):
		return through(t.inputs(use{place: u.place}, u.cond.Subject.Pieces, depth+1), u.cond.Regex.Regexp, groupIn)
	}
	for pl := u.place; pl.Location != nil; pl = pl.Parent {
		if has(pl.Location.Regex) {
			return through(path, pl.Location.Regex.Regexp, groupIn)
		}
	}
	return nil
}

// through gives the inputs of a group, from those of the subject.
func through(subjects []input, re *pcre.Regexp, groupIn func(*pcre.Regexp) int) []input {
	subjects = slices.Clone(subjects)
	for i := range subjects {
		subjects[i].captures = append([]capture{{re, groupIn(re)}}, subjects[i].captures...)
	}
	return subjects
}

// lookup gives the inputs that a map copies into its value. Those that only choose an entry do not count.
func (t *tracer) lookup(u use, l *model.Lookup, depth int) []input {
	all, known := t.mapped[l]
	if known {
		return all
	}
	t.mapped[l] = nil
	u = use{place: u.place.Top()}
	for _, value := range append([]model.Template{l.Default}, l.Values...) {
		all = append(all, t.inputs(u, value.Pieces, depth+1)...)
	}
	for i := range l.RegexLines {
		entry := l.Regexes.Entries[i]
		for _, piece := range l.Values[entry.Arm].Pieces {
			if group := max(piece.Group, groupNamed(entry.Regex, piece.Variable)); group > 0 && l.Key != nil && group <= entry.Regex.Groups() && len(all) < maxInputs {
				all = append(all, through(t.inputs(u, l.Key.Pieces, depth+1), entry.Regex, func(*pcre.Regexp) int { return group })...)
			}
		}
	}
	t.mapped[l] = all[:min(len(all), maxInputs)]
	return t.mapped[l]
}

// assignments gives the values that the set directives of a place give each variable.
func (t *tracer) assignments(pl *probe.Place) map[string][]use {
	sets, known := t.assigned[pl]
	if !known {
		sets = map[string][]use{}
		for statement, cond := range pl.Statements() {
			if set, ok := statement.(*model.Set); ok {
				sets[set.Variable] = append(sets[set.Variable], use{place: pl, value: set.Value, cond: cond})
			}
		}
		t.assigned[pl] = sets
	}
	return sets
}
