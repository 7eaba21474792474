package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/redact"
)

const (
	// maxLines is how many lines of a text's diff are shown. The source has the rest.
	maxLines = 20
	// maxAligned bounds the lines that are aligned one by one, which can take quadratic time.
	maxAligned = 2000
	// maxQuoted is how many bytes of a value fit a message.
	maxQuoted = 120
)

// A Shown is a field that is fit for output: it holds no value of a Secret, and no credential.
type Shown struct {
	// Before and After give a text of several lines by its size.
	Before Value `json:"before"`
	After  Value `json:"after"`
	// Lines is the diff of such a text. Each starts with "-" or "+", but for a last one that counts the rest.
	Lines []string `json:"diff,omitempty"`
}

// A Value is one side of a Shown. Its Node is nil where the field is absent.
type Value struct{ Node *kube.Node }

// IsText reports whether the field holds a string of several lines.
func (f Field) IsText() bool { return isText(f.Before) || isText(f.After) }

func isText(n *kube.Node) bool {
	return n.Is(kube.String) && strings.Contains(strings.TrimSpace(n.Value), "\n")
}

// Show makes a field of the change fit for output.
func (c *Change) Show(f Field) Shown {
	m := c.mask()
	m.all = c.After.IsSecret() && !f.Path.In("metadata", "type", "immutable", "apiVersion")
	shown := Shown{Before: Value{m.node(f.Before)}, After: Value{m.node(f.After)}}
	if was, is := f.Before.String(), f.After.String(); f.IsText() && !m.all && utf8.ValidString(was) && utf8.ValidString(is) {
		for _, line := range lineDiff(was, is) {
			shown.Lines = append(shown.Lines, m.line(line))
		}
	}
	return shown
}

func maskOf(objects ...*kube.Object) mask {
	m := mask{whole: map[string]bool{}}
	var values redact.Values
	for _, o := range objects {
		for _, found := range o.Credentials() {
			values = append(values, found.Value)
			m.whole[found.Node.Value] = !isText(found.Node)
		}
	}
	m.hide = values.Func()
	return m
}

// A mask hides what is secret in the values of one object.
type mask struct {
	all bool
	// whole holds the values that are hidden entirely, and hide takes credentials out of the others.
	whole map[string]bool
	hide  redact.Func
}

func (m mask) node(n *kube.Node) *kube.Node {
	if n == nil {
		return nil
	}
	shown := &kube.Node{Key: n.Key, Type: kube.String}
	switch {
	case m.all, m.whole[n.Value] && n.Value != "", credential.RoleOf(n.Key) == credential.Private && credential.Judge(n.Value) != credential.None:
		shown.Value = redact.Hidden
	case !utf8.ValidString(n.Value):
		shown.Value = fmt.Sprintf("(%d bytes)", len(n.Value))
	case isText(n):
		shown.Value = fmt.Sprintf("(%d lines)", len(lines(n.Value)))
	case n.Is(kube.String):
		shown.Value = m.line(n.Value)
	default:
		shown.Type, shown.Value = n.Type, n.Value
		for _, child := range n.Children {
			shown.Children = append(shown.Children, m.node(child))
		}
	}
	return shown
}

// line also hides a credential that is too short to be looked for in other text.
func (m mask) line(text string) string {
	text = m.hide(text)
	for _, found := range credential.Scan(text) {
		if found.Value != "" {
			text = strings.ReplaceAll(text, found.Value, redact.Hidden)
		}
	}
	return text
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(v.Node.Plain()) != nil { // JSON has no infinity.
		return []byte(`"(not a number)"`), nil
	}
	return bytes.TrimSpace(b.Bytes()), nil
}

// String spells the value for a message, on one short line.
func (v Value) String() string {
	if v.Node == nil {
		return "nothing"
	}
	data, _ := v.MarshalJSON() // It never fails.
	text := string(data)
	if len(text) > maxQuoted {
		// A cut inside a word could leave part of a secret that is only hidden when it is printed.
		text = text[:strings.LastIndexAny(text[:maxQuoted], `"`)+1] + "..."
	}
	return text
}

func lines(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		all = append(all, strings.TrimSuffix(line, "\n"))
	}
	return all
}

// firstDifference gives the first line of is that was does not have in that place.
func firstDifference(was, is string) int {
	news := lines(is)
	return max(1, min(sharedStart(lines(was), news)+1, len(news)))
}

func sharedStart(a, b []string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func lineDiff(was, is string) []string {
	a, b := lines(was), lines(is)
	start := sharedStart(a, b)
	for a, b = a[start:], b[start:]; len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1]; {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	edits := []difflib.OpCode{{Tag: 'r', I2: len(a), J2: len(b)}}
	if len(a)+len(b) <= maxAligned {
		edits = difflib.NewMatcher(a, b).GetOpCodes()
	}
	var all []string
	for _, e := range slices.DeleteFunc(edits, func(e difflib.OpCode) bool { return e.Tag == 'e' }) {
		for _, line := range a[e.I1:e.I2] {
			all = append(all, "-"+line)
		}
		for _, line := range b[e.J1:e.J2] {
			all = append(all, "+"+line)
		}
	}
	if len(all) > maxLines+1 {
		all = append(all[:maxLines], fmt.Sprintf(" and %d more lines", len(all)-maxLines))
	}
	return all
}
