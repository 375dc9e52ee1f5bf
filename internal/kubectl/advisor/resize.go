package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const mebibyte = 1 << 20

// slot is one request of a pod. An empty container means spec.resources.
type slot struct {
	container string
	resource  corev1.ResourceName
}

// resize is a new amount for a request. An amount of 0 removes the request.
type resize struct {
	slot
	from, to int64
}

func (r resize) raises() bool { return r.to > r.from }

func (r resize) cutsDevices() bool { return numa.IsExtended(r.resource) && r.to < r.from }

func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case placement.IsBytes(name):
		return resource.NewQuantity(amount, resource.BinarySI)
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}

// in returns nil if the pod has no such container.
func (s slot) in(pod *corev1.Pod) *corev1.ResourceRequirements {
	if s.container == "" {
		return pod.Spec.Resources
	}
	if c := podinfo.Container(&pod.Spec, s.container); c != nil {
		return &c.Resources
	}
	return nil
}

func (s slot) amount(pod *corev1.Pod) int64 {
	if resources := s.in(pod); resources != nil {
		return placement.AmountOf(s.resource, resources.Requests[s.resource])
	}
	return 0
}

// slots lists the pod's requests, those for 0 too. It leaves out tokens, which no user writes.
func (q query) slots() []slot {
	var slots []slot
	add := func(container string, requests corev1.ResourceList) {
		for _, name := range slices.Sorted(maps.Keys(requests)) {
			if !tokens.IsToken(name) {
				slots = append(slots, slot{container, name})
			}
		}
	}
	for c := range podinfo.Containers(&q.Pod.Spec) {
		add(c.Name, c.Resources.Requests)
	}
	if q.Pod.Spec.Resources != nil {
		add("", q.Pod.Spec.Resources.Requests)
	}
	return slots
}

// largest is the request that does most to the pod's total of a resource.
func (q query) largest(name corev1.ResourceName) slot {
	best := slot{"", name}
	for c := range podinfo.Containers(&q.Pod.Spec) {
		if s := (slot{c.Name, name}); s.amount(q.Pod) > best.amount(q.Pod) {
			best = s
		}
	}
	return best
}

// apply changes those of the requests that the pod has. It returns nil if the API server would refuse the result.
func (q query) apply(resizes []resize) *placement.Query {
	pod := q.Pod.DeepCopy()
	for _, r := range resizes {
		if resources := r.in(pod); resources != nil && r.amount(pod) == r.from {
			setRequest(resources, r.resource, *quantityOf(r.resource, r.to))
		}
	}
	if pod.Spec.Resources != nil {
		asked := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		for name, budget := range pod.Spec.Resources.Requests {
			if budget.Cmp(asked[name]) < 0 {
				return nil
			}
		}
	}
	return q.Resized(pod)
}

func setRequest(resources *corev1.ResourceRequirements, name corev1.ResourceName, to resource.Quantity) {
	if to.IsZero() {
		delete(resources.Requests, name)
		delete(resources.Limits, name)
		return
	}
	if limit, limited := resources.Limits[name]; limited && (limit.Equal(resources.Requests[name]) || limit.Cmp(to) < 0) {
		resources.Limits[name] = to
	}
	resources.Requests[name] = to
}

// resized returns the template that the workload would have with the new requests, or nil if it cannot have them.
func (s *solver) resized(resizes []resize) *placement.Query {
	changed := s.q.apply(resizes)
	if changed != nil && s.rewrite != nil {
		pod, _ := s.rewrite(s.q.describeResizes(resizes))
		if pod == nil {
			return nil
		}
		changed = s.q.Resized(s.c.asRouted(pod))
	}
	if changed != nil && slices.ContainsFunc(resizes, resize.raises) && !s.withinQuota(changed.Pod) {
		return nil
	}
	return changed
}

func (s *solver) withinQuota(pod *corev1.Pod) bool {
	i := slices.IndexFunc(s.whole.Pods, func(r placement.Replicas) bool { return r.Query == s.q.Query })
	room, _ := s.c.quotaRoom(pod)
	return room >= s.whole.Pods[i].Count
}

// nodeAfter names a node that the workload takes with the new requests. It is empty unless all of it fits.
func (s *solver) nodeAfter(resizes []resize) string {
	changed := s.resized(resizes)
	s.trialsLeft -= admissionTrials * len(s.q.Pod.Spec.Containers)
	if changed == nil || s.trialsLeft < 0 {
		return ""
	}
	if s.alone() {
		s.trialsLeft -= len(s.open)
		if i := slices.IndexFunc(s.open, func(n *placement.Node) bool { return changed.Check(n).Fits() }); i >= 0 {
			return s.open[i].Name
		}
		return ""
	}
	templates := map[*placement.Query]*placement.Query{s.q.Query: changed}
	for _, r := range s.whole.Pods {
		if s.allTemplates && r.Query != s.q.Query {
			templates[r.Query] = query{Query: r.Query}.apply(resizes)
		}
	}
	if names := s.nodesAfter(change{templates: templates, replaces: true}); names != nil {
		return names[0]
	}
	return ""
}

func (s *solver) fitsWith(resizes []resize) bool {
	return len(resizes) > 0 && s.nodeAfter(resizes) != ""
}

func (q query) describeResizes(resizes []resize) []answer.Resize {
	described := make([]answer.Resize, len(resizes))
	for i, r := range resizes {
		from := r.in(q.Pod).Requests[r.resource]
		described[i] = answer.Resize{Container: r.container, Resource: r.resource, From: from.String()}
		if r.to > 0 {
			described[i].To = quantityOf(r.resource, r.to).String()
		}
	}
	return described
}

var reasonTexts = map[answer.Reason]string{
	answer.ReasonMostThatFits:  "the most that fits",
	answer.ReasonLeastThatFits: "the least that the kubelet spreads over enough zones",
	answer.ReasonUnpinned:      "the CPUs are then shared, not pinned, and the devices stay",
	answer.ReasonWholeCores:    "whole cores",
	answer.ReasonWholeBytes:    "whole bytes",
	answer.ReasonInitShared:    "an init container on shared CPUs ties the pod to no zone",
	answer.ReasonEmptyPages:    "the node has no pages of that size",
}

// offer checks new requests once more, and words them. It returns nothing once the search
// has run out of trials, as milder requests may then have been missed.
func (s *solver) offer(reason answer.Reason, resizes []resize) []answer.Remedy {
	if len(resizes) == 0 || len(resizes) > maxResizes {
		return nil
	}
	node := s.nodeAfter(resizes)
	if node == "" {
		return nil
	}
	described := s.q.describeResizes(resizes)
	remedy := answer.Remedy{Message: wordResizes(described)}
	if s.rewrite != nil {
		_, remedy = s.rewrite(described)
	}
	remedy.Type, remedy.Reason, remedy.Node, remedy.Resizes = answer.RemedyResize, reason, node, described
	remedy = inAllTemplates(remedy, s.allTemplates)
	remedy.Message += " (" + reasonTexts[reason] + ")"
	return []answer.Remedy{s.withRollout(remedy, resizes)}
}

// withRollout adds the edit without which a rolling update would never replace the running pods.
func (s *solver) withRollout(remedy answer.Remedy, resizes []resize) answer.Remedy {
	if s.part == nil || len(s.running) == 0 || len(s.part.Replaced) > 0 {
		return remedy
	}
	if needed := s.c.unavailableNeeded(s.part, s.resized(resizes)); needed > 0 {
		remedy.Edits = append(remedy.Edits, s.part.template.AllowUnavailable(needed))
		remedy.Message += fmt.Sprintf(", and set maxUnavailable to %d so that the update can end an old pod", needed)
	}
	return remedy
}

func wordResizes(resizes []answer.Resize) string {
	verb, parts := "ask for ", make([]string, len(resizes))
	for i, r := range resizes {
		who := cmp.Or(r.Container, "the pod")
		parts[i] = fmt.Sprintf("%s: %s instead of %s for %s", r.Resource, r.To, r.From, who)
		if r.To == "" {
			verb, parts[i] = "remove ", fmt.Sprintf("%s: 0 from %s", r.Resource, who)
		}
	}
	return verb + strings.Join(parts, ", and ")
}
