package live

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stub"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

// marker is the header by which an answer shows that it is a stub's.
const marker = "Ngxproof-Stub"

// A stubPort is one backend.
type stubPort struct {
	// label is how an outcome names it.
	label string
	// auth and mirror mark those that get a request beside the backend.
	auth, mirror bool
	// number is set when the stubs start.
	number int
}

// stubs are the backends of a run. They take one request at a time.
type stubs interface {
	// expect has them play their part in a request whose outcome is predicted, or says why they cannot.
	expect(given traffic.Given, predicted traffic.Outcome) error
	// received takes their marks out of a response. It gives the visit that was answered with it, or nil.
	received(response traffic.Headers) (*visit, error)
	stop()
}

// A visit is what a backend received.
type visit struct {
	backend string
	stub.Request
}

// localStubs run in this process.
type localStubs struct {
	listeners []net.Listener
	tls       *tls.Config

	mu    sync.Mutex
	scene *scene
}

// A scene is the stubs' part in one request.
type scene struct {
	given    traffic.Given
	protocol string
	visits   []visit
	// asked and served say that an auth server and a backend have answered.
	asked, served bool
}

// startLocalStubs listens at an address. One that is not this machine's is taken to be forwarded to its
// loopback, as the virtual machines of desktop clusters do.
func startLocalStubs(at netip.Addr, ports []*stubPort) (*localStubs, error) {
	own, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(own, func(a net.Addr) bool { p, _ := netip.ParsePrefix(a.String()); return p.Addr() == at }) {
		at = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	certificate, key, err := selfSigned(nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	s := &localStubs{tls: &tls.Config{Certificates: []tls.Certificate{pair}}, scene: &scene{}}
	for _, port := range ports {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(at, 0)))
		if err != nil {
			s.stop()
			return nil, fmt.Errorf("start a stub: %w", err)
		}
		port.number, s.listeners = l.Addr().(*net.TCPAddr).Port, append(s.listeners, l)
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go s.serve(conn, port)
			}
		}()
	}
	return s, nil
}

func (s *localStubs) serve(conn net.Conn, port *stubPort) {
	s.mu.Lock()
	now, protocol := s.scene, s.scene.protocol
	s.mu.Unlock()
	if port.auth || port.mirror {
		protocol = ""
	}
	// What a stub cannot read it hangs up on, as a real backend would.
	_ = stub.Serve(conn, protocol, s.tls, func(req stub.Request) stub.Answer {
		s.mu.Lock()
		defer s.mu.Unlock()
		return now.answer(port, req)
	})
}

func (s *scene) answer(port *stubPort, req stub.Request) stub.Answer {
	status, headers := s.given.FallbackStatus, map[string]string(nil)
	switch {
	case port.mirror:
		return stub.Answer{Status: http.StatusOK}
	case port.auth && !s.asked:
		status, headers, s.asked = s.given.AuthStatus, s.given.AuthHeaders, true
	case s.given.Failure == http.StatusBadGateway && (!s.served || s.visits[len(s.visits)-1].backend == port.label):
		s.visits, s.served = append(s.visits, visit{port.label, req}), true // The controller may try it again.
		return stub.Answer{}
	case !s.served || s.visits[len(s.visits)-1].backend == port.label && s.visits[len(s.visits)-1].Target == req.Target:
		status, headers, s.served = s.given.BackendStatus, s.given.BackendHeaders, true
	}
	a := stub.Answer{Status: cmp.Or(status, http.StatusOK), Headers: []traffic.Header{{Name: marker, Value: strconv.Itoa(len(s.visits))}}}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		a.Headers = append(a.Headers, traffic.Header{Name: name, Value: headers[name]})
	}
	s.visits = append(s.visits, visit{port.label, req})
	return a
}

func (s *localStubs) expect(given traffic.Given, predicted traffic.Outcome) error {
	if given.Failure != 0 && given.Failure != http.StatusBadGateway {
		return fmt.Errorf("a failure with status %d cannot be staged", given.Failure)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scene = (&scene{given: given}); predicted.UpstreamParams != nil {
		s.scene.protocol = "fastcgi" // No controller speaks uWSGI or SCGI.
	}
	return nil
}

func (s *localStubs) received(response traffic.Headers) (*visit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, err := strconv.Atoi(response[marker])
	delete(response, marker)
	switch given := s.scene.given; {
	case err != nil || i < 0 || i >= len(s.scene.visits):
		return nil, nil
	case !s.scene.asked && given.AuthStatus != 0 && given.AuthStatus != http.StatusOK && len(s.scene.visits) > 1:
		return nil, errors.New("the auth server is none of the stubs that can be given a status")
	}
	return new(s.scene.visits[i]), nil
}

func (s *localStubs) stop() {
	for _, l := range s.listeners {
		l.Close()
	}
}
