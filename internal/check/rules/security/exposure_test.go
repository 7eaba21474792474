package security

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/check/ruletest"
)

func TestExposure(t *testing.T) {
	hold(t, exposedSensitiveFile, []variant{
		{"the top of the file system", `server { root /; }`, fault},
		{"an alias of /etc", `location /conf/ { alias /etc/; }`, fault},
		{"the top, for one folder", `location /srv/ { root /; }`, clean},
		{"a password file that is refused", `auth_basic_user_file /srv/www/.htpasswd; location ~ /\.ht { deny all; }`, clean},
	})
	hold(t, exposedDotfiles, []variant{
		{"a PHP application", `location ~ \.php$ { PHP; }`, warning},
		{"only .ht is refused", `location ~ /\.ht { deny all; }`, warning},
		{"a plain site", `location / { try_files $uri /index.html; }`, note},
		{"all goes to a backend", `location / { PASS; }`, clean},
		{"refused", `location ~ /\. { deny all; }`, clean},
		{"an unseen include may refuse them", `include /opt/common.conf;`, clean},
	})
	hold(t, exposedStatusPage, []variant{
		{"PHP-FPM", `location ~ ^/(status|ping)$ { PHP; }`, warning},
		{"a port for monitoring", `server { listen 8081; location /stub_status { stub_status; } }`, note},
		{"only the machine can connect", `listen 127.0.0.1:81; location /s { stub_status; }`, clean},
		{"an inherited list", `OFFICE; location /s { stub_status; }`, clean},
	})
	hold(t, executableUploads, []variant{
		{"an earlier regex refuses it", `location /uploads/ { } location ~ /uploads/.*\.php$ { deny all; } location ~ \.php$ { PHP; }`, clean},
	})
	hold(t, uncheckedScriptPath, []variant{
		{"an if checks the file", `location ~ \.php$ { if (!-f $request_filename) { return 404; } PHP; }`, clean},
		{"one script", `location ~ ^/index\.php(/|$) { PHP; }`, clean},
	})
}

func TestCaches(t *testing.T) {
	site := func(body string) string {
		return `proxy_cache_path /c keys_zone=z:1m; proxy_cache z; proxy_cache_valid 1m; server { server_name a.example www.a.example; ` + body + ` }`
	}
	hold(t, cachedPrivateResponse, []variant{
		{"a password and a shared key", site(`location / { LOGIN; PASS; }`), warning},
		{"private is ignored", site(`location / { proxy_ignore_headers Cache-Control; PASS; }`), warning},
		{"the user is in the key", site(`location / { LOGIN; proxy_cache_key $remote_user$request_uri; PASS; }`), clean},
		{"the cookie is hidden", site(`location / { proxy_ignore_headers Set-Cookie; proxy_hide_header Set-Cookie; PASS; }`), clean},
		{"assets", site(`location ~ \.css$ { proxy_ignore_headers Cache-Control; PASS; }`), clean},
	})
	hold(t, incompleteCacheKey, []variant{
		{"no query", site(`location / { proxy_cache_key $host$uri; PASS; }`), warning},
		{"two servers and two backends", site(`location / { proxy_cache_key $request_uri; PASS; } } server { server_name b.example; location / { proxy_cache_key $request_uri; proxy_pass http://b; }`), warning},
		{"www is the same site", site(`location / { proxy_set_header Host $host; PASS; }`), clean},
	})
}

func TestTLS(t *testing.T) {
	hold(t, weakTLSCipher, []variant{
		{"3DES by its old name", `ssl_ciphers ECDHE-RSA-DES-CBC3-SHA;`, warning},
		{"a ban of DES leaves 3DES", `ssl_ciphers DES-CBC3-SHA:!DES;`, warning},
		{"all, with anonymous ones", `ssl_ciphers ALL;`, warning},
		{"banned later", `ssl_ciphers RC4-SHA:ECDHE+AESGCM:!RC4;`, clean},
	})
	hold(t, uncheckedClientCertificate, []variant{
		{"it is tested", `ssl_client_certificate ca.pem; ssl_verify_client optional; if ($ssl_client_verify != SUCCESS) { return 403; }`, clean},
	})
}

func BenchmarkFamily(b *testing.B) {
	var config strings.Builder
	for i := range 500 {
		fmt.Fprintf(&config, `server { server_name s%d.example; root /srv/%[1]d;
			location / { proxy_set_header Host $host; proxy_pass http://app; }
			location /admin/ { allow 10.0.0.0/8; deny all; proxy_pass http://app; }
			location ~ \.(css|js)$ { expires 1d; }
			rewrite ^/old%[1]d/(.*)$ /new/$1 permanent; }`+"\n", i)
	}
	world, targets := ruletest.Load(b, config.String())
	for b.Loop() {
		for _, r := range Family.Rules {
			r.Run(world, targets[0])
		}
	}
}
