package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

// BenchmarkPlanIngresses times the built binary on an edit of one Ingress among many, with an empty cache
// and a real nginx. It reports processor time too, which holds on a busy machine.
func BenchmarkPlanIngresses(b *testing.B) {
	nginx, ngxproof := nginxtest.Binary(b), build(b)
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dirs := [2]string{b.TempDir(), b.TempDir()}
			for side, dir := range dirs {
				if err := os.CopyFS(dir, scaleIngresses(n, side == 1).FS()); err != nil {
					b.Fatal(err)
				}
			}
			var processor time.Duration
			var peak int64
			for b.Loop() {
				b.Setenv("NGXPROOF_CACHE", b.TempDir())
				cmd := exec.CommandContext(b.Context(), ngxproof, "plan", "--nginx", nginx, dirs[0], dirs[1])
				out, err := cmd.CombinedOutput()
				if err != nil || !bytes.Contains(out, []byte("confirmed on nginx")) || !bytes.Contains(out, []byte("1 change to traffic. All other")) {
					b.Fatalf("want one confirmed change, got %v\n%s", err, out)
				}
				processor, peak = processor+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), max(peak, residentBytes(cmd.ProcessState))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/plan")
			b.ReportMetric(processor.Seconds()/float64(b.N), "cpu-s/plan")
			b.ReportMetric(float64(peak)/(1<<20), "MiB")
		})
	}
}

func residentBytes(p *os.ProcessState) int64 {
	peak := p.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

var scaleAnnotations = [][]string{
	{"proxy-body-size: 8m"},
	{},
	{`use-regex: "true"`, "rewrite-target: /$2"},
	{`proxy-read-timeout: "120"`},
	{"whitelist-source-range: 10.0.0.0/8,203.0.113.0/24"},
	{},
	{`enable-cors: "true"`, "cors-allow-origin: https://app.example"},
	{`limit-rps: "50"`},
	{"affinity: cookie", "session-cookie-name: route"},
	{`force-ssl-redirect: "true"`},
	{"auth-url: https://sso.example/check"},
}

// scaleIngresses gives Ingresses with their Services, four to a host and twenty to a folder. The edit halves one body limit.
func scaleIngresses(n int, edit bool) nginxtest.Files {
	files := nginxtest.Files{"ingressclass.yaml": scaleClass}
	kinds := len(scaleAnnotations)
	for i := range n {
		name, namespace, annotations := serviceName(i), fmt.Sprint("team-", i/20), scaleAnnotations[i%kinds]
		path, pathType := "/"+name, "Prefix"
		if i%kinds == 2 {
			path, pathType = path+"(/|$)(.*)", "ImplementationSpecific"
		} else if i%4 == 0 {
			path = "/"
		}
		if edit && i == n/2/kinds*kinds {
			annotations = []string{"proxy-body-size: 4m"}
		}
		notes := " {}"
		if len(annotations) > 0 {
			notes = strings.Join(append([]string{""}, annotations...), "\n    nginx.ingress.kubernetes.io/")
		}
		files[namespace+"/"+name+".yaml"] = fmt.Sprintf(scaleIngress, name, namespace, notes, i/4, path, pathType)
	}
	return files
}

const scaleClass = `apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: nginx
spec:
  controller: k8s.io/ingress-nginx
`

const scaleIngress = `apiVersion: v1
kind: Service
metadata:
  name: %[1]s
  namespace: %[2]s
spec:
  selector:
    app: %[1]s
  ports:
    - name: http
      port: 80
      targetPort: 8080
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: %[1]s
  namespace: %[2]s
  annotations:%[3]s
spec:
  ingressClassName: nginx
  rules:
    - host: app-%[4]d.example
      http:
        paths:
          - path: %[5]s
            pathType: %[6]s
            backend:
              service:
                name: %[1]s
                port:
                  number: 80
`
