package behaviour

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/strs"
	"github.com/ngxproof/ngxproof/internal/strset"
)

var unreachableLocation = &rule.Rule{
	ID:       "unreachable-location",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `No request reaches a location, because others take all its paths or no path can match it.

The first regex that matches wins, and it wins over every prefix but one with "^~". Locations see
the path decoded, with slashes merged, and without its query.

Put the narrower regex first, give a prefix "^~", or remove the location.`,
	Bad: `server {
    location ~ ^/api/       { proxy_pass http://api; }
    location ~ ^/api/admin/ { proxy_pass http://admin; }
}`,
	Good: `server {
    location ~ ^/api/admin/ { proxy_pass http://admin; }
    location ~ ^/api/       { proxy_pass http://api; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		var dead *probe.Place
		for _, pl := range p.Places {
			if pl.Location == nil || pl.Is(arg.LocationNamed) || pl.Within(dead) {
				continue
			}
			if regexSign(pl) != "" {
				dead = pl
			} else if isUnreachable(p, pl) {
				dead = pl
				reportUnreachable(pass, p, pl)
			}
		}
	}),
}

// isUnreachable reports whether it is proved that neither a location nor one in it is ever chosen.
func isUnreachable(p *probe.Prober, pl *probe.Place) bool {
	for l := range pl.Location.Within {
		if p.Choose(p.PlaceOf(l.Scope), strset.Set{}).Verdict != probe.Never {
			return false
		}
	}
	return true
}

func reportUnreachable(pass *rule.Pass, p *probe.Prober, pl *probe.Place) {
	at := pl.Block.Pos
	if pl.Parent.Is(arg.LocationRegex) && !pl.Is(arg.LocationRegex) {
		pass.Report(at, "no request reaches %s: inside a regex location nginx looks only at regexes", pl).Fix("write it as a regex, or move it out")
		return
	}
	asked := askedFor(p, pl)
	if _, verdict := p.Member(asked); verdict == probe.Never {
		reportImpossiblePath(pass, pl)
		return
	}
	uri, verdict := p.Member(asked.And(askedFor(p, pl.Parent)))
	if verdict == probe.Never {
		pass.Report(at, "no request reaches %s: it matches no path of %s, in which it is nested", pl, pl.Parent).
			Fix("match the whole path, or move it out")
		return
	}
	winner := p.Locate(pl, uri)
	if verdict != probe.Found || winner == nil || winner.Location == nil {
		pass.Report(at, "no request reaches %s: other locations take all its paths", pl).Fix("remove it, or narrow the others")
		return
	}
	r := pass.Report(at, "no request reaches %s: %s at %s takes its paths first", pl, winner, winner.Block.Pos)
	switch {
	case !pl.Is(arg.LocationRegex):
		r.Fix(`write "location ^~ %s", which wins over regexes`, pl.Location.Path)
	case winner.Is(arg.LocationRegex):
		r.Fix("move it above %s", winner)
	default:
		r.Fix("nest it in %s, or remove it", winner)
	}
	prove(r, p, trial{target: probe.Target(uri)}.at(p, winner), saying("goes to %s", winner))
}

// askedFor gives the ordinary paths that a place's own pattern matches.
func askedFor(p *probe.Prober, pl *probe.Place) strset.Set {
	if pl.Location == nil {
		return p.Ordinary()
	}
	return p.Solver().Patterns(pl.Location.Pattern()).And(p.Ordinary())
}

func reportImpossiblePath(pass *rule.Pass, pl *probe.Place) {
	if pl.Internal || !pl.Server.MergeSlashes || !servesFiles(pl) && pl.Handler == nil && pl.Is(arg.LocationRegex) && !isRooted(pl) {
		return // A rewrite or a subrequest can make any URI, and a needless refusal does no harm.
	}
	why := `nginx merges slashes and resolves "." and ".." first`
	if isRooted(pl) || !pl.Is(arg.LocationRegex) && !strings.HasPrefix(pl.Location.Path, "/") {
		why = `every path starts with "/"`
	}
	pass.Report(pl.Block.Pos, "no request reaches %s: %s", pl, why).Fix(`match the path as it is in $uri, from its first "/"`)
}

// isRooted reports whether a regex location asks for a path that starts with a letter.
func isRooted(pl *probe.Place) bool {
	rest, anchored := strings.CutPrefix(pl.Location.Path, "^")
	return anchored && arg.NameLen(rest) > 0
}

var literalLocationPattern = &rule.Rule{
	ID:       "literal-location-pattern",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `A location has a pattern, a query or an escape that nginx takes for plain text.

Only "~" and "~*" start a regex: "^~" and "=" do not, and there are no globs. No location sees the
query, and all see the path decoded.

Put "~" before a regex, drop the "*" of a prefix, and test the query with $arg_NAME.`,
	Bad:  `server { location /api/* { proxy_pass http://api; } }`,
	Good: `server { location /api/ { proxy_pass http://api; } }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			switch sign := regexSign(pl); sign {
			case "":
			case "?", `\?`:
				pass.Report(pl.Block.Pos, `%s asks for a %q, but a location never sees the query`, pl, "?").
					Fix("match the path alone, and test the query with $arg_NAME")
			case "%20":
				pass.Report(pl.Block.Pos, `%s asks for the text %q, but a location sees the path decoded`, pl, sign).
					Fix("write the space itself, and put quotes around the path")
			case "*":
				pass.Report(pl.Block.Pos, `%s matches only paths that have a %q in them: nginx has no globs`, pl, sign).
					Fix(`drop the "*", since a prefix matches all below it, or write a regex after "~"`)
			default:
				pass.Report(pl.Block.Pos, `%s is not a regex, so it matches only paths that have the text "%s" in them`, pl, sign).
					Fix(`write "location ~ %s"`, pl.Location.Path)
			}
		}
	}),
}

// regexSign gives the part of a location's path that shows it to mean something other than it does, or "".
func regexSign(pl *probe.Place) string {
	if pl.Location == nil || pl.Is(arg.LocationNamed) {
		return ""
	}
	text := pl.Location.Path
	if pl.Is(arg.LocationRegex) {
		// With an "=" after it, the question mark can only be that of a query.
		if _, query, ok := strings.Cut(text, `\?`); ok && arg.NameLen(query) > 0 && strings.HasPrefix(query[arg.NameLen(query):], "=") {
			return `\?`
		}
		return ""
	}
	for _, sign := range []string{".*", ".+", `\.`, `\d`, `\w`, "|", "[^", "[0-9]", "[a-z]", "^", "*", "?", "%20"} {
		if strings.Contains(text, sign) {
			return sign
		}
	}
	if strings.HasSuffix(text, "$") {
		return "$"
	}
	return ""
}

var regexOutranksPrefix = &rule.Rule{
	ID:       "regex-outranks-prefix",
	Severity: finding.Warning,
	Doc: `A regex for static files takes them from a prefix location that has its own backend or folder.

A regex wins over the longest prefix, and inherits nothing from it. The pages load, and their styles,
scripts and images get 404.

Give the prefix "^~", or nest the regex in the location whose files it is for.`,
	Bad: `server {
    root /srv/www;
    location /grafana/     { proxy_pass http://grafana; }
    location ~ \.(css|js)$ { expires 7d; }
}`,
	Good: `server {
    root /srv/www;
    location ^~ /grafana/  { proxy_pass http://grafana; }
    location ~ \.(css|js)$ { expires 7d; }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		hasAssetRegex := map[*probe.Place]bool{}
		for _, pl := range p.Places {
			hasAssetRegex[pl] = slices.ContainsFunc(pl.Inner().ByRegex, func(l *model.Location) bool { return l.Handler == nil && isForAssets(l) })
			if !pl.Is(arg.LocationPrefix) || pl.Internal || !hasAssetRegex[pl.Parent] {
				continue
			}
			if protocol, passes := protocolOf(pl.Scope); passes && protocol == model.Proxy || servesFiles(pl) && pl.Root != pl.Parent.Root {
				reportTakenAssets(pass, p, pl)
			}
		}
	}),
}

var assetExtensions = []string{"css", "js", "png", "jpg", "svg"}

// isForAssets reports whether a location is a regex for the endings of static files.
func isForAssets(l *model.Location) bool {
	return l.Kind == arg.LocationRegex && strings.Contains(l.Path, ".") && strs.ContainsAny(l.Path, assetExtensions...)
}

func reportTakenAssets(pass *rule.Pass, p *probe.Prober, pl *probe.Place) {
	for _, extension := range assetExtensions {
		uri := below(pl, "x."+extension)
		winner := p.Locate(pl, uri)
		if winner == nil || winner.Within(pl) || !winner.Is(arg.LocationRegex) || !servesFiles(winner) || lacksText(p, winner) {
			continue
		}
		// Files that are split off from the whole site, or by the prefix's own name, are meant to be.
		name := strings.Trim(pl.Location.Path, "/")
		if winner.Root.Path.At != nil && strings.Contains(winner.Location.Path, name) || pl.Handler == nil && sameFolder(pl.Root, winner.Root) {
			return
		}
		if a := (trial{target: probe.Target(uri), shows: hasStatus(404)}).at(p, winner); a != nil {
			r := pass.Report(pl.Block.Pos, "%s at %s takes the .%s files of %s, and looks for them elsewhere", winner, winner.Block.Pos, extension, pl)
			prove(r, p, a, outcome).Fix(`write "location ^~ %s", or nest the regex in it`, pl.Location.Path)
		}
		return
	}
}

func sameFolder(a, b *model.Root) bool {
	return a.Replaces == b.Replaces && slices.Equal(a.Path.Pieces, b.Path.Pieces)
}
