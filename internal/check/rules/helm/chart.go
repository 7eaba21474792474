package helm

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/helm"
)

var chartLint = &rule.Rule{
	ID:       helm.RuleLint,
	Severity: finding.Warning,
	Doc: `A chart has a flaw that Helm overlooks when it installs, such as those of helm lint.

That covers unknown keys in Chart.yaml, a version that is not SemVer, an unquoted appVersion, bad links and
maintainers, a stray file in templates/, a subchart that is no dependency, and a helper that is defined twice.

Do as the message says.`,
	Bad:  chartYAML + `appVersion: 1.28`,
	Good: chartYAML + `appVersion: "1.28"`,
}

var unpinnedDependency = &rule.Rule{
	ID:       helm.RuleUnpinned,
	Severity: finding.Warning,
	Doc: `A dependency has a range of versions, and no lock file.

Each build takes the newest release, which nobody has reviewed.

Give one exact version, or commit Chart.lock.`,
	Bad: chartYAML + `dependencies:
  - {name: cache, version: ^2.0.0, repository: "oci://registry.example/charts", condition: cache.enabled}
` + defaults + "cache: {enabled: false}\n",
	Good: chartYAML + `dependencies:
  - {name: cache, version: 2.1.0, repository: "oci://registry.example/charts", condition: cache.enabled}
` + defaults + "cache: {enabled: false}\n",
}

var staleDependency = &rule.Rule{
	ID:       helm.RuleStale,
	Severity: finding.Error,
	Doc: `Chart.yaml, Chart.lock and charts/ disagree about a dependency.

helm dependency build refuses an old lock. helm install does not even compare: it deploys whichever version
charts/ holds.

Run helm dependency update, and commit the result.`,
	Bad: chartYAML + `dependencies:
  - {name: cache, version: 2.1.0, repository: "oci://registry.example/charts"}
-- charts/cache/Chart.yaml --
apiVersion: v2
name: cache
version: 2.0.0`,
	Good: chartYAML + `dependencies:
  - {name: cache, version: 2.1.0, repository: "oci://registry.example/charts"}
-- charts/cache/Chart.yaml --
apiVersion: v2
name: cache
version: 2.1.0`,
}
