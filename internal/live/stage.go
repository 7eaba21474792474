package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/kube"
)

const (
	// cleanupTime bounds the cleaning up, which an interruption does not end.
	cleanupTime = 30 * time.Second
	// deletesAtOnce hides the distance to the API server.
	deletesAtOnce = 8
)

var (
	namespaces = cluster.Ref{APIVersion: "v1", Kind: "Namespace"}
	ingresses  = cluster.Ref{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}
	// hostOwners are the kinds that a controller takes hosts from. A route of the Gateway API needs a Gateway.
	hostOwners = []cluster.Ref{ingresses, {APIVersion: "k8s.nginx.org/v1", Kind: "VirtualServer"}, {APIVersion: gatewayGroup + "/v1", Kind: "Gateway"}}
)

// survey looks at what is in the cluster already. It changes nothing.
func (r *run) survey(ctx context.Context) error {
	earlier, err := r.Client.List(ctx, namespaces, runLabel, 0)
	if err != nil {
		return fmt.Errorf("list namespaces: %w", err)
	}
	earlier = slices.DeleteFunc(earlier, func(o *kube.Object) bool { return o.Get("metadata", "deletionTimestamp") != nil })
	for _, o := range earlier {
		r.Warn(fmt.Sprintf("the namespace %s is from another run, of %s: delete it if that run is over", o.Name(), o.Get("metadata", "creationTimestamp")))
	}
	if r.Pod.Name != "" {
		pods, err := r.Client.List(ctx, r.Pod, "", 1)
		if len(pods) == 0 {
			return fmt.Errorf("--controller-pod: %w", cmp.Or(err, fmt.Errorf("the cluster has no %s", r.Pod)))
		}
		r.pod = pods[0]
	}
	if !r.Dedicated {
		others, err := r.Client.List(ctx, ingresses, "", 0)
		r.strangers = err != nil || slices.ContainsFunc(others, func(o *kube.Object) bool { return len(catchAlls(o)) > 0 })
		return nil
	}
	for _, kind := range hostOwners {
		others, err := r.Client.List(ctx, kind, "", 1)
		if err != nil && !errors.Is(err, cluster.ErrUnknownKind) {
			return fmt.Errorf("--dedicated: look for other routes: %w", err)
		} else if len(others) > 0 {
			return fmt.Errorf("--dedicated is for a cluster without other routes, and this one has %s", others[0].ID())
		}
	}
	return nil
}

// stage applies the draft: first all that routes need, then the routes by age, and last the sentinels.
func (r *run) stage(ctx context.Context, queries []*contract.Query) error {
	sentinels := r.addSentinels()
	r.users = givenUsers(queries)
	if err := r.apply(ctx, r.namespaceObjects()...); err != nil {
		return err
	}
	at, err := r.startStubs(ctx, queries)
	if err != nil {
		return err
	}
	var needs []*kube.Object
	for _, s := range r.services {
		needs = append(needs, r.serviceObjects(s, at)...)
	}
	for _, s := range r.secrets {
		o, err := r.secretObject(s, r.users)
		if err != nil {
			return err
		}
		needs = append(needs, o)
	}
	for _, wire := range r.wiring {
		wire(at.String())
	}
	if err := r.apply(ctx, needs...); err != nil {
		return err
	}
	if err := r.applyCopies(ctx); err != nil {
		return err
	}
	return r.apply(ctx, sentinels...)
}

func givenUsers(queries []*contract.Query) (users []string) {
	for _, q := range queries {
		users = append(users, q.Request.Given.Users...)
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// namespaceObjects gives the namespaces that hold something. Each has only those labels of the source's that a
// Gateway selects by, since others may mean something to the policies of the cluster.
func (d *draft) namespaceObjects() (objects []*kube.Object) {
	used := map[string]bool{d.home: true}
	for _, c := range d.copies {
		used[c.Namespace()] = true
	}
	for _, s := range d.services {
		used[s.namespace] = true
	}
	for _, s := range d.secrets {
		used[s.namespace] = true
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		o := &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: d.meta("", name)}
		if origin := d.site.Objects.Find("Namespace", "", d.sources[name]); origin != nil {
			for _, label := range origin.Get("metadata", "labels").Fields() {
				if d.selected[label.Key] && !isRunLabel(label) {
					o.Labels[label.Key] = label.Value
				}
			}
		}
		objects = append(objects, cluster.Untyped(o))
	}
	return objects
}

func (r *run) startStubs(ctx context.Context, queries []*contract.Query) (netip.Addr, error) {
	if r.StubAddress.IsValid() {
		local, err := startLocalStubs(r.StubAddress, r.ports)
		if err == nil {
			r.stubs = local
		}
		return r.StubAddress, err
	}
	pod := newPodStubs(r.ports, queries)
	r.stubs = pod
	return r.startPod(ctx, pod)
}

// applyCopies goes on after a refusal, as kubectl would.
func (r *run) applyCopies(ctx context.Context) error {
	for i, c := range r.copies {
		// An age is counted in whole seconds, so each of the source's starts a new one.
		if c.origin.Get("metadata", "creationTimestamp") != nil && i == 0 || i > 0 && r.site.CompareAge(r.copies[i-1].origin, c.origin) != 0 {
			sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		}
		if err := r.apply(ctx, c.Object); cluster.IsRefusal(err) {
			c.refused = true
			r.notices = append(r.notices, noticeOf(c.origin, Refusal, "", errors.Unwrap(err).Error()))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) apply(ctx context.Context, objects ...*kube.Object) error {
	for _, o := range objects {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A call that was cut short could take effect after the cleaning up.
		err := r.Client.Apply(context.WithoutCancel(ctx), o)
		if !cluster.IsDenial(err) {
			r.made = append(r.made, cluster.RefOf(o))
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", r.restore(o.ID()), err)
		}
	}
	return nil
}

// cleanUp deletes the namespaces first, which is enough if the process dies. It then deletes each object, so
// that the routes are gone when it returns.
func (r *run) cleanUp(ctx context.Context) error {
	if r.stubs != nil {
		r.stubs.stop()
	}
	command := fmt.Sprintf("kubectl delete namespace -l %s=%s", runLabel, r.token)
	if r.Keep && len(r.made) > 0 {
		r.Warn("the objects were kept; in the same context, remove them with: " + command)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(deletesAtOnce)
	failures := make([]error, len(r.made))
	for i, ref := range r.made {
		group.Go(func() error {
			failures[i] = r.Client.Delete(ctx, ref)
			return failures[i]
		})
	}
	err := group.Wait()
	if err == nil {
		return nil
	}
	var left []string
	for i, ref := range r.made {
		if failures[i] != nil {
			left = append(left, ref.String())
		}
	}
	r.Warn(fmt.Sprintf("left behind: %s; in the same context, remove them with: %s", strings.Join(left, ", "), command))
	return fmt.Errorf("could not clean up: %w", err)
}
