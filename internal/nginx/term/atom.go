package term

import (
	"strconv"

	"github.com/ngxproof/ngxproof/internal/strset/pcre"
)

// An Atom is an *Input, *Capture, *Slice, *Call, *Select, *Equal or *File.
type Atom interface {
	// Key identifies the atom.
	Key() string
	// Operands gives the values that the atom is a function of.
	Operands() []Value
	// Rebuild gives the same function of other operands.
	Rebuild(operand func(Value) Value) Value
}

type keyed struct{ key string }

func (k keyed) Key() string { return k.key }

// An Input is one dimension of the request.
type Input struct {
	keyed
	Dim
}

// In gives the value of a dimension.
func In(d Dim) Value {
	return Of(&Input{keyed{"$" + string(d.Kind) + " " + d.Name}, d})
}

// Operands implements [Atom].
func (a *Input) Operands() []Value { return nil }

// Rebuild implements [Atom].
func (a *Input) Rebuild(func(Value) Value) Value { return Of(a) }

// A Capture is a group of a regex's match. It is empty if the group is unset or there is no match.
type Capture struct {
	keyed
	Regex   *pcre.Regexp
	Group   int
	Subject Value
}

// Group gives a group of the match of re on subject.
func Group(re *pcre.Regexp, group int, subject Value) Value {
	if group > re.Groups() {
		return Value{}
	}
	if s, ok := subject.Const(); ok {
		// A match that fails to run stays an atom, which nobody can then decide.
		if m, err := re.Match(s); err == nil {
			if m == nil || m[2*group] < 0 {
				return Value{}
			}
			return Text(s[m[2*group]:max(m[2*group], m[2*group+1])])
		}
	}
	return Of(&Capture{keyed{makeKey("group"+strconv.Itoa(group), re.Key(), subject.Key())}, re, group, subject})
}

// Operands implements [Atom].
func (a *Capture) Operands() []Value { return []Value{a.Subject} }

// Rebuild implements [Atom].
func (a *Capture) Rebuild(operand func(Value) Value) Value {
	return Group(a.Regex, a.Group, operand(a.Subject))
}

// A Slice is a value without its first Skip and its last Drop bytes. It is empty if there are fewer.
type Slice struct {
	keyed
	Whole      Value
	Skip, Drop int
}

// Trim gives v without its first skip and its last drop bytes.
func Trim(v Value, skip, drop int) Value {
	if s, ok := v.Const(); ok {
		if skip+drop > len(s) {
			return Value{}
		}
		return Text(s[skip : len(s)-drop])
	}
	if skip == 0 && drop == 0 {
		return v
	}
	first, last := v.parts[0], v.parts[len(v.parts)-1]
	if n := min(skip, len(first.Text)); n > 0 {
		return Trim(Concat(Text(first.Text[n:]), FromParts(v.parts[1:])), skip-n, drop)
	}
	if n := min(drop, len(last.Text)); n > 0 {
		return Trim(Concat(FromParts(v.parts[:len(v.parts)-1]), Text(last.Text[:len(last.Text)-n])), skip, drop-n)
	}
	if inner, ok := v.Atom().(*Slice); ok {
		v, skip, drop = inner.Whole, inner.Skip+skip, inner.Drop+drop
	}
	return Of(&Slice{keyed{makeKey("slice", strconv.Itoa(skip), strconv.Itoa(drop), v.Key())}, v, skip, drop})
}

// Operands implements [Atom].
func (a *Slice) Operands() []Value { return []Value{a.Whole} }

// Rebuild implements [Atom].
func (a *Slice) Rebuild(operand func(Value) Value) Value {
	return Trim(operand(a.Whole), a.Skip, a.Drop)
}

// A Call is the result of a function.
type Call struct {
	keyed
	Func *Func
	Arg  Value
}

// Operands implements [Atom].
func (a *Call) Operands() []Value { return []Value{a.Arg} }

// Rebuild implements [Atom].
func (a *Call) Rebuild(operand func(Value) Value) Value { return a.Func.Call(operand(a.Arg)) }

// An Equal is "1" if its operands are the same string, and empty if not.
type Equal struct {
	keyed
	A, B Value
}

// Equals compares two values.
func Equals(a, b Value) Value {
	switch {
	case a.Identical(b):
		return True
	case a.parts == nil && b.parts == nil:
		return Value{}
	case a.Key() > b.Key():
		a, b = b, a
	}
	return Of(&Equal{keyed{makeKey("equal", a.Key(), b.Key())}, a, b})
}

// True is nginx's true value. The false one is empty.
var True = Text("1")

// Operands implements [Atom].
func (a *Equal) Operands() []Value { return []Value{a.A, a.B} }

// Rebuild implements [Atom].
func (a *Equal) Rebuild(operand func(Value) Value) Value { return Equals(operand(a.A), operand(a.B)) }

// A FileKind says what is found at a path.
type FileKind string

// The kinds of file.
const (
	Absent  FileKind = ""
	Regular FileKind = "file"
	Folder  FileKind = "folder"
)

// A File is the [FileKind] of a path: a fact outside the config, which never folds.
type File struct {
	keyed
	Path Value
}

// KindOf gives what is found at a path.
func KindOf(path Value) Value { return Of(&File{keyed{makeKey("file", path.Key())}, path}) }

// Operands implements [Atom].
func (a *File) Operands() []Value { return []Value{a.Path} }

// Rebuild implements [Atom].
func (a *File) Rebuild(operand func(Value) Value) Value { return KindOf(operand(a.Path)) }
