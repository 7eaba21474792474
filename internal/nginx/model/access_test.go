package model

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// someAddresses gives runs of neighbours at both ends of each family and inside it.
func someAddresses() (addresses []netip.Addr) {
	for _, start := range []string{"0.0.0.0", "10.0.0.240", "255.255.255.224", "::", "2001:db8::f0", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffe0"} {
		a := netip.MustParseAddr(start)
		for range 32 {
			addresses, a = append(addresses, a), a.Next()
		}
	}
	return addresses
}

func TestPaintGivesAnAddressToTheFirstNetworkThatHoldsIt(t *testing.T) {
	addresses := someAddresses()
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var networks []netip.Prefix
		var spans []span
		for i := range rng.IntN(40) {
			a := addresses[rng.IntN(len(addresses))]
			bits := a.BitLen() - rng.IntN(6)
			if rng.IntN(20) == 0 {
				bits = rng.IntN(2)
			}
			networks = append(networks, netip.PrefixFrom(a, bits).Masked())
			spans = append(spans, spanOf(networks[i], i, new(syntax.Directive)))
		}
		table, lines := paint(spans)
		for _, a := range addresses {
			want := slices.IndexFunc(networks, func(p netip.Prefix) bool { return p.Contains(a) })
			if got, _ := table.Arm(term.Addr(a)); got != want {
				t.Fatalf("seed %d: %s goes to network %d, want %d of %v", seed, a, got, want, networks)
			}
		}
		for i, e := range table.Entries {
			if lines[i] != spans[e.Arm].line {
				t.Fatalf("seed %d: entry %d has the line of another network", seed, i)
			}
			if e.Text > e.High || i > 0 && table.Entries[i-1].High >= e.Text {
				t.Fatalf("seed %d: the ranges are not sorted and disjoint: %v", seed, table.Entries)
			}
		}
	}
}
