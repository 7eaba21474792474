package security

import (
	"iter"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rules/probe"
	"github.com/ngxproof/ngxproof/internal/nginx/arg"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
)

// blocks yields the scopes of a place, each with its if. That is nil for the place's own.
func blocks(pl *probe.Place) iter.Seq2[*model.Scope, *model.If] {
	return func(yield func(*model.Scope, *model.If) bool) {
		if !yield(pl.Scope, nil) {
			return
		}
		for _, statement := range pl.Script {
			if cond, ok := statement.(*model.If); ok && cond.Scope != nil && !yield(cond.Scope, cond) {
				return
			}
		}
	}
}

// passOf gives the pass that answers in a scope, or nil.
func passOf(s *model.Scope) *model.Pass {
	if s.Handler != nil {
		if protocol, ok := model.ProtocolOf(s.Handler); ok {
			return s.Passes[protocol]
		}
	}
	return nil
}

// redirects yields the Locations that the script of a place answers with.
func redirects(pl *probe.Place) iter.Seq[use] {
	return func(yield func(use) bool) {
		for statement, cond := range pl.Statements() {
			u := use{place: pl, cond: cond}
			switch s := statement.(type) {
			case *model.Return:
				if s.Text != nil && s.Status/100 == 3 {
					u.value = *s.Text
				}
			case *model.Rewrite:
				if s.Redirect != 0 {
					u.value, u.rewrite = s.To, s
				}
			}
			if u.value.At != nil && !yield(u) {
				return
			}
		}
	}
}

// authority gives the pieces of a URL that come before its path, and so can decide its host.
func authority(address model.Template) []arg.Piece {
	for i, piece := range address.Pieces {
		if strings.ContainsAny(strings.Replace(piece.Text, "://", "", 1), "/?#") {
			return address.Pieces[:i]
		}
		if piece.Variable == "request_uri" || piece.Variable == "uri" {
			return address.Pieces[:max(i, 1)] // Only at the very start can these be taken for a host.
		}
	}
	return address.Pieces
}
