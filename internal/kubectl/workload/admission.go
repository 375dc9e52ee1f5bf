package workload

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
)

// Admission is the objects among manifests by which the API server completes, routes or refuses their pods.
type Admission struct {
	Namespaces     []corev1.Namespace
	LimitRanges    []corev1.LimitRange
	Quotas         []corev1.ResourceQuota
	RuntimeClasses []nodev1.RuntimeClass
}

// readAdmission passes over an object of any other kind.
func (s *source) readAdmission(into *Admission) {
	switch s.object.GroupVersionKind() {
	case corev1.SchemeGroupVersion.WithKind("Namespace"):
		var namespace corev1.Namespace
		s.decode(&namespace, inResources)
		namespace.Namespace, namespace.Labels = "", overlay(namespace.Labels, map[string]string{corev1.LabelMetadataName: s.Name})
		into.Namespaces = append(into.Namespaces, namespace)
	case corev1.SchemeGroupVersion.WithKind("LimitRange"):
		into.LimitRanges = append(into.LimitRanges, s.limitRange())
	case corev1.SchemeGroupVersion.WithKind("ResourceQuota"):
		var quota corev1.ResourceQuota
		s.decode(&quota, inResources)
		quota.Namespace, quota.Status = s.Namespace, corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard}
		into.Quotas = append(into.Quotas, quota)
	case nodev1.SchemeGroupVersion.WithKind("RuntimeClass"):
		var class nodev1.RuntimeClass
		if s.decode(&class, inResources) && class.Overhead != nil {
			s.checkAmounts(class.Overhead.PodFixed)
		}
		class.Namespace = ""
		into.RuntimeClasses = append(into.RuntimeClasses, class)
	}
}

// limitRange has the API server's defaults.
func (s *source) limitRange() (limitRange corev1.LimitRange) {
	s.decode(&limitRange, inResources)
	limitRange.Namespace = s.Namespace
	for i := range limitRange.Spec.Limits {
		if item := &limitRange.Spec.Limits[i]; item.Type == corev1.LimitTypeContainer {
			item.Default = overlay(item.Max, item.Default)
			item.DefaultRequest = overlay(item.Min, item.Default, item.DefaultRequest)
			s.checkAmounts(item.Default, item.DefaultRequest)
		}
	}
	return limitRange
}

func (s *source) checkAmounts(lists ...corev1.ResourceList) {
	for _, list := range lists {
		if err := validateResources(&corev1.ResourceRequirements{Limits: list}); err != nil {
			s.fail("%w", err)
		}
	}
}
