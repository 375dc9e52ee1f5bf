// Package plugin_test runs kubectl numa against one shared lab, and does what it advises.
package plugin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/machine"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// Each node has two zones with 16 CPUs for pods.
const (
	// The cnf nodes are single-numa-node, with whole cores and pinned memory.
	cnf0, cnf1 = "cnf-0", "cnf-1"
	// gpu0 is restricted, with scope pod and three GPUs in a zone.
	gpu0 = "gpu-0"

	namespace = metav1.NamespaceDefault
)

var (
	ctx = context.Background()
	lab *cluster.Lab
)

func TestPlugin(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "kubectl numa")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	cnf := fleet.Group{
		Name: "cnf", Pool: "cnf", Count: 2, Zones: 2, CoresPerZone: machine.Each(9), ThreadsPerCore: machine.Each(2), MemoryPerZone: machine.Each(resource.MustParse("32Gi")),
		Kubelet: v1beta1.KubeletConfiguration{
			TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,9,18,27",
			CPUManagerPolicyOptions: map[string]string{"full-pcpus-only": "true"},
			MemoryManagerPolicy:     "Static", SystemReserved: map[string]string{"memory": "924Mi"},
			ReservedMemory: []v1beta1.MemoryReservation{{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}},
		},
	}
	gpu := fleet.Group{
		Name: "gpu", Pool: "gpu", Count: 1, Zones: 2, CoresPerZone: machine.Each(17), MemoryPerZone: machine.Each(resource.MustParse("32Gi")),
		DevicesPerZone: machine.Counts{"example.com/gpu": machine.Each(3)},
		Kubelet: v1beta1.KubeletConfiguration{
			TopologyManagerPolicy: "restricted", TopologyManagerScope: "pod", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,17",
		},
	}
	var err error
	lab, err = cluster.Start(ctx, cluster.Options{Fleet: fleet.Fleet{cnf, gpu}, Log: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(lab.Stop)
})

var _ = AfterEach(func() {
	if CurrentSpecReport().Failed() {
		for _, pod := range pods() {
			GinkgoWriter.Println(pod.Name, pod.Spec.NodeName, pod.Status.Phase, pod.Status.Message, pod.Status.Conditions)
		}
		GinkgoWriter.Println(numa("top").Out, lab.Logs())
	}
	emptyNodes()
})

func emptyNodes() {
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &batchv1.Job{}, &corev1.ResourceQuota{}} {
		Expect(lab.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	}
	Eventually(func() []corev1.Pod {
		Expect(lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
		return pods()
	}).Should(BeEmpty())
	awaitReports()
}

// awaitReports waits until the reports list exactly the pods that run.
func awaitReports() {
	GinkgoHelper()
	Eventually(func() []answer.Finding { return ask[answer.Diagnosis]("doctor", "--checks", "reports").Findings }).Should(BeEmpty())
}

type outcome struct {
	Code     int
	Out, Err string
}

// numa runs the plugin as kubectl does, as the lab's administrator.
func numa(args ...string) outcome {
	GinkgoHelper()
	program, err := assets.Program("kubectl-numa")
	Expect(err).NotTo(HaveOccurred())
	var out, errOut bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + lab.Kubeconfig}, &out, &errOut
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		Expect(err).NotTo(HaveOccurred())
	}
	return outcome{cmd.ProcessState.ExitCode(), out.String(), errOut.String()}
}

func ask[T any](args ...string) T {
	GinkgoHelper()
	result := numa(append(args, "-o", "json")...)
	Expect(result.Err).To(BeEmpty())
	var value T
	Expect(json.Unmarshal([]byte(result.Out), &value)).To(Succeed())
	return value
}

// manifestOf saves an object that has not been through the API server's defaulting.
func manifestOf(object client.Object) string {
	GinkgoHelper()
	kind, err := lab.Client.GroupVersionKindFor(object)
	Expect(err).NotTo(HaveOccurred())
	object.GetObjectKind().SetGroupVersionKind(kind)
	content, err := json.Marshal(object)
	Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(GinkgoT().TempDir(), fmt.Sprint(object.GetName(), ".json"))
	Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}
