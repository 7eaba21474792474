package helm

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/ngxproof/ngxproof/internal/render/helm/gotpl"
	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A folder reads the files of a chart as Helm does.
type folder struct {
	*run
	dir   string
	rules *ignore.Rules
	files []*archive.BufferedFile
	size  int64
	seen  int
}

func (r *run) loadFolder(dir string, standing gotpl.Standing) (*chart.Chart, error) {
	f := &folder{run: r, dir: r.repo.Join(dir), rules: ignore.Empty()}
	name := r.repo.Join(dir, ignore.HelmIgnore)
	if data, err := fs.ReadFile(r.repo, name); err == nil {
		if f.rules, err = ignore.Parse(bytes.NewReader(data)); err != nil {
			line := bytes.Count(data[:max(bytes.Index(data, []byte("**")), 0)], []byte("\n")) + 1
			return nil, fault(job.RuleFailed, source.Pos{File: name, Line: line}, "Helm refuses .helmignore: %v", err)
		}
	}
	f.rules.AddDefaults()
	if err := f.read("."); err != nil {
		return nil, err
	}
	r.used[f.dir] = true
	return r.assemble(f.files, &home{standing: standing, dir: f.dir, at: source.Pos{File: path.Join(f.dir, chartFile), Line: 1}}, 0)
}

func (f *folder) read(dir string) error {
	entries, err := fs.ReadDir(f.repo, path.Join(f.dir, dir))
	if err == nil && strings.Count(dir, "/") > maxDepth {
		err = errors.New("folders are nested too deep, or a link leads back to one above it")
	}
	if err != nil {
		return unreadable(path.Join(f.dir, dir), err)
	}
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); name != ".git" { // A chart may be the top of its repository.
			if err := f.take(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folder) take(name string) error {
	full := path.Join(f.dir, name)
	info, err := fs.Stat(f.repo, full)
	switch f.seen++; {
	case err != nil:
		return unreadable(full, err)
	case f.rules.Ignore(name, info):
		return nil
	case f.seen > maxFiles || f.size+info.Size() > archive.MaxDecompressedChartSize:
		return undecided(source.Pos{File: full}, "the chart has over %d files or %d MiB: list what is no part of it in .helmignore",
			maxFiles, archive.MaxDecompressedChartSize>>20)
	case info.IsDir():
		return f.read(name)
	}
	data, err := fs.ReadFile(f.repo, full)
	if err != nil {
		return unreadable(full, err)
	}
	f.size += int64(len(data))
	f.files = append(f.files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
	return nil
}

func unreadable(name string, err error) error {
	if _, outside := errors.AsType[*source.OutsideError](err); outside || errors.Is(err, source.ErrAbove) {
		return undecided(source.Pos{File: name}, "cannot read %s: %v", name, source.Cause(err))
	}
	return fault(job.RuleFailed, source.Pos{File: name}, "cannot read %s: %v", name, source.Cause(err))
}
