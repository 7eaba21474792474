package pcre

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/strset/pcre/pcretest"
)

// A trial is a pattern and subjects to put to both engines.
type trial struct {
	pattern  string
	caseless bool
	subjects []string
}

// A verdict is what pcre2test printed for a trial.
type verdict struct {
	refusal string
	matches [][]string // for each subject, the lines about it
}

func askPCRE2(t *testing.T, trials []trial) []verdict {
	t.Helper()
	path, err := exec.LookPath("pcre2test")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("pcre2test is not installed (Debian: pcre2-utils)")
	} else if err != nil {
		t.Fatal(err)
	}
	var input strings.Builder
	for _, tr := range trials {
		fmt.Fprintf(&input, "/%x/hex,allcaptures,aftertext,parens_nest_limit=%d", tr.pattern, maxNesting)
		// These optimisations are meant to change nothing, but in some releases they do.
		input.WriteString(",no_auto_possess,no_start_optimize,no_dotstar_anchor")
		if tr.caseless {
			input.WriteString(",caseless")
		}
		for _, subject := range tr.subjects {
			input.WriteString("\n    ")
			for _, b := range []byte(subject) {
				fmt.Fprintf(&input, `\x%02x`, b)
			}
			input.WriteString(`\=callout_none,ovector=100`)
		}
		input.WriteString("\n\n")
	}
	cmd := exec.CommandContext(t.Context(), path, "-q")
	cmd.Stdin = strings.NewReader(input.String())
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	verdicts := readVerdicts(string(output))
	if len(verdicts) != len(trials) {
		t.Fatalf("pcre2test answered %d of %d trials", len(verdicts), len(trials))
	}
	return verdicts
}

func readVerdicts(output string) []verdict {
	var verdicts []verdict
	for line := range strings.SplitSeq(output, "\n") {
		if strings.HasPrefix(line, "/") {
			verdicts = append(verdicts, verdict{})
			continue
		}
		switch v := &verdicts[len(verdicts)-1]; {
		case line == "":
		case strings.HasSuffix(line, "ovector=100"):
			v.matches = append(v.matches, nil)
		case len(v.matches) == 0:
			v.refusal += line
		default:
			v.matches[len(v.matches)-1] = append(v.matches[len(v.matches)-1], line)
		}
	}
	return verdicts
}

// report prints a match as pcre2test does.
func report(subject string, spans []int) []string {
	if spans == nil {
		return []string{"No match"}
	}
	printable := func(s string) string {
		var b strings.Builder
		for _, c := range []byte(s) {
			if c < ' ' || c > '~' {
				fmt.Fprintf(&b, `\x%02x`, c)
			} else {
				b.WriteByte(c)
			}
		}
		return b.String()
	}
	var lines []string
	for i := 0; i < len(spans); i += 2 {
		text := "<unset>"
		if spans[i] >= 0 {
			text = printable(subject[spans[i]:spans[i+1]])
		}
		lines = append(lines, fmt.Sprintf("%2d: %s", i/2, text))
	}
	return slices.Insert(lines, 1, " 0+ "+printable(subject[spans[1]:]))
}

// dependsOnRelease reports whether the pattern uses syntax on which releases of PCRE2 differ.
func dependsOnRelease(re *Regexp) bool { return strings.Contains(re.unsupported, "PCRE2 10.") }

func holdToPCRE2(t *testing.T, trials []trial) {
	t.Helper()
	var refused, compared, faults int
	for i, want := range askPCRE2(t, trials) {
		tr := trials[i]
		re, err := Compile(tr.pattern, tr.caseless)
		switch {
		case faults > 20:
			t.FailNow()
		case err == nil && dependsOnRelease(re):
			continue
		case (err != nil) != (want.refusal != ""):
			faults++
			t.Errorf("%.200q: we say %v, PCRE2 says %q", tr.pattern, err, want.refusal)
			continue
		case err != nil:
			refused++
			continue
		}
		for j, subject := range tr.subjects {
			spans, err := re.Match(subject)
			if errors.Is(err, ErrUnsupported) || strings.HasPrefix(want.matches[j][0], "Failed") {
				break
			}
			compared++
			if got := report(subject, spans); err != nil || !slices.Equal(got, want.matches[j]) {
				faults++
				t.Errorf("%q (caseless %t) on %q: got %q, %v; PCRE2 gives %q", tr.pattern, tr.caseless, subject, got, err, want.matches[j])
				break
			}
		}
	}
	t.Logf("%d patterns, %d refused by both, %d matches compared", len(trials), refused, compared)
}

func TestCapturesAgreeWithPCRE2(t *testing.T) {
	g := pcretest.New(1)
	trials := make([]trial, 10000)
	for i := range trials {
		g.References = i%3 == 0
		trials[i] = trial{pattern: g.Pattern(1 + i%3), caseless: i%7 == 0}
		for range 6 {
			trials[i].subjects = append(trials[i].subjects, g.Subject(7))
		}
	}
	holdToPCRE2(t, trials)
}

// fragments are joined at random, to reach the corners of the syntax.
var fragments = append(strings.Fields(`
	a b A z 0 1 8 - - _ , . : = ! < > ' ^ $ | * + ? { } ( ( ) ) ) ) [ [ ] ] ] [^ # & \ \\ \- \] \/ é
	{2} {1,} {1,2} {2,1} {70000} (?: (?> (?= (?! (?<= (?<! (?| (?# (? (?i) (?x) (?xx) (?-x) (?n) (?J) (?^) (?s-i: (?-
	(?<n> (?'n' (?P<m> (?<1> (?P=n) (?P>n) (?&m) (?R) (?1) (?-1) (?+1) (?( (?(1) (?(<n>) (?(n) (?(R) (?(DEFINE) (?(?=a) (?C1) (?C"a")
	(*F) (*ACCEPT) (*SKIP) (*MARK:a) (*:a) (*NOPE) (*pla: (*atomic: (*UTF8) (*LF) (*
	\Q \E \Q \E \d \D \w \s \S \h \H \v \V \R \N \X \C \b \B \A \Z \z \G \K \a \e \t \f \r \i \l \u \y
	\0 \1 \2 \8 \12 \101 \400 \x41 \x4 \x{41} \x{100} \o{101} \o \cA \c \g1 \g{1} \g{-1} \g{n} \g<1> \k<n> \k{m} \k'n'
	\pL \p{Ll} \P{N} \p{^L&} \p{Latin} \p{Xan} \p{Nonsense} [:alpha:] [:^lower:] [:punct:] [:nope:] [.a.] [[:<:]] [[:>:]] a-z Z-a
`), " ", "\n", "\t")

func TestSyntaxAgreesWithPCRE2(t *testing.T) {
	g := pcretest.New(2)
	trials := make([]trial, 40000)
	for i := range trials {
		tr := &trials[i]
		for range 1 + g.IntN(5) {
			tr.pattern += g.Pick(fragments...)
		}
		tr.pattern = fmt.Sprintf(g.Pick("%s", "%s", "[%s]", "(%s)", "(?<n>a)%s", "(?x)a%s"), tr.pattern)
		tr.caseless = i%4 == 0
		tr.subjects = []string{tr.pattern, "aaAb-z01 8_\t\n\x08\x01]é", "a" + g.Pick(fragments...) + g.Pick(fragments...)}
	}
	holdToPCRE2(t, trials)
}

func TestClassesAgreeWithPCRE2OnEveryByte(t *testing.T) {
	patterns := strings.Fields(`. \d \w \s \h \v \N \R \b. [^\W_] [Z-a] [\x80-\xff] \xe9 \pL \pN \pP \pS \pZ \pC \p{Lu} \p{L&}`)
	for name := range posixClasses {
		patterns = append(patterns, "[[:"+name+":]]", "[[:^"+name+":]]")
	}
	var subjects []string
	for b := range 256 {
		subjects = append(subjects, string([]byte{byte(b)}))
	}
	var trials []trial
	for _, pattern := range patterns {
		trials = append(trials, trial{pattern, false, subjects}, trial{pattern, true, subjects})
	}
	holdToPCRE2(t, trials)
}

func TestLimitsAgreeWithPCRE2(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("(", n) + strings.Repeat(")", n) }
	var trials []trial
	for _, pattern := range []string{
		nested(maxNesting), nested(maxNesting + 1), "(?<" + strings.Repeat("n", 129) + ">)",
		"a{65535}", "a{65536}", "(?<=a{65535})", "(?<=a{65535}b)",
		strings.Repeat("a", 32764), strings.Repeat("a", 32765), "(?:abc){5000}", "(?:abc){6000}", "(ab){0,3000}", "(ab){0,4000}",
		strings.Repeat("[a-z]", 1900), strings.Repeat("[a-z]", 2000), "((a{100}){100}){100}", "((((a){50}){50}){50})",
		strings.Repeat("robot|", 5000), strings.Repeat("robot|", 5100),
	} {
		trials = append(trials, trial{pattern: pattern})
	}
	holdToPCRE2(t, trials)
}
