package schema

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// A check is one piece of the API server's validation of a Go type. The field fits the type, but what
// is below it may not.
type check func(*walk, *field)

// checks holds the checks of each Go type, wherever in an object the type occurs.
type checks map[reflect.Type][]check

var checksByType = sync.OnceValue(func() checks {
	all := checks{}
	for _, add := range []func(checks){metadataChecks, containerChecks, podChecks, workloadChecks, serviceChecks, ingressChecks, policyChecks} {
		add(all)
	}
	return all
})

func on[T any](all checks, more ...check) { all[reflect.TypeFor[T]()] = more }

// enum limits a string type to some values. The empty one takes the default.
func enum[T ~string](all checks, values ...T) {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	on[T](all, among(names...))
}

// at runs checks on a field of a record, if it is set.
func at(key string, checks ...check) check {
	return func(w *walk, f *field) {
		if f.Get(key) == nil {
			return
		}
		if f = f.get(key); f.set() {
			for _, check := range checks {
				check(w, f)
			}
		}
	}
}

// each runs a check on all that a list or a dictionary holds.
func each(check check) check {
	return func(w *walk, f *field) {
		for _, child := range f.children() {
			check(w, child)
		}
	}
}

// required demands fields, by their paths. Of one path it reports only the first step that is missing.
func required(paths ...string) check {
	return func(w *walk, f *field) {
		for _, path := range paths {
			parent := f
			for key := range strings.SplitSeq(path, ".") {
				if child := parent.get(key); child.set() {
					parent = child
				} else {
					w.miss(child, "add "+key, "%s has no %s", cmp.Or(parent.path(), "it"), key)
					break
				}
			}
		}
	}
}

// notEmpty is for the fields that are pointers in Go, where "" does not stand for the default.
func notEmpty(keys ...string) check {
	return func(w *walk, f *field) {
		for _, key := range keys {
			if n := f.Get(key); n.Is(kube.String) && n.Value == "" {
				w.refuse(f.get(key), "must be left out, and not empty")
			}
		}
	}
}

func among(values ...string) check {
	return func(w *walk, f *field) {
		if f.Is(kube.String) && (f.set() || f.isItem()) && !slices.Contains(values, f.Value) {
			w.refuse(f, "is not one of %s", strings.Join(values, ", "))
		}
	}
}

// spelt holds a string to one of apimachinery's tests, which give their complaints.
func spelt(test func(string) []string) check {
	return func(w *walk, f *field) {
		if !f.Is(kube.String) {
			return
		}
		if complaints := test(f.Value); len(complaints) > 0 {
			w.refuse(f, "is not valid: %s", brief(complaints))
		}
	}
}

// keysSpelt is spelt for the keys of a dictionary.
func keysSpelt(test func(string) []string) check {
	return each(func(w *walk, f *field) {
		if complaints := test(f.key); len(complaints) > 0 && !f.isItem() && !IsPlaceholder(f.key) {
			w.faults = append(w.faults, w.invalid(f, "rename the key", "the key "+strconv.Quote(f.key)+" of "+f.parent.path()+" is not valid: "+brief(complaints)))
		}
	})
}

// brief gives the first complaint, without its examples and its regular expression.
func brief(complaints []string) string {
	first, _, _ := strings.Cut(complaints[0], " (e.g.")
	first, _, _ = strings.Cut(first, " (regex")
	return first
}

func between(low, high int64) check {
	return func(w *walk, f *field) {
		switch n, ok := f.Int(); {
		case !ok || low <= n && n <= high:
		case high == math.MaxInt64:
			w.refuse(f, "must be at least %d", low)
		default:
			w.refuse(f, "must be between %d and %d", low, high)
		}
	}
}

func atLeast(low int64) check { return between(low, math.MaxInt64) }

// notNegative is atLeast(0) for several fields.
func notNegative(keys ...string) check {
	return func(w *walk, f *field) {
		for _, key := range keys {
			at(key, atLeast(0))(w, f)
		}
	}
}

func portNumber(w *walk, f *field) { between(1, math.MaxUint16)(w, f) }

// optionalPort is for a field in which 0 means none.
func optionalPort(w *walk, f *field) {
	if f.nonzero() {
		portNumber(w, f)
	}
}

func portOrName(w *walk, f *field) {
	if _, err := strconv.Atoi(f.Value); err == nil && f.Is(kube.String) {
		w.refuse(f, "is in quotes, and so is the name of a port, which must have a letter")
		return
	}
	portNumber(w, f)
	spelt(validation.IsValidPortName)(w, f)
}

// countOrPercent is for the fields that take 2 or "50%".
func countOrPercent(w *walk, f *field) {
	if atLeast(0)(w, f); f.Is(kube.String) && len(validation.IsValidPercent(f.Value)) > 0 {
		w.refuse(f, `must be a number without quotes, or a percentage such as "25%%"`)
	}
}

// share is countOrPercent for a part of the whole.
func share(w *walk, f *field) {
	countOrPercent(w, f)
	if digits, ok := strings.CutSuffix(f.Value, "%"); ok {
		if percent, _ := strconv.Atoi(digits); percent > 100 {
			w.refuse(f, "must not be more than 100%%")
		}
	}
}

// atMostOne refuses the second of some fields that exclude each other.
func atMostOne(keys ...string) check {
	return func(w *walk, f *field) { refuseSecond(w, setAmong(f, keys)) }
}

func exactlyOne(keys ...string) check {
	return func(w *walk, f *field) {
		set := setAmong(f, keys)
		if refuseSecond(w, set); len(set) == 0 {
			w.miss(f, "add one", "%s needs one of %s", f.path(), strings.Join(keys, ", "))
		}
	}
}

func setAmong(f *field, keys []string) []*field {
	return slices.DeleteFunc(f.children(), func(child *field) bool { return !child.set() || !slices.Contains(keys, child.key) })
}

// refuseSecond blames the field that is not in the same file as its parent, since a patch that sets one
// of two leaves the other in place.
func refuseSecond(w *walk, set []*field) {
	if len(set) < 2 {
		return
	}
	first, second := set[0], set[1]
	if first.Pos.File != w.object.Nearest("kind").File && second.Pos.File == w.object.Nearest("kind").File {
		first, second = second, first
	}
	w.faults = append(w.faults, w.invalid(second, "keep one of the two; a patch removes a field by setting it to null",
		second.parent.path()+" has both "+first.key+" and "+second.key))
}

// unique refuses an item of a list that has the same value in a field as an earlier one.
func unique(key string) check {
	return func(w *walk, f *field) {
		refuseRepeats(w, f.children(), key, func(item *field) string { return item.Get(key).String() })
	}
}

// refuseRepeats refuses the field key of each item whose identity an earlier one has. An empty identity is none.
func refuseRepeats(w *walk, items []*field, key string, identity func(*field) string) {
	seen := map[string]*field{}
	for _, item := range items {
		if id := identity(item); seen[id] != nil {
			first, second := seen[id].get(key), item.get(key)
			if home := w.object.Pos.File; second.at().File == home && first.at().File != home {
				first, second = second, first // A patch puts what it adds in front.
			}
			w.refuse(second, "is also used at %s", first.at())
		} else if id != "" {
			seen[id] = item
		}
	}
}
