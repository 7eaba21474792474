package configmaps

import (
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/finding"
)

func TestExamples(t *testing.T) { ruletest.Examples(t, Family) }

func BenchmarkFamily(b *testing.B) {
	world, targets := ruletest.Load(b, web(site, declares8080, "readinessProbe: {httpGet: {path: /healthz, port: http}}")+service("web", "{port: 80, targetPort: http}"))
	for b.Loop() {
		for _, r := range Family.Rules {
			r.Run(world, targets[0])
		}
	}
}

// A row expects one finding, or none if it has no severity.
type row struct {
	name, example string
	want          finding.Severity
	// at is a part of the line of the finding, and says one of its message or its fix.
	at, says string
}

func run(t *testing.T, r *rule.Rule, rows []row) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			found := ruletest.Run(t, r, row.example)
			if row.want == "" && len(found) == 0 {
				return
			}
			if row.want == "" || len(found) != 1 {
				t.Fatalf("got %d findings: %+v", len(found), found)
			}
			f := found[0]
			if line := lineOf(row.example, f); f.Severity != row.want || !strings.Contains(line, row.at) || !strings.Contains(f.Message+f.Fix, row.says) {
				t.Errorf("got %s at %q: %s; %s\nwant %s at %q saying %q", f.Severity, line, f.Message, f.Fix, row.want, row.at, row.says)
			}
		})
	}
}

func lineOf(example string, f finding.Finding) string {
	for _, file := range txtar.Parse([]byte(example)).Files {
		if lines := strings.Split(string(file.Data), "\n"); file.Name == f.File && f.Line > 0 && f.Line <= len(lines) {
			return lines[f.Line-1]
		}
	}
	return ""
}

// web gives a pod with one line of config, and more lines of its container.
func web(config string, lines ...string) string {
	var example strings.Builder
	example.WriteString(configMap(config) + pod(""))
	for _, line := range lines {
		example.WriteString("      " + line + "\n")
	}
	return example.String()
}

// composed gives a Compose project with one line of config, and more lines after the mount of it.
func composed(config string, lines ...string) string {
	return "-- site.conf --\n" + config + "\n" + compose("volumes: [./site.conf:/etc/nginx/conf.d/default.conf]\n    "+strings.Join(lines, "\n    "))
}

func inNamespace(example, namespace string) string {
	return strings.ReplaceAll(example, "metadata: {", "metadata: {namespace: "+namespace+", ")
}

const (
	fails = finding.Error
	warns = finding.Warning
)
