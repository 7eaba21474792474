package secrets

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// typeKeys gives the keys that the API server requires of each type of Secret.
var typeKeys = map[string][]string{
	"kubernetes.io/tls":              {"tls.crt", "tls.key"},
	"kubernetes.io/dockerconfigjson": {".dockerconfigjson"},
	"kubernetes.io/dockercfg":        {".dockercfg"},
	"kubernetes.io/ssh-auth":         {"ssh-privatekey"},
}

var secretTypeMismatch = &rule.Rule{
	ID:       "secret-type-mismatch",
	Severity: finding.Error,
	Doc: `A Secret lacks the keys that its type or its user requires.

The API server refuses a TLS, registry, basic-auth or SSH Secret without its keys. The kubelet ignores a
pull Secret of any other type, an Ingress needs tls.crt and tls.key, and ingress-nginx reads passwords from "auth".

Name the keys and the type as the message says.`,
	Bad: `-- secret.yaml --
apiVersion: v1
kind: Secret
metadata: {name: shop-tls}
type: kubernetes.io/tls
stringData: {cert.pem: "${CERTIFICATE}", tls.key: "${KEY}"}
`,
	Good: `-- secret.yaml --
apiVersion: v1
kind: Secret
metadata: {name: shop-tls}
type: kubernetes.io/tls
stringData: {tls.crt: "${CERTIFICATE}", tls.key: "${KEY}"}
`,
	Target: func(pass *rule.Pass) {
		refused := map[*kube.Object]bool{}
		for _, o := range secretsOf(pass) {
			refused[o] = !checkType(pass, o)
		}
		find := func(user *kube.Object, name string) *kube.Object {
			if o := pass.Objects.Find("Secret", user.Namespace(), name); o != nil && o.IsSecret() && !refused[o] && !credential.IsReference(typeOf(o)) {
				return o
			}
			return nil
		}
		for _, user := range pass.Objects.All() {
			checkPullSecrets(pass, user, find)
			for _, need := range needs(pass, user) {
				if o := find(user, need.secret); o != nil && len(o.Entries()) > 0 && entry(o, need.key).Node == nil {
					pass.Report(keysAt(o), "Secret %q has no key %q, which %s reads; it has %s", o.Name(), need.key, user.ID(), keysOf(o)).In(o).Fix("name the key %q", need.key)
					refused[o] = true
				}
			}
		}
	},
}

func typeOf(o *kube.Object) string { return cmp.Or(o.Get("type").String(), "Opaque") }

// keysAt gives the place of a key that is likely to be misnamed, or else of the keys.
func keysAt(o *kube.Object) source.Pos {
	for _, e := range o.Entries() {
		if !slices.Contains([]string{"tls.crt", "tls.key", "ca.crt"}, e.Node.Key) {
			return e.Node.Pos
		}
	}
	return cmp.Or(o.Get("data"), o.Get("stringData"), o.Get("type"), o.Node).At()
}

func keysOf(o *kube.Object) string {
	var keys []string
	for _, e := range o.Entries() {
		keys = append(keys, strconv.Quote(e.Node.Key))
	}
	return cmp.Or(strings.Join(keys, ", "), "none")
}

// checkType reports whether the API server takes a Secret for its type.
func checkType(pass *rule.Pass, o *kube.Object) bool {
	kind, wanted := typeOf(o), typeKeys[typeOf(o)]
	if kind == "kubernetes.io/basic-auth" && entry(o, "username").Node == nil {
		wanted = []string{"password"}
	}
	for _, key := range wanted {
		switch e := entry(o, key); {
		case e.Node == nil:
			pass.Report(keysAt(o), "Secret %q of type %s has no key %q, so the API server refuses it; it has %s", o.Name(), kind, key, keysOf(o)).In(o).Fix("name the key %q", key)
			return false
		case key[0] == '.' && isLiteral(e) && !isEncodedTwice(e.Text.Data) && !isJSONObject(e.Text.Data):
			pass.Report(e.Node.Pos, "the key %q of Secret %q is not a JSON object, so the API server refuses it", key, o.Name()).In(o).
				As(unlessDummy(e)).Fix("make it with kubectl create secret docker-registry")
			return false
		}
	}
	if kind == "kubernetes.io/service-account-token" && o.Get("metadata", "annotations", "kubernetes.io/service-account.name") == nil {
		pass.Report(o.Nearest("type"), "Secret %q of type %s names no service account, so the API server refuses it", o.Name(), kind).In(o).
			Fix("add the annotation kubernetes.io/service-account.name")
		return false
	}
	return true
}

func isJSONObject(text string) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal([]byte(text), &fields) == nil
}

// unlessDummy gives the severity of a value that cannot work: one that is there to be replaced is no error.
func unlessDummy(e kube.Entry) finding.Severity {
	if !e.Undecodable && credential.Judge(e.Text.Data) == credential.Dummy || credential.Judge(e.Node.Value) == credential.Dummy {
		return finding.Warning
	}
	return finding.Error
}

func checkPullSecrets(pass *rule.Pass, user *kube.Object, find func(*kube.Object, string) *kube.Object) {
	list := user.Get("imagePullSecrets")
	if pod := kube.PodOf(user); pod != nil {
		list = pod.Spec.Get("imagePullSecrets")
	}
	for _, item := range list.Items() {
		if o := find(user, item.Get("name").String()); o != nil && !strings.HasPrefix(typeOf(o), "kubernetes.io/docker") {
			pass.Report(cmp.Or(o.Get("type"), o.Get("kind")).At(), "Secret %q is of type %s, so the kubelet ignores it in imagePullSecrets", o.Name(), typeOf(o)).In(o).
				Fix("give it the type kubernetes.io/dockerconfigjson and the key .dockerconfigjson")
		}
	}
}

// A need is a key that an object reads from a Secret in its own namespace.
type need struct{ secret, key string }

func needs(pass *rule.Pass, user *kube.Object) []need {
	var all []need
	for _, site := range tlsSites(pass, user) {
		for _, ref := range site.secrets {
			if user.Get("spec", "parentRefs") == nil && ref.namespace == user.Namespace() {
				all = append(all, need{ref.name, "tls.crt"}, need{ref.name, "tls.key"})
			}
		}
	}
	annotation := func(name string) string {
		return user.Get("metadata", "annotations", "nginx.ingress.kubernetes.io/"+name).String()
	}
	if name := annotation("auth-secret"); name != "" && annotation("auth-secret-type") != "auth-map" {
		all = append(all, need{strings.TrimPrefix(name, user.Namespace()+"/"), "auth"})
	}
	if name := annotation("auth-tls-secret"); name != "" {
		all = append(all, need{strings.TrimPrefix(name, user.Namespace()+"/"), "ca.crt"})
	}
	return all
}
