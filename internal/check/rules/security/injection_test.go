package security

import (
	"testing"
)

func TestAliasTraversal(t *testing.T) {
	hold(t, aliasTraversal, []variant{
		{"with ^~ and try_files", `location ^~ /app { alias /srv/app/; try_files $uri $uri/ /index.html; }`, fault},
		{"a variable in the alias", `set $base /srv; location /img { alias $base/img/; }`, fault},
		{"a capture that starts in a segment", `location ~ ^/img(.*)$ { alias /srv/img/$1; }`, fault},
		{"an optional slash", `location ~ ^/img/?(?<file>.+)$ { alias /srv/img/$file; }`, fault},
		{"a capture as a folder", `location ~ ^/~([^/]+)/(.*)$ { alias /srv/home/$1/$2; }`, fault},
		{"an argument in an alias", `location = /get { alias /srv/files/$arg_name; }`, fault},
		{"a header in a root", `location / { root /srv/themes/$http_x_theme; }`, fault},
		{"a cookie through set", `location / { set $lang $cookie_lang; try_files /$lang/index.html =404; }`, fault},
		{"a raw target cannot climb further than it descends", `location / { try_files /cache$request_uri =404; }`, clean},
		{"a rewrite above the root", `location /img { rewrite ^/img(.*)$ /$1 break; }`, fault},
		{"neither has a slash", `location /img { alias /srv/img; }`, clean},
		{"whole segments", `location ~ ^/img/(.+\.png)$ { alias /srv/img/$1; }`, clean},
		{"a capture with no dots", `location ~ ^/u(\w+)/ { root /srv/$1; }`, clean},
		{"a regex refuses the dots", `location /img { alias /srv/img/; } location ~ \.\. { deny all; }`, clean},
		{"an if refuses the dots", `if ($arg_name ~ \.\.) { return 400; } location = /get { alias /srv/files/$arg_name; }`, clean},
		{"a map picks the folder", `map $cookie_lang $lang { default en; de de; } server { root /srv/$lang; }`, clean},
		{"an internal location", `location /img { internal; alias /srv/img/; }`, clean},
	})
}

func TestProxyTraversal(t *testing.T) {
	hold(t, proxyTraversal, []variant{
		{"a capture", `location ~ ^/api(.*)$ { proxy_pass http://10.0.0.1/v1/$1; }`, warning},
		{"nothing is above the top", `location /api { proxy_pass http://app:8080/; }`, clean},
	})
}

func TestClientChosenUpstream(t *testing.T) {
	hold(t, clientChosenUpstream, []variant{
		{"a capture", `location ~ ^/proxy/([^/]+)/(.*)$ { proxy_pass http://$1/$2; }`, fault},
		{"a capture for each label", `resolver 10.0.0.2; location ~ ^/p/(https?)/(\w+)/(\w+)/ { proxy_pass $1://$2.$3; }`, fault},
		{"and for each byte of an address", `location ~ ^/p/(\d+)-(\d+)-(\d+)-(\d+)/(\d+)$ { proxy_pass http://$1.$2.$3.$4:$5; }`, fault},
		{"labels below a fixed domain", `resolver 10.0.0.2; location ~ ^/p/(\w+)/(\w+)/ { proxy_pass http://$1.$2.svc; }`, clean},
		{"a whole URL", `location /p { set $to $arg_url; proxy_pass $to; }`, fault},
		{"an open proxy", `resolver 10.0.0.2; location / { proxy_pass http://$http_host$request_uri; }`, fault},
		{"the default of a map", `map $http_x_to $to { default $http_x_to; "" 10.0.0.1; } server { location / { proxy_pass http://$to; } }`, fault},
		{"a host with no slash after it", `resolver 10.0.0.2; location ~ ^/cdn(.*)$ { proxy_pass http://cdn.example$1; }`, fault},
		{"a name with no dots", `resolver 10.0.0.2; location ~ ^/s/([a-z]+)/ { proxy_pass http://$1.apps.svc; }`, clean},
		{"only its own host gets there", `server { return 444; } server { server_name a.example; resolver 10.0.0.2; location / { proxy_pass http://$host; } }`, clean},
		{"an internal location", `location ~ ^/p/(.*) { internal; proxy_pass http://$1; }`, clean},
		{"only the path", `location / { proxy_pass http://10.0.0.1/$arg_page; }`, clean},
	})
}

func TestResponseSplitting(t *testing.T) {
	hold(t, responseSplitting, []variant{
		{"a server's redirect", `return 301 https://$host$document_uri;`, fault},
		{"under a condition on the host", `server { server_name a.example www.a.example; if ($host = www.a.example) { return 301 https://a.example$uri; } }`, fault},
		{"a loose capture", `location ~ ^/u/([^/]+)$ { return 302 /users/$1; }`, fault},
		{"a capture with no letters", `location ~ ^/u/(\W*)$ { return 302 /users/$1; }`, fault},
		{"a response header", `location / { add_header X-Path $uri; PASS; }`, fault},
		{"a header for the backend", `location / { proxy_set_header X-Path $uri; PASS; }`, fault},
		{"the backend's URI", `location / { proxy_pass http://10.0.0.1$uri; }`, fault},
		{"an inherited header, once", `proxy_set_header X-Path $uri; location /a { PASS; } location /b { PASS; }`, fault},
		{"a dot takes no newline", `location ~ ^/u/(.+)$ { return 302 /users/$1; }`, clean},
		{"rewrite escapes its captures", `rewrite ^/u/([^/]+)$ /users/$1 permanent;`, clean},
		{"an exact location", `location = /a { return 301 $uri/; }`, clean},
		{"a parameter has a length", `location / { fastcgi_param DOCUMENT_URI $document_uri; PHP; }`, clean},
	})
}

func TestOpenRedirect(t *testing.T) {
	hold(t, openRedirect, []variant{
		{"a host with no slash after it", `rewrite ^/old(.*)$ https://new.example$1 permanent;`, fault},
		{"a capture as the host", `location ~ ^/go/(.+)$ { return 302 https://$1; }`, fault},
		{"under a condition", `location / { if ($arg_next) { return 302 $arg_next; } }`, fault},
		{"a header", `return 301 https://$http_x_forwarded_host$request_uri;`, warning},
		{"the whole path", `rewrite ^(.*)$ https://new.example$1 permanent;`, clean},
		{"the request's own host", `return 301 https://$host$request_uri;`, clean},
		{"an argument that is checked", `location / { if ($arg_next ~ ^/\w) { return 302 $arg_next; } }`, clean},
	})
}

func TestOrigins(t *testing.T) {
	const credentials = ` add_header Access-Control-Allow-Credentials true; `
	hold(t, corsAnyOrigin, []variant{
		{"under a condition that all meet", `location / { if ($http_origin ~ ^https?://) { add_header Access-Control-Allow-Origin $http_origin;` + credentials + `} PASS; }`, fault},
		{"the null origin", `add_header Access-Control-Allow-Origin null;` + credentials, fault},
		{"no credentials", `add_header Access-Control-Allow-Origin $http_origin;`, clean},
		{"browsers refuse a star", `add_header Access-Control-Allow-Origin *;` + credentials, clean},
	})
	origin := func(pattern string) string { return `if ($http_origin ~* "` + pattern + `") { set $cors 1; }` }
	hold(t, looseOriginRegex, []variant{
		{"no dot before the domain", origin(`^https://.*shop\.example$`), warning},
		{"no start", origin(`shop\.example$`), warning},
		{"a dot with no backslash", origin(`^https://www.shop\.example$`), warning},
		{"the second alternative", origin(`^https://shop\.example$|^https://blog\.example`), warning},
		{"localhost", origin(`^http://localhost`), warning},
		{"a referer with the name in its path", `if ($http_referer !~ "\.shop\.example/") { return 403; }`, warning},
		{"valid_referers", `valid_referers ~\.shop\.example;`, warning},
		{"subdomains and a port", origin(`^https?://(.+\.)?shop\.example(:\d+)?$`), clean},
		{"a suffix of two labels", origin(`^https://(www\.)?shop\.co\.uk$`), clean},
		{"any scheme", origin(`^https?://`), clean},
		{"a list of the unwanted", `if ($http_referer ~ spam\.example) { return 403; }`, clean},
	})
}
