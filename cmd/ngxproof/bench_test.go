package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

// BenchmarkPlan times the built binary on a 2,000-line tree with one edit. Each round also runs
// nginx -t on that tree, so that the ratio of the two holds on a busy machine too.
func BenchmarkPlan(b *testing.B) {
	nginx, ngxproof := nginxtest.Binary(b), build(b)
	before, after := scaleTree(b, 2000, false), scaleTree(b, 2000, true)

	tested := scaleTree(b, 2000, true) // A copy, because nginx -t leaves files behind.
	nginxT := []string{"-t", "-e", "stderr", "-p", tested, "-c", filepath.Join(tested, "nginx.conf")}
	if os.Geteuid() == 0 {
		nginxT = append(nginxT, "-g", "user root;") // Not every build's default group exists.
	}

	for _, mode := range []struct{ name, nginx, want string }{
		{"model", "none", "not confirmed: no nginx"},
		{"confirmed", nginx, "confirmed on nginx"},
	} {
		b.Run(mode.name, func(b *testing.B) {
			var plan, baseline time.Duration
			for b.Loop() {
				plan += timed(b, mode.want, ngxproof, "plan", "--nginx", mode.nginx, before, after)
				baseline += timed(b, "test is successful", nginx, nginxT...)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(plan.Seconds()*1000/float64(b.N), "ms/plan")
			b.ReportMetric(baseline.Seconds()*1000/float64(b.N), "ms/nginx-t")
			b.ReportMetric(plan.Seconds()/baseline.Seconds(), "plan/nginx-t")
		})
	}
}

func build(b *testing.B) (program string) {
	program = filepath.Join(b.TempDir(), "ngxproof")
	timed(b, "", "go", "build", "-o", program, ".")
	return program
}

// timed runs a program, which must succeed and print want.
func timed(b *testing.B, want, program string, args ...string) time.Duration {
	start := time.Now()
	out, err := exec.CommandContext(b.Context(), program, args...).CombinedOutput()
	elapsed := time.Since(start)
	if err != nil || !bytes.Contains(out, []byte(want)) {
		b.Fatalf("%s %v: want success and %q, got %v\n%s", program, args, want, err, out)
	}
	return elapsed
}
