package envsubst

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/finding"
)

var mountHidesFile = &rule.Rule{
	ID:       container.RuleHidden,
	Severity: finding.Error,
	Doc: `A mount hides a file of the image that nginx needs.

A volume replaces the whole folder. At /etc/nginx it takes mime.types, the params files, the modules and
conf.d with it, and nginx exits or has no server.

Mount each file by itself, with subPath, or put the hidden files in the volume too.`,
	Bad: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /etc/nginx}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    events {}
    http { include mime.types; server { listen 8080; } }`,
	Good: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /etc/nginx/nginx.conf, subPath: nginx.conf}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    events {}
    http { include mime.types; server { listen 8080; } }`,
	Tree: faults(container.RuleHidden),
}

var mountTypeMismatch = &rule.Rule{
	ID:       container.RuleMountType,
	Severity: finding.Error,
	Doc: `A folder is mounted where a file belongs, or a file over a folder.

Without subPath, a ConfigMap is a folder even if the path ends in ".conf". The container cannot be created, or
nginx exits when it reads the folder.

Add subPath to mount one file, and end the path with that file's name.`,
	Bad: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /etc/nginx/nginx.conf}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    events {}
    http { include mime.types; server { listen 8080; } }`,
	Good: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /etc/nginx/nginx.conf, subPath: nginx.conf}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    events {}
    http { include mime.types; server { listen 8080; } }`,
}

var absentInclude = &rule.Rule{
	ID:       container.RuleAbsent,
	Severity: finding.Error,
	Doc: `The config includes a file that the container does not have, so nginx exits.

It is reported only where all files of the folder are known: those of the image, of the build and of each mount.

Copy or mount the file, or correct the path.`,
	Bad: `-- Dockerfile --
FROM nginx:1.28
COPY site.conf /etc/nginx/conf.d/default.conf
-- site.conf --
server { include headers.conf; }
-- headers.conf --
add_header X-Frame-Options DENY;`,
	Good: `-- Dockerfile --
FROM nginx:1.28
COPY site.conf /etc/nginx/conf.d/default.conf
COPY headers.conf /etc/nginx/
-- site.conf --
server { include headers.conf; }
-- headers.conf --
add_header X-Frame-Options DENY;`,
}

var unreadConfigFile = &rule.Rule{
	ID:       container.RuleUnread,
	Severity: finding.Error,
	Doc: `The container is given config that nginx never reads.

The image includes only conf.d/*.conf. nginx starts without a file that has another name or is in another
folder. If it has another server of yours, a file that may be a spare is a warning.

End the name in .conf, and put the file in a folder that the main file includes.`,
	Bad: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /etc/nginx/conf.d}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  shop: |
    server { listen 8080; }`,
	Good: `-- web.yaml --
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: nginx
      image: nginx:1.28
      volumeMounts: [{name: config, mountPath: /etc/nginx/conf.d}]
  volumes: [{name: config, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  shop.conf: |
    server { listen 8080; }`,
	Tree: faults(container.RuleUnread),
}
