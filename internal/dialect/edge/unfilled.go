package edge

import (
	"regexp"
	"strings"
	"sync"
)

// placeholder matches "${NAME}", also with an operator of the shell. The name is in capitals, which tells it
// from a variable of nginx.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*([^\w}][^}]*)?\}`) })

// Unfilled reports whether a value holds a placeholder that Flux or envsubst fills on the way to the cluster.
// Such a value is not invalid: what depends on it is unknown. Those in host names never reach a dialect.
func Unfilled(value string) bool {
	return strings.Contains(value, "${") && placeholder().MatchString(value)
}
