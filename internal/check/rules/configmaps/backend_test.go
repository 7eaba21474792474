package configmaps

import "testing"

func passing(address string) string {
	return "server { listen 8080; location / { proxy_pass http://" + address + "; } }"
}

func TestShortResolverName(t *testing.T) {
	resolved := func(config string) string { return inNamespace(web("resolver 10.96.0.10;\n    "+config), "orders") }
	run(t, shortResolverName, []row{
		{"any variable in the pass does it", resolved(passing("api:9000$request_uri")), fails, "proxy_pass", "api.orders.svc.cluster.local"},
		{"a map gives the host", resolved("map $host $to { default http://api; }\n    " + edited(passing("$to"), "http://", "")), fails, "map", `"api"`},
		{"a namespace is not enough", resolved(passing("api.orders$uri")), fails, "proxy_pass", "api.orders.svc.cluster.local"},
		{"nor is .svc", resolved(passing("$http_x_app.orders.svc")), fails, "proxy_pass", ".orders.svc.cluster.local"},
		{"an upstream resolves its server", resolved("upstream u { zone u 64k; server api:9000 resolve; }\n    " + passing("u")), fails, "upstream", `"api"`},
		{"a plain config names the cluster's DNS", "-- site.conf --\nresolver " + clusterDNS + ";\n" + passing("api$uri"), warns, "proxy_pass", `"api"`},
		{name: "without a variable the system resolves it", example: resolved(passing("api:9000"))},
		{name: "it names an upstream", example: resolved("upstream api { server api:9000; } " + passing("api$request_uri"))},
		{name: "a fixed pass has made it one", example: resolved(passing("api:9000") + edited(passing("api:9000$uri"), "8080", "8081"))},
		{name: "it is a public name", example: resolved(passing("example.com$uri"))},
		{name: "a resolver in the pod may search", example: edited(resolved(passing("api$uri")), "10.96.0.10", "127.0.0.1:5353")},
		{name: "Docker knows short names", example: composed("resolver 127.0.0.11; " + passing("api$uri"))},
	})
}

func TestWrongResolver(t *testing.T) {
	run(t, wrongResolver, []row{
		{"a public one lacks the cluster's names", resolving("8.8.8.8", "api.shop.svc.cluster.local"), fails, "resolver", "8.8.8.8"},
		{name: "it has public names", example: resolving("8.8.8.8", "example.com")},
		{name: "nothing asks it", example: web("resolver 127.0.0.11; " + passing("api"))},
		{"a public one lacks Compose's names", composed("resolver 1.1.1.1; "+passing("api$uri")) + "  api: {image: api}\n", fails, "resolver", "127.0.0.11"},
	})
}

func TestWrongBackendPort(t *testing.T) {
	const peer = "  api: {image: api, ports: ['8000:3000']}\n"
	run(t, wrongBackendPort, []row{
		{"the port is left out", web(passing("api")) + service("api", "{port: 9000}"), fails, "proxy_pass", "9000"},
		{"an upstream has the full name", inNamespace(web("upstream u { server api.shop.svc.cluster.local:81; }\n    "+passing("u"))+service("api", "{port: 80}"), "shop"), fails, "upstream", "81"},
		{name: "it is another namespace's", example: inNamespace(web(passing("api.other:81"))+service("api", "{port: 80}"), "shop")},
		{name: "it is a domain", example: web(passing("api.example:81")) + service("api", "{port: 80}")},
		{name: "a headless Service leads to the pods", example: edited(proxying("orders:9000"), "spec: {selector", "spec: {clusterIP: None, selector")},
		{"a headless Service maps no port", edited(proxying("orders:80"), "spec: {selector", "spec: {clusterIP: None, selector"), warns, "proxy_pass", "9000"},
		{"the published port is the host's", composed(passing("api:8000")) + peer, warns, "proxy_pass", "api:3000"},
		{name: "a container has ports that are not published", example: composed(passing("api:9000")) + peer},
	})
}

func TestUnknownBackend(t *testing.T) {
	run(t, unknownBackend, []row{
		{"a plain config misses its upstream", "-- site.conf --\nupstream orders { server 10.0.0.5; }\n" + passing("order"), warns, "proxy_pass", `"orders"`},
		{name: "the cluster has other Services", example: proxying("billing")},
		{"it is in another namespace", inNamespace(web(passing("api")), "edge") + inNamespace(service("api", "{port: 80}"), "shop"), warns, "proxy_pass", "api.shop.svc"},
		{"Compose has no such service", composed(passing("backend")) + "  api: {image: api}\n", warns, "proxy_pass", "api"},
		{name: "it is an alias", example: composed(passing("backend")) + "  api: {image: api, networks: {default: {aliases: [backend]}}}\n"},
		{"they share no network", composed(passing("api")) + "  api: {image: api, networks: [back]}\n", warns, "proxy_pass", "back"},
	})
}

func TestUnservedLocalhost(t *testing.T) {
	run(t, unservedLocalhost, []row{
		{name: "a sidecar has the port", example: web(passing("127.0.0.1:9000")) + app},
		{"a sidecar has another", web(passing("127.0.0.1:9001")) + app, warns, "proxy_pass", "9000"},
		{name: "a sidecar does not say", example: web(passing("127.0.0.1:9001")) + reloader},
		{"another loopback address may be a mesh's", web(passing("127.1.0.7:9000")), warns, "proxy_pass", "9000"},
		{name: "nginx itself listens", example: web(passing("localhost:8081") + "server { listen 8081; }")},
		{name: "it is the node's", example: web(passing("localhost:9000")) + "  hostNetwork: true\n"},
		{name: "another image may run more", example: edited(web(passing("localhost:9000")), official, "registry.example/shop:1.0.0")},
		{"in Compose it is the container", composed(passing("localhost:3000")), fails, "proxy_pass", "3000"},
		{name: "unless that is on the host's network", example: composed(passing("localhost:3000"), "network_mode: host")},
	})
}
