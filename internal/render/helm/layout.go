package helm

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
)

var (
	// yamlEntry matches the start of a field, an item or a document, and assignment that of a line of an .env or .ini file.
	yamlEntry  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w./"'-]+:(\s|$)|- |---)`) })
	assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.]+ ?=`) })
	// opener matches a key whose value is on the lines below.
	opener = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^( *(?:- +)*)([\w./-]+):\s*([|>][-+]?)?\s*$`) })
	// comment matches the start of one, but not a colour of CSS.
	comment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[;{}])\s*#|\s#\s`) })
	// quoted matches the strings in which # starts no comment.
	quoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"]*("|$)|(^|\s)'[^']*('|$)`) })
)

// judgeLayout gives the mistakes of white space in a document, by line: lines that a trim marker joined, and lines
// that are indented too little.
func (d *document) judgeLayout() map[int][]finding.Finding {
	var previous trace.Line
	findings := map[int][]finding.Finding{}
	for i, line := range d.lines {
		if strings.TrimSpace(line.Text) == "" {
			continue
		}
		for _, note := range line.Notes {
			if note.Kind == trace.Joined {
				findings[i+1] = append(findings[i+1], judgeJoint(note)...)
			}
		}
		findings[i+1], previous = append(findings[i+1], judgeIndent(previous, line)...), line
	}
	maps.DeleteFunc(findings, func(_ int, found []finding.Finding) bool { return found == nil })
	return findings
}

func judgeJoint(note trace.Note) []finding.Finding {
	before, after := strings.TrimSpace(note.Before), strings.TrimSpace(note.Text)
	touching := strings.HasSuffix(note.Before, before) && strings.HasPrefix(note.Text, after)
	commented := comment().MatchString(quoted().ReplaceAllString(before, ""))
	isConfig := strings.ContainsAny(after[len(after)-1:], ";{}") || isDirective(after) || yamlEntry().MatchString(after) || assignment().MatchString(after)
	var message string
	switch {
	case strings.HasPrefix(after, "#"):
		return nil
	case commented && isConfig && before != "#":
		message = fmt.Sprintf("a trim marker pulls %s onto the comment above it, so it has no effect", excerpt(after))
	case yamlEntry().MatchString(after) && (touching && yamlEntry().MatchString(before) && !strings.ContainsAny(before[len(before)-1:], "{[,;") && before != "---" ||
		opener().MatchString(before)), touching && assignment().MatchString(before) && assignment().MatchString(after):
		message = fmt.Sprintf("a trim marker joins %s to the end of %s, so they are read as one", excerpt(after), excerpt(before))
	default:
		return nil
	}
	return []finding.Finding{{
		Rule: RuleJoined, Severity: finding.Error, Pos: note.At, Message: message,
		Fix: "keep the line break: drop the - of -}}, or after {{- print with nindent",
	}}
}

// excerpt names a line by its start, since its value may be a secret. Only allow and deny are given whole.
func excerpt(line string) string {
	if !strings.HasPrefix(line, "allow ") && !strings.HasPrefix(line, "deny ") {
		if start := regexp.MustCompile(`^(- )?[^\s=:]*[=:]?`).FindString(line); start != line {
			return fmt.Sprintf("%q", start+" ...")
		}
	}
	return fmt.Sprintf("%q", line)
}

// judgeIndent reports an action that stands right under a key, but whose output is not indented under it.
func judgeIndent(key, line trace.Line) []finding.Finding {
	via := line.Via
	if via == nil || !via.Own || !via.Indents || key.Via == via || via.At.File != key.At.File {
		return nil
	}
	match, distance := opener().FindStringSubmatch(key.Text), via.At.Line-key.At.Line
	if match == nil || distance < 0 || distance > 2 || distance == 2 && !via.Guarded {
		return nil
	}
	needed, text := len(match[1])+1, strings.TrimSpace(line.Text)
	if match[3] == "" && (strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "#")) {
		needed-- // A list may stand level with its key.
	}
	if trace.Indent(line.Text) >= needed {
		return nil
	}
	return []finding.Finding{{
		Rule: RuleIndent, Severity: finding.Error, Pos: via.At, Fix: fmt.Sprintf("use nindent %d", len(match[1])+2),
		Message: fmt.Sprintf("this prints %s with an indent of %d, so it lands outside %s, which stays empty", excerpt(text), trace.Indent(line.Text), match[2]),
	}}
}
