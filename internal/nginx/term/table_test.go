package term

import (
	"math"
	"net/netip"
	"testing"
)

func TestArm(t *testing.T) {
	names := NewTable(
		Entry{Match: Prefix, Text: "www.", Arm: 0}, Entry{Match: Prefix, Text: "www.shop.", Arm: 1},
		Entry{Match: Suffix, Text: ".example", Arm: 2}, Entry{Match: Suffix, Text: ".shop.example", Arm: 3},
		Entry{Text: "www.shop.example", Arm: 4}, Entry{Text: "www.shop.example", Arm: 5},
	)
	ranges := NewTable(Entry{Match: Range, Text: "10", High: "19", Arm: 0}, Entry{Match: Range, Text: "30", High: "30", Arm: 1})
	regexes := NewTable(Entry{Match: Regex, Regex: MustRegex(`\.php$`), Arm: 0}, Entry{Match: Regex, Regex: MustRegex(`^/api/.*`), Arm: 1})
	for _, tt := range []struct {
		name  string
		table *Table
		text  string
		want  int
	}{
		{"an exact name wins, and of two the first", names, "www.shop.example", 4},
		{"then the longest suffix", names, "a.shop.example", 3},
		{"any suffix beats a prefix", names, "www.shop.b.example", 2},
		{"then the longest prefix", names, "www.shop.test", 1},
		{"a name shorter than every entry has no arm", names, "www", NoArm},
		{"a range holds its start", ranges, "10", 0},
		{"and its end", ranges, "19", 0},
		{"a range may hold one value", ranges, "30", 1},
		{"a gap has no arm", ranges, "20", NoArm},
		{"nor has text of another width", ranges, "100", NoArm},
		{"the first regex wins, not the longest match", regexes, "/api/a.php", 0},
		{"a later regex gets the rest", regexes, "/api/a", 1},
		{"an empty table has no arm", NewTable(), "", NoArm},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got, err := tt.table.Arm(tt.text); got != tt.want || err != nil {
				t.Errorf("%q: got %d, %v; want %d", tt.text, got, err, tt.want)
			}
		})
	}
}

func TestAddressesKeepTheirOrderAsText(t *testing.T) {
	previous := ""
	for _, text := range []string{"0.0.0.0", "9.255.255.255", "10.0.0.0", "255.255.255.255", "::", "::ffff:10.0.0.0", "2001:db8::9", "2001:db8::10"} {
		address := netip.MustParseAddr(text)
		written := Addr(address)
		if back, ok := ParseAddr(written); !ok || back != address || written <= previous {
			t.Errorf("%s is %q, which reads as %s and follows %q", text, written, back, previous)
		}
		previous = written
	}
}

func TestSizesKeepTheirOrderAsText(t *testing.T) {
	previous := ""
	for _, n := range []int64{0, 9, 10, 16, 1 << 20, math.MaxInt64} {
		written := Size(n)
		if back := ParseSize(written); back != n || written <= previous {
			t.Errorf("%d is %q, which reads as %d and follows %q", n, written, back, previous)
		}
		previous = written
	}
}
