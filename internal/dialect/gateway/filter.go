package gateway

import (
	"net/http"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// The types of a filter.
const (
	RequestHeaders  = "RequestHeaderModifier"
	ResponseHeaders = "ResponseHeaderModifier"
	Redirect        = "RequestRedirect"
	Rewrite         = "URLRewrite"
	Mirror          = "RequestMirror"
	CORS            = "CORS"
	Extension       = "ExtensionRef"
)

var filterFields = map[string]string{
	RequestHeaders: "requestHeaderModifier", ResponseHeaders: "responseHeaderModifier", Redirect: "requestRedirect",
	Rewrite: "urlRewrite", Mirror: "requestMirror", CORS: "cors", Extension: "extensionRef",
}

// A Filter is one step in handling a request. Only the fields of its type are set.
type Filter struct {
	// Spec is the field of Node that its type calls for. It is nil if that is absent or the type is not known.
	Node, Spec *kube.Node
	Type       string

	// Set, Add and Remove are those of a header modifier.
	Set, Add, Remove []Header

	// Hostname and Path are those of a redirect or a rewrite, and the others those of a redirect.
	Hostname, Scheme string
	Path             *PathEdit
	Port, Status     int

	// Backend is that of a mirror, which gets Percent of the requests.
	Backend *BackendRef
	Percent float64

	// Extension is what an ExtensionRef names.
	Extension Ref
}

// A Header is one that a filter sets, adds or removes.
type Header struct {
	Node        *kube.Node
	Name, Value string
}

// A PathEdit replaces the prefix that was matched, or else the whole path.
type PathEdit struct {
	// Node is the field that has the value.
	Node   *kube.Node
	Prefix bool
	Value  string
}

// FirstFilter gives the first filter of a type, or nil.
func FirstFilter(filters []*Filter, filterType string) *Filter {
	for _, f := range filters {
		if f.Type == filterType {
			return f
		}
	}
	return nil
}

// readFilters gives those of a rule or a backend.
func (r *resolver) readFilters(o *kube.Object, owner *kube.Node) (filters []*Filter) {
	for _, n := range owner.Get("filters").Items() {
		f := &Filter{Node: n, Type: n.Get("type").String()}
		f.Spec = n.Get(filterFields[f.Type])
		switch spec := f.Spec; f.Type {
		case RequestHeaders, ResponseHeaders:
			f.Set, f.Add, f.Remove = readHeaders(spec.Get("set")), readHeaders(spec.Get("add")), readHeaders(spec.Get("remove"))
		case Redirect:
			f.Scheme, f.Port, f.Status = spec.Get("scheme").String(), number(spec, "port", 0), number(spec, "statusCode", http.StatusFound)
			fallthrough
		case Rewrite:
			f.Hostname, f.Path = spec.Get("hostname").String(), readPathEdit(spec.Get("path"))
		case Mirror:
			f.Backend, f.Percent = r.readBackend(o, spec.Get("backendRef")), float64(number(spec, "percent", 100))
			if fraction := spec.Get("fraction"); fraction != nil {
				f.Percent = 100 * float64(number(fraction, "numerator", 0)) / float64(max(number(fraction, "denominator", 100), 1))
			}
		case Extension:
			f.Extension = r.refer(o, spec, "")
		}
		filters = append(filters, f)
	}
	return filters
}

// readHeaders reads a list of names, or of names with values.
func readHeaders(list *kube.Node) (headers []Header) {
	for _, n := range list.Items() {
		headers = append(headers, Header{Node: n, Name: text(n, "name", n.Value), Value: n.Get("value").String()})
	}
	return headers
}

func readPathEdit(n *kube.Node) *PathEdit {
	key := map[string]string{"ReplacePrefixMatch": "replacePrefixMatch", "ReplaceFullPath": "replaceFullPath"}[n.Get("type").String()]
	value := n.Get(key)
	if value == nil {
		return nil
	}
	return &PathEdit{Node: value, Prefix: key == "replacePrefixMatch", Value: value.Value}
}
