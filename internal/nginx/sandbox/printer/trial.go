package printer

import (
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stage"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// This file prints a config for nginx -t. That serves no request, so far more can stay as it is written:
// only what nginx would open, bind, resolve or load as it reads the config is replaced or left out.

var (
	// inert directives name a file, a socket or a system setting that nginx -t does not touch.
	inert = strings.Fields(`root alias auth_basic_user_file client_body_in_file_only aio thread_pool dav_methods ssi daemon master_process env
		pcre_jit timer_resolution worker_processes worker_priority worker_cpu_affinity worker_rlimit_nofile worker_rlimit_core worker_shutdown_timeout`)
	inertEnds = []string{"_bind", "_store", "_cache"}
	// ours are the directives for which the sandbox has its own, or which matter only to a running nginx.
	ours = strings.Fields(`user pid lock_file working_directory debug_points debug_connection ssl_stapling ssl_stapling_verify ssl_stapling_file
		ssl_stapling_responder ssl_ocsp ssl_ocsp_responder ssl_dhparam ssl_session_ticket_key quic_host_key`)
	oursEnds = []string{"_temp_path", "ssl_crl", "ssl_password_file"}

	// inner gives the context inside a block, by its name and the context around it.
	inner = map[string]map[catalog.Context]catalog.Context{
		"events":       {catalog.Main: catalog.Events},
		"http":         {catalog.Main: catalog.HTTP},
		"stream":       {catalog.Main: catalog.Stream},
		"server":       {catalog.HTTP: catalog.Server, catalog.Stream: catalog.StreamServer},
		"upstream":     {catalog.HTTP: catalog.Upstream, catalog.Stream: catalog.StreamUpstream},
		"location":     {catalog.Server: catalog.Location, catalog.Location: catalog.Location},
		"if":           {catalog.Server: catalog.ServerIf, catalog.Location: catalog.LocationIf},
		"limit_except": {catalog.Location: catalog.LimitExcept},
	}
)

// A Trial is a config on its way through nginx -t: it is printed, and printed again after each concession.
type Trial struct {
	// Config is the text to test. Omitted lists what it lacks, of the things that nginx would have judged.
	Config  []byte
	Omitted []finding.Unknown

	cfg    *syntax.Config
	build  Build
	layout stage.Layout
	// defined holds the variables that the config defines, in lower case.
	defined map[string]bool
	objections

	tree []*syntax.Directive
	// upstreams holds the names of the upstreams that are printed in the current top-level block, in lower case.
	upstreams map[string]bool
	// scratch holds what each of our sockets and files stands for, by its number.
	scratch []string
	numbers map[string]int
}

// A Build is the nginx that a config is tested on.
type Build struct {
	Version catalog.Version
	// Exact says that it is the one that will run the config, so that what it lacks is a fault.
	Exact bool
}

// NewTrial prints a config for the first time.
func NewTrial(cfg *syntax.Config, build Build, layout stage.Layout) *Trial {
	t := &Trial{cfg: cfg, build: build, layout: layout, defined: definedIn(cfg.Directives), objections: newObjections()}
	t.print()
	return t
}

func (t *Trial) print() {
	t.Omitted, t.scratch, t.numbers = nil, nil, map[string]int{}
	body := t.block(t.cfg.Directives, catalog.Main)
	for _, d := range body {
		if d.Name == "http" && d.HasBlock {
			d.Block = append(d.Block, t.httpNeeds(d.Block)...)
		}
	}
	if !slices.ContainsFunc(body, named("events")) && t.isIncomplete() {
		body = append(body, withBlock(line("events"), nil))
	}
	body = append(body, line("pid", t.layout.Scratch("pid")), line("lock_file", t.layout.Scratch("lock")), line("error_log", "stderr"))
	t.tree, t.Config = body, syntax.Format(body)
	slices.SortStableFunc(t.Omitted, func(a, b finding.Unknown) int { return a.Compare(b.Pos) })
	t.Omitted = slices.Compact(t.Omitted)
}

// isIncomplete reports whether production's config has more in it than the one that is printed.
func (t *Trial) isIncomplete() bool { return t.cfg.Fragment || len(t.Omitted) > 0 }

// httpNeeds gives what keeps nginx from its built-in paths, and stands in for what is not printed.
func (t *Trial) httpNeeds(http []*syntax.Directive) (needs []*syntax.Directive) {
	add := func(d *syntax.Directive) {
		if t.lacks[d.Name] == "" && !slices.ContainsFunc(http, named(d.Name)) {
			needs = append(needs, d)
		}
	}
	add(line("access_log", "off"))
	for _, user := range tempPathUsers {
		add(line(user+"_temp_path", t.layout.Scratch(user)))
	}
	for _, name := range slices.Sorted(maps.Keys(t.unknownVariables)) {
		needs = append(needs, withBlock(line("map", "", "$"+name), nil))
	}
	return needs
}

// wideHashes gives the sizes that a file which is not printed may have set. They must come before the first map.
func (t *Trial) wideHashes(http []*syntax.Directive) (sizes []*syntax.Directive) {
	for _, hash := range hashes {
		for name, size := range map[string]string{hash + "_hash_bucket_size": hashBucketSize, hash + "_hash_max_size": hashMaxSize} {
			if t.lacks[name] == "" && !slices.ContainsFunc(http, named(name)) {
				sizes = append(sizes, line(name, size))
			}
		}
	}
	slices.SortFunc(sizes, func(a, b *syntax.Directive) int { return strings.Compare(a.Name, b.Name) })
	return sizes
}

func (t *Trial) block(directives []*syntax.Directive, in catalog.Context) (printed []*syntax.Directive) {
	if in == catalog.HTTP || in == catalog.Stream {
		t.upstreams = map[string]bool{}
		for _, d := range directives {
			if d.Name == "upstream" && len(d.Args) == 1 && d.HasBlock && t.admit(d, in) != nil {
				t.upstreams[strings.ToLower(d.Args[0])] = true
			}
		}
	}
	for _, d := range directives {
		if spec := t.admit(d, in); spec != nil {
			if d = t.directive(d, spec, in); d != nil {
				printed = append(printed, d)
			}
		}
	}
	return printed
}

func isMalformed(d *syntax.Directive, spec *catalog.Directive, in catalog.Context) bool {
	return spec.Contexts&in == 0 || d.HasBlock != spec.Block || len(d.Args) < spec.MinArgs
}

// admit gives the catalog's entry for a directive, or nil if it is to be left out.
func (t *Trial) admit(d *syntax.Directive, in catalog.Context) *catalog.Directive {
	if d.Remark != 0 {
		return nil
	}
	spec, known := catalog.Lookup(d.Name, in)
	if !known {
		spec, known = catalog.Lookup(d.Name, catalog.Anywhere)
	}
	switch {
	case d.Name == "include":
		t.omit(d, "is not in the tree")
	case !known || spec.ThirdParty:
		t.omit(d, "is not a directive of nginx's own")
	case isMalformed(d, spec, in) && !spec.Harmless:
		t.omit(d, "is malformed")
	case !t.build.Exact && !hasWords(spec, d, t.build.Version):
		t.omit(d, "is not in nginx "+t.build.Version.String()+" in this form")
	case t.admitWords(d):
		return spec
	}
	return nil
}

// hasWords reports whether a release has a directive and each of its parameters.
func hasWords(spec *catalog.Directive, d *syntax.Directive, version catalog.Version) bool {
	for i := range d.Args {
		if value, _, ok := spec.Match(d.Args, i); ok && !version.AtLeast(value.Since) {
			return false
		}
	}
	return spec.In(version)
}

func (t *Trial) admitWords(d *syntax.Directive) bool {
	why := t.obstacle(d, t.defined)
	if why != "" {
		t.omit(d, why)
	}
	return why == ""
}

func (t *Trial) omit(d *syntax.Directive, why string) {
	t.Omitted = append(t.Omitted, omission(d, why))
}

func (t *Trial) directive(d *syntax.Directive, spec *catalog.Directive, in catalog.Context) *syntax.Directive {
	endsIn := func(ends ...string) bool {
		return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(d.Name, end) })
	}
	switch {
	case isMalformed(d, spec, in): // nginx refuses it before it reads any block.
		bare := *d
		bare.Block = nil
		return &bare
	case d.HasBlock:
		return t.nested(d, in)
	case spec.Harmless, slices.Contains(inert, d.Name), endsIn(inertEnds...):
		return d
	case slices.Contains(ours, d.Name), endsIn(oursEnds...):
		return nil
	case d.Name == "listen":
		return t.listen(d)
	case d.Name == "error_log":
		return withFirst(d, "stderr")
	case d.Name == "access_log" && (d.Args[0] == "off" || strings.Contains(d.Args[0], "$") && !strings.HasPrefix(d.Args[0], "syslog:")):
		return d // A name with variables is opened for each request.
	case d.Name == "access_log", endsIn("_cache_path"):
		return withFirst(d, t.standIn(d.Args[0]))
	case endsIn("_certificate", "_certificate_key"):
		return withFirst(d, t.layout.Own(stage.CertificateFile))
	case endsIn("_pass") && spec.Variables && strings.Contains(d.Args[0], "$"):
		return d
	case endsIn("_pass"):
		return withFirst(d, t.unnamed(d.Args[0]))
	case d.Name == "server", d.Name == "resolver", d.Name == "set_real_ip_from":
		return withArgs(d, addresses(d)...)
	}
	t.omit(d, "could reach outside the sandbox")
	return nil
}

func withFirst(d *syntax.Directive, first string) *syntax.Directive {
	return withArgs(d, append([]string{first}, d.Args[1:]...)...)
}

func (t *Trial) nested(d *syntax.Directive, in catalog.Context) *syntax.Directive {
	context, holdsDirectives := inner[d.Name][in]
	switch {
	case syntax.IsTable(d.Name):
		return withBlock(d, slices.DeleteFunc(slices.Clone(d.Block), func(row *syntax.Directive) bool {
			if row.Name == "include" || row.HasBlock {
				t.omit(row, "is not in the tree")
				return true
			}
			return !t.admitWords(row)
		}))
	case !holdsDirectives:
		t.omit(d, "the sandbox does not print")
		return nil
	}
	body := t.block(d.Block, context)
	switch has := func(name string) bool { return slices.ContainsFunc(body, named(name)) }; {
	case context == catalog.HTTP && (t.cfg.Fragment || slices.ContainsFunc(d.Block, named("include"))):
		body = append(t.wideHashes(body), body...)
	case context == catalog.Server && !slices.ContainsFunc(d.Block, named("listen")):
		body = append(body, t.listen(implicitListen()))
	case d.Name == "server" && !has("listen") && slices.ContainsFunc(d.Block, named("listen")):
		body = append(body, line("listen", "unix:"+t.standIn("the server at "+d.Pos.String())))
	case d.Name == "upstream" && !has("server") && len(body) < len(d.Block):
		body = append(body, line("server", "unix:"+t.standIn(d.Args[0])))
	}
	return withBlock(d, body)
}
