package schema

import (
	"math"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// relaxedEnvNames is the release from which a variable may have nearly any name.
const relaxedEnvNames = 32

var probes = []string{"livenessProbe", "readinessProbe", "startupProbe"}

func containerChecks(all checks) {
	on[corev1.Container](all, required("name"), containerImage, at("name", spelt(validation.IsDNS1123Label)),
		at("ports", unique("name")), at("volumeMounts", unique("mountPath")),
		at("livenessProbe", oneSuccess), at("startupProbe", oneSuccess),
		at("readinessProbe", func(w *walk, f *field) { w.forbid(f.get("terminationGracePeriodSeconds"), "in a readiness probe") }))
	on[corev1.ContainerPort](all, required("containerPort"), at("containerPort", portNumber), at("hostPort", optionalPort),
		at("name", spelt(validation.IsValidPortName)))
	on[corev1.VolumeMount](all, required("name", "mountPath"), atMostOne("subPath", "subPathExpr"), at("subPath", descending), at("subPathExpr", descending))
	on[corev1.ResourceRequirements](all, at("limits", each(resourceAmount)), at("requests", each(resourceAmount), each(withinLimit)))
	enum(all, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
	enum(all, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	enum(all, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	enum(all, corev1.MountPropagationNone, corev1.MountPropagationHostToContainer, corev1.MountPropagationBidirectional)

	on[corev1.EnvVar](all, required("name"), at("name", envName), atMostOne("value", "valueFrom"))
	on[corev1.EnvVarSource](all, exactlyOne("configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"), at("fieldRef", at("fieldPath", envFieldPath)))
	on[corev1.ObjectFieldSelector](all, required("fieldPath"))
	on[corev1.ResourceFieldSelector](all, required("resource"))
	named := []check{required("name"), at("name", spelt(validation.IsDNS1123Subdomain))}
	keyed := append([]check{required("key"), at("key", spelt(validation.IsConfigMapKey))}, named...)
	on[corev1.ConfigMapKeySelector](all, keyed...)
	on[corev1.SecretKeySelector](all, keyed...)
	on[corev1.EnvFromSource](all, exactlyOne("configMapRef", "secretRef"))
	on[corev1.ConfigMapEnvSource](all, named...)
	on[corev1.SecretEnvSource](all, named...)

	on[corev1.Probe](all, exactlyOne("httpGet", "tcpSocket", "exec", "grpc"),
		notNegative("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"))
	on[corev1.LifecycleHandler](all, exactlyOne("httpGet", "tcpSocket", "exec", "sleep"))
	on[corev1.HTTPGetAction](all, required("port"), at("port", portOrName))
	on[corev1.TCPSocketAction](all, required("port"), at("port", portOrName))
	on[corev1.GRPCAction](all, required("port"), at("port", portNumber))
	on[corev1.ExecAction](all, required("command"))
	on[corev1.HTTPHeader](all, required("name"), at("name", spelt(validation.IsHTTPHeaderName)))
	enum(all, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)

	id := between(0, math.MaxInt32)
	on[corev1.SecurityContext](all, at("runAsUser", id), at("runAsGroup", id), escalation)
	on[corev1.PodSecurityContext](all, at("runAsUser", id), at("runAsGroup", id), at("fsGroup", id), at("supplementalGroups", each(id)))
	on[corev1.SeccompProfile](all, required("type"), when("type", "Localhost", required("localhostProfile")))
	enum(all, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined, corev1.SeccompProfileTypeLocalhost)
	enum(all, corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined, corev1.AppArmorProfileTypeLocalhost)
	enum(all, corev1.FSGroupChangeOnRootMismatch, corev1.FSGroupChangeAlways)
}

// when runs a check on a record in which a field has a value.
func when(key, value string, then check) check {
	return func(w *walk, f *field) {
		if f.Get(key).String() == value {
			then(w, f)
		}
	}
}

func containerImage(w *walk, f *field) {
	if image := f.get("image"); !image.set() {
		w.miss(image, "add image", "the container %q has no image", f.Get("name").String())
	}
}

func oneSuccess(w *walk, f *field) {
	if n, _ := f.Get("successThreshold").Int(); n > 1 {
		w.refuse(f.get("successThreshold"), "must be 1")
	}
}

// descending is for a path that must stay inside a volume.
func descending(w *walk, f *field) {
	if path.IsAbs(f.Value) || slices.Contains(strings.Split(f.Value, "/"), "..") {
		w.refuse(f, `must be a relative path without ".."`)
	}
}

func resourceAmount(w *walk, f *field) {
	standard := slices.Contains([]string{"cpu", "memory", "ephemeral-storage"}, f.key) || strings.HasPrefix(f.key, corev1.ResourceHugePagesPrefix)
	if !standard && !strings.Contains(f.key, "/") && !IsPlaceholder(f.key) {
		w.forbid(f, "as a resource: those of a container are cpu, memory and ephemeral-storage")
	} else if q, _ := Quantity(f.Node); q.Sign() < 0 {
		w.refuse(f, "must not be negative")
	}
}

// withinLimit blames the limit where only that comes from another file than the container, such as a patch.
func withinLimit(w *walk, request *field) {
	limit := request.parent.parent.get("limits", request.key)
	asked, known := Quantity(request.Node)
	if allowed, limited := Quantity(limit.Node); !known || !limited || asked.Cmp(allowed) <= 0 {
		return
	}
	if home := w.object.Nearest("kind").File; request.Pos.File == home && limit.Pos.File != home {
		w.refuse(limit, "is less than the request of %s", request.Value)
	} else {
		w.refuse(request, "is more than the limit of %s", limit.Value)
	}
}

func envName(w *walk, f *field) {
	if w.version.Minor < relaxedEnvNames {
		spelt(validation.IsEnvVarName)(w, f)
	} else {
		spelt(validation.IsRelaxedEnvVarName)(w, f)
	}
}

func envFieldPath(w *walk, f *field) {
	subscripted := strings.HasPrefix(f.Value, "metadata.labels['") || strings.HasPrefix(f.Value, "metadata.annotations['")
	if subscripted && strings.HasSuffix(f.Value, "']") || f.Value == "spec.host" { // The old name of spec.nodeName.
		return
	}
	among("metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels['KEY']", "metadata.annotations['KEY']",
		"spec.nodeName", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")(w, f)
}

func escalation(w *walk, f *field) {
	if allow := f.get("allowPrivilegeEscalation"); allow.String() == "false" && f.Get("privileged").True() {
		w.refuse(allow, "contradicts privileged: true")
	}
}
