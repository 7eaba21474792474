package kustomize

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// maxListed is how many names a message gives.
	maxListed = 5
	// maxCompared bounds the names that are compared, since that takes quadratic time. Kubernetes allows 253 bytes.
	maxCompared = 256
)

// nearest gives the name that a word looks like a slip for, or "".
func nearest(word string, names []string) (best string) {
	limit := min(2, len(word)/4) + 1
	for _, name := range names {
		if len(name) > maxCompared || len(word) > maxCompared || name == word {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); distance < limit {
			best, limit = name, distance
		}
	}
	return best
}

// suggest gives a fix that names the nearest name, if there is one.
func suggest(word string, names []string, otherwise string) string {
	if near := nearest(word, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return otherwise
}

// list gives the first few names, in quotes.
func list(names []string) string {
	var words []string
	for _, name := range names[:min(len(names), maxListed)] {
		words = append(words, strconv.Quote(name))
	}
	if more := len(names) - maxListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), more)
	}
	return strings.Join(words, ", ")
}
