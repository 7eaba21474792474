package syntax

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

type files = nginxtest.Files

const imageHTTP = "events{}http{types{...}default_type|application/octet-stream;"

func TestLoad(t *testing.T) {
	const debian = "http { include /etc/nginx/sites-enabled/*; }"
	for _, tt := range []struct {
		name string
		// main is nginx.conf unless it is given.
		main     string
		files    files
		want     string
		findings []string
	}{
		{name: "a relative path starts at the main file, not at the including one", main: "x/nginx.conf",
			files: files{"x/nginx.conf": "http { include d/a; }", "x/d/a": "include b;", "x/b": "right;", "x/d/b": "wrong;"}, want: "http{right;}"},
		{name: "a glob is sorted by bytes and skips dotfiles",
			files: files{"nginx.conf": "http { include d/*; }", "d/a": "a;", "d/B": "B;", "d/10": "10;", "d/2": "2;", "d/.h": "h;"}, want: "http{10;2;B;a;}"},
		{name: "a glob over folders sorts whole paths",
			files: files{"nginx.conf": "http { include */x; }", "a/x": "a;", "a-b/x": "ab;"}, want: "http{ab;a;}"},
		{name: "a relative glob may match nothing", files: files{"nginx.conf": "http { include no/*; }"}, want: "http{}"},
		{name: "so may an absolute one, next to servers",
			files: files{"nginx.conf": "http { server {} include /etc/nginx/conf.d/*.conf; }"}, want: "http{server{}}"},
		{name: "with no server at all, the servers are unknown", files: files{"nginx.conf": "http { include /etc/nginx/conf.d/*.conf; }"},
			want: "http{include|/etc/nginx/conf.d/*.conf;}", findings: []string{"nginx.conf:1 missing-include no server"}},
		{name: "or are in the one file next to the main file",
			files: files{"nginx.conf": "http { include /etc/nginx/conf.d/*.conf; }", "default.conf": "server {}"},
			want:  "http{server{}}", findings: []string{"nginx.conf:1 assumed-include default.conf"}},
		{name: "includes work in tables", files: files{"nginx.conf": "http { map $a $b { include m; } }", "m": "k v;"}, want: "http{map|$a|$b{k|v;}}"},
		{name: "but not in split_clients", files: files{"nginx.conf": "http { split_clients $a $b { include m; } }", "m": "* v;"}, want: "http{split_clients|$a|$b{include|m;}}"},
		{name: "the usual roots are the main file's folder",
			files: files{"nginx.conf": "http { include /etc/nginx/a; include /usr/local/openresty/nginx/conf/a; }", "a": "a;"}, want: "http{a;a;}"},
		{name: "another root is inferred, for earlier includes too",
			files: files{"nginx.conf": "http { include /data/a; include /data/conf.d/*; }", "a": "a;", "conf.d/s": "s;"}, want: "http{a;s;}"},
		{name: "a file's name alone is no evidence", files: files{"nginx.conf": "http { include /run/secrets/a; }", "a": "a;"},
			want: "http{include|/run/secrets/a;}", findings: []string{"nginx.conf:1 missing-include outside the tree"}},
		{name: "a file gone from its folder is not sought elsewhere", files: files{"nginx.conf": "http { include /etc/nginx/d/a; }", "d/b": "", "a": "a;"},
			want: "http{include|/etc/nginx/d/a;}", findings: []string{"nginx.conf:1 missing-include not in the tree"}},
		{name: "a main file may share the folders above it", main: "env/prod.conf",
			files: files{"env/prod.conf": "http { include /etc/nginx/snippets/a; }", "snippets/a": "a;"}, want: "http{a;}"},
		{name: "a path cannot climb out", files: files{"nginx.conf": "http { include ../a; include /etc/nginx/../*; }"},
			want: "http{include|../a;include|/etc/nginx/../*;}", findings: []string{"nginx.conf:1 missing-include outside", "nginx.conf:1 missing-include outside"}},
		{name: "an unfilled path is unknown", files: files{"nginx.conf": "http { include d/${ENV}/*.conf; }"},
			want: "http{include|d/${ENV}/*.conf;}", findings: []string{"nginx.conf:1 missing-include not filled in"}},
		{name: "so is a placeholder for directives", files: files{"nginx.conf": "http {\n${EXTRA}\na; }"},
			want: "http{include|${EXTRA};a;}", findings: []string{"nginx.conf:2 unfilled-variable"}},
		{name: "installed modules are dropped",
			files: files{"nginx.conf": "include /usr/share/nginx/modules/*.conf; include modules-enabled/*; http {}", "modules-enabled/a": "-> /usr/share/nginx/modules-available/a"}, want: "http{}"},
		{name: "sites are linked in four ways", files: files{
			"nginx.conf": debian, "sites-available/a": "a;", "sites-available/b": "b;", "sites-available/c": "c;", "sites-available/d": "d;", "sites-available/off": "off;",
			"sites-enabled/a": "-> ../sites-available/a", "sites-enabled/b": "-> /etc/nginx/sites-available/b",
			"sites-enabled/c": "../sites-available/c", "sites-enabled/d": "/etc/nginx/sites-available/d\n",
		}, want: "http{a;b;c;d;}"},
		{name: "without sites-enabled all sites count", files: files{"nginx.conf": debian, "sites-available/a": "a;"},
			want: "http{a;}", findings: []string{"nginx.conf:1 assumed-include"}},
		{name: "an error is placed in the file, not in its link", files: files{"nginx.conf": debian, "sites-available/a": "\ufeffa;", "sites-enabled/b": "-> ../sites-available/a"},
			want: "http{a;}", findings: []string{"sites-available/a:1 encoding"}},
		{name: "a dangling link is a missing include", files: files{"nginx.conf": "http { include a; }", "a": "-> b"},
			want: "http{include|a;}", findings: []string{"nginx.conf:1 missing-include link"}},
		{name: "a link out of the tree is an error", files: files{"nginx.conf": "http { include a;\ninclude b/c;\ninclude d; }", "a": "-> ../x", "b": "-> /home", "d": "../x"},
			want:     "http{include|a;include|b/c;include|d;}",
			findings: []string{"nginx.conf:1 unreadable-file leaves the tree", "nginx.conf:2 unreadable-file leaves the tree", "nginx.conf:3 unreadable-file leaves the tree"}},
		{name: "so is a loop of links", files: files{"nginx.conf": "http { include a; }", "a": "-> a"},
			want: "http{include|a;}", findings: []string{"nginx.conf:1 unreadable-file symbolic links"}},
		{name: "and a folder", files: files{"nginx.conf": "http { include d/*; }", "d/e/f": ""},
			want: "http{include|d/*;}", findings: []string{"nginx.conf:1 unreadable-file folder"}},
		{name: "a cycle shows its chain", files: files{"nginx.conf": "http { include a; }", "a": "include b;", "b": "\ninclude /etc/nginx/a;"},
			want: "http{include|/etc/nginx/a;}", findings: []string{"b:2 include-cycle a -> b -> a"}},
		{name: "a committed stock file wins", files: files{"nginx.conf": "http { include mime.types; include /etc/nginx/proxy_params; }", "proxy_params": "mine;"}, want: "http{types{...}mine;}"},
		{name: "a stock name in another folder is not stock", files: files{"nginx.conf": "http { include mine/proxy_params; }"},
			want: "http{include|mine/proxy_params;}", findings: []string{"nginx.conf:1 missing-include"}},
		{name: "the image's templates land in conf.d",
			files: files{"nginx.conf": "http { include conf.d/*.conf; }", "conf.d/a.conf": "a;", "conf.d/b.conf": "old;", "templates/b.conf.template": "b;"}, want: "http{a;b;}"},
		{name: "a fragment is wrapped, and its paths start above conf.d", main: "conf.d/a.conf",
			files: files{"conf.d/a.conf": "server { include snippets/s; }", "snippets/s": "s;"}, want: imageHTTP + "server{s;}}"},
		{name: "a conf.d that is the whole tree finds its own files", main: "a.conf",
			files: files{"a.conf": "server { include conf.d/s.inc; include /etc/nginx/conf.d/s.inc; }", "s.inc": "s;"}, want: imageHTTP + "server{s;s;}}"},
		{name: "an nginx.conf may be a fragment, with its own default type",
			files: files{"nginx.conf": "default_type a; server {}"}, want: "events{}http{types{...}default_type|a;server{}}"},
		{name: "bare locations get a server", files: files{"nginx.conf": "location / {}"}, want: imageHTTP + "server{location|/{}}}"},
		{name: "a stream fragment gets a stream block", files: files{"nginx.conf": "server { proxy_pass db:5432; }"}, want: "events{}stream{server{proxy_pass|db:5432;}}"},
		{name: "a missing main file is an error", files: files{}, want: "include|nginx.conf;", findings: []string{"nginx.conf:1 unreadable-file"}},
		{name: "a dump is read from its sections, with its own lines", main: "dump.txt", files: files{"dump.txt": strings.Join([]string{
			"nginx: the configuration file /srv/n/nginx.conf syntax is ok",
			"# configuration file /srv/n/nginx.conf:", "include /usr/lib/*.conf; http { include d/*; include /x/y; include /none/*; }", "",
			"# configuration file /srv/n/d/b:", "# configuration file /srv/n/d/b:", "b;;", "",
			"# configuration file /srv/n/d/a:", "a;",
			"# configuration file /x/y:", "y;",
			"# configuration file /x/lost:", "lost;",
			"nginx: configuration file /srv/n/nginx.conf test is successful",
		}, "\r\n")}, want: "http{a;b;y;}", findings: []string{"dump.txt:7 syntax", "dump.txt:13 missing-include /x/lost"}},
		{name: "a main file copied from a dump reads the tree",
			files: files{"nginx.conf": "# configuration file /etc/nginx/nginx.conf:\nhttp { include d/*; }", "d/a": "a;"}, want: "http{a;}"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			cfg, findings := Load(tt.files.FS(), cmp.Or(tt.main, "nginx.conf"))
			checkFindings(t, findings, tt.findings)
			if got := outline(cfg.Directives); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
			if want := strings.HasPrefix(tt.want, "events{}"); cfg.Fragment != want {
				t.Errorf("Fragment is %v", cfg.Fragment)
			}
		})
	}
}

func TestStockDirectivesStandAtTheirInclude(t *testing.T) {
	cfg, findings := Load(files{"a.conf": "server {\ninclude snippets/fastcgi-php.conf;\ninclude /etc/letsencrypt/options-ssl-nginx.conf;\n}"}.FS(), "a.conf")
	checkFindings(t, findings, nil)
	http := cfg.Directives[1]
	if http.Pos.String() != "a.conf" {
		t.Errorf("the http block is at %s", http.Pos)
	}
	lines := map[string]int{}
	for _, d := range http.Block[2].Block {
		lines[d.Name+" "+strings.Join(d.Args, " ")] = d.Pos.Line
	}
	for directive, want := range map[string]int{
		"fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name": 2,
		"fastcgi_param REMOTE_ADDR $remote_addr":                           2,
		"ssl_protocols TLSv1.2 TLSv1.3":                                    3,
	} {
		if lines[directive] != want {
			t.Errorf("%s is on line %d, want %d", directive, lines[directive], want)
		}
	}
}

func TestAnInferredRootIsMounted(t *testing.T) {
	cfg, _ := Load(files{"n/nginx.conf": "http { include /config/nginx/proxy.conf; }", "n/proxy.conf": ""}.FS(), "n/nginx.conf")
	if name, ok := cfg.Files.Resolve("/config/nginx/keys/a.pem"); !ok || name != "n/keys/a.pem" {
		t.Errorf("got %q, %v", name, ok)
	}
}

func TestAFileIncludedTwiceIsShared(t *testing.T) {
	cfg, _ := Load(files{"nginx.conf": "http { a { include s; } a { include ./s; } }", "s": "c { include t; }", "t": "d;"}.FS(), "nginx.conf")
	if http := cfg.Directives[0].Block; http[0].Block[0] != http[1].Block[0] {
		t.Error("the two includes gave separate directives")
	}
}

// chain makes n files, each of which holds body with the name of the next for %[1]d.
func chain(n int, body, last string) fstest.MapFS {
	f := files{"nginx.conf": "http { include 0; }", fmt.Sprint(n): last}
	for i := range n {
		f[fmt.Sprint(i)] = fmt.Sprintf(body, i+1)
	}
	return f.FS()
}

// hugeFS says that each of its files is just over the limit.
type hugeFS struct{ fstest.MapFS }

type hugeInfo struct{ fs.FileInfo }

func (hugeInfo) Size() int64 { return MaxFileSize + 1 }

func (h hugeFS) Stat(name string) (fs.FileInfo, error) {
	info, err := h.MapFS.Stat(name)
	return hugeInfo{info}, err
}

func TestLoadLimits(t *testing.T) {
	for _, tt := range []struct {
		name string
		fsys fs.FS
		want string
	}{
		{"a bomb of directives", chain(60, "include %[1]d; include %[1]d;", "a;"), "expand to more than"},
		{"a bomb of blocks", chain(60, "a { include %[1]d; } b { include %[1]d; }", ""), "expand to more than"},
		{"a bomb of text", chain(18, "include %[1]d; include %[1]d;", "a "+strings.Repeat("b", 4000)+";"), "expand to more than"},
		{"a long chain of includes", chain(200, "include %d;", ""), "includes are nested"},
		{"blocks nested through includes", chain(60, "a { b { include %d; } }", ""), "blocks are nested"},
		{"a file that is too large", hugeFS{files{"nginx.conf": ""}.FS()}, "64 MiB"},
		{"a glob through links to folders", files{"nginx.conf": "http { include d" + strings.Repeat("/*", 30) + "; }", "d/a": "-> .", "d/b": "-> ."}.FS(), "names"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, findings := Load(tt.fsys, "nginx.conf")
			if len(findings) != 1 || findings[0].Rule != RuleLimit || findings[0].Line == 0 || !strings.Contains(findings[0].Message, tt.want) {
				t.Errorf("got %+v, want one error with %q", findings, tt.want)
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("http { include d/*; include /etc/nginx/a; }", "include d/[!a]?;", "../a")
	f.Add("# configuration file /n.conf:\ninclude *;\n# configuration file /a:\n", "", "/etc/nginx/a")
	f.Add("server { include /x/d/l/../a; ${A}\n}", "d/l", ".")
	f.Fuzz(func(t *testing.T, main, part, link string) {
		cfg, _ := Load(files{"nginx.conf": main, "a": part, "d/l": "-> " + link}.FS(), "nginx.conf")
		for _, name := range cfg.Sources {
			if !fs.ValidPath(name) {
				t.Errorf("%q was read, which is not in the tree", name)
			}
		}
	})
}

func BenchmarkLoadASnippet2000Times(b *testing.B) {
	fsys := files{
		"nginx.conf": "http { server {" + strings.Repeat("location / { include s; include proxy_params; }\n", 2000) + "} }",
		"s":          strings.Repeat("add_header A b;\n", 50),
	}.FS()
	b.ReportAllocs()
	for b.Loop() {
		Load(fsys, "nginx.conf")
	}
}
