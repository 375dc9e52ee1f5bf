package advisor

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// ApplyAdmission changes a snapshot as applying the objects would change its cluster. Call it before [New].
func ApplyAdmission(s *snapshot.Snapshot, objects workload.Admission) {
	for _, namespace := range objects.Namespaces {
		stored := storedAs(&s.Namespaces, &namespace)
		stored.Labels = labels.Merge(stored.Labels, namespace.Labels)
	}
	for _, limitRange := range objects.LimitRanges {
		*storedAs(&s.LimitRanges, &limitRange) = limitRange
	}
	for _, class := range objects.RuntimeClasses {
		*storedAs(&s.RuntimeClasses, &class) = class
	}
	for _, quota := range objects.Quotas {
		stored := storedAs(&s.Quotas, &quota)
		quota.Status.Used = usedOf(quota, s.Pods)
		// The cluster's own figures also have the pods that the user may not list.
		maps.Copy(quota.Status.Used, stored.Status.Used)
		*stored = quota
	}
}

// storedAs returns the list's object of that namespace and name. It adds the object if there is none.
func storedAs[T any, P interface {
	*T
	metav1.Object
}](list *[]T, object P) P {
	i := slices.IndexFunc(*list, func(other T) bool {
		return P(&other).GetNamespace() == object.GetNamespace() && P(&other).GetName() == object.GetName()
	})
	if i < 0 {
		i = len(*list)
		*list = append(*list, *object)
	}
	return P(&(*list)[i])
}

// usedOf is what a new quota is charged for the pods that exist.
func usedOf(quota corev1.ResourceQuota, pods []corev1.Pod) corev1.ResourceList {
	quota.Status.Used = corev1.ResourceList{}
	charged := quotas{quota}
	for i := range pods {
		if pod := &pods[i]; pod.Namespace == quota.Namespace && !podinfo.Ended(pod) {
			charged = charged.Charged(pod, 1)
		}
	}
	return charged[0].Status.Used
}
