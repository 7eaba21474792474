// Package stub plays the backends of an nginx: HTTP/1, HTTP/2 and gRPC, FastCGI, uWSGI and SCGI, with
// or without TLS, and the name server that leads to them.
//
// A stub reports what it received, however odd, and answers with what it is told and an empty body.
// It answers as soon as it has the head of a request, because nginx may announce a body that it never
// sends. It talks only to nginx, and is no server for anything else.
package stub

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"

	"golang.org/x/net/http2"

	"github.com/ngxproof/ngxproof/internal/traffic"
)

// A Request is what a backend received: either an HTTP request or parameters.
type Request struct {
	Method, Target string
	Headers        traffic.Headers
	Params         map[string]string
}

// An Answer is what a backend says. With no Status it hangs up instead.
type Answer struct {
	Status  int
	Headers []traffic.Header
}

// A Handler decides the answer to a request.
type Handler func(Request) Answer

// Serve takes one request from a connection, and closes it. The protocol is the prefix of the
// directive that made the connection, such as "proxy" for proxy_pass.
func Serve(conn net.Conn, protocol string, config *tls.Config, handle Handler) error {
	defer conn.Close()
	in, out := bufio.NewReader(conn), io.Writer(conn)
	if startsWith(in, "\x16\x03") {
		secure := tls.Server(bufferedConn{conn, in}, config)
		in, out = bufio.NewReader(secure), secure
	}
	var err error
	switch {
	case protocol == "fastcgi":
		err = serveFastCGI(in, out, handle)
	case protocol == "uwsgi":
		err = serveParams(in, out, handle, readUWSGI)
	case protocol == "scgi":
		err = serveParams(in, out, handle, readSCGI)
	case startsWith(in, http2.ClientPreface[:len("PRI * HTTP/2")]):
		err = serveHTTP2(in, out, handle)
	default:
		err = serveHTTP1(in, out, handle)
	}
	if err != nil {
		return fmt.Errorf("%s stub: %w", protocol, err)
	}
	// To close with input unread would reset the connection, and could cost nginx the answer.
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_, _ = io.Copy(io.Discard, conn)
	return nil
}

func startsWith(in *bufio.Reader, prefix string) bool {
	start, _ := in.Peek(len(prefix))
	return bytes.Equal(start, []byte(prefix))
}

// bufferedConn gives back the bytes that were peeked at.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
