package security

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

var slowRegex = &rule.Rule{
	ID:       "slow-regex",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A short request can make a regex backtrack until PCRE gives up.

A repeat whose body can match the same text in two ways, such as (\w+/?)+, takes time exponential in the
length of a subject that almost matches. The worker serves nobody meanwhile. The steps are counted on such a
subject, so a nested repeat that is not ambiguous is not reported.

Let each byte match in one way only, as [\w/]+ does, or make the inner repeat possessive: \w++.`,
	Bad:  `server { location ~ ^/docs/(\w+/?)+$ { return 200; } }`,
	Good: `server { location ~ ^/docs/[\w/]+$ { return 200; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		subjects := map[*pcre.Regexp]string{}
		for d, re := range regexes(p) {
			subject, known := subjects[re]
			if !known && strings.Contains(re.String(), ")") && p.Spend(len(re.String())) {
				subject, _ = re.Blowup()
				subjects[re] = subject
			}
			if subject != "" {
				pass.Report(d.Pos, "the regex %s takes exponential time on %q", re, subject).Fix("remove the inner repeat, or make it possessive with a second +")
			}
		}
	}),
}

// regexes yields those that are run on what a client sends, each with its line.
func regexes(p *probe.Prober) iter.Seq2[*syntax.Directive, *pcre.Regexp] {
	return func(yield func(*syntax.Directive, *pcre.Regexp) bool) {
		more := true
		add := func(d *syntax.Directive, re *model.Regex) { more = more && (re == nil || yield(d, re.Regexp)) }
		for _, l := range p.Model.Listeners {
			for _, name := range l.ByRegex {
				add(name.Server.NameDirective("~"+name.String()), name.Regex)
			}
		}
		for _, pl := range p.Places {
			if pl.Location != nil {
				add(pl.Block, pl.Location.Regex)
			}
			for statement := range pl.Statements() {
				switch s := statement.(type) {
				case *model.Rewrite:
					add(s.Directive(), s.Regex)
				case *model.If:
					add(s.Directive(), s.Regex)
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(p.Model.Variables)) {
			if l := p.Model.Variables[name].Lookup; l != nil {
				for i, line := range l.RegexLines {
					add(line, &model.Regex{Regexp: l.Regexes.Entries[i].Regex})
				}
			}
		}
	}
}

var publicResolver = &rule.Rule{
	ID:       "public-resolver",
	Severity: finding.Info,
	Doc: `The names of backends are looked up at a DNS server on the internet.

nginx's resolver has little defence against forged answers, and its manual asks for a server in a trusted
network. A forged answer sends requests to another host.

Use the resolver of the machine or the cluster.`,
	Bad:  `server { resolver 8.8.8.8; location / { set $api api.example; proxy_pass http://$api; } }`,
	Good: `server { resolver 127.0.0.53; location / { set $api api.example; proxy_pass http://$api; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		seen := once{}
		for _, pl := range p.Places {
			d := pl.Origin("resolver")
			if to := passOf(pl.Scope); to == nil || to.Fixed != nil || d == nil || !seen.first(d) {
				continue
			}
			if i := slices.IndexFunc(d.Args, isPublicAddress); i >= 0 {
				pass.Report(d.Pos, "the resolver %s is on the internet, where its answers can be forged", d.Args[i]).Fix("use a resolver in your own network")
			}
		}
	}),
}

func isPublicAddress(word string) bool {
	a, err := arg.ParseAddress(word, false)
	return err == nil && a.IP.IsGlobalUnicast() && !a.IP.IsPrivate() && !netip.MustParsePrefix("100.64.0.0/10").Contains(a.IP)
}

var versionDisclosure = &rule.Rule{
	ID:       "version-disclosure",
	Severity: finding.Info,
	Doc: `server_tokens is set to show the version of nginx.

The Server header and the error pages then tell a scanner which faults to try. The default is not reported.

Write "server_tokens off".`,
	Bad:  `server { server_tokens on; }`,
	Good: `server { server_tokens off; }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		for d := range written(in) {
			if d.Name == "server_tokens" && len(d.Args) == 1 && slices.Contains([]string{"on", "build"}, strings.ToLower(d.Word(0))) {
				pass.Report(d.Pos, "%q shows the version of nginx in every response", spell(d)).Fix(`write "server_tokens off;"`)
			}
		}
	},
}
