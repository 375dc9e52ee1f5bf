package disks

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// maxListed keeps the status of a large DiskConfig small.
const maxListed = 100

func cannotGrow(state v1.DiskState) bool {
	return slices.Contains([]v1.DiskState{
		v1.DiskAtMaximum, v1.DiskAboveMaximum, v1.DiskResizeFailed, v1.DiskResizeStuck, v1.DiskNotExpandable, v1.DiskLost,
	}, state)
}

func unmeasured(state v1.DiskState) bool { return state == v1.DiskUnmeasured }

func (r *DiskConfigReconciler) disksOf(ctx context.Context, config *v1.DiskConfig) ([]v1.Disk, error) {
	claims, err := wantedClaims(ctx, r, config)
	if err != nil {
		return nil, err
	}
	configs, err := configsIn(ctx, r, config.Namespace)
	if err != nil {
		return nil, err
	}
	all := make([]v1.Disk, 0, len(claims))
	for i := range claims {
		if grower := disks.GrowerOf(&claims[i], configs); grower == nil || grower.Name != config.Name {
			continue
		}
		disk, err := r.diskOf(ctx, config, &claims[i])
		if err != nil {
			return nil, err
		}
		all = append(all, disk)
	}
	return all, nil
}

// diskOf lays what the claim and its class show over the monitor's finding, which may be older.
func (r *DiskConfigReconciler) diskOf(ctx context.Context, config *v1.DiskConfig, claim *corev1.PersistentVolumeClaim) (v1.Disk, error) {
	disk, err := r.finding(ctx, config, claim)
	if err != nil {
		return disk, err
	}
	class, err := classOf(ctx, r, claim)
	if err != nil {
		return disk, err
	}
	plan, unsettled := disks.Unsettled(claim)
	switch fault := disks.CheckClaimClass(&config.Spec.Policy, claim, class); {
	case plan.State == v1.DiskResizing && disk.State == v1.DiskResizeStuck:
	case unsettled:
		disk.State, disk.Message = plan.State, plan.Message
	case fault != nil:
		disk.State, disk.Message = v1.DiskNotExpandable, fault.Error()
	}
	disk.Claim, disk.Index, disk.Capacity = claim.Name, int32(disks.IndexOf(claim)), nil
	disk.Workload = claim.Annotations[disks.WorkloadAnnotation]
	disk.Pod, disk.Node = claim.Annotations[disks.PodAnnotation], claim.Annotations[disks.NodeAnnotation]
	if capacity, given := claim.Status.Capacity[corev1.ResourceStorage]; given {
		disk.Capacity = &capacity
	}
	return disk, nil
}

// finding is what the monitor last found, or why it has found nothing.
func (r *DiskConfigReconciler) finding(ctx context.Context, config *v1.DiskConfig, claim *corev1.PersistentVolumeClaim) (v1.Disk, error) {
	if config.Spec.Policy.Pause {
		return v1.Disk{State: v1.DiskPaused}, nil
	}
	if reading := r.readings.of(claim.UID); reading != nil && reading.disk.Load() != nil {
		return *reading.disk.Load(), nil
	}
	pods, err := podsWith(ctx, r, claim.Namespace, claim.Name)
	if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return inUse(&pod) }) {
		message := "no running pod has it mounted"
		if disks.Unstarted(claim) {
			message = "no pod was seen to start with it"
		}
		return v1.Disk{State: v1.DiskUnused, Message: message}, err
	}
	// After a restart, the stored status is kept until the first poll.
	if i := slices.IndexFunc(config.Status.Disks, func(d v1.Disk) bool { return d.Claim == claim.Name && d.UsedPercent != nil }); i >= 0 {
		return config.Status.Disks[i], nil
	}
	return v1.Disk{State: v1.DiskMeasuring, Message: disks.ErrNoSampleYet.Error()}, nil
}

// summarize returns the status of these disks, and sets the conditions that speak of them.
func summarize(all []v1.Disk, conditions *condition.Set) v1.DiskConfigStatus {
	slices.SortFunc(all, func(a, b v1.Disk) int { return cmp.Compare(a.Claim, b.Claim) })
	warnOf(conditions, v1.ConditionMeasured, all, unmeasured)
	warnOf(conditions, v1.ConditionCanGrow, all, cannotGrow)

	status := v1.DiskConfigStatus{DiskCount: int32(len(all))}
	for _, disk := range all {
		if disk.UsedPercent != nil && fullness(disk) >= ptr.Deref(status.HighestUsedPercent, 0) {
			status.HighestUsedPercent = new(fullness(disk))
		}
		if soonest := status.ShortestTimeUntilFull; disk.TimeUntilFull != nil && (soonest == nil || disk.TimeUntilFull.Duration < soonest.Duration) {
			status.ShortestTimeUntilFull = disk.TimeUntilFull
		}
	}
	slices.SortStableFunc(all, func(a, b v1.Disk) int { return cmp.Compare(urgency(b), urgency(a)) })
	status.Disks = all[:min(len(all), maxListed)]
	return status
}

func warnOf(conditions *condition.Set, conditionType string, all []v1.Disk, matches func(v1.DiskState) bool) {
	var reason v1.DiskState
	var messages []string
	for _, disk := range all {
		if matches(disk.State) {
			reason = cmp.Or(reason, disk.State)
			messages = append(messages, "Claim "+disk.Claim+": "+disk.Message)
		}
	}
	if len(messages) == 0 {
		conditions.Mark(conditionType, true, "")
		return
	}
	conditions.Warn(conditionType, string(reason), condition.Sentences(messages))
}

func fullness(disk v1.Disk) int32 {
	return max(ptr.Deref(disk.UsedPercent, 0), ptr.Deref(disk.InodesUsedPercent, 0))
}

func urgency(disk v1.Disk) int32 {
	if cannotGrow(disk.State) || unmeasured(disk.State) {
		return 101 + fullness(disk)
	}
	return fullness(disk)
}

func (r *DiskConfigReconciler) writeStatus(ctx context.Context, config *v1.DiskConfig, pods []corev1.Pod, outcome error) error {
	all, err := r.disksOf(ctx, config)
	if err != nil {
		return err
	}
	before := config.DeepCopy()
	conditions := condition.NewSet(before.Status.Conditions, config.Generation, v1.ConditionMeasured, v1.ConditionCanGrow)
	missing := podsWithoutDisks(config, pods)
	if !disks.OnlyGrows(config) {
		markMounted(conditions, config, missing)
		markSeparate(conditions, config, pods)
	}
	config.Status = summarize(all, conditions)
	config.Status.Served = before.Status.Served || r.registry.serves(config)
	config.Status.Conditions = conditions.Conclude(outcome)
	if stored, err := conditions.Write(ctx, r.Client, r.recorder, before, config); !stored {
		return err
	}
	r.warnPods(config, before.Status.Conditions, missing)
	// The claims that a DiskConfig has before its first status are those of an earlier one.
	if meta.FindStatusCondition(before.Status.Conditions, condition.Available) == nil {
		for range all {
			countOperation("reuse")
		}
	}
	return nil
}
