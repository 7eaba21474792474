package edge

import (
	"maps"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
)

// blameRefusals reports each error of the config as a fault of the object that wrote the line.
func (d *Draft) blameRefusals() {
	if !d.proxy.Broken() {
		return
	}
	owners := maps.Clone(d.authors)
	for _, o := range d.Site.Objects.All() {
		if d.proxy.Modelled[o] || o == d.Controller.ConfigOwner {
			o.Walk(func(n *kube.Node) {
				if owners[n.Pos.WholeLine()] == nil {
					owners[n.Pos.WholeLine()] = o
				}
			})
		}
	}
	for _, f := range d.proxy.Findings {
		if f.Severity == finding.Error {
			f = d.atSnippet(f)
			d.Report(BrokenConfig, owners[f.WholeLine()], f.Pos,
				"%s; nginx refuses the whole config of %s, so no change to any of its routes takes effect", f.Message, d.proxy.Name).Fix = f.Fix
		}
	}
}

// atSnippet puts the blame on the snippet where it repeats a directive that the controller writes.
func (d *Draft) atSnippet(f finding.Finding) finding.Finding {
	what, first, isDuplicate := strings.Cut(f.Message, validate.FirstAt)
	if !isDuplicate {
		return f
	}
	later, inSnippet := f.Pos, d.authors[f.WholeLine()] != nil
	for line := range d.authors {
		if line.String() != first {
			continue
		} else if inSnippet {
			return f
		}
		f.Pos, first, inSnippet = line, later.String(), true
		break
	}
	if inSnippet {
		f.Message, f.Fix = what+": the controller writes one itself", "take it out of the snippet, and use the annotation or the field that sets it"
		if first != d.Controller.Pos.String() {
			f.Message += ", for " + first
		}
	}
	return f
}
