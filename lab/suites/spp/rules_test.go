package spp_test

import (
	"cmp"
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

func attached(names ...v1.Port) (ports []v1.Attachment) {
	for _, name := range names {
		ports = append(ports, v1.Attachment{Port: name})
	}
	return ports
}

// secondNfv adds one with these lcores and ports.
func secondNfv(lcores string, resources []v1.Port, patches ...v1.Patch) change {
	return func(s *v1.SppSpec) {
		process := v1.Secondary{Name: "nfv:9", Image: s.Nfvs[0].Image, EAL: v1.EAL{Lcores: lcores}}
		s.Nfvs = append(s.Nfvs, v1.Nfv{Secondary: process, Resources: resources, Patches: patches})
	}
}

func adding(port v1.Port) change {
	return func(s *v1.SppSpec) { s.Nfvs[0].Resources = append(s.Nfvs[0].Resources, port) }
}

var _ = Describe("the webhook", Ordered, ContinueOnFailure, func() {
	var p panel
	BeforeAll(func(ctx SpecContext) { p = newPanel(ctx) })
	create := func(ctx context.Context, apply change) error {
		object := p.DeepCopy()
		apply(&object.Spec)
		return lab.Client.Create(ctx, object, client.DryRunAll)
	}

	It("refuses a shared worker lcore, once the module runs", func(ctx SpecContext) {
		Eventually(ctx, func() error { return create(ctx, secondNfv("1,2", nil)) }).Should(MatchError(ContainSubstring("nfv:1, nfv:9 share worker lcore 2")))
		Expect(create(ctx, secondNfv("1,20", nil))).To(Succeed())
	})

	DescribeTable("refuses", func(ctx SpecContext, apply change, want string) {
		Expect(create(ctx, apply)).To(MatchError(ContainSubstring(want)))
	},
		Entry("an app on a worker's lcore", func(s *v1.SppSpec) { s.Apps[1].EAL.Lcores = "3" }, "vf:2, peer:1 share worker lcore 3"),
		Entry("a pipe", adding("pipe:0"), "nfv:1 cannot use pipe:0: only the primary can add a pipe"),
		Entry("a tap that the primary lacks", adding("tap:0"), "give the primary the vdev net_tap0"),
		Entry("a pcap with two lcores", func(s *v1.SppSpec) { s.Pcaps[0].EAL.Lcores = "1,6" }, "pcap:4 would write no file"),
		Entry("a mirror with one tx port", func(s *v1.SppSpec) { s.Mirrors[0].Components[0].TxPort = attached("phy:1") }, "copy of mirror:3 would pass no packets"),
		Entry("a pcap on a port that is read", func(s *v1.SppSpec) { s.Pcaps[0].Port = "phy:0" }, "nfv:1, pcap:4 each read phy:0"),
		Entry("two readers of a ring", func(s *v1.SppSpec) { s.Mirrors[0].Components[0].RxPort = attached("ring:0") }, "vf:2, mirror:3 each read ring:0"),
		Entry("two writers of a ring", secondNfv("1,20", []v1.Port{"ring:0"}, v1.Patch{Src: "phy:1", Dst: "ring:0"}), "nfv:1, nfv:9 each write ring:0"),
		Entry("an nfv with several workers", func(s *v1.SppSpec) { s.Nfvs[0].EAL.Lcores = "1,2,20" }, "nfv:1 has 3 lcores"),
		Entry("an id of 128", func(s *v1.SppSpec) { s.Nfvs[0].Name = "nfv:128" }, "give it an id from 1 to 127"),
		Entry("a queue that is not declared", func(s *v1.SppSpec) { s.Nfvs[0].Patches[0].Src = "phy:0nq1" }, "give it more in primary.queues"),
		Entry("a pcap on a socket", func(s *v1.SppSpec) { s.Pcaps[0].Port = "vhost:5" }, "a pcap captures only phy and ring ports"),
		Entry("a pcap on a NIC's only queue", func(s *v1.SppSpec) { s.Pcaps[0].Port = "phy:1nq0" }, "the NIC has one queue; write phy:1"),
		Entry("a component's port 32", func(s *v1.SppSpec) { s.Vfs[0].Components[0].RxPort = attached("vhost:32") }, "vf:2 cannot use vhost:32"),
		Entry("a range that falls", func(s *v1.SppSpec) { s.Primary.EAL.Lcores = "21-20" }, "with ranges that rise"),
		Entry("two entries with one pod name", func(s *v1.SppSpec) { s.Primary.Name = "nfv-1" }, `"nfv:1" has the id or the pod name of "nfv-1"`),
		Entry("a NIC outside the mask", func(s *v1.SppSpec) { s.Nfvs[0].Patches[0].Src = "phy:7" }, "nfv:1 cannot use phy:7: portmask 0x03 leaves it out"),
		Entry("two nfvs with one socket", secondNfv("1,20", []v1.Port{"vhost:1"}), "nfv:1, nfv:9 each add vhost:1"),
	)
})

// unchecked is the label of an Spp that the webhook is not asked about, as if it were down or did not exist yet.
const unchecked = "unchecked"

// bypass gives the label that meaning. The module's server-side apply leaves the selector alone.
func bypass(ctx context.Context) error {
	return client.IgnoreNotFound(lab.Client.Patch(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "nearside-spp"}},
		client.RawPatch(types.StrategicMergePatchType, []byte(`{"webhooks": [{"name": "spps.spp.nearside.dev",
			"objectSelector": {"matchExpressions": [{"key": "`+unchecked+`", "operator": "DoesNotExist"}]}}]}`))))
}

func (p panel) patchStatus(ctx context.Context, status string) {
	GinkgoHelper()
	Expect(lab.Client.Status().Patch(ctx, p.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`)))).To(Succeed())
}

var _ = Describe("a switch that the first release stored with faults", Ordered, ContinueOnFailure, func() {
	var p panel
	faulty := func(message string) OmegaMatcher {
		return And(HaveField("Apps.Status", "2/2"), HaveField("Nfvs.Status", "2/2"), beDegraded(v1.ReasonInvalidSpec, message))
	}
	// asStored leaves the status as that release wrote it: with a node, and with no applied spec.
	asStored := func(ctx context.Context) {
		p.patchStatus(ctx, fmt.Sprintf(`{"node": "stored", "applied": null, "conditions": [{"type": "Placed", "status": "True", "reason": "Placed",
			"message": "on node stored", "observedGeneration": %d, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}`, p.Generation))
	}

	BeforeAll(func(ctx SpecContext) {
		addNode(ctx, "stored", "stored")
		p = newPanel(ctx)
		p.Labels = map[string]string{unchecked: ""}
		var stored v1.Spp
		Expect(Must(yamlfile.Read("../../../internal/module/spp/testdata/stored.yaml", limits.Strict))[0].Decode(&stored)).To(Succeed())
		p.Spec = stored.Spec
		for _, apply := range []change{in("stored"), adding("tap:0"), secondNfv("1,2", nil)} {
			apply(&p.Spec)
		}
		Eventually(ctx, func() error { return cmp.Or(bypass(ctx), lab.Client.Create(ctx, p.Spp)) }).Should(Succeed())
	})

	It("would not be started if it were new", func(ctx SpecContext) {
		Eventually(ctx, p.status).Should(beDegraded(v1.ReasonInvalidSpec, "pcap:4 would write no file"))
		p.expectNothingMade(ctx)
	})

	It("runs, with its first port intact", func(ctx SpecContext) {
		asStored(ctx)
		Eventually(ctx, p.paths).Should(HaveKeyWithValue(podName("nfv-1"), ContainElement("phy:0>vhost:1")))
		Expect(p.run("nfv-1").Process.Commands()).NotTo(ContainElement("add tap:0"))
	})

	It("gets the remedies, and no restart, from an upgrade", func(ctx SpecContext) {
		Eventually(ctx, p.status).Should(HaveField("Apps.Status", "2/2"))
		started := p.starts()
		asStored(ctx)
		Eventually(ctx, p.status).Should(And(faulty("give it three lcores"), faulty("give each an id of its own"), faulty("the vdev net_tap0")))
		p.passes(ctx, 2)
		Expect(started()).To(BeEmpty())
	})

	It("holds back a new fault that the webhook has missed", func(ctx SpecContext) {
		paths := p.paths()
		p.edit(ctx, func(s *v1.SppSpec) { s.Nfvs[0].Patches[0].Src = "phy:7" })
		Eventually(ctx, p.status).Should(faulty("what runs stays as it is: nfv:1 cannot use phy:7"))
		Expect(p.paths()).To(Equal(paths))
		p.edit(ctx, func(s *v1.SppSpec) { s.Nfvs[0].Patches[0].Src = "phy:0" })
	})

	It("is mended one fault at a time, and gains none", func(ctx SpecContext) {
		Expect(lab.Client.Patch(ctx, p.Spp, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": null}}`)))).To(Succeed())
		p.refuses(ctx, adding("pipe:0"), "only the primary can add a pipe")
		started := p.starts()
		p.edit(ctx, func(s *v1.SppSpec) { s.Pcaps[0].EAL.Lcores = "1,6,9" })
		Eventually(ctx, p.paths).Should(HaveKeyWithValue(podName("pcap-4"), ConsistOf("ring:3>file")))
		p.edit(ctx, func(s *v1.SppSpec) { s.Nfvs[0].Resources = s.Nfvs[0].Resources[:2] })
		Eventually(ctx, p.status).Should(And(faulty("share worker lcore 2"), Not(faulty("tap"))))
		Expect(started()).To(HaveEach(podName("pcap-4")))
	})

	It("is deleted with the fault that is left", func(ctx SpecContext) {
		Expect(lab.Client.Delete(ctx, p.Spp, client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(p.Spp), &v1.Spp{})).To(MatchError(ContainSubstring("not found")))
	})
})

var _ = It("gives each of a NIC's queues to a process of its own", func(ctx SpecContext) {
	addNode(ctx, "queues", "queues")
	p := newPanel(ctx, in("queues"), func(s *v1.SppSpec) {
		s.Mirrors, s.Apps, s.Primary.Queues = nil, nil, []v1.PortQueues{{Port: "phy:0", Rx: 3, Tx: 2}}
		s.Nfvs[0].Patches = []v1.Patch{{Src: "phy:0nq1", Dst: "phy:0nq1"}}
		s.Vfs[0].ClassifierTable = nil
		s.Vfs[0].Components = v1.Components{{Name: "f", Core: 3, Type: v1.ComponentForward, RxPort: attached("phy:0"), TxPort: attached("phy:0nq0")}}
		s.Pcaps[0].Port = "phy:0nq2"
	}).create(ctx)
	p.settle(ctx)
	Expect(p.paths()).To(Equal(map[string][]string{
		podName("nfv-1"): {"phy:0 nq 1>phy:0 nq 1"}, podName("vf-2"): {"phy:0 nq 0>f@3/forward>phy:0 nq 0"}, podName("pcap-4"): {"phy:0 nq 2>file"},
	}))
})

var _ = It("gives every pod its pull secrets and priority", func(ctx SpecContext) {
	secrets := []corev1.LocalObjectReference{{Name: "registry"}}
	p := alone(ctx, "private", func(s *v1.SppSpec) { s.ImagePullSecrets, s.PriorityClassName = secrets, "system-node-critical" }).create(ctx)
	p.settle(ctx)
	Expect(standIn.Runs(p.Namespace)).To(HaveEach(And(
		HaveField("Pod.Spec.ImagePullSecrets", secrets), HaveField("Pod.Spec.PriorityClassName", "system-node-critical"))))
})
