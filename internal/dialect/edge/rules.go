package edge

import (
	"fmt"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A Rule is a kind of fault that the dialects report. The routes family of rules documents each.
type Rule struct {
	ID string
	// Severity is the highest that its findings have.
	Severity finding.Severity
}

// The rules.
var (
	// Unclaimed is an object that no controller takes.
	Unclaimed = Rule{"unclaimed-route", finding.Error}
	// UnknownAnnotation has the controller's prefix and a name that its release does not know.
	UnknownAnnotation = Rule{"unknown-annotation", finding.Error}
	// InvalidAnnotation has a value that the controller does not take.
	InvalidAnnotation = Rule{"invalid-annotation", finding.Error}
	// ForeignAnnotation is meant for another controller.
	ForeignAnnotation = Rule{"foreign-annotation", finding.Error}
	// IdleAnnotation is valid, and has no effect where it stands.
	IdleAnnotation = Rule{"ineffective-annotation", finding.Warning}
	// UnknownSetting and InvalidSetting are keys of a controller's ConfigMap.
	UnknownSetting = Rule{"unknown-controller-setting", finding.Error}
	InvalidSetting = Rule{"invalid-controller-setting", finding.Error}
	// Conflict is a host, a path, a listener or a policy's target that is claimed twice.
	Conflict = Rule{"route-conflict", finding.Error}
	// Shadowed is a route whose requests all go to another.
	Shadowed = Rule{"shadowed-route", finding.Error}
	// Rejected is an object, a rule or a listener that the controller or its webhook does not accept.
	Rejected = Rule{"rejected-route", finding.Error}
	// Unattached is a route that no listener, master or VirtualServer takes.
	Unattached = Rule{"unattached-route", finding.Error}
	// Unresolved is a reference to a policy, a filter or a delegated route that is not there.
	Unresolved = Rule{"unresolved-route-reference", finding.Error}
	// MissingGrant is a reference to another namespace that no ReferenceGrant allows.
	MissingGrant = Rule{"missing-reference-grant", finding.Error}
	// OrphanCanary is a canary with no primary.
	OrphanCanary = Rule{"orphan-canary", finding.Error}
	// MissingCapture is a rewrite that uses a group that its path does not have.
	MissingCapture = Rule{"rewrite-target-capture", finding.Error}
	// MisreadPath is a path that matches otherwise than it is written: a regex taken as text, or text as a regex.
	MisreadPath = Rule{"misread-route-path", finding.Error}
	// RefusedSnippet is a snippet that the controller does not allow.
	RefusedSnippet = Rule{"refused-snippet", finding.Error}
	// BrokenConfig is a line for which nginx refuses the config that all routes share.
	BrokenConfig = Rule{"broken-controller-config", finding.Error}
)

// Finding gives a fault of an object, which is nil if none is to blame.
func (r Rule) Finding(in *kube.Object, at source.Pos, format string, args ...any) finding.Finding {
	f := finding.Finding{Rule: r.ID, Severity: r.Severity, Message: fmt.Sprintf(format, args...), Pos: at}
	if in != nil {
		f.Object = in.ID()
	}
	return f
}
