package managers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/config/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

func TestKubelet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Kubelet managers")
}

const nic = "example.com/nic"

// twoByEight has 8 CPUs for pods in each of two zones.
var twoByEight = managers.Shape{
	Zones: 2, CoresPerZone: 9, Memory: 16 << 30, HugePages: map[corev1.ResourceName]int64{"hugepages-2Mi": 1 << 30},
}.Machine()

func strict() *v1beta1.KubeletConfiguration {
	return &v1beta1.KubeletConfiguration{
		TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,9", MemoryManagerPolicy: "Static",
		ReservedMemory: []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{"memory": resource.MustParse("100Mi")}}},
	}
}

func start(machine managers.Machine, config *v1beta1.KubeletConfiguration) *managers.Kubelet {
	GinkgoHelper()
	dir, err := os.MkdirTemp(process.ScratchParent(), "nearside-test-")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(os.RemoveAll, dir)
	k, err := managers.New(machine, config, dir)
	Expect(err).NotTo(HaveOccurred())
	return k
}

func pod(name string, cpus, nics int64) *corev1.Pod {
	limits := corev1.ResourceList{"cpu": *resource.NewQuantity(cpus, resource.DecimalSI), "memory": resource.MustParse("1Gi")}
	if nics > 0 {
		limits[nic] = *resource.NewQuantity(nics, resource.DecimalSI)
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Limits: limits}}}},
	}
	managers.Default(pod)
	return pod
}

func admittedTo(zones ...int) OmegaMatcher {
	return Equal(managers.Verdict{Admit: true, Zones: map[string][]int{"app": zones}})
}

func refusedFor(reason string) OmegaMatcher { return HaveField("Reason", reason) }

var _ = Describe("a kubelet with two zones of 8 CPUs", func() {
	var k *managers.Kubelet
	stateFile := func(name string) (string, error) {
		content, err := os.ReadFile(filepath.Join(k.Dir(), name))
		return string(content), err
	}

	BeforeEach(func() {
		k = start(twoByEight, strict())
		Expect(k.Admit(pod("first", 5, 0))).To(admittedTo(0))
	})

	It("refuses what fits only its total, until a pod ends", func() {
		Expect(k.Admit(pod("second", 5, 0))).To(admittedTo(1))
		Expect(k.Admit(pod("third", 5, 0))).To(refusedFor("TopologyAffinityError"))
		k.End("first")
		Expect(k.Admit(pod("fourth", 5, 0))).To(admittedTo(0))
		Expect(k.Placement("fourth")["app"].CPUs.String()).To(Equal("1-5"))
	})

	It("keeps an ended pod in the state files until a sweep, which frees only CPUs", func() {
		k.End("first")
		Expect(stateFile(managers.CPUStateFile)).To(ContainSubstring("first"))
		k.Sweep()
		Expect(stateFile(managers.CPUStateFile)).NotTo(ContainSubstring("first"))
		Expect(stateFile(managers.MemoryStateFile)).To(ContainSubstring("first"))
	})

	It("writes the same state files when it batches its writes", func() {
		batched := start(twoByEight, strict())
		Expect(batched.BatchWrites()).To(Succeed())
		Expect(batched.Admit(pod("first", 5, 0))).To(admittedTo(0))
		for _, each := range []*managers.Kubelet{k, batched} {
			Expect(each.SetDevices(nic, []managers.Device{{ID: "a", Zones: []int{1}}})).To(Succeed())
			Expect(each.Admit(pod("net", 2, 1))).To(admittedTo(1))
		}
		for _, name := range []string{managers.CPUStateFile, managers.MemoryStateFile, managers.DeviceStateFile} {
			Expect(os.ReadFile(filepath.Join(batched.Dir(), name))).To(Satisfy(func(content []byte) bool {
				want, err := stateFile(name)
				return err == nil && string(content) == want
			}), name)
		}
	})

	It("lists an ended pod only when it poses as an older kubelet", func() {
		k.End("first")
		Expect(k.List().GetPodResources()).To(BeEmpty())
		k.ListEndedPods(true)
		Expect(k.List().GetPodResources()).To(HaveExactElements(HaveField("Name", "first")))
		k.Forget("first")
		Expect(k.List().GetPodResources()).To(BeEmpty())
	})

	It("tries a pod without taking anything", func() {
		Expect(k.Try(nil, pod("trial", 8, 0))).To(admittedTo(1))
		Expect(k.Admit(pod("second", 8, 0))).To(admittedTo(1))
		Expect(k.Try(nil, pod("trial", 4, 0))).To(refusedFor("TopologyAffinityError"))
	})

	It("applies the general predicates after the managers", func() {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kubernetes.io/os": "linux"}}}
		node.Status.Capacity, node.Status.Allocatable = k.Resources()
		Expect(node.Status.Allocatable.Memory().Value()).To(BeEquivalentTo(30<<30 - 100<<20))
		shared := pod("shared", 12, 0)
		shared.Spec.Containers[0].Resources.Limits = nil
		Expect(k.AdmitOn(node, shared)).To(refusedFor("OutOfcpu"))
	})

	It("follows a plugin's health reports and its choice", func() {
		Expect(k.SetDevices(nic, []managers.Device{{ID: "a", Zones: []int{0}, Unhealthy: true}, {ID: "b", Zones: []int{1}}, {ID: "c", Zones: []int{1}}})).To(Succeed())
		k.ChooseDevices(func(_ string, available, _ []string, _ int) []string { return available[1:] })
		Expect(k.Admit(pod("net", 1, 1))).To(admittedTo(1))
		Expect(k.Placement("net")["app"].Devices).To(HaveKeyWithValue(nic, []string{"c"}))
		Expect(stateFile(managers.DeviceStateFile)).To(ContainSubstring(`"net"`))

		k.DisconnectPlugin(nic)
		Expect(k.Allocatable().GetDevices()).To(BeEmpty())
		Expect(k.Admit(pod("late", 1, 1)).Admit).To(BeFalse())
	})

	It("keeps its assignments through a restart", func() {
		Expect(k.SetDevices(nic, []managers.Device{{ID: "a", Zones: []int{1}}})).To(Succeed())
		Expect(k.Admit(pod("net", 2, 1))).To(admittedTo(1))
		Expect(k.StartPod("net")).To(Succeed())
		before := k.Placement("net")
		Expect(k.Restart()).To(BeEmpty())
		Expect(k.Placement("net")).To(Equal(before))
		Expect(k.Admit(pod("rival", 1, 1)).Admit).To(BeFalse())
	})

	It("judges its pods afresh after a reboot, but only with a sound configuration", func() {
		config := strict()
		config.ReservedSystemCPUs = "0-99"
		Expect(k.Reboot(config)).Error().To(MatchError(ContainSubstring("reservedSystemCPUs")))
		config.ReservedSystemCPUs = "0-4,9-13"
		Expect(k.Reboot(config)).To(HaveKeyWithValue(types.UID("first"), refusedFor("TopologyAffinityError")))
	})

	It("serves the pod-resources API", func(ctx SpecContext) {
		stop, err := k.Serve()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(stop)
		connection, err := grpc.NewClient("unix://"+filepath.Join(k.Dir(), managers.PodResourcesSocket), grpc.WithTransportCredentials(insecure.NewCredentials()))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(connection.Close)
		reply, err := podresources.NewPodResourcesListerClient(connection).List(ctx, &podresources.ListPodResourcesRequest{})
		Expect(err).NotTo(HaveOccurred())
		Expect(reply.GetPodResources()[0].GetContainers()[0].GetCpuIds()).To(ConsistOf([]int64{1, 2, 3, 4, 5}))
	})

	It("admits nothing after a panic, until it is restarted", func() {
		fatal := pod("fatal", 1, 0)
		fatal.Spec.Containers[0].Resources.Requests["hugepages-1Gi"] = resource.MustParse("0")
		Expect(k.Admit(fatal)).To(refusedFor(managers.ReasonPanic))
		Expect(k.Failure().Stack).To(ContainSubstring("memorymanager"))
		Expect(k.Admit(pod("second", 1, 0))).To(refusedFor(managers.ReasonPanic))
		Expect(start(twoByEight, strict()).Admit(pod("elsewhere", 1, 0))).To(admittedTo(0))

		Expect(k.Restart()).To(BeEmpty())
		Expect(k.Admit(pod("third", 5, 0))).To(admittedTo(1))
	})

	It("gives up an admission for a shutdown", func() {
		Expect(k.SetDevices(nic, []managers.Device{{ID: "a", Zones: []int{1}}, {ID: "b", Zones: []int{1}}})).To(Succeed())
		k.ChooseDevices(func(string, []string, []string, int) []string {
			k.Abandon()
			select {}
		})
		Expect(k.Admit(pod("stuck", 1, 1))).To(refusedFor(managers.ReasonStall))
		k.Sweep()
		k.Forget("stuck")
		Expect(k.Pods()).To(HaveLen(1))
	})

	It("does not share feature gates with another kubelet", func() {
		config := strict()
		config.FeatureGates = map[string]bool{"PodLevelResourceManagers": true}
		gated, budgeted := start(twoByEight, config), pod("budgeted", 2, 0)
		budgeted.Spec.Resources = budgeted.Spec.Containers[0].Resources.DeepCopy()
		Expect(gated.Admit(budgeted).Admit).To(BeTrue())
		Expect(k.Admit(budgeted).Admit).To(BeTrue())
		Expect(gated.Placement("budgeted")["app"].CPUs.Size()).To(Equal(2))
		Expect(k.Placement("budgeted")["app"].CPUs.Size()).To(BeZero())
	})
})

var _ = It("runs on sparse zones, one of them without CPUs", func() {
	machine := managers.Shape{Zones: 3, CoresPerZone: 9, Memory: 16 << 30}.Machine()
	machine.Zones[1].ID, machine.Zones[2].ID, machine.Zones[2].Cores = 4, 8, nil
	k := start(machine, strict())
	Expect(k.Admit(pod("first", 8, 0))).To(admittedTo(0))
	Expect(k.Admit(pod("second", 8, 0))).To(admittedTo(4))
})

var _ = It("leaves no goroutine behind", func() {
	const kubelets = 30
	before := runtime.NumGoroutine()
	for range kubelets {
		Expect(managers.Check(twoByEight, strict())).To(Succeed())
	}
	Eventually(runtime.NumGoroutine, "30s").Should(BeNumerically("<", before+kubelets/3))
})

func BenchmarkAdmit(b *testing.B) {
	for _, batched := range []bool{false, true} {
		b.Run(fmt.Sprint("batched=", batched), func(b *testing.B) {
			g := NewWithT(b)
			dir, err := os.MkdirTemp(process.ScratchParent(), "nearside-test-")
			g.Expect(err).NotTo(HaveOccurred())
			b.Cleanup(func() { _ = os.RemoveAll(dir) })
			k, err := managers.New(twoByEight, strict(), dir)
			g.Expect(err).NotTo(HaveOccurred())
			if batched {
				g.Expect(k.BatchWrites()).To(Succeed())
			}
			for i := 0; b.Loop(); i++ {
				p := pod(fmt.Sprint(i), 2, 0)
				g.Expect(k.Admit(p).Admit).To(BeTrue())
				k.Forget(p.UID)
			}
		})
	}
}
