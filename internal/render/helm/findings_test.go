package helm

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

func defaults(text string) string { return "-- values.yaml --\n" + text + "\n" }
func prod(text string) string     { return "-- prod.yaml --\n" + text + "\n" }
func helpers(text string) string  { return "-- templates/_h.tpl --\n" + text + "\n" }
func manifest(text string) string {
	return "-- Chart.yaml --\napiVersion: v2\nname: shop\nversion: 1.0.0\n" + text + "\n"
}

// nginx gives a ConfigMap with a config whose lines start at 6.
func nginx(lines ...string) string {
	return configMap("a.conf: |\n    " + strings.Join(lines, "\n    "))
}

const webChart = "-- charts/web/Chart.yaml --\napiVersion: v2\nname: web\nversion: 1.0.0\n"

// A row is a chart with all its findings but the advice, and the advice of the test's rule.
type row struct{ name, chart, want, says string }

func checkRows(t *testing.T, rule string, rows []row) {
	for _, tt := range rows {
		t.Run(tt.name, func(t *testing.T) {
			files := tree(tt.chart)
			spec := specOf(files)
			spec.Guessed = true
			result := Render(t.Context(), source.NewRepo(files, "."), spec, job.Env{Offline: true})
			if got := summary(result.Findings, rule); got != tt.want {
				t.Errorf("got %q, want %q\n%+v", got, tt.want, result.Findings)
			}
			if tt.says != "" && !slices.ContainsFunc(result.Findings, func(f finding.Finding) bool { return strings.Contains(f.Message, tt.says) }) {
				t.Errorf("no message says %q: %+v", tt.says, result.Findings)
			}
			for _, f := range result.Findings {
				if strings.Contains(f.Message+f.Fix, "hunter2") {
					t.Errorf("a secret shows: %s", f.Message)
				}
			}
		})
	}
}

func TestUnreadValues(t *testing.T) {
	const given = "a: {first: 1, second: 2}"
	secondUnread := func(name string, lines ...string) row {
		return row{name: name, chart: prod("a:\n  first: 1\n  second: 2") + configMap(lines...), want: "warning unread-value prod.yaml:3"}
	}
	allRead := func(name string, lines ...string) row {
		return row{name: name, chart: prod(given) + configMap(lines...)}
	}
	checkRows(t, RuleUnread, []row{
		secondUnread("with", `{{ with .Values.a }}x: "{{ .first }}"{{ end }}`),
		secondUnread("a variable", `{{ $a := .Values.a | default dict }}x: "{{ $a.first }}"`),
		secondUnread("index", `x: "{{ index .Values "a" "first" }}"`),
		secondUnread("dig", `x: "{{ dig "first" 0 (.Values.a | deepCopy) }}"`),
		secondUnread("a test reads no children", `{{ if and .Values.a (hasKey .Values.a "first") }}x: z{{ end }}`),
		secondUnread("a branch that is not taken", `{{ if false }}x: "{{ .Values.a.first }}"{{ end }}`),
		secondUnread("include with a dict", `{{ define "h" }}{{ index .c.Values.a .k }}{{ end }}x: "{{ include "h" (dict "c" $ "k" "first") }}"`),
		secondUnread("include with a list", `{{ define "h" }}{{ (index . 0).Values.a.first }}{{ index . 1 }}{{ end }}x: "{{ include "h" (list $ 1) }}"`),
		secondUnread("a helper that nothing includes", `{{ define "h" }}{{ .Values.a.second }}{{ end }}x: "{{ .Values.a.first }}"`),
		allRead("toYaml of a parent", `x: {{ toYaml .Values.a | quote }}`),
		allRead("range", `{{ range $k, $v := .Values.a }}`, `{{ $k }}: z{{ end }}`),
		allRead("a computed key", `x: "{{ index .Values.a (lower "FIRST") }}"`),
		allRead("a computed helper", `{{ define "h.x" }}{{ toJson .Values.a | sha1sum }}{{ end }}x: "{{ include (printf "h.%s" (lower "X")) . }}"`),
		allRead("merge into another", `{{ $d := dict }}{{ $_ := merge $d .Values.a }}x: "{{ $d.first }}{{ $d.second }}"`),
		allRead("set", `{{ $d := dict }}{{ $_ := set $d "k" .Values.a }}x: {{ toJson $d | quote }}`),
		allRead("an assignment in a branch", `{{ $v := dict }}{{ if true }}{{ $v = .Values.a }}{{ end }}x: {{ toJson $v | quote }}`),
		allRead("tpl of a constant", `x: {{ tpl "{{ toJson .Values.a }}" . | quote }}`),
		allRead("a recursive helper", `{{ define "h" }}{{ if kindIs "map" . }}{{ range . }}{{ include "h" . }}{{ end }}{{ end }}{{ end }}x: "{{ include "h" .Values.a }}"`),
		{name: "tpl of a value", chart: prod("b: 1\nt: '{{ .Values.b }}'") + configMap(`x: "{{ tpl .Values.t . }}"`), want: "warning tpl-on-values templates/c.yaml:5"},
		{name: "tpl of a file", chart: prod("b: 1") + "-- f --\n{{ .Values.b }}\n" + configMap(`x: {{ tpl (.Files.Get "f") . | quote }}`)},
		{name: "an anchor", chart: prod("base: &b 1\nb: *b") + configMap(`x: "{{ .Values.b }}"`)},
		{name: "a default", chart: defaults("old: 1") + configMap("x: z"), want: "info unread-value values.yaml:1"},
		{
			name: "a slip in an item of a list", chart: prod("hosts:\n- name: a\n  pathh: /") + configMap(`{{ range .Values.hosts }}{{ .name }}: "{{ .path | default "/" }}"{{ end }}`),
			want: "error unread-value prod.yaml:3", says: "hosts[0].path",
		},
		{
			name: "a key one level too high", chart: defaults("admin: {allow: []}") + prod("allow: [a]") + configMap(`x: {{ toJson .Values.admin.allow | quote }}`),
			want: "error unread-value prod.yaml:1", says: "admin.allow",
		},
		{name: "a key with dots", chart: defaults("image: {tag: a}") + prod("image.tag: b") + configMap(`x: {{ .Values.image.tag }}`), want: "error unread-value prod.yaml:1"},
		{name: "opposites are no slips", chart: defaults("maxReplicas: 1") + prod("minReplicas: 1") + configMap(`x: "{{ .Values.maxReplicas }}"`), want: "warning unread-value prod.yaml:1"},
		{
			name: "a slip is only likely where all values are read", chart: defaults("replicas: 1") + prod("other: 1\nreplica: 2") + configMap(`x: "{{ .Values.replicas }}{{ toJson .Values | sha1sum }}"`),
			want: "warning unread-value prod.yaml:2",
		},
		{
			name: "the slip is the template's", chart: defaults("allowedCidrs: []") + configMap(`{{ if .Values.allowedCIDRs }}x: z{{ end }}`),
			want: "error undefined-value templates/c.yaml:5, info unread-value values.yaml:1",
		},
		{
			name: "subcharts, globals, conditions and tags",
			chart: manifest("dependencies: [{name: web, version: 1.0.0, alias: front, condition: front.enabled, tags: [ui]}, {name: db, version: 1.0.0, condition: useDB}]") + webChart +
				"-- charts/web/templates/NOTES.txt --\n{{ .Values.global.domain }} {{ .Values.replicas }}\n" +
				prod("useDB: false\ndb: {any: 1}\ntags: {ui: true}\nglobal: {domain: a}\nfront:\n  enabled: true\n  replica: 1"),
			want: "error unread-value prod.yaml:7", says: "front.replicas",
		},
	})
}

func TestASlipInSetIsAnError(t *testing.T) {
	result := mustRender(t, tree(configMap(`x: "{{ .Values.replicas | default 1 }}"`)), "replicsa=2")
	if got := summary(result.Findings); got != "error unread-value Chart.yaml:1" || !strings.Contains(result.Findings[0].Message, "--set replicsa") {
		t.Errorf("got %+v", result.Findings)
	}
}

func TestMangledValues(t *testing.T) {
	const mangled = "error mangled-value prod.yaml:1"
	checkRows(t, RuleMangled, []row{
		{name: "a tag loses its zero", chart: prod("tag: 1.30") + configMap(`image: "nginx:{{ .Values.tag }}"`), want: mangled, says: "1.30"},
		{
			name: "through a helper and a variable", want: mangled,
			chart: prod("tag: 1.20") + helpers(`{{ define "i" }}{{ $t := .tag | toString }}{{ printf "nginx:%s" $t }}{{ end }}`) + configMap(`image: {{ include "i" .Values | quote }}`),
		},
		{name: "a commit read as an exponent", chart: prod("tag: 12345e6") + configMap(`x: "{{ .Values.tag }}"`), want: mangled},
		{name: "a large number", chart: prod("size: 52428800") + nginx(`client_max_body_size {{ .Values.size }};`), want: mangled, says: "5.24288e+07"},
		{name: "in a range", chart: prod("m: {a: 1, gzip: on, etag: true}") + nginx(`{{- range $k, $v := .Values.m }}`, `{{ $k }} {{ $v }};`, `{{- end }}`), want: mangled, says: "m.gzip"},
		{name: "octal", chart: prod("mode: 0755") + configMap(`run: chmod {{ .Values.mode }} /x`), want: mangled, says: "493"},
		{name: "Norway", chart: prod("country: NO") + configMap(`x: {{ .Values.country | quote }}`), want: "warning mangled-value prod.yaml:1"},
		{name: "appVersion", chart: manifest("appVersion: 1.30") + configMap(`image: "nginx:{{ .Chart.AppVersion }}"`), want: "error mangled-value Chart.yaml:4"},
		{name: "a unit under int", chart: prod("size: 50m") + nginx(`client_max_body_size {{ .Values.size | int64 }};`), want: mangled, says: "50m"},
		{name: "quoted", chart: prod(`tag: "1.30"`) + configMap(`image: "nginx:{{ .Values.tag }}"`)},
		{name: "cast", chart: prod("size: 52428800") + nginx(`client_max_body_size {{ .Values.size | int64 }};`)},
		{name: "a number that stays one", chart: prod("mode: 0755\nsize: 1000000") + configMap(`mode: {{ .Values.mode }}`, `size: {{ .Values.size }}`)},
		{name: "a number beside text", chart: prod("size: 1000000") + configMap(`x: {name: a, size: {{ .Values.size }}}`)},
		{name: "a fraction", chart: prod("ratio: 0.50") + configMap(`x: "{{ .Values.ratio }}"`)},
		{name: "only tested", chart: prod("gzip: on") + nginx(`gzip {{ if .Values.gzip }}on{{ else }}off{{ end }};`)},
	})
}

func TestWhiteSpace(t *testing.T) {
	checkRows(t, RuleJoined, []row{
		{name: "a directive joins a comment", chart: nginx("# closed", "{{- if true -}}", "deny all;", "{{- end }}"), want: "error joined-lines templates/c.yaml:7", says: "deny all;"},
		{name: "an include joins a trailing comment", chart: helpers(`{{ define "h" }}deny all;{{ end }}`) + nginx("allow ::1; # us", `{{- include "h" . }}`), want: "error joined-lines templates/c.yaml:7"},
		{name: "a comment of the template joins them", chart: nginx("# closed", "{{- /* why */ -}}", "auth_basic shop;"), want: "error joined-lines templates/c.yaml:7"},
		{name: "two items", chart: configMap("x:", "{{- range list 1 2 }}{{ end }}", "- a", "{{- if true -}}", "- b", "{{- end }}"), want: "error joined-lines templates/c.yaml:8"},
		{name: "two keys", chart: configMap("password: hunter2", "{{- if true -}}", "b: c", "{{- end }}"), want: "error invalid-yaml templates/c.yaml:6", says: "trim marker"},
		{name: "two directives do no harm", chart: nginx("gzip on;", "{{- if true -}}", "etag on;", "{{- end }}")},
		{name: "a # in a string is no comment", chart: nginx(`return 200 "a #b";`, "{{- if true -}}", "etag on;", "{{- end }}")},
		{name: "nor is a colour", chart: nginx("color: #fff;", "{{- if true -}}", "margin: 0;", "{{- end }}")},
		{name: "a value over several lines", chart: configMap("x: a", "{{- if true -}}", "-b", "{{- end }}")},
		{name: "keys fall beside their parent", chart: prod("m: {a: b}") + configMap("x:", "  {{- toYaml .Values.m | nindent 2 }}"), want: "error wrong-indent templates/c.yaml:6"},
		{name: "also under with", chart: prod("m: {a: b}") + configMap("x:", "{{- with .Values.m }}", "{{- toYaml . | nindent 2 }}", "{{- end }}"), want: "error wrong-indent templates/c.yaml:7"},
		{name: "a list may be level with its key", chart: prod("m: [a]") + configMap("x:", "{{- toYaml .Values.m | nindent 2 }}")},
		{name: "config falls out of its block", chart: prod("s: |\n  gzip on;\n  etag on;") + nginx("server {", "{{- .Values.s | nindent 2 }}", "}"), want: "error invalid-yaml templates/c.yaml:7"},
		{name: "indent without nindent", chart: prod("m: {a: b, c: d}") + configMap("x:", "  {{ toYaml .Values.m | indent 4 }}"), want: "error invalid-yaml templates/c.yaml:6"},
	})
}

func TestPrintedValues(t *testing.T) {
	checkRows(t, RuleSnippet, []row{
		{name: "default swallows false", chart: prod("gzip: false") + nginx(`gzip {{ .Values.gzip | default "on" }};`), want: "error swallowed-value templates/c.yaml:6", says: "prod.yaml:1"},
		{name: "default swallows 0", chart: prod("replicas: 0") + configMap(`x: "{{ default 2 .Values.replicas }}"`), want: "error swallowed-value templates/c.yaml:5"},
		{name: "a default that means the same", chart: prod("gzip: false") + nginx(`gzip {{ .Values.gzip | default "off" }};`)},
		{name: "a quoted false", chart: prod(`debug: "false"`) + configMap(`{{ if .Values.debug }}x: z{{ end }}`), want: "error quoted-false prod.yaml:1"},
		{name: "a quoted false that is compared", chart: prod(`debug: "false"`) + configMap(`{{ if eq .Values.debug "true" }}x: z{{ end }}`)},
		{name: "a quoted false that is printed", chart: prod(`debug: "false"`) + configMap(`{{ if .Values.debug }}x: {{ .Values.debug | quote }}{{ end }}`)},
		{name: "a value that nobody sets", chart: nginx(`proxy_pass http://{{ .Values.backend }};`), want: "warning undefined-value templates/c.yaml:6"},
		{name: "an optional field", chart: configMap(`x: {{ .Values.optional }}`)},
		{name: "a list in Go's notation", chart: prod("hosts: [a]") + nginx(`server_name {{ .Values.hosts }};`), want: "error misprinted-value templates/c.yaml:6"},
		{name: "a map in Go's notation", chart: prod("m: {a: hunter2}") + configMap(`x: {{ .Values.m }}`), want: "error misprinted-value templates/c.yaml:5"},
		{name: "a wrong verb", chart: prod("port: 80") + configMap(`x: {{ printf "a:%d" .Values.port | quote }}`), want: "error misprinted-value templates/c.yaml:5", says: "%!d(float64"},
		{name: "a missing file", chart: "-- .helmignore --\n*.conf\n-- a.conf --\nx\n" + nginx(`{{ .Files.Get "a.conf" | indent 4 }}`), want: "error missing-chart-file templates/c.yaml:6"},
		{name: "an empty file", chart: "-- a.conf --\n" + nginx(`{{ .Files.Get "a.conf" | indent 4 }}`)},
		{name: "a snippet", chart: prod("s: |\n  gzip on;\n  etag on;") + nginx(`{{- .Values.s | nindent 4 }}`), want: "warning raw-snippet-value prod.yaml:1"},
		{name: "a snippet of the chart's own", chart: defaults("s: |\n  gzip on;") + nginx(`{{- .Values.s | nindent 4 }}`), want: "info raw-snippet-value values.yaml:1"},
		{name: "a default inside ternary", chart: prod("z: false") + nginx(`gzip {{ ternary "on" "off" (.Values.z | default true) }};`), want: "error swallowed-value templates/c.yaml:6"},
		{name: "an unsorted map", chart: prod("m: {a: 1, b: 2}") + configMap(`x: {{ keys .Values.m | join "," }}`), want: "warning unstable-render templates/c.yaml:5"},
		{name: "a draw that is not used", chart: prod("p: a") + configMap(`x: {{ .Values.p | default (randAlpha 5) }}`)},
		{name: "a key given twice", chart: prod("p: a\np: b") + configMap(`x: {{ .Values.p }}`), want: "error duplicate-key prod.yaml:2"},
	})
}

func TestFailures(t *testing.T) {
	const schema = "-- values.schema.json --\n"
	used := configMap(`x: "{{ toJson .Values | sha1sum }}"`)
	checkRows(t, RuleRequired, []row{
		{name: "a template that does not parse", chart: configMap("a: b", "x: {{ nosuch }}"), want: "error render-failed templates/c.yaml:6", says: "nosuch"},
		{name: "a failure in a helper", chart: defaults("{}") + helpers("{{ define \"h\" }}\n{{ .Values.a.b }}{{ end }}") + configMap(`x: {{ include "h" . }}`), want: "error render-failed templates/_h.tpl:2", says: "nil pointer"},
		{name: "a failure under tpl", chart: prod("t: |\n  hunter2\n  {{ .Values.a.b }}") + configMap(`x: {{ tpl .Values.t . }}`), want: "error render-failed prod.yaml:3, warning tpl-on-values templates/c.yaml:5"},
		{name: "a subchart lacks its parent's globals", chart: configMap(`x: {{ .Values.global.a }}`), want: "warning render-failed templates/c.yaml:5"},
		{name: "text for a list", chart: defaults("hosts: []") + prod("hosts: a") + configMap(`{{ range .Values.hosts }}{{ end }}`), want: "error render-failed prod.yaml:1"},
		{name: "a required value", chart: configMap(`x: {{ required "give a host" .Values.host }}`), want: "warning required-value templates/c.yaml:5", says: "give a host"},
		{name: "a refusal hides the secret", chart: prod("password: hunter2") + configMap(`{{ fail (printf "%s is weak" .Values.password) }}`), want: "warning required-value templates/c.yaml:5"},
		{name: "output that is not YAML", chart: configMap("a: b", "x: a: b"), want: "error invalid-yaml templates/c.yaml:6"},
		{name: "values that are not YAML", chart: prod("a: 1\n\tb: 2") + used, want: "error invalid-yaml prod.yaml:2"},
		{name: "values that are not a map", chart: prod("- a") + used, want: "error render-failed prod.yaml:1"},
		{name: "a bad version", chart: "-- Chart.yaml --\napiVersion: v2\nname: shop\nversion: one\n", want: "error render-failed Chart.yaml:3"},
		{name: "a subchart's values that are not a map", chart: manifest("dependencies: [{name: web, version: 1.0.0}]") + webChart + prod("web: hunter2"), want: "error render-failed prod.yaml:1"},
		{name: "a library is nobody's fault", chart: manifest("type: library")},
		{name: "a value of the wrong type", chart: schema + `{"properties": {"size": {"type": "integer"}}}` + "\n" + prod("a: 1\nsize: big") + used, want: "error values-schema prod.yaml:2"},
		{name: "a key that the schema forbids", chart: schema + `{"additionalProperties": false}` + "\n" + prod("a: 1") + used, want: "error values-schema prod.yaml:1"},
		{name: "a secret that fails a pattern", chart: schema + `{"properties": {"token": {"pattern": "^x"}}}` + "\n" + prod("token: hunter2") + used, want: "error values-schema prod.yaml:1"},
		{name: "one under a short key", chart: schema + `{"properties": {"pw": {"pattern": "^x"}}}` + "\n" + prod("pw: hunter2") + used, want: "error values-schema prod.yaml:1"},
		{name: "a value that the defaults lack", chart: schema + `{"required": ["host"]}` + "\n" + used, want: "warning values-schema values.schema.json:1"},
		{name: "a schema that is not JSON", chart: schema + "{\n\"a\": 1,\n}\n" + used, want: "error values-schema values.schema.json:3"},
		{name: "a schema elsewhere is not read", chart: schema + `{"$ref": "file:///other.json"}` + "\n" + used},
	})
}

func TestARefusalIsAnErrorForValuesThatWereAskedFor(t *testing.T) {
	result := render(t, tree(configMap(`x: {{ required "give a host" .Values.host }}`)))
	if got := summary(result.Findings); got != "error required-value templates/c.yaml:5" || result.Failed == nil {
		t.Errorf("got %q", got)
	}
}

func TestChartFiles(t *testing.T) {
	const remote = "dependencies:\n- name: web\n  version: %s\n  repository: https://charts.example"
	depends := func(version string) string { return manifest(strings.Replace(remote, "%s", version, 1)) }
	lock := "-- Chart.lock --\ndependencies: [{name: web, version: 1.0.0, repository: 'https://charts.example'}]\n"
	checkRows(t, RuleLint, []row{
		{name: "a misspelt key", chart: manifest("dependency: []"), want: "warning chart-lint Chart.yaml:4"},
		{name: "a backup among the templates", chart: "-- templates/c.yaml.orig --\n", want: "warning chart-lint templates/c.yaml.orig:1"},
		{name: "a helper defined twice", chart: helpers(`{{ define "h" }}a{{ end }}`) + configMap(`{{ define "h" }}b{{ end }}`), want: "warning chart-lint templates/c.yaml:5"},
		{name: "an undeclared subchart", chart: webChart, want: "warning chart-lint Chart.yaml:1"},
		{name: "a range with a vendored chart and no lock", chart: depends("^1.0.0") + webChart, want: "warning unpinned-dependency Chart.yaml:6"},
		{name: "a range with no lock", chart: depends("^1.0.0"), want: "warning unpinned-dependency Chart.yaml:6"},
		{name: "an exact version", chart: depends("1.0.0")},
		{name: "a lock left behind", chart: depends("2.0.0") + lock, want: "error stale-dependency Chart.yaml:6"},
		{name: "a lock with another digest", chart: depends("1.x") + lock, want: "warning stale-dependency Chart.yaml:4"},
		{name: "charts/ left behind", chart: depends("2.0.0") + webChart, want: "error stale-dependency Chart.yaml:6"},
		{name: "another's chart is not judged", chart: depends("1.0.0") + webChart + "odd: 1\n-- charts/web/templates/NOTES.txt --\n{{ lookup \"\" \"\" \"\" \"\" }}\n"},
		{name: "a chart that depends on itself", chart: manifest("dependencies: [{name: shop, version: 1.0.0, repository: 'file://.'}]"), want: "error render-failed Chart.yaml:4"},
	})
}

func TestDormantConfig(t *testing.T) {
	const config = "server {\n      listen 80;\n      server_name a;\n    }"
	files := tree(configMap("{{- if .Values.a }}", "a.conf: |\n    "+config, `b.conf: {{ .Files.Get "b.conf" | quote }}`, "{{- end }}") +
		"-- b.conf --\n" + config + "\n-- style.js --\nif (a) {\nreturn 1;\nbreak;\n}\n")
	var places []string
	for _, u := range mustRender(t, files).Dormant {
		places = append(places, u.Pos.String())
	}
	if want := []string{"b.conf:1", "templates/c.yaml:7"}; !slices.Equal(places, want) {
		t.Errorf("got %q, want %q", places, want)
	}
	if dormant := mustRender(t, files, "a=true").Dormant; dormant != nil {
		t.Errorf("rendered config is dormant: %v", dormant)
	}
}

func TestValuesFiles(t *testing.T) {
	files := tree(defaults("replicas: 1"))
	want := []string{"ci/a.yaml", "env/prod/eu.yaml", "prod-values.yml", "staging.yaml", "tests/values/b.yaml", "values-prod.yaml", "values.dev.yaml"}
	for _, name := range slices.Concat(want, []string{"templates/values-a.yaml", "charts/web/values.yaml", "files/app.yaml", "examples/x/values.yaml", "examples/x/Chart.yaml"}) {
		files[name] = files[valuesFile]
	}
	maps.Copy(files, tree(`
-- values-broken.yaml --
a: [
-- values-templated.yaml --
{{ if x }}: [
-- ci/pod.yaml --
{apiVersion: v1, kind: Pod}
-- tests/a_test.yaml --
{replicas: 1, tests: [{asserts: []}]}
-- values-secret.yaml --
{replicas: ENC, sops: {mac: x}}
-- values.schema.yaml --
type: object
-- ct.yaml --
remote: origin
`))
	for name, data := range map[string]string{
		"env/latin.yaml":    "replicas: '{{ 2 }}' # caf\xe9\n",
		"values-tpl.yaml":   "a: '{{ .Release.Name }}'\nb:\n\tc: 1\n",
		"values-web.yaml":   "replicas:\u00a02\n",
		"values-large.yaml": "replicas: 2\n" + strings.Repeat("#", maxValuesSize),
	} {
		files[name], want = &fstest.MapFile{Data: []byte(data)}, append(want, name)
	}
	want = slices.Sorted(slices.Values(append(want, "values-broken.yaml")))
	if got := ValuesFiles(source.NewRepo(files, "."), "."); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
