package behaviour

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

var missingCapture = &rule.Rule{
	ID:       "missing-capture",
	Severity: finding.Warning,
	Snippets: rule.AnyNginx,
	Doc: `$1 to $9 is used where no regex has such a group, so it is empty.

In a rewrite the groups are those of its own regex. A prefix location has none.

Put parentheses around the part of the regex that is meant.`,
	Bad:  `server { rewrite ^/blog/.* /news/$1 permanent; }`,
	Good: `server { rewrite ^/blog/(.*) /news/$1 permanent; }`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			for statement := range pl.Statements() {
				if rw, ok := statement.(*model.Rewrite); ok {
					checkRewriteGroups(pass, p, pl, rw)
				}
			}
			if pl.Location == nil || pl.Is(arg.LocationNamed) || pl.Internal {
				continue // It may be meant for the groups of the location that led here.
			}
			for _, t := range captureUses(pl) {
				if group := lastGroup(t); group > groupsAround(p, pl) && !hasRegexMap(p.Model, t.Pieces) {
					r := pass.Report(t.At.Pos, "%s uses $%d, but no regex of %s has such a group, so it is empty", t.At.Name, group, pl)
					prove(r, p, trial{meets: t.At}.at(p, pl), outcome).Fix("make the location a regex with %d or more groups", group)
				}
			}
		}
	}),
}

func checkRewriteGroups(pass *rule.Pass, p *probe.Prober, pl *probe.Place, rw *model.Rewrite) {
	d, group := rw.Directive(), lastGroup(rw.To)
	if rw.Query != nil {
		group = max(group, lastGroup(*rw.Query))
	}
	if group <= rw.Regex.Groups() || hasRegexMap(p.Model, rw.To.Pieces) {
		return
	}
	t := trial{meets: d, shows: func(a *probe.Answer) bool { return said(a, d) }}
	if uris := samples(rw.Regex); uris != nil && !rw.Regex.Table.Has(pathTo(p, pl)) {
		t.target = probe.Target(uris[0])
	}
	r := pass.Report(d.Pos, "%s uses $%d, but its regex has no such group, so that part is empty", spell(d), group)
	prove(r, p, t.at(p, pl), outcome).Fix("put parentheses around the part that is meant; for a group of an earlier regex, give it a name")
}

// captureUses gives the templates of a place's own block that have $1 to $9, in the order in which
// nginx expands them. Those of a rewrite have their own groups.
func captureUses(pl *probe.Place) []model.Template {
	var all []model.Template
	for statement := range pl.Statements() {
		switch s := statement.(type) {
		case *model.Set:
			all = append(all, s.Value)
		case *model.Return:
			if s.Text != nil {
				all = append(all, *s.Text)
			}
		}
	}
	if own(pl.Scope, "alias") != nil || own(pl.Scope, "root") != nil {
		all = append(all, pl.Root.Path)
	}
	if try := pl.TryFiles; try != nil {
		all = append(all, try.Files[0].Name, try.Fallback)
	}
	if protocol, ok := protocolOf(pl.Scope); ok {
		all = append(all, pl.Passes[protocol].URL)
		for _, f := range pl.Backends[protocol].Send {
			if lastGroup(f.Value) > 0 && slices.Contains(pl.Block.Block, f.Value.At) {
				all = append(all, f.Value)
			}
		}
	}
	return slices.DeleteFunc(all, func(t model.Template) bool { return lastGroup(t) == 0 })
}

// groupsAround gives the most groups that any regex on the way to a place, or in it, may have.
func groupsAround(p *probe.Prober, pl *probe.Place) (groups int) {
	const most = 9
	if slices.ContainsFunc(pl.Server.Names, func(name string) bool { return strings.HasPrefix(name, "~") }) || !p.Spend(len(pl.Server.Script)) {
		return most
	}
	for ; pl != nil; pl = pl.Parent {
		if pl.Is(arg.LocationRegex) {
			groups = max(groups, pl.Location.Regex.Groups())
		}
		for statement := range pl.Statements() {
			if re := regexOf(statement); re != nil {
				groups = max(groups, re.Groups())
			}
		}
	}
	return groups
}

func regexOf(statement model.Statement) *model.Regex {
	switch s := statement.(type) {
	case *model.Rewrite:
		return s.Regex
	case *model.If:
		return s.Regex
	}
	return nil
}

func hasRegexMap(m *model.Config, pieces []arg.Piece) bool { return regexMapIn(m, pieces) != "" }

// regexMapIn gives the first variable among some pieces that a map with regexes defines, or "".
func regexMapIn(m *model.Config, pieces []arg.Piece) string {
	for _, piece := range pieces {
		if v := m.Variables[piece.Variable]; v != nil && v.Lookup != nil && v.Lookup.Regexes != nil {
			return piece.Variable
		}
	}
	return ""
}

var overwrittenCapture = &rule.Rule{
	ID:       "overwritten-capture",
	Severity: finding.Error,
	Doc: `A location's $1 is used after another regex has run, so it no longer holds what the location captured.

Each rewrite, and each if with a regex, empties or replaces $1 to $9, whether it matches or not. A map does
so when one of its regexes matches.

Name the group, as in (?<name>...), and use $name.`,
	Bad: `server {
    location ~ ^/files/(.+)$ {
        if ($http_user_agent ~ bot) { return 403; }
        alias /srv/files/$1;
    }
}`,
	Good: `server {
    location ~ ^/files/(?<file>.+)$ {
        if ($http_user_agent ~ bot) { return 403; }
        alias /srv/files/$file;
    }
}`,
	Nginx: probe.Rule(func(pass *rule.Pass, p *probe.Prober) {
		for _, pl := range p.Places {
			for statement := range pl.Statements() {
				if rw, ok := statement.(*model.Rewrite); ok && lastGroup(rw.To) > 0 {
					reportMapFirst(pass, p, rw.To, nil, "the rewrite")
				}
			}
			if !pl.Is(arg.LocationRegex) {
				continue
			}
			for _, t := range captureUses(pl) {
				if lastGroup(t) <= pl.Location.Regex.Groups() && reportOverwritten(pass, p, pl, t) {
					break
				}
			}
		}
	}),
}

const nameTheGroup = "give the group a name, as in (?<name>...), and use $name"

func reportOverwritten(pass *rule.Pass, p *probe.Prober, pl *probe.Place, t model.Template) (reported bool) {
	group := lastGroup(t)
	if last := lastRegexBefore(pl, t.At); last != nil {
		if regexOf(last).Groups() >= group {
			return false // It may be meant for that regex.
		}
		d := last.Directive()
		r := pass.Report(t.At.Pos, "$%d is empty in %s: the regex of the %s at %s has run since %s captured it", group, t.At.Name, d.Name, d.Pos, pl)
		prove(r, p, trial{meets: t.At, shows: func(a *probe.Answer) bool { return a.Met(d) }}.at(p, pl), outcome).Fix(nameTheGroup)
		return true
	}
	return reportMapFirst(pass, p, t, readBefore(pl, t.At), pl.String())
}

// reportMapFirst reports a capture that is used after a map with regexes, in its own template or in earlier pieces.
func reportMapFirst(pass *rule.Pass, p *probe.Prober, t model.Template, earlier []arg.Piece, captor string) (reported bool) {
	group := lastGroup(t)
	end := slices.IndexFunc(t.Pieces, func(piece arg.Piece) bool { return piece.Group == group })
	name := regexMapIn(p.Model, slices.Concat(earlier, t.Pieces[:end]))
	if name != "" {
		pass.Report(t.At.Pos, "$%s is read before the $%d of %s, and where a regex of that map matches, $%d is no longer what %s captured", name, group, t.At.Name, group, captor).
			Fix(nameTheGroup).As(finding.Warning)
	}
	return name != ""
}

// readBefore gives what the script of a place expands before it comes to a directive.
func readBefore(pl *probe.Place, d *syntax.Directive) (pieces []arg.Piece) {
	for statement := range pl.Statements() {
		if statement.Directive() == d {
			break
		}
		switch s := statement.(type) {
		case *model.Set:
			pieces = append(pieces, s.Value.Pieces...)
		case *model.If:
			pieces = append(pieces, s.Subject.Pieces...)
		}
	}
	return pieces
}

// lastRegexBefore gives the last statement with a regex that always runs before a directive of a place, or nil.
func lastRegexBefore(pl *probe.Place, d *syntax.Directive) (last model.Statement) {
	for statement, block := range pl.Statements() {
		if statement.Directive() == d {
			break
		}
		if block == nil && regexOf(statement) != nil {
			last = statement
		}
	}
	return last
}
