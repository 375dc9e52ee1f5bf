package disks

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// Facts are what is known of one mounted claim.
type Facts struct {
	Config *v1.DiskConfig
	Claim  *corev1.PersistentVolumeClaim
	// Added are the family's added claims, by index.
	Added []*corev1.PersistentVolumeClaim
	// Provisioner is that of the claim's class, if it is known.
	Provisioner string
	// Boundary and ClassFault are what Boundary and CheckClaimClass say of that class.
	Boundary   int64
	ClassFault error
	// SetSize is the size of the largest claim of its set, if the policy keeps them at one size.
	SetSize int64
	// ResizeSeen is when an unfinished resize was first seen.
	ResizeSeen time.Time
	// CanHotAdd says that another disk would be mounted in the running pod.
	CanHotAdd bool
	// PodCreated is when the pod that has the claim mounted was created.
	PodCreated time.Time
	// Trend holds the latest sample, unless SampleErr says why there is none.
	Trend     *Trend
	SampleErr error
	Now       time.Time
}

// Plan is where a disk stands, and what to do about it.
type Plan struct {
	State   v1.DiskState
	Message string
	// GrowTo is the size to request, or 0. With state Recommended it is only advice.
	GrowTo int64
	// MatchesSet says that the claim grows only to match its set.
	MatchesSet bool
	// AddIndex is the index of the disk to add, or 0. With state Recommended it is only advice.
	AddIndex int
}

// Decide plans the next step for a mounted claim.
func Decide(f Facts) Plan {
	if plan, unsettled := Unsettled(f.Claim); unsettled {
		if plan.State == v1.DiskResizing && f.resizeOverdue() {
			return stuck(f.Claim)
		}
		return plan
	}
	if f.ClassFault != nil {
		return Plan{State: v1.DiskNotExpandable, Message: f.ClassFault.Error()}
	}
	if errors.Is(f.SampleErr, errCatchingUp) || errors.Is(f.SampleErr, ErrNoSampleYet) {
		return Plan{State: v1.DiskMeasuring, Message: f.SampleErr.Error()}
	}
	if f.SampleErr != nil {
		return Plan{State: v1.DiskUnmeasured, Message: f.SampleErr.Error()}
	}
	return f.permit(f.measured())
}

// measured plans for a claim whose latest sample can be believed.
func (f *Facts) measured() Plan {
	policy, sample := &f.Config.Spec.Policy, f.Trend.Latest()
	capacity := f.Claim.Status.Capacity.Storage()
	filling := max(sample.Bytes.Percent(), sample.Inodes.Percent()) >= policy.UpscaleTriggerPercentage
	to := min(f.SetSize, f.ceiling())
	switch {
	case filling && capacity.Value() >= f.ceiling():
		return f.addDisk()
	case filling:
		if err := CheckStep(policy); err != nil {
			return Plan{State: v1.DiskResizeFailed, Message: err.Error()}
		}
		to = max(to, f.target())
	case capacity.Value() > maximum(policy):
		return Plan{State: v1.DiskAboveMaximum, Message: fmt.Sprintf("%s is more than policy.maximumCapacityOfDisk, so it will not grow", capacity)}
	case capacity.Value() >= to:
		return Plan{State: v1.DiskReady}
	}
	return Plan{State: v1.DiskResizing, GrowTo: to, MatchesSet: !filling, Message: fmt.Sprintf("growing from %s to %s", capacity, new(Quantity(to)))}
}

// ErrNoSampleYet is the error for a volume that was mounted too recently to have been measured.
var ErrNoSampleYet = errors.New("waiting for the kubelet's first sample")

// NoSample returns the error for a volume that its kubelet does not list.
func NoSample(mounted, now time.Time) error {
	if now.Sub(mounted) < maxSampleAge {
		return ErrNoSampleYet
	}
	return errors.New("the kubelet has no sample of this volume; its CSI driver must support NodeGetVolumeStats")
}

func maximum(policy *v1.Policy) int64 {
	if limit := policy.MaximumCapacityOfDisk; limit != nil && limit.Sign() > 0 {
		return min(limit.Value(), MaxBytes)
	}
	return MaxBytes
}

// ceiling is the policy's maximum, or the provider's boundary if the claim would meet that first.
func (f *Facts) ceiling() int64 {
	limit := maximum(&f.Config.Spec.Policy)
	if f.Claim.Status.Capacity.Storage().Value() <= f.Boundary {
		return min(limit, f.Boundary)
	}
	return limit
}

// target is the capacity plus one step, or plus as many steps as keep the disk from filling before the next change is allowed.
func (f *Facts) target() int64 {
	policy, capacity := &f.Config.Spec.Policy, f.Claim.Status.Capacity.Storage().Value()
	step, room := policy.ExtendCapacity.Value(), f.ceiling()-capacity
	changes := append(changesOf(f.Claim), f.Now)
	wait := later(f.nextChange(changes), changeLimits[f.Provisioner].settled(changes)).Sub(f.Now)
	toLast := float64(capacity) * (f.Trend.factorToLast(wait+sampleLag) - 1)
	share := float64(capacity) * float64(policy.ExtendPercentage) / 100
	steps := max(1, math.Ceil(max(toLast, share)/float64(step)))
	if steps*float64(step) >= float64(room) {
		return capacity + room
	}
	return capacity + int64(steps)*step
}

// nextChange is when the cool-down and the provider allow the change that follows these.
func (f *Facts) nextChange(changes []time.Time) time.Time {
	if len(changes) == 0 {
		return time.Time{}
	}
	policy := &f.Config.Spec.Policy
	next := changes[len(changes)-1].Add(policy.CoolDown.Duration)
	if limit := int(ptr.Deref(policy.MaximumResizesPerDay, changeLimits[f.Provisioner].perDay)); limit > 0 && len(changes) >= limit {
		return later(next, changes[len(changes)-limit].Add(day))
	}
	return next
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// addDisk plans for a claim that needs room and can grow no more.
func (f *Facts) addDisk() Plan {
	policy, capacity := &f.Config.Spec.Policy, f.Claim.Status.Capacity.Storage()
	newest := 0
	if len(f.Added) > 0 {
		newest = IndexOf(f.Added[len(f.Added)-1])
	}
	var remedy string
	switch {
	case newest > IndexOf(f.Claim):
		return Plan{State: v1.DiskSuperseded, Message: fmt.Sprintf("it can grow no more; disk %d follows it", newest)}
	case OnlyGrows(f.Config):
		remedy = "raise that"
	case 1+len(f.Added) >= int(policy.MaximumNumberOfDisks):
		remedy = "raise that or policy.maximumNumberOfDisks"
	case cmp.Or(f.Config.Spec.AvailabilityMode, v1.ReadWriteOnce) == v1.ReadWriteOnce && !f.CanHotAdd:
		remedy = "raise that, since in mode ReadWriteOnce only policy.hotAdd could mount another disk"
	default:
		return Plan{State: v1.DiskSuperseded, AddIndex: newest + 1, Message: fmt.Sprintf("it can grow no more; disk %d follows it", newest+1)}
	}
	if capacity.Value() < maximum(policy) {
		return Plan{State: v1.DiskAtMaximum, Message: fmt.Sprintf(
			"it is filling, and its provider cannot grow it past %s while it is attached; stop the pod, and raise the claim's request past that", capacity)}
	}
	return Plan{State: v1.DiskAtMaximum,
		Message: fmt.Sprintf("it is filling, has %s, and policy.maximumCapacityOfDisk is %s; %s", capacity, policy.MaximumCapacityOfDisk, remedy)}
}

// permit holds a change back until it is due, or turns it into advice.
func (f *Facts) permit(plan Plan) Plan {
	if plan.GrowTo == 0 && plan.AddIndex == 0 {
		return plan
	}
	policy := &f.Config.Spec.Policy
	if policy.RecommendOnly {
		plan.State, plan.Message = v1.DiskRecommended, fmt.Sprintf("it should grow to %s", new(Quantity(plan.GrowTo)))
		if plan.AddIndex > 0 {
			plan.Message = fmt.Sprintf("it can grow no more; disk %d should be added", plan.AddIndex)
		}
		return plan
	}
	if plan.AddIndex > 0 {
		// The provider's limit is on changes to one disk, so it does not apply to adding one.
		return f.after(lastChange(f.Claim).Add(policy.CoolDown.Duration), plan)
	}
	return f.after(f.nextChange(changesOf(f.Claim)), plan)
}

func (f *Facts) after(due time.Time, plan Plan) Plan {
	due = later(due, f.PodCreated.Add(f.Config.Spec.Policy.CoolDown.Duration))
	if f.Now.Before(due) {
		return Plan{State: v1.DiskCoolingDown, Message: "it needs room, and may change at " + due.UTC().Format(time.RFC3339)}
	}
	return plan
}
