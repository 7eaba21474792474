// Package dialect holds the one form that every way of deploying nginx comes to: a validated tree of
// directives. Its subpackages each read one such way.
package dialect

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// An Instance is one nginx, however many replicas it has. A target may have none, or several.
type Instance struct {
	// Name tells it from the others of its target: "Deployment/shop/web/nginx" for a pod's container, or
	// the service of a Compose file. It is empty for a tree of nginx files.
	Name    string
	Config  *syntax.Config
	Version catalog.Version
	// Findings are those of reading and of validation, sorted. An error among them says that nginx
	// would not start.
	Findings []finding.Finding
	// Model builds the model when it is first needed. A broken instance has none.
	Model func() *model.Config

	// Container is nil for a tree of nginx files.
	Container *container.Started
	// Pod and PodContainer are nil outside Kubernetes.
	Pod          *kube.Pod
	PodContainer *kube.Node
	// Service is nil outside Compose.
	Service *Service
	// Published are the ports of Services, or of Compose, that lead to its container.
	Published []Port
}

// New validates a config that has been read. The zero version stands for the newest.
func New(cfg *syntax.Config, reading []finding.Finding, version catalog.Version) *Instance {
	version = cmp.Or(version, catalog.Newest)
	return &Instance{
		Config: cfg, Version: version, Findings: judge(cfg, reading, version),
		Model: sync.OnceValue(func() *model.Config { return model.Build(cfg, version) }),
	}
}

// Options are what the user says of all containers.
type Options struct {
	// Version is the release of nginx. The zero version stands for that of each image.
	Version catalog.Version
	// Variables stand in for what the deploying shell, a pipeline or an unseen Secret sets.
	Variables []container.Variable
}

// supply gives a container the variables that it does not set, or sets to what is not known.
func (o Options) supply(spec container.Spec) container.Spec {
	own := spec.Env
	for _, given := range o.Variables {
		var last *container.Variable
		for i := range own {
			if own[i].Name == given.Name {
				last = &own[i]
			}
		}
		if last == nil || last.Unknown {
			given.Secret = given.Secret || last != nil && last.Secret
			spec.Env = append(slices.Clip(spec.Env), given)
		}
	}
	spec.Init = slices.Clone(spec.Init)
	for i, init := range spec.Init {
		spec.Init[i] = o.supply(init)
	}
	return spec
}

// Start gives the nginx of a container, or nil if it runs none.
func Start(spec container.Spec, opts Options) *Instance {
	started := container.Start(opts.supply(spec))
	if started == nil {
		return nil
	}
	in := New(started.Config, started.Findings, cmp.Or(opts.Version, started.Version))
	in.Name, in.Container, in.Findings = spec.Name, started, started.Explain(in.Findings)
	in.blameImage()
	started.NameVariables(in.Findings)
	return in
}

// Broken reports whether nginx would refuse to start.
func (in *Instance) Broken() bool { return finding.HasError(in.Findings) }

// Gaps gives what shapes the config and could not be followed.
func (in *Instance) Gaps() []container.Gap {
	if in.Container == nil {
		return nil
	}
	return in.Container.Gaps
}
