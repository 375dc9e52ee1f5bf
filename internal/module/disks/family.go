package disks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// FamilyFor names the first claim of a new pod, unless a stored family is the pod's. Unique must differ for each pod.
func FamilyFor(config *v1.DiskConfig, pod *corev1.Pod, unique string) (string, error) {
	// A pod that was admitted before, or is restored from a backup, keeps its disks.
	if first := pod.Annotations[FamilyPrefix+config.Name]; NamesClaim(config, first) && Mounts(pod, first) {
		return first, nil
	}
	const misfit = "%s is only for the pods of a %s; give this pod other labels, or replace the DiskConfig"
	switch mode := config.Spec.AvailabilityMode; mode {
	case v1.ReadWriteSame:
		return sharedName(config), nil
	case v1.ReadWriteDaemon:
		if !controlledBy(pod, "DaemonSet") || DaemonNode(pod) == "" {
			return "", fmt.Errorf(misfit, mode, "DaemonSet")
		}
		return daemonName(config, pod), nil
	case v1.ReadWriteOrdinal:
		if !controlledBy(pod, "StatefulSet") || pod.Name == "" {
			return "", fmt.Errorf(misfit, mode, "StatefulSet")
		}
		return ordinalName(config, pod), nil
	default:
		return claimName(config, longHash(unique)), nil
	}
}

func sharedName(config *v1.DiskConfig) string {
	return claimName(config, shortHash(string(config.UID)))
}

func daemonName(config *v1.DiskConfig, pod *corev1.Pod) string {
	return claimName(config, longHash(WorkloadOf(pod)+"/"+DaemonNode(pod)))
}

// ordinalName differs between StatefulSets, as their pods' names do.
func ordinalName(config *v1.DiskConfig, pod *corev1.Pod) string {
	return claimName(config, longHash(pod.Name))
}

// NodeFamily names the family that stored claims may have for a daemon pod's node, whatever its DaemonSet.
func NodeFamily(config *v1.DiskConfig, pod *corev1.Pod) string {
	return claimName(config, shortHash(DaemonNode(pod)))
}

func controlledBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.APIVersion == "apps/v1" && owner.Kind == kind
}

// DaemonNode is the node to which the DaemonSet controller has tied a pod.
func DaemonNode(pod *corev1.Pod) string {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil || pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, f := range term.MatchFields {
			if f.Key == metav1.ObjectNameField && f.Operator == corev1.NodeSelectorOpIn && len(f.Values) > 0 {
				return f.Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

// Inherits reports whether a daemon pod gets a node's family that names no workload.
// That goes to the oldest of config's DaemonSets that runs on the node.
func Inherits(config *v1.DiskConfig, pod *corev1.Pod, node *corev1.Node, sets []appsv1.DaemonSet) bool {
	slices.SortFunc(sets, func(a, b appsv1.DaemonSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range sets {
		if metav1.IsControlledBy(pod, &sets[i]) {
			break
		}
		template := &corev1.Pod{ObjectMeta: sets[i].Spec.Template.ObjectMeta, Spec: sets[i].Spec.Template.Spec}
		if sets[i].DeletionTimestamp == nil && Selects(config, template) && runsOn(template, node) {
			return false
		}
	}
	return true
}

func runsOn(pod *corev1.Pod, node *corev1.Node) bool {
	_, barred := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, podinfo.RepelsDaemons, true)
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // an invalid term matches no node
	return matches && !barred
}

// SharedFamily names the family of a ReadWriteSame pod among config's recorded claims. Each DiskConfig
// of this name may have begun one, so the pod gets the newest that its workload has used, or else the newest.
func SharedFamily(config *v1.DiskConfig, pod *corev1.Pod, claims []corev1.PersistentVolumeClaim) (string, error) {
	var shared, used []*corev1.PersistentVolumeClaim
	var unknown []string
	for i := range claims {
		switch claim := &claims[i]; {
		case modeOf(claim) == v1.ReadWriteSame:
			shared = append(shared, claim)
			if slices.Contains(WorkloadsOf(claim), WorkloadOf(pod)) {
				used = append(used, claim)
			}
		case mayBeShared(claim):
			unknown = append(unknown, FamilyOf(claim))
		}
	}
	slices.Sort(unknown)
	unknown = slices.Compact(unknown)
	switch {
	case len(used) > 0:
		return newestFamily(used), nil
	case len(shared) > 0:
		return newestFamily(shared), nil
	case len(unknown) > 1:
		return "", fmt.Errorf("%d claims, such as %s and %s, could hold the data of an earlier DiskConfig of this name; "+
			"annotate the right one with %s=%s, or choose another name", len(unknown), unknown[0], unknown[1], ModeAnnotation, v1.ReadWriteSame)
	case len(unknown) == 1:
		return unknown[0], nil
	}
	return sharedName(config), nil
}

// newestFamily goes by first claims, and by added ones only if no first claim is left.
func newestFamily(claims []*corev1.PersistentVolumeClaim) string {
	return FamilyOf(slices.MaxFunc(claims, func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(cmp.Compare(IndexOf(b), IndexOf(a)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}))
}

// mayBeShared reports whether a claim of no known mode has a name that ReadWriteSame could have given.
func mayBeShared(claim *corev1.PersistentVolumeClaim) bool {
	return modeOf(claim) == "" && hasShortHash(FamilyOf(claim))
}

// Retire marks a claim of no known mode if config has a shared family beside it.
// Otherwise pods would get its stale data once somebody deleted that family.
func Retire(claim *corev1.PersistentVolumeClaim, config *v1.DiskConfig, claims []corev1.PersistentVolumeClaim) {
	if config.Spec.AvailabilityMode != v1.ReadWriteSame || !mayBeShared(claim) {
		return
	}
	shared := false
	for i := range claims {
		if modeOf(&claims[i]) != v1.ReadWriteSame {
			continue
		}
		if FamilyOf(&claims[i]) == FamilyOf(claim) {
			return
		}
		shared = true
	}
	if shared {
		noteOnce(claim, ModeAnnotation, string(replaced))
	}
}

// CheckMode returns an error if config's recorded claims wait for pods of another mode, which would get empty disks.
func CheckMode(config *v1.DiskConfig, claims []corev1.PersistentVolumeClaim) error {
	var other *corev1.PersistentVolumeClaim
	var newestOwn, newestOther time.Time
	for i := range claims {
		switch claim, mode := &claims[i], modeOf(&claims[i]); {
		case claim.DeletionTimestamp != nil:
		case mode == config.Spec.AvailabilityMode && mode == v1.ReadWriteOnce:
			// Ended pods leave such claims behind, so they count only if no other mode has begun a family since.
			newestOwn = later(newestOwn, claim.CreationTimestamp.Time)
		case mode == config.Spec.AvailabilityMode:
			return nil
		case mode == v1.ReadWriteSame, mode == v1.ReadWriteDaemon, mode == v1.ReadWriteOrdinal:
			if other == nil || claim.Name < other.Name {
				other = claim
			}
			if FamilyOf(claim) == claim.Name {
				newestOther = later(newestOther, claim.CreationTimestamp.Time)
			}
		}
	}
	if other == nil || (!newestOwn.IsZero() && !newestOwn.Before(newestOther)) {
		return nil
	}
	return fmt.Errorf("its claims, such as %s, were made in mode %s, so in mode %s pods would get other disks; "+
		"create it with availabilityMode %[2]s, or under another name, or delete those claims", other.Name, modeOf(other), config.Spec.AvailabilityMode)
}
