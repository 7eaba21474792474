package arg

import (
	"errors"
	"fmt"
	"strings"
)

// A LocationKind says how a location is matched.
type LocationKind uint8

// The kinds of location.
const (
	LocationPrefix        LocationKind = iota // location /a
	LocationPrefixNoRegex                     // location ^~ /a
	LocationExact                             // location = /a
	LocationRegex                             // location ~ a, location ~* a
	LocationNamed                             // location @a
)

// A Location is the arguments of a location block.
type Location struct {
	Kind LocationKind
	// Path is the prefix, the pattern, or the name with its "@".
	Path     string
	Caseless bool
}

// modifiers has "~*" before "~", so that the first that fits is the longest.
var modifiers = []struct {
	text     string
	kind     LocationKind
	caseless bool
}{
	{"=", LocationExact, false},
	{"^~", LocationPrefixNoRegex, false},
	{"~*", LocationRegex, true},
	{"~", LocationRegex, false},
}

// ParseLocation reads the arguments of a location. The modifier may touch the path, as in "=/a".
func ParseLocation(args []string) (Location, error) {
	if len(args) != 1 && len(args) != 2 {
		return Location{}, errors.New("a location takes a path, with or without a modifier before it")
	}
	for _, m := range modifiers {
		if len(args) == 2 && args[0] == m.text {
			return Location{m.kind, args[1], m.caseless}, nil
		}
		if path, ok := strings.CutPrefix(args[0], m.text); ok && len(args) == 1 {
			return Location{m.kind, path, m.caseless}, nil
		}
	}
	switch {
	case len(args) == 2:
		return Location{}, fmt.Errorf(`invalid location modifier %q: it must be "=", "^~", "~" or "~*"`, args[0])
	case strings.HasPrefix(args[0], "@"):
		return Location{Kind: LocationNamed, Path: args[0]}, nil
	}
	return Location{Kind: LocationPrefix, Path: args[0]}, nil
}
