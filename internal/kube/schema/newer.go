package schema

import (
	"reflect"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// newerFields has the first release whose API has a field, behind a feature gate or not. The Go types do
// not say. Only the fields of pods and of the kinds around them are listed.
var newerFields = sync.OnceValue(func() map[reflect.Type]map[string]int {
	return map[reflect.Type]map[string]int{
		reflect.TypeFor[corev1.PodSpec](): {
			"setHostnameAsFQDN": 19, "os": 23, "hostUsers": 25, "schedulingGates": 26, "resourceClaims": 26, "resources": 32,
			"hostnameOverride": 34, "schedulingGroup": 36, "evictionResponders": 37,
		},
		reflect.TypeFor[corev1.PodSecurityContext](): {
			"fsGroupChangePolicy": 18, "seccompProfile": 19, "appArmorProfile": 30, "supplementalGroupsPolicy": 31, "seLinuxChangePolicy": 32,
		},
		reflect.TypeFor[corev1.SecurityContext]():          {"seccompProfile": 19, "appArmorProfile": 30},
		reflect.TypeFor[corev1.Container]():                {"resizePolicy": 27, "restartPolicy": 28, "restartPolicyRules": 34},
		reflect.TypeFor[corev1.EnvVarSource]():             {"fileKeyRef": 34},
		reflect.TypeFor[corev1.Probe]():                    {"terminationGracePeriodSeconds": 21, "grpc": 23},
		reflect.TypeFor[corev1.HTTPGetAction]():            {"protocol": 37},
		reflect.TypeFor[corev1.GRPCAction]():               {"mode": 37},
		reflect.TypeFor[corev1.Lifecycle]():                {"stopSignal": 33},
		reflect.TypeFor[corev1.LifecycleHandler]():         {"sleep": 29},
		reflect.TypeFor[corev1.Volume]():                   {"ephemeral": 19, "image": 31},
		reflect.TypeFor[corev1.VolumeMount]():              {"recursiveReadOnly": 30, "bindMountOptions": 37},
		reflect.TypeFor[corev1.VolumeProjection]():         {"clusterTrustBundle": 29, "podCertificate": 34},
		reflect.TypeFor[corev1.EmptyDirVolumeSource]():     {"mode": 37},
		reflect.TypeFor[corev1.ConfigMapVolumeSource]():    {"defaultUser": 37},
		reflect.TypeFor[corev1.SecretVolumeSource]():       {"defaultUser": 37},
		reflect.TypeFor[corev1.ProjectedVolumeSource]():    {"defaultUser": 37},
		reflect.TypeFor[corev1.KeyToPath]():                {"user": 37},
		reflect.TypeFor[corev1.PodAffinityTerm]():          {"namespaceSelector": 21, "matchLabelKeys": 29, "mismatchLabelKeys": 29},
		reflect.TypeFor[corev1.TopologySpreadConstraint](): {"minDomains": 24, "matchLabelKeys": 25, "nodeAffinityPolicy": 25, "nodeTaintsPolicy": 25},
		reflect.TypeFor[corev1.ConfigMap]():                {"immutable": 18},
		reflect.TypeFor[corev1.Secret]():                   {"immutable": 18},
		reflect.TypeFor[corev1.ServicePort]():              {"appProtocol": 18},
		reflect.TypeFor[corev1.ServiceSpec](): {
			"ipFamilies": 20, "ipFamilyPolicy": 20, "clusterIPs": 20, "allocateLoadBalancerNodePorts": 20,
			"internalTrafficPolicy": 21, "loadBalancerClass": 21, "trafficDistribution": 30,
		},
		reflect.TypeFor[corev1.PersistentVolumeClaimSpec](): {"dataSourceRef": 22, "volumeAttributesClassName": 29},
		reflect.TypeFor[appsv1.StatefulSetSpec]():           {"minReadySeconds": 22, "persistentVolumeClaimRetentionPolicy": 23, "ordinals": 26},
		reflect.TypeFor[batchv1.CronJobSpec]():              {"timeZone": 24},
		reflect.TypeFor[batchv1.JobSpec](): {
			"suspend": 21, "completionMode": 21, "podFailurePolicy": 25, "backoffLimitPerIndex": 28, "podReplacementPolicy": 28,
			"successPolicy": 30, "managedBy": 30, "scheduling": 37,
		},
		reflect.TypeFor[networkingv1.NetworkPolicyPort]():   {"endPort": 21},
		reflect.TypeFor[policyv1.PodDisruptionBudgetSpec](): {"unhealthyPodEvictionPolicy": 26},
		reflect.TypeFor[autoscalingv2.HPAScalingRules]():    {"tolerance": 33},
	}
})
