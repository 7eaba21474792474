package behaviour

import "testing"

func TestLostResponseHeader(t *testing.T) {
	const guard = `add_header X-Frame-Options DENY; `
	check(t, lostResponseHeader, []row{
		{"a server drops those of http", guard + `server { add_header X-Site a; }`, "error: lack X-Frame-Options"},
		{"an if", `server { location / { ` + guard + `if ($arg_a) { add_header A 1; } } }`, "warning: the if block in location /"},
		{"static files are not framed", `server { ` + guard + `location ~ \.css$ { add_header Cache-Control public; } }`, "warning: X-Frame-Options"},
		{"a block with its own guard chose", `server { ` + guard + `location / { add_header Content-Security-Policy "frame-ancestors *"; } }`, "warning: X-Frame-Options"},
		{"a health check", `server { ` + guard + `location = /up { add_header A 1; return 200; } }`, "info: X-Frame-Options"},
		{"an override", `server { ` + guard + `location / { add_header x-frame-options SAMEORIGIN; } }`, ""},
		{"other caching", `server { add_header Pragma no-cache; location / { add_header Cache-Control public; } }`, ""},
		{"merging", `add_header_inherit merge; server { ` + guard + `location / { add_header A 1; } }`, ""},
		{"an include may repeat them", `server { ` + guard + `location / { include /opt/h.conf; add_header A 1; } }`, ""},
	})
}

func TestLostRequestHeader(t *testing.T) {
	const host = `proxy_set_header Host $host; `
	check(t, lostRequestHeader, []row{
		{"the backend gets its own name", `server { ` + host + `location / { proxy_set_header A 1; proxy_pass http://app; } }`, "warning: with Host: app"},
		{"once for a server", host + `server { proxy_set_header A 1; location /a { proxy_pass http://a; } location /b { proxy_pass http://a; } }`, "warning: Host is not set"},
		{"another site", `server { proxy_set_header X-Real-IP $remote_addr; location / { proxy_set_header Host a; proxy_pass http://a; } }`, "info: X-Real-Ip"},
		{"nothing is passed", `server { ` + host + `location / { proxy_set_header A 1; } }`, ""},
		{"all are repeated", `server { ` + host + `location / { proxy_set_header host a; proxy_pass http://a; } }`, ""},
	})
	check(t, lostSetting, []row{
		{"a page", `server { error_page 500 502 /50x.html; location / { error_page 404 /404.html; } }`, "warning: 500 and 502"},
		{"a bypass", `server { proxy_no_cache $cookie_id; location / { proxy_no_cache $arg_a; } }`, "warning: $cookie_id"},
		{"another page for the same status", `server { error_page 404 /a; location / { error_page 404 =200 /b; } }`, ""},
	})
}

func TestMalformedHeader(t *testing.T) {
	check(t, malformedHeader, []row{
		{"twice", "server { proxy_set_header Host a;\nproxy_set_header host b; }", "warning: sent twice"},
		{"a second type", `server { location / { add_header Content-Type application/json; return 200 "{}"; } }`, "info: text/plain, application/json"},
		{"a list may come twice", "server { add_header Vary a;\nadd_header Vary b; }", ""},
	})
}

func TestBrokenWebSocket(t *testing.T) {
	const upgrade, pass = `proxy_set_header Upgrade $http_upgrade; `, `proxy_pass http://a; } }`
	const modern = `proxy_http_version 1.1; server { `
	check(t, brokenWebSocket, []row{
		{"an old release sends close", `@1.24.0 ` + modern + `location /a { ` + upgrade + pass, "error: Connection: close"},
		{"Connection is cleared", modern + `location /ws { ` + upgrade + `proxy_set_header Connection ""; ` + pass, "error: no Connection"},
		{"boilerplate", modern + `location / { ` + upgrade + `proxy_set_header Connection keep-alive; ` + pass, "warning: keep-alive"},
		{"a map the wrong way round", `map $http_upgrade $c { default close; "" upgrade; } ` + modern + `location /ws { ` + upgrade + `proxy_set_header Connection $c; ` + pass, "error: close"},
		{"no Upgrade", modern + `location /ws { proxy_set_header Connection upgrade; ` + pass, "error: without Upgrade"},
		{"neither", modern + `location /socket.io/ { ` + pass, "warning: neither"},
		{"behind a password", modern + `location /a { auth_basic a; auth_basic_user_file /a; ` + upgrade + pass, "error: reaches a"},
		{"HTTP/1.0", `@1.28.0 server { location /a { ` + upgrade + `proxy_set_header Connection upgrade; ` + pass, "warning: HTTP/1.0"},
		{"HTTP/1.1 by default", `@1.30.0 server { location /a { ` + upgrade + `proxy_set_header Connection upgrade; ` + pass, ""},
		{"the usual map", `map $http_upgrade $c { default upgrade; "" close; } ` + modern + `location /ws { ` + upgrade + `proxy_set_header Connection $c; ` + pass, ""},
		{"the client's own", modern + `location /ws { ` + upgrade + `proxy_set_header Connection $http_connection; ` + pass, ""},
		{"a map in the main file", `@fragment server { location /ws { ` + upgrade + `proxy_set_header Connection $connection_upgrade; ` + pass, ""},
	})
}

func TestPathsThatBackendsGet(t *testing.T) {
	check(t, proxyPassSlash, []row{
		{"two in the URI", `server { location /api/ { proxy_pass http://a//api/; } }`, "warning: two slashes"},
		{"one too many", `server { location /api { proxy_pass http://a/; } }`, "warning: reaches a as //x"},
		{"behind an allow list", `server { location / { allow 10.0.0.0/8; deny all; proxy_pass http://a/v1; } }`, "warning: /v1x"},
		{"a rewrite decides", `server { location /api { rewrite ^/api(.*) $1 break; proxy_pass http://a/; } }`, ""},
		{"one endpoint", `server { location /healthz { proxy_pass http://a/; } location = /a { proxy_pass http://a/; } }`, ""},
	})
	check(t, droppedPath, []row{
		{"a URI in the variable", `server { location /a/ { set $b http://10.0.0.1/v1/; proxy_pass $b; } }`, "error: as /v1/"},
		{"one endpoint", `server { set $b 10.0.0.1; location /hook { proxy_pass http://$b/in; } }`, "warning: as /in"},
		{"the whole target", `server { set $b 10.0.0.1; location /a/ { proxy_pass http://$b$request_uri; } }`, ""},
		{"a subrequest", `server { set $b 10.0.0.1; location /auth { internal; proxy_pass http://$b/; } }`, ""},
	})
	check(t, droppedQuery, []row{
		{"a front controller", `server { location / { try_files $uri /index.php; } location ~ \.php$ { include fastcgi.conf; fastcgi_pass a:9000; } }`, "warning: /index.php"},
		{"a named group", `server { location ~ ^/a/(?<rest>.*) { proxy_pass http://10.0.0.1/$rest; } }`, "warning: no query"},
		{"only the host is captured", `server { location ~ ^/(1) { proxy_pass http://10.0.0.$1; } }`, ""},
	})
	check(t, decodedPath, []row{
		{"a capture", `server { location ~ ^/a/(.*) { proxy_pass http://10.0.0.1/$1; } }`, "warning: as a space"},
		{"a rewrite", `server { location /a/ { rewrite ^/a/(.*) /$1 break; proxy_pass http://a; } }`, "info: as /a/b"},
		{"escaped twice", `server { location / { rewrite ^ $request_uri break; proxy_pass http://a; } }`, "warning: %2520"},
		{"a prefix is stripped", `server { location /a/ { proxy_pass http://a/; } }`, ""},
	})
}

func TestBackendNames(t *testing.T) {
	check(t, missingResolver, []row{
		{"only the path has a variable", `server { location / { proxy_pass http://api.example$request_uri; } }`, `error: "api.example"`},
		{"in a named location", `server { set $a php:9000; location / { try_files $uri @a; } location @a { fastcgi_pass $a; } }`, "error: php:9000"},
		{"an upstream", `upstream a { server 10.0.0.1; } server { set $a a; location / { proxy_pass http://$a; } }`, ""},
		{"a name that another pass declares", `server { location /a { proxy_pass http://a; } location / { proxy_pass http://a$request_uri; } }`, ""},
		{"the main file may have one", `@fragment server { location / { proxy_pass http://api.example$request_uri; } }`, ""},
	})
	check(t, invalidBackendURL, []row{
		{"a map with no default", `map $http_a $b { 1 10.0.0.1; } server { location / { proxy_pass http://$b; } }`, "warning: the map at"},
		{"a header is not ours to know", `server { location / { proxy_pass http://$http_a; } }`, ""},
		{"FastCGI needs no scheme", `server { set $a 10.0.0.1:9000; location / { fastcgi_pass $a; } }`, ""},
	})
	check(t, missingBackendSNI, []row{
		{"a variable", `server { set $a api.example; location / { proxy_pass https://$a; } }`, "warning: api.example"},
		{"an upstream's name", `upstream a { server api.example:443; } server { proxy_ssl_server_name on; location / { proxy_pass https://a; } }`, `warning: name "a"`},
		{"a Service", `server { location / { proxy_pass https://a.b.svc.cluster.local; } }`, ""},
	})
	check(t, backendProtocolMismatch, []row{
		{"TLS is forwarded as http", `server { listen 443 ssl; ssl_reject_handshake on; location / { proxy_set_header X-Forwarded-Proto http; proxy_pass http://a; } }`, "warning: over TLS"},
		{"an upstream has port 80", `upstream a { server a.example; } server { location / { proxy_pass https://a; } }`, "warning: port 80"},
		{"gRPC over HTTP/1.1", `server { location / { grpc_pass a:1; } }`, "warning: HTTP/2"},
		{"gRPC over HTTP/2", `server { http2 on; location / { grpc_pass a:1; } }`, ""},
	})
}

func TestIneffectiveSettings(t *testing.T) {
	const pool = `upstream a { server 10.0.0.1; keepalive 8; } `
	check(t, ineffectiveKeepalive, []row{
		{"HTTP/1.0", `@1.28.0 ` + pool + `server { location / { proxy_pass http://a; } }`, "warning: HTTP/1.0"},
		{"close", `@1.28.0 ` + pool + `server { proxy_http_version 1.1; location / { proxy_pass http://a; } }`, "warning: Connection: close"},
		{"a method after it", `@1.28.0 upstream a { keepalive 8; least_conn; server 10.0.0.1; }`, "warning: least_conn"},
		{"both are set", `@1.28.0 ` + pool + `server { proxy_http_version 1.1; proxy_set_header Connection ""; location / { proxy_pass http://a; } }`, ""},
		{"a new release", pool + `server { location / { proxy_pass http://a; } }`, ""},
	})
	check(t, ineffectiveSetting, []row{
		{"no proxy is trusted", "-- nginx.conf --\nevents {}\nhttp { real_ip_header X-Real-IP; server { } }", "warning: set_real_ip_from"},
		{"types without gzip", `gzip_types text/css; server { }`, "warning: gzip_types"},
		{"a compressed answer", `server { location / { sub_filter a b; proxy_pass http://a; } }`, "warning: Accept-Encoding"},
		{"a page that is not intercepted", `server { location / { error_page 404 /a; proxy_pass http://a; } }`, "warning: proxy_intercept_errors"},
	})
	check(t, ineffectiveLimit, []row{
		{"beside a return", `limit_req_zone $host zone=a:1m rate=1r/s; server { location / { limit_req zone=a; return 200; } }`, "warning: never applies"},
		{"never used", `limit_conn_zone $host zone=a:1m;`, "info: limits nothing"},
		{"one bucket by design", `limit_req_zone all zone=a:1m rate=1r/s; limit_req zone=a;`, ""},
	})
	check(t, misreadUnit, []row{
		{"milliseconds for seconds", `server { proxy_read_timeout 60ms; }`, "warning: 60 milliseconds"},
		{"a log called off", `server { error_log off; }`, "warning: log file"},
		{"milliseconds", `proxy_read_timeout 60000;`, "warning: 16h40m"},
		{"months", `proxy_cache_valid 200 10M;`, "warning: 10 months"},
		{"hours and no limit", `proxy_read_timeout 36000; client_max_body_size 0; proxy_cache_valid 1M;`, ""},
	})
}

func TestFiles(t *testing.T) {
	check(t, brokenAlias, []row{
		{"a regex with no capture", `server { location ~ \.png$ { alias /srv/img/; } }`, "warning: whole path"},
		{"one file", `server { location = /a/ { alias /srv/a; } location ~ ^/b$ { alias /srv/b.txt; } }`, ""},
	})
	check(t, missingRoot, []row{
		{"PHP", `server { location / { root /srv; } location ~ \.php$ { include fastcgi.conf; fastcgi_pass a:9000; } }`, "warning: .php"},
		{"a refusal and a proxy", `server { location / { root /srv; } location ~ /\. { deny all; } location /a { proxy_pass http://a; } }`, ""},
	})
	check(t, missingMIMETypes, []row{
		{"a server's own types", `include mime.types; server { root /srv; types { application/wasm wasm; } }`, "warning: this types block"},
		{"types beside the include", `include mime.types; types { application/wasm wasm; } server { root /srv; }`, ""},
		{"a folder of one kind", `include mime.types; server { root /srv; location /hls/ { types { video/mp2t ts; } } }`, ""},
		{"only a proxy", `server { location / { proxy_pass http://a; } }`, ""},
	})
	check(t, brokenTryFiles, []row{
		{"no slash", `server { root /srv; location / { try_files $uri index.html; } }`, `warning: joins "index.html"`},
		{"a status in the middle", `server { location / { try_files $uri =404 /index.html; } }`, `warning: "=404"`},
		{"a status with no sign", `server { location / { try_files $uri 404; } }`, `warning: "404"`},
		{"a script is looked for first", `server { location ~ \.php$ { try_files $uri =404; proxy_pass http://a; } }`, ""},
	})
}

func TestInvalidJSONLog(t *testing.T) {
	const use = `; access_log /dev/stdout j;`
	check(t, invalidJSONLog, []row{
		{"a bare time", `log_format j escape=json '{"t":$upstream_response_time}'` + use, "error: $upstream_response_time has no quotes"},
		{"a missing comma", `log_format j escape=json '{"a":"$host"' '"b":"$uri"}'` + use, `error: after the key "a"`},
		{"a last comma", `log_format j escape=json '{"a":"$host",}'` + use, "error: invalid character"},
		{"no closing brace", `log_format j escape=json '{"a":"$host"'` + use, "error: unexpected end"},
		{"no escaping", `log_format j escape=none '{"a":"$request"}'` + use, "error: escape=none"},
		{"not in use", `log_format j '{"a":"$request"}';`, "warning: escape=json"},
		{"nothing from the client", `log_format j '{"a":"$time_iso8601","s":$status}'` + use, ""},
		{"a map may make a number", `map $host $n { default 1; } log_format j escape=json '{"a":$n}'` + use, ""},
		{"plain text", `log_format j '$host "$request"'` + use, ""},
	})
}
