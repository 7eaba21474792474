package behaviour

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

var splitVariable = &rule.Rule{
	ID:       "split-variable",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A header is read with the dashes of its name, so the variable ends at the first of them.

$http_x-api-key is the empty $http_x followed by the text "-api-key".

Write underscores for the dashes.`,
	Bad:  `server { proxy_set_header X-Key $http_x-api-key; }`,
	Good: `server { proxy_set_header X-Key $http_x_api_key; }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		for d := range syntax.Walk(in.Config.Directives) {
			for _, word := range d.Args {
				if written := dashedVariable(word); written != "" {
					name, rest, _ := strings.Cut(written, "-")
					pass.Report(d.Pos, `%s is read as the variable %s followed by the text "-%s", so the header is never seen`, written, name, rest).
						Fix("write %s", strings.ToLower(strings.ReplaceAll(written, "-", "_")))
				}
			}
		}
	},
}

// dashedVariable gives the first variable of a word that goes on with a dash where no header's name ends, or "".
func dashedVariable(word string) string {
	for i := range len(word) {
		if word[i] != '$' {
			continue
		}
		end := i + 1 + arg.NameLen(word[i+1:])
		family, start, _ := strings.Cut(strings.ToLower(word[i+1:end]), "http_")
		if !strings.HasPrefix(word[end:], "-") || !slices.Contains([]string{"", "sent_", "upstream_"}, family) || !slices.Contains(headerStarts, start) {
			continue
		}
		for strings.HasPrefix(word[end:], "-") && arg.NameLen(word[end+1:]) > 0 {
			end += 1 + arg.NameLen(word[end+1:])
		}
		if written := word[i:end]; strings.Contains(written, "-") {
			return written
		}
	}
	return ""
}

// headerStarts are first words of headers that are no headers by themselves.
var headerStarts = []string{"x", "cf", "content", "user", "cache", "sec", "if", "set", "true", "api", "cloudfront", "access", "www", "last"}

var literalMapKey = &rule.Rule{
	ID:       "literal-map-key",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A key of a map looks like a pattern, and is compared as plain text.

A regex needs a "~" before it, and a wildcard host needs "hostnames". Networks belong in a geo block.

Write the key in the form that is meant.`,
	Bad:  "map $host $tenant { *.shop.example shop; }\nserver { }",
	Good: "map $host $tenant { hostnames; *.shop.example shop; }\nserver { }",
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		for d := range syntax.Walk(in.Config.Directives) {
			if d.Name != "map" || len(d.Args) != 2 {
				continue
			}
			hostnames := false
			for _, row := range d.Block {
				hostnames = hostnames || row.Name == "hostnames"
				// The key is not quoted, since keys are often tokens.
				if why, fix := whyLiteral(d.Args[0], row.Name, hostnames); why != "" {
					pass.Report(row.Pos, "this key of the map for %s %s, so it never matches", d.Args[1], why).Fix("%s", fix)
					break
				}
			}
		}
	},
}

func whyLiteral(subject, key string, hostnames bool) (why, fix string) {
	switch {
	case strings.HasPrefix(key, "~") || strings.HasPrefix(key, `\`):
	case strings.HasPrefix(key, "^") || strings.Contains(key, "(.*)") || strings.Contains(key, `\.`):
		return `is a regex with no "~" before it`, `put "~" before it`
	case strings.HasPrefix(key, "*.") && !hostnames:
		return `is a wildcard, and no "hostnames" comes before it`, `make "hostnames;" the first row`
	case subject == "$remote_addr" && strings.Contains(key, "/"):
		return "is a network, which map compares as text", "use a geo block"
	case subject == "$uri" && strings.Contains(key, "?"):
		return "has a query, which $uri never has", "map $request_uri"
	}
	return "", ""
}

var upstreamNameAsHost = &rule.Rule{
	ID:       "upstream-name-as-host",
	Severity: finding.Warning,
	Doc: `A backend gets an upstream's name with an underscore as its Host, and refuses it.

Unless Host is set, nginx sends the name in proxy_pass. Django, Tomcat and others answer 400 to a host
with an underscore.

Write "proxy_set_header Host $host".`,
	Bad: `events {}
http {
    upstream shop_app { server 10.0.0.5:8000; }
    server { location / { proxy_pass http://shop_app; } }
}`,
	Good: `events {}
http {
    upstream shop_app { server 10.0.0.5:8000; }
    proxy_set_header Host $host;
    server { location / { proxy_pass http://shop_app; } }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		reported := map[string]bool{}
		for b := range backends(p, model.Proxy) {
			// Where an outer block sets Host, lost-request-header says so.
			outer := backend{Pass: b.Pass, scope: outerOf(p, b.place, b.scope)}
			if b.Fixed == nil || b.sent("Host") != nil || outer.sent("Host") != nil || lacksText(p, b.place) || lacksHTTP(p) {
				continue
			}
			if name := b.Fixed.Authority; strings.Contains(name, "_") && p.Model.Upstreams.Find(name) != nil && !reported[name] {
				reported[name] = true
				r := pass.Report(b.at.Pos, `%s sends "Host: %s", and many backends refuse a host with an underscore`, spell(b.at), name)
				prove(r, p, trial{meets: b.at}.at(p, b.place), saying("reaches the backend with Host: %s", name)).Fix(`add "proxy_set_header Host $host"`)
			}
		}
	}),
}

var literalCondition = &rule.Rule{
	ID:       "literal-condition",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `An if compares with "=" or "!=" to what looks like a pattern, so the test never changes its answer.

Use "~" or "!~" for a regex.`,
	Bad:  `server { if ($request_method != GET|HEAD) { return 405; } }`,
	Good: `server { if ($request_method !~ ^(GET|HEAD)$) { return 405; } }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		for d := range syntax.Walk(in.Config.Directives) {
			if d.Name != "if" {
				continue
			}
			c, err := arg.ParseCondition(d.Args)
			isPartOfURL := slices.Contains(urlVariables, strings.ToLower(c.Variable))
			if err == nil && c.Op == arg.IfEqual && isPartOfURL && c.Operand != "*" && strs.ContainsAny(c.Operand, "|", "^", "*", `\.`) {
				pass.Report(d.Pos, `$%s is compared with the plain text "%s", which it never is`, c.Variable, c.Operand).Fix(`write a regex after "~" or "!~"`)
			}
		}
	},
}
