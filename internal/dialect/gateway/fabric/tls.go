package fabric

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// verifyDepth is how long a chain of certificates the controller lets nginx follow.
	verifyDepth = "4"
	// systemRoots is where the image has the well-known authorities.
	systemRoots = "/etc/ssl/cert.pem"
	tlsSecret   = "kubernetes.io/tls"
)

// tlsOptions are the only keys that a listener's tls.options may have.
var tlsOptions = map[string]struct {
	directive string
	form
}{
	"nginx.org/ssl-protocols":             {"ssl_protocols", protocols},
	"nginx.org/ssl-ciphers":               {"ssl_ciphers", ciphers},
	"nginx.org/ssl-prefer-server-ciphers": {"ssl_prefer_server_ciphers", oneOf("on", "off")},
}

// serverTLS gives what a server of an HTTPS listener has, or else why the listener is not served.
func (t *translator) serverTLS(l *gateway.Listener) (block, *fault) {
	if l.Node == nil {
		return t.placeholder(l.Pos), nil
	}
	b, f := t.certificates(l)
	if f != nil {
		return nil, f
	}
	for _, field := range l.Node.Get("tls", "options").Fields() {
		option, known := tlsOptions[field.Key]
		if !known {
			return nil, faultAt(field.Pos, "the TLS option %q is not one of the controller's", field.Key)
		} else if mark := unfilled(field); mark != nil {
			b = append(b, mark)
		} else if f := option.fault(field); f != nil {
			return nil, f
		} else {
			b = append(b, edge.Line(field.Pos, option.directive, strings.Fields(field.Value)...))
		}
	}
	clients, f := t.verifyClients(l)
	return append(b, clients...), f
}

func (t *translator) placeholder(at source.Pos) block {
	return keyPair(at, "ssl_certificate", t.SecretFile("", "placeholder", nil))
}

func keyPair(at source.Pos, directive, file string) block {
	return block{edge.Line(at, directive, file), edge.Line(at, directive+"_key", file)}
}

// certificates gives those of a listener that can be used. It is a fault if none can.
func (t *translator) certificates(l *gateway.Listener) (b block, unusable *fault) {
	unusable = faultAt(l.Node.Nearest("tls"), "it has no tls.certificateRefs")
	for _, ref := range l.Certificates {
		if !ref.Is("Secret") {
			return nil, faultAt(ref.Node.Pos, "the certificate %q is of the kind %s, not a Secret", ref.Name, ref.Kind)
		}
		if f := t.keyPairFault(ref); f != nil {
			unusable = f
		} else if ref.Permit != gateway.Refused {
			b = slices.Concat(b, keyPair(ref.Node.Nearest("name"), "ssl_certificate", t.SecretFile(ref.Namespace, ref.Name, nil)), unsure(ref))
		}
	}
	if b == nil {
		return nil, unusable
	}
	return b, nil
}

// unsure gives a mark for a reference whose grant the source may hide.
func unsure(ref gateway.Ref) block {
	if ref.Permit != gateway.Unsure {
		return nil
	}
	return block{edge.Unknown(ref.Node.Pos, "the source does not show whether a ReferenceGrant allows the "+ref.Kind+" "+ref.Namespace+"/"+ref.Name, ref.Node)}
}

// secretType gives the type of a Secret, or nothing if the source does not show it.
func secretType(secret *kube.Object) string {
	if secret == nil || secret.Get("sops") != nil && strings.HasPrefix(secret.Get("type").String(), "ENC[") {
		return ""
	}
	return cmp.Or(secret.Get("type").String(), "Opaque")
}

func (t *translator) keyPairFault(ref gateway.Ref) *fault {
	secret := t.Site.Find("Secret", ref.Namespace, ref.Name)
	if kind := secretType(secret); kind != "" && kind != tlsSecret {
		return faultAt(ref.Node.Nearest("name"), "%s is of the type %q", name(secret), kind).fixedBy("%s: give it the type %s", secret.Nearest("type"), tlsSecret)
	}
	return nil
}

// verifyClients gives what makes a server ask for a client's certificate, if the Gateway wants that on a port.
func (t *translator) verifyClients(l *gateway.Listener) (b block, unusable *fault) {
	if t.gw.Object == nil {
		return nil, nil
	}
	frontend := t.gw.Object.Get("spec", "tls", "frontend")
	validation := frontend.Get("perPort").Find("port", strconv.Itoa(l.Port)).Get("tls", "validation")
	if len(validation.Get("caCertificateRefs").Items()) == 0 {
		validation = frontend.Get("default", "validation")
	}
	var namespaces, names []string
	for _, n := range validation.Get("caCertificateRefs").Items() {
		if ref := t.refer(n, ""); ref.Permit == gateway.Refused {
			unusable = cmp.Or(unusable, &fault{}) // The lack of a grant is reported.
		} else if f := t.authorityFault(ref); f != nil {
			unusable = f
		} else {
			b, namespaces, names = append(b, unsure(ref)...), append(namespaces, ref.Namespace), append(names, ref.Name)
		}
	}
	if names == nil {
		return nil, unusable
	}
	at := validation.Pos
	if mode := validation.Get("mode"); mode.String() == "AllowInsecureFallback" {
		return append(b, edge.Line(mode.Pos, "ssl_verify_client", "optional_no_ca")), nil
	}
	const refusal = "@frontend_tls_verify_failed"
	return append(b,
		edge.Line(at, "ssl_client_certificate", t.SecretFile(strings.Join(namespaces, "_"), strings.Join(names, "_"), nil)),
		edge.Line(at, "ssl_verify_client", "on"), edge.Line(at, "ssl_verify_depth", verifyDepth), edge.Line(at, "error_page", "495", "496", "=", refusal),
		edge.Block(at, []string{"location", refusal}, edge.Line(at, "return", "444"))), nil
}

// refer reads a reference of the Gateway, and reports it if it lacks a grant.
func (t *translator) refer(n *kube.Node, kind string) gateway.Ref {
	ref, missing := gateway.Refer(t.Site, t.gw.Object, n, kind)
	if missing != nil {
		*t.Report(edge.MissingGrant, nil, missing.Pos, "") = *missing
	}
	return ref
}

// authorityFault says why a ConfigMap or a Secret gives no certificate to verify others by.
func (t *translator) authorityFault(ref gateway.Ref) *fault {
	at := ref.Node.Nearest("name")
	if ref.Kind != "ConfigMap" && ref.Kind != "Secret" || ref.Group != "" && ref.Group != "core" {
		return faultAt(at, "the CA certificate %q is neither a ConfigMap nor a Secret", ref.Name)
	}
	switch o := t.Site.Find(ref.Kind, ref.Namespace, ref.Name); {
	case o != nil && !hasKey(o, "ca.crt"):
		return faultAt(at, "%s has no key ca.crt", name(o))
	case o != nil || ref.Kind == "Secret" || ref.Name == "kube-root-ca.crt" || len(t.Site.Objects.Named("Bundle", ref.Name)) > 0:
		// The cluster makes the one ConfigMap, and trust-manager one for each Bundle.
	case t.mayHide(ref.Kind, ref.Namespace):
		t.Assume(at, "the ConfigMap %s/%s, which the source does not show, has a CA certificate", ref.Namespace, ref.Name)
	default:
		return t.absent(at, ref.Kind, ref.Namespace, ref.Name)
	}
	return nil
}

func hasKey(o *kube.Object, key string) bool {
	return slices.ContainsFunc(o.Entries(), func(e kube.Entry) bool { return e.Node.Key == key })
}

// writeClientCertificate writes the certificate that the Gateway shows to backends.
func (t *translator) writeClientCertificate() {
	if t.gw.Object == nil || t.gw.Object.Get("spec", "tls", "backend", "clientCertificateRef") == nil {
		return
	}
	ref := t.refer(t.gw.Object.Get("spec", "tls", "backend", "clientCertificateRef"), "Secret")
	if f := cmp.Or(oneOf("Secret").fault(ref.Node.Get("kind")), t.keyPairFault(ref)); f != nil {
		t.refuse(edge.Rejected, t.gw.Object, f, "backends are shown no client certificate")
	} else if ref.Permit != gateway.Refused {
		t.http = append(t.http, keyPair(ref.Node.Pos, "proxy_ssl_certificate", t.SecretFile(ref.Namespace, ref.Name, nil))...)
	}
}

// backendTLS gives the BackendTLSPolicy of a backend, or nil, and a mark if that hinges on their ages.
func (t *translator) backendTLS(b edge.Backend) (winner *policy, doubts block) {
	for _, p := range t.policies[serviceOf(b)] {
		if p.Kind() != "BackendTLSPolicy" || !slices.ContainsFunc(p.refs, func(ref *kube.Node) bool {
			section := ref.Get("sectionName")
			return ref.Get("name").String() == b.Name && (section == nil || b.Spec == nil || section.Value == b.Spec.Get("name").String())
		}) {
			continue
		}
		if winner == nil {
			winner = p
		} else if edge.Digest(p.Get("spec", "validation")) != edge.Digest(winner.Get("spec", "validation")) {
			doubts = append(doubts, t.reportLoser(winner, p, p.Nearest("spec", "targetRefs"), "the TLS of "+b.Label())...)
		}
	}
	return winner, doubts
}

// backendTLSFault says why the controller does not take a BackendTLSPolicy.
func (t *translator) backendTLSFault(p *policy) *fault {
	validation := p.Get("spec", "validation")
	refs, wellKnown := validation.Get("caCertificateRefs").Items(), validation.Get("wellKnownCACertificates")
	switch host := validation.Get("hostname").String(); {
	case !gateway.IsHostname(host):
		return faultAt(p.Nearest("spec", "validation", "hostname"), "%q is no hostname", host)
	case wellKnown != nil && len(refs) == 0:
		return oneOf("System").fault(wellKnown)
	case wellKnown != nil || len(refs) != 1:
		return faultAt(validation.Nearest("caCertificateRefs"), "it must have either one of caCertificateRefs or wellKnownCACertificates")
	}
	ref, _ := gateway.Refer(t.Site, p.Object, refs[0], "")
	if secret := t.Site.Find("Secret", ref.Namespace, ref.Name); ref.Kind == "Secret" && secretType(secret) == "Opaque" {
		return t.keyPairFault(ref)
	}
	return t.authorityFault(ref)
}

// verifyBackend gives the directives of a module, proxy or grpc, that a BackendTLSPolicy asks for.
func (t *translator) verifyBackend(p *policy, module string) block {
	validation := p.Get("spec", "validation")
	at, roots := validation.Pos, systemRoots
	for _, ref := range validation.Get("caCertificateRefs").Items() {
		roots = t.SecretFile(edge.Namespace(p.Object), ref.Get("name").String(), nil)
	}
	if names := validation.Get("subjectAltNames"); names != nil {
		t.refuse(edge.Rejected, p.Object, faultAt(names.Pos, "%s ignores subjectAltNames", product), "only the hostname is verified").Severity = finding.Warning
	}
	return block{
		edge.Line(at, module+"_ssl_server_name", "on"), edge.Line(at, module+"_ssl_verify", "on"), edge.Line(at, module+"_ssl_verify_depth", verifyDepth),
		edge.Line(validation.Nearest("hostname"), module+"_ssl_name", validation.Get("hostname").String()),
		edge.Line(validation.Nearest("caCertificateRefs"), module+"_ssl_trusted_certificate", roots),
	}
}
