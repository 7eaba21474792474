package docker

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/yamlfile"
)

// maxFiles bounds the files that include and extends lead to, and so their cycles. Real projects have a dozen.
const maxFiles = 256

// A project is Compose files as Compose makes one of them.
type project struct {
	repo *source.Repo
	// root has every field in its long form, and each path relative to the repository unless it is absolute.
	root *kube.Node
	// variables are those that the files are interpolated with.
	variables scope
	// files names those that were read.
	files []string
	// interpolated holds, by its place, each value that had a variable. tags holds each !reset and !override.
	interpolated map[source.Pos]setting
	tags         map[source.Pos]string
	// extended holds the files that extends has led to.
	extended map[string]*kube.Node
}

func readProject(repo *source.Repo, spec Spec, shell scope) (*project, error) {
	p := &project{repo: repo, interpolated: map[source.Pos]setting{}, tags: map[source.Pos]string{}, extended: map[string]*kube.Node{}}
	dir := path.Dir(spec.Files[0])
	var err error
	if spec.EnvFile != "" && !exists(repo, spec.EnvFile) {
		return nil, errors.New("the env file " + spec.EnvFile + " does not exist")
	}
	if p.variables, err = p.withEnvFile(cmp.Or(spec.EnvFile, path.Join(dir, ".env")), shell); err != nil {
		return nil, err
	}
	p.root, err = p.readAll(spec.Files, dir, p.variables)
	return p, err
}

// withEnvFile gives the variables of a file, if it exists, below those of outer.
func (p *project) withEnvFile(name string, outer scope) (scope, error) {
	all, err := p.readEnvFile(name, outer)
	if all == nil {
		all = scope{}
	}
	all["PWD"] = setting{value: "."}
	maps.Copy(all, outer)
	return all, err
}

// readEnvFile gives nil for a file that the repository does not have. Python's .env is a folder.
func (p *project) readEnvFile(name string, outer scope) (scope, error) {
	if info, err := p.repo.Stat(name); err != nil || info.IsDir() {
		return nil, nil
	}
	text, err := readFile(p.repo, name)
	if err != nil {
		return nil, err
	}
	return parseEnvFile(name, text, outer)
}

// readAll merges files, whose paths start at dir.
func (p *project) readAll(names []string, dir string, variables scope) (*kube.Node, error) {
	var root *kube.Node
	for _, name := range names {
		file, err := p.read(name, dir, variables)
		if err != nil {
			return nil, err
		}
		services := file.Get("services").Fields()
		for i := range services {
			if services[i], err = p.extend(services[i], file, variables, 0); err != nil {
				return nil, err
			}
		}
		for _, item := range file.Get("include").Items() {
			included, err := p.include(item, dir, variables)
			if err != nil {
				return nil, err
			}
			root = p.merge(root, included)
		}
		root = p.merge(root, file)
	}
	return root, nil
}

// include reads another project. One that is not in the repository adds nothing.
func (p *project) include(item *kube.Node, dir string, variables scope) (*kube.Node, error) {
	var names []string
	for _, written := range asList(cmp.Or(item.Get("path"), item)) {
		if name := p.resolve(dir, written.Value); isLocal(name) && exists(p.repo, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	home := path.Dir(names[0])
	if own := item.Get("project_directory"); own != nil {
		home = p.resolve(dir, own.Value)
	}
	envFile := path.Join(home, ".env")
	for _, own := range asList(item.Get("env_file")) {
		envFile = p.resolve(dir, own.Value)
	}
	variables, err := p.withEnvFile(envFile, variables)
	if err != nil {
		return nil, err
	}
	return p.readAll(names, home, variables)
}

// extend gives a service of a file on top of the one that it extends.
func (p *project) extend(service, file *kube.Node, variables scope, depth int) (*kube.Node, error) {
	extends := service.Get("extends")
	if extends == nil {
		return service, nil
	}
	if depth > maxFiles {
		return nil, refusal(extends.Pos, "the service %q extends itself", service.Key)
	}
	if other := extends.Get("file"); other != nil {
		var err error
		if file, err = p.readExtended(other.Value, variables); err != nil {
			return nil, err
		}
	}
	name := cmp.Or(extends.Get("service"), extends).Value
	base := file.Get("services").Field(name)
	if base == nil {
		return nil, refusal(extends.Pos, "the service %q extends %q, which is not defined", service.Key, shown(name))
	}
	base, err := p.extend(base, file, variables, depth+1)
	if err != nil {
		return nil, err
	}
	merged := *p.merge(base, service)
	merged.Children = slices.DeleteFunc(slices.Clone(merged.Children), func(field *kube.Node) bool { return field.Key == "extends" })
	return &merged, nil
}

func (p *project) readExtended(name string, variables scope) (file *kube.Node, err error) {
	if file = p.extended[name]; file == nil {
		file, err = p.read(name, path.Dir(name), variables)
		p.extended[name] = file
	}
	return file, err
}

// read gives one file, interpolated and in its long form.
func (p *project) read(name, dir string, variables scope) (*kube.Node, error) {
	if p.files = append(p.files, name); len(p.files) > maxFiles {
		return nil, refusal(source.Pos{File: name, Line: 1}, "the project includes more than %d files, or one that includes itself", maxFiles)
	}
	text, err := readFile(p.repo, name)
	if err != nil {
		return nil, err
	}
	documents, findings := kube.Documents(source.FileText(name, []byte(text)))
	if len(findings) > 0 {
		return nil, refusal(findings[0].Pos, "%s", composeWording(findings[0]))
	}
	spellings := map[source.Pos]spelling{}
	roots, _ := yamlfile.Decode(name, []byte(text)) // It has just been read.
	for _, root := range roots {
		p.note(name, root, spellings)
	}
	var file *kube.Node
	for _, document := range documents {
		if err := p.interpolate(document, variables, spellings); err != nil {
			return nil, err
		}
		p.lengthen(document, dir)
		file = p.merge(file, document)
	}
	return file, nil
}

func composeWording(f finding.Finding) string {
	if f.Rule == kube.RuleDuplicateKey {
		return "Compose refuses a mapping that has this key twice"
	}
	return f.Message
}

// A spelling is a field as it is written.
type spelling struct{ key, value string }

// note records what Kubernetes' reading of YAML loses: tags, and that a bare "on" or "no" is a word.
func (p *project) note(file string, n *yaml.Node, spellings map[source.Pos]spelling) {
	for i, child := range n.Content {
		written := child
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			written = n.Content[i-1]
		} else if n.Kind == yaml.MappingNode {
			continue
		}
		at := source.Pos{File: file, Line: written.Line, Column: written.Column}
		value := yamlfile.Resolve(child)
		if spellings[at] = (spelling{written.Value, value.Value}); value.Tag == "!reset" || value.Tag == "!override" {
			p.tags[at] = value.Tag
		}
		p.note(file, child, spellings)
	}
}

func (p *project) interpolate(document *kube.Node, variables scope, spellings map[source.Pos]spelling) (err error) {
	document.Walk(func(n *kube.Node) {
		written := spellings[n.Pos]
		if n.Key == "true" || n.Key == "false" {
			n.Key = written.key
		}
		if n.Is(kube.Bool) && !strings.EqualFold(written.value, n.Value) {
			n.Type, n.Value = kube.String, written.value
		}
		if !n.Is(kube.String) || !strings.Contains(n.Value, "$") {
			return
		}
		s, failed := variables.interpolate(n.Value, n.Pos)
		if failed != nil && err == nil {
			err = refusal(n.Pos, "Compose cannot replace the variables here: one that is required is empty, or a ${ is not closed; write $$ for a plain $")
		}
		n.Value, n.Start.Column, p.interpolated[n.Pos] = s.value, 0, s
	})
	return err
}

// resolve gives the name in the repository of a path. One that is not relative is left as it is.
func (p *project) resolve(dir, written string) string {
	if !isLocal(written) {
		return written
	}
	return p.repo.Join(dir, strings.ReplaceAll(written, `\`, "/"))
}

// isLocal reports whether a path may be one of the repository.
func isLocal(name string) bool {
	return !isUnknown(name) && !path.IsAbs(name) && !strings.HasPrefix(name, "~") && !strings.Contains(name, ":")
}
