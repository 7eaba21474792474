package contract

import (
	"fmt"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/target"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Subject is an nginx that requests can be put to, or a target that would have one if it could be rendered.
type Subject struct {
	Target *target.Target
	// Instance is nil if the target could not be rendered.
	*dialect.Instance
}

// Subjects gives those of some targets. A glob that is not empty keeps the workloads that it matches.
func Subjects(targets []*target.Target, workload string) (subjects []*Subject) {
	for _, t := range targets {
		if t.Failed != nil {
			subjects = append(subjects, &Subject{Target: t})
		}
		for _, in := range t.Instances {
			if workload == "" || target.Match(workload, in.Name) {
				subjects = append(subjects, &Subject{t, in})
			}
		}
	}
	return subjects
}

func (s *Subject) String() string {
	if s.Instance == nil || s.Name == "" {
		return s.Target.Name
	}
	return s.Name + " in " + s.Target.Name
}

// Obstacle says why the subject has no model, or is nil.
func (s *Subject) Obstacle() *finding.Unknown {
	switch {
	case s.Instance == nil:
		return &finding.Unknown{Reason: s.Target.Name + " cannot be rendered: " + s.Target.Failed.Reason, Pos: s.Target.Failed.Pos}
	case s.Broken():
		i := slices.IndexFunc(s.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error })
		return &finding.Unknown{Reason: "nginx would refuse the config of " + s.String(), Pos: s.Findings[i].Pos}
	}
	return nil
}

// Follow gives what the model says of a request, and that request as nginx receives it.
func (s *Subject) Follow(req traffic.Request) (*eval.Result, traffic.Request, error) {
	req, port := s.forward(req)
	result, err := eval.Run(s.Model(), req)
	if err != nil {
		return nil, req, err
	}
	if port != nil {
		what := fmt.Sprintf("%s sends port %d to port %d of the container", port.By, port.Outer, port.Inner)
		result.Steps = slices.Insert(result.Steps, 0, eval.Step{What: what, Pos: port.Pos})
	}
	result.Unknown = append(result.Unknown, s.doubts()...)
	return result, req, nil
}

// doubts name what may make nginx read another config than the model has, without the model knowing where.
func (s *Subject) doubts() (doubts []finding.Unknown) {
	for _, gap := range s.Gaps() {
		if !gap.Shown {
			doubts = append(doubts, gap.Unknown)
		}
	}
	return doubts
}

// forward takes a request for a port on which nginx does not listen through the Service, or the
// mapping of Compose, that has this port.
func (s *Subject) forward(req traffic.Request) (traffic.Request, *dialect.Port) {
	wire, err := req.Wire()
	i := slices.IndexFunc(s.Published, func(p dialect.Port) bool { return p.Outer == int(wire.Port) && p.Inner != p.Outer })
	if err != nil || i < 0 || s.listens(req) {
		return req, nil
	}
	return req.ToPort(uint16(s.Published[i].Inner)), &s.Published[i]
}

func (s *Subject) listens(req traffic.Request) bool {
	wire, err := req.Wire()
	return err == nil && s.Model().Listener(wire.Server, wire.Port, wire.Client.Is4()) != nil
}

func (s *Subject) accepts(req traffic.Request) bool {
	req, _ = s.forward(req)
	return s.listens(req)
}

func (s *Subject) serves(req traffic.Request) bool {
	req, _ = s.forward(req)
	wire, err := req.Wire()
	return err == nil && s.Model().Serves(wire)
}
