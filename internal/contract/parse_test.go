package contract

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

const head = "apiVersion: ngxproof.io/v1alpha1\nkind: Contract\nmetadata: {name: shop}\nspec:\n  cases:\n"

const clean = head + `  - name: café
    request:
      url: http://shop.example/a?b=1
      method: POST
      headers: {X-Version: 1.10, X-Beta: true, X-Mode: 0755, X-Gone: null}
      bodySize: 2048
      protocol: HTTP/1.0
      clientIP: 2001:db8::1
      given: {files: [/srv/a], authStatus: 403, backendHeaders: null}
    expect:
      status: 200
      backend: null
      responseHeaders: {x-frame-OPTIONS: ~, X-Count: 1.0}
      settings: {gzip: on}
`

var cleanCase = Case{
	Name: "café",
	Request: traffic.Request{
		URL: "http://shop.example/a?b=1", Method: "POST", Protocol: "HTTP/1.0", BodySize: 2048, ClientIP: netip.MustParseAddr("2001:db8::1"),
		Headers: map[string]string{"X-Version": "1.10", "X-Beta": "true", "X-Mode": "0755"},
		Given:   traffic.Given{Files: []string{"/srv/a"}, AuthStatus: 403},
	},
	Expect: []Expectation{
		{"status", new("200")},
		{"backend", nil},
		{"responseHeaders.X-Frame-Options", nil},
		{"responseHeaders.X-Count", new("1.0")},
		{"settings.gzip", new("on")},
	},
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryWayToSaveAFileGivesTheSameCase(t *testing.T) {
	for name, text := range map[string]string{
		"clean":                  clean,
		"CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":        "\ufeff" + clean,
		"UTF-16, little-endian":  inUTF16(clean, binary.LittleEndian),
		"UTF-16, big-endian":     inUTF16(clean, binary.BigEndian),
		"empty documents":        "---\n---\n# nothing\n---\n" + clean + "---\n",
		"beside other documents": "apiVersion: v1\nkind: Service\n---\n" + clean + "---\napiVersion: ngxproof.io/v1alpha1\nkind: Policy\n---\n[1]\n",
		"a quoted status":        strings.Replace(clean, "status: 200", `status: "200"`, 1),
		"merge keys":             strings.Replace(clean, "      method: POST\n", "      <<: [{method: POST, url: overridden}, {method: PUT}]\n", 1),
		"an alias":               strings.NewReplacer("{name: shop}", "{name: shop, labels: {a: &m POST}}", "method: POST", "method: *m").Replace(clean),
		"JSON with tabs": "{\n\t" + `"apiVersion":"ngxproof.io\/v1alpha1","kind":"Contract","metadata":{"name":"shop"},"spec":{"cases":[{"name":"caf\u00e9",
		"request":{"url":"http://shop.example/a?b=1","method":"POST","headers":{"X-Version":1.10,"X-Beta":true,"X-Mode":"0755"},
		"bodySize":2048,"protocol":"HTTP/1.0","clientIP":"2001:db8::1","given":{"files":["/srv/a"],"authStatus":403}},
		"expect":{"status":200,"backend":null,"responseHeaders":{"X-Frame-Options":null,"X-Count":1.0},"settings":{"gzip":"on"}}}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			contracts, err := Find(fstest.MapFS{"tests/shop.yaml": {Data: []byte(text)}})
			if err != nil || len(contracts) != 1 || contracts[0].Name != "shop" || len(contracts[0].Cases) != 1 {
				t.Fatalf("got %+v, %v", contracts, err)
			}
			got := contracts[0].Cases[0]
			if got.Pos = (source.Pos{}); !reflect.DeepEqual(got, cleanCase) {
				t.Errorf("got  %+v\nwant %+v", got, cleanCase)
			}
		})
	}
}

func aliasBomb() string {
	var text strings.Builder
	for i := range 64 {
		fmt.Fprintf(&text, "  - &a%d [*a%d, *a%d]\n", i+1, i, i)
	}
	return head + "  - &a0 [x, x]\n" + text.String()
}

var faults = []struct{ name, text, want string }{
	{"a misspelt key gets a suggestion", head + "  - request: {url: 'http://a/'}\n    expect: {upstreamUri: /}\n", `c.yaml:7: unknown key "upstreamUri" in expect: did you mean "upstreamURI"?`},
	{"a strange key gets the list", head + "  - request: {url: 'http://a/'}\n    comment: x\n", `c.yaml:7: unknown key "comment" in a case: the keys are expect, name, request`},
	{"a key that is null is still checked", head + "  - request: {url: 'http://a/', header: null}\n", `c.yaml:6: unknown key "header"`},
	{"a key may occur once", head + "  - request: {url: 'http://a/'}\n    request: {url: 'http://b/'}\n", `c.yaml:7: duplicate key "request" in a case: it is on line 6 too`},
	{"a header may occur once in any case", head + "  - request: {url: 'http://a/', headers: {A: 1, a: 2}}\n", `c.yaml:6: duplicate key "a" in headers`},
	{"another version is refused", strings.Replace(clean, "v1alpha1", "v1", 1), `c.yaml:1: apiVersion is "ngxproof.io/v1": write "ngxproof.io/v1alpha1"`},
	{"another group is refused in a file that was named", strings.Replace(clean, "ngxproof.io", "ngxproof.dev", 1), `c.yaml:1: apiVersion is`},
	{"a near miss of the kind is refused", strings.Replace(clean, "Contract", "contract", 1), `c.yaml:2: kind is "contract": write "Contract"`},
	{"the kind is needed", strings.Replace(clean, "kind: Contract\n", "", 1), `c.yaml:1: kind is missing`},
	{"cases are a list", head + "    name: a\n", `c.yaml:6: cases must be a list, not a mapping`},
	{"a header has one value", head + "  - request: {url: 'http://a/', headers: {A: [1]}}\n", `c.yaml:6: header A must be a single value, not a list`},
	{"a status is a number", head + "  - request: {url: 'http://a/'}\n    expect: {status: 2xx}\n", `c.yaml:7: status must be a whole number, not "2xx"`},
	{"a status is never absent", head + "  - request: {url: 'http://a/'}\n    expect: {status: null}\n", `c.yaml:7: status cannot be absent: write 444`},
	{"a size is in bytes", head + "  - request: {url: 'http://a/', bodySize: 2m}\n", `c.yaml:6: bodySize, in bytes, must be a whole number`},
	{"a client is an address", head + "  - request: {url: 'http://a/', clientIP: 10.0.0.0/8}\n", `c.yaml:6: clientIP must be an IP address`},
	{"a case needs a request", head + "  - name: a\n", `c.yaml:6: the case has no request`},
	{"a request needs a URL", head + "  - request: {method: GET}\n", `c.yaml:6: the request has no url`},
	{"a URL needs a scheme", head + "  - name: a\n    request: {url: /a}\n", `c.yaml:7: url "/a": must start with http://`},
	{"a header cannot smuggle another", head + "  - request: {url: 'http://a/', headers: {A: \"1\\r\\nB: 2\"}}\n", `c.yaml:6: header A holds a line break`},
	{"every fault is reported", head + "  - nam: a\n  - requst: b\n", "did you mean \"name\"?\nc.yaml:7: unknown key \"requst\""},
	{"broken YAML has its line", head + "  - request: {url: a}\n\tname: b\n", `c.yaml:7: not valid YAML: found character that cannot start any token: indent with spaces`},
	{"so has a fault in the first line", "a: b: c\n" + head, "c.yaml:1: not valid YAML: mapping values"},
	{"and an alias with no anchor", head + "  - name: a\n  - request: *gone\n  - name: b\n", "c.yaml:7: not valid YAML: unknown anchor: define it"},
	{"and that in UTF-16", inUTF16(head+"  - request: *gone\n  - name: b\n", binary.LittleEndian), "c.yaml:6: not valid YAML: unknown anchor"},
	{"and a byte of Latin-1", head + "  - name: caf\xe9\n  - name: b\n", "c.yaml:6: not valid YAML: invalid trailing UTF-8 octet: save the file as UTF-8"},
	{"and a control character", head + "  - name: a\n  - name: \x1b\n  - name: b\n", "c.yaml:7: not valid YAML: control characters"},
	{"a wrong indent is named, not its block", head + "  - name: a\n    expect: {}\n   request: {}\n  - name: b\n", "c.yaml:8: not valid YAML: did not find expected key"},
	{"a no-break space is named", head + "  - name:\u00a0a\n    request: {}\n", "line 6 has a no-break space"},
	{"even in the header", strings.Replace(head, "kind: ", "kind:\u00a0", 1), "has a no-break space"},
	{"so is a code fence", "```yaml\n" + head + "```\n", "c.yaml:1: not valid YAML: the file starts with a Markdown code fence"},
	{"and UTF-16 with no mark", inUTF16(head, binary.LittleEndian)[2:], "c.yaml:1: not valid YAML: the file is UTF-16"},
	{"aliases cannot multiply", aliasBomb(), "makes the file endless, or more than 8 MiB larger"},
	{"an anchor cannot hold its alias", head + "  - &a {<<: *a}\n", "c.yaml:6: alias *a makes the file endless"},
	{"a huge file is not parsed", head + strings.Repeat("#", maxFileSize), "c.yaml is larger than 16 MiB"},
	{"an empty file holds no contract", "", "c.yaml holds no Contract"},
}

func TestAFaultIsAnErrorWithItsLine(t *testing.T) {
	for _, tt := range faults {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := Read("c.yaml", strings.NewReader(tt.text)); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %s", err, tt.want)
			}
		})
	}
}

func TestFindPassesOverOtherYAML(t *testing.T) {
	contracts, err := Find(fstest.MapFS{
		"b/two.YML":             {Data: []byte(clean + "---\n" + clean)},
		"a.yaml":                {Data: []byte(clean)},
		"chart/deployment.yaml": {Data: []byte("{{- if .Values.a }}\nkind: Deployment\n# kind: Contract of apiVersion: ngxproof.io\n{{ end }}")},
		"other-tool.yaml":       {Data: []byte("apiVersion: pact.example/v1\nkind: Contract\nnote: not ngxproof.io\n")},
		"policy.yaml":           {Data: []byte("apiVersion: ngxproof.io/v1alpha1\nkind: Policy\n\tbroken")},
		"notes.txt":             {Data: []byte(clean)},
		".git/a.yaml":           {Data: []byte(clean)},
	})
	var files []string
	for _, c := range contracts {
		files = append(files, c.File)
	}
	if want := []string{"a.yaml", "b/two.YML", "b/two.YML"}; err != nil || !slices.Equal(files, want) {
		t.Errorf("got %v, %v; want %v", files, err, want)
	}
}

func TestFindRefusesABrokenContract(t *testing.T) {
	broken := head + "  - {name: a\n"
	for _, text := range []string{broken, inUTF16(broken, binary.LittleEndian), "\ufeff" + broken} {
		_, err := Find(fstest.MapFS{"a.yaml": {Data: []byte(clean)}, "b.yaml": {Data: []byte(text)}})
		if fault, ok := errors.AsType[*source.Error](err); !ok || fault.Pos.File != "b.yaml" || fault.Pos.Line == 0 {
			t.Errorf("got %v, want an error on a line of b.yaml", err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	for _, fault := range faults {
		if len(fault.text) < 1<<12 {
			f.Add(fault.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		contracts, err := Read("c.yaml", strings.NewReader(text))
		if (err == nil) == (len(contracts) == 0) {
			t.Fatalf("got %d contracts and the error %v", len(contracts), err)
		}
		for _, contract := range contracts {
			for _, c := range contract.Cases {
				if _, err := c.Request.Wire(); err != nil {
					t.Errorf("a request that cannot be sent was accepted: %v", err)
				}
			}
		}
	})
}
