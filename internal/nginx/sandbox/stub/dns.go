package stub

import (
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// maxQuery is the most that a query over UDP holds.
	maxQuery = 512
	// answerTTL is a day, so that no answer runs out during a run.
	answerTTL = 24 * 60 * 60
)

// ServeDNS answers each query for an IPv4 address with the one that lookup gives, until conn is closed.
func ServeDNS(conn net.PacketConn, lookup func(name string) netip.Addr) {
	packet := make([]byte, maxQuery)
	for {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
			continue
		}
		m.Response = true
		if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: answerTTL},
				Body:   &dnsmessage.AResource{A: lookup(strings.TrimSuffix(q.Name.String(), ".")).As4()},
			}}
		}
		if answer, err := m.Pack(); err == nil {
			_, _ = conn.WriteTo(answer, from)
		}
	}
}
