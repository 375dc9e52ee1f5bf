package autoscaling

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/kubectl/toggle"
	"github.com/nearside-operator/nearside/internal/ledger/ledgertest"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/module/autoscaling/autoscalingtest"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const disabled, doNotDisrupt = autoscaling.ScaleDownDisabledAnnotation, placement.DoNotDisruptAnnotation

func patch(ctx context.Context, object client.Object, body string) {
	GinkgoHelper()
	Expect(cluster.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(body)))).To(Succeed())
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func inOurs(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: testcluster.Namespace, Name: name}
}

func nodeOf(ctx context.Context, name string) *corev1.Node {
	node := &corev1.Node{}
	Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: name}, node)).To(Succeed())
	return node
}

func annotationsOf(ctx context.Context, name string) map[string]string {
	return nodeOf(ctx, name).Annotations
}

// addNode gives it two zones of 8 CPUs, and a running pod in a zone for each count.
func addNode(ctx context.Context, name, instanceType string, pods ...int) {
	node, report := autoscalingtest.Node(name, instanceType, 8, 8)
	node.Annotations, node.Status.Allocatable["hugepages-2Mi"] = map[string]string{"owner": "user"}, resource.MustParse("1Gi")
	create(ctx, node)
	for zone, cpus := range pods {
		pod := autoscalingtest.Pod(fmt.Sprint(name, "-", zone), cpus)
		pod.UID, pod.Spec.NodeName = "", name
		create(ctx, pod)
		ledgertest.Hold(report, pod.UID, zone, ledgertest.Zone{CPUs: cpus})
	}
	create(ctx, &numa.Topology{NodeResourceTopology: *Must(numa.Encode(report))})
	patch(ctx, node, `{"spec": {"taints": null}}`) // no controller lifts the taint of a new node
}

func addWaiting(ctx context.Context, name string, cpus int) *corev1.Pod {
	pod := autoscalingtest.Pod(name, cpus)
	pod.UID, pod.Spec.Containers[0].Resources.Limits["hugepages-2Mi"] = "", resource.MustParse("2Mi")
	create(ctx, pod)
	pod.Status.Conditions = autoscalingtest.Unschedulable(time.Now().Add(-time.Minute), "").Conditions
	Expect(cluster.Client.Status().Update(ctx, pod)).To(Succeed())
	return pod
}

func placeholders(ctx context.Context) []corev1.Pod {
	var pods corev1.PodList
	Expect(cluster.Client.List(ctx, &pods, client.HasLabels{wellknown.PlaceholderLabel})).To(Succeed())
	return pods.Items
}

func setConfig(ctx context.Context, content string) {
	settings := &corev1.ConfigMap{ObjectMeta: inOurs(autoscaling.ConfigMapName), Data: map[string]string{autoscaling.ConfigFile: content}}
	Expect(client.IgnoreAlreadyExists(cluster.Client.Create(ctx, settings.DeepCopy()))).To(Succeed())
	Expect(cluster.Client.Update(ctx, settings)).To(Succeed())
}

const nodeClaim = `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: claim}
spec:
  nodeClassRef: {group: example.com, kind: Class, name: default}
  requirements: []
  startupTaints: [{key: example.com/starting, effect: NoSchedule}]
status:
  nodeName: old
  allocatable: {cpu: "16"}
  conditions: [{type: Drifted, status: "True", reason: ImageDrifted, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]
`

// Node old has 3 free CPUs in each zone.
var _ = Describe("the module", Ordered, func() {
	var manager running
	restart := func(enabled ...module.Module) {
		manager.stop()
		manager = startManager(enabled...)
	}
	writes := func() []string {
		return slices.DeleteFunc(manager.Writes(), func(request string) bool {
			return strings.HasSuffix(request, "reviews") || strings.Contains(request, "/events")
		})
	}
	ours := func(key string) map[string]string {
		return map[string]string{"owner": "user", key: "true", autoscaling.GuardAnnotation: key}
	}
	unguarded := map[string]string{"owner": "user"}

	BeforeAll(func(ctx SpecContext) {
		startCluster()
		patch(ctx, &corev1.Namespace{ObjectMeta: named(testcluster.Namespace)}, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
		addNode(ctx, "old", "small", 5, 5)
		manager = startManager()
		DeferCleanup(func() { manager.stop() })
	})

	It("writes nothing while it has never been on", func() {
		Eventually(manager.All).Should(ContainElement("GET /api/v1/nodes"))
		Consistently(writes, "500ms").Should(BeEmpty())
	})

	It("guards a node, and asks for another with a pod that restricted Pod Security admits", func(ctx SpecContext) {
		create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: named(Module.ClusterRoleBinding()), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: Module.ClusterRole()},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: testcluster.Namespace, Name: wellknown.ManagerName}},
		})
		restart(thisModule)
		Eventually(annotationsOf).WithArguments(ctx, "old").Should(Equal(ours(disabled)))
		Eventually(eventsOf).WithArguments(ctx, "old").Should(ConsistOf(MatchRegexp("ScaleDownBlocked: .*default/old-0")))

		addWaiting(ctx, "late", 4)
		Eventually(placeholders).WithArguments(ctx).Should(ConsistOf(And(
			HaveField("Spec.PreemptionPolicy", HaveValue(Equal(corev1.PreemptNever))), HaveField("Status.QOSClass", corev1.PodQOSBurstable),
			HaveField("OwnerReferences", ConsistOf(HaveField("Name", Module.ClusterRoleBinding()))))))
		Eventually(eventsOf).WithArguments(ctx, "late").Should(ConsistOf(HavePrefix("NodeRequested")))
		Expect(manager.Forbidden()).To(BeEmpty())
	})

	It("writes nothing at rest, after a restart or a typo in its settings", func(ctx SpecContext) {
		setConfig(ctx, "maxUnfitNodes: 1")
		restart(thisModule)
		Eventually(manager.All).Should(ContainElement(HaveSuffix(autoscaling.StateName)))
		setConfig(ctx, "maxUnfitNodes: [")
		Eventually(eventsOf).WithArguments(ctx, autoscaling.ConfigMapName).Should(ConsistOf(HavePrefix("InvalidConfiguration")))
		Consistently(writes, "1s").Should(BeEmpty())
		setConfig(ctx, "maxUnfitNodes: 1")
	})

	It("keeps the cap after the unfit node has gone and the manager has restarted, until the state is deleted", func(ctx SpecContext) {
		Expect(cluster.Client.Delete(ctx, autoscalingtest.Pod("late", 4))).To(Succeed())
		Eventually(placeholders).WithArguments(ctx).Should(BeEmpty())
		addNode(ctx, "idle", "small")
		first := addWaiting(ctx, "wide", 10)
		Eventually(placeholders).WithArguments(ctx).Should(HaveLen(1))
		Eventually(time.Since).WithArguments(placeholders(ctx)[0].CreationTimestamp.Time).Should(BeNumerically(">", time.Second))
		addNode(ctx, "unfit", "other")
		Eventually(eventsOf).WithArguments(ctx, "wide").Should(ContainElements(HavePrefix("NodeUnfit"), MatchRegexp("NodeCapReached: .*type other")))
		Expect(metric("added_nodes_total")).To(HaveKeyWithValue("unfit", 1.0))

		for _, object := range []client.Object{first, nodeOf(ctx, "unfit")} {
			Expect(cluster.Client.Delete(ctx, object)).To(Succeed())
		}
		Expect(manager.Forbidden()).To(BeEmpty())
		restart(thisModule)
		addWaiting(ctx, "wide-again", 10)
		Eventually(eventsOf).WithArguments(ctx, "wide-again").Should(ConsistOf(HavePrefix("NodeCapReached")))
		Expect(placeholders(ctx)).To(BeEmpty())
		Expect(metric("capped_pods")).To(HaveKeyWithValue("", 1.0))

		Expect(cluster.Client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: inOurs(autoscaling.StateName)})).To(Succeed())
		Eventually(placeholders).WithArguments(ctx).Should(HaveLen(1))
	})

	It("finds Karpenter, and lifts the guard of a node that has drifted", func(ctx SpecContext) {
		installNodeClaims()
		restart(thisModule)
		Eventually(annotationsOf).WithArguments(ctx, "old").Should(Equal(ours(doNotDisrupt)))
		Eventually(nodeOf).WithArguments(ctx, "idle").Should(HaveField("Labels", HaveKey(autoscaling.TriedLabel)))

		claim := &unstructured.Unstructured{} // our type lacks fields that the definition requires
		Expect(yaml.Unmarshal([]byte(nodeClaim), claim)).To(Succeed())
		status := claim.Object["status"]
		create(ctx, claim)
		claim.Object["status"] = status
		Expect(cluster.Client.Status().Update(ctx, claim)).To(Succeed())
		Eventually(annotationsOf).WithArguments(ctx, "old").Should(Equal(unguarded))
		var read autoscaling.NodeClaim
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: "claim"}, &read)).To(Succeed())
		Expect(read).To(And(HaveField("Spec.StartupTaints", HaveLen(1)), HaveField("Status.Allocatable", HaveLen(1))))

		Expect(cluster.Client.Delete(ctx, claim)).To(Succeed())
		Eventually(annotationsOf).WithArguments(ctx, "old").Should(Equal(ours(doNotDisrupt)))
		Expect(manager.Forbidden()).To(BeEmpty())
	})

	It("needs to be told which autoscaler to serve if there are both", func(ctx SpecContext) {
		create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: clusterAutoscalerStatus}})
		source := &settingsSource{objects: &observer{server: cluster.Client, servesClaims: true, env: host.Env{Namespace: testcluster.Namespace}}}
		Expect(source.read(ctx, cluster.Client)).Error().To(MatchError(ContainSubstring("set autoscaler to Karpenter or ClusterAutoscaler")))
		setConfig(ctx, "autoscaler: Karpenter")
	})

	It("clears its marks and placeholders, and not what a user has applied, when it is only taken out of the list", func(ctx SpecContext) {
		addNode(ctx, "shared", "small", 6, 6)
		Eventually(annotationsOf).WithArguments(ctx, "shared").Should(Equal(ours(doNotDisrupt)))
		manager.stop()
		theirs := applycorev1.Node("shared").WithAnnotations(map[string]string{doNotDisrupt: "true"})
		Expect(cluster.Client.Apply(ctx, theirs, client.FieldOwner("user"))).To(Succeed())
		manager = startManager()
		Eventually(annotationsOf).WithArguments(ctx, "shared").Should(Equal(map[string]string{"owner": "user", doNotDisrupt: "true"}))
		Expect(annotationsOf(ctx, "old")).To(Equal(unguarded))
		Expect(nodeOf(ctx, "idle").Labels).To(And(HaveKey(corev1.LabelHostname), Not(HaveKey(autoscaling.TriedLabel))))
		Expect(placeholders(ctx)).To(BeEmpty())
	})

	It("leaves the nodes to the plugin once its binding has gone", func(ctx SpecContext) {
		restart(thisModule)
		Eventually(annotationsOf).WithArguments(ctx, "old").Should(Equal(ours(doNotDisrupt)))
		Eventually(placeholders).WithArguments(ctx).Should(HaveLen(1))
		manager.stop()
		Expect(cluster.Client.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: named(Module.ClusterRoleBinding())})).To(Succeed())
		asManager := Must(client.New(Must(cluster.As(ctx, wellknown.ManagerName, nil)), client.Options{Scheme: cluster.Scheme}))
		Eventually(asManager.List).WithArguments(ctx, &corev1.PersistentVolumeList{}).ShouldNot(Succeed())
		manager = startManager()
		Eventually(manager.Forbidden).Should(ConsistOf(HavePrefix("PATCH /api/v1/nodes/")))
		Expect(placeholders(ctx)).To(BeEmpty())

		user := Must(client.New(cluster.Config, client.Options{Scheme: toggle.Scheme()}))
		Must(toggle.Run(ctx, user, toggle.Request{Modules: []module.Module{thisModule}}))
		Expect(annotationsOf(ctx, "old")).To(Equal(unguarded))
		Expect(annotationsOf(ctx, "shared")).To(HaveKey(doNotDisrupt))
		Expect(autoscaling.IsMarked(nodeOf(ctx, "idle"))).To(BeFalse())
	})
})
