package strset

import "github.com/ngxproof/ngxproof/internal/strset/pcre"

// partitionSteps is what it costs to build a partition.
const partitionSteps = 32

// A partition divides the bytes into classes, numbered from the most preferred. Partitions are interned.
type partition struct {
	of   [256]uint8 // the class of each byte
	best []byte     // the most preferred byte of each class
}

// partitionBy groups the bytes by a label, which must be below limit.
func (sp *Space) partitionBy(limit int, label func(b byte) int) *partition {
	sp.spend(partitionSteps)
	if len(sp.labels) < limit {
		sp.labels = make([]uint16, 2*limit)
	}
	var of [256]uint8
	best := make([]byte, 0, len(of))
	for _, b := range preferred {
		class := &sp.labels[label(b)]
		if *class == 0 {
			best = append(best, b)
			*class = uint16(len(best))
		}
		of[b] = uint8(*class - 1)
	}
	clear(sp.labels[:limit])
	p := sp.partitions[of]
	if p == nil {
		p = &partition{of: of, best: append([]byte(nil), best...)}
		sp.partitions[of] = p
	}
	return p
}

// meet returns the coarsest partition that refines both.
func (sp *Space) meet(p, q *partition) *partition {
	switch {
	case p == q || len(q.best) == 1:
		return p
	case len(p.best) == 1:
		return q
	}
	key := [2]*partition{p, q}
	m := sp.meets[key]
	if m == nil {
		width := len(q.best)
		m = sp.partitionBy(len(p.best)*width, func(b byte) int { return int(p.of[b])*width + int(q.of[b]) })
		sp.meets[key] = m
	}
	return m
}

// separate returns the partition into a set and the rest.
func (sp *Space) separate(set *pcre.ByteSet) *partition {
	p := sp.ofByteSet[*set]
	if p == nil {
		p = sp.partitionBy(2, func(b byte) int { return int(bit(set.Has(b))) })
		sp.ofByteSet[*set] = p
	}
	return p
}

// isolate returns the partition into one byte and the rest.
func (sp *Space) isolate(b byte) *partition {
	var set pcre.ByteSet
	set.Add(b)
	return sp.separate(&set)
}
