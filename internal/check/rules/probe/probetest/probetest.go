// Package probetest holds the witnesses of rules to real nginx, for the tests. A package that uses it
// must call sandbox.Init first in its TestMain.
package probetest

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/target"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// Witnesses runs [Confirm] on the bad example of each rule of a family.
func Witnesses(t *testing.T, family rule.Family) {
	for _, r := range family.Rules {
		t.Run(r.ID, func(t *testing.T) { Confirm(t, r, r.Bad) })
	}
}

// Confirm sends each witness that a rule gives for an example to real nginx, in the sandbox, and holds
// that to the model's outcome. It gives what nginx did with those that can be staged.
func Confirm(t *testing.T, r *rule.Rule, example string) []traffic.Outcome {
	t.Helper()
	var seen []traffic.Outcome
	world, targets := ruletest.Load(t, example)
	for _, tg := range targets {
		for _, in := range tg.Instances {
			alone := *tg
			alone.Instances = []*dialect.Instance{in}
			if requests := witnesses(r, world, &alone); len(requests) > 0 && !in.Broken() {
				seen = append(seen, confirm(t, in, requests)...)
			}
		}
	}
	return seen
}

func witnesses(r *rule.Rule, world rule.World, tg *target.Target) []traffic.Request {
	var requests []traffic.Request
	for _, f := range r.Run(world, tg) {
		if f.Witness != nil {
			requests = append(requests, *f.Witness)
		}
	}
	return requests
}

func confirm(t *testing.T, in *dialect.Instance, requests []traffic.Request) (all []traffic.Outcome) {
	t.Helper()
	bin, err := sandbox.Find(t.Context(), nginxtest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	box, err := sandbox.Start(t.Context(), bin, in.Config)
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	local := model.Build(in.Config, bin.Version)
	for _, req := range requests {
		expected, err := eval.Run(local, req)
		if err != nil {
			t.Fatalf("%s: %v", req, err)
		}
		seen, err := box.Probe(t.Context(), req)
		if errors.Is(err, sandbox.ErrNotObservable) {
			t.Logf("%s: %v", req, err)
			continue
		} else if err != nil {
			t.Fatalf("%s: %v", req, err)
		}
		if fields := sandbox.Disagree(asReceived(expected.Outcome), seen); len(fields) > 0 {
			t.Errorf("%s: nginx %s differs in %v\nmodel %+v\nnginx %+v", req, bin.Version, fields, expected.Outcome, seen)
		}
		all = append(all, seen)
	}
	return all
}

// asReceived gives an outcome as its receivers read it. The model keeps a line break inside the value
// that nginx writes, where they see a further header.
func asReceived(o traffic.Outcome) traffic.Outcome {
	for _, headers := range []traffic.Headers{o.ResponseHeaders, o.UpstreamHeaders} {
		for name, value := range maps.Clone(headers) {
			if own, line, split := strings.Cut(value, "\r\n"); split {
				added, text, _ := strings.Cut(line, ":")
				headers[name] = own
				headers.Add(added, text)
			}
		}
	}
	o.Redirect, _, _ = strings.Cut(o.Redirect, "\r\n")
	return o
}
