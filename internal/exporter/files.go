package exporter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/klog/v2"
)

const (
	maxFileSize = 32 << 20
	// filePollPeriod applies only while inotify cannot watch every directory.
	filePollPeriod = 250 * time.Millisecond
	missingPeriod  = 2 * time.Second
)

// readOptional returns nil for a file that is absent or has no name.
func readOptional(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return content, err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// writeAtomically replaces a file so that a reader sees all of the old content or all of the new.
func writeAtomically(path string, content []byte) error {
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(path))
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// signal wakes one goroutine. Any number of raises before it looks count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// fileWatch raises a signal when a file is written, replaced, created or
// removed. It watches directories, since the kubelet replaces files by rename.
type fileWatch struct {
	changed signal
	// seen has each file's last state, which is nil if it was absent.
	seen   map[string]fs.FileInfo
	denied denials
	// inotify is nil on a host that has run out of instances.
	inotify *fsnotify.Watcher
}

// watchFiles starts to watch the files, which need not exist. An empty path is ignored.
func watchFiles(ctx context.Context, changed signal, paths []string) {
	w := &fileWatch{changed: changed, seen: map[string]fs.FileInfo{}, denied: denials{}}
	for _, path := range paths {
		if path != "" {
			w.seen[filepath.Clean(path)] = nil
		}
	}
	var err error
	if w.inotify, err = fsnotify.NewWatcher(); err != nil {
		klog.FromContext(ctx).Error(err, "Polling files instead of watching them; raise fs.inotify.max_user_instances")
	}
	next := w.look()
	go w.run(ctx, next)
}

func (w *fileWatch) run(ctx context.Context, next <-chan time.Time) {
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if w.inotify != nil {
		defer func() { _ = w.inotify.Close() }()
		events, overflows = w.inotify.Events, w.inotify.Errors
	}
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			// Two quick writes can leave a file's size and time as they were.
			if _, watched := w.seen[event.Name]; watched {
				w.changed.raise()
			}
		case err := <-overflows:
			klog.FromContext(ctx).Error(err, "File events may have been lost; comparing the files instead")
		case <-next:
		}
		next = w.look()
	}
}

// look renews the watches and compares every file with its last state, which
// also catches a swapped symbolic link. It returns when to look again if no event comes.
func (w *fileWatch) look() <-chan time.Time {
	next := w.renew()
	for path, before := range w.seen {
		now := w.stat(path)
		if !sameFile(before, now) {
			w.changed.raise()
		}
		w.seen[path] = now
	}
	return next
}

// stat returns nil for a file that cannot be seen.
func (w *fileWatch) stat(path string) (info fs.FileInfo) {
	_ = w.denied.try(path, func() (err error) {
		info, err = os.Stat(path)
		return err
	})
	return info
}

func (w *fileWatch) renew() (next <-chan time.Time) {
	if w.inotify == nil {
		return time.After(filePollPeriod)
	}
	watched := w.inotify.WatchList()
	for path := range w.seen {
		dir := filepath.Dir(path)
		if slices.Contains(watched, dir) {
			continue
		}
		err := w.denied.try(dir, func() error { return w.inotify.Add(dir) })
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			next = time.After(missingPeriod)
		} else if err != nil {
			return time.After(filePollPeriod)
		}
	}
	return next
}

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}
