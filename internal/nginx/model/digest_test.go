package model

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// shop is a tree, with each file after a line that names it. Its first server is the one under test.
const shop = `== nginx.conf
events {}
worker_processes 2;
http {
    add_header X-Frame-Options DENY;
    map $http_x_tier $tier { default free; gold paid; }
    map $tier $quota { default 1; paid 100; }
    map $host $idle { default unread; }
    limit_req_zone $binary_remote_addr zone=api:1m rate=5r/s;
    upstream api { server 10.0.0.1; }
    upstream spare { server 10.0.0.2; }
    server {
        server_name shop.example;
        access_log shop.log;
        set $a 1; set $b $a;
        location /a {} location /b {}
        location ~ \.php$ { return 403; } location ~ ^/x { return 410; }
        location /api/ { limit_req zone=api; proxy_set_header X-Quota $quota; proxy_pass http://api; }
        location /admin { auth_basic staff; auth_basic_user_file users; allow 10.0.0.0/8; deny all; }
        location /docs/ { root www; }
        location @fallback { return 503; }
    }
    server { server_name other.example; return 204; }
}
== users
ann:{PLAIN}first
== www/docs/a.html
Welcome
`

func digestOf(t *testing.T, tree string, version catalog.Version) Digest {
	t.Helper()
	fsys := fstest.MapFS{}
	for _, file := range strings.Split(tree, "== ")[1:] {
		name, text, _ := strings.Cut(file, "\n")
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	cfg, findings := syntax.Load(fsys, "nginx.conf")
	if finding.HasError(findings) {
		t.Fatal(findings)
	}
	return Build(cfg, version).Servers[0].Digest
}

type edit struct{ name, old, new string }

func checkEdits(t *testing.T, wantChange bool, edits []edit) {
	before := digestOf(t, shop, catalog.Newest)
	for _, e := range edits {
		t.Run(e.name, func(t *testing.T) {
			if !strings.Contains(shop, e.old) {
				t.Fatalf("the tree has no %q", e.old)
			}
			if changed := digestOf(t, strings.Replace(shop, e.old, e.new, 1), catalog.Newest) != before; changed != wantChange {
				t.Errorf("from %q to %q: changed is %t", e.old, e.new, changed)
			}
		})
	}
}

// A digest that stays lets a comparison skip the server, so each miss here would be a false proof.
func TestADigestChangesWith(t *testing.T) {
	checkEdits(t, true, []edit{
		{"an inherited directive", "DENY", "SAMEORIGIN"},
		{"a map that is read through another", "gold paid", "silver paid"},
		{"the rate of a zone", "5r/s", "6r/s"},
		{"a member of an upstream", "10.0.0.1", "10.0.0.3"},
		{"the first name, which is $server_name", "shop.example", "www.example shop.example"},
		{"the order of a script", "set $a 1; set $b $a;", "set $b $a; set $a 1;"},
		{"the order of regex locations", `location ~ \.php$ { return 403; } location ~ ^/x { return 410; }`, `location ~ ^/x { return 410; } location ~ \.php$ { return 403; }`},
		{"the order of access rules", "allow 10.0.0.0/8; deny all;", "deny all; allow 10.0.0.0/8;"},
		{"the kind of a location", "location /a {}", "location ^~ /a {}"},
		{"a nested location", "location /a {} location /b {}", "location /a { location /ab {} } location /b {}"},
		{"a named location", "503", "502"},
		{"a slash after a backend", "http://api;", "http://api/;"},
		{"the content of a password file", "first", "second"},
		{"the name of a file that is served", "a.html", "b.html"},
		{"a directive that nothing knows", "location /b {}", "location /b { acme_filter on; }"},
	})
	if digestOf(t, shop, catalog.Oldest) == digestOf(t, shop, catalog.Newest) {
		t.Error("two versions of nginx have one digest")
	}
}

// A digest that changes for nothing only costs time, but then a plan's time no longer follows the edit.
func TestADigestStaysWith(t *testing.T) {
	checkEdits(t, false, []edit{
		{"comments and spacing", "location /b {}", "# The second.\n\tlocation  /b  {\n}"},
		{"quotes", "DENY", `"DENY"`},
		{"a directive moved to an included file", "return 503; }\n    }\n    server { server_name other.example; return 204; }\n}\n", "include busy; } } }\n== busy\nreturn 503;\n"},
		{"the order of prefix locations", "location /a {} location /b {}", "location /b {} location /a {}"},
		{"a log", "shop.log", "other.log"},
		{"the number of workers", "worker_processes 2", "worker_processes 4"},
		{"a map that the server does not read", "unread", "changed"},
		{"an upstream that it does not use", "10.0.0.2", "10.0.0.3"},
		{"another server", "return 204", "return 205"},
	})
}
