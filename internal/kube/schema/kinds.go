package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/version"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/ngxproof/ngxproof/internal/kube"
)

// A kind is one kind under one apiVersion. Its releases are minor versions, and 0 where there is none.
type kind struct {
	apiVersion, name                string
	introduced, deprecated, removed int
	// replacement is what to use in its place, where that is not the same kind under another apiVersion.
	replacement string
	// goType is nil for a kind that no linked module has.
	goType reflect.Type
}

// unpublished has the APIs that the modules no longer have, or do not date.
var unpublished = []kind{
	{apiVersion: "extensions/v1beta1", name: "PodSecurityPolicy", deprecated: 11, removed: 16, replacement: "Pod Security Admission"},
	{apiVersion: "policy/v1beta1", name: "PodSecurityPolicy", deprecated: 21, removed: 25, replacement: "Pod Security Admission"},
	{apiVersion: "autoscaling/v2beta1", name: "HorizontalPodAutoscaler", deprecated: 22, removed: 25},
	{apiVersion: "autoscaling/v2beta2", name: "HorizontalPodAutoscaler", deprecated: 23, removed: 26},
	{apiVersion: "batch/v2alpha1", name: "CronJob", removed: 21},
	{apiVersion: "apiextensions.k8s.io/v1beta1", name: "CustomResourceDefinition", deprecated: 16, removed: 22},
	{apiVersion: "apiregistration.k8s.io/v1beta1", name: "APIService", deprecated: 19, removed: 22},
	{apiVersion: "apiregistration.k8s.io/v1", name: "APIService"},
	{apiVersion: "rbac.authorization.k8s.io/v1alpha1", name: "Role", deprecated: 17, removed: 23},
	{apiVersion: "rbac.authorization.k8s.io/v1alpha1", name: "RoleBinding", deprecated: 17, removed: 23},
	{apiVersion: "rbac.authorization.k8s.io/v1alpha1", name: "ClusterRole", deprecated: 17, removed: 23},
	{apiVersion: "rbac.authorization.k8s.io/v1alpha1", name: "ClusterRoleBinding", deprecated: 17, removed: 23},
	{apiVersion: "scheduling.k8s.io/v1alpha1", name: "PriorityClass", deprecated: 14, removed: 23},
	{apiVersion: "node.k8s.io/v1alpha1", name: "RuntimeClass", removed: 24},
	{apiVersion: "settings.k8s.io/v1alpha1", name: "PodPreset", removed: 20, replacement: "a mutating admission policy"},
}

// A catalog holds the built-in kinds, and those of the Gateway API.
type catalog struct {
	// byName has, for each kind in lower case, its apiVersions with the most stable first.
	byName map[string][]*kind
	// byGroup has the names of each group's kinds, sorted.
	byGroup map[string][]string
}

var builtIn = sync.OnceValue(func() *catalog {
	scheme := runtime.NewScheme() // Not client-go's own, to which other libraries add.
	adders := runtime.NewSchemeBuilder(clientscheme.AddToScheme, apiextensionsv1.AddToScheme, gatewayv1.Install, gatewayv1beta1.Install)
	utilruntime.Must(adders.AddToScheme(scheme))
	c := &catalog{byName: map[string][]*kind{}, byGroup: map[string][]string{}}
	for _, k := range unpublished {
		c.add(&k)
	}
	for id, t := range scheme.AllKnownTypes() {
		if sample, ok := reflect.New(t).Interface().(metav1.Object); ok {
			c.add(published(id, sample))
		}
	}
	for _, kinds := range c.byName {
		slices.SortFunc(kinds, func(a, b *kind) int {
			return cmp.Or(version.CompareKubeAwareVersionStrings(b.version(), a.version()), strings.Compare(b.apiVersion, a.apiVersion))
		})
	}
	for group, names := range c.byGroup {
		slices.Sort(names)
		c.byGroup[group] = slices.Compact(names)
	}
	return c
})

// published gives a kind with the releases that its Go type states.
func published(id apischema.GroupVersionKind, sample metav1.Object) *kind {
	k := &kind{apiVersion: id.GroupVersion().String(), name: id.Kind, goType: reflect.TypeOf(sample).Elem()}
	if dated, ok := sample.(interface{ APILifecycleIntroduced() (int, int) }); ok {
		_, k.introduced = dated.APILifecycleIntroduced()
	}
	if dated, ok := sample.(interface{ APILifecycleDeprecated() (int, int) }); ok {
		_, k.deprecated = dated.APILifecycleDeprecated()
	}
	if dated, ok := sample.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, k.removed = dated.APILifecycleRemoved()
	}
	type replaced interface {
		APILifecycleReplacement() apischema.GroupVersionKind
	}
	if old, ok := sample.(replaced); ok && old.APILifecycleReplacement().Kind != k.name {
		apiVersion, name := old.APILifecycleReplacement().ToAPIVersionAndKind()
		k.replacement = apiVersion + " " + name
	}
	return k
}

// add adds a kind, unless it is there already.
func (c *catalog) add(k *kind) {
	key := strings.ToLower(k.name)
	if !slices.ContainsFunc(c.byName[key], func(other *kind) bool { return other.apiVersion == k.apiVersion }) {
		c.byName[key], c.byGroup[k.group()] = append(c.byName[key], k), append(c.byGroup[k.group()], k.name)
	}
}

// find gives the kind of an object, or nil.
func (c *catalog) find(o *kube.Object) *kind {
	for _, k := range c.named(o.Kind()) {
		if k.apiVersion == o.APIVersion() && k.name == o.Kind() {
			return k
		}
	}
	return nil
}

// named gives the kinds with a name, in any case.
func (c *catalog) named(name string) []*kind { return c.byName[strings.ToLower(name)] }

// served gives the most stable apiVersion under which a release serves a kind, or "".
func (c *catalog) served(name string, v Version) string {
	for _, k := range c.named(name) {
		if k.introduced <= v.Minor && !reached(k.removed, v) {
			return k.apiVersion
		}
	}
	return ""
}

func (k *kind) group() string   { return apischema.FromAPIVersionAndKind(k.apiVersion, k.name).Group }
func (k *kind) version() string { return versionIn(k.apiVersion) }

func versionIn(apiVersion string) string { return apiVersion[strings.LastIndex(apiVersion, "/")+1:] }

// reached reports whether there is a release, and a version is at it or past it.
func reached(release int, v Version) bool { return release > 0 && release <= v.Minor }
