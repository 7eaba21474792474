package catalog

// IsKeyword reports whether args[i] is one of the directive's own keywords, as "break" is of rewrite.
func (d *Directive) IsKeyword(args []string, i int) bool {
	v, _, ok := d.Match(args, i)
	return ok && v.Kind == Keyword
}
