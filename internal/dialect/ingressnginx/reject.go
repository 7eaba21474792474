package ingressnginx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/strs"
)

// fateOf gives what follows from a bad value, which is milder where annotations are not validated.
func (t *translator) fateOf(name string, a annotation) fate {
	if !t.validates && a.fate != denied {
		return choose(strings.HasSuffix(name, "-redirect-code"), voided, defaulted)
	}
	return a.fate
}

// reject reports an annotation's bad value, and carries out what follows.
func (t *translator) reject(in *ingress, name string, bad fate, fault string) *finding.Finding {
	n, needs := in.written[name], t.annotations[name].needs
	delete(in.notes, name)
	f := t.Report(edge.InvalidAnnotation, in.Object, n.Pos, "%s is %q, but %s; ", name, n.Value, fault)
	switch bad {
	case dropped:
		in.refused = true
		f.Message += t.refusal(in)
	case denied:
		in.denial = cmp.Or(in.denial, n)
		f.Message += "every path of Ingress " + in.key + " answers 503"
	case voided:
		delete(in.notes, needs)
		f.Message += "the controller drops " + needs + " with it" + choose(needs == "auth-url", ", so no request is authenticated", "")
	default:
		used := t.fallbackOf(name)
		f.Message += "the controller drops it" + choose(used != "", " and uses "+used, "")
		if name == "cors-allow-origin" {
			f.Message += ", which allows every origin"
		}
		if isQuiet(name) || meansTheSame(n.Value, used) || used == "*" && slices.Contains(split(n.Value), used) {
			f.Severity = finding.Warning
		}
	}
	if bare := strings.TrimSuffix(n.Value, "s"); bare != n.Value && integer.fits(bare) {
		f.Fix = fmt.Sprintf("write %q", bare)
	}
	return f
}

// fallbacks are the defaults of annotations that no key of the ConfigMap sets.
var fallbacks = map[string]string{
	"cors-allow-origin": "*", "cors-allow-credentials": "true", "cors-max-age": "1728000", "cors-allow-methods": "GET, PUT, POST, DELETE, PATCH, OPTIONS",
	"cors-allow-headers": "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
	"backend-protocol":   "HTTP", "canary-weight": "0", "canary-weight-total": "100", "limit-burst-multiplier": "5", "enable-global-auth": "true",
	"auth-tls-verify-client": "on", "auth-tls-verify-depth": "1", "satisfy": "all", "mirror-request-body": "on", "session-cookie-name": "INGRESSCOOKIE",
	"proxy-ssl-ciphers": "DEFAULT", "proxy-ssl-protocols": "TLSv1.2", "proxy-ssl-verify": "off", "proxy-ssl-verify-depth": "1", "proxy-ssl-server-name": "off",
	"permanent-redirect-code": "301", "temporal-redirect-code": "302", "affinity-mode": "balanced",
}

func (t *translator) fallbackOf(name string) string {
	return cmp.Or(fallbacks[name], t.key(name).text, choose(t.annotations[name].form.wants == boolean.wants, "false", ""))
}

// with gives an annotation or its default, which is placed at the annotation that it needs.
func (t *translator) with(in *ingress, name string) value {
	return in.get(name).or(fallbacks[name], cmp.Or(in.get(t.annotations[name].needs).at, t.Controller.Pos))
}

// idle reports an annotation that has no effect.
func (t *translator) idle(in *ingress, name, format string, args ...any) *finding.Finding {
	return t.Report(edge.IdleAnnotation, in.Object, in.written[name].At(), "%s has no effect, because %s", name, fmt.Sprintf(format, args...))
}

func (t *translator) reportAnnotation(in *ingress, name string) {
	n := in.written[name]
	if Newest().LessThan(t.Controller.Version) {
		t.doubtAnnotation(in, name, "the annotation "+name+" is not one of the releases that are modelled")
		return
	}
	f := t.Report(edge.UnknownAnnotation, in.Object, n.Pos, "ingress-nginx %s has no annotation %q, and ignores it", t.Controller.Version, n.Key)
	if a, known := t.annotations[name]; known {
		f.Message += a.explain()
		f.Severity = choose(isQuiet(name), finding.Warning, finding.Error)
		return
	}
	_, isKey := t.keys[name]
	if isKey {
		f.Message += "; it is a key of the controller's ConfigMap"
	}
	near := choose(isKey, "", strs.Nearest(strings.ReplaceAll(name, "_", "-"), t.annotationNames()))
	suggest(f, name, near, in.written[near] != nil || isQuiet(near) || meansTheSame(n.Value, t.fallbackOf(near)))
}
