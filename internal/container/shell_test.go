package container

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

func TestCommands(t *testing.T) {
	in := mount("/in", "site.in", proxy)
	const render = " < /in/site.in > " + defaultConf
	rendered := map[string]string{defaultConf: "http://api;\n        proxy_set_header Host $host;"}
	runCases(t, []startCase{
		{name: "envsubst with a list", spec: []part{in, env("BACKEND=api"), script("envsubst '$BACKEND'" + render)}, files: rendered},
		{name: "envsubst without one", spec: []part{in, env("BACKEND=api"), script("true\nenvsubst" + render)}, want: []string{"command:2 error substituted-nginx-variable: $host"}},
		{name: "the list lacks a variable", spec: []part{in, env("BACKEND=api"), script("envsubst '$PORT'" + render)}, want: []string{"site.in:3 error unset-variable: not among"}},
		{name: "the shell expands the list", spec: []part{in, env("BACKEND=api"), script(`envsubst "$BACKEND"` + render)}, want: []string{"command:1 error unset-variable: single quotes"}},
		{name: "a listed variable is not set", spec: []part{in, script("envsubst '$BACKEND'" + render)}, want: []string{"site.in:3 error unset-variable: nginx refuses"}},
		{name: "a variable is not exported", spec: []part{in, script("BACKEND=api\nenvsubst '$BACKEND'" + render)}, want: []string{"site.in:3 error unset-variable: export BACKEND"}},
		{
			name: "a variable stands for the dollar", spec: []part{mount("/in", "site.in", "server { return 200 ${D}uri; }"), script("export D='$'; envsubst" + render)},
			files: map[string]string{defaultConf: "$uri"},
		},
		{name: "envsubst on other files is not judged", spec: []part{mount("/in", "a.js", "$uri $A"), script("envsubst < /in/a.js > /tmp/a.js")}},
		{
			name: "a list that is not known leaves the placeholders", spec: []part{in, env("BACKEND=api"), script(`envsubst "$(env | head -3 | cut -d= -f1)"` + render)},
			want: []string{"site.in:3 warning unfilled-variable: BACKEND"}, gaps: []string{"command:1"},
		},
		{
			name: "a here-document loses nginx's variables", spec: []part{script("cat > " + defaultConf + " <<EOF\n# $old\nserver {\nreturn 200 \"$uri \\$host\";\n}\nEOF")},
			want: []string{"command:4 error substituted-nginx-variable: $uri"},
		},
		{
			name: "a quoted one keeps them, and its lines", spec: []part{script("cat > " + defaultConf + " <<'EOF'\nserver {\nretrun 200 $uri;\n}\nEOF")},
			want: []string{"command:3 error unknown-directive: retrun"},
		},
		{
			name: "a file is emptied before it is read", spec: []part{copied(defaultConf, site), script("envsubst '$A' < " + defaultConf + " > " + defaultConf)},
			want: []string{"command:1 error failing-start-command: empties"},
		},
		{name: "a missing template ends the command", spec: []part{command("sh", "-c", "envsubst"+render+" && "+serve)}, want: []string{"command:1 error failing-start-command: /in/site.in"}},
		{name: "a failed write is passed over", spec: []part{in, readOnly, script("cp /in/site.in " + defaultConf)}, want: []string{"command:1 error failing-start-command: starts without"}},
		{name: "a failure that is expected", spec: []part{readOnly, script("set -e; rm " + defaultConf + " || true")}},
		{name: "a required variable", spec: []part{script(`: "${BACKEND:?}"`)}, want: []string{"command:1 error failing-start-command: BACKEND"}},
		{name: "set -u ends at a variable that is not set", spec: []part{script("set -eu\n[ -z \"$TLS\" ] || true")}, want: []string{"command:2 error failing-start-command: TLS"}},
		{name: "but not at a default", spec: []part{env("A=1"), script(`set -o nounset; echo "${TLS:-}" ${A:-$B} $PPID; set +u; echo $TLS`)}},
		{name: "and may end at one that is unseen", spec: []part{copied(defaultConf, site), unseenEnv, script("set -u\necho $TLS")}, gaps: []string{"command:2"}},
		{
			name: "a list of all that are set lacks one", spec: []part{in, script(`envsubst "$(env | sed 's/=.*//; s/^/$/')"` + render)},
			want: []string{"site.in:3 error unset-variable: BACKEND is not set"},
		},
		{
			name: "or its filter drops one", spec: []part{in, env("BACKEND=api"), script(`envsubst "$(env | grep ^APP_ | sed 's/^/$/')"` + render)},
			want: []string{"site.in:3 error unset-variable: not among"},
		},
		{name: "a COPY decides where a file is", spec: []part{copied("/etc/nginx/sites-enabled/a.conf", site)}, want: []string{"copy:1 error unread-config-file: sites-enabled"}},
		{name: "a template among snippets may be a spare", spec: []part{copied("/etc/nginx/snippets/a.conf.template", site)}, want: []string{"copy:1 warning unrendered-template: snippets"}},
		{name: "a guard on an unknown variable", spec: []part{env("A"), script(`if [ -z "$A" ]; then echo no; exit 1; fi`)}},
		{name: "a loop that waits", spec: []part{in, env("BACKEND=api"), script("until nc -z api 80; do sleep 1; done; envsubst '$BACKEND'" + render)}, files: rendered},
		{
			name: "an undecided branch is in doubt", spec: []part{mount("/in", "a", site), env("TLS"), script("true\nif [ \"$TLS\" = on ]; then cp /in/a " + defaultConf + "; fi")},
			gaps: []string{"command:2"},
		},
		{
			name: "an unknown program may put a fault right", spec: []part{copied(defaultConf, "server {\nlisten __PORT__:x;\n}"), script("configure")},
			want: []string{"default.conf:2 warning invalid-arguments: unless"}, gaps: []string{"command:1"},
		},
		{
			name: "but not in a read-only mount", spec: []part{mountFile(defaultConf, "server {\nlisen 80;\n}"), script("configure")},
			want: []string{"default.conf:2 error unknown-directive: lisen"}, gaps: []string{"command:1"},
		},
		{
			name: "a script that is not seen leaves the templates unknown", spec: []part{template(proxy), command("/usr/bin/start")},
			want: []string{"default.conf.template:3 warning unfilled-variable: BACKEND"}, gaps: []string{"command:1"},
		},
		{name: "a program that writes elsewhere", spec: []part{run("apk add curl && npm ci"), script("openssl req -out /etc/ssl/a.crt; find /usr/share/nginx/html -exec gzip {} +")}},
		{name: "sed finds its text in a stock file", spec: []part{run("sed -i 's/listen  *80;/listen 81;/' " + defaultConf)}, files: map[string]string{defaultConf: "listen 81;"}},
		{name: "sed may find it in a comment of the real one", spec: []part{run("sed -i 's/#gzip/gzip/' " + officialMain)}, gaps: []string{"run:1"}},
		{
			name:  "an entrypoint script passes its arguments on",
			spec:  []part{in, copied("/start.sh", "#!/bin/sh\nset -eu\n: ${BACKEND:=api}\nexport BACKEND\nenvsubst '$BACKEND'"+render+"\nexec \"$@\"\n"), command("tini", "--", "/start.sh"), args("nginx", "-g", "daemon off;")},
			files: rendered,
		},
		{name: "a script with CRLF", spec: []part{copied("/start.sh", "#!/bin/sh\r\n"+serve+"\r\n"), command("/start.sh")}, want: []string{"start.sh:1 error crlf-script: /start.sh"}},
		{name: "one that the build mends", spec: []part{copied("/start.sh", "#!/bin/sh\r\n"+serve+"\r\n"), run(`sed -i 's/\r$//' /start.sh`), command("/start.sh")}},
		{name: "a script without its suffix", spec: []part{mountFile(scriptFolder+"/40-edit", "#!/bin/sh\n")}, want: []string{"key 40-edit:1 warning ignored-script: .sh"}},
		{
			name: "a supervisor's command is followed",
			spec: []part{copied("/etc/supervisord.conf", "[program:web]\ncommand=nginx -c /a/nginx.conf", "/a/nginx.conf", "evnts {}"), command("supervisord")},
			want: []string{"nginx.conf:1 error unknown-directive: evnts"},
		},
		{
			name:  "an init container fills a volume",
			spec:  []part{initial(from("busybox"), in, mountOf(Mount{Volume: "scratch", Unknown: true}, "/out"), env("BACKEND=api"), command("sh", "-c", "envsubst '$BACKEND' < /in/site.in > /out/a.conf")), scratch(defaultConf, "a.conf")},
			files: rendered,
		},
		{
			name: "an unknown one may fill it with anything", spec: []part{initial(from("registry.example/render:1"), scratch("/out", "")), scratch("/etc/nginx/conf.d", "")},
			gaps: []string{"image:1"},
		},
		{name: "a loop that retries", spec: []part{in, env("BACKEND=api"), script("for i in 1 2; do if nc -z api 80; then break; fi; done; envsubst '$BACKEND'" + render)}, files: rendered},
		{name: "BusyBox's echo keeps escapes", spec: []part{from("nginx:alpine"), run(`echo 'gzip on;\n etag off;' > ` + defaultConf)}, want: []string{"run:1 error unknown-directive: "}},
		{
			name: "a build may be given arguments", spec: []part{copied("/in/site.in", proxy), run("envsubst '$BACKEND'" + render)},
			want: []string{"site.in:3 warning unfilled-variable: BACKEND"}, gaps: []string{"run:1"},
		},
		{
			name: "a secret in a served file", spec: []part{mount("/in", "a.js", "key = '$KEY'"), env("secret KEY"), script("envsubst < /in/a.js > /usr/share/nginx/html/a.js")},
			want: []string{"a.js:1 warning secret-in-config: serves"},
		},
		{
			name: "an unknown value that sed puts in is no template", spec: []part{copied(defaultConf, "server { listen __P__; }"), env("PORT"), script(`sed -i "s/__P__/$PORT/" ` + defaultConf)},
			want: []string{"default.conf:1 warning unfilled-variable: PORT"}, gaps: []string{"env:1"},
		},
		{
			name: "nor does a later envsubst empty it", spec: []part{env("HOST"), script(`echo "server { server_name $HOST; }" | envsubst > ` + defaultConf)},
			want: []string{"command:1 warning unfilled-variable: ENV_HOST"}, gaps: []string{"env:1"},
		},
		{name: "a script that never ends", spec: []part{copied(defaultConf, site), script("f() { f; f; }; f")}, gaps: []string{"command:1"}},
		{name: "a value that doubles", spec: []part{copied(defaultConf, site), script("a=x; for i in {1..99}; do a=$a$a; done")}, gaps: []string{"command:1"}},
	})
}

func TestReloadsAreSeen(t *testing.T) {
	if Start(specOf()).Reloads || !Start(specOf(script("while :; do sleep 6h; nginx -s reload; done &"))).Reloads {
		t.Error("want a reload only for the loop")
	}
}

// scripts each write the file out, from the file in and the variables of scriptEnv.
var scripts = []string{
	`envsubst < in > out`,
	`envsubst '${A} $EMPTY,$NONE' < in | sed 's/a/b/g' | tee out > /dev/null`,
	`envsubst "$(env | sed -e 's/=.*//' -e 's/^/\$/g')" < in > out`,
	`all=$(printf '${%s} ' $(printenv | cut -d= -f1 | sort)); envsubst "$all" < in > out`,
	`envsubst "$(env | grep -v ^A= | awk -F = '{printf " ${%s}", $1}')" < in > out`,
	`envsubst "$(env | cut -d = -f 1 | sed 's/^/$/' | tr '\n' ,)\$NONE" < in > out`,
	`envsubst "$(awk 'BEGIN { for (v in ENVIRON) print "${" v "}" }' | xargs)" < in > out`,
	`envsubst "$(printf '${%s} ' $(awk 'END { for (name in ENVIRON) { print ( name ~ /^E/ ) ? name : "" } }' < /dev/null))" < in > out`,
	`B=2; export C=3; D=4 envsubst '$B $C $D' > out <<'E'` + "\n$B $C $D\nE",
	"cat <<-E > out\n\t${A:-x} ${EMPTY:-y} ${EMPTY-z} ${NONE:+w} \\$uri \"$A\" ${A%e} $((1+2))\n\tE",
	`printf '%s=%d\n' a 1 b 2 > out; echo "$A" '$A' >> out; cat in out > both; mv both out`,
	`mkdir -p a/b; cp in a/b; cp -r a c; cp -r a/. d; ln -s c/b e; cat e/in d/b/in > out`,
	`touch x.t y.t; for f in *.t; do echo "$(basename "$f" .t)" "${f%.t}"; done > out`,
	`case $A in a*|b) echo 1;; o*) echo 2;; *) echo 3;; esac > out`,
	`if [ -f none ]; then echo 1; elif [ ! -z "$A" ] && test 2 -gt 1; then echo 2; else echo 3; fi > out`,
	`f() { [ "$1" = a ] && return 1; echo "$2$#"; }; { f a || f b c; } > out`,
	`set -- a "b c"; shift; (cd /; A=2); for x; do echo "$x$A"; break; done > out`,
	`echo 'X=1' > vars; set -a; . ./vars; set +a; Y=2; sh -c 'echo "$X$Y$0$1"' a b > out`,
	`cp in out; sed -i -e '/uri/d' -e "s|\${A}|$A&|" out; false || echo done >> out`,
}

var scriptEnv = []string{"A=one", "EMPTY="}

func TestScriptsWriteWhatARealShellDoes(t *testing.T) {
	sh := nginxtest.Program(t, "sh")
	nginxtest.Program(t, "envsubst")
	const in = "a ${A} $A$A\n$uri ${EMPTY}$NONE ${A:-x}\n"
	for _, text := range scripts {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "in"), []byte(in), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), sh, "-c", text)
		cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, scriptEnv...)
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", text, err, said)
		}
		want, _ := os.ReadFile(filepath.Join(dir, "out"))
		s := Start(specOf(copied("/srv/in", in), env(scriptEnv...), script("cd /srv\n"+text)))
		if got, err := fs.ReadFile(s.Config.Files.FS, "srv/out"); err != nil || string(got) != string(want) || len(want) == 0 {
			t.Errorf("%s\ngot  %q (%v)\nwant %q", text, got, err, want)
		}
	}
}

func TestSubstituteAgreesWithGettext(t *testing.T) {
	pieces := strings.Split("$|$|${|{|}|}|A|A|B|AB|a|_|1|:-|\\| |\n|é|#|\"", "|")
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range 50_000 {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	cmd := exec.CommandContext(t.Context(), nginxtest.Program(t, "envsubst"), "$A ${a} $_")
	cmd.Env, cmd.Stdin = []string{"A=$B", "a=", "_=x\ny", "B=unlisted"}, strings.NewReader(text.String())
	want, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	got := Substitute(text.String(), specOf(env(cmd.Env[:3]...)).Env)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("got %q, want %q", got[max(0, i-20):i+1], want[max(0, i-20):i+1])
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func FuzzStart(f *testing.F) {
	for _, text := range scripts {
		f.Add("cd /etc/nginx/conf.d\n"+strings.ReplaceAll(text, "out", "a.conf"), proxy)
	}
	f.Add("/docker-entrypoint.sh nginx -c /in/a -g 'daemon off;' -p x", mainFile)
	f.Add("[[ $U == a* && -n $1 ]] && rm -rf /etc/* ; mv /etc/nginx /tmp; ln -sf / /etc; tar x", site)
	f.Fuzz(func(t *testing.T, text, config string) {
		for _, parts := range [][]part{{script(text), template(config)}, {from("registry.example/web"), run(text), command("sh", "-c", text)}} {
			s := Start(specOf(append(parts, copied("/etc/nginx/conf.d/in", config), mount("/in", "a", config), env("A=one", "U", "secret S=hunter22"))...))
			if s != nil && s.Config == nil {
				t.Error("an nginx has no config")
			}
		}
	})
}

func TestAnyScriptGivesAConfig(t *testing.T) {
	programs := strings.Fields(`cp mv ln rm mkdir cat tee sed envsubst echo printf cd . sh exec eval set shift export unset test touch chmod
		tar env gosu nginx basename mktemp apk exit read /docker-entrypoint.sh`)
	operands := strings.Fields(`-r -s -i -c -p -f -g -- / /etc /etc/nginx /etc/nginx/conf.d /etc/nginx/nginx.conf /etc/nginx/conf.d/a.conf /in /in/a /in/*
		/var/run /docker-entrypoint.d . .. '' $U "$@" ${A:=b} $(cat) $((1/0)) ${A:5:-9} ~x s/a/b/ add nginx %s%5d A=1 >/etc/nginx/conf.d/a.conf >>/etc/nginx </in/a`)
	joints := []string{"; ", " && ", " || ", " | ", " & "}
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	for range 500 {
		var text strings.Builder
		for range 5 {
			text.WriteString(pick(programs))
			for range random.IntN(4) {
				text.WriteString(" " + pick(operands))
			}
			text.WriteString(pick(joints))
		}
		text.WriteString("true")
		image := pick([]string{"nginx", "bitnami/nginx", "alpine", "registry.example/web"})
		step := []part{script(text.String()), run(text.String()), initial(from(image), scratch("/etc/nginx", ""), command("sh", "-c", text.String()))}[random.IntN(3)]
		s := Start(specOf(from(image), step, mount("/in", "a", proxy), template(proxy), scratch("/etc/nginx/conf.d", pick([]string{"", "conf.d"})), env("U")))
		if s != nil && s.Config == nil {
			t.Errorf("%s: an nginx has no config", text.String())
		}
	}
}
