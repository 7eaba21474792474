package routes

import (
	"reflect"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/project"
	"github.com/ngxproof/ngxproof/internal/source"
)

func FuzzRulesAreDeterministicAndNeverPanic(f *testing.F) {
	for _, r := range Family.Rules {
		var manifests []byte
		for _, file := range txtar.Parse([]byte(r.Bad)).Files {
			manifests = append(append(manifests, file.Data...), "---\n"...)
		}
		f.Add(string(manifests))
	}
	f.Fuzz(func(t *testing.T, manifests string) {
		tree := source.FromFS(nginxtest.Files{"all.yaml": manifests}.FS(), "")
		p, err := project.Load(t.Context(), tree, project.Options{})
		if err != nil {
			return
		}
		world := rule.World{Repo: tree.Repo, Known: p.Known, Now: ruletest.Now}
		for _, tg := range p.Targets {
			for _, r := range Family.Rules {
				again := *r // A cluster runs each rule once.
				if first, second := r.Run(world, tg), again.Run(world, tg); !reflect.DeepEqual(first, second) {
					t.Errorf("%s gives %+v and then %+v", r.ID, first, second)
				}
			}
		}
	})
}
