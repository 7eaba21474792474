package secrets

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
)

func keyOf(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func template(name string) *x509.Certificate {
	c := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		NotBefore: ruletest.Now.AddDate(-1, 0, 0), NotAfter: ruletest.Now.AddDate(1, 0, 0),
	}
	if c.IsCA = !strings.Contains(name, "."); !c.IsCA {
		c.DNSNames = []string{name}
	}
	return c
}

// makePEM makes what a phrase such as "expired certificate for shop.example" or "key for shop.example" says.
func makePEM(t testing.TB, phrase string) string {
	t.Helper()
	words := strings.Fields(phrase)
	name := words[len(words)-1]
	c, issuer := template(name), "issuer"
	if c.IsCA {
		issuer = "root"
	}
	switch words[0] {
	case "key":
		der, err := x509.MarshalPKCS8PrivateKey(keyOf(name))
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	case "expired":
		c.NotAfter = ruletest.Now.AddDate(0, 0, -1)
	case "expiring":
		c.NotAfter = ruletest.Now.AddDate(0, 0, 10)
	case "future":
		c.NotBefore = ruletest.Now.AddDate(0, 0, 10)
	case "self-signed":
		issuer = name
	}
	der, err := x509.CreateCertificate(nil, c, template(issuer), keyOf(name).Public(), keyOf(issuer))
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// withPEM fills in an example. A phrase in "<>" becomes PEM, and phrases in "[[]]", parted by commas, base64 of it.
func withPEM(t testing.TB, example string) string {
	t.Helper()
	example = regexp.MustCompile(`<([\w-]+ )?(certificate|key) (for|of) [^>]+>`).ReplaceAllStringFunc(example, func(phrase string) string {
		return strings.TrimSpace(makePEM(t, strings.Trim(phrase, "<>")))
	})
	return regexp.MustCompile(`\[\[.*?\]\]`).ReplaceAllStringFunc(example, func(phrases string) string {
		var text []byte
		for phrase := range strings.SplitSeq(strings.Trim(phrases, "[]"), ",") {
			text = append(text, makePEM(t, phrase)...)
		}
		return base64.StdEncoding.EncodeToString(text)
	})
}

func TestExamples(t *testing.T) {
	filled := rule.Family{Name: Family.Name}
	for _, r := range Family.Rules {
		r := *r
		r.Bad, r.Good = withPEM(t, r.Bad), withPEM(t, r.Good)
		filled.Rules = append(filled.Rules, &r)
	}
	ruletest.Examples(t, filled)
}
