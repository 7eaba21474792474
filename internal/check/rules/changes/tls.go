package changes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A certified is a host, and the field that names its Secret. That is nil for the default certificate.
type certified struct {
	host   string
	secret *kube.Node
}

// tlsOf gives the hosts for which an Ingress, a Gateway or a VirtualServer has TLS.
func tlsOf(o *kube.Object) []certified {
	var all []certified
	switch spec := o.Get("spec"); o.Kind() {
	case "Ingress":
		for _, entry := range spec.Get("tls").Items() {
			for _, name := range entry.Get("hosts").Items() {
				all = append(all, certified{name.Value, entry.Get("secretName")})
			}
			if entry.Get("hosts") == nil {
				all = append(all, certified{"*", entry.Get("secretName")})
			}
		}
	case "Gateway":
		for _, listener := range spec.Get("listeners").Items() {
			for _, ref := range listener.Get("tls", "certificateRefs").Items() {
				all = append(all, certified{cmp.Or(listener.Get("hostname").String(), "*"), ref.Get("name")})
			}
		}
	case "VirtualServer":
		if spec.Get("tls") != nil {
			all = append(all, certified{spec.Get("host").String(), spec.Get("tls", "secret")})
		}
	}
	return all
}

// covering gives the entry that has a host, or a wildcard for it.
func covering(entries []certified, name string) (certified, bool) {
	_, parent, _ := strings.Cut(name, ".")
	for _, want := range []string{name, "*." + parent, "*"} {
		if i := slices.IndexFunc(entries, func(c certified) bool { return c.host == want }); i >= 0 {
			return entries[i], true
		}
	}
	return certified{}, false
}

// secureServers gives the first server with TLS for each name.
func secureServers(in *dialect.Instance) map[string]*model.Server {
	servers := map[string]*model.Server{}
	for _, l := range in.Model().Listeners {
		for _, s := range l.Servers {
			for _, name := range append([]string{s.Name}, s.Names...) {
				if l.TLS && servers[name] == nil {
					servers[name] = s
				}
			}
		}
	}
	return servers
}

// securePairs gives each server that has TLS both before and after the change.
func (p change) securePairs(visit func(was, is *dialect.Instance, from, to *model.Server)) {
	for was, is := range p.configs() {
		olds, seen := secureServers(was), map[*model.Server]bool{}
		for name, s := range sorted(secureServers(is)) {
			if olds[name] != nil && !seen[s] {
				seen[s] = true
				visit(was, is, olds[name], s)
			}
		}
	}
}

var tlsRemoved = &rule.Rule{
	ID:       "tls-removed",
	Severity: finding.Warning,
	Doc: `A host that had TLS is still served, but without it.

HTTPS then fails or gets a placeholder certificate, and a controller no longer redirects plain HTTP. A browser
that has seen Strict-Transport-Security cannot reach the site at all.

Restore the tls section or the listen line, unless a load balancer in front now ends TLS.`,
	Good: anIngress,
	Bad:  edited(anIngress, "  tls: [{hosts: [shop.example], secretName: shop-tls}]\n", ""),
	Change: on(func(p change) {
		for c := range p.updated("Ingress", "Gateway", "VirtualServer") {
			var hosts, secrets []string
			entries, served := tlsOf(c.After), delta.Hosts(c.After)
			for _, had := range tlsOf(c.Before) {
				if _, has := covering(entries, had.host); !has && (had.host == "*" && entries == nil || slices.ContainsFunc(served, func(name string) bool {
					_, was := covering([]certified{had}, name)
					_, is := covering(entries, name)
					return was && !is
				})) {
					hosts, secrets = append(hosts, had.host), append(secrets, cmp.Or(had.secret.String(), "the default"))
				}
			}
			if hosts != nil {
				p.Report(slices.Concat(having(c, "tls"), c.Fields)[0].At, "%s no longer has TLS for %s, whose certificate was %s: HTTPS fails or gets a placeholder certificate",
					c.After.ID(), delta.List(hosts), delta.List(slices.Compact(secrets))).In(c.After).Fix("restore the tls section")
			}
		}
	}, func(p change) {
		for was, is := range p.configs() {
			olds, news := secureServers(was), secureServers(is)
			for _, s := range is.Model().Servers {
				if lost := slices.DeleteFunc(slices.Clone(s.Names), func(name string) bool { return olds[name] == nil || news[name] != nil }); len(lost) > 0 {
					p.Report(cmp.Or(append(slices.Clone(s.Listens), s.Block)...).Pos, "%s is no longer served with TLS: HTTPS fails or gets another server's certificate", delta.List(lost)).
						Fix("restore its listen line with ssl")
				}
			}
		}
	}),
}

var certificateChanged = &rule.Rule{
	ID:       "certificate-changed",
	Severity: finding.Warning,
	Doc: `A host gets its certificate from another Secret or file, or a TLS Secret gets another certificate.

If the new one is missing, lacks a name or has another issuer, clients fail at once. What the repository holds
of it is checked by the rules about Secrets, its expiry too.

See that the new certificate exists and covers the host before this is merged.`,
	Good: anIngress,
	Bad:  edited(anIngress, "shop-tls", "store-tls"),
	Change: on(func(p change) {
		for c := range p.updated() {
			for _, is := range tlsOf(c.After) {
				if was, ok := covering(tlsOf(c.Before), is.host); ok && !slices.ContainsFunc(tlsOf(c.Before), func(had certified) bool {
					return had.host == was.host && had.secret.String() == is.secret.String()
				}) {
					p.Report(cmp.Or(is.secret.At(), c.At()), "in %s, the certificate of %s now comes from %s, and came from %s", c.After.ID(), is.host, orDefault(is.secret), orDefault(was.secret)).In(c.After)
				}
			}
			if fields := c.Under("data.tls.crt"); c.After.IsSecret() && fields != nil {
				p.Report(fields[0].At, "%s gets another certificate", c.After.ID()).In(c.After).As(finding.Info)
			} else if fields := having(c, "dnsNames", "issuerRef", "secretName"); c.After.Kind() == "Certificate" && len(fields) > 0 {
				p.flag(c, fields, "the certificate is issued anew")
			}
		}
		p.flagControllerFlag("-default-ssl-certificate", "the hosts with no certificate of their own get another")
	}, func(p change) {
		p.securePairs(func(_, _ *dialect.Instance, from, to *model.Server) {
			if was, is := from.Origin("ssl_certificate"), to.Origin("ssl_certificate"); was != nil && is != nil && !slices.Equal(was.Args, is.Args) {
				p.Report(is.Pos, "the certificate now comes from %q, and came from %q", is.Args[0], was.Args[0])
			}
		})
	}),
}

var tlsWeakened = &rule.Rule{
	ID:       "tls-weakened",
	Severity: finding.Warning,
	Doc: `An older protocol or a weak cipher is newly allowed, or a check of certificates is turned off.

Keep TLSv1.2 as the oldest. If one client needs less, give it a server of its own.`,
	Good: aServer,
	Bad:  edited(aServer, "TLSv1.2", "TLSv1 TLSv1.2"),
	Change: on(func(p change) {
		for _, s := range p.settings() {
			var what string
			switch s.name {
			case "ssl-protocols", "proxy-ssl-protocols":
				what = olderProtocol(words(cmp.Or(s.was.String(), modernProtocols)), words(cmp.Or(s.is.String(), modernProtocols)))
			case "ssl-ciphers", "proxy-ssl-ciphers":
				what = weakerCipher(s.was.String(), s.is.String())
			case "ssl-redirect", "force-ssl-redirect", "redirect-to-https", "hsts", "proxy-ssl-verify", "auth-tls-verify-client":
				if onByDefault := s.name == "ssl-redirect" || s.name == "hsts" && s.owner.Kind() == "ConfigMap"; isOn(s.was.String()) && (s.is != nil || !onByDefault) && !isOn(s.is.String()) ||
					s.was == nil && s.name == "ssl-redirect" && !isOn(s.is.String()) && !s.created {
					what = "is turned off"
				}
			}
			if what != "" {
				p.Report(s.at, "in %s, %s %s", s.owner.ID(), s.key, what).In(s.owner)
			}
		}
	}, func(p change) {
		p.securePairs(func(was, is *dialect.Instance, from, to *model.Server) {
			report := func(name, what string) {
				if what != "" {
					p.Report(cmp.Or(to.Origin(name), to.Block).Pos, "%s %s", name, what)
				}
			}
			report("ssl_protocols", olderProtocol(protocols(was, from), protocols(is, to)))
			report("ssl_ciphers", weakerCipher(valueOf(from, "ssl_ciphers"), valueOf(to, "ssl_ciphers")))
			if valueOf(from, "ssl_verify_client") == "on" && valueOf(to, "ssl_verify_client") != "on" {
				report("ssl_verify_client", "is no longer on: a client needs no certificate")
			}
		})
	}),
}

const modernProtocols = "TLSv1.2 TLSv1.3"

func isOn(value string) bool { return strings.EqualFold(value, "true") || value == "on" }

func valueOf(s *model.Server, name string) string {
	if d := s.Origin(name); d != nil {
		return strings.Join(d.Args, " ")
	}
	return ""
}

// protocols knows that nginx allowed TLSv1 by default until 1.27.3.
func protocols(in *dialect.Instance, s *model.Server) []string {
	if written := valueOf(s, "ssl_protocols"); written != "" {
		return words(written)
	}
	if !in.Version.AtLeast(catalog.V(1, 27, 3)) {
		return words("TLSv1 TLSv1.1 " + modernProtocols)
	}
	return words(modernProtocols)
}

// olderProtocol relies on the names of the protocols sorting by age.
func olderProtocol(was, is []string) string {
	switch {
	case len(was) == 0 || len(is) == 0:
	case slices.Min(is) < slices.Min(was):
		return fmt.Sprintf("now allows %s, where the oldest was %s", slices.Min(is), slices.Min(was))
	case slices.Max(is) < slices.Max(was):
		return "no longer allows " + slices.Max(was)
	}
	return ""
}

func weakerCipher(was, is string) string {
	for _, cipher := range missing(strings.Split(is, ":"), strings.Split(was, ":")) {
		if !strings.HasPrefix(cipher, "!") && !strings.HasPrefix(cipher, "-") && strs.ContainsAny(cipher, "RC4", "DES", "MD5", "NULL", "EXP", "LOW", "ADH", "SECLEVEL=0") {
			return "now allows " + cipher
		}
	}
	return ""
}
