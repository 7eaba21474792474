package fabric

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The matcher parses the query and writes it anew for the internal location: it escapes most punctuation, gives
// a bare name "=", and puts the values of a repeated name side by side. nginx has no loop to do that with.
const (
	// maxEscapes is how many characters of a query the prediction can escape. Each takes a map.
	maxEscapes = 8
	// escaped are the characters that it can escape.
	escaped = `+/:,;@?$[]`
	// kept matches a character or an escape that the matcher leaves as it is.
	kept = `[\w.~!*'()-]|%(?:[01][0-9A-F]|2[02-6BCF]|3[A-F]|40|5[B-E]|60|7[BCDF]|(?:C[2-F]|D[0-9A-F]|E[1-9ABCEF]%[89AB][0-9A-F])%[89AB][0-9A-F])`
)

// requery gives what leaves in $args the query as the matcher hands it on, and marks those that it cannot write.
func (t *translator) requery(at source.Pos) block {
	const result, changes, odd = "$query_of_matcher", "$query_may_change", "$query_is_odd"
	const reason = "the controller's matcher writes the query anew, in too many ways to follow"
	if t.once(result) {
		pair := `(?!\d+=)(?:` + kept + `)+=(?:` + kept + `)*`
		t.http = slices.Concat(t.http, requeryMaps(t.gw.Pos, result), oddQueryMaps(t.gw.Pos, odd),
			block{lookup(t.gw.Pos, "$args", changes, "", "0", "~^"+pair+"(?:&"+pair+")?$", "0", "default", "1")})
	}
	return block{
		edge.If(at, []string{odd}, edge.Rare(at, reason)),
		edge.If(at, []string{changes}, edge.Intricate(at, reason), edge.Line(at, "set", "$args", result)),
	}
}

func escapedClass(negation string) string { return "[" + negation + regexp.QuoteMeta(escaped) + "]" }

func requeryMaps(at source.Pos, result string) (b block) {
	var escapes []string
	for _, c := range escaped {
		escapes = append(escapes, string(c), strings.Replace(fmt.Sprintf("%%%02X", c), "%2B", "%20", 1))
	}
	pattern, value := "~^(?<query_text>"+escapedClass("^")+"*)", "$query_text"
	for i := range maxEscapes {
		pattern += fmt.Sprintf("(?<query_char%d>%s?)(?<query_text%[1]d>%[3]s*)", i, escapedClass(""), escapedClass("^"))
		value += fmt.Sprintf("$query_escape%d$query_text%[1]d", i)
		b = append(b, lookup(at, fmt.Sprint("$query_char", i), fmt.Sprint("$query_escape", i), escapes...))
	}
	return append(b,
		lookup(at, "$args", "$query_filled", `~^(?<query_head>(?:[^&=]*=[^&]*&)*[^&=]+)(?<query_tail>&.*|)$`, "$query_head=$query_tail", "default", "$args"),
		lookup(at, "$query_filled", "$query_escaped", pattern, value),
		lookup(at, "$args", result, "~"+escapedClass(""), "$query_escaped", "default", "$query_filled"))
}

func oddQueryMaps(at source.Pos, result string) block {
	character := "(?:" + kept + "|" + escapedClass("") + ")"
	parameter := `(?!\d+(?:[=&]|$))` + character + "+(?:=" + character + "*)?" // JavaScript puts a name that is a number first.
	return block{
		lookup(at, "$args", "$query_repeats", `~(?:^|&)([^&=]+)(?:=[^&]*)?&(?!\1(?:[=&]|$))(?:[^&]*&)+\1(?:[=&]|$)`, "1", "default", "0"),
		lookup(at, "$args", result, "", "0",
			fmt.Sprintf("~^(?:%s*%s){%d}", escapedClass("^"), escapedClass(""), maxEscapes+1), "1",
			`~(?:^|&)[^&=]+&(?:[^&]*&)*[^&=]+(?:&|$)`, "1",
			"~^"+parameter+"(?:&"+parameter+")?$", "0",
			"~^"+parameter+"(?:&"+parameter+")*$", "$query_repeats",
			"default", "1"),
	}
}
