package standard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// headerVariable gives the variable of a request's header, and reports whether nginx has one for it.
func (w *writer) headerVariable(name string) (string, bool) {
	name = strings.ToLower(name)
	w.underscores = w.underscores || strings.Contains(name, "_")
	return "$http_" + strings.ReplaceAll(name, "-", "_"), name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

func oddHeader(name string) string { return fmt.Sprintf("a header named %q is not modelled", name) }

// A headerList is lines that each give a header a value.
type headerList directives

// index gives the place of a header's first line, or -1.
func (l headerList) index(name string) int {
	return slices.IndexFunc(l, func(d *syntax.Directive) bool { return strings.EqualFold(d.Args[0], name) })
}

func (l headerList) without(name string) headerList {
	return slices.DeleteFunc(l, func(d *syntax.Directive) bool { return strings.EqualFold(d.Args[0], name) })
}

// requestHeaders gives what a backend is sent, with the changes that some filters make.
func (w *writer) requestHeaders(at source.Pos, module string, filters []*gateway.Filter) (marks directives) {
	var sent headerList
	set := func(at source.Pos, name, value string) {
		sent = append(sent.without(name), edge.Line(at, module+"_set_header", name, value))
	}
	set(at, "Host", "$http_host")
	if module == "proxy" {
		set(at, "Connection", "")
	}
	for _, f := range filters {
		if f.Type == gateway.Rewrite && f.Hostname != "" {
			set(f.Spec.Nearest("hostname"), "Host", w.Literal(f.Hostname))
		}
		if f.Type != gateway.RequestHeaders {
			continue
		}
		for _, h := range slices.Backward(f.Set) { // The first of a name counts.
			set(h.Node.Pos, h.Name, w.Literal(h.Value))
		}
		for _, h := range f.Add {
			variable, ok := w.headerVariable(h.Name)
			if i := sent.index(h.Name); i >= 0 {
				set(h.Node.Pos, h.Name, strings.TrimPrefix(sent[i].Args[1]+",", ",")+w.Literal(h.Value))
			} else if ok {
				before := w.lookup(h.Node.Pos, "map", variable, edge.Line(h.Node.Pos, "", ""), edge.Line(h.Node.Pos, "default", variable+","))
				set(h.Node.Pos, h.Name, "${"+before[1:]+"}"+w.Literal(h.Value))
			} else {
				marks = append(marks, edge.Unknown(h.Node.Pos, oddHeader(h.Name), h.Node))
			}
		}
		for _, h := range f.Remove {
			set(h.Node.Pos, h.Name, "")
		}
	}
	return append(marks, sent...)
}

// responseHeaders gives the directives of the filters that change an answer.
func (w *writer) responseHeaders(module string, filters []*gateway.Filter) directives {
	var hidden, added headerList
	hide := func(h gateway.Header) {
		hidden, added = append(hidden.without(h.Name), edge.Line(h.Node.Pos, module+"_hide_header", h.Name)), added.without(h.Name)
	}
	add := func(h gateway.Header) {
		added = append(added, edge.Line(h.Node.Pos, "add_header", h.Name, w.Literal(h.Value), "always"))
	}
	for _, f := range filters {
		if f.Type != gateway.ResponseHeaders {
			continue
		}
		for _, h := range slices.Backward(f.Set) {
			hide(h)
			add(h)
		}
		for _, h := range f.Add {
			add(h)
		}
		for _, h := range f.Remove {
			hide(h)
		}
	}
	return slices.Concat(hidden, added)
}

// cors gives the directives of a CORS filter.
func (w *writer) cors(module string, f *gateway.Filter) (lines directives) {
	at, credentials := f.Spec.At(), f.Spec.Get("allowCredentials").True()
	origins := directives{edge.Line(at, "", ""), edge.Line(at, "default", "")}
	for _, origin := range f.Spec.Get("allowOrigins").Items() {
		origins = append(origins, edge.Line(origin.Pos, "~"+originRegex(origin.Value), yes))
	}
	allowed := w.lookup(at, "map", "$http_origin", origins...)
	add := func(name, value string) {
		value = w.lookup(at, "map", allowed, edge.Line(at, yes, value), edge.Line(at, "default", ""))
		lines = append(lines, edge.Line(at, module+"_hide_header", name), edge.Line(at, "add_header", name, value, "always"))
	}
	add("Access-Control-Allow-Origin", "$http_origin")
	if credentials {
		add("Access-Control-Allow-Credentials", "true")
	}
	exposed := values(f.Spec.Get("exposeHeaders"))
	if exposed != nil {
		add("Access-Control-Expose-Headers", w.Literal(strings.Join(exposed, ", ")))
	}
	preflight := w.all(at, []test{
		{variable: w.lookup(at, "map", "$request_method", exactly(at, "OPTIONS")...)},
		{variable: w.lookup(at, "map", "$http_origin", exactly(at, ".+")...)},
	})
	mark := edge.Unknown(at, "the status of a CORS preflight, and the spelling of its headers, are up to the implementation", f.Node)
	lines = append(lines, edge.If(at, []string{preflight, "=", yes}, mark, edge.Line(at, "return", "204")))
	if !credentials && slices.Contains(values(f.Spec.Get("allowOrigins")), "*") || credentials && slices.Contains(exposed, "*") {
		lines = append(lines, edge.If(at, []string{allowed, "=", yes}, edge.Unknown(at, `whether CORS answers with "*" or with names is up to the implementation`)))
	}
	return lines
}

// originRegex gives the values of Origin that an entry of allowOrigins takes.
func originRegex(origin string) string {
	for scheme, port := range map[string]string{"http://": ":80", "https://": ":443"} {
		if strings.HasPrefix(origin, scheme) {
			origin = strings.TrimSuffix(origin, port)
		}
	}
	if origin == "*" {
		return "."
	}
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(origin), `\*`, "[^/:]+") + `\z`
}

func values(list *kube.Node) (all []string) {
	for _, item := range list.Items() {
		all = append(all, item.Value)
	}
	return all
}
