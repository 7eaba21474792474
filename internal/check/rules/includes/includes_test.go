package includes

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/check/rules/probe/probetest"
	"github.com/ngxproof/ngxproof/internal/check/ruletest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func TestExamples(t *testing.T) {
	ruletest.Examples(t, Family)
	ruletest.Examples(t, Reading)
}

func TestNginxAgreesWithTheWitnesses(t *testing.T) { probetest.Witnesses(t, Family) }

// A row is an example, and the one finding that a rule gives for it.
type row struct {
	name, example string
	// want is "file:line severity" and, after ": ", a part of the message. It is empty for no finding.
	want string
}

func check(t *testing.T, r *rule.Rule, rows []row) {
	for _, tc := range rows {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			for _, f := range ruletest.Run(t, r, tc.example) {
				got = append(got, fmt.Sprintf("%s %s: %s", f.Pos, f.Severity, f.Message))
			}
			head, part, _ := strings.Cut(tc.want, ": ")
			if tc.want == "" && got != nil || tc.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], head) || !strings.Contains(got[0], part)) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

// tree gives a main file with some lines in its http block, from line 3, and pairs of a name and a text.
func tree(http string, files ...string) string {
	parts := []string{"-- nginx.conf --\nevents {}\nhttp {", http, "}"}
	for i := 0; i < len(files); i += 2 {
		parts = append(parts, "-- "+files[i]+" --", files[i+1])
	}
	return strings.Join(parts, "\n")
}

func TestMissingSemicolon(t *testing.T) {
	check(t, missingSemicolon, []row{
		{"index", "server {\nindex index.html\n\n# The fallback.\ntry_files $uri =404;\n}", "site.conf:2 error: try_files"},
		{"the last line of a list", "gzip_types\ntext/css\ntext/xml\ngzip_vary on;", "site.conf:3 error: gzip_vary"},
		{"a log format", "log_format a '$host'\naccess_log off;", "site.conf:1 error: access_log"},
		{"try_files", "server { location / {\ntry_files $uri /index.html\nexpires 1d;\n} }", "site.conf:2 error: expires"},
		{"a lone word", "server { location / {\nreturn 404\ninternal;\n} }", "site.conf:2 error: internal"},
		{"two in a row", "server {\nserver_name a\nroot /srv\nindex a.html;\n}", "site.conf:2 error: root"},
		{"a semicolon in a comment", "server {\nserver_name a # b;\nreturn 204;\n}", "site.conf:2 error: return"},
		{"on one line", "server { server_name a root /srv; }", "site.conf:1 error: root"},
		{"a module's directive", "server {\nmore_clear_headers Server\nroot /srv;\n}", "site.conf:2 error: root"},
		{"a type", "types {\ntext/html html\ntext/css css;\n}", "site.conf:2 error: text/css"},
		{"a share", "split_clients $host $a {\n5% a\n* b;\n}", `site.conf:2 error: "*"`},
		{"what nginx refuses is reported once", "server {\nlisten 80\nserver_name a;\nserver_name b\nroot /srv;\n}", "site.conf:4 error: root"},
		{"a flag on a line of its own", "server { rewrite ^/a /b\nbreak; }", ""},
		{"a parameter that is a directive too", "access_log /a combined\ngzip;", ""},
		{"hosts that are named like directives", "server { server_name a index root b; }", ""},
		{"a list over several lines", "server { server_name\na\nb; }", ""},
	})
}

const manifest = `-- app.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  default.conf: %s
    # Limits for all
    client_max_body_size 5m;

    server { listen 80; }
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - {name: nginx, image: "nginx:1.28.0", volumeMounts: [{name: conf, mountPath: /etc/nginx/conf.d}]}
  volumes: [{name: conf, configMap: {name: web}}]
`

func TestSwallowedByComment(t *testing.T) {
	check(t, swallowedByComment, []row{
		{"a folded scalar", fmt.Sprintf(manifest, ">"), "app.yaml:6 error: client_max_body_size"},
		{"the start of a block", "# The site.\\nserver {\nlisten 80;\n}", "site.conf:1 error: server"},
		{"a literal scalar", fmt.Sprintf(manifest, "|"), ""},
		{"glued to a sentence", "server {\n# Only for the office.deny all;\n}", "site.conf:2 warning: deny"},
		{"commented out", "server {\n# deny all;\n## autoindex on;\n#\tlocation /a { root /srv; }\n}", ""},
		{"an example", "server {\n# To shut it, write deny all;\n# Default: gzip off;\n# It is off. gzip on;\n}", ""},
	})
}

func TestOrphanFile(t *testing.T) {
	const glob, site = "include conf.d/*.conf;", "server { server_name a.example; }"
	check(t, orphanFile, []row{
		{"no ending", tree(glob, "conf.d/a", site), "conf.d/a:1 warning: a.example"},
		{"a subfolder", tree(glob, "conf.d/sites/a.conf", site, "conf.d/b.conf", "gzip on;"), "conf.d/sites/a.conf:1 warning: conf.d/*.conf"},
		{"left out of a list", tree("include sites/b.conf;", "sites/a.conf", site, "sites/b.conf", "server { }"), "sites/a.conf:1 warning: nothing includes"},
		{"a snippet", tree("include lib/b.conf;", "lib/a.conf", "gzip on;", "lib/b.conf", "etag off;"), "lib/a.conf:1 info: nothing includes"},
		{"a misspelt folder", tree(glob+" include site/*;", "conf.d/b.conf", "server { }", "sites/a.conf", site), "nginx.conf:3 warning: files in sites"},
		{"set aside", tree(glob, "conf.d/a.conf.disabled", site, "conf.d/.b.conf", site, "conf.d/templates/c.conf", site, "conf.d/d.conf.example", site), ""},
		{"no config", tree(glob, "conf.d/README", "Put sites here.", "conf.d/users", "a:b"), ""},
		{"a site that is off", tree("include sites-enabled/*;", "sites-enabled/b", "server { }", "sites-available/a", site), ""},
	})
}

func TestIncludedTwice(t *testing.T) {
	const header = "add_header A 1;"
	check(t, includedTwice, []row{
		{"the name is blamed, not the glob", tree("include c/a.conf;\ninclude c/*;", "c/a.conf", "server { }"), "nginx.conf:3 warning: c/a.conf twice"},
		{"by way of another file", tree("server {\ninclude b.conf;\ninclude a.conf;\n}", "a.conf", "include b.conf;", "b.conf", header), "nginx.conf:4 warning: A is sent twice"},
		{"the outer of two", tree("include a.conf;\ninclude a.conf;", "a.conf", "include b.conf;", "b.conf", header), "nginx.conf:4 warning: a.conf twice"},
		{"where nginx refuses it", tree("include a.conf;\ninclude a.conf;", "a.conf", "gzip on;"), "nginx.conf:4 warning: a.conf twice"},
		{"in two blocks", tree("include a.conf;\nserver { include a.conf; }\nserver { include a.conf; }", "a.conf", header), ""},
	})
}

func TestBackupIncluded(t *testing.T) {
	const all, site, other = "include s/*;", "server { server_name a.example; }", "server { server_name b.example; }"
	check(t, backupIncluded, []row{
		{"an ending", tree(all, "s/a.conf", site, "s/a.conf.bak", site), "s/a.conf.bak:1 warning: a.conf.bak"},
		{"an editor's copy", tree(all, "s/a", site, "s/a~", site), "s/a~:1 warning: is live"},
		{"a date", tree(all, "s/a.conf", site, "s/a.conf.20250101", site), "s/a.conf.20250101:1 warning: is live"},
		{"disabled, with no original", tree(all, "s/a.conf.disabled", site), "s/a.conf.disabled:1 warning: is live"},
		{"a copy that comes first", tree(all, "s/a.conf", site, "s/a copy.conf", site), "s/a copy.conf:1 error: a.example"},
		{"a site of its own", tree(all, "s/a.conf", site, "s/a-old.conf", other, "s/backup.conf", "server { }", "s/backup", "server { }"), ""},
		{"named in an include", tree("include a.conf.old;", "a.conf.old", site), ""},
	})
}

func TestDuplicateServer(t *testing.T) {
	check(t, duplicateServer, []row{
		{"in any case, once for two ports", "server { listen 80; listen 81; server_name A.example; }\nserver { listen 80; listen 81; server_name a.example; return 204; }", "site.conf:2 error: site.conf:1"},
		{"a dot covers the bare name", "server { server_name .a.example; }\nserver { server_name a.example; return 204; }", "site.conf:2 error: a.example"},
		{"two that do the same", "server { server_name a; }\nserver { server_name a; }", `site.conf:2 warning: "a"`},
		{"another port", "server { server_name a; }\nserver { listen 81; server_name a; }", ""},
		{"twice in one server", "server { server_name a a; }\nserver { }", ""},
	})
}

func FuzzFamily(f *testing.F) {
	for _, r := range Family.Rules {
		f.Add(r.Bad)
	}
	f.Fuzz(func(t *testing.T, text string) {
		world, targets := ruletest.LoadTree(t, fstest.MapFS{
			"nginx.conf": {Data: []byte("events {} http { include a/*; include a/b; }")}, "a/b": {Data: []byte(text)}, "a/b~": {Data: []byte(text)},
		}, "nginx.conf")
		for _, r := range Family.Rules {
			r.Run(world, targets[0])
		}
	})
}
