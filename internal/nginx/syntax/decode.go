package syntax

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// decode gives the text of a file. nginx refuses a byte order mark and UTF-16, so those are errors,
// but the text behind them is still given: the rest of the file is checked in the same run.
func decode(file string, data []byte) (string, []finding.Finding) {
	refuse := func(message string) []finding.Finding {
		at := source.Pos{File: file, Line: 1, Column: 1}
		return []finding.Finding{newError(RuleEncoding, at, message, "save the file as UTF-8 without a byte order mark")}
	}
	if rest, ok := bytes.CutPrefix(data, []byte("\xef\xbb\xbf")); ok {
		return string(rest), refuse("the file starts with a UTF-8 byte order mark (BOM), which nginx reads as part of an unknown directive")
	}
	order, rest := utf16Order(data)
	if order == nil {
		return string(data), nil
	}
	units := make([]uint16, len(rest)/2)
	for i := range units {
		units[i] = order.Uint16(rest[2*i:])
	}
	return string(utf16.Decode(units)), refuse("the file is encoded as UTF-16, which nginx cannot read")
}

// utf16Order recognises UTF-16 by its byte order mark, or by the zero bytes of its first two
// letters. It gives the data after the mark, and no order for any other encoding.
func utf16Order(data []byte) (binary.ByteOrder, []byte) {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return binary.LittleEndian, data[2:]
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return binary.BigEndian, data[2:]
	case len(data) < 4 || data[0] == '"' || data[0] == '\'':
		return nil, nil
	case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		return binary.LittleEndian, data
	case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		return binary.BigEndian, data
	}
	return nil, nil
}
