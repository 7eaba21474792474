package objects

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An upstream is a backend of nginx whose name DNS must resolve.
type upstream struct {
	host string
	port int
	at   source.Pos
}

// upstreamsOf gives the backends that the configs of a pod name, each once. It does not follow variables.
func upstreamsOf(instances []*dialect.Instance, pod *kube.Pod) (all []upstream) {
	local, seen := map[string]bool{"localhost": true}, map[upstream]bool{}
	for _, alias := range pod.Spec.Get("hostAliases").Items() {
		for _, name := range alias.Get("hostnames").Items() {
			local[name.Value] = true
		}
	}
	for _, in := range instances {
		eachDirective(in.Config.Directives, "", func(d *syntax.Directive, inside string) {
			switch {
			case len(d.Args) == 0 || d.Recovered:
			case d.Name == "upstream":
				local[strings.ToLower(d.Args[0])] = true
			case d.Name == "server" && inside == "upstream", strings.HasSuffix(d.Name, "_pass") && !syntax.IsTable(inside):
				if u, ok := parseUpstream(d.Args[0]); ok && !seen[u] {
					seen[u], u.at = true, d.Pos
					all = append(all, u)
				}
			}
		})
	}
	return slices.DeleteFunc(all, func(u upstream) bool { return local[u.host] })
}

func eachDirective(directives []*syntax.Directive, inside string, visit func(d *syntax.Directive, inside string)) {
	for _, d := range directives {
		visit(d, inside)
		eachDirective(d.Block, d.Name, visit)
	}
}

func parseUpstream(url string) (upstream, bool) {
	port := 80
	if scheme, rest, ok := strings.Cut(url, "://"); ok {
		if url = rest; scheme == "https" || scheme == "grpcs" {
			port = 443
		}
	}
	url, _, _ = strings.Cut(url, "/")
	address, err := arg.ParseAddress(strings.TrimSuffix(url, "$request_uri"), false)
	named := err == nil && address.Host != "" && !address.IP.IsValid() && !strings.Contains(address.Host, "$")
	return upstream{host: strings.ToLower(address.Host), port: cmp.Or(int(address.Port), port)}, named
}
