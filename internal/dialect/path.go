package dialect

import (
	"path"
	"strings"
)

// LooksLikeFile tells by its name whether a path, of which nothing else is known, is meant for a file.
func LooksLikeFile(name string) bool {
	extension := path.Ext(strings.TrimPrefix(path.Base(name), "."))
	return len(extension) > 1 && extension != ".d" || strings.HasSuffix(name, "htpasswd") || strings.HasSuffix(name, "_params") ||
		path.Base(name) == "default" && strings.HasPrefix(path.Base(path.Dir(name)), "sites-")
}
