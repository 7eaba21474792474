package validate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// checkValues holds each argument to the forms that the catalog gives it.
func (c *checker) checkValues(u use) {
	for i, a := range u.Args {
		forms := u.spec.Values(i, len(u.Args))
		if len(forms) == 0 {
			continue
		}
		mark := len(c.findings)
		switch v, rest, ok := u.spec.Match(u.Args, i); {
		case !ok || isLastResort(v, rest, forms):
			c.invalidValue(u, a, forms)
			if isPlusParameter(u.Name, a) {
				c.findings[mark].Message = fmt.Sprintf("%s in %q is only in NGINX Plus", quote(a), u.Name)
				c.holdForPlus(mark)
			} else if u.Name == "server_tokens" { // NGINX Plus takes any text.
				c.holdForPlus(mark)
			}
		case !c.version.AtLeast(v.Since):
			c.tooNew(u.Directive, fmt.Sprintf("%s in %q", quote(a), u.Name), v.Since)
			if u.Name == "server" {
				c.holdForPlus(mark)
			}
		case v.Kind == catalog.Template:
			c.templateArgument(u, rest)
		case v.Kind == catalog.Target:
			c.target(u, a)
		}
	}
}

// isLastResort reports whether an argument fell through to the catch-all form although it was meant
// as another: a constant where only a number or variables will do, or a parameter with a bad value.
func isLastResort(v catalog.Value, rest string, forms []catalog.Value) bool {
	if v.Word != "" || len(forms) == 1 {
		return false
	}
	switch v.Kind {
	case catalog.Template:
		return !strings.Contains(rest, "$")
	case catalog.Text:
		return len(meantAs(rest, forms)) > 0
	}
	return false
}

// meantAs gives the forms that have the key of a "key=value" argument.
func meantAs(a string, forms []catalog.Value) []catalog.Value {
	key, _, ok := strings.Cut(a, "=")
	if !ok {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(forms), func(v catalog.Value) bool { return !strings.HasPrefix(v.Word, key+"=") })
}

func (c *checker) invalidValue(u use, a string, forms []catalog.Value) {
	if meant := meantAs(a, forms); len(meant) > 0 {
		forms = meant
	}
	var wanted, keywords []string
	for _, v := range forms {
		if c.version.AtLeast(v.Since) {
			wanted = append(wanted, describeValue(v, len(forms) > 3))
		}
		if v.Kind == catalog.Keyword {
			keywords = append(keywords, v.Word)
		}
	}
	if len(wanted) == 0 {
		wanted = []string{"left out"}
	}
	f := c.fail(u.Directive, ruleArguments, "invalid value %s in %q: it must be %s", quote(a), u.Name, oneOf(wanted))
	if word, ok := closest(a, slices.Values(keywords)); ok {
		f.Fix = fmt.Sprintf("write %q", word)
	}
}

var kindNames = map[catalog.Kind]struct{ short, long string }{
	catalog.Template: {"$VARIABLE", "a text with variables"},
	catalog.Number:   {"NUMBER", "a whole number"},
	catalog.Size:     {"SIZE", "a size such as 512, 8k or 1m"},
	catalog.Offset:   {"SIZE", "a size such as 512, 8k, 1m or 2g"},
	catalog.Msec:     {"TIME", "a time such as 500ms, 30s or 1h30m"},
	catalog.Sec:      {"TIME", "a time in whole seconds such as 30s, 1h30m or 7d"},
}

func describeValue(v catalog.Value, brief bool) string {
	names, typed := kindNames[v.Kind]
	switch {
	case v.Kind == catalog.Keyword:
		return fmt.Sprintf("%q", v.Word)
	case !typed:
		return v.Word + "..."
	case brief:
		return v.Word + names.short
	}
	text := names.long
	if v.Word != "" {
		text = fmt.Sprintf("%q and %s", v.Word, text)
	}
	switch {
	case v.Max < math.MaxInt64:
		text += fmt.Sprintf(", from %s to %s", v.Kind.Format(v.Min), v.Kind.Format(v.Max))
	case v.Min > 0:
		text += ", at least " + v.Kind.Format(v.Min)
	}
	return text
}

// oneOf gives "a, b or c".
func oneOf(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// isPlusParameter reports whether NGINX Plus takes an argument that open source nginx refuses.
func isPlusParameter(directive, a string) bool {
	key, _, _ := strings.Cut(a, "=")
	switch directive {
	case "server":
		return key == "slow_start"
	case "random":
		return key == "least_time"
	case "limit_req_zone":
		return key == "sync"
	}
	return strings.HasSuffix(directive, "_cache_path") && strings.HasPrefix(key, "purger")
}

// invalid reports a bad argument.
func (c *checker) invalid(u use, a, why string) {
	c.fail(u.Directive, ruleArguments, "invalid value %s in %q: %s", quote(a), u.Name, why)
}

// require reports a parameter that u must have, and gives its value.
func (c *checker) require(u use, first int, key string) (string, bool) {
	value, ok := u.param(first, key)
	if !ok {
		c.fail(u.Directive, ruleArguments, "%q must have a %q parameter", u.Name, key)
	}
	return value, ok
}

func number(s string) (int64, bool) { return catalog.Number.Parse(s) }
