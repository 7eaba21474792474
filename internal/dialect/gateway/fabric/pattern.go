package fabric

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A spelling is how the text that the matcher compares stands in a request.
type spelling struct {
	// start and end match at the ends of the text, and skip leads to any place where a character starts.
	start, end, skip string
	// oneOf gives a pattern for one byte of a set.
	oneOf func(*pcre.ByteSet) string
	// inPlace says that each character stands for itself, so that a pattern can look at its neighbours.
	inPlace bool
}

var (
	// inHeader is any of the parts between the commas of a header.
	inHeader = spelling{start: `(?<![^,])`, end: `(?![^,])`, oneOf: partByte, inPlace: true}
	// inQuery is the value of a parameter, which is decoded.
	inQuery = spelling{start: `^`, end: `$`, skip: `^(?:[^%]|%` + hexPair + `|` + barePercent + `)*?`, oneOf: encodedByte}

	errUnspellable = errors.New("the regex has no counterpart")
	// regexToken matches one piece of a regex: a bracket, a quantifier, a class, an escape or a character.
	regexToken = compiled(`(?s)\(\?(?:[:=!>]|<[=!]|<\w+>)|\(\??|\{\d+(?:,\d*)?\}|\[\^?(?:\\.|[^\]\\])*\]|\\x[[:xdigit:]]{2}|\\.|.`)
)

const (
	hexPair     = `[0-9A-Fa-f]{2}`
	barePercent = `%(?!` + hexPair + `)`
)

// pattern gives a PCRE that finds what the matcher finds for a condition. Any error but errUnspellable is
// one that the matcher throws.
func (s spelling) pattern(c gateway.Condition) (string, error) {
	if !c.Regex {
		return s.start + s.literal(c.Value) + s.end, nil
	}
	if strings.Contains(c.Value, `\u`) || strings.Contains(c.Value, "[]") || strings.Contains(c.Value, "[^]") || strings.Contains(c.Value, "[:") {
		return "", errUnspellable
	}
	if _, err := pcre.Compile(c.Value, false); err != nil {
		return "", err
	}
	text, caseless := strings.CutPrefix(c.Value, "(?i)")
	var out strings.Builder
	for _, token := range regexToken().FindAllString(text, -1) {
		spelt, ok := s.token(token, caseless)
		if !ok {
			return "", errUnspellable
		}
		out.WriteString(spelt)
	}
	pattern := s.skip + "(?:" + out.String() + ")"
	if _, err := pcre.Compile(pattern, false); err != nil {
		return "", errUnspellable
	}
	return pattern, nil
}

// token spells one piece of a regex, and reports whether it can.
func (s spelling) token(token string, caseless bool) (string, bool) {
	switch {
	case token == "^":
		return s.start, true
	case token == "$":
		return s.end, true
	case token == `\b`, token == `\B`, token == "(?<=", token == "(?<!":
		return token, s.inPlace
	case token == "(", strings.HasPrefix(token, "(?<"):
		return "(?:", true
	case token[0] == '(':
		return token, token != "(?"
	case len(token) == 1 && strings.ContainsAny(token, ")|*+?"), len(token) > 1 && token[0] == '{':
		return token, true
	case token[0] >= utf8.RuneSelf:
		return "(?:" + s.literal(token) + ")", !caseless
	case token[0] == '\\' && len(token) == 2 && pcre.IsWord(token[1]) && !strings.ContainsAny(token[1:], "dDsSwWtnrf"):
		return "", false
	}
	re, err := pcre.Compile(token, caseless)
	if err != nil || utf8.RuneCountInString(token) != len(token) {
		return "", false
	}
	var set pcre.ByteSet
	for b := range 256 {
		if found, _ := re.Match(string([]byte{byte(b)})); found != nil {
			set.Add(byte(b))
		}
	}
	return s.oneOf(&set), true
}

func (s spelling) literal(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		var set pcre.ByteSet
		set.Add(b)
		out.WriteString(s.oneOf(&set))
	}
	return out.String()
}

// firstParameter gives a pattern that captures the value of the first parameter with a name, as it is sent.
func firstParameter(name string) string {
	spelt := inQuery.literal(name)
	return `^(?:(?!` + spelt + `[=&])[^&]*&)*` + spelt + `=([^&]*)`
}

func partByte(set *pcre.ByteSet) string {
	if spelt := class(func(b byte) bool { return set.Has(b) && b != ',' }); spelt != "" {
		return spelt
	}
	return "(?:(?!))"
}

// encodedByte gives a pattern for each way in which a query can spell a byte of a set.
func encodedByte(set *pcre.ByteSet) string {
	var ways []string
	if plain := class(func(b byte) bool { return b != '%' && b != '+' && set.Has(b) || b == '+' && set.Has(' ') }); plain != "" {
		ways = append(ways, plain)
	}
	if set.Has('%') {
		ways = append(ways, barePercent)
	}
	// Escapes are grouped by the second digits that go with a first.
	var seconds []string
	firsts := map[string]uint16{}
	for high := range 16 {
		var lows uint16
		for low := range 16 {
			if set.Has(byte(high<<4 | low)) {
				lows |= 1 << low
			}
		}
		if lows != 0 {
			seconds = appendNew(seconds, hexDigits(lows))
			firsts[hexDigits(lows)] |= 1 << high
		}
	}
	for _, second := range seconds {
		ways = append(ways, "%"+hexDigits(firsts[second])+second)
	}
	return "(?:" + strings.Join(ways, "|") + ")"
}

// hexDigits gives a pattern for the digits whose bits are set, in either case.
func hexDigits(bits uint16) string {
	return class(func(b byte) bool {
		digit := max(strings.IndexByte("0123456789abcdef", b), strings.IndexByte("0123456789ABCDEF", b))
		return digit >= 0 && bits>>digit&1 == 1
	})
}

// class gives a pattern for the bytes that pass a test, or nothing if none does.
func class(has func(byte) bool) string {
	var ranges []string
	var count, last int
	for from := 0; from < 256; from++ {
		if !has(byte(from)) {
			continue
		}
		for last = from; last < 255 && has(byte(last+1)); {
			last++
		}
		if ranges = append(ranges, classByte(from)); last > from {
			ranges = append(ranges, "-"+classByte(last))
		}
		count, from = count+last-from+1, last
	}
	switch {
	case count == 0:
		return ""
	case count == 1 && ' ' <= last && last <= '~' && last != '$':
		return regexp.QuoteMeta(string(rune(last)))
	}
	return "[" + strings.Join(ranges, "") + "]"
}

func classByte(b int) string {
	if pcre.IsWord(byte(b)) {
		return string(rune(b))
	}
	return fmt.Sprintf(`\x%02x`, b)
}
