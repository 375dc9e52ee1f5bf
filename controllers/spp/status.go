package spp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
)

// announce records a change as an event, and in status.events without its details. The pod may be nil.
func (p *pass) announce(pod runtime.Object, reason, change string, details ...string) {
	p.memory.unwritten = latest(append(p.memory.unwritten, change))
	// The API server refuses a note of more than 1,024 bytes.
	p.changes.Eventf(p.object, pod, corev1.EventTypeNormal, reason, "Reconcile", "%.900s", strings.Join(append([]string{change}, details...), ": "))
}

func latest(events []string) []string { return events[max(len(events)-v1.MaxEvents, 0):] }

func (p *pass) writeStatus(ctx context.Context, outcome error) (stored bool, err error) {
	status := &p.object.Status
	// A pass that did not get to the processes cannot call any of them ready.
	p.describeProcesses(status)
	status.Events = latest(slices.Concat(status.Events, p.memory.unwritten))
	status.Conditions = p.conditions.Conclude(outcome)
	stored, err = p.conditions.Write(ctx, p.client, p.recorder, p.stored, p.object)
	if stored {
		p.memory.unwritten = nil
	}
	return stored, err
}

func (p *pass) describeProcesses(status *v1.SppStatus) {
	spec := &p.object.Spec
	status.Ctl, status.Primary = p.single(spp.Ctl), p.single(spp.Primary)
	status.Nfvs, status.Vfs = p.secondaries(spp.Nfv, len(spec.Nfvs)), p.secondaries(spp.Vf, len(spec.Vfs))
	status.Mirrors, status.Pcaps = p.secondaries(spp.Mirror, len(spec.Mirrors)), p.secondaries(spp.Pcap, len(spec.Pcaps))
	status.Apps = v1.AppsStatus{Status: p.count(spp.App, len(spec.Apps))}
	for _, m := range p.withPods(spp.App) {
		status.Apps.Pods = append(status.Apps.Pods, m.podStatus())
	}
	status.Status = p.lastStep()
}

func (p *pass) withPods(role spp.Role) []*member {
	return slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return m.Role != role || m.pod == nil })
}

func (p *pass) readyOnes(role spp.Role) []*member {
	return slices.DeleteFunc(p.withPods(role), func(m *member) bool { return !m.ready })
}

func (p *pass) count(role spp.Role, declared int) string {
	return fmt.Sprint(len(p.readyOnes(role)), "/", declared)
}

func (m *member) podStatus() v1.PodStatus {
	return v1.PodStatus{Name: m.pod.Name, Phase: m.pod.Status.Phase}
}

func (p *pass) single(role spp.Role) v1.ProcessStatus {
	status := v1.ProcessStatus{Status: p.count(role, 1)}
	for _, m := range p.withPods(role) {
		status.Pod = m.podStatus()
	}
	return status
}

func (p *pass) secondaries(role spp.Role, declared int) v1.SecondariesStatus {
	status := v1.SecondariesStatus{Status: p.count(role, declared), Pods: map[string]v1.SecondaryStatus{}}
	for _, m := range p.withPods(role) {
		status.Pods[strconv.Itoa(m.Secondary().ID)] = v1.SecondaryStatus{PodStatus: m.podStatus(), Response: m.response}
	}
	return status
}

func (p *pass) lastStep() string {
	if len(p.readyOnes(spp.Ctl)) == 0 {
		return "Pending"
	}
	if !p.primary().ready {
		return "Ctl is ready"
	}
	step := "Primary is ready"
	for _, role := range spp.Secondaries {
		var ids []string
		ready := p.readyOnes(role)
		for _, m := range ready {
			ids = append(ids, strconv.Itoa(m.Secondary().ID))
		}
		if len(ids) > 0 {
			step = role.Title() + "s ready ids:" + strings.Join(ids, ",")
		}
		if slices.ContainsFunc(p.members, func(m *member) bool { return m.Role == role && !m.ready }) {
			return step
		}
	}
	for _, m := range p.readyOnes(spp.App) {
		step = m.Name + " is ready"
	}
	return step
}
