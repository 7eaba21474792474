package configmaps

import "testing"

const (
	readOnly = "securityContext: {readOnlyRootFilesystem: true}"
	official = "nginx:1.28.0"
)

// withVolume adds an emptyDir to the pod of an example.
func withVolume(example, name, at string) string {
	return edited(edited(example, "volumes: [", "volumes: [{name: "+name+", emptyDir: {}}, "), "volumeMounts: [", "volumeMounts: [{name: "+name+", mountPath: "+at+"}, ")
}

func unprivileged(example string) string {
	return edited(example, official, "nginxinc/nginx-unprivileged:1.28.0")
}

func TestUnwritablePath(t *testing.T) {
	asMain := func(config string, lines ...string) string {
		return edited(web(config, lines...), "conf.d}", "nginx.conf, subPath: default.conf}")
	}
	const temp = "client_body_temp_path /tmp/a; proxy_temp_path /tmp/b; fastcgi_temp_path /tmp/c; uwsgi_temp_path /tmp/d;"
	roomy := func(config string) string { return withVolume(unprivileged(web(config, readOnly)), "tmp", "/tmp") }
	run(t, unwritablePath, []row{
		{"the pid file has no volume", withVolume(web(site, readOnly), "cache", "/var/cache/nginx"), fails, "readOnly", "nginx.pid"},
		{name: "/var/run is /run", example: withVolume(withVolume(web(site, readOnly), "cache", "/var/cache/nginx"), "run", "/var/run")},
		{"the official image's folders are root's", web(site, "securityContext: {runAsUser: 1000}"), fails, "runAsUser", "client_temp"},
		{"one of the five is forgotten", withVolume(asMain("pid /tmp/pid; events {} http { "+temp+site+" }", readOnly), "tmp", "/tmp"), fails, "readOnly", "scgi_temp"},
		{"an own main file loses the unprivileged pid", unprivileged(asMain("events {} http { " + site + " }")), fails, "image", "nginx.pid"},
		{name: "the unprivileged image needs only /tmp", example: roomy(site)},
		{"a cache lies outside the volumes", roomy("proxy_cache_path /var/cache/nginx/pages keys_zone=a:1m; " + site), fails, "proxy_cache_path", "/var/cache/nginx/pages"},
		{"nginx makes only the last folder", roomy("proxy_cache_path /tmp/nginx/pages keys_zone=a:1m; " + site), fails, "proxy_cache_path", "no folder /tmp/nginx"},
		{"a log is a file of its own", roomy("access_log /var/log/nginx/shop.log; " + site), fails, "access_log", "shop.log"},
		{name: "the stock logs are links", example: roomy("access_log /var/log/nginx/access.log; " + site)},
		{"an unknown image has no volume at all", edited(web(site, readOnly), official, "registry.example/shop:1.0.0"), warns, "readOnly", "no volume"},
		{"Compose is read-only", composed(site, "read_only: true", "tmpfs: /run"), fails, "read_only", "/var/cache/nginx"},
		{name: "Compose has tmpfs for both", example: composed(site, "read_only: true", "tmpfs: [/run, /var/cache/nginx]")},
		{"a Dockerfile changes the user", "-- Dockerfile --\nFROM " + official + "\nUSER nginx\n", fails, "USER", "client_temp"},
		{name: "a Dockerfile hands the folders over", example: "-- Dockerfile --\nFROM " + official + "\nRUN touch /run/nginx.pid && chown -R nginx /var/cache/nginx /run/nginx.pid\nUSER nginx\n"},
	})
}

func TestDroppedCapability(t *testing.T) {
	const dropAll = "securityContext: {capabilities: {drop: [ALL]}}"
	run(t, droppedCapability, []row{
		{"one is not added back", web(site, "securityContext: {capabilities: {drop: [all], add: [CHOWN, SETUID]}}"), fails, "drop", "SETGID"},
		{name: "a master that is not root needs none", example: unprivileged(web(site, dropAll))},
		{name: "the user of another image is not known", example: edited(web(site, dropAll), official, "registry.example/shop:1.0.0")},
		{"Compose drops them", composed(site, "cap_drop: [ALL]"), fails, "cap_drop", "CHOWN"},
	})
}

func TestUnknownUser(t *testing.T) {
	run(t, unknownUser, []row{
		{name: "Debian has www-data", example: edited(asUser("www-data"), "-alpine", "")},
		{name: "a master that is not root ignores it", example: asUser("www-data") + "      securityContext: {runAsUser: 101}\n"},
		{name: "a build adds it", example: "-- nginx.conf --\nuser app; events {}\n-- Dockerfile --\nFROM nginx\nRUN useradd app\nCOPY nginx.conf /etc/nginx/\n"},
	})
}

func TestPrivilegedPort(t *testing.T) {
	low := unprivileged(web(edited(site, "8080", "80")))
	run(t, privilegedPort, []row{
		{name: "a sysctl opens the port", example: low + "  securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: '0'}]}\n"},
		{"root has dropped the right", web(edited(site, "8080", "80"), "securityContext: {capabilities: {drop: [NET_BIND_SERVICE]}}"), warns, "listen", "NET_BIND_SERVICE"},
	})
}

func TestUnmountedFile(t *testing.T) {
	tls := func(name string) string {
		example := web("server { listen 8443 ssl; ssl_certificate /tls/" + name + ".crt; ssl_certificate_key /tls/" + name + ".key; }")
		return edited(withVolume(example, "tls", "/tls"), "emptyDir: {}", "secret: {secretName: tls}")
	}
	certificate := object("Certificate", "shop", "spec: {secretName: tls}")
	run(t, unmountedFile, []row{
		{"cert-manager names its files", tls("server") + certificate, fails, "ssl_certificate", "tls.crt"},
		{name: "the names agree", example: tls("tls") + certificate},
		{name: "an absent Secret may have any", example: tls("server")},
		{"an absent certificate is no error", edited(tls("tls"), "mountPath: /tls", "mountPath: /certs"), warns, "ssl_certificate", "/tls/tls.crt"},
	})
}

func TestUnreadableMount(t *testing.T) {
	closed := edited(web(site), "{name: web}}", "{name: web, defaultMode: 256}}")
	run(t, unreadableMount, []row{
		{name: "root reads its config", example: closed},
		{"another user does not", unprivileged(closed), fails, "defaultMode", "0400"},
		{name: "fsGroup lets it", example: unprivileged(closed) + "  securityContext: {fsGroup: 101}\n"},
	})
}
