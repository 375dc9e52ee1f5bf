package cli_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/machine"
)

const (
	planningManual                 = "../../../docs/planning.md"
	planningFleet, planningSamples = "../../../docs/planning/fleet.yaml", "../../../docs/planning/workloads.yaml"
)

func planSample(args ...string) outcome {
	return run("", append([]string{"plan", "--fleet", planningFleet, "-f", planningSamples}, args...)...)
}

// plannedDeployment has a container with the limits, and the further fields of a pod's spec.
func plannedDeployment(name string, replicas int, limits, fields string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {
  metadata: {labels: {app: %[1]s}},
  spec: {schedulerName: topo-aware-scheduler, containers: [{name: app, image: app, resources: {limits: {memory: 1Gi, %[3]s}}}], %[4]s}}}}
`, name, replicas, limits, fields)
}

func planFor(manifests string, args ...string) outcome {
	return run(manifests, append([]string{"plan", "--fleet", planningFleet, "-f", "-"}, args...)...)
}

func fleetPlanOf(result outcome) (plan answer.FleetPlan) {
	GinkgoHelper()
	Expect(result.Err).To(BeEmpty())
	Expect(json.Unmarshal([]byte(result.Out), &plan)).To(Succeed())
	return plan
}

func plannedNodes(counts ...int) OmegaMatcher {
	var groups []OmegaMatcher
	for _, count := range counts {
		groups = append(groups, HaveField("Nodes", count))
	}
	return HaveField("Groups", HaveExactElements(groups))
}

var _ = Describe("plan", func() {
	const anywhere = "tolerations: [{operator: Exists}]"

	It("prints what the manual shows", func() {
		for _, result := range []outcome{planSample(), planSample("--spare", "1", "--any-order")} {
			Expect(result).To(And(HaveField("Code", 0), HaveField("Out", Not(BeEmpty()))))
			Expect(read(planningManual)).To(ContainSubstring(result.Out))
		}
	})

	It("gives each group's nodes in JSON, and writes them as a fleet file", func() {
		to := filepath.Join(GinkgoT().TempDir(), "planned.yaml")
		result := planSample("-o", "json", "--spare", "34%,cpu=0", "--to", to)
		Expect(fleetPlanOf(result)).To(And(plannedNodes(6, 5, 3), HaveField("ByTotals", 8), HaveField("Ordered", true), HaveField("Least", true)))
		Expect(machine.LoadFleet(to)).To(HaveExactElements(HaveField("Count", 6), HaveField("Count", 5), HaveField("Count", 3)))
	})

	It("takes the fewest nodes with devices, or else the cheapest", func() {
		serve := plannedDeployment("serve", 8, "cpu: 4, nvidia.com/gpu: 1", anywhere)
		Expect(fleetPlanOf(planFor(serve, "-o", "json"))).To(plannedNodes(1, 0, 0))
		Expect(fleetPlanOf(planFor(serve, "-o", "json", "--cost", "hgx=300,l40s=60,cpu=10"))).To(plannedNodes(0, 2, 0))
		Expect(fleetPlanOf(planFor(plannedDeployment("web", 6, "cpu: 30", anywhere), "-o", "json"))).To(plannedNodes(0, 0, 3))
	})

	It("names a workload that no group takes, and plans for the others", func() {
		Expect(planFor(plannedDeployment("wide", 1, "cpu: 31", "") + plannedDeployment("web", 3, "cpu: 20", ""))).To(prints(1, `
Deployment default/wide cannot be planned for:
  hgx: the pod does not tolerate taint nvidia.com/gpu:NoSchedule
  l40s: the pod does not tolerate taint nvidia.com/gpu:NoSchedule
  cpu: app needs 31 CPUs in one zone; free: 30, 30

The other workloads need 2 nodes for 3 pods. Node totals suggest 1.

GROUP  NODES  BY TOTALS  STRANDED
hgx    0      0          -
l40s   0      0          -
cpu    2      1          10 of 60 free CPUs

This is the least: nothing cheaper has room, however the pods are placed.
It holds whichever nodes the scheduler picks, and in any order of the workloads.
`))
	})

	It("says when a plan is only the best found", func() {
		result := planFor(plannedDeployment("small", 2, "cpu: 14", "")+plannedDeployment("large", 2, "cpu: 16", ""), "--any-order")
		Expect(result.Out).To(And(ContainSubstring("need 2 nodes"), ContainSubstring("only the best plan found. However the pods are placed, they need at least 1 cpu,")))
	})

	It("counts the control plane in a spread over hostnames, and says so", func() {
		spread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}%s}]"
		Expect(fleetPlanOf(planFor(plannedDeployment("web", 4, "cpu: 1", fmt.Sprintf(spread, "")), "-o", "json"))).To(And(
			plannedNodes(0, 0, 4), HaveField("Notes", ConsistOf(ContainSubstring("counts the control plane's nodes")))))
		Expect(fleetPlanOf(planFor(plannedDeployment("web", 4, "cpu: 1", fmt.Sprintf(spread, ", nodeTaintsPolicy: Honor")), "-o", "json"))).To(And(
			plannedNodes(0, 0, 1), HaveField("Notes", BeEmpty())))
	})

	It("says which workloads have yet to be given to Nearside's scheduler", func() {
		stock := strings.Replace(plannedDeployment("web", 1, "cpu: 1", ""), "schedulerName: topo-aware-scheduler,", "", 1)
		Expect(planFor(stock).Out).To(ContainSubstring("the plan needs Nearside's scheduler for Deployment default/web"))
	})

	It("offers only a label that would route the workload", func() {
		const named = "schedulerName: topo-aware-scheduler"
		Expect(onGPUFleet("plan", "-f", trainer(named, ""))).To(tells(0, "label the namespace nearside.dev/schedule=all"))
		Expect(onGPUFleet("plan", "-f", trainer(named, "schedulerName: volcano"))).To(tells(0, "Deployment default/trainer: set "+named+"."))
	})

	Context("for a gang of four", func() {
		member := func(manifest string) string {
			return strings.Replace(manifest, "metadata: {labels: {", `metadata: {labels: {pod-group.scheduling.sigs.k8s.io/name: job, pod-group.scheduling.sigs.k8s.io/min-available: "4", `, 1)
		}
		small, large := plannedDeployment("small", 2, "cpu: 14", ""), plannedDeployment("large", 2, "cpu: 16", "")

		It("keeps its workloads in one step", func() {
			Expect(fleetPlanOf(planFor(small+large, "-o", "json")).Order).To(HaveLen(2))
			Expect(fleetPlanOf(planFor(member(small)+member(large), "-o", "json")).Order).To(ConsistOf(HaveLen(2)))
		})

		It("says no if it would never start", func() {
			Expect(planFor(member(small))).To(tells(1, "it has 2 of 4"))
			Expect(planFor(strings.Replace(member(small), `"4"`, "all", 1))).To(tells(1, "give a whole number"))
		})

		It("names all of its workloads if one has no place", func() {
			Expect(planFor(member(small) + member(plannedDeployment("wide", 2, "cpu: 31", "")))).To(
				tells(1, "Deployment default/small cannot be planned for:\n  it is in one gang with Deployment default/wide"))
		})
	})

	It("writes no fleet file that could not be read", func() {
		to := filepath.Join(GinkgoT().TempDir(), "planned.yaml")
		Expect(planFor(plannedDeployment("web", 10_002, "cpu: 30", ""), "--to", to)).To(failsWith("the plan has 5001 nodes, and a fleet file at most 5000"))
		Expect(to).NotTo(BeAnExistingFile())
	})

	const workflow = `
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: flow}
spec:
  entrypoint: main
  tolerations: [{operator: Exists}]
  templates:
  - {name: main, steps: [[{name: a, template: prepare}], [{name: b, template: train}], [{name: c, template: train}]]}
  - {name: prepare, nodeSelector: {node-role.kubernetes.io/cpu: ""}, container: {image: app, resources: {requests: {cpu: 20}}}}
  - {name: train, container: {image: app, resources: {limits: {nvidia.com/gpu: 8}}}}
`

	It("gives a workflow what its steps need in turn, and not their sum", func() {
		Expect(fleetPlanOf(planFor(workflow, "-o", "json"))).To(And(plannedNodes(1, 0, 1), HaveField("Proven", false)))
	})

	It("gives no node to a workflow of which one step has no place", func() {
		Expect(fleetPlanOf(planFor(strings.Replace(workflow, "gpu: 8", "gpu: 9", 1), "-o", "json"))).To(And(plannedNodes(0, 0, 0), HaveField("Unplaced", HaveLen(1))))
	})

	It("does not take one node of a group for all", func() {
		Expect(planFor(plannedDeployment("db", 9, "cpu: 30", "nodeSelector: {kubernetes.io/hostname: cpu-0}"))).To(And(
			HaveField("Code", 1), HaveField("Out", ContainSubstring("its pod names node cpu-0"))))
	})

	DescribeTable("refuses bad flags",
		func(message string, args ...string) { Expect(planSample(args...)).To(failsWith(message)) },
		Entry(nil, `--spare: the fleet has no group "gpu"; it has hgx, l40s, cpu`, "--spare", "gpu=1"),
		Entry(nil, `--spare: want a number of nodes or a share such as 10%, from 0 to 1000, found "-1"`, "--spare=-1"),
		Entry(nil, `--spare: "2" repeats an earlier value`, "--spare", "1,2"),
		Entry(nil, "--cost: group l40s has no price", "--cost", "hgx=1"),
		Entry(nil, `--cost: group hgx: want a whole number from 1 to 1000000, in any unit, found "0"`, "--cost", "hgx=0"),
		Entry(nil, "--to names the fleet file that is being read", "--to", planningFleet),
	)
})
