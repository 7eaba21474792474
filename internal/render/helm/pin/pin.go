// Package pin replaces the template functions that answer differently each time: random text, the clock,
// keys and certificates, salted hashes, and the order of a map's keys.
//
// A pinned answer has the form of a real one and follows from a seed alone, so two renders of one source
// are equal. None of it is secret or strong: it must never be deployed.
package pin

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"text/template"
	"time"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// A Source answers for the functions.
type Source struct {
	// Seed is called once for each call of a function, with its name. Equal seeds give equal answers.
	Seed func(function string) string
	// Other gives answers that differ from the usual ones, to find what depends on them.
	Other bool
}

// Funcs gives the functions, under Sprig's names.
func (s Source) Funcs() template.FuncMap {
	return template.FuncMap{
		"randAlphaNum": s.text("randAlphaNum", letters+digits),
		"randAlpha":    s.text("randAlpha", letters),
		"randNumeric":  s.text("randNumeric", digits),
		// Punctuation would break YAML by the luck of the seed.
		"randAscii": s.text("randAscii", letters+digits),
		"randBytes": func(n int) string { return base64.StdEncoding.EncodeToString(s.bytes("randBytes", n)) },
		"randInt":   func(low, high int) int { return low + s.below(s.generator("randInt", false), high-low) },
		"uuidv4":    s.uuid,
		"shuffle":   s.shuffle,
		"keys":      s.keys,
		"values":    s.values,
		"now":       func() time.Time { return s.now("now") },
		"ago":       s.ago,

		"date":           func(layout string, date any) string { return s.date(layout, date, "UTC") },
		"dateInZone":     s.date,
		"date_in_zone":   s.date,
		"htmlDate":       func(date any) string { return s.date(time.DateOnly, date, "UTC") },
		"htmlDateInZone": func(date any, zone string) string { return s.date(time.DateOnly, date, zone) },

		"bcrypt":     func(password string) string { return s.bcrypt("bcrypt", password) },
		"htpasswd":   s.htpasswd,
		"encryptAES": s.encryptAES,

		"genPrivateKey":            s.genPrivateKey,
		"genCA":                    s.genCA,
		"genCAWithKey":             s.genCAWithKey,
		"genSelfSignedCert":        s.genSelfSignedCert,
		"genSelfSignedCertWithKey": s.genSelfSignedCertWithKey,
		"genSignedCert":            s.genSignedCert,
		"genSignedCertWithKey":     s.genSignedCertWithKey,
	}
}

func (s Source) generator(function string, other bool) *rand.ChaCha8 {
	return rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, s.Seed(function), other)))
}

func (s Source) bytes(function string, n int) []byte {
	data := make([]byte, n)
	_, _ = s.generator(function, s.Other).Read(data) // It never fails.
	return data
}

// below picks a number under n. The other answer is the next one, so that even a coin falls otherwise.
func (s Source) below(g *rand.ChaCha8, n int) int {
	i := rand.New(g).IntN(n)
	if s.Other {
		return (i + 1) % n
	}
	return i
}

func (s Source) text(function, alphabet string) func(int) string {
	return func(n int) string {
		g, text := s.generator(function, false), make([]byte, max(n, 0))
		for i := range text {
			text[i] = alphabet[s.below(g, len(alphabet))]
		}
		return string(text)
	}
}

func (s Source) uuid() string {
	b := s.bytes("uuidv4", 16)
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (s Source) shuffle(text string) string {
	runes := []rune(text)
	rand.New(s.generator("shuffle", s.Other)).Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] })
	return string(runes)
}

// ordered gives the keys of a map, which Sprig gives in no order.
func (s Source) ordered(function string, dict map[string]any) []string {
	keys := slices.Sorted(maps.Keys(dict))
	if len(keys) > 1 {
		if s.Seed(function); s.Other {
			slices.Reverse(keys)
		}
	}
	return keys
}

func (s Source) keys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, s.ordered("keys", dict)...)
	}
	return keys
}

func (s Source) values(dict map[string]any) []any {
	values := []any{}
	for _, key := range s.ordered("values", dict) {
		values = append(values, dict[key])
	}
	return values
}

func (s Source) now(function string) time.Time {
	if s.Seed(function); s.Other {
		return time.Date(2027, time.February, 3, 13, 5, 6, 7e6, time.UTC)
	}
	return time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
}

// instant reads a date as Sprig does: what is neither a time nor a whole number is now.
func (s Source) instant(date any) time.Time {
	switch date := date.(type) {
	case time.Time:
		return date
	case int64:
		return time.Unix(date, 0)
	case int:
		return time.Unix(int64(date), 0)
	}
	return s.now("date")
}

func (s Source) ago(date any) string {
	return s.now("ago").Sub(s.instant(date)).Round(time.Second).String()
}

func (s Source) date(layout string, date any, zone string) string {
	location, err := time.LoadLocation(zone)
	if err != nil || location == time.Local {
		location = time.UTC
	}
	return s.instant(date).In(location).Format(layout)
}
