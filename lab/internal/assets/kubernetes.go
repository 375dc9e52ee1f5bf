package assets

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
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

// Kubernetes returns the path of a Kubernetes program: the ready-made one if
// there is one, or else the one in the user's cache, built on first use.
func Kubernetes(ctx context.Context, name string, progress io.Writer) (string, error) {
	if dir := os.Getenv(ReadyMadeEnv); dir != "" {
		if !exists(dir) {
			return "", fmt.Errorf("%s names %s, which does not exist; unset it to have the programs built", ReadyMadeEnv, dir)
		}
		if path := filepath.Join(dir, name); exists(path) {
			return filepath.Abs(path)
		}
	}
	return cached(ctx, name, progress)
}

// KubernetesDir returns one directory with all the Kubernetes programs, as envtest wants.
func KubernetesDir(ctx context.Context, progress io.Writer) (string, error) {
	var paths []string
	together := true
	for _, name := range []string{Etcd, APIServer, ControllerManager, Scheduler, Kubectl} {
		path, err := Kubernetes(ctx, name, progress)
		if err != nil {
			return "", err
		}
		paths = append(paths, path)
		together = together && filepath.Dir(path) == filepath.Dir(paths[0])
	}
	if together {
		return filepath.Dir(paths[0]), nil
	}
	return gather(paths)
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

func cached(ctx context.Context, name string, progress io.Writer) (string, error) {
	dir, version, err := cacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	if exists(path) {
		return path, nil
	}
	unlock, err := lock(ctx, dir, progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(path) {
		return path, nil
	}
	fmt.Fprintf(progress, "Building %s for Kubernetes %s into %s. This is done once.\n", name, version, dir)
	if err := build(ctx, name, version, path+".partial", progress); err != nil {
		return "", fmt.Errorf("building %s: %w", name, err)
	}
	return path, os.Rename(path+".partial", path)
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

func build(ctx context.Context, name, version, output string, progress io.Writer) error {
	source := "k8s.io/kubernetes/cmd/" + name
	if name == Etcd {
		source = "go.etcd.io/etcd/server/v3"
	}
	cmd, err := goCommand(ctx, "build", "-v", "-trimpath", "-buildvcs=false", "-ldflags", linkerFlags(version), "-o", output, source)
	if err != nil {
		return err
	}
	lines, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	complaints := showProgress(name, lines, progress)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, complaints)
	}
	return nil
}

// linkerFlags stamps the version, without which the programs call themselves v0.0.0.
func linkerFlags(version string) string {
	flags, minor := "-s -w", strings.Split(version, ".")[1]
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s", pkg, version, minor)
	}
	return flags
}

// showProgress sums up the output of go build -v, and returns the lines that were not progress.
func showProgress(name string, output io.Reader, progress io.Writer) string {
	var complaints strings.Builder
	downloaded, compiled := 0, 0
	start := time.Now()
	shown := start
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch line := lines.Text(); {
		case strings.HasPrefix(line, "go: downloading "):
			downloaded++
		case !strings.Contains(line, " "):
			compiled++
		default:
			complaints.WriteString(line + "\n")
		}
		if time.Since(shown) > 10*time.Second {
			shown = time.Now()
			fmt.Fprintf(progress, "  %s: %d modules downloaded, %d packages compiled, %s\n", name, downloaded, compiled, shown.Sub(start).Round(time.Second))
		}
	}
	return complaints.String()
}
