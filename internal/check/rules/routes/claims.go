package routes

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
)

var unclaimed = describe(edge.Unclaimed, rule.Rule{
	Doc: `No controller takes an Ingress, a VirtualServer or a Gateway.

The API server accepts it, and nothing serves it. Its class is misspelt or absent, or the controller does not
watch its namespace.

Name a class that the cluster has, or mark one as the default.`,
	Bad:  nginxClass + edit(shopIngress, "ClassName: nginx", "ClassName: ngnix"),
	Good: nginxClass + shopIngress,
})

var rejected = describe(edge.Rejected, rule.Rule{
	Doc: `A controller or its webhook does not accept an object, one of its rules or a listener.

Its requests go to whatever else matches them, or get an error.

Correct the field that the message names.`,
	Bad:  edit(shopServer, "pass: web", "pass: www"),
	Good: shopServer,
})

var unattached = describe(edge.Unattached, rule.Rule{
	Doc: `No listener, master Ingress or VirtualServer takes a route.

A listener must have the name and the port that the route asks for, allow its kind and its namespace, and
share a hostname with it.

Correct the reference to the parent, or let the parent take the route.`,
	Bad:  shopGateway + edit(shopRoute, "sectionName: http", "sectionName: web"),
	Good: shopGateway + shopRoute,
})

var conflict = describe(edge.Conflict, rule.Rule{
	Doc: `A host, a path, a listener or a policy's target is claimed twice, and only one claim is served.

The oldest object wins, so the outcome can differ between clusters. Between targets that ngxproof.yaml does
not put in one environment this is a warning, since they may never meet.

Give one of them another host or path, or merge them.`,
	Bad:  nginxClass + shopIngress + another("promo"),
	Good: nginxClass + shopIngress + another("promo", "/api", "/promo"),
})

const officePolicy = `-- policy.yaml --
apiVersion: k8s.nginx.org/v1
kind: Policy
metadata: {name: office}
spec: {accessControl: {allow: [10.0.0.0/8]}}
`

var unresolved = describe(edge.Unresolved, rule.Rule{
	Doc: `A route names a policy, a filter or a delegated route that is not there, or a policy names no target that is.

A route with a missing policy or filter answers 500. A policy with no target guards nothing.

Correct the name and the namespace, or add the object.`,
	Bad:  officePolicy + shopServer + "  policies: [{name: offices}]\n",
	Good: officePolicy + shopServer + "  policies: [{name: office}]\n",
})

const billingService = `-- service.yaml --
apiVersion: v1
kind: Service
metadata: {name: web, namespace: billing}
spec: {ports: [{port: 80}]}
`

var routeToBilling = billingService + shopGateway + edit(shopRoute, "name: web,", "name: web, namespace: billing,")

var missingGrant = describe(edge.MissingGrant, rule.Rule{
	Doc: `A route or a Gateway refers to another namespace, and no ReferenceGrant allows that.

Requests for such a backend get 500, and a listener with such a certificate is not served.

Put a ReferenceGrant beside the Service or the Secret. Its "from" is the kind and the namespace of what refers to it.`,
	Bad: routeToBilling,
	Good: routeToBilling + `-- grant.yaml --
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata: {name: shop, namespace: billing}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}]
  to: [{group: "", kind: Service}]
`,
})

var orphanCanary = describe(edge.OrphanCanary, rule.Rule{
	Doc: `A canary Ingress has no primary with its host and path, so it gets no requests.

Give it the very host, path and pathType of the Ingress whose traffic it is to share.`,
	Bad:  shopIngress + annotated(another("next", "/api", "/api/v2"), `canary: "true"`, `canary-weight: "10"`),
	Good: shopIngress + annotated(another("next"), `canary: "true"`, `canary-weight: "10"`),
})

// withRegex gives shopIngress with a regex for its path.
func withRegex(path string) string {
	return edit(shopIngress, "/api", path, "Prefix", "ImplementationSpecific")
}

var missingCapture = describe(edge.MissingCapture, rule.Rule{
	Doc: `A rewrite uses a group that its path does not have.

The group is empty, so the backend gets the same path for every request.

Add the group to the path, or use the number of one that it has.`,
	Bad:  annotated(withRegex("/api/(.*)"), "rewrite-target: /$2"),
	Good: annotated(withRegex("/api(/|$)(.*)"), "rewrite-target: /$2"),
})

var misreadPath = describe(edge.MisreadPath, rule.Rule{
	Doc: `A path matches otherwise than it is written: a regex is taken as text, or text as a regex.

A path is a regex only if the controller is told so. In ingress-nginx, one use-regex or rewrite-target makes a
regex of every path of the host, in all Ingresses.

Turn regexes on, or write a plain prefix, which needs no "*".`,
	Bad:  nginxClass + withRegex("/api/v[0-9]+"),
	Good: nginxClass + annotated(withRegex("/api/v[0-9]+"), `use-regex: "true"`),
})
