package eval

import (
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// Looped reports whether nginx gave up on the request because its URI changed too often.
func (r *Result) Looped() bool {
	return r.Outcome.Status == 500 && slices.ContainsFunc(r.Steps, func(s Step) bool { return strings.HasSuffix(s.What, ": this is a loop") })
}

// Unresolved gives the backend that a pass could not look up for want of a resolver, or "".
func (r *Result) Unresolved(pass *syntax.Directive) string {
	for _, s := range r.Steps {
		if text, ok := strings.CutSuffix(s.What, " is not an upstream, and there is no resolver"); ok && s.Directive == pass {
			return text[strings.LastIndexByte(text, ' ')+1:]
		}
	}
	return ""
}

// Unusable reports whether the variables of a pass made no URL.
func (r *Result) Unusable(pass *syntax.Directive) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Directive == pass && strings.HasSuffix(s.What, " can use") })
}
