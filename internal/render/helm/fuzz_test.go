package helm

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
)

// FuzzRender holds that no template or values make the analysis panic, and that each finding has a file.
func FuzzRender(f *testing.F) {
	files := readFixture(f, "origins")
	f.Add(files["templates/config.yaml"].Data, files["prod.yaml"].Data)
	f.Add([]byte(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ range $k, $v := $d }}{{ break }}{{ else }}{{ index }}{{ end }}`), []byte("a: &a [1]\nb: *a"))
	f.Fuzz(func(t *testing.T, template, values []byte) {
		if text := string(template); strings.Contains(text, "until") || strings.Contains(text, "repeat") {
			t.Skip("a template may take any time")
		}
		files := readFixture(t, "origins")
		files["templates/config.yaml"], files["prod.yaml"] = &fstest.MapFile{Data: template}, &fstest.MapFile{Data: values}
		result := render(t, files)
		if result.Failed != nil && !finding.HasError(result.Findings) {
			t.Errorf("no error for the failure %v", result.Failed)
		}
		for _, found := range result.Findings {
			if files[found.File] == nil {
				t.Errorf("%+v has no file", found)
			}
		}
	})
}
