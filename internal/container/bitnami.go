package container

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/ngxproof/ngxproof/internal/container/sed"
)

// bitnamiSetup follows what Bitnami's image does before it starts nginx: it puts back the files that a
// mount hides, if it can, and applies its variables to nginx.conf.
func (c *call) bitnamiSetup() {
	m := c.m
	for _, at := range m.filesBelow(m.files.find("/docker-entrypoint-initdb.d", true)) {
		if path.Ext(at.path) == ".sh" {
			c.runFile(c.child(at.path, nil), value{text: at.path}, at)
		}
	}
	m.restoreBitnamiConf()
	c.addHTTPSServer()
	main := m.files.find(bitnami.main, true)
	if !main.node.isFile() || m.writable(main).Answer == No {
		return
	}
	if port, set := c.vars["NGINX_HTTP_PORT_NUMBER"]; set && port.text != "" {
		c.configure(main, `s/(listen\s+)[0-9]{1,5}(.*);/\1`+port.text+`\2;/`, port.value)
	}
	for _, name := range []string{"absolute_redirect", "port_in_redirect"} {
		if on := c.vars["NGINX_ENABLE_"+strings.ToUpper(name)]; c.isOn(on) {
			c.configure(main, `s/(`+name+`\s+).+;/\1on;/`, on.value)
		}
	}
	if on := c.vars["NGINX_ENABLE_STREAM"]; c.isOn(on) && !strings.Contains(main.node.Data, "stream_server_blocks") {
		block := fmt.Sprintf("\nstream {\n    include  \"%s/stream_server_blocks/*.conf\";\n}\n", bitnamiConf)
		main.node.content = main.node.then(content{Text: textAt(block, on.pos)})
	}
}

// restoreBitnamiConf copies the image's files into a volume at its config folder, where they are missing.
func (m *machine) restoreBitnamiConf() {
	for _, e := range archives()["bitnami"] {
		at := m.files.find(e.path, false)
		if !within(e.path, bitnamiConf) || at.node != nil || at.mount == nil || at.above.open != nil || m.writable(at).Answer == No {
			continue
		}
		m.unpackEntry(e, m.spec.Image.Pos, m.custom)
		m.files.find(e.path, false).node.doubt = at.above.doubt
	}
}

// addHTTPSServer adds the server that the image has if it is given a port for one.
func (c *call) addHTTPSServer() {
	const server = `server {
    listen %s ssl;
    ssl_certificate bitnami/certs/tls.crt;
    ssl_certificate_key bitnami/certs/tls.key;
    include "%s/bitnami/*.conf";
    location /status { stub_status on; access_log off; allow 127.0.0.1; deny all; }
}
`
	port := c.vars["NGINX_HTTPS_PORT_NUMBER"]
	at := c.m.files.find(bitnamiConf+"/server_blocks/default-https-server-block.conf", true)
	if port.text != "" && at.node == nil && c.m.writable(at).Answer != No {
		c.store(at, content{Text: textAt(fmt.Sprintf(server, port.text, bitnamiConf), c.m.spec.Image.Pos), stock: true, doubt: port.doubt})
	}
}

func (c *call) isOn(v variable) bool {
	if why := v.unknown(); why != nil && why != c.unseen {
		c.m.cast(why, c.m.files.find(bitnami.main, true))
	}
	return among(strings.ToLower(v.text), "yes true 1")
}

// configure edits a file with a script that holds the value of a variable.
func (c *call) configure(at place, script string, v value) {
	parsed, err := sed.Parse(script, true)
	if err != nil {
		at.node.doubt = unfollowed(v.pos, "what the image makes of this value is not followed")
		return
	}
	at.node.content = c.call(nil, cmp.Or(v.pos, c.pos), streams{}).edit(at.node.content, parsed, v)
}
