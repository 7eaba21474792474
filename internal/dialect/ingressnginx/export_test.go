package ingressnginx

import (
	"maps"
	"slices"
)

// Names gives those of all annotations and of all keys.
func Names() (annotations, keys []string) {
	return slices.Sorted(maps.Keys(annotationsOf(release{}))), slices.Sorted(maps.Keys(keysOf(release{})))
}
