package pcre

import (
	"strings"
	"unicode"
)

// otherProperties are names that PCRE2 knows and that Go's tables lack.
const otherProperties = " xan xsp xps xwd xuc ascii ahex alpha alphabetic bidic bidim bidimirrored cased caseignorable ci" +
	" cwcf cwcm cwl cwt cwu changeswhencasefolded changeswhencasemapped changeswhenlowercased changeswhentitlecased" +
	" changeswhenuppercased defaultignorablecodepoint dep di dia ebase ecomp emod emoji emojicomponent emojimodifier" +
	" emojimodifierbase emojipresentation epres ext extendedpictographic extpict graphemebase graphemeextend" +
	" graphemelink grbase grext grlink hex idc idcontinue ids idstart joinc loe lower lowercase math nchar patsyn patws" +
	" pcm qmark ri sd space sterm uideo unknown upper uppercase vs wspace xidcontinue xidstart "

// scriptCodeLength is the length of a script's short name, such as Cyrl.
const scriptCodeLength = 4

// property parses what follows \p. Without UTF mode each byte is the code point of its value.
func (p *parser) property() ByteSet {
	const malformed = `malformed \P or \p sequence`
	var name string
	switch {
	case p.accept("{"):
		name = p.until("}", malformed)
	case isLetter(p.peek()):
		name = string(p.char())
	default:
		p.fail(malformed)
	}
	if name, negated := strings.CutPrefix(name, "^"); negated {
		return p.propertyNamed(loose(name)).complement()
	}
	return p.propertyNamed(loose(name))
}

func (p *parser) propertyNamed(name string) ByteSet {
	switch name {
	case "any":
		return anyByte
	case "l&", "lc":
		return bytesIn(unicode.Lu, unicode.Ll, unicode.Lt)
	case "lu", "ll", "lt":
		if p.flags.caseless {
			p.varies(`caseless \p{` + name + `}, which changed in PCRE2 10.45`)
		}
	}
	if table := findTable(unicode.Categories, name); table != nil {
		return bytesIn(table)
	}
	// Which bytes a script or a property holds changes with the version of Unicode.
	known := findTable(unicode.Scripts, name) != nil || findTable(unicode.Properties, name) != nil ||
		strings.Contains(otherProperties, " "+name+" ")
	if !known && len(name) != scriptCodeLength && !strings.ContainsAny(name, ":=") {
		p.fail(`unknown property after \P or \p`)
	}
	p.giveUp("Unicode script or property")
	return anyByte
}

// loose drops what PCRE2 ignores in the name of a property.
func loose(name string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' || unicode.IsSpace(c) {
			return -1
		}
		return unicode.ToLower(c)
	}, name)
}

func findTable(tables map[string]*unicode.RangeTable, name string) *unicode.RangeTable {
	for key, table := range tables {
		if strings.EqualFold(strings.ReplaceAll(key, "_", ""), name) {
			return table
		}
	}
	return nil
}

func bytesIn(tables ...*unicode.RangeTable) (set ByteSet) {
	for c := range rune(256) {
		if unicode.In(c, tables...) {
			set.addRange(c, c)
		}
	}
	return set
}
