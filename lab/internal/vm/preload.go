package vm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nearside-operator/nearside/lab/internal/process"
)

// With these plugins off, containerd only stores images.
const storeOnly = `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`

// preload unpacks the registry's images into the guest's root tree, with the guest's
// own containerd run on the host. Emulated, the unpacking would take many minutes.
func (l *Lane) preload(ctx context.Context, root string) error {
	config, socket := filepath.Join(l.Dir, "containerd.toml"), filepath.Join(l.Dir, "containerd.sock")
	if err := os.WriteFile(config, []byte(storeOnly), 0o600); err != nil {
		return err
	}
	containerd, err := process.Start(process.Spec{
		Path: filepath.Join(root, "usr/bin/containerd"), Log: l.LogFile("preload"),
		Args: []string{"--config", config, "--address", socket, "--root", filepath.Join(root, "var/lib/containerd"), "--state", filepath.Join(l.Dir, "containerd")},
	})
	if err != nil {
		return err
	}
	defer containerd.Stop(time.Minute)
	for _, image := range l.images {
		if err := run(ctx, filepath.Join(root, "usr/bin/ctr"), "--address", socket, "--connect-timeout", "1m", "--namespace", "k8s.io",
			"images", "pull", "--tlscacert", filepath.Join(l.Dir, "ca.crt"), image); err != nil {
			return fmt.Errorf("%w\n%s", err, process.Tail(l.LogFile("preload"), 10))
		}
	}
	return nil
}
