package check

import (
	"slices"
	"strings"
)

// waiverMark starts the comment "ngxproof:ignore RULE[,RULE] reason".
const waiverMark = "ngxproof:ignore"

// waiver finds the comment that waives a rule at a line: at the end of that line, or among the lines of
// comments right above it.
func (f *file) waiver(rule string, line int) (reason string, found bool) {
	if !f.hasWaivers || line < 1 || line > len(f.lines) {
		return "", false
	}
	for i := line - 1; i >= 0 && (i == line-1 || isComment(f.lines[i])); i-- {
		before, rest, _ := strings.Cut(f.lines[i], waiverMark)
		words := strings.Fields(strings.TrimRight(rest, " \t\r*/-}"))
		if opensComment(before) && len(words) > 0 && slices.Contains(strings.Split(strings.TrimSuffix(words[0], ":"), ","), rule) {
			return strings.Join(words[1:], " "), true
		}
	}
	return "", false
}

// isComment recognises a whole line of comment, in nginx config, YAML, a Dockerfile or a Helm template.
func isComment(line string) bool {
	line = strings.TrimSpace(line)
	action, isAction := strings.CutPrefix(line, "{{")
	return strings.HasPrefix(line, "#") || isAction && strings.HasPrefix(strings.TrimLeft(action, "- "), "/*")
}

func opensComment(before string) bool {
	before = strings.TrimRight(before, " \t")
	return strings.HasSuffix(before, "#") || strings.HasSuffix(before, "/*")
}
