package live

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// runLabel is on all that a run makes. Its value is the run's token.
	runLabel = "ngxproof.io/run"
	// tokenLength is the number of random letters in a token, of five bits each.
	tokenLength = 8
)

// names leads from the names of the source to the throwaway ones of a run, and back. Each is the old name with
// one prefix or suffix, so that wildcards still match and ties are still broken the same way.
type names struct {
	token string
	// home is the namespace of what the source does not have, and the prefix of the others.
	home string
	// domain ends each host. It is empty if hosts keep their names.
	domain string
	// sources holds each namespace that has been asked for, by its throwaway name.
	sources map[string]string
}

func newNames(renameHosts bool) *names {
	n := &names{token: strings.ToLower(rand.Text()[:tokenLength]), sources: map[string]string{}}
	if n.home = "ngxproof-" + n.token; renameHosts {
		n.domain = "." + n.home + ".test"
	}
	return n
}

func (n *names) namespace(source string) string {
	name := n.spell(source)
	n.sources[name] = source
	return name
}

// touches reports whether a namespace of the source has been asked for.
func (n *names) touches(source string) bool {
	_, asked := n.sources[n.spell(source)]
	return asked
}

func (n *names) spell(source string) string {
	if name := n.home + "-" + source; len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	return fmt.Sprintf("%s-%.8x", n.home, sha256.Sum256([]byte(source)))
}

// reference renames the namespace in "namespace/name", and leaves a plain name as it is.
func (n *names) reference(ref string) string {
	if namespace, name, ok := strings.Cut(ref, "/"); ok {
		return n.namespace(namespace) + "/" + name
	}
	return ref
}

// host renames a host, which may have a final dot and a port. An address stays as it is.
func (n *names) host(authority string) string {
	host, _, _ := strings.Cut(authority, ":")
	if _, err := netip.ParseAddr(host); err == nil || host == "" || host[0] == '[' {
		return authority
	}
	host = strings.TrimSuffix(host, ".")
	return host + n.domain + authority[len(host):]
}

// restore puts the names of the source back in a text.
func (n *names) restore(text string) string {
	if !strings.Contains(text, n.token) {
		return text
	}
	pairs := []string{"." + n.home + ".test", ""}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(n.sources))) { // The longer of two that start alike is first.
		pairs = append(pairs, name, n.sources[name], strings.ReplaceAll(name, "-", "_"), strings.ReplaceAll(n.sources[name], "-", "_"))
	}
	return strings.NewReplacer(append(pairs, n.token, "sandbox")...).Replace(text)
}
