package contract

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// maxListed is how many targets a message names before it only counts the rest.
const maxListed = 10

// A Subject is a target that requests can be put to.
type Subject struct {
	Name string
	// Broken says that nginx would refuse the config, so that it has no model.
	Broken bool
	// Model builds the model when it is first needed.
	Model func() *model.Config
	dir   string
}

// NewSubject describes a target.
func NewSubject(name string, cfg *syntax.Config, version catalog.Version, broken bool) *Subject {
	build := sync.OnceValue(func() *model.Config { return model.Build(cfg, version) })
	return &Subject{Name: name, Broken: broken, Model: build, dir: path.Clean(cfg.Files.Dir)}
}

// owners gives the subjects whose folder most closely holds a file of the tree.
func owners(subjects []*Subject, file string) []*Subject {
	for dir := path.Dir(file); !path.IsAbs(dir) && path.Base(dir) != ".."; dir = path.Dir(dir) {
		if found := filter(subjects, func(s *Subject) bool { return s.dir == dir }); len(found) > 0 || dir == "." {
			return found
		}
	}
	return nil
}

// Narrow drops the contracts that lie in the folder of a subject which is among all, but not chosen.
func Narrow(contracts []*Contract, all, chosen []*Subject) []*Contract {
	isChosen := func(s *Subject) bool {
		return slices.ContainsFunc(chosen, func(c *Subject) bool { return c.Name == s.Name })
	}
	return slices.DeleteFunc(slices.Clone(contracts), func(c *Contract) bool {
		near := owners(all, c.File)
		return len(near) > 0 && !slices.ContainsFunc(near, isChosen)
	})
}

// Choose gives the subject that a request is meant for: the only one, or else the one that serves its
// host. If none does, a broken subject may have been meant, and is given so that its faults are shown.
func Choose(subjects []*Subject, req traffic.Request) (*Subject, error) {
	wire, err := req.Wire()
	if err != nil {
		return nil, err
	}
	if len(subjects) == 1 {
		return subjects[0], nil
	}
	serving := filter(subjects, func(s *Subject) bool { return !s.Broken && s.Model().Serves(wire) })
	broken := slices.IndexFunc(subjects, func(s *Subject) bool { return s.Broken })
	switch host := wire.Headers[0].Value; {
	case len(serving) == 1:
		return serving[0], nil
	case len(serving) > 1:
		return nil, fmt.Errorf("several targets serve %s; choose one with --target: %s", host, names(serving))
	case broken >= 0:
		return subjects[broken], nil
	default:
		return nil, fmt.Errorf("no target names the host %s on port %d; choose one with --target: %s", host, wire.Port, names(subjects))
	}
}

func filter(subjects []*Subject, keep func(*Subject) bool) []*Subject {
	return slices.DeleteFunc(slices.Clone(subjects), func(s *Subject) bool { return !keep(s) })
}

func names(subjects []*Subject) string {
	var list []string
	for _, s := range subjects[:min(len(subjects), maxListed)] {
		list = append(list, s.Name)
	}
	if rest := len(subjects) - len(list); rest > 0 {
		list = append(list, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(list, ", ")
}
