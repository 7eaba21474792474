package catalog

import (
	"embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed table/*.txt
var tables embed.FS

// tableFiles is in order of precedence: an official directive comes before a third party's of the same name.
var tableFiles = []string{"core", "http", "http_upstream", "stream", "mail", "shared", "third_party"}

// A table is the parsed files.
type table struct {
	all      []*Directive
	byName   map[string][]*Directive
	patterns []*Directive // Their names hold a "*".
}

var directives = sync.OnceValue(readDirectives)

func readDirectives() *table {
	t := &table{byName: make(map[string][]*Directive, 1500)}
	for _, name := range tableFiles {
		mustRead(name, t.addRow)
	}
	return t
}

// mustRead calls row with the fields of each line of a table, and those of the [heading] above it.
// The tables are part of the program, so a fault in one is a bug, which any test of it shows.
func mustRead(name string, row func(heading, fields []string) error) {
	data, err := tables.ReadFile("table/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	var heading []string
	for line := range strings.Lines(string(data)) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			heading = strings.Fields(strings.Trim(line, "[]"))
		default:
			if err := row(heading, strings.Fields(line)); err != nil {
				panic(fmt.Sprintf("catalog: table/%s.txt: %q: %v", name, line, err))
			}
		}
	}
}

// addRow adds the directives of one row: one for each of its names, in each module of the heading.
func (t *table) addRow(heading, fields []string) error {
	proto, err := parseRow(fields, heading[1:])
	if err != nil {
		return err
	}
	for module := range strings.SplitSeq(heading[0], ",") {
		for name := range strings.SplitSeq(fields[0], ",") {
			d := proto
			d.Module, d.Name = module, name
			family, short, _ := strings.Cut(module, "_")
			if rest, ok := strings.CutPrefix(name, "%"); ok {
				d.Name = short + rest
			}
			if since := moduleSince[module]; !d.Since.AtLeast(since) {
				d.Since = since
			}
			if within, ok := families[family]; ok {
				d.Contexts &= within
			}
			t.add(&d)
		}
	}
	return nil
}

func (t *table) add(d *Directive) {
	if strings.Contains(d.Name, "*") {
		t.patterns = append(t.patterns, d)
		return
	}
	t.all = append(t.all, d)
	t.byName[d.Name] = append(t.byName[d.Name], d)
}

// moduleSince dates the modules that share rows with older ones.
var moduleSince = map[string]Version{"http_tunnel": V(1, 31, 0)}

var families = map[string]Context{"http": AnyHTTP, "stream": AnyStream, "mail": AnyMail}

// contextWords holds the contexts of all families; the module of a row picks its own.
var contextWords = map[string]Context{
	"main": Main, "events": Events, "top": HTTP | Stream | Mail, "server": Server | StreamServer | MailServer,
	"location": Location, "server-if": ServerIf, "if": LocationIf, "limit_except": LimitExcept,
	"upstream": Upstream | StreamUpstream, "anywhere": Anywhere,
	"levels": HTTP | Server | Location | Stream | StreamServer | Mail | MailServer,
}

// parseRow reads "NAMES CONTEXTS COUNT VALUES ATTRIBUTE... = DEFAULT". Under a heading with the
// attribute third-party a row is "NAMES VALUES ATTRIBUTE...".
func parseRow(fields, inherited []string) (Directive, error) {
	d := Directive{Harmless: true}
	if slices.Contains(inherited, "third-party") {
		fields = slices.Insert(slices.Clone(fields), 1, "anywhere", "0+")
	}
	if len(fields) < 4 {
		return d, fmt.Errorf("only %d columns", len(fields))
	}
	for word := range strings.SplitSeq(fields[1], ",") {
		c, ok := contextWords[word]
		if !ok {
			return d, fmt.Errorf("unknown context %q", word)
		}
		d.Contexts |= c
	}
	if err := d.parseCount(fields[2]); err != nil {
		return d, err
	}
	if err := d.parseSlots(fields[3]); err != nil {
		return d, err
	}
	attributes := fields[4:]
	if i := slices.Index(attributes, "="); i >= 0 {
		if err := d.parseDefaults(attributes[i+1:]); err != nil {
			return d, err
		}
		attributes = attributes[:i]
	}
	for _, a := range slices.Concat(inherited, attributes) {
		if err := d.parseAttribute(a); err != nil {
			return d, err
		}
	}
	return d, nil
}

// parseCount reads "1", "1-2" or "1+", and a "{}" after it.
func (d *Directive) parseCount(s string) (err error) {
	s, d.Block = strings.CutSuffix(s, "{}")
	s, open := strings.CutSuffix(s, "+")
	low, high, ranged := strings.Cut(s, "-")
	if d.MinArgs, err = strconv.Atoi(low); err != nil {
		return err
	}
	switch {
	case open:
		d.MaxArgs = Unlimited
	case ranged:
		d.MaxArgs, err = strconv.Atoi(high)
	default:
		d.MaxArgs = d.MinArgs
	}
	return err
}

var onOff = []slot{{values: []Value{{Word: "on"}, {Word: "off"}}}}

// parseSlots reads the forms of each argument: "," parts arguments, and "|" the forms of one.
func (d *Directive) parseSlots(s string) error {
	switch s {
	case "-":
		return nil
	case "flag":
		d.slots, d.caseless = onOff, true
		return nil
	}
	for text := range strings.SplitSeq(s, ",") {
		var sl slot
		text, sl.repeats = strings.CutSuffix(text, "...")
		for form := range strings.SplitSeq(text, "|") {
			v, err := parseValue(form)
			if err != nil {
				return err
			}
			d.Variables = d.Variables || v.Kind == Template
			sl.values = append(sl.values, v)
		}
		d.slots = append(d.slots, sl)
	}
	return nil
}

var kindWords = map[string]Kind{
	"text": Text, "template": Template, "target": Target, "type": MIMEType,
	"number": Number, "size": Size, "offset": Offset, "msec": Msec, "sec": Sec,
}

// parseValue reads "word", "<kind>" or "word<kind:min-max>", and an "@since" after it.
func parseValue(s string) (v Value, err error) {
	if i := strings.LastIndexByte(s, '@'); i > 0 {
		if v.Since, err = ParseVersion(s[i+1:]); err != nil {
			return v, err
		}
		s = s[:i]
	}
	word, kind, typed := strings.Cut(strings.TrimSuffix(s, ">"), "<")
	if v.Word = word; !typed {
		return v, nil
	}
	kind, bounds, _ := strings.Cut(kind, ":")
	if v.Kind = kindWords[kind]; v.Kind == Keyword {
		return v, fmt.Errorf("unknown kind %q", kind)
	}
	v.Max = math.MaxInt64
	low, high, _ := strings.Cut(bounds, "-")
	lowOK, highOK := true, true
	if low != "" {
		v.Min, lowOK = v.Kind.Parse(low)
	}
	if high != "" {
		v.Max, highOK = v.Kind.Parse(high)
	}
	if !lowOK || !highOK {
		return v, fmt.Errorf("invalid bounds %q", bounds)
	}
	return v, nil
}

// parseDefaults reads "ARG... @VERSION ARG...".
func (d *Directive) parseDefaults(words []string) error {
	d.defaults = []versioned{{}}
	for _, word := range words {
		if since, ok := strings.CutPrefix(word, "@"); ok {
			v, err := ParseVersion(since)
			if err != nil {
				return err
			}
			d.defaults = append(d.defaults, versioned{since: v})
			continue
		}
		last := &d.defaults[len(d.defaults)-1]
		last.args = append(last.args, strings.Trim(word, `"`))
	}
	return nil
}

var effectWords = map[string]Effect{"request": Request, "none": None, "opaque": Opaque, "defines": Defines, "support": Support}

func (d *Directive) parseAttribute(a string) (err error) {
	switch name, value, _ := strings.Cut(a, "="); name {
	case "since":
		d.Since, err = ParseVersion(value)
	case "until":
		d.Until, err = ParseVersion(value)
	case "ignored":
		d.Ignored, err = ParseVersion(value)
	case "params":
		d.params = true
	case "many":
		d.Repeatable = true
	case "local":
		d.Inherit = NotInherited
	case "enum":
		d.caseless = true
	case "mask":
		d.caseless, d.Unordered, d.Repeatable = true, true, true
	case "set":
		d.Unordered = true
	case "vars":
		d.Variables = true
	case "files":
		d.Files, d.Harmless = true, false
	case "unsafe":
		d.Harmless = false
	case "third-party":
		d.ThirdParty, d.Repeatable, d.Variables, d.Harmless = true, true, true, false
	default:
		effect, ok := effectWords[name]
		if !ok {
			return fmt.Errorf("unknown attribute %q", a)
		}
		d.Effect = effect
	}
	return err
}
