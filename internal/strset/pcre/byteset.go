package pcre

import "math/bits"

// A ByteSet is a set of bytes, one bit for each.
type ByteSet [4]uint64

// The classes of the C locale.
var (
	anyByte     = ByteSet{}.complement()
	notNewline  = spans("\n\n").complement()
	digitBytes  = spans("09")
	wordBytes   = spans("09AZ__az")
	spaceBytes  = spans("\t\r  ")
	hspaceBytes = spans("\t\t  \xa0\xa0")
	vspaceBytes = spans("\n\r\x85\x85")
)

// IsWord reports whether \w matches b.
func IsWord(b byte) bool { return wordBytes.Has(b) }

// Has reports whether b is in the set.
func (s *ByteSet) Has(b byte) bool { return s[b>>6]&(1<<(b&63)) != 0 }

// Add puts b in the set.
func (s *ByteSet) Add(b byte) { s[b>>6] |= 1 << (b & 63) }

// spans makes a set from pairs of inclusive bounds.
func spans(bounds string) ByteSet {
	var s ByteSet
	for i := 0; i < len(bounds); i += 2 {
		s.addRange(rune(bounds[i]), rune(bounds[i+1]))
	}
	return s
}

// addRange adds the code points from lo to hi that are bytes.
func (s *ByteSet) addRange(lo, hi rune) {
	for c := lo; c <= min(hi, 0xff); c++ {
		s.Add(byte(c))
	}
}

func (s ByteSet) union(t ByteSet) ByteSet {
	return ByteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

func (s ByteSet) complement() ByteSet { return ByteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

// folded adds the other case of each ASCII letter.
func (s ByteSet) folded() ByteSet {
	const upper = (1<<26 - 1) << ('A' - 64)
	const shift = 'a' - 'A'
	s[1] |= (s[1]&upper)<<shift | (s[1]>>shift)&upper
	return s
}

func (s ByteSet) size() int {
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) + bits.OnesCount64(s[2]) + bits.OnesCount64(s[3])
}

// next returns the least member that is at least from, or 256.
func (s ByteSet) next(from int) int {
	for ; from < 256; from = from&^63 + 64 {
		if rest := s[from>>6] >> (from & 63); rest != 0 {
			return from + bits.TrailingZeros64(rest)
		}
	}
	return 256
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLower(b byte) bool  { return 'a' <= b && b <= 'z' }
func isLetter(b byte) bool { return isLower(b | 0x20) }
