package catalog

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// A unit is a suffix and what it multiplies by.
type unit struct {
	suffix string
	scale  int64
}

const day = 24 * 60 * 60

// The units of each kind, largest first.
var (
	offsetUnits = []unit{{"g", 1 << 30}, {"m", 1 << 20}, {"k", 1 << 10}}
	sizeUnits   = offsetUnits[1:]
	secUnits    = []unit{{"y", 365 * day}, {"M", 30 * day}, {"w", 7 * day}, {"d", day}, {"h", 3600}, {"m", 60}, {"s", 1}}
	msecUnits   = []unit{{"w", 7 * day * 1000}, {"d", day * 1000}, {"h", 3600_000}, {"m", 60_000}, {"s", 1000}, {"ms", 1}}
)

// Parse reads a value of a numeric kind as nginx does. The result counts bytes, milliseconds or seconds.
func (k Kind) Parse(s string) (int64, bool) {
	switch k {
	case Number:
		return addScaled(0, s, 1)
	case Size:
		return parseBytes(s, sizeUnits)
	case Offset:
		return parseBytes(s, offsetUnits)
	case Msec:
		return parseTime(s, msecUnits, 1000)
	case Sec:
		return parseTime(s, secUnits, 1)
	}
	return 0, false
}

// Format spells a value of a numeric kind: a size in the largest unit that fits, a time in seconds if it can be.
func (k Kind) Format(n int64) string {
	var units []unit
	switch k {
	case Size:
		units = sizeUnits
	case Offset:
		units = offsetUnits
	case Msec:
		units = msecUnits[len(msecUnits)-2:]
	case Sec:
		units = secUnits[len(secUnits)-1:]
	}
	for _, u := range units {
		if n != 0 && n%u.scale == 0 {
			return strconv.FormatInt(n/u.scale, 10) + u.suffix
		}
	}
	return strconv.FormatInt(n, 10)
}

// addScaled gives total + digits*scale, unless that overflows.
func addScaled(total int64, digits string, scale int64) (int64, bool) {
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || int64(n) > (math.MaxInt64-total)/scale {
		return 0, false
	}
	return total + int64(n)*scale, true
}

func parseBytes(s string, units []unit) (int64, bool) {
	for _, u := range units {
		if s != "" && s[len(s)-1]|0x20 == u.suffix[0] {
			return addScaled(0, s[:len(s)-1], u.scale)
		}
	}
	return addScaled(0, s, 1)
}

// parseTime reads numbers with units that fall from left to right, as in "1h 30m". A number with
// no unit counts seconds, and a unit with no number counts nothing.
func parseTime(s string, units []unit, second int64) (total int64, ok bool) {
	if !strings.ContainsAny(s, "0123456789") {
		return 0, false
	}
	for s != "" {
		rest := strings.TrimLeft(s, "0123456789")
		digits := "0" + s[:len(s)-len(rest)]
		if rest == "" {
			return addScaled(total, digits, second)
		}
		suffix := rest[:1]
		if strings.HasPrefix(rest, "ms") {
			suffix = "ms"
		}
		// A space stands for "s", and no unit may follow it.
		i := slices.IndexFunc(units, func(u unit) bool { return u.suffix == suffix || suffix == " " && u.suffix == "s" })
		if i < 0 {
			return 0, false
		}
		if total, ok = addScaled(total, digits, units[i].scale); !ok {
			return 0, false
		}
		if units = units[i+1:]; suffix == " " {
			units = nil
		}
		s = strings.TrimLeft(rest[len(suffix):], " ")
	}
	return total, true
}
