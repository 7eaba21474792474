package edge

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Line makes a directive that comes from a place. Each argument stays one word whatever it holds, but a
// "$" in it starts a variable: see [Draft.Literal].
func Line(at source.Pos, name string, args ...string) *syntax.Directive {
	return &syntax.Directive{Name: name, Args: args, Pos: at, End: at}
}

// Block makes a directive with a block. The words are its name and its arguments.
func Block(at source.Pos, words []string, body ...*syntax.Directive) *syntax.Directive {
	d := Line(at, words[0], words[1:]...)
	d.HasBlock, d.Block = true, body
	return d
}

// If makes an if block from the words of its condition, as in {"$scheme", "=", "http"}.
func If(at source.Pos, condition []string, body ...*syntax.Directive) *syntax.Directive {
	return Block(at, append(append([]string{"if", "("}, condition...), ")"), body...)
}

// DirectiveOf gives the directive that a key such as "proxy-read-timeout" is named after.
func DirectiveOf(key string) string { return strings.ReplaceAll(key, "-", "_") }

// Unknown marks the requests that enter a block as unknown. The causes are the fields that are not
// modelled: an edit of any of them changes the mark, and none of their text is shown.
func Unknown(at source.Pos, reason string, causes ...*kube.Node) *syntax.Directive {
	d := Line(at, "unknown", reason, Digest(causes...))
	d.Remark = syntax.UnknownRemark
	return d
}

const rareName = "rare"

// Rare is an Unknown mark that only unusual requests meet, so that its route counts as decided all the same.
func Rare(at source.Pos, reason string) *syntax.Directive {
	d := Unknown(at, reason)
	d.Name = rareName
	return d
}

// LeavesUndecided reports whether a directive is a mark that ordinary requests may meet.
func LeavesUndecided(d *syntax.Directive) bool {
	return d.Remark == syntax.UnknownRemark && d.Name != rareName
}

// Setting adds to the settings of an outcome something that no single request shows and for which nginx
// has no directive, such as session affinity. An inner block replaces an outer one's setting of that name.
func Setting(at source.Pos, name, value string) *syntax.Directive {
	d := Line(at, name, value)
	d.Remark = syntax.SettingRemark
	return d
}

// Digest stands for what some fields hold, in whatever order their keys are.
func Digest(fields ...*kube.Node) string {
	h := sha256.New()
	for _, n := range fields {
		if n != nil {
			fmt.Fprintf(h, "%q %#v\n", n.Key, n.Plain())
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}
