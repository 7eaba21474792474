package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// hashLength is the length of what a generator adds to a name: a dash and ten characters.
const hashLength = 11

// A record is what the replay knows of one object.
type record struct {
	res *resource.Resource
	// tree is the object as the last step left it, with origins. It is replaced, never changed.
	tree *kube.Node
	// sum is the fingerprint of res when tree was made.
	sum uint64
	// generator is the entry that first generated it, if any did.
	generator *kube.Node
	// incomplete says that a generator lacked an input, so that the object's keys or values are not known.
	incomplete       bool
	defaultNamespace string
	// added are the containers that strategic merges have added.
	added []addition
}

// track starts the record of an object, whose fields come from a document.
func (b *build) track(res *resource.Resource, document *kube.Node) *record {
	r := &record{res: res}
	r.refresh()
	edit{}.place(r.tree, document, nil, document.At())
	b.records[res] = r
	return r
}

// refresh gives the record a new tree, without origins.
func (r *record) refresh() {
	r.tree, r.sum = mirror(r.res.YNode()), fingerprint(r.res.YNode())
	if metadata := r.tree.Get("metadata"); metadata.Get("annotations") != nil {
		annotations := metadata.Get("annotations")
		annotations.Children = slices.DeleteFunc(annotations.Children, func(n *kube.Node) bool {
			return slices.Contains(resource.BuildAnnotations, n.Key)
		})
		metadata.Children = slices.DeleteFunc(metadata.Children, func(n *kube.Node) bool { return n == annotations && len(n.Children) == 0 })
	}
}

// addObjects adds the objects of a file to m, given the file both as bytes and as documents.
func (l *layer) addObjects(m resmap.ResMap, data []byte, documents []*kube.Node) error {
	written := map[[3]string]*kube.Node{}
	for _, n := range objectsIn(documents) {
		if n.Get("kind").String() == "" || n.Get("metadata", "name").String() == "" && !strings.HasSuffix(n.Get("kind").String(), "List") {
			return refuse(n.Pos, "add them, or remove the stray ---", "this document lacks a kind or a metadata.name")
		}
		key := [3]string{n.Get("kind").String(), n.Get("metadata", "namespace").String(), n.Get("metadata", "name").String()}
		if first := written[key]; first != nil && first.Get("apiVersion").String() == n.Get("apiVersion").String() {
			return duplicate(n, first.Pos, n.Pos)
		}
		written[key] = n
	}
	resources, err := l.factory.RF().SliceFromBytes(data)
	if err != nil {
		return err
	}
	for _, res := range resources {
		r := l.track(res, cmp.Or(written[[3]string{res.GetKind(), res.GetNamespace(), res.GetName()}], documents[0]))
		if err := l.appendOnce(m, res, r.tree.Pos); err != nil {
			return err
		}
	}
	return nil
}

// objectsIn opens the lists among documents.
func objectsIn(documents []*kube.Node) (objects []*kube.Node) {
	for _, n := range documents {
		switch {
		case strings.HasSuffix(n.Get("kind").String(), "List") && n.Field("items") != nil:
			objects = append(objects, objectsIn(n.Get("items").Items())...)
		case n.Is(kube.List):
			objects = append(objects, objectsIn(n.Items())...)
		default:
			objects = append(objects, n)
		}
	}
	return objects
}

func (b *build) appendOnce(m resmap.ResMap, res *resource.Resource, at source.Pos) error {
	if m.Append(res) == nil {
		return nil
	}
	first := m.GetMatchingResourcesByCurrentId(res.CurId().Equals)[0]
	return duplicate(b.records[res].tree, b.records[first].tree.Pos, at)
}

func duplicate(n *kube.Node, first, at source.Pos) error {
	return refuse(at, "list it once; to change an object of a base, use a patch", "%s is already among the resources, from %s", describe(n), first)
}

// A change is an object that a step has written to. Its record has the new tree.
type change struct {
	*record
	before *kube.Node
}

// changes refreshes the records of the objects that differ since the last step, and of some others.
func (b *build) changes(m resmap.ResMap, also ...*resource.Resource) (changes []change) {
	m.DropEmpties()
	for _, res := range m.Resources() {
		if r := b.records[res]; r.sum != fingerprint(res.YNode()) || slices.Contains(also, res) {
			changes = append(changes, change{r, r.tree})
			r.refresh()
		}
	}
	return changes
}

// mirror gives Kustomize's tree as ours. Scalars keep their spelling.
func mirror(y *kyaml.Node) *kube.Node {
	n := &kube.Node{Type: kube.String, Value: y.Value}
	switch {
	case y.Kind == kyaml.MappingNode:
		n.Type, n.Children = kube.Map, make([]*kube.Node, len(y.Content)/2)
		for i := range n.Children {
			n.Children[i] = mirror(y.Content[2*i+1])
			n.Children[i].Key = y.Content[2*i].Value
		}
	case y.Kind == kyaml.SequenceNode:
		n.Type, n.Children = kube.List, make([]*kube.Node, len(y.Content))
		for i, item := range y.Content {
			n.Children[i] = mirror(item)
		}
	case y.Tag == kyaml.NodeTagNull:
		n.Type, n.Value = kube.Null, ""
	}
	return n
}

var seed = maphash.MakeSeed()

func fingerprint(y *kyaml.Node) uint64 {
	const prime = 1099511628211
	sum := maphash.String(seed, y.Value) + uint64(y.Kind)
	for _, child := range y.Content {
		sum = sum*prime ^ fingerprint(child)
	}
	return sum * prime
}

// finalTree gives an object as kustomize build prints it, which is by way of JSON.
func finalTree(res *resource.Resource) (*kube.Node, error) {
	data, err := res.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return fromJSON(data)
}

func fromJSON(data []byte) (*kube.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return kube.NodeOf("", value), nil
}

// An output is an object of the result, with its record.
type output struct {
	*kube.Object
	*record
}

// formerIDs gives the names and namespaces that the object has had, the first first.
func (o output) formerIDs() []resid.ResId {
	if o.res == nil {
		return nil
	}
	return append(o.res.PrevIds(), o.res.CurId())
}

// align finds the record of each of Kustomize's objects. The replay leaves out the last steps, which add
// hashes and replace vars, so an object that its name does not identify takes the next of its kind.
func (b *build) align(replayed resmap.ResMap, objects []*kube.Object) []output {
	byID, byKind := map[[4]string]*record{}, map[string][]*record{}
	for _, res := range replayed.Resources() {
		r := b.records[res]
		byID[[4]string{res.GetApiVersion(), res.GetKind(), res.GetNamespace(), res.GetName()}] = r
		byKind[res.GetKind()] = append(byKind[res.GetKind()], r)
	}
	outputs, taken := make([]output, len(objects)), map[*record]bool{}
	for i, o := range objects {
		id := [4]string{o.APIVersion(), o.Kind(), o.Namespace(), o.Name()}
		r := byID[id]
		if r == nil && len(o.Name()) > hashLength {
			id[3] = id[3][:len(id[3])-hashLength]
			r = byID[id]
		}
		outputs[i], taken[r] = output{o, r}, true
	}
	for i, out := range outputs {
		if out.record != nil {
			continue
		}
		outputs[i].record = &record{}
		if j := slices.IndexFunc(byKind[out.Kind()], func(r *record) bool { return !taken[r] }); j >= 0 {
			outputs[i].record = byKind[out.Kind()][j]
			taken[outputs[i].record] = true
		}
	}
	return outputs
}
