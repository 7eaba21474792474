// Package envsubst holds the rules about what happens between a container's start and nginx's: templates
// and their variables, start scripts, and the files that mounts bring and hide.
//
// The container package finds all of these while it follows the start. Those that keep nginx from starting
// are findings of the instance, and the rules here pass on the rest.
package envsubst

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
)

// Family holds the rules.
var Family = rule.Family{Name: "envsubst and containers", Rules: []*rule.Rule{
	unsetVariable, emptyVariable, substitutedVariable, unsupportedSubstitution, secretInConfig, unrenderedTemplate,
	failingStartCommand, daemonizedNginx, crlfScript, ignoredScript,
	mountHidesFile, mountTypeMismatch, absentInclude, unreadConfigFile,
}}

// faults gives the function of a rule that reports the container's faults of that id.
func faults(id string) func(*rule.Pass, *dialect.Instance) {
	return func(p *rule.Pass, in *dialect.Instance) {
		if in.Container == nil {
			return
		}
		for _, f := range in.Container.Faults {
			if f.Rule == id {
				p.Report(f.Pos, "%s", f.Message).As(f.Severity).Fix("%s", f.Fix)
			}
		}
	}
}
