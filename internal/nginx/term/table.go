package term

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// NoArm is the arm of a string that no entry of a table matches.
const NoArm = -1

// A Match is the way in which an entry matches.
type Match uint8

// The ways to match.
const (
	Exact Match = iota
	Suffix
	Prefix
	Range // fixed-width text from Text to High
	Regex
)

// An Entry sends the strings that it matches to an arm. Entries may share an arm.
type Entry struct {
	Match      Match
	Text, High string
	Regex      *pcre.Regexp
	Arm        int
}

// A Table sorts strings into arms. It is of one of three sorts:
//   - names: an exact entry wins, then the longest suffix, then the longest prefix; of equal entries the first;
//   - ranges, which are sorted and disjoint;
//   - regexes, of which the first that matches wins.
type Table struct {
	Entries []Entry

	names   map[name]int
	lengths [Prefix + 1][]int // of the suffixes and prefixes, longest first
	keyOnce sync.Once
	key     string
}

type name struct {
	match Match
	text  string
}

// NewTable makes a table of entries that are all of one sort.
func NewTable(entries ...Entry) *Table {
	t := &Table{Entries: entries}
	if t.Sort() != Exact {
		return t
	}
	t.names = make(map[name]int, len(entries))
	for i, e := range slices.Backward(entries) {
		t.names[name{e.Match, e.Text}] = i
		if e.Match != Exact {
			t.lengths[e.Match] = append(t.lengths[e.Match], len(e.Text))
		}
	}
	for m, lengths := range t.lengths {
		slices.SortFunc(lengths, func(a, b int) int { return b - a })
		t.lengths[m] = slices.Compact(lengths)
	}
	return t
}

// OneOf makes a table whose one arm holds the given strings.
func OneOf(texts ...string) *Table {
	entries := make([]Entry, len(texts))
	for i, s := range texts {
		entries[i].Text = s
	}
	return NewTable(entries...)
}

// StartsWith makes a table whose one arm holds the strings with a prefix.
func StartsWith(prefix string) *Table { return NewTable(Entry{Match: Prefix, Text: prefix}) }

// Matching makes a table whose one arm holds what re matches.
func Matching(re *pcre.Regexp) *Table { return NewTable(Entry{Match: Regex, Regex: re}) }

// MustRegex compiles a pattern that is part of this program.
func MustRegex(pattern string) *pcre.Regexp {
	re, err := pcre.Compile(pattern, false)
	if err != nil {
		panic(err)
	}
	return re
}

// Pattern is [Matching] for a pattern that is part of this program.
func Pattern(pattern string) *Table { return Matching(MustRegex(pattern)) }

// Sort gives Exact for a table of names, Range or Regex.
func (t *Table) Sort() Match {
	if len(t.Entries) == 0 || t.Entries[0].Match <= Prefix {
		return Exact
	}
	return t.Entries[0].Match
}

// Find gives the index of the entry that takes s, or -1. With an error, which only a regex can
// give, the index is that of the regex.
func (t *Table) Find(s string) (int, error) {
	switch t.Sort() {
	case Regex:
		for i, e := range t.Entries {
			if m, err := e.Regex.Match(s); m != nil || err != nil {
				return i, err
			}
		}
		return -1, nil
	case Range:
		i, _ := slices.BinarySearchFunc(t.Entries, s, func(e Entry, s string) int { return cmp.Compare(e.High, s) })
		if i < len(t.Entries) && t.Entries[i].Text <= s && len(s) == len(t.Entries[i].Text) {
			return i, nil
		}
		return -1, nil
	default:
		return t.findName(s), nil
	}
}

func (t *Table) findName(s string) int {
	if i, ok := t.names[name{Exact, s}]; ok {
		return i
	}
	if i := t.Longest(Suffix, s, len(s)); i >= 0 {
		return i
	}
	return t.Longest(Prefix, s, len(s))
}

// Longest gives the index of the longest suffix or prefix entry of at most limit bytes that s has, or -1.
func (t *Table) Longest(m Match, s string, limit int) int {
	for _, n := range t.lengths[m] {
		if n > limit {
			continue
		}
		part := s[:n]
		if m == Suffix {
			part = s[len(s)-n:]
		}
		if i, ok := t.names[name{m, part}]; ok {
			return i
		}
	}
	return -1
}

// Shadowed reports whether an earlier entry of a table of names is the same as entry i.
func (t *Table) Shadowed(i int) bool {
	return t.names[name{t.Entries[i].Match, t.Entries[i].Text}] != i
}

// Arm gives the arm of s, or [NoArm].
func (t *Table) Arm(s string) (int, error) {
	i, err := t.Find(s)
	if i < 0 || err != nil {
		return NoArm, err
	}
	return t.Entries[i].Arm, nil
}

// Has reports whether some entry is known to take s.
func (t *Table) Has(s string) bool {
	arm, _ := t.Arm(s)
	return arm != NoArm
}

// Key identifies the table: tables with equal keys give every string the same arm.
func (t *Table) Key() string {
	t.keyOnce.Do(func() {
		keys := make([]string, 0, 2*len(t.Entries))
		for _, e := range t.Entries {
			keys = append(keys, strconv.Itoa(e.Arm), e.Key())
		}
		t.key = makeKey("table", keys...)
	})
	return t.key
}

// Key identifies what the entry matches.
func (e Entry) Key() string {
	if e.Match == Regex {
		return "~" + e.Regex.Key()
	}
	return string('0'+rune(e.Match)) + e.Text + e.High
}
