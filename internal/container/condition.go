package container

import (
	"strconv"

	"mvdan.cc/sh/v3/expand"
	shsyntax "mvdan.cc/sh/v3/syntax"
)

// condition follows the operands of "test" and "[".
func (sh *shell) condition(args []value) status {
	switch {
	case len(args) == 0:
		return failed
	case len(args) == 1:
		return sh.unaryTest("-n", args[0])
	case len(args) == 3 && among(args[1].text, "= == != -eq -ne -lt -le -gt -ge"):
		return compare(args[0], args[1].text, args[2])
	case args[0].text == "!" && len(args) <= 4:
		return negate(sh.condition(args[1:]))
	case len(args) == 2:
		return sh.unaryTest(args[0].text, args[1])
	}
	return undecided
}

// testExpression follows what stands between "[[" and "]]".
func (sh *shell) testExpression(expression shsyntax.TestExpr) status {
	switch e := expression.(type) {
	case *shsyntax.Word:
		return sh.unaryTest("-n", sh.word(e, expand.Literal))
	case *shsyntax.ParenTest:
		return sh.testExpression(e.X)
	case *shsyntax.UnaryTest:
		if e.Op == shsyntax.TsNot {
			return negate(sh.testExpression(e.X))
		}
		if word, ok := e.X.(*shsyntax.Word); ok {
			return sh.unaryTest(e.Op.String(), sh.word(word, expand.Literal))
		}
	case *shsyntax.BinaryTest:
		return sh.binaryTest(e)
	}
	return undecided
}

// secondTest follows an operand that the first may guard, so that "set -u" does not count for it.
func (sh *shell) secondTest(e shsyntax.TestExpr) status {
	defer func(outer bool) { sh.noUnset = outer }(sh.noUnset)
	sh.noUnset = false
	return sh.testExpression(e)
}

func (sh *shell) binaryTest(e *shsyntax.BinaryTest) status {
	switch e.Op {
	case shsyntax.AndTest:
		return both(sh.testExpression(e.X), sh.secondTest(e.Y))
	case shsyntax.OrTest:
		return negate(both(negate(sh.testExpression(e.X)), negate(sh.secondTest(e.Y))))
	}
	x, isWord := e.X.(*shsyntax.Word)
	y, isWordToo := e.Y.(*shsyntax.Word)
	if !isWord || !isWordToo {
		return undecided
	}
	switch left := sh.word(x, expand.Literal); e.Op.String() {
	case "=", "==":
		return matches(left, sh.word(y, expand.Pattern))
	case "!=":
		return negate(matches(left, sh.word(y, expand.Pattern)))
	default:
		return compare(left, e.Op.String(), sh.word(y, expand.Literal))
	}
}

func both(a, b status) status {
	switch {
	case a == failed || b == failed:
		return failed
	case a == succeeded && b == succeeded:
		return succeeded
	}
	return undecided
}

func (sh *shell) unaryTest(operator string, v value) status {
	switch {
	case v.unknown() != nil:
		return undecided
	case operator == "-n", operator == "-z":
		return statusOf((v.text == "") == (operator == "-z"))
	}
	at, why := sh.find(v, true)
	switch n := at.node; {
	case why != nil, !among(operator, "-e -f -d -r -s -w -x"), n == nil && sh.m.unseenAt(at) != nil:
		return undecided
	case n == nil:
		return failed
	case n.vague, n.doubt != nil && n.doubt.everything && n.input == nil && !n.stock && n.isFile():
		return undecided
	case operator == "-f", operator == "-d":
		return statusOf(n.isFolder() == (operator == "-d"))
	case operator == "-w" && sh.m.writable(at).Answer != Maybe:
		return statusOf(sh.m.writable(at).Answer == Yes)
	case operator == "-s" && n.isFile() && !n.unknown:
		return statusOf(n.Data != "")
	case operator == "-e", operator == "-r":
		return succeeded
	}
	return undecided
}

func compare(a value, operator string, b value) status {
	if a.unknown() != nil || b.unknown() != nil {
		return undecided
	}
	if among(operator, "= == !=") {
		return statusOf((a.text == b.text) == (operator != "!="))
	}
	x, errX := strconv.Atoi(a.text)
	y, errY := strconv.Atoi(b.text)
	holds, known := map[string]bool{"-eq": x == y, "-ne": x != y, "-lt": x < y, "-le": x <= y, "-gt": x > y, "-ge": x >= y}[operator]
	if errX != nil || errY != nil || !known {
		return undecided
	}
	return statusOf(holds)
}
