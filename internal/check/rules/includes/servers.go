package includes

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

var duplicateServer = &rule.Rule{
	ID:       "duplicate-server",
	Severity: finding.Error,
	Doc: `Two servers on one port have the same name, so nginx ignores the later one for that host.

nginx -t only warns of a conflicting server name, and passes. The files of a glob are read in the order
of their names.

Keep the name in one server, and merge their locations.`,
	Bad: `server { server_name shop.example; root /srv/shop; }
server { server_name shop.example; location /api/ { proxy_pass http://api; } }`,
	Good: `server {
    server_name shop.example;
    root /srv/shop;
    location /api/ { proxy_pass http://api; }
}`,
	Nginx: func(pass *rule.Pass, in *dialect.Instance) {
		reported := map[*model.Server]bool{}
		for _, l := range in.Model().Listeners {
			owners := map[string]*model.Server{}
			for _, s := range l.Servers {
				for _, name := range s.Names {
					// A server that is there twice is the fault of included-twice.
					if first := claim(owners, s, name); first != nil && first.Block != s.Block && !reported[s] && !in.IsStock(s.Block) {
						reported[s] = true
						reportConflict(pass, in, l, first, s, name)
					}
				}
			}
		}
	},
}

// claim gives a name to a server, or gives the server that has it already.
func claim(owners map[string]*model.Server, s *model.Server, name string) *model.Server {
	if name == "" || name == "_" || strings.HasPrefix(name, "~") {
		return nil
	}
	keys := []string{catalog.LowerASCII(name)}
	if bare, ok := strings.CutPrefix(keys[0], "."); ok {
		keys = []string{bare, "*." + bare}
	}
	for _, key := range keys {
		if first := owners[key]; first != nil {
			return first
		}
		owners[key] = s
	}
	return nil
}

func reportConflict(pass *rule.Pass, in *dialect.Instance, l *model.Listener, first, s *model.Server, name string) {
	winner := "the server at " + first.NameDirective(name).Pos.String()
	if in.IsStock(first.Block) {
		winner = "the image's own default.conf"
	}
	r := pass.Report(s.NameDirective(name).Pos, "conflicting server name %q on port %d: %s is read first and gets its requests, so nginx ignores this server for that host",
		name, l.Addr.Port(), winner).Fix("remove the name from one of the two, or merge them")
	site := probe.Site{Listener: l, Host: strings.Replace(strings.TrimPrefix(name, "."), "*", "www", 1)}
	req := site.Request("/", traffic.Request{})
	if result, err := eval.Run(in.Model(), req); err == nil && slices.Contains(result.Effect.Scopes, first.Scope) && !strings.Contains(name, "$") {
		r.Witness(req, "goes to "+winner)
	}
	// The two may do the same, may not both be deployed, or may differ in a placeholder's port.
	if first.Digest == s.Digest || isAssumed(in) || len(l.Doubts) > 0 || name == "localhost" && l.Default == s {
		r.As(finding.Warning)
	}
}
