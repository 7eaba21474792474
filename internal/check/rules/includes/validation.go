package includes

import (
	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
)

// directiveRules are those of the validate package.
var directiveRules = []*rule.Rule{{
	ID:       "unknown-directive",
	Severity: finding.Error,
	Doc: `A name is a near miss of a directive, or one that no module could have, so nginx does not start.

Near misses are typos, the wrong case and invisible characters.

Write the name that the finding suggests.`,
	Bad:  `server { proxy_set_heder Host $host; }`,
	Good: `server { proxy_set_header Host $host; }`,
}, {
	ID:       "third-party-directive",
	Severity: finding.Info,
	Doc: `A directive is not nginx's own, and is taken to be a module's.

It is not checked, and neither is its block. The requests that meet it are unknown.

See that the image has the module.`,
	Bad:  `server { acme_corp_audit on; }`,
	Good: `server { access_log /dev/stdout; }`,
}, {
	ID:       "wrong-context",
	Severity: finding.Error,
	Doc: `A directive is in a block that cannot hold it, or too late in its block, so nginx does not start.

For a directive of an included file, the finding names the include that puts it there.

Move the directive, or the include, to a block that the finding names.`,
	Bad:  `server { limit_req_zone $binary_remote_addr zone=login:10m rate=1r/s; }`,
	Good: "limit_req_zone $binary_remote_addr zone=login:10m rate=1r/s;\nserver { }",
}, {
	ID:       "wrong-version",
	Severity: finding.Error,
	Doc: `This release of nginx does not have a directive, parameter or variable yet, or no longer has it.

The release is that of --nginx-version, or else of the image, or else the newest known.

Change the image, or write what this release has.`,
	Bad:  `server { listen 80; ssl off; }`,
	Good: `server { listen 80; }`,
}, {
	ID:       "invalid-arguments",
	Severity: finding.Error,
	Doc: `A directive has the wrong number of arguments, or a bad value, so nginx does not start.

Write one of the forms that the finding lists. Put quotes around a value that holds spaces.`,
	Bad:  `server { client_max_body_size 50mb; }`,
	Good: `server { client_max_body_size 50m; }`,
}, {
	ID:       "invalid-regex",
	Severity: finding.Error,
	Doc: `PCRE2 refuses a pattern, so nginx does not start.

Correct the pattern. Put quotes around one that holds "{" or ";".`,
	Bad:  `server { location ~ *.php$ { } }`,
	Good: `server { location ~ \.php$ { } }`,
}, {
	ID:       "duplicate",
	Severity: finding.Error,
	Doc: `Something that may come only once comes twice, so nginx does not start.

That is a directive, location, listen, default server, upstream, zone, log format or map key.

Remove one of the two, or merge them.`,
	Bad: `server {
    location /api/ { proxy_pass http://api; }
    location /api/ { client_max_body_size 50m; }
}`,
	Good: `server {
    location /api/ { proxy_pass http://api; client_max_body_size 50m; }
}`,
}, {
	ID:       "conflict",
	Severity: finding.Error,
	Doc: `Two settings cannot hold together, so nginx does not start.

Among them are buffers that do not fit one another, and a backup server with ip_hash.

Change one of the two.`,
	Bad:  `upstream app { ip_hash; server 10.0.0.5; server 10.0.0.6 backup; }`,
	Good: `upstream app { server 10.0.0.5; server 10.0.0.6 backup; }`,
}, {
	ID:       "missing-directive",
	Severity: finding.Error,
	Doc: `A directive that nginx needs is not there, so it does not start.

That is events, the certificate or key of a TLS port, a server in an upstream, and the like. Where a part
of the config cannot be seen, it is a warning.

Add the directive.`,
	Bad:  "http { server { } }",
	Good: "events {}\nhttp { server { } }",
}, {
	ID:       "unknown-variable",
	Severity: finding.Error,
	Doc: `Nothing defines a variable, so nginx does not start.

Where a part of the config cannot be seen, or a module may define it, it is a warning.

Correct the name, or define it with map or set.`,
	Bad:  inMain(`server { return 301 https://$hots$request_uri; }`),
	Good: inMain(`server { return 301 https://$host$request_uri; }`),
}, {
	ID:       "read-only-variable",
	Severity: finding.Error,
	Doc: `A config defines one of nginx's own variables, so nginx does not start.

Give the variable another name.`,
	Bad:  `server { set $host shop.example; }`,
	Good: `server { set $shop_host shop.example; }`,
}, {
	ID:       "unknown-reference",
	Severity: finding.Error,
	Doc: `Nothing declares a zone, log format, thread pool or upstream that a directive names, so nginx does not start.

Correct the name, or declare it. A log format must come before its first use.`,
	Bad:  inMain(`access_log /dev/stdout main;`),
	Good: inMain("log_format main '$remote_addr $request $status';\n    access_log /dev/stdout main;"),
}}
