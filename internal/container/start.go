package container

import (
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// A Started is a container at the moment when nginx reads its config.
type Started struct {
	Spec Spec
	// Config has the container's files as its Files, and places in the source as its positions.
	Config *syntax.Config
	// Version is that of the image, or zero if the image does not say.
	Version catalog.Version
	// Findings are those of starting and of reading the config. It is not validated.
	Findings []finding.Finding
	// Gaps say why the config may not be the one that nginx reads.
	Gaps []Gap
	// Secrets are the secret values that the config holds.
	Secrets []string
}

// A Gap is something that shapes a config, and that could not be followed.
type Gap struct {
	finding.Unknown
	// Digest covers all that it may depend on. Two configs are alike only if their digests are.
	Digest [32]byte
}

// Start gives the nginx of a container, or nil if it runs none.
func Start(Spec) *Started { return nil }
