package syntax

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

var (
	// ErrTooLarge is the answer for a file of more than MaxFileSize bytes.
	ErrTooLarge = errors.New("the file is too large")
	errFolder   = errors.New("it is a folder")
)

// A Reader loads configs from one tree. It reads and parses each file once, however many configs
// include it and however often. It is safe for concurrent use.
type Reader struct {
	fsys fs.FS
	// system is fsys, if that is the file system of a container.
	system System

	mu    sync.Mutex
	files map[string]func() (*File, error)
}

// A File is one parsed file, with its includes not followed. It is shared and never changes.
type File struct {
	// Directives are, for the output of nginx -T, those of the main file in it.
	Directives []*Directive
	Findings   []finding.Finding
	// Link is set for a file that holds nothing but a path. That is how git checks out a symbolic
	// link where the system has none.
	Link string

	name string
	// dump is set for the output of nginx -T.
	dump *dump
}

// IsDump reports whether the file is the output of nginx -T, with more in it than a main file.
func (f *File) IsDump() bool { return f.dump != nil && len(f.dump.sections) > 1 }

// NewReader gives a Reader of the files in fsys.
func NewReader(fsys fs.FS) *Reader {
	return &Reader{fsys: fsys, files: map[string]func() (*File, error){}}
}

// File gives the named file. An error says that it could not be read; syntax errors are findings.
func (r *Reader) File(name string) (*File, error) {
	r.mu.Lock()
	get := r.files[name]
	if get == nil {
		get = sync.OnceValues(func() (*File, error) { return r.parse(name) })
		r.files[name] = get
	}
	r.mu.Unlock()
	return get()
}

func (r *Reader) parse(name string) (*File, error) {
	if r.system != nil {
		return r.parseExactly(name)
	}
	data, err := r.read(name)
	if err != nil {
		return nil, source.Cause(err)
	}
	text, findings := decode(name, data)
	if d := parseDump(name, text); d != nil {
		// The encoding of a dump is that of the shell that saved it. nginx never saw it.
		return &File{name: name, Directives: d.main.Directives, Findings: d.main.Findings, dump: d}, nil
	}
	directives, more := parseText(name, text, 1, nil)
	return &File{name: name, Directives: directives, Findings: append(findings, more...), Link: linkText(text)}, nil
}

func (r *Reader) read(name string) ([]byte, error) {
	info, err := fs.Stat(r.fsys, name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errFolder
	case !info.Mode().IsRegular():
		return nil, source.ErrIrregular
	case info.Size() > MaxFileSize:
		return nil, ErrTooLarge
	}
	f, err := r.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// The size is only a hint: the file may grow, and git may convert its line ends.
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, MaxFileSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileSize {
		return nil, ErrTooLarge
	}
	return data.Bytes(), nil
}

// linkText gives the path that text consists of, or "".
func linkText(text string) string {
	text = strings.TrimRight(text, "\r\n")
	if len(text) >= bufferSize || !strings.Contains(text, "/") || strings.ContainsAny(text, " \t\r\n;{}#\"'\x00") {
		return ""
	}
	return text
}

// FirstWord gives the first word of a file, of which head is the start, or reports that the file is
// the output of nginx -T. It tells cheaply whether a file may be a config at all.
func FirstWord(head []byte) (word string, dump bool) {
	text, _ := decode("", head)
	if startsAsDump(text) {
		return "", true
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line[:strings.IndexAny(line+" ", " \t{;")], false
		}
	}
	return "", false
}
