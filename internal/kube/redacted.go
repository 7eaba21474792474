package kube

// lastApplied is the annotation in which kubectl keeps a copy of the whole object.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Redacted gives a copy that can be shown. Its strings have passed through hide. Each value of a Secret
// becomes {hidden: true}, which the API server refuses: applying the copy cannot overwrite a password.
func (o *Object) Redacted(hide func(string) string) *Node {
	secret := map[*Node]bool{}
	if o.IsSecret() {
		secret[o.Get("metadata", "annotations", lastApplied)] = true
		for _, key := range []string{"data", "stringData"} {
			values := o.Get(key)
			secret[values] = !values.Is(Map)
			for _, field := range values.Fields() {
				secret[field] = true
			}
		}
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
