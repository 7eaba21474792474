package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestManifests(t *testing.T) {
	good := configMap("a", "b")
	for _, tt := range []struct {
		name, text     string
		objects, fails int
		gap            string
	}{
		{name: "empty documents are passed over", text: "---\n# nothing\n---\n" + good + "---\n", objects: 1},
		{name: "a list is opened", text: `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod"}]}`, objects: 1},
		{name: "a tag in a string is text", text: configMap("a", "{{ $labels.job }}"), objects: 1},
		{name: "a tag as a value makes a template", text: configMap("{{ name }}", "b"), gap: "x.yaml:4: the file is a template"},
		{name: "so does one that is no YAML", text: good + "{% if tls %}\n", gap: "x.yaml:7: the file is a template"},
		{name: "a syntax error is a fault and a gap", text: good + "\tx: y\n", fails: 1, gap: "x.yaml:7: not valid YAML"},
		{name: "a tool's own document is no object", text: "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := manifests(source.NewRepo(nginxtest.Files{"good.yaml": good, "x.yaml": tt.text}.FS(), "."), []string{"good.yaml", "x.yaml"})
			if len(got.Objects) != 1+tt.objects || len(got.Findings) != tt.fails || (tt.gap == "") != (got.Gaps == nil) || !strings.Contains(fmt.Sprint(got.Gaps), tt.gap) {
				t.Errorf("got %d objects, findings %v, gaps %v", len(got.Objects), got.Findings, got.Gaps)
			}
		})
	}
}
