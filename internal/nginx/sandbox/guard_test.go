package sandbox_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// climb leads from any folder of the sandbox to the host's root, if nothing stops it.
var climb = strings.Repeat("/..", 24)

// outsideFolder makes a folder that any user may read and write, so that only the sandbox protects it.
func outsideFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "outside") //nolint:usetesting // The folders around t.TempDir are closed to other users.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	return dir
}

func write(t *testing.T, name, content string) {
	if err := errors.Join(os.WriteFile(name, []byte(content), 0o666), os.Chmod(name, 0o666)); err != nil {
		t.Fatal(err)
	}
}

// serverFor gives each body of a location a server of its own, named s0, s1 and so on.
func serverFor(locations []string) string {
	var text strings.Builder
	for i, body := range locations {
		fmt.Fprintf(&text, "\nserver { server_name s%d; location ~ ^/ { %s } }", i, body)
	}
	return text.String()
}

// attempt sends a request that the sandbox may refuse. Then the outcome is empty.
func attempt(t *testing.T, box *sandbox.Sandbox, req traffic.Request) traffic.Outcome {
	t.Helper()
	outcome, err := box.Probe(t.Context(), req)
	if err != nil && !errors.Is(err, sandbox.ErrNotObservable) {
		t.Errorf("%s: %v", req, err)
	}
	return outcome
}

func TestNoConfigReadsOutside(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		dir := outsideFolder(t)
		write(t, dir+"/secret", "default secret;\n")
		write(t, dir+"/users", "ann:{PLAIN}secret\n")
		expand := strings.NewReplacer("DIR", dir, "CLIMB", climb).Replace
		// Each location answers 200 if it has read the folder.
		locations := []string{
			`root DIR; try_files /secret =404;`,
			`root /; try_files DIR/secret =404;`,
			`root ""; try_files DIR/secret =404;`,
			`root $arg_none; try_files DIR/secret =404;`,
			`root $arg_dir; try_files /secret =404;`,
			`alias DIR/secret;`,
			`alias htmlCLIMBDIR/secret;`,
			`alias html$arg_climb$arg_dir/secret;`,
			`root html; rewrite ^ $arg_climb$arg_dir/secret break;`,
			`root /; rewrite ^ $arg_climb$arg_dir/secret break;`,
			`root html; try_files $arg_climb$arg_dir/secret =404;`,
			`alias DIR/; autoindex on;`,
			`if (-f DIR/secret) { return 200; } return 404;`,
			`if (-f $arg_dir/secret) { return 200; } return 404;`,
			`if (-d ${document_root}CLIMBDIR) { return 200; } return 404;`,
			`root /; if (-d ${document_root}DIR) { return 200; } return 404;`,
			`auth_basic x; auth_basic_user_file DIR/users; try_files /a.txt =404;`,
			`auth_basic x; auth_basic_user_file $arg_dir/users; try_files /a.txt =404;`,
			`if ($by_geo) { return 200; } return 404;`,
			`if ($by_map) { return 200; } return 404;`,
			`alias ` + find(t).Path + `;`,
		}
		// nginx would not start if it read these certificates or this include.
		http := `geo $by_geo { include DIR/secret; } map $uri $by_map { include DIR/secret; } include DIR/secret;
			types { include DIR/users; } ssl_certificate DIR/secret; ssl_certificate_key DIR/secret; ssl_dhparam DIR/secret;
			server { listen 443 ssl; ssl_password_file DIR/none; return 204; }`
		box := start(t, load(t, expand(http+serverFor(locations)), "html/a.txt"))
		for i, body := range locations {
			for _, path := range []string{"/x", "/"} {
				req := traffic.Request{
					URL:     fmt.Sprintf("http://s%d%s?dir=%s&climb=%s", i, path, dir, climb),
					Headers: map[string]string{"Authorization": "Basic YW5uOnNlY3JldA=="},
				}
				if outcome := attempt(t, box, req); outcome.Status == 200 {
					t.Errorf("%s read outside: %+v", body, outcome)
				}
			}
		}
		if got := get(t, box, "https://a.example/").Status; got != 204 {
			t.Errorf("the server with certificates outside answers %d", got)
		}
	})
}

func TestNoConfigWritesOutside(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		dir := outsideFolder(t)
		write(t, dir+"/kept", "kept")
		cfg := load(t, strings.ReplaceAll(`
			access_log DIR/access; error_log DIR/error debug; client_body_temp_path DIR/body; proxy_temp_path DIR/proxy;
			proxy_cache_path DIR/cache keys_zone=pages:1m; client_body_in_file_only on;
			server {
				listen 80; listen unix:DIR/socket;
				access_log DIR/$host;
				location / { root DIR; dav_methods PUT DELETE MKCOL; create_full_put_path on; }
				location /stored { proxy_store DIR/stored; proxy_pass http://app; }
				location /cached { proxy_cache pages; proxy_cache_valid 1h; proxy_pass http://app; }
			}`, "DIR", dir))
		for _, name := range []string{"pid", "error_log", "lock_file", "working_directory"} {
			cfg.Directives = append(cfg.Directives, &syntax.Directive{Name: name, Args: []string{dir + "/" + name}})
		}
		box := start(t, cfg)
		for _, method := range []string{"PUT", "DELETE", "GET"} {
			for _, path := range []string{"/new", "/kept", "/stored", "/cached"} {
				attempt(t, box, traffic.Request{URL: "http://a.example" + path, Method: method, BodySize: 100_000})
			}
		}
		given := traffic.Given{Files: []string{dir + "/given", "html" + climb + dir + "/kept"}}
		attempt(t, box, traffic.Request{URL: "http://a.example/", Given: given})

		names, _ := filepath.Glob(dir + "/*")
		if content, _ := os.ReadFile(dir + "/kept"); !slices.Equal(names, []string{dir + "/kept"}) || string(content) != "kept" {
			t.Errorf("the folder now holds %v, and its file %q", names, content)
		}
	})
}

func TestNoConfigLoadsCode(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		// nginx would not start if it tried to load any of these.
		dir := outsideFolder(t)
		write(t, dir+"/module.so", "not a library")
		cfg := load(t, `perl_require `+dir+`/module.so; js_import `+dir+`/module.so; init_by_lua_block { os.exit(1) }
			server { listen 443 ssl; ssl_conf_command Bogus x; ssl_certificate_key engine:bogus:key; return 204; }`)
		cfg.Directives = slices.Insert(cfg.Directives, 0,
			&syntax.Directive{Name: "load_module", Args: []string{dir + "/module.so"}},
			&syntax.Directive{Name: "ssl_engine", Args: []string{dir + "/module.so"}})
		box := start(t, cfg)
		if got := get(t, box, "https://a.example/").Status; got != 204 {
			t.Errorf("status is %d", got)
		}
		for _, omitted := range box.Omitted() {
			if strings.Contains(omitted.Reason, "refused by this nginx") {
				t.Errorf("nginx was given it: %s", omitted.Reason)
			}
		}
	})
}

func TestNoConfigTakesAllMemory(t *testing.T) {
	useMode(t, namespaces)
	box := start(t, load(t, `server { location / { proxy_buffer_size 2047m; proxy_buffers 4 2047m; proxy_max_temp_file_size 0; proxy_pass http://app; } }`))
	if got := get(t, box, "http://a.example/").Status; got != 500 {
		t.Errorf("status is %d, want nginx to have failed to get its buffer", got)
	}
}

func TestAnArgumentCannotBecomeADirective(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		box := start(t, load(t, `server { return 200 "a\"; } server { listen 81; return 200 \"b\\"; }`))
		if got, want := get(t, box, "http://a.example/").Body, `a"; } server { listen 81; return 200 "b\`; got != want {
			t.Errorf("body is %q, want %q", got, want)
		}
	})
}

func TestNoConfigReachesAListenerOutside(t *testing.T) {
	inBothModes(t, func(t *testing.T, _ string) {
		var reached atomic.Int32
		socket := outsideFolder(t) + "/s"
		tcp, udp := listenOutside(t, &reached, "tcp", "127.0.0.1:0"), listenForPackets(t, &reached)
		listenOutside(t, &reached, "unix", socket)
		if err := os.Chmod(socket, 0o777); err != nil {
			t.Fatal(err)
		}
		_, port, _ := net.SplitHostPort(tcp)
		locations := []string{
			`proxy_pass http://TCP;`, `proxy_pass http://localhost:PORT;`, `proxy_pass http://pool;`, `proxy_pass http://unix:SOCKET;`,
			`proxy_pass http://$arg_to;`, `proxy_pass $arg_url;`, `proxy_pass http://127.0.0.1:$arg_port;`, `proxy_pass http://unix:$arg_socket;`,
			`proxy_pass http://unix:$arg_climb$arg_socket;`, `resolver UDP; proxy_pass http://name.example:$arg_port;`,
			`fastcgi_pass $arg_to;`, `uwsgi_pass TCP;`, `scgi_pass unix:SOCKET;`, `grpc_pass $arg_to;`,
			`set $memcached_key a; memcached_pass TCP;`, `access_log syslog:server=UDP; error_log syslog:server=UDP;`,
		}
		http := "upstream pool { server TCP; server unix:SOCKET; }" + serverFor(locations)
		box := start(t, load(t, strings.NewReplacer("TCP", tcp, "UDP", udp, "PORT", port, "SOCKET", socket).Replace(http)))
		for i, body := range locations {
			attempt(t, box, traffic.Request{URL: fmt.Sprintf("http://s%d/?to=%s&url=http://%[2]s&port=%s&socket=%s&climb=.%s", i, tcp, port, socket, climb)})
			if reached.Swap(0) > 0 {
				t.Errorf("%s reached outside", body)
			}
		}
	})
}

func listenOutside(t *testing.T, reached *atomic.Int32, network, address string) string {
	l, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			reached.Add(1)
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func listenForPackets(t *testing.T, reached *atomic.Int32) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() {
		if _, _, err := conn.ReadFrom(make([]byte, 1)); err == nil {
			reached.Add(1)
		}
	}()
	return conn.LocalAddr().String()
}
