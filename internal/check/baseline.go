package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	apiVersion   = "ngxproof.io/v1alpha1"
	baselineKind = "Baseline"
)

// A Baseline is the findings that were there before.
type Baseline struct {
	targets  []string
	findings []Finding
}

// Baseline gives the findings of a report, for a later one to forgive.
func (r *Report) Baseline() *Baseline {
	b := &Baseline{findings: r.Findings}
	for _, t := range r.Targets {
		b.targets = append(b.targets, t.Name)
	}
	return b
}

// A baseline as it is stored. Users commit it, so every later release has to read it.
type (
	storedBaseline struct {
		APIVersion string          `json:"apiVersion"`
		Kind       string          `json:"kind"`
		Targets    []string        `json:"targets"`
		Findings   []storedFinding `json:"findings"`
	}
	storedFinding struct {
		Target   string           `json:"target"`
		Rule     string           `json:"rule"`
		Severity finding.Severity `json:"severity"`
		File     string           `json:"file"`
		Line     int              `json:"line"`
		Message  string           `json:"message"`
		// Place is the digests of the line and of the one before.
		Place [2]string `json:"place"`
	}
)

// Marshal gives the content of a baseline file.
func (b *Baseline) Marshal() ([]byte, error) {
	stored := storedBaseline{APIVersion: apiVersion, Kind: baselineKind, Targets: b.targets, Findings: []storedFinding{}}
	for _, f := range b.findings {
		stored.Findings = append(stored.Findings, storedFinding{f.Target, f.Rule, f.Severity, f.File, f.Line, f.Message, [2]string{f.Place.Line, f.Place.Previous}})
	}
	data, err := json.MarshalIndent(stored, "", "  ")
	return append(data, '\n'), err
}

// ReadBaseline reads a baseline file.
func ReadBaseline(name string, r io.Reader) (*Baseline, error) {
	data, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, source.Cause(err))
	}
	var stored storedBaseline
	err = json.Unmarshal(data, &stored)
	at := source.Pos{File: name, Line: 1}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at.Line += bytes.Count(data[:syntax.Offset], []byte("\n"))
	}
	if err == nil && (stored.APIVersion != apiVersion || stored.Kind != baselineKind) {
		err = fmt.Errorf("it is no %s of %s", baselineKind, apiVersion)
	}
	if err != nil {
		return nil, &source.Error{Pos: at, Message: fmt.Sprintf("%v; write the baseline with --write-baseline", err)}
	}
	b := &Baseline{targets: stored.Targets}
	for _, f := range stored.Findings {
		b.findings = append(b.findings, Finding{
			Finding: finding.Finding{Target: f.Target, Rule: f.Rule, Severity: f.Severity, Pos: source.Pos{File: f.File, Line: f.Line}, Message: f.Message},
			Place:   Place{f.Place[0], f.Place[1]},
		})
	}
	return b, nil
}
