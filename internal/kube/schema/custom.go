package schema

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	utilfield "k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// customRules validates the objects of a custom kind in the steps that the server takes on a create.
type customRules struct {
	schema *structural.Structural
	// ownsStatus says that the server drops the status that an object comes with.
	ownsStatus bool
	openAPI    func() (validation.SchemaValidator, error)
	cel        func() *cel.Validator
}

func newCustomRules(props *apiextensions.JSONSchemaProps, s *structural.Structural, ownsStatus bool) *customRules {
	return &customRules{
		schema: s, ownsStatus: ownsStatus,
		openAPI: sync.OnceValues(func() (validation.SchemaValidator, error) {
			validator, _, err := validation.NewSchemaValidator(props)
			return validator, err
		}),
		cel: sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s, true, celconfig.PerCallLimit) }),
	}
}

func (r *customRules) validate(w *walk, root *field) {
	openAPI, err := r.openAPI()
	if err != nil {
		return // The server would not take the definition.
	}
	object := root.Plain().(map[string]any)
	pruning.Prune(object, r.schema, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, r.schema)
	defaulting.Default(object, r.schema)
	if r.ownsStatus {
		delete(object, "status")
	}
	errs := append(validation.ValidateCustomResource(nil, object, openAPI), listtype.ValidateListSetsAndMaps(nil, r.schema, object)...)
	if len(errs) == 0 { // The rules count on the rest of the schema. Their budget is one of steps.
		errs, _ = r.cel().Validate(context.Background(), nil, r.schema, object, nil, celconfig.RuntimeCELCostBudget)
	}
	slices.SortFunc(errs, func(a, b *utilfield.Error) int {
		return cmp.Or(strings.Compare(a.Field, b.Field), strings.Compare(a.Detail, b.Detail))
	})
	for _, err := range errs {
		reportCustom(w, root, err)
	}
}

func reportCustom(w *walk, root *field, err *utilfield.Error) {
	f := follow(root, err.Field)
	reason := strings.TrimPrefix(err.Detail, err.Field+" in body ")
	if f.Is(kube.String) && f.set() && w.quote(f) == "" {
		reason = strings.ReplaceAll(reason, f.Value, "...")
	}
	switch {
	case err.Type == utilfield.ErrorTypeRequired && !f.set():
		w.miss(f, "add "+f.key, "%s has no %s", cmp.Or(f.parent.path(), "it"), f.key)
	case f.open():
	case err.Type == utilfield.ErrorTypeDuplicate:
		w.refuse(f, "repeats an earlier item")
	case strings.Contains(reason, "rule compile error"), strings.Contains(reason, "rule compiler initialization error"):
		w.doubt(f, "has a rule that does not compile: %s", reason)
	default:
		fault := w.invalid(f, "correct the value", cmp.Or(f.path(), "it")+w.quote(f)+" is not valid: "+reason)
		if f.Is(kube.Map) {
			w.absences = append(w.absences, fault) // The rule may ask for the field that is misspelt.
		} else {
			w.faults = append(w.faults, fault)
		}
	}
}

// follow gives the place that the libraries spell as in spec.hosts[0].name or spec.labels[a.b]. Keys may
// hold dots, so it takes the longest that is there.
func follow(f *field, path string) *field {
	for path != "" && path != "<nil>" {
		var next *field
		rest := ""
		for _, child := range f.children() {
			step := child.key
			if f.Is(kube.List) {
				step = strconv.Itoa(child.index)
			}
			for _, spelling := range []string{step, "[" + step + "]"} {
				after, ok := strings.CutPrefix(path, spelling)
				if ok && (after == "" || after[0] == '.' || after[0] == '[') && (next == nil || len(after) < len(rest)) {
					next, rest = child, after
				}
			}
		}
		if next == nil {
			return f.get(path)
		}
		f, path = next, strings.TrimPrefix(rest, ".")
	}
	return f
}
