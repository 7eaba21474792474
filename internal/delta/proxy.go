package delta

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// IsController reports whether a pod runs an ingress or gateway controller.
func IsController(pod *kube.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Get("containers").Items(), func(c *kube.Node) bool {
		flags := slices.Concat(c.Get("command").Items(), c.Get("args").Items())
		return strs.ContainsAny(c.Get("image").String(), "ingress-nginx", "nginx-ingress", "nginx-plus-ingress", "nginx-gateway", "ingress-controller", "traefik", "contour") ||
			slices.ContainsFunc(flags, func(flag *kube.Node) bool {
				return strs.ContainsAny(flag.Value, "nginx-ingress-controller", "-controller-class", "-nginx-configmaps", "-gateway-ctlr-name", "-publish-service")
			})
	})
}

// IsProxy reports whether a container's image is that of a proxy, nginx among them.
func IsProxy(c *kube.Node) bool {
	image := c.Get("image").String()
	name := image[strings.LastIndexByte(image, '/')+1:]
	return strs.ContainsAny(name, "nginx", "openresty", "haproxy", "envoy", "caddy", "kong", "varnish", "apisix", "proxy") && !strs.ContainsAny(name, "exporter", "reload")
}

// IsControllerConfig reports whether a ConfigMap holds the global settings of an ingress controller:
// by its usual names and keys, or because a controller among the objects names it.
func IsControllerConfig(o *kube.Object, controllers []*kube.Pod) bool {
	if o.Kind() != "ConfigMap" {
		return false
	}
	name := o.Name()
	for _, pod := range controllers {
		for _, c := range pod.Containers() {
			if slices.ContainsFunc(slices.Concat(c.Get("command").Items(), c.Get("args").Items()), func(flag *kube.Node) bool {
				return strings.Contains(flag.Value, "configmap") && strings.HasSuffix(flag.Value, "/"+name)
			}) {
				return true
			}
		}
	}
	if strs.ContainsAny(name+" "+o.Get("metadata", "labels", "app.kubernetes.io/name").String(), "ingress-nginx", "nginx-ingress") || name == "tcp-services" || name == "udp-services" {
		return true
	}
	return slices.ContainsFunc(o.Get("data").Fields(), func(key *kube.Node) bool {
		return slices.Contains([]string{
			"use-forwarded-headers", "use-proxy-protocol", "proxy-real-ip-cidr", "set-real-ip-from", "allow-snippet-annotations",
			"ssl-protocols", "proxy-body-size", "client-max-body-size", "http-snippet", "http-snippets", "server-snippet", "server-snippets",
		}, key.Key)
	})
}

// Controllers gives the pods of the ingress and gateway controllers among some objects.
func Controllers(objects *kube.Set) []*kube.Pod {
	return slices.DeleteFunc(objects.Pods(), func(pod *kube.Pod) bool { return !IsController(pod) })
}

// IsRoute reports whether an object sends requests to Services.
func IsRoute(o *kube.Object) bool {
	return strings.HasSuffix(o.Kind(), "Route") || slices.Contains([]string{"Ingress", "VirtualServer", "TransportServer", "VirtualService", "HTTPProxy"}, o.Kind())
}
