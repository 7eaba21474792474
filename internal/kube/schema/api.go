package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// judgeAPI gives what is wrong with an object's apiVersion and kind, or nil.
func (c *Checker) judgeAPI(o *kube.Object) *Fault {
	if definitions := c.definitionsOf(o); len(definitions) > 0 {
		return judgeCustomAPI(o, definitions)
	}
	if k := builtIn().find(o); k != nil {
		return c.judgeLifecycle(o, k)
	}
	if fault := c.judgeSpelling(o); fault != nil && !IsPlaceholder(o.APIVersion()) && !IsPlaceholder(o.Kind()) {
		return fault
	}
	return apiFault(o, NoSchema, "add its CustomResourceDefinition to the repository",
		"no schema is known for %s %s, so its fields are not checked", o.APIVersion(), o.Kind())
}

func apiFault(o *kube.Object, class Class, fix, format string, args ...any) *Fault {
	return &Fault{Class: class, Pos: o.Nearest("apiVersion"), Fix: fix, Message: fmt.Sprintf(format, args...)}
}

func kindFault(o *kube.Object, meant string) *Fault {
	return &Fault{
		Class: UnknownAPI, Pos: o.Nearest("kind"), Fix: "write kind: " + meant,
		Message: fmt.Sprintf("%s has no kind %q, only %q, so the apply fails", o.APIVersion(), o.Kind(), meant),
	}
}

func (c *Checker) judgeLifecycle(o *kube.Object, k *kind) *Fault {
	fix := "use " + cmp.Or(k.replacement, builtIn().served(k.name, c.version))
	if fix == "use " || fix == "use "+k.apiVersion {
		fix = "check for the cluster's own release with --kube-version"
	}
	switch {
	case reached(k.removed, c.version):
		return apiFault(o, RemovedAPI, fix, "%s has not served %s since Kubernetes 1.%d, so %s cannot be applied", k.apiVersion, k.name, k.removed, subject(o))
	case k.introduced > c.version.Minor:
		return apiFault(o, UnknownAPI, fix, "%s serves %s only from Kubernetes 1.%d, so %s cannot be applied to 1.%d",
			k.apiVersion, k.name, k.introduced, subject(o), c.version.Minor)
	case reached(k.deprecated, c.version) && k.removed > 0:
		return apiFault(o, DeprecatedAPI, fix, "%s %s is deprecated, and Kubernetes 1.%d no longer serves it", k.apiVersion, k.name, k.removed)
	case reached(k.deprecated, c.version):
		return apiFault(o, DeprecatedAPI, fix, "%s %s is deprecated since Kubernetes 1.%d", k.apiVersion, k.name, k.deprecated)
	}
	return nil
}

// judgeSpelling tells a slip in the name of a built-in kind from a custom kind, for which it gives nil.
func (c *Checker) judgeSpelling(o *kube.Object) *Fault {
	catalog, group := builtIn(), o.Group()
	namesakes := catalog.named(o.Kind())
	if len(namesakes) == 0 {
		if meant := strs.Nearest(o.Kind(), catalog.byGroup[group]); meant != "" {
			return kindFault(o, meant)
		}
		return nil
	}
	if slices.ContainsFunc(namesakes, func(k *kind) bool { return k.apiVersion == o.APIVersion() }) {
		return kindFault(o, namesakes[0].name)
	}
	ownGroup := slices.ContainsFunc(namesakes, func(k *kind) bool { return k.group() == group })
	if ownGroup && (group == gatewayv1.GroupName || strings.Contains(o.APIVersion(), "alpha") || c.version.Minor > Newest.Minor) {
		return nil // The modules do not have all the versions that there have been, or will be.
	}
	// The group of a custom kind has a dot. Those of experiments differ from the real ones only by "x-".
	mistaken := catalog.byGroup[group] != nil || !strings.Contains(group, ".") ||
		strs.Nearest(group, []string{namesakes[0].group()}) != "" && !strings.HasSuffix(group, ".x-k8s.io")
	if !mistaken {
		return nil
	}
	served := cmp.Or(catalog.served(o.Kind(), c.version), namesakes[0].apiVersion)
	return apiFault(o, UnknownAPI, "write apiVersion: "+served, "%s is in %s and not in %q, so %s cannot be applied", namesakes[0].name, served, o.APIVersion(), subject(o))
}

func judgeCustomAPI(o *kube.Object, definitions []*kube.Object) *Fault {
	if meant := definitions[0].Get("spec", "names", "kind").String(); meant != o.Kind() {
		return kindFault(o, meant)
	}
	for _, definition := range definitions {
		if version := servedVersion(definition, o); version.Get("deprecated").True() {
			return apiFault(o, DeprecatedAPI, "move to a newer version", "%s %s is deprecated, as %s says", o.APIVersion(), o.Kind(), version.Nearest("deprecated"))
		} else if version != nil {
			return nil
		}
	}
	var served []string
	for _, version := range definitions[0].Get("spec", "versions").Items() {
		if version.Get("served").True() {
			served = append(served, o.Group()+"/"+version.Get("name").String())
		}
	}
	return apiFault(o, UnknownAPI, "use one of: "+strings.Join(served, ", "),
		"the definition of %s at %s does not serve %s, so %s cannot be applied", o.Kind(), definitions[0].Pos, o.APIVersion(), subject(o))
}
