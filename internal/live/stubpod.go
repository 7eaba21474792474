package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/contract"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/nginx/eval"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox/stub"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

const (
	// firstPodPort is that of the first stub in a pod. It needs no privilege, and lies below those that Linux hands out.
	firstPodPort = 20000
	// stubName is that of the pod, and of the Secret with its files, which lie in stubDir.
	stubName = "stubs"
	stubDir  = "/etc/stubs"
	// nobody is the user that the pod runs as.
	nobody = 65534
)

// stubConfig takes the listeners and the headers to report. A request without TLS gets status 497 on a port
// with it, so that one port serves both.
const stubConfig = `daemon off;
pid /tmp/nginx.pid;
error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path /tmp/body; proxy_temp_path /tmp/proxy; fastcgi_temp_path /tmp/fastcgi; uwsgi_temp_path /tmp/uwsgi; scgi_temp_path /tmp/scgi;
  client_max_body_size 0;
  default_type "";
  underscores_in_headers on;
  server {
    listen %[1]s ssl;
    ssl_certificate tls.crt;
    ssl_certificate_key tls.key;
    error_page 497 = @answer;
    add_header ` + marker + ` "$server_port $request" always;
%[2]s    location / { return 200; }
    location @answer { return 200; }
  }
}
`

// podStubs are one plain nginx in the cluster. It has no way to list the headers of a request, so it sends
// back those that the cases send, expect or are predicted to cause.
type podStubs struct {
	ports   []*stubPort
	headers []string
}

func newPodStubs(ports []*stubPort, queries []*contract.Query) *podStubs {
	for i, port := range ports {
		port.number = firstPodPort + i
	}
	names := map[string]bool{"X-Real-Ip": true, "X-Forwarded-For": true}
	for _, q := range queries {
		for _, headers := range []map[string]string{q.Request.Headers, q.Trip.Outcome.UpstreamHeaders} {
			for name := range headers {
				names[traffic.HeaderName(name)] = true
			}
		}
		for _, e := range q.Expect {
			if name, ok := strings.CutPrefix(e.Field, "upstreamHeaders."); ok {
				names[traffic.HeaderName(name)] = true
			}
		}
	}
	// nginx has no variable for any other name.
	maps.DeleteFunc(names, func(name string, _ bool) bool {
		return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
	})
	return &podStubs{ports, slices.Sorted(maps.Keys(names))}
}

func (s *podStubs) config() string {
	var reports strings.Builder
	for i, name := range s.headers {
		variable := "$http_" + strings.ReplaceAll(strings.ToLower(name), "-", "_")
		fmt.Fprintf(&reports, "    add_header %s-%d %s always;\n", marker, i, syntax.Quote(variable))
	}
	return fmt.Sprintf(stubConfig, fmt.Sprintf("%d-%d", firstPodPort, firstPodPort+max(len(s.ports)-1, 1)), &reports)
}

// startPod runs the stubs under the restricted Pod Security Standard, and gives their address.
func (r *run) startPod(ctx context.Context, s *podStubs) (netip.Addr, error) {
	certificate, key, err := selfSigned(nil)
	if err != nil {
		return netip.Addr{}, err
	}
	files := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: r.meta(r.home, stubName),
		Data: map[string][]byte{"nginx.conf": []byte(s.config()), "tls.crt": certificate, "tls.key": key},
	}
	pod := cluster.Untyped(r.stubPod())
	if err := r.apply(ctx, cluster.Untyped(files)); err != nil {
		return netip.Addr{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	// A new namespace takes no pod until a controller has given it its default account.
	for err = r.apply(ctx, pod); err != nil && strings.Contains(err.Error(), "serviceaccount") && pause(ctx); {
		err = r.apply(ctx, pod)
	}
	if err != nil {
		return netip.Addr{}, err
	}
	state := "it has no status"
	ready, err := r.Client.Await(ctx, cluster.RefOf(pod), func(o *kube.Object) bool {
		state = podState(o)
		return isReady(o)
	})
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the pod of --stub-image %s is not ready (%s): %w", r.StubImage, state, err)
	}
	return netip.ParseAddr(ready.Get("status", "podIP").String())
}

func (r *run) stubPod() *corev1.Pod {
	needs := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: r.meta(r.home, stubName),
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{
				Name: "nginx", Image: r.StubImage, Command: []string{"nginx", "-c", stubDir + "/nginx.conf"},
				Resources:      corev1.ResourceRequirements{Requests: needs, Limits: needs},
				ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(firstPodPort)}}, PeriodSeconds: 1},
				VolumeMounts:   []corev1.VolumeMount{{Name: "files", MountPath: stubDir}, {Name: "scratch", MountPath: "/tmp"}},
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
			Volumes: []corev1.Volume{
				{Name: "files", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: stubName}}},
				{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			},
		},
	}
}

func isReady(pod *kube.Object) bool {
	return pod.Get("status", "conditions").Find("type", "Ready").Get("status").String() == "True"
}

// podState says what a pod waits for, as in "ImagePullBackOff".
func podState(pod *kube.Object) string {
	waiting := pod.Get("status", "containerStatuses").Find("name", "nginx").Get("state", "waiting", "reason")
	scheduling := pod.Get("status", "conditions").Find("type", "PodScheduled").Get("message")
	return cmp.Or(waiting, scheduling, pod.Get("status", "phase")).String()
}

func (s *podStubs) expect(given traffic.Given, predicted traffic.Outcome) error {
	statuses := []int{given.AuthStatus, given.BackendStatus, given.FallbackStatus, given.Failure}
	switch {
	case slices.ContainsFunc(statuses, func(status int) bool { return status != 0 && status != http.StatusOK }),
		len(given.AuthHeaders)+len(given.BackendHeaders) > 0:
		return errors.New("the stubs of --stub-image answer only 200, with no headers; those of --stub-address can be given an answer")
	case predicted.UpstreamParams != nil, strings.HasPrefix(predicted.Settings[eval.Members.Name], "grpc"):
		return errors.New("the stubs of --stub-image speak only HTTP/1; those of --stub-address speak gRPC and FastCGI too")
	}
	return nil
}

func (s *podStubs) received(response traffic.Headers) (*visit, error) {
	port, line, _ := strings.Cut(response[marker], " ")
	i, err := strconv.Atoi(port)
	if i -= firstPodPort; err != nil || i < 0 || i >= len(s.ports) {
		return nil, nil
	}
	delete(response, marker)
	v := &visit{s.ports[i].label, stub.Request{Headers: traffic.Headers{}}}
	v.Method, v.Target, _ = strings.Cut(line[:max(strings.LastIndexByte(line, ' '), 0)], " ")
	for i, name := range s.headers {
		report := marker + "-" + strconv.Itoa(i)
		v.Headers.Add(name, response[report])
		delete(response, report)
	}
	return v, nil
}

func (s *podStubs) stop() {}
