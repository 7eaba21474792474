package container

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	shsyntax "mvdan.cc/sh/v3/syntax"
)

// set gives a variable its value and attribute, in a new map.
func (sh *shell) set(name string, v variable) {
	sh.m.work += len(sh.vars)
	sh.vars = maps.Clone(sh.vars)
	sh.vars[name] = v
}

func (sh *shell) assign(name string, v value) {
	old, had := sh.vars[name]
	if why := sh.inDoubt(); why != nil && (sh.branches > 0 || sh.mayHaveLeft != nil) {
		v = value{text: standIn(name), pos: v.pos, doubt: why, uses: v.inherited(v.pos)}
	}
	sh.set(name, variable{v, old.exported || sh.allExport || slices.Contains(sh.toExport, name) || !had && sh.unseen != nil && v.unknown() == sh.unseen})
}

func (sh *shell) assignment(a *shsyntax.Assign) value {
	v := sh.word(a.Value, expand.Literal)
	v.pos = sh.pos(a)
	if a.Array != nil || a.Index != nil || a.Append {
		v.text, v.doubt = standIn(a.Name.Value), unfollowed(v.pos, "arrays and += are not followed")
	}
	return v
}

// declare follows export, local and the like.
func (sh *shell) declare(d *shsyntax.DeclClause) status {
	export := d.Variant.Value == "export"
	for _, a := range d.Args {
		if a.Name == nil {
			for _, v := range sh.fields([]*shsyntax.Word{a.Value}) {
				export = export || v.text == "-x"
				sh.declareWord(v, export)
			}
			continue
		}
		if !a.Naked {
			sh.assign(a.Name.Value, sh.assignment(a))
		}
		if export {
			sh.export(a.Name.Value)
		}
	}
	return succeeded
}

// declareWord follows an operand of export that is only a name or an assignment once it is expanded.
func (sh *shell) declareWord(v value, export bool) {
	name, text, assigns := strings.Cut(v.text, "=")
	if !shsyntax.ValidName(name) {
		sh.unseen = cmp.Or(sh.unseen, v.unknown())
		return
	}
	if v.text = text; assigns {
		sh.assign(name, v)
	}
	if export {
		sh.export(name)
	}
}

func (sh *shell) export(name string) {
	if v, ok := sh.vars[name]; ok {
		sh.set(name, variable{v.value, true})
	} else {
		sh.toExport = append(sh.toExport, name)
	}
}
