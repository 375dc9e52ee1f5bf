package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func allowed(account string, attributes authorizationv1.ResourceAttributes) bool {
	GinkgoHelper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "system:serviceaccount:" + namespace + ":" + account, ResourceAttributes: &attributes,
	}}
	create(review)
	return review.Status.Allowed
}

func egressPortsOf(policy string) func() []int {
	return func() []int {
		var ports []int
		for _, p := range fetch(&networkingv1.NetworkPolicy{ObjectMeta: inNamespace(policy)}).Spec.Egress[0].Ports {
			if p.Port != nil {
				ports = append(ports, p.Port.IntValue())
			}
		}
		return ports
	}
}

var _ = Describe("security", func() {
	type right = authorizationv1.ResourceAttributes
	BeforeEach(func() {
		create(node("n1", "a"), node("n2", "a"), operator(byNodes("a")), scheduler())
		start(platform.Kubernetes)
		awaitAvailable(operator())
		awaitAvailable(scheduler())
	})

	It("lets an exporter write its own node's report and its own pod's status, and no other", func() {
		mine, other := exporterPod("n1"), exporterPod("n2")
		create(mine, other, reportOf("n2"))
		exporter := func(bound *corev1.Pod) client.Client {
			config, err := cluster.As(ctx, "rte", bound)
			Expect(err).NotTo(HaveOccurred())
			cli, err := client.New(config, client.Options{Scheme: admin.Scheme()})
			Expect(err).NotTo(HaveOccurred())
			return cli
		}
		cli, denied := exporter(mine), refusal("only the report of its own node")
		touch := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"a": "b"}}, "status": {"message": "m"}}`))
		// The server reloads policies every second, and may still be applying an earlier spec's.
		Eventually(func() error { return cli.Patch(ctx, reportOf("n2"), touch, client.DryRunAll) }).MustPassRepeatedly(25).Should(denied)
		Expect(cli.Create(ctx, reportOf("n3"))).To(denied)
		Expect(cli.Status().Patch(ctx, other, touch)).To(denied)
		Expect(exporter(nil).Create(ctx, reportOf("n1"))).To(denied, "a token of no node")

		Expect(cli.Create(ctx, reportOf("n1"))).To(Succeed())
		Expect(cli.Patch(ctx, reportOf("n1"), touch)).To(Succeed())
		Expect(cli.Status().Patch(ctx, mine, touch)).To(Succeed())
		Expect(cli.Delete(ctx, reportOf("n1"))).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	})

	It("gives each component what it needs and nothing dangerous", func() {
		const manager, rbac = wellknown.ManagerName, rbacv1.GroupName
		for account, rights := range map[string][]right{
			"rte": {{Verb: "get", Resource: "nodes", Subresource: "configz"}},
			"secondary-scheduler": {
				{Verb: "watch", Resource: "nodes"}, {Verb: "create", Resource: "pods", Subresource: "binding"},
				{Verb: "watch", Group: "topology.node.k8s.io", Resource: "noderesourcetopologies"},
				{Verb: "update", Resource: "persistentvolumeclaims"},
				{Verb: "update", Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: "numa-scheduler-leader"},
			},
		} {
			for _, r := range rights {
				Eventually(allowed).WithArguments(account, r).Should(BeTrue(), "%s: %+v", account, r)
			}
		}
		for _, account := range []string{manager, "rte", "secondary-scheduler"} {
			for _, r := range []right{
				{Verb: "get", Resource: "secrets", Namespace: namespace}, {Verb: "get", Resource: "nodes", Subresource: "proxy"},
				{Verb: "patch", Resource: "nodes"}, {Verb: "create", Group: "apps", Resource: "daemonsets", Namespace: "kube-system"},
				{Verb: "escalate", Group: rbac, Resource: "clusterroles"}, {Verb: "bind", Group: rbac, Resource: "clusterroles", Name: "cluster-admin"},
				{Verb: "create", Group: rbac, Resource: "clusterrolebindings"},
				{Verb: "patch", Group: "machineconfiguration.openshift.io", Resource: "machineconfigs"},
			} {
				Expect(allowed(account, r)).To(BeFalse(), "%s: %+v", account, r)
			}
		}
	})

	It("opens egress to whatever ports the API server and the kubelets use", func() {
		editStatus(node("n1"), func(n *corev1.Node) { n.Status.DaemonEndpoints.KubeletEndpoint.Port = 10555 })
		endpoints := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes"}, AddressType: discoveryv1.AddressTypeIPv4}
		if !exists(endpoints) {
			Expect(egressPortsOf("rte-egress-to-api-server")()).To(BeEmpty(), "every port, while the server's is unknown")
			endpoints.AddressType, endpoints.Ports = discoveryv1.AddressTypeIPv4, []discoveryv1.EndpointPort{{Port: new(int32(8443))}}
			create(endpoints)
			DeferCleanup(remove, endpoints)
		}
		port := int(*endpoints.Ports[0].Port)
		Eventually(egressPortsOf("scheduler-egress-to-api-server")).Should(ConsistOf(443, port))
		Eventually(egressPortsOf("rte-egress-to-api-server")).Should(ConsistOf(443, port, 10250, 10555))
	})
})
