package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	// innerID is our user and group inside. It is not root, or nginx would look for a user to become.
	innerID = 1000
	// rootOptions leave room for the largest body twice over, since nginx may hold it while it is sent again.
	rootOptions = "size=640m,nr_inodes=1m,mode=755"
	// maxMemory stops a config that doubles a variable forty times.
	maxMemory = 1 << 30
	// mountPoint is where the new root is built. Any folder that every Linux has will do.
	mountPoint = "/proc"
)

// notBorrowed are the names of an image for which the sandbox has its own.
var notBorrowed = []string{"/dev", "/proc", "/sys", "/etc", "/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf"}

// namespaces gives the attributes that start a keeper in namespaces of its own.
func namespaces() (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: innerID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: innerID, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE},
	}, nil
}

// isolation is a root folder in memory and two networks, in each of which every address is local.
//
// The clients and nginx's listeners are in one network, and nginx itself and the stubs in the other.
// So a backend on port 80 is never mistaken for a listener on port 80.
type isolation struct {
	// borrowed are the mounts, and links the links, that nginx needs only to start.
	borrowed, links []string
	errands         chan func()
}

func isolate(needed []string, image string) (walls, error) {
	w := &isolation{errands: make(chan func())}
	go func() {
		runtime.LockOSThread() // A network namespace belongs to a thread.
		for errand := range w.errands {
			errand()
		}
	}()
	err := w.outside(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		return claimAllAddresses()
	})
	if err := cmp.Or(err, claimAllAddresses()); err != nil {
		return nil, fmt.Errorf("set up the network: %w", err)
	}
	if err := w.replaceRoot(needed, image); err != nil {
		return nil, fmt.Errorf("set up the root folder: %w", err)
	}
	return w, unix.Sethostname([]byte("sandbox"))
}

func claimAllAddresses() error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(lo); err != nil {
		return err
	}
	for _, size := range []int{net.IPv4len, net.IPv6len} {
		err := netlink.RouteAdd(&netlink.Route{
			LinkIndex: lo.Attrs().Index, Dst: &net.IPNet{IP: make(net.IP, size), Mask: make(net.IPMask, size)},
			Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// replaceRoot leaves nothing of the host's files but the needed ones and those of any image, and those read-only.
func (w *isolation) replaceRoot(needed []string, image string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := unix.Mount("tmpfs", mountPoint, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, rootOptions); err != nil {
		return os.NewSyscallError("mount", err)
	}
	for _, name := range slices.Sorted(slices.Values(needed)) {
		if slices.ContainsFunc(w.borrowed, func(b string) bool { return strings.HasPrefix(name+"/", b+"/") }) {
			continue
		}
		switch err := borrow(name, name); {
		case err == nil:
			w.borrowed = append(w.borrowed, name)
		case !errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if image != "" {
		if err := w.borrowImage(image, "/"); err != nil {
			return err
		}
	}
	if err := os.Chdir(mountPoint); err != nil {
		return err
	}
	if err := os.Mkdir("proc", folderMode); err != nil {
		return err
	}
	// This shows only our own processes. The linker needs it for a build that finds its libraries by
	// $ORIGIN, and any other can do without where a container forbids it.
	if unix.Mount("proc", "proc", "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "subset=pid") == nil {
		w.borrowed = append(w.borrowed, "/proc")
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH))
}

// borrowImage gives the new root the entries of a folder of an image. Its links are copied, never
// followed, since from here an absolute one would lead to the host's files.
func (w *isolation) borrowImage(image, folder string) error {
	entries, err := os.ReadDir(path.Join(image, folder))
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case name == "/etc" && entry.IsDir(): // The keeper writes there.
			err = cmp.Or(os.MkdirAll(mountPoint+name, folderMode), w.borrowImage(image, name))
		case slices.Contains(notBorrowed, name):
		case entry.Type() == fs.ModeSymlink:
			var target string
			if target, err = os.Readlink(image + name); err == nil {
				err, w.links = os.Symlink(target, mountPoint+name), append(w.links, name)
			}
		case entry.IsDir() || entry.Type().IsRegular():
			err, w.borrowed = borrow(image+name, name), append(w.borrowed, name)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// borrow mounts a file or a folder of the host's under a name in the new root.
func borrow(from, name string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	at := mountPoint + name
	if info.IsDir() {
		err = os.MkdirAll(at, folderMode)
	} else {
		err = cmp.Or(os.MkdirAll(path.Dir(at), folderMode), os.WriteFile(at, nil, fileMode))
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(from, at, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(unix.AT_FDCWD, at, unix.AT_RECURSIVE, readOnly))
}

func (*isolation) top() string { return "/" }

func (w *isolation) outside(f func() error) error {
	done := make(chan error)
	w.errands <- func() { done <- f() }
	return <-done
}

// confine sees to it that nginx gets none of our capabilities.
func (*isolation) confine() (*syscall.SysProcAttr, error) {
	return nil, os.NewSyscallError("prctl", cmp.Or(
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	))
}

// seal unmounts the binary and its libraries, which nginx has mapped by now. Even "root /" then serves nothing of the host's.
func (w *isolation) seal() error {
	for _, name := range w.links {
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	for _, name := range w.borrowed {
		if err := unix.Unmount(name, unix.MNT_DETACH); err != nil {
			return &fs.PathError{Op: "umount", Path: name, Err: err}
		}
		for os.Remove(name) == nil {
			name = path.Dir(name)
		}
	}
	return nil
}

// remove has nothing to do: the namespaces end with this process.
func (*isolation) remove() {}

// bindAnywhere lets a socket take an IPv6 address that only a route makes local.
func bindAnywhere(_, _ string, c syscall.RawConn) error {
	var optionErr error
	err := c.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) })
	return cmp.Or(err, optionErr)
}

// limitMemory does so where it may: a root without capabilities cannot limit another user's process.
func limitMemory(pid int) {
	if pid > 0 {
		_ = unix.Prlimit(pid, unix.RLIMIT_AS, &unix.Rlimit{Cur: maxMemory, Max: maxMemory}, nil)
	}
}
