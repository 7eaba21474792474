package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

func find(t *testing.T, name string, in Context) *Directive {
	t.Helper()
	d, ok := Lookup(name, in)
	if !ok {
		t.Fatalf("no %s in %s", name, in)
	}
	return d
}

func TestLookup(t *testing.T) {
	tests := []struct {
		name, directive string
		in              Context
		module          string
	}{
		{"a server block", "server", HTTP, "http_core"},
		{"a server of an upstream", "server", Upstream, "http_upstream"},
		{"the context picks the family", "proxy_pass", StreamServer, "stream_proxy"},
		{"a shared row takes the prefix of each module", "scgi_read_timeout", Location, "http_scgi"},
		{"one of several contexts is enough", "alias", HTTP | Location, "http_core"},
		{"a removed directive is still known", "ssl", Server, "http_ssl"},
		{"a third party's may stand anywhere", "more_set_headers", LocationIf, "headers_more"},
		{"a pattern matches", "ssl_session_fetch_by_lua_block", HTTP, "lua"},
		{"not outside its contexts", "alias", Server, ""},
		{"not in another family", "grpc_ssl_verify", StreamServer, ""},
		{"not in another case", "Root", Server, ""},
		{"a pattern needs more than its prefix", "lua_", HTTP, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			d, ok := Lookup(tt.directive, tt.in)
			if ok != (tt.module != "") || ok && (d.Module != tt.module || d.Name != tt.directive) {
				t.Errorf("got %+v, want module %q", d, tt.module)
			}
		})
	}
}

func TestNoRowHidesAnother(t *testing.T) {
	for d := range All() {
		if d.Contexts == 0 {
			t.Errorf("%s of %s has no context", d.Name, d.Module)
		}
		for in := Main; in <= MailServer; in <<= 1 {
			if found, _ := Lookup(d.Name, in); d.Contexts&in != 0 && found != d {
				t.Errorf("%s of %s is hidden in %s by that of %s", d.Name, d.Module, in, found.Module)
			}
		}
	}
}

func TestEachDefaultIsAValidUse(t *testing.T) {
	for d := range All() {
		for _, def := range d.defaults {
			if n := len(def.args); n > 0 && (n < d.MinArgs || n > d.MaxArgs) {
				t.Errorf("%s: the default %q has the wrong length", d.Name, def.args)
			}
			for i := range def.args {
				if _, _, ok := d.Match(def.args, i); !ok {
					t.Errorf("%s: the default %q is not valid", d.Name, def.args)
				}
			}
		}
	}
}

func TestWhatReachesOutsideIsNotHarmless(t *testing.T) {
	suffixes := []string{"_pass", "_path", "_file", "_certificate", "_key", "_crl", "_conf_command", "_bind", "_store"}
	names := []string{"root", "alias", "listen", "resolver", "load_module", "ssl_engine", "include", "access_log", "error_log", "perl", "ssl_dhparam"}
	// These only look alike.
	harmless := []string{"create_full_put_path", "userid_path", "proxy_cookie_path", "proxy_cache_key", "fastcgi_cache_key", "uwsgi_cache_key", "scgi_cache_key"}
	for d := range All() {
		reaches := d.ThirdParty || d.Files || slices.Contains(names, d.Name) ||
			slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(d.Name, s) })
		if reaches && d.Harmless && !slices.Contains(harmless, d.Name) {
			t.Errorf("%s of %s is marked harmless", d.Name, d.Module)
		}
	}
}

func TestEffect(t *testing.T) {
	for effect, names := range map[Effect]string{
		None:    "access_log error_log worker_processes types_hash_max_size sendfile proxy_temp_path vhost_traffic_status_zone",
		Request: "proxy_read_timeout proxy_buffering gzip ssl_protocols open_file_cache user brotli",
		Opaque:  "include perl content_by_lua_block set_by_lua_block js_content more_set_headers modsecurity",
		Defines: "js_set perl_set geoip2 set_md5",
		Support: "lua_shared_dict js_import load_module init_by_lua_block",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := find(t, name, Anywhere).Effect; got != effect {
				t.Errorf("%s has effect %d, want %d", name, got, effect)
			}
		}
	}
}

func TestReleases(t *testing.T) {
	tests := []struct {
		directive string
		version   Version
		has       bool
		want      string
	}{
		{"http2", V(1, 24, 0), false, "off"},
		{"http2", V(1, 25, 1), true, "off"},
		{"ssl", V(1, 25, 0), true, "off"},
		{"ssl", V(1, 25, 1), false, "off"},
		{"tunnel_read_timeout", V(1, 30, 4), false, "60s"},
		{"proxy_http_version", V(1, 28, 3), true, "1.0"},
		{"proxy_http_version", V(1, 30, 0), true, "1.1"},
		{"ssl_protocols", V(1, 22, 1), true, "TLSv1 TLSv1.1 TLSv1.2"},
		{"ssl_protocols", V(1, 26, 3), true, "TLSv1 TLSv1.1 TLSv1.2 TLSv1.3"},
		{"ssl_protocols", Newest, true, "TLSv1.2 TLSv1.3"},
		{"alias", Oldest, true, ""},
	}
	for _, tt := range tests {
		d := find(t, tt.directive, AnyHTTP)
		if has, got := d.In(tt.version), strings.Join(d.Default(tt.version), " "); has != tt.has || got != tt.want {
			t.Errorf("%s in %s: present %v with default %q, want %v with %q", d.Name, tt.version, has, got, tt.has, tt.want)
		}
	}
}

func TestCanonical(t *testing.T) {
	tests := []struct{ name, use, want string }{
		{"bare seconds", "proxy_read_timeout 60", "60s"},
		{"minutes", "proxy_read_timeout 1m", "60s"},
		{"whole seconds in milliseconds", "proxy_read_timeout 60000ms", "60s"},
		{"part of a second", "proxy_read_timeout 1s500ms", "1500ms"},
		{"no time", "proxy_next_upstream_timeout 0s", "0"},
		{"the largest unit", "client_max_body_size 1024K", "1m"},
		{"gigabytes only where nginx takes them", "proxy_max_temp_file_size 1024m", "1024m"},
		{"each argument has its kind", "proxy_buffers 08 4096", "8 4k"},
		{"a flag", "gzip ON", "on"},
		{"a set", "ssl_protocols tlsv1.3 TLSv1.2 TLSv1.3", "TLSv1.2 TLSv1.3"},
		{"types always hold text/html", "gzip_types Text/CSS text/html application/json", "application/json text/css"},
		{"text/html alone", "gzip_types text/html", "text/html"},
		{"any type", "gzip_types text/css *", "*"},
		{"parameters in any order", "limit_req zone=a nodelay burst=05", "burst=5 nodelay zone=a"},
		{"the last of two rivals wins", "limit_req nodelay delay=2 zone=a", "nodelay delay=2 zone=a"},
		{"a time after any number of codes", "proxy_cache_valid 200 302 10m", "200 302 600s"},
		{"an optional first argument", "expires 1h", "3600s"},
		{"text keeps its case", "default_type Text/Plain", "Text/Plain"},
		{"variables are kept", "limit_rate $rate", "$rate"},
		{"what is not valid is kept", "send_timeout ${T}", "${T}"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			words := strings.Fields(tt.use)
			if got := find(t, words[0], AnyHTTP).Canonical(words[1:]); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestCanonicalKeepsArgumentsApart(t *testing.T) {
	d := find(t, "sub_filter", HTTP)
	if a, b := d.Canonical([]string{"a b", "c"}), d.Canonical([]string{"a", "b c"}); a == b {
		t.Errorf("both are %q", a)
	}
}

func TestDefined(t *testing.T) {
	for text, want := range map[string]string{
		"set $a $b;":                  "a",
		"map $a $b { $c d; }":         "b",
		"geo $a {}":                   "a",
		"geo $a $b {}":                "b",
		"keyval $a $b zone=c;":        "b",
		"set_by_lua_block $a { }":     "a",
		"set_unescape_uri $a $b;":     "a",
		"geoip2 f { $a x; y; $b z; }": "a b",
		"add_header $a $b;":           "",
	} {
		uses, _ := syntax.Parse("", []byte(text))
		if got := strings.Join(find(t, uses[0].Name, AnyHTTP).Defined(uses[0]), " "); got != want {
			t.Errorf("%s defines %q, want %q", text, got, want)
		}
	}
}

func TestLookupVariable(t *testing.T) {
	tests := []struct {
		name, variable string
		want           Variable
	}{
		{"case does not matter", "HOST", Variable{Name: "host", Module: "http_core"}},
		{"a family", "arg_id", Variable{Name: "arg_", Module: "http_core", Prefix: true, Changeable: true, NoCache: true}},
		{"a name of its own before its family", "http_host", Variable{Name: "http_host", Module: "http_core"}},
		{"a later one", "http3", Variable{Name: "http3", Module: "http_v3", Since: V(1, 25, 0)}},
		{"one of stream alone", "session_time", Variable{}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got, ok := LookupVariable(tt.variable); got != tt.want || ok != (tt.want != Variable{}) {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]Version{
		"1.28.0": V(1, 28, 0), "1.19.10": V(1, 19, 10), "1.28": V(1, 28, 0),
		"": {}, "1": {}, "1.2.3.4": {}, "1.-2.3": {}, "1.28.0-alpine": {}, "latest": {},
	} {
		if got, err := ParseVersion(text); got != want || (err != nil) != (want == Version{}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestFaultInARowIsAnError(t *testing.T) {
	for _, row := range []string{"a top 1", "a nowhere 1 -", "a top x -", "a top 1 <colour>", "a top 1 <size:x->", "a top 1 - odd", "a top 1 - since=x"} {
		if _, err := parseRow(strings.Fields(row), nil); err == nil {
			t.Errorf("%q was accepted", row)
		}
	}
}

func FuzzFormatThenParse(f *testing.F) {
	for _, s := range []string{"0", "1024k", "1g", "1h 30m", "1s500ms", "1y1M", "5 5", "9223372036854775807"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for k := Number; k <= Sec; k++ {
			n, ok := k.Parse(s)
			if again, _ := k.Parse(k.Format(n)); ok && (n < 0 || again != n) {
				t.Errorf("kind %d: %q is %d, spelt %q, which is %d", k, s, n, k.Format(n), again)
			}
		}
	})
}

// BenchmarkReadDirectives measures what the first Lookup of a run costs.
func BenchmarkReadDirectives(b *testing.B) {
	for b.Loop() {
		readDirectives()
	}
}
