package disks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
)

// syncClaim records a claim's sample, grows the claim or adds a disk if that is due, and reports the result.
func (r *PVCReconciler) syncClaim(ctx context.Context, m mountedClaim, samples volumeSamples, failure error) {
	m.reading.mu.Lock()
	defer m.reading.mu.Unlock()
	facts, err := r.observe(ctx, m)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not look at a claim", "namespace", m.pod.Namespace, "claim", m.claim)
	}
	if facts == nil {
		return
	}
	switch sample, listed := samples[volumestats.Volume{Pod: m.pod.UID, Claim: m.claim}]; {
	case failure != nil:
		facts.SampleErr = failure
	case !listed:
		facts.SampleErr = disks.NoSample(ptr.Deref(m.pod.Status.StartTime, m.pod.CreationTimestamp).Time, facts.Now)
	default:
		facts.SampleErr = facts.Trend.Add(facts.Claim, sample, facts.Now)
	}
	plan := disks.Decide(*facts)
	if plan.State != v1.DiskRecommended && (plan.GrowTo > 0 || plan.AddIndex > 0) {
		plan = r.applyPlan(ctx, m, facts, plan)
	}
	r.report(m, facts, plan)
}

// observe reads the cache afresh, since the kubelet may have been slow. It returns nil for a claim that is no longer monitored.
func (r *PVCReconciler) observe(ctx context.Context, m mountedClaim) (*disks.Facts, error) {
	config, claim := r.monitored(ctx, m.pod.Namespace, m.claim)
	if claim == nil {
		return nil, nil
	}
	added, _, err := addedClaims(ctx, r, claim.Namespace, disks.FamilyOf(claim))
	if err != nil {
		return nil, err
	}
	class, err := classOf(ctx, r, claim)
	if err != nil {
		return nil, err
	}
	policy, now := &config.Spec.Policy, time.Now()
	facts := &disks.Facts{
		Config: config, Claim: claim, Added: added, ClassFault: disks.CheckClaimClass(policy, claim, class),
		CanHotAdd:  policy.HotAdd && r.hotAddAllowed.Load() && (isHolder(m.pod) || disks.Anchored(m.pod, config)),
		PodCreated: m.pod.CreationTimestamp.Time, Trend: &m.reading.trend, ResizeSeen: m.reading.noteResize(claim, now), Now: now,
	}
	if class != nil {
		facts.Provisioner, facts.Boundary = class.Provisioner, disks.Boundary(class)
	}
	if policy.KeepSameSize {
		claims, err := wantedClaims(ctx, r, config)
		if err != nil {
			return nil, err
		}
		facts.SetSize = disks.SetSize(claim, claims)
	}
	return facts, nil
}

// applyPlan carries out a plan. After each refusal in a row it waits twice as long, up to an hour.
func (r *PVCReconciler) applyPlan(ctx context.Context, m mountedClaim, facts *disks.Facts, plan disks.Plan) disks.Plan {
	state := m.reading
	if !facts.Now.Before(state.retryAt) {
		change := r.grow
		if plan.AddIndex > 0 {
			change = r.addDisk
		}
		err := change(ctx, m.pod, facts, plan)
		if err == nil || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) { // the next poll sees the change
			state.refusals = 0
			return plan
		}
		state.refusal, state.retryAt = err, facts.Now.Add(min(r.interval<<min(state.refusals, 20), time.Hour))
		state.refusals++
	}
	return disks.Plan{State: v1.DiskResizeFailed, Message: state.refusal.Error()}
}

func (r *PVCReconciler) grow(ctx context.Context, pod *corev1.Pod, facts *disks.Facts, plan disks.Plan) error {
	claim, sample := facts.Claim.DeepCopy(), facts.Trend.Latest()
	disks.Grow(claim, plan.GrowTo, sample, facts.Now)
	if err := patchIfCurrent(ctx, r, facts.Claim, claim); err != nil {
		countError(r.Scheme, claim, "resize")
		return fmt.Errorf("cannot grow it: %w", err)
	}
	countOperation("resize")
	cause := fmt.Sprintf("%d%% of its bytes and %d%% of its inodes are used", sample.Bytes.Percent(), sample.Inodes.Percent())
	if plan.MatchesSet {
		cause = "another replica's disk has grown"
	}
	r.EventService.Normal(pod, claim, "DiskGrowing", "New capacity of %s: %s, since %s", claim.Name, claim.Spec.Resources.Requests.Storage(), cause)
	return nil
}

func (r *PVCReconciler) addDisk(ctx context.Context, pod *corev1.Pod, facts *disks.Facts, plan disks.Plan) error {
	var first corev1.PersistentVolumeClaim
	if err := r.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: disks.FamilyOf(facts.Claim)}, &first); err != nil {
		return fmt.Errorf("cannot add a disk without the family's first claim: %w", err)
	}
	claim := disks.AddedClaim(facts.Config, &first, plan.AddIndex, pod.Spec.NodeName)
	if err := r.Create(ctx, claim); err != nil {
		countError(r.Scheme, claim, "create")
		return fmt.Errorf("cannot add a disk: %w", err)
	}
	countOperation("create")
	when := "at the pod's next start"
	if facts.CanHotAdd {
		when = "in the running pod"
	}
	r.EventService.Normal(pod, claim, "DiskAdded", "Claim %s can grow no more. New claim %s will be mounted at %s %s",
		facts.Claim.Name, claim.Name, disks.MountPath(facts.Config, plan.AddIndex), when)
	return nil
}

// report passes a disk's state on to status, and records an event on the pod if a person must act.
func (r *PVCReconciler) report(m mountedClaim, facts *disks.Facts, plan disks.Plan) {
	disk := &v1.Disk{State: plan.State, Message: plan.Message}
	if plan.State == v1.DiskRecommended && plan.GrowTo > 0 {
		disk.RecommendedCapacity = new(disks.Quantity(plan.GrowTo))
	}
	if trend := facts.Trend; trend.Measured(facts.Now) {
		disk.UsedPercent = new(trend.Latest().Bytes.Percent())
		if inodes := trend.Latest().Inodes; inodes != (disks.Usage{}) {
			disk.InodesUsedPercent = new(inodes.Percent())
		}
		if estimate, filling := trend.TimeUntilFull(); filling {
			disk.TimeUntilFull = &metav1.Duration{Duration: estimate}
		}
	}
	old := cmp.Or(m.reading.disk.Swap(disk), &v1.Disk{})
	if !equality.Semantic.DeepEqual(old, disk) {
		r.readings.wake(m.reading.config)
	}
	switch {
	case old.State == disk.State:
	case disk.State == v1.DiskRecommended:
		r.EventService.Normal(m.pod, facts.Claim, "DiskRecommended", "Claim %s: %s", m.claim, disk.Message)
	case cannotGrow(disk.State):
		r.EventService.Warning(m.pod, facts.Claim, "Disk"+string(disk.State), "Claim %s: %s", m.claim, disk.Message)
	}
}
