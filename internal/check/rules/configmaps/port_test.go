package configmaps

import "testing"

const (
	declares8080 = "ports: [{name: http, containerPort: 8080}]"
	app          = "    - {name: app, image: registry.example/app:1.0.0, ports: [{containerPort: 9000}]}\n"
)

func TestUnservedPort(t *testing.T) {
	on := func(listen string) string { return "server { " + listen + " return 200; }" }
	to := func(port string) string { return service("web", "{port: 80, targetPort: "+port+"}") }
	stock := edited(web("", declares8080), "/etc/nginx/conf.d", "/srv")
	run(t, unservedPort, []row{
		{"the listen is out of step with all others", web(on("listen 80;"), declares8080) + to("8080"), fails, "listen 80", "containerPort and the targetPort of Service/web"},
		{"the Service is out of step", web(site, declares8080) + to("8081"), fails, "targetPort", "8081"},
		{"a named port is written once", web(on("listen 80;"), declares8080) + to("http"), fails, "containerPort", "listens on 80"},
		{"the listen has the odd number", web(on("listen 8081;"), declares8080) + to("http"), fails, "listen 8081", "8080"},
		{"targetPort defaults to port", web(site) + service("web", "{port: 80}"), fails, "port: 80", "8080"},
		{"a probe is out of step", web(site, declares8080, "livenessProbe: {tcpSocket: {port: 80}}"), fails, "livenessProbe", "livenessProbe"},
		{"the image's own config listens elsewhere", stock + to("http"), fails, "containerPort", "image's own"},
		{"a server without listen takes 80", web(on("")) + to("8080"), fails, "targetPort", "listens on 80"},
		{"containerPort alone sends nothing there", web(on("listen 80;"), declares8080), warns, "containerPort", "8080"},
		{"a spare port beside one that works", web(site) + service("web", "{name: a, port: 80, targetPort: 8080}, {name: b, port: 443}"), warns, "443", "443"},
		{"loopback is not the pod's address", web(on("listen 127.0.0.1:8080;")) + to("8080"), fails, "listen", "127.0.0.1"},
		{"IPv6 may be all that a cluster has", web(on("listen [::]:8080;")) + to("8080"), warns, "listen", "IPv6"},
		{name: "ipv6only=off takes both", example: web(on("listen [::]:8080 ipv6only=off;")) + to("8080")},
		{name: "another container declares it", example: web(site) + app + to("9000")},
		{name: "another container may listen without saying so", example: web(site, declares8080) + app + to("9113")},
		{name: "the Service selects other pods", example: web(site) + service("api", "{port: 80}")},
		{name: "an unknown variable gives the port", example: edited(templated("      envFrom: [{secretRef: {name: keys}}]\n"), "WEB_PORT", "LISTEN")},
		{"Compose publishes another port", composed(site, `ports: ["8080:80"]`), fails, "ports", "published port 8080"},
		{name: "Compose publishes the right one", example: composed(site, `ports: ["127.0.0.1:80:8080"]`)},
		{"EXPOSE only documents", "-- site.conf --\n" + site + "\n-- Dockerfile --\nFROM nginx:1.28.0\nCOPY site.conf /etc/nginx/conf.d/default.conf\nEXPOSE 80\n", warns, "EXPOSE", "8080"},
	})
}

func TestFailingProbe(t *testing.T) {
	const health = "location = /healthz { return 200; }"
	probed := func(config, get string) string {
		return web(config, declares8080, "readinessProbe: {httpGet: {path: /healthz, port: http"+get+"}}")
	}
	server := func(body string) string { return "server { listen 8080; " + body + " }" }
	named := "server { listen 8080 default_server; return 404; } " + server("server_name shop.example; "+health)
	guardedBy := func(rules string) string { return server(rules + " location / { proxy_pass http://api; }") }
	const host = ", httpHeaders: [{name: Host, value: shop.example}]"
	run(t, failingProbe, []row{
		{"the Host is the pod's address", probed(named, ""), fails, "readinessProbe", "shop.example"},
		{name: "httpHeaders sets the Host", example: probed(named, host)},
		{"the default server hangs up", probed(server("return 444;"), ""), fails, "readinessProbe", "no answer"},
		{"a redirect to the same host is followed", probed(server("return 301 https://$host$request_uri;"), ""), fails, "readinessProbe", "443"},
		{name: "a redirect to another host is a success", example: probed(server("return 301 https://shop.example;"), "")},
		{"a redirect loops", probed(server("return 302 /healthz;"), ""), fails, "readinessProbe", "loop"},
		{"it has no password", probed(guardedBy("auth_basic staff; auth_basic_user_file users;"), ""), fails, "readinessProbe", "401"},
		{"it does not come from localhost", probed(guardedBy("allow 127.0.0.1; deny all;"), ""), fails, "readinessProbe", "403"},
		{name: "the nodes may be in a private range", example: probed(guardedBy("allow 10.20.0.0/16; deny all;"), "")},
		{"auth_request may refuse it", probed(guardedBy("auth_request /auth;"), ""), warns, "readinessProbe", "auth_request"},
		{name: "it is let in by its User-Agent", example: probed(server("if ($http_user_agent ~ kube-probe) { return 200; } return 403;"), "")},
		{"it sends no PROXY header", probed(edited(server(health), "8080", "8080 proxy_protocol"), ""), fails, "readinessProbe", "proxy_protocol"},
		{"HTTP on a TLS port", probed(edited(server("ssl_reject_handshake on; "+health), "8080", "8080 ssl"), ""), fails, "readinessProbe", "HTTPS"},
		{"HTTPS on a plain port", probed(server(health), ", scheme: HTTPS"), fails, "readinessProbe", "no ssl"},
		{"the official image has no such file", probed(server("root /usr/share/nginx/html;"), ""), fails, "readinessProbe", "404"},
		{name: "the official image has an index", example: probed(server("root /usr/share/nginx/html; try_files $uri /index.html;"), "")},
		{name: "another image may have the file", example: edited(probed(server("root /srv;"), ""), "nginx:1.28.0", "registry.example/shop:1.0.0")},
		{"a location is nearly the path", edited(probed(server("location = /health { return 200; }"), ""), "nginx:1.28.0", "registry.example/shop:1.0.0"), warns, "readinessProbe", `"/health"`},
		{"the port has another name", edited(probed(server(health), ""), "port: http", "port: web"), fails, "readinessProbe", `"web"`},
		{"a healthcheck asks for another path", composed(site, `healthcheck: {test: "curl -fsS http://localhost:8080/health || exit 1"}`), fails, "healthcheck", "/healthz"},
		{"a healthcheck asks on another port", composed(site, `healthcheck: {test: [CMD, wget, -q, --spider, "http://127.0.0.1/healthz"]}`), fails, "healthcheck", "8080"},
		{name: "curl without -f takes any status", example: composed(site, `healthcheck: {test: "curl -s http://localhost:8080/health"}`)},
		{name: "a healthcheck sets its Host", example: composed(named, `healthcheck: {test: "curl -f -H Host:shop.example http://localhost:8080/healthz"}`)},
	})
}
