package helm

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// readValues merges the values files and then each --set, as Helm does.
func (r *run) readValues() error {
	for _, file := range r.spec.Values {
		if err := r.readValuesFile(file); err != nil {
			return err
		}
	}
	for _, set := range r.spec.Set {
		alone, err := strvals.Parse(set)
		if err != nil || strvals.ParseInto(set, r.overrides) != nil {
			key, _, _ := strings.Cut(set, "=") // The rest, and so Helm's message, may hold a secret.
			return fault(job.RuleFailed, r.home(r.chart).at, "--set %s: Helm needs KEY=VALUE, with \\ before each comma in the value", key)
		}
		data, _ := json.Marshal(alone) // It is made of maps, lists and scalars.
		documents, _ := kube.Documents(source.Text{Data: string(data)})
		r.layers = append(r.layers, &values.Layer{Kind: values.Flag, Documents: documents})
	}
	return nil
}

func (r *run) readValuesFile(file job.Values) (err error) {
	if file.Data == nil {
		if file.Data, err = fs.ReadFile(r.repo, file.Name); err != nil {
			return unreadable(file.Name, err)
		}
		r.used[file.Name] = true
	}
	layer, findings := values.Parse(values.Override, file.Name, file.Data)
	loaded, err := loader.LoadValues(bytes.NewReader(file.Data))
	if err != nil {
		return yamlFailure(source.Pos{File: file.Name, Line: 1}, file.Data, findings, err)
	}
	r.keepDuplicates(findings)
	r.overrides, r.layers = loader.MergeMaps(r.overrides, loaded), append(r.layers, layer)
	return nil
}
