// Package room_test has the scheduler hold nodes, suggest moves and make them, on one shared lab.
package room_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/machine"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/cluster/clustertest"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// Each node is single-numa-node, and has two zones of 8 allocatable CPUs and a DRA GPU. Its kubelet gives a pod the first zone that has room.
const (
	n0, n1, n2, n3 = "n-0", "n-1", "n-2", "n-3"
	zoneCPUs       = 8

	namespace = metav1.NamespaceDefault
	// urgent is a PriorityClass that outranks the specs' other pods. Patient is as high, and never preempts.
	urgent, patient = "urgent", "patient"
)

var (
	ctx   = context.Background()
	lab   *cluster.Lab
	nodes = []string{n0, n1, n2, n3}
)

var workers = fleet.Group{
	Name: "n", Pool: "n", Count: len(nodes), Zones: 2, CoresPerZone: machine.Each(zoneCPUs + 1), MemoryPerZone: machine.Each(resource.MustParse("16Gi")),
	DRADevices: []machine.DRADevices{{Driver: machine.NVIDIADriver, PerZone: machine.Each(1)}},
	Kubelet:    v1beta1.KubeletConfiguration{TopologyManagerPolicy: "single-numa-node", CPUManagerPolicy: "static", ReservedSystemCPUs: "0,9"},
}

func TestRoom(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Making room")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	lab = Must(cluster.Start(ctx, cluster.Options{Fleet: fleet.Fleet{workers}, Log: GinkgoWriter}))
	DeferCleanup(lab.Stop)
	create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgent}, Value: 1000})
	create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: patient}, Value: 1000, PreemptionPolicy: new(corev1.PreemptNever)})
})

var _ = AfterEach(func() {
	if CurrentSpecReport().Failed() {
		for _, pod := range pods() {
			GinkgoWriter.Println(pod.Name, pod.Status.NominatedNodeName, fateOf(&pod), events(pod.Labels["app"]))
		}
		GinkgoWriter.Println(lab.Logs())
	}
	emptyNodes()
})

// emptyNodes also checks that no kubelet has refused a pod, and that nothing stays held.
func emptyNodes() {
	GinkgoHelper()
	refused := pods(client.MatchingFields{"status.phase": string(corev1.PodFailed)})
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &batchv1.Job{}, &policyv1.PodDisruptionBudget{}} {
		Expect(lab.Client.DeleteAllOf(ctx, kind, client.InNamespace(namespace), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	}
	Eventually(func() []corev1.Pod {
		Expect(lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
		return pods()
	}).Should(BeEmpty())
	Expect(lab.Client.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace(namespace))).To(Succeed())
	Expect(refused).NotTo(ContainElement(HaveField("Status.Reason", Not(BeEmpty()))))
	Eventually(metric(`pool_free{pool="n",resource="cpu"}`)).Should(BeEquivalentTo(len(nodes) * 2 * zoneCPUs))
	Eventually(metric("room_held_nodes")).Should(BeZero())
}

func patch(object client.Object, text string) {
	GinkgoHelper()
	Expect(lab.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(text)))).To(Succeed())
}

func duration(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

// configure makes the wait short, and any pod old enough.
func configure(settings *v1.MakeRoom) {
	GinkgoHelper()
	if settings != nil {
		settings.After, settings.MinPodAge = duration(200*time.Millisecond), duration(0)
	}
	clustertest.SetMakeRoom(ctx, lab, settings)
}

func optIn(value string) {
	GinkgoHelper()
	patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, wellknown.MoveLabel, value))
}

// killLeader kills the only scheduler, which starts again when resume is called.
func killLeader() (resume func()) {
	return lab.Node(clustertest.SchedulerPods(ctx, lab)[0].Spec.NodeName).Suspend(node.Scheduler)
}

// metric returns a function that reads one of the scheduler's series. One that it lacks is 0.
func metric(series string) func() (float64, error) {
	token := Must(cluster.Token(ctx, lab.Client, "scraper", "numaresources-metrics-reader"))
	return func() (float64, error) {
		code, body, err := cluster.Scrape(ctx, "https://"+net.JoinHostPort(clustertest.SchedulerPods(ctx, lab)[0].Status.PodIP, "10259"), token)
		if err != nil || code != http.StatusOK {
			return 0, fmt.Errorf("scraping the scheduler: status %d: %w", code, err)
		}
		for line := range strings.Lines(body) {
			if value, found := strings.CutPrefix(line, "nearside_scheduler_"+series+" "); found {
				return strconv.ParseFloat(strings.TrimSpace(value), 64)
			}
		}
		return 0, nil
	}
}

// increase returns a function that reads how much a counter has grown since now.
func increase(series string) func() (float64, error) {
	GinkgoHelper()
	read, before := metric(series), 0.0
	Eventually(func() (err error) { before, err = read(); return err }).Should(Succeed())
	return func() (float64, error) {
		now, err := read()
		return now - before, err
	}
}

// explain returns what kubectl numa says of a pod.
func explain(name string) string {
	output, _ := Must(lab.Command(ctx, lab.Kubeconfig, "", "kubectl numa explain "+name)).CombinedOutput() // it exits with 1 if the pod does not fit
	return string(output)
}
