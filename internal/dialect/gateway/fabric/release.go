package fabric

import (
	"fmt"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Newest gives the release that the cases were recorded on.
func Newest() *semver.Version { return semver.New(2, 6, 7, "", "") }

// A release is the first that behaves in some way.
type release struct{ major, minor uint64 }

func (r release) String() string { return fmt.Sprintf("%d.%d", r.major, r.minor) }

// The differences between releases that are modelled, but for the kinds of filter and policy.
var (
	forwardedHeaders = release{1, 5}
	regexConditions  = release{2, 0}
	mirrors          = release{2, 0}
	// regexPaths came with prefixes that beat them, and with a 404 for "/" alone.
	regexPaths       = release{2, 2}
	externalNames    = release{2, 2}
	defaultKeepAlive = release{2, 4}
	allRedirectCodes = release{2, 4}
	// longestFirst orders paths by length, anchors regexes and lets them beat prefixes.
	longestFirst = release{2, 5}
	// sniByListener compares the listeners of SNI and Host, where earlier releases compare the names.
	sniByListener   = release{2, 5}
	corsFilter      = release{2, 5}
	serverTokens    = release{2, 5}
	headerVariables = release{2, 6}
)

func (t *translator) has(r release) bool { return t.Controller.Since(r.major, r.minor, 0) }

// tooOld says that the controller is older than a feature.
func (t *translator) tooOld(r release) string {
	return fmt.Sprintf("%s has only from %s, and this is %s", product, r, t.Controller.Version)
}

func (t *translator) assumeRelease() {
	if v := t.Controller.Version; !v.Equal(Newest()) {
		t.Assume(t.Controller.Pos, "%s %s behaves as %s does, but for the differences that are modelled", product, v, Newest())
	}
}

// shippedNginx gives the nginx in the image of a release's last patch.
func shippedNginx(c *edge.Controller) catalog.Version {
	for _, shipped := range []struct {
		release
		minor, patch int
	}{
		{release{2, 6}, 31, 3}, {release{2, 5}, 29, 7}, {release{2, 4}, 29, 5}, {release{2, 3}, 29, 3}, {release{2, 2}, 29, 2},
		{release{2, 1}, 29, 1}, {release{2, 0}, 28, 0}, {release{1, 6}, 27, 4}, {release{1, 3}, 27, 1},
	} {
		if c.Since(shipped.major, shipped.release.minor, 0) {
			return catalog.V(1, shipped.minor, shipped.patch)
		}
	}
	return catalog.V(1, 25, 4)
}
