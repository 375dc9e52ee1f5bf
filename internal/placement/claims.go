package placement

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// claims is what a query's pod asks of DRA.
type claims struct {
	index *deviceIndex
	// listed are those of spec.resourceClaims. One that each replica has to itself has no name.
	listed []dra.Claim
	// extended are the pod's resources that a class can serve, and withoutDRA is the request that lacks them.
	extended   []corev1.ResourceName
	withoutDRA ledger.Request
	// fault says why no node can have the claims, and hidden that one of them could not be read.
	fault  string
	hidden bool
	// signature is equal for pods that get the same devices, given the same CPUs.
	signature unique.Handle[string]
	steered   func() *steered
}

// readClaims sets the query's claims, and adds the devices that they need at least to its requests.
func (q *Query) readClaims() {
	q.claims = nil
	index := q.cluster.devices
	if index == nil {
		return
	}
	c := &claims{index: index}
	for _, name := range slices.Sorted(maps.Keys(q.Requests)) {
		if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
			c.needClass(class)
		}
		if index.served[name] != nil && q.Requests[name] > 0 {
			c.extended = append(c.extended, name)
		}
	}
	if len(c.extended)+len(q.Pod.Spec.ResourceClaims) == 0 && c.fault == "" {
		return
	}
	for _, ref := range q.Pod.Spec.ResourceClaims {
		c.add(q.Pod, ref)
	}
	pod, steering := q.Pod, q.cluster.steering
	c.withoutDRA = ledger.NewRequest(pod, c.extended...)
	c.signature = c.sign(pod)
	c.steered = sync.OnceValue(func() *steered { return steering.steer(pod, c) })
	c.addLeast(q.Requests)
	q.claims = c
}

func (c *claims) add(pod *corev1.Pod, ref corev1.PodResourceClaim) {
	var claim *resourcev1.ResourceClaim
	what := "ResourceClaim " + ptr.Deref(ref.ResourceClaimName, "")
	if template := ref.ResourceClaimTemplateName; template == nil {
		claim = c.index.claim(pod.Namespace, ptr.Deref(ref.ResourceClaimName, ""))
	} else {
		claim, what = c.index.generate(pod, ref), "ResourceClaimTemplate "+*template
	}
	switch {
	case claim == nil && ref.ResourceClaimTemplateName != nil && c.index.SomeTemplatesHidden:
		c.hidden = true
	case claim == nil:
		c.fault = fmt.Sprintf("there is no %s in namespace %s; create it, or correct its name", what, pod.Namespace)
	case dra.CheckClaim(&claim.Spec) != nil:
		c.fault = fmt.Sprintf("%s: %v", what, dra.CheckClaim(&claim.Spec))
	default:
		c.listed = append(c.listed, dra.Claim{Ref: ref.Name, ResourceClaim: claim})
		for _, class := range classesOf(claim) {
			c.needClass(class)
		}
	}
}

// generate returns a claim like the one that the pod gets from a template, or nil. A waiting pod has its own already.
func (x *deviceIndex) generate(pod *corev1.Pod, ref corev1.PodResourceClaim) *resourcev1.ResourceClaim {
	spec := x.templates[types.NamespacedName{Namespace: pod.Namespace, Name: *ref.ResourceClaimTemplateName}]
	if owner := x.owners[pod.UID]; owner != nil && owner.Spec.NodeName == "" {
		for _, claim := range x.claimsOf(owner) {
			if claim.Ref == ref.Name {
				spec = &claim.Spec
			}
		}
	}
	if spec == nil {
		return nil
	}
	return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, UID: types.UID(ref.Name)}, Spec: *spec}
}

// classesOf names the classes that the allocator may take devices of for a claim.
func classesOf(claim *resourcev1.ResourceClaim) (names []string) {
	if claim.Status.Allocation != nil {
		return nil
	}
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			names = append(names, request.Exactly.DeviceClassName)
		}
		for _, alternative := range request.FirstAvailable {
			names = append(names, alternative.DeviceClassName)
		}
	}
	return names
}

func (c *claims) needClass(name string) {
	if c.index.served[dra.ClassResource(name)] == nil {
		c.fault = fmt.Sprintf("there is no DeviceClass %s; install its driver, or correct its name", name)
	}
}

// addLeast counts only the devices that each replica is sure to need for itself.
func (c *claims) addLeast(requests Amounts) {
	for _, claim := range c.listed {
		for _, request := range claim.Spec.Devices.Requests {
			if r := request.Exactly; r != nil && claim.Name == "" && !ptr.Deref(r.AdminAccess, false) {
				requests[dra.ClassResource(r.DeviceClassName)] += max(r.Count, 1)
			}
		}
	}
}

func (c *claims) sign(pod *corev1.Pod) unique.Handle[string] {
	var b strings.Builder
	for _, claim := range c.listed {
		spec, _ := json.Marshal(claim.Spec) // an API type can always be encoded
		fmt.Fprintln(&b, claim.Ref, claim.UID, string(spec))
	}
	for container := range podinfo.Containers(&pod.Spec) {
		fmt.Fprintln(&b, container.Name, IsPlainInit(pod, container), container.Resources.Claims)
		for _, name := range c.extended {
			fmt.Fprintln(&b, name, container.Resources.Requests.Name(name, "").Value())
		}
	}
	fmt.Fprintln(&b, c.withoutDRA.Shape.Alignment(), c.fault)
	return unique.Make(b.String())
}

// on returns the pod's claims as they are on a node, or says why it cannot use one of them there.
func (c *claims) on(n *Node, pod *corev1.Pod) (all []dra.Claim, whyNot string) {
	for _, claim := range c.listed {
		if claim.Name != "" {
			claim.ResourceClaim = n.devices.current(claim.ResourceClaim)
		}
		switch allocation := claim.Status.Allocation; {
		case allocation == nil:
		case len(claim.Status.ReservedFor) >= resourcev1.ResourceClaimReservedForMaxSize:
			return nil, fmt.Sprintf("ResourceClaim %s has %d pods, which is the most", claim.Name, resourcev1.ResourceClaimReservedForMaxSize)
		case allocation.NodeSelector != nil && !reaches(allocation.NodeSelector, n.Object):
			return nil, fmt.Sprintf("the devices of ResourceClaim %s cannot be reached from the node", claim.Name)
		}
		all = append(all, claim)
	}
	var requests []resourcev1.DeviceRequest
	for _, name := range c.extended {
		if class := n.classServing(name); class != nil {
			requests = append(requests, dra.ExtendedRequests(pod, name, class.Name)...)
		}
	}
	if len(requests) > 0 {
		extended := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, UID: "<extended>"}}
		extended.Spec.Devices.Requests = requests
		all = append(all, dra.Claim{ResourceClaim: extended})
	}
	return all, ""
}

func reaches(selector *corev1.NodeSelector, node *corev1.Node) bool {
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(node) // a malformed term matches nothing
	return matches
}

// requestOn is the pod as the node's kubelet sees it, without tokens. The kubelet skips what DRA serves.
func (q *Query) requestOn(n *Node) *ledger.Request {
	if q.claims == nil || slices.ContainsFunc(q.claims.extended, func(name corev1.ResourceName) bool { return n.classServing(name) == nil }) {
		return &q.Request
	}
	return &q.claims.withoutDRA
}

// UsesDRA reports whether the pod has claims that are known, or resources that a class can serve.
func (q *Query) UsesDRA() bool { return q.claims != nil }

// ClaimFault says why no node can give the pod its claims. It is empty if one may.
func (q *Query) ClaimFault() string {
	if q.claims == nil {
		return ""
	}
	return q.claims.fault
}

// ClaimsUnchecked reports whether the pod has a claim that the answers leave out, as the input lacks it.
func (q *Query) ClaimsUnchecked() bool {
	return len(q.Pod.Spec.ResourceClaims) > 0 && (q.claims == nil || q.claims.hidden)
}

// ClaimSignature is equal for pods whose claims every node treats alike.
func (q *Query) ClaimSignature() string {
	if q.claims == nil {
		return ""
	}
	return fmt.Sprint(q.claims.signature.Value(), len(q.claims.steered().tokens))
}

// sharesDevices reports whether a pod on one node can take what this one needs on another.
func (q *Query) sharesDevices() bool {
	if q.claims == nil {
		return false
	}
	names := slices.Clone(q.claims.extended)
	for _, claim := range q.claims.listed {
		if claim.Name != "" {
			return true
		}
		for _, class := range classesOf(claim.ResourceClaim) {
			names = append(names, dra.ClassResource(class))
		}
	}
	return slices.ContainsFunc(names, func(name corev1.ResourceName) bool {
		class := q.claims.index.served[name]
		return class != nil && class.attaches()
	})
}

// prefersAlignment reports whether the pod takes misaligned devices if no node has aligned ones.
func (q *Query) prefersAlignment() bool {
	return q.claims != nil && !q.TotalsOnly && q.Shape.WantsExclusiveCPUs() && q.Shape.Alignment() == ""
}

// claimsFollow reports whether a pod's replacement gets new claims that are known.
func (c *Cluster) claimsFollow(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref corev1.PodResourceClaim) bool {
		return c.devices == nil || ref.ResourceClaimTemplateName == nil || c.devices.generate(pod, ref) == nil
	})
}
