package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/process"
	"github.com/nearside-operator/nearside/lab/internal/remote"
	"github.com/nearside-operator/nearside/lab/internal/standin/patchpanel"
)

type up struct {
	options               cluster.Options
	fleetFile, kubeconfig string
}

func newUpCommand() *cobra.Command {
	var u up
	cmd := &cobra.Command{
		Use: "up", Short: "Start a lab, print \"ready\", and run until interrupted", Args: cobra.NoArgs, RunE: u.run,
		Example: "  lab up --fleet my-fleet.yaml --platform kubernetes --kubeconfig lab.kubeconfig",
	}
	addPlatformFlag(cmd, &u.options.Platform)
	cmd.Flags().StringVar(&u.fleetFile, "fleet", "", "`file` that describes the worker nodes (default: the demo's fleet)")
	cmd.Flags().StringVar(&u.kubeconfig, "kubeconfig", "", "`file` to write the administrator's kubeconfig to, until the lab ends")
	cmd.Flags().BoolVar(&u.options.Bare, "bare", false, "install the operator, but apply no custom resources")
	cmd.Flags().BoolVar(&u.options.Compact, "compact", false, "make the fleet's nodes the control plane too, as on a single-node or compact cluster")
	return cmd
}

func (u *up) run(cmd *cobra.Command, _ []string) (err error) {
	if u.options.Fleet, err = u.readFleet(cmd); err != nil {
		return err
	}
	if err := checkKubeconfig(u.kubeconfig); err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	u.options.Log = cmd.ErrOrStderr()
	lab, err := cluster.Start(cmd.Context(), u.options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Stop()) }()
	patchpanel.Attach(lab)
	stopServing, err := remote.Serve(cmd.Context(), lab)
	if err != nil {
		return fmt.Errorf("listening for the lab's other commands: %w", err)
	}
	defer stopServing()
	path, remove, err := u.placeKubeconfig(lab)
	if err != nil {
		return fmt.Errorf("--kubeconfig: %w", err)
	}
	defer func() { err = errors.Join(err, remove()) }()

	fmt.Fprintf(cmd.ErrOrStderr(), "Logs are in %s. Ctrl-C ends the lab. To use it:\n  export KUBECONFIG=%s\n", filepath.Dir(lab.LogFile("")), path)
	fmt.Fprintln(cmd.OutOrStdout(), "ready")
	select {
	case <-cmd.Context().Done():
		return nil
	case err := <-lab.Failed():
		return err
	}
}

func (u *up) readFleet(cmd *cobra.Command) (fleet.Fleet, error) {
	if cmd.Flags().Changed("fleet") {
		return fleet.Load(u.fleetFile)
	}
	return fleet.Default()
}

// checkKubeconfig refuses to replace, and later remove, anything but an empty file or an earlier lab's kubeconfig.
func checkKubeconfig(path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Better to learn now than after the start that the file cannot be made.
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
		return os.Remove(path)
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		config, err := clientcmd.LoadFromFile(path)
		if info.Size() == 0 || err == nil && len(config.Clusters) == 1 && config.Clusters[controlplane.ContextName] != nil {
			return nil
		}
	}
	return fmt.Errorf("%s exists and is not a lab's kubeconfig; name a new file", path)
}

func (u *up) placeKubeconfig(lab *cluster.Lab) (path string, remove func() error, err error) {
	if u.kubeconfig == "" {
		return lab.Kubeconfig, func() error { return nil }, nil
	}
	if path, err = filepath.Abs(u.kubeconfig); err != nil {
		return "", nil, err
	}
	content, err := os.ReadFile(lab.Kubeconfig)
	if err != nil {
		return "", nil, err
	}
	// The first build takes long enough for the file to have changed.
	if err := checkKubeconfig(path); err != nil {
		return "", nil, err
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return "", nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return "", nil, err
	}
	remove, err = process.RemoveAtExit(path)
	return path, remove, err
}
