package controllers

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// workloads gives the controllers that the Deployments and DaemonSets of a site run.
func workloads(site *edge.Site) (found []*installation) {
	for _, o := range slices.Concat(site.Objects.OfKind("Deployment"), site.Objects.OfKind("DaemonSet")) {
		for _, container := range o.Get("spec", "template", "spec", "containers").Items() {
			p := programOf(container)
			if p == "" {
				continue
			}
			in := newInstallation(p, container.Nearest("image"), o.Kind()+" "+edge.Key(o))
			in.owner, in.Namespace = o, edge.Namespace(o)
			_, tag := splitImage(container.Get("image").String())
			in.Version = cmp.Or(versionIn(tag), versionIn(o.Get("metadata", "labels", "app.kubernetes.io/version").String()))
			in.readFlags(words(container), environment(site, o, container))
			in.readConfig(site)
			for _, mount := range container.Get("volumeMounts").Items() {
				if strings.HasPrefix(mount.Get("mountPath").String(), "/etc/nginx/template") {
					in.cannotSee(mount.Pos, "the template that is mounted, which is not read, writes what the stock one does")
				}
			}
			found = append(found, in)
		}
	}
	return found
}

func words(container *kube.Node) []*kube.Node {
	return slices.Concat(container.Get("command").Items(), container.Get("args").Items())
}

// programOf tells which controller a container runs, if any. Its command line counts for more than its image,
// since a mirror may rename that.
func programOf(container *kube.Node) edge.Product {
	line := words(container)
	for _, word := range line {
		switch name, _, _ := strings.Cut(strings.TrimLeft(word.Value, "-"), "="); {
		case word == line[0] && path.Base(name) == "nginx-ingress-controller", name == "/nginx-ingress-controller":
			return edge.IngressNginx
		case name == products[edge.NginxIngress].configFlag:
			return edge.NginxIngress
		case name == products[edge.GatewayFabric].controllerFlag:
			return edge.GatewayFabric
		}
	}
	switch image, _ := splitImage("/" + container.Get("image").String()); {
	case strs.HasAnySuffix(strings.TrimSuffix(image, "-chroot"), "/ingress-nginx/controller", "/ingress-nginx-controller", "/nginx-ingress-controller"):
		return edge.IngressNginx
	case strs.HasAnySuffix(image, "/nginx/nginx-ingress", "/nginx-plus-ingress"), len(line) > 0 && path.Base(image) == "nginx-ingress":
		return edge.NginxIngress
	case path.Base(image) == "nginx-gateway-fabric":
		return edge.GatewayFabric
	}
	return ""
}

func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndexByte(image, ':'); i > strings.LastIndexByte(image, '/') {
		return image[:i], image[i+1:]
	}
	return image, ""
}

// environment gives what replaces each "$(NAME)" in the command line of a container.
func environment(site *edge.Site, o *kube.Object, container *kube.Node) *strings.Replacer {
	var pairs []string
	for _, variable := range slices.Backward(container.Get("env").Items()) { // The last one of a name counts.
		value, from := variable.Get("value"), variable.Get("valueFrom")
		if from.Get("fieldRef", "fieldPath").String() == "metadata.namespace" {
			value = text("", edge.Namespace(o), from.Pos)
		} else if cm := site.Find("ConfigMap", edge.Namespace(o), from.Get("configMapKeyRef", "name").String()); cm != nil {
			value = cm.Get("data", from.Get("configMapKeyRef", "key").String())
		}
		if value != nil {
			pairs = append(pairs, "$("+variable.Get("name").String()+")", value.Value)
		}
	}
	return strings.NewReplacer(append(pairs, "$(POD_NAMESPACE)", edge.Namespace(o))...)
}

// readFlags takes flags with one dash or two, and a value after "=" or in the next word. The last one counts.
func (in *installation) readFlags(line []*kube.Node, env *strings.Replacer) {
	for i, word := range line {
		if !strings.HasPrefix(word.Value, "-") {
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(word.Value, "-"), "=")
		if !joined {
			value = "true" // A switch takes no value from the next word, not even "false".
			if i+1 < len(line) && !strings.HasPrefix(line[i+1].Value, "-") && line[i+1].Value != "false" {
				value = line[i+1].Value
			}
		}
		if name != "" {
			in.resolveFlag(name, text(name, env.Replace(value), word.Pos))
		}
	}
}

// resolveFlag sets a flag, unless its value is filled in later. The name of a certificate will do as it is written.
func (in *installation) resolveFlag(name string, value *kube.Node) {
	if !strs.ContainsAny(value.Value, "$(", "${") || strs.HasAnySuffix(name, "-certificate", "-tls-secret") {
		in.setFlag(name, value.Value, value.Pos)
		return
	}
	delete(in.Flags, name)
	in.vague = in.vague || strs.ContainsAny(name, "class", "ctlr", "namespace")
	in.cannotSee(value.Pos, "the flag --%s, whose value the source does not show, has its default", name)
}

// readConfig takes the ConfigMap that the controller's flag names.
func (in *installation) readConfig(site *edge.Site) {
	flag := in.Flags[products[in.Product].configFlag]
	if flag.String() == "" {
		return
	}
	namespace, name, _ := strings.Cut(flag.Value, "/")
	if cm := site.Find("ConfigMap", namespace, name); cm != nil {
		in.useConfig(cm)
	} else {
		in.cannotSee(flag.Pos, "the ConfigMap %s, which the source does not show, changes no default", flag.Value)
	}
}

func (in *installation) useConfig(cm *kube.Object) {
	in.ConfigOwner = cm
	for _, key := range cm.Get("data").Fields() {
		in.Config[key.Key] = key
	}
}

// adoptConfig finds the ConfigMap of a controller whose workload is not in the source, by the names that the
// stock installations give it. Of several, it takes the one that is named after the class.
func (in *installation) adoptConfig(site *edge.Site, taken func(*kube.Object) bool) {
	candidates := slices.DeleteFunc(slices.Clone(site.Objects.OfKind("ConfigMap")), func(cm *kube.Object) bool {
		return !isStockConfig(in.Product, cm) || taken(cm)
	})
	if len(candidates) > 1 || in.class() != stockClass && len(site.Objects.OfKind("IngressClass")) > 1 {
		candidates = slices.DeleteFunc(candidates, func(cm *kube.Object) bool { return !strings.Contains(edge.Key(cm), in.class()) })
	}
	if len(candidates) != 1 {
		in.cannotSee(in.Pos, "the flags and the ConfigMap of %s, which the source does not show, change no default", in.Product)
		return
	}
	if in.useConfig(candidates[0]); in.Product == edge.NginxIngress { // Flags turn on its snippets, and much else.
		in.cannotSee(in.Pos, "the flags of %s, which the source does not show, change no default", in.Product)
	}
	in.Namespace, in.Basis = candidates[0].Namespace(), in.Basis+", ConfigMap "+edge.Key(candidates[0])
}

func isStockConfig(p edge.Product, cm *kube.Object) bool {
	if slices.ContainsFunc(cm.Get("data").Fields(), func(key *kube.Node) bool { return strings.Contains(key.Key, ".") }) {
		return false // It holds files.
	}
	name, home := cm.Name(), cm.Namespace()+" "+cm.Get("metadata", "labels", "app.kubernetes.io/name").String()
	if p == edge.NginxIngress {
		return strings.HasSuffix(name, "nginx-ingress") || name == "nginx-config" && strings.Contains(home, "ingress")
	}
	return strings.Contains(name, "ingress-nginx") && strings.HasSuffix(name, "-controller") ||
		strs.HasAnySuffix(name, "nginx-ingress-controller") || strings.HasPrefix(name, "nginx-load-balancer-") ||
		name == "nginx-configuration" && strings.Contains(home, "ingress")
}

// findWebhook looks for the configuration that sends Ingresses to ingress-nginx before they are stored.
func (in *installation) findWebhook(site *edge.Site) {
	for _, o := range site.Objects.OfKind("ValidatingWebhookConfiguration") {
		hook := o.Get("webhooks").Find("name", "validate.nginx.ingress.kubernetes.io")
		if hook != nil && (in.owner == nil || kube.MayShare(in.owner.Namespace(), hook.Get("clientConfig", "service", "namespace").String())) {
			in.Webhook = true
		}
	}
}
