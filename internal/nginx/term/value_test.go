package term

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	host   = In(Host.Dim())
	path   = In(Path.Dim())
	method = In(Method.Dim())
)

func TestTermsThatAreBuiltToBeIdentical(t *testing.T) {
	for _, tt := range []struct {
		name      string
		got, want Value
	}{
		{"texts join", Concat(Text("a"), Value{}, Text("b")), Text("ab")},
		{"the grouping of a concatenation does not matter", Concat(Concat(host, Text("a")), Text("b"), path), Concat(host, Concat(Text("ab"), path))},
		{"a trim takes known text first", Trim(Concat(Text("/api"), path, Text(".php")), 4, 4), path},
		{"trims add up", Trim(Trim(path, 1, 0), 2, 1), Trim(path, 3, 1)},
		{"trimming more than there is leaves nothing", Trim(Text("abc"), 2, 2), Value{}},
		{"a group that the regex lacks is empty", Group(MustRegex(`(a)`), 2, path), Value{}},
		{"so is one that took no part in the match", Group(MustRegex(`(a)|(b)`), 1, Text("b")), Value{}},
		{"a term equals itself", Equals(path, path), True},
		{"equality has no direction", Equals(host, path), Equals(path, host)},
		{"a bytewise function goes through a concatenation", Lower.Call(Concat(Text("A"), path)), Concat(Text("a"), Lower.Call(path))},
		{"a choice between the same two values is none", If(path, OneOf("/"), host, host), host},
		{"a value with some text is set", IfSet(Concat(path, Text("a")), host, method), host},
		{"nothing is joined without a separator", Join(Value{}, ", ", path), path},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if !tt.got.Identical(tt.want) {
				t.Errorf("got %q, want %q", tt.got.Key(), tt.want.Key())
			}
		})
	}
}

func TestTermsThatMustNotShareAKey(t *testing.T) {
	long := strings.Repeat("a", 2*longKey)
	for _, tt := range []struct {
		name string
		a, b Value
	}{
		{"an atom and text that spells its key", path, Text(path.Key())},
		{"two headers", In(Header.Named("A")), In(Header.Named("B"))},
		{"one header of the client and of a backend", In(Header.Named("A")), In(BackendHeader.Named("A"))},
		{"the same text on either side of an atom", Concat(Text("a"), path, Text("bc")), Concat(Text("ab"), path, Text("c"))},
		{"the two ends of a value", Trim(path, 1, 0), Trim(path, 0, 1)},
		{"two groups of one match", Group(MustRegex(`(a)(b)`), 1, path), Group(MustRegex(`(a)(b)`), 2, path)},
		{"an exact name and a prefix", If(path, OneOf("/a"), True, Value{}), If(path, StartsWith("/a"), True, Value{})},
		{"long terms that differ at their end", Concat(path, Text(long+"a")), Concat(path, Text(long+"b"))},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.a.Identical(tt.b) || tt.a.Key() == tt.b.Key() {
				t.Errorf("both are %q", tt.a.Key())
			}
		})
	}
}

func TestAtomsAreListedOnceAndOuterFirst(t *testing.T) {
	tail := Trim(path, 1, 0)
	got := slices.Collect(Concat(tail, path, host, tail).Atoms())
	want := []Value{tail, path, host}
	if !slices.EqualFunc(got, want, func(a Atom, v Value) bool { return Of(a).Identical(v) }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAValueShowsTheInputsThatItDependsOn(t *testing.T) {
	v := Concat(Text("id-"), Lower.Call(In(Varying.Named("request_id"))), Text("/"), If(host, Empty, path, Value{}))
	if got, want := v.String(), "id-${request_id}/${host,path}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// inputs gives each input its text, by key.
type inputs map[string]string

func (in inputs) replace(a Atom) (Value, bool) {
	text, ok := in[a.Key()]
	return Text(text), ok
}

// An expression is a term, and the same computation written on plain strings.
type expression struct {
	term Value
	eval func(inputs) string
}

func randomText(rng *rand.Rand) string {
	var text []byte
	for range rng.IntN(4) {
		text = append(text, "aAb/"[rng.IntN(4)])
	}
	return string(text)
}

func either(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

func randomLeaf(rng *rand.Rand) expression {
	if text := randomText(rng); rng.IntN(3) == 0 {
		return expression{Text(text), func(inputs) string { return text }}
	}
	input := []Value{host, path, method}[rng.IntN(3)]
	return expression{input, func(in inputs) string { return in[input.Key()] }}
}

func randomExpression(rng *rand.Rand, depth int) expression {
	if depth == 0 {
		return randomLeaf(rng)
	}
	a, b, c := randomExpression(rng, depth-1), randomExpression(rng, rng.IntN(depth)), randomLeaf(rng)
	switch rng.IntN(8) {
	case 0:
		skip, drop := rng.IntN(3), rng.IntN(3)
		return expression{Trim(a.term, skip, drop), func(in inputs) string {
			s := a.eval(in)
			s = s[min(skip, len(s)):]
			return s[:max(0, len(s)-drop)]
		}}
	case 1:
		const pattern = `(a+)(/|b)?`
		group, re := rng.IntN(3), regexp.MustCompile(pattern)
		return expression{Group(MustRegex(pattern), group, a.term), func(in inputs) string {
			if groups := re.FindStringSubmatch(a.eval(in)); groups != nil {
				return groups[group]
			}
			return ""
		}}
	case 2:
		return expression{Lower.Call(a.term), func(in inputs) string { return strings.ToLower(a.eval(in)) }}
	case 3:
		return expression{Equals(a.term, b.term), func(in inputs) string { return either(a.eval(in) == b.eval(in), "1", "") }}
	case 4:
		return expression{If(a.term, StartsWith("a"), b.term, c.term), func(in inputs) string {
			return either(strings.HasPrefix(a.eval(in), "a"), b.eval(in), c.eval(in))
		}}
	case 5:
		return expression{Join(a.term, ",", b.term), func(in inputs) string {
			x, y := a.eval(in), b.eval(in)
			return x + either(x != "" && y != "", ",", "") + y
		}}
	}
	return expression{Concat(c.term, a.term, b.term), func(in inputs) string { return c.eval(in) + a.eval(in) + b.eval(in) }}
}

func TestReplaceAgreesWithDirectEvaluation(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		e := randomExpression(rng, 1+rng.IntN(4))
		for range 8 {
			in := inputs{host.Key(): randomText(rng), path.Key(): randomText(rng), method.Key(): randomText(rng)}
			want := Text(e.eval(in))
			if got := e.term.Replace(in.replace); !got.Identical(want) {
				t.Fatalf("seed %d, inputs %q: got %q, want %q", seed, in, got, want)
			}
			partly := e.term.Replace(inputs{path.Key(): in[path.Key()]}.replace)
			if got := partly.Replace(in.replace); !got.Identical(want) {
				t.Fatalf("seed %d, inputs %q, the path first: got %q, want %q", seed, in, got, want)
			}
		}
	}
}
