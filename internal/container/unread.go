package container

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// reportUnread reports the config that the container is given, and that nginx never reads.
func (r *reading) reportUnread() {
	if !r.isWhole() || r.mayHaveRead || finding.HasError(r.findings) || r.stoppedReading() {
		return
	}
	known, unknown := len(r.faults), r.hasUnknownInclude()
	read := map[string]bool{} // One volume may be mounted twice.
	for in := range r.made {
		read[in.File.Data] = true
	}
	own, some := r.servers()
	r.files.walk(r.files.find("/", true), func(at place) {
		n := at.node
		switch in := n.input; {
		case !n.isFile() || len(n.from) == 0 || slices.ContainsFunc(n.from, func(in *input) bool { return r.made[in] }):
		case in != nil && (in.opened || read[in.File.Data]):
		case in != nil && r.isTemplate(in):
			r.reportTemplate(in, own)
		case !unknown && (in != nil || n.rendered && r.isConfig(at.path)):
			r.reportFile(at, own)
		}
	})
	if !some && !unknown && !finding.HasError(r.faults[known:]) && !finding.HasError(r.loading) {
		r.reportHiddenServers()
	}
}

// stoppedReading reports whether a fault may have kept an include from being seen.
func (r *reading) stoppedReading() bool {
	return slices.ContainsFunc(r.loading, func(f finding.Finding) bool { return f.Severity == finding.Error && f.Rule != RuleAbsent })
}

func (r *reading) hasUnknownInclude() (found bool) {
	each(r.config.Directives, func(d *syntax.Directive) { found = found || d.Name == "include" })
	return found
}

// servers reports whether the config has a server that is not the image's, and whether it has any.
func (r *reading) servers() (own, some bool) {
	stock := map[source.Pos]bool{}
	for _, at := range r.sources {
		if at.node.stock {
			stock[at.node.Start.WholeLine()] = true
		}
	}
	each(r.config.Directives, func(d *syntax.Directive) {
		if d.Name == "server" && d.HasBlock {
			own, some = own || !stock[d.Pos.WholeLine()], true
		}
	})
	return own, some
}

func (r *reading) isTemplate(in *input) bool {
	named := withoutTemplateSuffix(in.Path) != in.Path || within(in.Path, cmp.Or(r.templates.folder, templateFolder))
	return named && in.scope() != syntax.ScopeUnknown
}

// reportTemplate reports a template that nothing renders, at the line that keeps it from that.
func (r *reading) reportTemplate(in *input, served bool) {
	run := r.templates
	folder, suffix := cmp.Or(run.folder, templateFolder), cmp.Or(run.suffix, templateSuffix)
	inPlace := within(in.Path, folder) && (strings.HasSuffix(in.Path, suffix) || strings.HasSuffix(in.Path, ".stream-template"))
	at, because, fix := in.pos(), "", ""
	switch {
	case r.nginx != official && r.nginx != unprivileged:
		because, fix = "only the official image and nginx-unprivileged render templates", "run envsubst in the container's command"
	case !within(in.Path, folder):
		at, because, fix = in.placement(), "the image looks for templates only in "+folder, "put it there"
	case !inPlace:
		at = in.naming()
		because, fix = "its name does not end in "+suffix, "name it "+strings.TrimSuffix(withoutTemplateSuffix(path.Base(in.Path)), ".conf")+".conf"+suffix
	case run.output != "":
		at, because, fix = r.outputDenied()
	case r.files.find(scriptFolder, true).mount != nil:
		at, because, fix = r.files.find(scriptFolder, true).mount.At.Pos, "the mount at "+scriptFolder+" hides the script that does it", "mount each script by itself, as with subPath"
	case r.spec.Entrypoint != nil:
		at, because = r.commandPos(), "this command replaces the image's entrypoint, which does it"
		fix = "give nginx's options as arguments and keep the entrypoint, or start " + officialEntrypoint + " nginx"
	case r.spec.Args != nil && !among(r.spec.Args[0].Text, "nginx nginx-debug"):
		at, because = r.commandPos(), fmt.Sprintf("the image's entrypoint does it only if the command is \"nginx\", and this is %q", r.spec.Args[0].Text)
		fix = "start nginx directly, or through " + officialEntrypoint
	default:
		at, because, fix = r.spec.Image.Pos, "this image has no script that does it", "use a release from 1.19 on, and keep its scripts"
	}
	if served && !inPlace && !r.isConfig(in.Path) {
		return
	}
	f := r.fault(RuleUnrendered, at, "the template %s is never rendered, because %s", in.Path, because)
	if f.Fix = fix; served && !inPlace && (isSpare(in.Path) || !within(in.Path, folder) || in.scope() != syntax.ScopeHTTP) ||
		!inPlace && path.Base(path.Dir(in.Path)) == "snippets" {
		f.Severity = finding.Warning
	}
	if at != in.pos() { // The templates that one line keeps from being rendered are one fault.
		r.faults = slices.CompactFunc(r.faults, func(a, b finding.Finding) bool { return a.Rule == b.Rule && a.Pos == b.Pos && a.Severity == b.Severity })
	}
}

func (r *reading) outputDenied() (at source.Pos, because, fix string) {
	run := r.templates
	if r.files.find(run.output, true).node == nil {
		return cmp.Or(run.denied.At, r.spec.Image.Pos), "the folder " + run.output + " does not exist", "mount a writable volume there"
	}
	return run.denied.At, run.output + " cannot be written: " + r.cause(run.denied), "mount a writable volume, such as an emptyDir, at " + run.output
}

// placement gives the line that says where an input goes.
func (in *input) placement() source.Pos {
	if in.Mount != nil {
		return in.Mount.At.Pos
	}
	return cmp.Or(in.step, in.pos())
}

// naming gives the line that gives an input its name: its own, unless it is mounted or copied under another.
func (in *input) naming() source.Pos {
	single := in.Mount == nil || path.Clean(in.Mount.At.Text) == in.Path
	if single && path.Base(in.Path) != path.Base(in.File.Start.File) {
		return in.placement()
	}
	return in.pos()
}

// reportFile reports a file of config that no include reads. served says that nginx has a server that is not the image's.
func (r *reading) reportFile(at place, served bool) {
	in := at.node.from[0]
	glob := r.globOf(path.Dir(at.path))
	scope := in.scope()
	hasServers := scope == syntax.ScopeMain || (scope == syntax.ScopeHTTP || scope == syntax.ScopeStream) && strings.Contains(in.File.Data, "listen")
	switch {
	case scope == syntax.ScopeUnknown, served && isSpare(at.path):
	case glob != "" && (hasServers || scope == syntax.ScopeHTTP || path.Ext(at.path) == "" && !strings.HasSuffix(at.path, "_params")):
		f := r.fault(RuleUnread, in.naming(), "nginx never reads %s, because its name does not match %q", at.path, glob)
		if f.Fix = "give it a name that does"; at.node.rendered {
			f.Fix = "put .conf in front of the template's suffix"
		}
		if !hasServers || served && strings.Contains(path.Base(at.path), ".conf") {
			f.Severity = finding.Warning
		}
	case !hasServers, served && (!r.isConfig(at.path) || path.Base(path.Dir(at.path)) == "sites-available"):
	case r.isConfig(at.path) || in.Mount != nil && (mentionsNginx(at.path) || len(in.Mount.Files) == 1) || in.Mount == nil && within(at.path, "/etc"):
		line := in.placement()
		if output := r.launch.vars["NGINX_ENVSUBST_OUTPUT_DIR"]; at.node.rendered && output.text != "" {
			line = output.pos
		}
		f := r.fault(RuleUnread, line, "nginx never reads %s: %s", at.path, r.whatIsRead(scope))
		if f.Fix = "put the file where nginx reads it"; served {
			f.Severity = finding.Warning
		}
	}
}

// globOf gives the first glob that searches a folder, or "".
func (r *reading) globOf(folder string) string {
	for _, include := range r.config.Includes {
		if name := r.absolute(include.Path); strings.ContainsAny(path.Base(name), "*?[") && r.files.find(path.Dir(name), true).path == folder {
			return include.Path
		}
	}
	return ""
}

func (r *reading) whatIsRead(scope syntax.Scope) string {
	main, _ := r.mainFile()
	if scope == syntax.ScopeMain {
		return "its main file is " + main
	}
	for _, include := range r.config.Includes {
		if include.In == "http" && strings.Contains(include.Path, "*") {
			return fmt.Sprintf("%s includes %q, but not this file", main, include.Path)
		}
	}
	return "nothing in " + main + " includes it"
}

// isSpare reports whether a name says that its file is not meant to be read.
func isSpare(name string) bool {
	return strings.HasSuffix(name, "~") || strings.HasPrefix(path.Base(name), ".") ||
		among(path.Ext(name), ".bak .backup .old .orig .save .disabled .off .example .sample .dist .default .md .txt")
}
