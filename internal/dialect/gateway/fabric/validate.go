package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	gosyntax "regexp/syntax"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

var (
	// fixedHeaders are those that no modifier may name, and fixedResponseHeaders those that none of a response may.
	fixedHeaders         = []string{"host", "connection", "upgrade"}
	fixedResponseHeaders = []string{"server", "date", "x-pad", "content-type", "content-length"}
	grpcFilters          = []string{gateway.RequestHeaders, gateway.ResponseHeaders, gateway.Mirror, gateway.Extension}
	httpFilters          = slices.Concat(grpcFilters, []string{gateway.Redirect, gateway.Rewrite, gateway.CORS})
	filterReleases       = map[string]release{gateway.Mirror: mirrors, gateway.CORS: corsFilter}
)

// matchesFault gives the first fault in the matches of a rule, or nil.
func (t *translator) matchesFault(r *gateway.Rule) (f *fault) {
	for _, m := range r.Matches {
		if r.Route.GRPC {
			f = cmp.Or(f, rpcFault(m.Node.Get("method")))
		} else {
			f = cmp.Or(f, t.pathFault(m), oneOf("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH").fault(m.Node.Get("method")))
		}
		for _, c := range m.Headers {
			f = cmp.Or(f, headerName.fault(c.Node.Get("name")))
		}
		for _, c := range slices.Concat(m.Headers, m.Query) {
			if c.Name == "" || strings.TrimSpace(c.Value) == "" {
				f = cmp.Or(f, faultAt(c.Node.Nearest("value"), "the condition on %q has a blank name or value", c.Name))
			} else if c.Regex && !t.has(regexConditions) {
				f = cmp.Or(f, faultAt(c.Node.Nearest("type"), "the condition on %q is a regex, which %s", c.Name, t.tooOld(regexConditions)))
			}
		}
	}
	return f
}

func rpcFault(method *kube.Node) *fault {
	if method == nil {
		return nil
	}
	service, name := method.Get("service").String(), method.Get("method").String()
	if f := oneOf(gateway.Exact).fault(method.Get("type")); f != nil {
		return f
	} else if service == "" || name == "" {
		return faultAt(method.Pos, "the match on %q does not name both a service and a method", service+name)
	} else if !aPath.takes("/" + service + name) {
		return faultAt(method.Pos, "%q is not the name of a method", service+"/"+name)
	}
	return nil
}

func (t *translator) pathFault(m *gateway.Match) *fault {
	switch {
	case strings.HasPrefix(m.Path, internalPrefix):
		return faultAt(m.Pos, "the path %q starts with %s, which is reserved", m.Path, internalPrefix)
	case m.PathType == gateway.Regex && !t.has(regexPaths):
		return faultAt(m.Pos, "the path %q is a regex, which %s", m.Path, t.tooOld(regexPaths))
	case !aPath.takes(m.Path):
		f := faultAt(m.Pos, "%q is not %s", m.Path, aPath.what)
		if rest, anchored := strings.CutPrefix(m.Path, "^"); anchored && aPath.takes(rest) {
			f.fixedBy("write %q: the controller adds the ^", rest)
		}
		return f
	case m.PathType != gateway.Regex:
		return oneOf(gateway.Exact, gateway.Prefix).fault(m.Node.Get("path", "type"))
	}
	_, err := pcre.Compile(m.Path, false)
	// The controller's own engine has no possessive quantifiers.
	if _, own := gosyntax.Parse(m.Path, gosyntax.Perl); err == nil {
		if refusal, ok := errors.AsType[*gosyntax.Error](own); ok && refusal.Code == gosyntax.ErrInvalidRepeatOp {
			err = errors.New("one quantifier follows another")
		}
	}
	if err != nil {
		return faultAt(m.Pos, "the regex %q does not compile: %v", m.Path, err)
	}
	return nil
}

// filterFault gives the first fault of one filter of a rule, or nil.
func (t *translator) filterFault(r *gateway.Rule, i int) *fault {
	f, known := r.Filters[i], httpFilters
	at := f.Node.Nearest("type")
	if r.Route.GRPC {
		known = grpcFilters
	}
	switch {
	case !slices.Contains(known, f.Type):
		return faultAt(at, "a filter of the type %q is not supported", f.Type)
	case !t.has(filterReleases[f.Type]):
		return faultAt(at, "the filter is of the type %s, which %s", f.Type, t.tooOld(filterReleases[f.Type]))
	}
	switch f.Type {
	case gateway.RequestHeaders, gateway.ResponseHeaders:
		return cmp.Or(t.headersFault(f, f.Set), t.headersFault(f, f.Add), t.headersFault(f, f.Remove))
	case gateway.Redirect, gateway.Rewrite:
		return t.targetFault(f)
	case gateway.Mirror:
		if f.Percent < 0 || f.Percent > 100 || f.Spec.Get("percent") != nil && f.Spec.Get("fraction") != nil {
			return faultAt(f.Spec.Pos, "the mirror needs either a percent or a fraction, of at most all requests")
		}
	case gateway.Extension:
		return t.extensionFault(f.Extension, r.Filters[:i])
	}
	return nil
}

func (t *translator) headersFault(f *gateway.Filter, headers []gateway.Header) *fault {
	for i, h := range headers {
		at, lower := h.Node.Nearest("name"), strings.ToLower(h.Name)
		switch {
		case !headerName.takes(h.Name):
			return faultAt(at, "%q is not %s", h.Name, headerName.what)
		case lower == "host" && f.Type == gateway.RequestHeaders:
			return faultAt(at, "a modifier may not name the header %q", h.Name).fixedBy("set the hostname in a URLRewrite filter")
		case slices.Contains(fixedHeaders, lower),
			f.Type == gateway.ResponseHeaders && (slices.Contains(fixedResponseHeaders, lower) || strings.HasPrefix(lower, "x-accel")):
			return faultAt(at, "a modifier may not name the header %q", h.Name)
		case slices.ContainsFunc(headers[:i], func(earlier gateway.Header) bool { return strings.EqualFold(earlier.Name, h.Name) }):
			return faultAt(at, "the header %q is named twice in one list", h.Name)
		case !quotable.takes(h.Value) && (!aVariable.takes(h.Value) || !t.has(headerVariables)): // The value may be a credential.
			return faultAt(h.Node.Nearest("value"), "the value of the header %q is not %s, nor (from %s) %s", h.Name, quotable.what, headerVariables, aVariable.what)
		}
	}
	return nil
}

// targetFault gives the first fault of a redirect or a rewrite, or nil.
func (t *translator) targetFault(f *gateway.Filter) *fault {
	switch {
	case f.Path != nil && strings.Contains(f.Path.Value, "$"):
		return faultAt(f.Path.Node.Pos, "the path %q has a $, and a filter has neither captures nor variables", f.Path.Value)
	case f.Path != nil && f.Path.Value != "" && !aPath.takes(f.Path.Value):
		return aPath.fault(f.Path.Node)
	case f.Type == gateway.Redirect && f.Status != http.StatusMovedPermanently && f.Status != http.StatusFound && !t.has(allRedirectCodes):
		return faultAt(f.Spec.Nearest("statusCode"), "the statusCode is %d, which %s", f.Status, t.tooOld(allRedirectCodes))
	}
	return cmp.Or(oneOf("http", "https").fault(f.Spec.Get("scheme")), quotable.fault(f.Spec.Get("hostname")),
		oneOf("301", "302", "303", "307", "308").fault(f.Spec.Get("statusCode")))
}

// reportMisread reports a path that the controller takes, and that nginx then matches otherwise than it is written.
func (t *translator) reportMisread(m *match) {
	o := m.rule.Route.Object
	if m.kind == gateway.Regex {
		return
	}
	if decoded, err := url.PathUnescape(m.value); err == nil && decoded != m.value {
		t.refuse(edge.MisreadPath, o, faultAt(m.Pos, "%s compares the path %q with that of a request after decoding the latter", product, m.value),
			fmt.Sprintf("a request for %s does not match it", m.value)).Fix = `write a RegularExpression, with \x20 for %20`
	}
	if strings.HasSuffix(m.value, "*") || strs.ContainsAny(m.value, "/*/", ".*", "(.+)") {
		t.refuse(edge.MisreadPath, o, faultAt(m.Pos, "the %s path %q looks like a pattern, but it is taken as plain text", m.kind, m.value),
			"only requests with these very characters match it").Fix = "write the PathPrefix before the pattern, or the type RegularExpression"
		return
	}
	if m.pathKey != (pathKey{m.PathType, m.Path}) {
		t.refuse(edge.MisreadPath, o, faultAt(m.Pos, "the rule has matches with and without a method"),
			fmt.Sprintf("%s takes this one for the exact path %q", product, m.value)).Fix = "give it a rule of its own"
	}
	for _, f := range m.rule.Filters {
		if f.Path != nil && f.Path.Prefix && !m.rule.failed && strings.ContainsAny(m.value, "()*+") {
			t.refuse(edge.MisreadPath, o, faultAt(m.Pos, "to replace the prefix %q, %s reads it as a regex", m.value, product), "it is not replaced as it is written")
		}
	}
}
