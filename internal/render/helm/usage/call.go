package usage

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template/parse"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
)

// call gives what a function can return, and marks what it reads.
func (s *scope) call(name string, args []set, command *parse.CommandNode) set {
	switch name {
	case "dict":
		return dictOf(args)
	case "list", "tuple":
		items := map[string]set{}
		for i, item := range args {
			items[strconv.Itoa(i)] = item
		}
		return newDict(items)
	case "concat", "rest", "initial", "reverse":
		return listOf(union(args...).field(Any))
	case "default", "coalesce", "required", "ternary", "and", "or", "deepCopy", "mustDeepCopy":
		return union(args...)
	case "not", "empty", "kindIs", "kindOf", "typeIs", "typeOf":
		return unknown
	case "len", "keys":
		union(args...).field(Any)
		return unknown
	case "first", "last", "mustFirst", "mustLast":
		return union(args...).field(Any)
	case "print", "printf":
		return formatted(name, args)
	case "lookup":
		s.record(&s.Lookups, command, nil)
	}
	if len(args) >= 2 {
		return s.callWithSubject(name, args, command)
	}
	return consume(args)
}

// callWithSubject follows the functions that treat their arguments differently.
func (s *scope) callWithSubject(name string, args []set, command *parse.CommandNode) set {
	first, rest, last := args[0], args[1:], args[len(args)-1]
	switch name {
	case "index", "get":
		return indexAll(first, rest)
	case "hasKey":
		first.index(last)
		return unknown
	case "dig":
		return union(indexAll(last, args[:len(args)-2]), args[len(args)-2])
	case "pluck":
		return listOf(union(rest...).index(first))
	case "pick":
		fields := map[string]set{}
		for _, key := range union(rest...).names() {
			fields[key] = first.field(key)
		}
		consume(rest)
		return newDict(fields)
	case "omit", "unset":
		consume(rest)
		return first
	case "append", "mustAppend", "prepend", "mustPrepend":
		return listOf(union(first.field(Any), last))
	case "set":
		rest[0].readWhole()
		return store(first, rest[0].names(), last)
	case "merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite":
		return merge(args, command)
	case "include":
		first.readWhole()
		s.includeAny(first, last)
		return unknown
	case "tpl":
		s.tpl(first, last, command)
		return unknown
	}
	return consume(args)
}

func listOf(items set) set { return newDict(map[string]set{Any: items}) }

func consume(args []set) set {
	union(args...).readWhole()
	return unknown
}

func indexAll(from set, keys []set) set {
	for _, key := range keys {
		from = from.index(key)
	}
	return from
}

func dictOf(args []set) set {
	fields := map[string]set{}
	for pair := range slices.Chunk(args, 2) {
		pair[0].readWhole()
		for _, name := range pair[0].names() {
			fields[name] = union(fields[name], pair[len(pair)-1])
		}
	}
	return newDict(fields)
}

// store follows set. Only in a dict that the template made can the item be found again.
func store(into set, names []string, item set) set {
	for _, t := range into {
		if t.kind != made {
			item.readWhole()
			continue
		}
		for _, name := range names {
			t.dict.fields[name] = union(t.dict.fields[name], item)
		}
	}
	return into
}

// merge changes its first argument. If that has a name, the others may be read through it later.
func merge(args []set, command *parse.CommandNode) set {
	if _, named := gotpl.ChainOf(command.Args[min(1, len(command.Args)-1)]); named {
		consume(args[1:])
	}
	return union(args...)
}

// formatted keeps the known parts of a string, since it may be the name of a template or a key.
func formatted(name string, args []set) set {
	consume(args)
	parts := make([]string, len(args))
	for i, arg := range args {
		if parts[i] = wildcard; len(arg) == 1 && arg[0].kind == text {
			parts[i] = arg[0].text
		}
	}
	result := strings.Join(parts, "")
	if name == "printf" && len(parts) > 0 {
		result, parts = parts[0], parts[1:]
		result = verb().ReplaceAllStringFunc(result, func(verb string) string {
			if len(parts) == 0 || verb == "%%" || strings.Contains(verb, "[") {
				parts = nil
				return wildcard
			}
			part := parts[0]
			if parts = parts[1:]; verb != "%s" && verb != "%v" {
				return wildcard
			}
			return part
		})
	}
	if len(result) > maxName {
		return unknown
	} else if strings.Contains(result, wildcard) {
		return set{{kind: computed, text: result}}
	}
	return set{{kind: text, text: result}}
}

// maxName is longer than the name of any template. A loop can double a string again and again.
const maxName = 1000

var verb = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`) })

// tpl follows every text that could be the one given.
func (s *scope) tpl(given, dot set, command *parse.CommandNode) {
	given.readWhole()
	for _, t := range given {
		if t.kind == value {
			s.record(&s.Tpls, command, t.key)
		}
	}
	for _, t := range dot {
		if s.inlineValues || s.inline && t.kind == value {
			set{t}.readWhole()
		} else if s.inline && t.kind == made {
			slices.DeleteFunc(t.field(Any), func(t thing) bool { return t.kind == top }).readWhole()
		}
	}
	for _, f := range s.texts {
		s.include(f.Name, dot)
	}
}

func (s *scope) record(calls *[]Call, command *parse.CommandNode, key *Key) {
	if at := s.file.At(command.Pos); s.file.Standing == gotpl.Own && !s.called[at] {
		s.called[at], *calls = true, append(*calls, Call{at, key})
	}
}
