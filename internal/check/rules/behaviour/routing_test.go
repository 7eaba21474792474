package behaviour

import "testing"

func TestUnreachableLocation(t *testing.T) {
	check(t, unreachableLocation, []row{
		{"a prefix behind a regex", `server { location ~ ^/a { } location /a/b/ { } }`, "warning: GET http://site.example/a/b/ goes to location ~ ^/a"},
		{"a regex behind ^~", `server { location ^~ /a/ { } location ~ ^/a/.*\.php$ { } }`, "warning: location ^~ /a/"},
		{"two regexes cover a third", `server { location ~ \.js$ { } location ~ \.css$ { } location ~ \.(js|css)$ { } }`, `warning: reaches location ~ \.(js|css)$`},
		{"a regex outside its parent", `server { location /a/ { location ~ ^/b/ { } } }`, "warning: no path of location /a/"},
		{"a prefix inside a regex", `server { location ~ /a { location /a/b { } } }`, "warning: only at regexes"},
		{"no first slash", `server { location api/ { } }`, `warning: starts with "/"`},
		{"an anchor with no slash", `server { location ~ ^api/ { deny all; } }`, `warning: starts with "/"`},
		{"only the outer of two", `server { location ~ ^/a { } location /a/ { location /a/b { } } }`, "warning: reaches location /a/:"},
		{"a regex that takes only a part", `server { location ~ \.php$ { } location /a/ { } }`, ""},
		{"a parent whose children take all", `server { location /a/ { location ~ . { } } }`, ""},
		{"a needless refusal", `server { location ~ /\.\./ { deny all; } }`, ""},
		{"a subrequest can have any URI", `server { location = auth { internal; } }`, ""},
		{"a pattern is another rule's", `server { location ^/a { } }`, ""},
	})
}

func TestLiteralLocationPattern(t *testing.T) {
	check(t, literalLocationPattern, []row{
		{"^~ is no regex", `server { location ^~ /(a|b)/ { } }`, "warning: is not a regex"},
		{"a missing tilde", `server { location \.php$ { } }`, "warning: is not a regex"},
		{"a query", `server { location /a?b=1 { } }`, "warning: never sees the query"},
		{"a query in a regex", `server { location ~ ^/a\?id=1 { } }`, "warning: never sees the query"},
		{"an escape", `server { location /a%20b { } }`, "warning: decoded"},
		{"a dollar in the middle", `server { location /odata/$metadata { } }`, ""},
	})
}

func TestRegexOutranksPrefix(t *testing.T) {
	check(t, regexOutranksPrefix, []row{
		{"an alias loses its images", `server { root /srv; location /m/ { alias /data/; } location ~* \.png$ { } }`, "warning: looks for /srv/m/x.png"},
		{"a regex with no root beside a proxy", `server { location / { proxy_pass http://a; } location ~ \.js$ { expires 1d; } }`, "warning: takes the .js files"},
		{"files split off from a whole site", `server { root /srv; location / { proxy_pass http://a; } location ~ \.js$ { } }`, ""},
		{"a regex that passes too", `server { location /a/ { proxy_pass http://a; } location ~ \.js$ { proxy_pass http://a; } }`, ""},
		{"a regex that falls back", `server { location /a/ { proxy_pass http://a; } location ~ \.js$ { try_files $uri @a; } location @a { proxy_pass http://a; } }`, ""},
	})
}

func TestNamedLocations(t *testing.T) {
	check(t, missingNamedLocation, []row{
		{"a page", `server { error_page 502 503 @down; }`, "error: @down"},
		{"that of another server", `server { location @a { } } server { server_name b; location / { try_files $uri @a; } }`, "error: gets 500"},
		{"a page for all servers", `error_page 502 @down; server { location / { } }`, "warning: @down"},
		{"an include may have it", `server { include /opt/x.conf; location / { try_files $uri @a; } }`, ""},
		{"the server around a fragment may have it", `@fragment location / { try_files $uri @a; }`, ""},
	})
	check(t, unusedNamedLocation, []row{
		{"a backend may name it", `server { location / { proxy_pass http://a; } location @a { } }`, "info: @a"},
		{"a page of the http block", `error_page 404 @a; server { location @a { } }`, ""},
		{"a variable may name it", `server { set $to @b; location / { try_files $uri $to; } location @a { } }`, ""},
	})
}

func TestServers(t *testing.T) {
	check(t, unreachableServer, []row{
		{"no name", `server { server_name localhost; } server { root /srv; }`, "warning: it has no server_name"},
		{"a regex behind a wider one", `server { server_name ~a$; } server { server_name ~^b\.a$; }`, "warning: no host matches"},
		{"a refusal that is not the default", `server { server_name a; } server { server_name _; return 444; }`, "warning: goes to server a"},
		{"a port of its own", `server { server_name a; } server { listen 81; server_name _; }`, ""},
	})
	check(t, impossibleServerName, []row{
		{"a port", `server { server_name a.example:8080; }`, "warning: drops the port"},
		{"a scheme", `server { server_name https://a.example; }`, "warning: no scheme"},
		{"a regex with no tilde", `server { server_name ^www\.a$; }`, `warning: needs a "~"`},
		{"an address and a placeholder", `server { server_name [::1] ${HOST_NAME}; }`, ""},
	})
	check(t, noDefaultServer, []row{
		{"once for two ports", `server { listen 80; listen [::]:80; server_name a; } server { listen 80; listen [::]:80; server_name b; }`, "warning: server a"},
		{"a catch-all comes first", `server { server_name _; } server { server_name b; }`, ""},
		{"one server", `server { server_name a; }`, ""},
		{"the main file may have it", `@fragment server { server_name a; } server { server_name b; }`, ""},
	})
	check(t, missingListen, []row{
		{"a named address", `server { listen 10.0.0.1:80; server_name a; } server { listen 80; server_name b; }`, "warning: 10.0.0.1:80"},
		{"once where few have it", `server { listen [::]:80; server_name a; } server { listen 80; server_name b; } server { listen 80; server_name c; } server { listen 80; server_name d; }`, "warning: server of b"},
		{"only a catch-all has IPv6", `server { listen 80; listen [::]:80; } server { server_name b; }`, ""},
		{"a status page on loopback", `server { listen 127.0.0.1:80; server_name a; } server { server_name b; }`, ""},
	})
	check(t, unservedRedirect, []row{
		{"the only TLS server takes it", `server { server_name a b; return 301 https://$host; } server { listen 443 ssl; TLS; server_name a; }`, ""},
		{"TLS ends elsewhere", `server { server_name a; return 301 https://$host; }`, ""},
	})
	check(t, listenMismatch, []row{
		{"another server has ssl", `TLS; server { listen 443 ssl; } server { listen 443; server_name a; }`, ""},
		{"only IPv6 lacks it", `TLS; server { listen 443 ssl; listen [::]:443; }`, "error: [::]:443"},
		{"TLS ends elsewhere", `server { listen 443; }`, ""},
		{"ssl on port 80", `TLS; server { listen 80 ssl; } server { listen 80; server_name a; }`, "error: for all its servers"},
		{"proxy_protocol on a shared port", `server { listen 80 proxy_protocol; } server { listen 80; server_name a; }`, "warning: server a"},
		{"plain HTTP/2 in an old release", `@1.24.0 server { listen 80 http2; }`, "warning: only HTTP/2"},
	})
}

func TestRedirectLoop(t *testing.T) {
	check(t, redirectLoop, []row{
		{"one server for both ports", `server { listen 80; listen 443 ssl; TLS; server_name a.example; return 301 https://$host$request_uri; }`, "error: https://a.example/"},
		{"two servers", "server { server_name a; return 301 http://b; }\nserver { server_name b; return 301 http://a; }", "error: by way of site.conf:4"},
		{"a target inside its own prefix", `server { location / { return 302 /login; } }`, "error: /login"},
		{"a path that grows", `server { rewrite ^/docs/(.*) /docs/en/$1 permanent; }`, "error: ever more"},
		{"against nginx's own slash", `server { location /a/ { return 301 /a; } location = /a { return 301 /a/; } }`, "error: leads back"},
		{"a second name", `server { server_name a b; if ($host = b) { return 301 http://b$request_uri; } }`, "error: http://b/"},
		{"a cookie may end it", `server { if ($cookie_id = "") { return 302 /login; } }`, "warning: /login"},
		{"a wildcard may not get the host", `server { server_name *.a.example; return 301 http://www.a.example; }`, "warning: www.a.example"},
		{"$scheme behind a load balancer", `server { if ($scheme != https) { return 301 https://$host$request_uri; } location / { proxy_pass http://a; } }`, "warning: load balancer"},
		{"the balancer's header", `server { if ($http_x_forwarded_proto != https) { return 301 https://$host$request_uri; } location / { proxy_pass http://a; } }`, ""},
		{"the balancer's header over TLS", `server { listen 443 ssl; TLS; if ($http_x_forwarded_proto != https) { return 301 https://$host$request_uri; } }`, ""},
		{"a port that only redirects", `server { return 301 https://$host$request_uri; }`, ""},
		{"it sets the cookie that it tests", `server { location / { if ($cookie_a = "") { add_header Set-Cookie a=1; return 302 $request_uri; } } }`, ""},
		{"a file may exist", `server { location / { try_files $uri @a; } location @a { return 302 /index.html; } }`, ""},
		{"a host that is served elsewhere", `server { return 301 http://www.a.example$request_uri; }`, ""},
	})
}

func TestRewriteLoop(t *testing.T) {
	check(t, rewriteLoop, []row{
		{"two locations", `server { location /a { rewrite ^ /b last; } location /b { rewrite ^ /a last; } }`, "error: gets 500"},
		{"no flag", `server { location / { rewrite ^/(.*) /app/$1; } }`, "error: cycle"},
		{"a fallback that grows", `server { location / { try_files $uri $uri/; } }`, "warning: try_files"},
		{"a fallback that is never tried as a file", `server { root /srv; location / { try_files $uri.html /index.html; } }`, "warning: try_files"},
		{"a single-page application", `server { root /srv; location / { try_files $uri $uri/ /index.html; } }`, ""},
		{"one under an alias", `server { location /app/ { alias /srv/; try_files $uri /app/index.html; } }`, ""},
		{"a fallback on a folder", `server { root /srv; location / { try_files $uri $uri/ /; } }`, ""},
		{"a front controller", `server { root /srv; location / { if (!-e $request_filename) { rewrite ^(.*)$ /index.php?q=$1 last; } } }`, ""},
		{"a root that is not known", `server { root /srv/$host; location / { try_files $uri /index.html; } }`, ""},
		{"a server's rewrite runs once", `server { rewrite ^/(.*) /a/$1 last; }`, ""},
	})
	check(t, proxyLoop, []row{
		{"by way of an upstream", `upstream a { server localhost; } server { location / { proxy_pass http://a; } }`, "error: port 80"},
		{"to another location", `server { location /a/ { proxy_pass http://127.0.0.1/b/; } }`, ""},
		{"to another server", `server { server_name a; location / { proxy_pass http://localhost; } } server { server_name localhost; }`, ""},
	})
}

func TestMalformedRedirect(t *testing.T) {
	check(t, malformedRedirect, []row{
		{"a doubled slash", `server { return 301 https://a.example/$request_uri; }`, "warning: https://a.example//"},
		{"a doubled query", `server { rewrite ^ https://a.example$request_uri permanent; }`, "warning: /x?page=2?page=2"},
		{"a variable host", `server { return 301 $host$request_uri; }`, "warning: no scheme"},
		{"a query that is dropped first", `server { rewrite ^ https://a.example$request_uri? permanent; }`, ""},
		{"a relative file", `server { return 302 index.html; }`, ""},
		{"a URL as an argument", `server { return 302 /login?next=/$request_uri; }`, ""},
	})
}

func TestScripts(t *testing.T) {
	check(t, returnHidesLocation, []row{
		{"a rewrite of everything", `server { rewrite ^ https://a.example permanent; location = /healthz { return 200; } }`, "warning: location = /healthz"},
		{"a break gets past it", `server { if ($uri = /a) { break; } return 404; location /a { } }`, ""},
		{"a refusal is not missed", `server { return 404; location ~ /\. { deny all; } }`, ""},
	})
	check(t, deadDirective, []row{
		{"a rewrite after a return", `server { location / { return 404; rewrite ^/old /new permanent; } }`, "warning: /old gets 404"},
		{"a pass beside a return", `server { location / { proxy_pass http://a; return 200; } }`, "warning: proxy_pass"},
		{"a return for what no rewrite takes", `server { location / { rewrite ^/a /b break; return 400; proxy_pass http://a; } }`, ""},
	})
	check(t, ifDropsSetting, []row{
		{"a set is enough", `server { location / { if ($request_method = GET) { set $a 1; } try_files $uri /index.html; } }`, "warning: gets 404"},
		{"two that hold", `server { location / { if ($arg_a) { add_header A 1; } if ($arg_b) { add_header B 1; } } }`, "warning: lacks A"},
		{"two of one variable", `server { location / { if ($arg_a = 1) { add_header A 1; } if ($arg_a = 2) { add_header B 1; } } }`, ""},
		{"a return is safe", `server { location / { if ($arg_a) { return 403; } try_files $uri =404; } }`, ""},
	})
}

func TestCaptures(t *testing.T) {
	check(t, missingCapture, []row{
		{"a prefix has none", `server { location /a/ { return 301 /b/$1; } }`, "warning: uses $1"},
		{"one too few", `server { location ~ ^/(a)/ { proxy_pass http://10.0.0.1/$2; } }`, "warning: uses $2"},
		{"an if has it", `server { location / { if ($uri ~ ^/(a)) { return 301 /b/$1; } } }`, ""},
		{"a server name has it", `server { server_name ~^(.+)\.a$; location / { root /srv/$1; } }`, ""},
	})
	check(t, overwrittenCapture, []row{
		{"a map", `map $host $a { ~^b 10.0.0.1; } server { location ~ ^/(.*) { proxy_pass http://$a/$1; } }`, "warning: $a is read before the $1"},
		{"a map in a set", `map $host $a { ~^b 1; } server { location ~ ^/(.*) { set $b $a; return 200 $1; } }`, "warning: $a is read"},
		{"a map in a rewrite", `map $host $a { ~^b 1; } server { rewrite ^/(.*) /$a/$1; }`, "warning: the rewrite captured"},
		{"it is saved first", `server { location ~ ^/(.*) { set $f $1; if ($arg_a ~ b) { return 403; } alias /srv/$f; } }`, ""},
		{"it is the if's own", `server { location ~ ^/(.*) { if ($args ~ a=(.*)) { return 301 /$1; } } }`, ""},
		{"a comparison runs no regex", `server { location ~ ^/(.*) { if ($arg_a = b) { return 403; } alias /srv/$1; } }`, ""},
	})
}

func TestDetours(t *testing.T) {
	check(t, unreachableErrorPage, []row{
		{"a server's return", `server { error_page 503 /down.html; return 503; location = /down.html { } }`, "warning: the same return"},
		{"a deny", `server { error_page 403 /no.html; location / { allow 10.0.0.0/8; deny all; } }`, "warning: denied too"},
		{"a maintenance file", `server { error_page 503 /down.html; if (-f /srv/down) { return 503; } location = /down.html { } }`, "warning: the same return"},
		{"a named page", `server { error_page 503 @down; return 503; location @down { } }`, ""},
		{"another backend has the page", `server { error_page 502 /e.html; location /a { proxy_pass http://a; } }`, ""},
	})
	check(t, ineffectiveBodyLimit, []row{
		{"a subrequest", `server { location / { client_max_body_size 0; auth_request /a; proxy_pass http://a; } location = /a { proxy_pass http://b; } }`, "warning: get 500"},
		{"a rewrite", `server { location /a { client_max_body_size 9m; rewrite ^ /b last; } location /b { proxy_pass http://a; } }`, "warning: get 413"},
		{"a named location is not checked", `server { location / { client_max_body_size 9m; try_files $uri @a; } location @a { proxy_pass http://a; } }`, ""},
	})
	check(t, brokenAuthRequest, []row{
		{"no location", `server { location / { auth_request /a; proxy_pass http://a; } location = /auth { } }`, "warning: no location of its own"},
		{"a prefix of the auth server", `server { location / { auth_request /sso/check; } location /sso/ { proxy_pass http://a; } }`, ""},
	})
}

func TestLiterals(t *testing.T) {
	check(t, splitVariable, []row{
		{"a backend's header", `add_header A $upstream_http_content-type;`, "warning: $upstream_http_content followed"},
		{"a dash between values", `add_header A $http_host-cache-$http_x_id-a;`, ""},
	})
	check(t, literalMapKey, []row{
		{"a regex", `map $uri $a { ^/old/ 1; }`, `warning: no "~"`},
		{"a network", `map $remote_addr $a { 10.0.0.0/8 1; }`, "warning: network"},
		{"a media range", `map $http_accept $a { */* 1; ~^a 2; }`, ""},
	})
}
