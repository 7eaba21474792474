package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// pollTime lies between two tries of a request.
const pollTime = 100 * time.Millisecond

// sentinelSpecs take the class and the host of a sentinel, by its kind.
var sentinelSpecs = map[string]string{
	"Ingress": `{ingressClassName: %s, rules: [{host: %s, http: {paths: [
    {path: /, pathType: Prefix, backend: {service: {name: sentinel, port: {number: 80}}}}]}}]}`,
	"VirtualServer": `{ingressClassName: %s, host: %s, upstreams: [{name: stub, service: sentinel, port: 80}], routes: [{path: /, action: {pass: stub}}]}`,
}

// addSentinels gives each ingress controller a route of the run's own, to be applied last. An Ingress has no
// status that says it is served. But once a request for the sentinel reaches its stub, the controller has
// loaded all that came before, and both the address and the way to the stubs are known to work.
func (d *draft) addSentinels() (objects []*kube.Object) {
	d.sentinels = map[*edge.Proxy]*kube.Object{}
	for i, p := range d.proxies {
		j := slices.IndexFunc(d.copies, func(c *replica) bool { return p.Modelled[c.origin] && sentinelSpecs[c.Kind()] != "" })
		if j < 0 {
			continue
		}
		model, name, class := d.copies[j], "sentinel-"+strconv.Itoa(i), "null"
		if named := model.Get("spec", "ingressClassName"); named != nil {
			class = strconv.Quote(named.Value)
		}
		parsed, _ := kube.Documents(source.Text{Data: "spec: " + fmt.Sprintf(sentinelSpecs[model.Kind()], class, name+"."+d.home+".test")})
		annotations := mapping("annotations")
		if legacy := model.Get("metadata", "annotations", "kubernetes.io/ingress.class"); legacy != nil {
			annotations.Children = []*kube.Node{legacy}
		}
		metadata := mapping("metadata", text("name", name), text("namespace", d.home), mapping("labels", text(runLabel, d.token)), annotations)
		d.sentinels[p] = &kube.Object{Node: mapping("", model.Field("apiVersion"), model.Field("kind"), metadata, parsed[0].Field("spec"))}
		objects = append(objects, d.sentinels[p])
	}
	if objects != nil {
		s := &service{namespace: d.home, name: "sentinel"}
		d.services = append(d.services, s)
		d.addPort(s, corev1.ServicePort{}, "80")
	}
	return objects
}

// await finds the way to the proxy of a query, and waits until it serves the copies. If it does not, the door is shut.
func (r *run) await(ctx context.Context, q *contract.Query) *door {
	d := &door{proxy: q.Subject.Proxy, addresses: r.Addresses}
	switch gateway, sentinel := r.replicaOf(gatewayOf(r.site, d.proxy)), r.sentinels[d.proxy]; {
	case sentinel != nil:
		d.shut = r.awaitSentinel(ctx, d, sentinel)
	case gateway == nil:
		d.shut = fmt.Errorf("nothing of %s is applied: the chosen targets have no route for it, or the source lacks the Gateway", d.proxy.Name)
	case gateway.refused:
		d.shut = fmt.Errorf("the cluster refuses %s", d.proxy.Name)
	default:
		d.shut = r.awaitGateway(ctx, d, gateway)
	}
	if d.shut != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		d.shut = fmt.Errorf("%s did not serve the routes within %s: %w", d.proxy.Name, r.Timeout, d.shut)
	}
	return d
}

// locate finds the pod of a door and, if there is no other way in, the address in an object's status.
func (r *run) locate(ctx context.Context, d *door, published *kube.Object) error {
	if d.pod = cmp.Or(d.pod, r.pod); d.addresses.given() || d.pod != nil {
		return nil
	}
	o, err := r.Client.Await(ctx, cluster.RefOf(published), func(o *kube.Object) bool { return statusAddress(o) != "" })
	if err != nil {
		return unless(ctx, err, "it has put no address in a status; give --address or --controller-pod")
	}
	d.addresses.host = statusAddress(o)
	return nil
}

// unless gives an error of waiting, or what was waited for if the time ran out.
func unless(ctx context.Context, err error, missing string) error {
	if ctx.Err() != nil {
		return errors.New(missing)
	}
	return err
}

func (r *run) awaitSentinel(ctx context.Context, d *door, sentinel *kube.Object) error {
	if err := r.locate(ctx, d, sentinel); err != nil {
		return err
	}
	host := sentinel.Name() + "." + r.home + ".test"
	last := errors.New("no request could be sent")
	for ; ctx.Err() == nil; pause(ctx) {
		for _, scheme := range []string{"https", "http"} { // A controller may redirect all of one, or refuse all of the other.
			wire, _ := traffic.Request{URL: scheme + "://" + host + "/"}.Wire()
			got, err := r.send(ctx, d, wire, traffic.Given{}, traffic.Outcome{})
			switch {
			case got.Backend != "":
				return nil
			case ctx.Err() == nil && scheme == "http":
				last = cmp.Or(err, fmt.Errorf("a request for a route of ngxproof's own gets %s", explain(got.Status)))
			}
		}
	}
	return last
}

func explain(status int) string {
	switch {
	case status == traffic.NoAnswer:
		return "no answer; is the address right?"
	case status >= 500:
		return fmt.Sprintf("%d; can the controller reach the stubs?", status)
	}
	return fmt.Sprintf("%d; does the controller watch all namespaces, and take this class?", status)
}

// awaitGateway goes by the status that the Gateway API prescribes, and then waits for a listener to answer.
func (r *run) awaitGateway(ctx context.Context, d *door, gateway *replica) error {
	programmed, err := r.Client.Await(ctx, cluster.RefOf(gateway.Object), func(o *kube.Object) bool {
		return o.Get("status", "conditions").Find("type", "Programmed").Get("status").String() == "True"
	})
	if err != nil {
		return unless(ctx, err, "it is not Programmed")
	}
	for _, c := range r.copies {
		if c.refused || !isChild(c, gateway) {
			continue
		}
		if _, err := r.Client.Await(ctx, cluster.RefOf(c.Object), func(o *kube.Object) bool { return len(o.Get("status", "parents").Items()) > 0 }); err != nil {
			return unless(ctx, err, c.origin.ID()+" has no status")
		}
	}
	if d.pod, err = r.podOf(ctx, gateway); err != nil {
		return unless(ctx, err, "its pod is not ready")
	}
	if err := r.locate(ctx, d, programmed); err != nil {
		return err
	}
	return r.awaitListener(ctx, d, gateway)
}

func isChild(route, gateway *replica) bool {
	return slices.ContainsFunc(route.Get("spec", "parentRefs").Items(), func(ref *kube.Node) bool {
		return ref.Get("name").String() == gateway.Name() && cmp.Or(ref.Get("namespace").String(), route.Namespace()) == gateway.Namespace() &&
			cmp.Or(ref.Get("kind").String(), "Gateway") == "Gateway"
	})
}

// podOf gives the pod that an implementation has made beside a Gateway, once it is ready, or nil if it makes none there.
func (r *run) podOf(ctx context.Context, gateway *replica) (*kube.Object, error) {
	pods, err := r.Client.List(ctx, cluster.Ref{APIVersion: "v1", Kind: "Pod", Namespace: gateway.Namespace()}, gatewayGroup+"/gateway-name="+gateway.Name(), 1)
	if err != nil || len(pods) == 0 {
		return nil, err
	}
	return r.Client.Await(ctx, cluster.RefOf(pods[0]), isReady)
}

// awaitListener waits until a port takes connections, so that no case takes a load balancer that is not up yet for a refusal.
func (r *run) awaitListener(ctx context.Context, d *door, gateway *replica) error {
	for ; ctx.Err() == nil; pause(ctx) {
		for _, l := range gateway.Get("spec", "listeners").Items() {
			port, _ := l.Get("port").Int()
			try, cancel := context.WithTimeout(ctx, requestTime)
			conn, err := d.dial(try, r.Client, uint16(port))
			if cancel(); err == nil {
				return conn.Close()
			}
		}
	}
	return errors.New("no listener takes a connection; is the address right?")
}

// pause waits before the next try, and reports whether there is time for one.
func pause(ctx context.Context) bool { return sleep(ctx, pollTime) }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
