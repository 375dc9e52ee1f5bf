// Command vm boots the VM lane, runs a command against it, and removes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nearside-operator/nearside/lab/internal/vm"
)

func main() {
	options := vm.Options{Log: os.Stderr}
	flag.StringVar(&options.Guest, "guest", "", "the directory with the guest's kernel, initramfs and root tree")
	flag.StringVar(&options.Tools, "tools", "", "the directory with kubelet, kube-proxy, olm and catalog")
	flag.StringVar(&options.Images, "images", "", "a pattern for the OCI layouts of the images to start with")
	flag.StringVar(&options.Logs, "logs", "dist/e2e/logs", "where to leave the logs")
	flag.BoolVar(&options.NoOLM, "no-olm", false, "leave OLM out")
	flag.BoolVar(&options.SignedKubelet, "signed-kubelet", false, "give the kubelet a serving certificate from the cluster's authority")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: vm [flags] COMMAND [ARGUMENT...]; `make e2e` and `make e2e-shell` set the flags")
		os.Exit(2)
	}

	log.SetLogger(klog.Background())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if vm.Isolated() {
		err = run(ctx, options, flag.Args())
	} else {
		err = vm.Isolate(ctx)
	}
	stop()
	if err == nil {
		return
	}
	// The isolated process has said what went wrong.
	if _, exited := errors.AsType[*exec.ExitError](err); vm.Isolated() || !exited {
		fmt.Fprintln(os.Stderr, "vm:", err)
	}
	os.Exit(1)
}

func run(ctx context.Context, options vm.Options, command []string) error {
	lane, err := vm.Start(ctx, options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(<-lane.Failed()) }()

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), lane.Env()...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("%s: %w; the lane's logs are in %s", command[0], errors.Join(err, context.Cause(ctx)), options.Logs)
	}
	return errors.Join(err, lane.Stop())
}
