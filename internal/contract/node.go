package contract

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/yamlfile"
)

const (
	// maxErrors keeps a fault that is repeated in every case from flooding the terminal.
	maxErrors = 20
	// maxTypo is how many edits a key may be from a known one and still be taken for it.
	maxTypo = 2
)

// A reader turns YAML nodes into values. It records a fault and goes on, so one run shows them all.
type reader struct {
	file string
	errs []error
}

func (r *reader) pos(n *yaml.Node) source.Pos {
	return source.Pos{File: r.file, Line: n.Line}
}

func (r *reader) errorf(n *yaml.Node, format string, args ...any) {
	if len(r.errs) < maxErrors {
		r.errs = append(r.errs, &source.Error{Pos: r.pos(n), Message: fmt.Sprintf(format, args...)})
	}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// is reports whether n is of the kind wanted, and records a fault if not.
func (r *reader) is(n *yaml.Node, want yaml.Kind, what string) bool {
	names := map[yaml.Kind]string{yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}
	if n.Kind != want {
		r.errorf(n, "%s must be %s, not %s", what, names[want], names[n.Kind])
	}
	return n.Kind == want
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping with its merge keys applied. Two keys are the same if fold makes them so.
func (r *reader) entries(n *yaml.Node, what string, fold func(string) string) []entry {
	if !r.is(n, yaml.MappingNode, what) {
		return nil
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := yamlfile.Resolve(pair[0]), yamlfile.Resolve(pair[1])
		switch first, repeated := lines[fold(key.Value)]; {
		case key.ShortTag() == "!!merge":
			merged = append(merged, r.merge(value, what, fold)...)
		case !r.is(key, yaml.ScalarNode, "a key of "+what):
		case repeated:
			r.errorf(key, "duplicate key %q in %s: it is on line %d too; keep one", key.Value, what, first)
		default:
			lines[fold(key.Value)] = key.Line
			own = append(own, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, overridden := lines[fold(e.key.Value)]; !overridden {
			lines[fold(e.key.Value)] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

// merge lists what the value of a "<<" key brings: one mapping, or a list of them.
func (r *reader) merge(n *yaml.Node, what string, fold func(string) string) []entry {
	if n.Kind != yaml.SequenceNode {
		return r.entries(n, what, fold)
	}
	var all []entry
	for _, item := range n.Content {
		all = append(all, r.entries(yamlfile.Resolve(item), what, fold)...)
	}
	return all
}

func verbatim(key string) string { return key }

// fields gives, for each key of a mapping, what reads its value.
type fields map[string]func(*yaml.Node)

// object reads a mapping with a fixed set of keys. A null value is as if its key were not there.
func (r *reader) object(n *yaml.Node, what string, known fields) {
	for _, e := range r.entries(n, what, verbatim) {
		if read, ok := known[e.key.Value]; !ok {
			r.unknownKey(e.key, what, slices.Sorted(maps.Keys(known)))
		} else if !isNull(e.value) {
			read(e.value)
		}
	}
}

func (r *reader) unknownKey(key *yaml.Node, what string, known []string) {
	hint := "the keys are " + strings.Join(known, ", ")
	if near := nearest(key.Value, known); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	r.errorf(key, "unknown key %q in %s: %s", key.Value, what, hint)
}

// nearest gives the known word that word is a typo of, if any.
func nearest(word string, known []string) string {
	best, bestDistance := "", maxTypo+1
	for _, k := range known {
		if len(word) > len(k)+maxTypo {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(k)); d < bestDistance {
			best, bestDistance = k, d
		}
	}
	return best
}

// text gives a scalar as it is written, so that 1.10, 0755 and true keep their spelling.
func (r *reader) text(n *yaml.Node, what string) string {
	if !r.is(n, yaml.ScalarNode, what) {
		return ""
	}
	return n.Value
}

func (r *reader) number(n *yaml.Node, what string) int64 {
	if !r.is(n, yaml.ScalarNode, what) {
		return 0
	}
	v, err := strconv.ParseInt(strings.ReplaceAll(n.Value, "_", ""), 10, 64)
	if err != nil {
		r.errorf(n, "%s must be a whole number, not %q", what, n.Value)
	}
	return v
}

func (r *reader) status(n *yaml.Node, what string) int {
	faults := len(r.errs)
	v := r.number(n, what)
	if len(r.errs) == faults && (v < 1 || v > 999) { // nginx returns any code of up to three digits.
		r.errorf(n, "%s %d is not an HTTP status", what, v)
	}
	return int(v)
}

func (r *reader) address(n *yaml.Node, what string) netip.Addr {
	if !r.is(n, yaml.ScalarNode, what) {
		return netip.Addr{}
	}
	addr, err := netip.ParseAddr(n.Value)
	if err != nil {
		r.errorf(n, "%s must be an IP address such as 192.0.2.1, not %q", what, n.Value)
	}
	return addr
}

func (r *reader) items(n *yaml.Node, what string) []*yaml.Node {
	if !r.is(n, yaml.SequenceNode, what) {
		return nil
	}
	items := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = yamlfile.Resolve(item)
	}
	return items
}

func (r *reader) texts(n *yaml.Node, what string) []string {
	var texts []string
	for _, item := range r.items(n, what) {
		if !isNull(item) {
			texts = append(texts, r.text(item, "an item of "+what))
		}
	}
	return texts
}

// headers reads headers that are to be sent. Their names keep the spelling that they were given.
func (r *reader) headers(n *yaml.Node, what string) map[string]string {
	headers := map[string]string{}
	for _, e := range r.entries(n, what, strings.ToLower) {
		if !isNull(e.value) {
			headers[e.key.Value] = r.text(e.value, "header "+e.key.Value)
		}
	}
	return headers
}
