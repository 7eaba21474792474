package helm

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/helm"
)

var joinedLines = &rule.Rule{
	ID:       helm.RuleJoined,
	Severity: finding.Error,
	Doc: `A trim marker joins two lines.

{{- and -}} remove line breaks too. A directive that is pulled onto a comment has no effect, and two keys
or items become one.

Drop the - from -}}, or print with nindent.`,
	Bad: chartYAML + nginxConf + `    # Closed unless asked for.
    {{- if not .Values.open -}}
    deny all;
    {{- end }}`,
	Good: chartYAML + nginxConf + `    # Closed unless asked for.
    {{- if not .Values.open }}
    deny all;
    {{- end }}`,
}

var wrongIndent = &rule.Rule{
	ID:       helm.RuleIndent,
	Severity: finding.Error,
	Doc: `What an action prints is indented too little, and lands outside the key above it.

The YAML is still valid: that key is empty, and its parent gets the fields.

Give nindent two more than the key's indent.`,
	Bad: chartYAML + defaults + "labels: {team: web}\n" + `-- templates/account.yaml --
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
  labels:
    {{- toYaml .Values.labels | nindent 2 }}`,
	Good: chartYAML + defaults + "labels: {team: web}\n" + `-- templates/account.yaml --
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
  labels:
    {{- toYaml .Values.labels | nindent 4 }}`,
}

var misprintedValue = &rule.Rule{
	ID:       helm.RuleMisprint,
	Severity: finding.Error,
	Doc: `A value is printed in Go's notation.

A list becomes [a b], a map map[a:b], an unset value under printf %!s(<nil>), and a number under %d
%!d(float64=80).

Print collections with join, range or toYaml, and numbers with %v.`,
	Bad:  chartYAML + defaults + "hosts: [a.example, b.example]\n" + nginxConf + `    server_name {{ .Values.hosts }};`,
	Good: chartYAML + defaults + "hosts: [a.example, b.example]\n" + nginxConf + `    server_name {{ join " " .Values.hosts }};`,
}

var missingFile = &rule.Rule{
	ID:       helm.RuleNoFile,
	Severity: finding.Error,
	Doc: `.Files.Get names a file that the chart does not have, and prints nothing.

The path starts at the chart's folder. Files in templates/, and those that .helmignore lists, are not seen.

Correct the path, or move the file.`,
	Bad:  chartYAML + "-- files/shop.conf --\ngzip on;\n" + nginxConf + `    {{- .Files.Get "shop.conf" | nindent 4 }}`,
	Good: chartYAML + "-- files/shop.conf --\ngzip on;\n" + nginxConf + `    {{- .Files.Get "files/shop.conf" | nindent 4 }}`,
}

var unstableRender = &rule.Rule{
	ID:       helm.RuleUnstable,
	Severity: finding.Warning,
	Doc: `Two renders of the same chart differ.

Random text, the clock, new certificates and unsorted keys change on each upgrade: passwords rotate, pods
restart, and a GitOps tool is never in sync. Hooks are not reported. Beside a lookup, this is advice.

Take the value from the values or from an existing Secret. To roll pods, use a checksum of their config.`,
	Bad:  chartYAML + configMap + `  build: {{ randAlphaNum 8 | quote }}`,
	Good: chartYAML + configMap + `  build: {{ .Chart.Version | quote }}`,
}

var clusterLookup = &rule.Rule{
	ID:       helm.RuleLookup,
	Severity: finding.Warning,
	Doc: `A template asks the cluster, with lookup.

It finds nothing under helm template, under Argo CD and here, so what is reviewed is not what helm install
deploys.

Pass the value in, or refer to an existing Secret by name.`,
	Bad:  chartYAML + configMap + `  resolver: {{ dig "spec" "clusterIP" "" (lookup "v1" "Service" "kube-system" "kube-dns") | quote }}`,
	Good: chartYAML + defaults + "resolver: 192.0.2.53\n" + configMap + `  resolver: {{ .Values.resolver | quote }}`,
}

var tplOnValues = &rule.Rule{
	ID:       helm.RuleTpl,
	Severity: finding.Warning,
	Doc: `tpl runs a value as a template.

Whoever sets that value can read every other, and through lookup whatever the installer may read.
It is a note as long as only the chart's own values.yaml sets it.

Print the value as it is, unless it must hold template code.`,
	Bad:  chartYAML + "-- values-prod.yaml --\nhost: www.shop.example\n" + defaults + "host: shop.example\n" + nginxConf + `    server_name {{ tpl .Values.host . }};`,
	Good: chartYAML + defaults + "host: shop.example\n" + nginxConf + `    server_name {{ .Values.host }};`,
}

var dormantConfig = &rule.Rule{
	ID:       helm.RuleDormant,
	Severity: finding.Warning,
	Doc: `No values of a chart render its nginx config, so that config is not checked.

nginx is often off by default.

Turn it on in a values file under ci/, or with -f or --set.`,
	Bad: chartYAML + defaults + "nginx: false\n" + configMap + `  {{- if .Values.nginx }}
  shop.conf: |
    server {
        listen 8080;
        server_name shop.example;
    }
  {{- end }}`,
	Good: chartYAML + defaults + "nginx: false\n" + "-- ci/nginx.yaml --\nnginx: true\n" + configMap + `  {{- if .Values.nginx }}
  shop.conf: |
    server {
        listen 8080;
        server_name shop.example;
    }
  {{- end }}`,
}
