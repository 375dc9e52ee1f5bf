package exporter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"k8s.io/klog/v2"
)

// The entries of a kubelet's root directory that can hold secrets. The DaemonSet has a mask for each.
var (
	secretDirs  = []string{"pki", "plugins", "pods"}
	secretFiles = []string{"bootstrap-kubeconfig", "config.json", "kubeconfig"}
)

// emptyMask is the file that the DaemonSet mounts over each secret file.
const emptyMask = "empty"

// placeMasks makes the mount points at which the runtime puts an empty file in the mirror's container.
// No mount point can be made in the read-only kubelet directory, and nodes differ in the secret files
// that they have. So each mount point is a link to the secret if there is one, and else a spare file.
func placeMasks(kubeletRoot, dir string) error {
	if err := os.WriteFile(filepath.Join(dir, emptyMask), nil, 0o600); err != nil {
		return err
	}
	for _, name := range secretFiles {
		if err := placeMask(filepath.Join(kubeletRoot, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func placeMask(secret, mountPoint string) error {
	// An init container runs again after a reboot.
	if err := os.Remove(mountPoint); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if info, err := os.Lstat(secret); err == nil && info.Mode().IsRegular() {
		return os.Symlink(secret, mountPoint)
	}
	return os.WriteFile(mountPoint, nil, 0o600)
}

const (
	remountFile = "remounted"
	// remountGap is how long a container must run for the kubelet to restart it without a delay.
	remountGap = 10 * time.Minute
)

// mounts notices when the node replaces a file that the mirror's container has mounted or masked.
// The kernel then drops the mask, or keeps the old file, and only a new container puts that right.
type mounts struct {
	*MirrorOptions
	// masked are the secrets that were there, and empty, when the mirror started.
	masked []string
	// mounted says that the configuration file was there too.
	mounted bool
}

func newMounts(log klog.Logger, o *MirrorOptions) *mounts {
	_, err := os.Stat(o.files.File)
	m := &mounts{MirrorOptions: o, mounted: err == nil}
	for _, name := range slices.Concat(secretDirs, secretFiles) {
		path := filepath.Join(o.KubeletRoot, name)
		if hasContent(path) {
			log.Info("A secret of the node is not masked; if it is newer than this pod, delete the pod", "path", path)
		} else if _, err := os.Lstat(path); err == nil {
			m.masked = append(m.masked, path)
		}
	}
	return m
}

// check returns an error if the mirror should exit, so that the kubelet starts it again.
func (m *mounts) check() error {
	path := m.replaced()
	if path == "" {
		return nil
	}
	marker := filepath.Join(m.StateDir, remountFile)
	if last, err := os.Stat(marker); err == nil && time.Since(last.ModTime()) < remountGap {
		return nil
	}
	if err := writeAtomically(marker, nil); err != nil {
		return fmt.Errorf("writing to --state-dir: %w", err)
	}
	return fmt.Errorf("the node has replaced %s; exiting, so that a new container mounts it again", path)
}

func (m *mounts) replaced() string {
	if i := slices.IndexFunc(m.masked, hasContent); i >= 0 {
		return m.masked[i]
	}
	if m.mounted && isUnlinked(m.files.File) {
		return m.files.File
	}
	return ""
}

func isUnlinked(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Nlink == 0
}

// hasContent reports whether a file or directory is not empty. It opens no file, since that may be a secret.
func hasContent(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	if !info.IsDir() {
		return info.Mode().IsRegular() && info.Size() > 0
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is hidden
	return len(entries) > 0
}
