package objects

import (
	"path"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/target"
)

var invalidYAML = &rule.Rule{
	ID:       kube.RuleYAML,
	Severity: finding.Error,
	Doc: `A manifest is not YAML, or one of its documents is not an object.

kubectl stops at it. Indent with spaces, quote a value that holds ": " or starts with a
sign such as * or {, and give each document an apiVersion and a kind.`,
	Bad:  webSettings + "data:\n  allow: *.shop.example\n",
	Good: webSettings + "data:\n  allow: \"*.shop.example\"\n",
}

var duplicateKey = &rule.Rule{
	ID:       kube.RuleDuplicateKey,
	Severity: finding.Error,
	Doc: `A mapping has the same key twice, so the first value is lost.

Helm keeps the last without a word, and Kustomize refuses the file. Merge the two. If
the key is apiVersion or kind, a --- is missing between two objects.`,
	Bad:  webSettings + "data:\n  gzip: \"on\"\ndata:\n  workers: \"2\"\n",
	Good: webSettings + "data:\n  gzip: \"on\"\n  workers: \"2\"\n",
}

var renderFailed = &rule.Rule{
	ID:       job.RuleFailed,
	Severity: finding.Error,
	Doc: `Helm or Kustomize refuses to render the target, so nothing of it can be deployed.

The message is the tool's own. Correct the template, the values or the kustomization
that it names. Other targets are still checked.`,
	Bad:  "-- kustomization.yaml --\nresources: [setings.yaml]\n" + webSettings,
	Good: "-- kustomization.yaml --\nresources: [settings.yaml]\n" + webSettings,
}

var duplicateObject = &rule.Rule{
	ID:       "duplicate-object",
	Severity: finding.Error,
	Doc: `Two manifests define the same object, so one replaces the other.

It is a warning if they are alike, or if their folder may hold alternatives that are
never applied together. Rename the copy, or remove it.`,
	Bad:    webIngress + webService + edit(webService, "service.yaml", "admin.yaml", "app: web", "app: admin"),
	Good:   webIngress + webService + edit(webService, "service.yaml", "admin.yaml", "web", "admin"),
	Target: checkDuplicates,
}

func checkDuplicates(p *rule.Pass) {
	var pairs [][2]*kube.Object
	first, kinds := map[[2]string]*kube.Object{}, map[string]bool{}
	for _, o := range p.Objects.All() {
		if id := [2]string{o.Group(), o.ID()}; first[id] != nil && hookOf(o) == hookOf(first[id]) {
			pairs = append(pairs, [2]*kube.Object{first[id], o})
		} else if o.Name() != "" {
			first[id], kinds[o.Kind()] = o, true
		}
	}
	reported := map[[2]string]bool{}
	for _, pair := range pairs {
		earlier, later := pair[0].Nearest("metadata", "name"), pair[1].Nearest("metadata", "name")
		loose := p.Kind == target.Manifests && earlier.File != later.File
		files := [2]string{earlier.File, later.File}
		if loose && reported[files] {
			continue
		}
		reported[files] = true
		at, other, outcome := later, earlier, "this one replaces it"
		if loose && isNamedAfter(later.File, pair[1]) && !isNamedAfter(earlier.File, pair[0]) { // The copy is in the file with another name.
			at, other, outcome = earlier, later, "that one replaces it"
		}
		r := p.Report(at, "%s is also defined at %s, and %s", title(pair[1]), other, outcome).In(pair[1]).Fix("rename one of the two, or remove it")
		oneApplication := len(pairs) == 1 && len(kinds) > 1 && slices.Contains(applicationKinds, pair[1].Kind())
		if kube.Equal(pair[0].Node, pair[1].Node) || loose && !oneApplication {
			r.As(finding.Warning)
		}
	}
}

// applicationKinds are those of which a folder seldom holds alternatives, as it does of volumes or sample pods.
var applicationKinds = []string{
	"Deployment", "StatefulSet", "Service", "ConfigMap", "Secret", "Ingress", "HTTPRoute", "NetworkPolicy", "HorizontalPodAutoscaler", "PodDisruptionBudget",
}

// isNamedAfter reports whether a file's name is made of an object's name and kind alone.
func isNamedAfter(file string, o *kube.Object) bool {
	stem := strings.ToLower(strings.TrimSuffix(path.Base(file), path.Ext(file)))
	return strings.Trim(strings.NewReplacer(strings.ToLower(o.Kind()), "", o.Name(), "").Replace(stem), "-_.0123456789") == ""
}

var serverOwnedField = &rule.Rule{
	ID:       "server-owned-field",
	Severity: finding.Error,
	Doc: `A manifest has a status, or metadata that only the server writes.

That comes of saving the output of kubectl get. A stale resourceVersion or uid makes
every update fail with a conflict; the rest is ignored, and shows as drift. Remove it.`,
	Bad:  webSettings + "  resourceVersion: \"48213\"\n",
	Good: webSettings,
	Target: func(p *rule.Pass) {
		if p.Piped {
			return
		}
		for _, o := range p.Objects.All() {
			if status := o.Get("status"); says(status) {
				p.Report(status.Pos, "%s has a status, which only its controller writes: the server ignores this one", title(o)).
					In(o).As(finding.Warning).Fix("remove status")
			}
			reportOwnedMetadata(p, o)
		}
	},
}

func reportOwnedMetadata(p *rule.Pass, o *kube.Object) {
	metadata := o.Get("metadata")
	owned := slices.DeleteFunc([]*kube.Node{
		metadata.Get("resourceVersion"), metadata.Get("uid"), metadata.Get("creationTimestamp"), metadata.Get("deletionTimestamp"),
		metadata.Get("generation"), metadata.Get("managedFields"), metadata.Get("selfLink"),
		metadata.Get("annotations", "kubectl.kubernetes.io/last-applied-configuration"), metadata.Get("annotations", "deployment.kubernetes.io/revision"),
	}, func(n *kube.Node) bool { return !says(n) })
	if len(owned) == 0 {
		return
	}
	var keys []string
	for _, n := range owned {
		keys = append(keys, n.Key)
	}
	harm, severity := "it is overwritten, and shows as drift", finding.Warning
	if keys[0] == "resourceVersion" || keys[0] == "uid" {
		harm, severity = "once it differs from the cluster's, every update fails with a conflict", finding.Error
	} else if len(keys) == 1 && keys[0] == "creationTimestamp" {
		severity = finding.Info
	}
	p.Report(owned[0].Pos, "%s sets %s, which only the server writes: %s", title(o), keys[0], harm).
		In(o).As(severity).Fix("remove %s", strings.Join(keys, ", "))
	if ip := o.Get("spec", "clusterIP"); o.Kind() == "Service" && says(ip) && ip.Value != "None" {
		p.Report(ip.Pos, "%s has the clusterIP %s of the cluster that it was saved from, and any other refuses it", title(o), ip.Value).
			In(o).As(finding.Warning).Fix("remove clusterIP and clusterIPs")
	}
}

// says reports whether a field holds more than the zero values that generators leave.
func says(n *kube.Node) (found bool) {
	n.Walk(func(n *kube.Node) { found = found || n.Value != "" && n.Value != "0" && n.Value != "false" })
	return found
}
