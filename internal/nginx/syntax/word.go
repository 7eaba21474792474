package syntax

// Word gives an argument, or "" if there are too few: a placeholder may stand for several.
func (d *Directive) Word(i int) string {
	if i < 0 || i >= len(d.Args) {
		return ""
	}
	return d.Args[i]
}
