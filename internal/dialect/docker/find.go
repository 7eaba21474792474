package docker

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// defaultNames are the files that Compose reads unasked, the one that it prefers first.
var defaultNames = []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"}

// Find gives the Dockerfiles and Compose projects among the files of a tree that may run nginx, in order
// of name. A Dockerfile that such a project builds to its end is part of that.
func Find(repo *source.Repo, files []string) []Spec {
	folders := map[string][]string{}
	for _, name := range files {
		if isComposeName(path.Base(name)) {
			folders[path.Dir(name)] = append(folders[path.Dir(name)], name)
		}
	}
	var specs []Spec
	parts := map[string]bool{}
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		for _, spec := range projectsOf(repo, dir, folders[dir]) {
			if runs, own := survey(repo, spec); runs {
				specs = append(specs, spec)
				for _, name := range own {
					parts[name] = true
				}
			}
		}
	}
	for _, name := range files {
		if isDockerfileName(path.Base(name)) && !parts[name] && buildsNginx(repo, name) {
			specs = append(specs, Spec{Name: name, Kind: Dockerfile, Files: []string{name}})
		}
	}
	specs = slices.DeleteFunc(specs, func(s Spec) bool { return parts[s.Name] })
	slices.SortFunc(specs, func(a, b Spec) int { return strings.Compare(a.Name, b.Name) })
	return specs
}

func nameParts(base string) []string {
	return strings.FieldsFunc(strings.ToLower(base), func(r rune) bool { return r == '.' || r == '-' || r == '_' })
}

func isComposeName(base string) bool {
	if extension := path.Ext(base); extension != ".yaml" && extension != ".yml" {
		return false
	}
	return slices.Contains(nameParts(base), "compose") || strings.HasPrefix(base, "docker-stack.")
}

// isDockerfileName takes Dockerfile, Dockerfile.prod and web.dockerfile, but no template or program of such a name.
func isDockerfileName(base string) bool {
	if lower := strings.ToLower(base); !strings.Contains(lower, "dockerfile") && !strings.Contains(lower, "containerfile") {
		return false
	}
	others := strings.Fields("dockerignore template tmpl tpl j2 jinja in erb ejs hbs mustache bak orig old txt sh yaml yml")
	extension := strings.ToLower(path.Ext(base))
	return !slices.Contains(others, strings.TrimPrefix(extension, ".")) && !slices.Contains(assetExtensions(), extension)
}

// projectsOf gives the ways to run the Compose files of a folder: with no -f, and with each other file.
func projectsOf(repo *source.Repo, dir string, names []string) []Spec {
	var specs []Spec
	var unasked []string
	for _, name := range defaultNames {
		if name = path.Join(dir, name); unasked == nil && slices.Contains(names, name) {
			unasked = []string{name}
		}
	}
	if unasked != nil {
		isOverride := func(name string) bool {
			return strings.Contains(name, ".override.") && slices.Contains(defaultNames, strings.Replace(path.Base(name), ".override", "", 1))
		}
		if i := slices.IndexFunc(names, isOverride); i >= 0 {
			unasked = append(unasked, names[i])
		}
		specs = append(specs, Spec{Name: unasked[0], Kind: Compose, Files: unasked})
	}
	for _, name := range names {
		spec := Spec{Name: name, Kind: Compose, Files: []string{name}}
		if slices.Contains(unasked, name) {
			continue
		} else if unasked != nil && isOverlay(repo, unasked[0], name) {
			spec.Files = []string{unasked[0], name}
		}
		specs = append(specs, spec)
	}
	return specs
}

// isOverlay reports whether a file is meant to go on top of base: it cannot stand alone, or it only
// changes some of the services.
func isOverlay(repo *source.Repo, base, name string) bool {
	own, baseServices := servicesOf(repo, name), servicesOf(repo, base)
	if !standsAlone(own) {
		return true
	}
	return len(own.Fields()) < len(baseServices.Fields()) && !slices.ContainsFunc(own.Fields(), func(service *kube.Node) bool {
		return baseServices.Field(service.Key) == nil || service.Get("volumes") != nil
	})
}

func servicesOf(repo *source.Repo, name string) *kube.Node {
	p, err := readProject(repo, Spec{Files: []string{name}}, nil)
	if err != nil {
		return nil
	}
	return p.root.Get("services")
}

// standsAlone reports whether Compose would run services without another file.
func standsAlone(services *kube.Node) bool {
	return !slices.ContainsFunc(services.Fields(), func(service *kube.Node) bool {
		return service.Get("image") == nil && service.Get("build") == nil ||
			slices.ContainsFunc(service.Get("depends_on").Fields(), func(need *kube.Node) bool { return services.Field(need.Key) == nil })
	})
}

// survey reports whether a project may run nginx, and names the files that are only parts of it.
func survey(repo *source.Repo, spec Spec) (runs bool, parts []string) {
	p, err := readProject(repo, spec, nil)
	if err != nil {
		// It is worth a report, unless it is a template or was never Compose's.
		text := roughText(repo, spec.Name)
		return mentionsNginx(text) && strings.Contains(text, "services:") && !strings.Contains(text, "{{") && !strings.Contains(text, "{%"), nil
	}
	dir := path.Dir(spec.Files[0])
	for _, service := range p.root.Get("services").Fields() {
		if service.Get("image") == nil && service.Get("build") == nil || !p.mayRunNginx(service, dir) {
			continue
		}
		runs = true
		if build := service.Get("build"); build != nil {
			if _, name := p.dockerfileOf(build, dir); isLastStage(repo, name, build.Get("target").String()) {
				parts = append(parts, name)
			}
		}
	}
	return runs, append(parts, slices.DeleteFunc(p.files, func(name string) bool {
		return slices.Contains(spec.Files, name) || slices.Contains(defaultNames, path.Base(name)) && p.extended[name] != nil
	})...)
}

func isLastStage(repo *source.Repo, name, target string) bool {
	if target == "" || isUnknown(target) {
		return true
	}
	text, _ := readFile(repo, name) // Load reports what cannot be read.
	file, err := parseDockerfile(source.Text{Data: text})
	return err != nil || file.find(target, len(file.stages)) == file.last()
}

// mayRunNginx reports whether a service's image, command, mounts or Dockerfile speak of nginx.
func (p *project) mayRunNginx(service *kube.Node, dir string) bool {
	found := false
	build := p.builderOf(service)
	for _, field := range []*kube.Node{build, service.Get("image"), service.Get("command"), service.Get("entrypoint"), service.Get("volumes"), service.Get("configs")} {
		field.Walk(func(n *kube.Node) { found = found || mentionsNginx(n.Value) })
	}
	if found || build == nil {
		return found
	}
	_, name := p.dockerfileOf(build, dir)
	return buildsNginx(p.repo, name)
}

func buildsNginx(repo *source.Repo, dockerfile string) bool {
	text := roughText(repo, dockerfile)
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") && mentionsNginx(line) {
			return !strings.Contains(text, "{%") && strings.Contains(strings.ToUpper(text), "FROM")
		}
	}
	return false
}

// roughText gives a file to look for words in, so that one in UTF-16 or with lone carriage returns is
// reported, not passed over.
func roughText(repo *source.Repo, name string) string {
	text, _ := readFile(repo, name) // What cannot be read is not known to run nginx.
	return strings.NewReplacer(mark, "", "\r", "\n").Replace(text)
}

func mentionsNginx(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "nginx") || strings.Contains(text, "openresty")
}
