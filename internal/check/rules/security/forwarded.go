package security

import (
	"iter"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// sent yields each directive that sets a header or a parameter for a backend, once.
func sent(p *probe.Prober) iter.Seq2[*probe.Place, model.Field] {
	return func(yield func(*probe.Place, model.Field) bool) {
		seen := once{}
		for _, pl := range p.Places {
			if to := passOf(pl.Scope); to != nil && !pl.Internal {
				for _, f := range pl.Backends[to.Protocol].Send {
					if seen.first(f.Value.At) && !yield(pl, f) {
						return
					}
				}
			}
		}
	}
}

// forged sends the usual request of a place with an input set, and wants the value to reach the backend in a field.
func forged(p *probe.Prober, pl *probe.Place, in input, value, field string) (probe.Answer, bool) {
	target, ok := pathTo(p, use{place: pl}, strset.Set{})
	if !ok {
		return probe.Answer{}, false
	}
	return send(p, pl, (draft{target: target}).with(in, value), func(a *probe.Answer) bool {
		return strings.HasPrefix(a.Outcome.UpstreamHeaders.Get(field)+a.Outcome.UpstreamParams[field], value)
	})
}

var spoofableForwardedHeader = &rule.Rule{
	ID:       "spoofable-forwarded-header",
	Severity: finding.Warning,
	Doc: `A backend is told an address or a scheme that the client wrote itself.

Backends trust X-Real-IP and X-Forwarded-* because nginx sets them. Copied from the request, they hold
whatever was sent. That is safe only behind a proxy that replaces them, so for the scheme it is a note.

Send $remote_addr and $scheme. Behind a proxy, let set_real_ip_from correct $remote_addr.`,
	Bad:  `server { location / { proxy_set_header X-Real-IP $http_x_real_ip; proxy_pass http://app:8080; } }`,
	Good: `server { location / { proxy_set_header X-Real-IP $remote_addr; proxy_pass http://app:8080; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t := newTracer(p)
		for pl, f := range sent(p) {
			value, fix, severity := otherAddress, "$remote_addr", finding.Warning
			if f.Name == "X-Forwarded-Proto" {
				value, fix, severity = "wss", "$scheme", finding.Info
			} else if !namesClient(f.Name) && f.Name != "REMOTE_ADDR" || strings.HasPrefix(f.Name, "X-Original") {
				continue
			}
			inputs := t.inputs(use{place: pl}, f.Value.Pieces, 0)
			if f.Name == "X-Forwarded-For" && strs.Mentions(f.Value.At.Word(1), "remote_addr") {
				continue // It adds the peer, as $proxy_add_x_forwarded_for does.
			} else if f.Name != "X-Forwarded-For" && f.Value.At.Word(1) == "$proxy_add_x_forwarded_for" {
				inputs = []input{{part: header, name: "X-Forwarded-For", variable: f.Value.At.Word(1)}}
			}
			for _, in := range inputs {
				if in.part != header || in.name == "Host" {
					continue
				}
				if a, ok := forged(p, pl, in, value, f.Name); ok {
					pass.Report(f.Value.At.Pos, "%s is taken from %s, which the client can write, so the backend cannot trust it", f.Value.At.Word(0), in.variable).As(severity).
						Witness(a.Request, fate(a)+" with "+f.Value.At.Word(0)+": "+value).Fix("send %s", fix)
					break
				}
			}
		}
	}),
}

var hostSpoofing = &rule.Rule{
	ID:       "host-spoofing",
	Severity: finding.Warning,
	Doc: `The client chooses the host that a backend believes it is serving.

Backends build links from it, such as those that reset a password. $host is the name that chose the server.
$http_host can differ from it if the request line has a whole URL, which is only a note.

Send $host, or a fixed name.`,
	Bad:  `server { server_name shop.example; location / { proxy_set_header Host $http_x_forwarded_host; proxy_pass http://app:8080; } }`,
	Good: `server { server_name shop.example; location / { proxy_set_header Host $host; proxy_pass http://app:8080; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		t := newTracer(p)
		for pl, f := range sent(p) {
			d := f.Value.At
			if !slices.Contains([]string{"Host", "X-Forwarded-Host", "HTTP_HOST", "SERVER_NAME"}, f.Name) {
				continue
			}
			if f.Name == "Host" && d.Word(1) == "$http_host" && pl.Server.Name != "" && pl.Server.Name != "_" {
				pass.Report(d.Pos, "$http_host is not checked against server_name if the request line names the host").As(finding.Info).Fix("send $host, with :$server_port if the port matters")
			}
			for _, in := range t.inputs(use{place: pl}, f.Value.Pieces, 0) {
				if in.name == "Host" || in.part <= rawTarget {
					continue
				}
				if a, ok := forged(p, pl, in, otherHost, f.Name); ok {
					pass.Report(d.Pos, "%s is taken from %s, so the client chooses the host in the backend's links", d.Word(0), in.variable).
						Witness(a.Request, fate(a)+" with "+d.Word(0)+": "+otherHost).Fix("send $host")
					break
				}
			}
		}
	}),
}

var spoofableIdentityHeader = &rule.Rule{
	ID:       "spoofable-identity-header",
	Severity: finding.Warning,
	Doc: `One location tells a backend who has signed in, and another lets the client say so itself.

nginx passes on every header of the client that it does not set. The backend cannot tell which location a
request came through.

Set the header to "" in every other location that leads to that backend.`,
	Bad: `server {
    location /app/ {
        auth_basic "App";
        auth_basic_user_file users;
        proxy_set_header X-User $remote_user;
        proxy_pass http://app:8080;
    }
    location /api/ { proxy_pass http://app:8080; }
}`,
	Good: `server {
    location /app/ {
        auth_basic "App";
        auth_basic_user_file users;
        proxy_set_header X-User $remote_user;
        proxy_pass http://app:8080;
    }
    location /api/ { proxy_set_header X-User ""; proxy_pass http://app:8080; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		type route struct {
			server  *model.Server
			backend string
		}
		vouched, seen := map[route]model.Field{}, once{}
		for pl, f := range sent(p) {
			if to := passOf(pl.Scope); !to.Protocol.HasParams() && f.Name != "Authorization" && namesUser(pl, f) {
				key := route{pl.Server, backendOf(to)}
				if _, known := vouched[key]; !known {
					vouched[key] = f
				}
			}
		}
		for _, pl := range p.Places {
			to := passOf(pl.Scope)
			if to == nil {
				continue
			}
			f, ok := vouched[route{pl.Server, backendOf(to)}]
			if !ok || slices.ContainsFunc(pl.Backends[to.Protocol].Send, func(own model.Field) bool { return own.Name == f.Name }) {
				continue
			}
			if a, ok := forged(p, pl, input{part: header, name: f.Name}, "admin", f.Name); ok && seen.first(pl.Block) {
				pass.Report(pl.Block.Pos, "%s passes on the client's own %s, which %s trusts as set at %s", pl, f.Name, backendOf(to), f.Value.At.Pos).
					Witness(a.Request, fate(a)+" with "+f.Name+": admin").Fix(`add %s %s "";`, f.Value.At.Name, f.Name)
			}
		}
	}),
}

// namesUser reports whether a header carries what a password, an auth backend or a client certificate has established.
func namesUser(pl *probe.Place, f model.Field) bool {
	return slices.ContainsFunc(f.Value.Pieces, func(piece arg.Piece) bool {
		return piece.Variable == "remote_user" && login(pl.Scope) != nil || strings.HasPrefix(piece.Variable, "ssl_client_") ||
			slices.ContainsFunc(pl.AuthSets, func(set *model.Set) bool { return set.Variable == piece.Variable })
	})
}
