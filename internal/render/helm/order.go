package helm

import (
	"path"
	"slices"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// sortObjects gives the result its objects, in Helm's order.
func (e *execution) sortObjects(outputs []*output) error {
	texts, objects := map[string]string{}, map[[2]string][][]*kube.Object{}
	for _, o := range outputs {
		texts[o.file.Name] = o.text
		for _, d := range o.documents {
			key := [2]string{o.file.Name, d.text}
			objects[key] = append(objects[key], d.objects)
		}
	}
	hooks, manifests, err := releaseutil.SortManifests(texts, nil, releaseutil.InstallOrder)
	if err != nil {
		return e.headFailure(outputs, err)
	}
	for _, hook := range hooks {
		if !e.skipHooks && (!e.skipTests || !slices.Contains(hook.Events, "test")) {
			manifests = append(manifests, releaseutil.Manifest{Name: hook.Path, Content: hook.Manifest})
		}
	}
	for _, m := range manifests {
		key := [2]string{m.Name, m.Content}
		e.result.Objects, objects[key] = append(e.result.Objects, objects[key][0]...), objects[key][1:]
	}
	return nil
}

// headFailure places Helm's refusal of a manifest whose YAML is sound, but whose kind, name or annotations
// are not text.
func (e *execution) headFailure(outputs []*output, err error) *failure {
	at := e.home(e.chart).at
	for _, o := range outputs {
		for _, d := range slices.Backward(o.documents) {
			if _, _, err := releaseutil.SortManifests(map[string]string{"": d.text}, nil, nil); err != nil {
				if at = d.line(1).At; len(d.objects) > 0 {
					at = d.objects[0].Nearest("metadata", "annotations")
				}
			}
		}
	}
	_, why, _ := strings.Cut(err.Error(), ": ")
	return fault(kube.RuleYAML, at, "Helm cannot read this manifest: %s", e.scrub(why))
}

// readDefinitions reads the crds/ folders.
func (e *execution) readDefinitions() {
	for _, p := range e.parts {
		for _, f := range p.Files {
			if strings.HasPrefix(f.Name, "crds/") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(f.Name))) {
				objects, findings := kube.Parse(p.text(f))
				if e.result.Definitions = append(e.result.Definitions, objects...); p.standing == ownChart {
					e.result.Findings = append(e.result.Findings, findings...)
				}
			}
		}
	}
}
