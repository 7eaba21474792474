package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
)

// AddressLink is the Text of the variable NAME_PORT of a Service, which is unknown but always a URL.
const AddressLink = "tcp://"

// A link is one of the variables that the kubelet sets for a Service.
type link struct {
	container.Variable
	service *kube.Object
}

// implicit gives the variables that the container gets without declaring them. A namespace can have
// thousands of Services, so only the links that its files or its command line mention are among them.
func (k kubelet) implicit(c *kube.Node, spec container.Spec, env *environment) []container.Variable {
	mentioned := map[string]bool{}
	for _, w := range slices.Concat(spec.Entrypoint, spec.Args) {
		collectNames(w.Text, mentioned)
	}
	for _, m := range spec.Mounts {
		for _, file := range m.Files {
			collectNames(file.Data, mentioned)
		}
	}
	variables := []container.Variable{{Name: "HOSTNAME", Word: container.Word{Pos: c.Pos}, Unknown: true}}
	for _, name := range slices.Sorted(maps.Keys(mentioned)) {
		if _, declared := env.byName[name]; !declared {
			if v, ok := k.serviceLink(name); ok {
				v.Pos = cmp.Or(v.Pos, c.Pos)
				variables = append(variables, v)
			}
		}
	}
	return variables
}

// collectNames finds the variables of a text that are named as a link may be.
func collectNames(text string, names map[string]bool) {
	for part := range strings.SplitSeq(text, "$") {
		part = strings.TrimPrefix(part, "{")
		if name := part[:arg.NameLen(part)]; strings.Contains(name, "_PORT") || strings.HasSuffix(name, "_SERVICE_HOST") {
			names[name] = true
		}
	}
}

// serviceLink gives the link of a name. The cluster has Services that the repository does not, so a name
// that can only be a link is taken to be one.
func (k kubelet) serviceLink(name string) (container.Variable, bool) {
	unknown := container.Variable{Name: name, Word: container.Word{Text: name}, Unknown: true}
	if strings.HasPrefix(name, "KUBERNETES_SERVICE_") || strings.HasPrefix(name, "KUBERNETES_PORT") {
		return unknown, true
	}
	if enabled := k.pod.Spec.Get("enableServiceLinks"); enabled != nil && !enabled.True() {
		return container.Variable{}, false
	}
	for _, l := range k.allLinks()[name] {
		if kube.MayShare(l.service.Namespace(), k.pod.Owner.Namespace()) {
			return l.Variable, true
		}
	}
	if strings.HasSuffix(name, "_SERVICE_HOST") || strings.HasSuffix(name, "_SERVICE_PORT") {
		return unknown, true
	}
	return container.Variable{}, false
}

func (c *Cluster) allLinks() map[string][]link {
	if c.links == nil {
		c.links = map[string][]link{}
		for _, service := range c.objects.OfKind("Service") {
			for name, value := range linksOf(service) {
				at := container.Word{Text: cmp.Or(value, name), Pos: service.Nearest("metadata", "name")}
				c.links[name] = append(c.links[name], link{container.Variable{Name: name, Word: at, Unknown: value == "" || value == AddressLink}, service})
			}
		}
	}
	return c.links
}

// linksOf gives the variables of a Service. Those that hold its address are empty.
func linksOf(service *kube.Object) map[string]string {
	ports := service.Get("spec", "ports").Items()
	if len(ports) == 0 || service.Get("spec", "clusterIP").String() == "None" || service.Get("spec", "type").String() == "ExternalName" {
		return nil
	}
	prefix := linkName(service.Name())
	links := map[string]string{prefix + "_SERVICE_HOST": "", prefix + "_SERVICE_PORT": ports[0].Get("port").String(), prefix + "_PORT": AddressLink}
	for _, port := range ports {
		number, protocol := port.Get("port").String(), cmp.Or(port.Get("protocol").String(), "TCP")
		if name := port.Get("name").String(); name != "" {
			links[prefix+"_SERVICE_PORT_"+linkName(name)] = number
		}
		each := prefix + "_PORT_" + number + "_" + protocol
		links[each], links[each+"_ADDR"], links[each+"_PORT"], links[each+"_PROTO"] = "", "", number, strings.ToLower(protocol)
	}
	return links
}

// linkName spells the name of a Service or a port as its variables do.
func linkName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
