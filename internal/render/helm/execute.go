package helm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/pin"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
)

// An execution is a run whose charts are all loaded.
type execution struct {
	*run
	capabilities *common.Capabilities
	// parts are the enabled charts, parents first, and templates theirs, by Helm's names.
	parts     []*part
	templates map[string]*gotpl.File
	// values are the merged values. No template ever gets them, so they stay as they were merged.
	values *values.Value
	// draws are the calls of pinned functions in the traced render, in order.
	draws []draw
	// lookups has the templates that asked the cluster.
	lookups map[string]bool
	// shown has the values of the traced render that are printed in an object.
	shown map[*values.Value]bool
}

// A part is a chart with its place in the values.
type part struct {
	*chart.Chart
	*home
	scope            []string
	templates, files []*gotpl.File
}

// A draw is one call of a pinned function.
type draw struct {
	trace.Place
	function, seed string
}

func (r *run) newExecution(capabilities *common.Capabilities) (*execution, error) {
	e := &execution{
		run: r, capabilities: capabilities,
		templates: map[string]*gotpl.File{}, lookups: map[string]bool{}, shown: map[*values.Value]bool{},
	}
	e.addPart(r.chart, nil)
	var defaults []*values.Layer
	for _, p := range slices.Backward(e.parts) {
		if p.defaults != nil {
			layer := *p.defaults
			layer.Scope = p.scope
			defaults = append(defaults, &layer)
		}
	}
	r.layers = append(defaults, r.layers...)
	_, merged, err := e.merge()
	e.values = values.New(merged, e.layers)
	return e, err
}

func (e *execution) addPart(c *chart.Chart, scope []string) {
	p := &part{Chart: c, home: e.home(c), scope: scope}
	file := func(f *common.File) *gotpl.File {
		return &gotpl.File{Name: path.Join(c.ChartFullPath(), f.Name), Text: p.text(f), Standing: p.standing}
	}
	for _, f := range c.Templates {
		t := file(f)
		p.templates, e.templates[t.Name] = append(p.templates, t), t
	}
	for _, f := range c.Files {
		p.files = append(p.files, file(f))
	}
	e.parts = append(e.parts, p)
	for _, sub := range c.Dependencies() {
		e.addPart(sub, append(slices.Clip(scope), sub.Name()))
	}
}

// merge gives fresh data for the engine, since templates may change it, and the values in it.
func (e *execution) merge() (common.Values, map[string]any, error) {
	release := common.ReleaseOptions{
		Name: cmp.Or(e.spec.Release, "release-name"), Namespace: cmp.Or(e.spec.Namespace, "default"), Revision: 1, IsInstall: true,
	}
	data, err := util.ToRenderValuesWithSchemaValidation(e.chart, e.overrides, release, e.capabilities, true)
	if err != nil {
		return nil, nil, e.mergeFailure(err)
	}
	merged, _ := values.Map(data["Values"])
	return data, merged, nil
}

// execute renders up to three times: traced, for the origins; plain, for the result; and with other random
// answers, if any were drawn, to find what is volatile.
func (e *execution) execute(ctx context.Context) error {
	tracer, traced, err := e.renderTraced(ctx)
	if err != nil {
		return err
	}
	plain, err := e.renderPlain(ctx, false)
	if err != nil {
		return e.templateFailure(err, tracer.Running())
	}
	var outputs []*output
	for _, name := range slices.Sorted(maps.Keys(plain)) {
		if isManifest(name) {
			outputs = append(outputs, e.newOutput(name, plain[name], traced[name], tracer))
		}
	}
	if err := e.readObjects(outputs, tracer); err != nil {
		return err
	}
	if len(e.draws) > 0 {
		other, _ := e.renderPlain(ctx, true) // If it fails, what was drawn in each template is volatile.
		e.markVolatile(outputs, other)
	}
	e.judgeNotes(tracer.Notes)
	e.findDormant(tracer)
	e.readDefinitions()
	return e.sortObjects(outputs)
}

func (e *execution) renderTraced(ctx context.Context) (*trace.Tracer, map[string]string, error) {
	data, merged, err := e.merge()
	if err != nil {
		return nil, nil, err
	}
	var files []*gotpl.File
	for _, p := range slices.Backward(e.parts) {
		files = append(files, p.files...)
	}
	tracer := trace.New(values.New(merged, e.layers), files)
	for _, p := range e.parts {
		defer func(plain []*common.File) { p.Templates = plain }(p.Templates)
		p.Templates = slices.Clone(p.Templates)
		for i, t := range p.templates {
			p.Templates[i] = &common.File{Name: p.Templates[i].Name, Data: []byte(tracer.Rewrite(t))}
		}
	}
	funcs := e.tracedFuncs(tracer)
	maps.Copy(funcs, tracer.Funcs())
	rendered, _ := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, e.chart, data) // The plain render has the same error, in the user's words.
	return tracer, rendered, nil
}

// tracedFuncs seeds each draw with its template and source line, so that an edit elsewhere changes no answer.
func (e *execution) tracedFuncs(tracer *trace.Tracer) template.FuncMap {
	counts := map[string]int{}
	funcs := pin.Source{Seed: func(function string) string {
		place := tracer.Running()
		key := fmt.Sprintln(place.Template, place.Code, function)
		counts[key]++
		e.draws = append(e.draws, draw{place, function, fmt.Sprint(key, counts[key])})
		return e.draws[len(e.draws)-1].seed
	}}.Funcs()
	funcs["lookup"] = func(string, string, string, string) map[string]any {
		e.lookups[tracer.Running().Template] = true
		return map[string]any{}
	}
	return funcs
}

// renderPlain renders the templates as they are, with the seeds of the traced render.
func (e *execution) renderPlain(ctx context.Context, other bool) (map[string]string, error) {
	data, _, err := e.merge()
	if err != nil {
		return nil, err
	}
	drawn := 0
	source := pin.Source{Other: other, Seed: func(function string) string {
		if drawn++; drawn <= len(e.draws) {
			return e.draws[drawn-1].seed
		}
		return fmt.Sprint(function, drawn)
	}}
	return engine.Engine{CustomTemplateFuncs: source.Funcs()}.RenderWithContext(ctx, e.chart, data)
}
