package container

import (
	"strings"
	"testing"
)

func TestTemplates(t *testing.T) {
	rendered := map[string]string{defaultConf: "http://api;\n        proxy_set_header Host $host;"}
	runCases(t, []startCase{
		{name: "only variables that are set are filled", spec: []part{template(proxy), env("BACKEND=api")}, files: rendered},
		{name: "a later variable replaces an earlier one", spec: []part{template(proxy), env("BACKEND=old", "BACKEND=api")}, files: rendered},
		{
			name: "an unset variable names its near miss", spec: []part{template(proxy), env("BACKEND_URL=api", "TZ=UTC")},
			want: []string{"default.conf.template:3 error unset-variable: write ${BACKEND_URL}"},
		},
		{
			name: "an unset variable is reported once", spec: []part{template("server {\nlisten $PORT;\nlisten [::]:$PORT;\n}")},
			want: []string{"default.conf.template:2 error unset-variable: PORT"},
		},
		{
			name: "an unset server name is taken literally", spec: []part{template("server { server_name ${DOMAIN}; }")},
			want: []string{"default.conf.template:1 error unset-variable: literally"},
		},
		{
			name: "an unset name that nginx has too is nginx's", spec: []part{template("server { return 301 https://${HOST}/; }")},
			want: []string{"default.conf.template:1 warning unset-variable: $host"},
		},
		{
			name: "an unset name that nginx has too fails where nginx has no variables", spec: []part{template("server { listen ${SERVER_PORT}; }")},
			want: []string{"default.conf.template:1 error unset-variable: SERVER_PORT"},
		},
		{
			name: "a near miss is suspect even beside an unseen source", spec: []part{template(proxy), env("BACKEND_URL=api"), unseenEnv},
			want: []string{"default.conf.template:3 warning unset-variable: BACKEND_URL"}, gaps: []string{"unseen:1"},
		},
		{
			name: "an unseen source may set a name in lower case", spec: []part{template(`server { set $a 1; return 200 "${a}${tenant}"; }`), unseenEnv},
			want: []string{"default.conf.template:1 warning unfilled-variable: ENV_TENANT"}, gaps: []string{"unseen:1"},
		},
		{
			name: "an empty credential opens its check", spec: []part{template(`server { if ($http_x_key != "${API_KEY}") { return 403; } }`), env("API_KEY=")},
			want: []string{"default.conf.template:1 error empty-variable: brings none"},
		},
		{
			name: "a credential in a response", spec: []part{template(`server { add_header Authorization "${API_TOKEN}"; }`), env("API_TOKEN=abc")},
			want: []string{"default.conf.template:1 error secret-in-config: sends it to clients"},
		},
		{name: "a comment needs no variable", spec: []part{template("# ${OLD}\nserver { listen 80; } # $OTHER")}},
		{name: "a variable that the config defines is not the environment's", spec: []part{template(`server { set $API a; location ~ ^/(?<REST>.*) { return 200 "$API${REST}${uri}"; } }`)}},
		{name: "an escaped dollar in a regex is text", spec: []part{template(`server { location ~ \$GLOBALS { return 403; } }`)}},
		{
			name: "an unseen source may set any variable", spec: []part{template(proxy), unseenEnv},
			want: []string{"default.conf.template:3 warning unfilled-variable: BACKEND"}, gaps: []string{"unseen:1"},
		},
		{
			name: "an unknown value is never read as a variable of nginx", spec: []part{template("server { return 301 https://${HOST}/; }"), env("HOST")},
			want: []string{"default.conf.template:1 warning unfilled-variable: ENV_HOST"}, gaps: []string{"env:1"},
		},
		{
			name: "an empty value that nginx refuses is one error", spec: []part{template("server { listen ${PORT}; }"), env("PORT=")},
			want: []string{"default.conf.template:1 error empty-variable: nginx refuses"},
		},
		{
			name: "an empty value that nginx takes is a warning", spec: []part{template("server { add_header X-Env \"${STAGE}\"; }"), env("STAGE=")},
			want: []string{"default.conf.template:1 warning empty-variable: STAGE"},
		},
		{name: "an empty value may stand for no directives", spec: []part{template("server {\n${EXTRA}\n}"), env("EXTRA=")}},
		{
			name: "lines after a value of several lines keep their place", spec: []part{template("server {\n${EXTRA}\nlisen 80;\n}"), env("EXTRA=gzip on;\netag off;")},
			want: []string{"default.conf.template:3 error unknown-directive: lisen"},
		},
		{
			name: "a default is not filled even if the variable is set", spec: []part{template("server { listen ${PORT:-80}; }"), env("PORT=8080")},
			want: []string{"default.conf.template:1 error unsupported-substitution: PORT"},
		},
		{
			name: "the environment shadows a variable of nginx", spec: []part{template(proxy), env("BACKEND=api", "host=db")},
			want: []string{"default.conf.template:4 error substituted-nginx-variable: $host"},
		},
		{name: "a name in lower case may be meant", spec: []part{template("server { server_name $server_name; return 200 ${host}; }"), env("server_name=a", "host=b")}},
		{
			name: "the filter leaves other variables", spec: []part{template(proxy), env("BACKEND=api", "NGINX_ENVSUBST_FILTER=^APP_")},
			want: []string{"default.conf.template:3 error unset-variable: NGINX_ENVSUBST_FILTER"},
		},
		{
			name:  "the settings move the folders and the suffix",
			spec:  []part{mount("/t", "conf.d/default.conf.in", proxy), env("BACKEND=api", "NGINX_ENVSUBST_TEMPLATE_DIR=/t", "NGINX_ENVSUBST_TEMPLATE_SUFFIX=.in", "NGINX_ENVSUBST_OUTPUT_DIR=/etc/nginx")},
			files: rendered,
		},
		{
			name: "a stream template gets its block", spec: []part{mount(templateFolder, "db.conf.stream-template", "server { listen 5432; proxy_pass $DB; }"), env("DB=10.0.0.1:5432")},
			files: map[string]string{officialMain: "stream {", "/etc/nginx/stream-conf.d/db.conf": "10.0.0.1"},
		},
		{
			name: "local resolvers need their switch", spec: []part{template("resolver ${NGINX_LOCAL_RESOLVERS};")},
			want: []string{"default.conf.template:1 error unset-variable: NGINX_ENTRYPOINT_LOCAL_RESOLVERS"},
		},
		{
			name: "local resolvers are known only at run time", spec: []part{template("resolver ${NGINX_LOCAL_RESOLVERS};"), env("NGINX_ENTRYPOINT_LOCAL_RESOLVERS=1")},
			want: []string{"default.conf.template:1 warning unfilled-variable: "}, gaps: []string{"env:1"},
		},
		{
			name: "an envsh script sets variables for the templates",
			spec: []part{template(proxy), mountFile(scriptFolder+"/5-defaults.envsh", `export BACKEND="${BACKEND:-api}"`)}, files: rendered,
		},
		{
			name: "an sh script sets none", spec: []part{template(proxy), mountFile(scriptFolder+"/05-defaults.sh", "export BACKEND=api")},
			want: []string{"default.conf.template:3 error unset-variable: BACKEND"},
		},
		{
			name: "a later script sees what was rendered", spec: []part{template(proxy), env("BACKEND=old"), mountFile(scriptFolder+"/100-edit.sh", "sed -i s/old/api/ "+defaultConf)},
			files: rendered,
		},
	})
}

func TestTemplatesThatAreNeverRendered(t *testing.T) {
	given := func(more ...part) []part { return append([]part{template(proxy), env("BACKEND=api")}, more...) }
	runCases(t, []startCase{
		{name: "a read-only root", spec: given(readOnly), want: []string{"readonly:1 error unrendered-template: /etc/nginx/conf.d"}},
		{name: "a read-only root with a volume is fine", spec: given(readOnly, scratch("/etc/nginx/conf.d", ""))},
		{name: "a read-only conf.d", spec: given(mount("/etc/nginx/conf.d", "a.conf", "gzip on;")), want: []string{"mount conf.d:1 error unrendered-template: read-only"}},
		{name: "a user who does not own conf.d", spec: given(user("101")), want: []string{"user:1 error unrendered-template: user 101"}},
		{name: "a user who was given conf.d is fine", spec: given(run("chown -R nginx /etc/nginx"), user("nginx"))},
		{name: "the unprivileged image lets group 0 write", spec: given(from("nginxinc/nginx-unprivileged"), user("1000"))},
		{name: "but no other group", spec: given(from("nginxinc/nginx-unprivileged"), user("1000:1000")), want: []string{"user:1 error unrendered-template: user 1000"}},
		{name: "a command", spec: given(command("nginx", "-g", "daemon off;")), want: []string{"command:1 error unrendered-template: replaces the image's entrypoint"}},
		{name: "a shell in front of nginx", spec: given(args("sh", "-c", serve)), want: []string{`command:1 error unrendered-template: this is "sh"`}},
		{name: "a command that calls the entrypoint is fine", spec: given(command("sh", "-c", "sleep 1; /docker-entrypoint.sh nginx -g 'daemon off;'"))},
		{name: "a mount over the scripts", spec: given(mount(scriptFolder, "40-a.sh", "true")), want: []string{"mount docker-entrypoint.d:1 error unrendered-template: hides"}},
		{name: "another image", spec: given(from("openresty/openresty")), want: []string{"key default.conf.template:1 error unrendered-template: only the official"}},
		{name: "an image from before templates", spec: given(from("nginx:1.16")), want: []string{"image:1 error unrendered-template: 1.19"}},
		{name: "another suffix", spec: []part{mount(templateFolder, "a.conf.tmpl", proxy)}, want: []string{"key a.conf.tmpl:1 error unrendered-template: a.conf.template"}},
		{name: "another folder", spec: []part{mount("/etc/nginx/template", "a.conf.template", proxy)}, want: []string{"mount template:1 error unrendered-template: only in /etc/nginx/templates"}},
		{name: "no .conf before the suffix", spec: []part{mount(templateFolder, "a.template", site)}, want: []string{"key a.template:1 error unread-config-file: *.conf"}},
		{name: "a placeholder in a plain file", spec: []part{mountFile(defaultConf, proxy), env("BACKEND=api")}, want: []string{"default.conf:3 error unrendered-template: ${BACKEND}"}},
		{name: "one that a pipeline may fill", spec: []part{mountFile(defaultConf, proxy)}, want: []string{"default.conf:3 warning unrendered-template: ${BACKEND}"}, gaps: []string{"default.conf:3"}},
		{name: "a mounted file where the output goes", spec: given(mountFile(defaultConf, site)), want: []string{"mount default.conf:1 error failing-start-command: read-only"}},
	})
}

func TestSecretsAreListedAndNeverQuoted(t *testing.T) {
	long := strings.Repeat("tok3n", 30)
	for name, c := range map[string]struct {
		spec         []part
		secret, open string
	}{
		"a variable":                {[]part{template(`server { add_header X "Bearer ${T}"; }`), env("secret T=hunter22")}, "hunter22", "Bearer"},
		"a credential by its name":  {[]part{template("server { gzip ${API_TOKEN}; }"), env("API_TOKEN=hunter22")}, "hunter22", "gzip"},
		"one that is cut short":     {[]part{template("server { listen a:${T}; }"), env("secret T=" + long)}, long, "listen"},
		"one that nginx splits":     {[]part{template("server { add_header X ${T}; }"), env("secret T=first1; second2 x")}, "second2", "add_header"},
		"one that a script derives": {[]part{template("server { gzip ${U}; }"), env("secret T=hunter22"), command("sh", "-c", `U="a$T" /docker-entrypoint.sh nginx -g 'daemon off;'`)}, "hunter22", "gzip"},
		"one that sed puts in":      {[]part{copied(defaultConf, "server { gzip KEY; }"), env("secret T=hunter22"), script(`sed -i "s/KEY/$T/" ` + defaultConf)}, "hunter22", "gzip"},
		"a file": {[]part{mountFile(defaultConf, `server { root /srv/public; location / { proxy_set_header X-Key "k hunter22$uri"; } }`), func(s *Spec) {
			f := s.Mounts[0].Files["."]
			f.Secret = true
			s.Mounts[0].Files["."] = f
		}}, "hunter22", "/srv/public"},
	} {
		t.Run(name, func(t *testing.T) {
			s := Start(specOf(c.spec...))
			listed := "\n" + strings.Join(s.Secrets, "\n") + "\n"
			if !strings.Contains(listed, "\n"+c.secret+"\n") || strings.Contains(listed, c.open) {
				t.Errorf("got the secrets %q", s.Secrets)
			}
			if said := strings.Join(append(describe(s), reasons(s)...), "\n"); strings.Contains(said, c.secret[:7]) {
				t.Errorf("the secret is in:\n%s", said)
			}
		})
	}
}
