package image_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ngxproof/ngxproof/internal/cli"
	"github.com/ngxproof/ngxproof/internal/image"
	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
	"github.com/ngxproof/ngxproof/internal/nginx/sandbox"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/traffic"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

// layer gives an archive of names and contents. "-> target" makes a link, and "=> target" a hard one.
func layer(t *testing.T, files ...string) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for file := range slices.Chunk(files, 2) {
		header := &tar.Header{Name: file[0], Mode: 0o4755, Size: int64(len(file[1]))}
		for mark, kind := range map[string]byte{"-> ": tar.TypeSymlink, "=> ": tar.TypeLink} {
			if target, ok := strings.CutPrefix(file[1], mark); ok {
				header.Typeflag, header.Linkname, header.Size = kind, target, 0
			}
		}
		if err := w.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write([]byte(file[1][:header.Size]))
	}
	w.Close()
	return data.Bytes()
}

// A server is a registry with one image.
type server struct {
	*httptest.Server
	ref string
	// guard may answer a request in the registry's place.
	guard func(http.ResponseWriter, *http.Request) bool
}

func serve(t *testing.T, architecture string, layers ...[]byte) *server {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	s, handler := &server{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.guard == nil || !s.guard(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	s.ref = s.Listener.Addr().String() + "/edge:1"
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: v1.Config{Env: []string{"PATH=/app/bin"}}})
	for _, data := range layers {
		if err == nil {
			img, err = mutate.AppendLayers(img, static.NewLayer(data, types.DockerUncompressedLayer))
		}
	}
	tag, tagErr := name.NewTag(s.ref)
	if err := errors.Join(err, tagErr); err != nil {
		t.Fatal(err)
	}
	if err := remote.Write(tag, img); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestLayersBecomeOneTreeThatLastsOffline(t *testing.T) {
	s := serve(t, runtime.GOARCH,
		layer(t, "a", "old", "gone", "x", "d/hidden", "x", "same", "same", "twin", "=> same"),
		layer(t, "/a", "new", ".wh.gone", "", "d/.wh..wh..opq", "", "d/shown", "shown"))
	opts := image.Options{Dir: t.TempDir(), Offline: true}
	if _, err := image.Unpack(t.Context(), s.ref, opts); err == nil || !strings.Contains(err.Error(), "--offline") {
		t.Fatalf("offline at first gives %v", err)
	}
	pulled, err := image.Unpack(t.Context(), s.ref, image.Options{Dir: opts.Dir})
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
	root, err := image.Unpack(t.Context(), s.ref, opts)
	if err != nil || root.Dir != pulled.Dir || !strings.HasPrefix(root.Name, s.ref+"@sha256:") || !slices.Equal(root.Path, []string{"/app/bin"}) {
		t.Fatalf("offline gives %+v, %v", root, err)
	}
	var files []string
	_ = fs.WalkDir(os.DirFS(root.Dir), ".", func(file string, e fs.DirEntry, _ error) error {
		if info, _ := e.Info(); info.Mode()&^fs.ModePerm == 0 {
			data, _ := os.ReadFile(filepath.Join(root.Dir, file))
			files = append(files, file+"="+string(data))
		}
		return nil
	})
	if want := []string{"a=new", "d/shown=shown", "same=same", "twin=same"}; !slices.Equal(files, want) {
		t.Errorf("the plain files are %q", files)
	}
}

func TestNothingIsWrittenOutside(t *testing.T) {
	outside := t.TempDir()
	for name, layers := range map[string][][]byte{
		"a name that climbs":    {layer(t, strings.Repeat("../", 20)+outside+"/a", "x")},
		"a file below a link":   {layer(t, "out", "-> "+outside, "out/a", "x")},
		"a link in a top layer": {layer(t, "out/a", "x"), layer(t, "/out", "-> "+outside)},
	} {
		// It may be refused, or unpacked without that file.
		_, _ = image.Unpack(t.Context(), serve(t, runtime.GOARCH, layers...).ref, image.Options{Dir: t.TempDir()})
		if written, _ := os.ReadDir(outside); len(written) > 0 {
			t.Fatalf("%s writes %v", name, written)
		}
	}
}

func TestABadImageLeavesNothing(t *testing.T) {
	var huge bytes.Buffer
	_ = tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: 9 << 30})
	good := layer(t, "a", "good")
	changed := serve(t, runtime.GOARCH, good)
	digest, _, _ := v1.SHA256(bytes.NewReader(good))
	changed.guard = func(w http.ResponseWriter, r *http.Request) bool {
		isLayer := strings.HasSuffix(r.URL.Path, digest.Hex)
		if isLayer {
			_, _ = w.Write(layer(t, "a", "evil"))
		}
		return isLayer
	}
	for want, s := range map[string]*server{"more than 8 GiB": serve(t, runtime.GOARCH, huge.Bytes()), "built for linux/mips": serve(t, "mips", good), "checksum": changed} {
		dir := t.TempDir()
		_, err := image.Unpack(t.Context(), s.ref, image.Options{Dir: dir})
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("the error is %v, want %q; left are %v", err, want, left)
		}
	}
}

func TestDockersCredentialsAreUsed(t *testing.T) {
	s := serve(t, runtime.GOARCH, layer(t, "a", "x"))
	s.guard = func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		if password != "made-up" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		}
		return password != "made-up"
	}
	config := `{"auths": {"` + s.Listener.Addr().String() + `": {"username": "ci", "password": "made-up"}}}`
	if err := os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := image.Unpack(t.Context(), s.ref, image.Options{Dir: t.TempDir()}); err != nil {
		t.Error(err)
	}
}

// nginxLayer holds this machine's nginx and its libraries, behind a link that means nothing outside the image.
func nginxLayer(t *testing.T) []byte {
	program := nginxtest.Binary(t)
	libraries, err := exec.CommandContext(t.Context(), "ldd", program).Output()
	if err != nil {
		t.Skipf("ldd cannot list the libraries of nginx: %v", err)
	}
	files := []string{"app/bin/nginx", "-> /real/" + filepath.Base(program), "real", "-> " + filepath.Dir(program), "etc/motd", "of the image"}
	for _, file := range append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), program) {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, filepath.Clean(file), string(data))
	}
	return layer(t, files...)
}

func TestTheNginxOfAnImageRuns(t *testing.T) {
	root, err := image.Unpack(t.Context(), serve(t, runtime.GOARCH, nginxLayer(t)).ref, image.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	bin, err := sandbox.InImage(t.Context(), sandbox.Image(*root))
	if errors.Is(err, sandbox.ErrNoNamespaces) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	if want := "nginx " + bin.Version.String() + " of " + root.Name; bin.String() != want {
		t.Errorf("it is %q", bin)
	}
	config := func(http string) *syntax.Config {
		directives, _ := syntax.Parse("nginx.conf", []byte("events {} http { "+http+" }"))
		return &syntax.Config{Directives: directives}
	}
	// No release has both directives. With any other binary, that would not be the config's fault.
	good := config("server { root /; location /api { proxy_pass http://api.invalid; } }")
	verdicts, err := sandbox.Test(t.Context(), bin, []*syntax.Config{good, config("ssl off; http2 on;")})
	if err != nil || verdicts[0].Refusal != nil || verdicts[0].Untested != "" || verdicts[1].Refusal == nil {
		t.Fatalf("the verdicts are %#v, %v", verdicts, err)
	}
	box, err := sandbox.Start(t.Context(), bin, good)
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	for path, want := range map[string]int{"/api": 200, "/etc/motd": 404, "/app/bin/nginx": 404} {
		if got, err := box.Probe(t.Context(), traffic.Request{URL: "http://a.example" + path}); err != nil || got.Status != want {
			t.Errorf("%s gives %d, %v", path, got.Status, err)
		}
	}
	t.Setenv("NGXPROOF_SANDBOX", "loopback")
	if _, err := sandbox.Test(t.Context(), bin, []*syntax.Config{good}); !errors.Is(err, sandbox.ErrNoNamespaces) {
		t.Errorf("without namespaces it gives %v", err)
	}
}

func TestAnImageWithoutNginxSaysSo(t *testing.T) {
	root, err := image.Unpack(t.Context(), serve(t, runtime.GOARCH, layer(t, "app/bin/nginx", "-> "+nginxtest.Binary(t))).ref, image.Options{Dir: t.TempDir()})
	if err == nil {
		_, err = sandbox.InImage(t.Context(), sandbox.Image(*root))
	}
	if err == nil || !strings.Contains(err.Error(), "no program") {
		t.Errorf("a link to this machine's nginx gives %v", err)
	}
}

func TestCheckSaysWhichImageTestedTheConfig(t *testing.T) {
	ref := serve(t, runtime.GOARCH, nginxLayer(t)).ref
	t.Setenv("NGXPROOF_CACHE", t.TempDir())
	dir := t.TempDir()
	if err := os.CopyFS(dir, nginxtest.Files{"site.conf": "server { return 204; }"}.FS()); err != nil {
		t.Fatal(err)
	}
	for _, network := range []string{"--offline=false", "--offline"} {
		var out strings.Builder
		code := cli.Run(t.Context(), []string{"check", dir, "--nginx-image", ref, network}, nil, &out, &out)
		if strings.Contains(out.String(), sandbox.ErrNoNamespaces.Error()) {
			t.Skip(&out)
		}
		if code != 0 || !regexp.MustCompile(`/edge\S*@sha256:\w+, accepts 1 of 1 config`).MatchString(out.String()) {
			t.Errorf("%s: exit code %d\n%s", network, code, &out)
		}
	}
}
