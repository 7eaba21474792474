package printer

import (
	"slices"
	"strings"
)

var (
	unseenNames = []string{"mirror", "post_action", "auth_delay", "client_body_in_file_only", "ssl", "ssi", "degrade", "degradation"}
	unseenParts = []string{
		"limit_req", "limit_conn", "limit_rate", "_cache", "_store", "_bind", "_timeout", "_lowat", "ssl_", "http2", "http3", "quic_",
	}
	// seenNames have one of those parts, but decide whether a request is answered.
	seenNames = []string{"ssl_verify_client", "ssl_reject_handshake"}
)

// unseen reports whether a directive of nginx's own is left out without a word, because the outcome of
// one request does not show it. Most of these would make a probe slow, or depend on an earlier one.
func unseen(name string) bool {
	isPart := func(part string) bool { return strings.Contains(name, part) }
	return slices.Contains(unseenNames, name) || slices.ContainsFunc(unseenParts, isPart) && !slices.Contains(seenNames, name)
}
