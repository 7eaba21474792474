package live

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A secretKind is what a controller wants to find in a Secret.
type secretKind struct {
	typ  corev1.SecretType
	keys []string
	// spoils are the statuses that a request may get only because the content is not the real one.
	spoils []int
}

var (
	refusals = []int{http.StatusUnauthorized, http.StatusForbidden}

	keyPair    = secretKind{corev1.SecretTypeTLS, []string{"tls.crt", "tls.key"}, nil}
	clientCA   = secretKind{"nginx.org/ca", []string{"ca.crt"}, nil}
	backendCA  = secretKind{"nginx.org/ca", []string{"ca.crt"}, []int{http.StatusBadGateway}}
	backendTLS = secretKind{corev1.SecretTypeTLS, []string{"tls.crt", "tls.key", "ca.crt"}, []int{http.StatusBadGateway}}
	passwords  = secretKind{"nginx.org/htpasswd", []string{"auth", "htpasswd"}, refusals[:1]}
)

// secretFields holds the fields that name a Secret, spelt as in roles.
var secretFields = map[string]secretKind{
	"spec.tls.secretName": keyPair, "spec.tls.secret": keyPair, "spec.listeners.tls.certificateRefs": keyPair, "spec.egressMTLS.tlsSecret": keyPair,
	"@auth-tls-secret": clientCA, "spec.ingressMTLS.clientCertSecret": clientCA,
	"@proxy-ssl-secret": backendTLS, "spec.egressMTLS.trustedCertSecret": backendCA, "spec.externalAuth.trustedCertSecret": backendCA,
	"@auth-secret": passwords, "@basic-auth-secret": passwords, "spec.basicAuth.secret": passwords, "spec.basic.secretRef": passwords,
	"spec.apiKey.clientSecret": {"nginx.org/apikey", []string{"client"}, refusals},
}

// A secret stands in for a Secret that a copy names. Nothing of the real one is read.
type secret struct {
	secretKind
	namespace, name string
	hosts           []string
}

// addSecrets stands in for the Secrets that a copy names.
func (d *draft) addSecrets(c *replica) {
	for _, a := range c.Get("metadata", "annotations").Fields() {
		_, name, _ := strings.Cut(a.Key, "/")
		d.findSecrets(c, a, "@"+name, nil)
	}
	if spec := c.Get("spec"); spec != nil {
		d.findSecrets(c, spec, "spec", nil)
	}
}

// findSecrets looks below a field. A certificate is for the hosts that the nearest field around it names.
func (d *draft) findSecrets(c *replica, n *kube.Node, path string, hosts []*kube.Node) {
	kind, found := secretFields[path]
	switch {
	case found && n.Is(kube.String) && n.Value != "":
		namespace, name := resolve(c.origin, n.Value)
		n.Value = d.reference(n.Value)
		d.addSecret(kind, d.namespace(namespace), name, hosts)
	case found && n.Get("name").Is(kube.String):
		d.addSecret(kind, cmp.Or(n.Get("namespace").String(), d.namespace(edge.Namespace(c.origin))), n.Get("name").Value, hosts)
	default:
		if host := cmp.Or(n.Get("host"), n.Get("hostname")); host != nil {
			hosts = []*kube.Node{host}
		} else if list := n.Get("hosts"); list != nil {
			hosts = list.Items()
		}
		for _, child := range n.Children {
			d.findSecrets(c, child, strings.TrimSuffix(path+"."+child.Key, "."), hosts)
		}
	}
}

func (d *draft) addSecret(kind secretKind, namespace, name string, hosts []*kube.Node) {
	i := slices.IndexFunc(d.secrets, func(s *secret) bool { return s.namespace == namespace && s.name == name })
	if i < 0 {
		i, d.secrets = len(d.secrets), append(d.secrets, &secret{namespace: namespace, name: name})
	}
	s := d.secrets[i]
	if s.typ != corev1.SecretTypeTLS { // One Secret can hold both a key pair and a CA.
		s.typ = kind.typ
	}
	s.keys, s.spoils = slices.Concat(s.keys, kind.keys), slices.Concat(s.spoils, kind.spoils)
	for _, host := range hosts {
		s.hosts = append(s.hosts, host.Value)
	}
}

// secretObject fills a Secret with throwaway content. Its password files hold the given users.
func (d *draft) secretObject(s *secret, users []string) (*kube.Object, error) {
	certificate, key, err := selfSigned(s.hosts)
	if err != nil {
		return nil, fmt.Errorf("make a certificate for %q: %w", s.hosts, err)
	}
	var file []byte
	for _, user := range append([]string{rand.Text() + ":" + rand.Text()}, users...) { // An empty file would be a fault.
		name, password, _ := strings.Cut(user, ":")
		digest := sha1.Sum([]byte(password))
		file = fmt.Appendf(file, "%s:{SHA}%s\n", name, base64.StdEncoding.EncodeToString(digest[:]))
	}
	content := map[string][]byte{"tls.crt": certificate, "ca.crt": certificate, "tls.key": key, "auth": file, "htpasswd": file, "client": []byte(rand.Text())}
	o := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: d.meta(s.namespace, s.name), Type: s.typ, Data: map[string][]byte{}}
	for _, name := range s.keys {
		o.Data[name] = content[name]
	}
	return cluster.Untyped(o), nil
}

// selfSigned makes a certificate that lasts a day, and its key, in PEM.
func selfSigned(hosts []string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ngxproof"}, DNSNames: hosts, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 1),
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}
