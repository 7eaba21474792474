package container

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/expand"
)

// A listing is what env prints, or what filters have made of that. It is never whole, since the runtime adds
// variables, so it stays unknown to all but envsubst, for which scripts use it to mean "those that are set".
type listing struct{ text string }

// everySet is a variable that every container has. A listing that has lost it has been filtered.
const everySet = "PATH"

// environment lists the exported variables, with the values that are plain.
func (c *call) environment(withValues bool) *listing {
	var out strings.Builder
	vars := maps.Clone(c.vars)
	vars[everySet] = variable{exported: true}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		switch v := vars[name]; {
		case !v.exported:
		case !withValues:
			out.WriteString(name + "\n")
		case v.secret || v.unknown() != nil:
			out.WriteString(name + "=\n")
		default:
			out.WriteString(name + "=" + v.text + "\n")
		}
	}
	return &listing{out.String()}
}

// listed gives the unknown content that holds a listing.
func (c *call) listed(text string) content {
	why := unfollowed(c.pos, "what %s prints is not followed", c.args[0].text)
	if c.m.work += len(text) / bytesPerStep; len(text) <= maxScript && c.inDoubt() == nil {
		why.listing = &listing{text}
	}
	return unknownContent(why)
}

// listing gives the listing that a word holds, with the rest of the word around it, or nil.
func (v value) listing() *listing {
	why := v.unknown()
	if why == nil || why.listing == nil || strings.Count(v.text, commandOutput) != 1 ||
		slices.ContainsFunc(v.uses, func(u use) bool { return u.value.doubt != nil && u.value.doubt != why }) {
		return nil
	}
	return &listing{strings.Replace(v.text, commandOutput, strings.TrimRight(why.listing.text, "\n"), 1)}
}

// listProgram follows a program that makes or filters a listing, and reports whether this is one.
func (c *call) listProgram(name string) bool {
	args := texts(c.args[1:])
	var from *listing
	if why := c.input().doubt; why != nil {
		from = why.listing
	}
	text, ok := "", false
	switch line := strings.Join(args, " "); {
	case c.io.out == nil:
	case name == "printf" && len(args) == 2 && c.args[1].unknown() == nil:
		if from = c.args[2].listing(); from != nil {
			text, ok = formatEach(args[0], strings.Fields(from.text))
		}
	case joined(c.args).unknown() != nil:
	case among(name, "env printenv") && line == "", name == "compgen" && line == "-e":
		from = c.environment(name != "compgen")
		text, ok = from.text, true
	case name == "awk" && strings.Contains(line, "ENVIRON"):
		from = c.environment(false)
		text, ok = awkNames(line, from.text)
	case from != nil:
		text, ok = filterListing(name, args, from.text)
	}
	if ok {
		c.print(c.listed(text))
	}
	return ok
}

// filterListing follows the usual uses of some filters. The order of lines means nothing to envsubst.
func filterListing(name string, args []string, text string) (string, bool) {
	switch options := strings.Join(args, ""); {
	case among(name, "sort uniq") && (options == "" || options == "-u"):
		return text, true
	case name == "xargs" && options == "":
		return strings.Join(strings.Fields(text), " ") + "\n", true
	case name == "tr" && len(args) == 2 && args[0] == `\n` && len(args[1]) == 1:
		return strings.ReplaceAll(text, "\n", args[1]), true
	case name == "cut" && among(options, "-d=-f1 -f1-d="):
		return formatEach(`%s\n`, namesIn(text))
	case name == "awk" && strings.HasPrefix(options, "-F={"):
		return awkPrint(strings.TrimPrefix(options, "-F="), "$1", namesIn(text))
	case name == "grep" && len(args) > 0:
		return grep(strings.Join(args[:len(args)-1], ""), args[len(args)-1], text)
	}
	return "", false
}

func namesIn(text string) (names []string) {
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		names = append(names, name)
	}
	return names
}

func formatEach(format string, words []string) (string, bool) {
	var out strings.Builder
	for _, word := range words {
		text, taken, err := expand.Format(&expand.Config{}, format, []string{word})
		if out.WriteString(text); err != nil || taken != 1 || out.Len() > maxScript {
			return "", false
		}
	}
	return out.String(), true
}

// grep follows an extended pattern, or a basic one that means the same.
func grep(options, pattern, text string) (string, bool) {
	re, err := regexp.CompilePOSIX(pattern)
	if err != nil || strings.Trim(options, "-Ev") != "" || !strings.Contains(options, "E") && strings.ContainsAny(pattern, `\(){}|+?`) {
		return "", false
	}
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return re.MatchString(strings.TrimSuffix(line, "\n")) == strings.Contains(options, "v")
	}), ""), true
}

var (
	awkLoop = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(?:BEGIN|END)\s*\{\s*for\s*\((\w+) in ENVIRON\)(.*)\}\s*$`)
	})
	// awkFilter is the statement of the official image's script, which is often copied.
	awkFilter = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\s{]*print \( ?name ~ /([^/]*)/ ?\) \? name : ""[\s}]*$`)
	})
	// awkStatement prints one variable, with a format or between two texts.
	awkStatement = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\s{]*print(f?)[\s(]*(?:"([^"]*)")?\s*(,?)\s*(\$1|\w+)\s*(?:"([^"%]*)")?[\s);}]*$`)
	})
)

// awkNames follows a program that loops over the names of the environment.
func awkNames(program, names string) (string, bool) {
	loop := awkLoop().FindStringSubmatch(program)
	if loop == nil {
		return "", false
	}
	if filter := awkFilter().FindStringSubmatch(loop[2]); filter != nil {
		return grep("-E", filter[1], names)
	}
	return awkPrint(loop[2], loop[1], namesIn(names))
}

func awkPrint(statement, variable string, names []string) (string, bool) {
	m := awkStatement().FindStringSubmatch(statement)
	if m == nil || m[4] != variable {
		return "", false
	}
	formatted, before, comma, after := m[1] != "", strings.ReplaceAll(m[2], `\$`, "$"), m[3] != "", m[5]
	switch {
	case formatted && comma && after == "":
		return formatEach(before, names)
	case comma || strings.Contains(before, "%"):
		return "", false
	case formatted:
		return formatEach(before+"%s"+after, names)
	}
	return formatEach(before+"%s"+after+`\n`, names)
}

// fillListed fills the variables of a listing, as the official entrypoint does those that are set. Whether a
// filter lets through one that only an unseen source sets is not known.
func (c *call) fillListed(list *listing, why *doubt) filler {
	names := listedNames(list.text)
	return func(u *use) bool {
		u.tool = entrypoint
		c.meet(u)
		if _, seen := c.vars[u.name]; u.set && !seen {
			if !names[everySet] {
				u.value.doubt = why
			}
			return true
		}
		if names[u.name] != u.set {
			u.tool = listedEnvsubst
		}
		return names[u.name]
	}
}
