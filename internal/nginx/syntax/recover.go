package syntax

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/source"
)

// This file holds what the parser does with text that nginx refuses: it reports nginx's error at
// nginx's line, names the likely cause, and finds the place from which the rest reads as it was meant.

// badQuote handles a string that is never closed, or whose closing quote at offset end runs into
// the next word.
func (p *parser) badQuote(quote byte, end int) {
	if !p.recovering {
		p.stopped = true
		return
	}
	start := p.i + 1
	line := p.restOfLine(start)
	if before, _, _ := strings.Cut(line, string(quote)); strings.Contains(before, "{{") && strings.Contains(line[len(before):], "}}") {
		p.template("{{")
		return
	}
	resume, plausible := endOfOpenString(line)
	// A quote after a space, on a later line, is more likely the start of the next string.
	unclosed := end == len(p.text) || end > start+len(line) && (plausible || p.text[end-1] == ' ')
	fix := fmt.Sprintf(`put a space or ";" after the string, or write a quote inside it as \%c`, quote)
	if unclosed {
		fix = fmt.Sprintf("close the string that starts on line %d with %c", p.sourceLine(p.line), quote)
	}
	switch {
	case p.overflows(start, end):
		p.tooLong(p.pos(), quote)
	case end == len(p.text):
		p.fail(RuleSyntax, p.posOf(end), `unexpected end of file, expecting ";" or "}": a quote is never closed`, fix)
	default:
		p.fail(RuleSyntax, p.posOf(end+1), fmt.Sprintf("unexpected %q after a closing quote", p.text[end+1:end+2]), fix)
	}
	p.damaged = true
	switch {
	case unclosed && plausible:
		end = start + resume
	case unclosed:
		end = start + len(line)
	default:
		// Quotes inside a string come in pairs, so the last one on the line is the one that closes it.
		end += strings.LastIndexByte(p.restOfLine(end), quote)
	}
	p.words = append(p.words, p.text[start:end])
	if !unclosed {
		end++
	}
	p.advance(end)
}

// endOfOpenString finds the ";" or "{" that would end the directive on this line, had its string
// been closed.
func endOfOpenString(line string) (int, bool) {
	if i := strings.LastIndex(line, " #"); i >= 0 && strings.ContainsAny(line[:i], ";{") {
		line = line[:i]
	}
	line = strings.TrimRight(line, " \t\r}")
	if open := strings.LastIndex(line, " { "); open >= 0 && strings.HasSuffix(line, ";") {
		return open + 1, true
	}
	return len(line) - 1, strings.HasSuffix(line, ";") || strings.HasSuffix(line, "{")
}

// posOf gives the position of an offset that lies ahead.
func (p *parser) posOf(offset int) source.Pos {
	ahead := parser{file: p.file, text: p.text, i: p.i, line: p.line, lineStart: p.lineStart}
	ahead.advance(offset)
	return ahead.pos()
}

// tooLong reports a word that does not fit nginx's buffer. quote is the one still open, or 0.
func (p *parser) tooLong(at source.Pos, quote byte) {
	message := "too long parameter: nginx cannot read a word of about 4096 bytes or more"
	if quote != 0 {
		message = fmt.Sprintf(`too long parameter, probably missing terminating "%c" character`, quote)
	}
	p.fail(RuleSyntax, at, message, "close the string or, if it is really this long, build it from several variables")
	p.damaged = true
}

// joinBraces carries a bare word that stops at offset end on through braces such as those of
// \d{4} or \p{L}, where nginx would open a block.
func (p *parser) joinBraces(end int, escaped bool) (int, bool) {
	for reported := false; ; reported = true {
		n := bracedLength(p.text[end:])
		if n == 0 {
			return end, escaped
		}
		if !reported {
			name := p.text[p.i:end]
			if len(p.words) > 0 {
				name = p.words[0]
			}
			message := fmt.Sprintf(`directive %s is cut short: outside quotes, the "{" of %s opens a block`, excerpt(name), excerpt(p.text[end:end+n]))
			p.fail(RuleSyntax, p.posOf(end), message, "put the whole argument in double quotes")
			p.damaged = true
		}
		var more bool
		end, more = p.bareEnd(end + n)
		escaped = escaped || more
	}
}

// bracedLength gives the length of the "{1,3}" or "{Name}" at the start of text, or 0.
func bracedLength(text string) int {
	if !strings.HasPrefix(text, "{") {
		return 0
	}
	i := 1
	for i < len(text) && (isAlphanumeric(text[i]) || text[i] == ',' || text[i] == '_') {
		i++
	}
	if i == 1 || i == len(text) || text[i] != '}' {
		return 0
	}
	return i + 1
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// strayOpen handles a "{" with no directive in front of it.
func (p *parser) strayOpen(at source.Pos, depth int) {
	before := strings.TrimRight(p.text[:p.i-1], " \t\r\n")
	if strings.HasSuffix(before, "{") && p.spareBraces > 0 {
		p.spareBraces--
		p.fail(RuleSyntax, at, `unexpected "{"`, "remove it")
		return
	}
	owner := &Directive{Pos: at, End: at}
	fix := "put the name of the block in front of it"
	if n := len(p.open); n > 0 && strings.HasSuffix(before, ";") && p.open[n-1].End.Line >= at.Line-1 && opensBlock(p.open[n-1].Name) {
		owner = p.open[n-1]
		fix = fmt.Sprintf(`remove the ";" after %s`, excerpt(owner.Name))
		at = owner.End // nginx stops there already: the directive has no opening "{".
	} else {
		p.open = append(p.open, owner)
	}
	p.fail(RuleSyntax, at, `unexpected "{"`, fix)
	owner.HasBlock, owner.Recovered = true, true
	owner.Block = p.block(owner, depth+1)
}

// noteIndent compares the "}" at the given place with the block that it closes.
func (p *parser) noteIndent(block *Directive, at source.Pos) {
	if p.suspect != nil || at.Column == block.Pos.Column || at.Line == block.End.Line {
		return
	}
	if strings.TrimLeft(p.text[p.lineStart:p.i], " \t") == "}" {
		p.suspect = block
	}
}

func (p *parser) missingBraceHint(innermost *Directive) string {
	block := cmp.Or(p.suspect, innermost)
	return fmt.Sprintf(`add a "}": by the indentation, the %s block on line %d is not closed`, excerpt(block.Name), p.sourceLine(block.Pos.Line))
}

func (p *parser) extraBraceHint() string {
	if p.suspect == nil {
		return `remove it, or add the "{" that it should close`
	}
	return fmt.Sprintf(`remove a "}" or add a "{": by the indentation, the %s block on line %d is closed too early`, excerpt(p.suspect.Name), p.sourceLine(p.suspect.Pos.Line))
}

func (p *parser) missingSemicolon(d *Directive) string {
	return fmt.Sprintf(`end %s on line %d with ";"`, excerpt(d.Name), p.sourceLine(d.Pos.Line))
}

// sourceLine gives the number that a line of the text has where a person would edit it.
func (p *parser) sourceLine(line int) int {
	if p.origin == nil {
		return line
	}
	return p.origin.Locate(line, 0).Line
}

// excerpt quotes the start of a word for a message.
func excerpt(word string) string {
	const longest = 40
	if len(word) > longest {
		word = word[:longest] + "..."
	}
	return fmt.Sprintf("%q", word)
}

// atTemplateTag reports a Go or Jinja tag that starts at the next byte, which is a "{".
func (p *parser) atTemplateTag() bool {
	if !strings.HasPrefix(p.text[p.i:], "{{") && !strings.HasPrefix(p.text[p.i:], "{%") {
		return false
	}
	line := p.restOfLine(p.i)
	if line[1] == '{' && !strings.Contains(line, "}}") && !strings.HasPrefix(line, "{{-") && !strings.HasPrefix(line, "{{/*") {
		return false
	}
	p.template(line[:2])
	return true
}

// checkERB reports a bare word that starts an ERB or EJS tag, which nginx would take for arguments.
func (p *parser) checkERB(word string) {
	if strings.Contains(word, "<%=") || len(p.words) == 0 && strings.HasPrefix(word, "<%") {
		p.template("<%")
	}
}

// template ends the file with one error, in place of the many that its tags would cause.
func (p *parser) template(tag string) {
	p.findings = nil
	p.fail(RuleTemplate, p.pos(), fmt.Sprintf("%q starts a template tag, which nginx cannot read", tag), "render the template, and check the file that it gives")
	p.stopped = true
}
