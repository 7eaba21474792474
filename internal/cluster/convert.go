package cluster

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// Untyped gives an object that was built from the API's Go types, without its status.
func Untyped(typed runtime.Object) *kube.Object {
	body, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // Each of those types converts.
	delete(body, "status")
	return objectOf(body)
}

func objectOf(body map[string]any) *kube.Object { return &kube.Object{Node: nodeOf("", body)} }

func nodeOf(key string, value any) *kube.Node {
	n := &kube.Node{Key: key}
	switch v := value.(type) {
	case map[string]any:
		n.Type = kube.Map
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Children = append(n.Children, nodeOf(key, v[key]))
		}
	case []any:
		n.Type = kube.List
		for _, item := range v {
			n.Children = append(n.Children, nodeOf("", item))
		}
	case string:
		n.Type, n.Value = kube.String, v
	case bool:
		n.Type, n.Value = kube.Bool, strconv.FormatBool(v)
	case int64:
		n.Type, n.Value = kube.Int, strconv.FormatInt(v, 10)
	case float64:
		n.Type, n.Value = kube.Float, strconv.FormatFloat(v, 'g', -1, 64)
	}
	return n
}
