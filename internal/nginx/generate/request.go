package generate

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// maxTries is how many texts are drawn in search of one that a regex matches.
const maxTries = 30

var (
	// bodySizes lie on both sides of each limit in the grammar.
	bodySizes       = []int64{1, 10, 11, 1024, 1025, 1<<20 + 1, 2<<20 + 1}
	authStatuses    = []int{204, 401, 401, 403, 403, 302, 500}
	backendStatuses = []int{201, 204, 301, 302, 304, 401, 403, 404, 404, 500, 502, 503}
)

// Requests makes n requests from a seed. Most are for a server and a location of the config.
func (c *Config) Requests(seed uint64, n int) []traffic.Request {
	r := newRandom(seed, "requests")
	var servers []*syntax.Directive
	for _, server := range c.servers() {
		if len(listensOf(server)) > 0 {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		servers = []*syntax.Directive{{}}
	}
	requests := make([]traffic.Request, n)
	for i := range requests {
		requests[i] = r.request(pick(r, servers))
	}
	return requests
}

// listensOf gives the addresses on which a request can reach a server.
func listensOf(server *syntax.Directive) []arg.Listen {
	directives := named(server, "listen")
	if len(directives) == 0 {
		directives = []*syntax.Directive{{Args: []string{"80"}}}
	}
	var listens []arg.Listen
	for _, d := range directives {
		if l, err := arg.ParseListen(d.Args); err == nil && l.Unix == "" {
			listens = append(listens, l)
		}
	}
	return listens
}

func (r random) request(server *syntax.Directive) traffic.Request {
	l := pick(r, listensOf(server))
	req := traffic.Request{
		URL:     r.origin(l, r.host(server)) + r.respell(r.path(server)) + r.expand("query"),
		Headers: r.headers("header"),
		Given:   r.given(),
	}
	if addr := l.Addr.Addr(); addr.Is6() {
		req.ClientIP = netip.MustParseAddr(r.expand("client6"))
	} else {
		if r.oneIn(2) {
			req.ClientIP = netip.MustParseAddr(r.expand("client4"))
		}
		if !addr.IsUnspecified() {
			req.ServerIP = addr
		}
	}
	if r.oneIn(12) {
		req.Headers["Host"] = r.expand("odd-host")
	}
	if r.oneIn(4) {
		if req.Method = r.expand("method"); req.Method != http.MethodHead && r.oneIn(2) {
			req.BodySize = pick(r, bodySizes)
		}
	}
	return req
}

// origin now and then speaks plain HTTP to a TLS port, or the reverse.
func (r random) origin(l arg.Listen, host string) string {
	scheme, usualPort := "http://", uint16(80)
	if l.SSL != r.oneIn(30) {
		scheme, usualPort = "https://", 443
	}
	if port := l.Addr.Port(); port != usualPort {
		host += ":" + strconv.Itoa(int(port))
	}
	return scheme + host
}

func (r random) host(server *syntax.Directive) string {
	directives := named(server, "server_name")
	if len(directives) == 0 || r.oneIn(6) {
		return r.expand("host")
	}
	name := pick(r, pick(r, directives).Args)
	if pattern, ok := strings.CutPrefix(name, "~"); ok {
		return r.matching("host", pattern)
	}
	return r.matching("host", strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".+")+"$")
}

func (r random) path(server *syntax.Directive) string {
	var locations []arg.Location
	for _, s := range sitesIn(server) {
		if l, err := arg.ParseLocation(s.Args); s.Name == "location" && err == nil && l.Kind != arg.LocationNamed && l.Path != "/auth" {
			locations = append(locations, l)
		}
	}
	if len(locations) == 0 || r.oneIn(6) {
		return r.expand("path")
	}
	l := pick(r, locations)
	switch path := strings.ReplaceAll(l.Path, " ", "%20"); {
	case l.Kind == arg.LocationRegex:
		return r.matching("path", l.Path)
	case r.oneIn(12):
		return strings.TrimSuffix(path, "/")
	case l.Kind == arg.LocationExact:
		return path
	default:
		return path + r.expand("tail")
	}
}

// matching gives a text of a rule that the pattern matches, if it finds one and Go can read the pattern.
func (r random) matching(rule, pattern string) string {
	text := r.expand(rule)
	re, err := regexp.Compile("(?i)" + pattern)
	for i := 0; err == nil && i < maxTries && !re.MatchString(text); i++ {
		text = r.expand(rule)
	}
	return text
}

// respell now and then writes a path in another way that nginx takes for the same.
func (r random) respell(path string) string {
	switch last := strings.LastIndexByte(path, '/'); {
	case last < 0 || !r.oneIn(6):
		return path
	case r.oneIn(3):
		return strings.Replace(path, "a", "%61", 1)
	case last == 0:
		return "/." + r.expand("detour") + path[1:]
	default:
		return path[:last] + r.expand("detour") + path[last+1:]
	}
}

func (r random) headers(rule string) map[string]string {
	headers := map[string]string{}
	for range r.IntN(4) {
		// One with an empty value is left out: to the model it is absent, by definition.
		if name, value, _ := strings.Cut(r.expand(rule), ": "); value != "" {
			headers[name] = value
		}
	}
	return headers
}

func (r random) given() (g traffic.Given) {
	if r.oneIn(4) {
		g.Files = []string{r.plainFile()}
	}
	if r.oneIn(8) {
		g.Users = []string{"eve:given"}
	}
	if r.oneIn(3) {
		g.AuthStatus, g.AuthHeaders = pick(r, authStatuses), r.headers("auth-header")
	}
	if r.oneIn(4) {
		g.BackendStatus = pick(r, backendStatuses)
	}
	if r.oneIn(3) {
		g.BackendHeaders = r.headers("backend-header")
	}
	if r.oneIn(8) {
		g.FallbackStatus = pick(r, backendStatuses)
	}
	if r.oneIn(25) {
		g.Failure = http.StatusBadGateway
	}
	return g
}

// plainFile gives the name of a file that can stand beside those of the tree.
func (r random) plainFile() string {
	for {
		name := r.expand("given-file")
		isFolder := func(file string) bool { return strings.HasPrefix(file, name+"/") }
		if !strings.Contains(name, ".php/") && !strings.Contains(name, "/.") && !slices.ContainsFunc(files, isFolder) {
			return name
		}
	}
}
