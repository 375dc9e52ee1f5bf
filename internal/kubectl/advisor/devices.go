package advisor

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/placement"
)

// draOf returns nil unless the snapshot shows which devices are free.
func draOf(s *snapshot.Snapshot) *placement.DRA {
	if !s.HasDRA {
		return nil
	}
	return &placement.DRA{
		Slices: s.ResourceSlices, Classes: s.DeviceClasses, Claims: s.ResourceClaims, Templates: s.ResourceClaimTemplates,
		TaintRules: s.DeviceTaintRules, SomeTemplatesHidden: s.Lacks(snapshot.ResourceClaimTemplates),
	}
}

// uncheckedClaims says why the query's claims are left out. It is empty if they are not.
func (c *Cluster) uncheckedClaims(q *placement.Query) []string {
	switch {
	case !q.ClaimsUnchecked():
		return nil
	case c.Snapshot.HasDRA:
		return []string{"not checked: the pod's resource claims whose templates cannot be read; give those with -f"}
	}
	return []string{"not checked: the pod's resource claims, as the snapshot is older than that, or resource.k8s.io/v1 is not served or may not be read"}
}

// Spans compares the DRA devices of a pod that has a node with its pinned CPUs. There are none unless the node's report shows such CPUs.
func (c *Cluster) Spans(pod *corev1.Pod) []dra.Span {
	n, claims := c.Node(pod.Spec.NodeName), c.ClaimsOf(pod)
	if n == nil || n.View.Report == nil || len(claims) == 0 {
		return nil
	}
	pinning := n.View.Report.State.PinningOf(pod.UID)
	if len(pinning) == 0 {
		return nil
	}
	return n.Devices().Spans(pod, pinning, claims)
}

// Misses returns the spans that are not aligned.
func (c *Cluster) Misses(pod *corev1.Pod) []dra.Span {
	return slices.DeleteFunc(c.Spans(pod), func(span dra.Span) bool { return span.Aligned })
}

func (c *Cluster) countMisaligned(pods []*corev1.Pod) (count int) {
	for _, pod := range pods {
		if len(c.Misses(pod)) > 0 {
			count++
		}
	}
	return count
}

// explainDevices lists the DRA devices of a pod that is on the node.
func (c *Cluster) explainDevices(e *answer.Explanation, pod *corev1.Pod, n *placement.Node) {
	for _, claim := range c.ClaimsOf(pod) {
		for _, result := range ptr.Deref(claim.Status.Allocation, resourcev1.AllocationResult{}).Devices.Results {
			device := answer.Device{Claim: claim.Ref, Request: result.Request, Driver: result.Driver, Name: result.Device}
			if found := n.Devices().Find(&result); found != nil && found.Zone != dra.NoZone {
				device.Zone = new(found.Zone)
			}
			e.Devices = append(e.Devices, device)
		}
	}
	if len(c.Spans(pod)) > 0 {
		e.DevicesAligned = new(len(c.Misses(pod)) == 0)
	}
	for _, miss := range c.Misses(pod) {
		e.Notes = append(e.Notes, miss.String())
	}
	if c.DRA() == nil && hasClaims(pod) {
		e.Notes = append(e.Notes, "the pod's DRA devices are not known")
	}
}

func hasClaims(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil
}

// deviceHolders has an entry for each of the node's pods with DRA devices.
func (c *Cluster) deviceHolders(n *placement.Node) []answer.Holder {
	var all []answer.Holder
	for _, pod := range n.Pods {
		holder, zones := answer.Holder{Pod: n.NameOf(pod.UID), Resources: placement.Amounts{}}, numa.Mask(0)
		for _, claim := range c.ClaimsOf(pod) {
			for _, result := range dra.Held(claim.ResourceClaim) {
				holder.Resources[dra.ClassResource(dra.ClassFor(&claim.Spec, result.Request))]++
				if device := n.Devices().Find(&result); device != nil {
					zones |= numa.MaskOf(device.Zone)
				}
			}
		}
		if holder.Zones = zones.IDs(); len(holder.Resources) > 0 {
			all = append(all, holder)
		}
	}
	return all
}

// supply is what a node's zones have of one resource.
type supply struct {
	resource corev1.ResourceName
	stocks   []numa.Stock
}

// suppliesOf lists what the kubelet aligns, and then the classes of DRA devices. It leaves out the tokens that mirror those.
func suppliesOf(n *placement.Node, state *numa.Node) []supply {
	var all []supply
	for _, name := range slices.DeleteFunc(state.Resources(), tokens.IsToken) {
		all = append(all, supply{name, state.Stocks(name)})
	}
	for _, class := range n.ClassStocks() {
		zoned := class.Zones
		if zoned[0].Zone == dra.NoZone {
			zoned = zoned[1:]
		}
		state.Strand(zoned)
		all = append(all, supply{dra.ClassResource(class.Class.Name), class.Zones})
	}
	return all
}

// devicesBeside counts the free DRA devices of each class that a pod could have and stay aligned.
func devicesBeside(n *placement.Node, pinning numa.Pinning) map[corev1.ResourceName]int64 {
	counts := map[corev1.ResourceName]int64{}
	for _, class := range n.ClassStocks() {
		for _, stock := range class.Zones {
			if stock.Free > 0 && pinning.Zones().Has(stock.Zone) {
				counts[dra.ClassResource(class.Class.Name)] += stock.Free
			}
		}
	}
	return counts
}

// billed returns the demand's pod as quotas count it. What its claims cost is put in its overhead, which they count too.
func (d *demand) billed() *corev1.Pod {
	if !d.Query.UsesDRA() {
		return d.Pod
	}
	pod := *d.Pod
	pod.Spec.Overhead = corev1.ResourceList{}
	maps.Copy(pod.Spec.Overhead, d.Pod.Spec.Overhead)
	for name, count := range d.Query.Requests {
		if class, isClass := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); isClass {
			pod.Spec.Overhead[corev1.ResourceName(class+corev1.ResourceClaimsPerClass)] = *quantityOf(name, count)
		}
	}
	generated := slices.DeleteFunc(slices.Clone(pod.Spec.ResourceClaims), func(ref corev1.PodResourceClaim) bool { return ref.ResourceClaimTemplateName == nil })
	pod.Spec.Overhead[claimCount] = *quantityOf(claimCount, int64(len(generated)))
	return &pod
}

const claimCount = "count/resourceclaims.resource.k8s.io"
