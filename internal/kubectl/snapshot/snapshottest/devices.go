package snapshottest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// GPUTemplate is the ResourceClaimTemplate of [WithDRA]. It asks for one of NVIDIA's GPUs.
const GPUTemplate = "one-gpu"

// WithDRA has each node publish the devices.
func WithDRA(s *snapshot.Snapshot, devices ...machine.DRADevices) *snapshot.Snapshot {
	group := machine.Group{Zones: 2, DRADevices: devices}
	s.HasDRA, s.DeviceClasses = true, machine.Fleet{group}.DeviceClasses()
	for i := range s.Nodes {
		s.ResourceSlices = append(s.ResourceSlices, machine.Slices(s.Nodes[i].Name, 1, group.DRA())...)
	}
	s.ResourceClaimTemplates = []resourcev1.ResourceClaimTemplate{{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: GPUTemplate}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: oneGPU()},
	}}
	return s
}

func oneGPU() (spec resourcev1.ResourceClaimSpec) {
	spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: machine.NVIDIADriver}}}
	dra.DefaultClaim(&spec)
	return spec
}

// Claiming gives the pod a claim from [GPUTemplate].
func (p Pod) Claiming() Pod {
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new(GPUTemplate)}}
	p.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	return p
}

// Allocate gives one of the snapshot's bound pods such a claim, with the named GPU of its node.
func Allocate(s *snapshot.Snapshot, name, device string) {
	pod := Pod{&s.Pods[slices.IndexFunc(s.Pods, func(pod corev1.Pod) bool { return pod.Name == name })]}.Claiming()
	claim := resourcev1.ResourceClaim{Spec: oneGPU(), ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: name + "-gpu", UID: uidOf(name + "-gpu"), OwnerReferences: []metav1.OwnerReference{{Kind: "Pod", Name: name, UID: pod.UID}},
	}}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: name, UID: pod.UID}}
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: machine.NVIDIADriver, Pool: pod.Spec.NodeName, Device: device}},
	}}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: &claim.Name}}
	s.ResourceClaims = append(s.ResourceClaims, claim)
}
