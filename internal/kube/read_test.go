package kube

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

func text(data string) source.Text { return source.FileText("a.yaml", []byte(data)) }

func document(t *testing.T, data string) *Node {
	t.Helper()
	documents, findings := Documents(text(data))
	if len(documents) != 1 || len(findings) > 0 {
		t.Fatalf("%q gives %d documents and %+v", data, len(documents), findings)
	}
	return documents[0]
}

var scalars = []string{
	"a", "''", "~", "null", "Null", "NULL", "nUll", "y", "Y", "n", "N", "yes", "Yes", "YES", "yEs", "no", "on", "On", "off", "OFF", "oFF", "true", "TRUE", "tRUE",
	"'on'", `"true"`, "!!str on", "!!bool yes", "!!int '7'", "!!float 1", "!!str 1", "!!binary YQ==", "!local a", "!local 1",
	"0", "-0", "+1", "007", "0644", "0o644", "089", "0x1F", "0b11", "-0b11", "1_000", "1,000", "12:30", "1.0", "1.10", "1.", ".5", "1e3", "1E3", "12e03", "1e400", "1.5e-7", "-0.0",
	"9223372036854775807", "9223372036854775808", "-9223372036854775808", "123456789012345678901234567890", "9007199254740993", ".inf", "-.inf", ".nan",
	"2026-01-31", "2026-01-31T12:00:00Z", "2026-1-3 1:2:3", "1.2.3", "=", "<<", `"\u00e9\t\x41"`, "'it''s'", "a #b", "a#b", "[a, on]", "{a: 1}", "{{ a }}",
}

// oddKeys are numbers that the library spells otherwise as a key than as a value.
var oddKeys = []string{"-0.0", "9223372036854775808", "123456789012345678901234567890", ".inf", "-.inf", ".nan"}

var structures = []string{
	"a: |\n  x\n\n  y\n", "a: |-\n  x\n", "a: |+\n  x\n\n", "a: >\n  x\n  y\n\n  z\n   w\n", "a: |2\n    x\n", "a: x\n  y\n", "a: |\r\n  x\r\n  y\r\n", "\ufeffa: 1\n",
	"a: &x {b: 1}\nc: *x\n", "a: &x {b: 1, c: 1}\nd: {<<: *x, b: 2}\n", "a: &x {b: 1}\nd: {b: 2, <<: *x}\n", "a: &x {b: 1}\nc: &y {b: 2, e: 2}\nd: {<<: [*x, *y]}\n",
	"a: &x {b: 1}\nc: &y {b: 2}\nd: {<<: *x, <<: *y}\n", "a: {<<: 1}\n", "a: {<<: [1]}\n", "a: {'<<': {b: 1}}\n", "a: &x b\n*x : 1\n",
	"a: 1\na: 2\n", "a: {b: 1}\na: {c: 1}\n", "a:\n- b\n-\n- - c\n", `{"a": "\/", "b": [1.0, null]}`, "a:\n\tb: 1\n", "a: b: c\n", "a: *x\n",
}

// agree holds the reader to the library with which kubectl and Helm turn one document into JSON.
func agree(t *testing.T, data string) {
	t.Helper()
	documents, findings := Documents(text(data))
	theirs, err := yaml.YAMLToJSON([]byte(data))
	if json.Valid([]byte(data)) {
		theirs, err = []byte(data), nil
	}
	if refused := finding.HasRule(findings, RuleYAML); refused != (err != nil) {
		t.Errorf("%q: the library says %v, and the reader %+v", data, err, findings)
	} else if !refused {
		ours, err := json.Marshal(documents[0].Plain())
		var got, want any
		if err != nil || json.Unmarshal(ours, &got) != nil || json.Unmarshal(theirs, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: the library gives %s, and the reader %s (%v)", data, theirs, ours, err)
		}
	}
}

func TestReadsAsKubectlDoes(t *testing.T) {
	for _, scalar := range scalars {
		agree(t, "a: "+scalar+"\n")
		if !slices.Contains(oddKeys, scalar) {
			agree(t, "? "+scalar+"\n: a\n")
		}
	}
	for _, structure := range structures {
		agree(t, structure)
	}
}

func TestParse(t *testing.T) {
	const a, b = "apiVersion: v1\nkind: A\n", "apiVersion: v1\nkind: B\n"
	for _, c := range []struct{ name, data, want string }{
		{"empty documents are passed over", "---\n# nothing\n---\n" + a + "---\n{}\n---\n" + b + "...\n", "A:4 B:9"},
		{"a list is opened", "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A}\n- {kind: List, items: [{apiVersion: v1, kind: B}]}\n", "A:4 B:5"},
		{"an empty list holds nothing", "apiVersion: v1\nkind: List\nitems:\n", ""},
		{"the items of a typed list take its kind", "apiVersion: v1\nkind: AList\nitems:\n- metadata: {name: a}\n", "A:4"},
		{"a kind may end in List", "apiVersion: v1\nkind: AllowList\nspec: {}\n", "AllowList:1"},
		{"JSON objects may follow each other", `{"apiVersion": "v1", "kind": "A"}` + "\n" + `{"apiVersion": "v1", "kind": "B"}`, "A:1 B:2"},
		{"each document may have a byte order mark", "\ufeff" + a + "---\r\n\ufeff" + b, "A:1 B:4"},
		{"kubectl does not split at a lone carriage return", strings.ReplaceAll(a+"---\n"+b, "\n", "\r"), "A:1 B:4 invalid-yaml:error:4"},
		{"a stray separator leaves half an object", a + "---\nspec: {}\n", "A:1 invalid-yaml:error:4"},
		{"a missing separator is one fault", a + "spec: {a: 1}\n" + b + "spec: {a: 2}\n", "B:1 duplicate-key:error:4"},
		{"a key with two values is an error", a + "x: 1\nx: 2\n", "A:1 duplicate-key:error:4"},
		{"a key with one value twice is a warning", a + "x: {a: 1, b: 2}\nx: {b: 2, a: 1}\n", "A:1 duplicate-key:warning:4"},
		{"a repeated key in an anchor is reported once", a + "x: &x {a: 1, a: 2}\ny: *x\n", "A:1 duplicate-key:error:3"},
		{"a key above a merge is lost to it", a + "x: &x {a: 1}\ny:\n  a: 2\n  <<: *x\n", "A:1 duplicate-key:warning:5"},
		{"a syntax error has its line", a + "x: [\ny: 1\nz\n", "invalid-yaml:error:4"},
		{"an alias may not hold itself", a + "x: &x [*x]\n", "invalid-yaml:error:3"},
		{"a file past the limit is refused", strings.Repeat("#", MaxFileSize+1), "invalid-yaml:error:1"},
	} {
		objects, findings := Parse(text(c.data))
		var got []string
		for _, o := range objects {
			got = append(got, fmt.Sprintf("%s:%d", o.Kind(), o.Pos.Line))
		}
		for _, f := range findings {
			got = append(got, fmt.Sprintf("%s:%s:%d", f.Rule, f.Severity, f.Line))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestLinesOfAStringKeepTheirPlace(t *testing.T) {
	for _, c := range []struct {
		name, data string
		// want is where the first word of each line of the value is.
		want string
	}{
		{"a literal", "a: |\n  x\n\n    y\n", "2:3 3:3 4:3"},
		{"a literal that starts empty", "a: |\n\n    x\n", "2:5 3:5"},
		{"a literal with CRLF", "a: |\r\n  x\r\n  y\r\n", "2:3 3:3"},
		{"a literal with CR", "a: |\r  x\r  y\r", "2:3 3:3"},
		{"a literal in UTF-16", "\xff\xfea\x00:\x00 \x00|\x00\n\x00 \x00x\x00", "2:2"},
		{"a literal below its key", "a:\n  |\n  x\n", "3:3"},
		{"a literal below its anchor", "a: &x\n  |\n  x\n", "3:3"},
		{"an alias is where its anchor is", "b: &x |\n  x\na: *x\n", "2:3"},
		{"a folded string", "a: >\n  x\n  x\n\n  y\n    z\n", "2:0 5:0 6:0"},
		{"a string on one line", `a: "x\ny"`, "1:0 1:0"},
		{"a string in quotes, as kubectl prints one", "a: \"x\\nyy\n  y\\nz\\\n  \\ z\\nw\"\n", "1:0 1:0 2:0 3:0"},
		{"a plain string with a blank line", "a: x\n\n  y\n", "1:0 3:0"},
	} {
		value := document(t, c.data).Get("a").Text()
		var got []string
		for line := range strings.Count(strings.TrimSuffix(value.Data, "\n"), "\n") + 1 {
			at := value.Locate(line+1, 1)
			got = append(got, fmt.Sprintf("%d:%d", at.Line, at.Column))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestPlacesFollowTheOriginsOfARender(t *testing.T) {
	origins := []source.Pos{{File: "template", Line: 7, Column: 1}, {File: "values", Line: 3, Column: 1}, {File: "files/a", Line: 1}}
	documents, _ := Documents(source.Text{Data: "a: |\n  x\n  y\n", Lines: origins})
	a := documents[0].Get("a")
	got := fmt.Sprint(a.Pos, a.Text().Locate(1, 1), a.Text().Locate(2, 1))
	if want := fmt.Sprint(origins[0], source.Pos{File: "values", Line: 3, Column: 3}, origins[2]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range structures {
		f.Add("apiVersion: v1\nkind: Secret\n" + seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		Parse(text(data))
		documents, findings := Documents(text(data))
		for _, f := range findings {
			if f.Line < 1 {
				t.Errorf("%+v has no line", f)
			}
		}
		for _, root := range documents {
			if _, err := json.Marshal(root.Plain()); err != nil || !Equal(root, root) {
				t.Errorf("the document is not JSON: %v", err)
			}
			root.Walk(func(n *Node) {
				if at := n.Text().Locate(1, 1); n.Pos.Line < 1 || at.Line < 1 || at.Line > len(data)+1 {
					t.Errorf("%q is at %s, and its text at %s", n.Key, n.Pos, at)
				}
			})
		}
	})
}
