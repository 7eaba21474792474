package kubetest

import (
	"cmp"
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Object reads a manifest that holds one object, as the file "object.yaml".
func Object(t testing.TB, manifest string) *kube.Object {
	t.Helper()
	objects, findings := kube.Parse(source.FileText("object.yaml", []byte(manifest)))
	if len(objects) != 1 || len(findings) > 0 {
		t.Fatalf("the manifest has %d objects, and the faults %+v:\n%s", len(objects), findings, manifest)
	}
	return objects[0]
}

// DryRun asks whether the server would create an object, with strict field validation.
func (s *Server) DryRun(ctx context.Context, o *kube.Object) error {
	resource, body, err := s.resource(o)
	if err == nil {
		_, err = resource.Create(ctx, body, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}

// Apply creates or updates an object by server-side apply. After a CustomResourceDefinition, it waits
// until the new kind is served.
func (s *Server) Apply(ctx context.Context, o *kube.Object) error {
	resource, body, err := s.resource(o)
	if err == nil {
		_, err = resource.Apply(ctx, o.Name(), body, metav1.ApplyOptions{FieldManager: "test", Force: true})
	}
	if err != nil || o.Kind() != "CustomResourceDefinition" {
		return err
	}
	kind := schema.GroupKind{Group: o.Get("spec", "group").String(), Kind: o.Get("spec", "names", "kind").String()}
	return poll(ctx, func() bool {
		s.kinds.Reset()
		_, err := s.kinds.RESTMapping(kind)
		return err == nil
	})
}

// resource gives the place of an object in the API, and the object as the client takes it.
func (s *Server) resource(o *kube.Object) (dynamic.ResourceInterface, *unstructured.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(o.APIVersion(), o.Kind())
	mapping, err := s.kinds.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, nil, err
	}
	resource, body := s.client.Resource(mapping.Resource), &unstructured.Unstructured{Object: o.Plain().(map[string]any)}
	if mapping.Scope == meta.RESTScopeRoot {
		return resource, body, nil
	}
	return resource.Namespace(cmp.Or(o.Namespace(), metav1.NamespaceDefault)), body, nil
}
