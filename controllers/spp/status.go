package spp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/numa"
)

// announce records a change as an event, and in status.events without its details. The pod may be nil.
func (s *switchSync) announce(pod runtime.Object, reason, change string, details ...string) {
	s.history.unwritten = latest(append(s.history.unwritten, change))
	// The API server refuses a note of more than 1,024 bytes.
	s.changes.Eventf(s.object, pod, corev1.EventTypeNormal, reason, "Reconcile", "%.900s", strings.Join(append([]string{change}, details...), ": "))
}

func latest(events []string) []string { return events[max(len(events)-v1.MaxEvents, 0):] }

func (s *switchSync) writeStatus(ctx context.Context, outcome error) (stored bool, err error) {
	status := &s.object.Status
	// A sync that did not get to the processes cannot call any of them ready.
	s.describeProcesses(status)
	status.Events = latest(slices.Concat(status.Events, s.history.unwritten))
	status.Conditions = s.conditions.Conclude(outcome)
	stored, err = s.conditions.Write(ctx, s.client, s.recorder, s.stored, s.object)
	if stored {
		s.history.unwritten = nil
	}
	return stored, err
}

func (s *switchSync) describeProcesses(status *v1.SppStatus) {
	spec := cmp.Or(status.Applied, &s.object.Spec)
	status.Ctl, status.Primary = s.single(spp.Ctl), s.single(spp.Primary)
	status.Nfvs, status.Vfs = s.secondaries(spp.Nfv, len(spec.Nfvs)), s.secondaries(spp.Vf, len(spec.Vfs))
	status.Mirrors, status.Pcaps = s.secondaries(spp.Mirror, len(spec.Mirrors)), s.secondaries(spp.Pcap, len(spec.Pcaps))
	status.Apps = v1.AppsStatus{Status: s.count(spp.App, len(spec.Apps))}
	for _, proc := range s.withPods(spp.App) {
		status.Apps.Pods = append(status.Apps.Pods, proc.podStatus())
	}
	status.Status = s.lastStep()
}

func (s *switchSync) withPods(role spp.Role) []*liveProcess {
	return slices.DeleteFunc(slices.Clone(s.processes), func(proc *liveProcess) bool { return proc.Role != role || proc.pod == nil })
}

func (s *switchSync) readyProcesses(role spp.Role) []*liveProcess {
	return slices.DeleteFunc(s.withPods(role), func(proc *liveProcess) bool { return !proc.ready })
}

func (s *switchSync) count(role spp.Role, declared int) string {
	return fmt.Sprint(len(s.readyProcesses(role)), "/", declared)
}

func (proc *liveProcess) podStatus() v1.PodStatus {
	return v1.PodStatus{Name: proc.pod.Name, Phase: proc.pod.Status.Phase}
}

func (s *switchSync) single(role spp.Role) v1.ProcessStatus {
	status := v1.ProcessStatus{Status: s.count(role, 1)}
	for _, proc := range s.withPods(role) {
		status.Pod = proc.podStatus()
	}
	return status
}

func (s *switchSync) secondaries(role spp.Role, declared int) v1.SecondariesStatus {
	status := v1.SecondariesStatus{Status: s.count(role, declared), Pods: map[string]v1.SecondaryStatus{}}
	for _, proc := range s.withPods(role) {
		status.Pods[strconv.Itoa(proc.Secondary().ID)] = v1.SecondaryStatus{PodStatus: proc.podStatus(), Response: proc.response}
	}
	return status
}

func (s *switchSync) lastStep() string {
	if len(s.readyProcesses(spp.Ctl)) == 0 {
		return "Pending"
	}
	if !s.primary().ready {
		return "Ctl is ready"
	}
	step := "Primary is ready"
	for _, role := range spp.Secondaries {
		var ids []string
		ready := s.readyProcesses(role)
		for _, proc := range ready {
			ids = append(ids, strconv.Itoa(proc.Secondary().ID))
		}
		if len(ids) > 0 {
			step = role.Title() + "s ready ids:" + strings.Join(ids, ",")
		}
		if slices.ContainsFunc(s.processes, func(proc *liveProcess) bool { return proc.Role == role && !proc.ready }) {
			return step
		}
	}
	for _, proc := range s.readyProcesses(spp.App) {
		step = proc.Name + " is ready"
	}
	return step
}

// locate sets status.zones and the Aligned condition.
func (s *switchSync) locate(ctx context.Context) error {
	status := &s.object.Status
	topology, err := s.topologyOf(ctx, s.node)
	if err != nil {
		return fmt.Errorf("reading the report of node %s: %w", s.node.Name, err)
	}
	unknown := func(why string) error {
		s.conditions.Put(v1.ConditionAligned, metav1.ConditionUnknown, v1.ReasonNodeTotals, fmt.Sprintf("node %s %s", status.Node, why))
		return nil
	}
	if topology == nil {
		status.Zones = ""
		return unknown("has no NodeResourceTopology, so only its totals were checked; cover it with a NUMAResourcesOperator")
	}
	report, err := topology.Report()
	if err != nil || report.Foreign {
		return unknown("has a NodeResourceTopology that does not say which CPUs are where; cover it with Nearside's exporter")
	}
	var predicted numa.Mask
	_ = predicted.UnmarshalText([]byte(status.Zones)) // an unreadable value predicts no zone
	zones, fault := s.stack.Locate(report, s.pods, predicted)
	status.Zones = zones.String()
	switch {
	case fault != "":
		s.conditions.Warn(v1.ConditionAligned, v1.ReasonLcoresUnusable, fault)
	case zones.Width() > 1:
		s.conditions.Warn(v1.ConditionAligned, v1.ReasonSeveralZones, fmt.Sprintf("the switch spans zones %s, so packets may cross between them", zones))
	case zones.Width() == 1:
		s.conditions.Mark(v1.ConditionAligned, true, "in zone "+status.Zones)
	default:
		return unknown("has not reported the switch's pods yet")
	}
	return nil
}
