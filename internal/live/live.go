// Package live runs contracts on the real controller of a cluster that the user names.
//
// It applies copies of the routes, in throwaway namespaces and in front of stubs, and deletes them again however
// the run ends. It never applies a workload of the source, a value of one of its Secrets, or anything outside
// those namespaces. On a controller that is shared it uses throwaway host names, and refuses what could reach
// other hosts. What cannot be staged is unknown. docs/controller-sandbox.md describes how it works.
package live

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// Options say where the controller is, and how it and the stubs reach each other.
type Options struct {
	Client *cluster.Client
	// Dedicated says that the cluster has no other routes, so that hosts keep their names and nothing is refused.
	Dedicated bool
	// Addresses are where the controller takes requests. Without any, that is Pod or the address in a status.
	Addresses Addresses
	// Pod is the controller's. It has no name if none is given.
	Pod cluster.Ref
	// ConfigFiles hold the config of a controller that is a process of this machine.
	ConfigFiles []string
	// StubAddress is where the controller reaches this machine. Without it, stubs run in a pod of StubImage.
	StubAddress netip.Addr
	StubImage   string
	// Timeout bounds the wait for the stubs and the controller.
	Timeout time.Duration
	// Keep leaves the objects in the cluster.
	Keep bool
	// Warn tells the user of what is in the cluster and should not be. It is called even if the run fails.
	Warn func(string)
}

// running is read-locked by each run that may have objects in a cluster.
var running sync.RWMutex

// AwaitCleanup returns when each run that was interrupted has cleaned up or given up, and lets no other start.
// It is for the moment before the process exits.
func AwaitCleanup() { running.Lock() }

// A run is one staging of a draft in a cluster.
type run struct {
	Options
	*draft
	stubs stubs
	// pod is the one of the options, or nil.
	pod *kube.Object
	// users are those that any case is given.
	users []string
	// made holds all that may have been created, in that order.
	made []cluster.Ref
	// strangers says that routes of others may take the requests for a host that has none of its own.
	strangers bool
	// client is the address from which the controller sees requests come, once a stub has been told.
	client  netip.Addr
	notices []Notice
}

// Run puts queries to the controller, and ends each. It gives no report if it fails before that, and both a report
// and an error if it only cannot clean up.
func Run(ctx context.Context, queries []*contract.Query, opts Options) (report *Report, err error) {
	if len(queries) == 0 {
		return &Report{Notices: []Notice{}}, nil
	}
	first, _ := queries[0].Home()
	if i := slices.IndexFunc(queries, func(q *contract.Query) bool { c, _ := q.Home(); return c != first }); i >= 0 {
		other, _ := queries[i].Home()
		return nil, fmt.Errorf("the cases are for both %s and %s, which are not deployed together: choose with --environment or --target", first.Name, other.Name)
	}
	r := &run{Options: opts}
	if r.draft, err = newDraft(queries, newNames(!opts.Dedicated)); err != nil {
		return nil, err
	}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	running.RLock()
	defer running.RUnlock()
	defer func() { err = errors.Join(err, r.cleanUp(ctx)) }()
	return r.perform(ctx, queries)
}

func (r *run) perform(ctx context.Context, queries []*contract.Query) (*Report, error) {
	if err := r.stage(ctx, queries); err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	var doors []*door
	for _, q := range queries {
		if !slices.ContainsFunc(doors, func(d *door) bool { return d.proxy == q.Subject.Proxy }) {
			doors = append(doors, r.await(patience, q))
		}
	}
	settled := time.Now().Add(settleTime)
	for _, q := range queries {
		d := doors[slices.IndexFunc(doors, func(d *door) bool { return d.proxy == q.Subject.Proxy })]
		if actual, err := r.put(ctx, d, q, settled); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			q.Waive(r.restore(err.Error()))
		} else {
			q.Answer(actual)
		}
	}
	return r.report(ctx, doors), ctx.Err()
}
