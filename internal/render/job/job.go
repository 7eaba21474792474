// Package job holds what the renderers are asked and what they answer. Both are plain data, so that
// they can cross to another process and be cached.
package job

import (
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A Kind is a way of making objects.
type Kind string

// The kinds.
const (
	Manifests Kind = "manifests"
	Helm      Kind = "helm"
	Kustomize Kind = "kustomize"
)

// RuleFailed is the rule of a source that its tool refuses to render.
const RuleFailed = "render-failed"

// A Spec says what to render. Its files and folders are names in a source.Repo.
type Spec struct {
	Kind Kind
	// Dir is the folder of the chart or the kustomization.
	Dir string
	// Files are the manifests.
	Files []string

	// Values and Set are as for helm's -f and --set, in order. The chart's own values.yaml is implied.
	Values []Values
	Set    []string
	// Release and Namespace default to those of helm template.
	Release, Namespace string
	// PostRenderer is the folder of a kustomization that takes the chart's objects.
	PostRenderer string
	// KubeVersion is the release of Kubernetes that a chart is told of, such as "1.34.0".
	KubeVersion string
	// Guessed says that nobody asked for these values: they are defaults or files that were found. If
	// the chart demands more, that is no fault of it.
	Guessed bool
}

// Values is one values file.
type Values struct {
	// Name is the file, as positions name it.
	Name string
	// Data is the content of a file that the command line gave. If it is nil, the Repo has the file.
	Data []byte
}

// An Env is what a render may use besides the source.
type Env struct {
	// Offline forbids the network.
	Offline bool
	// Downloads is the folder that keeps fetched charts and bases.
	Downloads string
	// Refresh asks for a download even of what the folder has.
	Refresh bool
}

// A Result is a render.
type Result struct {
	Objects []*kube.Object
	// Definitions are the CRDs of a chart's crds/ folders, which are installed but not rendered.
	Definitions []*kube.Object
	// Findings are the faults that show while rendering.
	Findings []finding.Finding
	// Failed says why there are no objects, or is nil. If that is the source's fault, there is an
	// error among the findings too; a dependency that cannot be fetched is not.
	Failed *finding.Unknown
	// Gaps name what the objects may lack, or hold otherwise than a real deploy would.
	Gaps []finding.Unknown
	// Used names the files and folders of the Repo that went into the render, sorted.
	Used []string
	// Dormant are the templates that hold nginx config, and that these values do not render.
	Dormant []finding.Unknown
	// Fleeting says that the result depends on more than the source, and must not be cached.
	Fleeting bool
}
