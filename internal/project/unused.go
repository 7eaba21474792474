package project

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/ngxproof/ngxproof/internal/nginx/likeness"
	"github.com/ngxproof/ngxproof/internal/nginx/syntax"
)

// EditedButUnused names, in order, the files that read like nginx's and differ between two trees, but
// are part of no target in either: snippets that nothing includes, sites that are off, templates.
// A comparison of the targets says nothing about them.
func EditedButUnused(ctx context.Context, before, after *Project) ([]string, error) {
	names := slices.Concat(before.nginxLike, after.nginxLike)
	names = slices.DeleteFunc(names, func(name string) bool { return before.used[name] || after.used[name] })
	slices.Sort(names)
	var edited []string
	for _, name := range slices.Compact(names) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		was, is := contents(before.FS, name), contents(after.FS, name)
		if !bytes.Equal(was, is) && (hasDirective(was) || hasDirective(is)) {
			edited = append(edited, name)
		}
	}
	return edited, nil
}

// contents gives nil for a file that cannot be read. No target needs it, so that is no fault.
func contents(fsys fs.FS, name string) []byte {
	f, err := fsys.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, syntax.MaxFileSize))
	return data
}

// hasDirective reports whether some line is a directive of nginx. It goes by lines, since a template
// does not parse.
func hasDirective(data []byte) bool {
	for line := range bytes.Lines(data) {
		words := strings.Fields(string(line))
		if len(words) > 0 && likeness.IsDirective(strings.TrimSuffix(words[0], ";")) && (bytes.ContainsRune(line, ';') || words[len(words)-1] == "{") {
			return true
		}
	}
	return false
}
