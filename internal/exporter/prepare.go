package exporter

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"

	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/certs"
)

// PrepareOptions configure the init container. Their flags describe them.
type PrepareOptions struct {
	KubeletRoot, CertDir, PinDir, MaskDir string
}

// Bind defines the init container's flags.
func (o *PrepareOptions) Bind(f *flag.FlagSet) {
	f.StringVar(&o.KubeletRoot, "kubelet-root", "/var/lib/kubelet", "where the kubelet's root directory is mounted, here and in the mirror")
	f.StringVar(&o.CertDir, "cert-dir", "", "a directory that may hold kubelet.crt, besides pki in the root")
	f.StringVar(&o.PinDir, "pin-dir", "", "directory for the copy of the certificate, shared with the exporter")
	f.StringVar(&o.MaskDir, "mask-dir", "", "directory for the mount points of the mirror's masks")
}

// Complete checks the flags.
func (o *PrepareOptions) Complete() error {
	if !isDir(o.PinDir) || !isDir(o.MaskDir) {
		return fmt.Errorf("--pin-dir is %q and --mask-dir is %q; name two directories that the pod shares", o.PinDir, o.MaskDir)
	}
	return nil
}

// Prepare copies the kubelet's serving certificate for the daemon, and sets up the mirror's masks.
// What it cannot read is no error, since most kubelets need no pin and the pod must start without one.
func Prepare(ctx context.Context, o *PrepareOptions) error {
	if err := o.copyCertificates(klog.FromContext(ctx)).write(o.PinDir); err != nil {
		return fmt.Errorf("writing to --pin-dir: %w", err)
	}
	if err := placeMasks(o.KubeletRoot, o.MaskDir); err != nil {
		return fmt.Errorf("writing to --mask-dir: %w", err)
	}
	return nil
}

func (o *PrepareOptions) copyCertificates(log klog.Logger) pin {
	// The kubelet's start is read first, so that the daemon notices a restart during the copy.
	start, _ := kubeletStart(socketIn(o.KubeletRoot))
	p := pin{KubeletStart: start}
	dirs := []string{filepath.Join(o.KubeletRoot, "pki")}
	if o.CertDir != "" {
		dirs = append(dirs, o.CertDir)
	}
	for _, dir := range dirs {
		file, err := readOptional(filepath.Join(dir, "kubelet.crt"))
		if err != nil {
			log.Info("Cannot read the kubelet's certificate", "cause", err)
		} else if leaf := certs.Leaf(file); leaf != nil {
			p.Certificates = append(p.Certificates, leaf)
		}
	}
	log.Info("Looked for a self-signed certificate of the kubelet", "found", len(p.Certificates))
	return p
}
