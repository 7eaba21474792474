// Package helm documents the rules about charts. None has a function: only the renderer sees templates and
// values, so it makes the findings, and its tests hold the variants of each fault.
package helm

import "github.com/ngxproof/ngxproof/internal/check/rule"

// Family holds the rules about charts.
var Family = rule.Family{Name: "Helm", Rules: []*rule.Rule{
	unreadValue, undefinedValue, mangledValue, swallowedValue, quotedFalse, requiredValue, valuesSchema, noValuesSchema, rawSnippet,
	joinedLines, wrongIndent, misprintedValue, missingFile, unstableRender, clusterLookup, tplOnValues, dormantConfig,
	chartLint, unpinnedDependency, staleDependency,
}}

// The pieces of the examples. A template's own lines go under the data of a ConfigMap, or into its nginx config.
const (
	chartYAML = `-- Chart.yaml --
apiVersion: v2
name: shop
version: 1.0.0
`
	configMap = `-- templates/config.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
`
	nginxConf = configMap + "  shop.conf: |\n"
	release   = `-- ngxproof.yaml --
apiVersion: ngxproof.io/v1alpha1
kind: Project
environments:
  prod: {targets: [{path: .}]}
`
	defaults = "-- values.yaml --\n"
	prod     = "-- values-prod.yaml --\n"
	schema   = "-- values.schema.json --\n"
)
