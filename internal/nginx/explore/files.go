package explore

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

type fileKey struct {
	config *model.Config
	path   string
}

func (s *Solver) inTree(m *model.Config, name string) term.FileKind {
	key := fileKey{m, name}
	kind, ok := s.treeFiles[key]
	if !ok {
		kind = eval.FileKind(m, nil, name)
		s.treeFiles[key] = kind
	}
	return kind
}

var fileKinds = term.NewTable(term.Entry{Text: string(term.Regular), Arm: 0}, term.Entry{Text: string(term.Folder), Arm: 1})

// File implements [eval.World]. Whatever the tree does not have is a free fact, which both configs share.
func (c *Class) File(m *model.Config, name term.Value) (term.FileKind, error) {
	if disputed := c.scenario.Disputed; disputed != nil {
		if arm := c.choose(mergeSlashes.Call(name), disputed); arm != term.NoArm {
			if kind := c.inTree(m, disputed.Entries[arm].Text); kind != term.Absent {
				return kind, nil
			}
		}
	}
	if i := slices.IndexFunc(c.files, func(known fileFact) bool { return known.path.Identical(name) }); i >= 0 {
		return c.files[i].kind, nil
	}
	sample, _ := c.sample(name)
	if kind := c.inTree(m, sample); kind != term.Absent && c.Always(name, c.space.Literals(sample)) {
		return kind, nil
	}
	// Two configs may spell one file differently. Taking it for two would be sound, but prove less.
	for _, known := range c.files {
		if known.asker == m {
			continue
		}
		if other, _ := c.sample(known.path); path.Clean(other) == path.Clean(sample) && c.SamePath(known.path, name) {
			return known.kind, nil
		}
	}
	fact := fileFact{path: name, asker: m}
	if arm := c.chooseInTurn(term.KindOf(name), fileKinds); arm != term.NoArm {
		fact.kind = term.FileKind(fileKinds.Entries[arm].Text)
	}
	if fact.kind == term.Regular {
		c.Assume(name, c.space.Suffixes("/").Not())
	}
	if slices.ContainsFunc(c.files, func(known fileFact) bool { return known.rulesOut(fact) || fact.rulesOut(known) }) {
		c.impossible = true
	}
	c.files = append(c.files, fact)
	return fact.kind, nil
}

type fileFact struct {
	path  term.Value
	kind  term.FileKind
	asker *model.Config
}

// rulesOut reports whether the other file would lie inside this one, which is not a folder.
func (f fileFact) rulesOut(other fileFact) bool {
	if f.kind == term.Folder || other.kind == term.Absent {
		return false
	}
	x, y := withoutCommonStart(slices.Clone(f.path.Parts()), slices.Clone(other.path.Parts()))
	rest := term.FromParts(y).Parts()
	return term.FromParts(x).IsEmpty() && len(rest) > 0 && strings.HasPrefix(rest[0].Text, "/")
}
