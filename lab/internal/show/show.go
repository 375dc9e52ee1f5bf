// Package show is the frame of a module's demo: its main function, headings, and the commands that it types.
package show

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
)

// Main runs a demo until it ends or is interrupted, and exits with 1 if it fails.
func Main(name string, run func(context.Context) error) {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// Heading begins a step.
func Heading(text string) { fmt.Printf("\n== %s\n\n", text) }

// Command prints a line of kubectl or its plugin, and runs it against a lab. No word of it may hold a space.
func Command(ctx context.Context, lab *controlplane.ControlPlane, input, line string) error {
	fmt.Println("$", line)
	words := strings.Fields(strings.Replace(line, "kubectl numa", "kubectl-numa", 1))
	path, err := assets.Program(words[0])
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, words[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + lab.Kubeconfig, "HOME=" + lab.Dir}, strings.NewReader(input), os.Stdout, os.Stderr
	return cmd.Run()
}
