package validate

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const (
	// gzipBuffer is the buffer of a compressed log that sets none.
	gzipBuffer = 64 << 10
	// maxSyslogTag is the longest tag that RFC 3164 allows.
	maxSyslogTag = 32
)

var (
	logLevels      = []string{"debug", "info", "notice", "warn", "error", "crit", "alert", "emerg"}
	debugLevels    = []string{"debug_core", "debug_alloc", "debug_mutex", "debug_event", "debug_http", "debug_mail", "debug_stream"}
	syslogFacility = []string{
		"kern", "user", "mail", "daemon", "auth", "intern", "lpr", "news", "uucp", "clock", "authpriv", "ftp", "ntp",
		"audit", "alert", "cron", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
	}
)

// A logBuffer is how an access log is buffered. All that buffer one file must agree.
type logBuffer struct {
	size, flush, gzip int64
	at                *syntax.Directive
}

func (c *checker) handleLog(u use) {
	switch u.Name {
	case "log_format":
		c.logFormat(u)
	case "access_log":
		c.accessLog(u)
	case "open_log_file_cache":
		c.cacheWithMax(u)
	}
}

func (c *checker) logFormat(u use) {
	s, name, texts := u.in.section, u.Args[0], u.Args[1:]
	c.noteDeclared(u, name)
	// nginx minds the case when it looks for a duplicate, but not when it looks up a format.
	switch first := s.logFormats[strings.ToLower(name)]; {
	case name == "combined" && s.family == catalog.AnyHTTP:
		c.fail(u.Directive, ruleDuplicate, `duplicate log format "combined": nginx defines it itself`).Fix = "choose another name"
	case first != nil && first.Args[0] == name:
		c.duplicate(u.Directive, first, "log format "+quote(name))
	default:
		s.logFormats[strings.ToLower(name)] = u.Directive
	}
	if escape, ok := strings.CutPrefix(texts[0], "escape="); ok {
		if texts = texts[1:]; escape != "default" && escape != "json" && escape != "none" {
			c.invalid(u, u.Args[1], `the escaping must be "default", "json" or "none"`)
		}
	}
	for _, text := range texts {
		c.template(s, u.Directive, text)
		pieces, _ := arg.ParseTemplate(text)
		for _, p := range pieces {
			if p.Group != 0 { // A format has no captures: "$1" is a variable like any other.
				c.useVariable(s, u.Directive, string(rune('0'+p.Group)))
			}
		}
	}
}

func (c *checker) accessLog(u use) {
	switch file := u.Args[0]; {
	case file == "off":
		if len(u.Args) > 1 {
			c.invalid(u, u.Args[1], `nothing may follow "off"`)
		}
		return
	case strings.HasPrefix(file, "syslog:"):
		c.syslog(u)
	default:
		c.template(u.in.section, u.Directive, file)
	}
	switch {
	case len(u.Args) > 1:
		c.useLogFormat(u, u.Args[1])
		c.logBuffer(u)
	case u.in.section.family == catalog.AnyStream:
		c.fail(u.Directive, ruleArguments, `"access_log" in stream must name a log format`)
	}
}

func (c *checker) useLogFormat(u use, name string) {
	s, key := u.in.section, strings.ToLower(name)
	if s.logFormats[key] != nil || key == "combined" && s.family == catalog.AnyHTTP || hasPlaceholder(name) {
		return
	}
	if strings.Contains(name, "=") {
		c.fail(u.Directive, ruleArguments, `%s in "access_log" stands where the log format belongs`, quote(name)).
			Fix = `put a format, such as "combined", before it`
		return
	}
	c.later(func() {
		f := c.lacks(u.Directive, ruleUnknownReference, `unknown log format %s: no "log_format" before this line declares it`, quote(name))
		if late := s.logFormats[key]; late != nil {
			f.Fix = `move the "log_format" at ` + late.Pos.String() + " before this line"
		}
	})
}

func (c *checker) logBuffer(u use) {
	b := logBuffer{at: u.Directive}
	if text, ok := u.param(2, "gzip"); ok {
		b.size, b.gzip = gzipBuffer, 1
		if level, ok := number(strings.TrimPrefix(text, "=")); ok {
			b.gzip = level
		}
	}
	if text, ok := u.param(2, "buffer="); ok {
		if b.size, _ = catalog.Size.Parse(text); b.size == 0 {
			return
		}
	}
	text, _ := u.param(2, "flush=")
	b.flush, _ = catalog.Msec.Parse(text)
	file := u.Args[0]
	key := u.spec.Module + " " + file
	switch first, known := c.logBuffers[key]; {
	case b.size == 0 && b.flush != 0:
		c.fail(u.Directive, ruleArguments, `"flush=" in "access_log" needs "buffer=" or "gzip"`)
	case b.size == 0:
	case strings.Contains(file, "$") || strings.HasPrefix(file, "syslog:"):
		c.fail(u.Directive, ruleConflict, "a log that goes to syslog, or has variables in its name, cannot be buffered")
	case !known:
		c.logBuffers[key] = b
	case first.size != b.size || first.flush != b.flush || first.gzip != b.gzip:
		c.fail(u.Directive, ruleConflict, "access log %s is buffered in another way at %s", quote(file), place(first.at))
	}
}

func (c *checker) errorLog(u use) {
	if strings.HasPrefix(u.Args[0], "syslog:") {
		c.syslog(u)
	} else if size, ok := strings.CutPrefix(u.Args[0], "memory:"); ok && !isKind(catalog.Size, 1)(size) {
		c.invalid(u, u.Args[0], `a size must follow "memory:"`)
	}
	levels := u.Args[1:]
	for i, level := range levels {
		mark := len(c.findings)
		switch {
		case level == "json":
			c.fail(u.Directive, ruleArguments, `"json" in "error_log" is only in NGINX Plus`)
			c.holdForPlus(mark)
		case !slices.Contains(logLevels, level) && !slices.Contains(debugLevels, level):
			c.invalid(u, level, "the log level must be "+oneOf(logLevels))
		case i > 0 && (slices.Contains(logLevels, level) || slices.Contains(logLevels, levels[0])):
			c.invalid(u, level, "there can only be one log level")
		}
	}
}

// syslog checks a first argument that starts with "syslog:".
func (c *checker) syslog(u use) {
	seen := map[string]bool{}
	for param := range strings.SplitSeq(strings.TrimPrefix(u.Args[0], "syslog:"), ",") {
		key, value, hasValue := strings.Cut(param, "=")
		switch {
		case param == "nohostname":
		case !hasValue || !slices.Contains([]string{"server", "facility", "severity", "tag"}, key):
			c.invalid(u, param, "a syslog parameter must be server=, facility=, severity=, tag= or nohostname")
		case seen[key]:
			c.fail(u.Directive, ruleDuplicate, "duplicate syslog parameter %q", key)
		case key == "server":
			c.endpoint(u, value, false)
		case key == "facility" && !slices.Contains(syslogFacility, value):
			c.invalid(u, param, "it is not a syslog facility")
		case key == "severity" && !slices.Contains(logLevels, value):
			c.invalid(u, param, "the severity must be "+oneOf(logLevels))
		case key == "tag" && (len(value) > maxSyslogTag || arg.NameLen(value) < len(value)):
			c.invalid(u, param, "a tag has at most 32 letters, digits and underscores")
		}
		seen[key] = true
	}
	if !seen["server"] {
		c.fail(u.Directive, ruleArguments, `the syslog target of %q has no "server="`, u.Name)
	}
}
