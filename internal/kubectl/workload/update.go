package workload

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// rollingUpdate says how a controller replaces the pods of an edited template.
type rollingUpdate struct {
	// path locates the two fields in their object.
	path                     string
	maxUnavailable, maxSurge *intstr.IntOrString
}

func newRollingUpdate(path string, maxUnavailable, maxSurge *intstr.IntOrString) *rollingUpdate {
	quarter := intstr.FromString("25%")
	return &rollingUpdate{path, cmp.Or(maxUnavailable, &quarter), cmp.Or(maxSurge, &quarter)}
}

// MinAvailable is how many of so many replicas an update keeps running. It
// rounds as the controller does, which lets one pod be unavailable if both numbers come to 0.
func (t *Template) MinAvailable(replicas int) int {
	if t.rolling == nil {
		return 0
	}
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(t.rolling.maxUnavailable, replicas, false)
	surge, _ := intstr.GetScaledValueFromIntOrPercent(t.rolling.maxSurge, replicas, true)
	if unavailable <= 0 && surge <= 0 {
		unavailable = 1
	}
	return max(replicas-max(unavailable, 0), 0)
}

// AllowUnavailable is the edit with which a rolling update may take so many pods down.
func (t *Template) AllowUnavailable(pods int) answer.Edit {
	return answer.Edit{Field: t.rolling.path + ".maxUnavailable", From: t.rolling.maxUnavailable.String(), To: strconv.Itoa(pods)}
}

// Describes reports whether the pod has all that the template says of its images, size and place. Admission may have added more.
func (t *Template) Describes(pod *corev1.Pod) bool {
	want, have := &t.Pod.Spec, &pod.Spec
	for c := range podinfo.Containers(want) {
		other := podinfo.Container(have, c.Name)
		if !hasResources(other, &c.Resources) || other != nil && !t.Estimated && !sameImage(c.Image, other.Image) {
			return false
		}
	}
	// Routing replaces the default scheduler's name.
	if name := want.SchedulerName; name != "" && name != corev1.DefaultSchedulerName && name != have.SchedulerName {
		return false
	}
	if class := want.RuntimeClassName; class != nil && !ptr.Equal(class, have.RuntimeClassName) {
		return false
	}
	if !t.Estimated && !t.exclusive && !equality.Semantic.DeepDerivative(furtherRules(want), furtherRules(have)) {
		return false
	}
	// The DaemonSet controller replaces the node affinity.
	affinity := requiredNodes(want)
	return hasLabels(have.NodeSelector, want.NodeSelector) &&
		(affinity == nil || t.PerNode || equality.Semantic.DeepEqual(affinity, requiredNodes(have))) &&
		pod.Annotations[wellknown.AlignmentAnnotation] == t.Pod.Annotations[wellknown.AlignmentAnnotation]
}

// sameImage allows for admission, which may send a pod to a mirror, or put a digest in place of a tag.
func sameImage(written, stored string) bool {
	resolved := strings.Contains(stored, "@") && !strings.Contains(written, "@")
	if strings.TrimSpace(written) == "" || resolved {
		return true
	}
	name := func(image string) string { return strings.TrimSuffix(path.Base(image), ":latest") }
	return name(written) == name(stored)
}

// furtherRules are the fields to which admission only adds.
func furtherRules(spec *corev1.PodSpec) corev1.PodSpec {
	affinity := ptr.Deref(spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = nil
	return corev1.PodSpec{
		Resources: spec.Resources, ResourceClaims: spec.ResourceClaims, Affinity: &affinity, TopologySpreadConstraints: spec.TopologySpreadConstraints,
	}
}

func hasResources(c *corev1.Container, want *corev1.ResourceRequirements) bool {
	if c == nil {
		return len(want.Limits)+len(want.Requests) == 0
	}
	return hasAmounts(c.Resources.Requests, overlay(want.Limits, want.Requests)) && hasAmounts(c.Resources.Limits, want.Limits)
}

func hasAmounts(list, want corev1.ResourceList) bool {
	for name, amount := range want {
		if !amount.Equal(list[name]) {
			return false
		}
	}
	return true
}

func requiredNodes(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
