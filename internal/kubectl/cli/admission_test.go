package cli_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
)

var _ = DescribeTable("an object that is applied with a workload",
	func(object, podSpec string, want OmegaMatcher) {
		job := fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: etl}\nspec: {parallelism: 2, template: {spec: {%s}}}\n", podSpec)
		s := build.Of(build.NewNode("cnf-0").Run(0, build.Pinned("db", 2)))
		Expect(on(s, "explain", "-f", file("all.yaml", job+"---\n"+object))).To(want)
	},
	Entry("limits it as a quota, which the running pods are charged to",
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 2}}}", "containers: [{name: app}]",
		exits(1, "ResourceQuota team has 1 of pods left")),
	Entry("sizes it as a LimitRange",
		"{apiVersion: v1, kind: LimitRange, metadata: {name: team}, spec: {limits: [{type: Container, max: {cpu: 20, memory: 1Gi}}]}}", "containers: [{name: app}]",
		exits(1, "app needs 20 CPUs in one zone")),
	Entry("adds to it as a RuntimeClass",
		"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 20}}}", "runtimeClassName: kata, containers: [{name: app}]",
		exits(1, "does not fit: there is room for 1 of its 2 pods")),
	Entry("routes it as a Namespace",
		"{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {nearside.dev/schedule: enabled}}}",
		"containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]",
		And(exits(0), HaveField("Out", Not(ContainSubstring("default-scheduler"))))),
	Entry("is refused for an amount that no pod can have",
		"{apiVersion: v1, kind: LimitRange, metadata: {name: team}, spec: {limits: [{type: Container, default: {cpu: -1}}]}}", "containers: [{name: app}]",
		failsWith("LimitRange team: the amount of cpu")),
)
