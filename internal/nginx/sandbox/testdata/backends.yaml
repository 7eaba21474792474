# Every kind of backend ends at a stub, which knows the name that it was reached by.
http: |
  upstream Pool { server a.internal:9000; server b.internal:9000 backup; keepalive 8; }
  upstream off { server a.internal:9000 down; }
  server {
      listen 80;
      add_header X-Proxy-Host $proxy_host;
      location /pool/ { proxy_pass http://pool/; }
      location /off/ { proxy_pass http://off; }
      location /bare/ { proxy_pass http://api; }
      location /port/ { proxy_pass http://api:80; }
      location /self/ { proxy_pass http://127.0.0.1:80/pool/; }
      location /whole/ { proxy_pass http://127.0.0.1:81$request_uri; }
      location /any/ { proxy_pass http://0.0.0.0:3000; }
      location /six/ { proxy_pass http://[2001:db8::9]:9000; }
      location /tls/ { proxy_ssl_verify on; proxy_ssl_trusted_certificate /etc/ssl/ca.pem; proxy_pass https://secure.internal; }
      location /unix/ { proxy_pass http://unix:/run/app/app.sock:/v1/; }
      location /split/ { if ($arg_b) { proxy_pass http://b.internal:81; } proxy_pass http://a.internal:81; }
      location /either/ { resolver 192.0.2.53; if ($arg_b) { proxy_pass http://b.internal:81; } proxy_pass http://a.internal:80/$arg_p; }
      location /resolved/ { resolver 192.0.2.53; proxy_pass http://$arg_to; }
      location /unresolved/ { proxy_pass http://$arg_to; }
      location /raw/ { proxy_method PUT; proxy_pass http://pool$uri; }
      location /moved/ { proxy_pass http://app.internal:9000/v1/; }
      location /php/ { root html; fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name; fastcgi_param EMPTY ""; fastcgi_pass unix:/run/php.sock; }
      location /uwsgi/ { uwsgi_param PATH_INFO $uri; uwsgi_pass py.internal:3031; }
      location /suwsgi/ { uwsgi_param PATH_INFO $uri; uwsgi_pass suwsgi://pool; }
      location /scgi/ { root /srv/www; scgi_param FILE $request_filename; scgi_pass 127.0.0.1:4000; }
      location /grpc/ { grpc_pass grpc://rpc.internal:50051; }
      location /grpcs/ { grpc_pass grpcs://pool; }
  }
probes:
  - name: an upstream goes by its own name, and a stub adds no header
    request: {url: 'http://a.example/pool/x?y', headers: {X-A: b}}
    want: {status: 200, backend: Pool, upstreamURI: '/x?y', upstreamHeaders.Host: pool, upstreamHeaders.X-A: b, responseHeaders.Content-Type: '', body: ''}
  - name: an upstream whose members are all down fails
    request: {url: 'http://a.example/off/'}
    want: {status: 502, backend: ''}
  - name: a host without a port
    request: {url: 'http://a.example/bare/'}
    want: {backend: api, responseHeaders.X-Proxy-Host: api}
  - name: the same host with its port keeps that spelling
    request: {url: 'http://a.example/port/'}
    want: {backend: 'api:80', upstreamHeaders.Host: api}
  - name: so does one of two passes whose path has a variable
    request: {url: 'http://a.example/either/?p=x'}
    want: {backend: 'a.internal:80', upstreamURI: /x}
    refused: loopback
  - name: a backend on a listener's port is not that listener
    request: {url: 'http://a.example/self/'}
    want: {backend: '127.0.0.1:80', upstreamURI: /pool/}
  - name: an address before the whole target
    request: {url: 'http://a.example/whole/a%2Fb?c'}
    want: {backend: '127.0.0.1:81', upstreamURI: '/whole/a%2Fb?c'}
  - name: the unspecified address
    request: {url: 'http://a.example/any/'}
    want: {backend: '0.0.0.0:3000'}
  - name: an IPv6 address
    request: {url: 'http://a.example/six/'}
    want: {backend: '[2001:db8::9]:9000', upstreamHeaders.Host: '[2001:db8::9]:9000'}
  - name: TLS to a backend
    request: {url: 'http://a.example/tls/'}
    want: {status: 200, backend: secure.internal}
  - name: a unix socket
    request: {url: 'http://a.example/unix/x'}
    want: {backend: 'unix:/run/app/app.sock', upstreamURI: /v1/x, upstreamHeaders.Host: localhost}
  - name: a pass inside an if
    request: {url: 'http://a.example/split/?b=1'}
    want: {backend: 'b.internal:81'}
  - name: a name from the request goes through the resolver
    request: {url: 'http://a.example/resolved/?to=Far.internal:80'}
    want: {backend: 'Far.internal:80', upstreamHeaders.Host: Far.internal}
    refused: loopback
  - name: without a resolver it fails
    request: {url: 'http://a.example/unresolved/?to=far.internal'}
    want: {status: 502}
    refused: loopback
  - name: an upstream from the request needs none
    request: {url: 'http://a.example/unresolved/?to=pool'}
    want: {backend: Pool}
  - name: a raw space in the request line
    request: {url: 'http://a.example/raw/a%20b'}
    want: {upstreamURI: /raw/a b, upstreamMethod: PUT}
  - name: the default proxy_redirect sees production's address
    request: {url: 'http://a.example/moved/', given: {backendStatus: 302, backendHeaders: {Location: 'http://app.internal:9000/v1/x'}}}
    want: {status: 302, backend: 'app.internal:9000', redirect: 'http://a.example/moved/x'}
    refused: loopback
  - name: FastCGI
    request: {url: 'http://a.example/php/a.php', method: POST, bodySize: 100000, given: {backendStatus: 201, backendHeaders: {X-B: c}}}
    want: {status: 201, backend: 'unix:/run/php.sock', upstreamParams.SCRIPT_FILENAME: html/php/a.php, upstreamURI: '', responseHeaders.X-B: c}
  - name: uWSGI
    request: {url: 'http://a.example/uwsgi/a'}
    want: {backend: 'py.internal:3031', upstreamParams.PATH_INFO: /uwsgi/a, upstreamParams.HTTP_HOST: a.example}
  - name: uWSGI over TLS
    request: {url: 'http://a.example/suwsgi/a'}
    want: {backend: Pool, upstreamParams.PATH_INFO: /suwsgi/a}
  - name: SCGI
    request: {url: 'http://a.example/scgi/a'}
    want: {backend: '127.0.0.1:4000', upstreamParams.FILE: /srv/www/scgi/a}
  - name: gRPC
    request: {url: 'http://a.example/grpc/Get', method: POST, bodySize: 200000, given: {backendHeaders: {X-B: c}}}
    want: {status: 200, backend: 'rpc.internal:50051', upstreamURI: /grpc/Get, upstreamHeaders.Host: 'rpc.internal:50051', responseHeaders.X-B: c}
  - name: gRPC over TLS
    request: {url: 'http://a.example/grpcs/Get'}
    want: {status: 200, backend: Pool}
