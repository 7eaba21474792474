package gateway

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The protocols that carry routes.
const (
	HTTP  = "HTTP"
	HTTPS = "HTTPS"
)

// A Listener is one port and hostname of a Gateway.
type Listener struct {
	// Node is in Owner, the Gateway or a ListenerSet. Both are nil if the listener is assumed.
	Node  *kube.Node
	Owner *kube.Object
	Pos   source.Pos
	// Hostname is empty for any. Protocol may be one that carries no routes of these kinds, such as TCP.
	Name, Protocol, Hostname string
	Port                     int
	// Certificates are all that it names, permitted or not.
	Certificates []Ref
	// Valid is false if no implementation serves it: it is malformed, conflicts with another, or may use none
	// of its certificates. That is reported already. Routes attach to it all the same.
	Valid bool
	// Routes are those that are attached to it, from the oldest.
	Routes []Attachment
}

// An Attachment is a route on a listener.
type Attachment struct {
	*Route
	// Accepted are the hostnames that the two have in common. The empty one is any.
	Accepted []string
}

// CarriesHTTP reports whether the listener's protocol is HTTP or HTTPS.
func (l *Listener) CarriesHTTP() bool { return l.Protocol == HTTP || l.Protocol == HTTPS }

func (r *resolver) addListeners(g *Gateway, owner *kube.Object) {
	r.parents[owner] = g
	for _, n := range owner.Get("spec", "listeners").Items() {
		l := &Listener{
			Node: n, Owner: owner, Pos: n.Pos, Name: n.Get("name").String(), Protocol: n.Get("protocol").String(),
			Hostname: n.Get("hostname").String(), Port: number(n, "port", 0),
		}
		for _, certificate := range n.Get("tls", "certificateRefs").Items() {
			l.Certificates = append(l.Certificates, r.refer(owner, certificate, "Secret"))
		}
		l.Valid = l.addressed() && (len(l.Certificates) == 0 || slices.ContainsFunc(l.Certificates, func(c Ref) bool { return c.Permit != Refused }))
		if at, fault := l.fault(); fault != "" {
			l.Valid = false
			r.report(edge.Rejected, owner, at, "the listener %q of the %s %s is not served: %s", l.Name, owner.Kind(), edge.Key(owner), fault)
		}
		g.Listeners = append(g.Listeners, l)
	}
}

// addressed reports whether a listener's port and hostname fit the schema, whose own rule reports them.
func (l *Listener) addressed() bool {
	return l.Port > 0 && l.Port <= math.MaxUint16 && (l.Hostname == "" || IsHostname(l.Hostname))
}

// fault says what is wrong with the TLS of a listener, if anything is.
func (l *Listener) fault() (source.Pos, string) {
	switch tls := l.Node.Get("tls"); {
	case l.Protocol == HTTP && tls != nil:
		return tls.Pos, "its protocol is HTTP, which takes no tls"
	case l.Protocol == HTTPS && text(tls, "mode", "Terminate") != "Terminate":
		return tls.Nearest("mode"), fmt.Sprintf("its protocol is HTTPS, which does not take the mode %q", tls.Get("mode").String())
	case l.Protocol == HTTPS && tls != nil && len(l.Certificates) == 0 && len(tls.Get("options").Fields()) == 0:
		return tls.Pos, "its tls has neither certificateRefs nor options"
	}
	return source.Pos{}, ""
}

// addListenerSet gives a Gateway the listeners of a ListenerSet, if it allows them.
func (r *resolver) addListenerSet(o *kube.Object) {
	ref := o.Get("spec", "parentRef")
	g, _ := r.parentOf(o, ref)
	if g == nil {
		return
	}
	g.read = append(g.read, o)
	if g.Object != nil {
		if why := r.excludes(g, g.Object, g.Object.Get("spec", "allowedListeners", "namespaces"), "None", o); why != "" {
			r.report(edge.Unattached, o, ref.Nearest("name"), "the ListenerSet %s is not served: the allowedListeners of the Gateway %s %s", edge.Key(o), edge.Key(g.Object), why)
			return
		}
	}
	r.addListeners(g, o)
}

// settleListeners finds those that cannot share their port. Two of one object are both refused; of two
// objects, the Gateway's or the older ListenerSet's stays.
func (r *resolver) settleListeners(g *Gateway) {
	byPort := map[int][]*Listener{}
	for _, l := range g.Listeners {
		if _, fault := l.fault(); fault != "" || !l.addressed() {
			continue
		}
		reported := false
		for _, earlier := range byPort[l.Port] {
			field := clash(earlier, l)
			if field == "" {
				continue
			}
			l.Valid = false
			effect := "so it is not served"
			if earlier.Owner == l.Owner {
				earlier.Valid, effect = false, "so neither is served"
			}
			if !reported {
				r.report(edge.Conflict, l.Owner, l.Node.Nearest(field), "the listener %q (%s) cannot share port %d with %q (%s) of the %s %s, %s",
					l.Name, l.summary(), l.Port, earlier.Name, earlier.summary(), earlier.Owner.Kind(), edge.Key(earlier.Owner), effect).Rival = earlier.Owner.ID()
			}
			reported = true
		}
		if !reported {
			byPort[l.Port] = append(byPort[l.Port], l)
		}
	}
}

// clash gives the field for which two listeners of one port cannot be told apart, if there is one.
func clash(a, b *Listener) string {
	family := map[string]string{HTTP: HTTP, HTTPS: "TLS", "TLS": "TLS", "TCP": "TCP"}
	switch x, y := family[a.Protocol], family[b.Protocol]; {
	case x == "" || y == "":
		return ""
	case x != y:
		return "port"
	case a.Hostname == b.Hostname:
		return "hostname"
	}
	return ""
}

func (l *Listener) summary() string { return l.Protocol + ", " + cmp.Or(l.Hostname, "any host") }
