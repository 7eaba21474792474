package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/config"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/target"
)

type files = nginxtest.Files

func site(name string) string { return "server { listen 80; server_name " + name + "; }" }

func mainFile(body string) string { return "events {}\nhttp { " + body + " }" }

func load(t *testing.T, tree *source.Tree, opts Options) []*target.Target {
	t.Helper()
	p, err := Load(t.Context(), tree, opts)
	if err != nil {
		t.Fatal(err)
	}
	return p.Targets
}

// summary gives each target's name and files, with a "!" after the name of a broken one.
func summary(targets []*target.Target) string {
	var parts []string
	for _, target := range targets {
		name := target.Name
		if target.Instances[0].Broken() {
			name += "!"
		}
		parts = append(parts, name+fmt.Sprint(target.Instances[0].Config.Sources))
	}
	return strings.Join(parts, " ")
}

func TestDiscovery(t *testing.T) {
	const fallback = "server { listen 80 default_server; }"
	for _, tt := range []struct {
		name, folder string
		files        files
		want         string
	}{
		{name: "an empty tree has no targets"},
		{name: "a main file takes what it includes",
			files: files{"nginx.conf": mainFile("include conf.d/*.conf;"), "conf.d/a.conf": site("a")}, want: ".[conf.d/a.conf nginx.conf]"},
		{name: "a main file may have any name",
			files: files{"a/nginx.conf": mainFile(""), "b/edge.cfg": "# ours\n" + mainFile(""), "b/proxy": mainFile("")}, want: "a[a/nginx.conf] b/edge.cfg[b/edge.cfg] b/proxy[b/proxy]"},
		{name: "a dump is one",
			files: files{"t.txt": "nginx: ok\n# configuration file /n/nginx.conf:\ninclude a;\n# configuration file /n/a:\n" + mainFile("")}, want: "t.txt[t.txt]"},
		{name: "an included http block is not",
			files: files{"nginx.conf": "events {} include a.conf;", "a.conf": "http {}"}, want: ".[a.conf nginx.conf]"},
		{name: "main files that include each other are reported",
			files: files{"nginx.conf": "events {} include a.conf;", "a.conf": "http {} include nginx.conf;"}, want: ".![a.conf nginx.conf]"},
		{name: "a link is no second target",
			files: files{"nginx.conf": "-> env/prod.conf", "env/prod.conf": mainFile("")}, want: ".[env/prod.conf nginx.conf]"},
		{name: "an empty nginx.conf is broken", files: files{"nginx.conf": ""}, want: ".![nginx.conf]"},
		{name: "so is one of nonsense", files: files{"nginx.conf": "this is not a config }"}, want: ".![nginx.conf]"},
		{name: "and one that links out of the tree", files: files{"nginx.conf": "-> ../x"}, want: ".![nginx.conf]"},
		{name: "sites that are switched off are no targets", files: files{
			"nginx.conf": mainFile("include sites-enabled/*; include conf.d/*.conf;"), "sites-enabled/a": "-> ../sites-available/a",
			"sites-available/a": site("a"), "sites-available/b": site("b"), "conf.d/c.conf.off": site("c"), "conf.d/d": site("d"), "conf.d/old/e.conf": site("e"),
		}, want: ".[nginx.conf sites-available/a sites-enabled/a]"},
		{name: "a fragment elsewhere is", files: files{"nginx.conf": mainFile(site("a")), "b.conf": site("b"), "app/c.conf": site("c")},
			want: "*[b.conf] .[nginx.conf] app[app/c.conf]"},
		{name: "a conf.d is one target, settings and all",
			files: files{"conf.d/a.conf": site("a"), "conf.d/b.conf": site("b"), "conf.d/gzip.conf": "gzip on;"}, want: "conf.d[conf.d/a.conf conf.d/b.conf conf.d/gzip.conf]"},
		{name: "also when it is the tree", folder: "conf.d", files: files{"a.conf": site("a"), "gzip.conf": "gzip on;"}, want: ".[a.conf gzip.conf]"},
		{name: "elsewhere only definitions join the servers",
			files: files{"a.conf": site("a"), "gzip.conf": "gzip on;", "up.conf": "upstream u { server u; }"}, want: ".[a.conf up.conf]"},
		{name: "a file that a fragment includes is read once",
			files: files{"conf.d/a.conf": "include conf.d/up.conf; " + site("a"), "conf.d/up.conf": "upstream u { server u; }"}, want: "conf.d[conf.d/a.conf conf.d/up.conf]"},
		{name: "a conf.d may get its servers from an include", files: files{"conf.d/all.conf": "include sites/*.conf;", "conf.d/gzip.conf": "gzip on;", "sites/a.conf": site("a")},
			want: "conf.d[conf.d/all.conf conf.d/gzip.conf sites/a.conf]"},
		{name: "fragments that include each other are reported",
			files: files{"a.conf": site("a") + "include b.conf;", "b.conf": site("b") + "include a.conf;"}, want: ".![a.conf b.conf]"},
		{name: "rivals stand apart and share the definitions",
			files: files{"n/dev.conf": site("a"), "n/prod.conf": site("a"), "n/up.conf": "upstream u { server u; }"}, want: "n/dev.conf[n/dev.conf n/up.conf] n/prod.conf[n/prod.conf n/up.conf]"},
		{name: "in a conf.d a clash is an error", files: files{"conf.d/a.conf": fallback, "conf.d/b.conf": fallback}, want: "conf.d![conf.d/a.conf conf.d/b.conf]"},
		{name: "unless the names are environments", files: files{"conf.d/dev.conf": fallback, "conf.d/prod.conf": fallback},
			want: "conf.d/dev.conf[conf.d/dev.conf] conf.d/prod.conf[conf.d/prod.conf]"},
		{name: "enabled sites need no main file, and see conf.d", files: files{
			"sites-enabled/a.pl": "-> /etc/nginx/sites-available/a.pl", "sites-available/a.pl": site("a"), "sites-available/b": site("b"), "conf.d/gzip.conf": "gzip on;",
		}, want: "sites-enabled[conf.d/gzip.conf sites-available/a.pl sites-enabled/a.pl]"},
		{name: "available sites need no links", files: files{"sites-available/a.example": site("a"), "sites-available/b.bak": site("b")}, want: "sites-available[sites-available/a.example]"},
		{name: "the image's templates count", files: files{"templates/a.conf.template": "server { listen ${PORT}; }"}, want: "templates[templates/a.conf.template]"},
		{name: "stream servers stand apart from http ones",
			files: files{"a.conf": site("a"), "db.conf": "server { listen 5432; proxy_pass db:5432; }"}, want: ".[a.conf] db.conf[db.conf]"},
		{name: "a stream block needs no events", files: files{"db.conf": "stream { server { listen 5432; proxy_pass db:5432; } }"}, want: "db.conf[db.conf]"},
		{name: "a lone file of locations is a target", files: files{"app.conf": "location / { return 204; }"}, want: ".[app.conf]"},
		{name: "a library of snippets is not",
			files: files{"a.conf": "location /a {}", "b.conf": "location /b {}", "c.conf": "add_header A b", "d.conf": "listen 443 ssl;"}},
		{name: "a link out of a conf.d is reported", files: files{"conf.d/a.conf": site("a"), "conf.d/b.conf": "-> /home/b.conf"}, want: "conf.d![conf.d/a.conf conf.d/b.conf]"},
		{name: "so is a folder of nothing else", folder: "sites-enabled", files: files{"a": "-> ../a", "b": "-> ../b"}, want: ".![a b]"},
		{name: "unless there is no sign that it is nginx's", files: files{"fonts/conf.d/a.conf": "-> /usr/a.conf", "n/a.conf": site("a")}, want: "n[n/a.conf]"},
		{name: "third-party directives hide nothing", files: files{"a.conf": "server {" + strings.Repeat("my_rule a;", 100) + "}"}, want: ".[a.conf]"},
		{name: "nonsense in a conf.d with servers is an error", files: files{"conf.d/a.conf": site("a"), "conf.d/b.conf": "x = y"}, want: "conf.d![conf.d/a.conf conf.d/b.conf]"},
		{name: "old Mac line ends hide nothing", files: files{"a.conf": "# a\r" + site("a")}, want: ".[a.conf]"},
		{name: "copies, templates and other people's files are skipped", files: files{
			"nginx.conf.bak": mainFile(""), "nginx.conf.j2": mainFile(""), "README.md": site("a"), "entrypoint": "#!/bin/sh\ncat <<E\n" + site("a"),
			"chart/nginx.conf": mainFile("server { listen {{ .Values.port }}; }"), "node_modules/x/nginx.conf": mainFile(""), "vendor/nginx.conf": mainFile(""),
		}},
		{name: "other programs' files are skipped", files: files{
			"apache.conf":         "<VirtualHost *:80>\n  ServerName a\n  RewriteCond %{HTTPS} off\n</VirtualHost>\n",
			"supervisord.conf":    "; comment\n[program:nginx]\ncommand=nginx -g 'daemon off;'\n",
			"redis.conf":          "include /etc/redis/common.conf\nbind 127.0.0.1\nport 6379\nsave 900 1\n",
			"logstash.conf":       "input {\n  http {\n    port => 8080\n  }\n}\n",
			"application.conf":    "http {\n  server {\n    port = 8080\n  }\n}\n",
			"ktor.conf":           "server {\n  host: localhost\n}\n",
			"unbound.conf":        "server:\n  interface: 0.0.0.0\n",
			"named.conf":          "options { directory \"/var\"; recursion no; };\nserver 10.0.0.1 { bogus yes; };\n",
			"nats.conf":           "listen: 4222\nhttp: 8222\n",
			"chrony.conf":         "server a iburst\nserver b iburst\n",
			"haproxy.conf":        "listen stats\n  bind :80\n  acl a { path /a }\n  server b b:80\n",
			"fail2ban/nginx.conf": "[Definition]\nfailregex = ^<HOST>\n",
			"conf.d/my.conf":      "[mysqld]\nport = 3306\n",
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tree := source.FromFS(tt.files.FS(), "")
			tree.Folder = tt.folder
			targets := load(t, tree, Options{})
			if got := summary(targets); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

const shop = `upstream api {
    server 127.0.0.1:9000;
}
server {
    listen 80;
    server_name shop.example;
    location /api/ {
        proxy_pass "http://api";
    }
    location / {
        return 200 'ok';
    }
}
`

func TestNoTypoHidesAFile(t *testing.T) {
	for name, text := range map[string]string{"conf.d/shop.conf": shop, "shop.conf": "server {\n  listen 80;\n}\n", "sites-available/shop": shop, "nginx.conf": mainFile(shop)} {
		want := load(t, source.FromFS(files{name: text}.FS(), ""), Options{})[0].Name
		for i := range len(text) {
			for _, insert := range []string{"", ";", "{", "}", `"`, "="} {
				edited := text[:i] + insert + text[i+1:]
				if targets := load(t, source.FromFS(files{name: edited}.FS(), ""), Options{}); len(targets) != 1 || targets[0].Name != want {
					t.Errorf("%s gives %q for %.70q", name, summary(targets), edited)
				}
			}
		}
	}
}

func TestASyntaxErrorHasNoEchoes(t *testing.T) {
	for _, tt := range []struct {
		name, old, new string
		want           []int
	}{
		{"a missing semicolon", `api";`, `api"`, []int{9}},
		{"a missing quote", `api";`, `api;`, []int{14}},
		{"a missing closing brace is also shown where nginx stops", "9000;\n}", "9000;\n", []int{4, 14}},
		{"so is an extra one", "80;", "80; }", []int{6, 13}},
		{"and a missing opening one", "location /api/ {", "location /api/", []int{8, 13}},
		{"an unquoted repeat", "/api/ {", `~ ^/a{2}$ {`, []int{7}},
		{"other faults are still found", "80;", "80;;\ngzip true;", []int{5, 6}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			target := load(t, source.FromFS(files{"a.conf": strings.Replace(shop, tt.old, tt.new, 1)}.FS(), ""), Options{})[0]
			var lines []int
			for _, f := range target.AllFindings() {
				if f.Severity != finding.Error || f.Target != "." {
					t.Errorf("got %#v", f)
				}
				lines = append(lines, f.Line)
			}
			if !slices.Equal(lines, tt.want) {
				t.Errorf("got lines %v, want %v: %#v", lines, tt.want, target.AllFindings())
			}
		})
	}
}

func TestANamedFileIsAlwaysTheTarget(t *testing.T) {
	tree := files{
		"nginx.conf": mainFile(""), "headers.conf": "add_header A b;", "proxy.conf": "proxy_pass http://a;", "rules": "rewrite ^ /a;",
		"pool": "server a:80;", "modules": "load_module a.so;", "site.j2": "{% if a %}",
	}
	for only, want := range map[string]string{
		"nginx.conf": ".", "headers.conf": "headers.conf", "proxy.conf": "proxy.conf", "rules": "rules", "pool": "pool", "modules": "modules",
		"site.j2": "site.j2!",
	} {
		if got := summary(load(t, source.FromFS(tree.FS(), only), Options{})); got != want+"["+only+"]" {
			t.Errorf("%s gives %s", only, got)
		}
	}
}

func TestANamedSnippetIsPlacedByWhatItIncludes(t *testing.T) {
	for _, included := range []string{"location /a {}", "proxy_pass http://a;", "rewrite ^ /a;", "server a:80;", site("a"), mainFile("")} {
		tree := files{"all.conf": "include parts/a.conf;", "parts/a.conf": included}
		if target := load(t, source.FromFS(tree.FS(), "all.conf"), Options{})[0]; len(target.AllFindings()) > 0 {
			t.Errorf("with %s: %v", included, target.AllFindings())
		}
	}
}

func TestEditedButUnused(t *testing.T) {
	base := files{
		"nginx.conf": mainFile("include conf.d/*.conf; include sites-enabled/*;"), "conf.d/a.conf": site("a"), "snippets/old.conf": "gzip on;",
		"sites-enabled/b": "-> ../sites-available/b", "sites-available/b": site("b"), "sites-available/c": site("c"), "other/nginx.conf": mainFile(""),
	}
	for _, tt := range []struct {
		name, file, text string
		named            bool
	}{
		{"a snippet that nothing includes", "snippets/old.conf", "gzip off;", true},
		{"one that is commented out", "snippets/old.conf", "# gzip on;", true},
		{"a new one", "snippets/new.conf", "expires 1d;", true},
		{"a site that is not enabled", "sites-available/c", site("d"), true},
		{"a disabled copy", "conf.d/d.conf.disabled", site("d"), true},
		{"a dotfile, which globs skip", "conf.d/.d.conf", site("d"), true},
		{"a template by its name", "roles/site.j2", "{{ banner }}\nserver {\n}", true},
		{"a template by its tags", "chart/site.conf", "server {\nlisten {{ .port }};\n}", true},
		{"not a file that is included", "conf.d/a.conf", site("d"), false},
		{"nor a site behind a link", "sites-available/b", site("d"), false},
		{"nor a site that the change enables", "sites-enabled/c", "-> ../sites-available/c", false},
		{"nor a target that is not selected", "other/nginx.conf", mainFile("gzip on;"), false},
		{"nor another program's template", "haproxy.cfg.j2", "listen stats\n  server a {{ address }}\n", false},
		{"nor a page that quotes a config", "README.md", site("d"), false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			edited := maps.Clone(base)
			edited[tt.file] = tt.text
			var sides []*Project
			for _, tree := range []files{base, edited} {
				p, err := Load(t.Context(), source.FromFS(tree.FS(), ""), Options{Target: "."})
				if err != nil {
					t.Fatal(err)
				}
				sides = append(sides, p)
			}
			var want []string
			if tt.named {
				want = []string{tt.file}
			}
			if got, err := EditedButUnused(t.Context(), sides[0], sides[1]); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func TestOptions(t *testing.T) {
	tree := source.FromFS(files{"env/a/nginx.conf": mainFile("http2 on;"), "env/b/nginx.conf": mainFile(""), "c/nginx.conf": mainFile("")}.FS(), "")
	if got := summary(load(t, tree, Options{Target: "./env/*/", Settings: config.Settings{NginxVersion: catalog.V(1, 22, 0)}})); got != "env/a![env/a/nginx.conf] env/b[env/b/nginx.conf]" {
		t.Errorf("got %s", got)
	}
	if got := load(t, tree, Options{Target: "env/a"})[0]; got.Instances[0].Version != catalog.Newest || got.Kind != "nginx" || got.Instances[0].Broken() {
		t.Errorf("got %+v", got)
	}
	if _, err := Load(t.Context(), tree, Options{Target: "[a"}); err == nil {
		t.Error("a malformed glob was accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Load(ctx, tree, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

// meteredFS counts the bytes that are read from each file.
type meteredFS struct {
	fstest.MapFS
	mu   sync.Mutex
	read map[string]int
}

type meteredFile struct {
	fs.File
	count func(int)
}

func (m *meteredFS) Open(name string) (fs.File, error) {
	f, err := m.MapFS.Open(name)
	return meteredFile{f, func(n int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.read[name] += n
	}}, err
}

func (f meteredFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.count(n)
	return n, err
}

func TestDiscoveryReadsNoMoreThanItNeeds(t *testing.T) {
	const snippet = "gzip on;"
	fsys := &meteredFS{read: map[string]int{}, MapFS: files{
		"a.conf": mainFile("include s.conf;"), "b.conf": mainFile("include s.conf;"), "s.conf": snippet,
		"data": strings.Repeat("x", 1<<20), "big.conf": strings.Repeat("key = value\n", 1<<16), "main.go": "package main",
	}.FS()}
	load(t, source.FromFS(fsys, ""), Options{})
	for name, want := range map[string]int{"s.conf": len(snippet), "data": headSize, "big.conf": headSize, "main.go": 0} {
		if got := fsys.read[name]; got != want {
			t.Errorf("%d bytes of %s were read, want %d", got, name, want)
		}
	}
}
