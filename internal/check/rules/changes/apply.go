package changes

import (
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/target"
)

var immutableField = &rule.Rule{
	ID:       "immutable-field",
	Severity: finding.Error,
	Doc: `The API server refuses the update, because a field that it changes is immutable.

The release stops half applied. Such fields are the selector of a workload, most of a StatefulSet's and a
Job's spec, a clusterIP, a Secret's type, a roleRef and most of a claim. A hook is made anew for each
release and is not reported. Where an annotation tells the deploying tool to force it, this is a warning.

Leave the field as it was. If it has to change, give the object a new name or delete it first.`,
	Good: aDeployment,
	Bad:  edited(aDeployment, "matchLabels: {app: web}", "matchLabels: {app: web, tier: front}"),
	Change: on(func(p change) {
		for c := range p.updated() {
			if c.Action != diff.Replace || delta.IsHook(c.After) {
				continue
			}
			f := firstImmutable(c)
			if how := remade(c); how != "" {
				p.Report(f.At, "in %s, %s: that field is immutable, so the update works only if %s", c.After.ID(), transition(c, f), how).In(c.After).As(finding.Warning)
				continue
			}
			fix := "leave it as it was, or give the " + c.After.Kind() + " a new name"
			if f.Path.In("spec.selector") && f.Before == nil {
				fix = "put the label on the pod template only, and leave the selector as it was"
			}
			p.flag(c, []diff.Field{f}, "that field is immutable, so the API server refuses the update").Fix("%s", fix)
		}
	}),
}

// firstImmutable prefers a field that is written to one that is gone, whose line is only its parent's.
func firstImmutable(c *diff.Change) diff.Field {
	fields := slices.DeleteFunc(slices.Clone(c.Fields), func(f diff.Field) bool { return !f.Immutable })
	return fields[max(0, slices.IndexFunc(fields, func(f diff.Field) bool { return f.After != nil && f.Path.Next("metadata") == "" }))]
}

// remade says how an object may come to be made anew without a person's doing, or is empty.
func remade(c *diff.Change) string {
	annotations := c.After.Get("metadata", "annotations")
	switch {
	case strings.EqualFold(annotations.Get("kustomize.toolkit.fluxcd.io/force").String(), "enabled"),
		strings.Contains(annotations.Get("argocd.argoproj.io/sync-options").String(), "Force=true"),
		strings.Contains(annotations.Get("kapp.k14s.io/update-strategy").String(), "replace"):
		return "the object is deleted and made anew, as its annotation asks"
	case c.Before.Get("spec", "ttlSecondsAfterFinished") != nil:
		return "the old Job has expired"
	}
	return ""
}

var staleConfig = &rule.Rule{
	ID:       "stale-config",
	Severity: finding.Warning,
	Doc: `A ConfigMap or a Secret changes, and nothing restarts or reloads the pods that use it.

They keep the old config, while any pod that starts later gets the new one. A fault in it then shows long
after the merge. An edit to comments alone is not reported.

Put a checksum of the config in an annotation of the pod template, or generate the ConfigMap with a hash in
its name. Reloader's annotations count too, and for a file without subPath so does a sidecar that reloads.`,
	Good: aConfigMap + aDeployment,
	Bad:  edited(aConfigMap, "API_HOST: api", "API_HOST: api-v2") + aDeployment,
	Change: on(func(p change) {
		var stores []*kube.Object
		first, workloads := map[*kube.Object]delta.Edit{}, map[*kube.Object][]string{}
		for _, r := range p.delta.Rollouts {
			for _, e := range r.Stale {
				if workloads[e.Store] == nil {
					stores, first[e.Store] = append(stores, e.Store), e
				}
				workloads[e.Store] = slices.Compact(append(workloads[e.Store], r.Workload.ID()))
			}
		}
		for _, store := range stores {
			e := first[store]
			p.Report(e.At, "%q of %s changes, but nothing restarts the pods of %s, and %s: they keep the old config", e.Key, store.ID(), delta.List(workloads[store]), e.Via.Why()).
				In(store).Fix("%s", rolloutFix(p.Kind, store))
		}
	}),
}

func rolloutFix(kind target.Kind, store *kube.Object) string {
	switch kind {
	case target.Helm:
		return "add an annotation with the sha256sum of the " + store.Kind() + "'s template to the pod template"
	case target.Kustomize:
		return "generate the " + store.Kind() + " with a hash in its name, or change an annotation of the pod template"
	}
	return "change an annotation of the pod template in the same commit"
}

var serviceLosesPods = &rule.Rule{
	ID:       "service-loses-pods",
	Severity: finding.Warning,
	Doc: `A Service's new selector matches none of the running pods, or its workload stops them all.

The Service changes at once, and the pods only as they roll out. Until a new one is ready it has no endpoints.
Nor has it with zero replicas, or during each rollout with the strategy Recreate.

Release the new label on the pods first, and the selector in a later change.`,
	Good: aDeployment + aService,
	Bad:  edited(aDeployment, "tier: front", "tier: edge") + edited(aService, "{app: web}", "{app: web, tier: edge}"),
	Change: on(func(p change) {
		running := sync.OnceValue(p.before.Objects.Pods)
		for c := range p.updated("Service") {
			was, is := c.Before.Get("spec", "selector"), c.After.Get("spec", "selector")
			if len(c.Under("spec.selector")) == 0 || len(is.Fields()) == 0 || selected(c.After, is, running()) != nil {
				continue
			}
			// A selector that matches no pod after the rollout either is a fault of its own.
			if pod := selected(c.Before, was, running()); pod != nil && selected(c.After, is, p.Objects.Pods()) != nil {
				unmet := kube.SelectorOfLabels(is).Unmet(pod.Template.Get("metadata", "labels"))
				p.Report(unmet[0].Node.Pos, "the selector of %s now asks for %s, which the running pods of %s lack: it has no endpoints until a new pod is ready",
					c.After.ID(), unmet, pod.Owner.ID()).In(c.After).Fix("release the label on the pods first, and then the selector")
			}
		}
	}, change.scaledToZero, change.recreated),
}

// scaledToZero reports a workload that gives up its last pod while a Service has no others.
func (p change) scaledToZero() {
	live := sync.OnceValue(func() []*kube.Pod {
		return slices.DeleteFunc(slices.Clone(p.Objects.Pods()), func(pod *kube.Pod) bool { return pod.Owner.Get("spec", "replicas").String() == "0" })
	})
	for c := range p.updated() {
		fields, pod := c.Under("spec.replicas"), kube.PodOf(c.After)
		if fields == nil || pod == nil || fields[0].After.String() != "0" {
			continue
		}
		for _, service := range p.Objects.OfKind("Service") {
			if labels := service.Get("spec", "selector"); selected(service, labels, []*kube.Pod{pod}) != nil && selected(service, labels, live()) == nil {
				p.flag(c, fields, service.ID()+" is left with no endpoints").Fix("keep a replica, unless the site is meant to go")
				break
			}
		}
	}
}

// selected gives the first of some pods that a selector of a Service takes, or nil.
func selected(service *kube.Object, labels *kube.Node, pods []*kube.Pod) *kube.Pod {
	selector := kube.SelectorOfLabels(labels)
	for _, pod := range pods {
		if len(selector) > 0 && selector.Matches(pod.Template.Get("metadata", "labels")) && kube.MayShare(service.Namespace(), pod.Owner.Namespace()) {
			return pod
		}
	}
	return nil
}

// recreated reports a Deployment behind a Service that no longer rolls.
func (p change) recreated() {
	for c := range p.updated("Deployment") {
		is, pod := c.After.Get("spec", "strategy", "type"), kube.PodOf(c.After)
		if pod == nil || is.String() != "Recreate" || c.Before.Get("spec", "strategy", "type").String() == "Recreate" {
			continue
		}
		for _, service := range p.Objects.OfKind("Service") {
			if selected(service, service.Get("spec", "selector"), []*kube.Pod{pod}) != nil {
				p.Report(is.Pos, "the strategy of %s becomes Recreate: in each rollout %s has no endpoints until a new pod is ready", c.After.ID(), service.ID()).
					In(c.After).Fix("keep RollingUpdate, unless two pods must never run at once")
				break
			}
		}
	}
}
