package syntax

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

// referee gives a function that has real nginx read a main file and the file "part" next to it, and
// gives the first error. Every main file here ends in one, so nginx never gets to open anything.
func referee(t *testing.T) func(main, part string) string {
	nginx, dir := nginxtest.Binary(t), t.TempDir()
	return func(main, part string) string {
		for name, text := range map[string]string{"nginx.conf": main, "part": part} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		out, _ := exec.CommandContext(t.Context(), nginx, "-t", "-e", "stderr", "-p", dir, "-c", filepath.Join(dir, "nginx.conf")).CombinedOutput()
		_, message, found := strings.Cut(string(out), "[emerg]")
		if !found {
			t.Fatalf("nginx gave no error: %s", out)
		}
		return message
	}
}

func randomText(r *rand.Rand, pieces []string) string {
	var b strings.Builder
	for range 1 + r.IntN(10) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func TestNginxStopsAtTheLineOfTheFirstError(t *testing.T) {
	ask := referee(t)
	var texts []string
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		texts = append(texts, randomText(r, []string{"a", "b ", "a;", "\n", "\r\n", ";", `"`, "'", `\`, "#", "}", ")", "a${b}", `"c"`, "aa\x00"})+";\n")
	}
	for n := bufferSize - 4; n <= bufferSize; n++ {
		word := strings.Repeat("x", n)
		for _, form := range []string{"_;", "_ ;", "'_';", "'_' ;", "'_');", "#_\n;", ";#_", ";#_\n"} {
			texts = append(texts, "a\nb "+strings.Replace(form, "_", word, 1))
		}
	}
	place := regexp.MustCompile(`/part:(\d+)\n`)
	for _, text := range texts {
		// A types block takes any words, so only the tokeniser can refuse them.
		want := 0
		if m := place.FindStringSubmatch(ask("http { types { include part; } stop; }", text)); m != nil {
			want, _ = strconv.Atoi(m[1])
		}
		got := 0
		if _, findings := Parse("part", []byte(text)); len(findings) > 0 {
			got = findings[0].Line
		}
		if got != want {
			t.Errorf("%.60q of %d bytes: first error on line %d, but for nginx on line %d", text, len(text), got, want)
		}
	}
}

func TestNginxReadsAQuotedWordAsItWas(t *testing.T) {
	ask := referee(t)
	r := rand.New(rand.NewPCG(3, 4))
	for range 150 {
		word := randomText(r, []string{`\`, `\`, `"`, "'", "n", "t", "\n", "\r", "\t", " ", ";", "{", "}", "$", "#", ")", "é"})
		if got := ask(Quote(word)+";", ""); !strings.Contains(got, `unknown directive "`+word+`" in`) {
			t.Errorf("%q is printed as %s, of which nginx says %q", word, Quote(word), got)
		}
	}
}
