package plugin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// SupposeGone makes DRA count the devices of these pods, and of those that are leaving, as free. Nil ends that.
func (r *Replica) SupposeGone(pods sets.Set[types.UID]) {
	if r.source == nil || r.devices == nil {
		return
	}
	var freed sets.Set[structured.DeviceID]
	if pods != nil {
		freed = sets.New[structured.DeviceID]()
		for _, claim := range r.devices.departingClaims(pods) {
			freed.Insert(devicesOf(claim.Status.Allocation)...)
		}
	}
	r.supposed.set(freed)
	r.source.Outdate()
}

// ReleaseClaims frees the devices that an earlier leader has left allocated to a member.
func (r *Replica) ReleaseClaims(ctx context.Context, pod *corev1.Pod) error {
	if r.source == nil || r.devices == nil {
		return nil
	}
	s := &claiming{plugin: r.devices, pod: pod, claims: r.devices.namedClaims(pod)}
	for _, claim := range s.claims {
		if !s.isOnlyUser(claim) {
			continue
		}
		if err := s.release(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

func devicesOf(allocation *resourcev1.AllocationResult) (ids []structured.DeviceID) {
	if allocation == nil {
		return nil
	}
	for _, result := range allocation.Devices.Results {
		if !ptr.Deref(result.AdminAccess, false) {
			ids = append(ids, structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
		}
	}
	return ids
}

// supposition is what a gang's trial supposes of DRA. The stock plugin does not see a pod's removal from
// the snapshot, and its PreBind fails for the second of two pods that were reserved with one unallocated claim.
type supposition struct {
	mu sync.Mutex
	// freed are the devices that count as free.
	freed sets.Set[structured.DeviceID]
	// claims has, for each claim that the trial has allocated, the first pod that uses it.
	claims map[types.UID]*corev1.Pod
}

func (s *supposition) set(freed sets.Set[structured.DeviceID]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freed = freed
}

func (s *supposition) reserve(member *claiming) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims == nil {
		s.claims = map[types.UID]*corev1.Pod{}
	}
	claims := member.claims
	if member.chosen != nil {
		claims = slices.Concat(claims, member.chosen.Claims)
	}
	for _, claim := range claims {
		s.claims[claim.UID] = cmp.Or(s.claims[claim.UID], member.pod)
	}
}

func (s *supposition) unreserve(member *claiming) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.claims, func(_ types.UID, user *corev1.Pod) bool { return user == member.pod })
}

func (s *supposition) userOf(claim types.UID) *corev1.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claims[claim]
}

// apply takes the freed devices out of those that are allocated.
func (s *supposition) apply(tracker fwk.ResourceClaimTracker, allocated sets.Set[structured.DeviceID]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.freed) == 0 {
		return
	}
	for device := range s.freed {
		allocated.Delete(device)
	}
	for uid := range s.claims {
		allocated.Insert(devicesOf(tracker.GetPendingAllocation(uid))...)
	}
}

// supposingHandle gives the DRA plugin a manager that honours a supposition.
type supposingHandle struct {
	fwk.Handle
	supposed *supposition
}

func (h supposingHandle) SharedDRAManager() fwk.SharedDRAManager {
	if manager := h.Handle.SharedDRAManager(); manager != nil {
		return supposingManager{manager, h.supposed}
	}
	return nil
}

type supposingManager struct {
	fwk.SharedDRAManager
	supposed *supposition
}

func (m supposingManager) ResourceClaims() fwk.ResourceClaimTracker {
	return supposingTracker{m.SharedDRAManager.ResourceClaims(), m.supposed}
}

type supposingTracker struct {
	fwk.ResourceClaimTracker
	supposed *supposition
}

// Get shows a claim that an earlier member of the trial has allocated as it will be after that member's PreBind.
func (t supposingTracker) Get(namespace, name string) (*resourcev1.ResourceClaim, error) {
	claim, err := t.ResourceClaimTracker.Get(namespace, name)
	if err != nil || claim.Status.Allocation != nil {
		return claim, err
	}
	user := t.supposed.userOf(claim.UID)
	if user == nil {
		return claim, nil
	}
	allocated := new(*claim)
	allocated.Status.Allocation = t.GetPendingAllocation(claim.UID)
	allocated.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: user.Name, UID: user.UID}}
	// With a version that is out of date, the copy cannot be stored, and PreBind reads the real claim.
	allocated.ResourceVersion = "1"
	return allocated, nil
}

func (t supposingTracker) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	allocated, err := t.ResourceClaimTracker.ListAllAllocatedDevices()
	if err == nil {
		t.supposed.apply(t.ResourceClaimTracker, allocated)
	}
	return allocated, err
}

func (t supposingTracker) GatherAllocatedState() (*structured.AllocatedState, error) {
	state, err := t.ResourceClaimTracker.GatherAllocatedState()
	if err == nil {
		t.supposed.apply(t.ResourceClaimTracker, state.AllocatedDevices)
	}
	return state, err
}
