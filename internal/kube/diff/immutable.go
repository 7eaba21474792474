package diff

// immutable lists the fields of each kind that no update may change. Change.forbids has those with conditions.
var immutable = map[string][]string{
	"Deployment":               {"spec.selector"},
	"DaemonSet":                {"spec.selector"},
	"ReplicaSet":               {"spec.selector"},
	"StatefulSet":              {"spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"},
	"Job":                      {"spec.selector", "spec.template", "spec.completionMode", "spec.podFailurePolicy", "spec.successPolicy", "spec.backoffLimitPerIndex", "spec.managedBy"},
	"Secret":                   {"type"},
	"RoleBinding":              {"roleRef"},
	"ClusterRoleBinding":       {"roleRef"},
	"PersistentVolumeClaim":    {"spec.accessModes", "spec.volumeMode", "spec.selector", "spec.dataSource", "spec.dataSourceRef"},
	"PersistentVolume":         {"spec.volumeMode", "spec.hostPath", "spec.nfs", "spec.local", "spec.csi.driver", "spec.csi.volumeHandle"},
	"StorageClass":             {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
	"IngressClass":             {"spec.controller"},
	"PriorityClass":            {"value", "preemptionPolicy"},
	"RuntimeClass":             {"handler"},
	"EndpointSlice":            {"addressType"},
	"CustomResourceDefinition": {"spec.scope", "spec.names.kind"},
}

// forbids reports whether the API server refuses a difference.
func (c *Change) forbids(f Field) bool {
	kind, old := c.After.Kind(), c.Before
	switch {
	case !isBuiltIn(c.After):
		return kind == "GatewayClass" && f.Path.In("spec.controllerName")
	case f.Path.In(immutable[kind]...):
		return true
	}
	switch kind {
	case "ConfigMap", "Secret":
		return old.Get("immutable").True() && f.Path.In("data", "immutable")
	case "Job":
		return f.Path.In("spec.completions") && old.Get("spec", "completionMode").String() != "Indexed"
	case "Pod":
		return f.Path.In("spec") && !f.Path.In("spec.containers.image", "spec.initContainers.image", "spec.activeDeadlineSeconds", "spec.tolerations")
	case "PersistentVolumeClaim":
		shrinks := f.Path.In("spec.resources.requests.storage") && compareQuantities(f.After, f.Before) < 0
		return shrinks || f.Path.In("spec.storageClassName", "spec.volumeName") && f.Before != nil && f.After != nil
	case "Service":
		return c.forbidsInService(f)
	}
	return false
}

func (c *Change) forbidsInService(f Field) bool {
	was, is := c.Before.Get("spec", "type").String(), c.After.Get("spec", "type").String()
	switch {
	case was == "ExternalName" || is == "ExternalName":
		return false
	case f.Path.In("spec.clusterIP"): // An address that was not written was allocated, and may be this one.
		return f.After.String() == "None" || f.Before.String() != "" && f.After.String() != ""
	}
	return f.Path.In("spec.loadBalancerClass") && was == "LoadBalancer" && is == "LoadBalancer"
}
