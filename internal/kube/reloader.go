package kube

import (
	"path"
	"slices"
	"strings"
)

// RestartsFor reports whether Reloader, Wave or kapp restarts the pods when a ConfigMap or a Secret changes.
func (p *Pod) RestartsFor(store *Object) bool {
	kind, marks := strings.ToLower(store.Kind()), store.Get("metadata", "annotations")
	if marks.Get("reloader.stakater.com/ignore").String() == "true" {
		return false
	}
	for _, annotations := range []*Node{p.Owner.Get("metadata", "annotations"), p.Template.Get("metadata", "annotations")} {
		on := func(key string) bool { return annotations.Get(key).String() == "true" }
		named := slices.ContainsFunc(strings.Split(annotations.Get(kind+".reloader.stakater.com/reload").String(), ","), func(name string) bool {
			matched, _ := path.Match(strings.ReplaceAll(strings.TrimSpace(name), ".*", "*"), store.Name())
			return matched
		})
		if named || on("reloader.stakater.com/auto") || on(kind+".reloader.stakater.com/auto") || on("wave.pusher.com/update-on-config-change") ||
			on("reloader.stakater.com/search") && marks.Get("reloader.stakater.com/match").String() == "true" {
			return true
		}
	}
	return marks.Field("kapp.k14s.io/versioned") != nil
}
