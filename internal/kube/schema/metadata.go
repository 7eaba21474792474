package schema

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	utilfield "k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// maxCronJobName leaves room for the time in the names of its Jobs.
	maxCronJobName = 52
	// relaxedServiceNames is the release from which the name of a Service may start with a digit.
	relaxedServiceNames = 36
)

func metadataChecks(all checks) {
	on[metav1.ObjectMeta](all, at("labels", labelSet), at("annotations", annotationSet), at("finalizers", each(spelt(content.IsLabelKey))))
	on[metav1.OwnerReference](all, required("apiVersion", "kind", "name", "uid"))
	on[metav1.LabelSelector](all, at("matchLabels", labelSet))
	on[metav1.LabelSelectorRequirement](all, required("key", "operator"), at("key", spelt(content.IsLabelKey)), requirementValues)
	enum(all, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)
	keys := keysSpelt(validation.IsConfigMapKey)
	on[corev1.ConfigMap](all, at("data", keys), at("binaryData", keys, each(func(w *walk, f *field) {
		if f.parent.parent.Get("data").Field(f.key) != nil {
			w.forbid(f, "in both data and binaryData")
		}
	})))
	on[corev1.Secret](all, at("data", keys), at("stringData", keys))
}

func labelSet(w *walk, f *field) {
	keysSpelt(content.IsLabelKey)(w, f)
	each(spelt(content.IsLabelValue))(w, f)
}

func annotationSet(w *walk, f *field) {
	keysSpelt(func(key string) []string { return content.IsLabelKey(strings.ToLower(key)) })(w, f)
	if apivalidation.ValidateAnnotationsSize(f.Strings()) != nil {
		w.refuse(f, "must not be more than %d KiB in all", apivalidation.TotalAnnotationSizeLimitB>>10)
	}
}

func requirementValues(w *walk, f *field) {
	switch operator := f.Get("operator").String(); operator {
	case "In", "NotIn", "Gt", "Lt":
		required("values")(w, f)
	case "Exists", "DoesNotExist":
		w.forbid(f.get("values"), "with the operator "+operator)
	}
}

// needSpec has the built-in kinds whose spec has a field that is required.
var needSpec = []string{
	"Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Service", "Ingress", "PersistentVolumeClaim", "HorizontalPodAutoscaler",
}

// checkRoot checks the name and the namespace of a whole object, and that it has a spec.
func checkRoot(w *walk, root *field, custom bool) {
	if !custom && slices.Contains(needSpec, w.object.Kind()) {
		required("spec")(w, root)
	}
	metadata := root.get("metadata")
	if metadata.Get("generateName") == nil {
		required("metadata.name")(w, root)
	}
	at("namespace", spelt(validation.IsDNS1123Label))(w, metadata)
	test := validation.IsDNS1123Subdomain
	if !custom {
		test = nameTest(w.object.Group(), w.object.Kind())
	}
	before := len(w.faults)
	at("name", spelt(test))(w, metadata)
	if !custom && w.object.Kind() == "Service" && len(w.faults) == before {
		at("name", serviceName)(w, metadata)
	}
}

func nameTest(group, kind string) func(string) []string {
	limited := func(limit int) func(string) []string {
		return func(name string) []string {
			if len(name) > limit {
				return []string{validation.MaxLenError(limit)}
			}
			return validation.IsDNS1123Subdomain(name)
		}
	}
	switch {
	case kind == "Service", kind == "Namespace", kind == "StatefulSet":
		return validation.IsDNS1123Label
	case kind == "CronJob":
		return limited(maxCronJobName)
	case kind == "Job":
		return limited(content.LabelValueMaxLength)
	case group == "", group == "apps", group == "autoscaling", kind == "Ingress", kind == "NetworkPolicy", strings.HasPrefix(group, "gateway."):
		return validation.IsDNS1123Subdomain
	}
	return content.IsPathSegmentName
}

// serviceName checks a DNS label that names a Service.
func serviceName(w *walk, f *field) {
	switch {
	case len(validation.IsDNS1035Label(f.Value)) == 0:
	case w.version.Minor < relaxedServiceNames:
		w.refuse(f, "must start with a letter")
	default:
		w.doubt(f, "must start with a letter before Kubernetes 1.%d", relaxedServiceNames)
	}
}

// complaints adapts the tests of apimachinery that give field errors, and take the sloppy forms that old clusters do.
func complaints(test func(*utilfield.Path, string, bool, []string) utilfield.ErrorList) func(string) []string {
	return func(value string) (all []string) {
		for _, err := range test(nil, value, false, nil) {
			all = append(all, err.Detail)
		}
		return all
	}
}
