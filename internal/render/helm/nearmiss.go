package helm

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Words shorter than these differ by one or two letters without being slips: "host" and "port".
const (
	shortestForOneSlip  = 5
	shortestForTwoSlips = 10
)

// nearMiss gives the known key that a key is most likely a slip for, or nothing.
func nearMiss(key string, known []string) (meant string) {
	least := 3
	for _, candidate := range known {
		if slips := slips(fold(key), fold(candidate)); slips < least && candidate != key {
			meant, least = candidate, slips
		}
	}
	return meant
}

// fold removes the differences of case and separators.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// slips counts the typing mistakes between two words, or gives 3 if they are different words.
func slips(a, b string) int {
	if len(a) > len(b) {
		a, b = b, a
	}
	if len(b)-len(a) > len("Count") || a == "" || digits(a) != digits(b) || opposites(a, b) {
		return 3
	}
	switch distance := levenshtein.ComputeDistance(a, b); {
	case distance == 0:
		return 0
	case distance == 1 && len(b) >= shortestForOneSlip && b != a+"s" || b == a+"s" && a != "http", distance == 2 && swapped(a, b):
		return 1
	case distance == 2 && len(b) >= shortestForTwoSlips, strings.TrimSuffix(a, "s")+"count" == b:
		return 2
	}
	return 3
}

func digits(word string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, word)
}

// opposites recognises the pairs of keys that charts really have side by side.
func opposites(a, b string) bool {
	same := strings.NewReplacer("min", "max", "https", "http", "ingress", "egress", "internal", "external", "uid", "gid", "tcp", "udp", "uri", "url")
	return a != b && same.Replace(a) == same.Replace(b)
}

// swapped reports whether two neighbouring letters have changed places.
func swapped(a, b string) bool {
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return len(a) == len(b) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
