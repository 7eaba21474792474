package docker

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/ngxproof/ngxproof/internal/source"
)

// A dockerfile is a parsed Dockerfile.
type dockerfile struct {
	text  source.Text
	lexer *shell.Lex
	// globals are the ARG instructions before the first FROM.
	globals []instruction
	stages  []*stage
}

// A stage is a FROM and the instructions up to the next.
type stage struct {
	index int
	// name is in lower case, or empty.
	name  string
	from  instruction
	steps []instruction
}

// An instruction is one of a Dockerfile.
type instruction struct {
	*parser.Node
	// name is in lower case.
	name string
	args []string
	pos  source.Pos
}

func (in instruction) isJSON() bool { return in.Attributes["json"] }

// flag gives the value of an option such as --from, and reports whether it is there.
func (in instruction) flag(name string) (string, bool) {
	for _, flag := range in.Flags {
		if key, value, _ := strings.Cut(flag, "="); key == "--"+name {
			return value, true
		}
	}
	return "", false
}

// minArgs is the fewest arguments of the instructions that are of no use with less.
var minArgs = map[string]int{command.From: 1, command.Copy: 2, command.Add: 2, command.Workdir: 1, command.User: 1}

func parseDockerfile(text source.Text) (*dockerfile, error) {
	if err := checkSaved("Docker", text); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(strings.NewReader(text.Data))
	if err != nil {
		line := 1
		if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
			line = located.Locations[0][0].Start.Line
		}
		return nil, refusal(text.Locate(line, 0), "Docker cannot read this Dockerfile: %v", err)
	}
	d := &dockerfile{text: text, lexer: shell.NewLex(parsed.EscapeToken)}
	for _, node := range parsed.AST.Children {
		in := instruction{Node: node, name: strings.ToLower(node.Value), pos: text.Locate(node.StartLine, 0)}
		for next := node.Next; next != nil; next = next.Next {
			in.args = append(in.args, next.Value)
		}
		if err := d.add(in); err != nil {
			return nil, err
		}
	}
	if len(d.stages) == 0 {
		return nil, refusal(text.Locate(1, 0), "the Dockerfile has no FROM")
	}
	return d, nil
}

func (d *dockerfile) add(in instruction) error {
	switch _, known := command.Commands[in.name]; {
	case !known:
		return refusal(in.pos, "Docker has no instruction %q; if this line goes on from the one before, end that with a backslash", in.Value)
	case len(in.args) < minArgs[in.name]:
		return refusal(in.pos, "%s lacks an argument", in.Value)
	case in.name == command.From && len(in.args) > 1 && (len(in.args) != 3 || !strings.EqualFold(in.args[1], "as")):
		return refusal(in.pos, "FROM takes an image, or IMAGE AS NAME; a comment needs a line of its own")
	case in.name == command.From:
		s := &stage{index: len(d.stages), from: in}
		if len(in.args) == 3 {
			s.name = strings.ToLower(in.args[2])
		}
		d.stages = append(d.stages, s)
	case len(d.stages) > 0:
		d.last().steps = append(d.last().steps, in)
	case in.name == command.Arg:
		d.globals = append(d.globals, in)
	default:
		return refusal(in.pos, "%s comes before the first FROM", in.Value)
	}
	return nil
}

func (d *dockerfile) last() *stage { return d.stages[len(d.stages)-1] }

// find gives the stage of a name or number among those before an index, or nil.
func (d *dockerfile) find(name string, before int) *stage {
	for _, s := range slices.Backward(d.stages[:before]) {
		if name != "" && s.name == strings.ToLower(name) || name == strconv.Itoa(s.index) {
			return s
		}
	}
	return nil
}

// expand removes quotes and replaces variables. What Docker would refuse is unknown.
func (d *dockerfile) expand(word string, variables scope) string {
	value, _, err := d.lexer.ProcessWord(word, &lookup{scope: variables, text: word})
	if err != nil {
		return unknownValue(word)
	}
	return value
}

// bodies gives the here-documents of an instruction, which are the last lines of it.
func (d *dockerfile) bodies(in instruction) []source.Text {
	texts, line := make([]source.Text, len(in.Heredocs)), in.EndLine+1
	for i, doc := range slices.Backward(in.Heredocs) {
		line -= strings.Count(doc.Content, "\n") + 1
		if texts[i] = (source.Text{Data: doc.Content, Start: d.text.Locate(line, 1)}); doc.Chomp {
			texts[i] = source.Text{Data: parser.ChompHeredocContent(doc.Content), Start: d.text.Locate(line, 0)}
		}
	}
	return texts
}
