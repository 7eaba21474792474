package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/credential"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/redact"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Report is what the cluster had to say of the objects, in the names of the source.
type Report struct {
	Notices []Notice `json:"notices"`
	// Config is the part of the controller's nginx config that the objects made. It is empty if it was not read.
	Config string `json:"config,omitempty"`
}

// A Notice is one thing that was said of an object.
type Notice struct {
	Object string `json:"object"`
	source.Pos
	Kind    NoticeKind `json:"kind"`
	Reason  string     `json:"reason,omitempty"`
	Message string     `json:"message"`
	// Trouble is false for a plain acknowledgement.
	Trouble bool `json:"trouble"`
}

// A NoticeKind says where a notice comes from.
type NoticeKind string

// The kinds.
const (
	// Refusal is the verdict of the API server or of an admission webhook.
	Refusal   NoticeKind = "refusal"
	Event     NoticeKind = "event"
	Condition NoticeKind = "condition"
	// LeftOut is a field that ngxproof did not apply.
	LeftOut NoticeKind = "left-out"
)

// badIfTrue lists the conditions of the Gateway API that hold when something is wrong.
var badIfTrue = []string{"Conflicted", "PartiallyInvalid", "OverlappingTLSConfig"}

func noticeOf(o *kube.Object, kind NoticeKind, reason, message string) Notice {
	return Notice{Object: o.ID(), Pos: o.Nearest("metadata", "name"), Kind: kind, Reason: reason, Message: message, Trouble: true}
}

func (n Notice) at(pos source.Pos) Notice {
	n.Pos = pos
	return n
}

// report gathers what it can. What it cannot read is a warning, since the cases have been judged.
func (r *run) report(ctx context.Context, doors []*door) *Report {
	said, failure := r.hearsay(ctx)
	config, unread := r.readConfig(ctx, doors)
	if err := errors.Join(failure, unread); err != nil && ctx.Err() == nil {
		r.Warn("the report is incomplete: " + r.restore(err.Error()))
	}
	notices := slices.Concat(r.omitted, r.notices, said)
	for i := range notices {
		notices[i].Message = r.restore(strings.Join(strings.Fields(notices[i].Message), " "))
	}
	slices.SortFunc(notices, func(a, b Notice) int {
		return cmp.Or(a.Compare(b.Pos), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	return &Report{Notices: append([]Notice{}, slices.Compact(notices)...), Config: config}
}

// hearsay reads the events and the status of the copies.
func (r *run) hearsay(ctx context.Context) (notices []Notice, err error) {
	origins, lists := map[string]*kube.Object{}, []cluster.Ref{}
	for _, c := range r.copies {
		origins[c.ID()] = c.origin
		for _, list := range []cluster.Ref{{APIVersion: c.APIVersion(), Kind: c.Kind()}, {APIVersion: "v1", Kind: "Event"}} {
			if list.Namespace = c.Namespace(); !c.refused && !slices.Contains(lists, list) {
				lists = append(lists, list)
			}
		}
	}
	for _, list := range lists {
		objects, err := r.Client.List(ctx, list, "", 0)
		if err != nil {
			return notices, err
		}
		for _, o := range objects {
			about := o.Get("involvedObject").Strings()
			if origin := origins[about["kind"]+"/"+about["namespace"]+"/"+about["name"]]; origin != nil {
				n := noticeOf(origin, Event, o.Get("reason").String(), o.Get("message").String())
				n.Trouble = o.Get("type").String() != "Normal"
				notices = append(notices, n)
			} else if origin := origins[o.ID()]; origin != nil {
				notices = append(notices, conditions(origin, o.Get("status"))...)
			}
		}
	}
	return notices, nil
}

// conditions gives those of a status at any depth, and the state in which F5's controller sums its own up.
func conditions(origin *kube.Object, status *kube.Node) (notices []Notice) {
	if state := status.Get("state").String(); state != "" {
		n := noticeOf(origin, Condition, state+": "+status.Get("reason").String(), status.Get("message").String())
		n.Trouble = state != "Valid"
		notices = append(notices, n)
	}
	status.Walk(func(part *kube.Node) {
		for _, condition := range part.Get("conditions").Items() {
			c := condition.Strings()
			n := noticeOf(origin, Condition, c["type"]+"="+c["status"]+": "+c["reason"], c["message"])
			n.Trouble = (c["status"] == "True") == slices.Contains(badIfTrue, c["type"])
			notices = append(notices, n)
		}
	})
	return notices
}

// readConfig gives what the run's objects made of the config in the files, or else of that in the pods.
func (r *run) readConfig(ctx context.Context, doors []*door) (string, error) {
	var parts []string
	for _, pattern := range r.ConfigFiles {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			files = []string{pattern} // Reading it says why.
		}
		for _, file := range files {
			config, err := os.ReadFile(file)
			if err != nil {
				return "", err
			}
			parts = append(parts, r.ownBlocks(config)...)
		}
	}
	for i, d := range doors {
		if d.pod == nil || r.ConfigFiles != nil || slices.ContainsFunc(doors[:i], func(e *door) bool { return e.pod == d.pod }) {
			continue
		}
		config, err := r.Client.Exec(ctx, cluster.RefOf(d.pod), proxyContainer(d.pod).Get("name").String(), "nginx", "-T")
		if err != nil {
			return "", err
		}
		parts = append(parts, r.ownBlocks(config)...)
	}
	return hideCredentials(r.restore(strings.Join(parts, ""))), nil
}

// ownBlocks gives the servers, upstreams and maps of a config that name the run. The others are not the user's to see.
func (n *names) ownBlocks(config []byte) (blocks []string) {
	top, _ := syntax.Parse("", config) // What is read before a fault is still worth showing.
	for _, d := range top {
		inner := []*syntax.Directive{d}
		if d.Name == "http" || d.Name == "stream" {
			inner = d.Block
		}
		for _, d := range inner {
			if block := syntax.Format([]*syntax.Directive{d}); bytes.Contains(block, []byte(n.token)) {
				blocks = append(blocks, string(block))
			}
		}
	}
	return blocks
}

// hideCredentials hides those that the controller's own settings put in every server.
func hideCredentials(config string) string {
	var values redact.Values
	for _, m := range credential.Scan(config) {
		values = append(values, m.Value)
	}
	return values.Func()(config)
}
