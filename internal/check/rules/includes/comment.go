package includes

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/render/helm"
	"github.com/ngxproof/ngxproof/internal/source"
)

var swallowedByComment = &rule.Rule{
	ID:       "swallowed-by-comment",
	Severity: finding.Error,
	Doc: `A directive has ended up on the line of the comment above it, so nginx never sees it.

A folded YAML scalar (">"), a template's trim marker and a "\n" that nothing expands all join lines. A
directive that is simply commented out is not reported.

Keep the line break: use "|" in YAML, and printf in a shell.`,
	Bad: `server {
    location /debug/ {
        # Not for the public.\ndeny all;
    }
}`,
	Good: `server {
    location /debug/ {
        # Not for the public.
        deny all;
    }
}`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		written := newSources(pass)
		for _, name := range in.Config.Sources {
			data, _ := fs.ReadFile(in.Config.Files.FS, name) // Loading has reported a file that cannot be read.
			n := 0
			for line := range bytes.Lines(data) {
				n++
				if c, ok := readComment(line); ok {
					if at := in.Config.Files.Origin(name, n); !blamesTrimMarker(pass, at) {
						c.report(pass, at, written.line(at.File, at.Line))
					}
				}
			}
		}
	},
}

// blamesTrimMarker reports whether rendering has found the marker that joins lines in the file of a place.
func blamesTrimMarker(pass *rule.Pass, at source.Pos) bool {
	return slices.ContainsFunc(pass.Findings, func(f finding.Finding) bool { return f.Rule == helm.RuleJoined && f.File == at.File })
}

// A comment is prose with a directive after it.
type comment struct{ prose, directive string }

const (
	// maxComment is the longest comment that nginx reads.
	maxComment = 4096
	// maxName is longer than the name of any directive.
	maxName = 64
)

// readComment splits a line that ends in a comment, if that ends in a directive and does not start with one.
func readComment(line []byte) (comment, bool) {
	before, after, _ := bytes.Cut(line, []byte("#"))
	before, after = bytes.TrimSpace(before), bytes.Trim(after, "# \t\r\n")
	if len(after) == 0 || len(after) > maxComment || !bytes.ContainsAny(after, ";{") || !endsStatement(after) || len(before) > 0 && !endsStatement(before) {
		return comment{}, false
	}
	text := string(after)
	statement, _, _ := strings.Cut(text, ";")
	for i := range len(statement) {
		if n := arg.NameLen(statement[i:min(i+maxName, len(statement))]); n > 0 && isStatement(statement[i:i+n], statement[i+n:]) {
			return comment{text[:i], statement[i : i+n]}, i > 0
		}
	}
	return comment{}, false
}

func endsStatement(text []byte) bool { return strings.IndexByte(";{}", text[len(text)-1]) >= 0 }

// isStatement reports whether a name, and the text up to the next semicolon, are a directive.
func isStatement(name, rest string) bool {
	spec, known := catalog.Lookup(name, catalog.Main|catalog.AnyHTTP)
	if !known || rest != "" && rest[0] != ' ' && rest[0] != '\t' {
		return false
	}
	if spec.Block || name == "server" && strings.TrimSpace(rest) == "{" { // An upstream's server has no block.
		return strings.Contains(rest, "{")
	}
	directives, findings := syntax.Parse("", []byte(name+rest+";"))
	return len(findings) == 0 && isDirective(append([]string{name}, directives[0].Args...), catalog.Main|catalog.AnyHTTP)
}

// report reports the comment unless its author wrote it so, in the line of the source that it comes from.
func (c comment) report(pass *rule.Pass, at source.Pos, written string) {
	words := strings.Fields(c.prose)
	_, remark, isComment := strings.Cut(written, "#")
	joined := strings.HasPrefix(written, c.directive) || isComment && strings.HasPrefix(strings.TrimLeft(remark, "# \t"), words[0]) && !strings.Contains(remark, c.directive)
	certain := joined || strings.HasSuffix(c.prose, `\n`)
	// As written, it is an example, unless it touches the end of a sentence.
	if !certain && (len(words) < 3 || !strings.HasSuffix(c.prose, ".")) {
		return
	}
	r := pass.Report(at, "%s is on the line of the comment before it, so nginx takes it for a part of that comment", c.directive).
		Fix("keep the line break after the comment")
	if !certain {
		r.As(finding.Warning)
	}
}
