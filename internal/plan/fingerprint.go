package plan

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io/fs"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A fingerprint stands for all that the model reads of an instance, and for where its lines come from.
// That of no instance is zero.
type fingerprint struct{ content, places [sha256.Size]byte }

// fingerprintOf reports false for a tree of nginx files, whose files are the whole repository.
func fingerprintOf(in *dialect.Instance) (fingerprint, bool) {
	if in == nil || in.Container == nil {
		return fingerprint{}, in == nil
	}
	content, places := sha256.New(), sha256.New()
	files := in.Config.Files
	fmt.Fprintf(content, "%s %q %q %q", in.Version, files.Dir, files.Mounts, syntax.Format(in.Config.Directives))
	if files.FS != nil {
		_ = fs.WalkDir(files.FS, ".", func(name string, _ fs.DirEntry, _ error) error {
			data, err := fs.ReadFile(files.FS, name) // The model, too, takes a file that it cannot read for none.
			fmt.Fprintf(content, "%q %t %d %s", name, err == nil, len(data), data)
			return nil
		})
	}
	hashPlaces(places, in.Config.Directives)
	return fingerprint{[sha256.Size]byte(content.Sum(nil)), [sha256.Size]byte(places.Sum(nil))}, true
}

func hashPlaces(h hash.Hash, directives []*syntax.Directive) {
	for _, d := range directives {
		fmt.Fprintf(h, "%q %d %d", d.Pos.File, d.Pos.Line, d.Pos.Column)
		hashPlaces(h, d.Block)
	}
}

// distinct gives the pairs that need a comparison. Of those that would get the same one, as when
// overlays share a base, it gives the first, and makes it the twin of the others.
func distinct(pairs []*pair) []*pair {
	var all []*pair
	firsts := map[[2]fingerprint]*pair{}
	for _, p := range pairs {
		switch {
		case p.broken || p.same:
		case p.prints == nil:
			all = append(all, p)
		case firsts[*p.prints] == nil:
			firsts[*p.prints], all = p, append(all, p)
		default:
			p.twin = firsts[*p.prints]
		}
	}
	return all
}
