package live

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// Addresses lead from the ports of URLs to where the controller takes them. It is a flag's value.
type Addresses struct {
	// host takes each port as it is, but for those in ports.
	host  string
	ports map[uint16]string
}

// Set adds HOST, or PORT=HOST:PORT.
func (a *Addresses) Set(text string) error {
	from, to, mapped := strings.Cut(text, "=")
	port, badPort := strconv.ParseUint(from, 10, 16)
	host, _, badAddress := net.SplitHostPort(to)
	switch bare := strings.Trim(text, "[]"); {
	case mapped && badPort == nil && badAddress == nil && host != "":
		if a.ports == nil {
			a.ports = map[uint16]string{}
		}
		a.ports[uint16(port)] = to
	case !mapped && a.host == "" && bare != "" && (net.ParseIP(bare) != nil || !strings.ContainsAny(text, ":/[] ")):
		a.host = bare
	default:
		return fmt.Errorf("give one HOST, or PORT=HOST:PORT for each port of a URL, as in %s", "80=127.0.0.1:8080")
	}
	return nil
}

func (a *Addresses) String() string { return a.host }

// Type names the value in the help.
func (*Addresses) Type() string { return "address" }

func (a *Addresses) given() bool { return a.host != "" || a.ports != nil }

// A door is the way to one proxy.
type door struct {
	proxy *edge.Proxy
	// shut says why no request can be sent, or is nil.
	shut      error
	addresses Addresses
	// pod runs the proxy, and is nil if that is not known.
	pod *kube.Object
}

// dial goes to the addresses or, without any, through the API server to the pod.
func (d *door) dial(ctx context.Context, client *cluster.Client, port uint16) (net.Conn, error) {
	to, mapped := d.addresses.ports[port]
	switch {
	case !d.addresses.given():
		return client.Forward(cluster.RefOf(d.pod), podPort(d.pod, port))
	case !mapped && d.addresses.host == "":
		return nil, fmt.Errorf("--address names none for port %d", port)
	case !mapped:
		to = net.JoinHostPort(d.addresses.host, strconv.Itoa(int(port)))
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to)
}

// podPort gives the port on which a pod takes those of its Service. The charts name them http and https.
func podPort(pod *kube.Object, port uint16) int {
	name, usual := map[uint16]string{80: "http", 443: "https"}[port]
	if number, ok := proxyContainer(pod).Get("ports").Find("name", name).Get("containerPort").Int(); ok && usual {
		return int(number)
	}
	return int(port)
}

// proxyContainer gives the container in which kubectl exec would run.
func proxyContainer(pod *kube.Object) *kube.Node {
	containers := pod.Get("spec", "containers")
	named := containers.Find("name", pod.Get("metadata", "annotations", "kubectl.kubernetes.io/default-container").String())
	return cmp.Or(append([]*kube.Node{named}, containers.Items()...)...)
}

// statusAddress gives the first address in the status of an Ingress, a VirtualServer or a Gateway, or "".
func statusAddress(o *kube.Object) string {
	status := o.Get("status")
	for _, entry := range cmp.Or(status.Get("loadBalancer", "ingress"), status.Get("externalEndpoints"), status.Get("addresses")).Items() {
		if address := cmp.Or(entry.Get("ip").String(), entry.Get("hostname").String(), entry.Get("value").String()); address != "" {
			return address
		}
	}
	return ""
}
