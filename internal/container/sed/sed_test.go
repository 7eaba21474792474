package sed

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

const config = "user  nginx;\r\nhttp {\n    listen       80; # a+b (c) {1} a|b\n\troot /var/run/$host;\n}"

// scripts start with "E" where they are extended.
var scripts = []string{
	`s/listen\s*80;/listen 8080;/`, `s@\(/var\)\{0,1\}/run@/tmp@`, `s|/var/run|&/\&$1|`, `s/\r$//`, `s/N/x/Ig`,
	`s/a+b (c) {1} a|b/plain/`, `s/a\|r/_/g`, `s/$host/$uri/`, `s/^[[:space:]]*\([^ ;]*\) /\1\n/`, `s/[]{}\t]/./g`, `s/x*/-/g`, `s/\//|/`,
	`/user/d; s/http/stream/`, `2d`, `$d`, `/^http {/a \    gzip on;\n    etag off;`, `/root/i\` + "\n" + `index a;`, `\,/var,c root /srv;`, `$a include a;`,
	`/listen/s/80/81/`, `Es/(listen\s+)[0-9]{1,5}(.*);/\19000\2;/g`, `Es/l|li|lis/_/`, `Es/\(c\)|\{1\}//g`,
}

func TestScriptsAgreeWithSed(t *testing.T) {
	program := nginxtest.Program(t, "sed")
	if exec.CommandContext(t.Context(), program, "--version").Run() != nil {
		t.Skip("this sed is not GNU's")
	}
	for _, text := range scripts {
		text, extended := strings.CutPrefix(text, "E")
		cmd := exec.CommandContext(t.Context(), program, "-e", text)
		if cmd.Stdin = strings.NewReader(config); extended {
			cmd.Args = append([]string{program, "-E"}, cmd.Args[1:]...)
		}
		want, err := cmd.Output()
		script, parseErr := Parse(text, extended)
		if err := errors.Join(err, parseErr); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		result, _ := script.Apply(config, 1<<10)
		var got strings.Builder
		for _, line := range result.Lines {
			got.WriteString(line.Text)
		}
		if got.String() != string(want) || result.Missed {
			t.Errorf("%s\ngot  %q\nwant %q", text, got.String(), want)
		}
	}
}

func TestOtherScriptsAreRefused(t *testing.T) {
	for _, text := range []string{`/a/,/b/d`, `/a/{d}`, `/a/!d`, `s/a/b/2`, `s/a/b/w f`, `s/a/b/e`, `s/\(a\)\1//`, `s/a/\U&/`, `s/a/\1/`, `s//a/`, `s/a/b`, `y/a/b/`, `r f`, `s/\<a//`} {
		if _, err := Parse(text, false); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range scripts {
		text, extended := strings.CutPrefix(text, "E")
		f.Add(text, extended)
	}
	f.Fuzz(func(t *testing.T, text string, extended bool) {
		const limit = 1 << 12
		script, err := Parse(text, extended)
		if err != nil {
			return
		}
		result, _ := script.Apply(config, limit)
		size := 0
		for _, line := range result.Lines {
			size += len(line.Text)
		}
		if size > limit {
			t.Errorf("got %d bytes", size)
		}
	})
}
