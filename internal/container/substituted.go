package container

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// isSubstituted reports whether a tool has replaced what was meant for nginx.
func isSubstituted(u use) bool {
	braced := strings.HasPrefix(u.written, "${")
	switch {
	case u.left || !isNginxVariable(u.name) || u.value.secret:
		return false
	case !u.set:
		return isBuiltIn(u.name) || !braced && u.tool != listedEnvsubst
	}
	return !braced && isBuiltIn(u.name) && u.tool != listedEnvsubst && u.tool != theShell && takesVariables(u.directive)
}

// reportSubstituted reports, once for each command, the variables of nginx that it replaces.
func (r *reading) reportSubstituted(uses []use) {
	groups := map[source.Pos][]use{}
	for _, u := range uses {
		if !isSubstituted(u) {
			continue
		}
		key := u.by
		if u.set {
			key = u.value.pos
		} else if u.tool == theShell {
			key = source.Pos{}
		}
		groups[key] = append(groups[key], u)
	}
	for _, key := range slices.SortedFunc(maps.Keys(groups), source.Pos.Compare) {
		list := &r.faults
		for _, u := range groups[key] {
			if _, refused := r.refusalAt(u.at); refused {
				list, r.explained[u.at.WholeLine()] = &r.findings, true
			}
		}
		*list = append(*list, substitutedFinding(groups[key]))
	}
}

func substitutedFinding(group []use) finding.Finding {
	const maxNames = 8
	var names []string
	for _, u := range group {
		if len(names) < maxNames && !slices.Contains(names, "$"+u.name) {
			names = append(names, "$"+u.name)
		}
	}
	first, list := group[0], strings.Join(names, ", ")
	var f finding.Finding
	switch {
	case first.set:
		f = newError(RuleSubstituted, first.at, "%s is a variable of nginx, but the environment has one of that name (%s), so envsubst replaces it", list, first.value.pos)
		f.Fix = "rename the environment's variable, in capitals"
	case first.tool == theShell:
		f = newError(RuleSubstituted, first.at, "the shell replaces nginx's own %s by nothing before nginx reads the config", list)
		f.Fix = fmt.Sprintf(`write \%s, or put the text in single quotes or after <<'EOF'`, names[0])
	default:
		f = newError(RuleSubstituted, cmp.Or(first.by, first.at), "envsubst replaces nginx's own %s by nothing, first at %s", list, first.at)
		f.Fix = "give envsubst only the variables to fill, in single quotes: envsubst '${NAME} ${OTHER}'"
	}
	return f
}
