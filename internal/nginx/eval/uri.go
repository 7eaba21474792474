package eval

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// Normalize gives the path that nginx makes of a request target: decoded once, with dot segments
// resolved. It gives "" for a target that nginx refuses.
func Normalize(target string, mergeSlashes bool) string {
	if strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return ""
	}
	decoded, err := url.PathUnescape(target[:strings.IndexAny(target+"?", "?#")])
	if err != nil || !strings.HasPrefix(decoded, "/") || strings.Contains(decoded, "\x00") {
		return ""
	}
	segments := strings.Split(decoded[1:], "/")
	var kept []string
	for i, segment := range segments {
		last := i == len(segments)-1
		switch {
		case segment == ".." && len(kept) == 0:
			return ""
		case segment == "..":
			kept = kept[:len(kept)-1]
		case segment != "." && (segment != "" || !mergeSlashes && !last):
			kept = append(kept, segment)
			continue
		}
		if last {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

var (
	queryOfTarget = term.MustRegex(`^[^?#]*\?([^#]*)`)
	// escapedTarget holds the targets whose path has an escape. nginx escapes a path again only then.
	escapedTarget = term.Pattern(`^[^?#]*%`)
	// escapedOrPlusTarget holds those for which it escapes captures.
	escapedOrPlusTarget = term.Pattern(`^[^?#]*[%+]`)

	startsWithSlash = term.StartsWith("/")
	endsWithSlash   = term.NewTable(term.Entry{Match: term.Suffix, Text: "/"})
	startsWithAt    = term.StartsWith("@")
)

// withQuery gives uri?args, or just uri if there are no args.
func withQuery(uri, args term.Value) term.Value {
	return term.Concat(uri, isArgs(args), args)
}

// A target prints as [withQuery] does, but costs nothing unless it is printed.
type target struct{ uri, args term.Value }

func (t target) String() string { return withQuery(t.uri, t.args).String() }

func isArgs(args term.Value) term.Value { return term.IfSet(args, term.Text("?"), term.Value{}) }

// An escaping is how one range of versions escapes paths and arguments.
type escaping struct{ path, arg *term.Func }

var (
	oldEscaping = escaping{escaper("escape-1.18", "#%?"), escaper("escape-arg-1.18", "#%&+;?")}
	// EscapePath escapes a path as nginx does for a backend.
	EscapePath  = escaper("escape", "#%?\"<>\\^`{|}")
	newEscaping = escaping{EscapePath, escaper("escape-arg", "#%&+;?\"<>\\^`{|}")}
	// escapeComponent is set_escape_uri of the module set-misc.
	escapeComponent = escaper("escape-component", `"#%&+/:;<=>?[\]^{}`)
)

func (r *request) escaping() escaping {
	if r.model.Version.AtLeast(catalog.V(1, 21, 1)) {
		return newEscaping
	}
	return oldEscaping
}

// escaper makes the function that escapes the given bytes, and all that are not visible ASCII.
func escaper(name, special string) *term.Func {
	fixed := term.Pattern(`^[^\x00-\x20\x7f-\xff\Q` + special + `\E]*\z`)
	return term.Bytewise(name, fixed, func(b byte) string {
		if b <= ' ' || b >= 0x7f || strings.IndexByte(special, b) >= 0 {
			return fmt.Sprintf("%%%02X", b)
		}
		return term.Byte(b)
	})
}

var noEscapes = term.Pattern(`^[^%]*\z`)

// unescape decodes the path of an X-Accel-Redirect.
var unescape = unescaper("unescape", func(b byte, _ string) (string, bool) { return term.Byte(b), false })

// unescapeRedirect is what a redirecting rewrite does to its Location: up to the query, it decodes the
// visible bytes above "%".
var unescapeRedirect = unescaper("unescape-redirect", func(b byte, escape string) (string, bool) {
	if escape == "" || b > '%' && b < 0x7f {
		return term.Byte(b), b == '?'
	}
	return escape, false
})

// unescaper makes a lenient decoder, like nginx's. For each byte, and the escape that spelt it if one
// did, decode gives the text to write and says whether to leave the rest as it is.
func unescaper(name string, decode func(b byte, escape string) (out string, stop bool)) *term.Func {
	const (
		plain = iota
		stopped
		percent
		digit // plus the byte that was the first digit
	)
	emit := func(b byte, escape string) (next int, out string) {
		out, stop := decode(b, escape)
		if stop {
			return stopped, out
		}
		return plain, out
	}
	step := func(state int, b byte) (next int, out string) {
		isHex := strings.IndexByte("0123456789abcdefABCDEF", b) >= 0
		switch {
		case state == plain && b == '%':
			return percent, ""
		case state == plain:
			return emit(b, "")
		case state == stopped:
			return stopped, term.Byte(b)
		case state == percent && isHex:
			return digit + int(b), ""
		case state == percent:
			return plain, term.Byte(b)
		case !isHex:
			return plain, ""
		}
		digits := term.Byte(byte(state-digit)) + term.Byte(b)
		n, _ := strconv.ParseUint(digits, 16, 8)
		return emit(byte(n), "%"+digits)
	}
	return &term.Func{Name: name, Fixed: noEscapes, Machine: term.Total(step)}
}

// HostOf gives the host in a Host header: in lower case, with no port and no final dot.
var HostOf = &term.Func{Name: "host", Machine: term.Total(func(state int, b byte) (next int, out string) {
	const (
		name = iota
		dot  // that is not written yet
		literal
		port
	)
	if state == dot {
		out = "."
	}
	switch {
	case state == port || b == ':' && state != literal:
		return port, ""
	case state == literal && b == ']':
		return port, "]"
	case state == literal || b == '[':
		return literal, out + term.Byte(term.LowerByte(b))
	case b == '.':
		return dot, out
	}
	return name, out + term.Byte(term.LowerByte(b))
})}

// A separator is a set of bytes to cut a value at.
type separator struct {
	bytes       string
	starts, has *term.Table
	split       *pcre.Regexp
}

func newSeparator(bytes string) separator {
	class := "[" + bytes + "]"
	return separator{bytes, term.Pattern("^" + class), term.Pattern(class), term.MustRegex("(?s)^([^" + bytes + "]*)(.*)")}
}

var (
	questionMark   = newSeparator("?")
	endOfAuthority = newSeparator("/?")
)

// cut splits a value before the first separator. Rest is empty if there is none.
func (r *request) cut(d *syntax.Directive, v term.Value, sep separator) (before, rest term.Value) {
	parts := v.Parts()
	for i, p := range parts {
		head, tail := p.Value(), term.Value{}
		switch at := strings.IndexAny(p.Text, sep.bytes); {
		case at >= 0:
			head, tail = term.Text(p.Text[:at]), term.Text(p.Text[at:])
		case p.Atom == nil:
		case r.is(d, head, sep.starts):
			head, tail = term.Value{}, r.world.Pin(head)
		case r.is(d, head, sep.has):
			head, tail = term.Group(sep.split, 1, head), term.Group(sep.split, 2, head)
		default:
			head = r.world.Pin(head) // With no "?" in $is_args, that and $args are empty.
		}
		if before = term.Concat(before, head); !tail.IsEmpty() {
			return before, term.Concat(tail, term.FromParts(parts[i+1:]))
		}
	}
	return before, term.Value{}
}

// skip gives a value without its first n bytes. It takes them from the first part alone where that is
// long enough, so that "$uri/index.html" loses its prefix in the same way as "$uri".
func (r *request) skip(v term.Value, n int) term.Value {
	parts := v.Parts()
	if n > 0 && len(parts) > 1 && parts[0].Atom != nil && r.is(nil, parts[0].Value(), term.Matching(regexOf(`(?s)^.{`+strconv.Itoa(n)+`}`))) {
		return term.Concat(term.Trim(parts[0].Value(), n, 0), term.FromParts(parts[1:]))
	}
	return term.Trim(v, n, 0)
}

// splitQuery splits a URI at its first question mark.
func (r *request) splitQuery(d *syntax.Directive, v term.Value) (uri, args term.Value) {
	uri, rest := r.cut(d, v, questionMark)
	return uri, term.Trim(rest, 1, 0)
}
