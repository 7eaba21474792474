package schema

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// A Version is a release of Kubernetes 1. Patch releases do not change the API.
type Version struct{ Minor, Patch int }

// Newest is the release of the k8s.io/api module, whose types are the schemas.
var Newest = Version{Minor: 37}

// oldestMinor is the first release whose removals are all known here.
const oldestMinor = 16

// ParseVersion reads a release as people and clusters write it: "1.34", "v1.34.2" or "v1.34.2-eks-1a2b3c".
func ParseVersion(s string) (Version, error) {
	v, err := version.ParseGeneric(s)
	if err != nil || v.Major() != 1 {
		return Version{}, fmt.Errorf("%q is not a version of Kubernetes, such as 1.34", s)
	}
	if v.Minor() < oldestMinor {
		return Version{}, fmt.Errorf("the oldest known version of Kubernetes is 1.%d, and %q is older", oldestMinor, s)
	}
	return Version{Minor: int(v.Minor()), Patch: int(v.Patch())}, nil
}

// String gives the version in three parts, as in "1.34.0".
func (v Version) String() string { return fmt.Sprintf("1.%d.%d", v.Minor, v.Patch) }
