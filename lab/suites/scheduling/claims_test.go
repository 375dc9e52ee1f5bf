package scheduling_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa/dra"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// extendedGPU is the extended resource that the class of GPUs serves.
const extendedGPU = "nvidia.com/gpu"

// since136 marks the specs that need DRA features of Kubernetes 1.36.
var since136 = Label("since-1.36")

func gpus(perZone ...int) machine.DRADevices {
	return machine.DRADevices{Driver: machine.NVIDIADriver, PerZone: machine.ByZone(perZone...), ExtendedResourceName: extendedGPU}
}

func nics(perZone ...int) machine.DRADevices {
	return machine.DRADevices{Driver: machine.NetDriver, PerZone: machine.ByZone(perZone...)}
}

// publish gives a node of two zones DRA devices and their classes, until the spec ends.
func publish(ctx context.Context, node string, devices ...machine.DRADevices) {
	GinkgoHelper()
	group := twoByEight("")
	group.DRADevices = devices
	addClasses(ctx, group)
	Expect(lab.Node(node).SetDRADevices(ctx, group.DRA())).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return lab.Node(node).SetDRADevices(ctx, nil) })
}

// addClasses leaves the classes in place, as all specs have the same.
func addClasses(ctx context.Context, group fleet.Group) {
	GinkgoHelper()
	for _, class := range (fleet.Fleet{group}).DeviceClasses() {
		Expect(client.IgnoreAlreadyExists(lab.Client.Create(ctx, &class))).To(Succeed())
	}
}

// removeClaims deletes the spec's pods, claims and templates.
func removeClaims(ctx context.Context) {
	for _, kind := range []client.Object{&corev1.Pod{}, &resourcev1.ResourceClaimTemplate{}, &resourcev1.ResourceClaim{}} {
		Expect(lab.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
	}
	Eventually(ctx, func(ctx context.Context) ([]resourcev1.ResourceClaim, error) {
		var claims resourcev1.ResourceClaimList
		err := lab.Client.List(ctx, &claims, client.InNamespace(namespace))
		return claims.Items, err
	}).Should(BeEmpty())
}

func exactly(name, class string, count int64, selectors ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, Count: count, Selectors: selecting(selectors...)}}
}

func selecting(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

func asks(requests ...resourcev1.DeviceRequest) resourcev1.ResourceClaimSpec {
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}}
}

func asksForGPUs(count int64) resourcev1.ResourceClaimSpec {
	return asks(exactly("gpu", machine.NVIDIADriver, count))
}

// claiming gives the pod's last container a claim, named after it, from a template of the pod's own.
func (b podBuilder) claiming(ctx context.Context, spec resourcev1.ResourceClaimSpec) podBuilder {
	GinkgoHelper()
	user := &b.Spec.Containers[len(b.Spec.Containers)-1]
	template := &resourcev1.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: b.Name + "-" + user.Name}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: spec},
	}
	Expect(lab.Client.Create(ctx, template)).To(Succeed())
	b.Spec.ResourceClaims = append(b.Spec.ResourceClaims, corev1.PodResourceClaim{Name: user.Name, ResourceClaimTemplateName: &template.Name})
	user.Resources.Claims = []corev1.ResourceClaim{{Name: user.Name}}
	return b
}

func (b podBuilder) withGPU(ctx context.Context) podBuilder { return b.claiming(ctx, asksForGPUs(1)) }

// sharing gives all the pod's containers an existing claim.
func (b podBuilder) sharing(claim *resourcev1.ResourceClaim) podBuilder {
	b.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "shared", ResourceClaimName: &claim.Name}}
	for i := range b.Spec.Containers {
		b.Spec.Containers[i].Resources.Claims = []corev1.ResourceClaim{{Name: "shared"}}
	}
	return b
}

func (b podBuilder) beside(name string, cpus int) podBuilder {
	b.Spec.Containers = append(b.Spec.Containers, container(name, fmt.Sprint(cpus)))
	return b
}

// onAnyOf lets the pod go to several nodes.
func (b podBuilder) onAnyOf(nodes ...string) podBuilder {
	b.Spec.NodeSelector = nil
	b.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: nodes}},
		}}},
	}}
	return b
}

func newClaim(ctx context.Context, spec resourcev1.ResourceClaimSpec) *resourcev1.ResourceClaim {
	GinkgoHelper()
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "shared"}, Spec: spec}
	Expect(lab.Client.Create(ctx, claim)).To(Succeed())
	return claim
}

// allocatedTo returns the devices of the pod's claims, in order.
func allocatedTo(ctx context.Context, pod *corev1.Pod) (results []resourcev1.DeviceRequestAllocationResult) {
	GinkgoHelper()
	now, err := current(ctx, pod)
	Expect(err).NotTo(HaveOccurred())
	for _, claim := range dra.ClaimsOf(now, func(name string) *resourcev1.ResourceClaim {
		claim := &resourcev1.ResourceClaim{}
		Expect(lab.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, claim)).To(Succeed())
		return claim
	}) {
		if claim.Status.Allocation != nil {
			results = append(results, claim.Status.Allocation.Devices.Results...)
		}
	}
	return results
}

// deviceZones tells where the pod's devices really are, whatever their driver publishes. A pool is named after its node.
func deviceZones(ctx context.Context, pod *corev1.Pod) (zones []int) {
	GinkgoHelper()
	for _, result := range allocatedTo(ctx, pod) {
		zone, _ := lab.Node(result.Pool).DRAZone(result.Driver, result.Device)
		zones = append(zones, zone)
	}
	return zones
}
