package schema

import (
	"regexp"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$[{(A-Z_]|[#{]\{|^ENC\[|<[\w .:/#|-]+>|__[A-Z]\w*__|%[A-Z_]{3,}%|@[A-Z_]{3,}@|PLACEHOLDER|REPLACE|CHANGE_?ME|YOUR[_-]`)
})

// leftOver matches what Helm prints for a value that is absent, or that it was not told to render.
var leftOver = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<nil>|<no value>|\{\{.*(\.Values|\.Release|\.Chart|include )`)
})

// IsPlaceholder reports whether a value is to be filled in or decrypted before it is applied, as ${HOST},
// __TAG__ and ENC[...] are.
func IsPlaceholder(value string) bool {
	suspect := strings.ContainsAny(value, "${<") || value != strings.ToLower(value) // Most values need no regular expression.
	return suspect && placeholder().MatchString(value) && !leftOver().MatchString(value)
}

// Nearest gives the first of the known words that a word is most like, if it is a typo of any.
func Nearest(word string, known []string) string {
	const short, long = 4, 7 // One edit turns a short word into many others, and two edits any but a long one.
	allowed := 0
	if len(word) >= long {
		allowed = 2
	} else if len(word) >= short {
		allowed = 1
	}
	best := ""
	for _, k := range known {
		if max(len(word)-len(k), len(k)-len(word)) > allowed {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(k)); d <= allowed {
			best, allowed = k, d-1
		}
	}
	return best
}

// distance counts edits, and two neighbours that are swapped as one.
func distance(a, b string) int {
	const maxWord = 253 // No name is longer, and the count is quadratic.
	if len(a) > maxWord {
		return len(a)
	}
	d := levenshtein.ComputeDistance(a, b)
	for i := 1; d == 2 && i < len(a); i++ {
		if a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return 1
		}
	}
	return d
}
