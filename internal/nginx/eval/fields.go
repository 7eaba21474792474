package eval

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Field is one value of an outcome. Its Group is the outcome's JSON key.
type Field struct {
	Group Group
	Name  string
}

// A Group is a key of an outcome, in the order of how much a difference in it matters.
type Group uint8

// The groups. Those from UpstreamHeader on have names.
const (
	Status Group = iota + 1
	BackendName
	UpstreamURI
	Redirect
	Body
	File
	UpstreamMethod
	UpstreamHeader
	// UpstreamParam values start with "=", since a parameter can be sent empty.
	UpstreamParam
	ResponseHeader
	Setting
)

// Members is the setting that says who the backend is, whatever it is called.
var Members = Field{Setting, "upstream"}

// Shares is the setting that says how requests are split at random.
var Shares = Field{Setting, "split_clients"}

// Routes reports whether a field says where a request goes: its status, backend, URI or redirect.
func (f Field) Routes() bool { return f.Group <= Redirect || f == Shares }

func (g Group) String() string {
	return [...]string{
		"", "status", "backend", "upstreamURI", "redirect", "body", "file", "upstreamMethod",
		"upstreamHeaders", "upstreamParams", "responseHeaders", "settings",
	}[g]
}

// Field gives the field of a group that has no names.
func (g Group) Field() Field { return Field{Group: g} }

func (f Field) String() string {
	if f.Name == "" {
		return f.Group.String()
	}
	return f.Group.String() + "." + f.Name
}

// Compare orders fields by how much they matter.
func (f Field) Compare(g Field) int {
	return cmp.Or(cmp.Compare(f.Group, g.Group), cmp.Compare(f.Name, g.Name))
}

// Fields holds the values of an outcome. An empty value is absent.
type Fields map[Field]term.Value

func (fs Fields) set(f Field, v term.Value) {
	if v.IsEmpty() {
		delete(fs, f)
	} else {
		fs[f] = v
	}
}

// addHeader appends one header line.
func (fs Fields) addHeader(g Group, name string, v term.Value) {
	f := Field{g, name}
	fs.set(f, term.Join(fs[f], traffic.Separator(name), v))
}

// apply makes the settings of a stage part of the outcome.
func (r *request) apply(s *model.Scope, stage model.Stage) { r.applyTo(r.fields, s, stage) }

func (r *request) applyTo(fields Fields, s *model.Scope, stage model.Stage) {
	for _, setting := range s.Settings[stage] {
		if s.Settings.Idle(stage, setting.Name) {
			continue
		}
		f := Field{Setting, setting.Name}
		fields.set(f, r.expand(setting.Value))
		r.stepQuietlyOn(f, setting.Value.At)
	}
}

// addSetting sets one that a request can meet again, after an internal redirect, with another value.
func (r *request) addSetting(name string, v term.Value) {
	if first := r.fields[Field{Setting, name}]; !first.IsEmpty() && !first.Identical(v) {
		name = "later " + name
	}
	r.fields.set(Field{Setting, name}, v)
}

// outcome gives the fields of one request.
func (fs Fields) outcome() traffic.Outcome {
	var o traffic.Outcome
	for f, v := range fs {
		text, known := v.Const()
		if !known {
			put(&o.Varying, f.String(), strings.TrimPrefix(v.String(), "="))
			continue
		}
		switch f.Group {
		case Status:
			o.Status, _ = strconv.Atoi(text)
		case BackendName:
			o.Backend = text
		case UpstreamURI:
			o.UpstreamURI = text
		case Redirect:
			o.Redirect = strings.Trim(text, " ")
			put(&o.ResponseHeaders, "Location", o.Redirect)
		case Body:
			o.Body = text
		case File:
			o.File = path.Clean(text)
		case UpstreamMethod:
			o.UpstreamMethod = text
		case UpstreamHeader:
			put(&o.UpstreamHeaders, f.Name, strings.Trim(text, " "))
		case UpstreamParam:
			put(&o.UpstreamParams, f.Name, text[1:])
		case ResponseHeader:
			put(&o.ResponseHeaders, f.Name, strings.Trim(text, " "))
		case Setting:
			if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }) {
				text = strconv.Quote(text) // A limit's key is often an address in binary.
			}
			put(&o.Settings, f.Name, text)
		}
	}
	return o
}

func put[M ~map[string]string](m *M, key, value string) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// Unmodelled reports whether nginx may send a response header that the model says nothing about:
// one that depends on the clock, on the bytes of the body or on the connection.
func Unmodelled(header string) bool {
	return slices.Contains([]string{
		"Date", "Content-Length", "Transfer-Encoding", "Connection", "Keep-Alive",
		"Etag", "Last-Modified", "Accept-Ranges", "Content-Encoding",
	}, traffic.HeaderName(header))
}

// ParseField is the inverse of [Field.String].
func ParseField(s string) Field {
	group, name, _ := strings.Cut(s, ".")
	g := Setting
	for g > Status && g.String() != group {
		g--
	}
	return Field{g, name}
}
