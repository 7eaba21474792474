package schema_test

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube/schema"
)

func object(apiVersion, kind, body string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: web}\n" + body
}

func named(kind, metadata, body string) string {
	return strings.Replace(object("v1", kind, body), "name: web", metadata, 1)
}

func workload(spec, pod string) string {
	return object("apps/v1", "Deployment", "spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {"+pod+"}}, "+spec+"}")
}

const nginx = "containers: [{name: nginx, image: nginx}]"

func deployment(spec string) string { return workload(spec, nginx) }
func pod(spec string) string        { return workload("", nginx+", "+spec) }
func service(spec string) string    { return object("v1", "Service", "spec: {"+spec+"}") }
func site(spec string) string       { return object("shop.example/v1", "Site", "spec: {"+spec+"}") }
func ingress(spec string) string {
	return object("networking.k8s.io/v1", "Ingress", "spec: {"+spec+"}")
}

func container(fields string) string {
	return workload("", "volumes: [{name: v}], containers: [{name: nginx, image: nginx, "+fields+"}]")
}

func ingressPath(fields string) string {
	return ingress("rules: [{http: {paths: [{backend: {service: {name: web, port: {number: 80}}}, " + fields + "}]}}]")
}

func policy(rule string) string {
	return object("networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}, ingress: [{"+rule+"}]}")
}

func scaler(spec string) string {
	return object("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3, "+spec+"}")
}

func cronJob(schedule string) string {
	return object("batch/v1", "CronJob", "spec: {schedule: '"+schedule+"', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, "+nginx+"}}}}}")
}

// refused has objects with one fault each, by class, and a part of its message or fix.
var refused = map[schema.Class][]struct{ name, manifest, says string }{
	schema.UnknownAPI: {
		{"a kind is case-sensitive", object("v1", "Configmap", ""), `"ConfigMap"`},
		{"a kind is misspelt", object("apps/v1", "Deploymnet", ""), `"Deployment"`},
		{"a Deployment is not in the core", object("v1", "Deployment", ""), "apps/v1"},
		{"a group is misspelt", object("app/v1", "Deployment", ""), "apps/v1"},
		{"a group with dots is misspelt", object("networking.k8.io/v1", "Ingress", ""), "networking.k8s.io/v1"},
		{"a group lacks its version", object("networking.k8s.io", "Ingress", ""), "networking.k8s.io/v1"},
		{"a version does not exist", object("apps/v2", "Deployment", ""), "apps/v1"},
		{"a definition does not serve a version", object("shop.example/v1alpha1", "Site", ""), "shop.example/v1beta1"},
		{"a custom kind is case-sensitive", object("shop.example/v1", "site", ""), `"Site"`},
	},
	schema.RemovedAPI: {
		{"a Go type dates the removal", object("policy/v1beta1", "PodDisruptionBudget", ""), "use policy/v1"},
		{"the replacement is one that is served", object("extensions/v1beta1", "Ingress", ""), "use networking.k8s.io/v1"},
		{"the table dates what no module has", object("autoscaling/v2beta2", "HorizontalPodAutoscaler", ""), "1.26"},
		{"a kind has no successor", object("policy/v1beta1", "PodSecurityPolicy", ""), "Pod Security Admission"},
	},
	schema.UnknownField: {
		{"a field is misspelt", container("readinesProbe: {}"), `"readinessProbe"`},
		{"a field is case-sensitive", container("volumeMounts: [{name: v, mountpath: /a}]"), `"mountPath"`},
		{"a field has no other place", container("volumes: []"), "remove it"},
		{"a field of the pod is in a container", container("nodeSelector: {}"), "belongs under spec.template.spec:"},
		{"a field of a container is in the pod", pod("readinessProbe: {}"), "belongs under spec.template.spec.containers[nginx]"},
		{"a field of the container's context is in the pod's", pod("securityContext: {readOnlyRootFilesystem: true}"), "containers[nginx].securityContext"},
		{"limits lack their parent", container("limits: {cpu: 1}"), "containers[nginx].resources"},
		{"a timing is inside its handler", container("livenessProbe: {httpGet: {port: 80, periodSeconds: 1}}"), "under spec.template.spec.containers[nginx].livenessProbe:"},
		{"annotations are outside metadata", object("v1", "ConfigMap", "annotations: {}"), "under metadata"},
		{"a Secret's volume has secretName", pod("volumes: [{name: a, secret: {name: a}}]"), `"secretName"`},
		{"a backend is from the old Ingress", ingress("defaultBackend: {serviceName: web}"), "service.name"},
		{"a field of a custom kind is misspelt", site("hots: a"), `"host"`},
	},
	schema.WrongType: {
		{"an annotation is a number", named("ConfigMap", "name: a, annotations: {a.example/timeout: 60}", ""), `annotations["a.example/timeout"] is the number 60`},
		{"a label is a boolean", named("ConfigMap", "name: a, labels: {canary: yes}", ""), "boolean true"},
		{"a variable is a number", container("env: [{name: PORT, value: 8080}]"), "env[PORT].value is the number 8080"},
		{"a key of a ConfigMap is off", object("v1", "ConfigMap", "data: {use-gzip: off}"), "data.use-gzip is the boolean false"},
		{"a number is in quotes", deployment("replicas: '2'"), `the string "2"`},
		{"a number is too large", deployment("replicas: 4294967296"), "32 bits"},
		{"a quantity has a wrong unit", container("resources: {limits: {memory: 512MB}}"), `"512MB"`},
		{"a port is a fraction", service("ports: [{port: 80, targetPort: 1.5}]"), "whole number or a string"},
		{"a list is a mapping", container("ports: {containerPort: 80}"), `"- "`},
		{"a Service has matchLabels", service("selector: {matchLabels: {a: b}}, ports: [{port: 80}]"), "directly under selector"},
		{"an argument has a colon", container("args: [a: b]"), "in quotes"},
		{"a Secret is not base64", object("v1", "Secret", "data: {a: 'not base64'}"), "stringData"},
		{"a custom field is a number", site("host: 1"), "the number 1"},
	},
	schema.InvalidField: {
		{"a container has no image", workload("", "containers: [{name: proxy}]"), `container "proxy" has no image`},
		{"a name has a capital", named("ConfigMap", "name: Web", ""), `"Web"`},
		{"a Service has a dot in its name", named("Service", "name: a.b", "spec: {ports: [{port: 80}]}"), `"a.b"`},
		{"a label is too long", named("ConfigMap", "name: a, labels: {a: "+strings.Repeat("x", 64)+"}", ""), "63"},
		{"a key of a label has a space", named("ConfigMap", "name: a, labels: {a b: c}", ""), `"a b"`},
		{"annotations are too large", named("ConfigMap", "name: a, annotations: {a: "+strings.Repeat("x", 1<<18)+"}", ""), "256 KiB"},
		{"a key of a ConfigMap has a slash", object("v1", "ConfigMap", "data: {conf.d/a.conf: x}"), `"conf.d/a.conf"`},
		{"a key is both text and binary", object("v1", "ConfigMap", "data: {a: x}\nbinaryData: {a: AAEC}"), "both"},
		{"a port's name is too long", container("ports: [{name: http-metrics-port, containerPort: 80}]"), "15"},
		{"two ports have one name", container("ports: [{name: a, containerPort: 80}, {name: a, containerPort: 81}]"), "also used"},
		{"two ports have one host port", container("ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80}]"), "hostPort 80"},
		{"two containers have one name", pod("initContainers: [{name: nginx, image: a}]"), "also used"},
		{"two volumes have one name", pod("volumes: [{name: a}, {name: a}]"), "also used"},
		{"two mounts have one path", container("volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /a}]"), `"/a"`},
		{"a mount has no volume", container("volumeMounts: [{name: conf, mountPath: /a}]"), `"conf"`},
		{"a subPath is absolute", container("volumeMounts: [{name: v, mountPath: /a, subPath: /a}]"), "relative"},
		{"a volume has two sources", pod("volumes: [{name: a, emptyDir: {}, configMap: {name: a}}]"), "both emptyDir and configMap"},
		{"a mode is decimal", pod("volumes: [{name: a, configMap: {name: a, defaultMode: 644}}]"), "644"},
		{"two projected files have one path", pod("volumes: [{name: a, projected: {sources: [{configMap: {name: a, items: [{key: a, path: p}]}}, {secret: {name: a, items: [{key: a, path: p}]}}]}}]"), "also used"},
		{"a request is above its limit", container("resources: {requests: {memory: 1Gi}, limits: {memory: 512Mi}}"), "512Mi"},
		{"a resource does not exist", container("resources: {limits: {mem: 1Gi}}"), "limits.mem"},
		{"a variable has two values", container("env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"), "both value and valueFrom"},
		{"a probe has two handlers", container("livenessProbe: {httpGet: {port: 80}, tcpSocket: {port: 80}}"), "both httpGet and tcpSocket"},
		{"a probe's port is in quotes", container("livenessProbe: {httpGet: {port: '80'}}"), "in quotes"},
		{"a liveness probe needs two successes", container("livenessProbe: {tcpSocket: {port: 80}, successThreshold: 2}"), "must be 1"},
		{"an init container has a probe", pod("initContainers: [{name: a, image: a, livenessProbe: {tcpSocket: {port: 80}}}]"), "init container"},
		{"a privileged container may not escalate", container("securityContext: {privileged: true, allowPrivilegeEscalation: false}"), "privileged"},
		{"no DNS has no servers", pod("dnsPolicy: None"), "dnsConfig"},
		{"a Deployment does not restart", pod("restartPolicy: Never"), "Always"},
		{"a Deployment has a deadline", pod("activeDeadlineSeconds: 5"), "kept running"},
		{"a selector misses its template", strings.Replace(deployment(""), "app: web", "app: shop", 1), "app=shop"},
		{"Recreate has rolling settings", deployment("strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}"), "Recreate"},
		{"a rollout can do nothing", deployment("strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}"), "maxSurge"},
		{"a Job restarts always", object("batch/v1", "Job", "spec: {template: {spec: {"+nginx+"}}}"), "restartPolicy"},
		{"a schedule has seconds", cronJob("0 0 * * * *"), "five fields"},
		{"a schedule has hour 24", cronJob("0 24 * * *"), "24"},
		{"one of two ports has no name", service("ports: [{port: 80}, {name: b, port: 81}]"), "no name"},
		{"a Service has a port twice", service("ports: [{name: a, port: 80}, {name: b, port: 80}]"), "also used"},
		{"a ClusterIP has a node port", service("ports: [{port: 80, nodePort: 30080}]"), "ClusterIP"},
		{"a ClusterIP has an external policy", service("ports: [{port: 80}], externalTrafficPolicy: Local"), "ClusterIP"},
		{"a load balancer is headless", service("type: LoadBalancer, clusterIP: None, ports: [{port: 80}]"), "None"},
		{"a path has no type", ingressPath("path: /"), "pathType"},
		{"a path is relative", ingressPath("path: api, pathType: Prefix"), "slash"},
		{"a prefix has two slashes", ingressPath("path: /a//b, pathType: Prefix"), `"//"`},
		{"a host is an address", ingress("rules: [{host: 192.0.2.1}]"), "IP address"},
		{"Helm has not rendered a host", ingress("rules: [{host: '{{ .Values.host }}'}]"), ".Values.host"},
		{"a host has a port", ingress("rules: [{host: 'shop.example:443'}]"), "shop.example:443"},
		{"a backend has a name and a number", ingress("defaultBackend: {service: {name: a, port: {name: http, number: 80}}}"), "both name and number"},
		{"an Ingress has two classes", strings.Replace(ingress("ingressClassName: a, rules: [{host: a}]"), "web", "web, annotations: {kubernetes.io/ingress.class: b}", 1), "ingressClassName"},
		{"a block has a selector too", policy("from: [{ipBlock: {cidr: 10.0.0.0/8}, podSelector: {}}]"), "both ipBlock and podSelector"},
		{"a block has no length", policy("from: [{ipBlock: {cidr: 10.0.0.1}}]"), "10.0.0.1"},
		{"an exception is outside its block", policy("from: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/16]}}]"), "part of"},
		{"the least is more than the most", scaler("minReplicas: 4"), "maxReplicas"},
		{"a budget has both bounds", object("policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1, maxUnavailable: 1}"), "both"},
		{"a custom field is required", site("mode: fast"), "spec has no host"},
		{"a custom field has a pattern", site("host: A"), `spec.host "A"`},
		{"a key with a dot is found", site("host: a, headers: {a.b: far-too-long}"), `spec.headers["a.b"]`},
		{"a CEL rule sees the defaults", site("host: a, replicas: {min: 3}"), "min must not exceed max"},
		{"a CEL rule holds an item", site("host: a, routes: [{path: /a}, {path: b}]"), "spec.routes[1].path"},
		{"a list is a map", site("host: a, routes: [{path: /a}, {path: /a}]"), "spec.routes[1]"},
	},
}

// accepted has the look-alikes.
var accepted = []struct{ name, manifest string }{
	{"nulls are nothing", container("env: null, resources: {limits: null}, livenessProbe: null, imagePullPolicy: ''")},
	{"an empty annotation is a string", named("ConfigMap", "name: a, creationTimestamp: null, annotations: {a: null}", "data: null")},
	{"a name is generated", named("ConfigMap", "generateName: a-", "")},
	{"a quantity is a number", container("resources: {limits: {cpu: 0.5, memory: 1e9, example.com/gpu: 1}}")},
	{"an empty value is none", container("env: [{name: A, value: '', valueFrom: {fieldRef: {fieldPath: \"metadata.labels['a']\"}}}]")},
	{"a variable is set twice", container("env: [{name: A}, {name: A}]")},
	{"a sidecar has a probe", pod("initContainers: [{name: a, image: a, restartPolicy: Always, livenessProbe: {tcpSocket: {port: 80}}}]")},
	{"a toleration takes all", pod("tolerations: [{operator: Exists}]")},
	{"a headless Service has no ports", service("clusterIP: None")},
	{"a port serves two protocols", service("ports: [{name: a, port: 443}, {name: b, port: 443, protocol: UDP}]")},
	{"an empty node port is none", service("ports: [{port: 80, nodePort: null, targetPort: 0}]")},
	{"a Service's port has a long name", service("ports: [{name: http-metrics-port, port: 80}]")},
	{"a path is a regex", ingressPath("path: '/a(/|$)(.*)', pathType: ImplementationSpecific")},
	{"a schedule is a word", cronJob("@daily")},
	{"a custom field has a default", site("host: a, mode: null")},
	{"a custom status is dropped", site("host: a") + "\nstatus: {}"},
}
