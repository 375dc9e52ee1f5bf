package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/lab/internal/remote"
)

// newRemoteCommand sends its arguments, which are a node, a resource and an ID or the first of those, to a running lab.
func newRemoteCommand(r *remote.Request, usage, short string, least, most int) *cobra.Command {
	var kubeconfig string
	cmd := &cobra.Command{
		Use: string(r.Action) + " " + usage, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < least || len(args) > most {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			args = append(args, "", "")
			r.Node, r.Resource, r.ID = args[0], args[1], args[2]
			reply, err := remote.Send(cmd.Context(), kubeconfig, *r)
			fmt.Fprint(cmd.OutOrStdout(), reply)
			return err
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the running lab's kubeconfig `file` (default: as for kubectl)")
	return cmd
}

func newRestartCommand(action remote.Action, short string, downtime time.Duration) *cobra.Command {
	r := &remote.Request{Action: action}
	cmd := newRemoteCommand(r, "NODE", short, 1, 1)
	cmd.Flags().DurationVar(&r.Downtime, "down-for", downtime, "how long it stays down")
	return cmd
}

func newFaultCommands() []*cobra.Command {
	device := &cobra.Command{
		Use: "device", Short: "List, add, fail or repair the devices of a node of a running lab",
		Long:    "RESOURCE is a device plugin's resource, such as example.com/gpu, or one of the node's DRA drivers, such as gpu.nvidia.com.",
		Example: "  lab device fail gpu-0 example.com/gpu --zone 1",
		Args:    cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	add := newDeviceCommand(remote.AddDevice, "NODE RESOURCE --zone ZONE", "Add a device", 2)
	_ = add.MarkFlagRequired("zone") // the flag exists
	device.AddCommand(
		newRemoteCommand(&remote.Request{Action: remote.ListDevices}, "NODE", "List a node's devices", 1, 1), add,
		newDeviceCommand(remote.FailDevice, "NODE RESOURCE [ID]", "Fail the first healthy device that matches", 3),
		newDeviceCommand(remote.RepairDevice, "NODE RESOURCE [ID]", "Repair the first failed device that matches", 3),
	)
	return []*cobra.Command{
		newRestartCommand(remote.Reboot, "Reboot a node of a running lab: its kubelet loses its state files, and admits its pods anew", 5*time.Second),
		newRestartCommand(remote.RestartKubelet, "Restart the kubelet of a node of a running lab, while its containers run on", time.Second),
		device,
	}
}

func newDeviceCommand(action remote.Action, usage, short string, mostArgs int) *cobra.Command {
	r := &remote.Request{Action: action}
	cmd := newRemoteCommand(r, usage, short, 2, mostArgs)
	cmd.Flags().Func("zone", "the device's `zone`: a number, or none", func(value string) error {
		zone, err := strconv.Atoi(value)
		if value == "none" {
			zone = machine.NoZone
		} else if err != nil || zone < 0 {
			return errors.New("want a zone's number, or none")
		}
		r.Zone = &zone
		return nil
	})
	return cmd
}
