package container

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A value is a word of a command, or what a variable holds. Where it is not known, its text has a placeholder.
type value struct {
	text string
	pos  source.Pos
	// lines, if it has the same text, says where each line comes from.
	lines source.Text
	// doubt says why it is not known, and secret that it belongs in no output.
	doubt  *doubt
	secret bool
	// uses are the variables that it was made from.
	uses []use
}

// A variable is one of a shell.
type variable struct {
	value
	exported bool
}

// A tool is what replaces variables in a text.
type tool int

const (
	noTool tool = iota
	entrypoint
	bareEnvsubst
	listedEnvsubst
	theShell
)

// A use is one placeholder that a tool has met, and what it did there.
type use struct {
	name, written string
	// at is where the placeholder is, and by where the tool is run.
	at, by source.Pos
	tool   tool
	// directive is the one that it stands in, if its line shows that.
	directive string
	// set says that there is such a variable, and left that the placeholder stayed as it was.
	set, left bool
	value     value
	// operator is as for a placeholder.
	operator bool
	// expandedList says that the list of envsubst was to name it, but that the shell put in its value.
	expandedList bool
	// defaulted says that a default stands in the text, and not a placeholder for the unknown value.
	defaulted bool
	// environment holds the variables of the shell, among which may be the one that was meant.
	environment map[string]variable
}

// unknown says why a value is not known, or gives nil.
func (v value) unknown() *doubt {
	if i := slices.IndexFunc(v.uses, func(u use) bool { return u.value.doubt != nil }); v.doubt == nil && i >= 0 {
		return v.uses[i].value.doubt
	}
	return v.doubt
}

// inherited gives the unknown and secret variables that a value was made from, as used at another place.
func (v value) inherited(at source.Pos) []use {
	var uses []use
	for _, u := range v.uses {
		if (u.value.doubt != nil || u.value.secret) && !slices.ContainsFunc(uses, func(other use) bool { return other.name == u.name }) {
			u.at, u.value.uses = at, nil
			uses = append(uses, u)
		}
	}
	return uses
}

// standIn gives the text of a variable whose value is unknown. Later stages know it for a placeholder, since
// it is in capitals and is none of nginx's variables, whose names have no case.
func standIn(name string) string {
	if !arg.IsPlaceholder(name) || strings.HasPrefix(name, "HTTP_") {
		name = "ENV_" + strings.ToUpper(name)
	}
	return "${" + name + "}"
}

// valueOf gives the value of a variable of a Spec. If the container gets unseen variables too, an empty one
// only marks what is to be set then.
func valueOf(v Variable, unseen *doubt) value {
	out := value{text: v.Text, pos: v.Pos, secret: v.Secret}
	switch {
	case v.Unknown:
		out.text = standIn(v.Name)
		out.doubt = &doubt{reason: fmt.Sprintf("the value of %s is only known at run time", v.Name), at: v.Pos, on: []string{v.Name, v.Text}}
	case v.Text == "" && unseen != nil && !unseen.unread:
		out.text, out.doubt = standIn(v.Name), unseen
	}
	return out
}

// lookUp gives a variable of the shell.
func (sh *shell) lookUp(name string) (value, bool) {
	if v, ok := sh.vars[name]; ok {
		return v.value, true
	}
	return sh.unlisted(name, isNginxVariable(name) && isBuiltIn(name))
}

// exported gives a variable as a program sees it. forNginx is as for unlisted.
func (sh *shell) exported(name string, forNginx bool) (value, bool) {
	v, ok := sh.vars[name]
	switch {
	case ok && v.exported:
		return v.value, true
	case ok && sh.unseen == nil:
		return value{}, false
	}
	return sh.unlisted(name, forNginx)
}

// unlisted gives a variable that nothing in sight sets, but that the runtime or an unseen source may. No such
// source is taken to set one that is meant for nginx.
func (sh *shell) unlisted(name string, forNginx bool) (value, bool) {
	switch {
	case isSetByRuntime(name):
		why := &doubt{reason: fmt.Sprintf("the value of %s is only known at run time", name), at: sh.m.spec.Image.Pos, on: []string{name}}
		return value{text: standIn(name), doubt: why}, true
	case sh.unseen != nil && !forNginx:
		return value{text: standIn(name), doubt: sh.unseen}, true
	}
	return value{}, false
}

// meet completes the use of a placeholder with the variable that envsubst finds for it.
func (sh *shell) meet(u *use) {
	u.value, u.set = sh.exported(u.name, sh.unseen != nil && u.tool != listedEnvsubst && sh.m.isForNginx(u))
}

// isForNginx reports whether a placeholder is one of nginx's variables. One in braces is only if nginx has it,
// or some file names it as a definition would.
func (m *machine) isForNginx(u *use) bool {
	if !isNginxVariable(u.name) {
		return false
	}
	if !strings.HasPrefix(u.written, "${") || isBuiltIn(u.name) {
		return true
	}
	return slices.ContainsFunc(m.inputs, func(in *input) bool {
		m.work += 1 + len(in.File.Data)/bytesPerStep/bytesPerStep
		return m.work > maxWork || strings.Contains(in.File.Data, "$"+u.name) || strings.Contains(in.File.Data, "<"+u.name+">")
	})
}

// isSetByRuntime reports whether a variable is one of those that the image, the shell or the kubelet sets.
func isSetByRuntime(name string) bool {
	return among(name, "HOSTNAME HOME PATH NGINX_VERSION NJS_VERSION RANDOM UID EUID") || strings.HasPrefix(name, "KUBERNETES_") ||
		strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name, "_SERVICE_PORT") || strings.Contains(name, "_PORT_") && strings.Contains(name, "_TCP")
}

// isNginxVariable reports whether a name is written as those of nginx are, and those of the environment are not.
func isNginxVariable(name string) bool { return name == strings.ToLower(name) }

func isBuiltIn(name string) bool {
	_, inHTTP := catalog.LookupVariable(name)
	_, inStream := catalog.LookupStreamVariable(name)
	return inHTTP || inStream
}
