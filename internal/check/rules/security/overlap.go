package security

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// samples is how many of a pattern's alternatives are tried.
const samples = 24

// overlaps holds some paths that both a guarded location's pattern and a regex match, those of assets
// last. Many servers have the same two.
type overlaps map[overlap][]string

type overlap struct {
	guarded arg.Location
	open    *model.Regex
}

// contested gives a path that a guarded location asks for and a regex location gets, or "".
func (o overlaps) contested(p *probe.Prober, guarded, open *probe.Place) string {
	key := overlap{guarded.Location.Location, open.Location.Regex}
	paths, known := o[key]
	if !known {
		paths = sharedPaths(p, guarded.Location, key.open)
		o[key] = paths
	}
	for _, path := range paths {
		if isOwn(guarded, path) && p.Locate(open, path) == open {
			return path
		}
	}
	return ""
}

// sharedPaths puts samples of a regex into the folder of a location.
func sharedPaths(p *probe.Prober, guarded *model.Location, open *model.Regex) []string {
	folder := folderOf(guarded)
	inside := strings.TrimSuffix(folder, "/") + "/"
	shared := func(path string) bool {
		return strings.HasPrefix(path, folder) && open.Table.Has(path) && (guarded.Regex == nil || guarded.Regex.Table.Has(path)) &&
			eval.Normalize(probe.Target(path), true) == path
	}
	var tried, content, assets []string
	for n := 0; n < samples && n <= 2*len(tried)+1 && p.Spend(2); n++ {
		sample, _ := open.Variant(n)
		if sample = strings.TrimSuffix(sample, "/"); slices.Contains(tried, sample) {
			continue
		}
		tried = append(tried, sample)
		name := strings.TrimPrefix(sample, "/")
		if strings.HasPrefix(sample, ".") {
			name = "x" + sample
		}
		paths := []string{sample, inside + name, sample + "/x", inside + name + "/x", folder}
		if strings.Contains(name, "/") {
			paths = []string{sample, sample + "/x", folder} // It is for a folder of its own, and not for a kind of file.
		}
		if i := slices.IndexFunc(paths, shared); i >= 0 && isAsset(paths[i]) {
			assets = append(assets, paths[i])
		} else if i >= 0 {
			content = append(content, paths[i])
		}
	}
	return append(content, assets...)
}

// folderOf gives how the paths of a location start.
func folderOf(l *model.Location) string {
	if l.Regex == nil {
		return l.Path
	}
	sample, _ := l.Regex.Sample()
	if strings.Contains(sample, "/.") {
		sample, _ = l.Regex.Variant(1) // It has a name before the ending.
	}
	return "/" + strings.TrimPrefix(sample, "/")
}

// isOwn reports whether no longer prefix would have a path of a location, were there no regex.
func isOwn(pl *probe.Place, path string) bool {
	if siblings := pl.Parent.Inner(); pl.IsPrefix() && siblings.Static != nil {
		arm, _ := siblings.Static.Arm(path)
		return arm != term.NoArm && siblings.ByStatic[arm].Location == pl.Location && (pl.Inner().Static == nil || !pl.Inner().Static.Has(path))
	}
	return true
}

func isAsset(file string) bool {
	const types = " .css .js .mjs .map .ico .cur .png .jpg .jpeg .jpe .gif .svg .svgz .webp .avif .bmp .woff .woff2 .ttf .ttc .otf .eot .wasm .webmanifest .htc .swf "
	return strings.Contains(types, " "+strings.ToLower(path.Ext(file))+" ")
}
