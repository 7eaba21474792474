package security

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
)

var clientChosenUpstream = &rule.Rule{
	ID:       "client-chosen-upstream",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `The client chooses the host that nginx connects to.

With a part of the request in the host of proxy_pass, anyone can reach what only nginx should: other
services, a cloud's metadata, or the internet under your address.

Choose among fixed backends with a map, or make the location internal.`,
	Bad: `server { location /fetch { proxy_pass http://$arg_host/; } }`,
	Good: `map $arg_host $backend { default 10.0.0.1; images 10.0.0.2; }
server { location /fetch { proxy_pass http://$backend/; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t, seen := newTracer(p), once{}
		for _, pl := range p.Places {
			for scope, cond := range blocks(pl) {
				if to := passOf(scope); to != nil && to.Fixed == nil && !seen[to.URL.At.Pos] {
					checkUpstream(pass, t, use{place: pl, value: to.URL, cond: cond}, seen)
				}
			}
		}
	}),
}

var anotherBackend = payload{
	examples: []string{otherAddress, "http://" + otherAddress + "/", otherHost, otherHost + "/", "." + otherHost, otherAddress + ":80", otherHost + "?"},
	needs:    '.',
}

func isOther(authority string) bool {
	host, _, _ := strings.Cut(authority, ":")
	return host == otherAddress || strings.HasSuffix(host, otherHost)
}

func checkUpstream(pass *rule.Pass, t *tracer, u use, seen once) {
	for _, in := range t.inputs(u, authority(u.value), 0) {
		if a, ok := inject(t.Prober, u, in, anotherBackend, func(a *probe.Answer) bool { return isOther(a.Outcome.Backend) }); ok && seen.first(u.value.At) {
			pass.Report(u.value.At.Pos, "the client writes %s, and so chooses the host that %s connects to in %q", in.variable, u.value.At.Name, u.place).
				Witness(a.Request, fate(a)).Fix("map %s to a fixed list of backends", in.variable)
			return
		}
	}
	if a, ok := injectLabels(t, u); ok && seen.first(u.value.At) {
		pass.Report(u.value.At.Pos, "the client writes each part of the host in %q, and so chooses where nginx connects to in %q", spell(u.value.At), u.place).
			Witness(a.Request, fate(a)).Fix("map the captures to a fixed list of backends")
	}
}

// injectLabels looks for a request that spells another host where each label is a capture, as in "$1.$2".
func injectLabels(t *tracer, u use) (probe.Answer, bool) {
	inputs := t.inputs(u, authority(u.value), 0)
	inputs = slices.DeleteFunc(inputs, func(in input) bool { return in.part != decodedPath || len(in.captures) != 1 })
	for _, host := range []string{otherHost, "www." + otherHost, otherAddress} {
		labels := strings.Split(host, ".")
		for first := 0; first+len(labels) <= len(inputs); first++ { // Others may be the scheme and the port.
			paths := t.Ordinary()
			for i, label := range labels {
				c := inputs[first+i].captures[0]
				taking, err := t.Space().Capturing(c.regex, c.group, t.Space().Literals(label))
				if err != nil {
					return probe.Answer{}, false
				}
				paths = paths.And(taking)
			}
			if target, ok := pathTo(t.Prober, u, paths); ok {
				d := draft{target: target}.meeting(u.cond)
				if a, ok := send(t.Prober, u.place, d, func(a *probe.Answer) bool { return a.Met(u.value.At) && isOther(a.Outcome.Backend) }); ok {
					return a, true
				}
			}
		}
	}
	return probe.Answer{}, false
}

var responseSplitting = &rule.Rule{
	ID:       "response-splitting",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A line break in the path adds headers to a response, or to the request that a backend gets.

$uri and $document_uri are decoded, so %0D%0A in a link becomes a real line break. So is a capture of the
path, if it is made with a class such as [^/] that takes one.

Use $request_uri, which stays encoded, and leave white space out of a capture: [^/\s].`,
	Bad:  `server { location / { return 301 https://shop.example$uri; } }`,
	Good: `server { location / { return 301 https://shop.example$request_uri; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t, seen := newTracer(p), once{}
		for _, pl := range p.Places {
			for _, u := range headerValues(pl) {
				for _, s := range splits {
					if u.value.At != nil && !seen[u.value.At.Pos] {
						checkSplitting(pass, t, u, s, seen)
					}
				}
			}
		}
	}),
}

// headerValues gives the values that a place writes into the head of a response, or of a request to a backend.
func headerValues(pl *probe.Place) []use {
	uses := slices.Collect(redirects(pl))
	add := func(value model.Template, cond *model.If) {
		if _, fixed := value.Const(); !fixed {
			uses = append(uses, use{place: pl, value: value, cond: cond})
		}
	}
	for scope, cond := range blocks(pl) {
		for _, h := range scope.Headers {
			add(h.Value, cond)
		}
		if to := passOf(scope); to != nil && to.Protocol == model.Proxy {
			add(to.URL, cond)
			for _, h := range scope.Backends[model.Proxy].Send {
				add(h.Value, cond)
			}
		}
	}
	return uses
}

const addedHeader = "\r\nX-Added:"

var lineBreak = payload{examples: []string{"x" + addedHeader + "1"}, pattern: `^[\w./-]*\r\nX-Added:1[\w./-]*\z`, needs: '\n'}

// A split is what a line break in a value can do.
type split struct {
	payload
	// mark is what the value then holds, and harm and shows say what that does.
	mark, harm, shows string
}

// splits has a second for the captures that take a line break but no letters, such as \W*.
var splits = []split{
	{lineBreak, addedHeader, "add headers to", "adds the header X-Added to"},
	{payload{examples: []string{"\r\n\r\n"}, needs: '\n'}, "\r\n\r\n", "cut off the headers of", "cuts off the headers of"},
}

func checkSplitting(pass *rule.Pass, t *tracer, u use, s split, seen once) {
	d, receiver := u.value.At, "the response"
	if strings.HasPrefix(d.Name, "proxy_") {
		receiver = "the backend's request"
	}
	isSplit := func(a *probe.Answer) bool {
		values := append(slices.Collect(maps.Values(a.Outcome.ResponseHeaders)), a.Outcome.Redirect)
		if strings.HasPrefix(d.Name, "proxy_") {
			values = append(slices.Collect(maps.Values(a.Outcome.UpstreamHeaders)), a.Outcome.UpstreamURI)
		}
		return slices.ContainsFunc(values, func(v string) bool { return strings.Contains(v, s.mark) })
	}
	for _, in := range t.inputs(u, u.value.Pieces, 0) {
		if in.part != decodedPath {
			continue
		}
		if a, ok := inject(t.Prober, u, in, s.payload, isSplit); ok && seen.first(d) {
			r := pass.Report(d.Pos, "%s is decoded, so %s lets %%0D%%0A in the path %s %s", in.variable, d.Name, s.harm, receiver).
				Witness(a.Request, s.shows+" "+receiver).Fix("use $request_uri in place of %s", in.variable)
			if in.captures != nil {
				r.Fix(`leave white space out of the group in %s, as [^/\s] does`, in.captures[0].regex)
			}
			return
		}
	}
}

var openRedirect = &rule.Rule{
	ID:       "open-redirect",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `A link to this site can redirect to any other.

An argument, or a capture that follows the host with no slash between, decides the host of the redirect.
People and sign-in flows trust such a link. Where it takes a header or a cookie, this is a warning.

Put a fixed host and a slash before what the client wrote, or map it to a list of targets.`,
	Bad:  `server { location /leave { return 302 $arg_next; } }`,
	Good: `server { location /leave { return 302 https://shop.example/$arg_next; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t, seen := newTracer(p), once{}
		for _, pl := range p.Places {
			for u := range redirects(pl) {
				if !seen[u.value.At.Pos] {
					checkRedirect(pass, t, u, seen)
				}
			}
		}
	}),
}

var anotherSite = payload{examples: []string{"https://" + otherHost + "/", otherHost, "." + otherHost, otherHost + "/"}, needs: '.'}

func leavesSite(a *probe.Answer) bool {
	to, err := url.Parse(a.Outcome.Redirect)
	return err == nil && isOther(to.Host)
}

func checkRedirect(pass *rule.Pass, t *tracer, u use, seen once) {
	for _, in := range t.inputs(u, authority(u.value), 0) {
		if in.name == "Host" || in.name == "X-Forwarded-Proto" || in.part <= rawTarget && in.captures == nil {
			continue // A browser sends the host that it was asked for, a proxy the scheme, and a path starts with a slash.
		}
		if a, ok := inject(t.Prober, u, in, anotherSite, leavesSite); ok && seen.first(u.value.At) {
			r := pass.Report(u.value.At.Pos, "the client writes %s, and so chooses the site that %q redirects to", in.variable, spell(u.value.At)).
				Witness(a.Request, fate(a)).Fix("put a fixed host and a slash before %s", in.variable)
			if in.part >= cookie {
				r.As(finding.Warning)
			}
			return
		}
	}
}
