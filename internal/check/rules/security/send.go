package security

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strset"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A payload is what a client would like a value to be.
type payload struct {
	// examples are tried in turn. Where a regex takes none of them, a text that matches pattern will do.
	examples []string
	pattern  string
	// needs is a byte that all of them have, so that most captures need no search.
	needs byte
}

// A draft is a request that has no site yet.
type draft struct {
	// target is the path as it is sent.
	target, query string
	request       traffic.Request
}

// with gives the draft with a part set to a value.
func (d draft) with(in input, value string) draft {
	switch in.part {
	case decodedPath:
		d.target = probe.Target(value)
	case rawTarget:
		d.target = value
	case query:
		d.query = "?" + value
	case argument:
		// nginx reads the first of two with one name.
		d.query = "?" + in.name + "=" + value + strings.Replace(d.query, "?", "&", 1)
	case cookie:
		return d.with(input{part: header, name: "Cookie"}, in.name+"="+value)
	case header:
		headers := map[string]string{}
		maps.Copy(headers, d.request.Headers)
		headers[in.name], d.request.Headers = value, headers
	}
	return d
}

// meeting gives the draft with what an if asks for, where that is a plain value of a header, an
// argument or the method.
func (d draft) meeting(cond *model.If) draft {
	if cond == nil || cond.Negated || cond.Variable == "" {
		return d
	}
	value := "1"
	switch cond.Op {
	case arg.IfEqual:
		value = cond.Value.Prefix()
	case arg.IfMatch:
		value, _ = cond.Regex.Sample()
	}
	if in, ok := inputOf(strings.ToLower(cond.Variable)); ok && in.part > rawTarget {
		return d.with(in, value)
	} else if cond.Variable == "request_method" {
		d.request.Method = value
	}
	return d
}

// inject looks for a request from outside that puts a payload into an input of a use, and of which shows holds.
func inject(p *probe.Prober, u use, in input, load payload, shows func(*probe.Answer) bool) (probe.Answer, bool) {
	if slices.ContainsFunc(in.captures, func(c capture) bool { return !c.regex.MayCapture(c.group, load.needs) }) {
		return probe.Answer{}, false
	}
	for i := range len(load.examples) + 1 {
		d, ok := draft{}.meeting(u.cond), false
		switch {
		case i < len(load.examples) && in.captures == nil && in.part > rawTarget:
			d.target, ok = pathTo(p, u, strset.Set{})
			d = d.with(in, load.examples[i])
		case i < len(load.examples):
			d, ok = d.solved(p, u, in, p.Space().Literals(load.examples[i]))
		case load.pattern != "" && (in.captures != nil || in.part <= rawTarget):
			d, ok = d.solved(p, u, in, p.Set(load.pattern))
		}
		if !ok {
			continue
		}
		if a, ok := send(p, u.place, d, func(a *probe.Answer) bool { return a.Met(u.value.At) && shows(a) }); ok {
			return a, true
		}
	}
	return probe.Answer{}, false
}

// solved gives the draft with a target, and with an input that makes a member of a set.
func (d draft) solved(p *probe.Prober, u use, in input, values strset.Set) (_ draft, ok bool) {
	for _, c := range in.captures {
		var err error
		if values, err = p.Space().Capturing(c.regex, c.group, values); err != nil {
			return d, false
		}
	}
	if in.part <= rawTarget {
		if in.captures == nil {
			values = p.Set(`^/[\w./-]*\z`).Then(values).Then(p.Set(`^[\w./-]*\z`))
		}
		if in.part == decodedPath {
			paths := values.And(p.Set(`^/[^\x00]*\z`)).Minus(p.Set(`//|/\.\.?(/|\z)`))
			if d.target, ok = pathTo(p, u, paths); ok && strings.HasSuffix(d.target, "/") {
				if file, ok := pathTo(p, u, paths.Minus(p.Set(`/\z`))); ok {
					d.target = file
				}
			}
			return d, ok
		}
		target, verdict := p.Member(values.And(p.Set(`^/[!-~]*\z`)))
		return d.with(in, target), verdict == probe.Found
	}
	value, verdict := p.Member(values.And(p.Set(`^[!-~]*\z`)))
	if verdict == probe.Found {
		d.target, ok = pathTo(p, u, strset.Set{})
	}
	return d.with(in, value), ok
}

// pathTo gives the target of a path that leads to a use. The zero set stands for the ordinary paths.
func pathTo(p *probe.Prober, u use, paths strset.Set) (string, bool) {
	narrow := func(re *model.Regex) {
		if paths == (strset.Set{}) {
			paths = p.Ordinary()
		}
		paths = paths.And(p.Solver().Patterns(re.Table.Entries...))
	}
	if u.rewrite != nil {
		narrow(u.rewrite.Regex)
	}
	if c := u.cond; c != nil && c.Regex != nil && !c.Negated && (c.Variable == "uri" || c.Variable == "request_uri") {
		narrow(c.Regex)
	}
	switch {
	case u.place.Location != nil && !u.place.Is(arg.LocationNamed):
		choice := p.Choose(u.place, paths)
		return probe.Target(choice.URI), choice.Verdict == probe.Found
	case paths == strset.Set{}:
		return "/x", true
	}
	member, verdict := p.Member(paths)
	return probe.Target(member), verdict == probe.Found
}

// send sends a draft from another machine, and wants an answer that no unseen part of the config could change.
func send(p *probe.Prober, pl *probe.Place, d draft, shows func(*probe.Answer) bool) (probe.Answer, bool) {
	a := p.Send(pl, d.target+d.query, d.request, func(a *probe.Answer) bool {
		return !a.Site.Local() && a.Request.Given.ClientCertificate == "" && p.Sure(a) && shows(a)
	})
	return a, a.Verdict == probe.Found
}

// fetch is send for a request that should get content. If nginx misses a file that wanted holds of, it
// sends the request again with that file given.
func fetch(p *probe.Prober, pl *probe.Place, d draft, wanted func(file string) bool) (probe.Answer, bool) {
	var file string
	a, ok := send(p, pl, d, func(a *probe.Answer) bool {
		file = ""
		if i := slices.IndexFunc(a.Sought, wanted); i >= 0 {
			file = a.Sought[i]
		}
		return file != "" || admitted(a)
	})
	if !ok || file == "" || a.Effect.Served && a.Outcome.File == path.Clean(file) {
		return a, ok && admitted(&a)
	}
	d.request.Given.Files = []string{path.Clean(file)}
	if folder, _, climbs := strings.Cut(file, "/../"); climbs {
		d.request.Given.Files = append(d.request.Given.Files, folder+"/")
	}
	return send(p, pl, d, admitted)
}

func anyFile(file string) bool { return !strings.HasSuffix(file, "/") }

// admitted reports whether a request got content.
func admitted(a *probe.Answer) bool { return !a.Effect.Refused && a.Outcome.Status/100 == 2 }

// fate says what becomes of a request that is admitted.
func fate(a probe.Answer) string {
	switch o := a.Outcome; {
	case a.Effect.Answer == eval.Backend && o.UpstreamParams["SCRIPT_FILENAME"] != "":
		return "runs " + o.UpstreamParams["SCRIPT_FILENAME"]
	case a.Effect.Answer == eval.Backend:
		return "is passed to " + o.Backend
	case a.Effect.Served:
		return "reads " + o.File
	case o.Redirect != "":
		return "is redirected to " + o.Redirect
	}
	return "gets " + strconv.Itoa(a.Outcome.Status)
}
