// Package configmaps holds the rules about what surrounds nginx in a pod or a Compose project: the
// ConfigMaps that it mounts, its ports and probes, what it may write, and the names of its backends.
//
// A finding is an error only where the repository shows both sides of the contradiction. Where an image,
// another container or another tool could put things right, it is a warning or nothing.
package configmaps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
)

// Family is the rules of this package.
var Family = rule.Family{Name: "configmaps", Rules: []*rule.Rule{
	missingConfigMap, wrongNamespace, missingConfigKey, missingSubPath, oversizedConfigMap,
	staleSubPath, configWithoutRollout,
	unservedPort, wrongPortScheme, portConflict, failingProbe,
	unwritablePath, unmountedFile, unreadableMount, droppedCapability, unknownUser, rootImage, privilegedPort, serviceLinkVariable,
	shortResolverName, wrongResolver, wrongBackendPort, unknownBackend, unservedLocalhost,
	missingDockerSource, unescapedDockerVariable,
}}

// maxListed is the most names that a message lists.
const maxListed = 6

// listed spells names for a message.
func listed(names []string) string {
	switch {
	case len(names) == 0:
		return "none"
	case len(names) == 1:
		return names[0]
	case len(names) > maxListed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed-1], ", "), len(names)-maxListed+1)
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// errorIf gives the severity of a fault that may not be certain.
func errorIf(certain bool) finding.Severity {
	if certain {
		return finding.Error
	}
	return finding.Warning
}

// isSlip reports whether two names differ by no more than a slip of the hand. Short names need to be closer.
func isSlip(a, b string) bool {
	const longName = 8
	limit := 1
	if min(len(a), len(b)) >= longName {
		limit = 2
	}
	return a != b && min(len(a), len(b)) > 2 && max(len(a)-len(b), len(b)-len(a)) <= limit && levenshtein.ComputeDistance(a, b) <= limit
}

// Halts reports whether an error of a rule says that a container does not start, or gets no requests.
func Halts(id string) bool {
	return slices.ContainsFunc([]*rule.Rule{
		missingConfigMap, wrongNamespace, missingConfigKey, unservedPort, portConflict, failingProbe,
		unwritablePath, unmountedFile, unreadableMount, droppedCapability, unknownUser, rootImage,
	}, func(r *rule.Rule) bool { return r.ID == id })
}
