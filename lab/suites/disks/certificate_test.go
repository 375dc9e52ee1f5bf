package disks_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

var _ = Describe("A kubelet that signs its own certificate", Ordered, func() {
	const nodeName = "kubeadm"
	w := newWorkload(on(nodeName))
	var node *storage.Node
	var root string

	BeforeAll(func(ctx SpecContext) {
		node, root = Must(lab.storage.AddNode(ctx, nodeName, map[string]string{corev1.LabelHostname: nodeName})), GinkgoT().TempDir()
		Expect(node.SignOwnCertificate(root)).To(Succeed())
		DeferCleanup(remove, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}})
		DeferCleanup(remove, w.pod)
	})

	It("has its disks grow, with no setting and no exporter", func(ctx SpecContext) {
		w.declare(ctx).start(ctx).fill(ctx, 0, 90)
		Eventually(ctx, w.requested).Should(Equal("2Gi"))
	})

	It("has given that certificate to a pod that saw no other file, had no token, and is gone", func(ctx SpecContext) {
		pod := node.CertificatePod.Load()
		Expect(pod.Spec.Volumes).To(ConsistOf(HaveField("HostPath", gstruct.PointTo(Equal(
			corev1.HostPathVolumeSource{Path: "/var/lib/kubelet/pki/kubelet.crt", Type: new(corev1.HostPathFile)})))))
		awaitGone(ctx, pod)
		passes(ctx, 3)
		Expect(node.CertificatePod.Load()).To(BeIdenticalTo(pod), "one pod should do")
		Expect(nodes[0].CertificatePod.Load()).To(BeNil(), "a signed certificate needs none")
	})

	It("is asked without the right to nodes/proxy", func(ctx SpecContext) {
		for _, account := range []string{wellknown.ManagerName, "nearside-disks-stats"} {
			for subresource, allowed := range map[string]bool{"stats": true, "proxy": false} {
				Expect(create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User:               "system:serviceaccount:" + testcluster.Namespace + ":" + account,
					ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: subresource},
				}}).Status.Allowed).To(Equal(allowed))
			}
		}
	})

	It("is shown no token while it presents one that is not on its disk", func(ctx SpecContext) {
		Expect(node.SignOwnCertificate(GinkgoT().TempDir())).To(Succeed())
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionMeasured, metav1.ConditionFalse, "Unmeasured", "serverTLSBootstrap"))
		asked := node.Requests.Load()
		passes(ctx, 5)
		Expect(node.Requests.Load()).To(Equal(asked))
	})

	It("is trusted again when it has made a new one", func(ctx SpecContext) {
		Expect(node.SignOwnCertificate(root)).To(Succeed())
		Eventually(ctx, w.disk(0)).Should(beIn(v1.DiskReady, ""))
	})
})
