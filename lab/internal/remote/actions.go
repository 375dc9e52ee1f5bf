package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// Action is what to do to a node.
type Action string

// The actions.
const (
	Reboot         Action = "reboot"
	RestartKubelet Action = "restart-kubelet"
	ListDevices    Action = "list"
	AddDevice      Action = "add"
	FailDevice     Action = "fail"
	RepairDevice   Action = "repair"
)

// MaxDowntime limits how long a request keeps a node or its kubelet down.
const MaxDowntime = time.Hour

// Request is one action on one node.
type Request struct {
	Action   Action
	Node     string
	Downtime time.Duration
	// Resource, ID and Zone choose a device. An empty ID and a nil Zone match any.
	Resource, ID string
	Zone         *int
}

type actor struct {
	lab *cluster.Lab
	// busy has the action that is under way on a node, by the node's name.
	busy sync.Map
}

func (a *actor) do(ctx context.Context, r Request) (string, error) {
	n := a.lab.Node(r.Node)
	switch {
	case n == nil:
		return "", fmt.Errorf("the lab has no node %.80q; `kubectl get nodes` lists them", r.Node)
	case r.Downtime < 0 || r.Downtime > MaxDowntime:
		return "", fmt.Errorf("--down-for: want 0s to %s, found %s", MaxDowntime, r.Downtime)
	case r.Action == ListDevices:
		return listDevices(n)
	}
	if other, busy := a.busy.LoadOrStore(n.Name, r.Action); busy {
		return "", fmt.Errorf("node %s is busy with a %s command; try again when that has ended", n.Name, other)
	}
	defer a.busy.Delete(n.Name)
	switch {
	case r.Action == Reboot || r.Action == RestartKubelet:
		return restart(ctx, n, r)
	case !n.KubeletRuns():
		return "", fmt.Errorf("the kubelet of node %s is down; wait for it, or run `lab restart-kubelet %[1]s`", n.Name)
	case r.Action == AddDevice && r.Zone != nil:
		id, err := n.AddDevice(ctx, r.Resource, *r.Zone)
		return fmt.Sprintf("Added %s %s to %s%s.\n", r.Resource, id, n.Name, inZone(numa.MaskOf(*r.Zone))), err
	case r.Action == FailDevice || r.Action == RepairDevice:
		return setFailed(ctx, n, r)
	}
	return "", fmt.Errorf("this lab cannot do %.40q as asked; use the program that started it", r.Action)
}

func restart(ctx context.Context, n *node.Node, r Request) (string, error) {
	before, reply := n.Kubelet.Pods(), "Rebooted "+n.Name
	if r.Action == Reboot {
		if err := n.Reboot(ctx, n.Kubelet.Config(), r.Downtime); err != nil {
			return "", err
		}
	} else {
		reply = "Restarted the kubelet of " + n.Name
		n.StopKubelet()
		guard.Sleep(ctx, r.Downtime)
		if err := n.StartKubelet(ctx); err != nil {
			return "", fmt.Errorf("%w; `lab reboot %s` starts it without its state files", err, n.Name)
		}
	}
	var lost []string
	after := n.Kubelet.Pods()
	for _, pod := range before {
		if !slices.ContainsFunc(after, func(kept *corev1.Pod) bool { return kept.UID == pod.UID }) {
			lost = append(lost, pod.Namespace+"/"+pod.Name)
		}
	}
	if len(lost) > 0 {
		return fmt.Sprintf("%s. It no longer runs %s.\n", reply, text.Some(lost, 10)), nil
	}
	return reply + ", which admitted all its pods again.\n", nil
}

func setFailed(ctx context.Context, n *node.Node, r Request) (string, error) {
	failed, devices := r.Action == FailDevice, n.ListDevices()
	i := slices.IndexFunc(devices, func(d node.Device) bool {
		inZone := r.Zone == nil || d.Zones.Has(*r.Zone) || d.Zones == 0 && *r.Zone == machine.NoZone
		return d.Resource == r.Resource && d.Failed != failed && inZone && (r.ID == "" || d.ID == r.ID)
	})
	if i < 0 {
		return "", fmt.Errorf("node %s has no such device of %.80q that is %s; see `lab device list %[1]s`", n.Name, r.Resource, health(!failed))
	}
	d, verb := devices[i], "Repaired"
	if failed {
		verb = "Failed"
	}
	return fmt.Sprintf("%s %s %s of %s%s.\n", verb, d.Resource, d.ID, n.Name, inZone(d.Zones)), n.SetFailed(ctx, d, failed)
}

func listDevices(n *node.Node) (string, error) {
	devices := n.ListDevices()
	if len(devices) == 0 {
		return fmt.Sprintf("Node %s has no devices.\n", n.Name), nil
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RESOURCE\tID\tZONE\tSTATE")
	for _, d := range devices {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", d.Resource, d.ID, cmp.Or(d.Zones.String(), "none"), health(d.Failed))
	}
	err := table.Flush()
	return out.String(), err
}

func health(failed bool) string {
	if failed {
		return "failed"
	}
	return "healthy"
}

func inZone(zones numa.Mask) string {
	if zones == 0 {
		return ", in no zone"
	}
	return ", in zone " + zones.String()
}
