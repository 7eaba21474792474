package arg

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// A Piece is one part of a text with variables. Exactly one field is set.
type Piece struct {
	Text string
	// Variable is a name as written, without "$".
	Variable string
	// Group is a numbered capture, 1 to 9.
	Group int
}

// ParseTemplate splits a text into its constants, variables and captures. There is no way to escape
// a "$". An error does not repeat the text, which may be a password.
func ParseTemplate(s string) ([]Piece, error) {
	var pieces []Piece
	for rest := s; rest != ""; {
		text, after, found := strings.Cut(rest, "$")
		if text != "" {
			pieces = append(pieces, Piece{Text: text})
		}
		if !found {
			break
		}
		if after != "" && '1' <= after[0] && after[0] <= '9' {
			pieces = append(pieces, Piece{Group: int(after[0] - '0')})
			rest = after[1:]
			continue
		}
		after, braced := strings.CutPrefix(after, "{")
		name := after[:NameLen(after)]
		rest = after[len(name):]
		if braced {
			if rest, found = strings.CutPrefix(rest, "}"); !found {
				return nil, fmt.Errorf("the closing bracket of variable %q is missing", name)
			}
		}
		if name == "" {
			return nil, errors.New(`invalid variable name: no name follows a "$"`)
		}
		pieces = append(pieces, Piece{Variable: name})
	}
	return pieces, nil
}

// NameLen gives the length of the variable name at the start of s: letters, digits and underscores.
func NameLen(s string) int {
	for i := range len(s) {
		if c := s[i]; c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
			return i
		}
	}
	return len(s)
}

// VariablesIn gives what looks like a variable in any argument, a regex included. It may give too much.
func VariablesIn(s string) []string {
	var names []string
	for _, rest, ok := strings.Cut(s, "$"); ok; _, rest, ok = strings.Cut(rest, "$") {
		rest = strings.TrimPrefix(rest, "{")
		isCapture := rest != "" && '1' <= rest[0] && rest[0] <= '9'
		if n := NameLen(rest); n > 0 && !isCapture {
			names = append(names, rest[:n])
		}
	}
	return names
}

// IsPlaceholder reports whether a variable, named without "$", looks like one that envsubst was
// meant to fill: it is in upper case and is not one of nginx's own, as HOST is. The caller must
// still see that the config does not define it.
func IsPlaceholder(variable string) bool {
	if variable == "" || NameLen(variable) != len(variable) || variable[0] <= '9' ||
		variable != strings.ToUpper(variable) || variable == strings.ToLower(variable) {
		return false
	}
	v, builtin := catalog.LookupVariable(variable)
	return !builtin || v.ThirdParty
}
