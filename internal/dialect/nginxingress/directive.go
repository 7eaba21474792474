package nginxingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A block is the directives of one level, as they are written.
type block []*syntax.Directive

func (b *block) add(at source.Pos, name string, args ...string) {
	*b = append(*b, edge.Line(at, name, args...))
}

func (b *block) join(more ...*syntax.Directive) { *b = append(*b, more...) }

// has reports whether one of some directives stands at this very level.
func (b block) has(names ...string) bool {
	return slices.ContainsFunc(b, func(d *syntax.Directive) bool { return slices.Contains(names, d.Name) })
}

// options are the annotations of an Ingress over the ConfigMap.
type options struct{ own, config admit.Options }

func (o options) get(name string) *kube.Node { return cmp.Or(o.own[name], o.config[name]) }
func (o options) on(name string) bool        { return isOn(o.get(name)) }

func isOn(n *kube.Node) bool { return n.String() == "true" }

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// value makes a field that the source does not have.
func value(at source.Pos, text string) *kube.Node {
	return &kube.Node{Type: kube.String, Value: text, Pos: at}
}

// or gives the text of a field, or its default.
func or(n *kube.Node, fallback string) string { return cmp.Or(n.String(), fallback) }

func values(list *kube.Node) (all []string) {
	for _, item := range list.Items() {
		all = append(all, item.Value)
	}
	return all
}

// unescape gives what nginx makes of a text that the controller puts between quotes as it is.
var unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n").Replace

// splice gives what nginx reads where the controller writes a text after a directive's name without quoting it.
func (t *translator) splice(at source.Pos, name, text string) block {
	if !strings.ContainsAny(text, `"'\;{}#`) {
		return block{edge.Line(at, name, strings.Fields(text)...)}
	}
	read := t.Snippet(nil, value(at, name+" "+text+";"))
	if len(read) == 0 || slices.ContainsFunc(read, func(d *syntax.Directive) bool { return d.HasBlock || d.Recovered }) {
		return nil // The syntax error has broken the config.
	}
	return read
}

// A sharedKey names the directives that one field gives wherever it applies.
type sharedKey struct {
	name string
	from *kube.Node
}

func (t *translator) share(name string, from *kube.Node, build func() block) block {
	key := sharedKey{name, from}
	if _, ok := t.shared[key]; !ok {
		t.shared[key] = build()
	}
	return t.shared[key]
}

// set gives the directive whose arguments a field holds, or nothing if that is empty and has no default.
func (t *translator) set(name string, n *kube.Node) block {
	if n == nil || n.Value == "" && defaults[n.Key] == "" {
		return nil
	}
	return t.share(name, n, func() block { return t.splice(n.Pos, name, n.Value) })
}

// toggle gives a directive that is on or off as a field is true or false.
func (t *translator) toggle(name string, n *kube.Node) block {
	return t.share(name, n, func() block { return block{edge.Line(n.Pos, name, onOff(isOn(n)))} })
}

// enable gives a directive that is on if a field is true, and otherwise nothing.
func (t *translator) enable(name string, n *kube.Node) block {
	if !isOn(n) {
		return nil
	}
	return t.toggle(name, n)
}

// each gives a directive for each entry of a list with commas.
func (t *translator) each(name string, n *kube.Node) block {
	if n == nil {
		return nil
	}
	return t.share(name, n, func() (b block) {
		for entry := range strings.SplitSeq(n.Value, ",") {
			b.join(t.splice(n.Pos, name, entry)...)
		}
		return b
	})
}

// fixed gives a directive that the controller writes whatever the objects say.
func (t *translator) fixed(name string, args ...string) block {
	return t.share(name+" "+strings.Join(args, " "), nil, func() block { return block{edge.Line(t.Controller.Pos, name, args...)} })
}

// snippet gives the directives of a field of raw config.
func (t *translator) snippet(n *kube.Node) block {
	if n.String() == "" {
		return nil
	}
	return t.share("", n, func() block { return t.Snippet(nil, n) })
}

// declare adds to the http block what build gives, the first time that a name is asked for.
func (t *translator) declare(name string, build func() *syntax.Directive) string {
	if !t.declared[name] {
		t.declared[name] = true
		t.http.join(build())
	}
	return name
}

// identifier spells the names of objects as one that a variable or a zone can have. Two lists never give the same.
func identifier(parts ...string) string {
	return spellName(strings.Join(parts, "/"))
}

var spellName = strings.NewReplacer("/", "__", "-", "_0", ".", "_1", "_", "_2").Replace

// A header is one that is added to an answer.
type header struct {
	at          source.Pos
	name, value string
	always      bool
}

// headerList reads NAME:VALUE:always entries.
func headerList(n *kube.Node) (headers []header) {
	for entry := range strings.SplitSeq(n.String(), ",") {
		parts := append(strings.SplitN(entry, ":", 3), "", "")
		if name := strings.TrimSpace(parts[0]); name != "" {
			headers = append(headers, header{n.Pos, name, strings.TrimSpace(parts[1]), strings.EqualFold(strings.TrimSpace(parts[2]), "always")})
		}
	}
	return headers
}

func (b *block) addHeaders(headers []header) {
	for _, h := range headers {
		if h.always {
			b.add(h.at, "add_header", h.name, h.value, "always")
		} else {
			b.add(h.at, "add_header", h.name, h.value)
		}
	}
}
