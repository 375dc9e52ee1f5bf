package plugin_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

const strictReservation = `
- name: reserving
  pool: cnf
  zones: 2
  coresPerZone: 5
  threadsPerCore: 2
  memoryPerZone: 8Gi
  kubelet:
    topologyManagerPolicy: single-numa-node
    cpuManagerPolicy: static
    reservedSystemCPUs: "0,5,10,15"
    cpuManagerPolicyOptions: {strict-cpu-reservation: "true"}
`

var _ = It("warns in doctor when pods have pinned the last shared CPU, and its remedy keeps one", func(ctx SpecContext) {
	const name = "reserving"
	Must(lab.AddNode(ctx, name, Must(fleet.Parse(strictReservation))[0]))
	DeferCleanup(func(ctx context.Context) error { return lab.RemoveNode(ctx, name) })
	Expect(lab.AwaitReports(ctx, name)).To(Succeed())
	findings := func() []answer.Finding {
		return ask[answer.Diagnosis]("doctor", "--checks", "kubelet", "--ignore", "memory_policy").Findings
	}
	agent := func(app string, requests corev1.ResourceList) {
		create(confinedTo(name, pod(app, "app 1")).With(func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: requests}
		}).Pod)
		await(app, "Running")
	}
	agent("agent", nil)
	run(confinedTo(name, pod("a", "app 8")).Pod)
	Expect(findings()).To(BeEmpty())
	run(confinedTo(name, pod("b", "app 8")).Pod)
	Expect(findings()).To(ConsistOf(And(
		HaveField("Code", "no_shared_cpus"), HaveField("Nodes", []string{name}), HaveField("Pods", ContainElement("default/agent")))))

	remove("b")
	Eventually(findings).Should(BeEmpty())
	agent("requesting", corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")})
	create(confinedTo(name, pod("c", "app 8")).Pod)
	await("c", "Unschedulable")
})
