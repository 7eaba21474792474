package ingressnginx

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A form is what a value must look like.
type form struct {
	// wants completes "it must be".
	wants string
	fits  func(string) bool
	// parsed says that the controller cannot use another value even when it does not validate.
	parsed bool
}

// Sets of characters, as parts of a class.
const (
	plainChars = `-._~a-zA-Z0-9/:`
	regexChars = plainChars + `^$\[\](){}*+?|&=\\`
)

var (
	anything = form{fits: func(string) bool { return true }}
	boolean  = form{`"true" or "false"`, func(s string) bool { _, err := strconv.ParseBool(s); return err == nil }, true}
	integer  = form{"a whole number with no unit", func(s string) bool { _, err := strconv.Atoi(s); return err == nil }, true}
	networks = form{"addresses or CIDR ranges, with commas between them", func(s string) bool { return parseNetworks(s) != nil }, true}

	onOff      = oneOf("on", "off")
	size       = spaced("a number of bytes, with k, m or g at most", `(?i)\d+[bkmg]?`)
	plainText  = spaced("made of letters, digits and -._~/:", `[`+plainChars+`]*`)
	variables  = spaced("made of letters, digits, dashes and nginx variables", `[-\w${}]*`)
	headerList = spaced("header names, with commas between them", `[-\w,]*`)
	pathText   = matching("a path of letters, digits, -._~/: and captures, with no query", `[`+plainChars+`$]*`)
	urlPattern = spaced("a URL of letters, digits, variables and -._~/:,?&=", `[`+plainChars+`,?&=$]*`)
	serverName = matching("a name with no spaces, quotes, commas or semicolons", `\s*[`+regexChars+`]*\s*`)
	headerName = matching("a header name", `[-\w]+`)
	dnsLabel   = matching("the bare name of a Service", `[a-z]([-a-z0-9]{0,61}[a-z0-9])?`)
	httpMethod = oneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
	// byteCount and bufferSize are what the template asks of the sizes that it may leave out.
	byteCount  = matching("a number of bytes, with k, m or g at most", `\s*\d+[kKmMgG]?\s*`)
	bufferSize = matching("a number of bytes, with k or m at most", `\s*\d+[kKmM]?\s*`)
)

// matching makes the form of the texts that a pattern matches whole.
func matching(wants, pattern string) form {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return form{wants: wants, fits: func(s string) bool { return re().MatchString(s) }}
}

// spaced is matching for a value whose spaces do not count.
func spaced(wants, pattern string) form {
	f := matching(wants, pattern)
	return form{wants: wants, fits: func(s string) bool { return f.fits(strings.ReplaceAll(s, " ", "")) }}
}

func oneOf(options ...string) form {
	return form{wants: strings.Join(options, " or "), fits: func(s string) bool { return slices.Contains(options, strings.TrimSpace(s)) }}
}

// anyCase gives the form for values in any case.
func (f form) anyCase() form {
	return form{wants: f.wants, fits: func(s string) bool { return f.fits(strings.ToLower(s)) }}
}

// always gives the form as one that a parser checks by itself.
func (f form) always() form { f.parsed = true; return f }

// listed gives the form of several values with commas between them.
func (f form) listed(wants string) form {
	return form{wants: wants, fits: func(s string) bool {
		return !slices.ContainsFunc(strings.Split(s, ","), func(item string) bool { return !f.fits(item) })
	}}
}

// parseNetworks gives the members of a list as the controller spells and orders them, or nil if one is bad.
func parseNetworks(list string) (all []string) {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if prefix, err := netip.ParsePrefix(item); err == nil {
			all = append(all, prefix.Masked().String())
		} else if address, err := netip.ParseAddr(item); err == nil && address.Zone() == "" {
			all = append(all, address.Unmap().String())
		} else {
			return nil
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// absoluteURL parses a URL, and gives nil unless it has a scheme and a host.
func absoluteURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "..") {
		return nil
	}
	return u
}

// split gives the items of a list with commas, without spaces or empty ones.
func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
