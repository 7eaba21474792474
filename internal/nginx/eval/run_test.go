package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func load(text string) (*syntax.Config, []finding.Finding) {
	return syntax.Load(fstest.MapFS{"site.conf": {Data: []byte(text)}}, "site.conf")
}

// runOn takes a request through a fragment. Its URL is http://shop.example/ unless it has one.
func runOn(t *testing.T, text string, version catalog.Version, req traffic.Request) *Result {
	t.Helper()
	cfg, findings := load(text)
	if finding.HasError(findings) {
		t.Fatal(findings)
	}
	req.URL = cmp.Or(req.URL, "http://shop.example/")
	result, err := Run(model.Build(cfg, version), req)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func withHeader(name, value string) traffic.Request {
	return traffic.Request{Headers: map[string]string{name: value}}
}

func TestWhatChangedBetweenReleases(t *testing.T) {
	status := func(o traffic.Outcome) string { return fmt.Sprint(o.Status) }
	body := func(o traffic.Outcome) string { return o.Body }
	const proxy = "location / { proxy_pass http://api/; }"
	for _, tt := range []struct {
		name, server  string
		request       traffic.Request
		field         func(traffic.Outcome) string
		since         catalog.Version
		before, after string
	}{
		{"more of a path is escaped for a backend", proxy, traffic.Request{URL: "http://shop.example/%7Ba%7D"},
			func(o traffic.Outcome) string { return o.UpstreamURI }, catalog.V(1, 21, 1), "/{a}", "/%7Ba%7D"},
		{"a variable holds all the headers of its name", "underscores_in_headers on; return 200 $http_x_a;",
			traffic.Request{Headers: map[string]string{"X-A": "1", "X_A": "2"}},
			body, catalog.V(1, 23, 0), "1", "1, 2"},
		{"CONNECT with a path is malformed", "return 204;", traffic.Request{Method: "CONNECT"}, status, catalog.V(1, 29, 3), "405", "400"},
		{"a port must be a number", "return 204;", withHeader("Host", "shop.example:abc"), status, catalog.V(1, 29, 4), "204", "400"},
		{"and below 65536", "return 204;", withHeader("Host", "shop.example:99999"), status, catalog.V(1, 29, 4), "204", "400"},
		{"a host holds no at sign", "return 204;", withHeader("Host", "a@shop.example"), status, catalog.V(1, 29, 4), "204", "400"},
		{"a comma no longer separates cookies", "return 200 [$cookie_b];", withHeader("Cookie", "a=1, b=2"), body, catalog.V(1, 29, 6), "[2]", "[]"},
		{"a backend is no longer told to close", proxy, traffic.Request{},
			func(o traffic.Outcome) string { return o.UpstreamHeaders.Get("Connection") }, catalog.V(1, 29, 7), "close", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			previous := catalog.V(1, tt.since.Minor, tt.since.Patch-1)
			if tt.since.Patch == 0 {
				previous = catalog.V(1, tt.since.Minor-1, 1)
			}
			for version, want := range map[catalog.Version]string{catalog.Oldest: tt.before, previous: tt.before, tt.since: tt.after, catalog.Newest: tt.after} {
				result := runOn(t, "server { "+tt.server+" }", version, tt.request)
				if got := tt.field(result.Outcome); got != want || len(result.Unknown) > 0 {
					t.Errorf("nginx %s: got %q with unknown %v, want %q", version, got, result.Unknown, want)
				}
			}
		})
	}
}

func TestWhatCannotBeDecidedIsUnknownWithItsLine(t *testing.T) {
	const subject = "/x/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"
	for _, tt := range []struct{ name, directive, reason string }{
		{"Lua", "access_by_lua_block { ngx.exit(403) }", "access_by_lua_block"},
		{"a third-party directive", "acme_filter on;", "acme_filter"},
		{"a missing include", "include gone.conf;", "gone.conf"},
		{"a placeholder", "proxy_pass http://${BACKEND};", "BACKEND"},
		{"a variable that nothing defines", "return 200 $nowhere;", "nowhere"},
		{"a test of the clock", "if ($time_iso8601 ~ ^2030) { return 503; }", "time_iso8601"},
		{"a regex that backtracks without end", `if ($uri ~ ^/x/(a+)+\1$) { return 403; }`, "regex"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			text := "server {\n location /x/ {\n" + tt.directive + "\n}\n location / { return 204; }\n}"
			unknown := runOn(t, text, catalog.Newest, traffic.Request{URL: "http://shop.example" + subject}).Unknown
			if len(unknown) != 1 || unknown[0].Line != 3 || !strings.Contains(unknown[0].Reason, tt.reason) {
				t.Errorf("got %+v, want one entry about %s at line 3", unknown, tt.reason)
			}
			if elsewhere := runOn(t, text, catalog.Newest, traffic.Request{}); len(elsewhere.Unknown) > 0 || elsewhere.Outcome.Status != 204 {
				t.Errorf("a request to another location gets %d with unknown %+v", elsewhere.Outcome.Status, elsewhere.Unknown)
			}
		})
	}
}

func TestAValueFromChanceIsVaryingAndNotUnknown(t *testing.T) {
	result := runOn(t, "server { add_header X-Id id-$request_id; return 204; }", catalog.Newest, traffic.Request{})
	if got := result.Outcome.Varying["responseHeaders.X-Id"]; got != "id-${request_id}" || len(result.Unknown) > 0 {
		t.Errorf("got %q with unknown %v", got, result.Unknown)
	}
}

func TestALoopEndsInA500AsInNginx(t *testing.T) {
	for name, location := range map[string]string{
		"of rewrites":    "rewrite ^ /again last;",
		"of try_files":   "try_files /none /again;",
		"of error pages": "recursive_error_pages on; error_page 404 /again; return 404;",
	} {
		t.Run(name, func(t *testing.T) {
			result := runOn(t, "server { location / { "+location+" } }", catalog.Newest, traffic.Request{})
			if result.Outcome.Status != 500 || len(result.Unknown) > 0 {
				t.Errorf("got %d with unknown %v", result.Outcome.Status, result.Unknown)
			}
		})
	}
}

func TestRunawayGrowthIsUnknown(t *testing.T) {
	const doublings = 60
	var maps strings.Builder
	for i := range doublings {
		fmt.Fprintf(&maps, "map $m%d$m%[1]d $m%d { volatile; default a; }\n", i+1, i)
	}
	for name, text := range map[string]string{
		"text that doubles":               "server { set $a a;" + strings.Repeat("set $a $a$a;", doublings) + "return 200 $a; }",
		"a varying value that doubles":    "server { set $a $request_id;" + strings.Repeat("set $a $a$a;", doublings) + "return 200 $a; }",
		"maps that read each other twice": maps.String() + fmt.Sprintf("server { set $m%d a; return 200 $m0; }", doublings),
	} {
		t.Run(name, func(t *testing.T) {
			result := runOn(t, text, catalog.Newest, traffic.Request{})
			if len(result.Unknown) == 0 || result.Unknown[0].Line == 0 || len(result.Outcome.Body) > maxText {
				t.Errorf("got a body of %d bytes with unknown %v", len(result.Outcome.Body), result.Unknown)
			}
		})
	}
}

func TestStepsFollowThePhasesAndNotTheText(t *testing.T) {
	const text = `server {
		add_header X-A a;
		location /new/ {
			proxy_pass http://api;
		}
		rewrite ^/old/(.*) /new/$1;
	}`
	var lines []int
	for _, step := range runOn(t, text, catalog.Newest, traffic.Request{URL: "http://shop.example/old/a"}).Steps {
		lines = append(lines, step.Line)
	}
	if want := []int{1, 6, 3, 4, 2}; !slices.Equal(slices.Compact(slices.Clone(lines)), want) {
		t.Errorf("got steps at lines %v, want %v", lines, want)
	}
}

func TestUpstreamStatusShowsAPassThatReachedNoBackend(t *testing.T) {
	const unresolved, reached = "proxy_pass http://nowhere.internal$uri;", "proxy_pass http://api; proxy_intercept_errors on;"
	for _, tt := range []struct{ first, second, want string }{
		{reached, reached, "[502 : 200]"},
		{reached, unresolved, "[502 : ]"},
		{unresolved, reached, "[-, 200]"},
		{unresolved, unresolved, "[-]"},
	} {
		config := "server { add_header X-Up [$upstream_status] always; location / { error_page 502 = @next; " +
			tt.first + " } location @next { " + tt.second + " } }"
		var req traffic.Request
		if tt.first == reached {
			req.Given.BackendStatus = 502
		}
		if got := runOn(t, config, catalog.Newest, req).Outcome.ResponseHeaders.Get("X-Up"); got != tt.want {
			t.Errorf("%s: got %q, want %q", config, got, tt.want)
		}
	}
}

func TestA404NamesTheMissingFileAfterAnErrorPageFails(t *testing.T) {
	const config = "server { root /srv; error_page 404 @next; location @next { return 404; } }"
	if o := runOn(t, config, catalog.Newest, traffic.Request{URL: "http://shop.example/a.txt"}).Outcome; o.Status != 404 || o.File != "/srv/a.txt" {
		t.Errorf("got %d for the file %q", o.Status, o.File)
	}
}
