// Package arg reads the arguments of directives as nginx's own handlers do: sizes, times,
// addresses, text with variables, and the arguments of listen, location and if.
//
// Each function accepts exactly what nginx accepts, odd spellings included, and its error says why
// nginx would refuse. It looks at one directive alone: it resolves no name, compiles no regular
// expression and does not know which variables a config defines.
package arg

import (
	"fmt"
	"math"
	"time"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Size reads a number of bytes, with an optional "k", "m" or "g".
func Size(s string) (int64, error) {
	n, ok := catalog.Offset.Parse(s)
	if !ok {
		return 0, fmt.Errorf("invalid size %q", s)
	}
	return n, nil
}

// Duration reads a time such as "30", "500ms" or "1h30m". One too long for a Duration gives the longest.
func Duration(s string) (time.Duration, error) {
	unit := time.Second
	n, ok := catalog.Sec.Parse(s)
	if !ok {
		unit = time.Millisecond
		if n, ok = catalog.Msec.Parse(s); !ok {
			return 0, fmt.Errorf("invalid time %q", s)
		}
	}
	return min(time.Duration(n), math.MaxInt64/unit) * unit, nil
}

// number reads decimal digits.
func number(s string) (int64, bool) { return catalog.Number.Parse(s) }
