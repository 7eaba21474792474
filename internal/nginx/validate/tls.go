package validate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

func (c *checker) handleTLS(u use) {
	switch u.Name {
	case "ssl_session_cache", "ssl_ocsp_cache":
		for _, a := range u.Args {
			if text, ok := strings.CutPrefix(a, "shared:"); ok {
				c.declareZone(u, text, minZone, false)
			}
		}
	case "ssl_protocols":
		u.in.tls13 = u.in.tls13 || slices.ContainsFunc(u.Args, func(a string) bool { return strings.EqualFold(a, "TLSv1.3") || hasPlaceholder(a) })
	case "ssl_certificate_cache":
		c.cacheWithMax(u)
	}
}

func hasCertificate(server *block) bool { return server.holder("ssl_certificate") != nil }

// rejectsHandshake reports whether a server may do without a certificate.
func rejectsHandshake(server *block) bool {
	return server.isOn("ssl_reject_handshake") || server.section.isUnfilled(server.inherited("ssl_reject_handshake"))
}

func (c *checker) noCertificate(at *syntax.Directive, what string) {
	c.lacks(at, ruleMissing, `no "ssl_certificate" is defined for %s`, what).Fix = `add "ssl_certificate" and "ssl_certificate_key"`
}

// checkSocketTLS checks that some server of a TLS address can answer every handshake.
func (c *checker) checkSocketTLS(s *socket) {
	if !s.ssl && !s.quic {
		return
	}
	switch first := s.byDefault; {
	case hasCertificate(first):
		if s.quic && !allowsTLS13(first) {
			c.fail(first.opener, ruleConflict, `"ssl_protocols" must enable TLSv1.3 for "listen ... quic"`)
		}
	case !rejectsHandshake(first):
		c.noCertificate(first.opener, `this server, which is the default one of an address with "listen ... ssl" or "quic"`)
	default:
		for _, server := range s.servers {
			if !hasCertificate(server) && !rejectsHandshake(server) {
				c.noCertificate(server.opener, `this server, which has an address with "listen ... ssl" or "quic"`)
			}
		}
	}
}

func allowsTLS13(server *block) bool {
	h := server.holder("ssl_protocols")
	return h == nil || h.tls13 || server.own("include") != nil
}

// tlsSwitch gives the directive that turns on TLS for this server alone, or nil. In http, and in
// stream once it has virtual servers, it is the address that has TLS.
func (c *checker) tlsSwitch(server *block) *syntax.Directive {
	if c.tlsByServer(server) {
		for _, d := range server.all("listen") {
			if hasParam(d, "ssl") {
				return d
			}
		}
	}
	if mode := strings.ToLower(server.value("starttls")); mode == "on" || mode == "only" {
		return server.inherited("starttls")
	}
	if spec, ok := catalog.Lookup("ssl", server.context); ok && spec.In(c.version) && server.isOn("ssl") {
		return server.inherited("ssl")
	}
	return nil
}

func (c *checker) tlsByServer(server *block) bool {
	return server.context == catalog.MailServer || server.context == catalog.StreamServer && !c.version.AtLeast(virtualStreams)
}

// compileCertificates checks the variables in the names of certificates and their keys. nginx looks
// at them only for the servers that it sets TLS up for.
func (c *checker) compileCertificates(s *section) {
	seen := map[[2]*block]bool{}
	for _, server := range s.blocks {
		if server.context&(catalog.Server|catalog.StreamServer) == 0 || c.tlsByServer(server) && c.tlsSwitch(server) == nil {
			continue
		}
		holders := [2]*block{server.holder("ssl_certificate"), server.holder("ssl_certificate_key")}
		if holders[0] == nil || holders[1] == nil || seen[holders] {
			continue
		}
		seen[holders] = true
		certificates, keys := holders[0].all("ssl_certificate"), holders[1].all("ssl_certificate_key")
		for _, d := range slices.Concat(certificates, keys[:min(len(keys), len(certificates))]) {
			if len(d.Args) == 1 && !d.Recovered && len(placeholders(s, d.Args, expanded)) == 0 {
				c.template(s, d, d.Args[0])
			}
		}
	}
}

// checkServerTLS checks the TLS settings that a server ends up with.
func (c *checker) checkServerTLS(server *block) {
	on := c.tlsSwitch(server)
	switch {
	case on == nil && c.tlsByServer(server):
		return
	case hasCertificate(server):
		c.checkKeys(server, on)
	case rejectsHandshake(server):
	case on != nil:
		c.noCertificate(on, quote(on.Name)+" with TLS")
		return
	default:
		return
	}
	verify := strings.ToLower(server.value("ssl_verify_client"))
	trusts := server.value("ssl_client_certificate") != "" || c.version.AtLeast(catalog.V(1, 27, 2)) && server.value("ssl_trusted_certificate") != ""
	if (verify == "on" || verify == "optional") && !trusts {
		c.lacks(server.inherited("ssl_verify_client"), ruleMissing, `no "ssl_client_certificate" is defined for "ssl_verify_client"`)
	}
	if ocsp := strings.ToLower(server.value("ssl_ocsp")); verify == "optional_no_ca" && (ocsp == "on" || ocsp == "leaf") {
		c.lacks(server.inherited("ssl_ocsp"), ruleConflict, `"ssl_ocsp" cannot be used with "ssl_verify_client optional_no_ca"`)
	}
	if c.version.AtLeast(catalog.V(1, 29, 3)) && server.isOn("ssl_stapling") && server.isOn("ssl_certificate_compression") {
		c.lacks(server.inherited("ssl_stapling"), ruleConflict, `"ssl_stapling" cannot be used with "ssl_certificate_compression"`)
	}
}

// checkKeys checks that each certificate has a key. nginx names the directive that turns TLS on, if there is one.
func (c *checker) checkKeys(server *block, on *syntax.Directive) {
	certificates, keys := server.holder("ssl_certificate").setting("ssl_certificate"), 0
	if h := server.holder("ssl_certificate_key"); h != nil {
		keys = 1 + len(h.setting("ssl_certificate_key").more)
	}
	if keys > len(certificates.more) {
		return
	}
	last := certificates.first
	if n := len(certificates.more); n > 0 {
		last = certificates.more[n-1]
	}
	c.lacks(cmp.Or(on, last), ruleMissing, `no "ssl_certificate_key" is defined for the certificate at %s`, place(last))
}

// checkBackendTLS checks the settings of a block whose backend may be reached over TLS.
func (c *checker) checkBackendTLS(b *block, prefix string) {
	certificate, verify := prefix+"_ssl_certificate", prefix+"_ssl_verify"
	if b.value(certificate) != "" && b.holder(certificate+"_key") == nil {
		c.lacks(b.inherited(certificate), ruleMissing, "no %q is defined for %q", certificate+"_key", certificate)
	}
	if trusted := prefix + "_ssl_trusted_certificate"; b.isOn(verify) && b.value(trusted) == "" {
		c.lacks(b.inherited(verify), ruleMissing, "no %q is defined for %q", trusted, verify)
	}
}
