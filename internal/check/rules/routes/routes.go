// Package routes holds the rules about Ingresses, VirtualServers and the Gateway API, and about the
// controllers that serve them.
//
// What a controller refuses or ignores is reported by its dialect, and only documented here. The rules
// with functions look at the config that is predicted for a controller, with all the routes of its cluster,
// or at what no dialect reads. Services, certificates and changes are the subjects of other families.
package routes

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

// Family lists the rules.
var Family = rule.Family{Name: "Routes and controllers", Rules: []*rule.Rule{
	unclaimed, rejected, unattached, conflict, shadowedRoute, unresolved, missingGrant,
	unknownAnnotation, invalidAnnotation, foreignAnnotation, idleAnnotation, unknownSetting, invalidSetting,
	orphanCanary, missingCapture, misreadPath, splitRule,
	routeRedirectLoop, routeBackendProtocol, tlsHostMismatch, refusedSnippet, brokenConfig,
}}

// describe gives a rule the id and the severity under which the dialects know it.
func describe(kind edge.Rule, r rule.Rule) *rule.Rule {
	r.ID, r.Severity = kind.ID, kind.Severity
	return &r
}
