package hotmount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nearside-operator/nearside/internal/module/disks"
)

// directory is an open directory. While it is open the kubelet cannot unmount it,
// so what was checked is what gets used.
type directory struct {
	fd   int
	stat unix.Stat_t
}

func open(at int, path string) (*directory, error) {
	fd, err := unix.Openat(at, path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	d := &directory{fd: fd}
	if err := unix.Fstat(fd, &d.stat); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *directory) close() { _ = unix.Close(d.fd) }

func (d *directory) path() string { return fmt.Sprintf("/proc/self/fd/%d", d.fd) }

// mounted reports whether d is the root of a mount.
func (d *directory) mounted() bool {
	var stat unix.Statx_t
	if unix.Statx(d.fd, "", unix.AT_EMPTY_PATH, 0, &stat) == nil && stat.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	}
	var parent unix.Stat_t // before Linux 5.8
	return unix.Fstatat(d.fd, "..", &parent, 0) == nil && parent.Dev != d.stat.Dev
}

func (d *directory) inMemory() bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(d.fd, &stat) == nil && stat.Type == unix.TMPFS_MAGIC
}

// bind mounts source at a name in anchor. Doing it again changes nothing.
func bind(sourcePath, anchorPath, name string) error {
	source, err := open(unix.AT_FDCWD, sourcePath)
	if err != nil {
		return fmt.Errorf("the holder has no such CSI volume; check the class, and DISKS_KUBELET_ROOT: %w", err)
	}
	defer source.close()
	if !source.mounted() {
		return errors.New("the holder's volume is not mounted yet")
	}
	anchor, err := open(unix.AT_FDCWD, anchorPath)
	if err != nil {
		return fmt.Errorf("the pod has no anchor volume: %w", err)
	}
	defer anchor.close()
	if !anchor.mounted() || !anchor.inMemory() {
		return errors.New("the pod's anchor volume is not a mount in memory, so the kubelet's clean-up would delete the files of a disk beneath it")
	}
	if err := unix.Mkdirat(anchor.fd, name, 0o555); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("making the mount point: %w", err)
	}
	target, err := open(anchor.fd, name)
	if err != nil {
		return err
	}
	defer target.close()
	if target.stat.Dev == source.stat.Dev && target.stat.Ino == source.stat.Ino {
		return nil
	}
	if entries, err := os.ReadDir(target.path()); err != nil || len(entries) > 0 || target.mounted() {
		return errors.Join(fmt.Errorf("%s is already in use; restart the pod to mount the disk", name), err)
	}
	return os.NewSyscallError("mount", unix.Mount(source.path(), target.path(), "", unix.MS_BIND, ""))
}

// unbind undoes every bind beneath a pod's anchors. It is never lazy: a disk that is in use stays.
func unbind(anchorsPath string) error {
	volumes, err := list(anchorsPath)
	for _, volume := range volumes {
		if !strings.HasPrefix(volume.Name(), disks.NamePrefix) {
			continue
		}
		points, listErr := list(filepath.Join(anchorsPath, volume.Name()))
		err = errors.Join(err, listErr)
		for _, point := range points {
			path := filepath.Join(anchorsPath, volume.Name(), point.Name())
			// EINVAL means that the path is no mount point, and ENOENT that it is gone.
			if e := unix.Unmount(path, unix.UMOUNT_NOFOLLOW); e != nil && !errors.Is(e, unix.EINVAL) && !errors.Is(e, unix.ENOENT) {
				err = errors.Join(err, fmt.Errorf("unmounting %s: %w", point.Name(), e))
			}
		}
	}
	return err
}

// list reads a directory. One that the kubelet has removed counts as empty.
func list(path string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}
