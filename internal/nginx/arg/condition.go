package arg

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An IfOp is the test that a condition makes.
type IfOp uint8

// The tests.
const (
	IfTruth      IfOp = iota // ($a)
	IfEqual                  // ($a = b)
	IfMatch                  // ($a ~ b)
	IfFile                   // (-f b)
	IfDir                    // (-d b)
	IfExists                 // (-e b)
	IfExecutable             // (-x b)
)

// A Condition is the arguments of an if.
type Condition struct {
	Op                IfOp
	Negated, Caseless bool
	// Variable is as written, without "$". nginx takes all of it as the name, so "${a}" and "$a$b" name nothing.
	Variable string
	// Operand is a pattern for IfMatch, and otherwise a text with variables.
	Operand string
}

var fileTests = map[string]IfOp{"-f": IfFile, "-d": IfDir, "-e": IfExists, "-x": IfExecutable}

// ParseCondition reads the arguments of an if, parentheses included.
func ParseCondition(args []string) (Condition, error) {
	words, err := unwrap(args)
	if err != nil {
		return Condition{}, err
	}
	if name, ok := strings.CutPrefix(words[0], "$"); ok && name != "" {
		return parseComparison(name, words[1:])
	}
	test, negated := strings.CutPrefix(words[0], "!")
	op, ok := fileTests[test]
	if !ok && len(test) == 2 && !negated && test[0] == '-' {
		return Condition{}, fmt.Errorf("invalid condition: %q is not one of the file tests -f, -d, -e and -x", words[0])
	}
	if !ok {
		return Condition{}, fmt.Errorf("invalid condition %q: it must start with a variable or a file test", words[0])
	}
	if len(words) != 2 {
		return Condition{}, fmt.Errorf("invalid condition: %q takes one path", words[0])
	}
	return Condition{Op: op, Negated: negated, Operand: words[1]}, nil
}

// unwrap takes off the parentheses, each of which may be a word of its own.
func unwrap(args []string) ([]string, error) {
	if len(args) == 0 || !strings.HasPrefix(args[0], "(") || !strings.HasSuffix(args[len(args)-1], ")") {
		return nil, errors.New("invalid condition: it must be in parentheses")
	}
	words := slices.Clone(args)
	if words[0] = words[0][1:]; words[0] == "" {
		words = words[1:]
	}
	last := len(words) - 1
	if words[last] = strings.TrimSuffix(words[last], ")"); words[last] == "" {
		words = words[:last]
	}
	if len(words) == 0 {
		return nil, errors.New("invalid condition: it is empty")
	}
	return words, nil
}

func parseComparison(variable string, rest []string) (Condition, error) {
	c := Condition{Variable: variable}
	if len(rest) == 0 {
		return c, nil
	}
	if len(rest) != 2 {
		return Condition{}, errors.New(`invalid condition: it must be a variable alone, or a variable, an operator and a value with spaces between them; there is no "and" or "or"`)
	}
	op, negated := strings.CutPrefix(rest[0], "!")
	c.Negated, c.Operand = negated, rest[1]
	switch op {
	case "=":
		c.Op = IfEqual
	case "~", "~*":
		c.Op, c.Caseless = IfMatch, op == "~*"
	default:
		return Condition{}, fmt.Errorf("unexpected %q in condition: the operators are =, !=, ~, ~*, !~ and !~*", rest[0])
	}
	return c, nil
}
