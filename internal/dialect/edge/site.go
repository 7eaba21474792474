package edge

import (
	"cmp"
	"time"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A Site is what the source shows of one cluster.
type Site struct {
	// Objects are those of all the targets that are deployed to it.
	Objects *kube.Set
	// Earlier is nil outside a plan. In one, it holds the objects that were there before the change.
	Earlier *kube.Set
	// Unseen are the releases whose objects are not among them.
	Unseen []Release
}

// A Release is something that is deployed and could not be rendered, such as a remote chart.
type Release struct {
	Name string `json:"name"`
	// Namespace is the one that it deploys to, or is empty if that is not known.
	Namespace string `json:"namespace,omitempty"`
	finding.Unknown
}

// Namespace gives that of an object, taking "default" for one that is left to the command that applies it.
func Namespace(o *kube.Object) string { return cmp.Or(o.Namespace(), "default") }

// Key gives "namespace/name", by which controllers tell objects of one kind apart.
func Key(o *kube.Object) string { return Namespace(o) + "/" + o.Name() }

// Find gives the object that a reference to a namespace and a name leads to, or nil.
func (s *Site) Find(kind, namespace, name string) *kube.Object {
	found := s.Objects.Find(kind, namespace, name)
	if found == nil && namespace == "default" { // The referrer may have left its own namespace open.
		return s.Objects.Find(kind, "", name)
	}
	return found
}

// MayHide reports whether a namespace may hold an object of a kind that the source does not show: an
// unseen release deploys there, or the source has nothing of that kind at all.
func (s *Site) MayHide(kind, namespace string) bool {
	for _, r := range s.Unseen {
		if kube.MayShare(r.Namespace, namespace) {
			return true
		}
	}
	return len(s.Objects.OfKind(kind)) == 0
}

// CompareAge orders objects from the oldest. It gives 0 for equal ages, and for those that are not Dated.
func (s *Site) CompareAge(a, b *kube.Object) int {
	x, y := s.birth(a), s.birth(b)
	return cmp.Or(cmp.Compare(x.era, y.era), x.at.Compare(y.at))
}

// Dated reports whether the source shows which of two objects is the older, or that neither is. If it
// does not, whatever hinges on their order is unknown.
func (s *Site) Dated(a, b *kube.Object) bool {
	x, y := s.birth(a), s.birth(b)
	return a == b || x.era != y.era || x.era == stamped
}

// An era is how much is known of when an object is created. An earlier one comes first.
type era int

const (
	stamped era = iota
	existing
	fresh
)

type birth struct {
	era era
	at  time.Time
}

func (s *Site) birth(o *kube.Object) birth {
	if stamp := o.Get("metadata", "creationTimestamp"); stamp != nil {
		if at, err := time.Parse(time.RFC3339, stamp.Value); err == nil {
			return birth{stamped, at}
		}
	}
	if s.Earlier.Find(o.Kind(), o.Namespace(), o.Name()) != nil {
		return birth{era: existing}
	}
	return birth{era: fresh}
}
