package contract

import (
	"testing"
	"testing/fstest"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/nginx/catalog"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/model"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func TestOnlyWhatIsDecidedCanPass(t *testing.T) {
	predicted := traffic.Outcome{
		Status: 200, Backend: "api", File: "/srv/a",
		UpstreamParams:  map[string]string{"QUERY_STRING": ""},
		ResponseHeaders: traffic.Headers{"X-A": "1"},
		Settings:        map[string]string{"proxy_read_timeout": "60s", "gzip": "on", "gzip_vary": "on", "upstream": "a:80"},
		Varying:         map[string]string{"upstreamHeaders.X-Id": "${request_id}", "redirect": "/${msec}"},
	}
	seen := traffic.Outcome{
		Status: 200, Backend: "api",
		UpstreamHeaders: traffic.Headers{"X-Id": "7"},
		ResponseHeaders: traffic.Headers{"X-A": "1", "Accept-Ranges": "bytes"},
	}
	tests := []struct {
		name               string
		expect             Expectation
		onModel, withNginx Verdict
	}{
		{"an equal value passes", Expectation{"backend", new("api")}, Pass, Pass},
		{"null fails on what is present", Expectation{"backend", nil}, Fail, Fail},
		{"null passes on a header that is absent", Expectation{"responseHeaders.X-B", nil}, Pass, Pass},
		{"an empty header is an absent one", Expectation{"responseHeaders.X-B", new("")}, Pass, Pass},
		{"an empty parameter is not an absent one", Expectation{"upstreamParams.QUERY_STRING", nil}, Fail, Pass},
		{"null on a whole map asks for no entry", Expectation{"responseHeaders", nil}, Fail, Fail},
		{"a header that varies is never absent", Expectation{"upstreamHeaders.X-Id", nil}, Unknown, Fail},
		{"a map that holds what varies is not empty", Expectation{"upstreamHeaders", nil}, Unknown, Fail},
		{"Location varies with the redirect", Expectation{"responseHeaders.Location", nil}, Unknown, Pass},
		{"nginx may show a header that is not modelled", Expectation{"responseHeaders.Accept-Ranges", new("bytes")}, Unknown, Pass},
		{"only nginx knows what gzip adds to Vary", Expectation{"responseHeaders.Vary", nil}, Unknown, Pass},
		{"a header that neither reports is not absent", Expectation{"responseHeaders.Content-Length", nil}, Unknown, Unknown},
		{"the file comes from the model", Expectation{"file", new("/srv/a")}, Pass, Pass},
		{"a setting may be in other units", Expectation{"settings.proxy_read_timeout", new("1m")}, Pass, Pass},
		{"a setting with another value fails", Expectation{"settings.proxy_read_timeout", new("61")}, Fail, Fail},
		{"an absent setting has its default", Expectation{"settings.proxy_buffering", new("ON")}, Pass, Pass},
		{"an absent setting has no other value", Expectation{"settings.proxy_buffering", new("off")}, Fail, Fail},
		{"a setting at its default is absent", Expectation{"settings.proxy_read_timeout", nil}, Pass, Pass},
		{"a setting off its default is present", Expectation{"settings.gzip", nil}, Fail, Fail},
		{"the members of an upstream are text", Expectation{"settings.upstream", new("a:80")}, Pass, Pass},
		{"a misspelt setting is not absent", Expectation{"settings.proxy_read_timout", nil}, Unknown, Unknown},
		{"what a probe shows is no setting", Expectation{"settings.client_max_body_size", new("1m")}, Unknown, Unknown},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			o := observation{Outcome: predicted, version: catalog.Newest}
			if got := verdict(o, tt.expect); got != tt.onModel {
				t.Errorf("on the model: %s, want %s", got, tt.onModel)
			}
			o.confirm(seen)
			if got := verdict(o, tt.expect); got != tt.withNginx {
				t.Errorf("with nginx: %s, want %s", got, tt.withNginx)
			}
		})
	}
}

func TestADoubtHidesAllThatNginxDidNotShow(t *testing.T) {
	o := observation{Outcome: traffic.Outcome{Status: 200}, version: catalog.Newest, doubts: []finding.Unknown{{Reason: "a regex explodes"}}}
	if got := verdict(o); got != Unknown {
		t.Errorf("a case that expects nothing is %s on the model", got)
	}
	o.confirm(traffic.Outcome{Status: 500})
	if got := verdict(o, Expectation{"status", new("500")}); got != Pass {
		t.Errorf("the status that nginx gave is %s", got)
	}
	if got := verdict(o, Expectation{"settings.gzip", new("off")}); got != Unknown {
		t.Errorf("a setting, which only the model gives, is %s", got)
	}
}

func TestOmissionsTouchOnlyTheRequestsThatMeetThem(t *testing.T) {
	const text = "server {\n location /a { return 201; }\n location /b {\n add_header X-B 1; return 200; }\n location /lua { content_by_lua_block {} } }"
	cfg, _ := syntax.Load(fstest.MapFS{"shop.conf": {Data: []byte(text)}}, "shop.conf")
	m := model.Build(cfg, catalog.Newest)
	omissions := NewOmissions(m, []finding.Unknown{{Pos: source.Pos{File: "shop.conf", Line: 4, Column: 2}}})
	for path, want := range map[string]bool{"/a": false, "/b": true, "/lua": true} {
		req := traffic.Request{URL: "http://shop.example" + path}
		predicted, err := eval.Run(m, req)
		if err != nil {
			t.Fatal(err)
		}
		if why := omissions.Touch(req, predicted); (why != nil) != want {
			t.Errorf("%s: got %v, want touched to be %t", path, why, want)
		}
	}
}

func verdict(o observation, expect ...Expectation) Verdict {
	t := trial{&Case{Expect: expect}, &Result{}}
	t.judge(o)
	return t.result.Verdict
}
