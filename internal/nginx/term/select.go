package term

// Cases gives a value to each arm of a table.
type Cases struct {
	Table *Table
	Arms  []Value
	key   string
}

// NewCases pairs a table with the values of its arms.
func NewCases(t *Table, arms ...Value) *Cases {
	keys := make([]string, len(arms))
	for i, a := range arms {
		keys[i] = a.Key()
	}
	return &Cases{t, arms, makeKey(t.Key(), keys...)}
}

// A Select is a choice that has not been made yet. It keeps a map that only feeds a header from
// splitting a class of requests.
type Select struct {
	keyed
	*Cases
	Subject Value
	Else    Value
}

// Select gives the value of the arm that subject falls in, or else otherwise.
func (c *Cases) Select(subject, otherwise Value) Value {
	s := &Select{Cases: c, Subject: subject, Else: otherwise}
	if text, ok := subject.Const(); ok {
		if arm, err := c.Table.Arm(text); err == nil {
			return s.Value(arm)
		}
	}
	if len(c.Arms) == 0 || len(c.Arms) == 1 && c.Arms[0].Identical(otherwise) {
		return otherwise
	}
	s.keyed.key = makeKey("select", c.key, subject.Key(), otherwise.Key())
	return Of(s)
}

// Value gives the value of an arm, or of [NoArm].
func (a *Select) Value(arm int) Value {
	if arm == NoArm {
		return a.Else
	}
	return a.Arms[arm]
}

// Operands implements [Atom].
func (a *Select) Operands() []Value { return append([]Value{a.Subject, a.Else}, a.Arms...) }

// Rebuild implements [Atom].
func (a *Select) Rebuild(operand func(Value) Value) Value {
	subject := operand(a.Subject)
	if text, ok := subject.Const(); ok {
		if arm, err := a.Table.Arm(text); err == nil {
			return operand(a.Value(arm))
		}
	}
	cases, arms := a.Cases, make([]Value, len(a.Arms))
	changed := false
	for i, arm := range a.Arms {
		arms[i] = operand(arm)
		changed = changed || !arms[i].Identical(arm)
	}
	if changed {
		cases = NewCases(a.Table, arms...)
	}
	return cases.Select(subject, operand(a.Else))
}

// If gives then where subject is in the table, which has one arm, and otherwise elsewhere.
func If(subject Value, t *Table, then, otherwise Value) Value {
	if text, ok := subject.Const(); ok {
		if arm, err := t.Arm(text); err == nil && arm == NoArm {
			return otherwise
		} else if err == nil {
			return then
		}
	}
	return NewCases(t, then).Select(subject, otherwise)
}

// Empty holds only the empty string.
var Empty = OneOf("")

// IfSet gives then where v is not empty, and otherwise where it is.
func IfSet(v, then, otherwise Value) Value {
	for _, p := range v.parts {
		if p.Text != "" {
			return then
		}
	}
	return If(v, Empty, otherwise, then)
}

// Join gives a and b, with sep between them where neither is empty.
func Join(a Value, sep string, b Value) Value {
	switch {
	case a.IsEmpty():
		return b
	case b.IsEmpty():
		return a
	}
	return IfSet(a, IfSet(b, Concat(a, Text(sep), b), a), b)
}
