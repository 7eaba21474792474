package kustomize

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// varReference matches $(NAME), with a second dollar sign if that escapes it.
var varReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\$\(([A-Za-z_][\w.-]*)\)`) })

// reviewVars reports the $(NAME) that are left in the objects, and that nothing will replace.
func (b *build) reviewVars(outputs []output) {
	declared := map[string]bool{}
	for _, v := range b.vars {
		declared[v.Get("name").String()] = true
	}
	for _, out := range outputs {
		if out.IsSecret() || out.Kind() == "CustomResourceDefinition" {
			continue
		}
		expanded := kubeletFields(out.Object)
		isPlain := slices.Contains([]string{"Ingress", "Service", "Certificate"}, out.Kind())
		out.Walk(func(n *kube.Node) {
			if !strings.Contains(n.Value, "$(") {
				return
			}
			container := expanded[n]
			for i, line := range strings.Split(n.Value, "\n") {
				for _, match := range varReference().FindAllStringSubmatch(line, -1) {
					name, at := match[1], n.Text().Locate(i+1, 0)
					switch {
					case strings.HasPrefix(match[0], "$$"), container != nil && mayDefine(container, name):
					case declared[name]:
						b.remark(RuleUnreplacedVar, finding.Warning, at,
							fmt.Sprintf("$(%s) stays as it is in %s: Kustomize replaces vars only in the fields that it knows", name, describe(out.Node)),
							"use a replacement, or list the field under varReference in a file of configurations")
					case !b.partial && name == strings.ToUpper(name) && (container != nil || isPlain):
						b.remark(RuleUnreplacedVar, finding.Warning, at,
							fmt.Sprintf("$(%s) stays as it is in %s: no var or variable of that name is defined", name, describe(out.Node)),
							"define it, or fill the field in with a replacement")
					}
				}
			}
		})
	}
}

// kubeletFields gives the fields in which the kubelet expands a container's variables, each with its container.
func kubeletFields(o *kube.Object) map[*kube.Node]*kube.Node {
	fields := map[*kube.Node]*kube.Node{}
	if pod := kube.PodOf(o); pod != nil {
		for _, container := range pod.Containers() {
			for _, item := range itemsOf(container, "command", "args", "env", "volumeMounts") {
				item.Walk(func(n *kube.Node) { fields[n] = container })
			}
		}
	}
	return fields
}

// mayDefine reports whether a container may have a variable. The kubelet adds some for each Service.
func mayDefine(container *kube.Node, name string) bool {
	return container.Get("envFrom") != nil || container.Get("env").Find("name", name) != nil ||
		strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT")
}
