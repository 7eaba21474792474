package syntax

import (
	"slices"
	"strings"
)

// A Scope is the block in which the directives of a file belong.
type Scope int

// The scopes. All but ScopeMain are those of fragments.
const (
	// ScopeUnknown is that of a file whose directives do not show where it belongs.
	ScopeUnknown Scope = iota
	ScopeMain
	// ScopeBesideHTTP is a stream or mail block that is meant for a main file kept elsewhere.
	ScopeBesideHTTP
	ScopeHTTP
	ScopeServer
	ScopeLocation
	ScopeUpstream
	ScopeStream
)

// block names the block that the directives of a file of this scope stand in.
func (s Scope) block() within {
	switch s {
	case ScopeMain, ScopeBesideHTTP:
		return inMain
	case ScopeServer:
		return "server"
	case ScopeLocation:
		return "location"
	case ScopeUpstream:
		return "upstream"
	case ScopeStream:
		return "stream"
	}
	return inHTTP
}

// ScopeOf tells from the top level of a file where it belongs.
func ScopeOf(directives []*Directive) Scope {
	has := func(names ...string) bool {
		return slices.ContainsFunc(directives, func(d *Directive) bool { return slices.Contains(names, d.Name) })
	}
	switch {
	case has("events", "http"):
		return ScopeMain
	case has("stream", "mail"):
		return ScopeBesideHTTP
	case slices.ContainsFunc(directives, isServerBlock) && isStream(directives):
		return ScopeStream
	case slices.ContainsFunc(directives, isServerBlock), has("upstream", "map", "geo", "split_clients"):
		return ScopeHTTP
	case has("worker_processes", "worker_rlimit_nofile", "pid", "user", "daemon"):
		return ScopeMain
	case has("location", "listen", "server_name"):
		return ScopeServer
	case has("server"):
		return ScopeUpstream
	}
	return ScopeUnknown
}

func isServerBlock(d *Directive) bool { return d.Name == "server" && d.HasBlock }

// isStream reports whether the servers among directives pass connections on, and not requests.
func isStream(directives []*Directive) bool {
	stream := false
	for _, server := range directives {
		if !isServerBlock(server) {
			continue
		}
		for _, d := range server.Block {
			switch d.Name {
			case "location", "root", "rewrite", "if", "add_header", "proxy_set_header":
				return false
			case "proxy_pass":
				// In http it has a scheme, and no place directly in a server.
				stream = stream || len(d.Args) == 1 && !strings.Contains(d.Args[0], "://")
			case "listen":
				stream = stream || slices.Contains(d.Args, "udp")
			case "ssl_preread", "proxy_timeout", "proxy_responses", "pass":
				stream = true
			}
		}
	}
	return stream
}

// IsTable reports whether the block of the named directive holds rows of data, not directives.
func IsTable(name string) bool {
	switch name {
	case "map", "geo", "types", "split_clients", "charset_map", "geoip2", "match":
		return true
	}
	return false
}

// opensBlock reports whether the named directive is one of the usual ones that take a block.
func opensBlock(name string) bool {
	switch name {
	case "events", "http", "stream", "mail", "server", "location", "if", "upstream", "limit_except":
		return true
	}
	return IsTable(name)
}
