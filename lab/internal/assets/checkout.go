// Package assets finds what a lab runs: the checkout, Nearside's own programs,
// and the Kubernetes programs, which it builds on first use.
package assets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
)

// Checkout returns the root of the source tree. It looks above the running
// program, so that bin/lab works from anywhere, and then above the working
// directory, which is where tests find it.
var Checkout = sync.OnceValues(func() (string, error) {
	for _, start := range []func() (string, error){os.Executable, os.Getwd} {
		dir, err := start()
		for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if exists(filepath.Join(dir, "lab", "go.mod")) {
				return dir, nil
			}
		}
	}
	return "", errors.New("cannot find the Nearside checkout; leave the lab in its bin directory, or run it from inside the checkout")
})

// Program returns the path of one of Nearside's programs: beside the running one, or else in the checkout's bin.
func Program(name string) (string, error) {
	if self, err := os.Executable(); err == nil && exists(filepath.Join(filepath.Dir(self), name)) {
		return filepath.Join(filepath.Dir(self), name), nil
	}
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", name)
	if !exists(path) {
		return "", fmt.Errorf("%s is missing; run `make lab` in %s", path, root)
	}
	return path, nil
}

var kubernetesRequirement = regexp.MustCompile(`(?m)^\s*k8s\.io/kubernetes (v1\.\d+\.\d+)`)

// KubernetesVersion returns the version that the lab's module pins, such as v1.37.2.
var KubernetesVersion = sync.OnceValues(func() (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "lab", "go.mod")
	module, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	match := kubernetesRequirement.FindSubmatch(module)
	if match == nil {
		return "", fmt.Errorf("%s does not require k8s.io/kubernetes", path)
	}
	return string(match[1]), nil
})

// ModuleDir returns the directory of a module, and downloads it if need be. From is the directory of one that requires it, relative to the lab's.
func ModuleDir(ctx context.Context, from, module string) (string, error) {
	if _, err := goOutput(ctx, "-C", from, "mod", "download", module); err != nil {
		return "", err
	}
	return goOutput(ctx, "-C", from, "list", "-m", "-f", "{{.Dir}}", module)
}

func goCommand(ctx context.Context, args ...string) (*exec.Cmd, error) {
	root, err := Checkout()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = filepath.Join(root, "lab"), append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	// An interrupt lets the go command remove its own scratch files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT}
	return cmd, nil
}

func goOutput(ctx context.Context, args ...string) (string, error) {
	cmd, err := goCommand(ctx, args...)
	if err != nil {
		return "", err
	}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
