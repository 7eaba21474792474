package plan

import (
	"cmp"
	"fmt"
	"strings"
)

// A route is what a team wants of one path, whichever controller serves it.
type route struct {
	name, host, path, service string
	// class is one of classes, or else the name of a Gateway of the class "fabric".
	class string
	// kind is Prefix, Exact or Regex.
	kind string
	// The rest may be empty.
	rewrite, bodySize, allow, timeout string
	tls                               bool
	// canary is the share of the Service "next".
	canary int
}

// classes gives the controller of each class.
var classes = map[string]string{
	"nginx": "k8s.io/ingress-nginx", "inner": "k8s.io/ingress-nginx-inner", "f5": "nginx.org/ingress-controller",
	"fabric": "gateway.nginx.org/nginx-gateway-controller", "envoy": "gateway.envoyproxy.io/gatewayclass-controller",
}

func document(apiVersion, kind, name, annotations, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  namespace: shop\n%s%s\n", apiVersion, kind, name, annotations, rest)
}

func (r route) isIngress() bool { return r.class == "nginx" || r.class == "inner" || r.class == "f5" }

// tree gives a folder for each route, and one with the Services and what the routes' classes need.
func tree(routes ...route) string {
	var files, platform strings.Builder
	done := map[string]bool{}
	for i, r := range routes {
		if fmt.Fprintf(&files, "-- %s/route.yaml --\n", r.name); r.isIngress() {
			files.WriteString(r.ingress(i))
		} else {
			files.WriteString(r.httpRoute(i))
		}
		for _, object := range r.platform() {
			if !done[object] {
				done[object] = true
				platform.WriteString(object)
			}
		}
	}
	for _, name := range []string{"web", "api", "next"} {
		platform.WriteString(document("v1", "Service", name, "", "spec: {ports: [{port: 80}]}"))
	}
	return files.String() + "-- platform/all.yaml --\n" + platform.String()
}

func (r route) platform() []string {
	const class = "---\napiVersion: %s/v1\nkind: %s\nmetadata: {name: %s}\nspec: {%s: %s%s}\n"
	if r.isIngress() {
		return []string{fmt.Sprintf(class, "networking.k8s.io", "IngressClass", r.class, "controller", classes[r.class], "")}
	}
	name, parameters := "fabric", ", parametersRef: {group: gateway.nginx.org, kind: NginxProxy, name: stock, namespace: shop}"
	objects := []string{document("gateway.nginx.org/v1alpha2", "NginxProxy", "stock", "", "spec: {}")}
	if r.class == "envoy" {
		name, parameters, objects = r.class, "", nil
	}
	return append(objects,
		fmt.Sprintf(class, "gateway.networking.k8s.io", "GatewayClass", name, "controllerName", classes[name], parameters),
		document("gateway.networking.k8s.io/v1", "Gateway", r.class, "", "spec:\n  gatewayClassName: "+name+`
  listeners:
    - {name: http, port: 80, protocol: HTTP}
    - {name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}`))
}

// born dates the ith route, so that conflicts have a winner.
func born(i int) string { return fmt.Sprintf("  creationTimestamp: \"2025-01-01T00:00:%02dZ\"\n", i) }

func (r route) ingress(i int) string {
	prefix, notes := "nginx.ingress.kubernetes.io/", [][2]string{
		{"rewrite-target", r.rewrite}, {"proxy-body-size", r.bodySize}, {"whitelist-source-range", r.allow}, {"proxy-read-timeout", r.timeout},
	}
	regex := [2]string{"use-regex", "true"}
	if r.class == "f5" {
		prefix, regex = "nginx.org/", [2]string{"path-regex", "case_sensitive"}
		notes = [][2]string{{"rewrite-target", r.rewrite}, {"client-max-body-size", r.bodySize}, {"proxy-read-timeout", r.timeout}}
	}
	kind := cmp.Or(r.kind, "Prefix")
	if kind == "Regex" {
		kind, notes = "ImplementationSpecific", append(notes, regex)
	}
	one := func(name, service string, notes [][2]string) string {
		annotations, spec := born(i)+"  annotations:\n", "spec:\n  ingressClassName: "+r.class+"\n"
		for _, note := range notes {
			if note[1] != "" {
				annotations += fmt.Sprintf("    %s%s: %q\n", prefix, note[0], note[1])
			}
		}
		if r.tls {
			spec += fmt.Sprintf("  tls: [{hosts: [%q], secretName: tls}]\n", r.host)
		}
		return document("networking.k8s.io/v1", "Ingress", name, annotations, spec+fmt.Sprintf(`  rules:
    - host: %q
      http:
        paths:
          - path: %q
            pathType: %s
            backend: {service: {name: %s, port: {number: 80}}}`, r.host, r.path, kind, service))
	}
	text := one(r.name, r.service, notes)
	if r.canary > 0 && r.class != "f5" {
		text += one(r.name+"-next", "next", [][2]string{{"canary", "true"}, {"canary-weight", fmt.Sprint(r.canary)}})
	}
	return text
}

func (r route) httpRoute(i int) string {
	kind := map[string]string{"": "PathPrefix", "Prefix": "PathPrefix", "Exact": "Exact", "Regex": "RegularExpression"}[r.kind]
	spec := fmt.Sprintf("spec:\n  parentRefs: [{name: %s}]\n", r.class)
	if r.host != "" {
		spec += fmt.Sprintf("  hostnames: [%q]\n", r.host)
	}
	spec += fmt.Sprintf("  rules:\n    - matches:\n        - path: {type: %s, value: %q}\n", kind, r.path)
	if r.rewrite != "" {
		spec += fmt.Sprintf("      filters:\n        - {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: %q}}}\n", r.rewrite)
	}
	spec += fmt.Sprintf("      backendRefs:\n        - {name: %s, port: 80, weight: %d}", r.service, 100-r.canary)
	if r.canary > 0 {
		spec += fmt.Sprintf("\n        - {name: next, port: 80, weight: %d}", r.canary)
	}
	text := document("gateway.networking.k8s.io/v1", "HTTPRoute", r.name, born(i), spec)
	if r.bodySize != "" && r.class != "envoy" {
		text += document("gateway.nginx.org/v1alpha1", "ClientSettingsPolicy", r.name, "",
			fmt.Sprintf("spec:\n  targetRef: {group: gateway.networking.k8s.io, kind: HTTPRoute, name: %s}\n  body: {maxSize: %s}", r.name, r.bodySize))
	}
	return text
}
