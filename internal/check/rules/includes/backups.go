package includes

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var backupIncluded = &rule.Rule{
	ID:       "backup-included",
	Severity: finding.Error,
	Doc: `A glob includes a backup or a disabled file, so its old settings are live.

Files are read in the order of their names. It is an error where the copy comes before the original, and
so takes its server names.

Remove the file, or narrow the glob to "*.conf" and give the file another ending.`,
	Bad: `-- nginx.conf --
events {}
http { include conf.d/*.conf; }
-- conf.d/shop.conf --
server { server_name shop.example; root /srv/v2; }
-- conf.d/shop.bak.conf --
server { server_name shop.example; root /srv/v1; }`,
	Good: `-- nginx.conf --
events {}
http { include conf.d/*.conf; }
-- conf.d/shop.conf --
server { server_name shop.example; root /srv/v2; }
-- conf.d/shop.conf.bak --
server { server_name shop.example; root /srv/v1; }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		reported := map[string]bool{}
		for _, include := range in.Config.Includes {
			for i, name := range include.Files {
				mark := backupMark(path.Base(name))
				// In sites-available, only a link makes a file live.
				if mark == "" || !isGlob(include) || reported[name] || isAssumed(in) && path.Base(path.Dir(name)) == "sites-available" {
					continue
				}
				reported[name] = true
				reportBackup(pass, in, include, i, mark)
			}
		}
	},
}

func reportBackup(pass *rule.Pass, in *dialect.Instance, include syntax.Include, index int, mark string) {
	name := include.Files[index]
	stem := stemOf(name)
	original := slices.IndexFunc(include.Files, func(other string) bool { return backupMark(path.Base(other)) == "" && stemOf(other) == stem })
	if original < 0 && !strings.HasSuffix(strings.ToLower(name), mark) || original < 0 && !strings.ContainsAny(path.Base(name), ".~") {
		return // It may be the site of a backup service, or of an old host.
	}
	reader := syntax.NewReader(in.Config.Files.FS)
	names := namesOfFile(reader, name)
	shared := original >= 0 && slices.ContainsFunc(namesOfFile(reader, include.Files[original]), func(host string) bool { return slices.Contains(names, host) })
	if original >= 0 && names != nil && !shared && !strings.HasSuffix(strings.ToLower(name), mark) {
		return // It is a site of its own, such as old.shop.example.
	}
	effect := "so what it holds is live"
	if shared && index < original {
		effect = fmt.Sprintf("and is read before %s, so its servers are the ones that answer for %s", path.Base(include.Files[original]), names[0])
	}
	r := pass.Report(in.Config.Files.Origin(name, 1), `%s looks like a backup or a disabled file, but matches "include %s" at %s, %s`, path.Base(name), include.Path, include.At, effect).
		Fix("remove it, or narrow the pattern")
	if !shared || index > original {
		r.As(finding.Warning)
	}
}

func namesOfFile(reader *syntax.Reader, name string) (names []string) {
	if file, err := reader.File(name); err == nil {
		for _, server := range serversOf(file.Directives) {
			names = append(names, serverNames(server)...)
		}
	}
	return names
}

// backupWords are what people, editors and package managers add to the name of a copy.
var backupWords = []string{
	"bak", "bk", "bkp", "backup", "old", "orig", "original", "save", "saved", "copy", "prev", "previous", "tmp", "swp", "rej",
	"disabled", "disable", "off", "dpkg", "ucf", "rpmsave", "rpmnew", "rpmorig", "pacnew", "pacsave",
}

// backupMark gives the part of a file's name that marks it as a backup, or "". After ".conf", that is all the rest.
func backupMark(base string) string {
	base = strings.ToLower(base)
	if strings.HasSuffix(base, "~") {
		return "~"
	}
	words := wordsOf(base)
	i := slices.IndexFunc(words, isBackupWord)
	if _, rest, found := strings.Cut(base, ".conf"); found && slices.ContainsFunc(wordsOf(rest), isBackupWord) {
		return rest
	}
	if i < 0 {
		return ""
	}
	return words[i]
}

func isBackupWord(word string) bool {
	const shortestDate = len("251231")
	return slices.Contains(backupWords, strings.TrimRight(word, "0123456789")) || len(word) >= shortestDate && strings.Trim(word, "0123456789") == ""
}

// stemOf gives what the name of a file shares with those of its backups.
func stemOf(name string) string {
	words := wordsOf(path.Base(name))
	if i := slices.IndexFunc(words, isBackupWord); i > 0 {
		words = words[:i]
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "conf" || isBackupWord(word) })
	return path.Join(path.Dir(name), strings.Join(words, " "))
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
