package controllers_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/api/nodetopology/v1alpha1"
	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster"
	"github.com/nearside-operator/nearside/manifests"
)

// fieldTypes flattens a schema: each field's type, each value of an enum, and each requirement.
func fieldTypes(at string, schema apiextensionsv1.JSONSchemaProps) (fields, required []string) {
	fields = []string{at + ": " + schema.Type + " " + schema.Format}
	for _, value := range schema.Enum {
		fields = append(fields, at+" = "+string(value.Raw))
	}
	for _, name := range schema.Required {
		required = append(required, at+"."+name)
	}
	children := map[string]apiextensionsv1.JSONSchemaProps{}
	maps.Copy(children, schema.Properties)
	if schema.Items != nil {
		children["[]"] = *schema.Items.Schema
	}
	for name, child := range children {
		f, r := fieldTypes(at+"."+name, child)
		fields, required = append(fields, f...), append(required, r...)
	}
	return fields, required
}

var _ = Describe("compatibility with numaresources-operator", func() {
	It("has every field of its CRDs with the same type, and requires no more", func() {
		for _, file := range conformanceFiles("crds/nodetopology*") {
			theirs := readYAML(file, &apiextensionsv1.CustomResourceDefinition{})
			ours := fetch(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: named(theirs.Name)})
			Expect(ours.Spec.Names).To(Equal(theirs.Spec.Names))
			Expect(ours.Spec.Scope).To(Equal(theirs.Spec.Scope))
			_, storedRequired := fieldTypes("", *theirs.Spec.Versions[0].Schema.OpenAPIV3Schema)
			for i, version := range theirs.Spec.Versions {
				Expect(ours.Spec.Versions[i]).To(And(HaveField("Name", version.Name), HaveField("Storage", version.Storage), HaveField("Deprecated", version.Deprecated)))
				want, _ := fieldTypes("", *version.Schema.OpenAPIV3Schema)
				have, required := fieldTypes("", *ours.Spec.Versions[i].Schema.OpenAPIV3Schema)
				Expect(have).To(ContainElements(want))
				// What a field of our own requires cannot refuse an object of theirs.
				required = slices.DeleteFunc(required, func(field string) bool {
					return !slices.Contains(want, field[:strings.LastIndex(field, ".")]+": object ")
				})
				Expect(required).To(HaveEach(BeElementOf(storedRequired)))
			}
		}
	})

	It("runs each of its examples unchanged", func() {
		worker := readYAML(conformanceFiles("examples/mcp.yaml")[0], &mcov1.MachineConfigPool{})
		create(worker)
		start(platform.OpenShift)
		ran := 0
		for _, file := range conformanceFiles("examples/*.yaml") {
			if data, _ := os.ReadFile(file); !bytes.Contains(data, []byte("kind: NUMAResources")) {
				continue
			}
			By(filepath.Base(file))
			example := readYAML(file, &unstructured.Unstructured{})
			Expect(admin.Create(ctx, example, client.FieldValidation("Strict"))).To(Succeed())
			if example.GetKind() == "NUMAResourcesOperator" {
				awaitAvailable(operator())
			} else {
				awaitAvailable(scheduler())
			}
			remove(example)
			ran++
		}
		Expect(ran).To(BeNumerically(">=", 10))
	})

	It("runs our own samples", func() {
		samples, err := testcluster.Render("config/samples")
		Expect(err).NotTo(HaveOccurred())
		create(mcp("worker"))
		start(platform.OpenShift)
		for _, sample := range samples {
			switch sample.GetKind() {
			case "NUMAResourcesOperator":
				create(sample)
				remove(awaitAvailable(operator()))
			case "NUMAResourcesScheduler":
				create(sample)
				remove(awaitAvailable(scheduler()))
			}
		}
	})

	It("loses nothing when an object is rewritten through the other version", func() {
		group := byName("worker")
		group.DisablePodsFingerprinting, group.Kubelet = new(true), &v1.KubeletAccess{RootDir: "/k"}
		group.Config = &v1.NodeGroupConfig{InfoRefreshPause: v1.Enabled, Tolerations: []corev1.Toleration{{Key: "a", Operator: "Exists"}}}
		nro, nrs := operator(group), scheduler()
		nrs.Spec.Replicas, nrs.Spec.ScoringStrategy = new(int32(0)), &v1.ScoringStrategy{Type: v1.LeastStranded}
		create(mcp("worker"), nro, nrs)
		start(platform.OpenShift)
		status := awaitAvailable(operator()).Status

		old := &v1alpha1.NUMAResourcesOperator{ObjectMeta: named(nro.Name)}
		edit(old, func(o *v1alpha1.NUMAResourcesOperator) { o.Labels = map[string]string{"a": "b"} })
		edit(&v1alpha1.NUMAResourcesScheduler{ObjectMeta: named(nrs.Name)}, func(s *v1alpha1.NUMAResourcesScheduler) { s.Labels = old.Labels })
		Expect(old.Status.NodeGroups).To(Equal(status.NodeGroups))
		Expect(fetch(operator()).Spec).To(Equal(nro.Spec))
		Expect(fetch(scheduler()).Spec).To(Equal(nrs.Spec))
		Expect(exporterOf("worker")().Args).To(ContainElement("--pods-fingerprint=false"))
	})

	Describe("GetNodeGroupsMCPs", func() {
		BeforeEach(func() { create(mcp("a"), mcp("b")) })
		DescribeTable("returns pools group by group",
			func(groups []v1alpha1.NodeGroup, want ...string) {
				pools, err := controllers.GetNodeGroupsMCPs(ctx, admin, groups)
				Expect(pools, err).To(HaveLen(len(want)))
				for i, name := range want {
					Expect(pools[i].Name).To(Equal(name))
				}
			},
			Entry("none for no groups", nil),
			Entry("with duplicates", []v1alpha1.NodeGroup{byLabel("b"), byName("a"), byLabel("b")}, "b", "a", "b"),
			Entry("all for an empty selector, none for a nil one", []v1alpha1.NodeGroup{{}, {MachineConfigPoolSelector: &metav1.LabelSelector{}}}, "a", "b"),
		)
		It("fails if any group matches nothing", func() {
			for _, bad := range []v1alpha1.NodeGroup{byLabel("c"), byName("c"), byLabel("not valid")} {
				Expect(controllers.GetNodeGroupsMCPs(ctx, admin, []v1alpha1.NodeGroup{byLabel("a"), bad})).Error().To(refusal("node group 1"))
			}
		})
	})

	DescribeTable("IsMachineConfigPoolUpdated",
		func(source string, updated corev1.ConditionStatus, want bool) {
			pool := mcp("worker")
			pool.Status.Configuration.Source = []corev1.ObjectReference{{Name: source}}
			if updated != "" {
				pool.Status.Conditions = []mcov1.MachineConfigPoolCondition{{Type: mcov1.MachineConfigPoolUpdated, Status: updated}}
			}
			Expect(controllers.IsMachineConfigPoolUpdated("nro", pool)).To(Equal(want))
		},
		Entry("listed and updated", "51-nro-worker", corev1.ConditionTrue, true),
		Entry("listed, with no condition", "51-nro-worker", corev1.ConditionStatus(""), true),
		Entry("listed and busy", "51-nro-worker", corev1.ConditionFalse, false),
		Entry("not listed", "51-other-worker", corev1.ConditionTrue, false),
	)

	It("works as a bare reconciler on an uncached client", func() {
		create(mcp("worker"), operator(byName("worker")))
		config, requests := testcluster.Record(cluster.Config)
		direct, err := client.New(config, client.Options{Scheme: admin.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		r := &controllers.NUMAResourcesOperatorReconciler{
			Client: direct, Scheme: admin.Scheme(), Platform: platform.OpenShift, Namespace: namespace,
			APIManifests: manifests.LoadAPI(), RTEManifests: manifests.LoadRTE(), ImageSpec: "exporter:2", ImagePullPolicy: corev1.PullNever,
		}
		request := ctrl.Request{NamespacedName: client.ObjectKey{Name: v1.OperatorObjectName}}
		Expect(r.Reconcile(ctx, request)).To(BeZero())
		Expect(exporterOf("worker")()).To(And(HaveField("Image", "exporter:2"), HaveField("ImagePullPolicy", corev1.PullNever)))
		first := requests.Writes()
		Expect(r.Reconcile(ctx, request)).To(BeZero())
		Expect(requests.Writes()).To(Equal(first))
	})
})
