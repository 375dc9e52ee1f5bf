package spp_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

var writeCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(spps|pods|services|networkpolicies)".*verb="(POST|PUT|PATCH|APPLY)".*$`)

// writes returns the API server's own count of them, for the kinds that the module writes. It includes those that change nothing.
// Deletions are left out, as the garbage collector may still be removing earlier specs' objects. What the module deleted, it would create again.
func writes(ctx context.Context) []string {
	return writeCounter.FindAllString(string(Must(lab.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx))), -1)
}

// scraper returns a function that reads the manager's metrics.
func (p panel) scraper(ctx context.Context) func() string {
	Expect(lab.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "scraper-"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "numaresources-metrics-reader"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: p.Namespace, Name: "default"}},
	})).To(Succeed())
	token := Must(lab.Clientset.CoreV1().ServiceAccounts(p.Namespace).CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))
	manager := Must(lab.Clientset.CoreV1().Pods(cluster.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "control-plane=controller-manager"})).Items[0]
	return func() string {
		_, body, err := cluster.Scrape(ctx, "https://"+manager.Status.PodIP+":8080", token.Status.Token)
		Expect(err).NotTo(HaveOccurred())
		return body
	}
}

var _ = Describe("a switch with every kind of process, on exclusive CPUs", Ordered, func() {
	var p panel
	dependents := podNames("nfv-1", "vf-2", "mirror-3", "pcap-4", "peer-1-")

	// With two lcores for the vf, the switch just fills a zone.
	BeforeAll(func(ctx SpecContext) {
		p = newPanel(ctx, exclusive, reported, func(s *v1.SppSpec) { s.Vfs[0].EAL.Lcores = "1,3" })
	})

	// restores does harm, and waits until just these programs have started again and every path is back.
	restores := func(ctx context.Context, harm func(), want []string) {
		GinkgoHelper()
		paths, started := p.paths(), p.starts()
		// A process that is told to exit may start once more before its pod is deleted.
		distinct := func() []string { return slices.Compact(slices.Sorted(slices.Values(started()))) }
		harm()
		Eventually(ctx, distinct).Should(ConsistOf(want))
		Eventually(ctx, p.paths).Should(Equal(paths))
		p.passes(ctx, 1)
		p.settle(ctx)
		Expect(distinct()).To(ConsistOf(want))
	}

	It("comes up in order, and says so", func(ctx SpecContext) {
		started := p.starts()
		status := p.create(ctx).settle(ctx)
		Expect(started()).To(HaveLen(8))
		Expect(started()[:2]).To(Equal(podNames("ctl", "primary")))
		Expect(started()[6:]).To(ContainElement(podName("peer-1-")))
		Expect(slices.DeleteFunc(status.Events, func(e string) bool { return !strings.HasSuffix(e, "created") })).To(Equal([]string{
			"Ctl is created", "Primary is created", "Nfv 1 is created", "Vf 2 is created", "Mirror 3 is created", "Pcap 4 is created",
			"App guest:1 is created", "App peer:1 is created",
		}))
		Expect(p.paths()).To(Equal(map[string][]string{
			podName("nfv-1"):    {"phy:0>vhost:1", "vhost:1>ring:0"},
			podName("vf-2"):     {"ring:0>sort@3/classifier>ring:1 for 00:00:00:00:00:01", "ring:0>sort@3/classifier>ring:2-tag for 44/fa:16:3e:00:00:01"},
			podName("mirror-3"): {"ring:1>copy@5/mirror>phy:1", "ring:1>copy@5/mirror>ring:3"},
			podName("pcap-4"):   {"ring:3>file"},
		}))
		Expect(status.Nfvs.Pods).To(HaveKeyWithValue("1", v1.SecondaryStatus{
			PodStatus: v1.PodStatus{Name: podName("nfv-1"), Phase: corev1.PodRunning},
			Response: &v1.Response{ClientID: 1, Status: v1.Running, Ports: []string{"phy:0", "phy:1", "vhost:1", "ring:0"},
				Patches: []v1.ObservedPatch{{Src: "phy:0", Dst: "vhost:1"}, {Src: "vhost:1", Dst: "ring:0"}}},
		}))
		Eventually(ctx, p.events).Should(ContainElements("Created: Primary is created", "Configured: Pcap 4 is configured: start capturing"))

		table := Must(lab.Clientset.Discovery().RESTClient().Get().AbsPath("/apis/spp.spp/v1/namespaces", p.Namespace, "spps").
			SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(ctx))
		Expect(string(table)).To(MatchRegexp(`"edge","1/1","1/1","1/1","1/1","1/1","1/1","2/2","cnf-0","%s","\w+","peer:1 is ready","0","True"`, status.ServiceVIP))
	})

	It("runs each lcore on a CPU that the kubelet granted, all in the zone that status shows", func(ctx SpecContext) {
		Eventually(ctx, p.status).Should(And(HaveField("Zones", "0"), have(v1.ConditionAligned, metav1.ConditionTrue, "Aligned", "zone 0")))
		for _, r := range standIn.Runs(p.Namespace)[1:] {
			Expect(r.Placement.Zones).To(Equal([]int{0}), r.Pod.Name)
		}
		pcap := p.run("pcap-4")
		cpus := pcap.Placement.CPUs.List()
		Expect(cpus).To(HaveLen(4), "three lcores take two whole cores")
		Expect(pcap.Flag(true, "--lcores")).To(Equal(fmt.Sprintf("1@%d,6@%d,9@%d", cpus[0], cpus[1], cpus[2])))
	})

	It("makes no changing call and no write once it has settled", func(ctx SpecContext) {
		p.passes(ctx, 2)
		ctl := p.run("ctl").Ctl
		calls, written, events := len(ctl.Requests()), writes(ctx), p.status(ctx).Events
		Expect(written).To(ContainElement(ContainSubstring(`resource="spps"`)))
		p.passes(ctx, 8)
		Expect(ctl.Requests()[calls:]).To(HaveEach(HavePrefix("GET ")))
		Expect(writes(ctx)).To(Equal(written))
		Expect(p.status(ctx).Events).To(Equal(events))
	})

	It("is re-patched live, and takes another order for no change", func(ctx SpecContext) {
		nfv, vf, started := p.run("nfv-1").Process, p.run("vf-2").Process, p.starts()
		nfvSteps, vfSteps := len(nfv.History()), len(vf.History())
		p.edit(ctx, func(s *v1.SppSpec) {
			slices.Reverse(s.Nfvs[0].Patches)
			slices.Reverse(s.Vfs[0].ClassifierTable)
		})
		p.settle(ctx)
		p.edit(ctx, func(s *v1.SppSpec) {
			s.Nfvs[0].Resources, s.Nfvs[0].Patches[0].Dst = append(s.Nfvs[0].Resources, "ring:5"), "ring:5"
			s.Vfs[0].ClassifierTable[0].VLAN = 45
		})
		p.settle(ctx)
		Expect(nfv.Commands()[nfvSteps:]).To(Equal([]string{"add ring:5", "patch vhost:1 ring:5"}))
		Expect(nfv.History()[nfvSteps:]).To(HaveEach(HaveField("Paths", ContainElement("phy:0>vhost:1"))))
		Expect(vf.Commands()[vfSteps:]).To(Equal([]string{"classifier_table del vlan 44 fa:16:3e:00:00:01 ring:2", "classifier_table add vlan 45 fa:16:3e:00:00:01 ring:2"}))
		Expect(started()).To(BeEmpty())
	})

	It("exports the counters of what nfvs move, and no zero for the rest", func(ctx SpecContext) {
		for _, part := range []string{"nfv-1", "vf-2", "mirror-3", "pcap-4"} {
			p.run(part).Process.Carry(60, 4)
		}
		scrape, series := p.scraper(ctx), regexp.MustCompile(`(?m)^nearside_spp_port_.*`)
		line := func(name, direction, port string, value int) string {
			return fmt.Sprintf(`nearside_spp_port_%s_total{direction=%q,port=%q,spp="edge",spp_namespace=%q} %d`, name, direction, port, p.Namespace, value)
		}
		Eventually(ctx, func() []string {
			return slices.DeleteFunc(series.FindAllString(scrape(), -1), func(s string) bool { return !strings.Contains(s, `"`+p.Namespace+`"`) })
		}).Should(ConsistOf(line("packets", "rx", "phy:0", 64), line("packets", "tx", "ring:5", 60), line("dropped_packets", "tx", "ring:5", 4)))
		Expect(scrape()).To(MatchRegexp("HELP nearside_spp_port_packets_total Packets that nfvs"))
	})

	It("restores state that a process has lost, with no event to wake it", func(ctx SpecContext) {
		restores(ctx, p.run("vf-2").Process.Forget, []string{})
	})

	for _, part := range []string{"ctl", "nfv-1", "vf-2", "mirror-3", "pcap-4", "guest-1-"} {
		It("restores "+part+" alone when it is killed", func(ctx SpecContext) { restores(ctx, p.run(part).Kill, podNames(part)) })
	}

	It("restarts what depends on a killed primary, without a word to it", func(ctx SpecContext) {
		nfv := p.run("nfv-1").Process
		before := nfv.Commands()
		restores(ctx, p.run("primary").Kill, append(podNames("primary"), dependents...))
		Expect(nfv.Commands()).To(Equal(before))
	})

	It("restores deleted pods", func(ctx SpecContext) {
		restores(ctx, func() {
			for _, name := range podNames("ctl", "mirror-3") {
				Expect(lab.Client.Delete(ctx, &corev1.Pod{ObjectMeta: p.named(name)})).To(Succeed())
			}
		}, podNames("ctl", "mirror-3"))
	})

	It("restores its policy, and its Service at the same address", func(ctx SpecContext) {
		service, policy := &corev1.Service{ObjectMeta: p.named("edge-ctl-service")}, &networkingv1.NetworkPolicy{ObjectMeta: p.named("edge-spp-ctl")}
		vip := p.status(ctx).ServiceVIP
		restores(ctx, func() {
			for _, object := range []client.Object{service, policy} {
				Expect(lab.Client.Delete(ctx, object)).To(Succeed())
				Eventually(ctx, func() error { return lab.Client.Get(ctx, client.ObjectKeyFromObject(object), object) }).Should(Succeed())
			}
		}, []string{})
		Expect(service.Spec.ClusterIP).To(Equal(vip))
		policy.Spec.Ingress = append(policy.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{})
		Expect(lab.Client.Update(ctx, policy)).To(Succeed())
		Eventually(ctx, func() (*networkingv1.NetworkPolicy, error) {
			return lab.Clientset.NetworkingV1().NetworkPolicies(p.Namespace).Get(ctx, policy.Name, metav1.GetOptions{})
		}).Should(HaveField("Spec.Ingress", HaveLen(3)))
	})

	It("replaces just the pod whose image changes", func(ctx SpecContext) {
		restores(ctx, func() { p.edit(ctx, func(s *v1.SppSpec) { s.Nfvs[0].Image += ":2" }) }, podNames("nfv-1"))
		Expect(p.run("nfv-1").Pod.Spec.Containers[0].Image).To(HaveSuffix(":2"))
	})

	It("drains its secondaries before it replaces the primary", func(ctx SpecContext) {
		nfv := p.run("nfv-1").Process
		restores(ctx, func() { p.edit(ctx, func(s *v1.SppSpec) { s.Primary.PortMask = "0x07" }) }, append(podNames("primary"), dependents...))
		Expect(nfv.Commands()).To(ContainElements("stop", "exit"))
		Expect(p.run("primary").Flag(false, "-p")).To(Equal("0x07"))
	})

	It("drains a removed entry, tells it to exit, and deletes it", func(ctx SpecContext) {
		mirror := p.run("mirror-3").Process
		steps := len(mirror.History())
		p.edit(ctx, func(s *v1.SppSpec) { s.Mirrors, s.Apps = nil, s.Apps[:1] })
		status := p.settle(ctx)
		Expect(mirror.Commands()[steps:]).To(Equal([]string{"port del ring:1 rx copy", "port del phy:1 tx copy", "port del ring:3 tx copy", "component stop copy", "exit"}))
		Expect(p.pods(ctx)).To(And(HaveLen(6), Not(HaveKey(podName("mirror-3"))), Not(HaveKey(podName("peer-1-")))))
		Expect(status.Mirrors).To(Equal(v1.SecondariesStatus{Status: "0/0"}))
		Expect(status.Events).To(HaveLen(v1.MaxEvents))
		Expect(status.Events[v1.MaxEvents-2:]).To(Equal([]string{"App peer:1 is deleted", "Mirror 3 is deleted"}))
	})

	It("holds back an added process that the kubelet would refuse", func(ctx SpecContext) {
		p.edit(ctx, func(s *v1.SppSpec) {
			s.Vfs = append(s.Vfs, v1.Vf{Secondary: v1.Secondary{Name: "vf:9", Image: s.Nfvs[0].Image, EAL: v1.EAL{Lcores: "21-38"}}})
		})
		Eventually(ctx, p.status).Should(And(HaveField("Vfs.Status", "1/1"),
			HaveField("Conditions", ContainElement(HaveField("Message", ContainSubstring("needs 18 CPUs in one zone; free: 4, 16"))))))
		Expect(p.pods(ctx)).To(HaveLen(6))
	})

	It("leaves nothing behind", func(ctx SpecContext) {
		Expect(lab.Client.Delete(ctx, p.Spp)).To(Succeed())
		Eventually(ctx, p.pods).Should(BeEmpty())
		Eventually(ctx, func(g Gomega) {
			g.Expect(lab.Clientset.CoreV1().Services(p.Namespace).List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
			g.Expect(lab.Clientset.NetworkingV1().NetworkPolicies(p.Namespace).List(ctx, metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
		}).Should(Succeed())
		Expect(standIn.Runs(p.Namespace)).To(HaveEach(HaveField("Alive()", false)))
		Eventually(ctx, p.scraper(ctx)).Should(And(ContainSubstring("nearside_module_running"), Not(ContainSubstring(`spp_namespace=%q`, p.Namespace))))
	})
})
