package arg

import (
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

// A row gives the value that a text has. The zero value stands for an error.
type row[T any] struct {
	name, text string
	want       T
}

func run[T any](t *testing.T, parse func(string) (T, error), rows []row[T]) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			got, err := parse(r.text)
			if refused := reflect.ValueOf(r.want).IsZero(); refused != (err != nil) || !refused && !reflect.DeepEqual(got, r.want) {
				t.Errorf("%q: got %+v, %v; want %+v", r.text, got, err, r.want)
			}
		})
	}
}

func words[T any](parse func([]string) (T, error)) func(string) (T, error) {
	return func(s string) (T, error) { return parse(strings.Fields(s)) }
}

func TestSize(t *testing.T) {
	run(t, Size, []row[int64]{
		{"bytes", "512", 512},
		{"a unit in either case", "2K", 2048},
		{"gigabytes", "1g", 1 << 30},
		{"no fraction", "1.5m", 0},
		{"no sign", "+1", 0},
		{"no unit alone", "k", 0},
		{"no overflow", "9007199254740992k", 0},
	})
}

func TestDuration(t *testing.T) {
	run(t, Duration, []row[time.Duration]{
		{"a bare number counts seconds", "90", 90 * time.Second},
		{"units add up", "1h 30m15", 90*time.Minute + 15*time.Second},
		{"milliseconds", "1s500ms", 1500 * time.Millisecond},
		{"a month is thirty days", "1M", 30 * 24 * time.Hour},
		{"a very long time is the longest", "1000y", math.MaxInt64 / time.Second * time.Second},
		{"units must fall", "1m1h", 0},
		{"no unit after a bare number", "1 1s", 0},
		{"no years with milliseconds", "1y1ms", 0},
		{"no unit alone", "s", 0},
	})
}

func TestPrefix(t *testing.T) {
	p := netip.MustParsePrefix
	run(t, Prefix, []row[netip.Prefix]{
		{"an address", "10.0.0.1", p("10.0.0.1/32")},
		{"low bits are cleared", "10.1.2.3/8", p("10.0.0.0/8")},
		{"leading zeros are decimal", "010.0.0.1/032", p("10.0.0.1/32")},
		{"an empty part is zero", "10..0.1", p("10.0.0.1/32")},
		{"IPv6", "2001:DB8::1/32", p("2001:db8::/32")},
		{"all of IPv6", "::/0", p("::/0")},
		{"a mapped address stays IPv6", "::ffff:1.2.3.4", p("::ffff:1.2.3.4/128")},
		{"no broadcast address", "255.255.255.255", netip.Prefix{}},
		{"no long mask", "10.0.0.0/33", netip.Prefix{}},
		{"no empty mask", "10.0.0.0/", netip.Prefix{}},
		{"no zone", "fe80::1%eth0", netip.Prefix{}},
		{"no name", "localhost", netip.Prefix{}},
	})
}

func TestParseTemplate(t *testing.T) {
	run(t, ParseTemplate, []row[[]Piece]{
		{"a name ends at the first other byte", "/$Host.$a_1", []Piece{{Text: "/"}, {Variable: "Host"}, {Text: "."}, {Variable: "a_1"}}},
		{"braces end a name", "${a}b", []Piece{{Variable: "a"}, {Text: "b"}}},
		{"a capture has one digit", "$12", []Piece{{Group: 1}, {Text: "2"}}},
		{"zero and braced digits are names", "$0${1}", []Piece{{Variable: "0"}, {Variable: "1"}}},
		{"a backslash escapes nothing", `\$a`, []Piece{{Text: `\`}, {Variable: "a"}}},
		{"no lone dollar", "5$", nil},
		{"no open brace", "${a", nil},
		{"no empty braces", "${}", nil},
	})
}

func TestParseAddress(t *testing.T) {
	run(t, func(s string) (Address, error) { return ParseAddress(s, true) }, []row[Address]{
		{"a name", "api", Address{Host: "api"}},
		{"a colon in the URI is no port", "api/a:b", Address{Host: "api", URI: "/a:b"}},
		{"a query starts the URI", "api:81?a", Address{Host: "api", Port: 81, URI: "?a"}},
		{"IPv6", "[::1]:81/", Address{Host: "[::1]", IP: netip.IPv6Loopback(), Port: 81, URI: "/"}},
		{"a socket ends at a colon", "UNIX:/a.sock:/b", Address{Unix: "/a.sock", URI: "/b"}},
		{"no empty port", "api:", Address{}},
		{"no empty host", "/a", Address{}},
		{"no long socket path", "unix:" + strings.Repeat("a", 108), Address{}},
	})
}

func TestParseListen(t *testing.T) {
	at := netip.MustParseAddrPort
	run(t, words(ParseListen), []row[Listen]{
		{"a port", "81", Listen{Addr: at("0.0.0.0:81")}},
		{"a star", "*:81 default ssl", Listen{Addr: at("0.0.0.0:81"), Default: true, SSL: true}},
		{"an address has port 80", "127.0.0.1", Listen{Addr: at("127.0.0.1:80"), NoPort: true}},
		{"IPv6", "[::]:81 ipv6only=off backlog=5", Listen{Addr: at("[::]:81"), DualStack: true, Options: []string{"backlog=5"}}},
		{"a range", "81-83", Listen{Addr: at("0.0.0.0:81"), LastPort: 83}},
		{"a name with a dash", "1-a:81", Listen{Addr: netip.AddrPortFrom(netip.Addr{}, 81), Host: "1-a"}},
		{"a socket", "unix:/a proxy_protocol", Listen{Unix: "/a", ProxyProtocol: true}},
		{"no port 0", "0", Listen{}},
		{"no falling range", "83-81", Listen{}},
		{"no path", "a:81/", Listen{}},
		{"no arguments", "", Listen{}},
	})
}

func TestParseLocation(t *testing.T) {
	run(t, words(ParseLocation), []row[Location]{
		{"a prefix", "/a", Location{Kind: LocationPrefix, Path: "/a"}},
		{"a modifier apart", "^~ /a", Location{Kind: LocationPrefixNoRegex, Path: "/a"}},
		{"a modifier that touches", "~*a", Location{Kind: LocationRegex, Path: "a", Caseless: true}},
		{"a name", "@a", Location{Kind: LocationNamed, Path: "@a"}},
		{"no name after a modifier", "= @a", Location{Kind: LocationExact, Path: "@a"}},
		{"no negation", "!~ a", Location{}},
		{"no arguments", "", Location{}},
	})
}

func TestParseCondition(t *testing.T) {
	run(t, words(ParseCondition), []row[Condition]{
		{"a variable", "($a)", Condition{Op: IfTruth, Variable: "a"}},
		{"parentheses apart", "( $a != b )", Condition{Op: IfEqual, Negated: true, Variable: "a", Operand: "b"}},
		{"only one parenthesis is taken off", "($a !~* (b))", Condition{Op: IfMatch, Negated: true, Caseless: true, Variable: "a", Operand: "(b)"}},
		{"a file test", "(!-d $a/)", Condition{Op: IfDir, Negated: true, Operand: "$a/"}},
		{"no parentheses", "$a", Condition{}},
		{"nothing inside", "( )", Condition{}},
		{"no double equals", "($a == b)", Condition{}},
		{"no and", "($a && $b = c)", Condition{}},
		{"no other file test", "(-s a)", Condition{}},
	})
}

func TestAnEmptyOperandIsAnOperand(t *testing.T) {
	got, err := ParseCondition([]string{"($a", "=", "", ")"})
	if want := (Condition{Op: IfEqual, Variable: "a"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestIsPlaceholder(t *testing.T) {
	for name, want := range map[string]bool{
		"PORT": true, "APP_HOST_2": true, "HOST": false, "HTTP_HOST": false, "port": false, "Port": false, "1": false, "_": false, "": false,
	} {
		if got := IsPlaceholder(name); got != want {
			t.Errorf("%q: got %v", name, got)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, s := range []string{"[::1]:80-81 ssl", "($a ~ b)", "( )", "/$1${a}", "::ffff:1.2.3.4/96", "unix:a:/b", "~*"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		args := strings.Split(s, " ")
		if l, err := ParseListen(args); err == nil && l.Unix == "" && l.Addr.Port() == 0 {
			t.Errorf("listen %q has no port", s)
		}
		if c, err := ParseCondition(args); err == nil && (c.Variable == "") != (c.Op >= IfFile) {
			t.Errorf("condition %q is %+v", s, c)
		}
		if l, err := ParseLocation(args); err == nil && !strings.HasSuffix(s, l.Path) {
			t.Errorf("location %q is %+v", s, l)
		}
		if a, err := ParseAddress(s, true); err == nil && (a.Host == "") == (a.Unix == "") {
			t.Errorf("address %q is %+v", s, a)
		}
		want, wantErr := netip.ParsePrefix(s)
		if got, _ := Prefix(s); wantErr == nil && got != want.Masked() && !strings.Contains(s, "255.255.255.255") {
			t.Errorf("prefix %q is %v, want %v", s, got, want)
		}
		if pieces, _ := ParseTemplate(s); len(pieces) > len(s) || len(pieces) > 0 && pieces[0] == (Piece{}) {
			t.Errorf("template %q is %+v", s, pieces)
		}
	})
}
