package syntax

import (
	"strconv"
	"strings"
)

// Format prints directives as a config file, one to a line. Parse gives the same directives back, but for
// remarks, whatever bytes their names and arguments hold: no word can end its directive or start another.
func Format(directives []*Directive) []byte {
	return appendBlock(nil, directives, 0)
}

func appendBlock(out []byte, directives []*Directive, depth int) []byte {
	indent := strings.Repeat("    ", depth)
	for _, d := range directives {
		out = append(out, indent...)
		if d.Remark != 0 {
			out = append(out, "# "...)
		}
		out = append(out, Quote(d.Name)...)
		for _, arg := range d.Args {
			out = append(append(out, ' '), Quote(arg)...)
		}
		switch {
		case !d.HasBlock:
			out = append(out, ";\n"...)
		case isLuaBlock(d.Name):
			out = append(out, " {"+containedLua(d.Code)+"}\n"...)
		case len(d.Block) == 0:
			out = append(out, " {}\n"...)
		default:
			out = appendBlock(append(out, " {\n"...), d.Block, depth+1)
			out = append(append(out, indent...), "}\n"...)
		}
	}
	return out
}

// containedLua gives code as it is if it stays between a pair of braces, as all parsed code does.
// Anything else becomes a string, which does.
func containedLua(code string) string {
	if n, closed := luaLength(code + "}"); closed && n == len(code) {
		return code
	}
	return strconv.Quote(code)
}

// Quote spells one word so that nginx reads exactly its bytes. It does not hide a "$" from the
// directives that expand variables: nginx has no escape for that.
func Quote(arg string) string {
	if isPlain(arg) {
		return arg
	}
	quote := byte('"')
	if strings.Count(arg, `"`) > strings.Count(arg, `'`) {
		quote = '\''
	}
	// Escapes count against nginx's limit on a word, so there are no more than are needed.
	out := append(make([]byte, 0, len(arg)+2), quote)
	for i := range len(arg) {
		switch c := arg[i]; {
		case c == quote:
			out = append(out, '\\', c)
		case c == '\n':
			out = append(out, `\n`...)
		case c == '\r':
			out = append(out, `\r`...)
		case c == '\\' && (i+1 == len(arg) || strings.IndexByte(escapeLetters+"\r\n", arg[i+1]) >= 0):
			out = append(out, `\\`...)
		default:
			out = append(out, c)
		}
	}
	return string(append(out, quote))
}

// isPlain reports whether a word needs no quotes.
func isPlain(word string) bool {
	for i := range len(word) {
		if c := word[i]; c <= ' ' || c > '~' || strings.IndexByte(`;{}#"'\<`, c) >= 0 {
			return false
		}
	}
	return word != ""
}
