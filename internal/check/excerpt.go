package check

import (
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/redact"
	"github.com/ngxproof/ngxproof/internal/render/helm"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/target"
)

const (
	// maxExcerpted is how far into a file lines are still quoted. No file that people edit is longer.
	maxExcerpted = 16 << 20
	// reach is how many bytes of a line are quoted on each side of a fault. A generated config can be
	// one line of megabytes.
	reach = 120
)

// An excerpter quotes the source of findings.
type excerpter struct {
	fsys    fs.FS
	secrets func() *secretPlaces
	hide    redact.Func

	mu    sync.Mutex
	files map[string]*file
}

// A file is the lines of a source file. One that cannot be read has none.
type file struct {
	lines      []string
	hasWaivers bool
	// secret marks a file of passwords or a key, and hidden the lines of any other that may hold one.
	secret bool
	hidden map[int]bool
}

func newExcerpter(fsys fs.FS, targets []*target.Target, hide redact.Func) *excerpter {
	return &excerpter{fsys: fsys, hide: hide, files: map[string]*file{}, secrets: sync.OnceValue(func() *secretPlaces { return findSecretPlaces(targets) })}
}

func (e *excerpter) excerpt(f finding.Finding) Finding {
	if f.Line == 0 {
		return Finding{Finding: f}
	}
	source := e.open(f.File)
	if source.secret && e.secrets().included[f.File] && !isOfSecrets(f.Rule) {
		// A glob that is too wide includes such a file, and a message would quote its first word.
		f.Message, f.Fix = "this file holds passwords or a key, but is read as nginx configuration", "keep it out of every include"
	}
	if source.secret || isOfSecrets(f.Rule) {
		return Finding{Finding: f}
	}
	previous, _ := e.quote(source, f.Line-1, 1)
	text, offset := e.quote(source, f.Line, f.Column)
	if e.secrets().values[f.File] {
		previous, text = "", keyAlone(text, f.Rule)
		offset = min(offset, len(text))
	}
	return Finding{Finding: f, Previous: previous, Text: text, Offset: offset}
}

// keyAlone cuts the value from a line of a values file, where the render cannot have shown whether it is
// a secret: there was none, or nothing reads the key.
func keyAlone(line, rule string) string {
	if !slices.Contains([]string{kube.RuleYAML, kube.RuleDuplicateKey, job.RuleFailed, helm.RuleUnread, helm.RuleSchema}, rule) {
		return line
	}
	return line[:strings.IndexByte(line, ':')+1]
}

// quote gives the part of a line around a column, and where in it that column is.
func (e *excerpter) quote(source *file, number, column int) (text string, offset int) {
	if number < 1 || number > len(source.lines) || source.hidden[number] {
		return "", 0
	}
	line := strings.TrimSuffix(source.lines[number-1], "\r")
	at := min(max(column-1, 0), len(line))
	// A secret that the cut would halve is still seen whole.
	if near := line[max(at-maxSecret, 0):min(at+maxSecret, len(line))]; e.hide(near) != near || holdsCredential(near) {
		return "", 0
	}
	lead, rest := line[:at], line[at:]
	if len(lead) > reach {
		lead = "…" + strings.ToValidUTF8(lead[len(lead)-reach:], "")
	}
	if len(rest) > reach {
		rest = strings.ToValidUTF8(rest[:reach], "") + "…"
	}
	return lead + rest, len(lead)
}

// maxSecret is longer than a line of any secret value, such as a key in base64.
const maxSecret = 16 << 10

func holdsCredential(line string) bool {
	return secretLine().MatchString(line) || len(credential.Scan(line)) > 0
}

func (e *excerpter) open(name string) *file {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.files[name] == nil {
		e.files[name] = e.read(name)
	}
	return e.files[name]
}

func (e *excerpter) read(name string) *file {
	f, err := e.fsys.Open(name)
	if err != nil {
		return &file{}
	}
	defer f.Close()
	data, _ := io.ReadAll(transform.NewReader(io.LimitReader(f, maxExcerpted), unicode.BOMOverride(transform.Nop)))
	text := string(data)
	lines := strings.Split(text, "\n")
	return &file{
		lines: lines, hasWaivers: strings.Contains(text, waiverMark),
		secret: e.secrets().files[name] || hasSecretName(name) || holdsSecrets(lines), hidden: e.secrets().hiddenLines(name, lines),
	}
}
