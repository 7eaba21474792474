package sed

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// ErrUnsupported is the answer for a script that this package does not know, or that sed would refuse.
var ErrUnsupported = errors.New("the sed script is not supported")

// Parse reads a script. extended is the option -E.
func Parse(script string, extended bool) (*Script, error) {
	p := parser{rest: script, extended: extended}
	s := new(Script)
	for p.skip(" \t\n;"); p.rest != ""; p.skip(" \t\n;") {
		c, ok := p.command()
		if !ok {
			return nil, ErrUnsupported
		}
		s.commands = append(s.commands, c)
	}
	return s, nil
}

type parser struct {
	rest     string
	extended bool
}

func (p *parser) skip(set string) string {
	rest := strings.TrimLeft(p.rest, set)
	skipped := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return skipped
}

func (p *parser) take() (c byte) {
	if p.rest != "" {
		c, p.rest = p.rest[0], p.rest[1:]
	}
	return c
}

func (p *parser) command() (c command, ok bool) {
	if !p.address(&c) {
		return c, false
	}
	p.skip(" ")
	switch c.verb = p.take(); c.verb {
	case 's':
		ok = p.substitution(&c)
	case 'd':
		ok = true
	case 'a', 'i', 'c':
		c.text = p.addedText()
		return c, c.text != ""
	}
	p.skip(" \t")
	return c, ok && (p.rest == "" || p.rest[0] == ';' || p.rest[0] == '\n')
}

func (p *parser) address(c *command) bool {
	if digits := p.skip("0123456789"); digits != "" {
		var err error
		c.line, err = strconv.Atoi(digits)
		return err == nil && c.line > 0
	}
	switch p.rest[0] {
	case '$':
		p.take()
		c.last = true
	case '\\':
		p.take()
		fallthrough
	case '/':
		written, ok := p.until(p.take())
		c.looksFor, c.address = written, p.compile(written, "")
		return ok && c.address != nil
	}
	return true
}

// until reads up to a delimiter. An escaped one stands for itself.
func (p *parser) until(delimiter byte) (string, bool) {
	var out []byte
	for p.rest != "" && delimiter != '\\' && delimiter != '\n' {
		c := p.take()
		switch c {
		case delimiter:
			return string(out), true
		case '\n':
			return "", false
		case '\\':
			if c = p.take(); c != delimiter || c == '&' {
				out = append(out, '\\')
			} else if strings.IndexByte(`|.*+?[](){}^$`, c) >= 0 && p.extended {
				return "", false // The two seds differ on whether it is then special.
			}
		}
		out = append(out, c)
	}
	return "", false
}

func (p *parser) substitution(c *command) bool {
	delimiter := p.take()
	written, ok := p.until(delimiter)
	replacement, closed := p.until(delimiter)
	flags, mode := p.skip("gIi"), ""
	if strings.ContainsAny(flags, "Ii") {
		mode = "(?i)"
	}
	c.looksFor += written
	c.pattern, c.global = p.compile(written, mode), strings.Contains(flags, "g")
	if !ok || !closed || c.pattern == nil {
		return false
	}
	c.text, ok = template(replacement, c.pattern.NumSubexp())
	return ok
}

// template rewrites a replacement for the regexp package.
func template(replacement string, groups int) (string, bool) {
	var out strings.Builder
	for p := (parser{rest: replacement}); p.rest != ""; {
		c := p.take()
		escaped := c == '\\'
		if escaped {
			c = p.take()
		}
		switch {
		case c == '&' && !escaped:
			out.WriteString("${0}")
		case c == '$':
			out.WriteString("$$")
		case escaped && '0' <= c && c <= '9':
			if int(c-'0') > groups {
				return "", false
			}
			out.WriteString("${" + string(c) + "}")
		case escaped && isLetter(c) && unescape(c) == c:
			return "", false
		case escaped:
			out.WriteByte(unescape(c))
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), true
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func unescape(c byte) byte {
	if i := strings.IndexByte("ntr", c); i >= 0 {
		return "\n\t\r"[i]
	}
	return c
}

// addedText reads what follows "a", "i" or "c".
func (p *parser) addedText() string {
	p.skip(" \t")
	p.rest = strings.TrimPrefix(strings.TrimPrefix(p.rest, `\`), "\n")
	var out []byte
	for p.rest != "" && p.rest[0] != '\n' {
		c := p.take()
		if c == '\\' && p.rest != "" {
			c = unescape(p.take())
		}
		out = append(out, c)
	}
	return string(out)
}

// compile gives nil for an expression that the regexp package cannot match as sed does.
func (p *parser) compile(written, mode string) *regexp.Regexp {
	t := translator{parser: parser{rest: written, extended: p.extended}, atStart: true}
	for t.rest != "" {
		if !t.item() {
			return nil
		}
	}
	re, err := regexp.Compile("(?s)" + mode + t.out.String())
	if err != nil || written == "" {
		return nil
	}
	re.Longest()
	return re
}

// A translator rewrites a POSIX regular expression for the regexp package.
type translator struct {
	parser
	out strings.Builder
	// atStart says that a branch starts here, where "*" is plain and "^" an anchor.
	atStart bool
}

func (t *translator) item() bool {
	c := t.take()
	escaped := c == '\\'
	if escaped {
		c = t.take()
	}
	text, operator := string([]byte{c}), false
	switch {
	case strings.IndexByte("(){}|+?", c) >= 0:
		operator = escaped != t.extended
	case escaped && (isLetter(c) || '0' <= c && c <= '9' || strings.IndexByte("<>`'\x00", c) >= 0):
		t.out.WriteString(`\` + text)
		t.atStart = false
		return strings.IndexByte("sSwWbBntr", c) >= 0
	case escaped:
	case c == '[':
		return t.bracket()
	case c == '.', c == '*':
		operator = c == '.' || !t.atStart
	case c == '^':
		operator = t.extended || t.atStart
	case c == '$':
		operator = t.extended || t.rest == "" || strings.HasPrefix(t.rest, `\)`) || strings.HasPrefix(t.rest, `\|`)
	}
	if !operator {
		text = regexp.QuoteMeta(text)
	} else if c == '?' && strings.ContainsAny(t.out.String()[max(0, t.out.Len()-1):], "(*+?}") || c == '{' && !strings.ContainsAny(t.rest[:min(1, len(t.rest))], "0123456789") {
		return false // To the regexp package these mean something else.
	}
	t.out.WriteString(text)
	t.atStart = operator && strings.IndexByte("(|^", c) >= 0
	return true
}

// bracket copies a bracket expression, in which a backslash is plain but before n, t and r.
func (t *translator) bracket() bool {
	t.atStart = false
	t.out.WriteByte('[')
	if strings.HasPrefix(t.rest, "^") {
		t.out.WriteByte(t.take())
	}
	for first := true; t.rest != ""; first = false {
		if class, rest, ok := strings.Cut(t.rest, ":]"); ok && strings.HasPrefix(class, "[:") {
			t.out.WriteString(class + ":]")
			t.rest = rest
			continue
		}
		c := t.take()
		switch {
		case c == ']' && !first:
			t.out.WriteByte(c)
			return true
		case c == '[' && (strings.HasPrefix(t.rest, ".") || strings.HasPrefix(t.rest, "=")):
			return false
		case c == '\\' && t.rest != "" && unescape(t.rest[0]) != t.rest[0]:
			c = unescape(t.take())
		case c == '\\', c == '[', c == ']':
			t.out.WriteByte('\\')
		}
		t.out.WriteByte(c)
	}
	return false
}
