package ingressnginx

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// The directives of headers-more. Unlike add_header, they replace a header, act on every status, and add up from
// block to block. So each location hides what the backend sends and adds the header itself, beside the lines that it
// would have inherited.
const (
	setHeaders        = "more_set_headers"
	clearHeaders      = "more_clear_headers"
	setInputHeaders   = "more_set_input_headers"
	clearInputHeaders = "more_clear_input_headers"
)

// lastIf is the variable that numbers the last if that held. nginx takes the headers of that one alone.
const lastIf = "$last_if"

// A header is one that is replaced. An empty text removes it.
type header struct {
	name, text string
	at         source.Pos
	// input says that it is one of the request.
	input bool
	// beside says that it is added to those of the backend, and replaces none.
	beside bool
}

// inherited is what a block has from those around it.
type inherited struct {
	headers []header
	// lists holds the lines, by name, that a block inherits only while it has none of that name.
	lists map[string]directives
}

func isList(name string) bool {
	return name == "add_header" || strings.HasSuffix(name, "_hide_header") || name == "proxy_set_header" || name == "grpc_set_header"
}

func isMore(d *syntax.Directive) bool {
	return d.Name == setHeaders || d.Name == clearHeaders || d.Name == setInputHeaders || d.Name == clearInputHeaders
}

func (s inherited) find(h header) int {
	return slices.IndexFunc(s.headers, func(o header) bool { return o.input == h.input && strings.EqualFold(o.name, h.name) })
}

// current gives what a header is so far: what a directive has set, or else what was received.
func (s inherited) current(h header) string {
	if i := s.find(h); i >= 0 {
		return s.headers[i].text
	}
	if h.input {
		return headerVariable(h.name)
	}
	hidden := slices.ContainsFunc(s.lists["proxy_hide_header"], func(d *syntax.Directive) bool { return strings.EqualFold(d.Word(0), h.name) })
	return choose(hidden || strings.EqualFold(h.name, "Server"), "", "$upstream_http_"+variableSuffix(h.name))
}

func (s inherited) with(h header) inherited {
	if i := s.find(h); i >= 0 {
		s.headers = slices.Clone(s.headers)
		s.headers[i] = h
	} else {
		s.headers = append(slices.Clip(s.headers), h)
	}
	return s
}

// withHSTS adds the header that the controller's Lua sets over TLS, before headers-more has its turn.
func (s inherited) withHSTS(t *translator) inherited {
	if t.hsts == nil || s.find(*t.hsts) >= 0 {
		return s
	}
	h := *t.hsts
	h.text = t.lookupAt(h.at, "", "hsts", "$scheme", s.current(h), "https", h.text)
	return s.with(h)
}

// enter gives what holds inside a block, and its lines without those of headers-more.
func (t *translator) enter(body directives, outer inherited) (rest directives, s inherited) {
	s = outer
	own := map[string]directives{}
	for _, d := range body {
		if isList(d.Name) {
			own[d.Name] = append(own[d.Name], d)
		}
	}
	if len(own) > 0 {
		s.lists = map[string]directives{}
		maps.Copy(s.lists, outer.lists)
		maps.Copy(s.lists, own)
	}
	for _, d := range body {
		if !isMore(d) {
			rest = append(rest, d)
		} else if next, ok := t.apply(d, s); ok {
			s = next
		} else {
			rest = append(rest, unmodelled(d, "this use of "+d.Name+" is not modelled"))
		}
	}
	return rest, s
}

// apply runs one directive of headers-more, and reports whether plain directives can do what it does.
func (t *translator) apply(d *syntax.Directive, s inherited) (inherited, bool) {
	var codes, fields []string
	for i := 0; i < len(d.Args); i++ {
		switch word := d.Args[i]; {
		case word == "-s":
			i++
			codes = append(codes, strings.Fields(d.Word(i))...)
		case strings.HasPrefix(word, "-"):
			return s, false
		default:
			fields = append(fields, word)
		}
	}
	for _, field := range fields {
		name, text, _ := strings.Cut(field, ":")
		h := header{name: strings.TrimSpace(name), text: strings.TrimLeft(text, " \t\r\n"), at: d.Pos, input: strings.Contains(d.Name, "input")}
		if d.Name == clearHeaders || d.Name == clearInputHeaders {
			h.text = ""
		}
		if !headerName.fits(h.name) || h.isEntangled() || h.input && codes != nil {
			return s, false
		}
		if !h.input && strings.EqualFold(h.name, "Server") && h.text == "" && !t.key("server-tokens").on() && s.find(h) < 0 {
			continue // The controller has done that.
		}
		if codes != nil {
			var entries []string
			for _, code := range slices.Compact(slices.Sorted(slices.Values(codes))) {
				entries = append(entries, code, h.text)
			}
			h.text = t.lookup("header", "$status", s.current(h), entries...)
		}
		s = s.with(h)
	}
	return s, len(fields) > 0
}

// isEntangled reports whether nginx or the controller reads a header for more than passing it on.
func (h header) isEntangled() bool {
	name := strings.ToLower(h.name)
	if h.input {
		return strs.HasAnyPrefix(name, "x-forwarded-", "content-length") || slices.Contains([]string{"host", "x-request-id", "upgrade", "connection"}, name)
	}
	return name == "location" || name == "content-encoding"
}

func (t *translator) lowerHTTP(body directives) (directives, inherited) {
	return t.enter(body, inherited{})
}

// lowerServer takes the lines of a server that are no locations.
func (t *translator) lowerServer(body directives) (directives, inherited) {
	rest, s := t.enter(body, t.outer)
	return slices.Concat(t.replies(rest, s), rest), s
}

func (t *translator) lowerLocation(l *syntax.Directive, outer inherited) *syntax.Directive {
	return withBody(l, t.lowerBody(l.Block, outer))
}

// lowerBody spells the body of a location without headers-more.
func (t *translator) lowerBody(body directives, outer inherited) directives {
	rest, plain := t.enter(body, outer)
	rest, s := t.lowerIfs(rest, plain)
	for i, d := range rest {
		switch {
		case d.Name == "location":
			rest[i] = t.lowerLocation(d, plain)
		case d.Name == "if" && named(d.Block, "add_header") != nil:
			rest[i] = withBody(d, slices.Concat(t.replies(d.Block, s), d.Block))
		}
	}
	return slices.Concat(t.replies(rest, s), rest, t.hiding(rest, s), t.requestLines(rest, s))
}

// lowerIfs turns the headers that ifs set into maps over the number of the last if that held.
func (t *translator) lowerIfs(body directives, plain inherited) (directives, inherited) {
	first := slices.IndexFunc(body, func(d *syntax.Directive) bool { return d.Name == "if" && slices.ContainsFunc(d.Block, isMore) })
	if first < 0 {
		return body, plain
	}
	s, count := plain, 0
	arms := map[int][]string{}
	for i, d := range body[first:] {
		if d.Name != "if" {
			continue
		}
		count++
		rest, inside := t.enter(d.Block, plain)
		body[first+i] = withBody(d, slices.Concat(directives{set(d.Pos, lastIf, strconv.Itoa(count))}, rest))
		for _, h := range inside.headers {
			if h.text != plain.current(h) {
				s = s.with(h)
				arms[s.find(h)] = append(arms[s.find(h)], strconv.Itoa(count), h.text)
			}
		}
	}
	for i, h := range s.headers {
		if arms[i] != nil {
			h.text = t.lookup("header", lastIf, plain.current(h), arms[i]...)
			s = s.with(h)
		}
	}
	return slices.Concat(directives{set(body[first].Pos, lastIf, "0")}, body), s
}

// extend adds lines to a list of a block, which then must repeat those that it would inherit.
func (s inherited) extend(body, lines directives) directives {
	if len(lines) == 0 || named(body, lines[0].Name) != nil {
		return lines
	}
	return slices.Concat(lines, s.lists[lines[0].Name])
}

// protocolOf gives the prefix of the directives of a location's backend, or "" if it has none.
func protocolOf(body directives) (prefix string) {
	anywhere(body, func(d *syntax.Directive) bool {
		if name, isPass := strings.CutSuffix(d.Name, "_pass"); isPass && (name == "proxy" || name == "grpc" || name == "fastcgi") {
			prefix = name
		}
		return prefix != ""
	})
	return prefix
}

// hiding gives the lines that keep a backend's own headers from the client.
func (t *translator) hiding(body directives, s inherited) (lines directives) {
	prefix := protocolOf(body)
	for _, h := range s.headers {
		if !h.input && !h.beside && prefix != "" {
			lines = append(lines, edge.Line(h.at, prefix+"_hide_header", h.name))
		}
	}
	return s.extend(body, lines)
}

// replies gives the lines that add headers to an answer. They go before any add_header, as headers-more does.
func (t *translator) replies(body directives, s inherited) directives {
	var lines, types directives
	for _, h := range s.headers {
		switch {
		case h.input || h.text == "":
		case strings.EqualFold(h.name, "Content-Type") && protocolOf(body) == "":
			// nginx's own answers have a type already, which add_header would repeat.
			if named(body, "default_type") == nil && named(body, "types") == nil && named(body, "add_header") == nil && !strings.Contains(h.text, "$") {
				types = directives{edge.Line(h.at, "default_type", h.text), edge.Block(h.at, []string{"types"})}
			}
		default:
			lines = append(lines, edge.Line(h.at, "add_header", h.name, h.text, "always"))
		}
	}
	return append(s.extend(body, lines), types...)
}

// requestLines gives the lines that change the headers which a backend gets from the client.
func (t *translator) requestLines(body directives, s inherited) (lines directives) {
	directive := protocolOf(body) + "_set_header"
	isSet := func(name string) bool {
		return slices.ContainsFunc(s.lists[directive], func(d *syntax.Directive) bool { return strings.EqualFold(d.Word(0), name) })
	}
	for _, h := range s.headers {
		if h.input && isList(directive) && !isSet(h.name) {
			lines = append(lines, edge.Line(h.at, directive, h.name, h.text))
		}
	}
	// This default of the controller's nginx is spelt out, since a newer one may run the prediction.
	if directive == "proxy_set_header" && !isSet("Connection") && !t.nginx.AtLeast(catalog.V(1, 29, 7)) {
		lines = append(lines, edge.Line(t.Controller.Pos, directive, "Connection", "close"))
	}
	return s.extend(body, lines)
}
