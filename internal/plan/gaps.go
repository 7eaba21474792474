package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// doubtBroken says that the traffic is unknown if nginx would refuse a side, and names its first error.
func (p *pair) doubtBroken() {
	for _, side := range []int{after, before} {
		if in := p.instances[side]; in != nil && in.Broken() {
			f := in.Findings[slices.IndexFunc(in.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error })]
			p.broken = true
			p.doubt(finding.Unknown{Reason: fmt.Sprintf("nginx would refuse the config %s the change: %s", sideNames[side], f.Message), Pos: f.Pos})
			return
		}
	}
}

// doubtGaps reports what could not be followed in a container, unless both it and the config are the same.
func (p *pair) doubtGaps() {
	var gaps [2][]container.Gap
	for side, in := range p.instances {
		if in != nil {
			gaps[side] = in.Gaps()
		}
	}
	for _, side := range []int{after, before} {
		for _, gap := range gaps[side] {
			kept := slices.ContainsFunc(gaps[1-side], func(other container.Gap) bool { return other.Digest == gap.Digest })
			told := slices.ContainsFunc(p.doubts, func(u finding.Unknown) bool { return u.Reason == gap.Reason || u.Pos == gap.Pos })
			if (!kept || !p.same) && !told {
				p.doubt(gap.Unknown)
			}
		}
	}
}

// doubtImage reports a change to or from an image whose nginx and files are not known.
func (p *pair) doubtImage() {
	was, is := p.instances[before], p.instances[after]
	if was == nil || is == nil || was.Container == nil || is.Container == nil {
		return
	}
	from, to := was.Container.Spec.Image, is.Container.Spec.Image
	known := was.Container.Version != catalog.Version{} && is.Container.Version != catalog.Version{}
	if from.Text != to.Text && !known && !slices.ContainsFunc(p.doubts, func(u finding.Unknown) bool { return u.Pos == to.Pos }) {
		reason := fmt.Sprintf("the image changes from %q to %q, and the source does not show which nginx and files each holds", from.Text, to.Text)
		p.doubt(finding.Unknown{Reason: reason, Pos: cmp.Or(to.Pos, from.Pos)})
	}
}

func (p *pair) doubt(u finding.Unknown) { p.doubts = append(p.doubts, u) }
