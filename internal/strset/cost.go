package strset

import "github.com/ngxproof/ngxproof/internal/strset/pcre"

// A cost says how unwilling a person would be to type a string.
type cost int32

const (
	costOfX cost = 10
	// costOfOdd is that of a space. It makes a dozen more letters the better choice.
	costOfOdd cost = 200
	// far is the cost of what cannot be reached. No sum of others comes to it.
	far cost = 1 << 28
)

func (c cost) plus(d cost) cost {
	if c == far || d == far {
		return far
	}
	return min(c+d, far-1)
}

// preferred lists all bytes, best first, and byteCost gives the cost of each.
var preferred, byteCost = rankBytes()

func rankBytes() (order []byte, costs [256]cost) {
	rank := func(c cost, bounds string) {
		for i := 0; i < len(bounds); i += 2 {
			for b := int(bounds[i]); b <= int(bounds[i+1]); b++ {
				if costs[b] == 0 {
					order, costs[b] = append(order, byte(b)), c
				}
			}
		}
	}
	rank(costOfX, "xx")
	rank(costOfX+1, "az")
	rank(costOfX+2, "1900")
	rank(costOfX+3, "//..--__")
	rank(costOfX+5, "AZ")
	rank(costOfX*2, "~~,,==++::@@!!")
	rank(costOfX*2+4, "!~")
	rank(costOfOdd, "  ")
	rank(costOfOdd+10, "\x80\xff\x01\x09\x0b\x0c\x0e\x7f")
	rank(costOfOdd+20, "\n\n\r\r\x00\x00")
	return order, costs
}

func costOf(w string) cost {
	var total cost
	for i := range len(w) {
		total = total.plus(byteCost[w[i]])
	}
	return total
}

func costOfLength(n int) cost { return cost(min(n*int(costOfX), int(far-1))) }

func cheapestIn(set *pcre.ByteSet) cost {
	for _, b := range preferred {
		if set.Has(b) {
			return byteCost[b]
		}
	}
	return far
}

func readable(w string) bool {
	for i := range len(w) {
		if byteCost[w[i]] >= costOfOdd {
			return false
		}
	}
	return true
}
