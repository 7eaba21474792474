package controllers

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// placeholder matches "${name}", "${name:=default}" and the like, with what comes before it if that makes it
// part of a host name or escapes it.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\$|\.|://)?\$\{(\w+)(?::?[=-]([^{}]*))?\}`)
})

// otherSpelling matches "$name", "$(name)" and "${name/a/b}". In a host name they can only be placeholders.
var otherSpelling = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:(\w+)|\((\w+)\)|\{(\w+)[/%#,^][^{}]*\})`) })

// StandIn gives the name under which a host with placeholders is served: "app.${SECRET_DOMAIN}" is
// "app.secret-domain". Flux or envsubst fills them on the way to the cluster, from values that are out of sight.
func StandIn(host string) string { return fill(host, true) }

// fill gives placeholders their defaults, and those that are part of a host name a stand-in. Outside a host
// field, only a name in capitals is a placeholder: the others are variables of nginx.
func fill(value string, isHost bool) string {
	if !strings.Contains(value, "$") {
		return value
	} else if isHost {
		value = otherSpelling().ReplaceAllString(value, "$${$1$2$3}")
	}
	return placeholder().ReplaceAllStringFunc(value, func(found string) string {
		parts := placeholder().FindStringSubmatch(found)
		before, name, fallback := parts[1], parts[2], parts[3]
		switch {
		case before == "$":
			return found
		case fallback != "":
			return before + fallback
		case isHost, before != "" && edge.Unfilled(found):
			return before + strings.Trim(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "-")
		}
		return found
	})
}

// hostFields hold host names, in routes, Gateways and Certificates.
var hostFields = []string{"host", "hosts", "hostname", "hostnames", "dnsNames", "commonName"}

// filled gives a node with its placeholders filled. It is the same node if that changes nothing.
func filled(n *kube.Node, isHost bool) *kube.Node {
	if n == nil {
		return nil
	}
	again := n
	if value := fill(n.Value, isHost); value != n.Value {
		again = keyed(n.Key, n)
		again.Value = value
	}
	for i, child := range n.Children {
		if n.Key == "metadata" && child.Key != "annotations" {
			continue // An object keeps its identity.
		}
		if other := filled(child, holdsHost(n, child, isHost)); other != child {
			if again == n {
				again = keyed(n.Key, n)
				again.Children = slices.Clone(n.Children)
			}
			again.Children[i] = other
		}
	}
	return again
}

// fillObjects gives the objects with their placeholders filled, and the original of each that had any.
func fillObjects(objects []*kube.Object) ([]*kube.Object, map[*kube.Object]*kube.Object) {
	all, originals := slices.Clone(objects), map[*kube.Object]*kube.Object{}
	for i, o := range objects {
		if o.IsSecret() || o.Kind() == "CustomResourceDefinition" {
			continue
		}
		if n := filled(o.Node, false); n != o.Node {
			again := *o
			again.Node = n
			all[i], originals[&again] = &again, o
		}
	}
	return all, originals
}

// hasOpenHost reports whether a node has a host that starts with a placeholder.
func hasOpenHost(n *kube.Node, isHost bool) bool {
	return isHost && strings.HasPrefix(n.Value, "$") || slices.ContainsFunc(n.Children, func(child *kube.Node) bool {
		return hasOpenHost(child, holdsHost(n, child, isHost))
	})
}

func holdsHost(parent, child *kube.Node, parentIsHost bool) bool {
	return parentIsHost && parent.Is(kube.List) || slices.Contains(hostFields, child.Key)
}
