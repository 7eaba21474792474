// Package kustomize holds the rules about kustomizations: the mistakes that kustomize build lets pass.
//
// They show only while a build runs, so the renderer reports them. Here are their ids, documentation and examples.
package kustomize

import "github.com/ngxproof/ngxproof/internal/check/rule"

// Family is the rules about Kustomize.
var Family = rule.Family{Name: "Kustomize", Rules: []*rule.Rule{
	unmatchedPatch, unmatchedImage, unmatchedReplacement, idlePatch, addedContainer, droppedFields,
	staleName, staleService, unusedGenerator, quotedEnv, unreplacedVar,
	unpinnedBase, outsideRoot, unlisted, heavyOverlay,
}}

// web is the Deployment that most examples change.
const web = `-- web.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: app
          image: registry.example/shop:1.4.2
          env: [{name: MODE, value: plain}]
`

// onWeb gives an example: a kustomization of web, with more lines and files.
func onWeb(rest string) string {
	return "-- kustomization.yaml --\nresources: [web.yaml]" + rest + "\n" + web
}
