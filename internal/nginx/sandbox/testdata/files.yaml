# Paths are production's, and a body is only ever the text of a return.
http: |
  server {
      listen 80;
      add_header X-Root $document_root always;
      location /mounted/ { alias /etc/nginx/html/; }
      location /srv/ { root /; }
      location /img { alias html/img/; }
      location /list/ { alias html/; autoindex on; auth_request /allow; }
      location = /allow { return 200 allowed; }
      location /maybe { if (-f /srv/down) { return 503; } return 200 $request_filename; }
      location /zipped { gzip on; gzip_min_length 1; gzip_types *; return 200 "some text"; }
      location /fresh { expires 1h; return 204; }
      location /stale { expires epoch; return 204; }
  }
  server { listen 81; root /srv/www; if ($document_root = /srv/www) { return 204; } }
files: [html/a.txt, html/img/b.png, html/docs/index.html]
probes:
  - name: a relative root stays relative
    request: {url: 'http://a.example/a.txt'}
    want: {status: 200, file: html/a.txt, body: '', responseHeaders.X-Root: html, responseHeaders.Etag: '', responseHeaders.Date: ''}
  - name: HEAD names the file too
    request: {url: 'http://a.example/docs/', method: HEAD}
    want: {status: 200, file: html/docs/index.html}
  - name: a file that is looked for
    request: {url: 'http://a.example/b.txt'}
    want: {status: 404, file: html/b.txt, body: ''}
  - name: an index file that is looked for
    request: {url: 'http://a.example/none/'}
    want: {status: 404, file: html/none/index.html}
  - name: a mounted folder is served from the tree
    request: {url: 'http://a.example/mounted/a.txt'}
    want: {status: 200, file: /etc/nginx/html/a.txt, responseHeaders.X-Root: /etc/nginx/html/}
  - name: a traversal inside the tree works as in production
    request: {url: 'http://a.example/img../a.txt'}
    want: {status: 200, file: html/a.txt}
  - name: a given file exists
    request: {url: 'http://a.example/srv/www/c.css', given: {files: [/srv/www/c.css]}}
    want: {status: 200, file: /srv/www/c.css}
  - name: its folder is gone by the next probe
    request: {url: 'http://a.example/srv/www'}
    want: {status: 404}
  - name: a given folder
    request: {url: 'http://a.example/srv/www', given: {files: [/srv/www/]}}
    want: {status: 301, redirect: 'http://a.example/srv/www/'}
  - name: a given file cannot lie in a file
    request: {url: 'http://a.example/', given: {files: [html/a.txt/b]}}
    refused: always
  - name: an if sees a given file
    request: {url: 'http://a.example/maybe', given: {files: [/srv/down]}}
    want: {status: 503, body: ''}
  - name: a return has its text
    request: {url: 'http://a.example/maybe'}
    want: {body: html/maybe, file: ''}
  - name: a listing is no body, whatever a subrequest returns
    request: {url: 'http://a.example/list/'}
    want: {status: 200, body: ''}
  - name: a text is unzipped
    request: {url: 'http://a.example/zipped', headers: {Accept-Encoding: gzip}}
    want: {body: some text, responseHeaders.Content-Encoding: gzip}
  - name: a date from the clock is left out
    request: {url: 'http://a.example/fresh'}
    want: {responseHeaders.Cache-Control: max-age=3600, responseHeaders.Expires: ''}
  - name: a fixed one is not
    request: {url: 'http://a.example/stale'}
    want: {responseHeaders.Expires: 'Thu, 01 Jan 1970 00:00:01 GMT'}
  - name: a test on the text of an absolute root
    request: {url: 'http://a.example:81/'}
    want: {status: 204}
    refused: loopback
