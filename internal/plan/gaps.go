package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// doubt notes why all requests are unknown, once for each line.
func (p *pair) doubt(at source.Pos, format string, args ...any) {
	u := finding.Unknown{Reason: fmt.Sprintf(format, args...), Pos: at}
	if !slices.ContainsFunc(p.doubts, func(told finding.Unknown) bool { return told.Reason == u.Reason || told.Pos == u.Pos }) {
		p.doubts = append(p.doubts, u)
	}
}

// doubtBroken says that the traffic is unknown if nginx would refuse a side, and names its first error.
func (p *pair) doubtBroken() {
	for _, side := range []int{after, before} {
		if in := p.instances[side]; in != nil && in.Broken() {
			f := in.Findings[slices.IndexFunc(in.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error })]
			p.broken = true
			p.doubt(f.Pos, "nginx would refuse the config %s the change: %s", sideNames[side], f.Message)
			return
		}
	}
}

// doubtGaps reports what could not be followed in a container, unless both it and the directives are the same.
func (p *pair) doubtGaps() {
	var gaps [2][]container.Gap
	var texts [2][]byte
	for side, in := range p.instances {
		if in != nil && len(in.Gaps()) > 0 {
			gaps[side], texts[side] = in.Gaps(), syntax.Format(in.Config.Directives)
		}
	}
	for _, side := range []int{after, before} {
		for _, gap := range gaps[side] {
			if !hasDigest(gaps[1-side], gap) || !bytes.Equal(texts[before], texts[after]) {
				p.doubt(gap.Pos, "%s", gap.Reason)
			}
		}
	}
}

func hasDigest(gaps []container.Gap, gap container.Gap) bool {
	return slices.ContainsFunc(gaps, func(other container.Gap) bool { return other.Digest == gap.Digest })
}

// doubtContainer reports the changes to a container that reach requests past its config.
func (p *pair) doubtContainer() {
	was, is := p.instances[before], p.instances[after]
	if was == nil || is == nil || was.Container == nil || is.Container == nil {
		return
	}
	from, to := was.Container.Spec.Image, is.Container.Spec.Image
	if from.Text != to.Text && (was.Container.Version == catalog.Version{} || is.Container.Version == catalog.Version{}) {
		p.doubt(cmp.Or(to.Pos, from.Pos), "the image changes from %q to %q, and the source does not show which nginx and files each holds", from.Text, to.Text)
	}
	for _, sides := range [2][2]*dialect.Instance{{is, was}, {was, is}} {
		for _, asset := range sides[0].Container.Assets {
			if !hasDigest(sides[1].Container.Assets, asset) {
				p.doubt(asset.Pos, "%s", asset.Reason)
			}
		}
	}
	olds, news := outside(was), outside(is)
	for _, what := range slices.Sorted(maps.Keys(news)) {
		if olds[what].Text != news[what].Text {
			p.doubt(news[what].Pos, "%s changes, and what that does to requests is not modelled", what)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(olds)) {
		if _, stays := news[what]; !stays {
			p.doubt(to.Pos, "%s changes, and what that does to requests is not modelled", what)
		}
	}
}

// outside gives what an nginx depends on and the model does not hold, each with a text that stands for it.
func outside(in *dialect.Instance) map[string]container.Word {
	all := map[string]container.Word{}
	for _, v := range in.Container.Spec.Env {
		if slices.ContainsFunc(in.Config.Directives, func(d *syntax.Directive) bool { return d.Name == "env" && slices.Contains(d.Args, v.Name) }) {
			all["the variable "+v.Name+", which scripts can read,"] = container.Word{Text: "=" + v.Text, Pos: v.Pos}
		}
	}
	if in.Service != nil { // In Kubernetes, the Service is an object of its own.
		for _, port := range in.Published {
			all[fmt.Sprint("the published port ", port.Outer)] = container.Word{Text: fmt.Sprint(port.Inner, port.UDP, port.Address), Pos: port.Pos}
		}
		addNetwork(all, in)
	}
	if in.Pod == nil {
		addContent(all, in)
	}
	return all
}

// addNetwork adds what decides whether a Compose service runs, and where the names in its config lead.
func addNetwork(all map[string]container.Word, in *dialect.Instance) {
	for _, key := range []string{"dns", "dns_search", "external_links", "extra_hosts", "hostname", "links", "network_mode", "networks", "profiles"} {
		if field := in.Service.Get(key); field != nil {
			all["the service's "+key] = container.Word{Text: fmt.Sprint(field.Plain()), Pos: field.Pos}
		}
	}
	words := map[string]bool{}
	for d := range syntax.Walk(in.Config.Directives) {
		if strings.HasSuffix(d.Name, "_pass") || d.Name == "server" || d.Name == "set" || d.Name == "map" {
			text := strings.Join(d.Args, " ")
			if d.Name == "map" {
				text = string(syntax.Format(d.Block))
			}
			for _, word := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \n\"':/;$", c) }) {
				words[strings.ToLower(word)] = true
			}
		}
	}
	for _, peer := range in.Service.Project {
		for _, name := range peer.Names() {
			if what := "the service behind the name " + name; words[strings.ToLower(name)] {
				networks := slices.Sorted(maps.Keys(peer.Get("networks").Strings()))
				all[what] = container.Word{Text: all[what].Text + fmt.Sprint(peer.Key, networks), Pos: peer.Pos}
			}
		}
	}
}
