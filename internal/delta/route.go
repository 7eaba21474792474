package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// maxListed is how many names fit a message.
const maxListed = 4

// List joins names for a message, and counts those that do not fit.
func List(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed-1], ", "), len(names)-maxListed+1)
	}
	return strings.Join(names, ", ")
}

// HostFields gives the fields with the hosts that a route or a Gateway takes. The object may be nil.
func HostFields(o *kube.Object) []*kube.Node {
	if o == nil || !IsRoute(o) && o.Kind() != "Gateway" {
		return nil
	}
	spec := o.Get("spec")
	fields := slices.Concat([]*kube.Node{spec.Get("host"), spec.Get("virtualhost", "fqdn")}, spec.Get("hostnames").Items(), spec.Get("hosts").Items())
	for _, item := range slices.Concat(spec.Get("rules").Items(), spec.Get("listeners").Items()) {
		fields = append(fields, item.Get("host"), item.Get("hostname"))
	}
	return slices.DeleteFunc(fields, func(n *kube.Node) bool { return n.String() == "" })
}

// Hosts gives the hosts of some objects, sorted.
func Hosts(objects ...*kube.Object) []string {
	var hosts []string
	for _, o := range objects {
		for _, n := range HostFields(o) {
			hosts = append(hosts, n.Value)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
