package workload

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A Store is a ConfigMap or a Secret, as far as the repository shows it.
type Store struct {
	// Kind and Name are those by which a pod asks for it.
	Kind, Name string
	// Object is the store itself, or what makes it, such as a Certificate.
	Object *kube.Object
	Files  map[string]container.File
	// Open says that it may have other keys too.
	Open bool
}

// A Cluster finds what the pods of one target refer to. It is not safe for concurrent use.
type Cluster struct {
	objects, known *kube.Set
	stores         map[*kube.Object]*Store
	// makers holds the objects that make Secrets, by the Secret's name.
	makers map[string][]*kube.Object
	// links holds the variables of the Services, by name.
	links map[string][]link
	// selecting holds the Services by one label of their selectors.
	selecting map[[2]string][]*kube.Object
}

// NewCluster gives the Cluster of a target's objects. known holds those of all targets.
func NewCluster(objects, known *kube.Set) *Cluster {
	c := &Cluster{objects: objects, known: known, stores: map[*kube.Object]*Store{}, makers: map[string][]*kube.Object{}}
	for _, kind := range makerKinds {
		for _, o := range objects.OfKind(kind) {
			name := c.store(o).Name
			c.makers[name] = append(c.makers[name], o)
		}
	}
	return c
}

// makerKinds are the kinds whose controllers make a Secret.
var makerKinds = []string{"Certificate", "ExternalSecret", "SealedSecret"}

// Find gives the store that a pod of a namespace gets, or nil. It takes one of another target only if
// all that may be meant hold the same.
func (c *Cluster) Find(kind, namespace, name string) *Store {
	if o := c.objects.Find(kind, namespace, name); o != nil {
		return c.store(o)
	}
	for _, o := range c.makers[name] {
		if kind == "Secret" && kube.MayShare(o.Namespace(), namespace) {
			return c.store(o)
		}
	}
	found := c.known.Find(kind, namespace, name)
	if found == nil {
		return nil
	}
	for _, o := range c.known.Named(kind, name) {
		if kube.MayShare(o.Namespace(), namespace) && !sameData(o, found) {
			return &Store{Kind: kind, Name: name, Object: found, Open: true}
		}
	}
	return c.store(found)
}

func sameData(a, b *kube.Object) bool {
	return !slices.ContainsFunc([]string{"data", "binaryData", "stringData"}, func(field string) bool {
		return a != b && !kube.Equal(a.Get(field), b.Get(field))
	})
}

// Stores gives the target's own stores of a kind.
func (c *Cluster) Stores(kind string) []*Store {
	kinds := []string{kind}
	if kind == "Secret" {
		kinds = append(kinds, makerKinds...)
	}
	var all []*Store
	for _, k := range kinds {
		for _, o := range c.objects.OfKind(k) {
			all = append(all, c.store(o))
		}
	}
	return all
}

func (c *Cluster) store(o *kube.Object) *Store {
	if c.stores[o] == nil {
		if slices.Contains(makerKinds, o.Kind()) {
			c.stores[o] = describedStore(o)
		} else {
			c.stores[o] = heldStore(o)
		}
	}
	return c.stores[o]
}

func heldStore(o *kube.Object) *Store {
	s := &Store{Kind: o.Kind(), Name: o.Name(), Object: o, Files: map[string]container.File{}, Open: isFilledLater(o)}
	for _, e := range o.Entries() {
		file := container.File{Text: e.Text, Pos: e.Node.Pos, Secret: o.IsSecret()}
		if e.Undecodable || strings.HasPrefix(e.Node.Value, "ENC[") {
			file = s.unknown(e.Node)
		}
		s.Files[e.Node.Key] = file
	}
	return s
}

// isFilledLater reports whether a controller or a job is to add keys. An empty Secret is a placeholder.
func isFilledLater(o *kube.Object) bool {
	if o.IsSecret() && (o.Get("type").String() == "kubernetes.io/service-account-token" || len(o.Entries()) == 0) {
		return true
	}
	return IsMarked(o.Node, "inject", "replicate-from", "/reflects", "autogenerate")
}

// IsMarked reports whether the key of some label or annotation of an object or a pod holds one of the words.
func IsMarked(n *kube.Node, words ...string) bool {
	for _, mark := range slices.Concat(n.Get("metadata", "annotations").Fields(), n.Get("metadata", "labels").Fields()) {
		key := strings.ToLower(mark.Key)
		if strs.ContainsAny(key, words...) {
			return true
		}
	}
	return false
}

// describedStore gives the Secret that a controller makes of an object. Its values are never known.
func describedStore(o *kube.Object) *Store {
	s := &Store{Kind: "Secret", Name: o.Name(), Object: o, Files: map[string]container.File{}}
	add := func(key string, at *kube.Node) { s.Files[key] = s.unknown(at) }
	spec := o.Get("spec")
	switch o.Kind() {
	case "Certificate":
		s.Name = spec.Get("secretName").String()
		s.Open = spec.Get("keystores") != nil || spec.Get("additionalOutputFormats") != nil
		for _, key := range []string{"tls.crt", "tls.key", "ca.crt"} {
			add(key, spec.Get("secretName"))
		}
	case "ExternalSecret":
		if name := spec.Get("target", "name"); name != nil {
			s.Name = name.Value
		}
		s.Open = spec.Get("dataFrom") != nil || spec.Get("target", "template") != nil || spec.Get("target", "creationPolicy").String() == "Merge"
		for _, item := range spec.Get("data").Items() {
			add(item.Get("secretKey").String(), item)
		}
	case "SealedSecret":
		s.Open = IsMarked(o.Node, "sealedsecrets.bitnami.com/patch")
		for _, field := range slices.Concat(spec.Get("encryptedData").Fields(), spec.Get("template", "data").Fields()) {
			add(field.Key, field)
		}
	}
	s.Open = s.Open || len(s.Files) == 0
	return s
}

// open gives the store that a field of the pod names. One that the target has in another namespace
// stands in for it, so that its config is checked along with that fault. Any other is unknown.
func (k kubelet) open(kind string, name *kube.Node) *Store {
	if s := k.Find(kind, k.pod.Owner.Namespace(), name.String()); s != nil {
		return s
	}
	if strays := k.objects.Named(kind, name.String()); len(strays) == 1 && kind == "ConfigMap" {
		return k.store(strays[0])
	}
	return &Store{Kind: kind, Name: name.String(), Open: true}
}

// file gives the value of the key that a field picks, and reports whether there is one. A key that has
// to be there and is not counts as unknown.
func (s *Store) file(key *kube.Node, optional bool) (container.File, bool) {
	if file, ok := s.Files[key.String()]; ok {
		return file, true
	}
	return s.unknown(key), s.Open || !optional
}

// unknown gives a value of which only the field that stands for it is known.
func (s *Store) unknown(at *kube.Node) container.File {
	return container.File{Text: source.Text{Data: s.source() + " " + describe(at)}, Pos: at.At(), Unknown: true, Secret: s.Kind == "Secret"}
}

func (s *Store) source() string { return s.Kind + "/" + s.Name }
