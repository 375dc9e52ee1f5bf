package workload_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
)

// workflow starts at template main, and also has the pods a and b. Pod b takes its CPUs from a parameter.
func workflow(kind, spec, main string) string {
	return object(argo, kind, fmt.Sprintf(`spec: {entrypoint: main, %s templates: [{name: main, %s}, {name: a, container: {image: app}},
		{name: b, script: {source: x}, inputs: {parameters: [{name: cpus, default: 1}]},
		podSpecPatch: '{"containers": [{"name": "main", "resources": {"limits": {"cpu": "{{inputs.parameters.cpus}}"}}}]}'}]}`, spec, main))
}

var _ = DescribeTable("the steps of a workflow",
	func(spec, main, want string) { Expect(roles(one(workflow("Workflow", spec, main)))).To(Equal(want)) },
	Entry("follow each other", "", "steps: [[{template: a}], [{template: a}, {template: b}]]", "a 1 | a 1 b 1"),
	Entry("are the levels of a graph", "",
		"dag: {tasks: [{name: w, template: b}, {name: x, template: a, depends: w.Succeeded}, {name: z, template: a, dependencies: [w]}]}", "b 1 | a 2"),
	Entry("count loops", "arguments: {parameters: [{name: list, value: '[1, 2]'}]},",
		"steps: [[{template: a, withItems: [x, z]}, {template: a, withSequence: {start: 5, end: 1}}, {template: a, withParam: '{{workflow.parameters.list}}'}]]", "a 9"),
	Entry("keep within the parallelism", "parallelism: 4,", "steps: [[{template: a, withSequence: {count: 2000000000}}]]", "a 4"),
	Entry("end where a template calls itself", "onExit: b,", "steps: [[{template: a}], [{template: main, when: tails}]]", "a 1 | b 1"),
	Entry("include a job that one creates", "",
		"resource: {action: create, manifest: '{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {parallelism: 3, template: $T}}'}", "main 3"),
)

var _ = Describe("a workflow", func() {
	It("gives each item's pod its own size, and the workflow's selector", func() {
		w := one(workflow("Workflow", "nodeSelector: {pool: gpu},",
			"steps: [[{template: b, withItems: [{n1: 2}, {n1: 6}, {n1: 6}], arguments: {parameters: [{name: cpus, value: '{{item.n1}}'}]}}]]"))
		Expect(roles(w)).To(Equal("b 1 b 2"))
		Expect(limitsOf(w.Templates[1])).To(Equal(map[string]string{"cpu": "6"}))
		Expect(w.Templates).To(HaveEach(HaveField("Pod.Spec.NodeSelector", HaveKey("pool"))))
	})

	It("is blocked by a size that only a run can tell", func() {
		w := one(workflow("Workflow", "", "steps: [[{template: b, arguments: {parameters: [{name: cpus, value: '{{steps.x.outputs.result}}'}]}}]]"))
		Expect(w.Blockers).To(ConsistOf(ContainSubstring("known only when the workflow runs")))
	})

	It("finds its WorkflowTemplate in the files or the cluster, and counts it once", func() {
		base, user := workflow("WorkflowTemplate", "", "steps: [[{template: a}, {template: a}]]"), object(argo, "Workflow", "spec: {workflowTemplateRef: {name: du}}")
		Expect(roles(one(base, user))).To(Equal("a 2"))
		Expect(one(user).Blockers).To(ConsistOf(ContainSubstring("WorkflowTemplate du cannot be read")))
		live := workload.Cluster{Get: func(_, kind, namespace, name string) []byte {
			Expect([]string{kind, namespace, name}).To(HaveExactElements("WorkflowTemplate", "ran", "du"))
			return []byte(`{"spec": {"entrypoint": "a", "templates": [{"name": "a", "container": {}}]}}`)
		}}
		Expect(roles(readIn(live, user).Workloads[0])).To(Equal("a 1"))
	})

	It("is refused if its calls multiply past the limit", func() {
		var templates []string
		for i := range 30 {
			templates = append(templates, fmt.Sprintf("{name: t%d, steps: [[{template: t%d}, {template: t%[2]d}]]}", i, i+1))
		}
		text := object(argo, "Workflow", "spec: {entrypoint: t0, templates: [{name: t30, suspend: {}}, "+strings.Join(templates, ",")+"]}")
		Expect(find(text)).Error().To(MatchError(ContainSubstring("more than 5000 times")))
	})
})
