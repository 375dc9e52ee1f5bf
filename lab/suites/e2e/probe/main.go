// Command probe is the suite's view of a node from inside, independent of the exporter.
// It runs in a privileged pod that shares the node's processes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	podResourcesSocket = "/var/lib/kubelet/pod-resources/kubelet.sock"
	// kubeletRoot is reached through the node's first process.
	kubeletRoot = "/proc/1/root/var/lib/kubelet"
)

const usage = `usage: probe COMMAND
  serve RESOURCE       offer two made-up devices in each of zones 0 and 1
  drive DRIVER         stand in for a DRA driver of that name, and prepare nothing
  allocations          print the kubelet's pod-resources replies
  find CONTAINER NAME  list the files of that name that a container can see
  mounts CONTAINER     print a container's mount table
  size CONTAINER PATH  print the size of a file as a container sees it
  drop-certificate     remove the kubelet's self-signed certificate and its key
  replace-config-json  replace the kubelet's config.json with a copy, by rename
  stop-kubelet         end the kubelet, for the node to start it again`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx, append(os.Args[1:], "", "", ""))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch args[0] {
	case "serve":
		return serveDevices(ctx, args[1])
	case "drive":
		return serveDriver(ctx, args[1])
	case "allocations":
		return printAllocations(ctx)
	case "find":
		return find(args[1], args[2])
	case "mounts":
		return printMounts(args[1])
	case "size":
		return printSize(args[1], args[2])
	case "drop-certificate":
		return errors.Join(os.Remove(kubeletRoot+"/pki/kubelet.crt"), os.Remove(kubeletRoot+"/pki/kubelet.key"))
	case "replace-config-json":
		return replace(kubeletRoot + "/config.json")
	case "stop-kubelet":
		return stopKubelet(ctx)
	default:
		return errors.New(usage)
	}
}

func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

func printAllocations(ctx context.Context) error {
	conn, err := dial(podResourcesSocket)
	if err != nil {
		return err
	}
	defer conn.Close()
	kubelet := podresources.NewPodResourcesListerClient(conn)
	allocatable, err1 := kubelet.GetAllocatableResources(ctx, &podresources.AllocatableResourcesRequest{})
	list, err2 := kubelet.List(ctx, &podresources.ListPodResourcesRequest{})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	output := json.NewEncoder(os.Stdout)
	return errors.Join(output.Encode(allocatable), output.Encode(list))
}

// stopKubelet signals the very process that serves the kubelet's socket.
func stopKubelet(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", podResourcesSocket)
	if err != nil {
		return err
	}
	defer conn.Close()
	file, err := conn.(*net.UnixConn).File()
	if err != nil {
		return err
	}
	defer file.Close()
	peer, err := syscall.GetsockoptUcred(int(file.Fd()), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return err
	}
	if peer.Pid <= 1 {
		return errors.New("the kubelet's process is not visible; the pod needs hostPID")
	}
	return syscall.Kill(int(peer.Pid), syscall.SIGTERM)
}

// processOf returns the /proc directory of a process in the container with this ID.
func processOf(container string) (string, error) {
	cgroups, _ := filepath.Glob("/proc/[0-9]*/cgroup") // the pattern is valid
	for _, cgroup := range cgroups {
		if data, err := os.ReadFile(cgroup); err == nil && strings.Contains(string(data), container) && !strings.Contains(string(data), "conmon") {
			return filepath.Dir(cgroup), nil
		}
	}
	return "", fmt.Errorf("container %s has no process", container)
}

func printMounts(container string) error {
	process, err := processOf(container)
	if err != nil {
		return err
	}
	mounts, err := os.ReadFile(filepath.Join(process, "mountinfo"))
	fmt.Print(string(mounts))
	return err
}

func printSize(container, path string) error {
	process, err := processOf(container)
	if err != nil {
		return err
	}
	info, err := os.Stat(process + "/root" + path)
	if err != nil {
		return err
	}
	fmt.Print(info.Size())
	return nil
}

func replace(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func find(container, name string) error {
	process, err := processOf(container)
	if err != nil {
		return err
	}
	root := process + "/root/"
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && path != "." && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && isKernelView(root+path):
			return fs.SkipDir
		case entry.Name() == name:
			fmt.Println("/" + path)
		}
		return nil
	})
}

func isKernelView(dir string) bool {
	const procfs, sysfs = 0x9fa0, 0x62656572
	var stat syscall.Statfs_t
	return syscall.Statfs(dir, &stat) == nil && (stat.Type == procfs || stat.Type == sysfs)
}
