# Stubs follow the given facts, and no probe depends on an earlier one.
http: |
  limit_req_zone $host zone=slow:1m rate=1r/m;
  proxy_cache_path /var/cache/app keys_zone=pages:1m;
  upstream app { server a.internal; server b.internal; }
  server {
      listen 80;
      location / { proxy_pass http://app; }
      location /later/ { proxy_pass http://later.internal; }
      location /caught/ { proxy_intercept_errors on; error_page 404 /page; error_page 502 503 = /later/; proxy_pass http://app; }
      location = /page { return 200 page; }
      location /guarded/ {
          auth_request /auth;
          auth_request_set $user $upstream_http_x_user;
          mirror /later/;
          proxy_set_header X-User $user;
          proxy_pass http://app;
      }
      location = /auth { proxy_pass http://unix:/run/auth.sock; }
      location /staff/ { auth_basic Staff; auth_basic_user_file users; proxy_pass http://app; }
      location /secret/ { auth_basic Staff; auth_basic_user_file /etc/secret/users; proxy_pass http://app; }
      location /once/ { limit_req zone=slow; proxy_cache pages; proxy_cache_valid 1h; proxy_pass http://app; }
      location /upload/ { client_max_body_size 5g; proxy_pass http://app; }
  }
files: ['users=ann:{PLAIN}secret']
probes:
  - name: the answer to HEAD is the backend's
    request: {url: 'http://a.example/', method: HEAD}
    want: {status: 200, backend: app}
  - name: so is a 204
    request: {url: 'http://a.example/', given: {backendStatus: 204}}
    want: {status: 204, backend: app}
  - name: so is a 304
    request: {url: 'http://a.example/', given: {backendStatus: 304}}
    want: {status: 304, backend: app}
  - name: an intercepted answer is no backend's
    request: {url: 'http://a.example/caught/', given: {backendStatus: 404}}
    want: {status: 404, backend: '', upstreamURI: '', upstreamHeaders.Host: '', body: page}
  - name: a later backend gives the fallback status and no headers
    request: {url: 'http://a.example/caught/', given: {backendStatus: 503, backendHeaders: {X-B: c}, fallbackStatus: 202}}
    want: {status: 202, backend: later.internal, responseHeaders.X-B: ''}
  - name: X-Accel-Redirect leads to a later backend
    request: {url: 'http://a.example/', given: {backendHeaders: {X-Accel-Redirect: /later/x}}}
    want: {status: 200, backend: later.internal, upstreamURI: /later/x}
  - name: a backend that is down
    request: {url: 'http://a.example/', given: {failure: 502}}
    want: {status: 502, backend: '', body: ''}
  - name: only the first is down, and it is up again after
    request: {url: 'http://a.example/caught/', given: {failure: 502}}
    want: {status: 200, backend: later.internal}
  - name: a rate limit cannot be reached
    request: {url: 'http://a.example/', given: {failure: 429}}
    refused: always
  - name: neither an auth subrequest nor a mirror is the first backend
    request: {url: 'http://a.example/guarded/', method: POST, bodySize: 10, given: {authStatus: 204, authHeaders: {X-User: ann}, backendStatus: 201}}
    want: {status: 201, backend: app, upstreamHeaders.X-User: ann}
  - name: the auth subrequest refuses
    request: {url: 'http://a.example/guarded/', given: {authStatus: 403}}
    want: {status: 403, backend: ''}
  - name: the same location is a backend to a main request
    request: {url: 'http://a.example/auth', given: {authStatus: 403}}
    want: {status: 200, backend: 'unix:/run/auth.sock'}
  - name: a password file keeps its content
    request: {url: 'http://a.example/staff/', headers: {Authorization: Basic YW5uOnNlY3JldA==}, given: {users: ['eve:given']}}
    want: {status: 200}
  - name: a given user is in a file outside the tree
    request: {url: 'http://a.example/secret/', headers: {Authorization: Basic ZXZlOmdpdmVu}, given: {users: ['eve:given']}}
    want: {status: 200}
  - name: that file is gone again
    request: {url: 'http://a.example/secret/', headers: {Authorization: Basic ZXZlOmdpdmVu}}
    want: {status: 403}
  - name: so is the user
    request: {url: 'http://a.example/staff/', headers: {Authorization: Basic ZXZlOmdpdmVu}}
    want: {status: 401}
  - name: a first request would fill the cache and the rate limit
    request: {url: 'http://a.example/once/'}
    want: {status: 200}
  - name: the second sees neither
    request: {url: 'http://a.example/once/', given: {backendStatus: 201}}
    want: {status: 201, backend: app}
  - name: a body over the limit is refused unsent
    request: {url: 'http://a.example/upload/', method: PUT, bodySize: 6000000000}
    want: {status: 413}
  - name: one that passes is sent
    request: {url: 'http://a.example/upload/', method: PUT, bodySize: 3000000, headers: {Expect: 100-continue}}
    want: {status: 200, upstreamHeaders.Content-Length: 3000000}
  - name: unless it is huge
    request: {url: 'http://a.example/upload/', method: PUT, bodySize: 4000000000}
    refused: always
