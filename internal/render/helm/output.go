package helm

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An output is what one template printed.
type output struct {
	file      *gotpl.File
	text      string
	lines     []trace.Line
	documents []*document
}

// A document is one of the manifests that Helm splits an output into.
type document struct {
	text string
	// lines start at its first.
	lines   []trace.Line
	objects []*kube.Object
}

func isManifest(name string) bool { return !strings.HasSuffix(name, "NOTES.txt") }

// newOutput takes the traced lines if they are those of the plain render, and otherwise knows only the file.
func (e *execution) newOutput(name, plain, traced string, tracer *trace.Tracer) *output {
	o := &output{file: e.templates[name], text: plain, lines: tracer.Lines(name)}
	if plain != traced || len(o.lines) != strings.Count(plain, "\n")+1 {
		o.lines = nil
		for text := range strings.SplitSeq(plain, "\n") {
			o.lines = append(o.lines, trace.Line{Text: text, At: o.file.At(0)})
		}
	}
	line, rest := 0, plain
	for _, text := range split(plain) {
		start := strings.Index(rest, text)
		line += strings.Count(rest[:start], "\n")
		count := strings.Count(text, "\n")
		o.documents = append(o.documents, &document{text: text, lines: asYAMLCounts(o.lines[line : line+count+1])})
		line, rest = line+count, rest[start+len(text):]
	}
	return o
}

// asYAMLCounts repeats a line for each carriage return inside it, which YAML takes for a line break too.
// A file with CRLF that is printed line by line has them.
func asYAMLCounts(lines []trace.Line) (counted []trace.Line) {
	for _, line := range lines {
		for range 1 + strings.Count(strings.TrimSuffix(line.Text, "\r"), "\r") {
			counted = append(counted, line)
		}
	}
	return counted
}

// split gives the manifests of a text in order.
func split(text string) []string {
	manifests := releaseutil.SplitManifests(text)
	keys := slices.Collect(maps.Keys(manifests))
	sort.Sort(releaseutil.BySplitManifestsOrder(keys))
	for i, key := range keys {
		keys[i] = manifests[key]
	}
	return keys
}

// parse reads a manifest as helm template prints it. The positions are its own lines.
func parse(manifest string) ([]*kube.Object, []finding.Finding) {
	return kube.Parse(source.FileText("", []byte(manifest+"\n")))
}

// origins gives the document with the origins of its lines.
func (d *document) origins() source.Text {
	text := source.Text{Data: d.text + "\n"}
	for _, line := range d.lines {
		text.Lines = append(text.Lines, line.At)
	}
	return text
}

// line gives the line with a number, or the nearest.
func (d *document) line(number int) trace.Line { return d.lines[max(min(number, len(d.lines)), 1)-1] }

func (e *execution) readObjects(outputs []*output, tracer *trace.Tracer) error {
	var broken error
	for _, o := range outputs {
		for _, d := range o.documents {
			if e.lacksDependency(d) {
				return e.incomplete()
			}
			causes := e.judgeLayout(d)
			var findings []finding.Finding
			if d.objects, findings = parse(d.text); len(findings) > 0 {
				if f := e.explainYAML(o, d, findings, causes); f != nil && broken == nil {
					broken = f
				}
			}
			e.result.Findings = append(e.result.Findings, causes...)
			origins := d.origins()
			for _, object := range d.objects {
				object.DefaultNamespace = e.spec.Namespace
				e.judgeObject(d, object)
				d.place(object, origins, tracer)
			}
		}
	}
	if broken != nil && len(e.missing) > 0 {
		return e.incomplete()
	}
	return broken
}

// explainYAML reports the faults of reading a document, and gives the one that keeps Helm from reading it.
// Causes are the mistakes of layout in it, which are the likely reason.
func (e *execution) explainYAML(o *output, d *document, findings, causes []finding.Finding) *failure {
	if roots, _ := kube.Documents(source.Text{Data: d.text + "\n"}); len(roots) > 0 || findings[0].Rule != kube.RuleYAML {
		_, findings = kube.Parse(d.origins()) // Their messages name lines.
		for _, f := range findings {
			if o.file.Standing == ownChart || f.Rule != kube.RuleDuplicateKey {
				e.result.Findings = append(e.result.Findings, f)
			}
		}
		return nil
	}
	f, line := &failure{findings[0]}, d.line(findings[0].Line)
	f.Pos, f.Message = line.At, "the output of "+path.Base(o.file.Name)+" is "+f.Message
	switch previous := d.line(findings[0].Line - 2); {
	case len(causes) > 0:
		f.Pos, f.Fix = causes[0].Pos, causes[0].Fix
	case line.Via != nil && line.Via.Own && (line.FromValue() || previous.Via != line.Via):
		f.Pos, f.Fix = line.Via.At, "indent what the action prints to fit its place, with nindent"
	}
	f.Column = 0
	if len(e.missing) == 0 {
		e.result.Findings = append(e.result.Findings, f.Finding)
	}
	return f
}

// place turns the lines of the document into their origins.
func (d *document) place(object *kube.Object, origins source.Text, tracer *trace.Tracer) {
	secrets := map[*kube.Node]source.Pos{}
	if object.IsSecret() {
		for _, entry := range object.Entries() {
			secrets[entry.Node] = sourceOfSecret(d.line(entry.Node.Pos.Line))
		}
	}
	object.Walk(func(n *kube.Node) {
		n.Pos = cmp.Or(secrets[n], origins.Locate(n.Pos.Line, n.Pos.Column))
		if n.Start == (source.Pos{}) && n.Lines == nil {
			n.Lines = linesOf(tracer, n.Value)
			return
		}
		text := n.Text()
		n.Start, n.Lines = source.Pos{}, nil
		for i := range strings.Count(strings.TrimSuffix(n.Value, "\n"), "\n") + 1 {
			at := text.Locate(i+1, 1)
			n.Lines = append(n.Lines, origins.Locate(at.Line, at.Column))
		}
	})
}

// linesOf gives the origins of a text of several lines that the output has in one: quoted, or in base64.
func linesOf(tracer *trace.Tracer, text string) (origins []source.Pos) {
	if !strings.Contains(text, "\n") {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if text = string(decoded); err != nil || !strings.Contains(text, "\n") {
			return nil
		}
	}
	for _, line := range tracer.Origins(text) {
		if line.At.File == "" {
			return nil
		}
		origins = append(origins, line.At)
	}
	return origins
}

// sourceOfSecret gives the values line that a value of a Secret was made from, or nothing. Of several, as
// in a URL, that is the one whose key says that it is the secret.
func sourceOfSecret(line trace.Line) source.Pos {
	for _, v := range line.Values {
		if len(line.Values) == 1 || v.Sensitive() {
			return v.At()
		}
	}
	return source.Pos{}
}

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
