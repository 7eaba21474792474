package routes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// named gives the directives of one block that have a name.
func named(block []*syntax.Directive, name string) (found []*syntax.Directive) {
	for _, d := range block {
		if d.Name == name {
			found = append(found, d)
		}
	}
	return found
}

func isInternal(location *syntax.Directive) bool {
	return strings.HasPrefix(location.Word(0), "@") || named(location.Block, "internal") != nil
}

// routesByLocation gives the first claim to each location.
func routesByLocation(proxy *edge.Proxy) map[*syntax.Directive]*edge.Route {
	routes := make(map[*syntax.Directive]*edge.Route, len(proxy.Routes))
	for _, r := range proxy.Routes {
		for _, l := range r.Locations {
			routes[l] = cmp.Or(routes[l], r)
		}
	}
	return routes
}

// originOf gives the start of the URLs of a host on a server, with TLS if the server has it.
func originOf(server *syntax.Directive, host string) (origin string) {
	host = strings.Replace(cmp.Or(host, "site.example"), "*", "x0", 1)
	for _, listen := range named(server.Block, "listen") {
		port := listen.Word(0)[strings.LastIndexByte(listen.Word(0), ':')+1:]
		if slices.Contains(listen.Args, "ssl") && named(server.Block, "ssl_certificate") != nil {
			return strings.TrimSuffix("https://"+host+":"+port, ":443")
		} else if origin == "" && !slices.Contains(listen.Args, "ssl") {
			origin = strings.TrimSuffix("http://"+host+":"+port, ":80")
		}
	}
	return origin
}

func hasUnknown(block []*syntax.Directive) bool {
	return slices.ContainsFunc(slices.Collect(edge.Own(block)), func(d *syntax.Directive) bool { return d.Remark == syntax.UnknownRemark })
}
