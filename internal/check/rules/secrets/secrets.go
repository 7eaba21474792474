// Package secrets holds the rules about credentials in the repository, the form of Secrets, and certificates.
//
// No message quotes a secret value. What the repository does not hold is never a fault: a certificate that
// is absent, encrypted or made at render time is taken to be valid. Chains are judged by what the bundle
// holds, and not against any machine's trusted roots.
//
// In the examples, text such as "<certificate for shop.example>" stands for PEM, which the tests make.
package secrets

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// Family lists the rules.
var Family = rule.Family{Name: "secrets", Rules: []*rule.Rule{
	plaintextSecret, plaintextCredential,
	secretTypeMismatch, secretEncoding,
	invalidCertificate, keyMismatch, certificateChain, certificateExpiry, certificateNameMismatch, unissuedCertificate,
}}

// secretsOf gives the Secrets of a target.
func secretsOf(pass *rule.Pass) []*kube.Object {
	return slices.DeleteFunc(slices.Clone(pass.Objects.OfKind("Secret")), func(o *kube.Object) bool { return !o.IsSecret() })
}

// entry gives a key of a Secret. Its Node is nil if there is none.
func entry(o *kube.Object, key string) kube.Entry {
	for _, e := range o.Entries() {
		if e.Node.Key == key {
			return e
		}
	}
	return kube.Entry{}
}

// isLiteral reports whether a key holds the very text that the cluster will have.
func isLiteral(e kube.Entry) bool {
	return e.Node != nil && !e.Node.Volatile && !e.Undecodable && strings.TrimSpace(e.Text.Data) != "" && !credential.IsReference(e.Text.Data)
}

// isSample reports whether a file is in a folder of tests or examples.
func isSample(file string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(file), "/"), func(folder string) bool {
		return slices.Contains([]string{"ci", "test", "tests", "testdata", "e2e", "fixtures", "example", "examples", "sample", "samples", "docs"}, folder)
	})
}
