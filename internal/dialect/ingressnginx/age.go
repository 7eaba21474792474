package ingressnginx

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// lose records that a path goes to an earlier claim.
func (t *translator) lose(host string, loser occupant, winner *location) {
	holder := occupant{winner.in, winner.claim}
	if !t.Controller.Webhook || loser.in == winner.in || len(loser.in.doubts) == 0 { // Else the webhook's finding says it.
		t.reportConflict(host, loser, holder, "")
	}
	byAge := (loser.path == loser.in.fallback) == winner.bare
	if byAge && !t.Site.Dated(loser.in.Object, winner.in.Object) && !sameClaim(loser, holder) {
		winner.doubts = append(winner.doubts, ageMark(loser.path.node.Nearest("path"), loser.in, winner.in, "gets the path"))
	}
}

// sameClaim reports whether two claims send requests to the same backend in the same way.
func sameClaim(a, b occupant) bool {
	return upstreamName(a.in, a.path.service) == upstreamName(b.in, b.path.service) &&
		maps.EqualFunc(a.in.notes, b.in.notes, func(x, y value) bool { return x.text == y.text })
}

// reportConflict reports a claim that comes second. The outcome is empty where only that claim is lost.
func (t *translator) reportConflict(host string, loser, winner occupant, outcome string) {
	where := "the path " + strconv.Quote(loser.path.text) + " of " + choose(host == catchAll, "any host", "the host "+strconv.Quote(host))
	verdict := "which is older and wins"
	switch {
	case loser.in == winner.in:
		verdict = "earlier, and that one wins"
	case winner.path == winner.in.fallback && loser.path != loser.in.fallback:
		verdict = "as a defaultBackend, which wins"
	case !t.Site.Dated(loser.in.Object, winner.in.Object):
		verdict = "and whichever is created first wins; at the same time, that is " + winner.in.key
	case t.Site.CompareAge(loser.in.Object, winner.in.Object) == 0:
		verdict = "which is as old and wins by its name"
	}
	f := t.Report(edge.Conflict, loser.in.Object, loser.path.node.Nearest("path"), "%s is also claimed by Ingress %s, %s; %s",
		where, winner.in.key, verdict, cmp.Or(outcome, "Service "+strconv.Quote(loser.path.service.Get("name").String())+" gets none of its requests from this rule"))
	f.Rival, f.Fix = winner.in.ID(), "change the host or the path, or remove one of the two"
	if outcome == "" && sameClaim(loser, winner) {
		f.Severity = finding.Warning
	}
}

// ageMark is for the requests whose outcome hinges on which of two Ingresses is the older.
func ageMark(at source.Pos, a, b *ingress, prize string) *syntax.Directive {
	return edge.Unknown(at, "the older of Ingress "+a.key+" and Ingress "+b.key+" "+prize+", and the source does not show which that is",
		a.Get("spec"), a.Get("metadata", "annotations"), b.Get("spec"), b.Get("metadata", "annotations"))
}

// oldestWith gives the first of some Ingresses that has an annotation, and a rival that may be older and says otherwise.
func (t *translator) oldestWith(list []*ingress, name string) (first, rival *ingress) {
	for _, in := range list {
		switch v := in.get(name); {
		case !v.set():
		case first == nil:
			first = in
		case v.text != first.get(name).text && !t.Site.Dated(first.Object, in.Object):
			return first, in
		}
	}
	return first, nil
}

// Annotations by how their names start. Those of the first two kinds concern only some requests, and those of the third only settings.
var (
	bodyNotes     = []string{"proxy-body-size"}
	plainNotes    = []string{"ssl-redirect", "force-ssl-redirect", "preserve-trailing-slash"}
	settingNotes  = []string{"limit-", "proxy-buff", "proxy-busy-", "proxy-next-", "proxy-connect-", "proxy-read-", "proxy-send-", "proxy-request-", "proxy-max-", "client-body-"}
	externalNotes = []string{"auth-url", "auth-signin", "auth-method", "auth-snippet", "auth-request-", "auth-proxy-", "mirror-"}
)

// differ reports whether two Ingresses disagree on an annotation of some kinds. The nil one has none.
func differ(a, b *ingress, kinds []string) bool {
	for _, in := range []*ingress{a, b} {
		if in == nil {
			continue
		}
		for name := range in.notes {
			if strs.HasAnyPrefix(name, kinds...) && a.get(name).text != b.get(name).text {
				return true
			}
		}
	}
	return false
}

// borrowing gives a copy of an Ingress with the annotations of some kinds that another has.
func (in *ingress) borrowing(other *ingress, kinds []string) *ingress {
	copied := *in
	copied.key, copied.tuning, copied.notes = other.key, nil, maps.Clone(in.notes)
	maps.DeleteFunc(copied.notes, func(name string, _ value) bool { return strs.HasAnyPrefix(name, kinds...) })
	for name, v := range other.notes {
		if strs.HasAnyPrefix(name, kinds...) {
			copied.notes[name] = v
		}
	}
	return &copied
}

// doubtRoot marks the requests to an unclaimed root that would fare otherwise if another Ingress were the oldest of its host.
func (t *translator) doubtRoot(w *site, l *location, body directives) directives {
	var sized, plain *syntax.Directive
	for _, rival := range w.members[1:] {
		if t.Site.Dated(l.in.Object, rival.Object) {
			break
		}
		mark := func() *syntax.Directive {
			return ageMark(w.at, l.in, rival, "lends its annotations to the paths that nobody claims")
		}
		scratch := *w
		scratch.helpers, scratch.named = nil, map[string]bool{}
		root := &location{path: "/", in: rival.borrowing(l.in, slices.Concat(bodyNotes, plainNotes, settingNotes)), upstream: t.defaultOf(rival)}
		if differ(l.in, rival, externalNotes) || !slices.EqualFunc(body, t.locationBody(&scratch, root), same) {
			return append(directives{mark()}, body...)
		}
		if sized == nil && differ(l.in, rival, bodyNotes) {
			sized = edge.If(w.at, []string{"$content_length"}, mark())
		}
		if plain == nil && differ(l.in, rival, plainNotes) && len(t.toHTTPS(l, w.served)) != len(t.toHTTPS(&location{path: "/", in: rival}, w.served)) {
			plain = edge.If(w.at, []string{t.client.scheme, "=", "http"}, mark())
		}
	}
	if sized != nil { // nginx applies the limit before any if.
		body = slices.DeleteFunc(body, func(d *syntax.Directive) bool { return d.Name == "client_max_body_size" })
		body = slices.Concat(directives{edge.Line(w.at, "client_max_body_size", "0"), sized}, body)
	}
	return choose(plain != nil, append(directives{plain}, body...), body)
}
