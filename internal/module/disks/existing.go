package disks

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// OnlyGrows reports whether config is for claims that others have made, and so gives pods nothing.
func OnlyGrows(config *v1.DiskConfig) bool { return config.Spec.ClaimSelector != nil }

// Wants reports whether a claim of config's namespace is one that it made, or that its claimSelector picks.
func Wants(config *v1.DiskConfig, claim metav1.Object) bool {
	if maker := ConfigOf(claim); maker != "" || !OnlyGrows(config) {
		return maker == config.Name && !OnlyGrows(config)
	}
	selector, err := metav1.LabelSelectorAsSelector(config.Spec.ClaimSelector)
	return err == nil && selector.Matches(labels.Set(claim.GetLabels()))
}

// GrowerOf returns the oldest of a namespace's DiskConfigs that wants a claim, or nil.
func GrowerOf(claim metav1.Object, configs []v1.DiskConfig) (oldest *v1.DiskConfig) {
	for i := range configs {
		config := &configs[i]
		if config.DeletionTimestamp != nil || !Wants(config, claim) {
			continue
		}
		if oldest == nil || cmp.Or(config.CreationTimestamp.Compare(oldest.CreationTimestamp.Time), cmp.Compare(config.Name, oldest.Name)) < 0 {
			oldest = config
		}
	}
	return oldest
}

// setOf is equal for the claims that serve one purpose in the replicas of one workload. It is empty for a claim of no set.
func setOf(claim *corev1.PersistentVolumeClaim) string {
	if ConfigOf(claim) != "" {
		if workload := claim.Annotations[WorkloadAnnotation]; workload != "" {
			return workload + "/" + strconv.Itoa(IndexOf(claim))
		}
		return ""
	}
	// A StatefulSet names a claim after its template, itself and the ordinal.
	stem := strings.TrimRight(claim.Name, "0123456789")
	if stem == claim.Name || !strings.HasSuffix(stem, "-") {
		return ""
	}
	return stem
}

// SetSize is the most that any claim of a claim's set has both asked for and got, or 0.
func SetSize(claim *corev1.PersistentVolumeClaim, claims []corev1.PersistentVolumeClaim) (size int64) {
	set := setOf(claim)
	for i := range claims {
		if other := &claims[i]; set != "" && other.DeletionTimestamp == nil && setOf(other) == set {
			size = max(size, min(other.Spec.Resources.Requests.Storage().Value(), other.Status.Capacity.Storage().Value()))
		}
	}
	return size
}
