package configmaps

import "strings"

// The rules' examples differ in a line or two, and are put together from these parts.

const site = "server { listen 8080; location = /healthz { return 200; } }"

// configMap gives the start of a file of manifests: the ConfigMap "web" with one line of config.
func configMap(config string) string {
	return `-- web.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  default.conf: |
    ` + config + "\n---\n"
}

// pod gives a pod that mounts the ConfigMap "web". lines go on from its container.
func pod(lines string) string {
	return `apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  volumes: [{name: config, configMap: {name: web}}]
  containers:
    - name: nginx
      image: nginx:1.28.0
      volumeMounts: [{name: config, mountPath: /etc/nginx/conf.d}]
` + lines
}

// service gives a Service with one port that selects the pods of its own name.
func service(name, port string) string {
	return `---
apiVersion: v1
kind: Service
metadata: {name: ` + name + `}
spec: {selector: {app: ` + name + `}, ports: [` + port + "]}\n"
}

// edited gives an example with one text replaced.
func edited(example, from, to string) string { return strings.Replace(example, from, to, 1) }
