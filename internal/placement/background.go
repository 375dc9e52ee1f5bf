package placement

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// TakesOnlyTotals reports whether a bound pod's spec bears on other pods through its requests alone. It can then be
// counted in a [Background], unless it is an exporter, another pod's affinity or spread may match it, or its
// node's report is foreign, and so has a fingerprint of all pods.
func TakesOnlyTotals(pod *corev1.Pod) bool {
	_, antiAffinity := podinfo.RequiredTerms(pod.Spec.Affinity)
	hasClaims := len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil
	return ledger.NewPod(pod).Shape == nil && len(hostPorts(pod)) == 0 && len(antiAffinity) == 0 && !hasClaims
}

// Background is, by node name, what pods that are not listed one by one take of the totals.
type Background map[string]Amounts

// Add counts a pod by its [RequestsOf].
func (b Background) Add(node string, requests Amounts) {
	if b[node] == nil {
		b[node] = Amounts{}
	}
	b[node].add(requests, 1)
}
