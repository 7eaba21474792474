package secrets

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/finding"
)

const password = "tangerine-viaduct-41"

// A variant is an example, and the one finding that a rule gives for it, or none.
type variant struct {
	name, example string
	want          finding.Severity
}

const (
	fault   = finding.Error
	warning = finding.Warning
	clean   = ""
)

func hold(t *testing.T, r *rule.Rule, variants []variant) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			found := ruletest.Run(t, r, withPEM(t, v.example))
			if len(found) > 1 || (len(found) == 0) != (v.want == "") || len(found) == 1 && found[0].Severity != v.want {
				t.Fatalf("want %q, got %+v", v.want, found)
			}
			if text := fmt.Sprint(found); strings.Contains(text, password) || strings.Contains(text, "BEGIN") {
				t.Errorf("a value is quoted: %s", text)
			}
		})
	}
}

func object(file, apiVersion, kind, body string) string {
	return fmt.Sprintf("-- %s --\napiVersion: %s\nkind: %s\nmetadata: {name: shop}\n%s\n", file, apiVersion, kind, body)
}

func secret(body string) string { return object("secret.yaml", "v1", "Secret", body) }

func pod(spec string) string { return object("pod.yaml", "v1", "Pod", "spec: {"+spec+"}") }

func env(name, value string) string {
	return pod(fmt.Sprintf("containers: [{name: a, image: a, env: [{name: %s, value: %q}]}]", name, value))
}

func ingress(hosts string) string {
	return object("ingress.yaml", "networking.k8s.io/v1", "Ingress", "spec: {tls: [{secretName: shop, hosts: ["+hosts+"]}]}")
}

func certificate(names string) string {
	return object("certificate.yaml", "cert-manager.io/v1", "Certificate", "spec: {secretName: shop, dnsNames: ["+names+"]}")
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestPlaintextSecret(t *testing.T) {
	hold(t, plaintextSecret, []variant{
		{"base64 is not encryption", secret("data: {api-token: " + encode(password) + "}"), fault},
		{"a private key", secret("data: {tls.crt: [[certificate for a.internal]], tls.key: [[key for a.internal]]}"), fault},
		{"a URL", secret("stringData: {url: 'postgres://app:" + password + "@db/shop'}"), fault},
		{"a file of settings", secret(`stringData: {app.yaml: "host: db\npassword: ` + password + `\n"}`), fault},
		{"a registry", secret(`stringData: {.dockerconfigjson: '{"auths": {"registry.example": {"auth": "` + encode("ci:"+password) + `"}}}'}`), fault},
		{"a key added after SOPS ran", secret("stringData: {a: 'ENC[AES256_GCM,data:x]', password: " + password + "}\nsops: {version: 3.9.0}"), fault},
		{"a key that says nothing", secret("stringData: {stripe: " + password + "}"), warning},
		{"a dummy", secret("stringData: {password: changeme}"), warning},
		{"the object's own name", secret("stringData: {password: shop}"), warning},
		{"a hash", secret("stringData: {auth: 'ann:$apr1$salt$0123456789abcdefghijkl'}"), warning},
		{"a test's value", object("tests/secret.yaml", "v1", "Secret", "stringData: {password: "+password+"}"), warning},
		{"public values", secret("stringData: {username: shop-application-user, host: db.shop.svc, port: '5432', LOG_LEVEL: debug, url: 'https://a.example'}"), clean},
		{"a certificate", secret("data: {ca.crt: [[certificate of the issuer]]}"), clean},
		{"placeholders", secret("stringData: {password: '${PASSWORD}', token: '<path:kv/shop#token>', secret: 'vault:kv/shop#secret', key: ''}"), clean},
		{"an encoded placeholder", secret("data: {password: " + encode("vault:kv/shop#password") + "}"), clean},
		{"a SealedSecret", object("s.yaml", "bitnami.com/v1alpha1", "SealedSecret", "spec: {encryptedData: {password: AgBy3i4OJSWK9PiTySYZZA9rO43cGDEq}}"), clean},
	})
}

func TestPipedObjectsAreNotInGit(t *testing.T) {
	world, targets := ruletest.Load(t, plaintextSecret.Bad)
	piped := *targets[0]
	piped.Piped = true
	if found := plaintextSecret.Run(world, &piped); found != nil {
		t.Errorf("got %+v", found)
	}
}

func TestPlaintextCredential(t *testing.T) {
	configMap := func(data string) string { return object("c.yaml", "v1", "ConfigMap", "data: "+data) }
	hold(t, plaintextCredential, []variant{
		{"a URL in a variable", env("DATABASE_URL", "postgres://app:"+password+"@db/shop"), fault},
		{"a key of a ConfigMap", configMap("{smtpPassword: " + password + "}"), fault},
		{"nginx in a ConfigMap", configMap(`{site.conf: "location / {\n proxy_set_header Authorization \"Bearer ` + password + `\";\n}"}`), fault},
		{"Basic in nginx", `server { proxy_set_header Authorization "Basic ` + encode("app:"+password) + `"; }`, fault},
		{"an API key in nginx", `server { proxy_set_header X-Api-Key ` + password + `; }`, fault},
		{"a token that nginx compares", `server { if ($http_x_token != "` + password + `") { return 403; } }`, fault},
		{"a key beside the config", site(shopChain, shopKey), warning},
		{"an argument", pod("containers: [{name: a, image: a, args: [--db-password=" + password + "]}]"), warning},
		{"a dummy", env("POSTGRES_PASSWORD", "postgres"), warning},
		{"the values of a release", object("r.yaml", "helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec: {values: {adminPassword: "+password+"}}"), warning},
		{"a switch", env("ALLOW_EMPTY_PASSWORD", "yes"), clean},
		{"a path", env("PASSWORD_FILE", "/run/secrets/db"), clean},
		{"the name of a Secret", env("TLS_SECRET", "shop-webhook-certs"), clean},
		{"another variable", env("DATABASE_URL", "postgres://app:$(DB_PASSWORD)@db/shop"), clean},
		{"the client's own header", `server { proxy_set_header Authorization "Bearer $cookie_token"; }`, clean},
	})
}

func TestSecretTypeMismatch(t *testing.T) {
	hold(t, secretTypeMismatch, []variant{
		{"a registry's config under another name", secret("type: kubernetes.io/dockerconfigjson\nstringData: {config.json: '{}'}"), fault},
		{"a registry's config that is no JSON", secret("type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: 'auths: none'}"), fault},
		{"basic-auth with neither key", secret("type: kubernetes.io/basic-auth\nstringData: {user: a}"), fault},
		{"an opaque pull Secret", secret("stringData: {.dockerconfigjson: '{}'}") + pod("imagePullSecrets: [{name: shop}], containers: []"), fault},
		{"an Ingress needs tls.crt", secret("stringData: {cert: a, key: b}") + ingress("a.example"), fault},
		{"passwords are under auth", secret("stringData: {htpasswd: a}") + "-- i.yaml --\napiVersion: networking.k8s.io/v1\nkind: Ingress\n" +
			"metadata: {name: a, annotations: {nginx.ingress.kubernetes.io/auth-secret: shop}}\n", fault},
		{"empty keys that a controller fills", secret("type: kubernetes.io/tls\ndata: {tls.crt: '', tls.key: ''}"), clean},
		{"a user name is enough", secret("type: kubernetes.io/basic-auth\nstringData: {username: a}"), clean},
	})
}

func TestSecretEncoding(t *testing.T) {
	hold(t, secretEncoding, []variant{
		{"base64 under stringData", secret("stringData: {tls.crt: [[certificate for a.example]]}"), fault},
		{"echo left a newline", secret("data: {password: " + encode(password+"\n") + "}"), warning},
		{"a word that happens to be base64", secret("data: {password: sunshine}"), warning},
		{"a dummy", secret("data: {password: CHANGE_ME}"), warning},
		{"a file may end in a newline", secret("data: {auth: " + encode("ann:x\n") + ", app.conf: " + encode("a=b\n") + "}"), clean},
		{"SOPS", secret("data: {password: 'ENC[AES256_GCM,data:x]'}"), clean},
	})
}

func TestCertificates(t *testing.T) {
	tls := func(crt, key string) string {
		return secret("data: {tls.crt: [[" + crt + "]], tls.key: [[" + key + "]]}")
	}
	hold(t, keyMismatch, []variant{
		{"in a Secret", tls("certificate for a.example", "key for b.example"), fault},
		{"the order is another fault", tls("certificate of the issuer,certificate for a.example", "key for a.example"), clean},
		{"the key is not in the tree", site(shopChain, ""), clean},
	})
	hold(t, certificateChain, []variant{
		{"the issuer first, with no key", site("<certificate of the issuer>\n"+shopCertificate, ""), fault},
		{"no issuer", site(shopCertificate, shopKey), warning},
		{"the root before the issuer", site(shopCertificate+"\n<certificate of the root>\n<certificate of the issuer>", shopKey), warning},
		{"self-signed", site("<self-signed certificate for shop.example>", shopKey), clean},
	})
	hold(t, certificateExpiry, []variant{
		{"in a Secret", tls("expired certificate for a.example", "key for a.example"), fault},
		{"soon", site("<expiring certificate for shop.example>", ""), warning},
		{"not yet", site("<future certificate for shop.example>", ""), warning},
		{"an issuer", site(shopCertificate+"\n<expired certificate of the issuer>", ""), warning},
		{"that of a server with no name", strings.Replace(site("<expired certificate for shop.example>", ""), "server_name shop.example", "server_name _", 1), warning},
	})
	hold(t, invalidCertificate, []variant{
		{"two joined with no newline", site(shopCertificate+"<certificate of the issuer>", ""), fault},
		{"a dummy", secret("stringData: {tls.crt: put it here}"), warning},
		{"saved by Windows", site("\ufeff"+strings.ReplaceAll(makePEM(t, "certificate for shop.example"), "\n", "\r\n"), ""), clean},
		{"encrypted", site("ENC[AES256_GCM,data:x]", ""), clean},
	})
}

func TestCertificateNameMismatch(t *testing.T) {
	nginx := object("c.yaml", "v1", "ConfigMap", `data: {site.conf: "server { listen 443 ssl; server_name a.example; ssl_certificate /tls/tls.crt; ssl_certificate_key /tls/tls.key; }"}`) +
		pod(`containers: [{name: a, image: "nginx:1.28.0", volumeMounts: [{name: c, mountPath: /etc/nginx/conf.d}, {name: t, mountPath: /tls}]}],
  volumes: [{name: c, configMap: {name: shop}}, {name: t, secret: {secretName: shop}}]`)
	gateway := object("g.yaml", "gateway.networking.k8s.io/v1", "Gateway", "spec: {listeners: [{hostname: a.example, tls: {certificateRefs: [{name: shop}]}}]}")
	routed := func(host string) string {
		return strings.Replace(gateway, "hostname: a.example", "name: https, port: 443, protocol: HTTPS, hostname: '*.a.example'", 1) +
			object("r.yaml", "gateway.networking.k8s.io/v1", "HTTPRoute", "spec: {parentRefs: [{name: shop}], hostnames: ["+host+"]}")
	}
	apart := func(folder, example string) string {
		return strings.NewReplacer("-- ", "-- "+folder+"/", " --", " --", "metadata: {", "metadata: {namespace: shop, ").Replace(example)
	}
	hold(t, certificateNameMismatch, []variant{
		{"a file", site("<certificate for blog.example>", ""), fault},
		{"a Secret", secret("data: {tls.crt: [[certificate for b.example]]}") + ingress("a.example"), fault},
		{"a pod's nginx", nginx + certificate("b.example"), fault},
		{"a Gateway", gateway + certificate("b.example"), fault},
		{"a VirtualServer", object("v.yaml", "k8s.nginx.org/v1", "VirtualServer", "spec: {host: a.example, tls: {secret: shop}}") + certificate("b.example"), fault},
		{"a route's host is two labels below the listener's wildcard", routed("x.y.a.example") + certificate("'*.a.example'"), fault},
		{"a wildcard listener needs only the hosts of its routes", routed("x.a.example") + certificate("x.a.example"), clean},
		{"a Certificate in another target", apart("web", ingress("a.example")) + apart("certs", certificate("b.example")), fault},
		{"a wildcard lacks its own domain", ingress("a.example") + certificate("'*.a.example'"), fault},
		{"a wildcard covers one label", ingress("x.y.a.example") + certificate("'*.a.example'"), fault},
		{"a wildcard host", ingress("'*.a.example'") + certificate("x.a.example"), warning},
		{"covered, in another case", ingress("x.a.example") + certificate("'*.A.example'"), clean},
		{"covered in a pod", nginx + certificate("a.example"), clean},
		{"an absent certificate", ingress("a.example"), clean},
		{"a placeholder", ingress("a.example") + certificate("'${DOMAIN}'"), clean},
	})
}

func TestKeyForReservedNames(t *testing.T) {
	pair := func(name string) string {
		return secret("data:\n  tls.crt: [[certificate for " + name + "]]\n  tls.key: [[key of " + name + "]]")
	}
	hold(t, plaintextSecret, []variant{{"reserved", pair("shop.test"), warning}, {"in use", pair("shop.internal"), fault}})
}
