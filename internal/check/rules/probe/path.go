package probe

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/strset"
)

// maxRivals bounds the regexes that one search takes away, since each makes the next member dearer.
const maxRivals = 12

// Ordinary gives the paths that a client can ask for, as nginx has them once they are normalised, less
// those with a control character. With a newline a path gets past nearly every regex.
func (p *Prober) Ordinary() strset.Set {
	return p.Set(`^/[^\x00-\x1f]*\z`).Minus(p.Set(`//|/\.\.?(/|\z)`))
}

// plain gives the ordinary paths that need no escape.
func (p *Prober) plain() strset.Set { return p.Ordinary().And(p.Set(`^[A-Za-z0-9/._~-]*\z`)) }

// Locate gives the place that takes a URI in the server of a place: the server itself if no location
// does. It gives nil if that is unknown, or if nginx only redirects to the URI with a slash.
func (p *Prober) Locate(pl *Place, uri string) *Place {
	found, ok := p.locate(pl.Server, uri)
	switch {
	case !ok || found.AddSlash:
		return nil
	case found.Location == nil:
		return pl.Top()
	}
	return p.places[found.Scope]
}

func (p *Prober) locate(s *model.Server, uri string) (model.Match, bool) {
	if !p.Spend(1 + len(s.Locations.ByRegex)) {
		return model.Match{}, false
	}
	return eval.Locate(p.Model, s, uri)
}

// A Choice is the result of a search for a URI.
type Choice struct {
	Verdict Verdict
	URI     string
}

// Choose finds a URI of a set for which nginx chooses a place, and not one nested in it. For a server
// that is a URI with no location. The zero set stands for [Prober.Ordinary]. Rewrites play no part.
func (p *Prober) Choose(pl *Place, within strset.Set) Choice {
	if pl.Location != nil && pl.arm < 0 {
		return Choice{Verdict: Never}
	}
	for _, uri := range obvious(pl) {
		if (within == strset.Set{} && eval.Normalize(Target(uri), true) == uri || within != strset.Set{} && within.Has(uri)) && p.Locate(pl, uri) == pl {
			return Choice{Verdict: Found, URI: uri}
		}
	}
	if within == (strset.Set{}) {
		within = p.Ordinary()
	}
	uris, _ := p.candidates(pl)
	if inner := pl.Inner().Static; inner != nil {
		rest, _ := p.Solver().Region(inner, term.NoArm)
		uris = uris.And(rest)
	}
	return p.search(pl, uris.And(within))
}

// obvious gives the URIs that a person would try first.
func obvious(pl *Place) []string {
	switch {
	case pl.Location == nil:
		return []string{"/", "/x"}
	case pl.Is(arg.LocationExact):
		return []string{pl.Location.Path}
	case pl.Is(arg.LocationRegex):
		return guesses(pl)
	case strings.HasSuffix(pl.Location.Path, "/"):
		return []string{pl.Location.Path + "x", pl.Location.Path}
	}
	return []string{pl.Location.Path, pl.Location.Path + "/x"}
}

// guesses gives URIs that a regex location is likely to match.
func guesses(pl *Place) []string {
	sample, ok := pl.Location.Regex.Sample()
	if !ok {
		return nil
	}
	folder := "/"
	if pl.Parent.IsPrefix() {
		folder = strings.TrimSuffix(pl.Parent.Location.Path, "/") + "/"
	}
	switch {
	case strings.HasPrefix(sample, "/"):
		return []string{sample, sample + "x", folder + sample[1:]}
	case strings.HasPrefix(sample, "."):
		return []string{folder + "x" + sample}
	}
	return []string{folder + sample}
}

// search tries a member of some URIs, and takes away what the location that got it would get.
func (p *Prober) search(pl *Place, uris strset.Set) Choice {
	var c Choice
	for range maxRivals {
		if c.URI, c.Verdict = p.Member(uris.And(p.plain())); c.Verdict == Never {
			c.URI, c.Verdict = p.Member(uris)
		}
		if c.Verdict != Found {
			return c
		}
		found, ok := p.locate(pl.Server, c.URI)
		if !ok {
			break
		}
		rival := pl.Top()
		if found.Location != nil {
			rival = p.places[found.Scope]
		}
		if rival == pl && !found.AddSlash {
			return c
		}
		uris = uris.Minus(p.Space().Literals(c.URI))
		if found.AddSlash || !rival.Is(arg.LocationExact, arg.LocationRegex) {
			continue
		}
		// Of two locations that can both have a URI, the same one always wins.
		taken, exact := p.candidates(rival)
		if _, known := p.candidates(pl); exact && known {
			uris = uris.Minus(taken)
		}
	}
	return Choice{}
}

// candidates gives the URIs that a place gets unless a regex, or a location nested somewhere, comes first.
// The set is too large if it is not exact.
func (p *Prober) candidates(pl *Place) (uris strset.Set, exact bool) {
	switch {
	case pl.Location == nil:
		return p.Space().All(), true
	case pl.arm < 0:
		return p.Space().None(), true
	}
	outer, exact := p.candidates(pl.Parent)
	siblings := pl.Parent.Inner()
	if !pl.Is(arg.LocationRegex) {
		own, _ := p.Solver().Region(siblings.Static, pl.arm)
		return outer.And(own), exact
	}
	outer = outer.Minus(p.stopped(siblings))
	own, err := p.Space().Matching(pl.Location.Regex.Regexp)
	if err != nil {
		return outer, false
	}
	return outer.And(own), exact
}

// stopped gives the URIs on which nginx does not try the regexes of a block.
func (p *Prober) stopped(ls *model.Locations) strset.Set {
	set, ok := p.stoppers[ls]
	if ok {
		return set
	}
	var arms []int
	for i, m := range ls.ByStatic {
		if m.AddSlash || m.Kind != arg.LocationPrefix {
			arms = append(arms, i)
		}
	}
	if set = p.Space().None(); ls.Static != nil && arms != nil {
		set, _ = p.Solver().Region(ls.Static, arms...)
	}
	p.stoppers[ls] = set
	return set
}

// Target spells a path as a client must send it.
func Target(path string) string { return eval.EscapePath.Apply(path) }
