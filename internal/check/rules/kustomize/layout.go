package kustomize

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
)

var unpinnedBase = &rule.Rule{
	ID:       kustomize.RuleUnpinnedBase,
	Severity: finding.Warning,
	Doc: `A remote base or file follows a branch, so what is deployed can change with no commit here.

A ref counts as pinned if it is a commit or looks like a version.

Add ?ref= with a tag or a commit.`,
	Bad:  "-- kustomization.yaml --\nresources:\n  - https://git.example/platform/edge//base?ref=main\n",
	Good: "-- kustomization.yaml --\nresources:\n  - https://git.example/platform/edge//base?ref=v2.3.1\n",
}

var outsideRoot = &rule.Rule{
	ID:       kustomize.RuleOutsideRoot,
	Severity: finding.Warning,
	Doc: `A kustomization reads a file outside its folder, which kustomize build refuses by default.

Flux allows it, and Argo CD can be set to. kubectl apply -k fails.

Move the file into the folder, or give its folder a kustomization and name that.`,
	Bad:  "-- prod/kustomization.yaml --\nresources: [../web.yaml]\n" + web,
	Good: onWeb(""),
}

var unlisted = &rule.Rule{
	ID:       kustomize.RuleUnlisted,
	Severity: finding.Warning,
	Doc: `A manifest lies beside a kustomization that does not list it, so it is never applied.

A file that a comment names, that git ignores, or whose name marks it as an example is not reported.

Add it to resources or patches, or delete it.`,
	Bad:  onWeb("") + account,
	Good: "-- kustomization.yaml --\nresources: [web.yaml, account.yaml]\n" + web + account,
}

const account = `-- account.yaml --
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop}
`

var heavyOverlay = &rule.Rule{
	ID:       kustomize.RuleHeavyOverlay,
	Severity: finding.Warning,
	Doc: `An overlay overrides or removes over 60% of the values of its base.

A change to the base then hardly reaches it, and the base no longer shows what runs. Metadata is
not counted, a file counts as one value, and a base of fewer than ten is not judged.

Keep in the base only what the overlays share, or give this one a base of its own.`,
	Bad:  withLimits + "[A=2, B=2, C=2, D=2, E=2, F=2, G=2, H=2]\n",
	Good: withLimits + "[A=2, B=2]\n",
}

const withLimits = `-- base/kustomization.yaml --
configMapGenerator:
  - name: limits
    literals: [A=1, B=1, C=1, D=1, E=1, F=1, G=1, H=1, I=1, J=1]
-- prod/kustomization.yaml --
resources: [../base]
configMapGenerator:
  - name: limits
    behavior: merge
    literals: `
