package vm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// The lane's network. It has no default route, so nothing in it can reach anything outside.
const (
	hostAddress  = "192.168.77.1"
	guestAddress = "192.168.77.2"
	podRange     = "10.244.0.0/24"
	serviceRange = "10.96.0.0/16"
	tapDevice    = "guest0"

	// Registry is the address of the lane's registry.
	Registry = hostAddress + ":5000"
)

const isolatedEnv = "NEARSIDE_VM_ISOLATED"

// Isolated reports whether Isolate started this process.
func Isolated() bool { return os.Getenv(isolatedEnv) != "" }

// Isolate runs this program again in new network and mount namespaces.
// They have no names, so they end with it, however it ends.
func Isolate(ctx context.Context) error {
	// The death signal is tied to the thread that forks.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Args[0], cmd.Env = os.Args[0], append(os.Environ(), isolatedEnv+"=true")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making the lane's namespaces, which needs root: %w", err)
	}
	return cmd.Wait()
}

func makeNetwork(ctx context.Context) error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, device := range interfaces {
		if device.Flags&net.FlagUp != 0 {
			return errors.New("the lane needs a network namespace of its own, and this one is in use; unset " + isolatedEnv)
		}
	}
	for _, line := range []string{
		"link set lo up",
		"tuntap add " + tapDevice + " mode tap",
		"address add " + hostAddress + "/24 dev " + tapDevice,
		"link set " + tapDevice + " up",
		"route add " + podRange + " via " + guestAddress,
		"route add " + serviceRange + " via " + guestAddress, // the guest's kube-proxy serves this side too
	} {
		if err := run(ctx, "ip", strings.Fields(line)...); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, program string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return nil
}
