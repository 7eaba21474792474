package project

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/dialect/docker"
	"github.com/ngxproof/ngxproof/internal/dialect/workload"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/parallel"
	"github.com/ngxproof/ngxproof/internal/render"
	"github.com/ngxproof/ngxproof/internal/render/helm"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/target"
)

// load renders first, since a pod may mount a ConfigMap of another target, and then finds each nginx.
func (p *Project) load(ctx context.Context, recipes []*recipe, renderer render.Func) error {
	results, err := parallel.Map(ctx, recipes, func(r *recipe) *job.Result {
		if r.job.Kind == "" || !r.chosen && r.kind != target.Manifests {
			return &job.Result{}
		}
		return renderer(ctx, r.job)
	})
	if err != nil {
		return err
	}
	var known []*kube.Object
	var chosen []*recipe
	rendered := map[*recipe]*job.Result{}
	for i, r := range recipes {
		known, rendered[r] = append(append(known, results[i].Objects...), results[i].Definitions...), results[i]
		p.Fleeting = p.Fleeting || results[i].Fleeting
		if r.chosen {
			chosen = append(chosen, r)
		} else {
			p.Others = append(p.Others, r.dir)
		}
	}
	p.Known = kube.NewSet(known)
	dormant := dormantTemplates(recipes, rendered)
	for _, findings := range dormant {
		for _, f := range findings {
			p.nginxLike = append(p.nginxLike, f.File)
		}
	}
	p.Targets, err = parallel.Map(ctx, chosen, func(r *recipe) *target.Target {
		t := p.instantiate(ctx, r, rendered[r])
		t.Findings = slices.Concat(t.Findings, dormant[r])
		return t
	})
	p.gatherSecrets()
	return err
}

func (p *Project) instantiate(ctx context.Context, r *recipe, rendered *job.Result) *target.Target {
	t := &target.Target{Name: r.name, Kind: r.kind, Dir: r.dir, Environment: r.environment, KubeVersion: r.KubeVersion}
	if r.kind == target.Helm {
		t.Values = []string{path.Join(r.dir, "values.yaml")}
		for _, values := range r.job.Values {
			t.Values = append(t.Values, values.Name)
		}
	}
	opts := dialect.Options{Version: r.NginxVersion, Variables: r.Variables}
	switch r.kind {
	case target.Nginx:
		u := r.tree.filled(p.FS, r.Variables)
		t.Instances = []*dialect.Instance{dialect.New(u.config, u.findings, opts.Version)}
	case target.Dockerfile, target.Compose:
		result := r.surveyed
		if result == nil || opts.Version != (catalog.Version{}) || len(opts.Variables) > 0 {
			result = new(docker.Load(ctx, p.Repo, r.docker, opts))
		}
		t.Instances, t.Findings, t.Failed = result.Instances, result.Findings, result.Failed
	default:
		t.Objects, t.Findings, t.Failed, t.Gaps = kube.NewSet(rendered.Objects), rendered.Findings, rendered.Failed, rendered.Gaps
		t.Instances, t.Used, t.Piped = workload.Instances(t.Objects, p.Known, opts), rendered.Used, r.path == Stdin
	}
	return t
}

// dormantTemplates names the templates with nginx config that no release of their chart renders. The
// chart's first target gets the finding.
func dormantTemplates(recipes []*recipe, rendered map[*recipe]*job.Result) map[*recipe][]finding.Finding {
	charts := map[string][]*recipe{}
	for _, r := range recipes {
		if r.kind == target.Helm && rendered[r].Failed == nil {
			charts[r.dir] = append(charts[r.dir], r)
		}
	}
	findings := map[*recipe][]finding.Finding{}
	for _, releases := range charts {
		for _, template := range rendered[releases[0]].Dormant {
			renders := func(r *recipe) bool {
				return !slices.ContainsFunc(rendered[r].Dormant, func(u finding.Unknown) bool { return u.File == template.File })
			}
			if !slices.ContainsFunc(releases, renders) {
				findings[releases[0]] = append(findings[releases[0]], finding.Finding{
					Rule: helm.RuleDormant, Severity: finding.Warning, Pos: template.Pos,
					Message: "no values of the chart render the nginx config in this file, so it is not checked",
					Fix:     "turn it on in a values file under ci/, or with -f or --set",
				})
			}
		}
	}
	return findings
}

// gatherSecrets passes over a value that is part of a name. That is public, and hiding it would tell
// every reader which word is the password.
func (p *Project) gatherSecrets() {
	p.Secrets = p.Known.SecretValues()
	var names strings.Builder
	for _, o := range p.Known.All() {
		fmt.Fprintln(&names, o.ID(), o.Pos.File)
	}
	for _, t := range p.Targets {
		fmt.Fprintln(&names, t.Name)
		for _, in := range t.Instances {
			if in.Container != nil {
				p.Secrets = append(p.Secrets, in.Container.Secrets...)
			}
		}
	}
	p.Secrets = slices.DeleteFunc(p.Secrets, func(value string) bool { return strings.Contains(names.String(), value) })
}
