package inmemory

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

var _ = Describe("A Cluster's endpoint", func() {
	foreign := clusterv1.APIEndpoint{Host: "api.example.invalid", Port: 6443}
	// createForeign creates a Cluster and a kubeconfig that have an endpoint from elsewhere.
	createForeign := func(ctx context.Context, r rehearsal, edit func()) {
		GinkgoHelper()
		r.Owner.Spec.ControlPlaneEndpoint = foreign
		Expect(admin.Create(ctx, r.Owner)).To(Succeed())
		Expect(admin.Create(ctx, r.Secret("kubeconfig", map[string][]byte{"value": Must(clientcmd.Write(r.Authority.Kubeconfig(foreign.String())))}))).To(Succeed())
		r.Infra.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: r.Owner.Name, UID: r.Owner.UID}}
		r.Infra.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint(foreign)
		edit()
		Expect(admin.Create(ctx, r.Infra)).To(Succeed())
	}

	DescribeTable("is safe from an InMemoryCluster that claims to have published it", func(ctx SpecContext, kind string, otherUID bool) {
		r := newRehearsal()
		r.Owner.Spec.InfrastructureRef.Kind = kind
		createForeign(ctx, r, func() {
			r.Infra.Annotations = map[string]string{infrav1.EndpointsAnnotation: foreign.String()}
			if otherUID {
				r.Infra.OwnerReferences[0].UID = "of-an-earlier-cluster"
			}
		})
		Eventually(current(ctx, r.Infra)).Should(HaveField("Status.Conditions", Not(BeEmpty())))
		Consistently(r.endpoints(ctx)).Should(HaveEach(foreign.String()))
		Expect(current(ctx, r.Infra)()).To(And(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonOwnerMismatch), haveMessage("remove the owner reference")))
	},
		Entry("if the Cluster has other infrastructure", "AWSCluster", false),
		Entry("if the owner has another UID", inMemoryClusterKind, true),
	)

	It("stays if a user gave it, in both objects, and over a restart", func(ctx SpecContext) {
		r := newRehearsal()
		createForeign(ctx, r, func() {})
		r.served(ctx)
		restartProvider()
		r.served(ctx)
		Expect(r.endpoints(ctx)()).To(HaveEach(foreign.String()))
		Expect(r.Infra).To(haveMessage("did not publish it"))
	})

	It("follows the provider after a rewrite that stopped half-way, and after an edit of the InMemoryCluster", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		first := r.Owner.Spec.ControlPlaneEndpoint
		stopProvider()
		kubeconfig := Must(current(ctx, r.Secret("kubeconfig", nil))())
		intact := kubeconfig.Data["value"]
		edit(ctx, admin, kubeconfig, func() { kubeconfig.Data["value"] = []byte("damaged") })
		edit(ctx, admin, r.Infra, func() { r.Infra.Spec.ControlPlaneEndpoint.Host = "typo" })
		restartProvider()
		Eventually(current(ctx, r.Infra)).Should(haveMessage("pointing Secret " + kubeconfig.Name))
		Expect(current(ctx, r.Owner)()).To(HaveField("Spec.ControlPlaneEndpoint", first))

		stopProvider()
		edit(ctx, admin, kubeconfig, func() { kubeconfig.Data["value"] = intact })
		restartProvider()
		r.served(ctx)
		Expect(r.endpoints(ctx)()).To(HaveEach(r.Address()))
	})
})

var _ = Describe("A running cluster", func() {
	It("takes no machine of another Cluster that names its InMemoryCluster", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		other := newRehearsal()
		other.Owner.Spec.InfrastructureRef = r.Owner.Spec.InfrastructureRef
		other.Owner.Status.Initialization.InfrastructureProvisioned = new(true)
		Expect(admin.Create(ctx, other.Owner)).To(Succeed())
		m := other.NewMachine("worker", false)
		Expect(m.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, m.Infra)).Should(haveMessage("owns no InMemoryCluster"))
		Expect(r.nodes(ctx)()).To(HaveLen(1))
	})

	It("keeps a machine's pods over a restart while its Machine has a typo", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		m := start(ctx, r.NewMachine("worker", false))
		node, pod := &Must(r.nodes(ctx)())[1], podOn(m.Infra.Name)
		edit(ctx, r.client(), node, func() { node.Spec.Unschedulable = true })
		Expect(r.client().Create(ctx, pod)).To(Succeed())
		edit(ctx, admin, m.Owner, func() { m.Owner.Spec.InfrastructureRef.Name = "typo" })
		restartProvider()
		r.served(ctx)
		Eventually(current(ctx, m.Infra)).Should(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonOwnerMismatch))
		Expect(r.contents(ctx)).To(ContainElements("Node "+node.Name, "Pod "+pod.Name))
	})
})
