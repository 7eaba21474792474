package gateway

import (
	"cmp"
	"slices"
	"strings"
)

// Covers reports whether a hostname takes all the hosts that another takes. The empty one takes any, and
// "*.example" those with one or more labels before ".example".
func Covers(wide, narrow string) bool {
	return wide == "" || wide == narrow || strings.HasPrefix(wide, "*.") && strings.HasSuffix(narrow, wide[1:])
}

// CompareHostnames orders hostnames from the most specific: exact ones, wildcards from the longest, then any.
func CompareHostnames(a, b string) int {
	wild := func(host string) int {
		if host == "" || host[0] == '*' {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(wild(a), wild(b)), cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
}

// intersect gives the hostnames that a listener and a route have in common.
func intersect(listener string, route []string) (common []string) {
	if len(route) == 0 {
		return []string{listener}
	}
	for _, host := range route {
		if Covers(host, listener) {
			host = listener
		}
		if Covers(listener, host) && IsHostname(host) && !slices.Contains(common, host) {
			common = append(common, host)
		}
	}
	return common
}

// IsHostname reports whether the CRDs take a text for a hostname.
func IsHostname(host string) bool {
	for label := range strings.SplitSeq(strings.TrimPrefix(host, "*."), ".") {
		if label == "" || label != strings.Trim(label, "-") || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			return false
		}
	}
	return true
}
