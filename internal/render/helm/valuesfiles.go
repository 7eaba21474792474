package helm

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// maxValuesDepth reaches environments/prod/eu/values.yaml.
	maxValuesDepth = 3
	// maxValuesSize is how much of a candidate is parsed: several times the largest public values file.
	maxValuesSize = 2 << 20
)

var (
	valuesName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(^|[-_.])values([-_.]|$)`) })
	valuesFolder = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(ci|tests?|examples?|envs?|environments?|stages?|clusters?|overrides?|profiles?|(.*[-_.])?values([-_.].*)?)$`)
	})
)

// ValuesFiles gives the values files of the chart in dir, other than its values.yaml, sorted.
//
// A file beside Chart.yaml or in ci/ counts if its name or place says so and it is not something else. Any
// other, such as prod.yaml or env/prod/app.yaml, must also share keys with the chart's defaults.
func ValuesFiles(repo *source.Repo, dir string) []string {
	keys := sync.OnceValue(func() map[string]bool { return topKeys(repo, dir) })
	var found []string
	for _, name := range yamlFiles(repo, dir, ".") {
		root := readMap(repo, repo.Join(dir, name))
		if root == nil || !isValues(root) {
			continue
		}
		folder, named := path.Dir(name), valuesName().MatchString(path.Base(name))
		known := 0
		if sure := folder == "ci" || folder == "." && named; !sure {
			for _, field := range root.Fields() {
				if keys()[field.Key] {
					known++
				}
			}
			if known == 0 || !named && 2*known < len(root.Fields()) {
				continue
			}
		}
		found = append(found, repo.Join(dir, name))
	}
	slices.Sort(found)
	return found
}

// yamlFiles lists the candidates in a folder of the chart in dir.
func yamlFiles(repo *source.Repo, dir, folder string) (names []string) {
	entries, _ := fs.ReadDir(repo, repo.Join(dir, folder)) // The render reports what cannot be read.
	if folder != "." && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == chartFile }) {
		return nil
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch extension := strings.ToLower(path.Ext(name)); {
		case strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{chartFile, valuesFile, "requirements.yaml"}, name):
		case entry.IsDir():
			if folder == "." && valuesFolder().MatchString(name) || folder != "." && strings.Count(name, "/") < maxValuesDepth {
				names = append(names, yamlFiles(repo, dir, name)...)
			}
		case (extension == ".yaml" || extension == ".yml") && !strings.Contains(entry.Name(), ".schema."):
			names = append(names, name)
		}
	}
	return names
}

// readMap gives the first document of a file. Of one that is very large or not YAML it gives the keys that
// start its lines, so that a values file is still rendered and its fault reported.
func readMap(repo *source.Repo, name string) *kube.Node {
	f, err := repo.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxValuesSize)) // What cannot be read is empty.
	if len(data) == maxValuesSize {
		return outline(string(data))
	}
	switch documents, findings := kube.Documents(source.FileText(name, data)); {
	case len(documents) > 0 && documents[0].Is(kube.String) && bytes.Contains(data, []byte(":\u00a0")):
		return outline(string(data))
	case len(documents) > 0:
		return documents[0]
	case len(findings) > 0 && !isUnfinished(string(data), findings[0].Line):
		return outline(string(data))
	}
	return nil
}

func outline(text string) *kube.Node {
	root := &kube.Node{Type: kube.Map}
	for _, match := range regexp.MustCompile(`(?m)^\x{feff}?([\w-]+):(.*)`).FindAllStringSubmatch(text, -1) {
		root.Children = append(root.Children, &kube.Node{Key: match[1], Type: kube.String, Value: match[2]})
	}
	return root
}

// isUnfinished reports whether a file that fails at a line is encrypted, or a template of values. A tag in
// quotes on another line is only text for tpl.
func isUnfinished(text string, line int) bool {
	lines := strings.Split(text, "\n")
	return regexp.MustCompile(`(?m)^[^"'#\n]*\{[{%]|\$ANSIBLE_VAULT|GITCRYPT`).MatchString(text) ||
		utf8.ValidString(text) && strings.Contains(lines[min(max(line, 1), len(lines))-1], "{{")
}

// isValues tells values from manifests, helm-unittest suites, files that SOPS has encrypted, and schemas.
func isValues(root *kube.Node) bool {
	return root.Is(kube.Map) && !kube.IsObject(root) && root.Get("sops") == nil && root.Get("$schema") == nil &&
		root.Get("suite") == nil && !slices.ContainsFunc(root.Get("tests").Items(), func(test *kube.Node) bool { return test.Get("asserts") != nil })
}

// topKeys gives the keys that a chart is known to take.
func topKeys(repo *source.Repo, dir string) map[string]bool {
	keys := map[string]bool{"global": true}
	for _, field := range readMap(repo, repo.Join(dir, valuesFile)).Fields() {
		keys[field.Key] = true
	}
	for _, d := range readMap(repo, repo.Join(dir, chartFile)).Get("dependencies").Items() {
		keys[cmp.Or(d.Get("alias"), d.Get("name")).String()] = true
	}
	return keys
}
