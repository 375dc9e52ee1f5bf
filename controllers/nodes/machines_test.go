package nodes

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

// installMachines serves Cluster API's Machine, without its schema.
func installMachines() {
	GinkgoHelper()
	schema := &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}}
	Expect(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: "machines.cluster.x-k8s.io"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "cluster.x-k8s.io", Scope: apiextensionsv1.NamespaceScoped,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Plural: "machines", Kind: "Machine"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: clusterv1.GroupVersion.Version, Served: true, Storage: true, Schema: schema}},
		},
	}}})).Error().To(Succeed())
}

func createMachine(ctx context.Context, instance cloudtest.GCEInstance) {
	GinkgoHelper()
	create(ctx, &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: instance.Name}, Spec: clusterv1.MachineSpec{ProviderID: instance.ProviderID()},
	})
}

var _ = Describe("A GCE node without a managed group", func() {
	It("gets its role once a Machine of Cluster API names it, if it is of this cluster", func(ctx SpecContext) {
		installMachines()
		gce, buckets := newGCE(), cloudtest.NewBuckets()
		DeferCleanup(buckets.Close)
		start(ctx, configFor(cloud.GCE, gce.URL, "configBase: gs://state/prod\ncapi: {enabled: true}", fmt.Sprintf("storeEndpoint: %q", buckets.URL)))
		join := func(instance cloudtest.GCEInstance) *corev1.Node {
			gce.Put(instance)
			return create(ctx, newNode(instance.Name, instance.ProviderID()))
		}
		ours, foreign := cloudtest.NewMachineInstance(1, "ours", clusterName), cloudtest.NewMachineInstance(2, "foreign", "other.k8s.local")
		createMachine(ctx, foreign)
		node, refused := join(ours), join(foreign)
		Eventually(eventsOf(ctx, node)).Should(haveWarning(cloud.ReasonNoGroup, "Machine"))
		Expect(labelsOf(ctx, node)()).To(BeEmpty())

		createMachine(ctx, ours)
		Eventually(labelsOf(ctx, node)).Should(Equal(map[string]string{nodeRole: ""}))
		Eventually(eventsOf(ctx, refused)).Should(haveWarning(cloud.ReasonRefused, "other.k8s.local"))
	})
})
