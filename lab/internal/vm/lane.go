// Package vm runs a cluster whose one node is a real kubelet and containerd in
// a QEMU guest with two NUMA zones, with real OLM and a registry beside it.
// The kubelet is set up as kubeadm does it, and so signs its own serving certificate.
package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

// Options says where the lane's parts are.
type Options struct {
	// Guest is the directory that guest/build.sh filled.
	Guest string
	// Tools has kubelet, kube-proxy, and OLM's olm and catalog.
	Tools string
	// Images is a pattern for the OCI layouts that the registry and the guest start with.
	Images string
	// Logs is where Stop leaves the logs of the guest, the control plane and OLM.
	Logs string
	// NoOLM leaves OLM out.
	NoOLM bool
	// SignedKubelet gives the kubelet a serving certificate from the cluster's authority.
	SignedKubelet bool
	// Log receives progress.
	Log io.Writer
}

// Lane is a running cluster.
type Lane struct {
	*controlplane.ControlPlane
	options Options
	images  []string
	stops   []func()
}

// Start returns once the node is Ready. It works only in a process that Isolate started.
func Start(ctx context.Context, options Options) (*Lane, error) {
	if err := makeNetwork(ctx); err != nil {
		return nil, err
	}
	settings := controlplane.Options{Address: hostAddress, Log: options.Log}
	if !options.SignedKubelet {
		settings.APIServerFlags = []string{"--kubelet-certificate-authority="} // as kubeadm leaves it
	}
	cp, err := controlplane.Start(ctx, settings)
	if err != nil {
		return nil, err
	}
	lane := &Lane{ControlPlane: cp, options: options}
	for _, step := range []struct {
		doing string
		run   func(context.Context) error
		skip  bool
	}{
		{"Serving images", lane.startRegistry, false},
		{"Booting the guest", lane.boot, false},
		{"Starting OLM", lane.startOLM, options.NoOLM},
		{"Waiting for the node", lane.awaitNode, false},
	} {
		if step.skip {
			continue
		}
		fmt.Fprintln(options.Log, step.doing)
		if err := step.run(ctx); err != nil {
			return nil, errors.Join(err, lane.Stop())
		}
	}
	return lane, nil
}

// Env is what a client of the lane needs in its environment.
func (l *Lane) Env() []string {
	return []string{"KUBECONFIG=" + l.Kubeconfig, "SSL_CERT_FILE=" + filepath.Join(l.Dir, "ca.crt"), "NO_PROXY=*", "no_proxy=*"}
}

// Stop ends every part and removes all its files but the logs.
func (l *Lane) Stop() error {
	for _, stop := range slices.Backward(l.stops) {
		stop()
	}
	l.stops = nil
	return errors.Join(l.saveLogs(), l.ControlPlane.Stop())
}

func (l *Lane) saveLogs() error {
	if err := os.MkdirAll(l.options.Logs, 0o750); err != nil {
		return err
	}
	return run(context.Background(), "cp", "-rT", filepath.Dir(l.LogFile("")), l.options.Logs)
}

// spawn starts a program without which the lane is of no use.
func (l *Lane) spawn(name, path string, args ...string) error {
	p, err := process.Start(process.Spec{Path: path, Args: args, Env: l.Env(), Log: l.LogFile(name)})
	if err != nil {
		return err
	}
	l.stops = append(l.stops, p.Kill)
	go func() {
		code := p.ExitCode()
		l.Fail(fmt.Errorf("%s exited with status %d:\n%s", name, code, process.Tail(l.LogFile(name), 10)))
	}()
	return nil
}
