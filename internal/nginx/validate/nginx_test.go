package validate_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

// A referee runs "nginx -t" in a temporary prefix.
type referee struct {
	binary, prefix string
	version        catalog.Version
	// preamble loads stream and mail, where they are dynamic.
	preamble string
}

func newReferee(t *testing.T) referee {
	r := referee{binary: nginxtest.Binary(t), prefix: t.TempDir()}
	out, err := exec.CommandContext(t.Context(), r.binary, "-V").CombinedOutput()
	if err != nil {
		t.Fatalf("nginx -V: %v\n%s", err, out)
	}
	if r.version, err = catalog.ParseVersion(firstGroup(`nginx/([\d.]+)`, string(out))); err != nil {
		t.Fatal(err)
	}
	folder := firstGroup(`--modules-path=(\S+)`, string(out))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(firstGroup(`--prefix=(\S+)`, string(out)), folder)
	}
	for _, name := range []string{"ngx_stream_module.so", "ngx_mail_module.so"} {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			r.preamble += "load_module " + filepath.Join(folder, name) + "; "
		}
	}
	if os.Geteuid() == 0 { // The user and group that were compiled in may not exist.
		r.preamble += "user root; "
	}
	r.write(t, "cert.pem", certificateAndKey(t))
	return r
}

func firstGroup(pattern, text string) string {
	if m := regexp.MustCompile(pattern).FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

func certificateAndKey(t *testing.T) []byte {
	public, private, keyErr := ed25519.GenerateKey(nil)
	certificate, certErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, marshalErr); err != nil {
		t.Fatal(err)
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
}

func (r referee) write(t *testing.T, name string, data []byte) {
	if err := os.WriteFile(filepath.Join(r.prefix, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// ownPaths keeps an http block away from the paths that were compiled into nginx.
const ownPaths = `http { access_log off; client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;`

// refusal gives nginx's complaint about a snippet, or "" if it has none.
func (r referee) refusal(t *testing.T, s snippet) string {
	// A pid file that cannot be made stops nginx after it has read the config, and before it opens
	// any file or socket. Only zones are checked later than that, and their snippets open no port.
	const unmade = "no-such-folder/pid"
	text, pid := s.config(), unmade
	if strings.Contains(text, "zone") || strings.Contains(text, "limit_conn") || strings.Contains(text, "proxy_cache a") {
		text, pid = strings.Replace(text, "http {", ownPaths, 1), "pid"
	}
	r.write(t, "nginx.conf", []byte(r.preamble+"error_log stderr; pid "+pid+"; "+text))
	out, err := exec.CommandContext(t.Context(), r.binary, "-t", "-e", "stderr", "-p", r.prefix+"/", "-c", "nginx.conf").CombinedOutput()
	if err == nil || strings.Contains(string(out), unmade) {
		return ""
	}
	complaint := firstGroup(`\[emerg\] (.*)`, string(out))
	if complaint == "" {
		t.Fatalf("%s: nginx -t: %v\n%s", s.name, err, out)
	}
	return complaint
}

// lacksModule reports whether a complaint is about a module that this build leaves out.
func (r referee) lacksModule(complaint string) bool {
	d, ok := catalog.Lookup(firstGroup(`unknown directive "(\w+)"`, complaint), catalog.Anywhere)
	return ok && d.In(r.version) || strings.Contains(complaint, "requires ngx_") || strings.Contains(complaint, `invalid parameter "ssl"`)
}

func TestNginxAgreesWithEachSnippet(t *testing.T) {
	r := newReferee(t)
	compared := 0
	for _, s := range readSnippets(t, "refereed.txt") {
		if !s.holdsFor(r.version) {
			continue
		}
		complaint := r.refusal(t, s)
		if r.lacksModule(complaint) {
			t.Logf("%s is left out: %s", s.name, complaint)
			continue
		}
		compared++
		// For a fault that it finds afterwards, nginx names no line, or the end of the section.
		line, _ := strconv.Atoi(firstGroup(`nginx\.conf:(\d+)$`, complaint))
		hasLine := line != 0 && line != len(s.lines)+2
		if (complaint == "") != (s.verdict == "ok") || hasLine && line != s.line() {
			t.Errorf("%s: %q: want %s at line %d, but nginx %s says %q", s.name, s.lines, s.verdict, s.line(), r.version, complaint)
		}
	}
	t.Logf("compared %d snippets with nginx %s", compared, r.version)
}
