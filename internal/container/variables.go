package container

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxVariableFindings bounds the findings about the variables of one file, each of which looks for a near miss.
const maxVariableFindings = 100

// reportVariables reports what became of the placeholders in each file of the config.
func (r *reading) reportVariables() {
	index := &variableIndex{config: r.config}
	for _, at := range r.sources {
		n := at.node
		uses := n.uses
		if !n.rendered && !n.stock && strings.Contains(n.Data, "$") {
			_, left, _ := substitute(n.Text, func(*use) bool { return false })
			uses = slices.Concat(uses, slices.DeleteFunc(left, n.standIns()))
		}
		r.reportSubstituted(uses)
		reported := map[string]bool{}
		for _, u := range uses {
			before := len(r.findings) + len(r.faults)
			if len(reported) < maxVariableFindings {
				r.reportUse(u, at, index, reported[u.name])
			}
			if len(r.findings)+len(r.faults) > before {
				reported[u.name] = true
			}
		}
	}
}

// reportUse reports one use. If its variable has been reported, it only notes that its line is explained.
func (r *reading) reportUse(u use, at place, index *variableIndex, again bool) {
	var f finding.Finding
	var stops bool
	switch {
	case u.left && (at.node.doubt != nil || !r.isWhole() && u.tool == noTool):
		return
	case u.operator:
		f, stops = r.operatorFinding(u, index)
	case u.left:
		f, stops = r.leftFinding(u, at, index)
	case isSensitive(u) && u.value.text != "":
		f = secretFinding(u, at.path, index.directiveOf(u))
	case u.value.doubt != nil && u.value.doubt.at == r.spec.UnseenEnv:
		f = r.unseenFinding(u)
	case u.value.text == "" && !isSubstituted(u):
		f, stops = r.blankFinding(u, index)
	}
	if f.Rule == "" {
		return
	}
	if stops || u.left || f.Rule == RuleUnset && u.value.doubt != nil {
		r.explained[u.at.WholeLine()] = stops || r.explained[u.at.WholeLine()]
	}
	if f.Rule == RuleUnrendered && f.Severity == finding.Warning {
		r.depend(&doubt{reason: "nothing in the repository fills in " + u.written, at: u.at, on: []string{u.name}}, true)
	}
	switch {
	case again && (!stops || finding.HasError(r.findings)):
	case stops:
		r.findings = append(r.findings, f)
	default:
		r.faults = append(r.faults, f)
	}
}

func (r *reading) operatorFinding(u use, index *variableIndex) (finding.Finding, bool) {
	if index.directiveOf(u) == nil {
		return finding.Finding{}, false
	}
	f := newError(RuleOperator, u.at, "%s is written with a default or another operator of the shell, which envsubst does not know: the text stays, and nginx cannot use it", u.name)
	f.Fix = fmt.Sprintf("write ${%s}, and give the default where the variable is set", u.name)
	return f, true
}

// leftFinding judges a placeholder that reaches nginx as it is.
func (r *reading) leftFinding(u use, at place, index *variableIndex) (f finding.Finding, stops bool) {
	braced, upper := strings.HasPrefix(u.written, "${"), u.name == strings.ToUpper(u.name)
	if u.tool == noTool {
		v, set := r.launch.vars[u.name]
		u.set, u.value, u.environment = set && v.exported, v.value, r.launch.vars
	}
	if !upper && (!braced || isBuiltIn(u.name) && takesVariables(u.directive)) || !upper && u.tool == noTool && !u.set {
		return f, false
	}
	d := index.directiveOf(u)
	if d == nil || index.defines(u.name) || strings.HasPrefix(d.Name, "perl") {
		return f, false
	}
	effect, stops := "nginx refuses it", true
	switch {
	case among(d.Name, "server_name location valid_referers") && u.name != "HOSTNAME", index.inTable[d] && strings.Contains(d.Name, u.written):
		effect, stops = "nginx takes it literally", false
	case isBuiltIn(u.name) && takesVariables(d.Name) && !braced, u.name == "HOSTNAME" && d.Name == "server_name":
		return f, false
	case isBuiltIn(u.name) && takesVariables(d.Name):
		effect, stops = fmt.Sprintf("nginx reads it as its own variable $%s", strings.ToLower(u.name)), false
	case takesVariables(d.Name):
		effect = "nginx exits on an unknown variable"
	}
	f = r.leftCause(u, at, effect)
	if !stops && isBuiltIn(u.name) && takesVariables(d.Name) && !u.set {
		f.Severity = finding.Warning
	}
	return f, stops && f.Severity == finding.Error
}

func (r *reading) leftCause(u use, at place, effect string) finding.Finding {
	var f finding.Finding
	switch {
	case u.tool == noTool:
		f = newError(RuleUnrendered, u.at, "nothing fills in %s, because %s is not a template: %s", u.written, at.path, effect)
		f.Fix = fmt.Sprintf("put the file in %s, with a name that ends in .conf.template, or pass it through envsubst", templateFolder)
		if !u.set { // A pipeline may fill it in before the file is deployed.
			f.Severity = finding.Warning
		}
	case u.expandedList:
		f = newError(RuleUnset, u.by, "the shell expands $%s in the list of envsubst, so %s stays at %s: %s", u.name, u.written, u.at, effect)
		f.Fix = "put the list in single quotes"
	case u.tool == listedEnvsubst:
		f = newError(RuleUnset, u.at, "%s is not among the variables that envsubst is told to fill at %s, so it stays: %s", u.written, u.by, effect)
		f.Fix = fmt.Sprintf("add ${%s} to that list", u.name)
	case u.set:
		f = newError(RuleUnset, u.at, "%s does not pass NGINX_ENVSUBST_FILTER, so it stays: %s", u.written, effect)
		f.Fix = "widen the filter, or rename the variable"
	default:
		f = newError(RuleUnset, u.at, "%s is not set in the container, so %s stays in the config: %s", u.name, u.written, effect)
		f.Fix = r.unsetFix(u)
	}
	return f
}

// unseenFinding judges a variable that only an unseen source can set. A near miss makes it likely that none does.
func (r *reading) unseenFinding(u use) finding.Finding {
	meant := nearMiss(u.name, u.environment, r.usedNames())
	if _, listed := u.environment[u.name]; listed || meant == "" || !isAlike(u.name, meant) {
		return finding.Finding{}
	}
	f := newError(RuleUnset, u.at, "nothing in the repository sets %s, but it sets %s, which the config does not use", u.name, meant)
	f.Severity, f.Fix = finding.Warning, r.unsetFix(u)
	return f
}

// blankFinding judges a placeholder that is replaced by nothing.
func (r *reading) blankFinding(u use, index *variableIndex) (finding.Finding, bool) {
	f := newError(RuleEmpty, u.at, "%s is empty (%s), so %s is replaced by nothing", u.name, u.value.pos, u.written)
	f.Fix = "give it a value"
	if !u.set {
		f = newError(RuleUnset, u.at, "%s is not set in the container, so %s replaces %s by nothing", u.name, u.tool, u.written)
		f.Fix = r.unsetFix(u)
	}
	if refusal, ok := r.refusalAt(u.at); ok {
		f.Message += ", and nginx refuses the line: " + refusal.Message
		return f, true
	}
	switch d := index.directiveOf(u); {
	case d == nil && u.set: // It stands for directives that may be left out.
		return finding.Finding{}, false
	case d != nil && (isCredential(u.name) || strings.HasSuffix(u.name, "_KEY")) && (d.Name == "if" || index.inTable[d] || strings.HasPrefix(d.Name, "secure_link")):
		f.Message += ", and the check of it passes for a request that brings none"
	default:
		f.Severity = finding.Warning
	}
	return f, false
}

// refusalAt gives the error of a line, if it has one that a variable can cause.
func (r *reading) refusalAt(at source.Pos) (finding.Finding, bool) {
	if r.refused == nil {
		r.refused = map[source.Pos]finding.Finding{}
		for _, f := range slices.Backward(slices.Concat(r.loading, r.errors())) {
			if f.Severity == finding.Error && isEcho(f.Rule) {
				r.refused[f.WholeLine()] = f
			}
		}
	}
	f, ok := r.refused[at.WholeLine()]
	return f, ok
}

func (t tool) String() string {
	if t == theShell {
		return "the shell"
	}
	return "envsubst"
}

// filled gives, by line, the placeholders that were replaced by a value that is known and no secret.
func (r *reading) filled() map[source.Pos][]use {
	lines := map[source.Pos][]use{}
	for _, at := range r.sources {
		for _, u := range at.node.uses {
			if v := u.value; !u.left && v.text != "" && v.pos.File != "" && v.unknown() == nil && !isSensitive(u) {
				lines[u.at.WholeLine()] = append(lines[u.at.WholeLine()], u)
			}
		}
	}
	return lines
}
