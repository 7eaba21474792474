package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Parse reads one file, and does not follow its includes. After a syntax error it reads on, so the
// findings hold every error and the directives are what the author most likely meant.
func Parse(file string, data []byte) ([]*Directive, []finding.Finding) {
	if len(data) > MaxFileSize {
		return nil, []finding.Finding{tooLarge(source.Pos{File: file, Line: 1}, file)}
	}
	text, findings := decode(file, data)
	directives, more := parseText(file, text, 1, nil)
	return directives, append(findings, more...)
}

// parseText reads text that starts on the given line of file. The first pass makes no guesses, so
// a file that nginx can split into directives is always split as nginx does it. If origin is
// not nil, the lines that messages name are those that it gives.
func parseText(file, text string, line int, origin *source.Text) ([]*Directive, []finding.Finding) {
	p := newParser(file, text, line)
	directives := p.block(nil, 0)
	if p.stopped && !p.overLimit {
		p = newParser(file, text, line)
		p.origin = origin
		p.recovering, p.spareBraces = true, strings.Count(text, "{")-strings.Count(text, "}")
		directives = p.block(nil, 0)
	}
	return directives, p.findings
}

type parser struct {
	file, text string
	origin     *source.Text
	// i is the offset of the next byte, which is on line. That line starts at lineStart.
	i, line, lineStart int

	// recovering is set for the second pass over a broken file. The first stops at any error.
	recovering bool
	stopped    bool
	overLimit  bool
	findings   []finding.Finding
	// suspect is the first block whose "}" is not indented as it is: a hint for unbalanced braces.
	suspect *Directive
	// spareBraces is how many more "{" than "}" the file has.
	spareBraces int
	// count is the number of directives so far.
	count int
	// hasERB spares most files a search of every word for "<%".
	hasERB bool

	// words holds the directive being read, and damaged says that it has an error.
	words   []string
	damaged bool
	// open holds the directives of all blocks that are not closed yet, outermost first.
	open []*Directive

	directives slab[Directive]
	args       slab[string]
	blocks     slab[*Directive]
}

func newParser(file, text string, line int) *parser {
	return &parser{file: file, text: text, line: line, hasERB: strings.Contains(text, "<%")}
}

// block reads directives up to the "}" that closes parent or, if that is nil, to the end of the file.
func (p *parser) block(parent *Directive, depth int) []*Directive {
	first := len(p.open)
	for !p.stopped {
		start, end := p.statement()
		at := p.pos()
		var d *Directive
		if len(p.words) > 0 {
			d = p.directive(start, at)
		}
		if p.stopped || p.finish(d, parent, end, depth) {
			break
		}
	}
	block := p.blocks.clone(p.open[first:])
	p.open = p.open[:first]
	return block
}

func (p *parser) directive(start, end source.Pos) *Directive {
	d := &p.directives.take(1)[0]
	d.Name, d.Args = p.words[0], p.args.clone(p.words[1:])
	d.Pos, d.End, d.Recovered = start, end, p.damaged
	p.open = append(p.open, d)
	if p.count++; p.count > maxDirectives {
		p.tooMany()
	}
	return d
}

// finish acts on what ends the directive d, which is nil if no word came before it. It reports
// whether that also ends the block of parent.
func (p *parser) finish(d, parent *Directive, end ending, depth int) bool {
	switch end {
	case endSemicolon:
		if d == nil {
			p.fail(RuleSyntax, p.pos(), `unexpected ";"`, "remove it")
		}
		p.i++
	case endOpen:
		p.openBlock(d, depth)
	case endClose:
		return p.closeBlock(d, parent)
	case endFile:
		p.endOfFile(d, parent)
		return true
	case endLine:
	}
	return false
}

func (p *parser) openBlock(d *Directive, depth int) {
	at := p.pos()
	if p.recovering && p.atTemplateTag() {
		return
	}
	p.i++
	if depth == maxDepth {
		p.fail(RuleLimit, at, tooDeep, "")
		p.stopped = true
		return
	}
	switch {
	case d == nil:
		p.strayOpen(at, depth)
	case isLuaBlock(d.Name):
		d.HasBlock = true
		p.luaBlock(d)
	default:
		d.HasBlock = true
		d.Block = p.block(d, depth+1)
	}
}

func (p *parser) closeBlock(d, parent *Directive) bool {
	at := p.pos()
	p.i++
	switch {
	case d != nil:
		if !d.Recovered {
			p.fail(RuleSyntax, at, `unexpected "}"`, p.missingSemicolon(d))
		}
		d.Recovered = true
	case parent == nil:
		p.fail(RuleBraces, at, `unexpected "}"`, p.extraBraceHint())
	}
	if parent == nil {
		return false
	}
	parent.CloseLine = at.Line
	if p.recovering {
		p.noteIndent(parent, at)
	}
	return true
}

func (p *parser) endOfFile(d, parent *Directive) {
	switch {
	case d != nil && !d.Recovered:
		d.Recovered = true
		p.fail(RuleSyntax, p.pos(), `unexpected end of file, expecting ";" or "}"`, p.missingSemicolon(d))
		if parent != nil {
			p.fail(RuleBraces, p.pos(), `unexpected end of file, expecting "}"`, p.missingBraceHint(parent))
		}
	case d == nil && parent != nil:
		p.fail(RuleBraces, p.pos(), `unexpected end of file, expecting "}"`, p.missingBraceHint(parent))
	default:
		return
	}
	p.stopped = true // One error is enough for all the blocks that are still open.
}

func (p *parser) pos() source.Pos {
	return source.Pos{File: p.file, Line: p.line, Column: p.i - p.lineStart + 1}
}

// fail records an error.
func (p *parser) fail(rule string, at source.Pos, message, fix string) {
	switch {
	case p.stopped:
	case !p.recovering:
		p.stopped = true
	case len(p.findings) >= maxErrors:
		p.findings = append(p.findings, newError(RuleLimit, at, fmt.Sprintf("more than %d syntax errors: the rest of the file was not read", maxErrors), ""))
		p.stopped = true
	default:
		p.findings = append(p.findings, newError(rule, at, message, fix))
	}
}

// tooMany ends a file whose tree would take a hundred times the memory of its text.
func (p *parser) tooMany() {
	message := fmt.Sprintf("the file has more than %d million directives, or words in one, which is the limit", maxDirectives/1_000_000)
	p.findings = append(p.findings, newError(RuleLimit, p.pos(), message, ""))
	p.stopped, p.overLimit = true, true
}

func newError(rule string, at source.Pos, message, fix string) finding.Finding {
	return finding.Finding{Rule: rule, Severity: finding.Error, Message: message, Pos: at, Fix: fix}
}

var tooDeep = fmt.Sprintf("blocks are nested more than %d deep, which is the limit", maxDepth)

func tooLarge(at source.Pos, name string) finding.Finding {
	return newError(RuleLimit, at, fmt.Sprintf("%q is larger than %d MiB, which is the limit for one file", name, MaxFileSize>>20), "")
}

// A slab hands out small slices from larger allocations, which grow with the file.
type slab[T any] struct {
	free []T
	size int
}

func (s *slab[T]) take(n int) []T {
	const smallest, largest = 16, 2048
	if n > len(s.free) {
		s.size = min(max(2*s.size, smallest), largest)
		s.free = make([]T, max(s.size, n))
	}
	taken := s.free[:n]
	s.free = s.free[n:]
	return slices.Clip(taken)
}

func (s *slab[T]) clone(items []T) []T {
	if len(items) == 0 {
		return nil
	}
	taken := s.take(len(items))
	copy(taken, items)
	return taken
}
