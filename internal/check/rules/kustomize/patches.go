package kustomize

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/kustomize"
)

var unmatchedPatch = &rule.Rule{
	ID:       kustomize.RuleUnmatchedPatch,
	Severity: finding.Error,
	Doc: `A patch's target matches no object, so the patch is skipped.

Kustomize says nothing of it. Patches run before the kustomization's own namespace, namePrefix
and labels apply. It is an error where one object is plainly meant. A component's patch for
whatever objects there are is not reported.

Correct the target, or remove the patch.`,
	Bad: onWeb(`
patches:
  - target: {kind: Deployment, name: store-front}
    patch: "- {op: add, path: /spec/replicas, value: 8}"`),
	Good: onWeb(`
patches:
  - target: {kind: Deployment, name: storefront}
    patch: "- {op: add, path: /spec/replicas, value: 8}"`),
}

var unmatchedImage = &rule.Rule{
	ID:       kustomize.RuleUnmatchedImage,
	Severity: finding.Warning,
	Doc: `An entry of images matches no container, so the old image is deployed.

The name is the image's whole name, with its registry, as the bases leave it. It is not the
container's name.

Name the image as the containers do, or remove the entry.`,
	Bad:  onWeb("\nimages: [{name: shop, newTag: 1.5.0}]"),
	Good: onWeb("\nimages: [{name: registry.example/shop, newTag: 1.5.0}]"),
}

var unmatchedReplacement = &rule.Rule{
	ID:       kustomize.RuleUnmatchedReplacement,
	Severity: finding.Warning,
	Doc: `A replacement's target selects no object, so the placeholder is deployed.

Correct the selector, or remove the target.`,
	Bad: onWeb(`
replacements:
  - source: {kind: Deployment}
    targets:
      - select: {kind: StatefulSet, name: storefront}
        fieldPaths: [spec.template.spec.containers.0.env.0.value]`),
	Good: onWeb(`
replacements:
  - source: {kind: Deployment}
    targets:
      - select: {kind: Deployment, name: storefront}
        fieldPaths: [spec.template.spec.containers.0.env.0.value]`),
}

var idlePatch = &rule.Rule{
	ID:       kustomize.RuleIdlePatch,
	Severity: finding.Info,
	Doc: `A patch changes nothing.

It repeats what is there, or sets a name or a namespace, which a strategic merge leaves alone.

Remove it, or check the values that it sets.`,
	Bad: onWeb(`
patches:
  - target: {kind: Deployment}
    patch: "{kind: Deployment, metadata: {name: shop}}"`),
	Good: onWeb(`
patches:
  - target: {kind: Deployment}
    patch: "{kind: Deployment, metadata: {name: shop}}"
    options: {allowNameChange: true}`),
}

var addedContainer = &rule.Rule{
	ID:       kustomize.RuleAddedContainer,
	Severity: finding.Error,
	Doc: `A patch that is meant to change a container adds another.

Containers merge by name. Under a name that the base lacks, the patch makes a new one: with no
image, which the API server refuses, or as a second copy beside the unchanged one.

Name the container as the base does.`,
	Bad:  onWeb(limitsOf + "shop\n          resources: {limits: {memory: 512Mi}}"),
	Good: onWeb(limitsOf + "app\n          resources: {limits: {memory: 512Mi}}"),
}

const limitsOf = `
patches: [{path: limits.yaml}]
-- limits.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront}
spec:
  template:
    spec:
      containers:
        - name: `

var droppedFields = &rule.Rule{
	ID:       kustomize.RuleDroppedFields,
	Severity: finding.Warning,
	Doc: `A patch that is written to add to a list or a map replaces it.

A JSON patch's add replaces a field that exists. A strategic merge replaces each list that has no
merge key, such as an Ingress's rules and every list of a custom resource.

Add the one item or field by its own path, or repeat the whole list.`,
	Bad: onWeb(`
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env
        value: [{name: DEBUG, value: "1"}]`),
	Good: onWeb(`
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: DEBUG, value: "1"}`),
}
