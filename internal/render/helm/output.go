package helm

import (
	"crypto/sha256"
	"fmt"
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
		checksum := fmt.Sprintf("%x", sha256.Sum256([]byte(o.text)))
		for _, d := range o.documents {
			if e.lacksDependency(d) {
				return e.incomplete()
			}
			causes := d.judgeLayout()
			var findings []finding.Finding
			if d.objects, findings = parse(d.text); len(findings) > 0 {
				if f := e.explainYAML(o, d, findings, causes); f != nil && broken == nil {
					broken = f
				}
			}
			for _, number := range slices.Sorted(maps.Keys(causes)) {
				for _, f := range causes[number] {
					e.reportOnce(f.Rule, f.Severity, f.Pos, f.Fix, "%s", f.Message)
				}
			}
			origins := d.origins()
			for _, object := range d.objects {
				object.DefaultNamespace, object.Checksum = e.spec.Namespace, checksum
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
// Causes are its mistakes of layout: one next to that fault is its reason, and is taken out.
func (e *execution) explainYAML(o *output, d *document, findings []finding.Finding, causes map[int][]finding.Finding) *failure {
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
	f.Pos, f.Message = line.At, "the output of "+path.Base(o.file.Name)+" is not valid YAML: "+strings.TrimPrefix(f.Message, "not valid YAML: ")
	near := findings[0].Line
	for near > 0 && causes[near] == nil && (findings[0].Line-near < 2 || d.line(near).Via != nil) {
		near--
	}
	switch previous := d.line(findings[0].Line - 2); {
	case causes[near] != nil:
		reason := causes[near][0]
		f.Pos, f.Fix, f.Message = reason.Pos, reason.Fix, reason.Message+"; "+f.Message
		delete(causes, near)
	case line.Via != nil && line.Via.Own && (line.FromValue() || previous.Via != line.Via):
		f.Pos, f.Fix = line.Via.At, "indent what the action prints to fit its place, with nindent"
	}
	f.Column = 0
	if len(e.missing) == 0 {
		e.result.Findings = append(e.result.Findings, f.Finding)
	}
	return f
}
