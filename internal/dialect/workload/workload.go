// Package workload finds the nginx of each container of each pod.
package workload

import (
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

// Instances gives the nginx instances of a target's objects.
func Instances(objects, known *kube.Set, version catalog.Version) []*dialect.Instance { return nil }
