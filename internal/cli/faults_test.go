package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// A place is a line of a recorded fault, or of a finding.
type place struct {
	File string
	Line int
}

type reported struct {
	Targets  []struct{ Name, Status, Reason string }
	Findings []struct {
		place
		Rule, Severity, Message string
	}
}

func TestRecordedFaults(t *testing.T) {
	eachCase(t, "faults/*", func(t *testing.T, dir string) {
		var fault struct {
			place   `yaml:",inline"`
			Kind    string
			Also    []place
			Mention []string
		}
		if err := yaml.Unmarshal(readFile(t, dir, "fault.yaml"), &fault); err != nil {
			t.Fatal(err)
		}
		good, bad := filepath.Join(dir, "good"), filepath.Join(dir, "bad")
		var clean, faulty reported
		if code := runJSON(t, &clean, "check", good, "--offline"); code != holds {
			t.Errorf("the good twin gives exit code %d: %+v", code, clean)
		}
		if fault.Kind == "change" {
			runJSON(t, &struct{ Findings any }{&faulty.Findings}, "plan", good, bad, "--offline")
		} else {
			runJSON(t, &faulty, "check", bad, "--offline")
		}
		for _, f := range faulty.Findings {
			mentioned := slices.ContainsFunc(fault.Mention, func(word string) bool { return strings.Contains(f.Message, word) })
			if mentioned && f.Severity != "info" && slices.Contains(append(fault.Also, fault.place), f.place) && !slices.Contains(clean.Findings, f) {
				return
			}
		}
		t.Errorf("nothing at %v mentions one of %q: %+v", fault.place, fault.Mention, faulty.Findings)
	})
}
