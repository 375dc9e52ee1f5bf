package vm

import (
	"context"
	"crypto/x509/pkix"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/nearside-operator/nearside/lab/internal/process"
)

// Each zone is a socket with two cores of two threads.
const (
	nodeName   = "guest"
	zones      = 2
	zoneMemory = 3 // GiB
)

//go:embed guest/files
var guestFiles embed.FS

func (l *Lane) boot(ctx context.Context) error {
	// The disk is too big for the control plane's directory, which is in memory.
	scratch, err := os.MkdirTemp("", "nearside-vm-")
	if err != nil {
		return err
	}
	remove, err := process.RemoveAtExit(scratch)
	if err != nil {
		return errors.Join(err, os.Remove(scratch))
	}
	l.stops = append(l.stops, func() { _ = remove() })

	root, disk := filepath.Join(scratch, "root"), filepath.Join(scratch, "disk")
	if err := run(ctx, "cp", "-a", filepath.Join(l.options.Guest, "root"), root); err != nil {
		return err
	}
	if err := errors.Join(
		run(ctx, "cp", filepath.Join(l.options.Tools, "kubelet"), filepath.Join(l.options.Tools, "kube-proxy"), filepath.Join(root, "usr/bin")),
		writeConfiguration(root), l.writeCredentials(root), l.preload(ctx, root),
	); err != nil {
		return err
	}
	if err := run(ctx, "mkfs.ext4", "-q", "-O", "^has_journal", "-d", root, disk, "8G"); err != nil {
		return err
	}
	return l.spawn("guest", "qemu-system-x86_64", l.qemuFlags(disk)...)
}

func writeConfiguration(root string) error {
	fill := strings.NewReplacer("${REGISTRY}", Registry, "${POD_CIDR}", podRange)
	return fs.WalkDir(guestFiles, "guest/files", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := guestFiles.ReadFile(path)
		if err != nil {
			return err
		}
		return writeFile(filepath.Join(root, strings.TrimPrefix(path, "guest/files")), []byte(fill.Replace(string(data))))
	})
}

const signedKubelet = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
`

func (l *Lane) writeCredentials(root string) error {
	node, err1 := l.Authority.Issue(pkix.Name{CommonName: "system:node:" + nodeName, Organization: []string{user.NodesGroup}}, guestAddress)
	proxy, err2 := l.Authority.Issue(pkix.Name{CommonName: user.KubeProxy})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	dir := filepath.Join(root, "etc/kubernetes")
	if l.options.SignedKubelet {
		if err := writeFile(filepath.Join(dir, "kubelet.conf.d/20-certificate.conf"), []byte(signedKubelet)); err != nil {
			return err
		}
	}
	return errors.Join(
		writeFile(filepath.Join(root, "etc/containerd/certs.d", Registry, "ca.crt"), l.Authority.PEM),
		writeFile(filepath.Join(dir, "ca.crt"), l.Authority.PEM),
		writeFile(filepath.Join(dir, "kubelet.crt"), node.Cert),
		writeFile(filepath.Join(dir, "kubelet.key"), node.Key),
		l.WriteKubeconfig(filepath.Join(dir, "kubelet.kubeconfig"), "", &clientcmdapi.AuthInfo{ClientCertificateData: node.Cert, ClientKeyData: node.Key}),
		l.WriteKubeconfig(filepath.Join(dir, "proxy.kubeconfig"), "", &clientcmdapi.AuthInfo{ClientCertificateData: proxy.Cert, ClientKeyData: proxy.Key}),
	)
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o700)
}

var kernelArguments = []string{
	"console=ttyS0", "panic=-1", "net.ifnames=0",
	"NODE_NAME=" + nodeName, "NODE_IP=" + guestAddress, "POD_CIDR=" + podRange, "SERVICE_CIDR=" + serviceRange,
	// Busy emulated CPUs wait for each other, so all but pinned pods stay on the kubelet's two reserved ones.
	"isolcpus=2-7",
	// Any other clock is an emulated device, and slow to read.
	"tsc=reliable",
	// A busy host upsets the kernel's measurements of its timers.
	"lpj=8000000", "no_timer_check",
	// Turning on the accounting of kernel memory patches the allocator while it runs, and QEMU 7.2 can then loop on the old code.
	"cgroup.memory=nokmem,nosocket",
	"mitigations=off", "norandmaps", "nowatchdog", "numa_balancing=disable", "init_on_alloc=0", "cryptomgr.notests",
}

// QEMU emulates the CPU, so the lane needs no KVM.
func (l *Lane) qemuFlags(disk string) []string {
	flags := []string{
		"-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-accel", "tcg,thread=multi", "-machine", "q35", "-cpu", "Nehalem",
		"-smp", fmt.Sprintf("sockets=%d,cores=2,threads=2", zones), "-m", fmt.Sprintf("%dG", zones*zoneMemory),
		"-drive", "if=virtio,format=raw,cache=unsafe,file=" + strings.ReplaceAll(disk, ",", ",,"),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + tapDevice, "-device", "virtio-net-pci,netdev=net",
		"-kernel", filepath.Join(l.options.Guest, "vmlinuz"), "-initrd", filepath.Join(l.options.Guest, "initrd"),
		"-append", strings.Join(kernelArguments, " "),
	}
	for zone := range zones {
		flags = append(flags,
			"-object", fmt.Sprintf("memory-backend-ram,id=zone%d,size=%dG", zone, zoneMemory),
			"-numa", fmt.Sprintf("node,nodeid=%[1]d,memdev=zone%[1]d", zone),
			"-numa", fmt.Sprintf("cpu,node-id=%[1]d,socket-id=%[1]d", zone))
	}
	return flags
}

func (l *Lane) awaitNode(ctx context.Context) error {
	err := l.Await(ctx, "node "+nodeName, func(ctx context.Context) error {
		node, err := l.Clientset.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		if err == nil && !nodeutil.IsNodeReady(node) {
			return errors.New("not Ready")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\nThe guest's console:\n%s", err, process.Tail(l.LogFile("guest"), 30))
	}
	return nil
}
