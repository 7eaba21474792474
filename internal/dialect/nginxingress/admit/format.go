package admit

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// A format is a kind of value. The zero format takes anything.
type format struct {
	// want completes "... is not".
	want  string
	valid func(string) bool
	// spell, if set, gives a valid value as the controller writes it.
	spell func(string) string
	// plus, if set, picks the valid values that only NGINX Plus takes.
	plus func(string) bool
}

func (f format) takes(value string) bool {
	return f.valid == nil || f.valid(value) || edge.Unfilled(value)
}

func (f format) spelling(value string) string {
	if f.spell == nil || edge.Unfilled(value) {
		return value
	}
	return f.spell(value)
}

func (f format) needsPlus(value string) bool {
	return f.plus != nil && f.plus(value) && !edge.Unfilled(value)
}

func (f format) spelt(spell func(string) string) format {
	f.spell = spell
	return f
}

func (f format) plusIf(parts ...string) format {
	f.plus = func(s string) bool { return strs.ContainsAny(s, parts...) }
	return f
}

// whole gives a test for the strings that an expression matches from end to end.
func whole(expr string) func(string) bool {
	re := lazy(`^(?:` + expr + `)$`)
	return func(s string) bool { return re().MatchString(s) }
}

func lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

func matching(want, expr string) format { return format{want: want, valid: whole(expr)} }

func oneOf(values ...string) format {
	return format{want: "one of " + strings.Join(values, ", "), valid: func(s string) bool { return slices.Contains(values, s) }}
}

func named(want string, faults func(string) []string) format {
	return format{want: want, valid: func(s string) bool { return len(faults(s)) == 0 }}
}

func between(low, high int64) format {
	want := fmt.Sprintf("a whole number from %d to %d", low, high)
	if high == math.MaxInt64 {
		want = fmt.Sprintf("a whole number of %d or more", low)
	}
	return format{want: want, valid: func(s string) bool {
		n, err := strconv.ParseInt(s, 10, 64)
		return err == nil && low <= n && n <= high
	}, spell: plainNumber}
}

func plainNumber(s string) string {
	n, _ := strconv.ParseInt(s, 10, 64) // It is valid.
	return strconv.FormatInt(n, 10)
}

// listOf gives the format of a list with a separator.
func listOf(want, separator string, item func(string) bool) format {
	return format{want: want, valid: func(s string) bool { return all(strings.Split(s, separator), item) }}
}

func all(items []string, test func(string) bool) bool {
	return !slices.ContainsFunc(items, func(s string) bool { return !test(s) })
}

func trimmed(test func(string) bool) func(string) bool {
	return func(s string) bool { return test(strings.TrimSpace(s)) }
}

const (
	retryCases   = "error timeout invalid_header http_500 http_502 http_503 http_504 http_403 http_404 http_429 non_idempotent off"
	headerEntry  = `\s*[-A-Za-z0-9]+\s*`
	escapedValue = `([^"$\\\r\n]|\\[^$\r\n])*`
)

var (
	boolean = format{want: "true or false", valid: func(s string) bool {
		_, err := strconv.ParseBool(s)
		return err == nil
	}, spell: func(s string) string { return strconv.FormatBool(strs.HasAnyPrefix(s, "1", "t", "T")) }}
	integer  = format{want: "a whole number", valid: between(math.MinInt64, math.MaxInt64).valid, spell: plainNumber}
	count    = between(0, math.MaxInt64)
	positive = between(1, math.MaxInt64)
	port     = between(1, math.MaxUint16)

	isTime   = whole(`(\d+y)?\s*(\d+M)?\s*(\d+w)?\s*(\d+d)?\s*(\d+h)?\s*(\d+m)?\s*(\d+s?)?\s*(\d+ms)?`)
	duration = format{want: "a time such as 30s or 1m30s", valid: func(s string) bool { return strings.TrimSpace(s) != "" && isTime(s) }, spell: spellTime}
	size     = matching("a size such as 8k or 1m", `\s*\d+[kKmM]?\s*`).spelt(strings.TrimSpace)
	offset   = matching("a size such as 8m or 1g", `\s*\d+[kKmMgG]?\s*`).spelt(strings.TrimSpace)
	buffers  = matching(`a number and a size such as "8 4k"`, `\s*\d+ \d+[kKmM]?\s*`).spelt(strings.TrimSpace)

	redirectCode = oneOf("301", "302", "307", "308")
	inheritance  = matching("on, off or merge", `(?i)\s*(on|off|merge)\s*`).spelt(func(s string) string { return strings.ToLower(strings.TrimSpace(s)) })
	balancing    = matching("a method of load balancing such as round_robin, least_conn or ip_hash",
		`\s*(round_robin|least_conn|ip_hash|random( two( least_conn| least_time=(header|last_byte))?)?|hash [^ ]+( consistent)?|least_time (header|last_byte)( inflight)?)\s*`).
		spelt(strings.TrimSpace).plusIf("least_time")
	retries = format{want: "a list with spaces, and without repeats, from: " + retryCases, valid: func(s string) bool {
		words := slices.Sorted(slices.Values(strings.Fields(s)))
		return all(words, oneOf(strings.Fields(retryCases+" denied")...).valid) && len(slices.Compact(words)) == len(words)
	}}.plusIf("denied")
	tokens = format{want: "true or false", valid: plainText.valid, plus: func(s string) bool { return !boolean.valid(s) }, spell: func(s string) string {
		if boolean.valid(s) {
			return boolean.spell(s)
		}
		return s
	}}

	escaped      = matching(`text in which every " and a final \ are escaped`, `([^"\\]|\\.)*`)
	plainText    = matching(`text without $, in which every " and a final \ are escaped`, `([^"$\\]|\\[^$])*`)
	headerName   = named("the name of a header", validation.IsHTTPHeaderName)
	addedHeaders = listOf("a list with commas of NAME:VALUE or NAME:VALUE:always, whose values have no comma, colon or $", ",",
		trimmed(whole(headerEntry+`(:([^:"$\\\r\n]|\\[^:$\r\n])*(:\s*(?i:always)?)?)?`)))

	objectName    = named("the name of an object", validation.IsDNS1123Subdomain)
	namespaceName = named("the name of a namespace", validation.IsDNS1123Label)
	label         = named("a name of lower-case letters, digits and dashes that starts with a letter", validation.IsDNS1035Label)
	qualifiedName = named("NAME or NAMESPACE/NAME", validation.IsQualifiedName)
	serviceName   = inNamespace(label)
	hostName      = format{want: "a host name in lower case", valid: func(s string) bool { return objectName.valid(strings.TrimPrefix(s, "*.")) }}
	network       = format{want: "an address or a CIDR range", valid: func(s string) bool {
		_, _, err := net.ParseCIDR(s)
		return err == nil || net.ParseIP(s) != nil
	}}

	isPlainPath = whole(`/[^\s{};\\]*`)
	plainPath   = format{want: `a path that starts with one "/" and has no "..", space, brace, ";" or "\"`, valid: func(s string) bool { return isPlainPath(s) && staysInside(s) }}
)

func spellTime(s string) string {
	parts := strings.Fields(s)
	for i, part := range parts {
		if last := part[len(part)-1]; '0' <= last && last <= '9' {
			parts[i] += "s"
		}
	}
	return strings.Join(parts, "")
}

func inNamespace(name format) format {
	return format{want: name.want + ", with or without NAMESPACE/ before it", valid: func(s string) bool {
		if namespace, rest, ok := strings.Cut(s, "/"); ok {
			return namespaceName.valid(namespace) && name.valid(rest)
		}
		return name.valid(s)
	}}
}

func staysInside(path string) bool {
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	return !strings.HasPrefix(path, "//") && !slices.Contains(segments, "..")
}

// literals matches the parts of a regex in which a quantifier is text.
var literals = lazy(`\\.|\[(\\.|[^\]\\])*\]`)

// isRegex reports whether the controller compiles an expression. Its library follows .NET, which has no
// possessive quantifiers and names groups in another way.
func isRegex(expr string) bool {
	if !strings.ContainsAny(expr, `\"()[*+?{`) {
		return true
	}
	var fault *pcre.SyntaxError
	_, err := pcre.Compile(expr, false)
	return !errors.As(err, &fault) && escaped.valid(expr) && !strs.ContainsAny(literals().ReplaceAllString(expr, "x"), "++", "*+", "?+", "(?P<")
}

var (
	variable        = lazy(`\$\{([^}]*)\}`)
	isRequestDetail = whole(`(arg|http|cookie)_\w+`)
)

// withVariables gives the format of a text that may use some variables, each as ${name}. A name that ends
// in "_" stands for all that start with it.
func withVariables(names string) format {
	known := strings.Fields(names)
	allowed := func(name string) bool {
		return slices.ContainsFunc(known, func(k string) bool {
			if strings.HasSuffix(k, "_") {
				return strings.HasPrefix(name, k) && (isRequestDetail(name) || strs.HasAnyPrefix(name, "jwt_", "apikey_"))
			}
			return k == name
		})
	}
	const want = `text in which every " is escaped, and every variable is written as ${name} and is one that the controller allows there`
	return format{want: want, valid: func(s string) bool {
		rest := variable().ReplaceAllStringFunc(s, func(use string) string {
			if allowed(use[2 : len(use)-1]) {
				return ""
			}
			return use
		})
		return escaped.valid(s) && !strings.Contains(rest, "$")
	}}.plusIf("${jwt_")
}
