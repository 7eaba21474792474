// Package admit decides what the F5 NGINX Ingress Controller accepts, and reports the rest.
//
// What it hands back is safe to write a config from: it holds only the annotations, keys and fields that
// the controller's release reads, each of the right type and spelt as the controller would write it. It
// judges one object at a time, and knows nothing of references between them. Of what only NGINX Plus
// has, it checks that Plus is there and no more.
package admit

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// The flags that more than one package asks for.
const (
	Plus     = "nginx-plus"
	Snippets = "enable-snippets"
)

// A Gate judges objects for the controller of a draft.
type Gate struct{ *edge.Draft }

// Flag gives the value of one of the controller's flags, or "".
func (g Gate) Flag(name string) string {
	return strings.ReplaceAll(g.Controller.Flags[name].String(), "$(POD_NAMESPACE)", g.Controller.Namespace)
}

// Enabled reports whether a switch among the flags is on.
func (g Gate) Enabled(name string) bool {
	on, _ := strconv.ParseBool(g.Flag(name))
	return on
}

// Hedge lowers a finding that a setting of the controller would cure, unless the source shows them all.
func (g Gate) Hedge(f *finding.Finding) *finding.Finding {
	if len(g.Controller.Unseen) > 0 {
		f.Severity = finding.Warning
	}
	return f
}

// A release is the major and minor number of the one that brought a name. The zero release is any.
type release [2]uint64

func (r release) String() string { return fmt.Sprintf("%d.%d", r[0], r[1]) }

func (g Gate) has(r release) bool { return g.Controller.Since(r[0], r[1], 0) }

// A verdict gathers the reasons for which an object is dropped.
type verdict struct {
	Gate
	object  *kube.Object
	refused bool
}

func (v *verdict) refuse(rule edge.Rule, at source.Pos, format string, args ...any) *finding.Finding {
	v.refused = true
	return v.Report(rule, v.object, at, "%s, so the controller rejects all of %s", fmt.Sprintf(format, args...), Title(v.object))
}

// demand refuses a field unless a flag is on.
func (v *verdict) demand(flag string, rule edge.Rule, at source.Pos, what string) bool {
	if flag == "" || v.Enabled(flag) {
		return true
	}
	if flag == Snippets {
		rule = edge.RefusedSnippet
	}
	v.Hedge(v.refuse(rule, at, "%s needs the controller's flag -%s", what, flag)).Fix = "remove it, or start the controller with -" + flag
	return false
}

// Unfilled gives the first field at or below a node whose value is filled in on the way to the cluster, or
// nil. The name of a Secret does not count, since one that is not in the source is taken to be valid.
func Unfilled(root *kube.Node) (first *kube.Node) {
	root.Walk(func(n *kube.Node) {
		if first == nil && edge.Unfilled(n.Value) && !strs.Mentions(n.Key, "secret") {
			first = n
		}
	})
	return first
}

// Title names an object in a message.
func Title(o *kube.Object) string { return o.Kind() + " " + edge.Key(o) }

// withValue gives a field that stands where another does.
func withValue(n *kube.Node, value string) *kube.Node {
	if n.Value == value {
		return n
	}
	return &kube.Node{Key: n.Key, Type: n.Type, Value: value, Pos: n.Pos}
}
