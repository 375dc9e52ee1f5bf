package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// ScratchParent returns the directory for state that is synced often: shared
// memory if it has room for etcd, and otherwise the usual temporary directory.
var ScratchParent = sync.OnceValue(func() string {
	const shm, room, writable = "/dev/shm", 2 << 30, 2
	var stat syscall.Statfs_t
	if syscall.Statfs(shm, &stat) == nil && stat.Bavail*uint64(stat.Bsize) >= room && syscall.Access(shm, writable) == nil {
		return shm
	}
	// A socket's path has some 100 bytes, and a lab needs most of them itself.
	const longest = 24
	if len(os.TempDir()) > longest {
		return "/tmp"
	}
	return os.TempDir()
})

// The janitor waits for its input to close, which also happens when the lab is
// killed. The second try is for files that dying children were still writing.
const janitor = `trap '' HUP INT TERM; read -r _; rm "$1" -- "$2" || { sleep 1; rm "$1" -- "$2"; }`

// RemoveAtExit has a path removed when this process ends, even if it is killed,
// or earlier when remove is called.
func RemoveAtExit(path string) (remove func() error, err error) {
	flags := "-f"
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		flags = "-rf"
	}
	cmd := exec.Command("/bin/sh", "-c", janitor, "nearside-lab-janitor", flags, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var input io.Closer
	if input, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the janitor for %s: %w", path, err)
	}
	return sync.OnceValue(func() error {
		_ = input.Close() // Wait reports what came of it
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("removing %s: %w", path, err)
		}
		return nil
	}), nil
}
