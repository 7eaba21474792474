package container

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/validate"
	"github.com/ngxproof/ngxproof/internal/source"
)

// errors gives the errors that validation finds in the config as it was read.
func (r *reading) errors() []finding.Finding {
	if !r.validated {
		r.validated, r.refusals = true, r.validate()
	}
	return r.refusals
}

func (r *reading) validate() []finding.Finding {
	return slices.DeleteFunc(validate.Config(r.config, r.version), func(f finding.Finding) bool { return f.Severity != finding.Error })
}

// soften turns into warnings the errors that something which was not followed could put right. The
// directives that have them become unknown, so that no later stage takes them as they stand.
func (r *reading) soften() {
	if r.changed == nil && !r.launch.blind {
		return
	}
	doubtAbout := r.doubtsByFinding()
	unreadable := false
	for _, list := range [][]finding.Finding{r.findings, r.faults} {
		for i, f := range list {
			if why := doubtAbout(f); why != nil && f.Severity == finding.Error {
				list[i] = softened(f, why)
				unreadable = unreadable || among(f.Rule, syntax.RuleSyntax+" "+syntax.RuleBraces+" "+syntax.RuleTemplate+" "+syntax.RuleLimit)
			}
		}
	}
	if !unreadable {
		faulty := map[source.Pos]bool{}
		for _, f := range r.errors() {
			if why := doubtAbout(f); why != nil {
				r.findings, faulty[f.WholeLine()] = append(r.findings, softened(f, why)), true
			}
		}
		if len(faulty) == 0 {
			return
		}
		r.config.Directives = withUnknown(r.config.Directives, faulty)
	}
	if unreadable || slices.ContainsFunc(r.validate(), func(f finding.Finding) bool { return doubtAbout(f) != nil }) {
		r.config.Directives = []*syntax.Directive{unknownDirective(r.config.Directives, r.launch.pos)}
	}
}

// doubtsByFinding gives a function that says what could put a finding right, or gives nil.
func (r *reading) doubtsByFinding() func(finding.Finding) *doubt {
	lines := map[source.Pos]*doubt{}
	for _, at := range r.sources {
		if n := at.node; n.doubt != nil {
			for number := range strings.Count(n.Data, "\n") + 1 {
				lines[n.Locate(number+1, 0)] = n.doubt
			}
		}
	}
	return func(f finding.Finding) *doubt {
		switch {
		case among(f.Rule, RuleMountType+" "+RuleCRLF+" "+RuleCommand):
			return nil
		case r.launch.blind:
			return r.launch.doubt
		case among(f.Rule, "unknown-variable unknown-reference missing-directive duplicate conflict"): // These involve two lines.
			return cmp.Or(lines[f.WholeLine()], r.changed)
		}
		return lines[f.WholeLine()]
	}
}

func softened(f finding.Finding, why *doubt) finding.Finding {
	f.Severity = finding.Warning
	f.Message += ", unless that is settled at " + why.at.String() + ", where " + why.reason
	return f
}

// withUnknown gives a tree in which the directives on some lines are unknown.
func withUnknown(directives []*syntax.Directive, lines map[source.Pos]bool) []*syntax.Directive {
	var out []*syntax.Directive
	for _, d := range directives {
		if lines[d.End.WholeLine()] {
			d = unknownDirective([]*syntax.Directive{d}, d.Pos)
		} else if len(d.Block) > 0 {
			copied := *d
			copied.Block, d = withUnknown(d.Block, lines), &copied
		}
		out = append(out, d)
	}
	return out
}

// unknownDirective stands for directives as an include that could not be read. It keeps their text, so that
// an edit to them is still a difference.
func unknownDirective(directives []*syntax.Directive, at source.Pos) *syntax.Directive {
	text := strings.TrimSpace(string(syntax.Format(directives)))
	return &syntax.Directive{Name: "include", Args: []string{text}, Pos: at, End: at}
}
