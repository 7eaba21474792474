package security

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var spoofableRealIP = &rule.Rule{
	ID:       "spoofable-real-ip",
	Severity: finding.Error,
	Snippets: rule.AnyNginx,
	Doc: `Every client is trusted to name its own address.

With set_real_ip_from 0.0.0.0/0, a header decides $remote_addr: the address in logs, limits and access
rules. It is an error where that gets a stranger past an allow list, and otherwise a warning.

Name only the addresses of your own proxies.`,
	Bad: `server {
    set_real_ip_from 0.0.0.0/0;
    real_ip_header X-Forwarded-For;
    location /admin/ { allow 198.51.100.0/24; deny all; proxy_pass http://app:8080; }
}`,
	Good: `server {
    set_real_ip_from 10.0.0.0/24;
    real_ip_header X-Forwarded-For;
    location /admin/ { allow 198.51.100.0/24; deny all; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		var lines []*syntax.Directive
		headers, witnesses := map[source.Pos]string{}, map[source.Pos]probe.Answer{}
		for _, pl := range p.Places {
			d := trustsEveryone(pl)
			if d == nil {
				continue
			}
			if headers[d.Pos] == "" {
				lines, headers[d.Pos] = append(lines, d), traffic.HeaderName(pl.RealIP.Header)
			}
			if witnesses[d.Pos].Verdict != probe.Found {
				witnesses[d.Pos] = pose(p, pl)
			}
		}
		for _, d := range lines {
			r := pass.Report(d.Pos, "%q trusts every client to name its own address in %s, for logs, limits and allow lists", spell(d), headers[d.Pos]).
				Fix("list only the networks of your proxies")
			if a := witnesses[d.Pos]; a.Verdict == probe.Found {
				r.Witness(a.Request, "passes the allow list and "+fate(a))
			} else {
				r.As(finding.Warning)
			}
		}
	}),
}

// trustsEveryone gives the set_real_ip_from in force that names all addresses, or nil.
func trustsEveryone(pl *probe.Place) *syntax.Directive {
	trusted := pl.RealIP.Trusted
	if trusted == nil || pl.RealIP.Header == "proxy_protocol" || !trusted.Has(term.Addr(traffic.DefaultClientIP)) && !trusted.Has(term.Addr(netip.IPv6Unspecified())) {
		return nil
	}
	for d := range pl.Directives() {
		if d.Name == "set_real_ip_from" && isEveryone(d) {
			return d
		}
	}
	return nil
}

// pose sends a stranger's request that names an allowed address as its own.
func pose(p *probe.Prober, pl *probe.Place) probe.Answer {
	if g, ok := allowList(pl.Scope); ok && !g.closed {
		i := slices.IndexFunc(pl.Access.Table.Entries, func(e term.Entry) bool { return e.Arm == model.Allow })
		allowed, _ := term.ParseAddr(pl.Access.Table.Entries[i].Text)
		g.stranger.Headers = map[string]string{traffic.HeaderName(pl.RealIP.Header): allowed.String()}
		if a, ok := enter(p, pl, g.stranger); ok && a.Met(pl.Access.Rules[i]) {
			return a
		}
	}
	return probe.Answer{}
}

// namesClient reports whether a header is one in which proxies name the client's address.
func namesClient(name string) bool {
	return slices.Contains([]string{"X-Forwarded-For", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip", "X-Original-Forwarded-For", "Forwarded"}, name)
}

var accessByClientHeader = &rule.Rule{
	ID:       "access-by-client-header",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `Access, or a rate limit, depends on an address that the client can write in a header.

Anyone can send X-Forwarded-For or X-Real-IP. Most proxies add to what the client sent, and do not replace it.

Trust the header only from your proxies, with set_real_ip_from, and then use allow and deny.`,
	Bad: `server {
    location /admin/ {
        if ($http_x_forwarded_for != 10.0.0.7) { return 403; }
        proxy_pass http://app:8080;
    }
}`,
	Good: `server {
    set_real_ip_from 10.1.0.0/24;
    real_ip_header X-Forwarded-For;
    location /admin/ { allow 10.0.0.7; deny all; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		checkLimitKeys(pass, p.Model)
		if !slices.ContainsFunc(p.Model.RequestHeaders, namesClient) {
			return
		}
		seen := once{}
		for _, pl := range p.Places {
			for _, statement := range pl.Script {
				if cond, ok := statement.(*model.If); ok {
					checkCondition(pass, p, pl, cond, seen)
				}
			}
		}
	}),
}

// checkLimitKeys reports the limits that count by such a header.
func checkLimitKeys(pass *rule.Pass, m *model.Config) {
	if m.HTTP == nil || m.HTTP.Block == nil {
		return
	}
	for _, d := range m.HTTP.Block.Block {
		if d.Name != "limit_req_zone" && d.Name != "limit_conn_zone" || len(d.Args) == 0 {
			continue
		}
		if in, _ := inputOf(strings.ToLower(strings.Trim(d.Args[0], "${}"))); in.part == header && namesClient(in.name) {
			pass.Report(d.Pos, "%s counts by %s, so a client that sends another %s each time is never limited", d.Name, d.Args[0], in.name).
				Fix("use set_real_ip_from for your proxies, and count by $binary_remote_addr")
		}
	}
}

// decider gives the header with the client's address that an if depends on, the directive that reads
// it, and some values that are compared with it.
func decider(m *model.Config, cond *model.If) (in input, at *syntax.Directive, values []string) {
	variable, at, table := strings.ToLower(cond.Variable), cond.Directive(), term.OneOf(cond.Value.Prefix())
	tables := []*term.Table{table}
	if cond.Regex != nil {
		tables[0] = cond.Regex.Table
	}
	if def := m.Variables[variable]; def != nil && def.Lookup != nil && def.Lookup.Key != nil && len(def.Lookup.Key.Pieces) == 1 {
		variable, at, tables = def.Lookup.Key.Pieces[0].Variable, def.At, []*term.Table{def.Lookup.Table, cmp.Or(def.Lookup.Regexes, table)}
	}
	in, _ = inputOf(variable)
	for _, t := range tables {
		for _, e := range t.Entries[:min(len(t.Entries), maxInputs)] {
			value := e.Text
			if addr, ok := term.ParseAddr(e.Text); ok && e.Match == term.Range {
				value = addr.String()
			} else if e.Regex != nil {
				value, _ = escapedDots(e.Regex).Sample()
			}
			values = append(values, value)
		}
	}
	return in, at, values
}

func checkCondition(pass *rule.Pass, p *probe.Prober, pl *probe.Place, cond *model.If, seen once) {
	in, at, values := decider(p.Model, cond)
	if in.part != header || !namesClient(in.name) || seen[at.Pos] {
		return
	}
	target, ok := pathTo(p, use{place: pl}, strset.Set{})
	if !ok {
		return
	}
	refused := func(a *probe.Answer) bool { return a.Effect.Answer != eval.Disk && a.Outcome.Status >= 400 }
	if _, ok := send(p, pl, draft{target: target}, func(a *probe.Answer) bool { return a.Met(cond.Directive()) && refused(a) }); !ok {
		return
	}
	for _, value := range values {
		if a, ok := fetch(p, pl, (draft{target: target}).with(in, value), anyFile); ok && seen.first(at) {
			pass.Report(at.Pos, "access to %s depends on the header %s, which any client can send", pl, in.name).
				Witness(a.Request, fate(a)).Fix("use set_real_ip_from for your proxies, and test $remote_addr")
			return
		}
	}
}
