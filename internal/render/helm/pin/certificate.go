package pin

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"reflect"
	"slices"
	"time"
)

// A certificate has the fields of Sprig's, in PEM.
type certificate struct{ Cert, Key string }

// A request is the arguments of one of the functions. With no key one is made, and with no issuer the
// certificate signs itself.
type request struct {
	function, name string
	ips, hosts     []any
	days           int
	key            string
	issuer         any
	authority      bool
}

func (s Source) genCA(name string, days int) (certificate, error) {
	return s.genCAWithKey(name, days, "")
}

func (s Source) genCAWithKey(name string, days int, key string) (certificate, error) {
	return s.issue(request{function: "genCA", name: name, days: days, key: key, authority: true})
}

func (s Source) genSelfSignedCert(name string, ips, hosts []any, days int) (certificate, error) {
	return s.genSelfSignedCertWithKey(name, ips, hosts, days, "")
}

func (s Source) genSelfSignedCertWithKey(name string, ips, hosts []any, days int, key string) (certificate, error) {
	return s.issue(request{function: "genSelfSignedCert", name: name, ips: ips, hosts: hosts, days: days, key: key})
}

func (s Source) genSignedCert(name string, ips, hosts []any, days int, issuer any) (certificate, error) {
	return s.genSignedCertWithKey(name, ips, hosts, days, issuer, "")
}

func (s Source) genSignedCertWithKey(name string, ips, hosts []any, days int, issuer any, key string) (certificate, error) {
	return s.issue(request{function: "genSignedCert", name: name, ips: ips, hosts: hosts, days: days, key: key, issuer: issuer})
}

func (s Source) genPrivateKey(kind string) string {
	if !slices.Contains([]string{"", "rsa", "dsa", "ecdsa", "ed25519"}, kind) {
		return "Unknown type " + kind
	}
	return s.newKey("genPrivateKey")
}

// newKey gives an Ed25519 key whatever was asked for: it follows from a seed, and costs microseconds.
func (s Source) newKey(function string) string {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(s.bytes(function, ed25519.SeedSize))) // It knows the type.
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func (s Source) issue(r request) (certificate, error) {
	if r.key == "" {
		r.key = s.newKey(r.function)
	}
	key, err := parseKey(r.key)
	if err != nil {
		return certificate{}, err
	}
	subject, err := r.subject(new(big.Int).SetBytes(s.bytes(r.function, 16)))
	if err != nil {
		return certificate{}, err
	}
	issuer, signer := subject, key
	if r.issuer != nil {
		if issuer, signer, err = parseIssuer(r.issuer); err != nil {
			return certificate{}, err
		}
	}
	der, err := x509.CreateCertificate(nil, subject, issuer, key.Public(), signer) // With no randomness, ECDSA follows RFC 6979.
	return certificate{Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), Key: r.key}, err
}

// subject gives the certificate to sign. A real one is new at each deploy, so this one spans a century
// before its days start to count.
func (r request) subject(serial *big.Int) (*x509.Certificate, error) {
	start := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	c := &x509.Certificate{
		SerialNumber: serial, Subject: pkix.Name{CommonName: r.name}, NotBefore: start, NotAfter: start.AddDate(100, 0, r.days),
		KeyUsage:    x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:        r.authority, BasicConstraintsValid: true,
	}
	if r.authority {
		c.KeyUsage |= x509.KeyUsageCertSign
	}
	for _, item := range r.ips {
		ip := net.ParseIP(fmt.Sprint(item))
		if ip == nil {
			return nil, fmt.Errorf("%v is not an IP address", item)
		}
		c.IPAddresses = append(c.IPAddresses, ip)
	}
	for _, item := range r.hosts {
		host, ok := item.(string)
		if !ok {
			return nil, fmt.Errorf("the DNS name %v is not a string", item)
		}
		c.DNSNames = append(c.DNSNames, host)
	}
	return c, nil
}

// parseIssuer takes our certificate or that of Sprig's buildCustomCert, whose type is not exported.
func parseIssuer(given any) (*x509.Certificate, crypto.Signer, error) {
	value, ours := reflect.ValueOf(given), reflect.TypeFor[certificate]()
	if !value.CanConvert(ours) {
		return nil, nil, fmt.Errorf("the CA is a %T, not a certificate", given)
	}
	pair, _ := reflect.TypeAssert[certificate](value.Convert(ours))
	block, _ := pem.Decode([]byte(pair.Cert))
	if block == nil {
		return nil, nil, errors.New("the CA's certificate is not PEM")
	}
	issuer, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, nil, err
	}
	key, err := parseKey(pair.Key)
	return issuer, key, err
}

func parseKey(text string) (crypto.Signer, error) {
	block, _ := pem.Decode([]byte(text))
	switch {
	case block == nil:
		return nil, errors.New("the private key is not PEM")
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	}
	key, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // What does not parse is no signer.
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errors.New("the private key is not one that can sign")
}
