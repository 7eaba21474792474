package printer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// This file decides whose fault it is when nginx -t refuses a trial: the build's, the sandbox's or the config's.

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	// ofBuild matches the reasons that another build might not give.
	ofBuild = pattern(`requires (?:ngx_|PCRE|OpenSSL|zlib)|not supported|unsupported|built without|invalid event type|_curves_list`)
	// ofSystem matches a failed system call, which tells of the sandbox and not of production.
	ofSystem = pattern(`failed \(\d+: |host not found`)
	// ofWords matches the reasons that hold whatever else a config has.
	ofWords = pattern(`^invalid |duplicate|^conflicting |^pcre2?_compile|^could not build|cannot (?:have|be)|is outside location|is not allowed here|has no opening|is not terminated|_cipher_list|missing|^the closing bracket`)
	quotes  = pattern(`"[^"]*"`)
	// valued matches the directives whose arguments may be secrets.
	valued = pattern(`^(?:set|if|return|rewrite|map|sub_filter|secure_link.*|.*_(?:header|trailer|param|pass|body))$`)
)

// Concede takes note of a refusal that is not the config's fault, at a line of the printed text or at
// line 0. If it reports true, the trial has been printed again without the cause.
func (t *Trial) Concede(reason string, line int) bool {
	d := t.directiveAt(reason, line)
	name, isVariable := between(reason, `unknown "`, `" variable`)
	_, isBuiltIn := catalog.LookupVariable(name)
	mayLack := !t.build.Exact || t.isIncomplete() // A module may be loaded.
	switch {
	case isVariable && !t.unknownVariables[name] && (t.isIncomplete() || isBuiltIn && mayLack):
		t.unknownVariables[name] = true
	case d == nil || t.objectionTo(d) != "":
		return false
	case strings.HasPrefix(reason, "unknown directive") && (mayLack || d.Pos == source.Pos{}):
		t.lacks[d.Name] = "it was built without that module"
	case (ofBuild().MatchString(reason) || mayBeNewer(d, reason)) && !t.build.Exact && d.Pos != source.Pos{}:
		t.refused[place{d.Pos, d.Name}] = "it was built without that feature"
	default:
		return false
	}
	t.print()
	return true
}

// mayBeNewer reports whether a refusal is of a parameter that a later release may have. The catalog
// dates those of all other directives.
func mayBeNewer(d *syntax.Directive, reason string) bool {
	return strings.HasPrefix(reason, "invalid parameter") && slices.Contains([]string{"listen", "server", "resolver"}, d.Name)
}

// Judge gives a refusal that was not conceded at its place in the source, or else says why it proves nothing.
func (t *Trial) Judge(reason string, line int) (refusal *finding.Unknown, doubt string) {
	d := t.directiveAt(reason, line)
	message := t.restore(reason, d)
	switch {
	case ofSystem().MatchString(reason), strings.Contains(message, t.layout.Token), line > 0 && (d == nil || d.Pos == source.Pos{}):
		return nil, "nginx fails on what the sandbox has added: " + quotes().ReplaceAllString(message, `"..."`)
	case ofBuild().MatchString(reason) && !t.build.Exact:
		return nil, "this build of nginx lacks something: " + message
	case t.isIncomplete() && !ofWords().MatchString(reason):
		return nil, "nginx misses something that the sandbox does not have: " + message
	}
	at := source.Pos{File: slices.Concat(t.cfg.Sources, []string{""})[0]}
	walk(t.tree, func(first *syntax.Directive) {
		if at.Line == 0 && first.Pos.Line > 0 {
			at = first.Pos
		}
	})
	return &finding.Unknown{Reason: message, Pos: cmp.Or(d, &syntax.Directive{Pos: at}).Pos}, ""
}

// restore puts back what our paths stand for, and hides the arguments that may be secret.
func (t *Trial) restore(reason string, d *syntax.Directive) string {
	if d != nil && !strings.HasPrefix(reason, "unknown ") && !strings.HasPrefix(reason, "pcre") {
		if _, known := catalog.Lookup(d.Name, catalog.Anywhere); !known || valued().MatchString(d.Name) {
			reason = quotes().ReplaceAllStringFunc(reason, func(quoted string) string {
				if known && quoted == strconv.Quote(d.Name) {
					return quoted
				}
				return `"..."`
			})
		}
	}
	var pairs []string
	for _, what := range t.scratch {
		pairs = append(pairs, "unix:"+t.standIn(what), what, t.standIn(what), what)
	}
	return strings.NewReplacer(pairs...).Replace(reason)
}

// directiveAt gives the directive that nginx objects to. Where it names no line, that is the first of the
// config's own that the reason speaks of.
func (t *Trial) directiveAt(reason string, line int) (found *syntax.Directive) {
	if line > 0 {
		reread, _ := syntax.Parse(stage.ConfigFile, t.Config)
		return directiveAt(line, reread, t.tree)
	}
	for _, matches := range suspects(reason) {
		walk(t.tree, func(d *syntax.Directive) {
			if found == nil && d.Pos.Line > 0 && matches(d) {
				found = d
			}
		})
	}
	return found
}

// suspects gives tests for the directive that a reason is about, the best first.
func suspects(reason string) (tests []func(*syntax.Directive) bool) {
	if name, ok := between(reason, `unknown "`, `" variable`); ok {
		return append(tests, func(d *syntax.Directive) bool {
			return slices.ContainsFunc(slices.Collect(variablesIn(d)), func(used string) bool { return strings.EqualFold(used, name) })
		})
	}
	for _, quoted := range quotes().FindAllString(reason, -1) {
		word := strings.Trim(quoted, `"`)
		tests = append(tests, func(d *syntax.Directive) bool {
			return slices.ContainsFunc(d.Args, func(arg string) bool { return arg == word || arg == "zone="+word })
		}, named(word))
	}
	if _, rest, ok := strings.Cut(reason, "you should increase "); ok {
		setting, _, _ := strings.Cut(strings.TrimPrefix(rest, "either "), ":")
		hash, _, _ := strings.Cut(setting, "_hash")
		tests = append(tests, named(setting), named(strings.TrimSuffix(hash, "s")), named(hash), named("http"))
	}
	return tests
}

// Places gives the origin of each printed directive, in order.
func (t *Trial) Places() (places []source.Pos) {
	walk(t.tree, func(d *syntax.Directive) { places = append(places, d.Pos) })
	return places
}
