package behaviour

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var misreadUnit = &rule.Rule{
	ID:       "misread-unit",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A size, a time or another value means something other than it seems to.

A size with no unit is in bytes, and a time in seconds. "M" is months, and "m" minutes. error_log takes
"off" for the name of a file.

Write the unit: k or m for a size; ms, s, m or h for a time.`,
	Bad:  `server { client_max_body_size 50; }`,
	Good: `server { client_max_body_size 50m; }`,
	Tree: func(pass *rule.Pass, in *dialect.Instance) {
		for d := range syntax.Walk(in.Config.Directives) {
			if len(d.Args) == 0 {
				continue
			}
			if means, meant := misreading(d); means != "" {
				pass.Report(d.Pos, "%s means %s", spell(d), means).Fix("write %q if that is what is meant", meant)
			}
		}
	},
}

// misreading says what a directive's value means, and how what it seems to mean is written, if they differ.
func misreading(d *syntax.Directive) (means, meant string) {
	const (
		// No form or upload fits in fewer bytes. A limit of 1 is a known way to refuse all bodies.
		leastBody = 1024
		// Below this a round number may well be seconds, as 3000 and 3600 are.
		leastMilliseconds = 5000
		// Nobody keeps a session or a cached page for over a year.
		mostMonths = 12
		// Few backends always answer within this many milliseconds.
		mostHaste = 120
	)
	value := d.Args[len(d.Args)-1]
	n, err := strconv.Atoi(value)
	switch {
	case d.Name == "client_max_body_size" && err == nil && n > 1 && n < leastBody:
		return fmt.Sprintf("%d bytes, so nearly every request with a body gets 413", n), value + "m"
	case d.Name == "error_log" && d.Args[0] == "off":
		return `a log file that is called "off"`, "/dev/null"
	case d.Name == "limit_rate" && err == nil && n > 0 && n < leastBody:
		return fmt.Sprintf("%d bytes a second", n), value + "k"
	case strings.HasSuffix(d.Name, "_timeout") && err == nil && n >= leastMilliseconds && n%1000 == 0 && n%3600 != 0 && isOfficial(d):
		return fmt.Sprintf("%s, since a time with no unit is in seconds", time.Duration(n)*time.Second), value + "ms"
	case strings.HasSuffix(d.Name, "_read_timeout") && strings.HasSuffix(value, "ms"):
		if n, err := strconv.Atoi(strings.TrimSuffix(value, "ms")); err == nil && n <= mostHaste {
			return fmt.Sprintf("%d milliseconds, after which a request gets 504", n), fmt.Sprint(n, "s")
		}
	case strings.HasSuffix(d.Name, "_cache_valid") || d.Name == "ssl_session_timeout":
		months, err := strconv.Atoi(strings.TrimSuffix(value, "M"))
		if err == nil && strings.HasSuffix(value, "M") && (months > mostMonths || d.Name == "ssl_session_timeout" || months%5 == 0) {
			return fmt.Sprintf("%d months, not minutes", months), strings.ToLower(value)
		}
	}
	return "", ""
}

func isOfficial(d *syntax.Directive) bool {
	spec, ok := catalog.Lookup(d.Name, catalog.Anywhere)
	return ok && !spec.ThirdParty
}

var ineffectiveLimit = &rule.Rule{
	ID:       "ineffective-limit",
	Severity: finding.Warning,
	Doc: `A rate or connection limit does not count what it is meant to.

A key with no "$" is one fixed text, so all clients share a bucket. A key that is new for each request or
connection never fills one. A return answers before limits are checked, and a zone does nothing until
limit_req or limit_conn names it.

Key the zone on $binary_remote_addr, and use it in a location that has no return.`,
	Bad: `limit_req_zone binary_remote_addr zone=login:10m rate=1r/s;
server { location /login { limit_req zone=login; proxy_pass http://app; } }`,
	Good: `limit_req_zone $binary_remote_addr zone=login:10m rate=1r/s;
server { location /login { limit_req zone=login; proxy_pass http://app; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		used, complete := map[string]bool{}, !lacksHTTP(p)
		for d := range syntax.Walk(p.Model.HTTP.Block.Block) {
			if complete = complete && d.Name != "include"; d.Name == "limit_req" || d.Name == "limit_conn" {
				used[zoneOf(d)] = true
			}
		}
		for _, d := range p.Model.HTTP.Block.Block {
			if d.Name != "limit_req_zone" && d.Name != "limit_conn_zone" {
				continue
			}
			if checkKey(pass, d); complete && !used[zoneOf(d)] {
				pass.Report(d.Pos, "no %s names the zone %q, so it limits nothing", strings.TrimSuffix(d.Name, "_zone"), zoneOf(d)).
					Fix("use it in a server or a location, or remove it").As(finding.Info)
			}
		}
		for _, pl := range p.Places {
			d := cmp.Or(own(pl.Scope, "limit_req"), own(pl.Scope, "limit_conn"))
			if ret := firstReturn(pl.Script); d != nil && ret != nil && len(pl.Script) == 1 && pl.Location != nil && len(pl.Inner().All) == 0 {
				pass.Report(d.Pos, "%s never applies in %s: the return at %s answers before limits are checked", spell(d), pl, ret.Directive().Pos).
					Fix(`move the return to a named location, and reach it with "try_files /none @name"`)
			}
		}
	}),
}

func zoneOf(d *syntax.Directive) string {
	for _, word := range d.Args {
		if zone, ok := strings.CutPrefix(word, "zone="); ok {
			name, _, _ := strings.Cut(zone, ":")
			return name
		}
	}
	return d.Args[0]
}

func checkKey(pass *rule.Pass, d *syntax.Directive) {
	key := d.Args[0]
	if _, isVariable := catalog.LookupVariable(key); isVariable {
		pass.Report(d.Pos, "the key %q of zone %s is a fixed text, so all clients share one limit", key, zoneOf(d)).Fix(`write "$%s"`, key)
		return
	}
	for _, name := range arg.VariablesIn(key) {
		if slices.Contains([]string{"request_id", "remote_port", "connection", "msec"}, name) {
			pass.Report(d.Pos, "the key of zone %s has $%s, which is new for each request or connection, so no client reaches the limit", zoneOf(d), name).
				Fix("key it on $binary_remote_addr")
			return
		}
	}
}
