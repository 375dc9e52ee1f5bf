package plugin

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/scheduler/internal/cache"
)

const (
	// maxPatience is how long a pod that only prefers alignment waits for departures. It outlasts the default grace period.
	maxPatience = 45 * time.Second
	// patienceMemory is how long a pod's wait is remembered, so that it does not begin again at once.
	patienceMemory = 10 * time.Minute
)

// fallbackKey is in the state of an attempt that takes devices in any zone.
const fallbackKey fwk.StateKey = devicesName + "/fallback"

type fallback struct{}

// Clone implements fwk.StateData.
func (f fallback) Clone() fwk.StateData { return f }

// PreferAlignedDevices makes the scheduler look for a node a second time, with devices in any zone, if no node has aligned ones.
// A score could not do that: the scheduler scores only a sample of the nodes that pass, and other scores could outvote it.
func PreferAlignedDevices(sched *scheduler.Scheduler) {
	schedule := sched.SchedulePod
	sched.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		result, err := schedule(ctx, f, state, pod)
		if err == nil {
			return result, nil
		}
		s := claimingOf(state)
		if s == nil || !s.follows() || !s.givesUpAlignment(ctx, state, err) {
			return result, err
		}
		// Preemption too has to judge the pod without its preference.
		s.fallback = true
		if len(s.misaligned) == 0 && !s.failed.Load() {
			return result, err
		}
		state.Write(fallbackKey, fallback{})
		defer state.Delete(fallbackKey)
		return schedule(ctx, f, state, pod)
	}
}

// givesUpAlignment takes the error of an attempt that looked only for aligned devices.
func (s *claiming) givesUpAlignment(ctx context.Context, state fwk.CycleState, err error) bool {
	if _, noNode := errors.AsType[*framework.FitError](err); !noNode {
		// The same search would fail again, and the tokens module releases only pods that are unschedulable.
		return s.failed.Load() && s.onlyPrefers()
	}
	return s.mayFallBack() && !s.holdsAllocation() && !s.awaitsDepartures(ctx, state)
}

// onlyPrefers is false for a pod that requires alignment.
func (s *claiming) onlyPrefers() bool {
	alignment, _ := numa.AlignmentOf(s.pod) // a pod with a misspelt value gets to no filter
	return alignment == ""
}

// mayFallBack reports whether the pod would rather have misaligned devices than wait.
func (s *claiming) mayFallBack() bool { return s.onlyPrefers() && !tokens.Steered(s.pod) }

// awaitsDepartures reports whether the pod should wait for a node that aligns it once pods have gone that are leaving already.
// Their devices are freed a moment after their CPUs, so a pod's replacement would otherwise often be misaligned.
func (s *claiming) awaitsDepartures(ctx context.Context, state fwk.CycleState) bool {
	d := s.plugin
	until, waited := d.patience.Get(s.pod.UID)
	// A gang that finds no node goes on to preempt, which a preference must not cause.
	if len(s.misaligned) == 0 || state.IsPodGroupSchedulingCycle() || waited && !time.Now().Before(until.(time.Time)) {
		return false
	}
	s.awaited = s.alignedAfterDepartures(ctx, state)
	if s.awaited != "" && !waited {
		d.patience.Set(s.pod.UID, time.Now().Add(maxPatience), patienceMemory)
		time.AfterFunc(maxPatience, func() { d.activate(ctx, s.pod) })
	}
	return s.awaited != ""
}

// alignedAfterDepartures returns a node that has aligned devices once its terminating pods have gone, and its doubts are settled.
func (s *claiming) alignedAfterDepartures(ctx context.Context, state fwk.CycleState) string {
	departing := s.plugin.departingClaims(nil)
	inventory, err := s.plugin.source.Take(ctx)
	if err != nil {
		return ""
	}
	inventory = inventory.Without(departing)
	for name, now := range s.misaligned {
		terminating := cycleOf(state).cache.Terminating(name)
		changes := len(terminating) > 0 || now.shape != nil || inventory.Frees(now.Zones.Node, now.Zones.Inventory)
		if now.states == nil || !changes {
			continue
		}
		if _, status := s.align(ctx, state, now.node, now.states.Release(terminating...).Example(), inventory); status.IsSuccess() {
			return name
		}
	}
	return ""
}

// departingClaims lists the allocated claims whose pods have all ended, are terminating, or are supposed to be gone.
func (d *devices) departingClaims(gone sets.Set[types.UID]) []*resourcev1.ResourceClaim {
	pods := d.handle.SharedInformerFactory().Core().V1().Pods().Lister()
	claims, _ := d.handle.SharedDRAManager().ResourceClaims().List() // a cache's List cannot fail
	return slices.DeleteFunc(claims, func(claim *resourcev1.ResourceClaim) bool {
		stays := func(user resourcev1.ResourceClaimConsumerReference) bool {
			pod, err := pods.Pods(claim.Namespace).Get(user.Name)
			return user.Resource != "pods" || err == nil && pod.UID == user.UID && pod.DeletionTimestamp == nil && !gone.Has(pod.UID)
		}
		return len(claim.Status.ReservedFor) == 0 || claim.Status.Allocation == nil || slices.ContainsFunc(claim.Status.ReservedFor, stays)
	})
}

// awaitDepartures has the pod woken by the awaited node's next change. Its status keeps the pod from preempting.
func (s *claiming) awaitDepartures(c *cycle) *fwk.Status {
	c.cache.Wait(&cache.Waiter{Pod: s.pod, Request: c.Request}, []cache.Refusal{{Node: s.awaited}}, c.clock)
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
		"Waiting up to "+maxPatience.String()+" for pods to leave "+s.awaited+", which then has DRA devices in the zones of the pod's CPUs.")
}

func (d *devices) activate(ctx context.Context, pod *corev1.Pod) {
	d.handle.Activate(klog.FromContext(ctx), map[string]*corev1.Pod{string(pod.UID): pod})
}
