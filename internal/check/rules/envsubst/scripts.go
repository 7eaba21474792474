package envsubst

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/finding"
)

var failingStartCommand = &rule.Rule{
	ID:       container.RuleCommand,
	Severity: finding.Error,
	Doc: `A command that prepares the config cannot succeed.

It reads a file that the container lacks, writes to a read-only place, needs a variable that is not set, or
empties the file that it reads. The container then ends, or nginx starts without that config.

Correct the path, or write to a volume that can be written.`,
	Bad: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    command: sh -c "cp /sites/store.conf /etc/nginx/conf.d/ && nginx -g 'daemon off;'"
    volumes: ["./sites:/sites"]
-- sites/shop.conf --
server { listen 8080; }`,
	Good: `-- compose.yaml --
services:
  web:
    image: nginx:1.28
    command: sh -c "cp /sites/shop.conf /etc/nginx/conf.d/ && nginx -g 'daemon off;'"
    volumes: ["./sites:/sites"]
-- sites/shop.conf --
server { listen 8080; }`,
	Tree: faults(container.RuleCommand),
}

var daemonizedNginx = &rule.Rule{
	ID:       container.RuleDaemon,
	Severity: finding.Error,
	Doc: `The container's last command starts nginx in the background.

The command returns at once, and the container ends with it.

Start nginx with -g "daemon off;".`,
	Bad: `-- Dockerfile --
FROM nginx:1.28
COPY site.conf /etc/nginx/conf.d/default.conf
CMD ["nginx"]
-- site.conf --
server { listen 8080; }`,
	Good: `-- Dockerfile --
FROM nginx:1.28
COPY site.conf /etc/nginx/conf.d/default.conf
CMD ["nginx", "-g", "daemon off;"]
-- site.conf --
server { listen 8080; }`,
	Tree: faults(container.RuleDaemon),
}

var crlfScript = &rule.Rule{
	ID:       container.RuleCRLF,
	Severity: finding.Error,
	Doc: `A start script has Windows line ends.

The system looks for the interpreter "/bin/sh\r", and the container ends with "no such file or directory". A
byte order mark in front of the "#!" is a warning.

Save the script with LF line ends, and keep them so with "*.sh text eol=lf" in .gitattributes.`,
	Bad: `-- Dockerfile --
FROM nginx:1.28
RUN printf '#!/bin/sh\r\nexec "$@"\r\n' > /start.sh && chmod +x /start.sh
COPY site.conf /etc/nginx/conf.d/default.conf
ENTRYPOINT ["/start.sh", "nginx", "-g", "daemon off;"]
-- site.conf --
server { listen 8080; }`,
	Good: `-- Dockerfile --
FROM nginx:1.28
RUN printf '#!/bin/sh\nexec "$@"\n' > /start.sh && chmod +x /start.sh
COPY site.conf /etc/nginx/conf.d/default.conf
ENTRYPOINT ["/start.sh", "nginx", "-g", "daemon off;"]
-- site.conf --
server { listen 8080; }`,
	Tree: faults(container.RuleCRLF),
}

var ignoredScript = &rule.Rule{
	ID:       container.RuleIgnoredScript,
	Severity: finding.Warning,
	Doc: `The official image skips a script in /docker-entrypoint.d.

It runs only files that are executable and end in .sh or .envsh. Those of a ConfigMap are not executable by default.

Give the file such a name, and the mode 0755.`,
	Bad: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /docker-entrypoint.d/40-index.sh, subPath: index.sh}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  index.sh: |
    #!/bin/sh
    echo ready > /usr/share/nginx/html/index.html`,
	Good: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /docker-entrypoint.d/40-index.sh, subPath: index.sh}]
  volumes: [{name: config, configMap: {name: web, defaultMode: 0755}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  index.sh: |
    #!/bin/sh
    echo ready > /usr/share/nginx/html/index.html`,
	Tree: faults(container.RuleIgnoredScript),
}
