package configmaps

import (
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/finding"
)

func object(kind, name, body string) string {
	return "---\napiVersion: v1\nkind: " + kind + "\nmetadata: {name: " + name + "}\n" + body + "\n"
}

func TestMissingConfigMap(t *testing.T) {
	envFrom := func(ref string) string { return web(site, "envFrom: [{"+ref+"}]") }
	chart := "-- Chart.yaml --\n{apiVersion: v2, name: web, version: 1.0.0}\n-- values.yaml --\ncreate: true\n-- values-prod.yaml --\ncreate: false\n" +
		edited(configMap(site), "web.yaml --", "templates/web.yaml --\n{{ if .Values.create }}") + "{{ end }}\n" + pod("")
	ingress := func(namespace, secret string) string {
		return web(site) + "---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, namespace: shop}, spec: {tls: [{hosts: [a.example], secretName: " + secret + "}]}}\n" +
			"---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a, namespace: " + namespace + "}, spec: {dnsNames: [a.example], secretName: a-tls}}\n"
	}
	run(t, missingConfigMap, []row{
		{"a Gateway misses its certificate", strings.NewReplacer("networking.k8s.io/v1, kind: Ingress", "gateway.networking.k8s.io/v1, kind: Gateway",
			"tls: [{hosts: [a.example], secretName: front}]", "listeners: [{hostname: a.example, tls: {certificateRefs: [{name: front}]}}]").Replace(ingress("shop", "front")), warns, "kind: Gateway", `"a-tls"`},
		{"an Ingress misses its certificate", ingress("shop", "front"), warns, "kind: Ingress", `"a-tls"`},
		{"its certificate is in another namespace", ingress("certs", "a-tls"), warns, "kind: Certificate", `"certs"`},
		{"a slip in an optional name", envFrom("configMapRef: {name: setings, optional: true}") + object("ConfigMap", "settings", ""), warns, "envFrom", "start without it"},
		{"a hook makes it too late", edited(edited(chart, "-- values-prod.yaml --\ncreate: false\n", ""), "{name: web}", "{name: web, annotations: {helm.sh/hook: post-install}}"), warns, "helm.sh/hook", "post-install"},
		{name: "an Ingress has its certificate", example: ingress("shop", "a-tls")},
		{"another tool may make it", envFrom("configMapRef: {name: settings}"), warns, "envFrom", `"settings"`},
		{"a slip is evidence", envFrom("configMapRef: {name: setings}") + object("ConfigMap", "settings", ""), fails, "envFrom", `"settings"`},
		{"a release's prefix is evidence", envFrom("configMapRef: {name: settings}") + object("ConfigMap", "shop-settings", ""), fails, "envFrom", "shop-settings"},
		{"a hash is evidence", envFrom("configMapRef: {name: settings}") + object("ConfigMap", "settings-7gk2m9hb5t", ""), fails, "envFrom", "not rewritten"},
		{"a neighbour that is in use is no evidence", envFrom("configMapRef: {name: web2}"), warns, "envFrom", "nothing that"},
		{"its file is not listed", envFrom("configMapRef: {name: settings}") + "-- kustomization.yaml --\nresources: [web.yaml]\n-- a.yaml --\n" + object("ConfigMap", "settings", ""), fails, "envFrom", "does not list"},
		{"only other values make it", chart, warns, "volumes", "another variant"},
		{name: "it is optional", example: envFrom("configMapRef: {name: settings, optional: true}")},
		{name: "Secrets are kept out of Git", example: envFrom("secretRef: {name: keys}")},
		{"a Secret's slip is a warning", envFrom("secretRef: {name: key}") + object("Secret", "keys", ""), warns, "envFrom", `"keys"`},
		{name: "the platform provides it", example: envFrom("configMapRef: {name: kube-root-ca.crt}")},
		{name: "another target deploys it", example: envFrom("configMapRef: {name: settings}") + "-- shared/kustomization.yaml --\nresources: [a.yaml]\n-- shared/a.yaml --\n" + object("ConfigMap", "settings", "")},
	})
}

func TestWrongNamespace(t *testing.T) {
	run(t, wrongNamespace, []row{
		{"an unused one is to be moved", inNamespace(configMap(site), "shop") + inNamespace(pod(""), "edge"), fails, "namespace: shop", `"edge"`},
		{"one in use is to be copied", inNamespace(web(site), "shop") + "---\n" + inNamespace(pod(""), "edge"), fails, "volumes", `"shop"`},
		{"one of the two names none", configMap(site) + inNamespace(pod(""), "edge"), warns, "metadata: {name: web}", "-n edge"},
		{name: "a controller copies it", example: edited(inNamespace(configMap(site), "shop"), "name: web", "name: web, annotations: {replicator.v1.mittwald.de/replicate-to: edge}") + inNamespace(pod(""), "edge")},
	})
}

func TestMissingConfigKey(t *testing.T) {
	env := func(ref string) string { return web(site, "env: [{name: A, valueFrom: {"+ref+"}}]") }
	const secretRef = "secretKeyRef: {name: keys, key: token}"
	run(t, missingConfigKey, []row{
		{"a variable picks it", env("configMapKeyRef: {name: web, key: port}"), fails, "env:", "default.conf"},
		{name: "it is optional", example: env("configMapKeyRef: {name: web, key: port, optional: true}")},
		{"a Secret lacks it", env(secretRef) + object("Secret", "keys", "stringData: {TOKEN: x}"), fails, "env:", "TOKEN"},
		{"a SealedSecret lacks it", env(secretRef) + object("SealedSecret", "keys", "spec: {encryptedData: {other: AgB}}"), fails, "env:", "other"},
		{name: "an ExternalSecret takes all keys", example: env(secretRef) + object("ExternalSecret", "keys", "spec: {dataFrom: [{extract: {key: a}}]}")},
		{name: "an empty Secret is filled later", example: env(secretRef) + object("Secret", "keys", "")},
		{name: "the Secret is not in the repository", example: env(secretRef)},
	})
}

func TestMissingSubPath(t *testing.T) {
	mounted := edited(web(site), "conf.d}", "conf.d/default.conf, subPath: default.conf}")
	run(t, missingSubPath, []row{
		{"items rename the key", edited(mounted, "{name: web}}", "{name: web, items: [{key: default.conf, path: site.conf}]}}"), fails, "subPath", "site.conf"},
		{name: "it is a folder of items", example: edited(edited(web(site), "conf.d}", "conf.d, subPath: sites}"), "{name: web}}", "{name: web, items: [{key: default.conf, path: sites/a.conf}]}}")},
		{name: "the ConfigMap is not in the repository", example: edited(mounted, "{name: web}}", "{name: other}}")},
		{name: "an emptyDir may get it", example: edited(edited(mounted, "configMap: {name: web}", "emptyDir: {}"), "/etc/nginx/conf.d", "/srv")},
	})
}

func TestOversizedConfigMap(t *testing.T) {
	sized := func(sizes ...int) string {
		var body strings.Builder
		body.WriteString("data:")
		for i, size := range sizes {
			body.WriteString("\n  " + string(rune('a'+i)) + ": " + strings.Repeat("x", size))
		}
		return "-- big.yaml --\n" + object("ConfigMap", "big", body.String())
	}
	run(t, oversizedConfigMap, []row{
		{"the keys add up", sized(maxData/2, maxData/2+1), fails, "b: x", "1 MiB"},
		{"the limit itself is taken", sized(maxData), warns, "a: x", "--server-side"},
	})
}

func TestConfigWithoutRollout(t *testing.T) {
	plain := configMap(site) + deployment("")
	run(t, configWithoutRollout, []row{
		{"subPath is named", edited(plain, "conf.d}", "conf.d/a.conf, subPath: default.conf}"), warns, "subPath", "never updated"},
		{"a folder at least is updated", plain, finding.Info, "volumes", "only at its start"},
		{"Reloader watches another", edited(plain, "Deployment\nmetadata: {", "Deployment\nmetadata: {annotations: {configmap.reloader.stakater.com/reload: other}, "), finding.Info, "volumes", "web"},
		{name: "Reloader restarts the pods", example: edited(plain, "Deployment\nmetadata: {", "Deployment\nmetadata: {annotations: {reloader.stakater.com/auto: 'true'}, ")},
		{name: "a sidecar reloads", example: plain + "    " + reloader},
		{name: "the name has a hash", example: strings.ReplaceAll(plain, "{name: web}", "{name: web-7gk2m9hb5t}")},
	})
}

func TestChecksumMustCoverTheConfig(t *testing.T) {
	chart := func(template string) string {
		return "-- Chart.yaml --\n{apiVersion: v2, name: web, version: 1.0.0}\n" + edited(configMap(site), "web.yaml --", "templates/config.yaml --") +
			"-- templates/other.yaml --\n" + object("ServiceAccount", "web", "") + "-- templates/web.yaml --\n" +
			deployment(`, annotations: {checksum/config: "{{ include (print $.Template.BasePath "/`+template+`") . | sha256sum }}"}`)
	}
	run(t, configWithoutRollout, []row{
		{"of another template", chart("other.yaml"), warns, "checksum/config", "another template"},
		{name: "of its own", example: chart("config.yaml")},
	})
}
