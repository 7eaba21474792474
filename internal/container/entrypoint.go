package container

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

const (
	scriptFolder   = "/docker-entrypoint.d"
	templateFolder = "/etc/nginx/templates"
	templateSuffix = ".template"
)

// A templateRun is what the official entrypoint did about templates.
type templateRun struct {
	// ran says that it looked for them, in folder and by suffix.
	ran            bool
	folder, suffix string
	// output is the folder that it could not write to, or empty, and denied says why.
	output string
	denied Fact
}

// imageScript follows one of the scripts that come with an image.
func (c *call) imageScript(name string) status {
	switch name {
	case officialEntrypoint:
		if len(c.args) > 1 && among(c.args[1].text, "nginx nginx-debug") && c.startScripts() == failed {
			return failed
		}
		return c.next(c.args[1:])
	case scriptFolder + "/10-listen-on-ipv6-by-default.sh":
		c.listenOnIPv6()
	case scriptFolder + "/15-local-resolvers.envsh":
		c.localResolvers()
	case scriptFolder + "/20-envsubst-on-templates.sh":
		return c.renderTemplates()
	case bitnamiScripts + "/entrypoint.sh":
		if len(c.args) > 1 && c.args[1].text == bitnamiScripts+"/run.sh" {
			c.bitnamiSetup()
		}
		return c.next(c.args[1:])
	case bitnamiScripts + "/setup.sh":
		c.bitnamiSetup()
	case bitnamiScripts + "/run.sh":
		c.start(&launch{globals: textAt("daemon off;", c.m.spec.Image.Pos)})
	}
	return succeeded
}

// startScripts follows the scripts of /docker-entrypoint.d, in the order of "sort -V".
func (c *call) startScripts() status {
	folder := c.m.files.find(scriptFolder, true)
	sh := c.child(officialEntrypoint, nil)
	if c.m.predates(catalog.V(1, 18, 0)) {
		return succeeded // The image had no entrypoint yet.
	}
	if n := folder.node; n != nil && n.open != nil && n.open != c.m.custom {
		sh.unseen = cmp.Or(sh.unseen, n.open)
		c.m.lose(unfollowed(n.open.at, "the repository does not show all the scripts in %s", scriptFolder))
	}
	for _, at := range c.m.filesBelow(folder) {
		script, result := sh.call([]value{{text: at.path, pos: c.pos}}, c.pos, streams{}), succeeded
		if len(at.node.from) > 0 {
			script.pos = at.node.from[0].pos()
		}
		switch ext := path.Ext(at.path); {
		case ext != ".sh" && ext != ".envsh":
			c.ignored(at, "its name does not end in .sh or .envsh", "rename it")
		case at.node.noExec:
			c.ignored(at, "it is not executable", "give the file the mode 0755, as with defaultMode on its volume")
		case ext == ".envsh":
			result = script.runFile(sh, script.args[0], at)
		default:
			result = script.run()
		}
		if result == failed && len(c.m.failures) > 0 {
			return failed
		}
	}
	return succeeded
}

// predates reports whether the image is known to be older than a release.
func (m *machine) predates(release catalog.Version) bool {
	v := m.ref.release()
	return m.base != nil && v != catalog.Version{} && !v.AtLeast(release)
}

func (c *call) ignored(at place, because, fix string) {
	if in := at.node.input; in != nil && (at.node.noExec && path.Ext(at.path) != "" || strings.HasPrefix(in.File.Data, "#!")) {
		f := c.m.fault(RuleIgnoredScript, in.pos(), "the image's entrypoint does not run %s, because %s", at.path, because)
		f.Severity, f.Fix = finding.Warning, fix
	}
}

// filesBelow gives the files in a folder and those below it, with numbers in their names in order.
func (m *machine) filesBelow(folder place) []place {
	var files []place
	m.files.walk(folder, func(at place) {
		if at.node = m.files.find(at.path, true).node; at.node.isFile() {
			files = append(files, at)
		}
	})
	number := func(at place) int {
		name := path.Base(at.path)
		n, err := strconv.Atoi(name[:len(name)-len(strings.TrimLeft(name, "0123456789"))])
		if err != nil {
			return 1 << 30
		}
		return n
	}
	slices.SortStableFunc(files, func(a, b place) int { return cmp.Compare(number(a), number(b)) })
	return files
}

// listenOnIPv6 is what the official image does to its own default.conf. nginx-unprivileged changes that
// file in its build, so its checksum differs and it stays as it is.
func (c *call) listenOnIPv6() {
	const listen = "listen       80;"
	at := c.m.files.find("/etc/nginx/conf.d/default.conf", true)
	if n := at.node; n.isFile() && n.isUntouched() && c.m.writable(at).Answer == Yes {
		n.Data = strings.Replace(n.Data, listen, listen+"\n    listen  [::]:80;", 1)
	}
}

func (c *call) localResolvers() {
	const name = "NGINX_LOCAL_RESOLVERS"
	if on, _ := c.exported("NGINX_ENTRYPOINT_LOCAL_RESOLVERS", false); on.text != "" && !c.m.predates(catalog.V(1, 24, 0)) {
		at := cmp.Or(on.pos, c.pos)
		c.set(name, variable{valueOf(Variable{Name: name, Word: Word{Pos: at}, Unknown: true}, nil), true})
	}
}

// setting gives a variable that steers a script of the image. One that only an unseen source could set takes
// its default.
func (c *call) setting(name, otherwise string) string {
	v, ok := c.vars[name]
	if why := v.unknown(); why != nil && why != c.unseen {
		c.m.lose(unfollowed(v.pos, "the value of %s is only known at run time", name))
	}
	if !ok || !v.exported || v.text == "" || v.unknown() != nil {
		return otherwise
	}
	return v.text
}

// renderTemplates follows the script that passes templates through envsubst, with the variables that are set.
func (c *call) renderTemplates() status {
	m := c.m
	m.templates = templateRun{ran: true, folder: c.setting("NGINX_ENVSUBST_TEMPLATE_DIR", templateFolder), suffix: c.setting("NGINX_ENVSUBST_TEMPLATE_SUFFIX", templateSuffix)}
	folder, _ := c.find(value{text: m.templates.folder}, true)
	if !folder.node.isFolder() {
		return succeeded
	}
	m.templates.folder = folder.path
	if result := c.renderInto(c.setting("NGINX_ENVSUBST_OUTPUT_DIR", "/etc/nginx/conf.d"), folder, m.templates.suffix); result != succeeded {
		return result
	}
	suffix := c.setting("NGINX_ENVSUBST_STREAM_TEMPLATE_SUFFIX", ".stream-template")
	if !slices.ContainsFunc(m.filesBelow(folder), func(at place) bool { return strings.HasSuffix(at.path, suffix) }) {
		return succeeded
	}
	output := c.setting("NGINX_ENVSUBST_STREAM_OUTPUT_DIR", "/etc/nginx/stream-conf.d")
	if c.mkdir(value{text: output}) == failed {
		return failed
	}
	main := m.files.find(officialMain, true)
	if n := main.node; n.isFile() && !strings.Contains(strings.Join(strings.Fields(n.Data), ""), "stream{") {
		if denied := m.writable(main); denied.Answer == No {
			m.templates.output, m.templates.denied = officialMain, denied
			return succeeded
		}
		c.store(main, n.then(content{Text: textAt(fmt.Sprintf("\nstream {\n  include %s/*.conf;\n}\n", output), m.spec.Image.Pos)}))
	}
	return c.renderInto(output, folder, suffix)
}

func (c *call) renderInto(output string, folder place, suffix string) status {
	m := c.m
	to, _ := c.find(value{text: output}, true)
	denied := m.writable(to)
	if to.node == nil && m.unseenAt(to) == nil {
		denied = Fact{Answer: No, At: cmp.Or(c.vars["NGINX_ENVSUBST_OUTPUT_DIR"].pos, denied.At), Mount: denied.Mount}
	}
	if denied.Answer == No {
		m.templates.output, m.templates.denied = to.path, denied
		return presumed
	}
	if open := folder.node.open; open != nil && open != m.custom {
		m.putUnknown(to.path, open)
	}
	fill := c.definedVariables()
	for _, at := range m.filesBelow(folder) {
		name, isTemplate := strings.CutSuffix(strings.TrimPrefix(at.path, folder.path), suffix)
		if !isTemplate {
			continue
		}
		template, _ := c.read(value{text: at.path}, c.pos)
		target, pos := value{text: to.path + name}, c.pos
		if mount := m.files.find(target.text, true).mount; mount != nil {
			pos = mount.At.Pos
		}
		m.files.makeFolder(path.Dir(target.text))
		if c.write(target, c.render(template, fill), pos) == failed {
			return failed
		}
	}
	return succeeded
}

// definedVariables fills the variables that are set, and whose names pass the filter.
func (c *call) definedVariables() filler {
	filter, err := regexp.Compile(c.setting("NGINX_ENVSUBST_FILTER", ""))
	return func(u *use) bool {
		u.tool = entrypoint
		c.meet(u)
		if err != nil && u.set {
			u.value = value{text: standIn(u.name), doubt: unfollowed(c.vars["NGINX_ENVSUBST_FILTER"].pos, "NGINX_ENVSUBST_FILTER is not followed")}
		}
		return u.set && (err != nil || filter.MatchString(u.name))
	}
}

// runCustomImage follows an image that is not known, and whose entrypoint is kept.
func (sh *shell) runCustomImage(args []value) {
	m := sh.m
	c := sh.call(args, m.spec.Image.Pos, streams{})
	switch {
	case len(args) > 0 && !strings.HasPrefix(args[0].text, "-"):
		c.customEntrypoint(args)
	case len(args) == 0 && !m.isInit:
		c.customEntrypoint([]value{{text: "nginx", pos: c.pos}})
		m.guessLaunch()
	case len(args) > 0 && among(args[0].text, "-c -g -p -e") && !m.isInit:
		c.next(append([]value{{text: "nginx", pos: args[0].pos}}, args...))
		m.guessLaunch()
	case m.isInit:
		m.lose(unfollowed(c.pos, "what the image %q writes to its volumes is not known", m.spec.Image.Text))
	}
}

// customEntrypoint follows the entrypoint of an unknown image. If that is given the official one's templates
// or scripts, it is taken to be built on that.
func (c *call) customEntrypoint(args []value) status {
	if len(args) > 0 && among(args[0].text, "nginx nginx-debug") {
		if c.m.files.find(templateFolder, true).node != nil || c.m.files.find(scriptFolder, true).node != nil || c.vars["NGINX_ENVSUBST_TEMPLATE_DIR"].text != "" {
			for _, e := range archives()["entrypoint"] {
				if e.builtin && within(e.path, scriptFolder) && c.m.files.find(e.path, true).mount == nil {
					c.m.unpackEntry(e, c.pos, c.m.custom)
				}
			}
			c.startScripts()
		}
	}
	return c.next(args)
}
