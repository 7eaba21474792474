package ingressnginx

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// references are what the annotations of an Ingress lead to.
type references struct {
	// passwords, clientCA and backendCA are files. backendIdentity says that the last has a key pair too.
	passwords, clientCA, backendCA string
	backendIdentity                bool
	// These are the entries of ConfigMaps.
	authHeaders, customHeaders, fastCGIParams []*kube.Node
	origins                                   []string
}

var (
	spacedStatuses = matching("", `[\d\s,]*`)
	tightStatuses  = matching("", `\d+(,\d+)*`)
)

// interpret does what the controller's parsers do after each value has passed on its own.
func (t *translator) interpret(in *ingress) {
	if len(in.notes) == 0 {
		return
	}
	t.interpretRedirects(in)
	t.interpretOrigins(in)
	t.interpretBasicAuth(in)
	t.interpretExternalAuth(in)
	t.interpretCertificates(in)
	t.interpretCustomHeaders(in)
	t.interpretFastCGI(in)
	for _, s := range optionalSizes {
		if v := in.get(s.name); v.set() && !s.form.fits(v.text) {
			t.Report(edge.InvalidAnnotation, in.Object, v.at, "%s is %q, but must be %s; it is left out, so nginx's own default applies", s.name, v.text, s.form.wants)
		}
	}
	codes := choose(t.release.has(spacedCodes), spacedStatuses, tightStatuses)
	if v := in.get("custom-http-errors"); v.set() && !codes.fits(v.text) {
		t.reject(in, "custom-http-errors", defaulted, "must be statuses with only a comma between them")
	}
	if v := in.get("backend-protocol"); v.set() && !t.annotations["backend-protocol"].form.fits(v.text) {
		t.reject(in, "backend-protocol", defaulted, "must be "+t.annotations["backend-protocol"].form.wants)
	}
	if in.get("ssl-passthrough").on() && !t.passthrough {
		t.idle(in, "ssl-passthrough", "the controller does not run with --enable-ssl-passthrough")
		if len(t.Controller.Unseen) > 0 {
			t.Assume(in.get("ssl-passthrough").at, "the controller ignores ssl-passthrough of %s, for want of --enable-ssl-passthrough", in.ID())
		}
	}
	if in.get("auth-keepalive").number() > 0 && t.key("use-http2").on() {
		t.idle(in, "auth-keepalive", "use-http2 is true")
	}
}

func (t *translator) interpretRedirects(in *ingress) {
	if v := in.get("app-root"); v.set() {
		if u, err := url.ParseRequestURI(v.text); err != nil || u.IsAbs() {
			t.reject(in, "app-root", defaulted, "must be a path that starts with a slash")
		}
	}
	if v := in.get("temporal-redirect"); v.set() {
		if u, err := url.Parse(v.text); err != nil || !strings.HasPrefix(u.Scheme, "http") {
			t.reject(in, "temporal-redirect", defaulted, "must be an http or https URL")
			delete(in.notes, "from-to-www-redirect")
			delete(in.notes, "relative-redirects")
		}
	}
	for name, last := range map[string]int{"temporal-redirect-code": 307, "permanent-redirect-code": 308} {
		if v := in.get(name); v.set() && (v.number() < 300 || v.number() > last) {
			t.reject(in, name, defaulted, "must be a status from 300 to "+strconv.Itoa(last))
		}
	}
}

func (t *translator) interpretOrigins(in *ingress) {
	if !in.get("enable-cors").on() {
		return
	}
	v := t.with(in, "cors-allow-origin")
	for _, origin := range split(v.text) {
		switch {
		case origin == "*":
			in.origins = []string{origin}
			return
		case t.origin.fits(origin):
			in.origins = append(in.origins, origin)
		default:
			t.Report(edge.InvalidAnnotation, in.Object, v.at, "cors-allow-origin lists %q, but an origin must be %s; the controller skips it, so it gets no CORS headers", origin, t.origin.wants)
		}
	}
}

func originForm(r release) form {
	return matching("a scheme and a host, as in https://app.example", originScheme(r)+`(\*\.)?[-A-Za-z0-9.]*(:\d+)?`+choose(r.has(nullOrigin), "|null", ""))
}

// reference splits an annotation that names an object. Without ok, the Ingress has been denied.
func (t *translator) reference(in *ingress, name string, qualified bool) (namespace, object string, ok bool) {
	namespace, object, hasNamespace := strings.Cut(in.get(name).text, "/")
	if !hasNamespace {
		namespace, object = "", namespace
	}
	namespace = cmp.Or(namespace, in.namespace)
	switch {
	case strings.Contains(object, "/") || qualified && !hasNamespace:
		t.deny(in, name, "must be namespace/name")
	case in.Namespace() != "" && namespace != in.namespace && !t.key("allow-cross-namespace-resources").on():
		t.ifConfigSeen(t.deny(in, name, "allow-cross-namespace-resources is false"), "allow-cross-namespace-resources")
	default:
		ok = true
	}
	return namespace, object, ok
}

// deny rejects an annotation so that its Ingress serves nothing.
func (t *translator) deny(in *ingress, name, fault string) *finding.Finding {
	if name != "auth-tls-secret" {
		return t.reject(in, name, denied, fault)
	}
	n := in.written[name]
	in.lockout = n
	return t.Report(edge.InvalidAnnotation, in.Object, n.Pos, "%s is %q, but %s; every request to the hosts of Ingress %s answers 403", name, n.Value, fault, in.key)
}

// secretData gives the keys of a Secret, or nil if the source does not show it. A value that it does not show is nil.
func (t *translator) secretData(namespace, name string) map[string][]byte {
	secret := t.Site.Find("Secret", namespace, name)
	if secret == nil || len(secret.Entries()) == 0 { // An empty one is filled in by something else.
		return nil
	}
	data := map[string][]byte{}
	for _, e := range secret.Entries() {
		hidden := e.Undecodable || e.Node.Volatile || strings.HasPrefix(e.Text.Data, "ENC[") || edge.Unfilled(e.Text.Data)
		data[e.Node.Key] = choose(hidden, nil, []byte(e.Text.Data))
	}
	return data
}

func (t *translator) interpretBasicAuth(in *ingress) {
	kind, layout := in.get("auth-type"), in.get("auth-secret-type").or("auth-file", in.Pos)
	switch {
	case !kind.set() || in.denial != nil:
		return
	case !t.annotations["auth-type"].form.fits(kind.text):
		t.deny(in, "auth-type", "must be basic or digest")
		return
	case layout.text != "auth-file" && layout.text != "auth-map":
		t.deny(in, "auth-secret-type", "must be auth-file or auth-map")
		return
	case edge.Unfilled(in.written["auth-secret"].String()):
		return
	case !in.get("auth-secret").set():
		t.deny(in, "auth-type", "there is no auth-secret")
		return
	}
	namespace, name, ok := t.reference(in, "auth-secret", false)
	if !ok {
		return
	}
	data := t.secretData(namespace, name)
	content, hasFile := data["auth"]
	if layout.text == "auth-map" {
		content = passwordFile(data)
		name += ".map"
	} else if data != nil && !hasFile {
		in.denial = in.written["auth-secret"] // A rule reports it, at the Secret.
	}
	in.passwords = t.SecretFile(namespace, name, content)
}

// passwordFile joins users and their hashes, and gives nil if any is hidden.
func passwordFile(users map[string][]byte) []byte {
	var lines [][]byte
	for user, hash := range users {
		if hash == nil {
			return nil
		}
		lines = append(lines, slices.Concat([]byte(user+":"), hash, []byte("\n")))
	}
	slices.SortFunc(lines, bytes.Compare)
	return slices.Concat(lines...)
}

var cacheDuration = matching("", `(\S+ +)*\d+(ms|[smhdwMy])`)

func (t *translator) interpretExternalAuth(in *ingress) {
	v := in.get("auth-url")
	if !v.set() {
		return
	}
	if absoluteURL(v.text) == nil {
		t.deny(in, "auth-url", "must be a URL with a scheme and a host")
	}
	if slices.ContainsFunc(split(in.get("auth-cache-duration").text), func(s string) bool { return !cacheDuration.fits(s) }) {
		t.deny(in, "auth-cache-duration", "each item must end in a time such as 5m")
	}
	if in.get("auth-proxy-set-headers").set() {
		if _, _, ok := t.reference(in, "auth-proxy-set-headers", true); ok {
			in.authHeaders = t.headersOf(in, "auth-proxy-set-headers")
		}
	}
}

// entriesOf gives those of the ConfigMap that an annotation needs.
func (t *translator) entriesOf(in *ingress, name, ref string) []*kube.Node {
	found, hidden := t.configMap(ref)
	if hidden {
		t.doubtAnnotation(in, name, "the source does not show the ConfigMap "+ref+", which "+name+" names")
	} else if found == nil {
		t.deny(in, name, choose(strings.Contains(ref, "/"), "there is no such ConfigMap", "must be namespace/name"))
	}
	return t.filled(found, &in.doubts)
}

func (t *translator) headersOf(in *ingress, name string) []*kube.Node {
	headers := t.entriesOf(in, name, in.get(name).text)
	if i := slices.IndexFunc(headers, func(n *kube.Node) bool { return !headerName.fits(n.Key) }); i >= 0 {
		t.deny(in, name, "its key "+strconv.Quote(headers[i].Key)+" is no header name")
	}
	return headers
}

var (
	headerValue  = matching("", `[ -~]+`)
	fastCGIParam = matching("", `[-\w.]+=[-\w${}/.]*`)
)

func (t *translator) interpretCustomHeaders(in *ingress) {
	const name, allowList = "custom-headers", "global-allowed-response-headers"
	if !in.get(name).set() {
		return
	}
	in.customHeaders = t.headersOf(in, name)
	for _, n := range in.customHeaders {
		switch {
		case in.denial != nil:
		case !headerValue.fits(n.Value):
			t.deny(in, name, "its header "+n.Key+" is empty or has a character that is not allowed")
		case !slices.Contains(split(t.key(allowList).text), n.Key):
			t.ifConfigSeen(t.deny(in, name, "its header "+n.Key+" is not in "+allowList), allowList)
		}
	}
}

func (t *translator) interpretFastCGI(in *ingress) {
	const name = "fastcgi-params-configmap"
	ref := in.get(name).text
	if ref == "" {
		return
	}
	if namespace, rest, qualified := strings.Cut(ref, "/"); qualified {
		if ref = rest; in.Namespace() != "" && namespace != in.namespace && !t.key("allow-cross-namespace-resources").on() {
			t.reject(in, name, defaulted, "must be in the namespace of the Ingress")
			delete(in.notes, "fastcgi-index")
			return
		}
	}
	in.fastCGIParams = t.entriesOf(in, name, in.namespace+"/"+ref)
	if i := slices.IndexFunc(in.fastCGIParams, func(n *kube.Node) bool { return !fastCGIParam.fits(n.Key + "=" + n.Value) }); i >= 0 {
		t.reject(in, name, dropped, "its parameter "+in.fastCGIParams[i].Key+" has a character that is not allowed")
	}
}

func (t *translator) interpretCertificates(in *ingress) {
	in.clientCA, _ = t.authority(in, "auth-tls-secret")
	in.backendCA, in.backendIdentity = t.authority(in, "proxy-ssl-secret")
}

// authority gives the file with the CA of the Secret that an annotation names, and whether it has a key pair too.
func (t *translator) authority(in *ingress, annotation string) (file string, identity bool) {
	if !in.get(annotation).set() {
		return "", false
	}
	namespace, name, ok := t.reference(in, annotation, true)
	if !ok {
		return "", false
	}
	data := t.secretData(namespace, name)
	_, hasCA := data["ca.crt"]
	_, hasKey := data["tls.key"]
	switch {
	case data == nil || hasCA:
		return t.SecretFile(namespace, name, nil), data == nil || hasKey
	case hasKey:
		t.Report(edge.InvalidAnnotation, in.Object, in.get(annotation).at, `%s names the Secret %s/%s, which has no key "ca.crt", so no certificate is verified`, annotation, namespace, name)
	default:
		t.deny(in, annotation, `that Secret has no key "ca.crt"`)
	}
	return "", false
}
