package envsubst

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/finding"
)

var unsetVariable = &rule.Rule{
	ID:       container.RuleUnset,
	Severity: finding.Error,
	Doc: `A template uses a variable that the container does not have.

The official image leaves the placeholder in the config, and nginx exits on it or takes it literally. A call
of envsubst puts in nothing, or skips a variable that is not on its list. If the container gets variables
that the repository does not show, the value is unknown and this is not reported.

Set the variable, or correct its name.`,
	Bad: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {BACKEND_URL: app}
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { location / { proxy_pass http://${BACKEND}; } }`,
	Good: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {BACKEND: app}
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { location / { proxy_pass http://${BACKEND}; } }`,
	Tree: faults(container.RuleUnset),
}

var emptyVariable = &rule.Rule{
	ID:       container.RuleEmpty,
	Severity: finding.Error,
	Doc: `A template uses a variable whose value is empty.

It is an error if nginx then refuses the line, and otherwise a warning. An empty variable that stands for
whole directives is not reported.

Give the variable a value.`,
	Bad: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {PORT: ""}
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { listen ${PORT}; }`,
	Good: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {PORT: "8080"}
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { listen ${PORT}; }`,
	Tree: faults(container.RuleEmpty),
}

var substitutedVariable = &rule.Rule{
	ID:       container.RuleSubstituted,
	Severity: finding.Error,
	Doc: `One of nginx's own variables is replaced before nginx reads the config.

Without a list of names, envsubst replaces every $name, and $uri and $host by nothing. So does the shell in
double quotes and in a here-document. The official image replaces those that the environment has too.

Give envsubst its list in single quotes, quote the here-document's name, and name the environment's variables in capitals.`,
	Bad: `-- Dockerfile --
FROM nginx:1.28
ENV PORT=8080
COPY site.in /etc/nginx/
CMD envsubst < /etc/nginx/site.in > /etc/nginx/conf.d/default.conf && nginx -g "daemon off;"
-- site.in --
server { listen $PORT; location / { try_files $uri /index.html; } }`,
	Good: `-- Dockerfile --
FROM nginx:1.28
ENV PORT=8080
COPY site.in /etc/nginx/
CMD envsubst '$PORT' < /etc/nginx/site.in > /etc/nginx/conf.d/default.conf && nginx -g "daemon off;"
-- site.in --
server { listen $PORT; location / { try_files $uri /index.html; } }`,
	Tree: faults(container.RuleSubstituted),
}

var unsupportedSubstitution = &rule.Rule{
	ID:       container.RuleOperator,
	Severity: finding.Error,
	Doc: `A template has ${NAME:-default}, which only a shell knows.

envsubst leaves it as it is, even if the variable is set, and nginx cannot use it.

Write ${NAME}, and put the default where the variable is set.`,
	Bad: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {PORT: "8080"}
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { listen ${PORT:-80}; }`,
	Good: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {PORT: "8080"}
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { listen ${PORT}; }`,
}

var secretInConfig = &rule.Rule{
	ID:       container.RuleSecret,
	Severity: finding.Error,
	Doc: `A variable from a Secret, or one named as a credential, is written into a generated file.

It is an error where a directive sends a credential to clients. Elsewhere it is a warning: the config is
plain text that "nginx -T" and support bundles show, and a file below a root is served.

Let the client or the backend hold the secret. If nginx must, render into a volume in memory.`,
	Bad: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: api, key: token}}}]
      volumeMounts: [{name: config, mountPath: /etc/nginx/templates}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  default.conf.template: |
    server { location / { proxy_pass http://api; add_header Authorization "Bearer ${TOKEN}"; } }`,
	Good: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: api, key: token}}}]
      volumeMounts: [{name: config, mountPath: /etc/nginx/templates}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  default.conf.template: |
    server { location / { proxy_pass http://api; proxy_set_header Authorization $http_authorization; } }`,
	Tree: faults(container.RuleSecret),
}

var unrenderedTemplate = &rule.Rule{
	ID:       container.RuleUnrendered,
	Severity: finding.Error,
	Doc: `A template is never rendered, so nginx starts without it or with its placeholders.

The official image renders /etc/nginx/templates/*.template into /etc/nginx/conf.d. It does so only if its
entrypoint is kept, the command is "nginx", and that folder can be written. Otherwise it goes on in silence.

Correct the line that is named: the folder, the suffix, the command, or a writable volume at conf.d.`,
	Bad: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {BACKEND: app}
    read_only: true
    tmpfs: [/run, /var/cache/nginx]
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { location / { proxy_pass http://${BACKEND}; } }`,
	Good: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    environment: {BACKEND: app}
    read_only: true
    tmpfs: [/run, /var/cache/nginx, /etc/nginx/conf.d]
    volumes: ["./templates:/etc/nginx/templates"]
-- templates/default.conf.template --
server { location / { proxy_pass http://${BACKEND}; } }`,
	Tree: faults(container.RuleUnrendered),
}
