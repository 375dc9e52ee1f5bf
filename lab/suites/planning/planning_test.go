// Package planning_test boots the fleet that kubectl numa plan asks for, and follows the plan on it.
package planning_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/machine"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

const sample = "../../../docs/planning"

var (
	folder = flag.String("plan", sample, "a folder with a fleet.yaml and a workloads.yaml to plan for, in place of the manual's")
	lab    *cluster.Lab
)

func TestPlanning(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Planning")
}

// ask runs the plugin, as the lab's administrator once there is a lab.
func ask[T any](args ...string) (value T, code int) {
	GinkgoHelper()
	program, err := assets.Program("kubectl-numa")
	Expect(err).NotTo(HaveOccurred())
	var out, errOut bytes.Buffer
	cmd := exec.Command(program, append(args, "-o", "json")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + os.DevNull}, &out, &errOut
	if lab != nil {
		cmd.Env = []string{"KUBECONFIG=" + lab.Kubeconfig}
	}
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		Expect(err).NotTo(HaveOccurred())
	}
	Expect(errOut.String()).To(BeEmpty())
	Expect(json.Unmarshal(out.Bytes(), &value)).To(Succeed())
	return value, cmd.ProcessState.ExitCode()
}

func pods(ctx SpecContext) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(lab.Client.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault))).To(Succeed())
	return list.Items
}

func objectsOf(path string) []workload.Object {
	GinkgoHelper()
	documents, err := yamlfile.Read(path, limits.AsKubectl)
	Expect(err).NotTo(HaveOccurred())
	objects, err := workload.Objects(documents)
	Expect(err).NotTo(HaveOccurred())
	return objects
}

// wanted is the number of pods that a Deployment, a StatefulSet or a Job asks for, or that a DaemonSet has found nodes for.
func wanted(ctx SpecContext, object *unstructured.Unstructured) (count int64) {
	GinkgoHelper()
	Eventually(func() int64 {
		Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		for _, path := range [][]string{{"spec", "replicas"}, {"spec", "parallelism"}, {"status", "desiredNumberScheduled"}} {
			found, _, _ := unstructured.NestedInt64(object.Object, path...)
			count = cmp.Or(count, found)
		}
		return count
	}).ShouldNot(BeZero(), object.GetName())
	return count
}

func awaitRunning(ctx SpecContext, count int64) {
	GinkgoHelper()
	Eventually(func() (states []string) {
		for _, pod := range pods(ctx) {
			if pod.Status.Phase == corev1.PodFailed {
				StopTrying(fmt.Sprintf("the kubelet refused %s: %s", pod.Name, pod.Status.Message)).Now()
			}
			states = append(states, fmt.Sprint(pod.Status.Phase, " ", pod.Name, " ", pod.Spec.NodeName))
		}
		return states
	}).Should(And(HaveLen(int(count)), HaveEach(HavePrefix("Running"))))
}

func awaitReports() {
	GinkgoHelper()
	Eventually(func() []answer.Finding {
		diagnosis, _ := ask[answer.Diagnosis]("doctor", "--checks", "reports")
		return diagnosis.Findings
	}).Should(BeEmpty())
}

// tryChange asks what a drop-in would do to a node, and then reboots the node with it.
func tryChange(ctx SpecContext, node, settings string) (foreseen answer.WhatIf, code int) {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "change.conf")
	Expect(os.WriteFile(path, []byte("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"+settings), 0o600)).To(Succeed())
	awaitReports()
	foreseen, code = ask[answer.WhatIf]("what-if", "-f", path, "--drop-in", "-l", corev1.LabelHostname+"="+node)
	fields, err := yaml.YAMLToJSON([]byte(settings))
	Expect(err).NotTo(HaveOccurred())
	config, err := machine.Overlay(lab.Node(node).Config, fields)
	Expect(err).NotTo(HaveOccurred())
	Expect(lab.Node(node).Reboot(ctx, config, 0)).To(Succeed())
	return foreseen, code
}

// apps gives the app of each pod on the node that passes the test. Like pods that were made in one second are admitted in either order.
func apps(ctx SpecContext, node string, test func(corev1.Pod) bool) (names []string) {
	for _, pod := range pods(ctx) {
		if pod.Spec.NodeName == node && test(pod) {
			names = append(names, pod.Labels["app"])
		}
	}
	return names
}

func failed(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }

func affected(effect answer.Effect, app string) OmegaMatcher {
	return And(HaveField("Effect", effect), HaveField("Pod.Name", HavePrefix(app)))
}

var _ = Describe("A lab of just the planned size", Ordered, func() {
	var plan answer.FleetPlan

	BeforeAll(func(ctx SpecContext) {
		planned, code := filepath.Join(GinkgoT().TempDir(), "planned.yaml"), 0
		plan, code = ask[answer.FleetPlan]("plan", "--fleet", filepath.Join(*folder, "fleet.yaml"), "-f", filepath.Join(*folder, "workloads.yaml"), "--to", planned)
		Expect(code).To(BeZero(), "%+v", plan.Unplaced)
		groups, err := fleet.Load(planned)
		Expect(err).NotTo(HaveOccurred())
		lab, err = cluster.Start(ctx, cluster.Options{Fleet: groups, Log: GinkgoWriter})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(lab.Stop)
		Expect(lab.Workers()).To(HaveLen(plan.Nodes))
	})

	It("runs all pods, with none refused, when the plan is followed", func(ctx SpecContext) {
		objects, total := objectsOf(filepath.Join(*folder, "workloads.yaml")), int64(0)
		Expect(slices.Concat(plan.Order...)).To(HaveLen(len(objects)))
		for _, step := range plan.Order {
			var created []*unstructured.Unstructured
			for _, object := range objects {
				if slices.Contains(step, answer.Ref{Kind: object.GetKind(), Namespace: metav1.NamespaceDefault, Name: object.GetName()}) {
					object.SetNamespace(metav1.NamespaceDefault)
					Expect(lab.Client.Create(ctx, object.Unstructured)).To(Succeed())
					created = append(created, object.Unstructured)
				}
			}
			for _, object := range created {
				total += wanted(ctx, object)
			}
			awaitRunning(ctx, total)
		}
		AddReportEntry("followed", fmt.Sprintf("%d pods on %d nodes in %d steps; node totals suggest %d", total, plan.Nodes, len(plan.Order), plan.ByTotals))
	})

	Context("fares after a change to a kubelet as what-if says", func() {
		BeforeEach(func() {
			if *folder != sample {
				Skip("the changes are made for the manual's fleet")
			}
		})

		It("where all pods fit", func(ctx SpecContext) {
			foreseen, code := tryChange(ctx, "cpu-0", `cpuManagerPolicyOptions: {full-pcpus-only: "true"}`)
			Expect(code).To(BeZero())
			Expect(foreseen).To(And(HaveField("Checked", BeNumerically(">=", 4)), HaveField("Pods", BeEmpty())))
			awaitReports()
			Expect(apps(ctx, "cpu-0", failed)).To(BeEmpty())
		})

		It("where a pod loses its alignment", func(ctx SpecContext) {
			foreseen, code := tryChange(ctx, "cpu-1", "topologyManagerPolicy: best-effort\nreservedSystemCPUs: 0-7,32-39")
			Expect(code).To(Equal(1))
			Expect(foreseen.Pods).To(ConsistOf(affected(answer.EffectUnaligned, "tokenize")))
			Eventually(func() []answer.Holder {
				usage, _ := ask[answer.Usage]("top", "cpu-1")
				return usage.Pools[0].Nodes[0].Holders
			}).Should(ConsistOf(HaveField("Zones", HaveLen(1)), HaveField("Zones", HaveLen(2))))
			Expect(apps(ctx, "cpu-1", failed)).To(BeEmpty())
		})

		It("where a pod does not fit", func(ctx SpecContext) {
			foreseen, code := tryChange(ctx, "l40s-0", "reservedSystemCPUs: 0-5,16,48")
			Expect(code).To(Equal(1))
			Expect(foreseen.Pods).To(ConsistOf(affected(answer.EffectRefused, "serve")))
			Eventually(apps).WithArguments(ctx, "l40s-0", failed).Should(ConsistOf("serve"))
		})
	})
})
