package autoscaling_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/cluster/clustertest"
)

// maxUnfitNodes is the cap that the specs set.
const maxUnfitNodes = 2

// configure writes the module's settings, with these declared machines.
func configure(ctx context.Context, declared string) {
	GinkgoHelper()
	settings := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "nearside-autoscaling"},
		Data:       map[string]string{"config.yaml": fmt.Sprintf("wait: 2s\nmaxUnfitNodes: %d\n", maxUnfitNodes)},
	}
	if declared != "" {
		settings.Data["machines.yaml"] = declared
	}
	Expect(client.IgnoreAlreadyExists(lab.Client.Create(ctx, settings.DeepCopy()))).To(Succeed())
	Expect(lab.Client.Update(ctx, settings)).To(Succeed())
}

// turn is `kubectl numa enable` or `disable`.
func turn(ctx context.Context, verb string) {
	GinkgoHelper()
	kubectl(ctx, "", "numa "+verb+" autoscaling")
	awaitManager(ctx)
}

func awaitManager(ctx context.Context) {
	GinkgoHelper()
	kubectl(ctx, "", "-n nearside rollout status deployment/"+wellknown.ManagerName)
}

// guarded names the nodes that the autoscaler is told to keep.
func (a autoscaler) guarded(ctx context.Context) []string {
	var names []string
	for _, node := range nodes(ctx) {
		if node.Annotations[a.guard] == "true" {
			names = append(names, node.Name)
		}
	}
	return names
}

var _ = Describe("Karpenter", Label(karpenter.name), Ordered, karpenter.specs)

var _ = Describe("the Cluster Autoscaler", Label(clusterAutoscaler.name), Ordered, clusterAutoscaler.specs)

func (a autoscaler) specs() {
	BeforeAll(a.start, NodeTimeout(10*time.Minute))
	JustAfterEach(func(ctx SpecContext) {
		if CurrentSpecReport().Failed() {
			a.printState(ctx)
		}
		Expect(ended).NotTo(BeClosed(), "%s has ended", a.name)
		Expect(lab.Failed()).NotTo(Receive())
	})
	Context("without the module", a.withoutModule)
	Context("with the module", func() {
		BeforeAll(func(ctx SpecContext) {
			configure(ctx, "")
			kubectl(ctx, "", "annotate node "+base+" "+a.guard+"=true")
			turn(ctx, "enable")
		})
		Context("adding nodes", a.adding)
		Context("beside the scheduler's holds", a.holding)
		Context("for a pod that no type can align", a.capping)
		Context("removing nodes", a.removing)
	})
}

func (a autoscaler) withoutModule() {
	AfterAll(reset)

	It("adds no node for a pod that fits by totals and has no zone", func(ctx SpecContext) {
		fragment(ctx)
		deploy(ctx, "late", 1, 4)
		pod := expectWaiting(ctx, "late")
		Consistently(cloud.Ordered, a.toAdd).Should(BeEmpty())
		Expect(lab.FitsNowhere(ctx, &pod)).To(Succeed())
	})

	It("adds one for a pod that exceeds the totals", func(ctx SpecContext) {
		deploy(ctx, "large", 1, 8)
		expectRunning(ctx, "large", 1)
		Expect(cloud.Ordered()).To(ConsistOf("small"))
	})
}

func (a autoscaler) adding() {
	AfterEach(reset)

	It("adds exactly one, on which the pod runs", func(ctx SpecContext) {
		ordered := orders()
		fragment(ctx)
		deploy(ctx, "late", 1, 4)
		expectRunning(ctx, "late", 1)
		Eventually(placeholders).WithArguments(ctx).Should(BeEmpty())
		Consistently(ordered, a.toAdd).Should(ConsistOf("small"))
		Expect(events(ctx, podsOf(ctx, "late")[0].Name)).To(ContainSubstring("NodeRequested"))
	})

	It("passes over the cheapest type, whose zones are too small", func(ctx SpecContext) {
		ordered := orders()
		deploy(ctx, "broad", 1, 10)
		expectRunning(ctx, "broad", 1)
		Eventually(placeholders).WithArguments(ctx).Should(BeEmpty())
		Expect(ordered()).To(ConsistOf("wide"))
	})

	// By totals, one member fits the first node and the others share a new one. By zones, they need two new ones.
	It("adds those that a whole gang needs, and no more", func(ctx SpecContext) {
		ordered := orders()
		fragment(ctx)
		deploy(ctx, "gang", 3, 5, gangOf(3))
		expectRunning(ctx, "gang", 3)
		Eventually(placeholders).WithArguments(ctx).Should(BeEmpty())
		Expect(ordered()).To(Or(ConsistOf("small", "small"), ConsistOf("wide")))
	})
}

func (a autoscaler) holding() {
	AfterEach(reset)

	It("adds none while a node is held for the pod, and one after the hold's deadline", func(ctx SpecContext) {
		clustertest.SetMakeRoom(ctx, lab, &v1.MakeRoom{Mode: v1.MakeRoomHold, After: &metav1.Duration{}, Deadline: &metav1.Duration{Duration: 2 * a.toAdd}})
		DeferCleanup(func(ctx context.Context) { clustertest.SetMakeRoom(ctx, lab, nil) })
		ordered := orders()
		fragment(ctx)
		deploy(ctx, "late", 1, 4)
		Eventually(states).WithArguments(ctx, "late").Should(ConsistOf(ContainSubstring("Room is held for it on " + base)))
		Consistently(ordered, a.toAdd).Should(BeEmpty())
		Expect(placeholders(ctx)).To(BeEmpty())

		expectRunning(ctx, "late", 1)
		Eventually(placeholders).WithArguments(ctx).Should(BeEmpty())
		Consistently(ordered, a.toAdd).Should(ConsistOf("small"))
	})
}

func (a autoscaler) capping() {
	AfterEach(reset)

	It("adds none if the types are declared", func(ctx SpecContext) {
		configure(ctx, string(Must(os.ReadFile(machines))))
		DeferCleanup(configure, "")
		ordered := orders()
		deploy(ctx, "hopeless", 1, 11, notOn("wide"))
		expectWaiting(ctx, "hopeless")
		Eventually(placeholders).WithArguments(ctx).Should(HaveLen(1))
		Consistently(ordered, a.toAdd).Should(BeEmpty())
	})

	It("stops at the cap and says why, also once the unfit nodes have gone and the manager has restarted", func(ctx SpecContext) {
		ordered := orders()
		deploy(ctx, "hopeless", 1, 12, notOn("wide"))
		pod := expectWaiting(ctx, "hopeless")
		Eventually(events).WithArguments(ctx, pod.Name).Should(MatchRegexp("NodeCapReached: .*needs 12 CPUs in one zone"))
		Expect(ordered()).To(HaveLen(maxUnfitNodes))

		// An autoscaler keeps a node on which a waiting pod fits by totals, so the pod has to go first.
		kubectl(ctx, "", "delete deployment hopeless")
		kubectl(ctx, "", "-n nearside rollout restart deployment/"+wellknown.ManagerName)
		awaitManager(ctx)
		Eventually(bought).WithArguments(ctx).Should(BeEmpty())

		deploy(ctx, "again", 1, 12, notOn("wide"))
		pod = expectWaiting(ctx, "again")
		Eventually(events).WithArguments(ctx, pod.Name).Should(ContainSubstring("NodeCapReached"))
		Expect(placeholders(ctx)).To(BeEmpty())
		Expect(ordered()).To(HaveLen(maxUnfitNodes))
	})
}

func (a autoscaler) removing() {
	// By totals, both new nodes' pods fit the first node. By zones, either new node can go, but not both.
	It("removes an unneeded node, and leaves the one whose pod would align nowhere else", func(ctx SpecContext) {
		ordered := orders()
		fragment(ctx)
		deploy(ctx, "late", 1, 4)
		expectRunning(ctx, "late", 1)
		// Karpenter knows a cordon only by this taint, which no controller of the lab adds.
		cordon := fmt.Sprintf("taint nodes %s %s %s:NoSchedule", base, bought(ctx)[0], corev1.TaintNodeUnschedulable)
		kubectl(ctx, "", cordon)
		deploy(ctx, "light", 1, 1)
		expectRunning(ctx, "light", 1)
		kubectl(ctx, "", cordon+"-")
		Expect(ordered()).To(HaveLen(2))

		Eventually(bought).WithArguments(ctx).Should(HaveLen(1))
		expectRunning(ctx, "late", 1)
		expectRunning(ctx, "light", 1)
		kept := bought(ctx)
		Consistently(bought, a.toRemove).WithArguments(ctx).Should(Equal(kept))
		Expect(a.guarded(ctx)).To(ConsistOf(base, kept[0]))
		Expect(ordered()).To(HaveLen(2))
	})

	It("removes that one too once the module is off, which leaves only the user's own annotation", func(ctx SpecContext) {
		ordered := orders()
		turn(ctx, "disable")
		Expect(a.guarded(ctx)).To(ConsistOf(base))
		for _, node := range nodes(ctx) {
			Expect(slices.Concat(keys(node.Labels), keys(node.Annotations))).NotTo(ContainElement(HavePrefix("nearside.dev/")), node.Name)
		}
		Expect(placeholders(ctx)).To(BeEmpty())

		Eventually(bought).WithArguments(ctx).Should(BeEmpty())
		expectWaiting(ctx, "late")
		Expect(ordered()).To(BeEmpty())
	})
}

func keys(m map[string]string) []string { return slices.Collect(maps.Keys(m)) }
