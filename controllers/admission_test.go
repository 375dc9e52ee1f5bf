package controllers_test

import (
	"fmt"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// submit dry-runs a resource with this spec in both versions, which must agree.
func submit(kind, name, spec string) error {
	GinkgoHelper()
	var errs []error
	for _, version := range []string{"v1", "v1alpha1"} {
		obj := &unstructured.Unstructured{}
		text := fmt.Sprintf("{apiVersion: nodetopology.openshift.io/%s, kind: %s, metadata: {name: %s}, spec: {%s}}", version, kind, name, spec)
		Expect(yaml.Unmarshal([]byte(text), obj)).To(Succeed())
		errs = append(errs, admin.Create(ctx, obj, client.DryRunAll, client.FieldValidation("Strict")))
	}
	Expect(errs[0] == nil).To(Equal(errs[1] == nil), "the versions disagree: %v", errs)
	return errs[0]
}

func refusal(part string) OmegaMatcher { return MatchError(ContainSubstring(part)) }

func manyGroups(n int, format string) string {
	groups := make([]string, n)
	for i := range groups {
		groups[i] = fmt.Sprintf(format, i)
	}
	return "nodeGroups: [" + strings.Join(groups, ",") + "]"
}

func tolerating(tolerations string) string {
	return "nodeGroups: [{poolName: a, config: {tolerations: [" + tolerations + "]}}]"
}

var _ = Describe("admission", func() {
	DescribeTable("of a NUMAResourcesOperator",
		func(spec string, want OmegaMatcher) {
			Expect(submit("NUMAResourcesOperator", v1.OperatorObjectName, spec)).To(want)
		},
		Entry("accepts no groups", "", Succeed()),
		Entry("accepts the three ways to select", "nodeGroups: [{poolName: a}, {machineConfigPoolSelector: {}}, {nodeSelector: {}}]", Succeed()),
		Entry("refuses 201 groups", manyGroups(201, "{poolName: p%d}"), refusal("at most 200")),
		Entry("refuses a group that selects nothing", "nodeGroups: [{}]", refusal("exactly one of")),
		Entry("refuses a group that selects twice", "nodeGroups: [{poolName: a, machineConfigPoolSelector: {}}]", refusal("exactly one of")),
		Entry("refuses an empty poolName", "nodeGroups: [{poolName: ''}]", refusal("not empty")),
		Entry("refuses a repeated poolName", "nodeGroups: [{poolName: a}, {poolName: a}]", refusal("same poolName")),
		Entry("refuses a repeated pool selector", manyGroups(2, "{machineConfigPoolSelector: {matchLabels: {a: b}}, annotations: {i: '%d'}}"), refusal("same machineConfigPoolSelector")),
		Entry("refuses a repeated node selector", manyGroups(2, "{name: g%d, nodeSelector: {}}"), refusal("same nodeSelector")),
		Entry("refuses a repeated name", manyGroups(2, "{name: g, nodeSelector: {matchLabels: {a: v%d}}}"), refusal("same name")),
		Entry("refuses a name on a pool", "nodeGroups: [{poolName: a, name: b}]", refusal("only for a group with nodeSelector")),
		Entry("refuses nine annotations", "nodeGroups: [{poolName: a, annotations: {a: a, b: a, c: a, d: a, e: a, f: a, g: a, h: a, i: a}}]", refusal("at most 8")),
		Entry("refuses the custom policy with no pool", "nodeGroups: [{nodeSelector: {}, annotations: {config.node.openshift-kni.io/selinux-policy: custom}}]", refusal("use poolName")),
		Entry("accepts a period of 0", "nodeGroups: [{poolName: a, config: {infoRefreshPeriod: '0'}}]", Succeed()),
		Entry("refuses a negative period", "nodeGroups: [{poolName: a, config: {infoRefreshPeriod: -1s}}]", refusal("not negative")),
		Entry("refuses a period with no unit", "nodeGroups: [{poolName: a, config: {infoRefreshPeriod: '10'}}]", refusal("such as 10s")),
		Entry("accepts a kubelet root", "nodeGroups: [{poolName: a, kubelet: {rootDir: /var/lib/k0s/kubelet/}}]", Succeed()),
		Entry("refuses a relative kubelet root", "nodeGroups: [{poolName: a, kubelet: {rootDir: kubelet}}]", refusal("absolute path")),
		Entry("refuses a kubelet root that climbs", "nodeGroups: [{poolName: a, kubelet: {rootDir: /var/..}}]", refusal("absolute path")),
		Entry("accepts the kubelet's files", "nodeGroups: [{poolName: a, kubelet: {configFile: /etc/.k/kubelet.yaml, configDir: /etc/kubelet.conf.d/}}]", Succeed()),
		Entry("refuses a file that climbs", "nodeGroups: [{poolName: a, kubelet: {configFile: /etc/../k.yaml}}]", refusal("configFile must be")),
		Entry("refuses a file with a variable", "nodeGroups: [{poolName: a, kubelet: {configFile: '/etc/$(HOME)'}}]", refusal("configFile must be")),
		Entry("refuses all of /etc as drop-ins", "nodeGroups: [{poolName: a, kubelet: {configDir: /etc/}}]", refusal("configDir must be")),
		Entry("refuses files that nothing would read", "nodeGroups: [{poolName: a, kubelet: {configFile: /k.yaml, stateFiles: Disabled}}]", refusal("no file of the kubelet")),
		Entry("accepts tolerations", tolerating("{operator: Exists}, {key: a, value: b}, {key: a, effect: NoExecute, tolerationSeconds: 1}"), Succeed()),
		Entry("refuses a toleration with no key", tolerating("{operator: Exists}, {value: b}"), refusal("toleration cannot work")),
		Entry("refuses an unknown operator", tolerating("{key: a, operator: exists}"), refusal("toleration cannot work")),
		Entry("refuses a value beside Exists", tolerating("{key: a, operator: Exists, value: b}"), refusal("toleration cannot work")),
		Entry("refuses an unknown effect", tolerating("{key: a, effect: NoSchedul}"), refusal("toleration cannot work")),
		Entry("refuses seconds without NoExecute", tolerating("{key: a, tolerationSeconds: 1}"), refusal("toleration cannot work")),
	)

	DescribeTable("of a NUMAResourcesScheduler",
		func(spec string, want OmegaMatcher) {
			Expect(submit("NUMAResourcesScheduler", v1.SchedulerObjectName, spec)).To(want)
		},
		Entry("accepts no image", "", Succeed()),
		Entry("accepts zero replicas and no cache", "replicas: 0, cacheResyncPeriod: '0'", Succeed()),
		Entry("accepts our own strategies", "scoringStrategy: {type: LeastStranded}", Succeed()),
		Entry("accepts every setting of making room",
			"makeRoom: {mode: Move, after: 0s, deadline: 24h, minPodAge: 0s, maxMovesPerPlan: 6, maxMovesPerHour: 1000, maxMovesPerOwner: 1}", Succeed()),
		Entry("refuses making room without a mode", "makeRoom: {after: 1m}", refusal("mode: Required")),
		Entry("refuses a misspelt mode", "makeRoom: {mode: move}", refusal(`"Hold", "Suggest", "Move"`)),
		Entry("refuses a wait that is no duration", "makeRoom: {mode: Hold, after: 1d}", refusal("use a duration from 0s to 24h")),
		Entry("refuses a hold without an end", "makeRoom: {mode: Hold, deadline: 0s}", refusal("use a duration from 1s to 24h")),
		Entry("refuses a limit of 0, which would read as the default", "makeRoom: {mode: Move, maxMovesPerHour: 0}", refusal("greater than or equal to 1")),
		Entry("refuses negative replicas", "replicas: -1", refusal("cannot be negative")),
		Entry("refuses a period that rounds to zero", "cacheResyncPeriod: 400ms", refusal("1s or more")),
		Entry("refuses a negative period", "cacheResyncPeriod: -5s", refusal("1s or more")),
		Entry("refuses the default scheduler's name", "schedulerName: default-scheduler", refusal("cannot share")),
		Entry("refuses a negative weight", "scoringStrategy: {resources: [{name: cpu, weight: -1}]}", refusal("cannot be negative")),
		Entry("refuses a repeated resource", "scoringStrategy: {resources: [{name: cpu}, {name: cpu}]}", refusal("listed twice")),
	)

	It("has the budget to check 200 groups", Label("long"), func() {
		onlyWhenAsked()
		for _, format := range []string{"{poolName: a-pool-with-quite-a-long-name-%d}", "{name: g%d, nodeSelector: {matchLabels: {a: p%[1]d, b: c}}}"} {
			Expect(submit("NUMAResourcesOperator", v1.OperatorObjectName, manyGroups(200, format))).To(Succeed())
		}
	})

	It("refuses any other name", func() {
		Expect(submit("NUMAResourcesOperator", "mine", "")).To(refusal("name it 'numaresourcesoperator'"))
		Expect(submit("NUMAResourcesScheduler", "mine", "")).To(refusal("name it 'numaresourcesscheduler'"))
	})

	It("accepts exactly the patterns that the exporter can match with", func() {
		for _, glob := range []string{"", "a-*", "a?", "[a-c]*", "[^a]", `\[`, "[", "[a", "[]", "[a-]", "[-a]", `a\`, "a]"} {
			_, err := path.Match(glob, "")
			admitted := submit("NUMAResourcesOperator", v1.OperatorObjectName, fmt.Sprintf("podExcludes: [{name: %q}]", glob))
			Expect(admitted == nil).To(Equal(err == nil), "pattern %q: %v", glob, admitted)
		}
	})

	It("still reports on objects that were stored before the rules", func() {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("numaresourcesoperators.nodetopology.openshift.io")}
		strict := fetch(crd).Spec.DeepCopy()
		edit(crd, func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		})
		misnamed := &v1.NUMAResourcesOperator{ObjectMeta: named("mine")}
		Eventually(func() error { return admin.Create(ctx, misnamed) }).Should(Succeed())
		create(mcp("worker"), operator(byName("worker"), byName("worker"), v1.NodeGroup{}))
		edit(crd, func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec = *strict })
		Eventually(func() error {
			return admin.Create(ctx, &v1.NUMAResourcesOperator{ObjectMeta: named("other")}, client.DryRunAll)
		}).ShouldNot(Succeed())

		start(platform.OpenShift)
		awaitDegraded(misnamed, v1.ReasonWrongOperatorName, "with the name numaresourcesoperator")
		awaitDegraded(operator(), v1.ReasonInvalidNodeGroups, "nodeGroups[1]: pool worker already belongs", "nodeGroups[2]: set exactly one")
		fetch(daemonSet("worker"))
	})
})
