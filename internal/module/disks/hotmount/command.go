// Package hotmount is `nearside disks`: the steps on a node that put a disk into a running pod.
// The kubelet and the CSI driver attach, format and mount the disk, for a holder pod. These steps
// only bind that mount, and never touch a device or remove a file.
package hotmount

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// The steps, which are also the values of a Job's operation annotation.
const (
	Hold    = "hold"
	Mount   = "mount"
	Unmount = "unmount"
)

// Where a kubelet keeps the volumes of a pod, below its pods directory and the pod's UID.
const (
	downwardAPIDir = "volumes/kubernetes.io~downward-api"
	claimsDir      = "volumes/kubernetes.io~csi"
)

// Step names what is to be mounted or unmounted.
type Step struct {
	// PodsDir is the kubelet's pods directory.
	PodsDir string
	// Pod and Holder are UIDs.
	Pod, Holder string
	// Volume names the PersistentVolume that the holder has mounted.
	Volume string
	// Anchor names a volume of Pod, and Name the directory in it at which the disk appears.
	Anchor, Name string
}

// Command returns the command line that runs an operation on s.
func (s Step) Command(operation string) []string {
	command := []string{"/bin/nearside", "disks", operation}
	s.flags(operation).VisitAll(func(f *flag.Flag) { command = append(command, "--"+f.Name+"="+f.Value.String()) })
	return command
}

func (s *Step) flags(operation string) *flag.FlagSet {
	flags := flag.NewFlagSet("nearside disks "+operation, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if operation != Hold {
		flags.StringVar(&s.PodsDir, "pods-dir", s.PodsDir, "")
		flags.StringVar(&s.Pod, "pod", s.Pod, "")
	}
	if operation == Mount {
		flags.StringVar(&s.Holder, "holder", s.Holder, "")
		flags.StringVar(&s.Volume, "volume", s.Volume, "")
		flags.StringVar(&s.Anchor, "anchor", s.Anchor, "")
		flags.StringVar(&s.Name, "name", s.Name, "")
	}
	return flags
}

// Run runs the step that follows `nearside disks` on the command line.
func Run(args []string) error {
	if len(args) == 0 || (args[0] != Hold && args[0] != Mount && args[0] != Unmount) {
		return errors.New("disks takes certificate, hold, mount or unmount; the disks module runs these steps itself")
	}
	var s Step
	flags := s.flags(args[0])
	err := flags.Parse(args[1:])
	if err == nil {
		err = check(flags)
	}
	if err != nil {
		return fmt.Errorf("disks %s: %w", args[0], err)
	}
	switch args[0] {
	case Mount:
		return bind(filepath.Join(s.PodsDir, s.Holder, claimsDir, s.Volume, "mount"), filepath.Join(s.PodsDir, s.Pod, downwardAPIDir, s.Anchor), s.Name)
	case Unmount:
		if err := unbind(filepath.Join(s.PodsDir, s.Pod, downwardAPIDir)); err != nil {
			return err
		}
		return release(s.PodsDir, s.Pod)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	hold(ctx.Done(), ReleasePath, time.Second)
	return nil
}

// check makes sure that each name is one element of a path.
func check(flags *flag.FlagSet) error {
	var faults []error
	flags.VisitAll(func(f *flag.Flag) {
		switch value := f.Value.String(); {
		case f.Name == "pods-dir":
			if !filepath.IsAbs(value) {
				faults = append(faults, fmt.Errorf("--pods-dir must be an absolute path, not %q", value))
			}
		case value == "" || value[0] == '.' || strings.Contains(value, "/"):
			faults = append(faults, fmt.Errorf("--%s must be a plain name, not %q", f.Name, value))
		}
	})
	return errors.Join(faults...)
}
