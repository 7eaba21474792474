# What nginx could not start with is left out, and listed if a request could tell.
http: |
  include missing.conf;
  js_set $token main.token;
  lua_shared_dict cache 1m;
  server_names_hash_bucket_size 32;
  server {
      listen 80;
      listen ${PORT};
      server_name a-name-that-is-far-too-long-for-a-bucket-of-thirty-two-bytes.example;
      client_max_body_size ${MAX_BODY};
      more_set_headers "X-A: b";
      gzip_comp_level 77;
      location / { return 200 "[$token][$from_main_file][$geoip_country_code]"; }
      location /lua { content_by_lua_block { ngx.say("hi") } }
  }
omitted:
  - '1: the sandbox leaves out "missing.conf", which is not in the tree'
  - '2: the sandbox leaves out "js_set", which is not a directive of nginx''s own'
  - '7: the sandbox leaves out "listen", which has the unfilled variable $PORT'
  - '9: the sandbox leaves out "client_max_body_size", which has the unfilled variable $MAX_BODY'
  - '10: the sandbox leaves out "more_set_headers", which is not a directive of nginx''s own'
  - '11: the sandbox leaves out "gzip_comp_level", which is refused by this nginx: it does not take these arguments here'
  - '12: the sandbox leaves $token empty, since nothing in it defines that'
  - '12: the sandbox leaves $from_main_file empty, since nothing in it defines that'
  - '12: the sandbox leaves $geoip_country_code empty, since nothing in it defines that'
  - '13: the sandbox leaves out "content_by_lua_block", which is not a directive of nginx''s own'
probes:
  - name: the rest works
    request: {url: 'http://a.example/'}
    want: {status: 200, body: '[][][]'}
