package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Exec runs a command in a container of a pod, and gives what it prints.
func (c *Client) Exec(ctx context.Context, pod Ref, container string, command ...string) ([]byte, error) {
	at, err := c.subresource(pod, "exec")
	if err != nil {
		return nil, err
	}
	at.RawQuery = url.Values{"container": {container}, "command": command, "stdout": {"true"}, "stderr": {"true"}}.Encode()
	modern, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, at.String())
	if err != nil {
		return nil, err
	}
	legacy, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, at)
	if err != nil {
		return nil, err
	}
	executor, err := remotecommand.NewFallbackExecutor(modern, legacy, needsSPDY)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); ctx.Err() != nil {
		return nil, ctx.Err() // The buffers may still be written to.
	} else if err != nil {
		return nil, fmt.Errorf("run %s in %s: %w: %s", command[0], pod, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.Bytes(), nil
}

// needsSPDY reports whether a WebSocket failed because the server, or a proxy before it, has only the older protocol.
func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// Forward connects to a port of a pod through the API server. If nothing listens there, the connection just ends.
func (c *Client) Forward(pod Ref, port int) (net.Conn, error) {
	tunnel, err := c.tunnel(pod)
	if err != nil {
		return nil, fmt.Errorf("forward to %s: %w", pod, err)
	}
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	// A stream has no deadlines, and a pipe has.
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, complaints) }()
	go func() {
		_, _ = io.Copy(far, data)
		far.Close()
	}()
	go func() {
		_, _ = io.Copy(data, far)
		_, _ = io.Copy(io.Discard, far) // The pod may answer and hang up before it has read everything.
		tunnel.Close()
	}()
	return near, nil
}

// tunnel opens a connection of its own for each use, since a kubelet ends it when one forwarded port fails.
func (c *Client) tunnel(pod Ref) (httpstream.Connection, error) {
	at, err := c.subresource(pod, "portforward")
	if err != nil {
		return nil, err
	}
	modern, err := portforward.NewSPDYOverWebsocketDialerForStreaming(at, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	legacy := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, at)
	conn, _, err := portforward.NewFallbackDialerForStreaming(modern, legacy, needsSPDY).Dial(portforward.PortForwardProtocolV1Name)
	return conn, err
}

func (c *Client) subresource(pod Ref, name string) (*url.URL, error) {
	server, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return nil, err
	}
	at := server.JoinPath("api/v1/namespaces", pod.Namespace, "pods", pod.Name, name)
	at.Path = "/" + strings.TrimPrefix(at.Path, "/")
	return at, nil
}
