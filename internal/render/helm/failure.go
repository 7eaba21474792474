package helm

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/helm/trace"
	"github.com/ngxproof/ngxproof/internal/render/helm/values"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A failure says why there are no objects. One with no rule is nobody's fault, and makes no finding.
type failure struct{ finding.Finding }

func (f *failure) Error() string { return f.Message }

func fault(rule string, at source.Pos, format string, args ...any) *failure {
	return &failure{finding.Finding{Rule: rule, Severity: finding.Error, Pos: at, Message: fmt.Sprintf(format, args...)}}
}

func undecided(at source.Pos, format string, args ...any) *failure {
	return fault("", at, format, args...)
}

// unless makes a fault a warning if there is an excuse for it.
func (f *failure) unless(excused bool) *failure {
	if excused {
		f.Severity = finding.Warning
	}
	return f
}

// yamlFailure explains why Helm refuses a YAML file, by our own reading of it where that fails too.
func yamlFailure(at source.Pos, data []byte, findings []finding.Finding, err error) *failure {
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Rule == kube.RuleYAML }); i >= 0 {
		return &failure{findings[i]}
	}
	if bytes.IndexByte(data, 0) >= 0 || strings.Contains(err.Error(), "UTF-16") {
		return fault(kube.RuleYAML, at, "Helm cannot read UTF-16: save the file as UTF-8")
	}
	if before, _, found := bytes.Cut(data, []byte(":\u00a0")); found {
		at.Line = 1 + bytes.Count(before, []byte("\n"))
		return fault(kube.RuleYAML, at, "this line has a no-break space (U+00A0) where YAML needs a space")
	}
	return fault(job.RuleFailed, at, "Helm cannot read this file: %v", err)
}

// loadFailure places an error of Helm's loader, which names a file or a field of Chart.yaml in its text.
func loadFailure(h *home, findings []finding.Finding, err error) *failure {
	at := h.at
	if match := regexp.MustCompile(`(?:chart\.metadata|Metadata)\.(\w+)|(depend)enc|(maintainer)`).FindStringSubmatch(err.Error()); match != nil {
		at = h.field(strings.NewReplacer("depend", "dependencies", "maintainer", "maintainers").Replace(match[2]+match[3]) + match[1])
	} else if match := regexp.MustCompile(`^cannot load (\S+):`).FindStringSubmatch(err.Error()); match != nil && h.manifest != nil {
		at.File = path.Join(h.dir, match[1])
	}
	return yamlFailure(at, nil, findings, err)
}

// mergeFailure places the one error of merging values: those of a subchart are not a map.
func (r *run) mergeFailure(err error) *failure {
	name, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "type mismatch on "), ":") // The rest is the value.
	at := r.home(r.chart).at
	for _, l := range append([]*values.Layer{r.home(r.chart).defaults}, r.layers...) {
		if l != nil {
			for _, document := range l.Documents {
				at = cmp.Or(document.Field(name).At(), at)
			}
		}
	}
	return fault(job.RuleFailed, at, "%q holds the values of a subchart, so it must be a map", name)
}

// templateFailure explains an error of Helm's engine. Running is the action at which the traced render ended.
func (e *execution) templateFailure(err error, running trace.Place) *failure {
	text, at := err.Error(), running.At
	parsing := strings.HasPrefix(text, "parse error")
	if match := regexp.MustCompile(`([^\s(:]+):(\d+)`).FindStringSubmatch(text); match != nil && (parsing || at.File == "") && e.templates[match[1]] != nil {
		line, _ := strconv.Atoi(match[2]) // Too many digits give the last line.
		at = e.templates[match[1]].Text.Locate(line, 0)
	}
	at = cmp.Or(at, e.home(e.chart).at)
	_, why, _ := strings.Cut(text, "): ")
	switch {
	case parsing:
		return fault(job.RuleFailed, at, "the template does not parse: %s", why)
	case len(e.missing) > 0:
		return e.incomplete()
	case strings.HasPrefix(text, "execution error at"): // That is how Helm words required and fail.
		f := fault(RuleRequired, at, "the chart refuses these values: %s", e.scrub(why))
		f.Fix = "give it the value that it asks for"
		return f.unless(e.spec.Guessed)
	}
	why = e.scrub(lastCause(text))
	if field, name := e.reshaped(running.Code); field != nil {
		return fault(job.RuleFailed, field.Pos, "%s has another shape than in values.yaml, and the template fails at %s: %s", name, at, why)
	}
	f := fault(job.RuleFailed, at, "the template fails: %s", why)
	lacking := regexp.MustCompile(`nil pointer|of (untyped )?nil|invalid value; expected|got interface \{\}`).MatchString(text)
	return f.unless(e.spec.Guessed && lacking && e.expectsMore(text))
}

// reshaped finds a value that some code names, and that a values file gives another shape than its default
// has: text for a list, say, or null for a map.
func (e *execution) reshaped(code string) (field *kube.Node, name string) {
	var visit func(given, normal *kube.Node, path string)
	visit = func(given, normal *kube.Node, path string) {
		for _, child := range given.Fields() {
			usual, below := normal.Get(child.Key), path+"."+child.Key
			if usual != nil && usual.Type != child.Type && (usual.Type >= kube.List || child.Type >= kube.List) && strings.Contains(code, ".Values"+below) {
				field, name = child, below[1:]
			}
			visit(child, usual, below)
		}
	}
	if defaults := e.parts[0].defaults; defaults != nil && len(defaults.Documents) > 0 {
		for _, l := range e.layers {
			for _, document := range l.Documents {
				if l.Kind == values.Override {
					visit(document, defaults.Documents[0], "")
				}
			}
		}
	}
	return field, name
}

// incomplete is the failure of a chart that needs a dependency which is missing.
func (r *run) incomplete() *failure {
	return undecided(r.result.Gaps[0].Pos, "%s", r.result.Gaps[0].Reason)
}

// expectsMore reports whether the chart is made to be given more than these values: by a parent, by its
// user, or by one of its other values files.
func (e *execution) expectsMore(text string) bool {
	return strings.Contains(text, ".Values.global") ||
		len(e.spec.Values) == 0 && (e.home(e.chart).defaults == nil || len(ValuesFiles(e.repo, e.spec.Dir)) > 0)
}

// lastCause gives the innermost action and error of a chain of includes, without the text given to tpl.
func lastCause(text string) string {
	text = regexp.MustCompile(`(execution for|parse template) "(?:[^"\\]|\\.)*"`).ReplaceAllString(text, "$1")
	if i := strings.LastIndex(text, " at <"); i >= 0 {
		text = text[i+len(" at "):]
	}
	return text
}

// shortestSecret is the length below which a value is too common a word to hide.
const shortestSecret = 4

// scrub puts a message on one line, and hides the values in it that may be secrets.
func (e *execution) scrub(message string) string {
	e.values.Walk(func(v *values.Value) {
		if text, ok := v.Data.(string); ok && len(text) >= shortestSecret && strings.Contains(message, text) && v.Sensitive() {
			if word, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(text) + `($|\W)`); err == nil {
				message = word.ReplaceAllString(message, "${1}"+hidden+"$2")
			}
		}
	})
	return strings.Join(strings.Fields(message), " ")
}

// hidden stands for a value that may be a secret.
const hidden = "(hidden)"
