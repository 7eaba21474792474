package kube

import "slices"

// lastApplied is the annotation in which kubectl keeps a copy of the whole object.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Redacted gives a copy that can be shown. Its strings have passed through hide. Each value of a Secret
// becomes {hidden: true}, which the API server refuses: applying the copy cannot overwrite a password.
func (o *Object) Redacted(hide func(string) string) *Node {
	secret := map[*Node]bool{}
	if o.IsSecret() {
		secret[o.Get("metadata", "annotations", lastApplied)] = true
		hideValues := func(values *Node) {
			secret[values] = !values.Is(Map) && !values.Is(Null)
			for _, field := range values.Fields() {
				secret[field] = true
			}
		}
		// A key that is misspelt or wrongly indented still holds the values.
		for _, field := range o.Fields() {
			if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, field.Key) {
				hideValues(field)
			}
		}
		hideValues(o.Get("metadata", "data"))
		hideValues(o.Get("metadata", "stringData"))
	}
	var redacted func(n *Node) *Node
	redacted = func(n *Node) *Node {
		if secret[n] {
			return &Node{Key: n.Key, Type: Map, Children: []*Node{{Key: "hidden", Type: Bool, Value: "true"}}}
		}
		shown := &Node{Key: n.Key, Type: n.Type, Value: n.Value}
		if n.Type == String {
			shown.Value = hide(n.Value)
		}
		for _, child := range n.Children {
			shown.Children = append(shown.Children, redacted(child))
		}
		return shown
	}
	return redacted(o.Node)
}
