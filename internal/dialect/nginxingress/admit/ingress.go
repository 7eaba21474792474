package admit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// Ingress gives the annotations of an Ingress that the controller reads, and reports whether it takes the Ingress.
func (g Gate) Ingress(o *kube.Object) (Options, bool) {
	v := &verdict{Gate: g, object: o}
	own := v.annotations()
	if Unfilled(o.Get("spec")) == nil {
		v.rules(own)
		v.role(own)
		v.serviceLists(own)
	}
	v.proxyRedirect(own["proxy-redirect-from"], o.Get("metadata", "annotations", ownPrefix+"proxy-redirect-to"))
	return own, !v.refused
}

func (v *verdict) rules(own Options) {
	spec := v.object.Get("spec")
	if len(spec.Get("rules").Items()) == 0 {
		v.refuse(edge.Rejected, v.object.Nearest("spec", "defaultBackend"), "it has no rules").Fix = "add a rule with a host: a defaultBackend serves only the hosts of its own Ingress"
	}
	if backend := spec.Get("defaultBackend"); backend != nil {
		v.backend(backend)
	}
	hosts := map[string]bool{}
	for _, rule := range spec.Get("rules").Items() {
		host := rule.Get("host").String()
		switch listen := cmp.Or(own["listen-ports"], own["listen-ports-ssl"]); {
		case hosts[host]:
			v.refuse(edge.Rejected, rule.Nearest("host"), "the host %q has a second rule", host).Fix = "put all its paths in one rule"
		case host != "" && !hostName.valid(host):
			v.refuse(edge.Rejected, rule.Nearest("host"), "the host %q is not %s", host, hostName.want)
		case host == "" && !v.has(release{5, 5}):
			v.refuse(edge.Rejected, rule.Pos, "a rule has no host")
		case host == "" && v.demand("allow-empty-ingress-host", edge.Rejected, rule.Pos, "a rule without a host") && listen != nil:
			v.refuse(edge.InvalidAnnotation, listen.Pos, "%s cannot apply to a rule without a host", listen.Key)
		}
		hosts[host] = true
		for _, p := range rule.Get("http", "paths").Items() {
			if why := pathFault(p.Get("path").String(), p.Get("pathType").String()); why != "" {
				v.refuse(edge.Rejected, p.Nearest("path"), "the path %q %s", p.Get("path").String(), why)
			}
			v.backend(cmp.Or(p.Get("backend"), p))
		}
	}
}

var (
	isIngressPath = whole(`/[^\s;]*`)
	braces        = lazy(`\{.*?\}`)
	hasLetter     = whole(`.*[A-Za-z].*`)
)

// pathFault says what the controller has against a path, or gives "".
func pathFault(path, pathType string) string {
	switch {
	case path == "" && pathType == "ImplementationSpecific":
	case !isIngressPath(path) || !staysInside(path):
		return `does not start with one "/", or has a space, a ";" or a ".."`
	case !isRegex(path):
		return "is no valid regex, which is asked even of a prefix"
	case slices.ContainsFunc(braces().FindAllString(path, -1), hasLetter):
		return "has a letter between braces"
	case strings.HasPrefix(path, "/etc/") || strs.ContainsAny(path, "/root", "/var", `\n`) || strings.HasSuffix(path, `\r`):
		return `starts with "/etc/" or holds "/root", "/var" or an escaped line break, even as part of a word`
	}
	return ""
}

func (v *verdict) backend(n *kube.Node) {
	if n.Get("resource") != nil || n.Get("service") == nil {
		v.refuse(edge.Rejected, n.Nearest("resource"), "a backend is not a Service")
	}
}

// role holds a master and a minion to their shapes, and takes away the annotations that they cannot use.
func (v *verdict) role(own Options) {
	role, rules := own[Role].String(), v.object.Get("spec", "rules").Items()
	if role == "" || len(rules) == 0 {
		return
	}
	paths, tls := rules[0].Get("http", "paths"), v.object.Get("spec", "tls")
	switch {
	case len(rules) > 1:
		v.refuse(edge.Rejected, rules[1].Pos, "a %s has more than one rule", role)
	case role == "master" && len(paths.Items()) > 0:
		v.refuse(edge.Rejected, paths.Pos, "a master has paths").Fix = "move them to a minion"
	case role == "minion" && len(paths.Items()) == 0:
		v.refuse(edge.Rejected, rules[0].Pos, "a minion has no paths")
	case role == "minion" && len(tls.Items()) > 0:
		v.refuse(edge.Rejected, tls.Pos, "a minion has a tls section").Fix = "move it to the master"
	}
	idle, other := ofServer, "master"
	if role == "master" {
		idle, other = ofPaths, "minions"
	}
	for name, n := range own {
		if annotations()[name].traits&idle != 0 && !v.refused {
			v.Report(edge.IdleAnnotation, v.object, n.Pos, "%s has no effect on a %s", n.Key, role).Fix = "set it on the " + other
		}
	}
}

// Rewrites gives the path that the annotation of that name has for each Service.
func Rewrites(n *kube.Node) map[string]string {
	paths := map[string]string{}
	for entry := range strings.SplitSeq(n.String(), ";") {
		if service, path, ok := strings.Cut(strings.TrimSpace(entry), " rewrite="); ok {
			paths[strings.TrimPrefix(service, "serviceName=")] = path
		}
	}
	return paths
}

// serviceLists refuses an annotation that names a Service which is no backend of the Ingress.
func (v *verdict) serviceLists(own Options) {
	for _, name := range []string{"grpc-services", "rewrites", "ssl-services", "websocket-services"} {
		n := own[name]
		if n == nil || edge.Unfilled(n.Value) {
			continue
		}
		used := map[string]bool{}
		v.object.Get("spec").Walk(func(field *kube.Node) {
			if field.Key == "service" {
				used[field.Get("name").String()] = true
			}
		})
		listed := strings.Split(n.Value, ",")
		if name == "rewrites" {
			listed = slices.Sorted(maps.Keys(Rewrites(n)))
		}
		if i := slices.IndexFunc(listed, func(s string) bool { return !used[s] }); i >= 0 {
			v.refuse(edge.InvalidAnnotation, n.Pos, "%s names the Service %q, which is none of its backends", n.Key, listed[i]).
				Fix = "name only " + strings.Join(slices.Sorted(maps.Keys(used)), ", ") + ", with no space around a name"
		}
	}
}

func (v *verdict) proxyRedirect(from, to *kube.Node) {
	switch keyword := from.String() == "off" || from.String() == "default"; {
	case keyword && to != nil:
		v.refuse(edge.InvalidAnnotation, to.Pos, "%s is set although %s is %q", to.Key, from.Key, from.Value)
	case !keyword && from != nil && to == nil:
		v.refuse(edge.InvalidAnnotation, from.Pos, "%s is %q without %sproxy-redirect-to", from.Key, from.Value, ownPrefix)
	}
}
