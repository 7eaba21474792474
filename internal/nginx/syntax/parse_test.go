package syntax

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ngxproof/ngxproof/internal/finding"
)

// outline shows a tree on one line, with "|" between words and Lua code in backquotes.
func outline(directives []*Directive) string {
	var b strings.Builder
	for _, d := range directives {
		b.WriteString(strings.Join(append([]string{d.Name}, d.Args...), "|"))
		switch {
		case d.Code != "":
			b.WriteString("`" + d.Code + "`")
		case d.Name == "types" && len(d.Block) > 50:
			b.WriteString("{...}")
		case d.HasBlock:
			b.WriteString("{" + outline(d.Block) + "}")
		default:
			b.WriteString(";")
		}
	}
	return b.String()
}

// checkFindings wants one finding for each entry, which is "file:line rule" and then a part of the
// message or the fix.
func checkFindings(t *testing.T, got []finding.Finding, want []string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(f finding.Finding, want string) bool {
		text, ok := strings.CutPrefix(want, f.String()+" "+f.Rule)
		return ok && strings.Contains(f.Message+" "+f.Fix, strings.TrimSpace(text))
	}) {
		t.Errorf("findings are\n%+v\nwant\n%q", got, want)
	}
}

func TestParseSplitsWordsAsNginxDoes(t *testing.T) {
	for _, tt := range []struct{ name, text, want string }{
		{"an empty file holds nothing", "", ""},
		{"braces need no space", "a{b c;}d;", "a{b|c;}d;"},
		{"CR is white space", "a\r\nb;\r\n", "a|b;"},
		{"a form feed is not", "a\fb;", "a\fb;"},
		{"a hash starts a comment only before a word", "a b#c #d;\n;", "a|b#c;"},
		{"a closing brace inside a word is a letter", "a b}c;", "a|b}c;"},
		{"a quote inside a word is a letter", `a b"c d'e;`, `a|b"c|d'e;`},
		{"quotes hold anything", "a \"b;{ #\n}'\" '\"';", "a|b;{ #\n}'|\";"},
		{"an empty string is a word", `a "" '';`, "a||;"},
		{"six escapes are resolved, even outside quotes", `a \"\'\\\t\r\n;`, "a|\"'\\\t\r\n;"},
		{"other backslashes stay", `a \.b\ c\;d\{;`, `a|\.b\ c\;d\{;`},
		{"an escaped backslash escapes nothing", `a "b\\" c\\n;`, `a|b\|c\n;`},
		{"the brace of a variable opens no block", "a ${b}c ${{d;", "a|${b}c|${{d;"},
		{"an escaped dollar starts no variable", `a \${}`, `a|\${}`},
		{"a parenthesis after a quote starts a word", `if ($a = "b"){}`, "if|($a|=|b|){}"},
		{"NUL is a letter", "a b\x00c;", "a|b\x00c;"},
		{"a valid file is never second-guessed", "map $a $b{1} c;}", "map|$a|$b{1}|c;}"},
		{"tags in quotes are text", `a "{{ b }} <%= c %>";`, "a|{{ b }} <%= c %>;"},
		{"a placeholder may have a line to itself", "${EXTRA}\na b;", "${EXTRA};a|b;"},
		{"Lua nests braces", "a_by_lua_block { t = {{}} } b;", "a_by_lua_block` t = {{}} `b;"},
		{"Lua strings hide braces", `set_by_lua_block $a {"\"}" '}'}`, "set_by_lua_block|$a`\"\\\"}\" '}'`"},
		{"Lua long brackets hide braces", "a_by_lua_block {[=[ ]] } ]=]}", "a_by_lua_block`[=[ ]] } ]=]`"},
		{"Lua comments hide braces and quotes", "a_by_lua_block {-- it's }\n--[[\n}]]}", "a_by_lua_block`-- it's }\n--[[\n}]]`"},
		{"a hash in Lua is no comment", "a_by_lua_block { #t } b;", "a_by_lua_block` #t `b;"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			directives, findings := Parse("f", []byte(tt.text))
			checkFindings(t, findings, nil)
			if got := outline(directives); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestPositionsCountLinesInStringsAndLua(t *testing.T) {
	directives, _ := Parse("f", []byte("a 'b\nc' d\\\ne\n;\nf_by_lua_block {\n}\n\tg\n{\n}"))
	var got []string
	for _, d := range directives {
		got = append(got, fmt.Sprintf("%d:%d-%d-%d", d.Pos.Line, d.Pos.Column, d.End.Line, d.CloseLine))
	}
	if want := []string{"1:1-4-0", "5:1-5-6", "7:2-8-9"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func inUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestParseReportsEachErrorOnceAndReadsOn(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for _, tt := range []struct {
		name, text, tree string
		want             []string
	}{
		{"several errors", "a;;\nb { c }\nd 'e'f;\ng", "a;b{c;}d|e|f;g;", []string{
			`f:1 syntax unexpected ";"`, `f:2 syntax end "c" on line 2`, `f:3 syntax unexpected "f"`, "f:4 syntax unexpected end of file"}},
		{"three open blocks are one error", "a {\nb {\nc {\n", "a{b{c{}}}", []string{`f:4 unbalanced-braces expecting "}"`}},
		{"indentation shows the unclosed block", "a {\n  b {\n  c {\n  }\n}\n", "a{b{c{}}}", []string{`f:6 unbalanced-braces "b" block on line 2`}},
		{"indentation shows the extra brace", "a {\n  b;\n  }\n}\n", "a{b;}", []string{`f:4 unbalanced-braces "a" block on line 1`}},
		{"a semicolon before a block", "server;\n{ a; }", "server{a;}", []string{`f:1 syntax remove the ";"`}},
		{"a doubled opening brace", "a {{\nb;\n}", "a{b;}", []string{`f:1 syntax unexpected "{"`}},
		{"a block with no name", "{ a; }\nb;", "{a;}b;", []string{`f:1 syntax unexpected "{"`}},
		{"a quote that is never closed", "a {\nb \"c;\n}\nd;\n", "a{b|c;}d;", []string{"f:5 syntax starts on line 2"}},
		{"a quote and a semicolon missing", "a {\nb \"c\n}\n", "a{b|c;}", []string{"f:4 syntax starts on line 2"}},
		{"a quote closed by the next string", "a \"b;\nc {\nd \"e; f\";\n}", "a|b;c{d|e; f;}", []string{"f:3 syntax starts on line 1"}},
		{"an open quote before a block", "a \"b {\nc;\n}", "a|b {c;}", []string{"f:3 syntax starts on line 1"}},
		{"JSON in double quotes", `a "{"b": {"c": 1}}"; d;`, `a|{"b": {"c": 1}};d;`, []string{`f:1 syntax unexpected "b"`}},
		{"counted repeats outside quotes", "a {\nb ^\\d{4}/\\d{1,2}$ {\nc;\n}\n}", `a{b|^\d{4}/\d{1,2}${c;}}`, []string{"f:2 syntax in double quotes"}},
		{"a long word", "a\n" + long + ";", "a|" + long + ";", []string{"f:2 syntax too long parameter"}},
		{"a long comment", "a;\n#" + long + "\nb;", "a;b;", []string{"f:2 syntax comment"}},
		{"a long string is reported where it starts", "a 'b;\n" + strings.Repeat("\n", 5000) + "c;", "a|b;c;", []string{"f:1 syntax missing terminating"}},
		{"unclosed Lua", "a {\nb_by_lua_block { [[ }\n}\n", "a{b_by_lua_block{}}", []string{"f:4 unbalanced-braces on line 2"}},
		{"a byte order mark", "\ufeffa;\n;", "a;", []string{"f:1 encoding byte order mark", "f:2 syntax"}},
		{"UTF-16", inUTF16("\ufeffa b;", false), "a|b;", []string{"f:1 encoding UTF-16"}},
		{"big-endian UTF-16 with no mark", inUTF16("a b;", true), "a|b;", []string{"f:1 encoding UTF-16"}},
		{"old Mac line ends", "# a\rb;\r", "", []string{"f:1 encoding carriage return"}},
		{"a Go template", "a;\nb {{ .C }};\n{{ end }}", "a;b;", []string{"f:2 template-syntax"}},
		{"a tag with quotes in a string", `a "{{ b "c" }}"; }`, "a;", []string{"f:1 template-syntax"}},
		{"a Jinja template", "{% if a %}\nb;\n{% endif %}", "", []string{"f:1 template-syntax"}},
		{"an ERB template", "a;\nb <%= @c %>;", "a;b|<%=;", []string{"f:2 template-syntax"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			directives, findings := Parse("f", []byte(tt.text))
			checkFindings(t, findings, tt.want)
			if got := outline(directives); got != tt.tree {
				t.Errorf("got %.200q, want %.200q", got, tt.tree)
			}
		})
	}
}

func TestParseLimits(t *testing.T) {
	nested := func(n int) []byte { return []byte(strings.Repeat("a {\n", n) + strings.Repeat("}", n)) }
	_, findings := Parse("f", nested(maxDepth))
	checkFindings(t, findings, nil)
	_, findings = Parse("f", nested(1_000_000))
	checkFindings(t, findings, []string{"f:101 input-limit 100 deep"})
	_, findings = Parse("f", make([]byte, MaxFileSize+1))
	checkFindings(t, findings, []string{"f:1 input-limit 64 MiB"})
	_, findings = Parse("f", []byte(strings.Repeat("a ", maxDirectives+2)))
	checkFindings(t, findings, []string{"f:1 input-limit million"})
	_, findings = Parse("f", []byte(strings.Repeat(";", 1_000_000)))
	checkFindings(t, findings[maxErrors:], []string{"f:1 input-limit not read"})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a b{c 'd\\n';}#e", `a "b;` + "\n}", "a_by_lua_block{[[}]]'}'--}\n}", "a \\d{2} {{ b }}", "${A}\n;{", "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		directives, findings := Parse("f", data)
		for _, found := range findings {
			if found.Line < 1 || found.Line > len(data)+1 || found.Message == "" {
				t.Errorf("bad finding %+v", found)
			}
		}
		checkRoundTrip(t, directives)
	})
}

func BenchmarkParse100kLines(b *testing.B) {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "    location /app-%d/ { # team %[1]d\n        proxy_pass http://app-%[1]d/;\n        add_header X-App \"app %[1]d\" always;\n    }\n\n", i)
	}
	data := []byte(text.String())
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		Parse("f", data)
	}
}
