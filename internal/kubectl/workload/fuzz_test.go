package workload_test

import (
	"bytes"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// FuzzManifest requires that a manifest is refused by name, or else expands to JSON that is still within the limits.
// A costly amount that got past them would show as a hang.
func FuzzManifest(f *testing.F) {
	for _, seed := range []string{
		"apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: c\n    resources:\n      limits: &l {cpu: '1e3', hugepages-2Mi: 4Mi}\n      requests: *l\n",
		`{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "p"}, "spec": {"overhead": {"cpu": 1e-999999999}}}]}`,
		"apiVersion: example.com/v1\nkind: Job\nmetadata: {name: j}\nworkers: [{spec: {containers: [{name: c, resources: {limits: {hugepages-1e-99: 1}}}]}}]\n",
		"a: &a [x, x]\nb: &b [*a, *a]\nc: {<<: {d: *b}, ? 1 : !!binary aGk=}\n---\n&loop [*loop]\n",
		"{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: w}, spec: {entrypoint: a, templates: [{name: a, steps: [[{template: b, withItems: [1]}]]}, {name: b, container: {}, podSpecPatch: '{containers: [{name: main}]}'}]}}",
		"{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {name: v}, spec: {domain: {cpu: {cores: 2}, memory: {guest: 1Gi, hugepages: {pageSize: 2Mi}}}}}",
		"{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, metadata: {name: s}, spec: {predictor: {model: {}, workerSpec: {tensorParallelSize: 2}}}}",
		"{apiVersion: v1, kind: Template, parameters: [{name: N, value: '2'}], objects: [{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: r}, spec: {a: '${{N}}'}}]}",
		"\xff\xfek\x00:\x00 \x001\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		documents, err := yamlfile.Parse("the file", bytes.NewReader(data), limits.AsKubectl)
		for _, document := range documents {
			g.Expect(json.Valid(document.JSON)).To(BeTrue())
			g.Expect(limits.CheckJSON(document.JSON)).To(Succeed())
		}
		if err == nil {
			_, err = workload.Find(documents)
		}
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix("the file")))
		}
	})
}
