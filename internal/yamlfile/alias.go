package yamlfile

import "go.yaml.in/yaml/v3"

// maxAliased bounds what aliases may add to one file, in values and their bytes. Sharing headers or
// containers adds kilobytes; ten anchors that each repeat the last ten times add gigabytes.
const maxAliased = 8 << 20

// An expansion measures what aliases add to a file, without expanding them.
type expansion struct {
	sizes map[*yaml.Node]int
	added int
}

// measure gives the size of n once expanded, or the alias at which the limit is passed.
func (e *expansion) measure(n *yaml.Node) (size int, tooLarge *yaml.Node) {
	if n.Kind == yaml.AliasNode {
		size, complete := e.sizes[n.Alias]
		if e.added += size; !complete || e.added > maxAliased { // An incomplete anchor holds its own alias.
			return 0, n
		}
		return size, nil
	}
	size = 1 + len(n.Value)
	for _, child := range n.Content {
		childSize, tooLarge := e.measure(child)
		if tooLarge != nil {
			return 0, tooLarge
		}
		size += childSize
	}
	if n.Anchor != "" {
		e.sizes[n] = size
	}
	return size, nil
}

// Resolve gives what an alias stands for, and any other node as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
