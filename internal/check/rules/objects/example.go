package objects

import "strings"

// The manifests from which the examples are made.
const (
	webDeployment = `-- deployment.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example/web:1.4.2
          ports: [{name: http, containerPort: 8080}]
`
	webService = `-- service.yaml --
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
`
	webIngress = `-- ingress.yaml --
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  defaultBackend:
    service: {name: web, port: {number: 80}}
`
	webAutoscaler = `-- autoscaler.yaml --
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
`
	webBudget = `-- budget.yaml --
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  maxUnavailable: 1
`
	webPolicy = `-- policy.yaml --
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector:
    matchLabels: {app: web}
`
	webSettings = `-- settings.yaml --
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
`
	// webPod ends in its container, so that an example can add fields.
	webPod = `-- pod.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: web
      image: registry.example/web:1.4.2
`
)

// edit gives an example with some texts, each followed by its replacement, replaced.
func edit(example string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(example)
}
