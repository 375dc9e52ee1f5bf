package hotmount

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// ReleasePath is where a holder mounts its [ReleaseVolume].
const ReleasePath = "/release"

const released = "released"

// ReleaseVolume names the volume through which the holders of a pod learn that it is done
// with their disks. Deleting them again would not do: a kubelet does not cut short a grace
// period that has begun. It is a downward API volume, since an emptyDir would stop a drain.
func ReleaseVolume(pod string) string { return "held-for-" + pod }

// hold returns once it has been told to stop, and the disk has been released in dir.
// So a holder that is evicted keeps the disk attached for as long as the pod needs it.
func hold(stop <-chan struct{}, dir string, period time.Duration) {
	<-stop
	for {
		if _, err := os.Lstat(filepath.Join(dir, released)); err == nil {
			return
		}
		time.Sleep(period)
	}
}

// release lets the holders of a pod stop.
func release(podsDir, pod string) error {
	others, err := os.ReadDir(podsDir)
	for _, other := range others {
		if !other.IsDir() {
			continue
		}
		// Mkdir follows no link that a tenant may have left under that name.
		made := os.Mkdir(filepath.Join(podsDir, other.Name(), downwardAPIDir, ReleaseVolume(pod), released), 0o755)
		if !errors.Is(made, fs.ErrNotExist) && !errors.Is(made, fs.ErrExist) {
			err = errors.Join(err, made)
		}
	}
	return err
}
