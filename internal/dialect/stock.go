package dialect

import (
	"fmt"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// IsStock reports whether a directive comes with the image, so that nobody can edit it.
func (in *Instance) IsStock(d *syntax.Directive) bool {
	return in.Container != nil && d.Pos == in.Container.Spec.Image.Pos
}

// blameImage names the image in the findings that follow from its release of nginx.
func (in *Instance) blameImage() {
	image := in.Container.Spec.Image
	for i := range in.Findings {
		if f := &in.Findings[i]; f.Rule == "wrong-version" && in.Version == in.Container.Version {
			f.Message += fmt.Sprintf(", the release in the image %s at %s", image.Text, image.Pos)
			f.Fix = "change the image, or write what its release has"
		}
	}
}
