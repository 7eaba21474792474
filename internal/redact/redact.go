// Package redact keeps secret values out of output.
//
// No stage means to print one. But a Secret can fill a placeholder of a config, and from there reach a
// message or a request's outcome, so all text passes through here on its way out.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Hidden stands in for a secret value.
const Hidden = "(hidden)"

// minLength is that of the shortest value that is looked for. One such as "1" or "on" is part of most
// texts, and the places where it went missing would give it away.
const minLength = 4

// Values are secret strings.
type Values []string

// A Func gives a text with every secret value in it hidden.
type Func func(string) string

// Func gives the function that hides the values, and each line of those that have several.
func (v Values) Func() Func {
	var parts []string
	for _, value := range v {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minLength {
				parts = append(parts, line)
			}
		}
	}
	// Of two that start alike, the longer has to be tried first.
	slices.SortFunc(parts, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, part := range slices.Compact(parts) {
		pairs = append(pairs, part, Hidden)
	}
	if pairs == nil {
		return func(text string) string { return text }
	}
	return strings.NewReplacer(pairs...).Replace
}
