package project

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/parallel"
	"github.com/ngxproof/ngxproof/internal/render"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Stdin is the name under which a tree holds the manifests of standard input.
const Stdin = "<stdin>"

// takeManifests makes a target of each folder that holds manifests.
func (s *survey) takeManifests(ctx context.Context, files []string, overlays overlays) error {
	taken := overlays.folders()
	files = slices.DeleteFunc(slices.Clone(files), func(name string) bool { return taken[path.Dir(name)] })
	holds, err := parallel.Map(ctx, files, func(name string) bool { return holdsManifests(s.tree.FS, name) })
	folders := map[string][]string{}
	for i, name := range files {
		if err == nil && holds[i] {
			folders[path.Dir(name)] = append(folders[path.Dir(name)], name)
		}
	}
	// kubectl would stop at a file beside them that cannot be read, such as a link to nothing.
	for _, name := range files {
		if dir := path.Dir(name); folders[dir] != nil && isYAML(name) && !exists(s.tree.FS, name) {
			folders[dir] = append(folders[dir], name)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		s.recipes = append(s.recipes, renderRecipe(dir, job.Spec{Kind: job.Manifests, Dir: dir, Files: folders[dir]}))
	}
	return err
}

// manifestHead is how much of a file is searched for its first object. A List has its kind at its end,
// but its items come early.
const manifestHead = 256 << 10

// header matches the two keys of an object in a file that does not parse.
var header = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:- )?\{?[ \t]{0,4}["']?(apiVersion|kind)["']?[ \t]*:[ \t\x{a0}]*["']?([\w./-]+)`)
})

// holdsManifests reports whether a file has an object for a cluster, or would but for a syntax error.
func holdsManifests(fsys fs.FS, name string) bool {
	if !isYAML(name) && !strings.EqualFold(path.Ext(name), ".json") {
		return false
	}
	f, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	head, _ := io.ReadAll(transform.NewReader(io.LimitReader(f, manifestHead), unicode.BOMOverride(transform.Nop)))
	text := strings.ReplaceAll(string(head), "\r", "\n")
	text = strings.ReplaceAll(text, "\x00", "") // UTF-16 without its mark is found, so that the reader can say what it is.
	if !strings.Contains(text, "apiVersion") || !strings.Contains(text, "metadata") {
		return false
	}
	if opensWithObject(text) {
		return true
	}
	if documents, findings := kube.Documents(source.Text{Data: text}); len(documents) > 0 || len(findings) == 0 {
		return slices.ContainsFunc(documents, func(n *kube.Node) bool {
			return kube.IsObject(n) && !render.IsToolAPI(n.Get("apiVersion").String(), n.Get("kind").String())
		})
	}
	keys := map[string]string{}
	for _, match := range header().FindAllStringSubmatch(text, 2) {
		keys[match[1]] = match[2]
	}
	return len(keys) == 2 && !render.IsToolAPI(keys["apiVersion"], keys["kind"]) || len(head) >= manifestHead/2 && strings.Contains(text, `"apiVersion":"`)
}

// opensWithObject reports whether the first two lines that count are plainly the two keys of an object for a
// cluster. Most manifests start so, and need not be parsed twice.
func opensWithObject(text string) bool {
	keys := map[string]string{}
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, " \n"); line == "" || line[0] == '#' || line == "---" && len(keys) == 0 {
			continue
		}
		match := header().FindStringSubmatch(line)
		if match == nil || line != match[1]+": "+match[2] {
			return false
		}
		if keys[match[1]] = match[2]; len(keys) == 2 {
			return !render.IsToolAPI(keys["apiVersion"], keys["kind"])
		}
	}
	return false
}
