package live_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// asController is the first argument with which the test binary is a controller.
const asController = "controller"

// A controller serves the Ingresses of the class "nginx", and all HTTPRoutes, on a real nginx. It knows prefixes,
// TLS, passwords and auth servers, and takes each endpoint to be forwarded to loopback. Unlike ingress-nginx it
// never redirects to HTTPS, and lets /a match /ab.
type controller struct {
	ctx                     context.Context
	client                  *cluster.Client
	raw                     dynamic.Interface
	nginx, dir, http, https string
	running                 *exec.Cmd
	config                  string
	// said holds the objects that have their event or status.
	said map[string]bool
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func rawClient(kubeconfig string) dynamic.Interface {
	config := must(clientcmd.NewNonInteractiveClientConfig(*must(clientcmd.LoadFromFile(kubeconfig)), "test", &clientcmd.ConfigOverrides{}, nil).ClientConfig())
	config.QPS = -1
	return must(dynamic.NewForConfig(config))
}

func resourceOf(apiVersion, plural string) schema.GroupVersionResource {
	return must(schema.ParseGroupVersion(apiVersion)).WithResource(plural)
}

func setStatus(ctx context.Context, raw dynamic.Interface, o *kube.Object, plural, status string) error {
	_, err := raw.Resource(resourceOf(o.APIVersion(), plural)).Namespace(o.Namespace()).
		Patch(ctx, o.Name(), types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	return err
}

// runController takes the kubeconfig, the nginx, a folder, and the ports for HTTP and HTTPS.
func runController(args []string) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c := &controller{
		ctx: ctx, client: must(cluster.Connect(args[0], "test")), raw: rawClient(args[0]),
		nginx: args[1], dir: args[2], http: args[3], https: args[4], said: map[string]bool{},
	}
	defer c.stopNginx()
	changed := make(chan struct{}, 1)
	for _, kind := range []cluster.Ref{{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}, {APIVersion: gatewayAPI, Kind: "HTTPRoute"}} {
		note := func(*kube.Object) bool {
			select {
			case changed <- struct{}{}:
			default:
			}
			return false
		}
		go func() {
			for ; ctx.Err() == nil; note(nil) {
				_, _ = c.client.Await(ctx, kind, note) // It ends when one is deleted.
			}
		}()
	}
	for ctx.Err() == nil {
		c.sync()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (c *controller) list(apiVersion, kind, namespace, name, selector string) []*kube.Object {
	objects, err := c.client.List(c.ctx, cluster.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}, selector, 0)
	if err != nil && c.ctx.Err() == nil {
		log.Print(err)
	}
	return objects
}

func (c *controller) sync() {
	var servers strings.Builder
	fmt.Fprintf(&servers, "server { listen 127.0.0.1:%s default_server; return 404; }\n", c.http)
	fmt.Fprintf(&servers, "server { listen 127.0.0.1:%s ssl default_server; ssl_reject_handshake on; }\n", c.https)
	for _, o := range c.list("networking.k8s.io/v1", "Ingress", "", "", "") {
		if o.Get("spec", "ingressClassName").String() == "nginx" {
			c.serveIngress(&servers, o)
		}
	}
	for _, o := range c.list(gatewayAPI, "HTTPRoute", "", "", "") {
		c.serveRoute(&servers, o)
	}
	config := "daemon off; pid nginx.pid; events {}\nhttp {\naccess_log off; server_names_hash_bucket_size 256;\n" +
		"client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;\n" +
		"proxy_set_header Host $http_host; proxy_set_header X-Forwarded-For $remote_addr;\n" + servers.String() + "}\n"
	if config != c.config {
		c.stopNginx()
		c.config, c.running = config, nginxCommand(c.ctx, c.nginx, c.write("nginx.conf", config))
		if err := c.running.Start(); err != nil {
			c.running = nil // The test is over.
		}
	}
}

// nginxCommand runs a config in one process, as whoever runs the test.
func nginxCommand(ctx context.Context, nginx, config string, more ...string) *exec.Cmd {
	globals := "master_process off;"
	if os.Geteuid() == 0 {
		globals += " user root root;"
	}
	cmd := exec.CommandContext(ctx, nginx, append([]string{"-e", "stderr", "-p", filepath.Dir(config), "-c", config, "-g", globals}, more...)...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (c *controller) stopNginx() {
	if c.running != nil {
		_ = c.running.Process.Kill()
		_ = c.running.Wait()
	}
}

func (c *controller) write(name, content string) string {
	must(0, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
	return filepath.Join(c.dir, name)
}

func (c *controller) secretFile(namespace, name, key string) string {
	for _, secret := range c.list("v1", "Secret", namespace, name, "") {
		for _, entry := range secret.Entries() {
			if entry.Node.Key == key {
				return c.write(namespace+name+key, entry.Text.Data)
			}
		}
	}
	return c.write("missing", "")
}

// pass gives the directive that leads to the first port of a Service.
func (c *controller) pass(namespace, service string) string {
	for _, slice := range c.list("discovery.k8s.io/v1", "EndpointSlice", namespace, "", "kubernetes.io/service-name="+service) {
		return "proxy_pass http://127.0.0.1:" + slice.Get("ports").Items()[0].Get("port").String() + ";"
	}
	return "return 503;"
}

func (c *controller) serveIngress(out *strings.Builder, o *kube.Object) {
	annotation := func(name string) string {
		return o.Get("metadata", "annotations", "nginx.ingress.kubernetes.io/"+name).String()
	}
	if annotation("rewrite-target") != "" {
		c.tell(o, "Warning", "Rejected", "this controller cannot rewrite for "+o.Namespace()+"/"+o.Name())
		return
	}
	for _, rule := range o.Get("spec", "rules").Items() {
		fmt.Fprintf(out, "server { server_name %s; listen 127.0.0.1:%s;\n", cmp.Or(rule.Get("host").String(), "~."), c.http)
		for _, tls := range o.Get("spec", "tls").Items() {
			name := tls.Get("secretName").String()
			fmt.Fprintf(out, "listen 127.0.0.1:%s ssl; ssl_certificate %s; ssl_certificate_key %s;\n",
				c.https, c.secretFile(o.Namespace(), name, "tls.crt"), c.secretFile(o.Namespace(), name, "tls.key"))
		}
		if name := annotation("auth-secret"); name != "" {
			fmt.Fprintf(out, "auth_basic closed; auth_basic_user_file %s;\n", c.secretFile(o.Namespace(), name, "auth"))
		}
		if _, rest, ok := strings.Cut(annotation("auth-url"), "http://"+stubAddress); ok {
			fmt.Fprintf(out, "auth_request /auth; location = /auth { auth_request off; proxy_pass http://127.0.0.1%s; }\n", rest)
		}
		for _, path := range rule.Get("http", "paths").Items() {
			fmt.Fprintf(out, "location %s { %s }\n", path.Get("path"), c.pass(o.Namespace(), path.Get("backend", "service", "name").String()))
		}
		out.WriteString("}\n")
	}
	c.tell(o, "Normal", "Sync", "served")
}

// tell gives an Ingress one event, and an address.
func (c *controller) tell(o *kube.Object, kind, reason, message string) {
	if c.said[o.ID()] {
		return
	}
	c.said[o.ID()] = true
	event, _ := kube.Parse(source.Text{Data: fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {namespace: %[1]s, name: %[2]s},
  involvedObject: {kind: Ingress, namespace: %[1]s, name: %[2]s}, type: %s, reason: %s, message: %q}`, o.Namespace(), o.Name(), kind, reason, message)})
	_ = c.client.Apply(c.ctx, event[0])                                                              // Its namespace may be on the way out.
	_ = setStatus(c.ctx, c.raw, o, "ingresses", `{"loadBalancer":{"ingress":[{"ip":"127.0.0.1"}]}}`) // It may be gone already.
}

// serveRoute serves the first backend of a route on the first listener of its Gateway.
func (c *controller) serveRoute(out *strings.Builder, o *kube.Object) {
	parent, backend := o.Get("spec", "parentRefs").Items()[0], o.Get("spec", "rules").Items()[0].Get("backendRefs").Items()[0]
	for _, gateway := range c.list(gatewayAPI, "Gateway", parent.Get("namespace").String(), parent.Get("name").String(), "") {
		fmt.Fprintf(out, "server { server_name %s; listen 127.0.0.1:%s; location / { %s } }\n", o.Get("spec", "hostnames").Items()[0],
			gateway.Get("spec", "listeners").Items()[0].Get("port"), c.pass(backend.Get("namespace").String(), backend.Get("name").String()))
		if !c.said[o.ID()] {
			c.said[o.ID()] = true
			_ = setStatus(c.ctx, c.raw, gateway, "gateways", `{"addresses":[{"value":"127.0.0.1"}],"conditions":[{"type":"Programmed","status":"True","reason":"Programmed"}]}`)
			_ = setStatus(c.ctx, c.raw, o, "httproutes", `{"parents":[{"conditions":[{"type":"PartiallyInvalid","status":"True","reason":"UnsupportedValue","message":"one rule only"}]}]}`)
		}
	}
}
