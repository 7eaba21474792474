package contract

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/target"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Query is a case that waits for the answer of a real controller. It ends with Answer or Waive.
type Query struct {
	*Case
	// Subject is a proxy that has a model, and Trip what that model predicts.
	Subject *Subject
	Trip    *Trip

	result *Result
}

// A Surprise is a field in which a real controller's outcome is not the predicted one. Nil stands for absent.
type Surprise struct {
	Field     string  `json:"field"`
	Predicted *string `json:"predicted"`
	Actual    *string `json:"actual"`
}

// Queries gives the results of all cases, in the order of the contracts, and the queries that have yet to fill
// some of them in. The others are unknown: they are for a workload, or for a config that nginx would refuse.
func Queries(contracts []*Contract, subjects []*Subject) (results []*Result, queries []*Query, err error) {
	results, trials, err := assign(contracts, subjects)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range subjects {
		for _, t := range trials[s] {
			if obstacle := s.Obstacle(); obstacle != nil {
				t.result.Verdict, t.result.Unknown = Unknown, []finding.Unknown{*obstacle}
				continue
			}
			q := &Query{Case: t.Case, Subject: s, result: t.result}
			if q.Trip, err = s.Follow(t.Request); err != nil {
				return nil, nil, err
			}
			if t.result.Target = q.Trip.Target.Name; s.cluster == nil {
				q.Waive("the case is for " + s.String() + ", which is no controller; --against nginx can run it")
			} else {
				queries = append(queries, q)
			}
		}
	}
	return results, queries, nil
}

// Home gives the cluster of the query's proxy, and the chosen targets that have routes there.
func (q *Query) Home() (*target.Cluster, []*target.Target) {
	return q.Subject.cluster, q.Subject.tenants
}

// Answer judges the case by what the controller did. What no request shows is the model's, as against nginx.
func (q *Query) Answer(actual traffic.Outcome) {
	seen := observe(q.Subject, q.Trip)
	seen.confirm(actual)
	seen.lacksCookie = false
	trial{q.Case, q.result}.conclude(seen, q.Trip)
	if q.result.Predicted = false; len(q.Trip.Unknown) > 0 {
		return
	}
	fields := sandbox.Disagree(q.Trip.Outcome, actual)
	if q.Trip.Outcome.Status != actual.Status || q.Trip.Outcome.Backend != actual.Backend { // The headers follow from that.
		fields = slices.DeleteFunc(fields, func(field string) bool { return strings.Contains(field, ".") })
	}
	for _, field := range fields {
		s := Surprise{field, Value(q.Trip.Outcome, field), Value(actual, field)}
		if field != "responseHeaders.Server" || !isBanner(s.Predicted) || !isBanner(s.Actual) {
			q.result.Surprises = append(q.result.Surprises, s)
		}
	}
}

// isBanner reports whether a Server header is nginx's own or absent, which depends on how its image was built.
func isBanner(server *string) bool { return server == nil || strings.HasPrefix(*server, "nginx") }

// Waive makes the case unknown, with the model's outcome.
func (q *Query) Waive(reason string) {
	seen := observe(q.Subject, q.Trip)
	seen.doubts = append([]finding.Unknown{{Reason: reason, Pos: q.Pos}}, seen.doubts...)
	trial{q.Case, q.result}.conclude(seen, q.Trip)
}
