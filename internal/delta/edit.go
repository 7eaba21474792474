package delta

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// editsOf gives the keys of a ConfigMap or a Secret that change in more than comments and layout.
func editsOf(c *diff.Change) []Edit {
	if c.After == nil || c.Renamed() || c.After.Kind() != "ConfigMap" && !c.After.IsSecret() {
		return nil
	}
	var edits []Edit
	for _, f := range c.Under("data") {
		e := Edit{Store: c.After, Key: f.Path.Last(), At: f.At}
		if f.IsText() && f.Before != nil && f.After != nil {
			line, differs := firstEdit(statements(e.Key, f.Before.Value), statements(e.Key, f.After.Value))
			if !differs {
				continue
			}
			if at := f.After.Text().Locate(line, 0); at != (source.Pos{}) {
				e.At = at
			}
		}
		edits = append(edits, e)
	}
	return edits
}

// A statement is a directive of nginx, or a line of any other text that is no comment.
type statement struct {
	text string
	line int
}

func statements(key, text string) []statement {
	var all []statement
	if directives, faults := syntax.Parse(key, []byte(text)); len(faults) == 0 && len(directives) > 0 && !isData(key) {
		return flatten(directives, all)
	}
	for i, line := range strings.Split(text, "\n") {
		if words := strings.TrimSpace(line); words != "" && (words[0] != '#' || isData(key)) {
			all = append(all, statement{strings.TrimRight(line, " \t\r"), i + 1})
		}
	}
	return all
}

// isData reports whether a file is of a type in which "#" starts no comment.
func isData(key string) bool {
	return slices.Contains([]string{".css", ".html", ".js", ".json", ".lua", ".md", ".txt"}, path.Ext(key))
}

func flatten(directives []*syntax.Directive, all []statement) []statement {
	for _, d := range directives {
		all = append(all, statement{strings.Join(append([]string{d.Name, d.Code}, d.Args...), "\x00"), d.Pos.Line})
		if d.HasBlock {
			all = append(flatten(d.Block, all), statement{"}", d.CloseLine})
		}
	}
	return all
}

// firstEdit gives the first line after the change that differs, and reports whether any does.
func firstEdit(was, is []statement) (line int, differs bool) {
	for i, s := range is {
		if line = s.line; i >= len(was) || was[i].text != s.text {
			return line, true
		}
	}
	return line, len(was) != len(is)
}
