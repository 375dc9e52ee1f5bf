package tokens

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// AgentLabel is on the agents' pods and DaemonSets.
	AgentLabel = "nearside.dev/token-agent"
	// OfferAnnotation is where the manager writes the [Offer] on an agent's pod.
	OfferAnnotation = "nearside.dev/token-offer"

	// MaxClasses is the most DeviceClasses that one node offers tokens of.
	MaxClasses = 16
	// MaxTokens is the most tokens of one class in one zone.
	MaxTokens = 1024
)

// Offer is the tokens that a node's agent is to list. Healthy ones include those that pods hold.
type Offer []numa.DevicePool

// ParseOffer reads what [Offer.String] has written.
func ParseOffer(text string) (Offer, error) {
	var offer Offer
	if err := json.Unmarshal([]byte(text), &offer); err != nil {
		return nil, fmt.Errorf("annotation %s: %w", OfferAnnotation, err)
	}
	outOfRange := func(g numa.DeviceGroup) bool {
		return min(g.Healthy, g.Unhealthy) < 0 || g.Healthy > MaxTokens || g.Unhealthy > MaxTokens
	}
	for _, pool := range offer {
		if !IsToken(pool.Resource) || slices.ContainsFunc(pool.Groups, outOfRange) {
			return nil, fmt.Errorf("annotation %s: %.80q is not a token, or has a count outside 0 to %d", OfferAnnotation, pool.Resource, MaxTokens)
		}
	}
	return offer, nil
}

// String is the value of [OfferAnnotation].
func (o Offer) String() string {
	text, _ := json.Marshal(append(Offer{}, o...)) // numbers and names cannot fail
	return string(text)
}

// IsAgent reports whether the pod is a token agent of the manager in that namespace.
func IsAgent(pod *corev1.Pod, namespace string) bool {
	return pod.Namespace == namespace && pod.Labels[AgentLabel] != ""
}

// OfferOf returns what an agent is to list. It is not ok unless the agent runs and has been told.
func OfferOf(agent *corev1.Pod) (offer Offer, ok bool) {
	offer, err := ParseOffer(agent.Annotations[OfferAnnotation])
	return offer, err == nil && agent.DeletionTimestamp == nil && podinfo.IsReady(agent)
}

// ShownBy reports whether a node's report has the offer's tokens of a resource in each zone.
// Until it has, the kubelet may choose other zones than the report predicts.
func (o Offer) ShownBy(state *numa.Node, resource corev1.ResourceName) bool {
	for zone := range state.Zones().All() {
		offered := 0
		for _, group := range o.Groups(resource) {
			if group.Zones.Has(zone) {
				offered += group.Healthy
			}
		}
		if state.Allocatable(resource, zone) != int64(offered) {
			return false
		}
	}
	return true
}

// Groups returns the tokens of one resource, by zone.
func (o Offer) Groups(resource corev1.ResourceName) []numa.DeviceGroup {
	for _, pool := range o {
		if pool.Resource == resource {
			return pool.Groups
		}
	}
	return nil
}

// In returns the report as it is once the agent lists this offer, which must cover the tokens that pods hold.
func (o Offer) In(report *numa.Report) *numa.Report {
	after := *report
	after.Devices = slices.DeleteFunc(slices.Clone(report.Devices), func(pool numa.DevicePool) bool { return IsToken(pool.Resource) })
	after.Devices = append(after.Devices, o...)
	after.Unmanaged = slices.DeleteFunc(slices.Clone(report.Unmanaged), IsToken)
	return &after
}
