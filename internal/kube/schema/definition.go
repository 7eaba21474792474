package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"weak"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// definitionsOf gives the CustomResourceDefinitions of an object's kind, in whatever case it is written.
func (c *Checker) definitionsOf(o *kube.Object) []*kube.Object {
	if !strings.Contains(o.Group(), ".") {
		return nil
	}
	for i, set := range c.sources {
		if i == len(c.definitions) {
			c.definitions = append(c.definitions, indexDefinitions(set))
		}
		if found := c.definitions[i][[2]string{o.Group(), strings.ToLower(o.Kind())}]; found != nil {
			return found
		}
	}
	return nil
}

func indexDefinitions(set *kube.Set) map[[2]string][]*kube.Object {
	index := map[[2]string][]*kube.Object{}
	for _, definition := range set.OfKind("CustomResourceDefinition") {
		if spec := definition.Get("spec"); definition.APIVersion() == apiextensionsv1.SchemeGroupVersion.String() && len(spec.Get("versions").Items()) > 0 {
			key := [2]string{spec.Get("group").String(), strings.ToLower(spec.Get("names", "kind").String())}
			index[key] = append(index[key], definition)
		}
	}
	return index
}

// servedVersion gives the item of a definition's versions that serves an object, or nil.
func servedVersion(definition, o *kube.Object) *kube.Node {
	if version := definition.Get("spec", "versions").Find("name", versionIn(o.APIVersion())); version.Get("served").True() {
		return version
	}
	return nil
}

// Compiling a schema with its CEL rules takes up to a second, and each overlay of a base has its own copy.
// Both maps hold a func() *schema: one for each copy that is alive, and one for each digest.
var schemaByNode, schemaByDigest sync.Map

// compile gives the schema of a version of a definition, or nil if the server would not take it.
func compile(version *kube.Node) *schema {
	if version == nil {
		return nil
	}
	key := weak.Make(version)
	get, known := schemaByNode.Load(key)
	if !known {
		get, _ = schemaByDigest.LoadOrStore(digest(version), sync.OnceValue(func() *schema { return newCustomSchema(version) }))
		schemaByNode.Store(key, get)
		runtime.AddCleanup(version, schemaByNode.Delete, any(key))
	}
	return get.(func() *schema)()
}

func digest(root *kube.Node) [sha256.Size]byte {
	var data []byte
	root.Walk(func(n *kube.Node) {
		for _, size := range []int{int(n.Type), len(n.Children), len(n.Key), len(n.Value)} {
			data = binary.AppendUvarint(data, uint64(size))
		}
		data = append(append(data, n.Key...), n.Value...)
	})
	return sha256.Sum256(data)
}

func newCustomSchema(version *kube.Node) *schema {
	written, _ := version.Get("schema", "openAPIV3Schema").Plain().(map[string]any)
	var external apiextensionsv1.JSONSchemaProps
	var props apiextensions.JSONSchemaProps
	if apiruntime.DefaultUnstructuredConverter.FromUnstructured(written, &external) != nil ||
		apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &props, nil) != nil {
		return nil
	}
	root, err := structural.NewStructural(&props)
	if err != nil || len(structural.ValidateStructural(nil, root)) > 0 {
		return nil
	}
	rules := newCustomRules(&props, root, version.Get("subresources", "status") != nil)
	return &schema{shape: customShape(root, true), validate: rules.validate}
}

var customForms = map[string]form{"string": text, "boolean": boolean, "integer": integer, "number": number, "array": list, "object": record}

// customShape gives the shape that the server prunes to.
func customShape(s *structural.Structural, isResource bool) *shape {
	if s == nil {
		return &shape{}
	}
	built := &shape{form: customForms[s.Type], bits: 64, open: s.XPreserveUnknownFields, fields: map[string]*shape{}}
	switch {
	case s.XIntOrString:
		built.form = intOrString
	case built.form == list && built.open:
		built.item = &shape{}
	case built.form == list:
		built.item = customShape(s.Items, false)
	case s.AdditionalProperties != nil && len(s.Properties) == 0:
		built.form, built.item = dictionary, customShape(s.AdditionalProperties.Structural, false)
	case s.AdditionalProperties != nil:
		built.open = true
	}
	for name, property := range s.Properties {
		built.fields[name] = customShape(&property, false)
	}
	if isResource || s.XEmbeddedResource {
		built.fields["apiVersion"], built.fields["kind"] = &shape{form: text}, &shape{form: text}
		built.fields["metadata"] = shapeOf(reflect.TypeFor[metav1.ObjectMeta]())
	}
	return built
}
