package delta

import (
	"slices"
	"strings"
	"unicode"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// defined gives the variable, upstream or zone that a directive of the http block defines, or "".
// Like every name here it is in lower case, and a variable's has its dollar.
func defined(d *syntax.Directive) (name string) {
	switch d.Name {
	case "upstream":
		name = d.Word(0)
	case "map", "geo", "split_clients":
		name = d.Word(len(d.Args) - 1)
	case "limit_req_zone", "limit_conn_zone":
		for _, word := range d.Args {
			if zone, ok := strings.CutPrefix(word, "zone="); ok {
				name, _, _ = strings.Cut(zone, ":")
			}
		}
	}
	if strings.ContainsFunc(strings.TrimPrefix(name, "$"), endsName) {
		return "" // No mention of it would be found, so it counts as used by all.
	}
	return strings.ToLower(name)
}

func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' && r != '.'
}

// mentions reports whether found takes some variable or word that is spelt in the directives.
func mentions(directives []*syntax.Directive, found func(name string) bool) bool {
	in := func(word string) bool {
		word = strings.ToLower(word)
		if strings.Contains(word, "$") {
			for _, name := range arg.VariablesIn(word) {
				if found("$" + name) {
					return true
				}
			}
		}
		for name := range strings.FieldsFuncSeq(word, endsName) {
			if found(name) {
				return true
			}
		}
		return false
	}
	for _, d := range directives {
		if slices.ContainsFunc(d.Args, in) || in(d.Code) || mentions(d.Block, found) {
			return true
		}
	}
	return false
}

func mentionsAny(directives []*syntax.Directive, names map[string]bool) bool {
	return len(names) > 0 && mentions(directives, func(name string) bool { return names[name] })
}

// assignedIn gives the variables that some directives assign, or name as a group of a regex.
func assignedIn(directives []*syntax.Directive) map[string]bool {
	all := map[string]bool{}
	groups := func(word string) {
		for _, opening := range [...]string{"(?<", "(?P<", "(?'"} {
			for _, rest, found := strings.Cut(word, opening); found; _, rest, found = strings.Cut(rest, opening) {
				if end := strings.IndexFunc(rest, endsName); end > 0 {
					all["$"+strings.ToLower(rest[:end])] = true
				}
			}
		}
	}
	for d := range syntax.Walk(directives) {
		switch d.Name {
		case "set", "auth_request_set":
			all[strings.ToLower(d.Word(0))] = true
		case "map":
			for _, row := range d.Block {
				groups(row.Name)
			}
		case "server_name", "location", "if", "rewrite":
			for _, word := range d.Args {
				groups(word)
			}
		}
	}
	return all
}
