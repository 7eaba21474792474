package catalog

import (
	"slices"
	"strconv"
	"strings"
)

// A Kind is a kind of argument.
type Kind uint8

// The kinds. Those from Number on have a numeric value, which Parse gives.
const (
	Keyword  Kind = iota // Only the Word of its Value.
	Text                 // Any text, taken as it is.
	Template             // Text in which nginx expands variables.
	Target               // "$name", a variable that the directive defines.
	MIMEType             // A content type, or "*".
	Number               // Decimal digits.
	Size                 // Bytes, with "k" or "m".
	Offset               // Bytes, with "k", "m" or "g".
	Msec                 // A time in milliseconds, with units from "w" to "ms".
	Sec                  // A time in seconds, with units from "y" to "s".
)

// A Value is one form that an argument can have: a keyword, a kind of value, or both, as in "burst=5".
type Value struct {
	// Word is the keyword, or the text before the value.
	Word string
	Kind Kind
	// Min and Max bound a numeric value.
	Min, Max int64
	// Since is the first release that takes this form.
	Since Version
}

// A slot is the forms that one argument can have. The slot that repeats takes up any number of arguments.
type slot struct {
	values  []Value
	repeats bool
}

// Values gives the forms that argument i of n can have. It is empty if they are not recorded.
func (d *Directive) Values(i, n int) []Value {
	if len(d.slots) == 0 {
		return nil
	}
	last := len(d.slots) - 1
	if r := slices.IndexFunc(d.slots, func(s slot) bool { return s.repeats }); r >= 0 && i >= r {
		return d.slots[max(r, last-(n-1-i))].values
	}
	return d.slots[min(i, last)].values
}

// Match finds the first form that args[i] has, in any release, and gives what follows its Word.
func (d *Directive) Match(args []string, i int) (v Value, rest string, ok bool) {
	for _, v := range d.Values(i, len(args)) {
		if v.Kind == Keyword {
			if args[i] == v.Word || d.caseless && len(args[i]) == len(v.Word) && strings.EqualFold(args[i], v.Word) {
				return v, "", true
			}
		} else if rest, ok := strings.CutPrefix(args[i], v.Word); ok && v.admits(rest) {
			return v, rest, true
		}
	}
	return Value{}, "", false
}

func (v Value) admits(s string) bool {
	if v.Kind < Number {
		return true
	}
	n, ok := v.Kind.Parse(s)
	return ok && v.Min <= n && n <= v.Max
}

// Canonical gives one spelling to arguments that mean the same: "60s" for "60" and "1m", "1m" for
// "1024k", keywords in their usual case, sets sorted. Arguments that differ in meaning never share one.
func (d *Directive) Canonical(args []string) string {
	words := make([]string, len(args))
	for i := range args {
		words[i] = d.canonicalArg(args, i)
	}
	if d.Unordered {
		slices.Sort(words)
		words = slices.Compact(words)
	}
	if first := len(d.slots) - 1; d.params && first < len(words) {
		slices.SortStableFunc(words[first:], func(a, b string) int { return strings.Compare(paramKey(a), paramKey(b)) })
	}
	if len(d.slots) > 0 && d.slots[0].values[0].Kind == MIMEType {
		words = d.canonicalTypes(words)
	}
	return strings.Join(words, " ")
}

// paramKey names what a parameter sets. Of two that set the same, as "delay=5" and "nodelay" do,
// the last wins, so they must keep their order.
func paramKey(param string) string {
	key, _, _ := strings.Cut(param, "=")
	if key == "drain" {
		return "down"
	}
	return strings.TrimPrefix(key, "no")
}

func (d *Directive) canonicalArg(args []string, i int) string {
	word := args[i]
	switch v, rest, ok := d.Match(args, i); {
	case !ok:
	case v.Kind == Keyword:
		word = v.Word
	case v.Kind == MIMEType:
		word = LowerASCII(word)
	case v.Kind >= Number:
		n, _ := v.Kind.Parse(rest)
		word = v.Word + v.Kind.Format(n)
	}
	if word == "" || strings.ContainsAny(word, " \t\r\n\"") {
		return strconv.Quote(word)
	}
	return word
}

// canonicalTypes shortens a list of content types, to which nginx always adds the first of the default.
func (d *Directive) canonicalTypes(types []string) []string {
	if slices.Contains(types, "*") {
		return []string{"*"}
	}
	if len(types) < 2 {
		return types
	}
	return slices.DeleteFunc(types, func(t string) bool { return t == d.defaults[0].args[0] })
}

// LowerASCII lowers the case as nginx does, leaving bytes outside ASCII alone.
func LowerASCII(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return s
	}
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}
