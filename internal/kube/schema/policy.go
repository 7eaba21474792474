package schema

import (
	"net/netip"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/kube"
)

func policyChecks(all checks) {
	isRange := spelt(complaints(validation.IsValidCIDRForLegacyField))
	on[networkingv1.NetworkPolicyPort](all, notEmpty("port", "protocol"), at("port", portOrName), at("endPort", portNumber, endPort))
	on[networkingv1.NetworkPolicyPeer](all, peer)
	on[networkingv1.IPBlock](all, required("cidr"), at("cidr", isRange), at("except", each(isRange), each(withinBlock)))
	enum(all, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)

	on[policyv1.PodDisruptionBudgetSpec](all, notEmpty("minAvailable", "maxUnavailable"),
		atMostOne("minAvailable", "maxUnavailable"), at("minAvailable", share), at("maxUnavailable", share))
	enum(all, policyv1.IfHealthyBudget, policyv1.AlwaysAllow)

	scaler := []check{
		required("scaleTargetRef", "maxReplicas"), at("scaleTargetRef", required("kind", "name"), scaledGroup),
		at("maxReplicas", atLeast(1)), at("minReplicas", minReplicas),
	}
	on[autoscalingv1.HorizontalPodAutoscalerSpec](all, append([]check{at("targetCPUUtilizationPercentage", atLeast(1))}, scaler...)...)
	on[autoscalingv2.HorizontalPodAutoscalerSpec](all, scaler...)
	on[autoscalingv2.MetricSpec](all, required("type"), metricSource)
	on[autoscalingv2.ResourceMetricSource](all, required("name", "target"), at("target", exactlyOne("averageUtilization", "averageValue")))
	on[autoscalingv2.MetricTarget](all, required("type"), at("averageUtilization", atLeast(1)))
	on[autoscalingv2.HPAScalingRules](all, at("stabilizationWindowSeconds", between(0, 3600)))
	on[autoscalingv2.HPAScalingPolicy](all, required("type", "value", "periodSeconds"), at("value", atLeast(1)), at("periodSeconds", between(1, 1800)))
	enum(all, autoscalingv2.ResourceMetricSourceType, autoscalingv2.ContainerResourceMetricSourceType, autoscalingv2.PodsMetricSourceType,
		autoscalingv2.ObjectMetricSourceType, autoscalingv2.ExternalMetricSourceType)
	enum(all, autoscalingv2.UtilizationMetricType, autoscalingv2.AverageValueMetricType, autoscalingv2.ValueMetricType)
	enum(all, autoscalingv2.PodsScalingPolicy, autoscalingv2.PercentScalingPolicy)
	enum(all, autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect, autoscalingv2.DisabledPolicySelect)

	on[rbacv1.PolicyRule](all, required("verbs"), permission)
	on[rbacv1.RoleBinding](all, required("roleRef"), at("roleRef", at("kind", among("Role", "ClusterRole"))))
	on[rbacv1.ClusterRoleBinding](all, required("roleRef"), at("roleRef", at("kind", among("ClusterRole"))),
		at("subjects", each(when("kind", rbacv1.ServiceAccountKind, required("namespace")))))
	on[rbacv1.RoleRef](all, required("kind", "name"), at("apiGroup", among(rbacv1.GroupName)))
	on[rbacv1.Subject](all, required("kind", "name"), at("kind", among(rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)), subjectGroup)
}

func endPort(w *walk, f *field) {
	end, _ := f.Int()
	if start, ok := f.parent.Get("port").Int(); (!ok || start > end) && !f.parent.open() {
		w.refuse(f, "needs a port that is a number, and no higher")
	}
}

func peer(w *walk, f *field) {
	if !f.get("podSelector").set() || !f.get("namespaceSelector").set() || f.get("ipBlock").set() {
		exactlyOne("podSelector", "namespaceSelector", "ipBlock")(w, f)
	}
}

func withinBlock(w *walk, f *field) {
	block, blockErr := netip.ParsePrefix(f.parent.parent.Get("cidr").String())
	if part, err := netip.ParsePrefix(f.Value); err == nil && blockErr == nil && (!block.Contains(part.Addr()) || part.Bits() <= block.Bits()) {
		w.refuse(f, "must be a part of %s", block)
	}
}

// scaledGroup demands a group, which only a ReplicationController lacks. Older releases take the object, and cannot scale by it.
func scaledGroup(w *walk, f *field) {
	const since = 34
	apiVersion := f.get("apiVersion")
	switch {
	case w.version.Minor < since || f.Get("kind").String() == "ReplicationController":
	case !apiVersion.set():
		required("apiVersion")(w, f)
	case apiVersion.Is(kube.String) && !strings.Contains(apiVersion.Value, "/"):
		w.refuse(apiVersion, "must have a group, as apps/v1 does")
	}
}

func minReplicas(w *walk, f *field) {
	low, ok := f.Int()
	if high, limited := f.parent.Get("maxReplicas").Int(); limited && high > 0 && low > high {
		w.refuse(f, "is more than maxReplicas, which is %d", high)
	} else if ok && low < 1 {
		w.doubt(f, "must be at least 1, unless the cluster can scale to zero")
	}
}

// metricSource demands the field that a metric's type names.
func metricSource(w *walk, f *field) {
	kind := f.Get("type")
	if !kind.Is(kube.String) || kind.Value == "" {
		return
	}
	if key := strings.ToLower(kind.Value[:1]) + kind.Value[1:]; f.shape.fields[key] != nil && key != kind.Value {
		required(key)(w, f)
	}
	atMostOne("resource", "containerResource", "pods", "object", "external")(w, f)
}

func permission(w *walk, f *field) {
	switch urls := f.get("nonResourceURLs"); {
	case !urls.set():
		required("apiGroups", "resources")(w, f)
	case w.object.Kind() == "Role":
		w.forbid(urls, "in a Role")
	default:
		atMostOne("nonResourceURLs", "resources")(w, f)
	}
}

func subjectGroup(w *walk, f *field) {
	if f.Get("kind").String() == rbacv1.ServiceAccountKind {
		w.forbid(f.get("apiGroup"), "for a ServiceAccount")
		at("name", spelt(validation.IsDNS1123Subdomain))(w, f)
	} else {
		at("apiGroup", among(rbacv1.GroupName))(w, f)
	}
}
