package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/ifc"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/source"
)

// maxLinks is how many links one path may pass through, as on Linux.
const maxLinks = 40

var (
	errFolder   = errors.New("it is a folder")
	errTooLarge = fmt.Errorf("it is larger than %d MiB", kube.MaxFileSize>>20)
	errURL      = errors.New("a plugin may not fetch a URL")
)

// memory is the file system that Kustomize is given. A build uses only two of its methods.
type memory struct {
	filesys.FileSystem
	files   map[string][]byte
	folders map[string]bool
}

func newMemory() memory {
	return memory{FileSystem: filesys.MakeFsInMemory(), files: map[string][]byte{}, folders: map[string]bool{}}
}

// CleanedAbs implements filesys.FileSystem. Only a kustomization's folder counts as one.
func (m memory) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if name = path.Clean(name); m.folders[name] {
		return filesys.ConfirmedDir(name), "", nil
	}
	_, err := m.ReadFile(name)
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), err
}

// ReadFile implements filesys.FileSystem.
func (m memory) ReadFile(name string) ([]byte, error) {
	if data, ok := m.files[path.Clean(name)]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// A store is where a kustomization's files are: the user's repository, or one that was fetched.
type store struct {
	repo *source.Repo
	// via is the user's line that names a fetched repository. All that comes from it is placed there.
	via source.Pos
}

func (s store) isLocal() bool { return s.via == source.Pos{} }

func (s store) text(name string, data []byte) source.Text {
	if s.isLocal() {
		return source.FileText(name, data)
	}
	return textAt(s.via, data)
}

// textAt gives a text that has no lines of its own to edit.
func textAt(at source.Pos, data []byte) source.Text {
	return source.Text{Data: string(data), Lines: []source.Pos{{File: at.File, Line: at.Line}}}
}

func read(repo *source.Repo, name string) ([]byte, error) {
	f, err := repo.Open(name)
	if err != nil {
		return nil, source.Cause(err)
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, errFolder
	}
	return readAll(f)
}

func readAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, kube.MaxFileSize+1))
	if len(data) > kube.MaxFileSize {
		return nil, errTooLarge
	}
	return data, source.Cause(err)
}

// resolve gives the name that a path leads to from a folder, without its links. What is wrong with the
// path shows when that name is read.
func resolve(repo *source.Repo, dir, written string) string {
	name, rest := dir, strings.Split(path.Clean(written), "/")
	for links := 0; len(rest) > 0; {
		next := repo.Join(name, rest[0])
		rest = rest[1:]
		if target := linkTarget(repo, next); target != "" && !path.IsAbs(target) && links < maxLinks {
			links, rest = links+1, append(strings.Split(target, "/"), rest...)
		} else {
			name = next
		}
	}
	return name
}

func linkTarget(repo *source.Repo, name string) string {
	if info, err := repo.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return ""
	}
	target, _ := repo.ReadLink(name)
	return target
}

// open reads a file that the kustomization names at a place, and serves it.
func (l *layer) open(written string, at source.Pos) (source.Text, error) {
	if text, ok := l.texts[written]; ok {
		return text, nil
	}
	if isURL(written) {
		l.wantsURL = true
		return source.Text{}, errURL
	}
	name := l.resolve(written)
	data, err := read(l.repo, name)
	if err != nil {
		return source.Text{}, l.unreadable(written, at, err)
	}
	l.use(name)
	if l.isLocal() && !l.holds(name) {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Rule: RuleOutsideRoot, Severity: finding.Warning, Pos: at,
			Message: fmt.Sprintf("%q is outside the kustomization's folder: kustomize build and kubectl apply -k refuse it, unless load restrictions are off", written),
			Fix:     "move the file into the folder, or give its folder a kustomization and name that",
		})
	}
	l.provide(written, l.text(name, data))
	return l.texts[written], nil
}

func (l *layer) resolve(written string) string {
	if path.IsAbs(written) {
		return written // The Repo refuses it.
	}
	return resolve(l.repo, l.dir, written)
}

// holds reports whether a name of the Repo is in the kustomization's folder, or below it.
func (l *layer) holds(name string) bool {
	top := path.Join("/", l.repo.Dir())
	return strings.HasPrefix(path.Join(top, name), strings.TrimSuffix(path.Join(top, l.dir), "/")+"/")
}

func (l *layer) use(name string) {
	if l.isLocal() {
		l.result.Used = append(l.result.Used, name)
	}
}

// provide makes a text the content of a path of the kustomization's.
func (l *layer) provide(written string, text source.Text) {
	l.texts[written], l.served.files[path.Join(l.root, written)] = text, []byte(text.Data)
}

// madeUp gives a path for what is not in the source, such as a chart's objects.
func (l *layer) madeUp() string {
	l.made++
	return ".ngxproof/" + strconv.Itoa(l.made)
}

// documents reads a YAML file that the kustomization names.
func (l *layer) documents(written string, at source.Pos) ([]*kube.Node, error) {
	if documents, ok := l.parsed[written]; ok {
		return documents, nil
	}
	text, err := l.open(written, at)
	if err != nil {
		return nil, err
	}
	documents, err := l.parse(text)
	if err == nil {
		l.parsed[written] = documents
	}
	if len(documents) > 1 && strings.ContainsAny(text.Data, "\r\x00") && !strings.Contains(text.Data, "\n---") && l.isLocal() {
		l.remark(kube.RuleYAML, finding.Error, documents[1].Pos,
			"Kustomize reads only the first document of a file in UTF-16 or with lone carriage returns, and drops the rest without a word",
			"save the file as UTF-8, with LF or CRLF line ends")
	}
	return documents, err
}

// parse reads YAML. What it refuses must not reach Kustomize, which sets no limit on aliases.
func (l *layer) parse(text source.Text) ([]*kube.Node, error) {
	documents, findings := kube.Documents(text)
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Rule == kube.RuleYAML }); i >= 0 {
		return nil, &refusal{Finding: findings[i], fatal: true, certain: true}
	}
	if l.isLocal() {
		l.result.Findings = append(l.result.Findings, findings...)
	}
	return documents, nil
}

// A loader gives one of Kustomize's generators or transformers the files of a layer.
type loader struct {
	layer *layer
	at    source.Pos
	// anyFile says that the files need not be YAML.
	anyFile bool
}

func (ld loader) helpers() *resmap.PluginHelpers {
	return resmap.NewPluginHelpers(ld, ld.layer.deps.GetFieldValidator(), ld.layer.factory, types.DisabledPluginConfig())
}

// Load implements ifc.Loader.
func (ld loader) Load(written string) ([]byte, error) {
	text, err := ld.layer.open(written, ld.at)
	if err == nil && !ld.anyFile {
		_, err = ld.layer.documents(written, ld.at)
	}
	return []byte(text.Data), err
}

// Root implements ifc.Loader.
func (ld loader) Root() string { return ld.layer.root }

// Repo implements ifc.Loader.
func (loader) Repo() string { return "" }

// New implements ifc.Loader. No generator or transformer calls it.
func (loader) New(string) (ifc.Loader, error) { return nil, errors.ErrUnsupported }

// Cleanup implements ifc.Loader.
func (loader) Cleanup() error { return nil }

// asYAML writes plain data as JSON that reads the same as YAML, which forbids or folds some characters.
func asYAML(value any) []byte {
	data, _ := json.Marshal(value) // A failure gives an empty file, which Kustomize refuses or passes over.
	var out strings.Builder
	for _, r := range string(data) {
		if r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return []byte(out.String())
}
