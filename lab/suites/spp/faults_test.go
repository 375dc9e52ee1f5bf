package spp_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
)

// alone returns a small switch with a node to itself.
func alone(ctx context.Context, node string, changes ...change) panel {
	addNode(ctx, node, node)
	return newPanel(ctx, append([]change{small, in(node)}, changes...)...)
}

var _ = Describe("a switch", func() {
	It("is not delayed by another whose spp-ctl hangs", func(ctx SpecContext) {
		hung := alone(ctx, "hung").create(ctx)
		hung.settle(ctx)
		ctl := hung.run("ctl").Ctl
		resume := ctl.Hang()
		defer resume()
		Eventually(ctx, ctl.Held).Should(Equal(1))

		p := alone(ctx, "lively").create(ctx)
		p.settle(ctx)
		p.edit(ctx, func(s *v1.SppSpec) { s.Nfvs[0].Patches[0].Dst = "phy:1" })
		p.settle(ctx)
		Expect(p.run("nfv-1").Process.Paths()).To(ContainElement("phy:0>phy:1"))
		Expect(ctl.Held()).To(Equal(1), "all that while the first reconcile has not returned")
	})

	It("shows a failure that spp-ctl hides, and recovers", func(ctx SpecContext) {
		p := alone(ctx, "hidden").create(ctx)
		p.settle(ctx)
		nfv := p.run("nfv-1").Process
		nfv.Fail("add vhost:2")
		p.edit(ctx, func(s *v1.SppSpec) { s.Nfvs[0].Resources = append(s.Nfvs[0].Resources, "vhost:2") })
		Eventually(ctx, p.status).Should(And(HaveField("Nfvs.Status", "0/1"),
			beDegraded(v1.ReasonNotConverging, "nfv:1 is not as declared: it would not add vhost:2 (spp-ctl reports success)")))
		Expect(nfv.Paths()).To(HaveLen(2))
		nfv.Fail("")
		p.settle(ctx)
	})

	It("respects Pod Security, and starts once the namespace allows it", func(ctx SpecContext) {
		p := alone(ctx, "guarded")
		enforce := func(level string) {
			Expect(lab.Client.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}},
				client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "`+level+`"}}}`)))).To(Succeed())
		}
		enforce("baseline")
		probe := &corev1.Pod{ObjectMeta: p.named("probe"), Spec: corev1.PodSpec{HostPID: true, Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
		Eventually(ctx, func() error { return lab.Client.Create(ctx, probe.DeepCopy(), client.DryRunAll) }).ShouldNot(Succeed())
		Eventually(ctx, p.create(ctx).status).Should(beDegraded(v1.ReasonPodSecurity, "labelled pod-security.kubernetes.io/enforce=privileged"))
		p.expectNothingMade(ctx)
		enforce("privileged")
		p.settle(ctx)
	})

	It("leaves out a capture that is outside the root, and runs the rest", func(ctx SpecContext) {
		p := alone(ctx, "confined", func(s *v1.SppSpec) {
			s.Pcaps = []v1.Pcap{{Secondary: v1.Secondary{Name: "pcap:2", Image: s.Nfvs[0].Image, EAL: v1.EAL{Lcores: "1,3-4"}}, Port: "phy:1", OutDir: "/out:/etc"}}
		}).create(ctx)
		Eventually(ctx, p.status).Should(And(HaveField("Nfvs.Status", "1/1"), HaveField("Pcaps.Status", "0/1"),
			beDegraded(v1.ReasonCaptureRoot, `pcap:2 does not run: its out_dir "/etc" is outside`)))
		Expect(p.pods(ctx)).To(HaveLen(3))
	})

	It("touches no pod of its name that is someone else's", func(ctx SpecContext) {
		p := alone(ctx, "namesake")
		other := &corev1.Pod{ObjectMeta: p.named(podName("nfv-1")), Spec: corev1.PodSpec{NodeName: "namesake", Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
		Expect(lab.Client.Create(ctx, other)).To(Succeed())
		Eventually(ctx, p.create(ctx).status).Should(beDegraded(v1.ReasonNameTaken, "Pod edge-nfv-1-pod exists and is not this Spp's"))
		Eventually(ctx, p.scraper(ctx)).Should(ContainSubstring(`nearside_resource_condition{kind="Spp",reason=%q,status="True",type="Degraded"} 1`, v1.ReasonNameTaken))
		Expect(lab.Client.Delete(ctx, other, client.Preconditions{UID: &other.UID})).To(Succeed())
		p.settle(ctx)
	})

	It("passes on the launcher's refusal where the kubelet grants no CPUs", func(ctx SpecContext) {
		addNode(ctx, "shared", "shared", func(g *fleet.Group) {
			g.Kubelet.CPUManagerPolicy, g.Kubelet.CPUManagerPolicyOptions = numa.CPUPolicyNone, nil
		})
		p := newPanel(ctx, small, exclusive, in("shared")).create(ctx)
		Eventually(ctx, p.status).Should(And(HaveField("Primary.Status", "0/1"), beDegraded(v1.ReasonPodFailing, "set the kubelet's cpuManagerPolicy to static")))
	})

	It("passes on the kubelet's refusal on a node without a report, and recovers", func(ctx SpecContext) {
		p := alone(ctx, "odd", exclusive).create(ctx)
		Eventually(ctx, p.status).Should(beDegraded(v1.ReasonPodFailing, numa.ReasonSMT))
		p.edit(ctx, func(s *v1.SppSpec) { s.Primary.EAL.Lcores = "1,3" })
		p.settle(ctx)
	})

	It("takes over from networking-spp on the same node and address", func(ctx SpecContext) {
		addNode(ctx, "legacy-0", "legacy")
		addNode(ctx, "legacy-1", "legacy")
		// Until it has a node, the module makes nothing.
		p := newPanel(ctx, small, in("nowhere")).create(ctx)
		Eventually(ctx, p.status).Should(beDegraded(v1.ReasonNoNodeFits, ""))
		owned := func(name string) metav1.ObjectMeta {
			meta := p.named(name)
			meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(p.Spp, v1.GroupVersion.WithKind("Spp"))}
			return meta
		}
		service := &corev1.Service{ObjectMeta: owned("edge-ctl-service"), Spec: corev1.ServiceSpec{Selector: map[string]string{"edge": "ctl"}, Ports: []corev1.ServicePort{{Name: "cli", Port: 7777}}}}
		Expect(lab.Client.Create(ctx, service)).To(Succeed())
		for _, name := range podNames("ctl", "primary", "nfv-1", "removed-app-") {
			Expect(lab.Client.Create(ctx, &corev1.Pod{ObjectMeta: owned(name), Spec: corev1.PodSpec{
				NodeSelector: map[string]string{corev1.LabelHostname: "legacy-1"}, Containers: []corev1.Container{{Name: "c", Image: "old", Command: []string{"/bin/bash", "-c"}}},
			}})).To(Succeed())
		}
		Expect(lab.Client.Status().Patch(ctx, p.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(
			`{"status": {"conditions": null, "applied": null, "node": "legacy-1", "status": "Nfvs ready ids:1", "service-vip": "`+service.Spec.ClusterIP+`"}}`)))).To(Succeed())
		p.edit(ctx, in("legacy"))

		Expect(p.settle(ctx)).To(And(HaveField("Node", "legacy-1"), HaveField("ServiceVIP", service.Spec.ClusterIP)))
		Expect(p.run("nfv-1").Process.Paths()).To(HaveLen(2))
		Eventually(ctx, p.pods).Should(HaveLen(3))
	})
})
