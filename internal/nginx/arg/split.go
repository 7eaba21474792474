package arg

import (
	"math"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A Bucket is the hashes from Low up to End that one line of split_clients takes.
type Bucket struct {
	Line     *syntax.Directive
	Low, End uint64
}

// A Split is the block of a split_clients.
type Split struct {
	// Buckets leaves out the empty ones.
	Buckets []Bucket
	// Shares counts the hashes of each value. Those that no line takes give "".
	Shares map[string]uint64
	// Heaviest is the value with the largest share.
	Heaviest string
}

// ParseSplit reads the lines of a split_clients.
func ParseSplit(lines []*syntax.Directive) (Split, error) {
	const hashes = math.MaxUint32 + 1
	s, low := Split{Shares: map[string]uint64{}}, uint64(0)
	for _, line := range lines {
		end := uint64(hashes)
		if line.Name != "*" {
			percent, err := strconv.ParseFloat(strings.TrimSuffix(line.Name, "%"), 64)
			if err != nil {
				return Split{}, err
			}
			end = low + uint64(math.Round(percent*100))*math.MaxUint32/10000
		}
		if end > low {
			s.Buckets = append(s.Buckets, Bucket{line, low, end})
		}
		s.Shares[line.Word(0)] += end - low
		low = end
	}
	s.Shares[""] += hashes - low
	for _, b := range s.Buckets {
		if value := b.Line.Word(0); s.Shares[value] > s.Shares[s.Heaviest] {
			s.Heaviest = value
		}
	}
	return s, nil
}
