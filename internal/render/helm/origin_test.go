package helm

import (
	"crypto/tls"
	"crypto/x509"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/crypto/bcrypt"

	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/render/job"
)

// checkOrigins holds each line that names its place to that, and each column to the text that is there.
func checkOrigins(t *testing.T, files fstest.MapFS, result *job.Result) {
	t.Helper()
	mark, checked := regexp.MustCompile(`@(\S+:\d+)`), 0
	for _, object := range result.Objects {
		object.Walk(func(n *kube.Node) {
			for i, line := range strings.Split(n.Value, "\n") {
				match := mark.FindStringSubmatch(line)
				if match == nil {
					continue
				}
				checked++
				text := strings.TrimSpace(line)
				at := n.Text().Locate(i+1, strings.Index(line, text)+1)
				if at.String() != match[1] {
					t.Errorf("%s: %q is placed at %s", n.Key, line, at)
				} else if written := strings.Split(string(files[at.File].Data), "\n")[at.Line-1]; at.Column > 0 &&
					!strings.HasPrefix(strings.TrimPrefix(written, "\ufeff")[at.Column-1:], text) {
					t.Errorf("%q is not in column %d of %q", text, at.Column, written)
				}
			}
		})
	}
	if checked < 35 {
		t.Errorf("only %d lines were checked", checked)
	}
}

func TestEachLinePointsAtItsSource(t *testing.T) {
	files := readFixture(t, "origins")
	checkOrigins(t, files, mustRender(t, files))
}

func TestSecretValuesPointAtTheirValuesLine(t *testing.T) {
	secret := kube.NewSet(mustRender(t, readFixture(t, "origins")).Objects).Find("Secret", "", "secret")
	for _, entry := range secret.Entries() {
		want := "prod.yaml:6"
		if entry.Node.Key == "fixed" {
			want = "templates/secret.yaml:9"
		}
		if got := entry.Node.Pos.String(); got != want {
			t.Errorf("%s is at %s, want %s", entry.Node.Key, got, want)
		}
	}
}

func TestWhatIsDrawnIsVolatile(t *testing.T) {
	for _, object := range mustRender(t, readFixture(t, "volatile")).Objects {
		for _, entry := range object.Entries() {
			if steady := strings.HasPrefix(entry.Node.Key, "steady"); entry.Node.Volatile == steady {
				t.Errorf("%s: volatile is %t", entry.Node.Key, !steady)
			}
		}
	}
}

func TestDrawsSurviveOtherEdits(t *testing.T) {
	files := readFixture(t, "volatile")
	before := mustRender(t, files).Objects[0]
	files["templates/secret.yaml"].Data = slices.Concat([]byte("# {{ randAlphaNum 16 }}\n\n"), files["templates/secret.yaml"].Data)
	files["templates/z.yaml"] = &fstest.MapFile{Data: []byte("# {{ uuidv4 }}\n")}
	if after := mustRender(t, files).Objects[0]; !kube.Equal(before.Node, after.Node) {
		t.Errorf("the Secret changed at %s", after.Name())
	}
}

func TestPinnedAnswersAreUsable(t *testing.T) {
	data := mustRender(t, readFixture(t, "volatile")).Objects[0].Get("stringData").Strings()
	if data["first"] == data["second"] || len(data["first"]) != 16 {
		t.Errorf("the passwords are %q and %q", data["first"], data["second"])
	}
	if err := bcrypt.CompareHashAndPassword([]byte(strings.TrimPrefix(data["users"], "admin:")), []byte("hunter2")); err != nil {
		t.Error(err)
	}
	pair, err := tls.X509KeyPair([]byte(data["tls.crt"]), []byte(data["tls.key"]))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(data["ca.crt"]))
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "shop.example"}); err != nil {
		t.Error(err)
	}
}
