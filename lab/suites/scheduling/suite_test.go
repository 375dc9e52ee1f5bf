// Package scheduling_test puts the scheduler through bursts, faults and preemption on one shared lab.
package scheduling_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/machine"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// The standing nodes. All but telco have two zones of 8 allocatable CPUs.
const (
	strict     = "single-numa-node-0"
	restricted = "restricted-0"
	bestEffort = "best-effort-0"
	unaligned  = "none-0"
	telco      = "telco-0"
)

const (
	namespace = metav1.NamespaceDefault
	gpu       = "example.com/gpu"
	function  = "example.com/sriov"
	// urgent is a PriorityClass that outranks the specs' other pods.
	urgent = "urgent"
)

var lab *cluster.Lab

func TestScheduling(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Scheduling")
}

func twoByEight(policy string) fleet.Group {
	return fleet.Group{
		Name: policy, Count: 1, Zones: 2, CoresPerZone: machine.Each(9), MemoryPerZone: machine.Each(resource.MustParse("16Gi")),
		Kubelet: v1beta1.KubeletConfiguration{TopologyManagerPolicy: policy, CPUManagerPolicy: "static", ReservedSystemCPUs: "0,9"},
	}
}

// telcoGroup has in each zone 20 CPUs in whole cores, 8Gi of huge pages, a GPU and two network functions.
func telcoGroup() fleet.Group {
	return fleet.Group{
		Name: "telco", Pool: "telco", Count: 1, Zones: 2, CoresPerZone: machine.Each(11), ThreadsPerCore: machine.Each(2), MemoryPerZone: machine.Each(resource.MustParse("32Gi")),
		HugepagesPerZone: machine.Pools{"hugepages-1Gi": machine.Each(resource.MustParse("8Gi"))},
		DevicesPerZone:   machine.Counts{gpu: machine.Each(1), function: machine.Each(2)},
		Kubelet: v1beta1.KubeletConfiguration{
			TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,11,22,33",
			CPUManagerPolicyOptions: map[string]string{"full-pcpus-only": "true"},
			MemoryManagerPolicy:     "Static", SystemReserved: map[string]string{"memory": "924Mi"},
			ReservedMemory: []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}},
		},
	}
}

var _ = BeforeSuite(func(ctx SpecContext) {
	nodes := fleet.Fleet{telcoGroup()}
	for _, policy := range []string{"single-numa-node", "restricted", "best-effort", "none"} {
		nodes = append(nodes, twoByEight(policy))
	}
	options := cluster.Options{Fleet: nodes, ControlPlaneNodes: 3, Log: GinkgoWriter}
	if append(Label("dra"), since136...).MatchesLabelFilter(GinkgoLabelFilter()) {
		options.APIServerFlags = []string{"--feature-gates=DRAListTypeAttributes=true"}
	}
	var err error
	lab, err = cluster.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(lab.Stop)
	Expect(lab.Client.Create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgent}, Value: 1000})).To(Succeed())
})

// Being the first cleanup to be registered, this runs after those of the spec.
var _ = BeforeEach(func() { DeferCleanup(emptyNodes) })

// No spec may end with a pod that a kubelet refused.
var _ = AfterEach(func(ctx SpecContext) {
	var pods corev1.PodList
	Expect(lab.Client.List(ctx, &pods, client.InNamespace(namespace))).To(Succeed())
	if CurrentSpecReport().Failed() {
		for _, pod := range pods.Items {
			GinkgoWriter.Println(pod.Name, pod.Spec.NodeName, pod.Status.Phase, pod.Status.Message, whyWaiting(&pod))
		}
		GinkgoWriter.Println(lab.Logs())
	}
	for _, pod := range pods.Items {
		Expect(pod.Status.Phase).NotTo(Equal(corev1.PodFailed), fmt.Sprintln(pod.Name, pod.Status.Reason, pod.Status.Message))
	}
})

func emptyNodes(ctx context.Context) {
	nodes := []string{strict, restricted, bestEffort, unaligned, telco}
	// A report that was held back can be empty while the next, which lists the pods, is still on its way.
	for _, name := range nodes {
		Eventually(ctx, func(g Gomega) {
			g.Expect(reportedPods(ctx, name)).To(ContainElements(pinnedOn(name)), name)
		}).WithTimeout(time.Minute).Should(Succeed())
	}
	Expect(lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
	for _, name := range nodes {
		Eventually(ctx, reportedPods).WithArguments(name).WithTimeout(time.Minute).Should(BeEmpty(), name)
	}
}
