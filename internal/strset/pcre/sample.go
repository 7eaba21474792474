package pcre

// maxSample bounds a sample, since counted repeats multiply.
const maxSample = 256

// Sample gives a short, readable text that the pattern is likely to match: it takes the first of each
// alternative and passes over assertions. It costs no search, and proves nothing.
func (re *Regexp) Sample() (string, bool) {
	text := re.tree.appendSample(nil)
	return string(text), re.unsupported == "" && len(text) < maxSample
}

func (e *expr) appendSample(text []byte) []byte {
	switch e.kind {
	case exprBytes:
		return append(text, e.set.Readable())
	case exprConcat, exprCapture, exprAtomic:
		for _, sub := range e.subs {
			text = sub.appendSample(text)
		}
	case exprAlternate:
		return e.subs[0].appendSample(text)
	case exprRepeat:
		for i := 0; i < e.min && len(text) < maxSample && e.subs[0].width().max > 0; i++ {
			text = e.subs[0].appendSample(text)
		}
	}
	return text
}

// Readable gives the byte of a set that a person would type, or 0 if it is empty.
func (s ByteSet) Readable() byte {
	for _, span := range []string{"xx", "az", "19", "00", "AZ", "--", "!~"} {
		if b := s.next(int(span[0])); b <= int(span[1]) {
			return byte(b)
		}
	}
	return byte(s.next(0))
}
