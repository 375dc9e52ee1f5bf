package cli_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// lenientFleet has 8 CPUs for pods in each zone of its one node.
const lenientFleet = `- name: lenient
  count: 1
  zones: 2
  coresPerZone: 9
  memoryPerZone: 16Gi
  kubelet: {topologyManagerPolicy: best-effort, cpuManagerPolicy: static, reservedSystemCPUs: "0,9"}
`

const alignedDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: du}
spec:
  replicas: 3
  selector: {matchLabels: {app: du}}
  template:
    metadata:
      labels: {app: du}
      annotations: {nearside.dev/alignment: required}
    spec:
      schedulerName: topo-aware-scheduler
      containers:
      - {name: app, image: example.com/du, resources: {limits: {cpu: 5, memory: 1Gi}}}
`

var _ = Describe("The alignment annotation", func() {
	DescribeTable("keeps a third pod from being split", func(command string) {
		fleet := file("fleet.yaml", lenientFleet)
		Expect(run(alignedDeployment, command, "--fleet", fleet, "-f", "-")).To(And(
			HaveField("Code", 1), HaveField("Out", ContainSubstring("room for 2 of its 3 pods"))))
		plain := strings.Replace(alignedDeployment, wellknown.AlignmentAnnotation, "example.com/other", 1)
		Expect(run(plain, command, "--fleet", fleet, "-f", "-").Code).To(BeZero())
	},
		Entry("in explain", "explain"),
		Entry("in capacity", "capacity"),
		Entry("in defrag", "defrag"),
	)

	It("is honoured for a waiting pod of a snapshot, and a move is found for it", func() {
		lenient := func(n *build.Node) { n.Report.Config.TopologyPolicy = numa.PolicyBestEffort }
		s := build.Of(build.NewNode("cnf-0").With(lenient).Free(10, 6).Run(0, build.Replica("web", 4)), build.NewNode("cnf-1").With(lenient).Free(5, 5))
		s.Pods = append(s.Pods, *build.Pinned("du", 8).With(func(p *corev1.Pod) {
			p.Annotations = map[string]string{wellknown.AlignmentAnnotation: string(numa.AlignmentSingleZone)}
		}).Pod)
		Expect(on(s, "explain", "du")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("nearside.dev/alignment: single-zone"))))
		Expect(on(s, "defrag", "du").Out).To(ContainSubstring("web"))
	})
})
