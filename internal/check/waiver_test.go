package check

import (
	"strings"
	"testing"
)

func TestAWaiverCoversOneRuleAtOneLine(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"at the end of the line", "a;\nb; # ngxproof:ignore r it is public", "it is public"},
		{"above it, among other comments", "# ngxproof:ignore r why\r\n# more\r\nb;", "why"},
		{"with other rules", "#ngxproof:ignore q,r why\nb;", "why"},
		{"in a template's comment", "{{- /* ngxproof:ignore r why */ -}}\nb;", "why"},
		{"not for another rule", "# ngxproof:ignore rr why\nb;", ""},
		{"not from the end of the line before", "a; # ngxproof:ignore r why\nb;", ""},
		{"not across an empty line", "# ngxproof:ignore r why\n\nb;", ""},
		{"not outside a comment", `return 200 "ngxproof:ignore r why";`, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := &file{lines: strings.Split(tt.text, "\n"), hasWaivers: true}
			if got, _ := f.waiver("r", len(f.lines)); got != tt.want {
				t.Errorf("got %q", got)
			}
		})
	}
}
