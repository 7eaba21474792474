package kube

import "slices"

// templatePaths leads from each kind that runs pods to what has their metadata and spec.
var templatePaths = map[string][]string{
	"Pod":                   {},
	"Deployment":            {"spec", "template"},
	"StatefulSet":           {"spec", "template"},
	"DaemonSet":             {"spec", "template"},
	"ReplicaSet":            {"spec", "template"},
	"ReplicationController": {"spec", "template"},
	"Job":                   {"spec", "template"},
	"CronJob":               {"spec", "jobTemplate", "spec", "template"},
	"Rollout":               {"spec", "template"},
	"DeploymentConfig":      {"spec", "template"},
}

// A Pod is the pods of one workload.
type Pod struct {
	Owner *Object
	// Template has the pods' metadata and spec.
	Template, Spec *Node
}

// PodOf gives the pods that an object runs, or nil.
func PodOf(o *Object) *Pod {
	path, ok := templatePaths[o.Kind()]
	if template := o.Get(path...); ok && template.Get("spec") != nil {
		return &Pod{Owner: o, Template: template, Spec: template.Get("spec")}
	}
	return nil
}

// Pods gives the pods of all workloads.
func (s *Set) Pods() []*Pod {
	var pods []*Pod
	for _, o := range s.All() {
		if pod := PodOf(o); pod != nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Labels gives the pods' labels.
func (p *Pod) Labels() map[string]string { return p.Template.Get("metadata", "labels").Strings() }

// Containers gives the init containers, and then the others.
func (p *Pod) Containers() []*Node {
	return slices.Concat(p.Spec.Get("initContainers").Items(), p.Spec.Get("containers").Items())
}

// A Reference is a pod's use of a ConfigMap or a Secret.
type Reference struct {
	// Kind is "ConfigMap" or "Secret", and Name the field that names it.
	Kind string
	Name *Node
	// Keys are the fields that pick keys of it. With none, all are used.
	Keys     []*Node
	Optional bool
	// Volume is the volume that it fills. Otherwise it fills the environment of Container.
	Volume, Container *Node
}

// References gives the ConfigMaps and Secrets that the pods' volumes and environments use.
func (p *Pod) References() []Reference {
	var all []Reference
	add := func(kind string, from, volume, container *Node) {
		r := Reference{Kind: kind, Name: from.Get("name"), Optional: from.Get("optional").True(), Volume: volume, Container: container}
		if name := from.Get("secretName"); name != nil {
			r.Name = name
		}
		for _, picker := range append([]*Node{from}, from.Get("items").Items()...) {
			if key := picker.Get("key"); key != nil {
				r.Keys = append(r.Keys, key)
			}
		}
		if r.Name != nil {
			all = append(all, r)
		}
	}
	for _, volume := range p.Spec.Get("volumes").Items() {
		for _, from := range append([]*Node{volume}, volume.Get("projected", "sources").Items()...) {
			add("ConfigMap", from.Get("configMap"), volume, nil)
			add("Secret", from.Get("secret"), volume, nil)
		}
	}
	for _, container := range p.Containers() {
		for _, from := range container.Get("envFrom").Items() {
			add("ConfigMap", from.Get("configMapRef"), nil, container)
			add("Secret", from.Get("secretRef"), nil, container)
		}
		for _, variable := range container.Get("env").Items() {
			add("ConfigMap", variable.Get("valueFrom", "configMapKeyRef"), nil, container)
			add("Secret", variable.Get("valueFrom", "secretKeyRef"), nil, container)
		}
	}
	return all
}
