package kustomize

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
)

var staleName = &rule.Rule{
	ID:       kustomize.RuleStaleName,
	Severity: finding.Error,
	Doc: `A reference keeps a generated object's name without its hash, and leads nowhere.

Kustomize rewrites only the fields that it knows, and only within one namespace. It misses custom
resources, most annotations, arguments and variables, and any workload whose namespace is not the
generator's.

Put both in one namespace, list the field under nameReference in a file of configurations, or set
disableNameSuffixHash.`,
	Bad: `-- kustomization.yaml --
resources: [gateway.yaml]
configMapGenerator:
  - name: routes
    literals: [default=shop]` + gateway,
	Good: `-- kustomization.yaml --
resources: [gateway.yaml]
configMapGenerator:
  - name: routes
    literals: [default=shop]
    options: {disableNameSuffixHash: true}` + gateway,
}

const gateway = `
-- gateway.yaml --
apiVersion: example.com/v1
kind: Proxy
metadata: {name: edge}
spec:
  configMapRef: {name: routes}
`

var staleService = &rule.Rule{
	ID:       kustomize.RuleStaleService,
	Severity: finding.Warning,
	Doc: `A text names a Service as it was before an overlay renamed or moved it.

namePrefix, nameSuffix and namespace change the Service, but not a proxy_pass or a URL that names
it. nginx then fails to start, or reaches another environment's Service.

Write the final name, or fill it in with a replacement.`,
	Bad:  withAPI + "api:8080]\n",
	Good: withAPI + "prod-api:8080]\n",
}

const withAPI = `-- api.yaml --
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {ports: [{port: 8080}]}
-- kustomization.yaml --
namePrefix: prod-
resources: [api.yaml]
configMapGenerator:
  - name: settings
    literals: [BACKEND=http://`

var unusedGenerator = &rule.Rule{
	ID:       kustomize.RuleUnusedGenerator,
	Severity: finding.Warning,
	Doc: `Nothing refers to a generated ConfigMap or Secret, so its content reaches no pod.

Nothing outside the build can know a name with a hash. Most often an overlay meant to merge with
the base's generator, and has another name or namespace.

Refer to it, or give it the base's name and namespace, with behavior: merge.`,
	Bad:  withSettings + "  - {name: prod-settings, literals: [MODE=fast]}\n",
	Good: withSettings + "  - {name: settings, literals: [MODE=fast], behavior: merge}\n",
}

const withSettings = `-- base/kustomization.yaml --
resources: [pod.yaml]
configMapGenerator: [{name: settings, literals: [MODE=plain]}]
-- base/pod.yaml --
apiVersion: v1
kind: Pod
metadata: {name: shop}
spec:
  containers:
    - {name: app, image: "registry.example/shop:1.4.2", envFrom: [configMapRef: {name: settings}]}
-- prod/kustomization.yaml --
resources: [../base]
configMapGenerator:
`

var quotedEnv = &rule.Rule{
	ID:       kustomize.RuleQuotedEnv,
	Severity: finding.Warning,
	Doc: `A value in a generator's env file has quotes, a comment or final spaces, which become part of it.

A shell and Compose remove them. Kustomize does not.

Remove them, and give a comment a line of its own.`,
	Bad:  withEnv + `LISTEN_PORT="8080"` + "\n",
	Good: withEnv + "LISTEN_PORT=8080\n",
}

const withEnv = `-- kustomization.yaml --
configMapGenerator: [{name: settings, envs: [prod.env]}]
-- prod.env --
`

var unreplacedVar = &rule.Rule{
	ID:       kustomize.RuleUnreplacedVar,
	Severity: finding.Warning,
	Doc: `A $(NAME) is deployed as it is.

Kustomize replaces only the vars that are declared, and only in the fields that it knows. The
kubelet replaces only a container's own variables.

Define it, or fill the field in with a replacement.`,
	Bad:  onWeb(withArgs + `["--mode=$(SHOP_MODE)"]`),
	Good: onWeb(withArgs + `["--mode=$(MODE)"]`),
}

const withArgs = `
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args
        value: `
