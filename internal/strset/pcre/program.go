package pcre

// A Program is a pattern as a graph of instructions, tried in order of priority.
//
// No cycle in it can be passed without consuming a byte, and no instruction
// has a counter: PCRE's rule that an empty iteration ends a loop is compiled
// in. Unless ReadsCaptures is set, what can happen from an instruction
// therefore depends on the position in the subject alone.
//
// An instruction leads only to earlier ones, except that the OpSplit of a loop
// leads forward to the body.
type Program struct {
	Insts []Inst
	// Start searches the whole subject: it includes the scan for the leftmost match.
	Start int32
	// Behind lists the bodies of the look-behinds, each after those nested in it.
	Behind []int32
	// ReadsCaptures says that there is an OpBackref or an OpIfSet.
	ReadsCaptures bool

	groups   int
	refs     []backref
	attempt  int32 // matches at one position
	anchored bool
	first    ByteSet // holds the byte at which an attempt can succeed, unless at the end
}

// An Inst is one instruction. It goes on at Out unless its Op says otherwise.
type Inst struct {
	Op Op
	// Depth is the number of atomic groups and look-arounds that enclose it.
	Depth    uint16
	Out, Alt int32
	Arg      int32
	Set      *ByteSet
}

// An Op is the kind of an instruction.
type Op uint8

// The instructions.
const (
	OpFail    Op = iota // backtrack
	OpByte              // consume a byte of Set
	OpSplit             // try Out, then Alt
	OpOpen              // group Arg starts here
	OpClose             // group Arg ends here
	OpAssert            // the Assertion Arg holds here
	OpAtomic            // enter an atomic group, which ends at an OpCommit
	OpCommit            // forget the choices made since the OpAtomic
	OpAhead             // go to Out if the body at Arg reaches its OpMatch, else to Alt
	OpBehind            // likewise, for the body at Behind[Arg]
	OpBack              // step back by Arg bytes
	OpBackref           // consume the text of a group; go to Alt if that is empty
	OpIfSet             // go to Out if a group is set, else to Alt
	OpMatch             // the end of the pattern, or of the body of a look-around
)

// An Assertion is a fact about the bytes next to a position.
type Assertion uint8

// The assertions.
const (
	AtStart        Assertion = iota // \A
	AtLineStart                     // (?m)^
	AtEnd                           // \z
	AtFinalNewline                  // $: at the end, or before a newline that ends the subject
	AtLineEnd                       // (?m)$
	AtBoundary                      // \b
	AtNonBoundary                   // \B
)

func (a Assertion) holds(s string, pos int) bool {
	switch a {
	case AtStart:
		return pos == 0
	case AtLineStart:
		return pos == 0 || s[pos-1] == '\n' && pos < len(s)
	case AtEnd:
		return pos == len(s)
	case AtFinalNewline:
		return pos == len(s) || s[pos:] == "\n"
	case AtLineEnd:
		return pos == len(s) || s[pos] == '\n'
	default:
		before, after := pos > 0 && IsWord(s[pos-1]), pos < len(s) && IsWord(s[pos])
		return (before != after) == (a == AtBoundary)
	}
}

// A backref is the argument of an OpBackref or an OpIfSet.
type backref struct {
	groups   []int
	caseless bool
}
