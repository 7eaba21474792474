package live_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/ngxproof/ngxproof/internal/cluster"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/kubetest"
	"github.com/ngxproof/ngxproof/internal/source"
)

// startKubelet gives the controller's process a pod, system/controller, that the API server can reach into.
func (w *world) startKubelet(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/exec/system/controller/nginx", func(out http.ResponseWriter, in *http.Request) {
		streams, conn := upgrade(out, in, "v4.channel.k8s.io", 3)
		defer conn.Close()
		cmd := nginxCommand(t.Context(), w.nginx, w.config, in.URL.Query()["command"][1:]...)
		cmd.Stdout, cmd.Stderr = streams["stdout"], streams["stderr"]
		if err := cmd.Run(); err != nil {
			t.Error(err)
		}
		for _, stream := range streams {
			stream.Close()
		}
		<-conn.CloseChan()
	})
	mux.HandleFunc("/portForward/system/controller", func(out http.ResponseWriter, in *http.Request) {
		streams, conn := upgrade(out, in, "portforward.k8s.io", 2)
		defer conn.Close()
		if port := streams["data"].Headers().Get("port"); port != w.http && port != w.https {
			t.Errorf("the pod has no port %s", port)
		} else if pod, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			defer pod.Close()
			go func() { _, _ = io.Copy(pod, streams["data"]); pod.Close() }()
			_, _ = io.Copy(streams["data"], pod)
		}
		streams["data"].Close()
		<-conn.CloseChan()
	})
	kubelet := httptest.NewTLSServer(mux)
	t.Cleanup(kubelet.Close)
	w.apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: system}}")
	node := w.apply(t, "{apiVersion: v1, kind: Node, metadata: {name: node}}")
	must(0, setStatus(t.Context(), w.raw, node, "nodes", fmt.Sprintf(
		`{"addresses":[{"type":"InternalIP","address":"127.0.0.1"}],"daemonEndpoints":{"kubeletEndpoint":{"Port":%d}}}`, kubelet.Listener.Addr().(*net.TCPAddr).Port)))
	w.apply(t, `{apiVersion: v1, kind: Pod, metadata: {namespace: system, name: controller}, spec: {nodeName: node, containers: [
  {name: nginx, image: registry.example/controller, ports: [{name: http, containerPort: `+w.http+`}, {name: https, containerPort: `+w.https+`}]}]}}`)
}

// upgrade takes a number of streams, and gives them by their type.
func upgrade(out http.ResponseWriter, in *http.Request, protocol string, count int) (map[string]httpstream.Stream, httpstream.Connection) {
	must(httpstream.Handshake(in, out, []string{protocol}))
	opened, streams := make(chan httpstream.Stream), map[string]httpstream.Stream{}
	conn := spdy.NewResponseUpgrader().UpgradeResponse(out, in, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() { <-replied; opened <- stream }()
		return nil
	})
	for range count {
		stream := <-opened
		streams[stream.Headers().Get("streamType")] = stream
	}
	return streams, conn
}

// runStubPod runs the next pod of stubs on a real nginx until the context ends, if the namespace "restricted" would take it.
func (w *world) runStubPod(ctx context.Context, dir string) error {
	pod, err := w.client.Await(ctx, cluster.Ref{APIVersion: "v1", Kind: "Pod", Name: "stubs"}, func(*kube.Object) bool { return true })
	if err != nil {
		return err
	}
	spec := string(must(json.Marshal(pod.Get("spec").Plain())))
	strict, _ := kube.Parse(source.Text{Data: "{apiVersion: v1, kind: Pod, metadata: {namespace: restricted, name: stubs}, spec: " + spec + "}"})
	if err := w.DryRun(ctx, strict[0]); err != nil {
		return err
	}
	mounted := strings.NewReplacer("/tmp/", dir+"/", "listen ", "listen 127.0.0.1:")
	for _, entry := range must(w.client.List(ctx, cluster.Ref{APIVersion: "v1", Kind: "Secret", Namespace: pod.Namespace()}, "", 0))[0].Entries() {
		if entry.Node.Key == "nginx.conf" {
			entry.Text.Data = mounted.Replace(entry.Text.Data)
		}
		must(0, os.WriteFile(filepath.Join(dir, entry.Node.Key), []byte(entry.Text.Data), 0o600))
	}
	nginx := nginxCommand(ctx, w.nginx, filepath.Join(dir, "nginx.conf"))
	if err := nginx.Start(); err != nil {
		return err
	}
	err = setStatus(ctx, w.raw, pod, "pods", `{"podIP":"`+stubAddress+`","podIPs":[{"ip":"`+stubAddress+`"}],"conditions":[{"type":"Ready","status":"True"}]}`)
	_ = nginx.Wait() // It says only that nginx was killed.
	return err
}

// startWebhook refuses to create what is named "unwanted", and to delete what is named "stuck".
func (w *world) startWebhook(t *testing.T) {
	hook := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(in.Body).Decode(&review)
		asked := string(review.Request.Operation) + " " + review.Request.Name
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: w.lenient.Load() || asked != "CREATE unwanted" && asked != "DELETE stuck",
			Result: &metav1.Status{Message: "not in " + review.Request.Namespace},
		}
		_ = json.NewEncoder(out).Encode(review)
	}))
	t.Cleanup(hook.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))
	w.apply(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook}, webhooks: [
  {name: hook.test.example, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "`+hook.URL+`", caBundle: `+authority+`},
   rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [ingresses, services]}]}]}`)
	unwanted := kubetest.Object(t, service("default", "unwanted"))
	eventually(t, func() bool { return w.DryRun(t.Context(), unwanted) != nil })
}
