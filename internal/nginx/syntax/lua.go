package syntax

import (
	"fmt"
	"strings"
)

// isLuaBlock reports whether the block of the named directive holds Lua and not directives.
func isLuaBlock(name string) bool { return strings.HasSuffix(name, "_by_lua_block") }

// luaBlock reads the code of d and its closing brace.
func (p *parser) luaBlock(d *Directive) {
	n, closed := luaLength(p.text[p.i:])
	if !closed {
		d.Recovered = true
		p.fail(RuleBraces, p.posOf(len(p.text)), `unexpected end of file, expecting "}" to end a block of Lua`,
			fmt.Sprintf("close the braces, long strings and comments of %s on line %d", excerpt(d.Name), d.Pos.Line))
		p.stopped = true
		return
	}
	d.Code = p.text[p.i : p.i+n]
	p.advance(p.i + n + 1)
	d.CloseLine = p.line
}

// luaLength gives the offset of the "}" that closes the Lua code at the start of text. Braces in
// strings and comments do not count.
func luaLength(text string) (n int, closed bool) {
	depth := 0
	// Up to these offsets a quote is known to have no partner, which keeps the scan linear.
	lone := map[byte]int{}
	for i := 0; i < len(text); {
		rest, step := text[i:], 1
		switch c := text[i]; {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i, true
		case c == '}':
			depth--
		case c == '[':
			step = max(longBracketLength(rest), 1)
		case strings.HasPrefix(rest, "--"):
			step = 2 + luaCommentLength(rest[2:])
		case (c == '"' || c == '\'') && i >= lone[c]:
			if length, ok := luaStringLength(rest); ok {
				step = length
			} else {
				lone[c] = i + length
			}
		}
		i += step
	}
	return 0, false
}

func luaCommentLength(text string) int {
	if n := longBracketLength(text); n > 0 {
		return n
	}
	line, _, _ := strings.Cut(text, "\n")
	return len(line)
}

// longBracketLength gives the length of the [[...]] or [==[...]==] at the start of text: 0 if there
// is none, and all of text if it is never closed.
func longBracketLength(text string) int {
	if !strings.HasPrefix(text, "[") {
		return 0
	}
	after := strings.TrimLeft(text[1:], "=")
	if !strings.HasPrefix(after, "[") {
		return 0
	}
	level := text[1 : len(text)-len(after)]
	_, rest, _ := strings.Cut(after, "]"+level+"]")
	return len(text) - len(rest)
}

// luaStringLength gives the length of the quoted string at the start of text. If it is not closed
// on its line, it gives the length that was searched.
func luaStringLength(text string) (n int, closed bool) {
	for n = 1; n < len(text) && text[n] != '\n'; n++ {
		switch text[n] {
		case text[0]:
			return n + 1, true
		case '\\':
			n++
		}
	}
	return n, false
}
