package docker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/source"
)

// restoreEaten reports the first of nginx's variables that Docker has replaced in a config, and puts them
// all back, so that the rest is checked as it was meant. fix takes the name of the variable.
func (l *loader) restoreEaten(text source.Text, fix string) string {
	names := slices.DeleteFunc(unknownNames(text.Data), func(name string) bool { return name != strings.ToLower(name) })
	own := slices.IndexFunc(names, func(name string) bool {
		_, ok := catalog.LookupVariable(name)
		return ok
	})
	if own < 0 {
		return text.Data
	}
	before, _, _ := strings.Cut(text.Data, unknownValue(names[own]))
	l.pending = append(l.pending, finding.Finding{
		Rule: RuleEarlyVariable, Severity: finding.Error, Pos: text.Locate(1+strings.Count(before, "\n"), 0), Fix: fmt.Sprintf(fix, names[own]),
		Message: fmt.Sprintf("Docker takes $%s for a variable of its own and replaces it by nothing, so nginx never sees it", names[own]),
	})
	parts := strings.Split(text.Data, mark)
	for i := 1; i < len(parts); i += 2 {
		if parts[i] == strings.ToLower(parts[i]) {
			parts[i] = "$" + parts[i]
		} else {
			parts[i] = unknownValue(parts[i])
		}
	}
	return strings.Join(parts, "")
}

// reportEarlyVariable reports a variable in a command that Compose has no value for, although the container has.
func (l *loader) reportEarlyVariable(service, word *kube.Node) {
	for _, name := range unknownNames(word.Value) {
		if own := service.Get("environment", name); own == nil || isUnknown(own.Value) {
			continue
		}
		l.pending = append(l.pending, finding.Finding{
			Rule: RuleEarlyVariable, Severity: finding.Error, Pos: word.Text().Locate(1, 0), Fix: "write $$" + name,
			Message: fmt.Sprintf("Compose replaces $%s in the command from the deploying shell or .env, not from the environment of %q, so it comes out empty", name, service.Key),
		})
		return
	}
}
