package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A Permit says whether an object may refer to another.
type Permit int

// The permits.
const (
	// Permitted is a reference within a namespace, or one that a ReferenceGrant allows.
	Permitted Permit = iota
	// Refused is one that lacks a grant.
	Refused
	// Unsure is one that lacks a grant where the source may hide it. What depends on it is unknown.
	Unsure
)

// A Ref is a reference to an object. If it is not permitted, the graph has reported that.
type Ref struct {
	Node                         *kube.Node
	Group, Kind, Namespace, Name string
	Permit                       Permit
}

// Is reports whether the reference is to a kind of the core group.
func (ref Ref) Is(kind string) bool { return ref.Group == "" && ref.Kind == kind }

// Refer reads a reference of an object, which is to some kind unless it says otherwise. If the reference
// is not permitted, it also gives the finding that says why.
func Refer(site *edge.Site, from *kube.Object, n *kube.Node, kind string) (Ref, *finding.Finding) {
	ref := Ref{
		Node: n, Group: n.Get("group").String(), Kind: text(n, "kind", kind),
		Namespace: cmp.Or(n.Get("namespace").String(), edge.Namespace(from)), Name: n.Get("name").String(),
	}
	if kube.MayShare(from.Namespace(), ref.Namespace) {
		return ref, nil
	}
	var nearest []flaw
	for _, grant := range ofKind(site, "ReferenceGrant") {
		flaws := flawsOf(grant, from, ref)
		if len(flaws) == 0 {
			return ref, nil
		} else if len(flaws) == 1 {
			nearest = append(nearest, flaws[0])
		}
	}
	f := missingGrant(site, from, ref, nearest)
	ref.Permit = Refused
	if mayHideGrant(site, ref) {
		ref.Permit, f.Severity = Unsure, finding.Warning
	}
	return ref, &f
}

func (r *resolver) refer(from *kube.Object, n *kube.Node, kind string) Ref {
	ref, fault := Refer(r.site, from, n, kind)
	if fault != nil {
		r.Findings = append(r.Findings, *fault)
	}
	return ref
}

// mayHideGrant reports whether a grant may be there unseen. It would be kept with the object that it opens.
func mayHideGrant(site *edge.Site, ref Ref) bool {
	if site.Find(ref.Kind, ref.Namespace, ref.Name) != nil {
		return slices.ContainsFunc(site.Unseen, func(r edge.Release) bool { return kube.MayShare(r.Namespace, ref.Namespace) })
	}
	return site.MayHide("ReferenceGrant", ref.Namespace)
}

// A flaw is a field of a grant that keeps it from allowing a reference.
type flaw struct {
	grant *kube.Object
	// item has the field, and is of the list at path.
	item              *kube.Node
	path, field, want string
}

func flawsOf(grant, from *kube.Object, to Ref) (flaws []flaw) {
	if !kube.MayShare(grant.Namespace(), to.Namespace) {
		flaws = append(flaws, flaw{grant, grant.Get("metadata"), "metadata", "namespace", to.Namespace})
	}
	return slices.Concat(flaws,
		closest(grant, "from", [][2]string{{"group", from.Group()}, {"kind", from.Kind()}, {"namespace", from.Namespace()}}),
		closest(grant, "to", [][2]string{{"group", to.Group}, {"kind", to.Kind}, {"name", to.Name}}))
}

// closest gives the flaws of the item of a grant's list that has the most of some fields and values.
func closest(grant *kube.Object, list string, wanted [][2]string) (fewest []flaw) {
	items := grant.Get("spec", list).Items()
	if len(items) == 0 {
		items = []*kube.Node{nil}
	}
	for i, item := range items {
		var flaws []flaw
		for _, pair := range wanted {
			if field, want := pair[0], pair[1]; item.Get(field).String() != want && (field != "name" || item.Get(field) != nil) {
				flaws = append(flaws, flaw{grant, item, list, field, want})
			}
		}
		if i == 0 || len(flaws) < len(fewest) {
			fewest = flaws
		}
	}
	return fewest
}

func missingGrant(site *edge.Site, from *kube.Object, ref Ref, nearest []flaw) finding.Finding {
	effect := "so the reference is refused"
	if ref.Kind == "Secret" {
		effect = "so the certificate is not used"
	} else if ref.Node.Key == "" && from.Kind() == "HTTPRoute" { // A mirror's is a field.
		effect = "so its requests are answered with 500"
	}
	f := edge.MissingGrant.Finding(from, ref.Node.Nearest("namespace"), "no ReferenceGrant in the namespace %q lets the %s %s refer to the %s %q, %s",
		ref.Namespace, from.Kind(), edge.Key(from), ref.Kind, ref.Name, effect)
	f.Fix = fmt.Sprintf("add a ReferenceGrant to the namespace %q, from the kind %s in %q to the kind %s", ref.Namespace, from.Kind(), edge.Namespace(from), ref.Kind)
	// A grant of another namespace is likely to be for another object of the same kind, unless it names this one.
	nearest = slices.DeleteFunc(nearest, func(w flaw) bool {
		return w.path == "metadata" && edge.Namespace(w.grant) != edge.Namespace(from) &&
			(w.grant.Get("spec", "to").Find("name", ref.Name) == nil || site.Find(ref.Kind, edge.Namespace(w.grant), ref.Name) != nil)
	})
	if len(nearest) > 0 {
		w := nearest[0]
		f.Message += fmt.Sprintf(": the ReferenceGrant %s has %s.%s %q", edge.Key(w.grant), w.path, w.field, w.item.Get(w.field).String())
		if w.item != nil && !w.fitsAnother(site) {
			f.Pos, f.Object, f.Fix = w.item.Nearest(w.field), w.grant.ID(), fmt.Sprintf("write %s: %q", w.field, w.want)
		}
	}
	return f
}

// fitsAnother reports whether the item of a flaw describes an object of the site. It may then be right as it is.
func (w flaw) fitsAnother(site *edge.Site) bool {
	return slices.ContainsFunc(site.Objects.OfKind(w.item.Get("kind").String()), func(o *kube.Object) bool {
		return o.Group() == w.item.Get("group").String() && edge.Namespace(o) == text(w.item, "namespace", edge.Namespace(w.grant)) && o.Name() == text(w.item, "name", o.Name())
	})
}
