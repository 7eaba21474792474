// Package yamlfile reads YAML and JSON files into nodes. It adds two things to the YAML library: every
// syntax error has the line to edit and its likely cause, and aliases cannot exhaust the memory.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/source"
)

// maxBisected bounds the files in which the line of a syntax error is searched for, which parses
// them some fifteen times.
const maxBisected = 1 << 20

// Decode gives the root of each document, once their aliases are known to be safe to follow. Its error
// is a *source.Error.
func Decode(file string, data []byte) ([]*yaml.Node, error) {
	data = withoutInnerMarks(asYAML(data))
	docs, err := documents(data)
	if err != nil {
		return nil, syntaxError(file, data, err)
	}
	var roots []*yaml.Node
	aliases := expansion{sizes: map[*yaml.Node]int{}}
	for _, doc := range docs {
		if _, alias := aliases.measure(doc); alias != nil {
			message := fmt.Sprintf("alias *%s makes the file endless, or more than %d MiB larger", alias.Value, maxAliased>>20)
			return nil, &source.Error{Pos: source.Pos{File: file, Line: alias.Line}, Message: message}
		}
		roots = append(roots, Resolve(doc.Content[0]))
	}
	return roots, nil
}

func documents(data []byte) (docs []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		doc := new(yaml.Node)
		if err := decoder.Decode(doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
}

// asYAML respells the strings of JSON. The YAML library reads all of it but \/ and surrogate pairs.
func asYAML(data []byte) []byte {
	if !json.Valid(data) || !bytes.ContainsRune(data, '\\') {
		return data
	}
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).ReplaceAllFunc(data, func(literal []byte) []byte {
		var text string
		_ = json.Unmarshal(literal, &text) // It is part of valid JSON.
		return strconv.AppendQuote(nil, text)
	})
}

// withoutInnerMarks drops the byte order mark of each later document, as files that were joined have
// them. YAML and kubectl allow those, and the library takes them for text.
func withoutInnerMarks(data []byte) []byte {
	if !bytes.Contains(data, []byte("\n\ufeff")) {
		return data
	}
	return regexp.MustCompile(`(?m)^(---.*\n)\x{feff}`).ReplaceAll(data, []byte("$1"))
}

// syntaxError gives an error of the YAML library a line and, where that is easy to miss, a cause.
// The library names no line for some errors, and for others the one before the enclosing block.
func syntaxError(file string, data []byte, cause error) error {
	pos, message := source.Pos{File: file}, strings.TrimPrefix(cause.Error(), "yaml: ")
	if _, err := fmt.Sscanf(message, "line %d:", &pos.Line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	if len(data) <= maxBisected && (pos.Line == 0 || strings.HasPrefix(message, "did not find expected")) {
		pos.Line = firstFailingLine(data, cause)
	}
	switch line := noBreakSpaceLine(data); {
	case line > 0 && line <= pos.Line:
		message += fmt.Sprintf(": line %d has a no-break space (U+00A0) where YAML needs a space", line)
	case strings.HasPrefix(message, "unknown anchor"): // Its name may be the rest of a password.
		message = "unknown anchor: define it above, or quote a value that starts with *"
	case bytes.HasPrefix(data, []byte("```")):
		pos.Line, message = 1, "the file starts with a Markdown code fence: remove the ``` lines"
	case bytes.IndexByte(data[:min(len(data), 2)], 0) >= 0:
		message = "the file is UTF-16 without a byte order mark: save it as UTF-8"
	case strings.HasSuffix(message, "cannot start any token"):
		message += ": indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case isEncoding(cause):
		message += ": save the file as UTF-8"
	}
	return &source.Error{Pos: pos, Message: "not valid YAML: " + message}
}

// firstFailingLine gives the fewest lines of a file that fail in the same way as all of it.
func firstFailingLine(data []byte, cause error) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		end := ends[i]
		if data[end] == 0 { // The other half of a line break in UTF-16.
			end++
		}
		_, err := documents(data[:end])
		return err != nil && (err.Error() == cause.Error() || isEncoding(err) && isEncoding(cause))
	})
}

// isEncoding recognises the errors about bytes that are not UTF-8, whose words depend on what follows.
func isEncoding(err error) bool { return strings.Contains(err.Error(), "UTF-8") }

// noBreakSpaceLine gives the first line with a no-break space in its indent or after a key, as text
// copied from a web page has, or 0.
func noBreakSpaceLine(data []byte) int {
	match := regexp.MustCompile(`(?m)^[ -]*(?:[\w-]+:)?\x{a0}`).FindIndex(data)
	if match == nil {
		return 0
	}
	return 1 + bytes.Count(data[:match[0]], []byte("\n"))
}
