package helm

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/source"
)

// place turns the lines of the document into their origins.
func (d *document) place(object *kube.Object, origins source.Text, tracer *trace.Tracer) {
	secrets := map[*kube.Node]source.Pos{}
	if object.IsSecret() {
		for _, entry := range object.Entries() {
			if !entry.Undecodable { // Otherwise the template lacks its b64enc.
				secrets[entry.Node] = sourceOfSecret(d.line(entry.Node.Pos.Line))
			}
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
