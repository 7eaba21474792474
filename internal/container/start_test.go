package container

import (
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
)

func TestImagesAreKnownByName(t *testing.T) {
	for reference, want := range map[string]struct {
		image   *image
		version string
	}{
		"nginx":                   {official, ""},
		"nginx:1.28.0-alpine":     {official, "1.28.0"},
		"nginx:1.22":              {official, "1.22.1"},
		"nginx:1":                 {official, ""},
		"nginx:stable-alpine3.20": {official, ""},
		"docker.io/library/nginx:1.25.3@sha256:00":     {official, "1.25.3"},
		"registry.example:5000/nginx":                  {official, ""},
		"registry.example/platform/nginx:1.26-alpine":  {official, "1.26.3"},
		"registry.example/nginx-unprivileged:1.27.1":   {unprivileged, "1.27.1"},
		"bitnamilegacy/nginx:1.25.3-debian-11-r1":      {bitnami, "1.25.3"},
		"openresty/openresty:1.21.4.1-0-alpine":        {openResty, "1.21.4"},
		"registry.example/shop/nginx:latest":           {},
		"registry.example/shop/nginx:1.2.0":            {},
		"registry.example/nginx:2024.1":                {},
		"registry.example/shop/nginx:1.25.3-waf":       {},
		"registry.example/shop/web:1.22.0":             {},
		"linuxserver/nginx:1.26.2":                     {},
		"registry.example/ingress-nginx/nginx:v1.15.0": {},
	} {
		s := Start(specOf(from(reference), mountFile(defaultConf, site)))
		version, _ := catalog.ParseVersion(want.version)
		if got := parseReference(reference).image(); got != want.image || s != nil && s.Version != version {
			t.Errorf("%s: got %+v, want %+v and version %q", reference, got, want.image, want.version)
		}
	}
}

func TestWhatRunsNoNginx(t *testing.T) {
	config := mount("/etc/nginx/conf.d", "a.conf", site)
	for name, parts := range map[string][]part{
		"an application":                {from("registry.example/api:1")},
		"a custom image by its name":    {from("registry.example/shop-nginx:1")},
		"an exporter":                   {from("nginx/nginx-prometheus-exporter:1.4.0"), config},
		"a controller":                  {from("nginx/nginx-ingress:5.0.0"), config},
		"a sidecar with its own flags":  {from("registry.example/watch:1"), args("--dir=/etc/nginx/conf.d"), config},
		"a shell that only copies":      {from("busybox"), command("sh", "-c", "cp /etc/nginx/conf.d/* /tmp"), config},
		"an unknown program in busybox": {from("busybox"), command("/bin/watch"), config},
		"a reader of nginx's logs":      {from("registry.example/shipper:1"), scratch("/var/log/nginx", "")},
		"nginx's image asleep":          {command("sleep", "infinity"), config},
		"a test of the config":          {args("nginx", "-t"), config},
		"a loop that reloads":           {command("sh", "-c", "while inotifywait /etc/nginx; do nginx -s reload; done"), config},
	} {
		if s := Start(specOf(parts...)); s != nil {
			t.Errorf("%s: got an nginx, with the gaps %q", name, reasons(s))
		}
	}
}

func TestStockConfigsAreValidAndWhole(t *testing.T) {
	started := command("nginx", "-g", "daemon off;")
	for name, parts := range map[string][]part{
		"official":     nil,
		"unprivileged": {from("nginxinc/nginx-unprivileged")},
		"Bitnami":      {from("bitnami/nginx")},
		"OpenResty":    {from("openresty/openresty")},
		"apt":          {from("debian:12"), run("apt-get update && apt-get install -y nginx && rm -rf /var/lib/apt/lists/*"), started},
		"apk":          {from("node:22-alpine"), run("apk add --no-cache nginx"), started},
	} {
		if s := Start(specOf(parts...)); !s.Stock() || describe(s) != nil || len(s.Config.Sources) < 3 {
			t.Errorf("%s: got the findings %q, the gaps %q and the files %q", name, describe(s), reasons(s), s.Config.Sources)
		}
	}
}

func TestMountsAndLayers(t *testing.T) {
	runCases(t, []startCase{
		{name: "a layer merges", spec: []part{copied(officialMain, mainFile, "/etc/nginx/conf.d/a.conf", site)}, files: map[string]string{defaultConf: "[::]:80"}},
		{name: "a mount hides mime.types", spec: []part{mount("/etc/nginx", "nginx.conf", mainFile, "conf.d/a.conf", site)}, want: []string{"mount nginx:1 error mount-hides-file: mime.types"}},
		{name: "a mount hides nginx.conf", spec: []part{mount("/etc/nginx", "default.conf", site)}, want: []string{"mount nginx:1 error mount-hides-file: nginx.conf"}},
		{
			name: "a mount hides conf.d", spec: []part{mount("/etc/nginx", "nginx.conf", mainFile, "mime.types", "types {}")},
			want: []string{"mount nginx:1 error mount-hides-file: conf.d"},
		},
		{name: "a mount hides the only server", spec: []part{mount("/etc/nginx/conf.d", "gzip.conf", "gzip on;")}, want: []string{"mount conf.d:1 error mount-hides-file: default.conf"}},
		{
			name: "a mount hides the modules", spec: []part{mount("/etc/nginx", "nginx.conf", "load_module modules/ngx_http_js_module.so;\nevents {}")},
			want: []string{"mount nginx:1 error mount-hides-file: ngx_http_js_module.so"},
		},
		{
			name: "the inner mount wins in any order",
			spec: []part{mount("/etc/nginx/conf.d", "a.conf", site), mount("/etc/nginx", "nginx.conf", mainFile, "mime.types", "", "conf.d/b.conf", "broken")},
		},
		{name: "a folder over a file", spec: []part{mount(officialMain, "nginx.conf", mainFile)}, want: []string{"mount nginx.conf:1 error mount-type-mismatch: subPath"}},
		{name: "a file over a folder", spec: []part{mountFile("/etc/nginx/conf.d", site)}, want: []string{"mount conf.d:1 error mount-type-mismatch: folder"}},
		{name: "a folder where a glob finds it", spec: []part{mount("/etc/nginx/conf.d/a.conf", "a.conf", site)}, want: []string{"mount a.conf:1 error mount-type-mismatch: subPath"}},
		{name: "an absent include", spec: []part{mountFile(defaultConf, "server {\ninclude proxy_params;\n}")}, want: []string{"default.conf:2 error absent-include: /etc/nginx/proxy_params"}},
		{
			name: "an include from an unseen volume", spec: []part{mountFile(defaultConf, "include /data/a.conf;"), mountOf(Mount{Unknown: true}, "/data")},
			want: []string{"default.conf:1 warning missing-include: /data/a.conf"}, gaps: []string{"mount data:1"},
		},
		{name: "a key without .conf", spec: []part{mount("/etc/nginx/conf.d", "a.conf", site, "shop", site+"#")}, want: []string{"key shop:1 error unread-config-file: *.conf"}},
		{name: "a spare beside the server", spec: []part{mount("/etc/nginx/conf.d", "a.conf", site, "a.conf.bak", site+"#", "README", "Sites go here.", "users", "a:b")}},
		{name: "a folder that the image does not read", spec: []part{mount("/etc/nginx/sites-enabled", "a.conf", site)}, want: []string{"mount sites-enabled:1 error unread-config-file: conf.d/*.conf"}},
		{name: "a main file in the wrong place", spec: []part{copied("/etc/nginx.conf", mainFile)}, want: []string{"copy:1 error unread-config-file: main file"}},
		{name: "Bitnami does not read /etc/nginx", spec: []part{from("bitnami/nginx"), mountFile(defaultConf, site)}, want: []string{"mount default.conf:1 error unread-config-file: server_blocks"}},
		{name: "one volume at two places", spec: []part{mountFile(defaultConf, site), mount("/etc/nginx/all", "default.conf", site)}},
		{
			name: "-c moves the folder of includes", spec: []part{args("nginx", "-c", "/config/nginx.conf", "-g", "daemon off;"), mount("/config", "nginx.conf", mainFile)},
			want: []string{"nginx.conf:3 error absent-include: /config/mime.types"},
		},
		{name: "-p is where -c starts", spec: []part{args("nginx", "-p/config", "-c", "a.conf"), mount("/config", "a.conf", "daemon off; events {}")}},
		{name: "-g comes first", spec: []part{mountFile(officialMain, "daemon off;\nevents {}")}, want: []string{"nginx.conf:1 error duplicate: daemon"}},
		{name: "nginx as a daemon", spec: []part{args("nginx")}, want: []string{"command:1 error daemonized-nginx: daemon off"}},
		{name: "a daemon beside another process", spec: []part{command("sh", "-c", "nginx && tail -f /dev/null")}},
		{name: "the image's version counts", spec: []part{from("nginx:1.22"), copied(defaultConf, "server {\nhttp2 on;\n}")}, want: []string{"default.conf:2 error wrong-version: http2"}},
		{
			name: "Bitnami applies its variables", spec: []part{from("bitnami/nginx"), env("NGINX_HTTP_PORT_NUMBER=9000", "NGINX_ENABLE_STREAM=yes"), mount(bitnamiConf+"/stream_server_blocks", "a.conf", "server { listen 53; proxy_pass 10.0.0.1:53; }")},
			files: map[string]string{bitnami.main: "listen  9000;"},
		},
		{
			name: "Bitnami fills an empty config folder",
			spec: []part{from("bitnami/nginx"), readOnly, env("NGINX_HTTPS_PORT_NUMBER=8443"), scratch(bitnamiConf, "conf"),
				initial(from("bitnami/nginx"), scratch("/all", ""), command("bash", "-ec", ". /opt/bitnami/scripts/libfs.sh\nif ! is_dir_empty /opt/bitnami/nginx/logs; then cp -r /opt/bitnami/nginx/logs /all/logs; fi"))},
			files: map[string]string{bitnamiConf + "/server_blocks/default-https-server-block.conf": "8443"},
		},
		{
			name:  "a link enables a site of Debian's package",
			spec:  []part{from("ubuntu"), run("apt-get install nginx"), copied("/etc/nginx/sites-available/a", "server { include proxy_params; }"), run("cd /etc/nginx/sites-enabled; rm default; ln -s ../sites-available/a ."), args("nginx", "-g", "daemon off;")},
			files: map[string]string{"/etc/nginx/sites-enabled/a": "proxy_params"},
		},
		{
			name: "Alpine's conf.d is not in http", spec: []part{from("alpine:3.20"), run("apk add nginx"), copied(defaultConf, site), args("nginx", "-g", "daemon off;")},
			want: []string{"default.conf:1 error wrong-context: server"},
		},
	})
}

func TestCustomImages(t *testing.T) {
	custom := from("registry.example/shop/web:3")
	runCases(t, []startCase{
		{name: "its server is read", spec: []part{custom, mount("/etc/nginx/conf.d", "a.conf", "server { lisen 80; }")}, want: []string{"a.conf:1 error unknown-directive: lisen"}, gaps: []string{"image:1"}},
		{name: "it may set what the official image does", spec: []part{custom, mountFile(defaultConf, "sendfile on; default_type a/b;"+site)}, gaps: []string{"image:1"}},
		{
			name: "it may define what the server needs", spec: []part{custom, mountFile(defaultConf, "server { return 200 $tenant; }")},
			want: []string{"default.conf:1 warning unknown-variable: tenant"}, gaps: []string{"image:1"},
		},
		{
			name: "it may have more servers", spec: []part{custom, mountFile("/etc/nginx/conf.d/a.conf", site)},
			gaps: []string{"image:1"},
		},
		{
			name: "it may set a template's variables", spec: []part{custom, template(proxy)},
			want: []string{"default.conf.template:3 warning unfilled-variable: BACKEND"}, gaps: []string{"image:1"},
		},
		{name: "its main file is replaced", spec: []part{custom, mountFile(officialMain, "events {} http { include mime.types; }")}, gaps: []string{"image:1"}},
		{name: "its own config is not the stock one", spec: []part{custom, command("nginx")}, gaps: []string{"image:1"}},
	})
}

func TestPathsHaveFacts(t *testing.T) {
	locked := []part{readOnly, scratch("/var/run", ""), mount("/etc/tls", "tls.crt", "")}
	for _, c := range []struct {
		spec             []part
		path             string
		exists, writable Answer
		decided          string
	}{
		{nil, "/var/cache/nginx/client_temp", No, Yes, "image"},
		{nil, "/etc/ssl/certs/ca.crt", Maybe, Yes, "image"},
		{locked, "/var/cache/nginx", Yes, No, "readonly"},
		{locked, "/run/nginx.pid", No, Yes, "mount run"},
		{locked, "/var/log/nginx/error.log", Maybe, Yes, "image"},
		{locked, "/etc/tls/tls.key", No, No, "mount tls"},
		{[]part{user("101")}, "/var/run/nginx.pid", No, No, "user"},
		{[]part{user("101")}, "/tmp/nginx.pid", No, Yes, "user"},
		{[]part{user("101"), run("touch /var/run/nginx.pid && chown nginx /var/run/nginx.pid")}, "/run/nginx.pid", Yes, Maybe, "user"},
		{[]part{from("nginxinc/nginx-unprivileged")}, "/run/nginx.pid", No, No, "image"},
	} {
		s := Start(specOf(c.spec...))
		if exists, writable := s.Exists(c.path), s.Writable(c.path); exists.Answer != c.exists || writable.Answer != c.writable || writable.At.File != c.decided {
			t.Errorf("%s: got %+v and %+v, want %+v", c.path, exists, writable, c)
		}
	}
}

func TestInputsTellCopiesFromLiveFiles(t *testing.T) {
	s := Start(specOf(template(site), mountFile("/etc/nginx/conf.d/a.conf", "gzip on;"), mount("/srv", "index.html", "")))
	if len(s.Inputs) != 2 || !s.Inputs[0].Live || s.Inputs[1].Live || s.Inputs[1].Mount.At.Text != templateFolder {
		t.Errorf("got %+v", s.Inputs)
	}
	if got := s.Config.Files.Origin(defaultConf[1:], 2).String(); got != "default.conf.template:2" {
		t.Errorf("the second line comes from %s", got)
	}
}

func TestUnknownFilesThatTheConfigNamesAreAssets(t *testing.T) {
	assets := func(secret string) []Gap {
		s := Start(specOf(mountFile(defaultConf, "server { auth_basic_user_file /auth/users; }"), mountOf(Mount{Unknown: true, Source: secret}, "/auth")))
		if len(s.Gaps) > 0 || len(s.Assets) != 1 {
			t.Fatalf("got the gaps %q and %d assets", reasons(s), len(s.Assets))
		}
		return s.Assets
	}
	if assets("staff")[0].Digest == assets("guests")[0].Digest {
		t.Error("two Secrets have one digest")
	}
}

func TestAGapIsShownOnlyIfTheConfigHasAStandIn(t *testing.T) {
	withDefault := script(`echo "server { listen ${PORT:-80}; }" > ` + defaultConf)
	if !Start(specOf(template(proxy), unseenEnv)).Gaps[0].Shown || Start(specOf(withDefault, unseenEnv)).Gaps[0].Shown {
		t.Error("want a placeholder to show its gap, and a default not to")
	}
}

func TestFilesAreAFileSystem(t *testing.T) {
	files := Start(specOf(mount("/srv", "a/index.html", "hello"))).Config.Files.FS
	served, _ := fs.Sub(files, "srv")
	if err := fstest.TestFS(served, "a/index.html"); err != nil {
		t.Error(err)
	}
	if _, err := fs.Stat(files, "usr/share/nginx/html/index.html"); err != nil {
		t.Error(err)
	}
	if _, err := fs.ReadFile(files, "usr/share/nginx/html/index.html"); err == nil {
		t.Error("a file of unknown content was read")
	}
}

func TestDigestsCoverWhatIsNotSeen(t *testing.T) {
	digests := func(parts []part) (all [][32]byte) {
		for _, g := range Start(specOf(parts...)).Gaps {
			all = append(all, g.Digest)
		}
		return all
	}
	source := func(name string) part {
		return func(s *Spec) { s.Env = append(s.Env, Variable{Name: "BACKEND", Word: Word{Text: name}, Unknown: true}) }
	}
	own, tool := mountFile(defaultConf, site), script("configure")
	for name, c := range map[string]struct {
		before, after []part
		equal         bool
	}{
		"another custom image":           {[]part{from("registry.example/web:1"), own}, []part{from("registry.example/web:2"), own}, false},
		"a custom image's variable":      {[]part{from("registry.example/web:1"), own}, []part{from("registry.example/web:1"), own, env("A=1")}, false},
		"a file that only it may read":   {[]part{from("registry.example/web:1"), own, mount("/x", "a", "1")}, []part{from("registry.example/web:1"), own, mount("/x", "a", "2")}, false},
		"an edit that the config shows":  {[]part{from("registry.example/web:1"), own}, []part{from("registry.example/web:1"), mountFile(defaultConf, site+"#")}, true},
		"another source of a variable":   {[]part{template(proxy), source("a")}, []part{template(proxy), source("b")}, false},
		"a variable that is not used":    {[]part{template(proxy), source("a")}, []part{template(proxy), source("a"), env("B=1")}, true},
		"a comment that a program reads": {[]part{tool, copied(defaultConf, site)}, []part{tool, copied(defaultConf, site+"#")}, false},
		"a program's variable":           {[]part{tool, env("A=1")}, []part{tool, env("A=2")}, false},
		"the order of variables":         {[]part{tool, env("A=1", "B=2")}, []part{tool, env("B=2", "A=1")}, true},
	} {
		before, after := digests(c.before), digests(c.after)
		if len(before) == 0 || slices.Equal(before, after) != c.equal {
			t.Errorf("%s: got %x and %x", name, before, after)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	spec := specOf(template(proxy), env("BACKEND=api"))
	for b.Loop() {
		Start(spec)
	}
}
