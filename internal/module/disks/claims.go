package disks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// The annotations in which a claim remembers its growth, so that a restart forgets nothing.
const (
	// ChangesAnnotation lists the times of the latest changes, oldest first.
	ChangesAnnotation = "nearside.dev/disk-changes"
	// GrownFromAnnotation has the size in bytes that the filesystem had at the last change.
	GrownFromAnnotation = "nearside.dev/disk-grown-from"
)

const (
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	// maxChanges is the most that policy.maximumResizesPerDay can ask about.
	maxChanges = 24
)

// ConfigOf names the DiskConfig of a claim, or is empty. The label alone proves nothing:
// a StatefulSet copies its pods' labels to its own claims.
func ConfigOf(claim metav1.Object) string {
	if !strings.HasPrefix(claim.GetName(), NamePrefix) {
		return ""
	}
	return claim.GetLabels()[ConfigLabel]
}

// FamilyOf names the first claim of a claim's family.
func FamilyOf(claim metav1.Object) string {
	return cmp.Or(claim.GetLabels()[ParentLabel], claim.GetName())
}

// IndexOf is a claim's place in its family. An added claim without a valid index counts as 0.
func IndexOf(claim metav1.Object) int {
	index, err := strconv.ParseUint(claim.GetLabels()[IndexLabel], 10, 8)
	if err != nil {
		return 0
	}
	return int(index)
}

// Added returns the added claims of a family by index. Those that are being deleted are left out.
// Discoblocks could add one index twice; the older claim keeps it, and the other is surplus.
func Added(family []corev1.PersistentVolumeClaim) (added, surplus []*corev1.PersistentVolumeClaim) {
	var live []*corev1.PersistentVolumeClaim
	for i := range family {
		if claim := &family[i]; claim.DeletionTimestamp == nil && FamilyOf(claim) != claim.Name {
			live = append(live, claim)
		}
	}
	slices.SortFunc(live, func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(IndexOf(a)-IndexOf(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	last := 0
	for _, claim := range live {
		if index := IndexOf(claim); index > last {
			added, last = append(added, claim), index
		} else {
			surplus = append(surplus, claim)
		}
	}
	return added, surplus
}

// FirstClaim returns the claim with which a family begins.
func FirstClaim(config *v1.DiskConfig, name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: config.Namespace, Name: name,
			Labels: map[string]string{ConfigLabel: config.Name},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(config.Spec.StorageClassName), AccessModes: slices.Clone(config.Spec.AccessModes),
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: config.Spec.Capacity}},
		},
	}
}

// AddedClaim returns a further claim of first's family. Its name follows from its index, so that
// it cannot be added twice. Naming the node has it provisioned at once, and where the family is.
func AddedClaim(config *v1.DiskConfig, first *corev1.PersistentVolumeClaim, index int, node string) *corev1.PersistentVolumeClaim {
	claim := FirstClaim(config, claimName(config, longHash(first.Name+"/"+strconv.Itoa(index))))
	claim.Labels[ParentLabel], claim.Labels[IndexLabel] = first.Name, strconv.Itoa(index)
	claim.Annotations = map[string]string{selectedNodeAnnotation: node}
	for _, key := range []string{ModeAnnotation, WorkloadAnnotation, PodAnnotation, OrdinalAnnotation, NodeAnnotation} {
		noteOnce(claim, key, first.Annotations[key])
	}
	return claim
}

// ClaimFor returns a first claim that names the pods that wait for it.
func ClaimFor(config *v1.DiskConfig, name string, pods []corev1.Pod) *corev1.PersistentVolumeClaim {
	claim := FirstClaim(config, name)
	// In the other modes a failing pod's successor gets the same claim, so claims cannot pile up.
	if mode := config.Spec.AvailabilityMode; mode == v1.ReadWriteOnce || mode == v1.ReadWriteDaemon {
		noteOnce(claim, UnstartedAnnotation, "true")
	}
	Record(claim, config, pods)
	return claim
}

// Detach removes what ties the deletion of a stored claim to anything else. Its first claim as an
// owner would take it along, and our finalizer would hang its deletion while the module is off.
func Detach(claim *corev1.PersistentVolumeClaim) {
	claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "PersistentVolumeClaim" && owner.Name == claim.Labels[ParentLabel]
	})
	claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(f string) bool { return f == FinalizerPrefix+ConfigOf(claim) })
}

// Grow raises a claim's request, and notes when, and from which size of filesystem.
func Grow(claim *corev1.PersistentVolumeClaim, to int64, sample Sample, now time.Time) {
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = Quantity(to)
	var times []string
	for _, change := range append(changesOf(claim), now) {
		if now.Sub(change) < day {
			times = append(times, change.UTC().Format(time.RFC3339))
		}
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, ChangesAnnotation, strings.Join(times[max(0, len(times)-maxChanges):], ","))
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, GrownFromAnnotation, strconv.FormatInt(sample.Size, 10))
}

// grownFrom is 0 for a claim that we have not grown.
func grownFrom(claim *corev1.PersistentVolumeClaim) int64 {
	size, _ := strconv.ParseInt(claim.Annotations[GrownFromAnnotation], 10, 64)
	return size
}

func changesOf(claim *corev1.PersistentVolumeClaim) []time.Time {
	var changes []time.Time
	for text := range strings.SplitSeq(claim.Annotations[ChangesAnnotation], ",") {
		if change, err := time.Parse(time.RFC3339, text); err == nil {
			changes = append(changes, change)
		}
	}
	return changes
}

// lastChange is the zero time for a claim that we have not grown.
func lastChange(claim *corev1.PersistentVolumeClaim) (last time.Time) {
	for _, change := range changesOf(claim) {
		last = later(last, change)
	}
	return last
}
