package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/numa"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// step creates a pod, or deletes it if it has no containers.
type step struct {
	pod        string
	containers []string
}

func arrives(pod string, containers ...string) step { return step{pod, containers} }
func leaves(pod string) step                        { return step{pod: pod} }

// The amounts suit the VM lane's node, on which the names tell the verdicts. On any node, the verdicts must agree.
var history = []step{
	arrives("first-zone", "cpu=1 memory=200Mi hugepages-2Mi=40Mi"),
	arrives("second-zone", "cpu=2 memory=200Mi"),
	arrives("split-cpus", "cpu=3 memory=100Mi"),
	arrives("shared-cpus", "cpu=100m memory=100Mi hugepages-2Mi=40Mi"),
	arrives("split-pages", "cpu=100m memory=100Mi hugepages-2Mi=40Mi"),
	arrives("best-effort", "devices=1"),
	arrives("split-devices", "devices=3"),
	arrives("follows-devices", "cpu=1 memory=100Mi devices=2"),
	leaves("second-zone"),
	arrives("split-memory", "cpu=1 memory=4Gi"),
	arrives("cpus-far-from-device", "cpu=2 memory=100Mi devices=1"),
	arrives("second-container-fails", "cpu=1 memory=100Mi", "cpu=4 memory=100Mi"),
	arrives("big-init", "init cpu=1 memory=1Gi", "cpu=1 memory=300Mi"),
	leaves("first-zone"),
	arrives("a-zone-each", "sidecar cpu=1 memory=100Mi", "cpu=2 memory=100Mi"),
	arrives("no-cpu-left", "cpu=2 memory=100Mi"),
}

// replay puts the history to the real kubelet, to a lab kubelet of the same shape, and to the model.
func replay(ctx context.Context) {
	report, truth := expectTrueReport(ctx)
	lab := labTwin(ctx, report)
	node := Must(current(ctx, testNode())())
	pods, reasons := map[string]*corev1.Pod{}, []string{}
	for _, step := range history {
		if len(step.containers) == 0 {
			By(step.pod + " leaves")
			remove(ctx, pods[step.pod])
			lab.Forget(pods[step.pod].UID)
			report, truth = expectTrueReport(ctx)
		} else {
			pod := create(ctx, newPod(step.pod, step.containers...))
			pods[step.pod] = pod
			predicted, inLab, actual := predict(report, pod), lab.AdmitOn(node, pod), outcome(ctx, pod)
			By(fmt.Sprintf("%s: %s %s; predicted: %s", step.pod, actual.Status.Phase, actual.Status.Reason, predicted))
			reasons = append(reasons, actual.Status.Reason)
			Expect(inLab.Reason).To(Equal(actual.Status.Reason), "the lab's verdict")
			// Node totals are not the model's business.
			if !strings.HasPrefix(actual.Status.Reason, "OutOf") {
				Expect(predicted.Reason).To(Equal(actual.Status.Reason), "the model's verdict")
			}
			if inLab.Admit {
				Expect(lab.StartPod(pod.UID)).To(Succeed())
				expectConfined(ctx, actual, report, predicted)
				report, truth = expectTrueReport(ctx)
			}
		}
		Expect(allocations{lab.Allocatable(), lab.List()}.facts(report.Zones)).To(BeComparableTo(truth), "the lab's allocations")
	}
	Expect(reasons).To(ContainElements("", numa.ReasonTopology), "the history should have both verdicts")
}

// labTwin is a lab kubelet with the real node's hardware, configuration, devices and pods.
func labTwin(ctx context.Context, report *numa.Report) *managers.Kubelet {
	var configz struct {
		Config v1beta1.KubeletConfiguration `json:"kubeletconfig"`
	}
	Expect(json.Unmarshal([]byte(run(ctx, "kubectl", "get", "--raw", "/api/v1/nodes/"+nodeName+"/proxy/configz")), &configz)).To(Succeed())
	lab := Must(managers.New(machineOf(report), &configz.Config, GinkgoT().TempDir()))

	devices := map[string][]managers.Device{}
	for _, device := range Must(askKubelet(ctx)).allocatable.Devices {
		devices[device.ResourceName] = append(devices[device.ResourceName], managers.Device{ID: device.DeviceIds[0], Zones: maskOf(device.Topology).IDs()})
	}
	for resource, list := range devices {
		Expect(lab.SetDevices(resource, list)).To(Succeed())
	}
	for _, pod := range Must(podsIn(ctx, "", nil)) {
		if pod.Spec.NodeName == nodeName && pod.Status.Phase == corev1.PodRunning {
			Expect(lab.Admit(&pod).Admit).To(BeTrue(), "pod %s", pod.Name)
		}
	}
	return lab
}

func machineOf(report *numa.Report) (machine managers.Machine) {
	for _, reported := range report.Zones {
		zone := managers.Zone{ID: reported.ID, Distances: reported.Distances, HugePages: map[corev1.ResourceName]int64{}}
		for _, group := range reported.Cores {
			for _, threads := range group.Cores {
				zone.Cores = append(zone.Cores, managers.Core{CPUs: threads.IDs(), Socket: group.Socket, L3: group.Cache})
			}
		}
		for _, memory := range reported.Memory {
			if memory.Type == corev1.ResourceMemory {
				zone.Memory = memory.Capacity
			} else {
				zone.HugePages[memory.Type] = memory.Capacity
			}
		}
		machine.Zones = append(machine.Zones, zone)
	}
	return machine
}
