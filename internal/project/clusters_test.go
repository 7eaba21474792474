package project

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/source"
)

func manifest(apiVersion, kind, name string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\n", apiVersion, kind, name)
}

func TestWhichTargetsShareACluster(t *testing.T) {
	ingress := func(name string) string { return manifest("networking.k8s.io/v1", "Ingress", name) }
	route := func(name string) string { return manifest("gateway.networking.k8s.io/v1", "HTTPRoute", name) }
	class, gateway := manifest("networking.k8s.io/v1", "IngressClass", "nginx"), manifest("gateway.networking.k8s.io/v1", "Gateway", "edge")
	overlay := func(prefix string) string { return "resources: [../../base]\nnamePrefix: " + prefix }
	for _, tt := range []struct {
		name, target string
		files        files
		want         string
	}{
		{name: "without a route there is none", files: files{"infra/a.yaml": class}},
		{name: "teams meet, with what they need",
			files: files{"a/a.yaml": ingress("a"), "b/b.yaml": ingress("b"), "infra/c.yaml": class}, want: "a[a b infra]"},
		{name: "an object in common makes alternatives",
			files: files{"old/a.yaml": ingress("a"), "new/a.yaml": ingress("a"), "infra/c.yaml": class}, want: "new[infra new] old[infra old]"},
		{name: "so does a base in common",
			files: files{
				"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": ingress("a"),
				"sites/eu/kustomization.yaml": overlay("eu-"), "sites/us/kustomization.yaml": overlay("us-"),
			}, want: "sites/eu[sites/eu] sites/us[sites/us]"},
		{name: "stages are apart, and what has none is in each",
			files: files{"a/production/a.yaml": ingress("a"), "b-prod/b.yaml": ingress("b"), "a/stg/c.yaml": ingress("c"), "common/d.yaml": ingress("d")},
			want:  "prod[a/production b-prod common] staging[a/stg common]"},
		{name: "a folder outweighs a word",
			files: files{"staging/a-dev/a.yaml": ingress("a"), "staging/b/b.yaml": ingress("b")}, want: "staging[staging/a-dev staging/b]"},
		{name: "a folder below clusters is a stage",
			files: files{"clusters/east/a/a.yaml": ingress("a"), "clusters/east/c.yaml": class, "clusters/west/b.yaml": ingress("b")},
			want:  "east[clusters/east clusters/east/a] west[clusters/west]"},
		{name: "the nearer of two classes counts",
			files: files{"x/app/a.yaml": ingress("a"), "x/infra/c.yaml": class, "w/infra/c.yaml": class}, want: "x/app[x/app x/infra]"},
		{name: "a Gateway with a route of its own serves all alternatives",
			files: files{"a/a.yaml": route("a"), "b/a.yaml": route("a"), "edge/g.yaml": gateway + route("redirect")}, want: "a[a edge] b[b edge]"},
		{name: "an environment holds what it lists, alternatives too",
			files: files{
				"ngxproof.yaml": "environments: {live: {targets: [{path: dev}, {path: prod}]}}",
				"dev/a.yaml":    ingress("a"), "prod/a.yaml": ingress("a"), "other/b.yaml": ingress("b"), "infra/c.yaml": class,
			}, want: "live[dev infra prod] other[infra other]"},
		{name: "a chosen target still meets the others", target: "a",
			files: files{"a/a.yaml": ingress("a"), "b/kustomization.yaml": "resources: [b.yaml]", "b/b.yaml": ingress("b"), "c/a.yaml": ingress("a")},
			want:  "a[a b]"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p, err := Load(t.Context(), source.FromFS(tt.files.FS(), ""), Options{Target: tt.target})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, c := range p.Clusters {
				var names []string
				for _, member := range c.Targets {
					names = append(names, member.Name)
				}
				got = append(got, c.Name+fmt.Sprint(slices.Sorted(slices.Values(names))))
			}
			if got := strings.Join(got, " "); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}
