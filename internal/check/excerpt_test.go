package check

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/redact"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestAnExcerptIsShortAndHoldsNoSecret(t *testing.T) {
	long := strings.Repeat("a;", 5*reach)
	for _, tt := range []struct {
		name, file, content string
		column              int
		previous, fromFault string
	}{
		{"CRLF is not quoted", "a.conf", "one;\r\n  two;\r\n", 3, "one;", "two;"},
		{"a long line is cut around the fault", "a.conf", "\n" + long + "b" + long, len(long) + 1, "", "b" + long[:reach-1] + "…"},
		{"a column past the end is the end", "a.conf", "one;\ntwo;", 99, "one;", ""},
		{"a hash in a config is left out", "a.conf", "one;\nann:$apr1$salt$secret\n", 1, "one;", ""},
		{"a password file is known by its name", ".htpasswd", "ann:secret\nbob:secret\n", 1, "", ""},
		{"a password file is known by its hashes", "users", "# team\nann:{SHA}secret\n", 1, "", ""},
		{"a key is known by its first line", "tls", "-----BEGIN EC PRIVATE KEY-----\nsecret\n", 1, "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			e := newExcerpter(fstest.MapFS{tt.file: {Data: []byte(tt.content)}}, nil, redact.Values{}.Func())
			got := e.excerpt(finding.Finding{Pos: source.Pos{File: tt.file, Line: 2, Column: tt.column}})
			if got.Previous != tt.previous || got.Text[got.Offset:] != tt.fromFault || len(got.Text) > 3*reach || strings.Contains(got.Text, "secret") {
				t.Errorf("got %q, then %q at %d", got.Previous, got.Text, got.Offset)
			}
		})
	}
}
