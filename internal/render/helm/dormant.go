package helm

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/source"
)

// leastDirectives is how many lines must look like nginx's for a file to hold config. CSS and scripts can have one or two.
const leastDirectives = 3

var directive = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*([a-z0-9_]+)(\s.*)?[;{]\s*(#.*|\}\s*)?$`) })

// isDirective reports whether a line starts with a directive of nginx, and ends as one.
func isDirective(line string) bool {
	match := directive().FindStringSubmatch(line)
	if match == nil {
		return false
	}
	_, known := catalog.Lookup(match[1], ^catalog.Context(0))
	return known
}

// config counts the directives of a file.
type config struct {
	first source.Pos
	count int
	// telling says that one is not also a word of most programming languages, and rendered that one was printed.
	telling, rendered bool
}

func (c *config) add(line string, at source.Pos, rendered bool) {
	if !isDirective(line) {
		return
	}
	if at.Column = 0; c.count == 0 || at.Line < c.first.Line {
		c.first = at
	}
	word := strings.Fields(line)[0]
	c.count, c.rendered = c.count+1, c.rendered || rendered
	c.telling = c.telling || strings.Contains(word, "_") || word == "location" || word == "listen"
}

// findDormant names the templates and files of the top chart whose nginx config the render did not reach.
func (e *execution) findDormant(tracer *trace.Tracer) {
	top, configs := e.parts[0], map[string]*config{}
	if top.standing != ownChart {
		return
	}
	usesFiles := false
	for _, t := range top.templates {
		if usesFiles = usesFiles || strings.Contains(t.Text.Data, ".Files"); isManifest(t.Name) {
			configs[t.Text.Start.File] = new(config)
		}
	}
	for line, rendered := range tracer.Texts() {
		if c := configs[line.At.File]; c != nil {
			c.add(line.Text, line.At, rendered)
		}
	}
	for _, f := range top.files {
		if name := f.Text.Start.File; usesFiles && !tracer.Read(f) && !slices.Contains([]string{".md", ".yaml", ".yml", ".txt", ".gotmpl"}, path.Ext(name)) {
			configs[name] = new(config)
			for i, line := range strings.Split(f.Text.Data, "\n") {
				configs[name].add(line, f.Text.Locate(i+1, 0), false)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if c := configs[name]; c.count >= leastDirectives && c.telling && !c.rendered {
			e.result.Dormant = append(e.result.Dormant, finding.Unknown{
				Reason: path.Base(name) + " holds nginx config that no values of the chart render, so it was not checked", Pos: c.first,
			})
		}
	}
}
