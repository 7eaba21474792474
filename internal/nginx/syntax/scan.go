package syntax

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An ending is what follows the last word of a directive.
type ending int

const (
	endSemicolon ending = iota
	endOpen
	endClose
	endFile
	// endLine follows a placeholder that has a line to itself.
	endLine
)

// stopsBare marks the bytes that end a bare word or need a closer look. "}", "#" and quotes do not.
var stopsBare = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ';': true, '{': true, '\\': true, '$': true}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// statement reads words into p.words, as ngx_conf_read_token does, and stops in front of their
// ending. It also gives the place of the first word.
func (p *parser) statement() (start source.Pos, end ending) {
	p.words, p.damaged = p.words[:0], false
	for p.skipSpace(); p.i < len(p.text) && !p.stopped; p.skipSpace() {
		c := p.text[p.i]
		switch c {
		case ';':
			return start, endSemicolon
		case '{':
			return start, endOpen
		case '}':
			return start, endClose
		case '#':
			p.comment()
			continue
		}
		switch len(p.words) {
		case 0:
			start = p.pos()
		case maxDirectives:
			p.tooMany()
		}
		if c == '"' || c == '\'' {
			p.quoted(c)
			continue
		}
		p.bare()
		if c == '$' && len(p.words) == 1 && isPlaceholder(p.words[0]) && p.atEndOfLine() {
			return start, endLine
		}
	}
	return start, endFile
}

func (p *parser) skipSpace() {
	text, i := p.text, p.i
	for ; i < len(text) && isSpace(text[i]); i++ {
		if text[i] == '\n' {
			p.line++
			p.lineStart = i + 1
		}
	}
	p.i = i
}

// advance moves to offset end, counting the lines on the way.
func (p *parser) advance(end int) {
	passed := p.text[p.i:end]
	if lines := strings.Count(passed, "\n"); lines > 0 {
		p.line += lines
		p.lineStart = p.i + strings.LastIndexByte(passed, '\n') + 1
	}
	p.i = end
}

// restOfLine gives the text from offset i to the end of its line, but no more than a word can hold.
func (p *parser) restOfLine(i int) string {
	line, _, _ := strings.Cut(p.text[i:min(i+bufferSize, len(p.text))], "\n")
	return line
}

func (p *parser) atEndOfLine() bool {
	rest := strings.TrimLeft(p.text[p.i:], " \t\r")
	return rest == "" || rest[0] == '\n' || rest[0] == '#'
}

func (p *parser) comment() {
	text, _, _ := strings.Cut(p.text[p.i:], "\n")
	if p.overflows(p.i, p.i+len(text)) {
		p.fail(RuleSyntax, p.pos(), "too long parameter: nginx cannot read a comment of 4096 bytes or more", "split it over several lines")
	}
	if len(text) == len(p.text)-p.i && strings.Contains(strings.TrimSpace(text), "\r") {
		p.findings = append(p.findings, finding.Finding{
			Rule: RuleEncoding, Severity: finding.Warning, Pos: p.pos(), Fix: "save the file with LF or CRLF line ends",
			Message: "lines end in a lone carriage return, so for nginx this comment runs to the end of the file",
		})
	}
	p.i += len(text)
}

// overflows reports whether nginx runs out of buffer when it has to keep the bytes from offset
// start while it reads the one at offset last.
func (p *parser) overflows(start, last int) bool {
	return min(last, len(p.text)-1)-start >= bufferSize
}

// wordOverflows is overflows for a word whose delimiter is at offset end. If that is white space,
// nginx reads one more byte before it lets the word go.
func (p *parser) wordOverflows(start, end int) bool {
	if end-start < bufferSize-1 {
		return false
	}
	if end < len(p.text) && isSpace(p.text[end]) {
		end++
	}
	return p.overflows(start, end)
}

func (p *parser) bare() {
	start := p.i
	end, escaped := p.bareEnd(start)
	if p.recovering {
		end, escaped = p.joinBraces(end, escaped)
	}
	word := p.text[start:end]
	if p.hasERB {
		p.checkERB(word)
	}
	if p.wordOverflows(start, end) {
		p.tooLong(p.pos(), 0)
	}
	if escaped {
		word = unescape(word)
		p.advance(end)
	}
	p.i = end
	p.words = append(p.words, word)
}

// bareEnd gives the offset at which a bare word ends, and whether it holds a backslash.
func (p *parser) bareEnd(i int) (end int, escaped bool) {
	text := p.text
	for i < len(text) {
		switch c := text[i]; {
		case !stopsBare[c]:
			i++
		case c == '\\':
			i, escaped = i+2, true
		case c == '$':
			for i++; i < len(text) && text[i] == '{'; {
				i++
			}
		default:
			return i, escaped
		}
	}
	return len(text), escaped
}

func (p *parser) quoted(quote byte) {
	text, start := p.text, p.i+1
	end, escaped := start, false
	for ; end < len(text) && text[end] != quote; end++ {
		if text[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if end >= len(text) || end+1 < len(text) && !mayFollowQuote(text[end+1]) {
		p.badQuote(quote, min(end, len(text)))
		return
	}
	if p.overflows(start, end) {
		p.tooLong(p.pos(), quote)
	} else if p.wordOverflows(start, end+1) {
		p.tooLong(p.pos(), 0)
	}
	word := text[start:end]
	if escaped {
		word = unescape(word)
	}
	p.words = append(p.words, word)
	p.advance(end + 1)
}

func mayFollowQuote(c byte) bool { return isSpace(c) || c == ';' || c == '{' || c == ')' }

// unescape resolves the six escapes that nginx knows. Any other backslash stays, for regexes.
func unescape(word string) string {
	if !hasEscape(word) {
		return word
	}
	out := make([]byte, 0, len(word))
	for i := 0; i < len(word); i++ {
		c := word[i]
		if c == '\\' && i+1 < len(word) {
			if k := strings.IndexByte(escapeLetters, word[i+1]); k >= 0 {
				c = escapedBytes[k]
				i++
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// After a backslash, each of escapeLetters stands for the byte at the same place in escapedBytes.
const (
	escapeLetters = `"'\trn`
	escapedBytes  = "\"'\\\t\r\n"
)

func hasEscape(word string) bool {
	for i := 1; i < len(word); i++ {
		if word[i-1] == '\\' && strings.IndexByte(escapeLetters, word[i]) >= 0 {
			return true
		}
	}
	return false
}

// isPlaceholder reports whether word is ${NAME} or $NAME in capitals, as envsubst fills in.
func isPlaceholder(word string) bool {
	name, ok := strings.CutPrefix(word, "${")
	if ok {
		name, ok = strings.CutSuffix(name, "}")
	} else {
		name, ok = strings.CutPrefix(word, "$")
	}
	return ok && name != "" && name[0] > '9' && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}
