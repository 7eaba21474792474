package security

import (
	"testing"
)

func TestRegexBypassesAccess(t *testing.T) {
	hold(t, regexBypassesAccess, []variant{
		{"PHP skips a password", `location /admin/ { LOGIN; } location ~ \.php$ { PHP; }`, fault},
		{"PHP skips the password of the whole site", `location / { LOGIN; } location ~ [^/]\.php(/|$) { try_files $uri =404; PHP; }`, fault},
		{"a prefix with no slash", `location /admin { OFFICE; } location ~* \.(css|js|pdf)$ { expires 1d; }`, fault},
		{"a closed folder", `location /vendor/ { deny all; } location ~ \.php$ { PHP; }`, fault},
		{"an internal folder", `location /paid/ { internal; } location ~ \.zip$ { expires 1d; }`, fault},
		{"an auth backend", `location /a/ { auth_request /auth; PASS; } location = /auth { internal; proxy_pass http://auth; } location ~ \.json$ { PASS; }`, fault},
		{"a guarded regex that comes too late", `location ~ \.php$ { PHP; } location ~ ^/admin/ { OFFICE; }`, fault},
		{"a ban that never applies", `location ~ \.php$ { PHP; } location ~ /uploads/.*\.php$ { deny all; }`, fault},
		{"the usual stranger is on the list", `location /a/ { allow 192.0.2.0/24; deny all; PASS; } location ~ \.csv$ { PASS; }`, fault},
		{"a nested prefix", `location /a/ { location /a/b/ { OFFICE; } } location ~ \.csv$ { }`, fault},
		{"a password on top of the server's list is lost too", `location /a/ { LOGIN; PASS; } location ~ /export$ { PASS; }`, fault},
		{"an if guards it", `location /a/ { if ($remote_addr != 10.0.0.1) { return 403; } PASS; } location ~ \.csv$ { PASS; }`, fault},
		{"only assets get through", `location /admin/ { OFFICE; } location ~* \.(css|js|png)$ { expires 1d; }`, warning},
		{"a regex written for the folder", `location /admin/ { OFFICE; PASS; } location ~ ^/admin/export/ { PASS; }`, warning},
		{"a health check is meant", `location /admin/ { OFFICE; PASS; } location ~ ^/admin/health { PASS; }`, clean},
		{"a regex for another folder", `location /admin/ { OFFICE; } location ~ /shop/.+\.png$ { }`, clean},
		{"ACME is meant", `location / { LOGIN; } location ~ /\.well-known/acme-challenge { }`, clean},
		{"a closed site with a list of what is open", `location / { deny all; } location ~ \.php$ { PHP; }`, clean},
		{"opened on purpose", `location /a/ { OFFICE; } location ~ \.pdf$ { allow all; }`, clean},
		{"the regex is guarded too", `location /a/ { OFFICE; } location ~ \.php$ { LOGIN; PHP; }`, clean},
		{"the server is guarded", `OFFICE; location /a/ { allow 10.1.0.0/16; deny all; } location ~ \.php$ { PHP; }`, clean},
		{"a nested regex comes first", `location /a/ { OFFICE; location ~ \.php$ { PHP; } } location ~ \.php$ { PHP; }`, clean},
		{"the regex serves other content", `location /a/ { OFFICE; PASS; } location ~ \.pdf$ { }`, clean},
		{"the guarded files are elsewhere", `location /a/ { internal; alias /data/; } location ~ \.pdf$ { }`, clean},
		{"an unseen include may guard it", `location /a/ { OFFICE; } location ~ \.php$ { include /opt/guard.conf; PHP; }`, clean},
		{"dotfiles after PHP", `location ~ \.php$ { PHP; } location ~ /\.ht { deny all; }`, clean},
		{"a ban of a few is no guard", `location /a/ { deny 192.0.2.0/24; } location ~ \.php$ { PHP; }`, clean},
	})
}

func TestPrefixBypassesAccess(t *testing.T) {
	hold(t, prefixBypassesAccess, []variant{
		{"an exact guard", `location = /admin { allow 10.0.0.0/8; deny all; PASS; } location / { PASS; }`, warning},
		{"with one below it", `location = /admin { allow 10.0.0.0/8; deny all; PASS; } location /admin/ { deny all; } location / { PASS; }`, clean},
		{"an exact location", `location /admin/ { LOGIN; PASS; } location = /admin/export { PASS; }`, warning},
		{"files", `location /admin { OFFICE; } location /admin/files/ { expires 1d; }`, warning},
		{"the sign-in page is meant", `location /admin/ { LOGIN; PASS; } location /admin/login { PASS; }`, clean},
		{"opened on purpose", `location /admin/ { OFFICE; PASS; } location /admin/api/ { allow all; PASS; }`, clean},
		{"an exception to a closed folder", `location /data/ { deny all; } location /data/maps/ { }`, clean},
		{"another word with the same start", `location /admin { OFFICE; PASS; } location /administration/ { PASS; }`, clean},
		{"a part of the whole site", `location / { LOGIN; PASS; } location /api/ { PASS; }`, clean},
	})
}

func TestIncompleteBasicAuth(t *testing.T) {
	hold(t, incompleteBasicAuth, []variant{
		{"a file and no realm", `location / { auth_basic_user_file /etc/nginx/users; PASS; }`, warning},
		{"the file is inherited", `auth_basic_user_file /etc/nginx/users; location /a/ { auth_basic on; }`, clean},
		{"each location has its file", `auth_basic on; location / { auth_basic_user_file /etc/nginx/users; }`, clean},
		{"turned off", `location / { auth_basic off; auth_basic_user_file /etc/nginx/users; }`, clean},
	})
}

func TestReturnBypassesAccess(t *testing.T) {
	hold(t, returnBypassesAccess, []variant{
		{"a password", `location /key { LOGIN; return 200 "the key"; }`, fault},
		{"a rewrite to an open location", `location /admin/ { OFFICE; rewrite ^/admin/(.*) /app/$1 last; } location /app/ { internal; PASS; }`, fault},
		{"a guarded server", `OFFICE; return 200 "inventory";`, fault},
		{"a health check with a list of its own", `location /healthz { OFFICE; return 200 ok; }`, warning},
		{"a redirect with a list of its own", `location /a { OFFICE; return 302 /b; }`, warning},
		{"an inherited guard", `LOGIN; location /config.json { return 200 '{"a": 1}'; }`, warning},
		{"a health check under an inherited guard", `LOGIN; location /healthz { return 200 "healthy"; }`, clean},
		{"a redirect to HTTPS", `OFFICE; return 301 https://shop.example$request_uri;`, clean},
		{"a refusal", `location /a { deny all; return 404; }`, clean},
		{"a preflight", `location /a { LOGIN; if ($request_method = OPTIONS) { return 204; } PASS; }`, clean},
		{"break stays in the location", `location /a/ { OFFICE; rewrite ^/a/(.*) /$1 break; PASS; }`, clean},
		{"the target is guarded", `location /a/ { OFFICE; rewrite ^ /b/ last; } location /b/ { OFFICE; PASS; }`, clean},
	})
}

func TestSlashesBypassAccess(t *testing.T) {
	hold(t, slashesBypassAccess, []variant{
		{"a backend", `merge_slashes off; location / { PASS; } location /admin/ { OFFICE; PASS; }`, warning},
		{"a regex for any slashes", `merge_slashes off; location ~ ^/+admin/ { deny all; }`, clean},
	})
}

func TestAllowWithoutDeny(t *testing.T) {
	hold(t, allowWithoutDeny, []variant{
		{"the outer deny is not inherited", `OFFICE; location /a/ { allow 172.16.0.0/12; PASS; }`, fault},
		{"a server", `allow 10.0.0.0/8; location / { PASS; }`, fault},
		{"limit_except", `location / { limit_except GET { allow 10.0.0.0/8; } PASS; }`, fault},
		{"a password still guards it", `location / { allow 10.0.0.0/8; LOGIN; }`, warning},
		{"an address or a password", `location / { satisfy any; allow 10.0.0.0/8; LOGIN; }`, clean},
		{"an exception to a ban", `location / { allow 10.0.0.1; deny 10.0.0.0/8; }`, clean},
		{"all are allowed on purpose", `location / { allow all; }`, clean},
		{"an unseen include may end it", `location / { allow 10.0.0.0/8; include /opt/deny.conf; }`, clean},
		{"only the machine can connect", `listen 127.0.0.1:81; location / { allow 127.0.0.1; stub_status; }`, clean},
	})
}

func TestAccessListReplaced(t *testing.T) {
	hold(t, accessListReplaced, []variant{
		{"limit_except", `location / { OFFICE; limit_except GET { deny 10.0.5.0/24; } PASS; }`, fault},
		{"opened on purpose", `OFFICE; location /a/ { deny 10.0.5.0/24; allow all; }`, clean},
		{"a ban inside a ban", `deny 192.0.2.0/24; location /a/ { deny 10.0.5.0/24; }`, clean},
	})
}

func TestShadowedAccessRule(t *testing.T) {
	hold(t, shadowedAccessRule, []variant{
		{"a ban after allow all", `allow all; deny 10.0.0.1;`, fault},
		{"a ban inside an allowed network", `allow 10.0.0.0/8; deny 10.0.0.1; deny all;`, warning},
		{"a list that is switched off", `allow all; deny all;`, warning},
		{"a needless allow", `allow 10.0.0.0/8; allow 10.0.0.1; deny all;`, clean},
		{"IPv6 is still denied", `allow 0.0.0.0/0; deny all;`, clean},
	})
}

func TestSatisfyAnyOpen(t *testing.T) {
	hold(t, satisfyAnyOpen, []variant{
		{"all in one block", `location / { satisfy any; allow all; LOGIN; PASS; }`, fault},
		{"an exemption", `LOGIN; location /open/ { satisfy any; allow all; }`, clean},
		{"an address or a password", `location / { satisfy any; OFFICE; LOGIN; }`, clean},
	})
}

func TestSpoofing(t *testing.T) {
	hold(t, spoofableRealIP, []variant{
		{"no list depends on it", `set_real_ip_from 0.0.0.0/0; location / { PASS; }`, warning},
		{"the PROXY protocol is no header", `listen 80 proxy_protocol; set_real_ip_from 0.0.0.0/0; real_ip_header proxy_protocol;`, clean},
	})
	hold(t, accessByClientHeader, []variant{
		{"a regex", `location / { if ($http_x_real_ip !~ ^10\.0\.) { return 403; } PASS; }`, warning},
		{"geo", `geo $http_x_forwarded_for $outside { default 1; 10.0.0.0/8 0; } server { location / { if ($outside) { return 403; } PASS; } }`, warning},
		{"the key of a limit", `limit_req_zone $http_x_forwarded_for zone=a:1m rate=1r/s; server { limit_req zone=a; }`, warning},
		{"a ban admits no one", `location / { if ($http_x_real_ip = 10.0.0.1) { return 403; } PASS; }`, clean},
	})
	hold(t, spoofableForwardedHeader, []variant{
		{"the list as the one address", `location / { proxy_set_header X-Real-IP $proxy_add_x_forwarded_for; PASS; }`, warning},
		{"a parameter", `location / { fastcgi_param REMOTE_ADDR $http_x_real_ip; PHP; }`, warning},
		{"the scheme, through a map", `map $http_x_forwarded_proto $p { default $http_x_forwarded_proto; "" $scheme; } server { location / { proxy_set_header X-Forwarded-Proto $p; PASS; } }`, note},
		{"the usual list", `location / { proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; PASS; }`, clean},
	})
	hold(t, hostSpoofing, []variant{
		{"an argument", `location / { proxy_set_header Host $arg_site; PASS; }`, warning},
		{"the raw header", `location / { proxy_set_header Host $http_host; PASS; }`, note},
	})
	hold(t, spoofableIdentityHeader, []variant{
		{"another backend", `location /a/ { LOGIN; proxy_set_header X-User $remote_user; PASS; } location / { proxy_pass http://web; }`, clean},
	})
}
