package syntax

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// stockFile gives the directives of a file that comes with nginx, Debian's package or certbot, and
// that repositories therefore leave out. It gives nil for any other path.
func stockFile(written string) []*Directive {
	written = path.Clean(written)
	if path.Base(written) == "options-ssl-nginx.conf" {
		return stockFiles()["options-ssl-nginx.conf"]
	}
	for name, directives := range stockFiles() {
		dir, ok := strings.CutSuffix("/"+written, "/"+name)
		if ok && (dir == "" || name == "mime.types" || path.Base(dir) == "nginx" || path.Base(dir) == "conf" || path.Base(dir) == "openresty") {
			return directives
		}
	}
	return nil
}

// StockText gives the text of a file that comes with nginx or with Debian's package, by its path below
// the folder of nginx.conf.
func StockText(name string) string { return stockTexts()[name] }

var stockTexts = sync.OnceValue(func() map[string]string {
	texts := map[string]string{}
	for name, directives := range stockFiles() {
		texts[name] = string(Format(directives))
	}
	return texts
})

// placed copies stock directives to the position of the include that names them, which is the
// nearest thing that a person can edit.
func placed(directives []*Directive, include *Directive) []*Directive {
	var copies []*Directive
	for _, d := range directives {
		copied := *d
		copied.Pos, copied.End, copied.Block = include.Pos, include.End, placed(d.Block, include)
		copies = append(copies, &copied)
	}
	return copies
}

// stockFiles is by path below the folder of nginx.conf. Where nginx.org and Debian differ, it
// follows nginx.org.
var stockFiles = sync.OnceValue(func() map[string][]*Directive {
	fastcgi := params("fastcgi_param", `QUERY_STRING REQUEST_METHOD CONTENT_TYPE CONTENT_LENGTH SCRIPT_NAME REQUEST_URI
		DOCUMENT_URI DOCUMENT_ROOT SERVER_PROTOCOL REQUEST_SCHEME HTTPS GATEWAY_INTERFACE SERVER_SOFTWARE
		REMOTE_ADDR REMOTE_PORT SERVER_ADDR SERVER_PORT SERVER_NAME REDIRECT_STATUS`)
	return map[string][]*Directive{
		"mime.types":     {typesBlock()},
		"fastcgi_params": fastcgi,
		"fastcgi.conf":   append(params("fastcgi_param", "SCRIPT_FILENAME"), fastcgi...),
		"uwsgi_params": params("uwsgi_param", `QUERY_STRING REQUEST_METHOD CONTENT_TYPE CONTENT_LENGTH REQUEST_URI PATH_INFO
			DOCUMENT_ROOT SERVER_PROTOCOL REQUEST_SCHEME HTTPS REMOTE_ADDR REMOTE_PORT SERVER_PORT SERVER_NAME`),
		"scgi_params": params("scgi_param", `REQUEST_METHOD REQUEST_URI QUERY_STRING CONTENT_TYPE DOCUMENT_URI DOCUMENT_ROOT
			SCGI SERVER_PROTOCOL REQUEST_SCHEME HTTPS REMOTE_ADDR REMOTE_PORT SERVER_PORT SERVER_NAME`),
		"proxy_params": simple(
			"proxy_set_header Host $http_host",
			"proxy_set_header X-Real-IP $remote_addr",
			"proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for",
			"proxy_set_header X-Forwarded-Proto $scheme"),
		"snippets/fastcgi-php.conf": simple(
			`fastcgi_split_path_info ^(.+?\.php)(/.*)$`,
			"try_files $fastcgi_script_name =404",
			"set $path_info $fastcgi_path_info",
			"fastcgi_param PATH_INFO $path_info",
			"fastcgi_index index.php",
			"include fastcgi.conf"),
		"snippets/snakeoil.conf": simple(
			"ssl_certificate /etc/ssl/certs/ssl-cert-snakeoil.pem",
			"ssl_certificate_key /etc/ssl/private/ssl-cert-snakeoil.key"),
		"options-ssl-nginx.conf": simple(
			"ssl_session_cache shared:le_nginx_SSL:10m",
			"ssl_session_timeout 1440m",
			"ssl_session_tickets off",
			"ssl_protocols TLSv1.2 TLSv1.3",
			"ssl_prefer_server_ciphers off",
			"ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:"+
				"ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:"+
				"DHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES256-GCM-SHA384"),
	}
})

// simple makes a directive of each line of plain words.
func simple(lines ...string) []*Directive {
	var directives []*Directive
	for _, line := range lines {
		words := strings.Fields(line)
		directives = append(directives, &Directive{Name: words[0], Args: words[1:]})
	}
	return directives
}

// params sets each named CGI parameter. Most take the variable of their own name.
func params(directive, names string) []*Directive {
	others := map[string]string{
		"GATEWAY_INTERFACE": "CGI/1.1",
		"HTTPS":             "$https if_not_empty",
		"PATH_INFO":         "$document_uri",
		"REDIRECT_STATUS":   "200",
		"REQUEST_SCHEME":    "$scheme",
		"SCGI":              "1",
		"SCRIPT_FILENAME":   "$document_root$fastcgi_script_name",
		"SCRIPT_NAME":       "$fastcgi_script_name",
		"SERVER_SOFTWARE":   "nginx/$nginx_version",
	}
	var lines []string
	for name := range strings.FieldsSeq(names) {
		lines = append(lines, directive+" "+name+" "+cmp.Or(others[name], "$"+strings.ToLower(name)))
	}
	return simple(lines...)
}

func typesBlock() *Directive {
	const office = "vnd.openxmlformats-officedocument."
	// Each entry is a subtype and its extensions.
	subtypes := map[string]string{
		"application": `atom+xml atom, java-archive ear jar war, javascript js, json json, mac-binhex40 hqx, msword doc,
			octet-stream bin deb dll dmg exe img iso msi msm msp, pdf pdf, postscript ai eps ps, rss+xml rss, rtf rtf,
			vnd.apple.mpegurl m3u8, vnd.google-earth.kml+xml kml, vnd.google-earth.kmz kmz, vnd.ms-excel xls,
			vnd.ms-fontobject eot, vnd.ms-powerpoint ppt, vnd.oasis.opendocument.graphics odg,
			vnd.oasis.opendocument.presentation odp, vnd.oasis.opendocument.spreadsheet ods, vnd.oasis.opendocument.text odt,` +
			office + "presentationml.presentation pptx," + office + "spreadsheetml.sheet xlsx," + office + `wordprocessingml.document docx,
			vnd.wap.wmlc wmlc, wasm wasm, x-7z-compressed 7z, x-cocoa cco, x-java-archive-diff jardiff, x-java-jnlp-file jnlp,
			x-makeself run, x-perl pl pm, x-pilot pdb prc, x-rar-compressed rar, x-redhat-package-manager rpm, x-sea sea,
			x-shockwave-flash swf, x-stuffit sit, x-tcl tcl tk, x-x509-ca-cert crt der pem, x-xpinstall xpi, xhtml+xml xhtml,
			xspf+xml xspf, zip zip`,
		"audio": "midi kar mid midi, mpeg mp3, ogg ogg, x-m4a m4a, x-realaudio ra",
		"font":  "woff woff, woff2 woff2",
		"image": `avif avif, gif gif, jpeg jpeg jpg, png png, svg+xml svg svgz, tiff tif tiff, vnd.wap.wbmp wbmp, webp webp,
			x-icon ico, x-jng jng, x-ms-bmp bmp`,
		"text": `css css, html htm html shtml, mathml mml, plain txt, vnd.sun.j2me.app-descriptor jad, vnd.wap.wml wml,
			x-component htc, xml xml`,
		"video": `3gpp 3gp 3gpp, mp2t ts, mp4 mp4, mpeg mpeg mpg, quicktime mov, webm webm, x-flv flv, x-m4v m4v, x-mng mng,
			x-ms-asf asf asx, x-ms-wmv wmv, x-msvideo avi`,
	}
	var rows []string
	for _, top := range slices.Sorted(maps.Keys(subtypes)) {
		for entry := range strings.SplitSeq(subtypes[top], ",") {
			rows = append(rows, top+"/"+strings.TrimSpace(entry))
		}
	}
	return &Directive{Name: "types", HasBlock: true, Block: simple(rows...)}
}
