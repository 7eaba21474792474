package admit

import (
	"cmp"
	"net/netip"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// Listeners gives the valid listeners of a GlobalConfiguration by name. The controller drops the others one by one.
func (g Gate) Listeners(o *kube.Object) map[string]*kube.Node {
	reserved := map[string]bool{"80": true, "443": true}
	reserved[cmp.Or(g.Flag("nginx-status-port"), "8080")] = g.Flag("nginx-status") == "" || g.Enabled("nginx-status")
	for _, own := range [][3]string{{"enable-prometheus-metrics", "prometheus-metrics-listen-port", "9113"}, {"enable-service-insight", "service-insight-listen-port", "9114"}} {
		if g.Enabled(own[0]) {
			reserved[cmp.Or(g.Flag(own[1]), own[2])] = true
		}
	}
	valid, taken := map[string]*kube.Node{}, map[[3]string]bool{}
	for _, l := range o.Get("spec", "listeners").Items() {
		name, number, protocol := l.Get("name").String(), l.Get("port").String(), l.Get("protocol").String()
		transport := map[string]string{"HTTP": "TCP", "TCP": "TCP", "UDP": "UDP"}[protocol]
		v4, v6 := [3]string{cmp.Or(l.Get("ipv4").String(), "0.0.0.0"), number, transport}, [3]string{cmp.Or(l.Get("ipv6").String(), "::"), number, transport}
		a4, _ := netip.ParseAddr(v4[0]) // The zero address is of neither kind.
		a6, _ := netip.ParseAddr(v6[0])
		var field, why string
		switch {
		case !label.valid(name) || name == "tls-passthrough" || valid[name] != nil:
			field, why = "name", "has a name that is invalid or taken"
		case !port.valid(number) || reserved[number] || taken[v4] || taken[v6]:
			field, why = "port", "has the port "+number+", which is invalid, the controller's own or another listener's"
		case transport == "":
			field, why = "protocol", "has a protocol other than HTTP, TCP or UDP"
		case !a4.Is4() || !a6.Is6():
			why = "has an invalid address"
		default:
			valid[name], taken[v4], taken[v6] = l, true, true
			continue
		}
		g.Report(edge.Rejected, o, l.Nearest(field), "the listener %q %s, so the controller drops it", name, why)
	}
	return valid
}
