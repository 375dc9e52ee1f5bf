package spp_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

func newImage(s *v1.SppSpec) { s.Nfvs[0].Image += ":2" }

func socketMem(megabytes string) change {
	return func(s *v1.SppSpec) { s.Primary.EAL.SocketMem = megabytes }
}

// holds makes an edit that also redirects a patch, and expects that nothing of it takes effect.
func (p panel) holds(ctx context.Context, apply change, reason, message string) {
	GinkgoHelper()
	paths, started := p.paths(), p.starts()
	p.edit(ctx, func(s *v1.SppSpec) {
		s.Nfvs[0].Patches[0].Dst = "ring:0"
		apply(s)
	})
	Eventually(ctx, p.status).Should(And(beDegraded(reason, "what runs stays as it is"), beDegraded(reason, message), HaveField("Nfvs.Status", "1/1")))
	p.passes(ctx, 2)
	Expect(p.paths()).To(Equal(paths))
	Expect(started()).To(BeEmpty())
}

func (p panel) cordon(ctx context.Context, on string) {
	GinkgoHelper()
	object := &corev1.Node{}
	object.Name = p.status(ctx).Node
	Expect(lab.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"unschedulable": `+on+`}}`)))).To(Succeed())
}

var _ = Describe("an edit of a running switch", Ordered, ContinueOnFailure, func() {
	var p panel
	var working v1.SppSpec

	BeforeAll(func(ctx SpecContext) {
		p = newPanel(ctx, exclusive, reported, func(s *v1.SppSpec) { s.Vfs, s.Mirrors, s.Apps = nil, nil, nil }).create(ctx)
		p.settle(ctx)
		working = *p.Spec.DeepCopy()
	})

	AfterEach(func(ctx SpecContext) {
		p.edit(ctx, func(s *v1.SppSpec) { *s = *working.DeepCopy() })
		p.settle(ctx)
		Eventually(ctx, p.pods).Should(HaveLen(4))
	})

	DescribeTable("is held back", func(ctx SpecContext, apply change, reason, message string) { p.holds(ctx, apply, reason, message) },
		Entry("for more pages than the node has", socketMem("204800"), v1.ReasonNoRoom, "200Gi of hugepages-1Gi"),
		Entry("for more CPUs", func(s *v1.SppSpec) { s.Primary.EAL.Lcores = "1,10-48" }, v1.ReasonNoRoom, "needs 40 CPUs"),
		Entry("for a primary that would leave its secondaries no room", func(s *v1.SppSpec) { s.Pinning, s.Primary.EAL.SocketMem = "", "16384,15360" },
			v1.ReasonNoRoom, "at pcap:4, pod 3 of 3"),
		Entry("for a toleration that the API server refuses", func(s *v1.SppSpec) {
			s.Tolerations = []corev1.Toleration{{Key: "k", Operator: "Foo"}}
			newImage(s)
		}, v1.ReasonPodRefused, `Unsupported value: "Foo"`),
		Entry("for a priority class that does not exist, though no pod restarts", func(s *v1.SppSpec) { s.PriorityClassName = "hihg" }, v1.ReasonPodRefused, "hihg"),
		Entry("for an image that cannot be pulled", func(s *v1.SppSpec) { s.Primary.Image += node.MissingTag }, v1.ReasonPodFailing, "ErrImagePull"),
		Entry("for a directory that would end a capture", func(s *v1.SppSpec) { s.Pcaps[0].OutDir = "/out:/srv/capturs" }, v1.ReasonCaptureRoot, "/srv/capturs"),
	)

	It("is held back while the node is cordoned, and then takes effect by itself", func(ctx SpecContext) {
		p.cordon(ctx, "true")
		defer p.cordon(ctx, "false")
		p.passes(ctx, 2)
		p.holds(ctx, newImage, v1.ReasonNoRoom, "the node is cordoned")
		p.cordon(ctx, "false")
		p.settle(ctx)
		Expect(p.run("nfv-1").Pod.Spec.Containers[0].Image).To(HaveSuffix(":2"))
	})

	It("leaves a switch that is still restored, as it was, when its primary dies", func(ctx SpecContext) {
		p.holds(ctx, socketMem("204800"), v1.ReasonNoRoom, "")
		paths, started := p.paths(), p.starts()
		p.run("primary").Kill()
		Eventually(ctx, started).Should(ContainElements(podNames("primary", "nfv-1", "pcap-4")))
		Eventually(ctx, p.paths).Should(Equal(paths))
	})

	It("takes effect if it fits only once the old pods have gone", func(ctx SpecContext) {
		// Four CPUs stay free, and the new pods need eight.
		for _, cpus := range []int64{16, 4} {
			p.occupy(ctx, p.status(ctx).Node, cpus)
		}
		p.edit(ctx, socketMem("4096"))
		p.settle(ctx)
		Expect(p.run("primary").Flag(true, "--socket-mem")).To(Equal("4096"))
	})

	It("takes effect in a namespace that sets a least size for containers", func(ctx SpecContext) {
		least := &corev1.LimitRange{ObjectMeta: p.named("least"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer, Min: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
		}}}}
		Expect(lab.Client.Create(ctx, least)).To(Succeed())
		p.edit(ctx, newImage)
		p.settle(ctx)
		Expect(p.run("nfv-1").Pod.Spec.Containers[0].Image).To(HaveSuffix(":2"))
	})

	It("renames ctl and its Service, and keeps the address and every other process", func(ctx SpecContext) {
		vip, started := p.status(ctx).ServiceVIP, p.starts()
		p.edit(ctx, func(s *v1.SppSpec) { s.Ctl.Name = "control" })
		Expect(p.settle(ctx).ServiceVIP).To(Equal(vip))
		Expect(started()).To(Equal(podNames("control")))
	})

	It("counts a quota without the pods that go", func(ctx SpecContext) {
		hard := corev1.ResourceList{"requests.hugepages-1Gi": resource.MustParse("5Gi")}
		quota := &corev1.ResourceQuota{ObjectMeta: p.named("pages"), Spec: corev1.ResourceQuotaSpec{Hard: hard}}
		Expect(lab.Client.Create(ctx, quota)).To(Succeed())
		defer func() { Expect(lab.Client.Delete(ctx, quota)).To(Succeed()) }()
		Eventually(ctx, func() (*corev1.ResourceQuota, error) {
			return quota, lab.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota)
		}).
			Should(HaveField("Status.Used", Not(BeEmpty())))
		p.holds(ctx, socketMem("4096"), v1.ReasonPodRefused, "the new pods need 6Gi of requests.hugepages-1Gi, and ResourceQuota pages leaves 5Gi")
		started := p.starts()
		p.edit(ctx, socketMem("3072"))
		p.settle(ctx)
		Expect(started()).To(ContainElement(podName("primary")))
	})
})

var _ = It("replaces no process for a Service's new address until the node would take the successors", func(ctx SpecContext) {
	p := alone(ctx, "readdressed").create(ctx)
	vip, started := p.settle(ctx).ServiceVIP, p.starts()
	service := func(meta metav1.ObjectMeta, address string) *corev1.Service {
		return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{ClusterIP: address, Ports: []corev1.ServicePort{{Port: 80}}}}
	}
	// The quota keeps the module from making its Service again before the address is taken.
	none := &corev1.ResourceQuota{ObjectMeta: p.named("none"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"services": resource.MustParse("0")}}}
	Expect(lab.Client.Create(ctx, none)).To(Succeed())
	Eventually(ctx, func() error { return lab.Client.Create(ctx, service(p.named("probe"), ""), client.DryRunAll) }).ShouldNot(Succeed())
	p.cordon(ctx, "true")
	Expect(lab.Client.Delete(ctx, service(p.named("edge-ctl-service"), ""))).To(Succeed())
	Eventually(ctx, func() error {
		return lab.Client.Create(ctx, service(metav1.ObjectMeta{Namespace: "default", Name: "other"}, vip))
	}).Should(Succeed())
	Expect(lab.Client.Delete(ctx, none)).To(Succeed())

	Eventually(ctx, p.status).Should(beDegraded(v1.ReasonNoRoom, "the processes stay as they are"))
	Expect(p.run("nfv-1").Process.Paths()).To(HaveLen(2))
	p.cordon(ctx, "false")
	Expect(p.settle(ctx).ServiceVIP).NotTo(Equal(vip))
	Expect(started()).To(ContainElements(podNames("primary", "nfv-1")))
})

func setCaptureRoot(ctx context.Context, root string) {
	GinkgoHelper()
	manager := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: wellknown.ManagerName}}
	patch := `{"spec": {"template": {"spec": {"containers": [{"name": "manager", "env": [{"name": "SPP_CAPTURE_ROOT", "value": "` + root + `"}]}]}}}}`
	Expect(lab.Client.Patch(ctx, manager, client.RawPatch(types.StrategicMergePatchType, []byte(patch)))).To(Succeed())
}

// The lab puts a pod's own directory before each path in its variables.
var _ = It("keeps a capture running until a new SPP_CAPTURE_ROOT has passed the checks", func(ctx SpecContext) {
	p := newPanel(ctx, reported, func(s *v1.SppSpec) { s.Vfs, s.Mirrors, s.Apps = nil, nil, nil }).create(ctx)
	root, started := p.settle(ctx).CaptureRoot, p.starts()
	p.cordon(ctx, "true")
	defer p.cordon(ctx, "false")
	setCaptureRoot(ctx, "/srv/other")
	Eventually(ctx, p.status).Should(And(beDegraded(v1.ReasonNoRoom, "what runs stays as it is"), HaveField("Pcaps.Status", "1/1"), HaveField("CaptureRoot", root)))

	p.cordon(ctx, "false")
	Expect(p.settle(ctx).CaptureRoot).To(HaveSuffix("/srv/other"))
	Expect(started()).To(Equal(podNames("pcap-4")))

	setCaptureRoot(ctx, "/srv/captures")
	Eventually(ctx, p.status).Should(HaveField("CaptureRoot", HaveSuffix("/srv/captures")))
})
