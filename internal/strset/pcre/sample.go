package pcre

import "slices"

// maxSample bounds a sample, since counted repeats multiply.
const maxSample = 256

// Sample gives a short, readable text that the pattern is likely to match. It passes over assertions and
// costs no search, so it proves nothing.
func (re *Regexp) Sample() (string, bool) { return re.Variant(0) }

// Variant is Sample with the nth of each alternative, and for an odd n with each optional part.
func (re *Regexp) Variant(n int) (string, bool) {
	text := re.tree.appendSample(nil, n)
	return string(text), re.unsupported == "" && len(text) < maxSample
}

func (e *expr) appendSample(text []byte, n int) []byte {
	switch e.kind {
	case exprBytes:
		return append(text, e.set.readable())
	case exprConcat, exprCapture, exprAtomic:
		for _, sub := range e.subs {
			text = sub.appendSample(text, n)
		}
	case exprAlternate:
		return e.subs[n%len(e.subs)].appendSample(text, n)
	case exprRepeat:
		for i := 0; i < max(e.min, n%2) && i != e.max && len(text) < maxSample && e.subs[0].width().max > 0; i++ {
			text = e.subs[0].appendSample(text, n)
		}
	}
	return text
}

// readable gives the byte of a set that a person would type, or 0 if it is empty.
func (s ByteSet) readable() byte {
	for _, span := range []string{"xx", "az", "19", "00", "AZ", "--", "!~"} {
		if b := s.next(int(span[0])); b <= int(span[1]) {
			return byte(b)
		}
	}
	return byte(s.next(0))
}

// MayCapture reports whether some part of a group can match a byte.
func (re *Regexp) MayCapture(group int, b byte) bool {
	return re.tree.has(func(e *expr) bool {
		return e.kind == exprCapture && e.group == group && e.has(func(e *expr) bool { return e.kind == exprBytes && e.set.Has(b) })
	})
}

// has reports whether a test holds of e or of any expression in it.
func (e *expr) has(test func(*expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.subs, func(sub *expr) bool { return sub.has(test) })
}
