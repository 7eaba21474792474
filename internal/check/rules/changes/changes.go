// Package changes holds the rules that need two revisions: what cannot be applied, what will not take
// effect, and what a reviewer must not overlook.
//
// An error fails a plan, so it is kept for a change that cannot work. One that is risky but may well be
// meant is a warning or a note. Routes are judged by their fields, among those of their cluster; what a
// controller makes of them shows in the traffic.
package changes

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/diff"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

// Family is the rules about changes.
var Family = rule.Family{Name: "Changes", Rules: []*rule.Rule{
	immutableField, staleConfig, serviceLosesPods, deletedInUse, dangerousDeletion, routeDeleted,
	ingressClassChanged, routeOwnershipChanged, hostAdded, wildcardHostAdded, backendChanged, routeActionChanged, defaultBackendChanged, limitChanged,
	tlsRemoved, certificateChanged, tlsWeakened,
	snippetAdded, realIPWidened, protectionRemoved, rbacBroadened, namespaceSelectorChanged, webhookPolicyChanged,
	controllerConfigChanged, publicServiceAdded, serviceExposureChanged, probeChanged, imageChanged, crdChanged, largeChange,
}}

// A Weight is the least grade, from 1 to 5, that a finding gives each factor of a plan's risk. Zero is none.
type Weight struct{ Scope, Complexity, Rollback, Novelty int }

var weights = map[*rule.Rule]Weight{
	immutableField:           {Rollback: 3},
	serviceLosesPods:         {Scope: 4, Complexity: 3},
	deletedInUse:             {Scope: 4, Complexity: 3},
	dangerousDeletion:        {Scope: 2, Complexity: 3, Rollback: 5},
	routeDeleted:             {Scope: 4, Complexity: 3},
	ingressClassChanged:      {Scope: 4, Complexity: 3, Rollback: 3},
	routeOwnershipChanged:    {Scope: 3, Complexity: 3},
	hostAdded:                {Novelty: 2},
	wildcardHostAdded:        {Scope: 4, Complexity: 3, Novelty: 3},
	backendChanged:           {Complexity: 3},
	routeActionChanged:       {Complexity: 3},
	defaultBackendChanged:    {Scope: 3, Complexity: 3},
	limitChanged:             {Complexity: 2},
	tlsRemoved:               {Scope: 4, Complexity: 5},
	certificateChanged:       {Scope: 3, Complexity: 2},
	tlsWeakened:              {Scope: 4, Complexity: 5},
	snippetAdded:             {Scope: 3, Complexity: 4, Novelty: 3},
	realIPWidened:            {Scope: 4, Complexity: 5},
	protectionRemoved:        {Scope: 3, Complexity: 5},
	rbacBroadened:            {Complexity: 5, Novelty: 2},
	namespaceSelectorChanged: {Scope: 4, Complexity: 3},
	webhookPolicyChanged:     {Scope: 3, Complexity: 3},
	controllerConfigChanged:  {Scope: 5, Complexity: 2},
	publicServiceAdded:       {Scope: 3, Complexity: 3, Novelty: 3},
	serviceExposureChanged:   {Scope: 4, Complexity: 2, Rollback: 2},
	probeChanged:             {Scope: 3},
	imageChanged:             {Scope: 2, Novelty: 2},
	crdChanged:               {Scope: 3, Rollback: 4},
	largeChange:              {Complexity: 3, Novelty: 3},
}

// WeightOf gives the weight of a rule's findings, and the rule's summary. A rule of another family has neither.
func WeightOf(id string) (Weight, string) {
	if i := slices.IndexFunc(Family.Rules, func(r *rule.Rule) bool { return r.ID == id }); i >= 0 {
		return weights[Family.Rules[i]], Family.Rules[i].Summary()
	}
	return Weight{}, ""
}

// A change is one run of a rule on a target before and after.
type change struct {
	*rule.Pass
	before *target.Target
	delta  *delta.Delta
}

// on makes the function of a rule from its parts.
func on(parts ...func(change)) func(*rule.Pass, *target.Target) {
	return func(p *rule.Pass, before *target.Target) {
		for _, part := range parts {
			part(change{p, before, delta.Of(before, p.Target)})
		}
	}
}

// written gives the objects of some kinds, or else of all, that are created or changed.
func (p change) written(kinds ...string) iter.Seq[*diff.Change] {
	return func(yield func(*diff.Change) bool) {
		for _, c := range p.delta.Objects {
			if c.After != nil && (kinds == nil || slices.Contains(kinds, c.After.Kind())) && !yield(c) {
				return
			}
		}
	}
}

// updated is like written, without those that are created.
func (p change) updated(kinds ...string) iter.Seq[*diff.Change] {
	return func(yield func(*diff.Change) bool) {
		for c := range p.written(kinds...) {
			if c.Before != nil && !yield(c) {
				return
			}
		}
	}
}

// old gives an object's form before the change, which for a new one is empty.
func old(c *diff.Change) *kube.Object { return cmp.Or(c.Before, new(kube.Object)) }

// transition says how a field changes, with nothing secret in it.
func transition(c *diff.Change, f diff.Field) string {
	switch shown := c.Show(f); {
	case f.IsText():
		return f.Path.String() + " changes"
	case f.Before == nil:
		return f.Path.String() + " is set to " + shown.After.String()
	case f.After == nil:
		return f.Path.String() + " is removed, and was " + shown.Before.String()
	default:
		return f.Path.String() + " changes from " + shown.Before.String() + " to " + shown.After.String()
	}
}

// flag reports the first of some changed fields, and what comes of it.
func (p change) flag(c *diff.Change, fields []diff.Field, consequence string) *rule.Report {
	return p.Report(fields[0].At, "in %s, %s: %s", c.After.ID(), transition(c, fields[0]), consequence).In(c.After)
}

// having gives the changed fields that have one of some keys on their path.
func having(c *diff.Change, keys ...string) []diff.Field {
	return slices.DeleteFunc(slices.Clone(c.Fields), func(f diff.Field) bool {
		return f.Path.In("metadata") || !slices.ContainsFunc(f.Path, func(step diff.Step) bool { return !step.Item && slices.Contains(keys, step.Name) })
	})
}

// A setting is an annotation of a route, or a key of a controller's ConfigMap, that changes.
type setting struct {
	owner *kube.Object
	// key is as written, and name without the prefix of an annotation.
	key, name string
	was, is   *kube.Node
	at        source.Pos
	// created says that the owner is new.
	created bool
}

func (p change) settings() []setting {
	var all []setting
	controllers := sync.OnceValue(func() []*kube.Pod { return delta.Controllers(p.Objects) })
	for c := range p.written() {
		path := []string{"metadata", "annotations"}
		if c.After.Kind() == "ConfigMap" && delta.IsControllerConfig(c.After, controllers()) {
			path = []string{"data"}
		} else if !delta.IsRoute(c.After) {
			continue
		}
		was, is := old(c).Get(path...), c.After.Get(path...)
		for _, field := range slices.Concat(is.Fields(), was.Fields()) {
			s := setting{c.After, field.Key, field.Key[strings.IndexByte(field.Key, '/')+1:], was.Get(field.Key), is.Get(field.Key), c.After.Nearest(append(path, field.Key)...), c.Before == nil}
			if (field == s.is || s.is == nil) && s.was.String() != s.is.String() {
				all = append(all, s)
			}
		}
	}
	return all
}

// configs gives each nginx that starts both before and after the change.
func (p change) configs() iter.Seq2[*dialect.Instance, *dialect.Instance] {
	return func(yield func(was, is *dialect.Instance) bool) {
		for _, both := range p.delta.Instances {
			if was, is := both[0], both[1]; was != nil && is != nil && !was.Broken() && !is.Broken() && !yield(was, is) {
				return
			}
		}
	}
}

// find gives the directives at any depth that a test takes.
func find(directives []*syntax.Directive, takes func(*syntax.Directive) bool) []*syntax.Directive {
	var found []*syntax.Directive
	for _, d := range directives {
		if takes(d) {
			found = append(found, d)
		}
		if !syntax.IsTable(d.Name) {
			found = append(found, find(d.Block, takes)...)
		}
	}
	return found
}

func named(name string) func(*syntax.Directive) bool {
	return func(d *syntax.Directive) bool { return d.Name == name && len(d.Args) > 0 }
}

// words splits a list that is parted by commas or white space.
func words(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// missing gives the items that others lacks.
func missing(items, others []string) []string {
	has := make(map[string]bool, len(others))
	for _, other := range others {
		has[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return has[item] })
}
