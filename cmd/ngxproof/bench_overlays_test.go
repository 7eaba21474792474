package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

// BenchmarkCheckOverlays times check on 50 overlays, with nginx -t, with an empty cache, then again, and
// then after one overlay was edited. Each round also runs kustomize build on one overlay after another.
func BenchmarkCheckOverlays(b *testing.B) {
	const overlays = 50
	nginx, kustomize, ngxproof := nginxtest.Binary(b), nginxtest.Program(b, "kustomize"), build(b)
	dir := b.TempDir()
	if err := os.CopyFS(dir, scaleOverlays(overlays).FS()); err != nil {
		b.Fatal(err)
	}
	check := func() time.Duration {
		return timed(b, fmt.Sprintf("accepts %d of %[1]d configs", overlays), ngxproof, "check", "--nginx", nginx, dir)
	}
	var cold, warm, edited, loop time.Duration
	for b.Loop() {
		b.Setenv("NGXPROOF_CACHE", b.TempDir())
		cold += check()
		warm += check()
		writeFile(b, filepath.Join(dir, "overlays", serviceName(0), "default.conf"), fmt.Sprintf("server { listen 8080; return 200 %d; }", cold))
		edited += check()
		for i := range overlays {
			loop += timed(b, "kind: Deployment", kustomize, "build", filepath.Join(dir, "overlays", serviceName(i)))
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range map[string]time.Duration{"ms/cold": cold, "ms/warm": warm, "ms/edited": edited, "ms/kustomize": loop} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
	b.ReportMetric(loop.Seconds()/cold.Seconds(), "kustomize/cold")
	b.ReportMetric(loop.Seconds()/warm.Seconds(), "kustomize/warm")
}

// scaleOverlays gives overlays over one base, each with a namespace, a patch and an nginx config of its own.
func scaleOverlays(n int) nginxtest.Files {
	const generator = "configMapGenerator:\n  - name: web\n    files: [default.conf]\n"
	server := func(locations ...string) string {
		return block("server", "listen 8080 default_server;", block("location = /healthz", "return 204;"), strings.Join(locations, ""))
	}
	files := nginxtest.Files{"base/kustomization.yaml": "resources: [web.yaml]\n" + generator, "base/default.conf": server(), "base/web.yaml": scaleWorkload}
	for i := range n {
		name := serviceName(i)
		var locations []string
		for k := range 11 {
			locations = append(locations, scaleLocation(i+k, "api"))
		}
		files["overlays/"+name+"/default.conf"] = block("map $cookie_ring $ring", "default stable;", "~^beta canary;") +
			block("upstream api", fmt.Sprintf("server 127.1.0.%d:9000;", i+1)) + server(locations...)
		files["overlays/"+name+"/kustomization.yaml"] = fmt.Sprintf(scaleOverlay, name, 2+i%3) + generator + "    behavior: replace\n"
	}
	return files
}

const scaleOverlay = `namespace: %[1]s
resources: [../../base]
replicas:
  - {name: web, count: %[2]d}
patches:
  - target: {kind: Ingress, name: web}
    patch: |
      - {op: replace, path: /spec/rules/0/host, value: %[1]s.example}
`

const scaleWorkload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: nginx
          image: nginx:1.28.0
          ports: [{containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz, port: 8080}}
          volumeMounts: [{name: config, mountPath: /etc/nginx/conf.d}]
      volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  ingressClassName: nginx
  rules:
    - host: web.example
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}]
`
