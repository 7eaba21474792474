// Package eval takes a request through nginx's phases.
//
// The phases are written once, over [term.Value]s, and ask a [World] whenever they must branch on
// something that is not constant. [Run] uses the world of one request, where everything is constant.
// The explore package supplies a world that stands for a class of requests, and tries every answer.
//
// What cannot be decided is never guessed silently: it is recorded as a doubt, with its line.
package eval

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A World supplies the request and the facts outside the config. A question that it cannot decide
// gets an error, which says why.
type World interface {
	// Input gives the value of a dimension.
	Input(term.Dim) term.Value
	// Headers names the headers that the client or the first backend may send.
	Headers(term.Kind) []string
	// Choose gives the arm of a value, or [term.NoArm].
	Choose(term.Value, *term.Table) (int, error)
	Equal(a, b term.Value) (bool, error)
	// Pin gives the constant that a value is known to be, or else the value.
	Pin(term.Value) term.Value
	// Widen gives a value that is the same for every request, but about which less need be known.
	Widen(term.Value) term.Value
	// File says what is at a path, given the tree of a config.
	File(*model.Config, term.Value) (term.FileKind, error)
	// Password reports whether a file accepts some credentials. The file is the nth that this request meets.
	Password(m *model.Config, file, authorization term.Value, nth string) (bool, error)
}

// A Socket is where a request arrives.
type Socket struct {
	// Addr is not valid where any address of the family will do.
	Addr      netip.Addr
	Port      uint16
	IPv4, TLS bool
}

// Options adapts a run to a class of requests.
type Options struct {
	// AnySNI leaves out the TLS settings, and asks which server the SNI names only if that can matter
	// to anything else.
	AnySNI bool
	// Guide, if set, can end the run early.
	Guide Guide
	// MaxSearches, if not 0, ends the run before one more search for a URI that is not constant.
	MaxSearches int
	// StopAtAccel ends the run where it would follow an X-Accel-Redirect.
	StopAtAccel bool
	// UpstreamNames gives the name to use for an upstream's members in the default proxy_redirect, so
	// that renaming an upstream changes nothing there.
	UpstreamNames map[string]string
}

// A Guide is told of each turn that a request or subrequest takes, and says whether the rest of the run
// is of interest.
type Guide interface {
	// Searching comes before the search for a location, and Found after it. The location may be nil.
	Searching(uri term.Value) (goOn bool)
	Found(*model.Location) (goOn bool)
	// Jumping comes before a named location is looked up.
	Jumping()
}

// An Effect is the outcome of a run, as terms.
type Effect struct {
	Fields Fields
	Answer Answer
	// Served says that the File field is a file that was found.
	Served bool
	// Refused says that an access check or a limit turned the request away, whatever page it then got.
	Refused bool
	// WrongScheme says that it was plain HTTP on a TLS port.
	WrongScheme bool
	Doubts      []*model.Doubt
	// Server is nil if the connection fails. Scopes are the blocks that the request went through,
	// and Locations the locations among them.
	Server    *model.Server
	Scopes    []*model.Scope
	Locations []*model.Location
	// Skipped says that the [Guide] ended the run.
	Skipped bool
	// Cut is set if [Options.MaxSearches] did: it is the directive that changed the URI last.
	Cut *syntax.Directive
	// Carried is set if [Options.StopAtAccel] did: it is all that the request takes along.
	Carried term.Value
}

// An Answer says who made the response.
type Answer uint8

// The makers of a response.
const (
	Closed    Answer = iota // nobody
	Generated               // nginx, from a return or one of its own pages
	Disk                    // nginx, having looked for a file
	Backend
)

// A Step is one thing that nginx does to a request.
type Step struct {
	What string `json:"what"`
	source.Pos
	// Directive is nil where a default applies.
	Directive *syntax.Directive `json:"-"`
	// Field is the one field of the outcome that the step decides. It is zero if the step steers the request.
	Field Field `json:"-"`
}

// run is what a request shares with its subrequests.
type run struct {
	Options
	model  *model.Config
	world  World
	socket Socket
	effect Effect

	tracing bool
	// opaque says that the run has met code that we cannot read.
	opaque bool
	steps  []Step
	// work counts expansions, against maxWork.
	work int

	listener *model.Listener
	server   *model.Server
	// host is the normalised Host, and target the request target. Each is empty if it was refused.
	host, target term.Value
	// peer is the address of the connection, and client that after real IP.
	peer, client term.Value
	realIP       realIPState
	// handshake holds the settings that the client has seen even if it gets no answer.
	handshake Fields
	// namedBySNI says that the name in the handshake is that of a server.
	namedBySNI bool
	// certificate says which client certificate was presented, if any.
	certificate term.Value
	// headers names the request's headers that nginx keeps. It is nil if nginx did not get to them.
	headers []string
	// vars holds the variables that were assigned or cached.
	vars map[string]term.Value
	// lastRead holds the last value of the others. It is kept only if an index has variables, and is
	// used only while stale is set.
	lastRead map[string]term.Value
	stale    bool
	// depth is how many variables are being computed, one inside the other.
	depth int
	// These list the password files, auth backends and later backends that were consulted.
	passwords, authorities, fallbacks []string
	// Each of these happens to the main request at most once.
	reachedBackend, failed bool
	main                   *request
}

// Class runs a class of requests.
func Class(m *model.Config, w World, socket Socket, opts Options) *Effect {
	return &serve(&run{Options: opts, model: m, world: w, socket: socket}).effect
}

func serve(x *run) *run {
	x.vars, x.effect.Fields = map[string]term.Value{}, make(Fields, 32)
	if x.model.IndexReadsVariables {
		x.lastRead = map[string]term.Value{}
	}
	x.peer = x.world.Input(term.Client.Dim())
	x.client = x.peer
	r := newRequest(x, x.effect.Fields)
	x.main, r.method = r, x.world.Input(term.Method.Dim())
	r.through((*request).connect)
	return x
}

// step records what a directive does to the course of the request.
func (r *request) step(d *syntax.Directive, format string, args ...any) {
	r.stepOn(Field{}, d, format, args...)
}

// stepOn records what a directive does to one field.
func (r *request) stepOn(f Field, d *syntax.Directive, format string, args ...any) {
	r.doubt(r.model.Placeholder(d))
	if !r.tracing {
		return
	}
	s := Step{What: fmt.Sprintf(format, args...), Pos: r.posOf(d), Directive: d, Field: f}
	if r.name != "" {
		s.What, s.Field = r.name+": "+s.What, Field{}
	}
	r.steps = append(r.steps, s)
}

// stepQuietly records a directive that was consulted, and that a reader need not be told of.
func (r *request) stepQuietly(d *syntax.Directive) { r.stepQuietlyOn(Field{}, d) }

func (r *request) stepQuietlyOn(f Field, d *syntax.Directive) {
	r.doubt(r.model.Placeholder(d))
	if r.tracing && d != nil {
		r.steps = append(r.steps, Step{Pos: d.Pos, Directive: d, Field: f})
	}
}

// posOf gives the place of a directive, or of the block in force where a default applies.
func (r *request) posOf(d *syntax.Directive) source.Pos {
	switch {
	case d != nil:
		return d.Pos
	case r.scope != nil:
		return r.scope.Block.Pos
	default:
		return r.model.HTTP.Block.Pos
	}
}

func (r *request) doubt(doubts ...*model.Doubt) {
	for _, d := range doubts {
		if d != nil && !slices.ContainsFunc(r.effect.Doubts, func(old *model.Doubt) bool { return *old == *d }) {
			r.effect.Doubts = append(r.effect.Doubts, d)
			r.opaque = r.opaque || d.Kind == model.Opaque
		}
	}
}

// undecided records that the model cannot follow the request past a directive.
func (r *request) undecided(d *syntax.Directive, reason string) {
	r.doubt(&model.Doubt{Unknown: finding.Unknown{Reason: reason, Pos: r.posOf(d)}, Kind: model.Unmodelled})
}

// choose gives the arm of a value. The directive is the one that asks.
func (r *request) choose(d *syntax.Directive, v term.Value, t *term.Table) int {
	arm, err := r.tryChoose(v, t)
	if err != nil {
		r.undecided(d, err.Error())
		return term.NoArm
	}
	return arm
}

func (r *request) tryChoose(v term.Value, t *term.Table) (int, error) {
	if t == nil || len(t.Entries) == 0 {
		return term.NoArm, nil
	}
	text, ok := v.Const()
	if !ok {
		return r.world.Choose(v, t)
	}
	i, err := t.Find(text)
	switch {
	case err != nil:
		return i, fmt.Errorf("the regex %s cannot be run on this request: %w", t.Entries[i].Regex, err)
	case i < 0:
		return term.NoArm, nil
	}
	return t.Entries[i].Arm, nil
}

// is reports whether a value is in a table.
func (r *request) is(d *syntax.Directive, v term.Value, t *term.Table) bool {
	return r.choose(d, v, t) != term.NoArm
}

// isSet reports whether a value is not empty.
func (r *request) isSet(d *syntax.Directive, v term.Value) bool {
	return !v.IsEmpty() && !r.is(d, v, term.Empty)
}

// lineOf gives the line behind the entry that takes a known value, or else fallback.
func lineOf(v term.Value, t *term.Table, lines []*syntax.Directive, fallback *syntax.Directive) *syntax.Directive {
	if text, ok := v.Const(); ok {
		if i, _ := t.Find(text); i >= 0 {
			return lines[i]
		}
	}
	return fallback
}

func (r *request) file(d *syntax.Directive, path term.Value) term.FileKind {
	r.apply(r.scope, model.Looking)
	kind, err := r.world.File(r.model, path)
	if err != nil {
		r.undecided(d, err.Error())
	}
	return kind
}
