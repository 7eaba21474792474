package workload

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/likeness"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	home    = "etc/nginx"
	dropIns = home + "/conf.d"
	// frameName is the main file around fragments. No key can have a name with a space.
	frameName = "main file"
)

// unmounted gives the configs of the ConfigMaps that no pod mounts, here or in another target.
func (c *Cluster) unmounted(version catalog.Version) []*dialect.Instance {
	var instances []*dialect.Instance
	var everywhere map[string][]string
	here := users(c.objects)
	for _, o := range c.objects.OfKind("ConfigMap") {
		if len(here[o.Name()]) > 0 {
			continue
		}
		s := c.store(o)
		scopes := s.Scopes()
		if len(scopes) == 0 {
			continue
		}
		if everywhere == nil {
			everywhere = users(c.known)
		}
		if len(c.known.Named("ConfigMap", o.Name())) > 1 || !slices.ContainsFunc(everywhere[o.Name()], func(namespace string) bool { return kube.MayShare(namespace, o.Namespace()) }) {
			instances = append(instances, s.instances(scopes, version)...)
		}
	}
	return instances
}

// users gives the namespaces of the pods that use each name of a ConfigMap.
func users(objects *kube.Set) map[string][]string {
	namespaces := map[string][]string{}
	for _, pod := range objects.Pods() {
		for _, ref := range pod.References() {
			if ref.Kind == "ConfigMap" {
				namespaces[ref.Name.Value] = append(namespaces[ref.Name.Value], pod.Owner.Namespace())
			}
		}
	}
	return namespaces
}

// Scopes gives the keys that hold nginx config which can stand by itself, with the block that each is for.
func (s *Store) Scopes() map[string]syntax.Scope {
	scopes := map[string]syntax.Scope{}
	for key, file := range s.Files {
		named := strings.Contains(key, ".conf")
		// An ingress controller puts its snippets and templates into a config of its own.
		if file.Unknown || !strings.Contains(file.Data, "{") || !named && (strings.Contains(key, "snippet") || strings.HasSuffix(key, "-template")) {
			continue
		}
		if word, _ := syntax.FirstWord([]byte(file.Data)); !named && !likeness.IsDirective(word) {
			continue
		}
		directives, findings := syntax.Parse(key, []byte(file.Data))
		if likeness.Of(directives) <= 0 || finding.HasRule(findings, syntax.RuleTemplate) {
			continue
		}
		switch scope := syntax.ScopeOf(directives); scope {
		case syntax.ScopeMain, syntax.ScopeHTTP, syntax.ScopeStream, syntax.ScopeBesideHTTP:
			scopes[key] = scope
		case syntax.ScopeServer:
			if named {
				scopes[key] = scope
			}
		}
	}
	return scopes
}

// instances reads each main file of a ConfigMap, and then the fragments that none of them includes.
func (s *Store) instances(scopes map[string]syntax.Scope, version catalog.Version) []*dialect.Instance {
	var instances []*dialect.Instance
	read := map[source.Pos]bool{}
	load := func(name, main string, files *keyFiles, at source.Pos) {
		cfg, findings := syntax.LoadSystem(files, path.Join("/", home, main), source.Text{}, at)
		for _, included := range cfg.Sources {
			read[files.declared[included]] = true
		}
		cfg.Fragment = main == frameName
		in := dialect.New(cfg, findings, version)
		if in.Name = s.Object.ID(); len(instances) > 0 {
			in.Name += "/" + name
		}
		instances = append(instances, in)
	}
	for _, scope := range []syntax.Scope{syntax.ScopeMain, syntax.ScopeBesideHTTP, syntax.ScopeHTTP, syntax.ScopeStream, syntax.ScopeServer} {
		keys := slices.DeleteFunc(keysOf(scopes, scope), func(key string) bool { return read[s.Files[key].Pos] })
		switch {
		case scope == syntax.ScopeMain:
			for _, key := range keys {
				load(key, key, s.layOut(keysOf(scopes, syntax.ScopeHTTP)), s.Files[key].Pos)
			}
		case scope == syntax.ScopeHTTP && len(keys) > 0:
			load(keys[0], frameName, s.framed(scope, keys), s.Files[keys[0]].Pos)
		case scope != syntax.ScopeServer || len(instances) == 0: // Beside servers, these are their snippets.
			for _, key := range keys {
				load(key, frameName, s.framed(scope, []string{key}), s.Files[key].Pos)
			}
		}
	}
	return instances
}

func keysOf(scopes map[string]syntax.Scope, scope syntax.Scope) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(scopes)), func(key string) bool { return scopes[key] != scope })
}

// layOut puts all keys beside the main file, and some into conf.d as well.
func (s *Store) layOut(dropped []string) *keyFiles {
	files := &keyFiles{MapFS: fstest.MapFS{}, texts: map[string]source.Text{}, declared: map[string]source.Pos{}}
	for key, file := range s.Files {
		if !file.Unknown {
			files.add(path.Join(home, key), file.Text, file.Pos)
		}
	}
	for _, key := range dropped {
		name := strings.TrimSuffix(strings.TrimSuffix(key, ".template"), ".conf") + ".conf"
		files.add(path.Join(dropIns, name), s.Files[key].Text, s.Files[key].Pos)
	}
	return files
}

// framed lays out fragments with the least main file that includes them.
func (s *Store) framed(scope syntax.Scope, keys []string) *keyFiles {
	const include = "include conf.d/*.conf;"
	frame := map[syntax.Scope]string{
		syntax.ScopeBesideHTTP: include + " events {}",
		syntax.ScopeHTTP:       "events {} http { include mime.types; " + include + " }",
		syntax.ScopeStream:     "events {} stream { " + include + " }",
		syntax.ScopeServer:     "events {} http { include mime.types; server { " + include + " } }",
	}[scope]
	files, at := s.layOut(keys), s.Files[keys[0]].Pos
	files.add(path.Join(home, frameName), source.Text{Data: frame, Lines: []source.Pos{{File: at.File, Line: at.Line}}}, source.Pos{})
	return files
}

// keyFiles is a syntax.System that shows the keys of a ConfigMap, and knows nothing of any other file.
type keyFiles struct {
	fstest.MapFS
	texts    map[string]source.Text
	declared map[string]source.Pos
	dropped  bool
}

func (f *keyFiles) add(name string, text source.Text, declared source.Pos) {
	f.MapFS[name], f.texts[name], f.declared[name] = &fstest.MapFile{Data: []byte(text.Data)}, text, declared
	f.dropped = f.dropped || path.Dir(name) == dropIns
}

// Text implements syntax.System.
func (f *keyFiles) Text(name string) (source.Text, error) {
	if text, ok := f.texts[name]; ok {
		return text, nil
	}
	return source.Text{}, fs.ErrNotExist
}

// Hides implements syntax.System.
func (f *keyFiles) Hides(name string) bool { return name != dropIns || !f.dropped }

// Refusal implements syntax.System. Only a folder is known not to be a file.
func (f *keyFiles) Refusal(name string, include source.Pos) finding.Finding {
	return finding.Finding{Rule: syntax.RuleUnreadable, Severity: finding.Error, Pos: include, Message: "cannot read /" + name + ": it is a folder"}
}
