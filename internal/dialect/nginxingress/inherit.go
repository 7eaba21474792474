package nginxingress

import (
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const inheritDirective = "add_header_inherit"

func (t *translator) inheritance(mode *kube.Node) block {
	if mode != nil && t.respelt == nil {
		t.respelt = map[*syntax.Directive]*syntax.Directive{}
	}
	return t.set(inheritDirective, mode)
}

// spellInheritance replaces add_header_inherit, which only a recent nginx has, by the headers that it leads
// to at each level. The outer headers and the mode are those of the enclosing level.
func (t *translator) spellInheritance(level string, b, outer block, mode string) block {
	b = slices.Clone(b)
	if i := slices.IndexFunc(b, func(d *syntax.Directive) bool { return d.Name == inheritDirective }); i >= 0 && len(b[i].Args) == 1 {
		mode = b[i].Args[0]
		b = slices.Delete(b, i, i+1)
	}
	own := slices.DeleteFunc(slices.Clone(b), func(d *syntax.Directive) bool { return d.Name != "add_header" })
	switch {
	case mode == "merge" && len(own) > 0:
		b, own = append(b, outer...), append(own, outer...)
	case mode == "off" && len(own) == 0 && len(outer) > 0:
		b.join(edge.Line(outer[0].Pos, "add_header", "X-None", "")) // An empty header is not sent, and ends inheritance.
	case len(own) == 0:
		own = outer
	}
	for i, d := range b {
		// An if of a server cannot have headers, and so has no level of its own.
		if d.Name == "server" || d.Name == "location" || d.Name == "if" && level == "location" {
			respelt := *d
			respelt.Block = t.spellInheritance(d.Name, d.Block, own, mode)
			b[i], t.respelt[d] = &respelt, &respelt
		}
	}
	return b
}
