package delta_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/delta"
	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

const sites = `events {} http {
	add_header X-Zone $zone;
	map $http_x $inner { default one; }
	map $inner $outer { default up_c; }
	upstream up_b { server b:80; }
	upstream up_c { server c:80; }
	limit_req_zone $binary_remote_addr zone=slow:1m rate=1r/s;
	server { listen 80 default_server; server_name _; return 404; }
	server { listen 80; server_name first; return 200; }
	server { listen 80; server_name a; set $zone a; return 201; }
	server { listen 80; server_name b; location / { proxy_pass http://up_b; } }
	server { listen 80; server_name c; location / { proxy_pass http://$outer; } }
	server { listen 80; server_name d; limit_req zone=slow; auth_basic_user_file /users; }
}`

func instance(t *testing.T, text, users string) *dialect.Instance {
	t.Helper()
	directives, faults := syntax.Parse("nginx.conf", []byte(text))
	files := syntax.Files{FS: fstest.MapFS{"users": {Data: []byte(users)}}, Mounts: []syntax.Mount{{At: "/", Dir: "."}}}
	in := dialect.New(&syntax.Config{Directives: directives, Files: files}, faults, catalog.Newest)
	if in.Broken() {
		t.Fatal(in.Findings)
	}
	return in
}

func TestOnlyTheServersThatAnEditReachesStayWhole(t *testing.T) {
	for _, tt := range []struct{ name, from, to, want string }{
		{"nothing", "", "", ""},
		{"a directive", "201", "202", "a"},
		{"an upstream", "b:80", "b:81", "b"},
		{"an upstream that a map names", "c:80", "c:81", "c"},
		{"a map that another reads", "default one", "default two", "c"},
		{"a zone", "1r/s", "2r/s", "d"},
		{"a password file", "alice", "bob", "d"},
		{"a name that another server has", "server_name a;", "server_name a b;", "a b"},
		{"the http level", "X-Zone", "X-Area", "a b c d"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			edit := strings.NewReplacer(tt.from, tt.to).Replace
			reduced, differ := delta.Reduce([2]*dialect.Instance{instance(t, sites, "alice"), instance(t, edit(sites), edit("alice"))}, func(string) bool { return false })
			var whole, all []string
			for _, s := range reduced[1].Model().Servers {
				if all = append(all, s.Names...); !strings.Contains(string(syntax.Format(s.Block.Block)), "return 444") {
					whole = append(whole, s.Names...)
				}
			}
			whole, all = slices.Compact(whole), slices.Compact(slices.Sorted(slices.Values(all)))
			if got := strings.Join(whole[2:], " "); got != tt.want || differ != (tt.want != "") || fmt.Sprint(all) != "[_ a b c d first]" {
				t.Errorf("%q of %v stay, and differ is %t; want %q", got, all, differ, tt.want)
			}
		})
	}
}
