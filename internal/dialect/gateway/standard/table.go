package standard

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway"
)

// A table holds the matches for one hostname of a listener, each list in order of precedence.
type table struct {
	host string
	// exact and prefix are by the path as nginx decodes it. A prefix has no last slash.
	exact, prefix map[string][]*gateway.Match
	// patterns are the matches whose path is of neither type, and methods those of a gRPC method in any service.
	patterns, methods []*gateway.Match
}

// tablesOf gives those of a listener by hostname. Its own has one, even with no routes.
func (w *writer) tablesOf(l *gateway.Listener) map[string]*table {
	tables := map[string]*table{}
	of := func(host string) *table {
		if tables[host] == nil {
			tables[host] = &table{host: host, exact: map[string][]*gateway.Match{}, prefix: map[string][]*gateway.Match{}}
		}
		return tables[host]
	}
	of(l.Hostname)
	for _, a := range l.Routes {
		for _, host := range a.Accepted {
			for m := range a.Matches {
				of(host).add(m)
				w.claim(host, m)
			}
		}
	}
	for _, t := range tables {
		for _, list := range slices.Concat(slices.Collect(maps.Values(t.exact)), slices.Collect(maps.Values(t.prefix)), [][]*gateway.Match{t.patterns, t.methods}) {
			slices.SortFunc(list, gateway.CompareConditions)
		}
	}
	return tables
}

func (t *table) add(m *gateway.Match) {
	switch path := pathOf(m); {
	case isPattern(m):
		t.patterns = append(t.patterns, m)
	case m.PathType == gateway.Regex:
		t.methods = append(t.methods, m)
	case m.PathType == gateway.Exact:
		t.exact[path] = append(t.exact[path], m)
	default:
		t.prefix[path] = append(t.prefix[path], m)
	}
}

// isPattern reports whether the specification does not say which paths a match takes, nor in which order.
func isPattern(m *gateway.Match) bool {
	if m.Rule.Route.GRPC {
		return m.Node.Get("method", "type").String() == gateway.Regex && m.PathType == gateway.Regex
	}
	return m.PathType != gateway.Exact && m.PathType != gateway.Prefix || edge.Unfilled(m.Path)
}

// pathOf gives the path of a match as nginx decodes it, and a prefix without its last slash.
func pathOf(m *gateway.Match) string {
	if m.PathType == gateway.Prefix {
		return strings.TrimSuffix(decode(m.Path), "/")
	}
	return decode(m.Path)
}

func decode(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}

// A spot is the paths that one location takes: one path, or those below it that no other spot has.
type spot struct {
	path  string
	exact bool
}

// spots gives those that the paths of a table call for, each with the match that calls for it.
func (t *table) spots(yield func(spot, *gateway.Match) bool) {
	for _, path := range slices.Sorted(maps.Keys(t.exact)) {
		if !yield(spot{path, true}, t.exact[path][0]) {
			return
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.prefix)) {
		if m := t.prefix[path][0]; !yield(spot{path + "/", false}, m) || path != "" && !yield(spot{path, true}, m) {
			return
		}
	}
}

// candidates gives the matches that may take a request of a spot, in order of precedence. Patterns come after
// exact paths, as they do in every implementation.
func (t *table) candidates(at spot) (list []*gateway.Match) {
	if at.exact {
		list = append(list, t.exact[at.path]...)
	}
	list = append(list, t.patterns...)
	for path := at.path; path != ""; path = path[:max(strings.LastIndexByte(path, '/'), 0)] {
		list = append(list, t.prefix[path]...)
	}
	return slices.Concat(list, t.methods, t.prefix[""])
}

// takesAll reports whether a match takes every request of the spots that it is a candidate in.
func takesAll(m *gateway.Match) bool {
	return !m.Conditional() && m.PathType != gateway.Regex && !isPattern(m)
}
