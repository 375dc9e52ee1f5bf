package eal

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/nearside-operator/nearside/internal/numa"
)

// LauncherDir is where an init container leaves the launcher for an image that is not ours.
const LauncherDir = "/nearside"

const (
	program     = "nearside"
	stepInstall = "install"
	stepLaunch  = "launch"
)

// InstallCommand is the command of the init container.
func InstallCommand() []string { return []string{"/bin/" + program, "spp", stepInstall, LauncherDir} }

// Launch is a DPDK program that is to run on exclusive CPUs.
type Launch struct {
	// CPUs is how many the container asked for.
	CPUs    int
	Command []string
}

// Wrapped is the command of the container.
func (l Launch) Wrapped() []string {
	return append([]string{path.Join(LauncherDir, program), "spp", stepLaunch, "--cpus=" + strconv.Itoa(l.CPUs), End}, l.Command...)
}

// ParseLaunch reads what follows `nearside spp`.
func ParseLaunch(args []string) (Launch, error) {
	const usage = "usage: nearside spp install DIRECTORY, or nearside spp launch --cpus=N -- PROGRAM ARGUMENT..."
	var l Launch
	flags := flag.NewFlagSet(stepLaunch, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.IntVar(&l.CPUs, "cpus", 0, "")
	if len(args) == 0 || args[0] != stepLaunch || flags.Parse(args[1:]) != nil || flags.NArg() == 0 || l.CPUs < 1 {
		return l, fmt.Errorf("cannot read %q; %s", args, usage)
	}
	l.Command = flags.Args()
	return l, nil
}

// Pinned returns the command to run. It refuses CPUs that are not the container's own, since a
// polling thread in the shared pool would starve its neighbours and drop packets.
func (l Launch) Pinned(grant Grant) ([]string, error) {
	if grant.CPUs.Len() != l.CPUs {
		return nil, fmt.Errorf("the container asked for %d exclusive CPUs, but may run on %d (%s); "+
			"set the kubelet's cpuManagerPolicy to static, or spec.pinning to Host",
			l.CPUs, grant.CPUs.Len(), grant.CPUs)
	}
	args, err := Pin(l.Command[1:], grant)
	return slices.Concat(l.Command[:1], args), err
}

// Run is `nearside spp`. After a launch it returns only with an error.
func Run(args []string) error {
	if len(args) == 2 && args[0] == stepInstall {
		return install(args[1])
	}
	launch, err := ParseLaunch(args)
	if err != nil {
		return err
	}
	grant, err := ReadGrant(os.DirFS("/"))
	if err != nil {
		return err
	}
	command, err := launch.Pinned(grant)
	if err != nil {
		return err
	}
	file, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "nearside: starting %q\n", command)
	return syscall.Exec(file, command, os.Environ())
}

// ReadGrant finds the CPUs of this process, and their zone, below the root of a file system.
func ReadGrant(root fs.FS) (Grant, error) {
	status, err := fs.ReadFile(root, "proc/self/status")
	if err != nil {
		return Grant{}, err
	}
	_, rest, _ := strings.Cut(string(status), "\nCpus_allowed_list:")
	list, _, _ := strings.Cut(rest, "\n")
	cpus, err := numa.ParseCPUSet(strings.TrimSpace(list))
	if err != nil || cpus.Len() == 0 {
		return Grant{}, errors.Join(errors.New("/proc/self/status lists no CPUs"), err)
	}
	grant := Grant{CPUs: cpus}
	// A kernel without NUMA has no such link, and one zone.
	links, err := fs.Glob(root, fmt.Sprintf("sys/devices/system/cpu/cpu%d/node[0-9]*", cpus.IDs()[0]))
	if len(links) > 0 {
		grant.Zone, err = strconv.Atoi(strings.TrimPrefix(path.Base(links[0]), "node"))
	}
	return grant, err
}

// install copies this program. An init container can run again while the copy is in use, so it is replaced and not rewritten.
func install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(path.Join(dir, program+".new"))
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(0o755), target.Close()); err != nil {
		return err
	}
	return os.Rename(target.Name(), path.Join(dir, program))
}
