package container

import (
	"cmp"
	"embed"
	"path"
	"strings"
	"sync"

	"golang.org/x/tools/txtar"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

// An image is what is known of a public image of nginx, or of a package that installs it.
type image struct {
	// archives name the files in the folder images that list what it has. A later one overrides.
	archives        []string
	main            string
	user, workDir   string
	entrypoint, cmd []string
	prefix          string
	// pid and logs are paths, and temp is a path in which "*" stands for the kind of temporary file.
	pid, logs, temp string
	// body is the kind of the temporary files that hold request bodies.
	body string
}

const (
	officialMain       = "/etc/nginx/nginx.conf"
	officialEntrypoint = "/docker-entrypoint.sh"
	bitnamiConf        = "/opt/bitnami/nginx/conf"
	bitnamiScripts     = "/opt/bitnami/scripts/nginx"
)

var (
	official = &image{
		archives: []string{"linux", "official", "entrypoint"}, main: officialMain, user: "root",
		entrypoint: []string{officialEntrypoint}, cmd: []string{"nginx", "-g", "daemon off;"},
		prefix: "/etc/nginx", pid: "/run/nginx.pid", logs: "/var/log/nginx", temp: "/var/cache/nginx/*_temp", body: "client",
	}
	unprivileged = &image{
		archives: []string{"linux", "official", "entrypoint", "unprivileged"}, main: officialMain, user: "101",
		entrypoint: []string{officialEntrypoint}, cmd: []string{"nginx", "-g", "daemon off;"},
		prefix: "/etc/nginx", pid: "/run/nginx.pid", logs: "/var/log/nginx", temp: "/var/cache/nginx/*_temp", body: "client",
	}
	bitnami = &image{
		archives: []string{"linux", "bitnami"}, main: bitnamiConf + "/nginx.conf", user: "1001", workDir: "/app",
		entrypoint: []string{bitnamiScripts + "/entrypoint.sh"}, cmd: []string{bitnamiScripts + "/run.sh"},
		prefix: "/opt/bitnami/nginx",
	}
	openResty = &image{
		archives: []string{"linux", "openresty"}, main: "/usr/local/openresty/nginx/conf/nginx.conf", user: "root",
		cmd:    []string{"openresty", "-g", "daemon off;"},
		prefix: "/usr/local/openresty/nginx", pid: "/usr/local/openresty/nginx/logs/nginx.pid", logs: "/usr/local/openresty/nginx/logs",
		temp: "/usr/local/openresty/nginx/*_temp", body: "client_body",
	}
	upstreamPackage = &image{
		archives: []string{"official"}, main: officialMain,
		prefix: "/etc/nginx", pid: "/run/nginx.pid", logs: "/var/log/nginx", temp: "/var/cache/nginx/*_temp", body: "client",
	}
	debianPackage = &image{
		archives: []string{"debian"}, main: officialMain,
		prefix: "/usr/share/nginx", pid: "/run/nginx.pid", logs: "/var/log/nginx", temp: "/var/lib/nginx/*", body: "body",
	}
	alpinePackage = &image{
		archives: []string{"alpine"}, main: officialMain,
		prefix: "/var/lib/nginx", pid: "/run/nginx/nginx.pid", logs: "/var/log/nginx", temp: "/var/lib/nginx/tmp/*", body: "client_body",
	}
)

func (img *image) defaults() Defaults {
	if img.pid == "" {
		return Defaults{Prefix: img.prefix}
	}
	temp := func(kind string) string { return strings.Replace(img.temp, "*", kind, 1) }
	return Defaults{Prefix: img.prefix, Paths: map[string]string{
		"pid": img.pid, "error_log": img.logs + "/error.log", "access_log": img.logs + "/access.log",
		"client_body_temp_path": temp(img.body), "proxy_temp_path": temp("proxy"), "fastcgi_temp_path": temp("fastcgi"),
		"uwsgi_temp_path": temp("uwsgi"), "scgi_temp_path": temp("scgi"),
	}}
}

//go:embed images
var imageFiles embed.FS

// A stockEntry is one name of an archive. images/linux.txtar explains the attributes.
type stockEntry struct {
	path, link, data          string
	folder, unlisted, builtin bool
	writers                   writers
}

var archives = sync.OnceValue(func() map[string][]stockEntry {
	all := map[string][]stockEntry{}
	names, _ := imageFiles.ReadDir("images") // It is embedded, as its files are.
	for _, name := range names {
		data, _ := imageFiles.ReadFile("images/" + name.Name())
		key := strings.TrimSuffix(name.Name(), ".txtar")
		for _, f := range txtar.Parse(data).Files {
			all[key] = append(all[key], newStockEntry(f))
		}
	}
	return all
})

func newStockEntry(f txtar.File) stockEntry {
	head, link, _ := strings.Cut(f.Name, " -> ")
	words := strings.Fields(head)
	e := stockEntry{path: path.Clean(words[0]), link: link, data: string(f.Data), folder: strings.HasSuffix(words[0], "/")}
	for _, attribute := range words[1:] {
		switch attribute {
		case "unlisted":
			e.unlisted = true
		case "builtin":
			e.builtin = true
		case "shared":
			e.writers = imageUser
		case "public":
			e.writers = anyone
		case "stock":
			name := path.Base(e.path)
			e.data = cmp.Or(syntax.StockText(name), syntax.StockText("snippets/"+name))
		}
	}
	return e
}

// unpack adds the files of an image or package, as coming from the place at. Like a package manager, it
// keeps the files that were put there before.
func (m *machine) unpack(img *image, at source.Pos) {
	at.Column = 0
	unlisted := &doubt{reason: "the image's own files there are not known", at: at, on: []string{m.spec.Image.Text}, system: true}
	for _, archive := range img.archives {
		for _, e := range archives()[archive] {
			m.unpackEntry(e, at, unlisted)
		}
	}
}

func (m *machine) unpackEntry(e stockEntry, at source.Pos, unlisted *doubt) {
	if e.folder {
		folder := m.files.makeFolder(e.path)
		if e.unlisted {
			folder.open = unlisted
		}
		if e.writers != rootOnly {
			folder.each(func(n *node) { n.writers = e.writers })
		}
		return
	}
	if old := m.files.find(e.path, false).node; old != nil && !old.stock {
		return
	}
	n := &node{link: e.link, builtin: e.builtin, content: content{Text: textAt(e.data, at), stock: true}}
	if e.unlisted || e.builtin {
		n.unknown, n.doubt = true, unlisted
	}
	m.files.put(e.path, n)
}
