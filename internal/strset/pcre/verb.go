package pcre

import (
	"strings"
	"unicode/utf8"
)

// maxCallout is the highest number that a callout can have.
const maxCallout = 255

// leadingOptions consumes the settings, such as (*UTF), that may start a pattern.
func (p *parser) leadingOptions() {
	for p.at("(*") {
		option, _, closed := strings.Cut(p.rest()[len("(*"):], ")")
		if !closed {
			return
		}
		name := option
		if limit, number, _ := strings.Cut(option, "="); number != "" && strings.Trim(number, "0123456789") == "" {
			name = limit + "="
		}
		switch name {
		case "LF", "BSR_UNICODE", "NO_JIT", "NO_AUTO_POSSESS", "NO_DOTSTAR_ANCHOR", "NO_START_OPT":
		case "UTF", "UTF8":
			p.utf = true
			p.giveUp("(*" + option + ")")
		case "UCP", "CR", "CRLF", "ANY", "ANYCRLF", "NUL", "BSR_ANYCRLF", "NOTEMPTY", "NOTEMPTY_ATSTART",
			"LIMIT_HEAP=", "LIMIT_MATCH=", "LIMIT_DEPTH=", "LIMIT_RECURSION=":
			p.giveUp("(*" + option + ")")
		default:
			return
		}
		p.pos += len("(*") + len(option) + len(")")
		if p.utf && !utf8.ValidString(p.src) {
			p.fail("the pattern is not valid UTF-8")
		}
	}
}

// verb parses what follows "(*".
func (p *parser) verb() item {
	name := p.take(IsWord)
	if name != "" && isLower(name[0]) && p.accept(":") {
		return p.spelledGroup(name)
	}
	argument := ""
	if p.accept(":") {
		argument = p.until(")", "(*VERB) not recognized or malformed")
	} else {
		p.expect(")", "(*VERB) not recognized or malformed")
	}
	switch name {
	case "F", "FAIL":
		return item{expr: look(exprAhead, empty(), true)}
	case "ACCEPT":
		return item{p.giveUp("(*ACCEPT)"), bracketed}
	case "", "MARK":
		if argument == "" {
			p.fail("(*MARK) must have an argument")
		}
	case "COMMIT", "PRUNE", "SKIP", "THEN":
	default:
		p.fail("(*VERB) not recognized or malformed")
	}
	return item{expr: p.giveUp("backtracking verb")}
}

// spelledGroup parses the rest of a group whose kind is a word, such as (*atomic:...).
func (p *parser) spelledGroup(name string) item {
	switch name {
	case "atomic":
		return item{atomic(p.plain(p.flags).expr), bracketed}
	case "pla", "positive_lookahead":
		return p.lookahead(false)
	case "nla", "negative_lookahead":
		return p.lookahead(true)
	case "plb", "positive_lookbehind":
		return p.lookbehind(false)
	case "nlb", "negative_lookbehind":
		return p.lookbehind(true)
	case "napla", "non_atomic_positive_lookahead":
		p.giveUp("non-atomic assertion")
		return p.lookahead(false)
	case "naplb", "non_atomic_positive_lookbehind":
		p.giveUp("non-atomic assertion")
		return p.lookbehind(false)
	case "sr", "script_run", "asr", "atomic_script_run":
		p.giveUp("script run")
	default:
		p.fail("(*alpha_assertion) not recognized")
	}
	return p.plain(p.flags)
}

// callout parses what follows "(?C". nginx sets no callout function, so it does nothing.
func (p *parser) callout() item {
	if delimiter := p.peek(); strings.IndexByte("`'\"^%#${", delimiter) >= 0 {
		p.pos++
		closing := strings.Replace(string(rune(delimiter)), "{", "}", 1)
		for doubled := true; doubled; doubled = p.accept(closing) {
			p.until(closing, "missing terminating delimiter for callout with string argument")
		}
	} else if decimal(p.take(isDigit)) > maxCallout {
		p.fail("number after (?C is greater than 255")
	}
	p.expect(")", "closing parenthesis for (?C expected")
	return item{expr: empty()}
}
