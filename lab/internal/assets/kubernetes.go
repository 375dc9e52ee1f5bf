package assets

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The Kubernetes programs that a lab uses.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubectl           = "kubectl"
)

// ReadyMadeEnv names a directory of Kubernetes programs to use in place of building them.
const ReadyMadeEnv = "KUBEBUILDER_ASSETS"

// All lists those programs.
var All = []string{Etcd, APIServer, ControllerManager, Scheduler, Kubectl}

// Kubernetes returns the path of a Kubernetes program: the ready-made one if
// there is one, or else the one in the user's cache, built on first use.
func Kubernetes(ctx context.Context, name string, progress io.Writer) (string, error) {
	paths, err := locate(ctx, []string{name}, progress)
	if err != nil {
		return "", err
	}
	return paths[0], nil
}

// KubernetesDir returns one directory that has the named Kubernetes programs, as envtest wants.
func KubernetesDir(ctx context.Context, names []string, progress io.Writer) (string, error) {
	paths, err := locate(ctx, names, progress)
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(paths[0])
	if slices.ContainsFunc(paths, func(path string) bool { return filepath.Dir(path) != dir }) {
		return gather(paths)
	}
	return dir, nil
}

// locate returns a path for each name, and builds the programs that are not ready-made.
func locate(ctx context.Context, names []string, progress io.Writer) (paths []string, err error) {
	readyMade := os.Getenv(ReadyMadeEnv)
	if readyMade != "" && !exists(readyMade) {
		return nil, fmt.Errorf("%s names %s, which does not exist; unset it to have the programs built", ReadyMadeEnv, readyMade)
	}
	var others []string
	for _, name := range names {
		if readyMade == "" || !exists(filepath.Join(readyMade, name)) {
			others = append(others, name)
			continue
		}
		path, err := filepath.Abs(filepath.Join(readyMade, name))
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	if len(others) == 0 {
		return paths, nil
	}
	dir, err := cached(ctx, others, progress)
	for _, name := range others {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, err
}

// gather links programs from several directories into one.
func gather(paths []string) (string, error) {
	cache, _, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("mixed-%.6x", sha256.Sum256([]byte(strings.Join(paths, "\n")))))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	for _, path := range paths {
		if err := os.Symlink(path, filepath.Join(dir, filepath.Base(path))); err != nil && !errors.Is(err, os.ErrExist) {
			return "", err
		}
	}
	return dir, nil
}

func cacheDir() (dir, version string, err error) {
	if version, err = KubernetesVersion(); err != nil {
		return "", "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", "", fmt.Errorf("no place to keep the Kubernetes programs: %w", err)
	}
	return filepath.Join(cache, "nearside", "kubernetes-"+version+"-"+runtime.GOARCH), version, nil
}

// cached returns the directory in the user's cache, once it has the named programs.
func cached(ctx context.Context, names []string, progress io.Writer) (string, error) {
	dir, version, err := cacheDir()
	if err != nil {
		return "", err
	}
	missing := func() []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return exists(filepath.Join(dir, name)) })
	}
	if len(missing()) == 0 {
		return dir, nil
	}
	unlock, err := lock(ctx, dir, progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	toBuild := missing()
	if len(toBuild) == 0 {
		return dir, nil
	}
	list := strings.Join(toBuild, ", ")
	fmt.Fprintf(progress, "Building %s for Kubernetes %s into %s. This is done once.\n", list, version, dir)
	if err := install(ctx, toBuild, version, dir, progress); err != nil {
		return "", fmt.Errorf("building %s: %w", list, err)
	}
	return dir, nil
}

// lock keeps labs that start together from building the same program.
func lock(ctx context.Context, dir string, progress io.Writer) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	// A file system without locks gives another error, and the build goes ahead.
	for tries := 0; errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); tries++ {
		if tries == 0 {
			fmt.Fprintf(progress, "Waiting for another build in %s\n", dir)
		}
		select {
		case <-ctx.Done():
			unlock()
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
	return unlock, nil
}
