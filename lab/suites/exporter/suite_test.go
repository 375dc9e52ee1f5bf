// Package exporter_test runs the real exporter, as the operator renders it and under its
// shipped rights, against the kubelet's own managers and a real API server.
package exporter_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/bench/exporterbench"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/node"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

const (
	nic = "example.com/nic"
	gi  = int64(1) << 30
)

var (
	rig   *exporterbench.Rig
	hosts int

	withoutMirror = v1.NodeGroup{Kubelet: &v1.KubeletAccess{StateFiles: v1.Disabled}}
)

func TestExporter(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	klog.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(40 * time.Millisecond)
	SetDefaultConsistentlyDuration(600 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Exporter on a lab node")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	rig, err = exporterbench.StartRig(ctx, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(rig.Stop)
})

var _ = AfterEach(func() {
	if CurrentSpecReport().Failed() {
		logs, _ := filepath.Glob(rig.LogFile(fmt.Sprintf("*_host-%d-*", hosts)))
		for _, log := range logs {
			AddReportEntry(filepath.Base(log), process.Tail(log, 15))
		}
	}
	Expect(rig.StopNodes()).To(Succeed())
})

// host is one spec's node, with its exporter's pod.
type host struct {
	*node.Node
	ctx      context.Context
	exporter *corev1.Pod
}

// newHost has two zones, each with 8 allocatable CPUs and two NICs, under single-numa-node.
func newHost(ctx context.Context, edits ...func(*node.Spec)) *host {
	GinkgoHelper()
	hosts++
	spec := node.Spec{
		Name:    fmt.Sprintf("host-%d", hosts),
		Machine: managers.Shape{Zones: 2, CoresPerZone: 9, Memory: 16 * gi}.Machine(),
		Config:  exporterbench.StaticConfig("0,9"),
		Devices: map[string][]managers.Device{nic: nics(0, 0, 1, 1)},
	}
	for _, edit := range edits {
		edit(&spec)
	}
	n, err := rig.AddNode(ctx, spec)
	Expect(err).NotTo(HaveOccurred())
	return &host{Node: n, ctx: ctx}
}

func nics(zones ...int) (devices []managers.Device) {
	for i, zone := range zones {
		devices = append(devices, managers.Device{ID: fmt.Sprint("nic-", i), Zones: []int{zone}})
	}
	return devices
}

// launch starts an exporter that does not poll, unless its arguments say so.
func (h *host) launch(e exporterbench.Exporter) *host {
	GinkgoHelper()
	var err error
	e.HostDir = sharedDir
	e.Args = append([]string{"--sleep-interval=0", "-v=4"}, e.Args...)
	h.exporter, err = rig.StartExporter(h.ctx, h.Name, e)
	Expect(err).NotTo(HaveOccurred())
	return h
}

// export also waits until the exporter is ready.
func (h *host) export(e exporterbench.Exporter) *host {
	GinkgoHelper()
	Eventually(h.launch(e).conditions).Should(haveCondition("Ready", corev1.ConditionTrue))
	return h
}

func args(args ...string) exporterbench.Exporter { return exporterbench.Exporter{Args: args} }

func (h *host) status() (corev1.PodStatus, error) {
	err := rig.Client.Get(h.ctx, client.ObjectKeyFromObject(h.exporter), h.exporter)
	return h.exporter.Status, err
}

func (h *host) conditions() ([]corev1.PodCondition, error) {
	status, err := h.status()
	return status.Conditions, err
}

func haveCondition(kind corev1.PodConditionType, status corev1.ConditionStatus, also ...types.GomegaMatcher) types.GomegaMatcher {
	return ContainElement(And(append(also, HaveField("Type", kind), HaveField("Status", status))...))
}

func (h *host) object() (*v1alpha2.NodeResourceTopology, error) {
	object := &v1alpha2.NodeResourceTopology{}
	if err := rig.Client.Get(h.ctx, client.ObjectKey{Name: h.Name}, object); err != nil {
		return nil, err
	}
	return object, nil
}

func (h *host) report() (*numa.Report, error) {
	object, err := h.object()
	if err != nil {
		return nil, err
	}
	return numa.Decode(object)
}

// available polls what the standard zones show of a resource.
func (h *host) available(name corev1.ResourceName) func() ([]int64, error) {
	return func() (amounts []int64, err error) {
		object, err := h.object()
		if err != nil {
			return nil, err
		}
		for _, zone := range object.Zones {
			for _, info := range zone.Resources {
				if info.Name == string(name) {
					amounts = append(amounts, info.Available.Value())
				}
			}
		}
		return amounts, nil
	}
}

func (h *host) writes() ([]int32, error) { return rig.Writes(h.Name) }

// expectNoWrite checks that a change makes the exporter send nothing.
func (h *host) expectNoWrite(change func()) {
	GinkgoHelper()
	// The audit log trails a response by a moment.
	var before []int32
	Eventually(func() bool {
		last := len(before)
		before = Must(h.writes())
		return len(before) == last
	}).MustPassRepeatedly(4).Should(BeTrue())
	change()
	Consistently(h.writes).Should(Equal(before))
}

func listPods(pods ...*corev1.Pod) types.GomegaMatcher {
	uids := make([]types.GomegaMatcher, len(pods))
	for i, pod := range pods {
		uids[i] = HaveField("UID", pod.UID)
	}
	return HaveField("Pods", ConsistOf(uids))
}

func container(name, cpu, memory string) corev1.Container {
	return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
	}}}
}

// pod is a Guaranteed pod for this host.
func (h *host) pod(name, cpu string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name + "-" + h.Name},
		Spec:       corev1.PodSpec{NodeName: h.Name, Containers: []corev1.Container{container("app", cpu, "1Gi")}},
	}
}

func (h *host) bestEffort(name string) *corev1.Pod {
	pod := h.pod(name, "1")
	pod.Spec.Containers[0].Resources.Limits = nil
	return pod
}

func (h *host) create(pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(rig.Client.Create(h.ctx, pod)).To(Succeed())
	return pod
}

func (h *host) await(pod *corev1.Pod, phase corev1.PodPhase) *corev1.Pod {
	GinkgoHelper()
	Eventually(func() (corev1.PodPhase, error) {
		err := rig.Client.Get(h.ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase, err
	}).Should(Equal(phase))
	return pod
}

func (h *host) run(pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	return h.await(h.create(pod), corev1.PodRunning)
}

func (h *host) remove(pod *corev1.Pod) {
	GinkgoHelper()
	Expect(rig.Client.Delete(h.ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
}
