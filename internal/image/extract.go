package image

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// The limits are some ten times the largest images that hold an nginx.
const (
	maxBytes   = 8 << 30
	maxEntries = 1 << 20
)

// extract writes the files of an archive below a folder. They belong to us, and all can be read.
func extract(archive io.Reader, folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	in, room := tar.NewReader(archive), int64(maxBytes)
	for range maxEntries {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			// A layer that fails its digest ends the archive as usual, and says so only after that.
			_, err = io.Copy(io.Discard, archive)
			return err
		} else if err != nil {
			return err
		}
		if room -= header.Size; room < 0 {
			return fmt.Errorf("it unpacks to more than %d GiB", maxBytes>>30)
		}
		// The upper layers come first, so what exists already stays.
		if err := create(root, header, in); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return fmt.Errorf("it has more than %d files", maxEntries)
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Join(".", header.Name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		if err := root.Link(path.Join(".", header.Linkname), name); !errors.Is(err, fs.ErrNotExist) { // An upper layer may have deleted it.
			return err
		}
	case tar.TypeReg:
		f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|header.FileInfo().Mode()&0o111)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return cmp.Or(err, f.Close())
	}
	return nil
}
