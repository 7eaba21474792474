package eval

import (
	"encoding/binary"
	"slices"

	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/term"
)

// lookup computes a variable of map, geo or split_clients.
func (r *request) lookup(def *model.Variable) term.Value {
	l := def.Lookup
	subject, key := r.lookupKey(def)
	if l.Escapes {
		r.stepQuietly(def.At)
		return escapeComponent.Call(subject)
	}
	for _, line := range l.Flags {
		r.stepQuietly(line)
	}
	if def.At.Name == "split_clients" && isRandom(key) {
		// No request chooses its bucket. A class tries each, and one request takes the heaviest.
		r.fields.set(Shares, term.Join(r.fields[Shares], "; ", term.Text(l.Shares)))
		if r.tracing {
			for _, line := range def.At.Block {
				r.stepQuietlyOn(Shares, line)
			}
			r.step(def.At, "split_clients is random here: $%s is taken to be its heaviest value, %q", def.Name, l.Heaviest)
			return term.Text(l.Heaviest)
		}
	}
	if _, known := key.Const(); !known && r.canPostpone(l) {
		return r.postpone(l, subject, key)
	}
	if isVarying(key) && !l.NamedGroups && !l.ReadsVariables() {
		// What is made from the clock or from chance is as good as that, and need not be followed.
		if l.Regexes != nil {
			r.captures = &captures{lookup: l, subject: subject, earlier: r.captures}
		}
		r.stepQuietly(def.At)
		return varying(def.Name + " " + def.Digest().String())
	}
	line, value := l.Default.At, l.Default
	if arm := r.choose(def.At, key, l.Table); arm != term.NoArm {
		line, value = lineOf(key, l.Table, l.Lines, def.At), l.Values[arm]
	} else if l.Regexes != nil && r.isSet(def.At, subject) {
		switch i, err := r.tryChoose(subject, l.EachRegex); {
		case err != nil:
			r.undecided(l.RegexLines[max(i, 0)], err.Error())
		case i != term.NoArm:
			r.capture(l.Regexes.Entries[i].Regex, subject)
			line, value = l.RegexLines[i], l.Values[l.Regexes.Entries[i].Arm]
		}
	}
	v := r.expand(value)
	r.stepQuietly(def.At)
	if def.At.Name == "split_clients" {
		// A bucket begins where the shares before it end, so an edit of one moves all that follow.
		for _, earlier := range def.At.Block {
			if earlier == line {
				break
			}
			r.stepQuietly(earlier)
		}
	}
	r.step(line, "%s sets $%s to %q", def.At.Name, def.Name, v)
	return v
}

// isRandom reports whether a value has a part that no request fixes.
func isRandom(v term.Value) bool {
	for a := range v.Atoms() {
		if isVarying(term.Of(a)) {
			return true
		}
	}
	return false
}

// isVarying reports whether a value is nothing but one that no request fixes.
func isVarying(v term.Value) bool {
	if call, ok := v.Atom().(*term.Call); ok {
		return isVarying(call.Arg)
	}
	in, ok := v.Atom().(*term.Input)
	return ok && in.Kind == term.Varying
}

var withoutFinalDot = term.MustRegex(`(?s)^(.*?)\.?\z`)

// lookupKey gives what a lookup's regexes see, and what its table does.
func (r *request) lookupKey(def *model.Variable) (subject, key term.Value) {
	l := def.Lookup
	if l.Key != nil {
		subject = r.expand(*l.Key)
	}
	switch def.At.Name {
	case "split_clients":
		return subject, murmur.Call(subject)
	case "geo":
		address := r.client
		if l.Key != nil {
			parsed := parseAddr.Call(subject)
			address = term.IfSet(parsed, parsed, noAddress)
		}
		address, _ = r.forwarded(address, l.Proxies)
		return subject, address
	}
	if subject.Identical(r.host) {
		return subject, subject
	}
	if l.Hostnames {
		subject = term.Group(withoutFinalDot, 1, subject)
	}
	return subject, term.Lower.Call(subject)
}

// canPostpone reports whether a lookup can stay a term, to be decided only if something depends on it.
func (r *request) canPostpone(l *model.Lookup) bool {
	impure := func(t model.Template) bool { return !r.isPure(t) }
	return !l.NamedGroups && r.isPure(l.Default) && (l.Cases != nil || !slices.ContainsFunc(l.Values, impure))
}

func (r *request) postpone(l *model.Lookup, subject, key term.Value) term.Value {
	cases, regexCases := l.Cases, l.RegexCases
	if cases == nil {
		values := make([]term.Value, len(l.Values))
		for i, t := range l.Values {
			values[i] = r.expand(t)
		}
		if cases = term.NewCases(l.Table, values...); l.Regexes != nil {
			regexCases = term.NewCases(l.Regexes, values...)
		}
	}
	otherwise := r.expand(l.Default)
	if l.Regexes != nil {
		otherwise = term.IfSet(subject, regexCases.Select(subject, otherwise), otherwise)
		r.captures = &captures{lookup: l, subject: subject, earlier: r.captures}
	}
	return cases.Select(key, otherwise)
}

// murmur is the hash of split_clients: 32-bit MurmurHash2 with a seed of 0.
var murmur = &term.Func{Name: "murmur2", Results: term.MustRegex(`^[0-9a-f]{8}\z`), Eval: func(s string) string {
	const m = 0x5bd1e995
	data, h := []byte(s), uint32(len(s))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		h = (h ^ binary.LittleEndian.Uint32(append(data, 0, 0, 0))) * m
	}
	h = (h ^ h>>13) * m
	return model.Hash(h ^ h>>15)
}}
