// Package validate reports what "nginx -t" would refuse in a directive tree.
package validate

import (
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// Config checks a configuration as that release of nginx would. No check is written yet.
func Config(_ *syntax.Config, _ catalog.Version) []finding.Finding { return nil }
