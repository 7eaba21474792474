package container

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// usedNames gives the variables that some file of the config asks for.
func (r *reading) usedNames() map[string]bool {
	if r.used == nil {
		r.used = map[string]bool{}
		for _, at := range r.sources {
			for _, u := range at.node.uses {
				r.used[u.name] = true
			}
		}
	}
	return r.used
}

func (r *reading) unsetFix(u use) string {
	if r.fixes[u.name] == "" {
		r.fixes[u.name] = adviseOnUnset(u, r.usedNames())
	}
	return r.fixes[u.name]
}

func adviseOnUnset(u use, used map[string]bool) string {
	if v, ok := u.environment[u.name]; ok && !v.exported {
		return fmt.Sprintf("export %s, which is only a variable of the shell (%s)", u.name, v.pos)
	}
	if u.name == "NGINX_LOCAL_RESOLVERS" {
		return "set NGINX_ENTRYPOINT_LOCAL_RESOLVERS=1, which makes the image's entrypoint set it from release 1.24 on"
	}
	if meant := nearMiss(u.name, u.environment, used); meant != "" {
		return fmt.Sprintf("set %s, or write ${%s}, which is set (%s) and which the config does not use", u.name, meant, u.environment[meant].pos)
	}
	return fmt.Sprintf("set %s in the container's environment", u.name)
}

// nearMiss gives the unused variable that is spelt most like a name, or that starts or ends with the same word.
func nearMiss(name string, environment map[string]variable, used map[string]bool) string {
	const longest = 100 // The distance takes the product of the lengths.
	best, least := "", len(name)+longest
	words := strings.Split(strings.ToUpper(name), "_")
	for _, other := range slices.Sorted(maps.Keys(environment)) {
		if used[other] || len(other) > longest || len(name) > longest {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToUpper(name), strings.ToUpper(other))
		others := strings.Split(strings.ToUpper(other), "_")
		if distance < least && (distance <= len(name)/4 || others[0] == words[0] || others[len(others)-1] == words[len(words)-1]) {
			best, least = other, distance
		}
	}
	return best
}

// isAlike reports whether two names differ by a slip of the keyboard, or by what one adds at its start or end.
func isAlike(a, b string) bool {
	a, b = strings.ToUpper(a), strings.ToUpper(b)
	return levenshtein.ComputeDistance(a, b) <= len(a)/4 || strings.Contains(a, b) || strings.Contains(b, a)
}
