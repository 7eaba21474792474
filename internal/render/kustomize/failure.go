package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxMessage cuts a message of Kustomize's, which may go on to print whole objects.
const maxMessage = 240

// A refusal is an error that knows its place, and is worded for the user.
type refusal struct {
	finding.Finding
	// fatal says that Kustomize need not, or must not, be tried.
	fatal bool
	// certain says that it holds whatever objects the build goes without.
	certain bool
}

func (r *refusal) Error() string { return r.Message }

func refuse(at source.Pos, fix, format string, args ...any) *refusal {
	return &refusal{Finding: finding.Finding{
		Rule: job.RuleFailed, Severity: finding.Error, Pos: at, Fix: fix, Message: "Kustomize refuses this: " + fmt.Sprintf(format, args...),
	}}
}

func (r *refusal) stop() *refusal {
	r.fatal, r.certain = true, true
	return r
}

func (r *refusal) sure() *refusal {
	r.certain = true
	return r
}

// A fault is a step of the replay that failed.
type fault struct {
	refusal
	// cause is the text of Kustomize's own error, if it is that.
	cause string
	// excused says that it may follow from an input that the build goes without.
	excused bool
}

func (f fault) isFatal() bool { return f.fatal }

// try runs a step of the replay, and reports whether it worked.
func (b *build) try(at source.Pos, step func() error) bool {
	err := safely(step)
	if err != nil {
		b.note(at, err)
	}
	return err == nil
}

func (b *build) note(at source.Pos, err error) {
	if r, ok := errors.AsType[*refusal](err); ok {
		b.faults = append(b.faults, fault{refusal: *r, excused: b.partial && !r.certain})
	} else {
		cancelled := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
		r := refuse(at, "", "%s", b.tidy(err))
		if r.fatal = cancelled; strings.HasPrefix(err.Error(), "unable to parse SM or JSON patch") {
			r.Fix = "give a strategic merge a kind and a metadata.name; a list of operations that starts with [ must be JSON"
		}
		b.faults = append(b.faults, fault{refusal: *r, cause: err.Error(), excused: b.partial || cancelled})
	}
}

// insist makes the faults since some number of them fatal.
func (b *build) insist(since int) {
	for i := since; i < len(b.faults); i++ {
		b.faults[i].fatal = true
	}
}

// fail makes the result of a build that has no objects. err is Kustomize's, if it was tried.
func (b *build) fail(root *layer, err error) {
	f := b.blame(root, err)
	b.result.Failed = &finding.Unknown{Reason: f.Message, Pos: f.Pos}
	switch {
	case f.excused && len(b.result.Gaps) > 0:
		gap := b.result.Gaps[0]
		b.result.Failed = &finding.Unknown{Reason: fmt.Sprintf("%s, and %s needs it", gap.Reason, f.Pos), Pos: gap.Pos}
	case f.excused:
		b.result.Fleeting = true
	case f.Rule != "": // A chart has reported its own.
		b.result.Findings = slices.DeleteFunc(b.result.Findings, func(other finding.Finding) bool { return other.Pos == f.Pos && other.Rule == f.Rule })
		b.result.Findings = append(b.result.Findings, f.Finding)
	}
}

// blame picks the fault that Kustomize has failed on.
func (b *build) blame(root *layer, err error) fault {
	if err == nil {
		i := slices.IndexFunc(b.faults, func(f fault) bool { return f.fatal && !f.excused })
		return b.faults[max(i, 0)]
	}
	message := err.Error()
	if key := quoted(message, "mapping key "); key != "" {
		for _, f := range b.result.Findings {
			if f.Rule == kube.RuleDuplicateKey && strings.Contains(f.Message, fmt.Sprintf("%q", key)) {
				f.Severity = finding.Error
				return fault{refusal: refusal{Finding: f}}
			}
		}
	}
	if i := slices.IndexFunc(b.faults, func(f fault) bool { return f.cause == "" || strings.Contains(message, f.cause) }); i >= 0 {
		return b.faults[i]
	} else if len(b.faults) > 0 {
		return b.faults[0]
	}
	return fault{refusal: *refuse(cmp.Or(b.placeNamedIn(message), root.written.Pos), "", "%s", b.tidy(err)), excused: b.partial}
}

// placeNamedIn gives the var or the field that an error of Kustomize's last steps is about, if it names one.
func (b *build) placeNamedIn(message string) (at source.Pos) {
	for _, v := range b.vars {
		if name := v.Get("name").String(); strings.Contains(message, "{"+name+" ") || strings.Contains(message, "var '"+name+"'") {
			return v.Pos
		}
	}
	_, rest, _ := strings.Cut(message, "name reference in '")
	path, rest, _ := strings.Cut(rest, "' field of '")
	for res, r := range b.records {
		if !res.IsNilOrEmpty() && strings.HasPrefix(rest, res.CurId().String()+"'") {
			if found := r.tree.Nearest(strings.Split(path, "/")...); at.Line == 0 || found.Compare(at) < 0 {
				at = found
			}
		}
	}
	return at
}

// quoted gives the word in double quotes that follows a prefix in a message.
func quoted(message, prefix string) string {
	_, rest, _ := strings.Cut(message, prefix+`"`)
	word, _, _ := strings.Cut(rest, `"`)
	return word
}

var (
	// wrapping matches the chain of kustomizations before the cause.
	wrapping = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^.*(?:recursed \w+ (?:of|from) path '[^']*': |accumulateDirectory: ")`)
	})
	// dump matches where a message goes on to print a patch, an object or a value.
	dump = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?s)(?:\n|:? (?:from )?\\[patch: | in object | for value | with config: |:? (?:\\[|map\\[|&)?\\{|: \\[|: decoding |!!\\w+ `|, node contents:).*")
	})
	servedPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[ '"])/\d+/(?:[^ '"]*/)?`) })
)

// tidy gives the cause in an error of Kustomize's, without our paths or the user's values.
func (b *build) tidy(err error) string {
	message := wrapping().ReplaceAllString(err.Error(), "")
	message = strings.ReplaceAll(message, "errors:\n ", "errors:")
	for _, v := range b.vars { // Kustomize prints a var as a struct.
		if _, rest, ok := strings.Cut(message, "'{"+v.Get("name").String()+" "); ok {
			_, rest, _ = strings.Cut(rest, "}' ")
			return fmt.Sprintf("the var %q: %s", v.Get("name").String(), rest)
		}
	}
	message = servedPath().ReplaceAllString(dump().ReplaceAllString(message, ""), "$1")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(message, ": "), ": node contents"), " in")
}

// unreadable explains a file or folder that a kustomization names in vain.
func (l *layer) unreadable(written string, at source.Pos, err error) *refusal {
	if !errors.Is(err, fs.ErrNotExist) {
		return refuse(at, "", "%q cannot be read: %v", written, err).sure()
	}
	entries, _ := fs.ReadDir(l.repo, l.resolve(path.Dir(written))) // Without them there is no suggestion.
	var names []string
	for _, e := range entries {
		names = append(names, path.Join(path.Dir(written), e.Name()))
	}
	return refuse(at, suggest(path.Clean(written), names, "add it, or remove the entry"), "%q does not exist", written).sure()
}

// malformed explains a kustomization or a replacement that does not fit its type.
func malformed(written *kube.Node, err error) *refusal {
	if key := quoted(err.Error(), "unknown field "); key != "" {
		at := cmp.Or(findUnknown(written, key, func(value any) any { return value }), written).Pos
		return refuse(at, suggest(key, commonFields, "check its spelling and its indent"), "there is no field %q here", key).sure()
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(wrong.Value, " ")
		// The names of embedded structs start with a capital.
		path := slices.DeleteFunc(strings.Split(wrong.Field, "."), func(key string) bool { return key == "" || unicode.IsUpper(rune(key[0])) })
		at := cmp.Or(findMistyped(written, path, kind), written).Pos
		fix := "check its indent and its dashes"
		if kind == "number" || kind == "bool" {
			fix = "put the value in quotes"
		}
		return refuse(at, fix, "%s cannot be of the type %s", cmp.Or(strings.Join(path, "."), "the file"), kind).sure()
	}
	return refuse(written.Pos, "", "%s", dump().ReplaceAllString(err.Error(), "")).sure()
}

var commonFields = strings.Fields(`resources components namespace namePrefix nameSuffix labels commonLabels commonAnnotations patches
	patchesStrategicMerge patchesJson6902 images replicas replacements configMapGenerator secretGenerator generatorOptions helmCharts
	transformers generators configurations target path patch name newName newTag digest count files envs literals behavior options
	disableNameSuffixHash pairs includeSelectors includeTemplates labelSelector annotationSelector valuesFile valuesInline releaseName`)

// findUnknown gives the field with a key that a kustomization cannot have in its place. The decoder does
// not say where that is, so it is shown each such field alone. wrap puts a value where n is.
func findUnknown(n *kube.Node, key string, wrap func(any) any) *kube.Node {
	for _, child := range n.Children {
		inner := func(value any) any {
			if n.Is(kube.List) {
				return wrap([]any{value})
			}
			return wrap(map[string]any{child.Key: value})
		}
		if child.Key == key && new(types.Kustomization).Unmarshal(asYAML(inner(nil))) != nil {
			return child
		} else if found := findUnknown(child, key, inner); found != nil {
			return found
		}
	}
	return nil
}

// findMistyped gives the first node of a JSON type at a path. The decoder's path leaves out the indexes of
// lists and the keys of maps.
func findMistyped(n *kube.Node, path []string, kind string) *kube.Node {
	if len(path) > 0 && !n.Is(kube.List) {
		return findMistyped(field(n, path[0]), path[1:], kind)
	}
	kinds := map[kube.Type]string{kube.Bool: "bool", kube.Int: "number", kube.Float: "number", kube.String: "string", kube.List: "array", kube.Map: "object"}
	if len(path) == 0 && kinds[n.Type] == kind {
		return n
	}
	for _, child := range n.Children {
		if found := findMistyped(child, path, kind); found != nil {
			return found
		}
	}
	return nil
}
