package ingressnginx

import (
	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Newest gives the last release of the controller.
func Newest() *semver.Version { return semver.New(1, 15, 1, "", "") }

// A release is a version of the controller. All that are modelled have the major version 1.
type release struct{ minor, patch uint64 }

func releaseOf(c *edge.Controller) release {
	if c.Version.Major() > 1 {
		return release{Newest().Minor(), Newest().Patch()}
	}
	return release{c.Version.Minor() * c.Version.Major(), c.Version.Patch()}
}

// A change lists the release that brought something to each branch, oldest first. Later branches have it too.
type change []release

func (r release) has(c change) bool {
	for _, first := range c {
		if first.minor == r.minor {
			return r.patch >= first.patch
		}
	}
	return r.minor > c[len(c)-1].minor
}

// The changes that requests can show. Those of annotations and keys as a whole are in their tables.
var (
	longHSTS        = change{{9, 5}}
	modernProxyTLS  = change{{10, 2}}
	grpcTimeouts    = change{{11, 0}}
	commaInURLs     = change{{10, 5}, {11, 3}}
	strictDefaults  = change{{12, 0}} // Validation, the risk level High, strict paths, and nothing across namespaces.
	anyOriginScheme = change{{12, 0}}
	portInWWW       = change{{12, 0}}
	noConfigTest    = change{{11, 5}, {12, 1}} // The webhook no longer runs nginx -t.
	noLineBreaks    = change{{11, 5}, {12, 1}}
	nullOrigin      = change{{13, 0}}
	forwardedChain  = change{{13, 0}} // X-Original-Forwarded-Host, and X-Forwarded-For behind the PROXY protocol.
	busyBuffers     = change{{13, 0}}
	freeBusyBuffers = change{{13, 2}}
	dotInPaths      = change{{12, 6}, {13, 2}}
	spacedCodes     = change{{12, 6}, {13, 2}}
	fullOverlap     = change{{13, 5}, {14, 1}} // The webhook looks at more than the first path.
	authKeepsErrors = change{{13, 7}, {14, 3}}
	cookieDomainSet = change{{13, 8}, {14, 4}}
	anyPassthrough  = change{{13, 8}, {14, 4}} // Not only the oldest Ingress of a host can ask for it.
)

// nginx gives the version that the release ships.
func (r release) nginx() catalog.Version {
	switch {
	case r.has(change{{13, 0}}):
		return catalog.V(1, 27, 1)
	case r.has(change{{10, 2}}):
		return catalog.V(1, 25, 5)
	case r.has(change{{10, 0}}):
		return catalog.V(1, 25, 3)
	}
	return catalog.V(1, 21, 6)
}

// A span is the minor releases that know a name. A zero leaves that end open.
type span struct{ since, until uint64 }

func (s span) holds(r release) bool { return r.minor >= s.since && (s.until == 0 || r.minor < s.until) }

// choose gives the first value if the condition holds, and else the second.
func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
