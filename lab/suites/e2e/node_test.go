package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

const (
	probePod    = "probe"
	testDevice  = "e2e.nearside.dev/device"
	kubeletRoot = "/var/lib/kubelet"
)

func startProbe(ctx context.Context) {
	pod := newPod(probePod, "")
	pod.Spec.HostPID = true
	container := &pod.Spec.Containers[0]
	container.Image, container.Command = helperImage("probe"), []string{"probe", "serve", testDevice}
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	for _, name := range []string{"device-plugins", "pod-resources"} {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: kubeletRoot + "/" + name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: source.HostPath.Path})
	}
	start(ctx, pod)
}

func probe(ctx context.Context, args ...string) (string, error) {
	return try(ctx, "kubectl", append([]string{"exec", "-n", workloads, probePod, "--", "probe"}, args...)...)
}

func testNode() *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}} }

// allocations are a kubelet's own replies.
type allocations struct {
	allocatable *podresources.AllocatableResourcesResponse
	list        *podresources.ListPodResourcesResponse
}

func askKubelet(ctx context.Context) (allocations, error) {
	var a allocations
	output, err := probe(ctx, "allocations")
	if err != nil {
		return a, err
	}
	replies := json.NewDecoder(strings.NewReader(output))
	err = errors.Join(replies.Decode(&a.allocatable), replies.Decode(&a.list))
	return a, err
}

// facts say what a node has and who holds it, in a form that kubelets and reports can be compared in.
type facts map[string]string

type tally map[string]int64

func (t tally) addTo(all facts) facts {
	for key, amount := range t {
		if amount != 0 {
			all[key] = fmt.Sprint(amount)
		}
	}
	return all
}

func holdingKey(pod, container, resource string, zones numa.Mask) string {
	return fmt.Sprintf("%s/%s holds %s in %s", pod, container, resource, zones)
}

func zoneKey(zone, resource, column string) string { return zone + " " + resource + " " + column }

func maskOf(topology *podresources.TopologyInfo) (mask numa.Mask) {
	for _, node := range topology.GetNodes() {
		mask |= numa.MaskOf(int(node.ID))
	}
	return mask
}

// facts needs the zones only to know where each CPU is.
func (a allocations) facts(zones []numa.Zone) facts {
	sums, cpus := tally{}, facts{}
	each := func(ids []int64, memory []*podresources.ContainerMemory, devices []*podresources.ContainerDevices, add func(string, numa.Mask, int64)) {
		for _, id := range ids {
			zone := slices.IndexFunc(zones, func(z numa.Zone) bool { return z.CPUs().Has(int(id)) })
			add("cpu", numa.MaskOf(zones[zone].ID), 1)
		}
		for _, block := range memory {
			add(block.MemoryType, maskOf(block.Topology), int64(block.Size))
		}
		for _, group := range devices {
			add(group.ResourceName, maskOf(group.Topology), int64(len(group.DeviceIds)))
		}
	}
	each(a.allocatable.CpuIds, a.allocatable.Memory, a.allocatable.Devices, func(resource string, zones numa.Mask, amount int64) {
		sums[zoneKey("node-"+zones.String(), resource, "allocatable")] += amount
		sums[zoneKey("node-"+zones.String(), resource, "available")] += amount
	})
	for _, pod := range a.list.PodResources {
		for _, c := range pod.Containers {
			each(c.CpuIds, c.Memory, c.Devices, func(resource string, zones numa.Mask, amount int64) {
				sums[zoneKey("node-"+zones.String(), resource, "available")] -= amount
				if resource != "cpu" {
					sums[holdingKey(pod.Name, c.Name, resource, zones)] += amount
				}
			})
			for _, id := range c.CpuIds {
				cpus[fmt.Sprint("CPU ", id)] = pod.Name + "/" + c.Name
			}
		}
	}
	return sums.addTo(cpus)
}

// reportedFacts leaves out init containers that have ended, as the kubelet's replies do.
func reportedFacts(nrt *nrtv1alpha2.NodeResourceTopology, report *numa.Report, pods []corev1.Pod) facts {
	sums, cpus, byUID := tally{}, facts{}, map[types.UID]corev1.Pod{}
	for _, pod := range pods {
		byUID[pod.UID] = pod
	}
	for _, zone := range nrt.Zones {
		for _, resource := range zone.Resources {
			sums[zoneKey(zone.Name, resource.Name, "allocatable")] = resource.Allocatable.Value()
			sums[zoneKey(zone.Name, resource.Name, "available")] = resource.Available.Value()
		}
	}
	for _, holding := range report.Pods {
		pod := byUID[holding.UID]
		for _, c := range holding.Containers {
			if slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name && init.RestartPolicy == nil }) {
				continue
			}
			for _, share := range slices.Concat(c.Memory, c.Devices) {
				sums[holdingKey(pod.Name, c.Name, string(share.Resource), share.Zones)] += share.Amount
			}
			for id := range c.CPUs.All() {
				cpus[fmt.Sprint("CPU ", id)] = pod.Name + "/" + c.Name
			}
		}
	}
	return sums.addTo(cpus)
}

// expectTrueReport waits until the node's report is exact and equals what its kubelet says, and returns both.
func expectTrueReport(ctx context.Context) (report *numa.Report, truth facts) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		kubelet, err := askKubelet(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		nrt := &nrtv1alpha2.NodeResourceTopology{}
		g.Expect(cluster.Get(ctx, client.ObjectKey{Name: nodeName}, nrt)).To(Succeed())
		report, err = numa.Decode(nrt)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(report.Inexact).To(BeEmpty())
		truth = kubelet.facts(report.Zones)
		g.Expect(truth).To(HaveKeyWithValue(zoneKey("node-1", testDevice, "allocatable"), "2"))
		g.Expect(reportedFacts(nrt, report, Must(podsIn(ctx, "", nil)))).To(BeComparableTo(truth))
	}).WithTimeout(patience / 2).Should(Succeed())
	return report, truth
}

func predict(report *numa.Report, pod *corev1.Pod) numa.Verdict {
	GinkgoHelper()
	return Must(numa.NewNode(report)).Judge(numa.NewPod(pod))
}

// expectConfined checks the kernel's view of each app container that has CPUs of its own.
func expectConfined(ctx context.Context, pod *corev1.Pod, report *numa.Report, predicted numa.Verdict) {
	GinkgoHelper()
	for _, container := range pod.Spec.Containers {
		wanted := container.Resources.Limits.Cpu().MilliValue()
		if pod.Status.QOSClass != corev1.PodQOSGuaranteed || wanted%1000 != 0 {
			continue
		}
		var placement numa.Placement
		Expect(predicted.Containers).To(ContainElement(HaveField("Name", container.Name), &placement))
		var allowed numa.CPUSet
		for _, zone := range report.Zones {
			if placement.Zones.Has(zone.ID) {
				allowed = allowed.Union(zone.CPUs())
			}
		}
		var cpus, memory string
		Eventually(ctx, func() error {
			log, err := clientset.CoreV1().Pods(workloads).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name}).DoRaw(ctx)
			if err == nil {
				_, err = fmt.Sscanf(string(log), "Cpus_allowed_list: %s\nMems_allowed_list: %s\n", &cpus, &memory)
			}
			return err
		}).Should(Succeed())
		Expect(Must(numa.ParseCPUSet(cpus)).IDs()).To(And(HaveLen(int(wanted/1000)), HaveEach(BeElementOf(allowed.IDs()))), "CPUs of %s", pod.Name)
		Expect(Must(numa.ParseCPUSet(memory)).IDs()).To(Equal(placement.Zones.IDs()), "memory zones of %s", pod.Name)
	}
}
