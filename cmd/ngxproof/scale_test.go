package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// block writes a directive with a block, one item or more to a line.
func block(head string, items ...string) string {
	var b strings.Builder
	b.WriteString(head + " {\n")
	for _, item := range items {
		for line := range strings.Lines(item) {
			b.WriteString("    " + strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return b.String() + "}\n"
}

func serviceName(i int) string {
	words := strings.Fields("orders users carts search media billing reports alerts teams files offers reviews stock")
	return fmt.Sprintf("%s-%d", words[i%len(words)], i)
}

// scaleMain needs no DNS, certificate or privilege, so that nginx -t can read it as it is.
func scaleMain() string {
	http := []string{"access_log off;", "server_names_hash_max_size 65536;", "server_names_hash_bucket_size 128;"}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		http = append(http, kind+"_temp_path "+kind+"_temp;")
	}
	http = append(http,
		"proxy_set_header Host $host;",
		"proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
		"add_header Referrer-Policy same-origin;",
		block("map $cookie_ring $ring", "default stable;", "~^beta canary;"),
		block("server", "listen 8080 default_server;", "return 444;"),
		"include sites/*.conf;")
	return "pid nginx.pid;\nerror_log stderr;\n" + block("events", "worker_connections 1024;") + block("http", http...)
}

// scaleLocation gives the i-th location. Three in twenty are regexes: anchored, by suffix, and unanchored.
func scaleLocation(i int, backend string) string {
	name, next, proxy := serviceName(i), serviceName(i+1), "proxy_pass http://"+backend+";"
	switch i % 20 {
	case 1:
		return block("location = /"+name+"/health", "return 204;")
	case 3:
		return block(`location ~ "^/`+name+`/([0-9]{1,8})/(edit|history)$"`, "proxy_pass http://"+backend+"/$2?id=$1;")
	case 4:
		return block("location /old/"+name+"/", "rewrite ^/old/[^/]+/(.*)$ /"+next+"/$1 last;")
	case 6:
		return block("location /"+name+"/admin/", "allow 10.0.0.0/8;", "deny all;", proxy)
	case 8:
		return block("location ^~ /static/"+name+"/", "root html;", "expires 7d;", "try_files $uri =404;")
	case 9:
		return block("location ~* /"+name+`/.+\.(png|jpe?g|svg)$`, "expires 1h;", proxy)
	case 11:
		return block("location /"+name+"/upload", "client_max_body_size 20m;", proxy)
	case 13:
		return block("location /"+name+"/", "proxy_set_header Host $host;", "proxy_set_header X-Ring $ring;", proxy)
	case 16:
		return block("location ~ /v[0-9]+/"+name+"(/|$)", block("limit_except GET POST", "deny all;"), proxy)
	case 18:
		return block("location = /"+name, "return 301 /"+next+"/;")
	}
	return block("location /"+name+"/", "proxy_pass http://"+backend+"/;")
}

func scaleSite(i int) string {
	name := serviceName(i)
	member := func(n int) string { return fmt.Sprintf("server 127.%d.%d.%d:9000;", n, i/250, i%250+1) }
	server := []string{
		"listen 8080;",
		"server_name " + name + ".example *." + name + ".example;",
		block("location /", "proxy_pass http://"+name+";"),
		"include snippets/hidden.conf;",
	}
	for k := range 8 + i*7%25 {
		server = append(server, scaleLocation(20*i+k, name))
	}
	return block("upstream "+name, member(1), member(2)) + block("server", server...)
}

// scaleTree writes a tree of about so many lines. The edit takes the slash off one proxy_pass.
func scaleTree(tb testing.TB, lines int, edit bool) (dir string) {
	tb.Helper()
	files := map[string]string{"nginx.conf": scaleMain(), "snippets/hidden.conf": block(`location ~ /\.(git|env)`, "return 404;")}
	file := func(site int) string { return fmt.Sprintf("sites/%05d.conf", site) }
	sites := 0
	for lines -= strings.Count(scaleMain(), "\n"); lines > 0; sites++ {
		files[file(sites)] = scaleSite(sites)
		lines -= strings.Count(files[file(sites)], "\n")
	}
	if middle := sites / 2; edit {
		files[file(middle)] = strings.Replace(files[file(middle)], serviceName(middle)+"/;", serviceName(middle)+";", 1)
	}
	dir = tb.TempDir()
	for name, text := range files {
		writeFile(tb, filepath.Join(dir, name), text)
	}
	return dir
}

func writeFile(tb testing.TB, name, text string) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		tb.Fatal(err)
	}
}
