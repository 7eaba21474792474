package ingressnginx

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// shared is what all the servers use.
type shared struct {
	// declarations are the maps and zones of the http block, and declared their names.
	declarations directives
	declared     map[string]bool
	listens      directives
	client       client
	// headers are those that every backend is sent.
	headers directives
	// plainTuning is how an Ingress without annotations is proxied.
	plainTuning directives
	// hoisted are the lines that the controller repeats in each location, and that are inherited here instead.
	hoisted directives
	// outer is what servers inherit.
	outer inherited
	hsts  *header
	// snippets are those of the ConfigMap.
	snippets map[string]directives
	// mentions are the controller's variables that the ConfigMap reads.
	mentions mentions
}

// declare puts a directive in the http block, unless one of that name is there.
func (t *translator) declare(name string, d *syntax.Directive) {
	if !t.declared[name] {
		t.declared[name], t.declarations = true, append(t.declarations, d)
	}
}

// digest makes part of a name from what the thing is, so that no edit elsewhere changes it.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// lookup declares a map that anything may use, and gives its variable. The entries are keys, each with its value.
func (t *translator) lookup(stem, subject, fallback string, entries ...string) string {
	return t.lookupAt(t.Controller.Pos, "", stem, subject, fallback, entries...)
}

// lookupAt is lookup for a map that belongs to a line of one owner.
func (t *translator) lookupAt(at source.Pos, owner, stem, subject, fallback string, entries ...string) string {
	name := "$" + stem + "_" + digest(append([]string{owner, subject, fallback}, entries...)...)
	if !t.declared[name] {
		t.declare(name, mapBlock(at, subject, name, fallback, entries...))
	}
	return name
}

func mapBlock(at source.Pos, subject, name, fallback string, entries ...string) *syntax.Directive {
	body := directives{edge.Line(at, "default", fallback)}
	for pair := range slices.Chunk(entries, 2) {
		body = append(body, edge.Line(at, pair[0], pair[1]))
	}
	return edge.Block(at, []string{"map", subject, name}, body...)
}

// raw gives a directive whose words the controller prints without quotes, so that nginx splits them.
func (t *translator) raw(at source.Pos, words ...string) directives {
	text := strings.Join(words, " ")
	if strings.ContainsAny(text, `;{}"'#\`) {
		return t.Snippet(nil, &kube.Node{Type: kube.String, Value: text + ";", Pos: at})
	}
	fields := strings.Fields(text)
	return directives{edge.Line(at, fields[0], fields[1:]...)}
}

func set(at source.Pos, variable, text string) *syntax.Directive {
	return edge.Line(at, "set", variable, text)
}

// remark gives a line that only the model reads.
func remark(at source.Pos, kind syntax.Remark, name, text string) *syntax.Directive {
	d := edge.Line(at, name, text)
	d.Remark = kind
	return d
}

func onOrOff(v value) string { return choose(v.on(), "on", "off") }

// named gives the first of some directives that has a name, or nil.
func named(body directives, name string) *syntax.Directive {
	if i := slices.IndexFunc(body, func(d *syntax.Directive) bool { return d.Name == name }); i >= 0 {
		return body[i]
	}
	return nil
}

// anywhere reports whether a test holds for one of some directives, or for one in an if among them.
func anywhere(body directives, test func(*syntax.Directive) bool) bool {
	return slices.ContainsFunc(body, func(d *syntax.Directive) bool { return test(d) || d.Name == "if" && slices.ContainsFunc(d.Block, test) })
}

// same reports whether two directives say the same, wherever they are.
func same(a, b *syntax.Directive) bool {
	return a.Name == b.Name && slices.Equal(a.Args, b.Args) && a.Code == b.Code && slices.EqualFunc(a.Block, b.Block, same)
}

func withBody(d *syntax.Directive, body directives) *syntax.Directive {
	copied := *d
	copied.Block = body
	return &copied
}

// unmodelled takes the place of a directive of a snippet, and changes when that does.
func unmodelled(d *syntax.Directive, reason string) *syntax.Directive {
	return edge.Unknown(d.Pos, reason, &kube.Node{Type: kube.String, Value: string(syntax.Format(directives{d}))})
}
