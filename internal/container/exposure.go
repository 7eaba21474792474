package container

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// isCredential reports whether the name of a variable says that it grants access.
func isCredential(name string) bool {
	words := strings.Split(strings.ReplaceAll(strings.ToUpper(name), "API_KEY", "APIKEY"), "_")
	return among(words[len(words)-1], "APIKEY TOKEN SECRET PASSWORD") || slices.Contains(words, "SECRET") && words[len(words)-1] == "KEY"
}

// isSensitive reports whether a use puts in a value that comes from a Secret, or is a credential by its name.
func isSensitive(u use) bool {
	return !u.left && u.set && (u.value.secret || isCredential(u.name) && !strings.HasPrefix(u.value.text, "/"))
}

// secretFinding reports a secret in a file of the config. d is the directive that it stands in, or nil.
func secretFinding(u use, file string, d *syntax.Directive) finding.Finding {
	if d != nil && isCredential(u.name) && among(d.Name, "add_header add_trailer more_set_headers return sub_filter") {
		f := newError(RuleSecret, u.at, "the secret value of %s is written into %q, so nginx sends it to clients", u.name, d.Name)
		f.Fix = "send it to the backend with proxy_set_header, or leave it out"
		return f
	}
	f := newError(RuleSecret, u.at, "the secret value of %s is written to %s, where \"nginx -T\" and anyone who can read the container's files will see it", u.name, file)
	f.Severity, f.Fix = finding.Warning, "let the backend hold the secret, or keep the folder in memory and out of logs and support bundles"
	return f
}

// reportServedSecrets reports the secrets that a command writes to files below a root of the config. It is a
// warning, since a key for browsers is public by design, and a location may refuse the file.
func (r *reading) reportServedSecrets() {
	roots := map[string]bool{}
	each(r.config.Directives, func(d *syntax.Directive) {
		if (d.Name == "root" || d.Name == "alias") && len(d.Args) == 1 && path.IsAbs(d.Args[0]) {
			roots[r.files.find(d.Args[0], true).path] = true
		}
	})
	r.files.walk(r.files.find("/", true), func(at place) {
		for _, u := range at.node.uses {
			if isSensitive(u) && u.value.text != "" && isBelowAny(at.path, roots) {
				f := r.fault(RuleSecret, u.at, "the secret value of %s is written to %s, which nginx serves", u.name, at.path)
				f.Severity, f.Fix = finding.Warning, "keep it on the server, and let nginx or a backend add it to requests"
			}
		}
	})
}

func isBelowAny(name string, folders map[string]bool) bool {
	for ; name != "/"; name = path.Dir(name) {
		if folders[name] {
			return true
		}
	}
	return false
}
