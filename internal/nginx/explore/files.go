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
	if known, ok := c.sameFile(m, name, sample); ok {
		c.files = append(c.files, fileFact{name, known.kind, m})
		return known.kind, nil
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

// sameFile finds the fact that the other config has for a file, which it may spell differently. Taking
// one file for two would be sound, but would prove less.
func (c *Class) sameFile(m *model.Config, name term.Value, sample string) (fileFact, bool) {
	alike := slices.DeleteFunc(slices.Clone(c.files), func(known fileFact) bool {
		other, _ := c.sample(known.path)
		return known.asker == m || path.Clean(other) != path.Clean(sample)
	})
	for _, known := range alike {
		if c.holds(func(part *Class) bool { return part.SamePath(known.path, name) }) {
			return known, true
		}
	}
	// None is the same for all members. The likeliest to be so for some is the one that was asked last.
	if n := len(alike); n > 0 && c.SamePath(alike[n-1].path, name) {
		return alike[n-1], true
	}
	return fileFact{}, false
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
