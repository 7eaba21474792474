package syntax

import "iter"

// All yields every directive of a config, each before those in its block.
func (c *Config) All() iter.Seq[*Directive] {
	return func(yield func(*Directive) bool) { yieldAll(c.Directives, yield) }
}

func yieldAll(directives []*Directive, yield func(*Directive) bool) bool {
	for _, d := range directives {
		if !yield(d) || !yieldAll(d.Block, yield) {
			return false
		}
	}
	return true
}
