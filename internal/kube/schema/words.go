package schema

import (
	"regexp"
	"strings"
	"sync"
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
