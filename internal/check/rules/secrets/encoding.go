package secrets

import (
	"strings"
	"unicode/utf8"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

var secretEncoding = &rule.Rule{
	ID:       "secret-encoding",
	Severity: finding.Error,
	Doc: `A Secret's value is not encoded as its field requires.

The API server refuses a value under data that is not base64. One under stringData is taken as it is, so
base64 there arrives still encoded. And "echo" without -n leaves a newline in a password, which is a warning.

Put plain text under stringData, or encode it once with: printf %s "$value" | base64`,
	Bad: `-- secret.yaml --
apiVersion: v1
kind: Secret
metadata: {name: database}
data: {username: shop-app}
`,
	Good: `-- secret.yaml --
apiVersion: v1
kind: Secret
metadata: {name: database}
stringData: {username: shop-app}
`,
	Target: func(pass *rule.Pass) {
		for _, o := range secretsOf(pass) {
			for _, e := range o.Entries() {
				if !e.Node.Volatile && !credential.IsReference(e.Node.Value) {
					checkEncoding(pass, o, e)
				}
			}
		}
	},
}

func checkEncoding(pass *rule.Pass, o *kube.Object, e kube.Entry) {
	key, text := e.Node.Key, e.Text.Data
	report := func(format string) *rule.Report { return pass.Report(e.Node.Pos, format, key, o.Name()).In(o) }
	line, ended := strings.CutSuffix(text, "\n")
	switch {
	case e.Undecodable:
		report("the key %q of Secret %q is under data and is not base64, so the API server refuses it").As(unlessDummy(e)).Fix("encode it, or move it to stringData")
	case isEncodedTwice(text) && (strings.Contains(key, ".") || key == "ssh-privatekey") && !strings.Contains(key, "64"): // An application may want a variable so.
		report("the key %q of Secret %q is encoded once too often, so its reader gets base64").Fix("encode it once under data, or not at all under stringData")
	case ended && !strings.Contains(line, "\n") && !strings.Contains(key, ".") && isLiteral(e) && isComparedWhole(key, line):
		report("the key %q of Secret %q ends in a newline, which becomes part of the value").As(finding.Warning).Fix("encode it with printf %%s or echo -n, or write |- for a block")
	case o.Get("data", key) == e.Node && !utf8.ValidString(text) && len(text) < maxTyped && credential.Judge(e.Node.Value) != credential.Random && isComparedWhole(key, "") && !strings.HasSuffix(e.Node.Value, "="):
		report("the key %q of Secret %q decodes to bytes that are not text, so it was probably never encoded").As(finding.Warning).Fix("encode it, or move it to stringData")
	}
}

// maxTyped is the length below which binary data is more likely to be a word that was taken for base64.
const maxTyped = 16

// isEncodedTwice reports whether a text is base64 of PEM or of a Docker config.
func isEncodedTwice(text string) bool {
	return strings.HasPrefix(text, "LS0tLS1CRUdJTi") || strings.HasPrefix(text, "eyJhdXRocyI6")
}

// isComparedWhole reports whether a key is one that is used as it is, and not read as a file of lines.
func isComparedWhole(key, value string) bool {
	return credential.RoleOf(key) != credential.Unnamed && credential.Judge(value) != credential.Hashed && key != "auth" && !strings.Contains(key, "htpasswd")
}
