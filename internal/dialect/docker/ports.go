package docker

import (
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxRange is the most ports of one range that are taken one by one. A wider one is not about nginx.
const maxRange = 16

// published gives the ports of a service.
func published(service *kube.Node) []dialect.Port {
	var ports []dialect.Port
	for _, item := range service.Get("ports").Items() {
		text, at := item.Value, item.Pos
		if target := item.Get("target"); target != nil {
			text, at = item.Get("host_ip").String()+":"+item.Get("published").String()+":"+target.Value+"/"+item.Get("protocol").String(), target.Pos
		}
		ports = append(ports, parsePorts(text, "ports", at)...)
	}
	return ports
}

// parsePorts reads "[[address:]outer:]inner[/protocol]", where each port may be a range.
func parsePorts(text, by string, at source.Pos) []dialect.Port {
	text, protocol, _ := strings.Cut(text, "/")
	parts := strings.Split(":"+text, ":")
	outer, _ := parseRange(parts[len(parts)-2])
	first, last := parseRange(parts[len(parts)-1])
	if first == 0 || last-first >= maxRange {
		return nil
	}
	address := strings.TrimPrefix(strings.Join(parts[:len(parts)-2], ":"), ":")
	var ports []dialect.Port
	for inner := first; inner <= last; inner++ {
		port := dialect.Port{Inner: inner, Address: address, By: by, Pos: at, UDP: strings.EqualFold(protocol, "udp")}
		if outer > 0 {
			port.Outer = outer + inner - first
		}
		ports = append(ports, port)
	}
	return ports
}

// parseRange gives 0 for what is not a port.
func parseRange(text string) (first, last int) {
	from, to, _ := strings.Cut(text, "-")
	low, err := strconv.ParseUint(from, 10, 16)
	if err != nil {
		return 0, 0
	}
	high, _ := strconv.ParseUint(to, 10, 16) // Without one, it is a single port.
	return int(low), int(max(low, high))
}
