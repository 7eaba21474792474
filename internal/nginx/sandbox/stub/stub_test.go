package stub

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"

	"github.com/ngxproof/ngxproof/internal/traffic"
)

// recording is a connection on which the peer has said all that it will.
type recording struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (r *recording) Read(p []byte) (int, error)  { return r.in.Read(p) }
func (r *recording) Write(p []byte) (int, error) { return r.out.Write(p) }
func (r *recording) Close() error                { return nil }

func play(protocol, input string) (got *Request, output string, err error) {
	conn := &recording{in: strings.NewReader(input)}
	err = Serve(conn, protocol, &tls.Config{}, func(req Request) Answer {
		got = &req
		return Answer{Status: 201}
	})
	return got, conn.out.String(), err
}

var requests = []struct {
	name, protocol, input string
	want                  Request
}{
	{
		name: "a target may hold spaces and line breaks", protocol: "proxy",
		input: "GET /a b\r\nc HTTP/1.0\r\nX: 1\n2\r\nx:3 \r\n\r\n",
		want:  Request{Method: "GET", Target: "/a b\r\nc", Headers: traffic.Headers{"X": "1\n2, 3"}},
	},
	{
		name: "a body that is announced need not come", protocol: "proxy",
		input: "PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\n",
		want:  Request{Method: "PUT", Target: "/", Headers: traffic.Headers{"Content-Length": "9"}},
	},
	{
		name: "the authority of HTTP/2 is its Host", protocol: "grpc",
		input: "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x05\x01\x05\x00\x00\x00\x01\x82\x84\x01\x01a",
		want:  Request{Method: "GET", Target: "/", Headers: traffic.Headers{"Host": "a"}},
	},
	{
		name: "FastCGI lengths are short or long, and padding is skipped", protocol: "fastcgi",
		input: "\x01\x04\x00\x01\x00\x07\x01\x00\x01\x80\x00\x00\x01AbP\x01\x04\x00\x01\x00\x00\x00\x00",
		want:  Request{Params: map[string]string{"A": "b"}},
	},
	{
		name: "an empty uWSGI parameter is kept", protocol: "uwsgi",
		input: "\x00\x05\x00\x00\x01\x00A\x00\x00",
		want:  Request{Params: map[string]string{"A": ""}},
	},
	{
		name: "of a repeated SCGI parameter the last counts", protocol: "scgi",
		input: "8:A\x001\x00A\x002\x00,",
		want:  Request{Params: map[string]string{"A": "2"}},
	},
}

func TestServe(t *testing.T) {
	for _, test := range requests {
		t.Run(test.name, func(t *testing.T) {
			got, output, err := play(test.protocol, test.input)
			if err != nil || !reflect.DeepEqual(got, &test.want) || output == "" {
				t.Errorf("got %+v, %q and %v, want %+v", got, output, err, test.want)
			}
		})
	}
}

func FuzzServe(f *testing.F) {
	for _, test := range requests {
		f.Add(test.protocol, test.input)
	}
	f.Fuzz(func(t *testing.T, protocol, input string) {
		if got, output, err := play(protocol, input); (err == nil) != (got != nil) || got != nil && output == "" {
			t.Errorf("request %+v, answer %q and error %v do not go together", got, output, err)
		}
	})
}
