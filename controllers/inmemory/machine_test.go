package inmemory

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/inmemorytest"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

var _ = Describe("An InMemoryMachine", func() {
	It("says which gate it waits at, and then becomes a Node until it is deleted", func(ctx SpecContext) {
		r := newRehearsal()
		m := r.NewMachine("worker", false)
		m.Owner.Spec.Bootstrap.DataSecretName = nil
		Expect(r.Create(ctx, admin)).To(Succeed())
		Expect(m.Create(ctx, admin)).To(Succeed())
		waitsFor := func(reason string) {
			GinkgoHelper()
			Eventually(current(ctx, m.Infra)).Should(haveCondition(infrav1.ConditionVMProvisioned, false, reason))
		}
		waitsFor(infrav1.ReasonWaitingForClusterInfrastructure)
		Expect(r.Initialize(ctx, admin)).To(Succeed())
		waitsFor(infrav1.ReasonWaitingControlPlaneInitialized)
		controlPlane := r.NewMachine("control-plane", true)
		controlPlane.Owner.Spec.Version = ""
		start(ctx, controlPlane)
		edit(ctx, admin, r.Owner, func() { r.Owner.Status.Initialization.ControlPlaneInitialized = new(true) })
		waitsFor(infrav1.ReasonWaitingForBootstrapData)
		edit(ctx, admin, m.Owner, func() { m.Owner.Spec.Bootstrap.DataSecretName = new("data") })

		Eventually(current(ctx, m.Infra)).Should(And(beReady(), HaveField("Status.Initialization.Provisioned", true)))
		Expect(r.nodes(ctx)()).To(HaveExactElements(
			And(HaveField("Labels", HaveKey(wellknown.ControlPlaneRole)), HaveField("Spec.Taints", ConsistOf(HaveField("Key", wellknown.ControlPlaneRole)))),
			And(HaveField("Spec.ProviderID", m.Infra.Spec.ProviderID), HaveField("Status.NodeInfo.KubeletVersion", inmemorytest.Version),
				HaveField("Status.Addresses", ContainElement(HaveField("Address", m.Infra.Status.Addresses[0].Address))))))
		Expect(admin.Delete(ctx, m.Infra)).To(Succeed())
		Eventually(gone(ctx, m.Infra)).Should(Succeed())
		Expect(r.nodes(ctx)()).To(HaveLen(1))
	})

	It("wakes when a timer ends, and starts its API server without waiting for etcd", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		m := r.NewMachine("slow", true)
		m.Infra.Spec.Behaviour.VM.Provisioning.StartupDuration, m.Infra.Spec.Behaviour.Etcd.Provisioning.StartupDuration = "500ms", "1h"
		Expect(m.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, m.Infra)).Should(And(
			haveCondition(infrav1.ConditionAPIServerProvisioned, true, infrav1.ReasonProvisioned),
			haveCondition(infrav1.ConditionEtcdProvisioned, false, infrav1.ReasonWaitingForStartupTimeout),
			haveCondition(infrav1.ConditionReady, false, infrav1.ReasonWaitingForStartupTimeout)))
	})

	It("fails to provision, and goes NotReady or unreachable, for as long as it is asked to", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		m := r.NewMachine("worker", false)
		m.Infra.Spec.Faults.Provisioning = infrav1.PartVM
		Expect(m.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, m.Infra)).Should(And(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonProvisioningFailed), HaveField("Spec.ProviderID", "")))
		for _, step := range []struct {
			fault  infrav1.NodeFault
			ready  corev1.ConditionStatus
			taints int
		}{{infrav1.NodeNotReady, corev1.ConditionFalse, 2}, {infrav1.NodeUnreachable, corev1.ConditionUnknown, 2}, {"", corev1.ConditionTrue, 0}} {
			edit(ctx, admin, m.Infra, func() { m.Infra.Spec.Faults = infrav1.Faults{Node: step.fault} })
			Eventually(r.nodes(ctx)).Should(ContainElement(And(HaveField("Name", m.Infra.Name), HaveField("Spec.Taints", HaveLen(step.taints)),
				HaveField("Status.Conditions", ContainElement(And(HaveField("Type", corev1.NodeReady), HaveField("Status", step.ready)))))))
		}
	})

	It("names an authority that it cannot read, and goes on once that is mended", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		ca := Must(current(ctx, r.Secret("ca", nil))())
		edit(ctx, admin, ca, func() { ca.Data[corev1.TLSCertKey] = []byte("damaged") })
		m := r.NewMachine("second", true)
		Expect(m.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, m.Infra)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", HavePrefix("reading Secret "+ca.Name)))))
		edit(ctx, admin, ca, func() { ca.Data[corev1.TLSCertKey] = r.Authority.Cert })
		Eventually(current(ctx, m.Infra)).Should(beReady())
	})

	It("is put in its Machine's failure domain, which the cluster must offer", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		edit(ctx, admin, r.Infra, func() {
			r.Infra.Spec.FailureDomains = []infrav1.FailureDomain{{Name: "a"}, {Name: "edge", ControlPlane: new(false)}}
		})
		Eventually(current(ctx, r.Infra)).Should(HaveField("Status.FailureDomains", HaveExactElements(
			infrav1.FailureDomain{Name: "a", ControlPlane: new(true)}, infrav1.FailureDomain{Name: "edge", ControlPlane: new(false)})))
		m := r.NewMachine("worker", false)
		m.Owner.Spec.FailureDomain = "b"
		Expect(m.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, m.Infra)).Should(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonUnknownFailureDomain))

		edit(ctx, admin, r.Infra, func() { r.Infra.Spec.FailureDomains[0].Name = "b" })
		Eventually(current(ctx, m.Infra)).Should(And(beReady(), HaveField("Status.FailureDomain", "b")))
		Expect(r.nodes(ctx)()).To(ContainElement(HaveField("Labels", HaveKeyWithValue(corev1.LabelTopologyZone, "b"))))
		edit(ctx, admin, r.Infra, func() { r.Infra.Spec.FailureDomains[0].Name = "typo" })
		Consistently(current(ctx, m.Infra)).Should(beReady())
	})

	It("has the capacity that its template tells an autoscaler, or does not start if no kubelet would", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		create := func(name, words string) (*inmemorytest.Machine, *infrav1.InMemoryMachineTemplate) {
			m := r.NewMachine(name, false)
			Expect(yaml.UnmarshalStrict([]byte(words), &m.Infra.Spec.Shape)).To(Succeed())
			template := &infrav1.InMemoryMachineTemplate{ObjectMeta: *m.Infra.ObjectMeta.DeepCopy()}
			template.Spec.Template.Spec = m.Infra.Spec
			Expect(admin.Create(ctx, template)).To(Succeed())
			Expect(m.Create(ctx, admin)).To(Succeed())
			return m, template
		}
		m, template := create("gpu", `{zones: 2, coresPerZone: 4, memoryPerZone: 8Gi, devicesPerZone: {example.com/gpu: 2}, labels: {kubernetes.io/arch: arm64}}`)
		Eventually(current(ctx, m.Infra)).Should(beReady())
		Eventually(current(ctx, template)).Should(And(beReady(), HaveField("Status.NodeInfo", infrav1.NodeInfo{Architecture: "arm64", OperatingSystem: "linux"})))
		Expect(template.Status.Capacity).To(HaveKeyWithValue(corev1.ResourceName("example.com/gpu"), BeComparableTo(resource.MustParse("4"))))
		Expect(r.nodes(ctx)()).To(ContainElement(HaveField("Status.Capacity", BeComparableTo(template.Status.Capacity))))

		m, template = create("unfit", `{zones: 1, coresPerZone: 2, memoryPerZone: 8Gi, kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: "0-1"}}`)
		invalid := And(haveCondition(infrav1.ConditionReady, false, infrav1.ReasonInvalidShape), haveMessage("leave some for pods"))
		Eventually(current(ctx, template)).Should(And(invalid, HaveField("Status.Capacity", BeEmpty())))
		Eventually(current(ctx, m.Infra)).Should(And(invalid, HaveField("Status.StartedAt", BeNil())))
	})

	It("stands still under the paused annotation", func(ctx SpecContext) {
		r, _ := startRehearsal(ctx)
		m := r.NewMachine("worker", false)
		m.Infra.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
		Expect(m.Create(ctx, admin)).To(Succeed())
		Eventually(current(ctx, m.Infra)).Should(And(haveCondition(infrav1.ConditionPaused, true, infrav1.ReasonPaused), HaveField("Status.StartedAt", BeNil())))
		edit(ctx, admin, m.Infra, func() { m.Infra.Annotations = nil })
		Eventually(current(ctx, m.Infra)).Should(beReady())
	})
})

var _ = Describe("A machine's timers", func() {
	It("end within their jitter, at the same moment however often they are looked at", func() {
		random, begin := rand.New(rand.NewPCG(1, 1)), time.Unix(1e9, 0)
		ends := map[time.Time]bool{}
		for i := range 200 {
			m := inmemorytest.NewCluster("team", "a").NewMachine(fmt.Sprint(i), true)
			timer := infrav1.PartBehaviour{Provisioning: infrav1.Provisioning{StartupDuration: "10s", StartupJitter: "0.5"}}
			m.Infra.Spec.Behaviour = infrav1.Behaviour{VM: timer, Node: timer, Etcd: timer, APIServer: timer}
			m.Infra.Status.StartedAt = new(metav1.NewMicroTime(begin))
			run := func(pause func(wait time.Duration) time.Duration) time.Time {
				obj := m.Infra.DeepCopy()
				for now := begin; ; {
					p := progressOf(obj, m.Owner, now)
					if report(obj, p); p.wait == 0 {
						Expect(obj).To(beReady())
						return now
					}
					now = now.Add(pause(p.wait))
				}
			}
			end := run(func(wait time.Duration) time.Duration { return wait })
			Expect(end.Sub(begin)).To(And(BeNumerically(">=", 30*time.Second), BeNumerically("<=", 45*time.Second)))
			Expect(run(func(wait time.Duration) time.Duration {
				return min(wait, time.Duration(random.Int64N(int64(5*time.Second))))
			})).To(Equal(end))
			ends[end] = true
		}
		Expect(ends).To(HaveLen(200))
	})

	It("are over for a Node that Cluster API has seen", func() {
		m := inmemorytest.NewCluster("team", "a").NewMachine("worker", false)
		Expect(progressOf(m.Infra, m.Owner, time.Time{}).machine.Node).To(BeFalse())
		m.Owner.Status.NodeRef.Name = m.Infra.Name
		Expect(progressOf(m.Infra, m.Owner, time.Time{}).machine.Node).To(BeTrue())
	})
})
