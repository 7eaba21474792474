// Package security holds the rules about holes in an nginx config.
//
// A rule looks at the text for a suspect, makes the request that would show the fault, and reports what
// the evaluator does with it. So a finding is an error only with a witness, and a config that stops the
// request by any means is left alone. Only a few requests are tried for each suspect: silence is no proof.
// What stands in front of nginx, and what a backend checks for itself, is not known here.
package security

import (
	"iter"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Family lists the rules.
var Family = rule.Family{Name: "security", Rules: []*rule.Rule{
	aliasTraversal, proxyTraversal,
	regexBypassesAccess, prefixBypassesAccess, returnBypassesAccess, slashesBypassAccess,
	allowWithoutDeny, accessListReplaced, shadowedAccessRule, satisfyAnyOpen, incompleteBasicAuth,
	spoofableRealIP, accessByClientHeader, spoofableForwardedHeader, spoofableIdentityHeader, hostSpoofing,
	clientChosenUpstream, responseSplitting, openRedirect,
	exposedSensitiveFile, exposedDotfiles, exposedStatusPage, executableUploads, uncheckedScriptPath,
	corsAnyOrigin, looseOriginRegex, refererNotRequired,
	cachedPrivateResponse, incompleteCacheKey,
	weakTLSProtocol, weakTLSCipher, unverifiedUpstreamTLS, uncheckedClientCertificate,
	slowRegex, publicResolver, versionDisclosure,
}}

// The host and the address that stand for someone else's, in a witness. Both are reserved for examples.
const (
	otherHost    = "other.example"
	otherAddress = "203.0.113.66"
)

// once keeps a rule to one finding for a line, however often its file is included.
type once map[source.Pos]bool

// first reports whether a directive is new, and notes it.
func (o once) first(d *syntax.Directive) bool {
	seen := o[d.Pos]
	o[d.Pos] = true
	return !seen
}

// written yields the directives of a config that are the user's own, and not an image's.
func written(in *dialect.Instance) iter.Seq[*syntax.Directive] {
	return func(yield func(*syntax.Directive) bool) {
		for d := range syntax.Walk(in.Config.Directives) {
			if d.Pos.Line > 0 && !in.IsStock(d) && !d.Recovered && !yield(d) {
				return
			}
		}
	}
}

// spell gives a directive as a message quotes it.
func spell(d *syntax.Directive) string {
	return strings.Join(append([]string{d.Name}, d.Args...), " ")
}
