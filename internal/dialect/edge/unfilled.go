package edge

import (
	"regexp"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// placeholder matches "${NAME}", also with an operator of the shell. The name is in capitals, which tells it
// from a variable of nginx.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*([^\w}][^}]*)?\}`) })

// Unfilled reports whether a value holds a placeholder that Flux or envsubst fills on the way to the cluster.
// Such a value is not invalid: what depends on it is unknown. Those in host names never reach a dialect.
func Unfilled(value string) bool {
	return strings.Contains(value, "${") && placeholder().MatchString(value)
}

// FirstUnfilled gives the first field at or below a node that holds a placeholder, or nil.
func FirstUnfilled(n *kube.Node) (found *kube.Node) {
	n.Walk(func(field *kube.Node) {
		if found == nil && Unfilled(field.Value) {
			found = field
		}
	})
	return found
}
