package ingressnginx

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/strs"
)

const notFilled = " holds a placeholder that is not filled in"

// isSetting reports whether an annotation or a key changes only what no single request shows.
func isSetting(name string) bool {
	return strs.HasAnyPrefix(name, settingNotes...) || strs.HasAnyPrefix(name, "session-cookie-", "keep-alive", "upstream-keepalive-", "gzip-", "ssl-session-") ||
		strs.HasAnySuffix(name, "-timeout", "-ciphers", "load-balance")
}

// markIf marks the requests in which a variable is not empty.
func markIf(variable, name string, n *kube.Node) *syntax.Directive {
	return edge.If(n.Pos, []string{variable, "!=", ""}, edge.Unknown(n.Pos, name+notFilled, n))
}

// unfilledKey stands in for a key with a placeholder, so that as few requests as possible are unknown.
func (t *translator) unfilledKey(name string, k key, n *kube.Node) {
	switch {
	case k.role == idle:
	case name == "proxy-real-ip-cidr":
		t.config[name] = value{at: n.Pos, node: n}
		t.doubts = append(t.doubts, edge.Setting(n.Pos, name, n.Value))
	case name == "proxy-body-size":
		t.config[name] = value{"0", n.Pos, n}
	case k.role == noted || isSetting(name):
		t.doubts = append(t.doubts, edge.Setting(n.Pos, name, strings.TrimSpace(n.Value)))
	default:
		t.doubts = append(t.doubts, edge.Unknown(n.Pos, "the key "+name+notFilled, n))
	}
}

func (t *translator) unfilledAnnotation(in *ingress, name string) {
	switch n := in.written[name]; {
	case name == "proxy-body-size":
		in.notes[name] = value{"0", n.Pos, n}
	case isSetting(name):
		in.doubts = append(in.doubts, edge.Setting(n.Pos, name, strings.TrimSpace(n.Value)))
	default:
		t.doubtAnnotation(in, name, "the annotation "+name+notFilled)
	}
}

// unfilledMarks gives those of a location for the placeholders that concern only requests with a body or from a proxy.
func (t *translator) unfilledMarks(in *ingress) (marks directives) {
	if v := t.option(in, "proxy-body-size"); edge.Unfilled(v.node.String()) {
		marks = append(marks, markIf("$content_length", "proxy-body-size", v.node))
	}
	if v := t.key("proxy-real-ip-cidr"); edge.Unfilled(v.node.String()) && t.readsChain().on() {
		marks = append(marks, markIf(headerVariable(t.key("forwarded-for-header").text), "proxy-real-ip-cidr", v.node))
	}
	return marks
}
