package check

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/target"
)

// secretLine matches a line that holds a password's hash, starts a private key, or is part of one.
var secretLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*[^\s:#]+:(\$(apr1|[0-9a-z]{1,2})\$|\{[A-Z]+\})|-----BEGIN [A-Z ]*PRIVATE KEY|^\s*[A-Za-z0-9+/]{40,}=*\s*$`)
})

// secretDocument matches the line that makes a YAML document one with secret values.
var secretDocument = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`["']?kind["']?\s*:\s*["']?Secret\b|^\s*(secretGenerator|stringData)\s*:|path["']?\s*:\s*["']?/(data|stringData)\b`)
})

// isOfSecrets recognises the rules whose findings are at a secret value.
func isOfSecrets(rule string) bool {
	return strings.HasPrefix(rule, "plaintext-") || rule == "secret-encoding" || rule == "key-mismatch"
}

// secretPlaces are the parts of the source that no excerpt shows, whatever they hold.
type secretPlaces struct {
	// files are those that a config uses as passwords or keys.
	files map[string]bool
	// values are those that may hold the values of a chart.
	values map[string]bool
	// included are those that a tree of nginx files reads as config.
	included map[string]bool
	// lines are those that fill a Secret or a credential, by file.
	lines map[string]map[int]bool
}

func findSecretPlaces(targets []*target.Target) *secretPlaces {
	s := &secretPlaces{files: map[string]bool{}, values: map[string]bool{}, included: map[string]bool{}, lines: map[string]map[int]bool{}}
	for _, t := range targets {
		for _, in := range t.Instances {
			if t.Kind == target.Nginx {
				s.noteFiles(in.Config.Files, in.Config.Directives)
				for _, name := range in.Config.Sources {
					s.included[name] = true
				}
			}
		}
		for _, name := range t.Values {
			s.values[name] = true
		}
		for _, secret := range t.Objects.OfKind("Secret") {
			s.noteValues(secret)
		}
	}
	return s
}

func (s *secretPlaces) noteFiles(files syntax.Files, directives []*syntax.Directive) {
	for _, d := range directives {
		if len(d.Args) == 1 && namesSecret(d.Name) {
			if file, ok := files.Resolve(d.Args[0]); ok {
				s.files[file] = true
			}
		}
		s.noteFiles(files, d.Block)
	}
}

func (s *secretPlaces) noteValues(secret *kube.Object) {
	for _, entry := range secret.Entries() {
		s.noteLine(entry.Node.Pos)
		for line := range strings.Count(strings.TrimSuffix(entry.Text.Data, "\n"), "\n") + 1 {
			s.noteLine(entry.Text.Locate(line+1, 0))
		}
	}
}

func (s *secretPlaces) noteLine(at source.Pos) {
	if s.lines[at.File] == nil {
		s.lines[at.File] = map[int]bool{}
	}
	s.lines[at.File][at.Line] = true
}

// hiddenLines adds each YAML document that holds a Secret. It goes by the text, since a document that
// does not parse gives no object.
func (s *secretPlaces) hiddenLines(name string, lines []string) map[int]bool {
	hidden := map[int]bool{}
	maps.Copy(hidden, s.lines[name])
	start, isSecret := 0, false
	for i, line := range append(slices.Clip(lines), "---") {
		if strings.HasPrefix(line, "---") {
			for ; isSecret && start < i; start++ {
				hidden[start+1] = true
			}
			start, isSecret = i, false
		}
		isSecret = isSecret || (strings.Contains(line, "ecret") || strings.Contains(line, "ata")) && secretDocument().MatchString(line)
	}
	return hidden
}

func namesSecret(directive string) bool {
	suffixes := []string{"auth_basic_user_file", "ssl_certificate_key", "ssl_password_file", "ssl_session_ticket_key"}
	return strs.HasAnySuffix(directive, suffixes...)
}

func hasSecretName(file string) bool {
	name := strings.ToLower(path.Base(file))
	extension := path.Ext(name)
	return extension == ".key" || extension == ".pem" || extension == ".env" || strings.Contains(name, "passwd") && extension != ".conf"
}

// holdsSecrets reports whether a file is a password file or a key, and not a config that quotes one.
func holdsSecrets(lines []string) bool {
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return strings.HasPrefix(line, "-----BEGIN ") || secretLine().MatchString(line) && !strings.Contains(line, " ")
		}
	}
	return false
}
