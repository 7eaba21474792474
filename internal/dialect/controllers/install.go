package controllers

import (
	"cmp"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

func (i *install) ingressNginx() {
	i.Namespace = cmp.Or(i.value("namespaceOverride").String(), i.Namespace)
	i.Webhook = i.on("controller.admissionWebhooks.enabled")
	if i.chart == "rke2-ingress-nginx" && i.value("controller.watchIngressWithoutClass") == nil {
		i.setFlag("watch-ingress-without-class", "true", i.at)
	}
	if scope := i.value("controller.scope"); isSet(scope.Get("enabled")) {
		delete(i.Flags, "watch-namespace-selector")
		i.resolveFlag("watch-namespace", orDefault(scope.Get("namespace"), i.Namespace, scope.Pos))
	}
	if enabled := i.value("defaultBackend.enabled"); isSet(enabled) {
		i.defaultBackend(enabled)
	}
	for _, arg := range i.value("controller.extraArgs").Fields() {
		if arg.Type != kube.Null {
			i.resolveFlag(arg.Key, text("", strings.ReplaceAll(cmp.Or(arg.Value, "true"), "$(POD_NAMESPACE)", i.Namespace), arg.Pos))
		}
	}
	i.configure(mapping("", i.at,
		keyed("allow-snippet-annotations", i.value("controller.allowSnippetAnnotations")),
		i.headers("add-headers", "controller.addHeaders", "-custom-add-headers"),
		i.headers("proxy-set-headers", "controller.proxySetHeaders", "-custom-proxy-headers")))
	i.configure(i.value("controller.config"))
	if i.Flags["configmap"] != nil { // An extra argument leads away from the chart's own.
		i.Config, i.ConfigOwner = map[string]*kube.Node{}, nil
		i.readConfig(i.site)
	}
	if class := i.value("controller.ingressClassResource"); i.on("controller.ingressClassResource.enabled") {
		i.makeClass(orDefault(class.Get("name"), stockClass, i.at), class.Get("default"))
		for _, alias := range class.Get("aliases").Items() {
			i.makeClass(alias, nil)
		}
	}
}

func (i *install) defaultBackend(enabled *kube.Node) {
	at, name := enabled.Pos, i.fullName()+"-"+cmp.Or(i.value("defaultBackend.name").String(), "defaultbackend")
	i.setFlag("default-backend-service", i.Namespace+"/"+name, at)
	if len(i.site.Objects.OfKind("Service")) == 0 {
		return // A source with no Service is taken to leave them all out, and must stay so.
	}
	port := keyed("port", cmp.Or(i.value("defaultBackend.service.servicePort"), &kube.Node{Type: kube.Int, Value: "80", Pos: at}))
	ports := &kube.Node{Key: "ports", Type: kube.List, Pos: at, Children: []*kube.Node{mapping("", at, text("name", "http", at), port)}}
	i.made = append(i.made, newObject("v1", "Service", i.Namespace, text("", name, at), mapping("spec", at, ports)))
}

// headers makes a ConfigMap of headers, and gives the setting that names it. It gives nil if there are none.
func (i *install) headers(setting, path, suffix string) *kube.Node {
	headers := i.value(path)
	if !isSet(headers) {
		return nil
	}
	cm := newObject("v1", "ConfigMap", i.Namespace, text("", i.fullName()+suffix, headers.Pos), keyed("data", headers))
	i.made = append(i.made, cm)
	return text(setting, edge.Key(cm), headers.Pos)
}

func (i *install) nginxIngress() {
	for _, tls := range [][2]string{{"controller.defaultTLS", "default-server-tls"}, {"controller.wildcardTLS", "wildcard-tls"}} {
		if cert := i.value(tls[0] + ".cert"); isSet(cert) && i.Flags[tls[1]+"-secret"] == nil {
			i.setFlag(tls[1]+"-secret", i.Namespace+"/"+i.fullName()+"-"+tls[1], cert.Pos)
		}
	}
	if global := i.value("controller.globalConfiguration"); isSet(global.Get("create")) && i.Flags["global-configuration"] == nil {
		o := newObject("k8s.nginx.org/v1", "GlobalConfiguration", i.Namespace, text("", i.fullName()+"-controller", global.Pos), global.Get("spec"))
		i.made = append(i.made, o)
		i.setFlag("global-configuration", edge.Key(o), global.Pos)
	}
	if custom := i.value("controller.customConfigMap"); isSet(custom) {
		i.setFlag("nginx-configmaps", i.Namespace+"/"+custom.Value, custom.Pos)
		i.readConfig(i.site)
	} else {
		i.configure(i.value("controller.config.entries"))
	}
	if i.on("controller.ingressClass.create") {
		isDefault := cmp.Or(i.value("controller.ingressClass.setAsDefaultIngress"), i.value("controller.setAsDefaultIngress"))
		i.makeClass(orDefault(i.Flags["ingress-class"], stockClass, i.at), isDefault)
	}
}

func (i *install) gatewayFabric() {
	const gateways, proxies = "gateway.networking.k8s.io/v1", "gateway.nginx.org"
	at, name := i.at, text("name", i.name+"-proxy-config", i.at)
	proxy := newObject(proxies+"/v1alpha2", "NginxProxy", i.Namespace, name, merged(mapping("spec", at), keyed("spec", i.value("nginx.config"))))
	ref := mapping("parametersRef", at, text("group", proxies, at), text("kind", "NginxProxy", at), name, text("namespace", i.Namespace, at))
	class := newObject(gateways, "GatewayClass", "", orDefault(i.Flags["gatewayclass"], stockClass, at),
		mapping("spec", at, text("controllerName", i.controller(), at), ref))
	i.made = append(i.made, proxy, class)
	for _, gw := range i.value("gateways").Items() {
		spec := merged(mapping("spec", gw.Pos, text("gatewayClassName", stockClass, gw.Pos)), gw.Get("spec"))
		i.made = append(i.made, newObject(gateways, "Gateway", cmp.Or(gw.Get("namespace").String(), i.Namespace),
			orDefault(gw.Get("name"), "gateway", gw.Pos), mapping("metadata", gw.Pos, gw.Get("labels"), gw.Get("annotations")), spec))
	}
}
