package objects

import (
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/ruletest"
)

func TestUnmatchedSelector(t *testing.T) {
	selecting := func(selector string) string { return edit(webService, "{app: web}", selector) }
	other := func(example string) string { return edit(example, "{name: web}", "{name: other}", ".yaml", "2.yaml") }
	hold(t, unmatchedSelector, []variant{
		{"the value is under another key", webDeployment + other(selecting("{run: web}")), "error service2.yaml:5 app=web"},
		{"one label too many", webDeployment + selecting("{app: web, tier: front}"), "error service.yaml:5 tier=front"},
		{"the label is on the workload only", edit(webDeployment, "{name: web}", "{name: web, labels: {tier: a}}") + operator + selecting("{tier: a}"), "error service.yaml:5 tier=a"},
		{"the Service is in another namespace", within("shop", webDeployment+webIngress) + within("default", webService), `error service.yaml:3 "shop"`},
		{"the workload is in another namespace", within("default", webDeployment) + within("shop", webService+webIngress), `error deployment.yaml:3 "default"`},
		{"a patch changes the pods' label", overlay(webDeployment+webService, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    metadata:\n      labels: {app: shop}\n"), "error prod/patch.yaml:7 app=shop"},
		{"a budget misses", webDeployment + edit(webBudget, "app: web", "app: wbe"), "error budget.yaml:6 app=wbe"},
		{"a policy misses", webDeployment + edit(webPolicy, "app: web", "app: Web"), "error policy.yaml:6 app=Web"},
		{"a monitor selects a Service without labels", webService + edit(webBudget, "policy/v1", "monitoring.coreos.com/v1", "PodDisruptionBudget", "ServiceMonitor"), "error budget.yaml:6 no labels"},
		{"an operator may make the pods", webDeployment + operator + other(selecting("{app: cache}")), "warning service2.yaml:5"},
		{"the other colour is not deployed", webDeployment + webService + other(selecting("{app: web, slot: green}")), "warning service2.yaml:5"},
		{"a pod gets its role while it runs", webDeployment + selecting("{app: web, role: primary}"), "warning service.yaml:5"},
		{"a controller adds the label", webDeployment + selecting("{app: web, statefulset.kubernetes.io/pod-name: web-0}"), silent},
		{"another target has the pods", in("a", webDeployment) + in("b", webService), silent},
		{"the repository has no pods", webService, silent},
		{"the value is filled in later", webDeployment + selecting("{app: '${APP}'}"), silent},
	})
}

func TestOverlappingSelector(t *testing.T) {
	second := func(name string) string {
		return edit(webDeployment, "deployment.yaml", "second.yaml", "{name: web}", "{name: "+name+"}")
	}
	hold(t, overlappingSelector, []variant{
		{"both have the port", webDeployment + second("admin") + webService, `warning service.yaml:5 "admin"`},
		{"a canary shares the Service", webDeployment + second("web-canary") + webService, silent},
		{"a named port leaves the other out", webDeployment + workerDeployment + webService, silent},
	})
}

func TestMissingContainerPort(t *testing.T) {
	sidecar := "        - {name: metrics, image: a:1, ports: [{name: metrics, containerPort: 9113}]}\n"
	hold(t, missingContainerPort, []variant{
		{"the protocol differs", webDeployment + edit(webService, "port: 80,", "port: 80, protocol: UDP,"), "error service.yaml:6 UDP"},
		{"the number is not declared", webDeployment + edit(webService, ", targetPort: http", ""), "warning service.yaml:6 8080"},
		{"a probe names the port of a sidecar", webDeployment + "          readinessProbe: {tcpSocket: {port: metrics}}\n" + sidecar, `error deployment.yaml:15 "metrics"`},
		{"a Service names the port of a sidecar", webDeployment + sidecar + edit(webService, "http", "metrics"), silent},
		{"no port is declared", workerDeployment + edit(webService, "http", "8080"), silent},
	})
}

func TestMissingService(t *testing.T) {
	naming := func(name string) string { return edit(webIngress, "{name: web, port", "{name: "+name+", port") }
	route := "-- route.yaml --\napiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: web}\nspec:\n  rules: [{backendRefs: [{name: wbe, port: 80}]}]\n"
	hold(t, missingService, []variant{
		{"the only Service is unused", webService + naming("shop"), `error ingress.yaml:6 "web"`},
		{"the Service is in another namespace", within("shop", webService+webDeployment) + within("edge", webIngress), `error ingress.yaml:3 "shop"`},
		{"a route has a typo", webService + route, `error route.yaml:5 "wbe"`},
		{"one that many routes lack is asked for once", naming("wbe") + route, `warning ingress.yaml:6 "wbe"`},
		{"an operator may make it", webService + operator + naming("cache"), "warning ingress.yaml:6"},
		{"no Service is like it", webIngress, "warning ingress.yaml:6"},
		{"a StatefulSet has none", edit(webDeployment, "Deployment", "StatefulSet") + "  serviceName: web\n", "warning deployment.yaml:15 DNS"},
		{"another target has it", in("a", webService) + in("b", webIngress), silent},
	})
	hold(t, missingServicePort, []variant{
		{"the name is that of the pod's port", webService + edit(webIngress, "number: 80", "name: http") + "  ingressClassName: traefik\n", "error ingress.yaml:6 write 80"},
		{"F5 takes a port with no name", webService + "-- server.yaml --\napiVersion: k8s.nginx.org/v1\nkind: VirtualServer\nmetadata: {name: web}\n" +
			"spec: {host: a.example, upstreams: [{name: web, service: default/web, port: 81}]}\n", "warning server.yaml:4 any number"},
		{"ingress-nginx takes the pod's port", webService + edit(webIngress, "number: 80", "name: http") + "  ingressClassName: nginx\n", "warning ingress.yaml:6 falls back"},
		{"an external name takes any port", edit(webService, "spec:\n", "spec:\n  type: ExternalName\n") + edit(webIngress, "80", "443"), silent},
	})
}

func TestMissingObject(t *testing.T) {
	account := "-- account.yaml --\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: reader}\n"
	hold(t, missingObject, []variant{
		{"an autoscaler has the wrong kind", edit(webDeployment, "Deployment", "StatefulSet") + webAutoscaler, "error autoscaler.yaml:5 StatefulSet"},
		{"an account is misspelt", webPod + "  serviceAccountName: raeder\n" + account, `error pod.yaml:8 "reader"`},
		{"an issuer is of the other kind", "-- tls.yaml --\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {issuerRef: {name: ca}}}\n---\n" +
			"{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: ca}}\n", "warning tls.yaml:1 ClusterIssuer"},
		{"an account is made by hand", webPod + "  serviceAccountName: cloud\n" + account, silent},
	})
}

func TestPolicyShutsPort(t *testing.T) {
	app := webDeployment + webService
	opening := func(rules string) string { return webPolicy + "  ingress: " + rules + "\n" }
	metrics := edit(app, "8080}]", "8080}, {name: metrics, containerPort: 9113}]", "http}]", "http}, {port: 9113}]")
	denyAll := edit(webPolicy, "policy.yaml", "deny.yaml", "name: web", "name: deny", "app: web", "")
	hold(t, policyShutsPort, []variant{
		{"the rule has an old port", app + opening("[{ports: [{port: 3000}]}]"), "error policy.yaml:7 8080"},
		{"the rule has a name that the pod lacks", app + opening("[{ports: [{port: web}]}]"), "error policy.yaml:7 8080"},
		{"the rule has the wrong protocol", app + opening("[{ports: [{port: 8080, protocol: UDP}]}]"), "error policy.yaml:7 8080/TCP"},
		{"only the metrics are open to an Ingress", metrics + webIngress + opening("[{ports: [{port: metrics}]}]"), "error policy.yaml:7 8080"},
		{"all is denied to an Ingress", app + webIngress + denyAll, "error deny.yaml:4 opens no port"},
		{"all is denied inside", app + denyAll, "warning deny.yaml:4"},
		{"the controller is not in the namespace", app + webIngress + opening("[{from: [{podSelector: {matchLabels: {app: ingress-nginx}}}]}]"), "warning policy.yaml:7 namespaceSelector"},
		{"policies add up", app + webIngress + denyAll + opening("[{ports: [{port: http}]}]"), silent},
		{"another target opens it", in("a", app+webIngress+denyAll) + in("b", opening("[{}]")), silent},
		{"a range has the port", app + opening("[{ports: [{port: 8000, endPort: 9000}]}]"), silent},
		{"the metrics are shut on purpose", metrics + opening("[{ports: [{port: http}]}]"), silent},
		{"only egress is limited", app + webPolicy + "  policyTypes: [Egress]\n", silent},
	})
}

func TestPolicyShutsEgress(t *testing.T) {
	const dns = "    - ports: [{port: 53, protocol: UDP}]\n"
	hold(t, policyShutsDNS, []variant{
		{"DNS is open over TCP only", proxyPod + "    - ports: [{port: 53}]\n", `error proxy.yaml:26 "web"`},
		{"DNS is sought in the pod's namespace", proxyPod + dns + "      to: [{podSelector: {matchLabels: {k8s-app: kube-dns}}}]\n", "error proxy.yaml:27"},
		{"nginx needs no names", edit(proxyPod, "http://web", "http://192.0.2.1") + "    - ports: [{port: 80}]\n", "warning proxy.yaml:25"},
		{"a pod may reach nothing", webDeployment + webPolicy + "  policyTypes: [Egress]\n", silent},
		{"DNS is sought in kube-system", proxyPod + dns + "      to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]\n", silent},
	})
	app := webDeployment + webService + proxyPod + dns
	hold(t, policyShutsBackend, []variant{
		{"only DNS is open", app, "error proxy.yaml:25 port 8080"},
		{"the peer is another", app + "    - to: [{podSelector: {matchLabels: {app: api}}}]\n", "error proxy.yaml:27 app=web"},
		{"the backend admits another", app + "    - {}\n" + webPolicy + "  ingress: [{from: [{podSelector: {matchLabels: {app: api}}}]}]\n", "error policy.yaml:7 app=proxy"},
		{"both ends allow it", app + "    - to: [{podSelector: {}}]\n" + webPolicy + "  ingress: [{from: [{podSelector: {matchLabels: {app: proxy}}}]}]\n", silent},
		{"a block may hold the pods", app + "    - to: [{ipBlock: {cidr: 10.0.0.0/8}}]\n", silent},
	})
}

func TestIneffectivePolicyRule(t *testing.T) {
	from := func(peers string) string { return webDeployment + webPolicy + "  ingress: [{from: [" + peers + "]}]\n" }
	hold(t, ineffectivePolicyRule, []variant{
		{"policyTypes lacks Egress", webPolicy + "  policyTypes: [Ingress]\n  egress: [{ports: [{port: 53}]}]\n", "warning policy.yaml:7 Egress"},
		{"one peer is written as two", from("{namespaceSelector: {}}, {podSelector: {matchLabels: {app: edge}}}"), "warning policy.yaml:7 item of its own"},
		{"a peer has a typo", from("{podSelector: {matchLabels: {app: Web}}}"), "warning policy.yaml:7 app=Web"},
		{"the namespace is made elsewhere", from("{namespaceSelector: {matchLabels: {name: edge}}}"), "warning policy.yaml:7 name=edge"},
		{"clients come from elsewhere", from("{podSelector: {matchLabels: {web-client: 'true'}}}"), silent},
	})
}

func TestScaling(t *testing.T) {
	needing := func(n string) string { return edit(webBudget, "maxUnavailable: 1", "minAvailable: "+n) }
	hold(t, budgetBlocksDrain, []variant{
		{"one replica is the default", webDeployment + needing("1"), "warning budget.yaml:7 1 replica"},
		{"a share is rounded up", withReplicas("3") + needing("80%"), "warning budget.yaml:7 80%"},
		{"none may be unavailable", withReplicas("3") + edit(webBudget, "able: 1", "able: 0"), "warning budget.yaml:7"},
		{"two budgets cover a pod", withReplicas("3") + webBudget + edit(webBudget, "budget", "other", "name: web", "name: b"), "warning other.yaml:5 two budgets"},
		{"the autoscaler keeps enough", webDeployment + webAutoscaler + "  minReplicas: 2\n" + needing("1"), silent},
	})
	hold(t, autoscalerWithoutRequests, []variant{
		{"a sidecar has none", webDeployment + "          resources: {limits: {cpu: 1}}\n        - {name: logs, image: a:1}\n" + webAutoscaler, `error deployment.yaml:16 "logs"`},
		{"a LimitRange may fill them in", webDeployment + webAutoscaler, "warning deployment.yaml:12"},
		{"the target is a value", webDeployment + webAutoscaler + "  metrics: [{type: Resource, resource: {name: cpu, target: {averageValue: 1}}}]\n", silent},
	})
	hold(t, replicasWithAutoscaler, []variant{
		{"two autoscalers have one workload", webDeployment + webAutoscaler + edit(webAutoscaler, "autoscaler.yaml", "more.yaml", "{name: web}", "{name: b}"), "warning more.yaml:5 both"},
	})
}

func TestContainers(t *testing.T) {
	image := func(ref string) string { return edit(webPod, "registry.example/web:1.4.2", "'"+ref+"'") }
	hold(t, mutableImageTag, []variant{
		{"no tag is latest", image("registry.example:5000/web"), `warning pod.yaml:7 "latest"`},
		{"the base's version is not its own", image("nginx:stable-alpine3.22"), "warning pod.yaml:7"},
		{"a digest pins any tag", image("nginx:latest@sha256:" + strings.Repeat("a", 64)), silent},
	})
	hold(t, invalidImage, []variant{
		{"the tag is empty", image("nginx:"), "error pod.yaml:7"},
		{"a script may replace a word", image("registry.example/PROJECT_ID/web"), "warning pod.yaml:7"},
		{"the tag is filled in later", image("nginx:${TAG}"), silent},
	})
	hold(t, unsplitCommand, []variant{
		{"a hook has one string", webPod + "      lifecycle: {preStop: {exec: {command: [sleep 5]}}}\n", `error pod.yaml:8 "sleep"`},
		{"a shell takes the string", webPod + "      command: [sh, -c, sleep 5]\n", silent},
	})
	hold(t, wrongUnit, []variant{
		{"a request is in cores", webPod + "      resources: {requests: {cpu: 250}}\n", "error pod.yaml:8 250m"},
		{"a request is in bytes", webPod + "      resources: {requests: {memory: 128}}\n", "warning pod.yaml:8 128Mi"},
		{"a mode is decimal", webPod + "  volumes: [{name: a, secret: {secretName: a, defaultMode: 400}}]\n", "warning pod.yaml:8 0620"},
		{"a mode is decimal on purpose", webPod + "  volumes: [{name: a, secret: {secretName: a, defaultMode: 420}}]\n", silent},
	})
	hold(t, unexpandedEnv, []variant{
		{"the reference is escaped", webPod + "      env: [{name: A, value: $$(B)}, {name: B}]\n", silent},
	})
}

func TestWhatWasWritten(t *testing.T) {
	hold(t, serverOwnedField, []variant{
		{"a status is written", webDeployment + "status: {replicas: 2}\n", "warning deployment.yaml:15"},
		{"a generator leaves empty ones", webSettings + "  creationTimestamp: null\nstatus: {loadBalancer: {}}\n", silent},
	})
	hold(t, duplicateObject, []variant{
		{"the copy is the same", webService + edit(webService, "service.yaml", "z.yaml"), "warning z.yaml:3"},
		{"a folder holds two samples", webPod + edit(webPod, "pod.yaml", "z.yaml", "1.4.2", "2"), "warning z.yaml:3"},
		{"the namespaces differ", within("a", webService) + within("b", edit(webService, "service.yaml", "z.yaml")), silent},
	})
	chart := "-- Chart.yaml --\napiVersion: v2\nname: web\nversion: 1.0.0\n"
	hold(t, removedAPI, []variant{
		{"a chart asks the cluster for the kind", chart + in("templates", edit(webBudget, "policy/v1",
			`policy/{{ if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}v1{{ else }}v1beta1{{ end }}`)), "warning templates/budget.yaml:1"},
	})
	hold(t, invalidField, []variant{
		{"no kustomization names a patch", "-- more.yaml --\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: web, image: a}]}}}\n", "warning more.yaml:4 patch"},
		{"a patch mounts a volume that is not there", overlay(webDeployment, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  template:\n    spec:\n      containers:\n        - name: web\n          volumeMounts: [{name: tls, mountPath: /tls}]\n"), `error prod/patch.yaml:9 "tls"`},
	})
}

func TestFaultyValueIsReportedWhereItIsSet(t *testing.T) {
	const chart = `-- Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- values.yaml --
tag: 1.0.0
-- values-prod.yaml --
tag: latest
-- templates/pod.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: web
      image: registry.example/web:{{ .Values.tag }}
`
	if found := ruletest.Run(t, mutableImageTag, chart); len(found) != 1 || found[0].File != "values-prod.yaml" {
		t.Errorf("got %+v", found)
	}
}
