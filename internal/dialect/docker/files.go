package docker

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/container"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
	"github.com/ngxproof/ngxproof/internal/source"
)

const (
	// maxEntries bounds the listing of a folder that is not nginx's own, such as a whole application.
	// The folders that are left over are unknown.
	maxEntries = 1000
	// maxConfigEntries is the same for a folder of configs, which may have a file for each of thousands of sites.
	maxConfigEntries = 50_000
	// maxOtherSize is the largest file that is read although nothing says that it is a config.
	maxOtherSize = 64 << 10
	// maxDockerSize bounds Dockerfiles, Compose files and env files. Real ones have a few kilobytes.
	maxDockerSize = 4 << 20
)

// assets are the extensions of what is served or run, and never configures anything.
const assets = ` .html .htm .css .scss .less .js .mjs .cjs .jsx .ts .tsx .vue .svelte .map .json .xml .md .rst .pdf .svg .png .jpg .jpeg .gif
	.webp .avif .ico .woff .woff2 .ttf .otf .eot .mp3 .mp4 .webm .wasm .zip .gz .br .jar .lock .php .py .rb .go .java .cs .c .h .rs .sql `

// readFile reads a file that describes containers.
func readFile(repo *source.Repo, name string) (string, error) {
	info, err := repo.Stat(name)
	if err == nil && info.Size() > maxDockerSize {
		return "", refusal(source.Pos{File: name, Line: 1}, "the file is larger than %d MiB", maxDockerSize>>20)
	}
	data, err := fs.ReadFile(repo, name)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", name, source.Cause(err))
	}
	return string(data), nil
}

// checkSaved refuses a Dockerfile or an env file whose encoding or line ends its tool cannot read.
func checkSaved(tool string, text source.Text) error {
	switch {
	case isUnknown(text.Data):
		return refusal(text.Locate(1, 0), "%s cannot read this file: save it as UTF-8", tool)
	case strings.Contains(strings.TrimSpace(text.Data), "\r") && !strings.Contains(text.Data, "\n"):
		return refusal(text.Locate(1, 0), "%s reads this file as one line, since its lines end in lone carriage returns: save it with LF or CRLF", tool)
	}
	return nil
}

func exists(repo *source.Repo, name string) bool {
	_, err := repo.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// isConfigPath reports whether a path in a container is where nginx's configuration or start scripts are kept.
func isConfigPath(name string) bool {
	parts := strings.Split(name, "/")
	has := func(names ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(names, part) })
	}
	return has("conf.d", "docker-entrypoint.d") || has("nginx", "openresty") && has("etc", "conf") && !has("html", "www")
}

func isConfigName(name string) bool {
	base := path.Base(name)
	return strings.Contains(base, ".conf") && !strings.Contains(base, ".config") || strings.HasSuffix(base, ".template")
}

// A listing is a file or folder of the repository as a container gets it.
type listing struct {
	// files are by their path below it. A single file is ".".
	files map[string]container.File
	// unlisted are the paths below it that were not looked into.
	unlisted []string
}

// list gives the files at name, which go to the path at. Shallow ones come first, so that a limit spares
// them. skip tells the names to leave out.
func list(repo *source.Repo, name, at string, skip func(name string, folder bool) bool) listing {
	out := listing{files: map[string]container.File{}}
	if info, err := repo.Stat(name); err != nil || !info.IsDir() {
		out.files["."] = load(repo, name, at, true)
		return out
	}
	room := maxEntries
	if isConfigPath(at) {
		room = maxConfigEntries
	}
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		if room <= 0 || slices.Contains([]string{".git", "node_modules", "vendor"}, path.Base(dir)) {
			out.unlisted = append(out.unlisted, dir)
			continue
		}
		entries, err := fs.ReadDir(repo, path.Join(name, dir))
		if err != nil || len(entries) > room {
			out.unlisted, entries = append(out.unlisted, dir), entries[:min(room, len(entries))]
		}
		room -= len(entries)
		for _, entry := range entries {
			below := path.Join(dir, entry.Name())
			switch full := repo.Join(name, below); {
			case skip(full, entry.IsDir()):
			case entry.IsDir():
				queue = append(queue, below)
			case entry.Type()&fs.ModeSymlink != 0 && isFolder(repo, full):
				out.unlisted = append(out.unlisted, below)
			default:
				out.files[below] = load(repo, full, path.Join(at, below), false)
			}
		}
	}
	return out
}

func isFolder(repo *source.Repo, name string) bool {
	info, err := repo.Stat(name)
	return err == nil && info.IsDir()
}

// load reads a file if it may matter to nginx. Any other only exists. named says that it was picked by itself.
func load(repo *source.Repo, name, at string, named bool) container.File {
	file := container.File{Text: source.Text{Data: name}, Pos: source.Pos{File: name, Line: 1}, Unknown: true}
	limit := int64(maxOtherSize)
	switch {
	case isConfigPath(at), isConfigName(name), isConfigName(at):
		limit = syntax.MaxFileSize
	case !named && path.Ext(name) != "" && slices.Contains(assetExtensions(), strings.ToLower(path.Ext(name))):
		return file
	}
	info, err := repo.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return file
	}
	file.NoExec, file.Data = info.Mode()&0o111 == 0, fmt.Sprint(name, " ", info.Size())
	if info.Size() <= limit {
		if data, err := fs.ReadFile(repo, name); err == nil {
			file.Text, file.Unknown = source.FileText(name, data), false
		}
	}
	return file
}

var assetExtensions = sync.OnceValue(func() []string { return strings.Fields(assets) })
