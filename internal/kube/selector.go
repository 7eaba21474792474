package kube

import (
	"slices"
	"strings"
)

// A Selector picks objects by their labels. One with no terms picks all.
type Selector []Term

// A Term is one demand of a selector.
type Term struct {
	// Node is the field or the expression that makes it.
	Node *Node
	Key  string
	// Operator is "In", "NotIn", "Exists" or "DoesNotExist".
	Operator string
	Values   []string
}

// SelectorOf reads a selector with matchLabels and matchExpressions.
func SelectorOf(n *Node) Selector {
	s := SelectorOfLabels(n.Get("matchLabels"))
	for _, expression := range n.Get("matchExpressions").Items() {
		term := Term{Node: expression, Key: expression.Get("key").String(), Operator: expression.Get("operator").String()}
		for _, value := range expression.Get("values").Items() {
			term.Values = append(term.Values, value.Value)
		}
		s = append(s, term)
	}
	return s
}

// SelectorOfLabels reads a selector that is a plain mapping, as that of a Service is.
func SelectorOfLabels(n *Node) (s Selector) {
	for _, label := range n.Fields() {
		s = append(s, Term{Node: label, Key: label.Key, Operator: "In", Values: []string{label.Value}})
	}
	return s
}

// Matches reports whether a mapping of labels meets all the terms.
func (s Selector) Matches(labels *Node) bool {
	return !slices.ContainsFunc(s, func(t Term) bool { return !t.Matches(labels) })
}

// Unmet gives the terms that a mapping of labels does not meet.
func (s Selector) Unmet(labels *Node) Selector {
	return slices.DeleteFunc(slices.Clone(s), func(t Term) bool { return t.Matches(labels) })
}

// Matches reports whether a mapping of labels meets the term. An unknown operator is always met.
func (t Term) Matches(labels *Node) bool {
	label := labels.Field(t.Key)
	switch t.Operator {
	case "In":
		return label != nil && slices.Contains(t.Values, label.Value)
	case "NotIn":
		return label == nil || !slices.Contains(t.Values, label.Value)
	case "Exists":
		return label != nil
	case "DoesNotExist":
		return label == nil
	}
	return true
}

// String gives the selector as kubectl takes it, as in "app=web,tier in (a,b)".
func (s Selector) String() string {
	terms := make([]string, len(s))
	for i, term := range s {
		terms[i] = term.String()
	}
	return strings.Join(terms, ",")
}

// String gives the term as kubectl takes it.
func (t Term) String() string {
	switch {
	case t.Operator == "Exists":
		return t.Key
	case t.Operator == "DoesNotExist":
		return "!" + t.Key
	case t.Operator == "In" && len(t.Values) == 1:
		return t.Key + "=" + t.Values[0]
	}
	return t.Key + " " + strings.ToLower(t.Operator) + " (" + strings.Join(t.Values, ",") + ")"
}
