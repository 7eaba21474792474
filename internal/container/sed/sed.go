// Package sed applies the simple scripts of sed that entrypoints and Dockerfiles use on config files.
//
// It knows the commands s, d, a, i and c, each with at most one address, as GNU sed and BusyBox read them.
// Parse refuses all else, so that a caller never takes a guess for the result.
package sed

import (
	"regexp"
	"slices"
	"strings"
)

// A Script is a list of commands.
type Script struct{ commands []command }

type command struct {
	// address, line and last select the lines. With none of them, all are.
	address *regexp.Regexp
	line    int
	last    bool
	verb    byte
	// pattern and global are those of "s". text is its replacement as a template of the regexp package, or
	// what "a", "i" and "c" add.
	pattern *regexp.Regexp
	global  bool
	text    string
	// looksFor holds the regular expressions as written.
	looksFor string
}

// A Result is what a script makes of a text.
type Result struct {
	Lines []Line
	// Changed says that the text is not as it was, and Missed that some command found nothing to do.
	Changed, Missed bool
}

// A Line is one of the output, with its line end. A replacement may have put several in it.
type Line struct {
	Text string
	// Number is that of the line of the input which it is or, if it is Added, stands beside.
	Number         int
	Changed, Added bool
}

// Len gives the number of commands.
func (s *Script) Len() int { return len(s.commands) }

// CountsLines reports whether a command selects a line by its number.
func (s *Script) CountsLines() bool {
	return slices.ContainsFunc(s.commands, func(c command) bool { return c.line > 0 })
}

// Looks reports whether a regular expression of the script is written with the text in it.
func (s *Script) Looks(text string) bool {
	return slices.ContainsFunc(s.commands, func(c command) bool { return strings.Contains(c.looksFor, text) })
}

// Apply runs the script. It reports false if the output would be longer than limit.
func (s *Script) Apply(text string, limit int) (Result, bool) {
	r := run{Script: s, acted: make([]bool, len(s.commands)), room: limit}
	number, rest := 0, len(text)
	for line := range strings.Lines(text) {
		number, rest = number+1, rest-len(line)
		if r.line(line, number, rest == 0); r.room < 0 {
			return Result{}, false
		}
	}
	return Result{Lines: r.out, Changed: slices.Contains(r.acted, true), Missed: slices.Contains(r.acted, false)}, true
}

type run struct {
	*Script
	out   []Line
	acted []bool
	room  int
}

func (r *run) emit(line Line) {
	r.room -= len(line.Text)
	r.out = append(r.out, line)
}

func (r *run) line(original string, number int, last bool) {
	space, ended := strings.CutSuffix(original, "\n")
	var appended []Line
	deleted := false
	for i := 0; i < len(r.commands) && !deleted && r.room >= 0; i++ {
		c := r.commands[i]
		if !c.selects(space, number, last) {
			continue
		}
		r.acted[i] = true
		added := Line{Text: c.text + "\n", Number: number, Added: true}
		switch c.verb {
		case 's':
			space = r.substitute(c, space)
		case 'a':
			appended = append(appended, added)
		case 'i', 'c':
			r.emit(added)
		}
		deleted = c.verb == 'd' || c.verb == 'c'
	}
	if ended || len(appended) > 0 {
		space += "\n"
	}
	if !deleted {
		r.emit(Line{Text: space, Number: number, Changed: space != original})
	}
	for _, line := range appended {
		r.emit(line)
	}
}

func (c command) selects(space string, number int, last bool) bool {
	return (c.address == nil || c.address.MatchString(space)) && (c.line == 0 || c.line == number) && (!c.last || last) &&
		(c.pattern == nil || c.pattern.MatchString(space))
}

func (r *run) substitute(c command, space string) string {
	count := 1
	if c.global {
		count = -1
	}
	var out []byte
	done := 0
	for _, match := range c.pattern.FindAllStringSubmatchIndex(space, count) {
		out = c.pattern.ExpandString(append(out, space[done:match[0]]...), c.text, space, match)
		if done = match[1]; len(out) > r.room {
			r.room = -1
			return ""
		}
	}
	return string(out) + space[done:]
}
