package ingressnginx

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

type secret struct{ namespace, name string }

// A certificate is what a host is given. Having one, even the default, turns on the redirect to HTTPS.
type certificate struct {
	// secret is zero for the default certificate.
	secret
	at source.Pos
	// rival is another Secret, which is served instead if its Ingress is the older.
	rival string
}

// requests holds the names that cert-manager's Certificates ask for, by the name of their Secret.
type requests map[string][]*kube.Object

func indexRequests(objects *kube.Set) requests {
	index := requests{}
	for _, o := range objects.OfKind("Certificate") {
		if name := o.Get("spec", "secretName").String(); o.Group() == "cert-manager.io" {
			index[name] = append(index[name], o)
		}
	}
	return index
}

// namesOf gives the hosts of a Secret's certificate. If the source does not show them, they are those
// that tls sections list for it.
func (t *translator) namesOf(s secret) (names []string, shown bool) {
	for _, o := range kube.Derived(t.Site.Objects, indexRequests)[s.name] {
		if kube.MayShare(o.Namespace(), s.namespace) {
			for _, n := range append(slices.Clip(o.Get("spec", "dnsNames").Items()), o.Get("spec", "commonName")) {
				names = append(names, n.String())
			}
		}
	}
	if names != nil && !slices.ContainsFunc(names, edge.Unfilled) {
		return names, true
	}
	if block, _ := pem.Decode(t.secretData(s.namespace, s.name)["tls.crt"]); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			return choose(len(leaf.DNSNames) > 0, leaf.DNSNames, []string{leaf.Subject.CommonName}), true
		}
	}
	return t.listed[s], false
}

func covers(names []string, host string) bool {
	wildcard := edge.WildcardOf(host)
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) || strings.EqualFold(name, wildcard) })
}

func (t *translator) assignCertificates(all []*ingress) {
	t.listed = map[secret][]string{}
	for _, in := range all {
		for _, entry := range in.Get("spec", "tls").Items() {
			s := secret{in.namespace, entry.Get("secretName").String()}
			for _, host := range entry.Get("hosts").Items() {
				t.listed[s] = append(t.listed[s], host.Value)
			}
		}
	}
	for host, s := range t.servers {
		var owner *ingress
		for _, in := range s.members {
			if host == catchAll || len(in.Get("spec", "tls").Items()) == 0 {
				continue
			}
			if c := t.certificateFor(in, host); owner == nil {
				owner, s.certificate = in, c
			} else if c.secret != s.certificate.secret && !t.Site.Dated(owner.Object, in.Object) {
				s.certificate.rival = cmp.Or(s.certificate.rival, choose(c.name == "", "the default", c.namespace+"/"+c.name))
			}
		}
	}
}

// certificateFor gives what the tls section of an Ingress has for a host: the Secret that lists it, or else
// any that covers it. One that does not cover it gives way to the default.
func (t *translator) certificateFor(in *ingress, host string) *certificate {
	entries := in.Get("spec", "tls").Items()
	i := slices.IndexFunc(entries, func(entry *kube.Node) bool {
		return slices.ContainsFunc(entry.Get("hosts").Items(), func(n *kube.Node) bool { return strings.EqualFold(n.Value, host) })
	})
	if i >= 0 {
		entries = entries[i : i+1]
	}
	for _, entry := range entries {
		s := secret{in.namespace, entry.Get("secretName").String()}
		if s.name == "" {
			continue
		}
		if names, shown := t.namesOf(s); !shown && (i >= 0 || len(entry.Get("hosts").Items()) == 0) || covers(names, host) {
			return &certificate{secret: s, at: entry.Nearest("secretName")}
		}
	}
	return &certificate{at: entries[0].Pos}
}

// certificateOf gives the certificate for one name of a server, or nil. Failing its own, it has that of a wildcard host.
func (t *translator) certificateOf(s *server, name string) *certificate {
	if c := s.certificate; c != nil {
		if name == s.host {
			return c
		}
		if names, _ := t.namesOf(cmp.Or(c.secret, t.defaultSecret())); covers(names, name) {
			return c
		}
	}
	if wildcard := t.servers[edge.WildcardOf(name)]; wildcard != nil {
		return wildcard.certificate
	}
	return nil
}

// defaultSecret is zero where the controller makes up a certificate.
func (t *translator) defaultSecret() secret {
	namespace, name := t.flagRef("default-ssl-certificate")
	return choose(name != "", secret{namespace, name}, secret{})
}

func (t *translator) certificateLines(at source.Pos, s secret) directives {
	file := t.SecretFile(s.namespace, cmp.Or(s.name, "placeholder"), nil)
	return directives{edge.Line(at, "ssl_certificate", file), edge.Line(at, "ssl_certificate_key", file)}
}

// serverCertificate gives the lines of a server with a certificate, which may be nil.
func (t *translator) serverCertificate(c *certificate) (lines directives) {
	if c != nil && c.name != "" {
		lines = t.certificateLines(c.at, c.secret)
	}
	if c != nil && c.rival != "" {
		t.Assume(c.at, "of the Ingresses that give one host different certificates, the one with this line is the oldest")
		lines = append(lines, edge.Setting(c.at, "ssl_certificate if another Ingress is older", c.rival))
	}
	return lines
}

// clientAuthority gives the Ingress whose CA verifies the clients of a server, or nil.
func (s *server) clientAuthority() *ingress {
	if i := slices.IndexFunc(s.users, func(in *ingress) bool { return in.clientCA != "" }); i >= 0 {
		return s.users[i]
	}
	return nil
}

// clientTLS gives the lines with which a server verifies its clients.
func (t *translator) clientTLS(s *server) (lines directives) {
	in := s.clientAuthority()
	if in == nil {
		return nil
	}
	if v := in.get("auth-tls-match-cn"); v.set() {
		lines = append(lines, edge.If(v.at, []string{"$ssl_client_s_dn", "!~", v.text}, edge.Line(v.at, "return", "403", "client certificate unauthorized")))
	}
	ref, verify, depth := in.get("auth-tls-secret"), t.with(in, "auth-tls-verify-client"), t.with(in, "auth-tls-verify-depth")
	lines = append(lines, edge.Line(ref.at, "ssl_client_certificate", in.clientCA), edge.Line(verify.at, "ssl_verify_client", verify.text),
		edge.Line(depth.at, "ssl_verify_depth", choose(depth.number() == 0, "1", depth.text)))
	if v := in.get("auth-tls-error-page"); v.set() {
		lines = append(lines, t.raw(v.at, "error_page 495 496 =", v.text)...)
	}
	for _, other := range s.users {
		if other.clientCA != "" && !t.Site.Dated(in.Object, other.Object) && differ(in, other, []string{"auth-tls-"}) {
			return append(lines, ageMark(ref.at, in, other, "says how clients are verified"))
		}
	}
	return lines
}

// clientHeaders tell a backend of the client's certificate.
func clientHeaders(in *ingress, directive string) directives {
	if in == nil {
		return nil
	}
	at := in.get("auth-tls-secret").at
	lines := directives{
		edge.Line(at, directive, "ssl-client-verify", "$ssl_client_verify"),
		edge.Line(at, directive, "ssl-client-subject-dn", "$ssl_client_s_dn"),
		edge.Line(at, directive, "ssl-client-issuer-dn", "$ssl_client_i_dn"),
	}
	if v := in.get("auth-tls-pass-certificate-to-upstream"); v.on() {
		lines = append(lines, edge.Line(v.at, directive, "ssl-client-cert", "$ssl_client_escaped_cert"))
	}
	return lines
}

// backendTLS gives the lines with which an Ingress, which may be nil, speaks TLS to its backends.
func (t *translator) backendTLS(in *ingress, inServer bool) (lines directives) {
	ref := in.get("proxy-ssl-secret")
	if !ref.set() {
		return nil
	}
	var names []string
	if in.backendCA != "" {
		lines = append(lines, edge.Line(ref.at, "proxy_ssl_trusted_certificate", in.backendCA))
		names = []string{"proxy-ssl-ciphers", "proxy-ssl-protocols", "proxy-ssl-verify", "proxy-ssl-verify-depth"}
	}
	if !inServer || in.get("proxy-ssl-name").set() {
		names = append(names, "proxy-ssl-name", "proxy-ssl-server-name")
	}
	for _, name := range names {
		if v := t.with(in, name); v.set() {
			lines = append(lines, t.raw(v.at, edge.DirectiveOf(name), v.text)...)
		}
	}
	if in.backendIdentity {
		lines = append(lines, edge.Line(ref.at, "proxy_ssl_certificate", in.backendCA), edge.Line(ref.at, "proxy_ssl_certificate_key", in.backendCA))
	}
	return lines
}
