package diff

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
)

// edit matches "<before|after>" in a manifest.
var edit = regexp.MustCompile(`<([^|<>]*)\|([^|<>]*)>`)

func TestReplaceIsWhatTheServerRefuses(t *testing.T) {
	const (
		pods     = "template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: i}]}}"
		selected = "selector: {matchLabels: {a: b}}, " + pods
		claim    = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}"
		job      = "template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}"
	)
	apps := func(kind, spec string) string { return object("apps/v1", kind, "spec: {"+spec+"}") }
	core := func(kind, spec string) string { return object("v1", kind, "spec: {"+spec+"}") }
	manifests := []string{
		apps("Deployment", "replicas: <1|2>, "+selected),
		apps("StatefulSet", "serviceName: <a|b>, "+selected),
		apps("StatefulSet", "<|podManagementPolicy: Parallel,> "+selected),
		apps("StatefulSet", "<|podManagementPolicy: OrderedReady,> minReadySeconds: <1|2>, revisionHistoryLimit: <1|2>, "+selected),
		apps("StatefulSet", "volumeClaimTemplates: [{metadata: {name: d}, spec: {"+strings.Replace(claim, "2Gi", "<2Gi|3Gi>", 1)+"}}], "+selected),
		apps("StatefulSet", "volumeClaimTemplates: [{metadata: {name: d}, spec: {<|volumeMode: Filesystem,> "+strings.Replace(claim, "2Gi", "<2Gi|2048Mi>", 1)+"}}], "+selected),
		object("batch/v1", "Job", "spec: {"+strings.Replace(job, "image: i", "image: <i|j>", 1)+"}"),
		object("batch/v1", "Job", "spec: {completions: <2|3>, "+job+"}"),
		object("batch/v1", "Job", "spec: {parallelism: <2|3>, "+job+"}"),
		object("batch/v1", "Job", "spec: {completions: 2, <|completionMode: Indexed,> "+job+"}"),
		object("batch/v1", "CronJob", "spec: {schedule: '@daily', jobTemplate: {spec: {"+strings.Replace(job, "image: i", "image: <i|j>", 1)+"}}}"),
		core("Pod", "containers: [{name: c, image: <i:1|i:2>}]"),
		core("Pod", "containers: [{name: c, image: i, args: [<a|b>]}]"),
		core("Service", "<|clusterIP: None,> ports: [{port: 80}]"),
		core("Service", "<|type: NodePort,> ports: [{port: <80|81>}]"),
		core("Service", "type: LoadBalancer, loadBalancerClass: lb.example/<a|b>, ports: [{port: 80}]"),
		core("PersistentVolumeClaim", "storageClassName: <a|b>, "+claim),
		core("PersistentVolumeClaim", "<|storageClassName: b,> "+claim),
		core("PersistentVolumeClaim", strings.Replace(claim, "2Gi", "<2Gi|1Gi>", 1)),
		core("PersistentVolumeClaim", strings.Replace(claim, "Once", "<Once|Many>", 1)),
		core("PersistentVolume", "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /<a|b>}"),
		object("v1", "ConfigMap", "immutable: true, data: {k: <a|b>}"),
		object("v1", "ConfigMap", "<|immutable: true,> data: {k: <a|b>}"),
		object("v1", "ConfigMap", "immutable: <true|false>, data: {k: a}"),
		object("v1", "Secret", "immutable: true, stringData: {k: <a|b>}"),
		object("v1", "Secret", "<|type: kubernetes.io/basic-auth,> stringData: {username: a}"),
		object("v1", "Secret", "<|type: Opaque,> stringData: {k: <a|b>}"),
		object("rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: <a|b>}"),
		object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: <a|b>}"),
		object("storage.k8s.io/v1", "StorageClass", "provisioner: disk.example/a, <|reclaimPolicy: Retain>"),
		object("storage.k8s.io/v1", "StorageClass", "provisioner: disk.example/a, <|allowVolumeExpansion: true>"),
		object("networking.k8s.io/v1", "IngressClass", "spec: {controller: web.example/<a|b>}"),
		object("scheduling.k8s.io/v1", "PriorityClass", "value: <1|2>"),
		object("node.k8s.io/v1", "RuntimeClass", "handler: <a|b>"),
		object("discovery.k8s.io/v1", "EndpointSlice", "endpoints: [], addressType: <IPv4|IPv6>"),
	}
	for _, kind := range []string{"Deployment", "DaemonSet", "ReplicaSet", "StatefulSet"} {
		manifests = append(manifests, apps(kind, "selector: {matchLabels: {a: b<|, c: d>}}, "+pods))
	}
	server := kubetest.Start(t)
	for i, manifest := range manifests {
		manifest = named(fmt.Sprint("case", i), manifest)
		var sides [2]*kube.Object
		for side := range sides {
			sides[side] = kubetest.Object(t, edit.ReplaceAllString(manifest, fmt.Sprintf("${%d}", side+1)))
		}
		if err := server.Apply(t.Context(), sides[0]); err != nil {
			t.Fatalf("%s: %v", manifest, err)
		}
		err, c := server.Apply(t.Context(), sides[1]), Between(sides[0], sides[1])
		if replace := c != nil && c.Action == Replace; replace != (err != nil) {
			t.Errorf("%s\nreplace is %t, but the server says: %v", manifest, replace, err)
		}
	}
}
