package nginxingress

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// This file reports what the controller accepts without a word, and does not do as its author meant.

func (s *server) lintAnnotations(in *ingress) {
	o := in.options
	idle := func(name, why string) {
		if n := in.own[name]; n != nil {
			s.Report(edge.IdleAnnotation, in.Object, n.Pos, "%s has no effect %s", n.Key, why)
		}
	}
	if in.role() != "master" {
		if in.own["rewrites"] != nil {
			idle("rewrite-target", "beside nginx.org/rewrites")
		}
		if !o.on("http2") && len(s.Controller.Unseen) == 0 {
			idle("grpc-services", "unless the controller's ConfigMap sets http2")
		}
		for name := range in.own {
			if strings.HasPrefix(name, "limit-req-") && o.get("limit-req-rate") == nil {
				idle(name, "without nginx.org/limit-req-rate")
			}
		}
	}
	if in.master != nil || s.name == "" || len(in.spec.Get("tls").Items()) > 0 {
		return
	}
	for _, name := range []string{"ssl-redirect", admit.OldRedirect} {
		if isOn(in.own[name]) {
			idle(name, "on an Ingress without tls; behind a load balancer that ends TLS, use nginx.org/redirect-to-https")
		}
	}
	if isOn(in.own["hsts"]) && !o.on("hsts-behind-proxy") {
		idle("hsts", "on an Ingress without tls, unless nginx.org/hsts-behind-proxy is set")
	}
}

// lintTLS reports a host that has no TLS although an entry seems to be meant for it.
func (s *server) lintTLS(in *ingress) {
	_, domain, _ := strings.Cut(s.name, ".")
	for _, entry := range in.spec.Get("tls").Items() {
		if hosts := values(entry.Get("hosts")); len(hosts) == 0 || slices.Contains(hosts, "*."+domain) {
			s.Report(edge.Rejected, in.Object, entry.Nearest("hosts"), "this controller gives TLS only to a host that is listed by its very name, so %q has none", s.name).
				Fix = "add " + s.name + " to hosts"
		}
	}
}

// looksLikeRegex reports whether a path has what a URL hardly ever has, and a regex or a glob does.
func looksLikeRegex(path string) bool {
	return strs.ContainsAny(path, "*", ".+", "|", `\`, "(/", "?") || strings.HasSuffix(path, "$") || strings.Contains(path, "[") && strings.Contains(path, "]")
}

func (s *server) lintPath(p path) {
	written, kind := p.node.Get("path"), p.of.own["path-regex"].String()
	switch {
	case kind != "" && p.text[0] == '=':
		s.Report(edge.MisreadPath, p.of.Object, p.node.Nearest("pathType"), "with nginx.org/path-regex, the Exact path %q becomes %q, which no request matches", written.String(), p.text).
			Fix = "write pathType: ImplementationSpecific"
	case kind == "" && strings.Contains(p.text, "{"): // It breaks the config.
	case !strings.HasPrefix(kind, "case_") && looksLikeRegex(written.String()):
		s.Report(edge.MisreadPath, p.of.Object, written.Pos, "the path %q is taken as plain text, so it matches only requests with these very characters", written.Value).
			Fix = "write a plain prefix, or set nginx.org/path-regex: case_sensitive on this Ingress"
	default:
		s.lintEscapes(p.of.Object, written)
	}
}

// lintRoute is lintPath for a VirtualServer.
func (s *server) lintRoute(r *route) {
	path := r.node.Get("path")
	modifier, rest := admit.SplitPath(path.Value)
	if !strings.HasPrefix(modifier, "~") && looksLikeRegex(rest) {
		s.Report(edge.MisreadPath, r.of.Object, path.Pos, "the path %q is taken as plain text, so it matches only requests with these very characters", path.Value).
			Fix = `write a plain prefix, or start a regex with "~"`
	} else {
		s.lintEscapes(r.of.Object, path)
	}
}

// lintEscapes reports a path that is written as it is in a URL. nginx decodes a request's path before it compares.
func (s *server) lintEscapes(in *kube.Object, path *kube.Node) {
	if decoded, err := url.PathUnescape(path.String()); err == nil && decoded != path.String() {
		f := s.Report(edge.MisreadPath, in, path.Pos, "the path %q has an escape, but a request's path is decoded before it is compared, so it does not match %q", path.Value, decoded)
		f.Fix = `write the character itself; a space needs a regex, with \s`
		if strings.Contains(path.Value, "|") { // Another branch may take those requests.
			f.Severity = finding.Warning
		}
	}
}

// lintCaptures reports a rewrite that uses a group which its pattern lacks.
func (s *server) lintCaptures(in *kube.Object, target *kube.Node, pattern, path string) {
	re, err := pcre.Compile(pattern, false)
	if err != nil {
		return
	}
	for group := re.Groups() + 1; group <= 9; group++ {
		if use := "$" + strconv.Itoa(group); strings.Contains(target.Value, use) {
			f := s.Report(edge.MissingCapture, in, target.Pos, "%s is %q, but the path %q has no group %d, so %s is empty", target.Key, target.Value, path, group, use)
			if re.Groups() == 0 && in.Kind() == "Ingress" && len(pathsOf(s.rule)) > 1 && slices.ContainsFunc(pathsOf(s.rule), hasGroup) {
				f.Severity = finding.Warning // The rewrite is meant for another path, and this one may need no more.
			}
			return
		}
	}
}

func hasGroup(entry *kube.Node) bool { return strings.Contains(entry.Get("path").String(), "(") }
