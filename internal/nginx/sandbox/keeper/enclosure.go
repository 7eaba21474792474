package keeper

import (
	"os"
	"path/filepath"
	"syscall"
)

// nobody is the user that nginx runs as when we are root, whom no folder would stop.
const nobody = 65534

// An enclosure confines nginx's paths where there are no namespaces.
//
// The printer makes every path relative to a working folder inside it. Once nginx runs, the enclosure
// loses all its permissions, and the system refuses to follow ".." through it.
type enclosure struct{ folder string }

func enclose() (walls, string, error) {
	folder, err := os.MkdirTemp("", "ngxproof-")
	if err != nil {
		return nil, "", err
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return nil, "", err
	}
	w := enclosure{folder}
	return w, folder, os.Mkdir(w.top(), folderMode)
}

func (w enclosure) top() string { return filepath.Join(w.folder, "top") }

func (enclosure) outside(f func() error) error { return f() }

func (enclosure) confine() (*syscall.SysProcAttr, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

func (w enclosure) seal() error { return os.Chmod(w.folder, 0) }

func (w enclosure) remove() { _ = removeEnclosure(w.folder) }

func removeEnclosure(folder string) error {
	_ = os.Chmod(folder, 0o700) // It may be gone already.
	return os.RemoveAll(folder)
}
