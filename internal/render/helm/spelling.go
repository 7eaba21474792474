package helm

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
)

// identifier matches the keys of values that are names although they look like numbers.
var identifier = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(tag|version|release|revision|commit|sha|image)$`)
})

// judgeSpelling reports an unquoted value that reaches the output otherwise than it is written, where that matters.
func (e *execution) judgeSpelling(l landing, v *values.Value) {
	written, printed := v.Written(), v.Printed()
	if _, isText := v.Data.(string); isText || written == "" || strings.EqualFold(written, printed) || !strings.Contains(trace.Reveal(l.field.Value), printed) {
		return
	}
	severity, kind := spellingHarm(l, v), "number"
	if _, isBool := v.Data.(bool); isBool {
		kind = "boolean"
	}
	if severity == "" {
		return
	} else if v.Sensitive() || l.object.IsSecret() {
		e.reportOnce(RuleMangled, severity, v.At(), "quote it", "YAML reads %s as a %s, so %s gets it spelt otherwise", v.Path(), kind, l)
		return
	}
	where := l.String()
	if isDirective(l.Text) {
		where = strings.Fields(l.Text)[0] + " in " + where
	}
	e.reportOnce(RuleMangled, severity, v.At(), fmt.Sprintf("quote it: %q", written),
		"YAML reads %s: %s as a %s, so %s gets %s", v.Path(), written, kind, where, printed)
}

// spellingHarm gives the severity of a changed spelling, or nothing if it still means the same.
func spellingHarm(l landing, v *values.Value) finding.Severity {
	written, printed := v.Written(), v.Printed()
	number, isNumber := v.Data.(float64)
	decimal, err := strconv.ParseFloat(written, 64)
	switch {
	case isNumber && (identifier().MatchString(v.Key) || l.field.Key == "image"):
		return finding.Error
	case !l.field.Is(kube.String) && l.field.Key != "value", isQuantity(l.field.Key):
		return ""
	case !isNumber && isDirective(l.Text), isNumber && v.Sensitive() && l.object.IsSecret():
		return finding.Error
	case slices.Contains([]string{".json", ".yaml", ".yml", ".toml"}, path.Ext(l.field.Key)): // Its reader may take either.
		return ""
	case !isNumber:
		return finding.Warning
	case strings.Contains(printed, "e+") && !strings.ContainsAny(written, ".eE"), err == nil && decimal != number: // An exponent, or octal.
		return finding.Error
	case strings.HasPrefix(written, "0") && !strings.Contains(written, "."), strings.Contains(printed, "e"):
		return finding.Warning
	}
	return ""
}

func isQuantity(key string) bool {
	return slices.Contains([]string{"cpu", "memory", "storage", "ephemeral-storage", "sizeLimit"}, key)
}
