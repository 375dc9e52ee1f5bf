package assets

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// source returns a program's package, and the name that the go command gives its executable.
func source(name string) (pkg, executable string) {
	if name == Etcd {
		return "go.etcd.io/etcd/server/v3", "server"
	}
	return "k8s.io/kubernetes/cmd/" + name, name
}

// install builds programs beside dir's finished ones, so that an interrupted build leaves none half written.
func install(ctx context.Context, names []string, version, dir string, progress io.Writer) error {
	partial := filepath.Join(dir, "partial")
	defer func() { _ = os.RemoveAll(partial) }() // the next build overwrites what is left
	if err := build(ctx, names, version, partial, progress); err != nil {
		return err
	}
	for _, name := range names {
		_, executable := source(name)
		if err := os.Rename(filepath.Join(partial, executable), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// unshared are the larger trees of packages that little but these programs imports. They compile a quarter faster without
// debug information and inlining. Other packages keep their flags, and so their place in the build cache.
var unshared = []string{
	"go.etcd.io/etcd/server", "k8s.io/kube-aggregator", "k8s.io/kubernetes/cmd/kube-apiserver", "k8s.io/kubernetes/cmd/kube-controller-manager",
	"k8s.io/kubernetes/pkg/controller", "k8s.io/kubernetes/pkg/controlplane", "k8s.io/kubernetes/pkg/generated", "k8s.io/kubernetes/pkg/kubeapiserver",
	"k8s.io/kubernetes/pkg/quota", "k8s.io/kubernetes/pkg/registry", "k8s.io/kubernetes/plugin",
}

// build uses one go command, which links one program while it compiles the next.
func build(ctx context.Context, names []string, version, dir string, progress io.Writer) error {
	args := []string{"build", "-v", "-trimpath", "-buildvcs=false", "-ldflags", linkerFlags(version), "-o", dir + "/"}
	for _, tree := range unshared {
		args = append(args, "-gcflags="+tree+"/...=-dwarf=false -l")
	}
	for _, name := range names {
		pkg, _ := source(name)
		args = append(args, pkg)
	}
	cmd, err := goCommand(ctx, args...)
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
	complaints := showProgress(lines, progress)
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
func showProgress(output io.Reader, progress io.Writer) string {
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
			fmt.Fprintf(progress, "  Kubernetes: %d modules downloaded, %d packages compiled, %s\n", downloaded, compiled, shown.Sub(start).Round(time.Second))
		}
	}
	return complaints.String()
}
