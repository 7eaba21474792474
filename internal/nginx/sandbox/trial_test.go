package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

func parse(t *testing.T, text string) *syntax.Config {
	t.Helper()
	directives, findings := syntax.Parse("nginx.conf", []byte(text))
	if len(findings) > 0 {
		t.Fatal(findings[0].Message)
	}
	return &syntax.Config{Directives: directives}
}

// production has one of each thing that nginx -t would open, bind or look up.
const production = `user www; worker_processes auto; pid OUT/pid; error_log OUT/error warn; events { worker_connections 512; }
http {
	log_format main $uri; access_log OUT/access main buffer=4k; client_body_temp_path OUT/body;
	proxy_cache_path OUT/cache levels=1:2 keys_zone=pages:1m; limit_req_zone $binary_remote_addr zone=api:1m rate=5r/s;
	resolver dns.invalid:53 valid=5s; set_real_ip_from balancer.invalid; set_real_ip_from 2001:db8::/32;
	upstream app { server app.invalid:80 weight=2; server [2001:db8::1]:80 backup; keepalive 4; }
	server { access_log syslog:server=logs.invalid; fastcgi_temp_path OUT/fastcgi; location / { fastcgi_pass php.invalid:9000; } }
	server {
		listen 192.0.2.1:443 ssl default_server reuseport backlog=9; listen [::]:443 ssl ipv6only=on; listen unix:OUT/socket;
		ssl_certificate OUT/a.crt; ssl_certificate_key OUT/a.key; ssl_dhparam OUT/dh.pem; ssl_stapling on;
		ssl_client_certificate OUT/ca.crt; ssl_verify_client on; root OUT/www; auth_basic_user_file OUT/users;
		location / { proxy_cache pages; limit_req zone=api; proxy_pass http://app; }
		location /a { proxy_pass https://api.invalid:8443/b; access_log OUT/$host; }
	}
}`

func TestVerdicts(t *testing.T) {
	const long = "a-name-that-is-too-long-for-one-bucket.example"
	http := func(body string) string { return "events {} http {\n" + body + "\n}" }
	tests := []struct {
		name, config string
		fragment     bool
		// A refusal is on line 2.
		refusal, untested string
		omitted           int
	}{
		{name: "what only production has is stood in for", config: production},
		{name: "servers share a certificate", config: http("ssl_certificate a; ssl_certificate_key a; server { listen 1 ssl; } server { listen 2 ssl; }")},
		{name: "a bad value", config: http("client_max_body_size 1MB;"), refusal: "invalid value"},
		{name: "a block in the wrong place", config: http("location / { access_log OUT/log; }"), refusal: "not allowed here"},
		{name: "the same again", config: http("client_max_body_size 1MB;"), refusal: "invalid value"},
		{name: "a hash that is too small", config: http("map_hash_bucket_size 64;\nmap $host $a { " + long + long + " 1; }"), refusal: "map_hash_bucket_size: 64"},
		{name: "two default servers, by their real address", config: http("server { listen 80 default_server; } server { listen *:80 default_server; }"), refusal: "for 0.0.0.0:80"},
		{name: "socket options twice", config: http("server { listen 80 reuseport; } server { listen 80 reuseport; server_name a; }"), refusal: "duplicate listen options"},
		{name: "TLS without a certificate", config: http("server { listen 443 ssl; }"), refusal: "ssl_certificate"},
		{name: "a zone that nothing defines", config: http("server { limit_req zone=api; }"), refusal: `"api"`},
		{name: "a variable that nothing defines", config: http("server { return 200 $nothing; }"), refusal: `unknown "nothing" variable`},
		{name: "ciphers that do not exist", config: http("ssl_ciphers NONE; ssl_certificate a; ssl_certificate_key a;\nserver { listen 443 ssl; }"), refusal: "NONE"},
		{name: "a value that may be secret is not quoted", config: http(`server { if ($a hunter2 b) {} }`), refusal: `"..."`},
		{name: "a fragment may have its zone elsewhere", config: http("server { limit_req zone=api; }"), fragment: true, untested: "misses something"},
		{name: "and its hash sizes", config: http("server { server_name " + long + long + "; } server { server_name b; }"), fragment: true},
		{name: "but a bad value is its own", config: http("gzip maybe;"), fragment: true, refusal: "invalid value"},
		{name: "a missing include may define a variable", config: http("include maps.conf; server { return 200 $tenant; }"), omitted: 1},
		{name: "code is never loaded", config: "load_module OUT/a.so; " + http("perl_require OUT/a.pm; js_import OUT/a.js;"), omitted: 3},
		{name: "an unfilled member leaves its upstream whole", config: http("upstream a { server ${APP}; } server { location / { proxy_pass http://a; } }"), omitted: 1},
		{name: "a module that this build may lack is no fault", config: "events {} stream { server { listen 53 udp; proxy_pass dns.invalid:53; } }", omitted: -1},
		{name: "nor is a newer protocol", config: http("server { listen 443 quic reuseport; listen 443 ssl; http2 on; ssl_certificate a; ssl_certificate_key a; add_header A $http3; }"), omitted: -1},
	}
	inBothModes(t, func(t *testing.T, _ string) {
		outside := outsideFolder(t)
		before, _ := filepath.Glob(outside + "/*")
		var configs []*syntax.Config
		for _, test := range tests {
			cfg := parse(t, strings.ReplaceAll(test.config, "OUT", outside))
			cfg.Fragment = test.fragment
			configs = append(configs, cfg)
		}
		verdicts, err := sandbox.Test(t.Context(), find(t), configs)
		if err != nil {
			t.Fatal(err)
		}
		for i, test := range tests {
			v := verdicts[i]
			if r := v.Refusal; (r != nil) != (test.refusal != "") || r != nil && (r.Line != 2 || !strings.Contains(r.Reason, test.refusal)) {
				t.Errorf("%s: the refusal is %#v", test.name, r)
			}
			if (v.Untested != "") != (test.untested != "") || !strings.Contains(v.Untested, test.untested) || test.omitted >= 0 && len(v.Omitted) != test.omitted {
				t.Errorf("%s: untested is %q, and omitted %#v", test.name, v.Untested, v.Omitted)
			}
		}
		if after, _ := os.ReadDir(outside); len(after) != len(before) {
			t.Errorf("nginx has written outside: %v", after)
		}
	})
}

func TestAKeyCoversTextAndPlaces(t *testing.T) {
	key := func(text string) string { return sandbox.Key(find(t), parse(t, text)) }
	const config = "events {} http { gzip on; }"
	if key(config) != key(config+" # note") || key(config) == key("\n"+config) || key(config) == key(strings.Replace(config, "on;", "off;", 1)) {
		t.Error("a comment must keep the key, and a moved line or another value change it")
	}
}
