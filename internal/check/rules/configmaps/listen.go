package configmaps

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// A socket is a port that nginx opens, in http, stream or mail.
type socket struct {
	arg.Listen
	pos source.Pos
	// http says that the server is in the http block, stock that it is the image's, and status that it
	// only serves nginx's counters.
	udp, http, stock, status bool
}

func (s socket) port() int { return int(s.Addr.Port()) }

func (s socket) has(port int, udp bool) bool {
	return s.udp == udp && port >= s.port() && port <= max(s.port(), int(s.LastPort))
}

func (s socket) isLocal() bool {
	return s.Host == "localhost" || s.Host == "" && s.Addr.Addr().IsLoopback()
}

func (s socket) isIPv6Only() bool { return s.Host == "" && s.Addr.Addr().Is6() && !s.DualStack }

// sockets are those of an instance, with each address and port once.
type sockets struct {
	all []socket
	// complete says that nothing unknown could open another.
	complete bool
}

// socketsOf gives none for an nginx outside a container, or one that is known to have the wrong config.
func socketsOf(in *dialect.Instance) sockets {
	if in.Container == nil || finding.HasError(in.Container.Faults) {
		return sockets{}
	}
	found := sockets{complete: len(in.Gaps()) == 0 && !in.Config.Fragment}
	type place struct {
		addr netip.AddrPort
		udp  bool
	}
	index := map[place]int{}
	for _, top := range in.Config.Directives {
		for _, server := range top.Block {
			found.complete = found.complete && server.Name != "include"
			if server.Name != "server" {
				continue
			}
			for _, s := range found.ofServer(server, top.Name == "http") {
				s.stock = isStock(in, s.pos)
				if i, seen := index[place{s.Addr, s.udp}]; !seen {
					index[place{s.Addr, s.udp}], found.all = len(found.all), append(found.all, s)
				} else {
					old := &found.all[i]
					old.SSL, old.status = old.SSL || s.SSL, old.status && s.status
					if old.stock {
						old.pos, old.stock = s.pos, s.stock
					}
				}
			}
		}
	}
	return found
}

func (ss *sockets) ofServer(server *syntax.Directive, http bool) []socket {
	var own []socket
	listens, status := false, false
	for _, d := range server.Block {
		switch d.Name {
		case "include":
			ss.complete = false
		case "location":
			status = status || slices.ContainsFunc(d.Block, func(d *syntax.Directive) bool { return d.Name == "stub_status" })
		case "listen":
			l, err := arg.ParseListen(d.Args)
			if listens = true; err != nil || l.Host != "" && l.NoPort && l.Host != "localhost" { // A placeholder reads as a host.
				ss.complete = false
			} else if l.Unix == "" {
				own = append(own, socket{Listen: l, pos: d.Pos, http: http, udp: l.QUIC || slices.Contains(d.Args, "udp")})
			}
		}
	}
	if !listens && http {
		own = append(own, socket{Listen: arg.Listen{Addr: netip.AddrPortFrom(netip.IPv4Unspecified(), 80), NoPort: true}, pos: server.Pos, http: true})
	}
	for i := range own {
		own[i].status = status && !slices.ContainsFunc(server.Block, func(d *syntax.Directive) bool { return d.Name == "root" }) && len(server.Block) < maxStatusServer
	}
	return own
}

// maxStatusServer is more directives than a server has that is there for stub_status alone.
const maxStatusServer = 8

// on gives those that have a port.
func (ss sockets) on(port int, udp bool) []socket {
	var on []socket
	for _, s := range ss.all {
		if s.has(port, udp) {
			on = append(on, s)
		}
	}
	return on
}

// ports spells the ports for a message.
func (ss sockets) ports() string {
	var numbers []int
	for _, s := range ss.all {
		numbers = append(numbers, s.port())
	}
	return listedPorts(numbers)
}

func listedPorts(numbers []int) string {
	var names []string
	for _, n := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		names = append(names, strconv.Itoa(n))
	}
	return listed(names)
}

// isStock reports whether a place is the image's line, where the directives of its own files are.
func isStock(in *dialect.Instance, at source.Pos) bool {
	image := in.Container.Spec.Image.Pos
	return at.File == image.File && at.Line == image.Line
}

func isKnownImage(in *dialect.Instance) bool { return in.Container.Defaults.Prefix != "" }

// runsAlone reports whether nginx is known to be the only server in its container.
func runsAlone(in *dialect.Instance) bool {
	spec := in.Container.Spec
	return isKnownImage(in) && len(in.Gaps()) == 0 &&
		!slices.ContainsFunc(slices.Concat(spec.Entrypoint, spec.Args), func(w container.Word) bool { return strs.Mentions(w.Text, " & ", " &\n") }) &&
		!slices.ContainsFunc(spec.Layers, func(l container.Layer) bool {
			return (hasOwnCommand(spec) || addsStartScript(spec)) && (len(l.Unknown) > 0 || strs.Mentions(l.Run, "install", "apk "))
		})
}

func hasOwnCommand(spec container.Spec) bool {
	words := slices.Concat(spec.Entrypoint, spec.Args)
	return len(words) > 0 && words[0].Text != "nginx"
}

func addsStartScript(spec container.Spec) bool {
	return slices.ContainsFunc(spec.Layers, func(l container.Layer) bool {
		for name := range l.Files {
			if strings.HasPrefix(name, "/docker-entrypoint") {
				return true
			}
		}
		return false
	}) || slices.ContainsFunc(spec.Mounts, func(m container.Mount) bool { return strings.HasPrefix(m.At.Text, "/docker-entrypoint") })
}

// sharesNetwork reports whether another container, or the host, may answer on nginx's addresses.
func sharesNetwork(in *dialect.Instance) bool {
	switch {
	case in.Pod != nil:
		return len(workload.Running(in.Pod)) > 1 || hasUnseenNeighbours(in)
	case in.Service != nil:
		mode := in.Service.Get("network_mode").String()
		return mode != "" && mode != "bridge" || slices.ContainsFunc(in.Service.Project, func(other *dialect.Service) bool {
			return other.Get("network_mode").String() == "service:"+in.Service.Key
		})
	}
	return true // An image may be run as a sidecar.
}

// hasUnseenNeighbours reports whether a pod shares its network with what its spec does not list.
func hasUnseenNeighbours(in *dialect.Instance) bool {
	return in.Pod.Spec.Get("hostNetwork").True() || workload.IsMarked(in.Pod.Template, "inject", "dapr.io", "sidecar")
}
