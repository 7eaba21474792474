package nginxingress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress/admit"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// quotedMatch gives the arguments of the location of a route that has one action.
func quotedMatch(node *kube.Node) []string {
	modifier, rest := admit.SplitPath(node.Get("path").Value)
	if modifier == "" {
		return []string{rest}
	}
	return []string{modifier, unescape(rest)}
}

// route writes the locations of a route. One that has matches or splits only chooses an internal location.
// Those have the controller's own names, since a regex of the user's can match them.
func (v *virtualServer) route(r *route) {
	v.lintRoute(r)
	policies, by := v.inherited(r, "policies")
	r.guards = v.guard(by, policyReferences(policies), false, v.tls)
	if r.guards.cors == nil {
		r.guards.cors = v.outer.cors
	}
	v.authLocations(r.guards.auth, r.of)
	at := r.node.Nearest("path")
	if len(r.node.Get("matches").Items())+len(r.node.Get("splits").Items()) == 0 {
		v.action(r, r.node.Get("action"), "")
		return
	}
	entry := edge.Block(at, append([]string{"location"}, v.unquoted(at, r.node.Get("path").Value)...))
	v.entries.join(entry)
	v.serves(r.node, entry)
	entry.Block = block{edge.Line(at, "rewrite", "^", v.choose(r), "last")}
}

// next gives a name of some kind that this server has not used.
func (v *virtualServer) next(kind string) string {
	v.counts[kind]++
	return kind + "_" + strconv.Itoa(v.counts[kind]-1)
}

func (v *virtualServer) variable(name string) string {
	return "$" + identifier("vs", edge.Namespace(v.owner.Object), v.owner.Name()) + "__" + name
}

// choose gives the path of the internal location that takes a request for a route.
func (v *virtualServer) choose(r *route) string {
	matches := r.node.Get("matches")
	if len(matches.Items()) == 0 {
		return v.destination(r, r.node, "")
	}
	name, verdicts := v.next("matches"), ""
	var rows block
	for i, match := range matches.Items() {
		own := fmt.Sprintf("%s_match_%d", name, i)
		verdicts += v.conditions(match.Get("conditions").Items(), own)
		rows.add(match.Pos, "~^"+strings.Repeat("0", i)+"1", v.destination(r, match, own))
	}
	rows.add(r.node.Pos, "default", v.destination(r, r.node, name+"_default"))
	v.http.join(edge.Block(matches.Pos, []string{"map", verdicts, v.variable(name)}, rows...))
	return v.variable(name)
}

// conditions gives a variable that is 1 if they all hold, and otherwise 0.
func (v *virtualServer) conditions(all []*kube.Node, name string) string {
	rest := "1"
	for i, c := range slices.Backward(all) {
		subject := c.Get("variable").String()
		for key, prefix := range map[string]string{"header": "$http_", "cookie": "$cookie_", "argument": "$arg_"} {
			if n := c.Get(key); n != nil {
				subject = prefix + edge.DirectiveOf(n.Value)
			}
		}
		key, negated := strings.CutPrefix(c.Get("value").String(), "!")
		if key = unescape(key); slices.Contains([]string{"default", "hostnames", "include", "volatile"}, key) {
			key = `\` + key
		}
		hit, miss := rest, "0"
		if negated {
			hit, miss = miss, hit
		}
		rest = v.variable(fmt.Sprintf("%s_cond_%d", name, i))
		v.http.join(table(c.Nearest("value"), subject, rest, key, hit, "default", miss))
	}
	return rest
}

// destination writes the action or the splits of a route or a match, and gives the path that leads there.
func (v *virtualServer) destination(r *route, n *kube.Node, name string) string {
	const prefix = "/internal_location_"
	splits := n.Get("splits")
	if len(splits.Items()) == 0 {
		v.action(r, n.Get("action"), prefix+name)
		return prefix + name
	}
	name = v.next("splits")
	// A share is called after its upstream where it can be, as it is under other controllers.
	var shares, paths block
	for i, split := range splits.Items() {
		path := fmt.Sprintf("%s%s_split_%d", prefix, name, i)
		share := v.action(r, split.Get("action"), path)
		if share == "" || paths.has(share) {
			share = "split_" + strconv.Itoa(i)
		}
		if weight := split.Get("weight"); weight != nil {
			shares.add(weight.Pos, weight.Value+"%", share)
			paths.add(split.Pos, share, path)
		}
	}
	v.http.join(edge.Block(splits.Pos, []string{"split_clients", "$request_id", v.variable(name + "_share")}, shares...),
		edge.Block(splits.Pos, []string{"map", v.variable(name + "_share"), v.variable(name)}, paths...))
	return v.variable(name)
}
