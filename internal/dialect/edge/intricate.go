package edge

import (
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// Intricate marks a block that is exact for each single request, but would spend the budget of a comparison
// that has better things to find. The classes of requests that enter it are unknown.
func Intricate(at source.Pos, reason string) *syntax.Directive {
	d := Line(at, "intricate", reason)
	d.Remark = syntax.IntricateRemark
	return d
}
