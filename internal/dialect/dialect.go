// Package dialect holds the one form that every way of deploying nginx comes to: a validated tree of
// directives. Its subpackages each read one such way.
package dialect

import (
	"cmp"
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
}

// New validates a config that has been read. The zero version stands for the newest.
func New(cfg *syntax.Config, reading []finding.Finding, version catalog.Version) *Instance {
	version = cmp.Or(version, catalog.Newest)
	return &Instance{
		Config: cfg, Version: version, Findings: judge(cfg, reading, version),
		Model: sync.OnceValue(func() *model.Config { return model.Build(cfg, version) }),
	}
}

// Start gives the nginx of a container, or nil if it runs none. The zero version stands for the image's.
func Start(spec container.Spec, version catalog.Version) *Instance {
	started := container.Start(spec)
	if started == nil {
		return nil
	}
	in := New(started.Config, started.Findings, cmp.Or(version, started.Version))
	in.Name, in.Container = spec.Name, started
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
