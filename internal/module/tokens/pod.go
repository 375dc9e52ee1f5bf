// Package tokens has the rules of the module that steers the kubelet to the zones in which DRA devices are free.
//
// The kubelet aligns CPUs with device plugins, and not with DRA. So each node offers a device-plugin
// token for each free device, in that device's zone ([Node.Offer]), and a new pod is given a token for
// each device that it claims ([Assign]). If a pod then waits only because of its tokens, a node changes
// its offer for that pod ([Round.Relieve]). The package has no client, clock or I/O.
package tokens

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// ResourcePrefix begins the name of every token.
	ResourcePrefix = "tokens.nearside.dev/"
	// OptOutLabel keeps tokens from a pod, or from all pods of a namespace, if it has the value [OptOut].
	OptOutLabel = "nearside.dev/tokens"
	// OptOut is the value of [OptOutLabel].
	OptOut = "disabled"
	// ReasonAnnotation says why a pod with pinned CPUs and DRA devices was given no tokens.
	ReasonAnnotation = "nearside.dev/no-tokens"
	// ConditionReleased is true on a pod with tokens that may take devices in any zone.
	ConditionReleased corev1.PodConditionType = "nearside.dev/TokensReleased"
)

// Resource names the token of a DeviceClass. A name that is too long is cut, and kept apart by a hash.
func Resource(class string) corev1.ResourceName {
	if len(class) > validation.DNS1123LabelMaxLength {
		class = fmt.Sprintf("%s-%.4x", class[:validation.DNS1123LabelMaxLength-9], sha256.Sum256([]byte(class)))
	}
	return corev1.ResourceName(ResourcePrefix + class)
}

// IsToken reports whether a resource is a token.
func IsToken(name corev1.ResourceName) bool { return strings.HasPrefix(string(name), ResourcePrefix) }

// Carried counts a pod's tokens. It is nil for a pod without any.
func Carried(pod *corev1.Pod) map[corev1.ResourceName]int {
	var counts map[corev1.ResourceName]int
	for c := range podinfo.Containers(&pod.Spec) {
		for name, amount := range c.Resources.Limits {
			if !IsToken(name) {
				continue
			}
			if counts == nil {
				counts = map[corev1.ResourceName]int{}
			}
			counts[name] += int(amount.Value())
		}
	}
	return counts
}

// Steered reports whether the pod must wait for aligned devices. Tokens follow devices with a
// delay, so a node that has no aligned device for the pod at this moment may have one in the next.
func Steered(pod *corev1.Pod) bool {
	return Carried(pod) != nil && podinfo.Condition(pod, ConditionReleased).Status != corev1.ConditionTrue
}

// Without returns a copy of the pod that has no trace of this module.
func Without(pod *corev1.Pod) *corev1.Pod {
	pod = without(pod, IsToken)
	delete(pod.Annotations, ReasonAnnotation)
	return pod
}

func without(pod *corev1.Pod, unwanted func(corev1.ResourceName) bool) *corev1.Pod {
	pod = pod.DeepCopy()
	for c := range podinfo.Containers(&pod.Spec) {
		for _, list := range []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool { return unwanted(name) })
		}
	}
	return pod
}

// with returns a copy of the pod that has a token for each device of the needs.
func with(pod *corev1.Pod, needs []Need) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, need := range needs {
		resources := &podinfo.Container(&pod.Spec, need.Container).Resources
		for _, list := range []*corev1.ResourceList{&resources.Requests, &resources.Limits} {
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			earlier := (*list)[need.resource()]
			(*list)[need.resource()] = *resource.NewQuantity(earlier.Value()+int64(need.Count), resource.DecimalSI)
		}
	}
	return pod
}
