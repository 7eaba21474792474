package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// defaultProgressDeadline is that of a Deployment, in seconds.
const defaultProgressDeadline = 600

func workloadChecks(all checks) {
	controller := []check{
		required("selector", "template.spec"), ownsTemplate, notNegative("replicas", "minReadySeconds", "revisionHistoryLimit"),
		at("template", at("spec", keptRunning)),
	}
	on[appsv1.DeploymentSpec](all, append([]check{progressDeadline}, controller...)...)
	on[appsv1.StatefulSetSpec](all, append([]check{at("serviceName", spelt(validation.IsDNS1123Label))}, controller...)...)
	on[appsv1.DaemonSetSpec](all, controller...)
	on[appsv1.ReplicaSetSpec](all, controller...)
	on[appsv1.DeploymentStrategy](all, when("type", "Recreate", notRolling))
	on[appsv1.StatefulSetUpdateStrategy](all, when("type", "OnDelete", notRolling))
	on[appsv1.RollingUpdateDeployment](all, notEmpty("maxSurge", "maxUnavailable"),
		at("maxSurge", countOrPercent), at("maxUnavailable", share), rollsAtAll)
	on[appsv1.RollingUpdateDaemonSet](all, at("maxSurge", share), at("maxUnavailable", share), surgesOrStops)
	enum(all, appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType)
	enum(all, appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType)
	enum(all, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	enum(all, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement)

	on[batchv1.JobSpec](all, required("template.spec.restartPolicy"), notNegative("parallelism", "completions", "backoffLimit", "ttlSecondsAfterFinished"),
		at("template", at("spec", when("restartPolicy", "Always", at("restartPolicy", among("OnFailure", "Never"))))))
	on[batchv1.CronJobSpec](all, required("schedule", "jobTemplate.spec"), at("schedule", spelt(isSchedule)))
	enum(all, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)

	on[corev1.PersistentVolumeClaimSpec](all, required("accessModes", "resources.requests.storage"), notEmpty("volumeMode"))
	enum(all, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod)
	enum(all, corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock)
}

func keptRunning(w *walk, spec *field) {
	if policy := spec.get("restartPolicy"); policy.String() == "Never" || policy.String() == "OnFailure" {
		w.refuse(policy, "must be Always")
	}
	w.forbid(spec.get("activeDeadlineSeconds"), "in pods that are kept running")
}

// ownsTemplate demands that a workload's selector selects its own pods.
func ownsTemplate(w *walk, spec *field) {
	selector, labels := spec.get("selector"), spec.get("template", "metadata", "labels")
	if !selector.Is(kube.Map) || spec.Get("template") == nil || selector.open() || labels.open() {
		return
	}
	terms := kube.SelectorOf(selector.Node)
	if len(terms) == 0 {
		w.miss(selector, "add matchLabels", "%s is empty", selector.path())
	}
	if unmet := terms.Unmet(labels.Node); len(unmet) > 0 {
		term := unmet[0]
		at, has := term.Node.Pos, "no such label"
		if label := labels.Field(term.Key); label != nil {
			if has = term.Key + "=" + label.Value; label.Pos.File != at.File && at.File == w.object.Nearest("kind").File {
				at = label.Pos // A patch or a value changed it.
			}
		}
		fault := w.invalid(selector, "give the selector and the template's labels the same value",
			fmt.Sprintf("its selector asks for %s, and the template of its pods has %s", term, has))
		fault.Pos = at
		w.absences = append(w.absences, fault)
	}
}

func progressDeadline(w *walk, spec *field) {
	deadline, ready := spec.get("progressDeadlineSeconds"), spec.get("minReadySeconds")
	limit, given := deadline.Int()
	if wait, _ := ready.Int(); given && limit <= wait {
		w.refuse(deadline, "must be more than minReadySeconds")
	} else if !deadline.set() && wait >= defaultProgressDeadline {
		w.refuse(ready, "must be less than progressDeadlineSeconds, which is %d", defaultProgressDeadline)
	}
}

func notRolling(w *walk, f *field) {
	w.forbid(f.get("rollingUpdate"), "with the type "+f.Get("type").String())
}

func isNone(amount string) bool { return amount == "0" || amount == "0%" }

func rollsAtAll(w *walk, f *field) {
	if isNone(f.Get("maxSurge").String()) && isNone(f.Get("maxUnavailable").String()) {
		w.refuse(f.get("maxUnavailable"), "must not be 0 while maxSurge is 0")
	}
}

// surgesOrStops demands that a DaemonSet either starts a new pod first or stops an old one first.
func surgesOrStops(w *walk, f *field) {
	surge, unavailable := cmp.Or(f.Get("maxSurge").String(), "0"), cmp.Or(f.Get("maxUnavailable").String(), "1")
	if isNone(surge) == isNone(unavailable) && !f.open() && f.parent.Get("type").String() != "OnDelete" {
		w.refuse(f, "needs exactly one of maxSurge and maxUnavailable to be 0, and has %s and %s", surge, unavailable)
	}
}

// isSchedule complains of a cron schedule with the wrong fields, or a number out of range.
func isSchedule(schedule string) []string {
	fields, limits := strings.Fields(schedule), [][2]int{{0, 59}, {0, 23}, {1, 31}, {1, 12}, {0, 6}}
	switch {
	case strings.Contains(schedule, "TZ="):
		return []string{"a time zone belongs in timeZone"}
	case strings.HasPrefix(schedule, "@every "), slices.Contains([]string{"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"}, schedule):
		return nil
	case len(fields) != len(limits):
		return []string{"it must have five fields: minute, hour, day of month, month and day of week"}
	}
	for i, field := range fields {
		for part := range strings.SplitSeq(field, ",") {
			span, _, _ := strings.Cut(part, "/")
			for end := range strings.SplitSeq(span, "-") {
				if n, err := strconv.Atoi(end); err == nil && (n < limits[i][0] || n > limits[i][1]) {
					return []string{fmt.Sprintf("%d is not between %d and %d", n, limits[i][0], limits[i][1])}
				}
			}
		}
	}
	return nil
}
