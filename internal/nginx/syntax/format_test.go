package syntax

import (
	"slices"
	"strings"
	"testing"
)

func sameDirectives(a, b []*Directive) bool {
	return slices.EqualFunc(a, b, func(a, b *Directive) bool {
		return a.Name == b.Name && slices.Equal(a.Args, b.Args) && a.HasBlock == b.HasBlock && a.Code == b.Code && sameDirectives(a.Block, b.Block)
	})
}

func checkRoundTrip(t *testing.T, directives []*Directive) {
	t.Helper()
	text := Format(directives)
	again, findings := Parse("f", text)
	if !sameDirectives(again, directives) {
		t.Fatalf("%q is read as %q", text, outline(again))
	}
	for _, f := range findings {
		if !strings.HasPrefix(f.Message, "too long parameter") {
			t.Fatalf("%q is refused: %+v", text, f)
		}
	}
}

func TestQuote(t *testing.T) {
	for _, tt := range []struct{ name, arg, want string }{
		{"a plain word stays bare", "http://$host:80/a?b=1", "http://$host:80/a?b=1"},
		{"an empty word is quoted", "", `""`},
		{"a regex keeps its backslashes", `\.php$`, `"\.php$"`},
		{"a backslash that would escape is doubled", `a\n\`, `"a\\n\\"`},
		{"the rarer quote is used", `{"a":"b"}`, `'{"a":"b"}'`},
		{"a word cannot end its directive", "\"';\ninclude x;", `"\"';\ninclude x;"`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Quote(tt.arg); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestFormatIndentsBlocks(t *testing.T) {
	directives, _ := Parse("f", []byte("a{b 'c d';e{}f_by_lua_block{ g() }}"))
	if got, want := string(Format(directives)), "a {\n    b \"c d\";\n    e {}\n    f_by_lua_block { g() }\n}\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryShortWordSurvivesFormat(t *testing.T) {
	words := []string{""}
	for i := 0; len(words[i]) < 4; i++ {
		for _, c := range "\\\"'n\n;{}$# \x00" {
			words = append(words, words[i]+string(c))
		}
	}
	for _, word := range words {
		checkRoundTrip(t, []*Directive{{Name: word, Args: []string{word}, HasBlock: true, Block: []*Directive{{Name: word}}}})
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("a", `b\"; c`, "} include x; a {")
	f.Add("${A}", "<%= a", "-- comment")
	f.Add("\ufeff", "${", `"\`)
	f.Fuzz(func(t *testing.T, name, arg, code string) {
		checkRoundTrip(t, []*Directive{{Name: name, Args: []string{arg, code}}, {Name: arg}, {Name: code, HasBlock: true}})
		text := Format([]*Directive{{Name: "a_by_lua_block", HasBlock: true, Code: code}, {Name: "next"}})
		if got, findings := Parse("f", text); len(got) != 2 || got[1].Name != "next" || len(findings) > 0 {
			t.Fatalf("code escapes its block in %q", text)
		}
	})
}
