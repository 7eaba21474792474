package security

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

var corsAnyOrigin = &rule.Rule{
	ID:       "cors-any-origin",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `Any site can read what a signed-in visitor gets from this one.

The response names whatever origin asked, and allows credentials. A browser then sends the visitor's cookies
from any page, and lets that page read the answer.

Map $http_origin to itself only for the origins that you trust.`,
	Bad: `server {
    location /api/ {
        add_header Access-Control-Allow-Origin $http_origin;
        add_header Access-Control-Allow-Credentials true;
        proxy_pass http://app:8080;
    }
}`,
	Good: `map $http_origin $trusted { https://shop.example $http_origin; }
server {
    location /api/ {
        add_header Access-Control-Allow-Origin $trusted;
        add_header Access-Control-Allow-Credentials true;
        proxy_pass http://app:8080;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			for scope, cond := range blocks(pl) {
				if i := slices.IndexFunc(scope.Headers, func(h model.Header) bool { return h.Name == allowOrigin }); i >= 0 && !seen[scope.Headers[i].Value.At.Pos] {
					checkCORS(pass, p, use{place: pl, value: scope.Headers[i].Value, cond: cond}, seen)
				}
			}
		}
	}),
}

const allowOrigin = "Access-Control-Allow-Origin"

func checkCORS(pass *rule.Pass, p *probe.Prober, u use, seen once) {
	if text, fixed := u.value.Const(); fixed && text != "null" {
		return
	}
	target, ok := pathTo(p, u, strset.Set{})
	for _, origin := range []string{"https://" + otherHost, "null"} { // Any page can make a frame whose origin is null.
		if !ok {
			return
		}
		a, admitted := fetch(p, u.place, (draft{target: target}).meeting(u.cond).with(input{part: header, name: "Origin"}, origin), anyFile)
		if !admitted {
			continue
		}
		if h := a.Outcome.ResponseHeaders; h.Get(allowOrigin) == origin && h.Get("Access-Control-Allow-Credentials") == "true" && a.Met(u.value.At) && seen.first(u.value.At) {
			r := pass.Report(u.value.At.Pos, "%s %s allows the origin %s, with credentials, so any site can read a visitor's answers", allowOrigin, u.value.At.Word(1), origin).
				Witness(a.Request, "gets "+allowOrigin+": "+origin).Fix("map $http_origin to itself only for the origins that you trust")
			if a.Request.Method == http.MethodOptions {
				r.As(finding.Warning) // The real request may be answered otherwise.
			}
			return
		}
	}
}

var looseOriginRegex = &rule.Rule{
	ID:       "loose-origin-regex",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A regex for trusted origins or referers also matches a domain that anyone can register.

Without "$", shop.example also matches shop.example.other.example. Without a dot before it, it matches
othershop.example. And a dot with no backslash matches any character.

Anchor both ends and escape the dots: ^https://([a-z0-9-]+\.)?shop\.example$`,
	Bad:  `map $http_origin $trusted { ~^https://shop\.example $http_origin; }`,
	Good: `map $http_origin $trusted { ~^https://shop\.example$ $http_origin; }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		check := func(d *syntax.Directive, re *pcre.Regexp, name, scheme string) {
			if !seen[d.Pos] && p.Spend(samples) {
				if stranger := lookalike(re, scheme, name == "Referer"); stranger != "" && seen.first(d) {
					pass.Report(d.Pos, "the regex %s also matches the %s %s", re, name, stranger).Fix(`anchor it with ^ and at the end of the host, and write each dot as \.`)
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(p.Model.Variables)) {
			if l := p.Model.Variables[name].Lookup; l != nil && l.Key != nil && l.Regexes != nil && slices.Equal(l.Key.Pieces, []arg.Piece{{Variable: "http_origin"}}) {
				for i, e := range l.Regexes.Entries {
					check(l.RegexLines[i], e.Regex, "Origin", "https://")
				}
			}
		}
		for _, pl := range p.Places {
			for statement := range pl.Statements() {
				// A regex that must match the referer is more often a list of the unwanted.
				if c, ok := statement.(*model.If); ok && c.Regex != nil && (c.Variable == "http_origin" || c.Variable == "http_referer" && c.Negated) {
					check(c.Directive(), c.Regex.Regexp, model.HeaderOf(strings.TrimPrefix(c.Variable, "http_")), "https://")
				}
			}
			if pl.Referers != nil && owns(pl.Scope, pl.Origin("valid_referers")) {
				for _, e := range pl.Referers.Regexes.Entries {
					check(pl.Origin("valid_referers"), e.Regex, "Referer", "")
				}
			}
		}
	}),
}

// escapedDots gives a regex as its author meant it, if each dot that is not repeated was meant as one.
func escapedDots(re *pcre.Regexp) *pcre.Regexp {
	var text strings.Builder
	pattern := re.String()
	for i := 0; i < len(pattern); i++ {
		switch {
		case pattern[i] == '\\' && i+1 < len(pattern):
			text.WriteByte('\\')
			i++
		case pattern[i] == '.' && (i+1 == len(pattern) || strings.IndexByte("*+?{", pattern[i+1]) < 0):
			text.WriteByte('\\')
		}
		text.WriteByte(pattern[i])
	}
	if meant, err := pcre.Compile(text.String(), false); err == nil {
		return meant
	}
	return re
}

// lookalike gives a URL of another domain that a regex for some trusted ones matches, or "". The regex
// sees a URL with a scheme, unless that is empty.
func lookalike(re *pcre.Regexp, scheme string, hasPath bool) string {
	meant, matches := escapedDots(re), term.Matching(re)
	if matches.Has(scheme + otherHost) {
		return "" // It is not meant to tell domains apart.
	}
	for n := range samples {
		sample, _ := meant.Variant(n)
		start, host := scheme, sample
		if before, after, ok := strings.Cut(sample, "://"); ok && strings.HasPrefix(before, "http") {
			start, host = before+"://", after
		}
		host, _, _ = strings.Cut(strings.Trim(host, "."), "/")
		host, _, _ = strings.Cut(host, ":")
		labels := strings.Split(host, ".")
		if len(labels) < 2 && host != "localhost" {
			continue
		}
		strangers := []string{host + "." + otherHost}
		// A name that is as short as "co.uk" is a suffix under which others register.
		if n := len(labels); n >= 2 && len(labels[n-2]) > len("com") && !unicode.IsDigit(rune(host[len(host)-1])) {
			domain := labels[n-2] + "." + labels[n-1]
			strangers = append(strangers, "other"+domain)
			if n > 2 {
				strangers = append(strangers, strings.TrimSuffix(host, "."+domain)+"x"+domain)
			}
		}
		if hasPath {
			strangers = append(strangers, otherHost+"/"+sample)
		}
		for _, stranger := range strangers {
			if hasPath && !strings.Contains(stranger, "/") {
				stranger += "/"
			}
			if matches.Has(start + stranger) {
				return cmp.Or(start, "https://") + stranger
			}
		}
	}
	return ""
}

var refererNotRequired = &rule.Rule{
	ID:       "referer-not-required",
	Severity: finding.Info,
	Doc: `valid_referers takes a request with no Referer for a valid one.

Any page can tell the browser to send none. That is fine against hotlinks, and no defence against forged
requests or framing.

Remove "none" and "blocked" where the check guards an action.`,
	Bad:  `server { valid_referers none shop.example; if ($invalid_referer) { return 403; } }`,
	Good: `server { valid_referers shop.example; if ($invalid_referer) { return 403; } }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		for d := range written(in) {
			if d.Name == "valid_referers" && slices.Contains(d.Args, "none") {
				pass.Report(d.Pos, `valid_referers has "none", so any page gets past it by sending no Referer`).Fix(`remove "none" if the check guards an action`)
			}
		}
	},
}
