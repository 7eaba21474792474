package check

import (
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const (
	// maxExcerpted is how far into a file lines are still quoted. No file that people edit is longer.
	maxExcerpted = 16 << 20
	// reach is how many bytes of a line are quoted on each side of a fault. A generated config can be
	// one line of megabytes.
	reach = 120
)

// secretLine matches a line that holds a password's hash or starts a private key.
var secretLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^\s:#]+:(\$(apr1|[0-9a-z]{1,2})\$|\{[A-Z]+\})|-----BEGIN [A-Z ]*PRIVATE KEY`)
})

// An excerpter quotes the source of one target's findings. They come sorted, so it keeps one file.
type excerpter struct {
	fsys   fs.FS
	config *syntax.Config

	file   string
	lines  []string
	secret bool
	// named holds the files that the config uses as passwords or keys.
	named map[string]bool
}

func (e *excerpter) excerpt(f finding.Finding) Finding {
	if f.Line == 0 {
		return Finding{Finding: f}
	}
	if f.File != e.file {
		e.open(f.File)
	}
	if e.secret {
		// A glob that is too wide includes such a file, and a message would quote its first word.
		f.Message, f.Fix = "this file holds passwords or a key, but is read as nginx configuration", "keep it out of every include"
		return Finding{Finding: f}
	}
	previous, _ := e.quote(f.Line-1, 1)
	text, offset := e.quote(f.Line, f.Column)
	return Finding{f, previous, text, offset}
}

// quote gives the part of a line around a column, and where in it that column is.
func (e *excerpter) quote(number, column int) (text string, offset int) {
	if number < 1 || number > len(e.lines) {
		return "", 0
	}
	line := strings.TrimSuffix(e.lines[number-1], "\r")
	at := min(max(column-1, 0), len(line))
	lead, rest := line[:at], line[at:]
	if len(lead) > reach {
		lead = "…" + strings.ToValidUTF8(lead[len(lead)-reach:], "")
	}
	if len(rest) > reach {
		rest = strings.ToValidUTF8(rest[:reach], "") + "…"
	}
	return lead + rest, len(lead)
}

// open reads a file's lines. A file that cannot be read, such as a stock include, has none.
func (e *excerpter) open(file string) {
	e.file, e.lines = file, nil
	if f, err := e.fsys.Open(file); err == nil {
		data, _ := io.ReadAll(io.LimitReader(f, maxExcerpted))
		f.Close()
		e.lines = strings.Split(string(data), "\n")
	}
	if e.named == nil {
		e.named = map[string]bool{}
		e.noteSecrets(e.config.Directives)
	}
	e.secret = e.named[file] || hasSecretName(file) || holdsSecrets(e.lines)
	for i, line := range e.lines {
		if secretLine().MatchString(line) {
			e.lines[i] = ""
		}
	}
}

func (e *excerpter) noteSecrets(directives []*syntax.Directive) {
	for _, d := range directives {
		if len(d.Args) == 1 && namesSecret(d.Name) {
			if file, ok := e.config.Files.Resolve(d.Args[0]); ok {
				e.named[file] = true
			}
		}
		e.noteSecrets(d.Block)
	}
}

func namesSecret(directive string) bool {
	suffixes := []string{"auth_basic_user_file", "ssl_certificate_key", "ssl_password_file", "ssl_session_ticket_key"}
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(directive, suffix) })
}

func hasSecretName(file string) bool {
	name := strings.ToLower(path.Base(file))
	extension := path.Ext(name)
	return extension == ".key" || extension == ".pem" || extension == ".env" || strings.Contains(name, "passwd") && extension != ".conf"
}

// holdsSecrets reports whether a file is a password file or a key, and not a config that quotes one.
func holdsSecrets(lines []string) bool {
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return strings.HasPrefix(line, "-----BEGIN ") || secretLine().MatchString(line) && !strings.Contains(line, " ")
		}
	}
	return false
}
