package validate

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// table checks a block that holds rows of data.
func (c *checker) table(u use) {
	switch u.Name {
	case "map":
		m := mapTable{checker: c, section: u.in.section, keys: make(hostSet, len(u.Block))}
		c.rows(u, expanded, m.row)
	case "geo":
		g := geoTable{checker: c, section: u.in.section, spans: map[uint32][]span{}}
		c.rows(u, literal, g.row)
	case "split_clients":
		c.splitClients(u)
	case "charset_map":
		c.rows(u, literal, func(row *syntax.Directive) { c.charsetRow(u, row) })
	case "types":
		c.rows(u, literal, func(*syntax.Directive) {})
	}
}

// rows calls check for each row of the block of u that is plain data.
func (c *checker) rows(u use, st style, check func(row *syntax.Directive)) {
	follows := u.Name != "split_clients" && u.Name != "charset_map"
	for _, row := range u.Block {
		mark := len(c.findings)
		switch {
		case row.Recovered:
		case row.HasBlock:
			c.fail(row, syntax.RuleSyntax, `unexpected "{": a row of %q cannot have a block`, u.Name).
				Fix = `put quotes around a key or a value that holds "{"`
		case row.Name == "include" && follows && len(row.Args) != 1:
			c.fail(row, ruleArguments, `invalid number of arguments in "include": it takes 1, and has %d`, len(row.Args))
		case row.Name == "include" && follows:
			if u.Name == "map" && c.foreign == "" { // Its regular expressions may have named groups.
				c.foreign = "the include at " + row.Pos.String() + ", which could not be read"
			}
		default:
			check(row)
		}
		c.holdIfUnfilled(u.in.section, row, row.Args, st, mark)
		c.holdIfUnfilled(u.in.section, row, []string{row.Name}, literal, mark)
	}
}

// isPair checks that a row is a key and a value.
func (c *checker) isPair(table string, row *syntax.Directive) bool {
	if len(row.Args) == 1 {
		return true
	}
	f := c.fail(row, ruleArguments, "a row of %q must be a key and one value, and this has %d values", table, len(row.Args))
	if row.Pos.Line != row.End.Line {
		f.Message += fmt.Sprintf("; a semicolon is missing, so the row of line %d swallows the next", row.Pos.Line)
		f.Fix = `end line ` + strconv.Itoa(row.Pos.Line) + ` with ";"`
	} else if len(row.Args) > 1 {
		f.Fix = "put quotes around a key or a value that holds spaces"
	}
	return false
}

// A mapTable is a map block as far as it has been read.
type mapTable struct {
	*checker
	section   *section
	hostnames bool
	fallback  *syntax.Directive
	keys      hostSet
}

func (m *mapTable) row(row *syntax.Directive) {
	if len(row.Args) == 0 && (row.Name == "hostnames" || row.Name == "volatile") {
		m.hostnames = m.hostnames || row.Name == "hostnames"
		return
	}
	if !m.isPair("map", row) {
		return
	}
	m.template(m.section, row, row.Args[0])
	switch pattern, isRegex := strings.CutPrefix(row.Name, "~"); {
	case isRegex:
		m.regex(m.section, row, strings.TrimPrefix(pattern, "*"))
	case row.Name != "default":
		m.key(row, strings.TrimPrefix(row.Name, `\`))
	case m.fallback != nil:
		m.duplicate(row, m.fallback, `"default" of the map`)
	default:
		m.fallback = row
	}
}

// key checks a constant key. A message does not repeat a duplicate, since keys are often tokens.
func (m *mapTable) key(row *syntax.Directive, key string) {
	keys := []string{catalog.LowerASCII(key)}
	if m.hostnames {
		if keys = hostKeys(key); keys == nil {
			m.fail(row, ruleArguments, "invalid host name %s: %s", quote(key), wildcardRule)
		}
	}
	if first := m.keys.add(row, keys...); first != nil {
		m.duplicate(row, first, "key in the map, which ignores case")
	}
}

func (c *checker) geoSource(u use) {
	if len(u.Args) == 2 {
		if name, ok := c.variableName(u, u.Args[0]); ok {
			c.useVariable(u.in.section, u.Directive, name)
		}
	}
}

// A geoTable is a geo block as far as it has been read.
type geoTable struct {
	*checker
	section *section
	// ranges says that the rows are ranges, and networks that a row has been read as a network.
	ranges, networks bool
	// spans holds the ranges in order, cut at each /16 as nginx cuts them. It is nil after a "delete".
	spans map[uint32][]span
}

// A span is a range of addresses, both ends included.
type span struct{ first, last uint32 }

func (g *geoTable) row(row *syntax.Directive) {
	if len(row.Args) == 0 && g.keyword(row) || !g.isPair("geo", row) {
		return
	}
	key := row.Name
	switch {
	case key == "proxy" && g.section.family == catalog.AnyHTTP:
		g.network(row, row.Args[0])
		return
	case key == "delete":
		key, g.spans = row.Args[0], nil
	}
	switch g.networks = !g.ranges; {
	case row.Name == "default":
	case g.ranges:
		g.addRange(row, key)
	default:
		g.network(row, key)
	}
}

func (g *geoTable) keyword(row *syntax.Directive) bool {
	switch row.Name {
	case "ranges":
		if g.ranges = true; g.networks {
			g.fail(row, ruleConflict, `"ranges" must be the first row of "geo"`)
		}
	case "volatile":
		if since := catalog.V(1, 29, 3); !g.version.AtLeast(since) {
			g.tooNew(row, `"volatile" in "geo"`, since)
		}
	default:
		return row.Name == "proxy_recursive" && g.section.family == catalog.AnyHTTP
	}
	return true
}

func (g *geoTable) addRange(row *syntax.Directive, text string) {
	low, high, _ := strings.Cut(text, "-")
	first, firstOK := arg.IPv4(low)
	last, lastOK := arg.IPv4(high)
	if !firstOK || !lastOK || last.Less(first) {
		g.fail(row, ruleArguments, `invalid range %s: it must be two IPv4 addresses in order, with "-" between them`, quote(text))
		return
	}
	whole := span{binary.BigEndian.Uint32(first.AsSlice()), binary.BigEndian.Uint32(last.AsSlice())}
	for net := whole.first >> 16; net <= whole.last>>16 && g.spans != nil && g.rangeWork <= maxRangeWork; net++ {
		g.rangeWork += 1 + len(g.spans[net])/1024 // An insertion may move them all.
		spans, ok := insertSpan(g.spans[net], span{max(whole.first, net<<16), min(whole.last, net<<16|0xffff)})
		if !ok {
			g.fail(row, ruleConflict, "range %s overlaps an earlier one without lying inside it", quote(text))
			return
		}
		g.spans[net] = spans
	}
}

// insertSpan adds a span that lies outside all others or inside one, which it cuts in parts.
func insertSpan(spans []span, s span) ([]span, bool) {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].first > s.last })
	if i == 0 || spans[i-1].last < s.first {
		return slices.Insert(spans, i, s), true
	}
	outer, parts := spans[i-1], []span{s}
	if s.first < outer.first || s.last > outer.last {
		return nil, false
	}
	if outer.first < s.first {
		parts = slices.Insert(parts, 0, span{outer.first, s.first - 1})
	}
	if s.last < outer.last {
		parts = append(parts, span{s.last + 1, outer.last})
	}
	return slices.Replace(spans, i-1, i, parts...), true
}

func (c *checker) splitClients(u use) {
	const whole = 100_00 // Shares are counted in hundredths of a percent.
	total, over := int64(0), false
	c.rows(u, literal, func(row *syntax.Directive) {
		switch share, ok := hundredths(row.Name); {
		case row.Name == "*":
			total = whole
		case !ok:
			c.fail(row, ruleArguments, `invalid percent value %s: it must be "*", or above 0 with at most two decimals and a "%%"`, quote(row.Name))
		default:
			total += min(share, whole+1)
			over = over || total > whole
		}
	})
	if over {
		c.report(finding.Error, closeOf(u.Directive), ruleArguments, `the shares of "split_clients" add up to more than 100%%`)
	}
}

func hundredths(percent string) (int64, bool) {
	text, ok := strings.CutSuffix(percent, "%")
	units, fraction, _ := strings.Cut(text, ".")
	n, valid := number(units + (fraction + "00")[:2])
	return n, ok && valid && n > 0 && len(fraction) <= 2
}

func (c *checker) charsetMap(u use) {
	from, to := strings.ToLower(u.Args[0]), strings.ToLower(u.Args[1])
	maps := u.in.section.charsetMaps
	switch {
	case from == to:
		c.invalid(u, u.Args[1], "the two charsets must differ")
	case from == "utf-8" && c.version.AtLeast(catalog.V(1, 31, 3)):
		c.invalid(u, u.Args[0], "utf-8 must be the second charset")
	}
	maps[[2]string{from, to}], maps[[2]string{to, from}] = true, true
}

func (c *checker) charsetRow(u use, row *syntax.Directive) {
	if !c.isPair(u.Name, row) {
		return
	}
	_, keyErr := strconv.ParseUint(row.Name, 16, 8)
	_, valueErr := strconv.ParseUint(row.Args[0], 16, 8)
	if len(u.Args) == 2 && strings.EqualFold(u.Args[1], "utf-8") {
		_, valueErr = hex.DecodeString(row.Args[0])
	}
	if keyErr != nil || valueErr != nil {
		c.fail(row, ruleArguments, `a row of "charset_map" must be two character codes in hexadecimal`)
	}
}
