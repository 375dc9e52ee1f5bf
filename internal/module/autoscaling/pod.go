package autoscaling

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/module/compact"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Pod is what the cache keeps of a pod.
type Pod struct {
	compact.Pod
	// whole is set for a placeholder pod, and for a pod that a scheduler has tried and not bound.
	whole *corev1.Pod
	// keptBy is the autoscalers that the pod asks to leave its node alone.
	keptBy   []Autoscaler
	priority int32
}

// Compact takes the pod apart.
func Compact(pod *corev1.Pod) *Pod {
	p := &Pod{priority: corehelpers.PodPriority(pod)}
	tried := podinfo.Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable || pod.Status.NominatedNodeName != ""
	if podinfo.IsPlaceholder(pod) || tried && pod.Spec.NodeName == "" {
		p.whole = pod.DeepCopy()
		podinfo.Strip(p.whole)
		p.whole.ManagedFields, p.whole.Annotations = nil, compact.KeptAnnotations(pod.Annotations)
		for _, key := range []string{gang.VolcanoAnnotation, ForAnnotation, termsAnnotation, domainAnnotation} {
			if value, ok := pod.Annotations[key]; ok {
				metav1.SetMetaDataAnnotation(&p.whole.ObjectMeta, key, value)
			}
		}
	}
	if pod.Annotations[placement.DoNotDisruptAnnotation] == "true" {
		p.keptBy = append(p.keptBy, Karpenter)
	}
	if pod.Annotations[placement.SafeToEvictAnnotation] == "false" {
		p.keptBy = append(p.keptBy, ClusterAutoscaler)
	}
	p.Pod = compact.NewPod(pod)
	return p
}

// Same reports whether a round would make the same of two versions of a pod.
func (p *Pod) Same(other *Pod) bool {
	return p.whole == nil && other.whole == nil && p.Pod.Same(&other.Pod) && slices.Equal(p.keptBy, other.keptBy)
}

// digest is short enough for a name.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// shapeOf is equal for pods of one namespace that need the same kind of node. It is stored, so it must not depend on the process.
func shapeOf(pod *corev1.Pod) string {
	request := ledger.NewRequest(pod)
	reach := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	return digest(fmt.Sprintln(pod.Namespace, placement.RequestsOf(pod), request.Shape.Signature(), request.AsksForAlignment,
		pod.Annotations[wellknown.AlignmentAnnotation], reach.String(), &corev1.NodeSelector{NodeSelectorTerms: requiredTerms(pod)}))
}

// likenessOf is equal for pods that every node and every other pod treats alike. Selected has the labels that pods select each other by.
func likenessOf(pod *corev1.Pod, selected sets.Set[string]) string {
	var b strings.Builder
	seen := labels.Set{}
	for key, value := range pod.Labels {
		if selected.Has(key) {
			seen[key] = value
		}
	}
	together, apart := podinfo.RequiredTerms(pod.Spec.Affinity)
	peers := corev1.PodSpec{TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, Affinity: &corev1.Affinity{
		PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: together},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart},
	}}
	fmt.Fprintln(&b, shapeOf(pod), seen, peers.String(), pod.Spec.SchedulerName, len(pod.Spec.ResourceClaims))
	for c := range podinfo.Containers(&pod.Spec) {
		fmt.Fprintln(&b, slices.DeleteFunc(slices.Clone(c.Ports), func(port corev1.ContainerPort) bool { return port.HostPort == 0 }))
	}
	return b.String()
}

// peerRules yields the topology key and the selector of each rule that ties the pod to others.
func peerRules(pod *corev1.Pod) func(yield func(string, *metav1.LabelSelector) bool) {
	return func(yield func(string, *metav1.LabelSelector) bool) {
		for _, term := range slices.Concat(podinfo.RequiredTerms(pod.Spec.Affinity)) {
			if !yield(term.TopologyKey, term.LabelSelector) {
				return
			}
		}
		for _, spread := range pod.Spec.TopologySpreadConstraints {
			if spread.WhenUnsatisfiable == corev1.DoNotSchedule && !yield(spread.TopologyKey, spread.LabelSelector) {
				return
			}
		}
	}
}
