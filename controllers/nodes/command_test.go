package nodes

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/testcluster"
)

var _ = Describe("The module's own DaemonSet", func() {
	var template corev1.PodTemplateSpec
	BeforeEach(func(ctx SpecContext) {
		Expect(cluster.Install(ctx, "config/nodes")).To(Succeed())
		var daemons appsv1.DaemonSet
		Expect(admin.Get(ctx, client.ObjectKey{Namespace: env.Namespace, Name: component}, &daemons)).To(Succeed())
		template = daemons.Spec.Template
	})

	It("fits a control-plane node that has no network yet, and no worker", func() {
		Expect(template.Spec).To(And(HaveField("HostNetwork", true), HaveField("DNSPolicy", corev1.DNSDefault)))
		Expect(template.Spec.Containers).To(HaveEach(HaveField("Ports", BeEmpty())))
		for _, key := range []string{
			cloud.RolePrefix + "control-plane", corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable,
			"node.cloudprovider.kubernetes.io/uninitialized", "node.cilium.io/agent-not-ready",
		} {
			taint := &corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
			Expect(scheduling.TolerationsTolerateTaint(GinkgoLogr, template.Spec.Tolerations, taint, false)).To(BeTrue(), key)
		}
		affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec})
		for role, fits := range map[string]bool{cloud.RolePrefix + "control-plane": true, nodeRole: false} {
			Expect(affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{role: ""}}})).To(Equal(fits))
		}
	})

	It("gives labels and pod CIDRs under its own account, and shows its health on its pod", func(ctx SpecContext) {
		Expect(template.Labels).To(HaveKeyWithValue(module.AloneLabel, Module.Name))
		pod := create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "nodes-1"}, Spec: template.Spec})
		account, err := cluster.As(ctx, template.Spec.ServiceAccountName, pod)
		Expect(err).NotTo(HaveOccurred())
		ec2 := newEC2()
		node := launch(ctx, ec2, worker("i-1").Attached(0, 0, "2001:db8::/80"))
		settings := create(ctx, configMap(configFor(cloud.AWS, ec2.URL, withIPAM, "")))

		recorded, requests := testcluster.Record(account)
		lifetime, cancel := context.WithCancel(context.Background())
		ended := make(chan error)
		go func() { ended <- runAlone(lifetime, recorded, host.Env{Namespace: pod.Namespace, Pod: pod.Name}, "0") }()
		DeferCleanup(func() {
			cancel()
			Expect(<-ended).To(Succeed())
			Expect(requests.Forbidden()).To(BeEmpty())
		})
		Eventually(labelsOf(ctx, node)).Should(HaveKey(nodeRole))
		Eventually(cidrsOf(ctx, node)).Should(ConsistOf("2001:db8::/80"))

		health := func() (string, error) {
			err := admin.Get(ctx, client.ObjectKeyFromObject(pod), pod)
			shown := podinfo.Condition(pod, corev1.PodConditionType(module.ConditionPrefix+Module.Name))
			return shown.Reason + ": " + shown.Message, err
		}
		Eventually(health).Should(Equal("Running: "))
		edit(ctx, settings, func(c *corev1.ConfigMap) { c.Data = configFor(cloud.AWS, ec2.URL, withIPAM, "dryRan: true") })
		Eventually(health).Should(HavePrefix("Running: it runs on its last valid configuration"))
	})
})
