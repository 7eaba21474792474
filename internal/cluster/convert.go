package cluster

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// Untyped gives an object that was built from the API's Go types, without its status.
func Untyped(typed runtime.Object) *kube.Object {
	body, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // Each of those types converts.
	delete(body, "status")
	return objectOf(body)
}

func objectOf(body map[string]any) *kube.Object { return &kube.Object{Node: kube.NodeOf("", body)} }
