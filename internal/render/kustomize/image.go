package kustomize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // Nothing else exports the transformers.
	"sigs.k8s.io/kustomize/api/pkg/util"
	"sigs.k8s.io/kustomize/api/resmap"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// setImage replays an entry of images, and warns if it matches nothing.
func (l *layer) setImage(m resmap.ResMap, t *builtins.ImageTagTransformerPlugin, named *kube.Node) {
	written := cmp.Or(named.Get("digest"), named.Get("newTag"), named.Get("newName"), named)
	if len(l.step(m, t, named, edit{at: written.Pos})) > 0 || !l.seesAll() || l.isComponent() {
		return
	}
	image, names, elsewhere := t.ImageTag, []string{}, ""
	for _, res := range m.Resources() {
		tree, isSet := l.records[res].tree, false
		tree.Walk(func(n *kube.Node) {
			name, tag, digest := util.SplitImageName(n.Value)
			if n.Key == "image" && name != "" {
				names = append(names, name)
			}
			if name != "" && (name == image.Name || n.Value == image.Name) && (n.Key == "image" || name != n.Value) {
				isSet = isSet || cmp.Or(image.NewName, name) == name && cmp.Or(image.NewTag, tag) == tag && cmp.Or(image.Digest, digest) == digest
				elsewhere = fmt.Sprintf("%s has it in the field %q, which Kustomize does not rewrite", describe(tree), n.Key)
			}
		})
		if isSet {
			return
		}
	}
	message, fix := fmt.Sprintf("no container has the image %q, so this entry changes nothing", image.Name), "name the image as the containers do, or remove the entry"
	if elsewhere != "" {
		message, fix = message+": "+elsewhere, "list that field under images in a file of configurations"
	} else if i := slices.IndexFunc(names, func(name string) bool { return lastElement(name) == lastElement(image.Name) }); i >= 0 {
		fix = fmt.Sprintf("did you mean %q?", names[i])
	} else {
		fix = suggest(image.Name, names, fix)
	}
	l.remark(RuleUnmatchedImage, finding.Warning, field(named, "name").Pos, message, fix)
}

func lastElement(image string) string { return image[strings.LastIndex(image, "/")+1:] }
