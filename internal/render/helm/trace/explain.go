package trace

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/render/helm/values"
)

// noValue is what a template prints for nil, and Helm then removes.
const noValue = "<no value>"

// explain gives the result of an action line by line, each with the origin of the line that it was made from.
func (t *Tracer) explain(f *frame, result any) []Line {
	text := ""
	if result != nil {
		text = strings.ReplaceAll(fmt.Sprint(result), noValue, "")
	}
	sources := slices.Clip(f.finish())
	if len(sources) > 1 {
		t.made[joined(sources)] = sources // It may be quoted or encoded next.
	}
	for _, in := range f.inputs {
		if !in.context {
			sources = append(sources, in.lines()...)
		}
	}
	scalars := len(sources)
	for _, in := range f.inputs {
		if !in.context && !values.IsScalar(in.data) && text != "" && (in.value == nil || len(in.value.Children) <= maxPicked || strings.Contains(text, "\n")) {
			sources = t.outline(sources, "", in, 0)
		}
	}
	lines := align(strings.Split(text, "\n"), sources, scalars)
	for i, line := range lines {
		if parsed, ok := t.parsed[gist(line.Text)]; ok && line.At.File == "" && f.site.calls("toYaml") {
			lines[i] = parsed.moved(line.Text)
		}
		f.site.adopt(&lines[i])
	}
	lines[0].Notes = append(lines[0].Notes, f.misprints(result)...)
	return lines
}

// keepParsed notes the lines that an action turned into data, which toYaml may print again later.
func (t *Tracer) keepParsed(f *frame) {
	lines := slices.Clip(f.finish())
	for _, in := range f.inputs {
		lines = append(lines, in.lines()...)
	}
	for _, line := range lines {
		if line.rank > foreign {
			t.parsed[gist(line.Text)] = line
		}
	}
}

func joined(lines []Line) string {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.Text
	}
	return strings.Join(texts, "\n")
}

// adopt places a line that has no better origin at the action. In a packaged chart, a value that shows in
// the line is better.
func (s *site) adopt(line *Line) {
	if line.At.File == "" || line.rank <= foreign {
		line.At, line.rank = s.at, s.rank()
	}
	for _, v := range line.Values {
		if line.rank == foreign && v.At().File != "" {
			line.At, line.rank = v.At(), computed
			line.At.Column = 0
		}
	}
}

const (
	// maxPicked bounds the maps and lists that are searched for the source of a single line. A loop that picks
	// each entry of a larger one would cost its square.
	maxPicked = 100
	// maxOutlined bounds the lines outlined in one render. Later ones point at their action.
	maxOutlined = 1_000_000
	// maxDepth ends the outline of data that holds itself, which set can make.
	maxDepth = 32
)

// outline adds the lines that toYaml would print for data, less their indent, dashes and quotes.
func (t *Tracer) outline(lines []Line, label string, in input, depth int) []Line {
	if t.outlined++; t.outlined > maxOutlined || depth > maxDepth {
		return lines
	}
	head := Line{Text: label, At: in.value.At(), rank: given}
	head.At.Column = 0
	child := func(key string, data any) input {
		if v := in.value.Child(key); v != nil && (!values.IsScalar(data) || data == v.Data) {
			return input{data: data, value: v}
		}
		return t.recall(data, key)
	}
	if text, ok := in.data.(string); ok && strings.Contains(text, "\n") {
		return append(append(lines, head), in.lines()...)
	} else if values.IsScalar(in.data) {
		if !ok {
			number, _ := json.Marshal(in.data) // What cannot be written matches no line.
			text = string(number)
		}
		if head.Text += " " + text; in.value != nil {
			head.Values = []*values.Value{in.value}
		}
		return append(lines, head)
	}
	if label != "" {
		lines = append(lines, head)
	}
	if fields, ok := values.Map(in.data); ok && fields["Capabilities"] == nil { // That would be the dot of a chart.
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			lines = t.outline(lines, key+":", child(key, fields[key]), depth+1)
		}
	} else if items, ok := in.data.([]any); ok {
		for i, item := range items {
			lines = t.outline(lines, "", child(strconv.Itoa(i), item), depth+1)
		}
	}
	return lines
}

// align gives each text the origin of the source that says the same, looking ahead from the last match
// first. The sources before scalars are text; the others outline maps and lists.
func align(texts []string, sources []Line, scalars int) []Line {
	places := map[string][]int{}
	for i, source := range sources {
		key := gist(source.Text)
		if places[key] = append(places[key], i); i >= scalars && label(key) != key {
			places[label(key)] = append(places[label(key)], i)
		}
	}
	lines, next, filled := make([]Line, len(texts)), 0, 0
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			filled++
		}
	}
	for i, text := range texts {
		key := gist(text)
		found := places[key]
		if found == nil {
			found = places[label(key)]
		}
		switch {
		case key == "":
			lines[i].Text = text
		case found != nil:
			j, _ := slices.BinarySearch(found, next)
			next = found[j%len(found)] + 1
			lines[i] = sources[next-1].moved(text)
		case filled == 1:
			lines[i] = blend(text, sources[:scalars])
		default:
			lines[i], next = changed(text, sources[:scalars], next)
		}
	}
	return lines
}

// changed places a line that a function such as replace has altered: at the next source, if the two start
// with the same word.
func changed(text string, sources []Line, next int) (Line, int) {
	word, _, _ := strings.Cut(gist(text), " ")
	for i := next; i < len(sources); i++ {
		if other := gist(sources[i].Text); strings.HasPrefix(other, word+" ") {
			return sources[i].moved(text), i + 1
		} else if other != "" {
			break
		}
	}
	return Line{Text: text}, next
}

// blend gives a line that was computed, with the values and notes of the sources that show in it.
func blend(text string, sources []Line) Line {
	line, shown := Line{Text: text}, Reveal(text)
	for _, source := range sources {
		if part := strings.TrimSpace(source.Text); part != "" && strings.Contains(shown, part) {
			line.Values, line.Notes = append(line.Values, source.Values...), append(line.Notes, source.Notes...)
		}
	}
	return line
}

// Reveal gives a text followed by what it says without quotes and without base64.
func Reveal(text string) string {
	inner := strings.TrimSpace(text)
	if unquoted, err := strconv.Unquote(inner); err == nil {
		inner, text = unquoted, text+"\n"+unquoted
	}
	if decoded, err := base64.StdEncoding.DecodeString(strings.Trim(inner, "'")); err == nil {
		text += "\n" + string(decoded)
	}
	return text
}

// gist gives what stays of a line through indent, quote and a round of fromYaml and toYaml.
func gist(text string) string {
	text = strings.TrimSpace(text)
	for strings.HasPrefix(text, "- ") {
		text = strings.TrimSpace(text[2:])
	}
	return strings.Map(func(r rune) rune {
		if r == '"' || r == '\'' {
			return -1
		}
		return r
	}, text)
}

// label gives the "key:" that a line of YAML starts with, or else the line.
func label(gist string) string {
	if i := strings.Index(gist, ": "); i >= 0 {
		return gist[:i+1]
	}
	return gist
}
