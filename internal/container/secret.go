package container

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// minSecret is the length below which a part of a secret, or a word of a secret file, is too common to hide.
const minSecret = 6

// secrets gives the secret values in the config, longest first.
func (r *reading) secrets() []string {
	var secrets []string
	for _, at := range r.sources {
		for _, u := range at.node.uses {
			if v := u.value; (v.secret || isSensitive(u) && credential.Judge(v.text) > credential.Dummy) && v.doubt == nil && !u.left && strings.TrimSpace(v.text) != "" {
				secrets = append(secrets, strings.TrimSpace(v.text))
				secrets = append(secrets, secretWords(v.text)...)
			}
		}
		if at.node.secret {
			directives, _ := syntax.Parse("", []byte(at.node.Data)) // The loader has reported its faults.
			secrets = append(secrets, secretArguments(directives, false)...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(secrets)
}

// secretWords gives the parts of a value that nginx may split it into.
func secretWords(text string) []string {
	words := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t\r\n;{}\"'", c) })
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < minSecret || among(word, "Bearer Digest") })
}

// secretArguments gives the arguments of a secret file that may be why it is one: values, and not keywords or paths.
func secretArguments(directives []*syntax.Directive, inMap bool) []string {
	var secrets []string
	for _, d := range directives {
		values := valuesOf(d)
		if inMap && !among(d.Name, "default hostnames volatile include") {
			values = append([]string{strings.TrimLeft(d.Name, "~*^")}, d.Args...)
		} else if inMap {
			values = d.Args
		}
		for _, v := range values {
			secrets = append(secrets, literalParts(v)...)
		}
		secrets = append(secrets, secretArguments(d.Block, d.Name == "map")...)
	}
	return secrets
}

// valuesOf gives the arguments of a directive that hold values.
func valuesOf(d *syntax.Directive) []string {
	switch {
	case len(d.Args) == 0:
		return nil
	case d.Recovered, strings.HasPrefix(d.Name, "secure_link"), strings.HasPrefix(d.Name, "more_set_"), d.Name == "proxy_set_body", d.Name == "env":
		return d.Args
	case d.Name == "if":
		return []string{strings.TrimSuffix(d.Args[min(2, len(d.Args)-1)], ")")}
	case strings.HasSuffix(d.Name, "_set_header"), strings.HasSuffix(d.Name, "_param"), among(d.Name, "add_header add_trailer set return sub_filter js_var auth_http_header"):
		return d.Args[1:min(2, len(d.Args))]
	case strings.HasPrefix(d.Args[0], "data:"):
		return d.Args[:1]
	case strings.HasSuffix(d.Name, "_pass"), d.Name == "rewrite":
		return credentialsIn(d.Args[min(1, len(d.Args)-1)])
	}
	return nil
}

// credentialsIn gives the user and the query of a URL.
func credentialsIn(url string) []string {
	address, query, _ := strings.Cut(url, "?")
	_, address, _ = strings.Cut(address, "://")
	if user, _, ok := strings.Cut(address, "@"); ok {
		return []string{user, query}
	}
	return []string{query}
}

// literalParts gives the text of a value around its variables.
func literalParts(text string) []string {
	var parts []string
	done := 0
	for p, found := nextPlaceholder(text, 0); found; p, found = nextPlaceholder(text, p.end) {
		parts, done = append(parts, text[done:p.start]), p.end
	}
	parts = append(parts, text[done:])
	var secrets []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); len(part) >= minSecret && !isKeyword(part) {
			secrets = append(append(secrets, part), secretWords(part)...)
		}
	}
	return slices.DeleteFunc(secrets, isKeyword)
}

// isKeyword reports whether a value is one that many configs have, and that hiding would strike from every message.
func isKeyword(text string) bool {
	return among(strings.ToLower(text), "upgrade keep-alive sameorigin nosniff no-cache no-store public private http:// https:// bearer includesubdomains preload") ||
		strings.HasPrefix(text, "text/") || strings.HasPrefix(text, "application/") || strings.HasPrefix(text, "max-age=")
}

// Explain gives findings about the config, sorted, without the secrets that they would quote, and without
// those of reading and validation whose cause a finding of this package names.
func (s *Started) Explain(findings []finding.Finding) []finding.Finding {
	var kept []finding.Finding
	for _, f := range findings {
		if errors, ok := s.explained[f.WholeLine()]; ok && (f.Rule == syntax.RuleUnfilled || errors && isEcho(f.Rule)) {
			continue
		}
		f.Message, f.Fix = s.hide(f.Message), s.hide(f.Fix)
		kept = append(kept, f)
	}
	return finding.Sort(kept)
}

func isEcho(rule string) bool {
	return among(rule, "invalid-arguments invalid-regex unknown-variable unknown-directive unknown-reference missing-directive duplicate "+syntax.RuleUnfilled+" "+syntax.RuleSyntax)
}

// hide strikes from a message each quotation that holds a secret or a part of one. A quotation may be cut
// short and escaped, so looking for the secret itself would not do.
func (s *Started) hide(message string) string {
	if len(s.Secrets) == 0 {
		return message
	}
	var out strings.Builder
	for {
		start := strings.IndexByte(message, '"')
		if start < 0 {
			return out.String() + message
		}
		quoted, err := strconv.QuotedPrefix(message[start:])
		if err != nil {
			quoted = `"`
		}
		out.WriteString(message[:start])
		message = message[start+len(quoted):]
		if text, _ := strconv.Unquote(quoted); slices.ContainsFunc(s.Secrets, func(secret string) bool { return reveals(text, secret) }) {
			quoted = "(a secret value)"
		}
		out.WriteString(quoted)
	}
}

func reveals(quotation, secret string) bool {
	quotation, cut := strings.CutSuffix(quotation, "...")
	if cut {
		for i := range len(quotation) - minSecret/2 {
			if strings.HasPrefix(secret, quotation[i:]) {
				return true
			}
		}
	}
	return quotation == secret || len(secret) >= minSecret && strings.Contains(quotation, secret) || len(quotation) >= minSecret && strings.Contains(secret, quotation)
}
