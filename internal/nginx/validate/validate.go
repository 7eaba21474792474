// Package validate reports what "nginx -t" of a given release would refuse in a directive tree.
//
// It reports every fault in one run, at the line that nginx names or, where nginx names none or
// only the end of the http block, at the line to edit. It judges the text alone: what depends on
// the machine, such as files, users, names to resolve and the modules of a build, is never an
// error. Nor is anything that a part of the config which we cannot see could put right. Faults in
// tokens and includes are the syntax package's to report. docs/check.md lists the rules.
package validate

import (
	"fmt"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// The rules of this package's findings. It also uses syntax.RuleSyntax and syntax.RuleUnfilled.
const (
	ruleUnknownDirective = "unknown-directive"
	ruleThirdParty       = "third-party-directive"
	ruleContext          = "wrong-context"
	ruleVersion          = "wrong-version"
	ruleArguments        = "invalid-arguments"
	ruleRegex            = "invalid-regex"
	ruleDuplicate        = "duplicate"
	ruleConflict         = "conflict"
	ruleMissing          = "missing-directive"
	ruleUnknownVariable  = "unknown-variable"
	ruleReadOnly         = "read-only-variable"
	ruleUnknownReference = "unknown-reference"
)

// Config checks a configuration as that release of nginx would. The findings are sorted.
func Config(cfg *syntax.Config, v catalog.Version) []finding.Finding {
	c := &checker{
		version:     v,
		regexes:     map[string]compiled{},
		strangers:   map[strangerKey]stranger{},
		zones:       map[string]*zone{},
		folders:     map[string]use{},
		logBuffers:  map[string]logBuffer{},
		modules:     map[string]*syntax.Directive{},
		threadPools: map[string]*syntax.Directive{},
		ports:       map[portKey]bool{},

		includes:      sync.OnceValue(cfg.IncludeGraph),
		includedTwice: map[string]bool{},
	}
	if cfg.Fragment {
		c.unseen = "the main file, which is not in this tree"
	}
	top := &block{context: catalog.Main, section: newSection(catalog.Main)}
	c.sections = append(c.sections, top.section)
	c.walk(top, cfg.Directives)
	for _, check := range c.deferred {
		check()
	}
	for _, s := range c.sections {
		c.finishSection(s)
	}
	c.checkEvents(cfg, top)
	c.settlePlusOnly()
	return finding.Sort(c.findings)
}

// A checker holds what one pass over a config has learnt so far.
type checker struct {
	version  catalog.Version
	findings []finding.Finding
	// deferred holds the checks that need the whole config.
	deferred []func()
	sections []*section
	events   *block
	// includes is needed only for a fault, and includedTwice names the files that were reported as such.
	includes      func() *syntax.IncludeGraph
	includedTwice map[string]bool

	// unseen names a part of the config that we cannot read, which may declare anything.
	unseen string
	// foreign names a module that may define variables of which we do not know.
	foreign string
	// plus says that the config is for NGINX Plus, which takes what plusOnly would refuse.
	plus     bool
	plusOnly []finding.Finding

	regexes     map[string]compiled
	strangers   map[strangerKey]stranger
	zones       map[string]*zone
	folders     map[string]use
	logBuffers  map[string]logBuffer
	modules     map[string]*syntax.Directive
	threadPools map[string]*syntax.Directive
	ports       map[portKey]bool
	// overrun says that there were more than maxStrangers.
	overrun bool
	// rangeWork counts the steps spent on ranges of ports and addresses.
	rangeWork int
}

// maxRangeWork bounds the steps spent on ranges, of which one short line can ask for 65,536.
// Beyond it ranges are no longer compared with one another.
const maxRangeWork = 1 << 18

// report adds a finding. The pointer is for setting Fix, and is good until the next finding.
func (c *checker) report(severity finding.Severity, at source.Pos, rule, format string, args ...any) *finding.Finding {
	c.findings = append(c.findings, finding.Finding{Rule: rule, Severity: severity, Pos: at, Message: fmt.Sprintf(format, args...)})
	return &c.findings[len(c.findings)-1]
}

// fail reports an error at the line that nginx would name for d.
func (c *checker) fail(d *syntax.Directive, rule, format string, args ...any) *finding.Finding {
	return c.report(finding.Error, place(d), rule, format, args...)
}

// lacks reports a fault that a directive out of our sight could put right: an error only if we see
// the whole config. It must not be called before the walk has ended.
func (c *checker) lacks(d *syntax.Directive, rule, format string, args ...any) *finding.Finding {
	f := c.fail(d, rule, format, args...)
	if c.unseen != "" {
		soften(f, c.unseen)
	}
	return f
}

func soften(f *finding.Finding, unseen string) {
	f.Severity = finding.Warning
	f.Message += ", unless that is settled by " + unseen
}

// later runs check once the whole config has been read.
func (c *checker) later(check func()) { c.deferred = append(c.deferred, check) }

// takeFindings removes and gives the findings from the mark on.
func (c *checker) takeFindings(mark int) []finding.Finding {
	taken := append([]finding.Finding(nil), c.findings[mark:]...)
	c.findings = c.findings[:mark]
	return taken
}

// settlePlusOnly reports what only NGINX Plus takes, unless the config shows that it is for NGINX Plus.
func (c *checker) settlePlusOnly() {
	if !c.plus {
		c.findings = append(c.findings, c.plusOnly...)
	}
}

// place gives the line of the ";" or "{" of d, which nginx reports, with the column of the name if it is on that line.
func place(d *syntax.Directive) source.Pos {
	if d.Pos.Line == d.End.Line {
		return d.Pos
	}
	return d.End
}

// closeOf gives the line of the "}" of d, where nginx reports what a whole block lacks.
func closeOf(d *syntax.Directive) source.Pos {
	if d.CloseLine <= d.End.Line {
		return place(d)
	}
	return source.Pos{File: d.End.File, Line: d.CloseLine}
}

// quote shows the start of a user's word in a message.
func quote(word string) string {
	const longest = 80
	if len(word) > longest {
		word = word[:longest] + "..."
	}
	return fmt.Sprintf("%q", word)
}
