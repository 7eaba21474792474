package objects

import (
	"slices"
	"strings"

	imageref "github.com/distribution/reference"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

var mutableImageTag = &rule.Rule{
	ID:       "mutable-image-tag",
	Severity: finding.Warning,
	Doc: `An image has no tag, or one without a version, such as latest or stable.

Each node then runs what it last pulled, a restart can bring a new release, and a rollback
changes nothing. Name a version, or add a digest.`,
	Bad:  edit(webPod, "1.4.2", "latest"),
	Good: webPod,
	Target: eachContainer(func(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
		image := container.Get("image")
		ref, err := imageref.ParseNormalizedNamed(image.String())
		if _, pinned := ref.(imageref.Digested); err != nil || pinned || unsettled(image) {
			return
		}
		if tag := imageref.TagNameOnly(ref).(imageref.Tagged).Tag(); !hasVersion(tag) {
			p.Report(image.Pos, "the image %q follows the tag %q, which moves: pods may run different builds, and a rollback changes nothing", image.Value, tag).
				In(pod.Owner).Fix("name a version, or add a digest")
		}
	}),
}

// hasVersion does not count the version of the base image, as in stable-alpine3.22.
func hasVersion(tag string) bool {
	own, _, _ := strings.Cut(tag, "alpine")
	return strings.ContainsAny(own, "0123456789")
}

var invalidImage = &rule.Rule{
	ID:       "invalid-image",
	Severity: finding.Error,
	Doc: `An image is not a valid reference, so the pod never starts.

The server takes it, and the kubelet says InvalidImageName. It usually comes of a value
that is empty, or of a digest where a tag belongs. Correct the reference.`,
	Bad:  edit(webPod, "1.4.2", "1.4.2+build.7"),
	Good: webPod,
	Target: eachContainer(func(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
		image := container.Get("image")
		if !image.Is(kube.String) || strings.TrimSpace(image.Value) == "" || unsettled(image) {
			return
		}
		if _, err := imageref.ParseNormalizedNamed(image.Value); err != nil {
			r := p.Report(image.Pos, "the image %q is not a valid reference, so the container %q never starts", image.Value, container.Get("name")).
				In(pod.Owner).Fix("write [registry/]name[:tag][@sha256:digest], with the name in lower case")
			if hasCapitalWord(image.Value) {
				r.As(finding.Warning)
			}
		}
	}),
}

// hasCapitalWord reports whether a part of a reference is like PROJECT_ID, which a script may replace.
func hasCapitalWord(image string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(image, func(r rune) bool { return r == '/' || r == ':' }), func(part string) bool {
		return part == strings.ToUpper(part) && part != strings.ToLower(part)
	})
}

// eachContainer adapts a rule's function that looks at one container at a time.
func eachContainer(run func(p *rule.Pass, pod *kube.Pod, container *kube.Node)) func(*rule.Pass) {
	return func(p *rule.Pass) {
		for _, pod := range p.Objects.Pods() {
			if !isTest(pod.Owner) && !isMade(p.Objects, pod.Owner) {
				for _, container := range pod.Containers() {
					run(p, pod, container)
				}
			}
		}
	}
}
