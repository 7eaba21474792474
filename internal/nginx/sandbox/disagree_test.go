package sandbox_test

import (
	"slices"
	"testing"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func TestDisagree(t *testing.T) {
	type outcome = traffic.Outcome
	type fields = map[string]string
	for _, test := range []struct {
		name        string
		model, seen outcome
		want        []string
	}{
		{name: "settings are not seen", model: outcome{Settings: fields{"gzip": "on"}}},
		{name: "a file that was looked for may go unseen", model: outcome{File: "a"}},
		{name: "another file contradicts", model: outcome{File: "a"}, seen: outcome{File: "b"}, want: []string{"file"}},
		{
			name:  "fields come in the order of an outcome",
			model: outcome{Status: 200, Backend: "api", UpstreamURI: "/x", UpstreamHeaders: fields{"Host": "api"}},
			seen:  outcome{Status: 404, Body: "gone"},
			want:  []string{"status", "backend", "upstreamURI", "body", "upstreamHeaders.Host"},
		},
		{
			name:  "a redirect counts once",
			model: outcome{Redirect: "/a", ResponseHeaders: fields{"Location": "/a"}},
			want:  []string{"redirect"},
		},
		{
			name:  "what varies can be anything",
			model: outcome{Varying: fields{"body": "${pid}", "upstreamHeaders.X-Id": "${request_id}"}},
			seen:  outcome{Body: "7", UpstreamHeaders: fields{"X-Id": "f00"}},
		},
		{name: "an empty parameter is not an absent one", seen: outcome{UpstreamParams: fields{"P": ""}}, want: []string{"upstreamParams.P"}},
		{
			name:  "gzip's headers are excused",
			model: outcome{ResponseHeaders: fields{"Vary": "Cookie"}},
			seen:  outcome{ResponseHeaders: fields{"Vary": "Accept-Encoding, Cookie", "Content-Encoding": "gzip"}},
		},
		{
			name:  "any other Vary is not",
			model: outcome{ResponseHeaders: fields{"Vary": "Cookie"}},
			seen:  outcome{ResponseHeaders: fields{"Vary": "Accept-Encoding"}},
			want:  []string{"responseHeaders.Vary"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := sandbox.Disagree(test.model, test.seen); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}
