package docker

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/source"
)

// loadDockerfile loads the last stage or, if that runs no nginx, the last one that configures one.
func (l *loader) loadDockerfile(name string) error {
	text, err := readFile(l.repo, name)
	if err != nil {
		return err
	}
	file, err := parseDockerfile(source.FileText(name, []byte(text)))
	if err != nil {
		return err
	}
	dir := guessContext(l.repo, name, file)
	for _, s := range slices.Backward(file.stages) {
		if s != file.last() && (s.name == "" || !mentionsNginx(s.from.Original)) {
			continue
		}
		img := l.newBuild(file, openContext(l.repo, dir, name), scopeOf(l.opts.Variables)).image(s)
		spec := img.spec()
		spec.UnseenEnv, spec.UnseenSource = s.from.pos, "docker run"
		if in := dialect.Start(spec, l.opts); in != nil && (s == file.last() || !in.Container.Stock()) {
			in.Published = img.exposed
			l.keep(in)
			break
		}
		l.keep(nil)
	}
	return nil
}

// A build works out the stages of a Dockerfile that are asked for.
type build struct {
	*loader
	file    *dockerfile
	context *buildContext
	// given are the values of --build-arg, and globals the arguments that FROM sees.
	given, globals scope
	images         map[*stage]*image
}

func (l *loader) newBuild(file *dockerfile, context *buildContext, given scope) *build {
	b := &build{loader: l, file: file, context: context, given: given, globals: scope{}, images: map[*stage]*image{}}
	for _, in := range file.globals {
		b.declare(in, b.globals, b.globals)
	}
	return b
}

// An image is what the instructions of a stage have made so far.
type image struct {
	container.Spec
	env, args scope
	shell     []string
	// ownCommand says that this stage has set CMD. One from its base does not outlast an ENTRYPOINT.
	ownCommand bool
	exposed    []dialect.Port
	volumes    []container.Word
}

func (img *image) spec() container.Spec {
	spec := img.Spec
	spec.Env = img.env.variables()
	return spec
}

// visible gives the variables that an instruction sees.
func (img *image) visible() scope {
	all := maps.Clone(img.args)
	maps.Copy(all, img.env)
	return all
}

func (b *build) image(s *stage) *image {
	if img := b.images[s]; img != nil {
		return img
	}
	base := b.file.expand(s.from.args[0], b.globals)
	img := &image{env: scope{}, args: scope{}, shell: []string{"/bin/sh", "-c"}}
	img.Image = container.Word{Text: shown(base), Pos: s.from.pos}
	if earlier := b.file.find(base, s.index); earlier != nil {
		*img = *b.image(earlier)
		img.env, img.args, img.ownCommand = maps.Clone(img.env), maps.Clone(img.args), false
		img.Layers, img.exposed, img.volumes = slices.Clip(img.Layers), slices.Clip(img.exposed), slices.Clip(img.volumes)
	}
	for _, in := range s.steps {
		b.apply(img, s, in)
	}
	b.images[s] = img
	return img
}

func (b *build) apply(img *image, s *stage, in instruction) {
	variables := img.visible()
	expand := func(word string) string { return b.file.expand(word, variables) }
	switch in.name {
	case command.Arg:
		b.declare(in, img.args, variables)
	case command.Env:
		for pair := range slices.Chunk(in.args, 3) { // A name, a value and what stands between them.
			img.env[expand(pair[0])] = setting{value: expand(pair[1]), pos: in.pos}
		}
	case command.Workdir:
		img.WorkDir = img.absolute(shown(expand(in.args[0])))
	case command.User:
		img.User = container.Word{Text: shown(expand(in.args[0])), Pos: in.pos}
	case command.Shell:
		img.shell = in.args
	case command.Cmd:
		img.Args, img.ownCommand = img.command(in), true
	case command.Entrypoint:
		if img.Entrypoint = img.command(in); !img.ownCommand {
			img.Args = nil
		}
	case command.Expose:
		for _, word := range in.args {
			img.exposed = append(img.exposed, parsePorts(expand(word), "EXPOSE", in.pos)...)
		}
	case command.Volume:
		for _, word := range in.args {
			img.volumes = append(img.volumes, container.Word{Text: img.absolute(shown(expand(word))), Pos: in.pos})
		}
	case command.Run:
		img.Layers = append(img.Layers, b.run(img, in)...)
	case command.Copy, command.Add:
		img.Layers = append(img.Layers, b.copy(img, s, in))
	}
}

// declare reads an ARG into a scope. One without a value stays out of it, and so is unknown.
func (b *build) declare(in instruction, into, visible scope) {
	for _, word := range in.args {
		name, value, hasDefault := strings.Cut(word, "=")
		if given, ok := b.given[name]; ok {
			into[name] = given
		} else if hasDefault {
			into[name] = setting{value: b.file.expand(value, visible), pos: in.pos}
		} else if global, ok := b.globals[name]; ok {
			into[name] = global
		}
	}
}

func (img *image) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", img.WorkDir, name)
}

// command reads CMD or ENTRYPOINT. It is never nil, since an empty one still replaces the base's.
func (img *image) command(in instruction) []container.Word {
	texts := in.args
	if !in.isJSON() {
		texts = append(slices.Clip(img.shell), strings.Join(in.args, " "))
	}
	return wordsAt(texts, in.pos)
}

func wordsAt(texts []string, at source.Pos) []container.Word {
	words := make([]container.Word, len(texts))
	for i, text := range texts {
		words[i] = container.Word{Text: shown(text), Pos: at}
	}
	return words
}

// run gives the layer of a RUN, after one for what it mounts.
func (b *build) run(img *image, in instruction) []container.Layer {
	mounted := container.Layer{Pos: in.pos, Source: in.Original}
	for _, flag := range in.Flags {
		for option := range strings.SplitSeq(strings.TrimPrefix(flag, "--mount="), ",") {
			if key, value, _ := strings.Cut(option, "="); slices.Contains([]string{"target", "dst", "destination"}, key) && !strings.Contains(flag, "type=cache") {
				mounted.Unknown = append(mounted.Unknown, img.absolute(value))
			}
		}
	}
	script := b.script(in)
	layer := container.Layer{Pos: in.pos, Run: script.Data, Origin: &script, Env: img.visible().variables(), WorkDir: img.WorkDir}
	if len(mounted.Unknown) == 0 {
		return []container.Layer{layer}
	}
	return []container.Layer{mounted, layer}
}

// script gives a RUN of any form as a shell script.
func (b *build) script(in instruction) source.Text {
	if in.isJSON() {
		var quoted []string
		for _, word := range in.args {
			quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
		}
		return source.Text{Data: strings.Join(quoted, " "), Start: in.pos}
	}
	lines := []string{strings.Join(in.args, " ")}
	if len(in.Heredocs) == 1 && parser.MustParseHeredoc(lines[0]) != nil {
		return b.file.bodies(in)[0]
	}
	for _, doc := range in.Heredocs {
		lines = append(lines, doc.Content+doc.Name)
	}
	text := source.Text{Data: strings.Join(lines, "\n"), Lines: []source.Pos{in.pos}}
	for line := in.EndLine - strings.Count(text.Data, "\n") + 1; line <= in.EndLine; line++ {
		text.Lines = append(text.Lines, b.file.text.Locate(line, 0))
	}
	return text
}
