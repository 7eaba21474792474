package validate

import (
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A use is one directive where it stands.
type use struct {
	*syntax.Directive
	spec *catalog.Directive
	in   *block
}

// prefix gives "proxy" for proxy_pass.
func (u use) prefix() string {
	prefix, _, _ := strings.Cut(u.Name, "_")
	return prefix
}

// param gives what follows the prefix in the last argument, from the first'th on, that has it.
func (u use) param(first int, prefix string) (value string, found bool) {
	for _, a := range u.Args[first:] {
		if rest, ok := strings.CutPrefix(a, prefix); ok {
			value, found = rest, true
		}
	}
	return value, found
}

// A block is one block of directives.
type block struct {
	// opener is nil for the main context.
	opener  *syntax.Directive
	parent  *block
	section *section
	context catalog.Context
	// settings has one entry for each official directive so far, so the catalog bounds its length.
	settings []setting
	// previous is the directive before the one that is being checked.
	previous *syntax.Directive
	// open says that it holds an include that was not read, or a third party's directive.
	open bool

	// location is set for a location whose arguments could be read.
	location *arg.Location
	// paths holds the locations in this block that are not regular expressions.
	paths map[pathKey]*syntax.Directive
	// limits holds the zones that limit_req and limit_conn name in this block.
	limits map[string]*syntax.Directive
	// referers holds the names in valid_referers.
	referers hostSet
	// tls13 says that its ssl_protocols may enable TLSv1.3.
	tls13 bool
	// noBackup is the balancing method of an upstream, if it takes no backup servers.
	noBackup string
}

// A setting is the uses of one directive in one block.
type setting struct {
	first *syntax.Directive
	more  []*syntax.Directive
}

func (b *block) setting(name string) *setting {
	for i := range b.settings {
		if b.settings[i].first.Name == name {
			return &b.settings[i]
		}
	}
	return nil
}

// add records d, and gives the first use of the same directive before it, if any.
func (b *block) add(d *syntax.Directive) *syntax.Directive {
	if s := b.setting(d.Name); s != nil {
		s.more = append(s.more, d)
		return s.first
	}
	b.settings = append(b.settings, setting{first: d})
	return nil
}

// own gives the first use of a directive in this block, or nil.
func (b *block) own(name string) *syntax.Directive {
	if s := b.setting(name); s != nil {
		return s.first
	}
	return nil
}

// all gives the uses of a directive in this block.
func (b *block) all(name string) []*syntax.Directive {
	if s := b.setting(name); s != nil {
		return append([]*syntax.Directive{s.first}, s.more...)
	}
	return nil
}

// holder gives the nearest block, from b outwards, that has the directive, or nil.
func (b *block) holder(name string) *block {
	for b != nil && b.setting(name) == nil {
		b = b.parent
	}
	return b
}

// inherited gives the first use of a directive that applies in b, or nil.
func (b *block) inherited(name string) *syntax.Directive {
	if h := b.holder(name); h != nil {
		return h.own(name)
	}
	return nil
}

// value gives the first argument of the directive that applies in b, or "".
func (b *block) value(name string) string {
	if d := b.inherited(name); d != nil && len(d.Args) > 0 {
		return d.Args[0]
	}
	return ""
}

// isOn reports whether a flag that is off by default is on in b.
func (b *block) isOn(name string) bool { return strings.EqualFold(b.value(name), "on") }

// A section is an http, stream or mail block. Each has its own variables, upstreams and listeners.
type section struct {
	// family is the contexts inside it.
	family catalog.Context
	// blocks holds its servers and all blocks inside them.
	blocks []*block

	// defined holds the config's own variables, in lower case.
	defined  map[string]bool
	pending  []variableUse
	unfilled map[*syntax.Directive]unfilled
	// inherits remembers the answers of isInherited.
	inherits map[string]bool

	upstreams   map[string]*upstream
	logFormats  map[string]*syntax.Directive
	charsetMaps map[[2]string]bool
	sockets     map[socketKey]*socket
	// tuned holds the prefixes, such as "proxy", whose buffers have been set anywhere.
	tuned map[string]bool
}

func newSection(family catalog.Context) *section {
	return &section{
		family:      family,
		defined:     map[string]bool{},
		unfilled:    map[*syntax.Directive]unfilled{},
		inherits:    map[string]bool{},
		upstreams:   map[string]*upstream{},
		logFormats:  map[string]*syntax.Directive{},
		charsetMaps: map[[2]string]bool{},
		sockets:     map[socketKey]*socket{},
		tuned:       map[string]bool{},
	}
}

// innerContext gives the context of the block of u, or 0 if its block holds rows of data.
func innerContext(u use) catalog.Context {
	const servers = catalog.Server | catalog.StreamServer | catalog.MailServer
	switch family := u.in.section.family; u.Name {
	case "events":
		return catalog.Events
	case "http":
		return catalog.HTTP
	case "stream":
		return catalog.Stream
	case "mail":
		return catalog.Mail
	case "server":
		return servers & family
	case "upstream":
		return (catalog.Upstream | catalog.StreamUpstream) & family
	case "location":
		return catalog.Location
	case "limit_except":
		return catalog.LimitExcept
	case "if":
		if u.in.context&(catalog.Server|catalog.ServerIf) != 0 {
			return catalog.ServerIf
		}
		return catalog.LocationIf
	}
	return 0
}

// familyOf gives all the contexts of the top-level block that c lies in.
func familyOf(c catalog.Context) catalog.Context {
	for _, family := range []catalog.Context{catalog.AnyHTTP, catalog.AnyStream, catalog.AnyMail} {
		if c&family != 0 {
			return family
		}
	}
	return catalog.Main | catalog.Events
}
