package kustomize

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// hostUse matches a host in a URL, as a backend of nginx, or as the full name of a Service.
var hostUse = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:://|^(server|\w+_pass)\s+)([a-z][a-z0-9.-]*)(?::\d|[/;\s"']|$)|([a-z0-9-]+\.[a-z0-9-]+\.svc[a-z.]*)`)
})

// reviewHosts looks for a Service's former name where a text uses it as a host.
func (r *nameReview) reviewHosts(out output, n *kube.Node) {
	if len(r.services) == 0 {
		return
	}
	text := n.Text()
	for i, line := range strings.Split(n.Value, "\n") {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || !strings.ContainsAny(line, ":;.") {
			continue
		}
		for _, match := range hostUse().FindAllStringSubmatch(line, -1) {
			host := match[2] + match[3]
			if name, _, _ := strings.Cut(host, "."); r.services[name] != nil && (match[1] == "server" || !r.isUpstream(host)) {
				r.reviewHost(out, host, text.Locate(i+1, 0))
			}
		}
	}
}

func (r *nameReview) reviewHost(out output, host string, at source.Pos) {
	labels := append(strings.Split(host, "."), out.Namespace(), "svc")
	if strings.Count(host, ".") > 1 && labels[2] != "svc" || r.objects.Find("Service", labels[1], labels[0]) != nil {
		return
	}
	for _, service := range r.services[labels[0]] {
		for _, id := range service.formerIDs() {
			if id.Name == labels[0] && (labels[1] == id.Namespace || labels[1] == service.Namespace()) {
				now := service.Name()
				if host != labels[0] {
					now += "." + service.Namespace() + strings.TrimPrefix(host, labels[0]+"."+labels[1])
				}
				r.remark(RuleStaleService, finding.Warning, at,
					fmt.Sprintf("the host %q is a Service that Kustomize turns into %s: it does not rewrite text, so the name no longer leads there", host, service.ID()),
					fmt.Sprintf("write %q, or fill it in with a replacement", now))
				return
			}
		}
	}
}

// isUpstream reports whether a name is that of an nginx upstream, which is not looked up.
func (r *nameReview) isUpstream(host string) bool {
	return slices.ContainsFunc(r.objects.OfKind("ConfigMap"), func(o *kube.Object) bool {
		return slices.ContainsFunc(o.Get("data").Fields(), func(f *kube.Node) bool { return strings.Contains(f.Value, "upstream "+host+" ") })
	})
}
