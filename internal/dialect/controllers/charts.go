package controllers

import (
	"cmp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/kube"
)

// A chart is what is known of a controller's own chart, which stands in for rendering it.
type chart struct {
	product edge.Product
	// image is the path of the values that name the controller's image.
	image string
	// ships pairs versions of the chart with the releases in them, from the oldest. A version that is left out
	// has its own patch number in the series of the next. Without any, the two are numbered alike.
	ships string
	// flags pairs each value that becomes a flag with that flag.
	flags   [][2]string
	install func(*install)
}

var ingressNginxChart = chart{
	product: edge.IngressNginx, image: "controller.image", install: (*install).ingressNginx,
	ships: `3.41.0=0.49.3 4.0.19=1.1.3 4.1.4=1.2.1 4.2.5=1.3.1 4.3.0=1.4.0 4.4.2=1.5.1 4.5.2=1.6.4 4.6.1=1.7.1 4.7.5=1.8.5
		4.8.1=1.9.1 4.8.2=1.9.3 4.8.3=1.9.4 4.9.0=1.9.5 4.9.1=1.9.6 4.10.6=1.10.6 4.11.8=1.11.8 4.12.8=1.12.8 4.13.9=1.13.9 4.14.5=1.14.5 4.15.1=1.15.1`,
	flags: [][2]string{
		{"controller.ingressClass", "ingress-class"}, {"controller.ingressClassResource.controllerValue", "controller-class"},
		{"controller.ingressClassByName", "ingress-class-by-name"}, {"controller.watchIngressWithoutClass", "watch-ingress-without-class"},
		{"controller.enableAnnotationValidations", "enable-annotation-validation"}, {"controller.healthCheckPath", "health-check-path"},
		{"controller.scope.namespaceSelector", "watch-namespace-selector"},
	},
}

var charts = map[string]chart{
	"ingress-nginx":      ingressNginxChart,
	"rke2-ingress-nginx": ingressNginxChart,
	"nginx-ingress": {
		product: edge.NginxIngress, image: "controller.image", install: (*install).nginxIngress,
		ships: `0.16.2=3.0.2 0.17.1=3.1.1 0.18.1=3.2.1 1.0.2=3.3.2 1.1.3=3.4.3 1.2.2=3.5.2 1.3.2=3.6.2 1.4.2=3.7.2 2.0.1=4.0.1
			2.1.0=5.0.0 2.2.1=5.1.1 2.2.2=5.1.1 2.3.1=5.2.1 2.4.4=5.3.4 2.5.3=5.4.3 2.6.4=5.5.4`,
		flags: [][2]string{
			{"controller.ingressClass", "ingress-class"}, {"controller.ingressClass.name", "ingress-class"}, {"controller.nginxplus", "nginx-plus"},
			{"controller.watchNamespace", "watch-namespace"}, {"controller.watchNamespaceLabel", "watch-namespace-label"},
			{"controller.watchSecretNamespace", "watch-secret-namespace"}, {"controller.appprotect.enable", "enable-app-protect"},
			{"controller.appprotectdos.enable", "enable-app-protect-dos"}, {"controller.defaultTLS.secret", "default-server-tls-secret"},
			{"controller.wildcardTLS.secret", "wildcard-tls-secret"}, {"controller.healthStatus", "health-status"},
			{"controller.healthStatusURI", "health-status-uri"}, {"controller.enableCustomResources", "enable-custom-resources"},
			{"controller.enableSnippets", "enable-snippets"}, {"controller.disableIPV6", "disable-ipv6"},
			{"controller.directiveAutoAdjust", "enable-directive-autoadjust"}, {"controller.enableTLSPassthrough", "enable-tls-passthrough"},
			{"controller.enableCertManager", "enable-cert-manager"}, {"controller.enableOIDC", "enable-oidc"},
			{"controller.enableExternalDNS", "enable-external-dns"}, {"controller.enableConfigSafety", "enable-config-safety"},
			{"controller.defaultHTTPListenerPort", "default-http-listener-port"}, {"controller.defaultHTTPSListenerPort", "default-https-listener-port"},
			{"controller.allowEmptyIngressHost", "allow-empty-ingress-host"}, {"controller.globalConfiguration.customName", "global-configuration"},
		},
	},
	"nginx-gateway-fabric": {
		product: edge.GatewayFabric, image: "nginxGateway.image", install: (*install).gatewayFabric,
		flags: [][2]string{
			{"nginxGateway.gatewayClassName", "gatewayclass"}, {"nginxGateway.gatewayControllerName", "gateway-ctlr-name"},
			{"nginxGateway.watchNamespaces", "watch-namespaces"}, {"nginx.plus", "nginx-plus"},
			{"nginxGateway.gwAPIExperimentalFeatures.enable", "gateway-api-experimental-features"},
			{"nginxGateway.gwAPIInferenceExtension.enable", "gateway-api-inference-extension"},
			{"nginxGateway.snippets.enable", "snippets"}, {"nginxGateway.snippetsFilters.enable", "snippets-filters"},
		},
	},
}

// chartOf gives the chart of a release, if it is a controller's.
func chartOf(r *release) (chart, bool) {
	c, known := charts[r.chart]
	// ingress-nginx's chart once had the name of F5's, and went on to minor versions that F5's never had.
	const lastMinorOfF5 = 18
	if v := versionIn(r.version.String()); c.product == edge.NginxIngress && v != nil && v.Minor() > lastMinorOfF5 {
		return c, false
	}
	return c, known
}

// release gives the controller in a version of the chart, or in the newest of a range. It is nil if that is not known.
func (c chart) release(version string) *semver.Version {
	exact, _ := semver.StrictNewVersion(strings.TrimPrefix(version, "v")) // It is nil for a range.
	if c.ships == "" {
		return exact
	}
	within, _ := semver.NewConstraint(version) // It is nil for what is no range either.
	var newest *semver.Version
	for pair := range strings.FieldsSeq(c.ships) {
		left, right, _ := strings.Cut(pair, "=")
		listed, shipped := semver.MustParse(left), semver.MustParse(right)
		switch {
		case exact == nil && within != nil && within.Check(listed):
			newest = shipped
		case exact == nil || listed.LessThan(exact):
		case listed.Minor() == exact.Minor() && listed.Patch() == shipped.Patch():
			return semver.New(shipped.Major(), shipped.Minor(), exact.Patch(), "", "")
		default:
			return shipped
		}
	}
	return newest
}

// An install works out what a release of a controller's chart puts into the cluster.
type install struct {
	*installation
	*release
	site *edge.Site
	// made are the objects of the chart that bear on requests.
	made []*kube.Object
}

func (c chart) installed(site *edge.Site, r *release) (*installation, []*kube.Object) {
	r.layers()
	r.values = filled(r.values, false) // Values in a string were not fields when the objects were filled.
	in := newInstallation(c.product, r.at, r.owner.Kind()+" "+edge.Key(r.owner))
	in.owner, in.Namespace, in.Unseen = r.owner, cmp.Or(r.namespace, "default"), r.unseen
	in.vague, in.valuesUnseen = r.vague, r.vague
	i := &install{installation: in, release: r, site: site}
	in.Version = cmp.Or(versionIn(i.value(c.image+".tag").String()), c.release(r.version.String()))
	for _, pair := range c.flags {
		if value := joined(i.value(pair[0])); value.String() != "" {
			in.resolveFlag(pair[1], value)
		}
	}
	c.install(i)
	return in, i.made
}

func (i *install) value(path string) *kube.Node { return i.values.Get(strings.Split(path, ".")...) }

// on reports whether a switch that is on by default still is.
func (i *install) on(path string) bool { return i.value(path) == nil || isSet(i.value(path)) }

// fullName is the name that the chart gives its objects.
func (i *install) fullName() string {
	name := cmp.Or(i.value("nameOverride").String(), i.chart)
	if strings.Contains(i.name, name) {
		name = i.name
	} else {
		name = i.name + "-" + name
	}
	return cmp.Or(i.value("fullnameOverride").String(), name)
}

// configure puts values into the controller's ConfigMap.
func (i *install) configure(values *kube.Node) {
	i.ConfigOwner = i.release.owner
	for _, key := range values.Fields() {
		switch {
		case key.Type == kube.Null:
		case i.Product == edge.IngressNginx && strings.Contains(key.Value, "{{"):
			i.cannotSee(key.Pos, "the setting %s, which is a template, has its default", key.Key)
		default:
			quoted := *key
			quoted.Type = kube.String
			i.Config[key.Key] = &quoted
		}
	}
}

func (i *install) makeClass(name, isDefault *kube.Node) {
	var annotations *kube.Node
	if isSet(isDefault) {
		annotations = mapping("annotations", isDefault.Pos, text(defaultClassKey, "true", isDefault.Pos))
	}
	if edge.Unfilled(name.Value) {
		i.installation.vague = true
		return
	}
	i.made = append(i.made, newObject("networking.k8s.io/v1", "IngressClass", "", name,
		mapping("metadata", name.Pos, annotations), mapping("spec", name.Pos, text("controller", i.controller(), name.Pos))))
}
