package controllers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/gateway/fabric"
	"github.com/ngxproof/ngxproof/internal/dialect/ingressnginx"
	"github.com/ngxproof/ngxproof/internal/dialect/nginxingress"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// stockClass is the class that each of the NGINX controllers takes unless it is told another.
const stockClass = "nginx"

// A product is what is known of one before its dialect is called.
type product struct {
	newest func() *semver.Version
	// controller is what its classes name, unless controllerFlag says otherwise.
	controller, controllerFlag string
	classFlag, configFlag      string
	// namespacesFlag lists the namespaces that it watches, and selectorFlag picks them by their labels.
	namespacesFlag, selectorFlag string
	// prefixes start the names of its annotations.
	prefixes []string
}

var products = map[edge.Product]product{
	edge.IngressNginx: {
		newest: ingressnginx.Newest, controller: "k8s.io/ingress-nginx", controllerFlag: "controller-class",
		classFlag: "ingress-class", configFlag: "configmap", namespacesFlag: "watch-namespace", selectorFlag: "watch-namespace-selector",
		prefixes: []string{"nginx.ingress.kubernetes.io/"},
	},
	edge.NginxIngress: {
		newest: nginxingress.Newest, controller: "nginx.org/ingress-controller",
		classFlag: "ingress-class", configFlag: "nginx-configmaps", namespacesFlag: "watch-namespace", selectorFlag: "watch-namespace-label",
		prefixes: []string{"nginx.org/", "nginx.com/"},
	},
	edge.GatewayFabric: {
		newest: fabric.Newest, controller: "gateway.nginx.org/nginx-gateway-controller", controllerFlag: "gateway-ctlr-name",
		classFlag: "gatewayclass", namespacesFlag: "watch-namespaces",
	},
	edge.GatewayAPI: {newest: func() *semver.Version { return semver.New(1, 6, 0, "", "") }, classFlag: "gatewayclass"},
}

// productOf tells a product by the controller that a class names. It is empty for one that is not modelled.
func productOf(controller string) edge.Product {
	switch {
	case controller == products[edge.NginxIngress].controller:
		return edge.NginxIngress
	case strings.HasPrefix(controller, "gateway.nginx.org/"):
		return edge.GatewayFabric
	case isForeign(controller):
		return ""
	case strings.Contains(controller, "ingress-nginx"), strings.HasPrefix(controller, "k8s.io/"),
		strings.HasSuffix(controller, "/nginx"): // As in the add-ons of cloud providers.
		return edge.IngressNginx
	}
	return ""
}

// An installation is a controller while it is being pieced together.
type installation struct {
	*edge.Controller
	// owner is the workload or the release that runs it. It is nil if the source has neither.
	owner *kube.Object
	// classes are the IngressClasses or GatewayClasses of the source that it takes.
	classes []*kube.Object
	// vague says that some of its flags are out of sight, so it may take other classes than it seems to.
	vague bool
	// valuesUnseen says that its release has values that the source does not show.
	valuesUnseen bool
	// assumed says that the source does not even show its class, and classless that it is taken to be the default.
	assumed, classless bool
	// kindsOnly says that it is assumed for the sake of F5's own kinds, and takes no Ingress.
	kindsOnly bool
	routes    []*kube.Object
}

func newInstallation(p edge.Product, at source.Pos, basis string) *installation {
	return &installation{Controller: &edge.Controller{Product: p, Pos: at, Basis: basis, Flags: map[string]*kube.Node{}, Config: map[string]*kube.Node{}}}
}

// inferred gives a controller of which the source shows no more than the class.
func inferred(p edge.Product, class string, at source.Pos, basis string) *installation {
	in := newInstallation(p, at, basis)
	in.setFlag(products[p].classFlag, class, at)
	return in
}

func (in *installation) setFlag(name, value string, at source.Pos) {
	in.Flags[name] = text(name, value, at)
}

func (in *installation) enabled(flag string) bool {
	on, _ := strconv.ParseBool(in.Flags[flag].String()) // A flag that is absent is off.
	return on
}

func (in *installation) class() string {
	return cmp.Or(in.Flags[products[in.Product].classFlag].String(), stockClass)
}

// title is the class that its users name.
func (in *installation) title() string {
	if len(in.classes) == 0 || in.hasClass(in.class()) {
		return in.class()
	}
	return in.classes[0].Name()
}

func (in *installation) hasClass(name string) bool {
	return slices.ContainsFunc(in.classes, func(class *kube.Object) bool { return class.Name() == name })
}

func (in *installation) controller() string {
	p := products[in.Product]
	return cmp.Or(in.Flags[p.controllerFlag].String(), p.controller)
}

func (in *installation) servesGateways() bool {
	return in.Product == edge.GatewayFabric || in.Product == edge.GatewayAPI
}

func (in *installation) cannotSee(at source.Pos, format string, args ...any) {
	if u := (finding.Unknown{Reason: fmt.Sprintf(format, args...), Pos: at}); !slices.Contains(in.Unseen, u) {
		in.Unseen = append(in.Unseen, u)
	}
}

// settleVersion falls back on the version that the user names, and then on the newest.
func (in *installation) settleVersion(choices []Choice) {
	for _, c := range choices {
		if in.Version == nil && c.Product == in.Product && c.Version != nil {
			in.Version, in.Basis = c.Version, in.Basis+"; the version is from --controller"
		}
	}
	if in.Version == nil {
		in.Version = products[in.Product].newest()
		if in.Product != edge.GatewayAPI {
			in.Basis += "; the version is assumed"
		}
	}
}

var versionPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+\.\d+(\.\d+)?`) })

// versionIn finds the release in a tag such as "v1.11.2" or "nginx-1.9.4-rancher1", or gives nil.
func versionIn(tag string) *semver.Version {
	v, _ := semver.NewVersion(versionPattern().FindString(tag)) // It is nil without a match.
	return v
}
