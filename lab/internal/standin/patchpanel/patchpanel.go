// Package patchpanel plays SPP's programs on lab nodes, from the command lines of their pods.
// SPP itself needs a DPDK from before 20.11, and huge pages and NICs.
package patchpanel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/module/spp/eal"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl"
	"github.com/nearside-operator/nearside/internal/module/spp/sppctl/sppctltest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

const (
	ctlProgram     = "start-spp-ctl.sh"
	primaryProgram = "spp_primary"
)

// StandIn runs every container whose image's name begins with localhost/spp.
type StandIn struct {
	lab *cluster.Lab

	mu   sync.Mutex
	runs []*Run
}

// Run is one life of a container. Ctl is set for spp-ctl, Process for SPP's other programs, and neither for an app.
type Run struct {
	node.Task
	Ctl     *sppctltest.Ctl
	Process *sppctltest.Process

	ctx  context.Context
	kill context.CancelCauseFunc
}

// Alive reports whether the program still runs.
func (r *Run) Alive() bool { return r.ctx.Err() == nil }

// Kill makes the program crash.
func (r *Run) Kill() { r.kill(errKilled) }

var errKilled = errors.New("killed")

// Attach makes the stand-in serve the nodes that a lab has.
func Attach(lab *cluster.Lab) *StandIn {
	s := &StandIn{lab: lab}
	for _, n := range lab.Nodes() {
		s.Serve(n)
	}
	return s
}

// Serve makes the stand-in serve one more node.
func (s *StandIn) Serve(n *node.Node) { n.SetStandIn(s) }

// Runs returns those of a namespace, in the order in which they began. Their commands are as the launcher left them.
func (s *StandIn) Runs(namespace string) []*Run {
	return s.find(func(r *Run) bool { return r.Pod.Namespace == namespace })
}

// Running returns nil if the pod's program does not run.
func (s *StandIn) Running(namespace, pod string) *Run {
	if runs := s.find(func(r *Run) bool { return r.Alive() && r.Pod.Namespace == namespace && r.Pod.Name == pod }); len(runs) > 0 {
		return runs[0]
	}
	return nil
}

func (s *StandIn) find(wanted func(*Run) bool) []*Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.runs), func(r *Run) bool { return !wanted(r) })
}

// Plays implements [node.StandIn]. It leaves out the containers that only check an image.
func (s *StandIn) Plays(c *corev1.Container) bool {
	return strings.HasPrefix(c.Image, "localhost/spp") && len(c.Command) > 0 && c.Command[0] != "true"
}

// Run implements [node.StandIn].
func (s *StandIn) Run(ctx context.Context, task node.Task) (err error) {
	r := &Run{Task: task}
	r.ctx, r.kill = context.WithCancelCause(ctx)
	defer r.kill(nil)
	if r.Command, err = launch(task); err != nil {
		return err
	}
	if err := s.prepare(r); err != nil {
		return err
	}
	s.mu.Lock()
	s.runs = append(s.runs, r)
	s.mu.Unlock()
	if r.Process != nil {
		r.Process.Run(r.ctx, s.dialer(r))
	} else {
		<-r.ctx.Done()
	}
	if errors.Is(context.Cause(r.ctx), errKilled) {
		err = errKilled
	}
	if r.Ctl != nil {
		err = errors.Join(err, r.Ctl.Close())
	}
	return err
}

// launch does the launcher's work, with the CPUs that the kubelet's own manager granted.
func launch(task node.Task) ([]string, error) {
	if path.Dir(task.Command[0]) != eal.LauncherDir {
		return task.Command, nil
	}
	l, err := eal.ParseLaunch(task.Command[2:])
	if err != nil {
		return nil, err
	}
	grant, exclusive := eal.Grant{}, task.Placement.CPUs
	for _, zone := range slices.Backward(task.Node.Machine.Zones) {
		for _, core := range zone.Cores {
			for _, cpu := range core.CPUs {
				if exclusive.IsEmpty() || exclusive.Contains(cpu) {
					grant = eal.Grant{CPUs: grant.CPUs.Union(numa.CPUSetOf(cpu)), Zone: zone.ID}
				}
			}
		}
	}
	return l.Pinned(grant)
}

func (r *Run) program() string { return path.Base(r.Command[0]) }

// Flag returns the value of an argument of the EAL, or of the program itself.
func (r *Run) Flag(ofEAL bool, names ...string) string {
	end := max(slices.Index(r.Command, eal.End), 0)
	args := r.Command[end:]
	if ofEAL {
		args = r.Command[:end]
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(names, arg) }); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

func (r *Run) secondary() bool { return r.Flag(true, "--proc-type") == "secondary" }

// prepare fails as DPDK would: a secondary without a primary, and a primary whose pages or NICs are held.
func (s *StandIn) prepare(r *Run) (err error) {
	beside := func(wanted func(*Run) bool) []*Run {
		return s.find(func(other *Run) bool { return other.Alive() && other.Node == r.Node && wanted(other) })
	}
	primaries := beside(func(other *Run) bool { return other.program() == primaryProgram })
	switch kind, ours := strings.CutPrefix(r.program(), "spp_"); {
	case r.program() == ctlProgram:
		r.Ctl, err = sppctltest.Listen(r.ctx, netip.MustParseAddr(r.Address))
	case r.program() == primaryProgram && len(primaries)+len(beside((*Run).secondary)) > 0:
		err = errors.New("the huge pages are held by another process")
	case r.program() == primaryProgram:
		r.Process, err = sppctltest.NewPrimary(r.Command)
	case (ours || r.secondary()) && len(primaries) == 0:
		err = errors.New("there is no primary process")
	case ours:
		r.Process, err = newSecondary(primaries[0].Process, sppctl.Kind(kind), r)
	}
	return err
}

func newSecondary(primary *sppctltest.Process, kind sppctl.Kind, r *Run) (*sppctltest.Process, error) {
	var list []string
	for item := range strings.SplitSeq(r.Flag(true, eal.CoreList, eal.CoreMap), ",") {
		lcore, _, _ := strings.Cut(item, "@")
		list = append(list, lcore)
	}
	lcores, lcoresErr := numa.ParseCPUSet(strings.Join(list, ","))
	id, idErr := strconv.Atoi(r.Flag(false, "-n", "--client-id"))
	if lcoresErr != nil || idErr != nil || lcores.Len() == 0 {
		return nil, fmt.Errorf("invalid arguments: %q", r.Command)
	}
	return primary.NewSecondary(sppctl.Secondary{Kind: kind, ID: id}, lcores.IDs(), r.Command...)
}

// dialer does the work of kube-proxy: nothing in a lab answers at a Service's address, so none is ever dialled.
func (s *StandIn) dialer(r *Run) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		target, err := netip.ParseAddrPort(r.Flag(false, "-s"))
		if err != nil {
			return nil, err
		}
		for _, ctl := range s.find(func(other *Run) bool {
			return other.Alive() && other.Ctl != nil && other.Pod.Namespace == r.Pod.Namespace
		}) {
			services, err := s.lab.Clientset.CoreV1().Services(r.Pod.Namespace).List(ctx, metav1.ListOptions{})
			if err == nil && slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
				return service.Spec.ClusterIP == target.Addr().String() && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(ctl.Pod.Labels))
			}) {
				return ctl.Ctl.Dial(ctx, target.Port() == sppctl.PrimaryPort)
			}
		}
		return nil, errors.New("the Service has no endpoint")
	}
}
