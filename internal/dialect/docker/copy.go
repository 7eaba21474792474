package docker

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A copier makes the layer of one COPY or ADD.
type copier struct {
	*build
	in    instruction
	layer container.Layer
	dest  string
	// into says that dest is a folder, so that a file keeps its name.
	into bool
}

func (b *build) copy(img *image, s *stage, in instruction) container.Layer {
	variables, last := img.visible(), len(in.args)-1
	dest := shown(b.file.expand(in.args[last], variables))
	c := &copier{build: b, in: in, dest: img.absolute(dest), layer: container.Layer{Pos: in.pos, Files: map[string]container.File{}, Source: in.Original}}
	c.into = last > 1 || strings.HasSuffix(dest, "/") || path.Base(dest) == "." || img.hasFolder(c.dest)
	bodies := b.file.bodies(in)
	for _, word := range in.args[:last] {
		written := b.file.expand(word, variables)
		from, staged := in.flag("from")
		switch doc := parser.MustParseHeredoc(word); {
		case doc != nil && len(bodies) > 0:
			c.addDocument(doc, bodies[0], variables)
			bodies = bodies[1:]
		case staged:
			c.addStaged(b.file.find(b.file.expand(from, variables), s.index), written)
		case b.context == nil, isUnknown(written), in.name == command.Add && isFetched(written):
			c.addUnknown(written)
		default:
			c.addLocal(written)
		}
	}
	c.setOwner()
	return c.layer
}

// hasFolder reports whether a path is a folder already. Those of the base image are known by their names.
func (img *image) hasFolder(name string) bool {
	usual := []string{"/", "etc", "nginx", "conf", "html", "www", "bin", "tmp", "opt", "ssl", "certs", "snippets", "sites-enabled", "sites-available", "server_blocks"}
	if name == img.WorkDir || strings.HasSuffix(name, ".d") || slices.Contains(usual, path.Base(name)) {
		return true
	}
	return slices.ContainsFunc(img.Layers, func(layer container.Layer) bool {
		for file := range layer.Files {
			if strings.HasPrefix(file, name+"/") {
				return true
			}
		}
		words := strings.Fields(strings.NewReplacer(";", " ", "/ ", " ").Replace(layer.Run + " "))
		return slices.Contains(words, "mkdir") && slices.Contains(words, name)
	})
}

// isFetched reports whether ADD downloads or unpacks a source.
func isFetched(written string) bool {
	return strings.Contains(written, "://") || strings.HasPrefix(written, "git@") || isArchive(written)
}

// place gives the path of a single file.
func (c *copier) place(name string) string {
	if c.into {
		return path.Join(c.dest, path.Base(name))
	}
	return c.dest
}

// addUnknown adds a source of which only the name is known, which tells a file from a folder.
func (c *copier) addUnknown(written string) {
	if dialect.LooksLikeFile(written) && !isGlob(written) && !isUnknown(path.Base(written)) && !isArchive(written) {
		c.layer.Files[c.place(written)] = container.File{Text: source.Text{Data: c.layer.Source}, Pos: c.in.pos, Unknown: true}
	} else {
		c.layer.Unknown = append(c.layer.Unknown, c.dest)
	}
}

func isArchive(name string) bool {
	return strings.Contains(path.Base(name), ".tar") || path.Ext(name) == ".tgz" || path.Ext(name) == ".git"
}

// addDocument adds a here-document. Unless its name is quoted, Docker replaces every variable in it, and
// one that the build does not set by nothing.
func (c *copier) addDocument(doc *parser.Heredoc, body source.Text, variables scope) {
	file := container.File{Text: body, Pos: c.in.pos, NoExec: true}
	if doc.Expand {
		lexer := *c.file.lexer
		lexer.SkipProcessQuotes = true
		text, _, err := lexer.ProcessWord(body.Data, &lookup{scope: variables, text: body.Data})
		if isConfigPath(c.dest) {
			text = c.restoreEaten(source.Text{Data: text, Start: body.Start}, `quote the name of the here-document, as in <<"EOF", or write \$%s`)
		}
		file.Data, file.Unknown = shown(text), err != nil || isUnknown(text)
		if text != body.Data {
			file.Start.Column = 0
		}
	}
	c.layer.Files[c.place(doc.Name)] = file
}

// addLocal adds a source of the build context.
func (c *copier) addLocal(written string) {
	all := c.context.match(written)
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return c.context.skips(name, isFolder(c.repo, name)) })
	if len(names) == 0 {
		c.reportAbsent(written, len(all) > 0)
		c.addUnknown(written)
	}
	c.into = c.into || len(names) > 1
	for _, name := range names {
		dest := c.dest
		if _, parents := c.in.flag("parents"); parents {
			dest = path.Join(dest, c.context.below(name))
		} else if !isFolder(c.repo, name) {
			dest = c.place(name)
		}
		found := list(c.repo, name, dest, c.context.skips)
		for below, file := range found.files {
			c.layer.Files[path.Join(dest, below)] = file
		}
		for _, below := range found.unlisted {
			c.layer.Unknown = append(c.layer.Unknown, path.Join(dest, below))
		}
		if _, single := found.files["."]; !single && mayGrow(c.repo, name) {
			c.layer.Unknown = append(c.layer.Unknown, dest)
		}
	}
}

func (c *copier) reportAbsent(written string, ignored bool) {
	switch name := c.context.name(written); {
	case !isConfigPath(c.dest) || isGlob(written):
	case ignored:
		c.pending = append(c.pending, finding.Finding{
			Rule: RuleMissingSource, Severity: finding.Error, Pos: c.in.pos, Fix: "add the line !" + path.Clean(written) + " to " + c.context.ignoreFile,
			Message: fmt.Sprintf("%s keeps %q out of the build context, so the build fails", c.context.ignoreFile, written),
		})
	case isConfigName(name) || path.Ext(name) == "" && !c.into || strings.HasSuffix(c.dest, ".d") || path.Base(c.dest) == "templates":
		c.reportMissing(c.in.pos, name, c.context.dir, "the build fails")
	}
}

// addStaged adds a source of an earlier stage or, if that is nil, of another image. What that stage copied
// is known, unless a later RUN may have changed it.
func (c *copier) addStaged(from *stage, written string) {
	if from == nil || isUnknown(written) {
		c.addUnknown(written)
		return
	}
	img, pattern := c.image(from), path.Join("/", written)
	c.layer.Source += img.digest()
	single := false
	for name, file := range img.copied() {
		if matched, _ := path.Match(pattern, name); matched {
			c.layer.Files[c.place(name)], single = file, !isGlob(pattern)
		} else if below, ok := strings.CutPrefix(name, strings.TrimSuffix(pattern, "/")+"/"); ok {
			c.layer.Files[path.Join(c.dest, below)] = file
		}
	}
	whole := img.Image.Text == "scratch" && !slices.ContainsFunc(img.Layers, func(l container.Layer) bool { return l.Run != "" || len(l.Unknown) > 0 })
	if !single && !whole {
		c.addUnknown(written)
	}
}

// copied gives the files that the layers have copied. One is unknown if a later script names it, its folder or its kind.
func (img *image) copied() map[string]container.File {
	files := map[string]container.File{}
	for _, layer := range img.Layers {
		maps.Copy(files, layer.Files)
		if layer.Run == "" {
			continue
		}
		for name, file := range files {
			if dir := path.Dir(name); strings.Contains(layer.Run, path.Base(name)) || strings.Contains(layer.Run, "*"+path.Ext(name)) || dir != "/" && strings.Contains(layer.Run, dir) {
				files[name] = container.File{Text: source.Text{Data: layer.Run + file.Data}, Pos: layer.Pos, Unknown: true}
			}
		}
	}
	return files
}

// digest covers what is known of an image.
func (img *image) digest() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", img.Image.Text)
	for _, layer := range img.Layers {
		fmt.Fprintf(hash, "%q%q", layer.Run, layer.Source)
		for _, v := range layer.Env {
			fmt.Fprintf(hash, "%q%q", v.Name, v.Text)
		}
		for _, name := range slices.Sorted(maps.Keys(layer.Files)) {
			fmt.Fprintf(hash, "%q%q", name, layer.Files[name].Data)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// setOwner applies --chown and --chmod.
func (c *copier) setOwner() {
	mode, hasMode := c.in.flag("chmod")
	_, hasOwner := c.in.flag("chown")
	c.layer.Owned = hasMode || hasOwner
	if hasMode {
		bits, err := strconv.ParseUint(mode, 8, 32)
		for name, file := range c.layer.Files {
			file.NoExec = err == nil && bits&0o111 == 0
			c.layer.Files[name] = file
		}
	}
}
