package docker

import (
	"cmp"
	"context"
	"maps"
	"path"

	"github.com/mattn/go-shellwords"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A composer sets up the containers of a project.
type composer struct {
	*loader
	project *project
	dir     string
}

func (l *loader) loadCompose(ctx context.Context, spec Spec) error {
	p, err := readProject(l.repo, spec, scopeOf(l.opts.Variables))
	if err != nil {
		return err
	}
	c := composer{loader: l, project: p, dir: path.Dir(spec.Files[0])}
	var services []*dialect.Service
	for _, node := range p.root.Get("services").Fields() {
		services = append(services, &dialect.Service{Node: node, Published: published(node)})
	}
	for _, service := range services {
		if service.Project = services; ctx.Err() != nil {
			return ctx.Err()
		}
		if !p.mayRunNginx(service.Node, c.dir) {
			continue
		}
		spec, err := c.spec(service.Node)
		if err != nil {
			return err
		}
		in := dialect.Start(spec, l.opts)
		if in != nil {
			in.Service, in.Published = service, service.Published
		}
		l.keep(in)
	}
	return nil
}

func (c composer) spec(service *kube.Node) (container.Spec, error) {
	img, err := c.image(service)
	if err != nil {
		return container.Spec{}, err
	}
	if err := c.setEnvironment(img, service); err != nil {
		return container.Spec{}, err
	}
	spec := img.spec()
	spec.Name = service.Key
	if entrypoint := service.Get("entrypoint"); entrypoint != nil {
		spec.Entrypoint, spec.Args = c.words(service, entrypoint), nil
	}
	if command := service.Get("command"); command != nil {
		spec.Args = c.words(service, command)
	}
	if user := service.Get("user"); user != nil {
		spec.User = container.Word{Text: shown(user.Value), Pos: user.Pos}
	}
	if dir := service.Get("working_dir"); dir != nil {
		spec.WorkDir = shown(dir.Value)
	}
	spec.Mounts = c.mounts(service)
	if readOnly := service.Get("read_only"); isOn(readOnly) {
		spec.ReadOnlyRoot, spec.Mounts = readOnly.Pos, append(anonymous(img.volumes, spec.Mounts), spec.Mounts...)
	}
	return spec, nil
}

// builderOf gives the build that makes a service's image: its own, or that of another service. It may be nil.
func (p *project) builderOf(service *kube.Node) *kube.Node {
	if build := service.Get("build"); build != nil || service.Get("image") == nil {
		return build
	}
	for _, other := range p.root.Get("services").Fields() {
		if other.Get("image").String() == service.Get("image").Value && other.Get("build") != nil {
			return other.Get("build")
		}
	}
	return nil
}

// image gives the image of a service. One whose Dockerfile is not in the repository is known only by name.
func (c composer) image(service *kube.Node) (*image, error) {
	named := &image{env: scope{}}
	named.Image = container.Word{Text: shown(service.Get("image").String()), Pos: service.Nearest("image")}
	build := c.project.builderOf(service)
	if build == nil {
		return named, nil
	}
	dir, name := c.project.dockerfileOf(build, c.dir)
	text := build.Get("dockerfile_inline").Text()
	if text.Data = shown(text.Data); text.Data == "" {
		if !isLocal(dir) || !isLocal(name) || !exists(c.repo, name) {
			named.Image = container.Word{Text: shown("${build}/" + name), Pos: build.Pos}
			return named, nil
		}
		data, err := readFile(c.repo, name)
		if err != nil {
			return nil, err
		}
		text, c.result.Used = source.FileText(name, []byte(data)), append(c.result.Used, name)
	}
	file, err := parseDockerfile(text)
	if err != nil {
		return nil, err
	}
	last := file.last()
	if target := build.Get("target"); target.String() != "" && !isUnknown(target.Value) {
		if last = file.find(target.Value, len(file.stages)); last == nil {
			return nil, refusal(target.Pos, "%s has no stage %q", name, target.Value)
		}
	}
	var context *buildContext
	if isLocal(dir) {
		context = openContext(c.repo, dir, name)
	}
	return c.newBuild(file, context, c.project.settings(build.Get("args"), false)).image(last), nil
}

// settings reads a mapping of variables. A name without a value takes that of the project. If there is
// none, it is unknown where open is set, and else left out.
func (p *project) settings(mapping *kube.Node, open bool) scope {
	all := scope{}
	for _, field := range mapping.Fields() {
		inherited, ok := p.variables[field.Key]
		switch made := p.interpolated[field.Pos]; {
		case !field.Is(kube.Null):
			all[field.Key] = setting{field.Value, cmp.Or(made.pos, field.Pos), made.secret}
		case ok:
			all[field.Key] = inherited
		case open:
			all[field.Key] = setting{value: unknownValue(field.Key), pos: field.Pos}
		}
	}
	return all
}

// setEnvironment adds env_file and then environment, so that environment wins.
func (c composer) setEnvironment(img *image, service *kube.Node) error {
	visible := maps.Clone(c.project.variables)
	for _, item := range service.Get("env_file").Items() {
		name := item.Get("path").String()
		variables, err := c.project.readEnvFile(name, visible)
		if err != nil {
			return err
		}
		if variables == nil {
			img.UnseenEnv, img.UnseenSource = item.Pos, img.UnseenSource+shown(name)
		}
		maps.Copy(img.env, variables)
		maps.Copy(visible, variables)
	}
	maps.Copy(img.env, c.project.settings(service.Get("environment"), true))
	return nil
}

// words reads a command. It is never nil, since an empty one still replaces the image's.
func (c composer) words(service, command *kube.Node) []container.Word {
	words := []container.Word{}
	for _, item := range asList(command) {
		c.reportEarlyVariable(service, item)
		texts := []string{item.Value}
		if item == command {
			if split, err := shellwords.Parse(item.Value); err == nil {
				texts = split
			}
		}
		words = append(words, wordsAt(texts, item.Text().Locate(1, 0))...)
		if item != command {
			words[len(words)-1].Origin = new(item.Text())
		}
	}
	return words
}
