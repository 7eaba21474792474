package container

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Refusal implements syntax.System. It names the line that a person would fix.
func (s system) Refusal(name string, include source.Pos) finding.Finding {
	at := s.files.find("/"+name, true)
	name = "/" + name
	var f finding.Finding
	switch mount, _ := s.hiderOf(at); {
	case at.node != nil && at.node.vague:
		f = newError(syntax.RuleMissingInclude, include, "cannot read %q: %v, so what it holds is unknown", name, errUnknown)
		f.Severity = finding.Warning
	case at.node != nil && s.files.mounts[at.path] != nil:
		f = newError(RuleMountType, at.mount.At.Pos, "a folder is mounted at %s, where nginx reads a file, so nginx exits", at.mount.At.Text)
		f.Fix = fmt.Sprintf("mount the one file, as with subPath: %s", path.Base(name))
	case at.node != nil:
		f = newError(RuleAbsent, include, "%s is a folder, where nginx reads a file, so nginx exits", name)
	case mount != nil:
		f = hiddenFinding(mount, name, include)
	default:
		f = newError(RuleAbsent, include, "the container has no %s, so nginx exits", name)
		f.Fix = s.absentFix(at)
		if s.templates.output != "" { // The cause is reported with the template.
			f.Fix = "see that the templates are rendered"
		}
	}
	return f
}

func hiddenFinding(mount *mounted, name string, by source.Pos) finding.Finding {
	f := newError(RuleHidden, mount.At.Pos, "the mount at %s hides the image's %s, which nginx needs (%s), so nginx exits", mount.At.Text, name, by)
	f.Fix = fmt.Sprintf("mount each file by itself, as with subPath, or add %s to the volume", path.Base(name))
	return f
}

// absentFix points to a file of the same name elsewhere.
func (m *machine) absentFix(at place) string {
	for _, in := range m.inputs {
		if withoutTemplateSuffix(path.Base(in.Path)) == path.Base(at.path) {
			return fmt.Sprintf("there is %s (%s): make the two paths agree", in.Path, in.pos())
		}
	}
	if at.mount != nil {
		return fmt.Sprintf("add it to the volume that is mounted at %s (%s), or correct the path", at.mount.At.Text, at.mount.At.Pos)
	}
	return "mount or copy the file there, or correct the path"
}

// reportModules reports the modules that a mount hides.
func (r *reading) reportModules() {
	for _, d := range r.config.Directives {
		if d.Name != "load_module" || len(d.Args) != 1 || r.nginx == nil {
			continue
		}
		name := d.Args[0]
		if !path.IsAbs(name) {
			name = path.Join(cmp.Or(r.launch.prefix.Text, r.nginx.prefix), name)
		}
		at := r.files.find(name, true)
		if mount, _ := r.hiderOf(at); mount != nil && at.node == nil && r.unseenAt(at) == nil {
			f := hiddenFinding(mount, name, d.Pos)
			f.Fix = "mount each file by itself, as with subPath, or give the module's path below /usr/lib/nginx/modules"
			r.findings = append(r.findings, f)
		}
	}
}

// reportHiddenServers reports a mount that hides the only servers that the config would have.
func (r *reading) reportHiddenServers() {
	for _, folder := range r.config.Globbed {
		mount, hidden := r.hiderOf(r.files.find("/"+folder, true))
		if mount == nil {
			continue
		}
		for _, name := range hidden.names() {
			if scopeOf(hidden.entries[name].Data) == syntax.ScopeHTTP {
				r.fault(RuleHidden, mount.At.Pos, "the mount at %s hides the image's %s and brings no server of its own, so nginx listens on nothing",
					mount.At.Text, path.Join("/", folder, name)).Fix = "mount each file by itself, as with subPath, or add a server to the volume"
				return
			}
		}
	}
}

// withoutTemplateSuffix gives a name without the ending that marks a template, if it has one.
func withoutTemplateSuffix(name string) string {
	if ext := path.Ext(name); among(ext, ".template .stream-template .templates .tmpl .tpl .in .envsubst") {
		return strings.TrimSuffix(name, ext)
	}
	return name
}
