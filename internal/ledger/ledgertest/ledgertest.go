// Package ledgertest builds the small machines and pods that scheduling specs need.
package ledgertest

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// GPU is the device of [Machine] and [Pod].
const GPU corev1.ResourceName = "example.com/gpu"

// Zone is what one zone has to hand out.
type Zone struct{ CPUs, GPUs int }

// Machine returns the report of an idle node with the single-numa-node policy and pinned CPUs.
func Machine(name string, zones ...Zone) *numa.Report {
	report := &numa.Report{
		Node:   name,
		Config: numa.Config{TopologyPolicy: numa.PolicySingleNUMANode, CPUPolicy: numa.CPUPolicyStatic},
	}
	gpus, next := numa.DevicePool{Resource: GPU}, 0
	for id, zone := range zones {
		cores := numa.CoreGroup{Socket: id, Cache: id}
		for range zone.CPUs {
			cores.Cores = append(cores.Cores, numa.CPUSetOf(next))
			next++
		}
		report.Zones = append(report.Zones, numa.Zone{ID: id, Cores: []numa.CoreGroup{cores}})
		if zone.GPUs > 0 {
			gpus.Groups = append(gpus.Groups, numa.DeviceGroup{Zones: numa.MaskOf(id), Healthy: zone.GPUs})
		}
	}
	if len(gpus.Groups) > 0 {
		report.Devices = []numa.DevicePool{gpus}
	}
	return report
}

// Pod returns a Guaranteed pod with a container for each entry. Its UID is its name.
func Pod(name string, containers ...Zone) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}}
	for i, asks := range containers {
		limits := corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(int64(asks.CPUs), resource.DecimalSI),
			corev1.ResourceMemory: resource.MustParse("64Mi"),
		}
		if asks.GPUs > 0 {
			limits[GPU] = *resource.NewQuantity(int64(asks.GPUs), resource.DecimalSI)
		}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name:      "app" + strings.Repeat("2", i),
			Resources: corev1.ResourceRequirements{Requests: limits, Limits: limits},
		})
	}
	return pod
}

// Hold adds to the report a pod that holds so much in one zone.
func Hold(report *numa.Report, uid types.UID, zone int, amount Zone) {
	free := report.Zones[zone].CPUs()
	for i := range report.Pods {
		free = free.Without(report.Pods[i].CPUs())
	}
	held := numa.ContainerHolding{Name: "app", CPUs: numa.CPUSetOf(free.IDs()[:amount.CPUs]...)}
	if amount.GPUs > 0 {
		held.Devices = []numa.Share{{Resource: GPU, Zones: numa.MaskOf(zone), Amount: int64(amount.GPUs)}}
	}
	report.Pods = append(report.Pods, numa.Holding{UID: uid, Containers: []numa.ContainerHolding{held}})
}
