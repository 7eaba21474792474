package syntax

import "iter"

// Walk yields directives at any depth, each before those in its block. It leaves out the rows of a map
// and its like.
func Walk(directives []*Directive) iter.Seq[*Directive] {
	return func(yield func(*Directive) bool) { walk(directives, yield) }
}

func walk(directives []*Directive, yield func(*Directive) bool) bool {
	for _, d := range directives {
		if !yield(d) || d.HasBlock && !IsTable(d.Name) && !walk(d.Block, yield) {
			return false
		}
	}
	return true
}
