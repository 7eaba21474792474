package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxMode is the highest mode of a file in a volume.
const maxMode = 0o777

func podChecks(all checks) {
	subdomain, label := spelt(validation.IsDNS1123Subdomain), spelt(validation.IsDNS1123Label)
	on[corev1.PodSpec](all, required("containers"), containerNames, mountedVolumes, hostPorts, at("initContainers", each(initContainer)),
		at("volumes", unique("name")), at("nodeSelector", labelSet), at("serviceAccountName", subdomain), at("priorityClassName", subdomain),
		at("hostname", label), at("subdomain", label), when("dnsPolicy", "None", required("dnsConfig.nameservers")))
	on[corev1.HostAlias](all, required("ip"), at("ip", spelt(complaints(validation.IsValidIPForLegacyField))), at("hostnames", each(subdomain)))
	on[corev1.PodDNSConfig](all, at("nameservers", each(spelt(complaints(validation.IsValidIPForLegacyField)))))
	enum(all, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	enum(all, corev1.DNSClusterFirst, corev1.DNSClusterFirstWithHostNet, corev1.DNSDefault, corev1.DNSNone)

	mode := at("defaultMode", fileMode)
	on[corev1.Volume](all, required("name"), at("name", label), oneSource)
	on[corev1.ConfigMapVolumeSource](all, required("name"), mode)
	on[corev1.SecretVolumeSource](all, required("secretName"), mode)
	on[corev1.ProjectedVolumeSource](all, mode, at("sources", projectedPaths))
	on[corev1.VolumeProjection](all, oneSource)
	on[corev1.ConfigMapProjection](all, required("name"))
	on[corev1.SecretProjection](all, required("name"))
	on[corev1.KeyToPath](all, required("key", "path"), at("path", descending), at("mode", fileMode))
	on[corev1.HostPathVolumeSource](all, required("path"))
	on[corev1.PersistentVolumeClaimVolumeSource](all, required("claimName"))
	on[corev1.NFSVolumeSource](all, required("server", "path"))
	on[corev1.CSIVolumeSource](all, required("driver"))
	enum(all, corev1.HostPathDirectoryOrCreate, corev1.HostPathDirectory, corev1.HostPathFileOrCreate, corev1.HostPathFile,
		corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev)

	weight := []check{required("weight"), at("weight", between(1, 100))}
	on[corev1.PreferredSchedulingTerm](all, weight...)
	on[corev1.WeightedPodAffinityTerm](all, append(weight, required("podAffinityTerm"))...)
	on[corev1.PodAffinityTerm](all, required("topologyKey"), at("topologyKey", spelt(content.IsLabelKey)))
	on[corev1.NodeSelector](all, required("nodeSelectorTerms"))
	on[corev1.NodeSelectorRequirement](all, required("key", "operator"), at("key", spelt(content.IsLabelKey)), requirementValues)
	on[corev1.TopologySpreadConstraint](all, required("maxSkew", "topologyKey", "whenUnsatisfiable"), at("maxSkew", atLeast(1)))
	on[corev1.Toleration](all, at("key", spelt(content.IsLabelKey)), toleration)
	enum(all, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist,
		corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt)
	enum(all, corev1.DoNotSchedule, corev1.ScheduleAnyway)
	enum(all, corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt)
	enum(all, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func containersOf(spec *field) []*field {
	return slices.Concat(spec.get("containers").children(), spec.get("initContainers").children())
}

func containerNames(w *walk, spec *field) {
	refuseRepeats(w, containersOf(spec), "name", func(c *field) string { return c.Get("name").String() })
}

func mountedVolumes(w *walk, spec *field) {
	volumes := map[string]bool{}
	for _, volume := range spec.Get("volumes").Items() {
		volumes[volume.Get("name").String()] = true
	}
	for _, claim := range w.object.Get("spec", "volumeClaimTemplates").Items() {
		volumes[claim.Get("metadata", "name").String()] = true
	}
	names := slices.Sorted(maps.Keys(volumes))
	if slices.ContainsFunc(names, IsPlaceholder) || spec.Get("volumes").String() != "" {
		return
	}
	fix := "add it to volumes"
	if len(names) > 0 {
		fix += ", or mount one of: " + strings.Join(names[:min(len(names), maxListed)], ", ")
	}
	for _, container := range containersOf(spec) {
		for _, mount := range container.get("volumeMounts").children() {
			if name := mount.get("name"); name.set() && !volumes[name.Value] && !name.open() {
				reason := fmt.Sprintf("the container %q mounts the volume %q, which the pod does not have", container.Get("name").String(), name.Value)
				w.absences = append(w.absences, w.invalid(name, fix, reason))
			}
		}
	}
}

// maxListed is as many names as a fix lists.
const maxListed = 10

func hostPorts(w *walk, spec *field) {
	var ports []*field
	for _, container := range spec.get("containers").children() {
		ports = append(ports, container.get("ports").children()...)
	}
	refuseRepeats(w, ports, "hostPort", func(port *field) string {
		if !port.get("hostPort").nonzero() {
			return ""
		}
		return port.Get("hostIP").String() + ":" + port.Get("hostPort").String() + "/" + cmp.Or(port.Get("protocol").String(), "TCP")
	})
	for _, port := range ports {
		host, own := port.get("hostPort"), port.get("containerPort")
		if spec.Get("hostNetwork").True() && host.nonzero() && host.Value != own.String() && !own.open() {
			w.refuse(host, "must equal containerPort in a pod with hostNetwork")
		}
	}
}

func initContainer(w *walk, f *field) {
	if f.Get("restartPolicy") == nil {
		for _, key := range append([]string{"lifecycle"}, probes...) {
			w.forbid(f.get(key), "in an init container without restartPolicy: Always")
		}
	}
}

// oneSource is for a record in which every field but the name is another kind of volume.
func oneSource(w *walk, f *field) {
	refuseSecond(w, slices.DeleteFunc(f.children(), func(source *field) bool {
		return source.key == "name" || !source.set() || f.shape.fields[source.key] == nil
	}))
}

func fileMode(w *walk, f *field) {
	if mode, _ := f.Int(); mode < 0 || mode > maxMode {
		w.refuse(f, "is not a mode up to 0777: without a leading 0 the number is decimal")
	}
}

func projectedPaths(w *walk, sources *field) {
	var items []*field
	for _, source := range sources.children() {
		for _, from := range source.children() {
			items = append(items, from.get("items").children()...)
		}
	}
	refuseRepeats(w, items, "path", func(item *field) string { return item.Get("path").String() })
}

func toleration(w *walk, f *field) {
	switch f.Get("operator").String() {
	case "Exists":
		w.forbid(f.get("value"), "with the operator Exists")
	case "", "Equal":
		required("key")(w, f)
		at("value", spelt(content.IsLabelValue))(w, f)
	}
	if effect := f.get("effect"); effect.String() != "NoExecute" && !effect.open() {
		w.forbid(f.get("tolerationSeconds"), "without the effect NoExecute")
	}
}
