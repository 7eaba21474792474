package ingressnginx_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/ngxproof/ngxproof/internal/dialect/controllers"
	"github.com/ngxproof/ngxproof/internal/dialect/edge"
	"github.com/ngxproof/ngxproof/internal/dialect/edge/edgetest"
	"github.com/ngxproof/ngxproof/internal/dialect/ingressnginx"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestMain(m *testing.M) { edgetest.Main(m) }

func TestRecordedCases(t *testing.T) { holdRecorded(t, "../../../testdata/cases/ingress-nginx/*") }

func TestRecordedCorners(t *testing.T) { holdRecorded(t, "testdata/*") }

func holdRecorded(t *testing.T, pattern string) {
	edgetest.Recorded(t, pattern, func(t *testing.T, site *edge.Site, contract string) {
		proxies := controllers.Build(site, controllers.Options{}).Proxies
		if len(proxies) != 1 {
			t.Fatalf("found %d controllers", len(proxies))
		}
		edgetest.Holds(t, proxies[0], contract)
		t.Run("on nginx", func(t *testing.T) { edgetest.HoldsOnNginx(t, proxies[0], contract) })
	})
}

// A setup is a controller and the objects around it. Its flags and keys are the inside of a YAML map.
type setup struct {
	version, flags, config string
	webhook, unseen        bool
	objects                []string
}

const snippetsOn = `allow-snippet-annotations: "true", annotations-risk-level: Critical`

// ing writes an Ingress in the namespace shop. A path that starts with "=" is exact, and its Service is web or
// what follows ">". The annotations are names and values in turn, and the name "age" gives the day of its creation.
func ing(name, host, paths string, annotations ...string) string {
	var notes, entries []string
	stamp, tls := "", ""
	for pair := range slices.Chunk(annotations, 2) {
		switch pair[0] {
		case "age":
			stamp = fmt.Sprintf(`creationTimestamp: "2025-01-0%sT00:00:00Z", `, pair[1])
		case "tls":
			tls = fmt.Sprintf("tls: [{hosts: [%q], secretName: %s}], ", host, pair[1])
		default:
			notes = append(notes, fmt.Sprintf("nginx.ingress.kubernetes.io/%s: %q", pair[0], pair[1]))
		}
	}
	for field := range strings.FieldsSeq(paths) {
		path, service, _ := strings.Cut(field, ">")
		path, exact := strings.CutPrefix(path, "=")
		entries = append(entries, fmt.Sprintf("{path: %q, pathType: %s, backend: {service: {name: %s, port: {number: 80}}}}",
			path, map[bool]string{true: "Exact", false: "Prefix"}[exact], cmp.Or(service, "web")))
	}
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, namespace: shop, %sannotations: {%s}}, spec: {%srules: [{host: %q, http: {paths: [%s]}}]}}",
		name, stamp, strings.Join(notes, ", "), tls, host, strings.Join(entries, ", "))
}

// one is a setup with one Ingress, for all of shop.example.
func one(annotations ...string) setup {
	return setup{objects: []string{ing("web", "shop.example", "/", annotations...)}}
}

func many(objects ...string) setup { return setup{objects: objects} }

func (s setup) at(version string) setup  { s.version = version; return s }
func (s setup) keys(config string) setup { s.config = config; return s }
func (s setup) args(flags string) setup  { s.flags = flags; return s }
func (s setup) admitted() setup          { s.webhook = true; return s }
func (s setup) hidden() setup            { s.unseen = true; return s }

func (s setup) and(objects ...string) setup { s.objects = slices.Concat(s.objects, objects); return s }

func (s setup) manifests() string {
	owner := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: controller, namespace: edge}, flags: {%s}, data: {%s}}", s.flags, s.config)
	return strings.Join(append([]string{owner}, s.objects...), "\n---\n")
}

func (s setup) translate(t testing.TB) *edge.Proxy {
	return s.translateSite(edgetest.Site(t, s.manifests()))
}

func (s setup) translateSite(site *edge.Site) *edge.Proxy {
	c := &edge.Controller{
		Name: "ingress-nginx/nginx", Product: edge.IngressNginx, Version: semver.MustParse(cmp.Or(s.version, ingressnginx.Newest().String())),
		Flags: map[string]*kube.Node{}, Config: map[string]*kube.Node{}, ConfigOwner: site.Find("ConfigMap", "edge", "controller"), Webhook: s.webhook,
	}
	if c.ConfigOwner != nil {
		c.Pos = c.ConfigOwner.Pos
		for field, into := range map[string]map[string]*kube.Node{"flags": c.Flags, "data": c.Config} {
			for _, n := range c.ConfigOwner.Get(field).Fields() {
				into[n.Key] = n
			}
		}
	}
	if s.unseen {
		c.Unseen = []finding.Unknown{{Reason: "its ConfigMap"}}
	}
	return ingressnginx.Translate(site, c, site.Objects.OfKind("Ingress"), catalog.Version{})
}

func text(p *edge.Proxy) string { return string(syntax.Format(p.Config.Directives)) }

// servers gives the text of each server by its first name.
func servers(p *edge.Proxy) map[string]string {
	all := map[string]string{}
	for _, d := range p.HTTP() {
		if i := slices.IndexFunc(d.Block, func(d *syntax.Directive) bool { return d.Name == "server_name" }); i >= 0 {
			all[d.Block[i].Word(0)] = string(syntax.Format(d.Block))
		}
	}
	return all
}

// fleet is n Ingresses, four to a host, with the annotations that are most used.
func fleet(n int) (s setup) {
	kinds := [][]string{
		{"proxy-body-size", "8m"}, nil, {"rewrite-target", "/"}, {"whitelist-source-range", "10.0.0.0/8"}, {"enable-cors", "true"},
		{"limit-rps", "50"}, {"affinity", "cookie"}, {"tls", "tls"}, {"auth-url", "https://sso.example/check"},
	}
	for i := range n {
		s.objects = append(s.objects, ing(fmt.Sprint("app-", i), fmt.Sprintf("app-%d.example", i/4), fmt.Sprintf("/%s>app-%d", strings.Repeat("a", i%4), i), kinds[i%len(kinds)]...))
	}
	return s
}

func TestAnEditChangesOnlyItsOwnServer(t *testing.T) {
	before := servers(fleet(20).translate(t))
	after := servers(fleet(20).and(ing("new", "a.example", "/", "limit-rps", "1", "enable-cors", "true", "auth-url", "http://a.example/", "auth-signin", "http://a.example/in")).translate(t))
	if delete(after, "a.example"); len(before) != 6 || !maps.Equal(before, after) {
		t.Errorf("the other servers changed:\n%v\n%v", before, after)
	}
}

func TestOrderOfObjectsDoesNotMatter(t *testing.T) {
	s := fleet(20)
	want := text(s.translate(t))
	slices.Reverse(s.objects)
	if got := text(s.translate(t)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPlainLocationIsShort(t *testing.T) {
	const dozen = 12
	if body := one("tls", "tls").translate(t).Routes[0].Locations[0].Block; len(body) > dozen {
		t.Errorf("a plain location is\n%s", syntax.Format(body))
	}
}

func TestPasswordsStayOutOfTheConfig(t *testing.T) {
	p := one("auth-type", "basic", "auth-secret", "users", "auth-secret-type", "auth-map").and(secret("users", `ann: "{PLAIN}sample-password"`)).translate(t)
	if all := fmt.Sprint(text(p), p.Faults, p.Assumptions); strings.Contains(all, "sample-password") || !strings.Contains(all, "auth_basic_user_file") {
		t.Error(all)
	}
}

func secret(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: shop}, stringData: {%s}}", name, data)
}

func FuzzTranslate(f *testing.F) {
	for _, row := range faults {
		f.Add(row.setup.manifests(), row.setup.webhook, false)
	}
	for _, row := range behaviours {
		f.Add(row.setup.manifests(), row.setup.webhook, true)
	}
	f.Fuzz(func(t *testing.T, manifests string, webhook, old bool) {
		objects, _ := kube.Parse(source.FileText("manifests.yaml", []byte(manifests)))
		s, site := setup{webhook: webhook, version: map[bool]string{true: "1.9.6"}[old]}, &edge.Site{Objects: kube.NewSet(objects)}
		first, second := s.translateSite(site), s.translateSite(site)
		if text(first) != text(second) || fmt.Sprint(first.Faults) != fmt.Sprint(second.Faults) {
			t.Errorf("two runs differ:\n%s\n%s", text(first), text(second))
		}
	})
}

func BenchmarkTranslate(b *testing.B) {
	for _, n := range []int{1000, 16000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := fleet(n)
			site := edgetest.Site(b, s.manifests())
			b.ReportAllocs()
			for b.Loop() {
				s.translateSite(site)
			}
		})
	}
}

// Each odd value is given to all the names at once, and a release that does not validate lets it through.
func TestOddValuesAreReportedWithALine(t *testing.T) {
	annotations, keys := ingressnginx.Names()
	switches := []string{"auth-url", "http://a.example", "enable-cors", "true", "auth-tls-secret", "shop/ca", "proxy-ssl-secret", "shop/ca"}
	for _, odd := range []string{"", " ", "-1", "true", "/", "a/b/c", "$", "${", `"`, "a; }", "\n#", "http://["} {
		notes, config := slices.Clone(switches), []string{}
		for _, name := range annotations {
			// These would leave nothing to write.
			if !slices.Contains(switches, name) && name != "canary" && !strings.HasSuffix(name, "source-range") && name != "auth-type" &&
				!slices.Contains([]string{"custom-headers", "auth-proxy-set-headers", "auth-response-headers", "auth-cache-duration", "fastcgi-params-configmap", "global-rate-limit-window"}, name) {
				notes = append(notes, name, odd)
			}
		}
		for _, name := range keys {
			config = append(config, fmt.Sprintf("%s: %q", name, odd))
		}
		for _, s := range []setup{one(notes...).keys(snippetsOn).at("1.11.8"), one(notes...), one().keys(strings.Join(config, ", "))} {
			found := s.translate(t).Faults
			if len(found) == 0 || slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Line == 0 }) {
				t.Errorf("%q gives %+v", odd, found)
			}
		}
	}
}
