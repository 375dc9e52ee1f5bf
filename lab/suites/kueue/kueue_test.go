package kueue_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/kueue"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/podinfo"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

func active(ctx context.Context) metav1.Condition {
	var check api.AdmissionCheck
	Expect(lab.Client.Get(ctx, client.ObjectKey{Name: "numa-zones"}, &check)).To(Succeed())
	return ptr.Deref(meta.FindStatusCondition(check.Status.Conditions, api.ConditionActive), metav1.Condition{})
}

// turn is `kubectl numa enable` or `disable`, and waits for the new manager.
func turn(ctx context.Context, verb string) {
	GinkgoHelper()
	kubectl(ctx, "", "numa "+verb+" kueue")
	kubectl(ctx, "", "-n nearside rollout status deployment/"+wellknown.ManagerName)
}

func events(ctx context.Context, name string) string {
	return kubectl(ctx, "", "get events --field-selector involvedObject.name="+name)
}

var _ = Describe("the real Kueue", Ordered, ContinueOnFailure, func() {
	BeforeAll(func(ctx SpecContext) {
		turn(ctx, "enable")
		Eventually(active).WithArguments(ctx).Should(HaveField("Reason", "ModuleRunning"))
	})
	AfterEach(removeJobs)

	It("admits, without the check, two jobs of which one cannot start", func(ctx SpecContext) {
		submit(ctx, job("job-a", "unchecked", 4, 5), job("job-b", "unchecked", 4, 5))
		Eventually(podsOf).WithArguments(ctx, "job-").Should(Equal(census{Running: 6, Waiting: 2}))
	})

	It("starts one of two such jobs whole, lends the other's quota, and starts it when there is room", func(ctx SpecContext) {
		submit(ctx, job("job-a", "training", 4, 5), job("job-b", "training", 4, 5))
		first, second := oneOf(ctx, "job-a", "job-b", "2 of 4 pods fit now")
		expectRunning(ctx, first, 4)
		Eventually(events).WithArguments(ctx, second).Should(ContainSubstring("worker needs 5 CPUs in one zone; free: 3, 3"))

		By("submitting a third, for which there is quota only if the second gives its own back")
		submit(ctx, job("small", "training", 1, 2))
		expectRunning(ctx, "small", 1)
		Expect(podsOf(ctx, second)).To(BeZero())

		kubectl(ctx, "", "delete job "+first)
		expectRunning(ctx, second, 4)
	})

	// The module evicts a Workload itself because of this. Once the spec fails, it need not.
	It("keeps the quota of a Workload reserved for the delay that another check asks for", func(ctx SpecContext) {
		kubectl(ctx, "", `patch admissioncheck manual --subresource status --type merge -p {"status":{"conditions":[`+
			`{"type":"Active","status":"True","reason":"Manual","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`)
		submit(ctx, job("delayed", "manual", 1, 5))
		holdQuota := ConsistOf(Satisfy(func(w api.Workload) bool { return kueue.HoldsQuota(&w) && len(w.Status.AdmissionChecks) == 1 }))
		Eventually(workloads).WithArguments(ctx).Should(holdQuota)
		retry := api.Check{Name: "manual", State: api.Retry, RequeueAfterSeconds: 600, LastTransitionTime: metav1.Now()}
		kubectl(ctx, "", fmt.Sprintf(`patch workload %s --subresource status --type merge -p {"status":{"admissionChecks":[%s]}}`,
			workloads(ctx)[0].Name, Must(json.Marshal(retry))))
		Eventually(workloads).WithArguments(ctx).Should(ConsistOf(HaveField("Status.RequeueState", Not(BeZero()))))
		Consistently(workloads, "3s", "250ms").WithArguments(ctx).Should(holdQuota)
	})

	It("deactivates a job whose pods fit a node's totals and no zone", func(ctx SpecContext) {
		submit(ctx, job("wide", "training", 2, 10))
		Eventually(workloads).WithArguments(ctx).Should(ConsistOf(HaveField("Spec.Active", HaveValue(BeFalse()))))
		Eventually(events).WithArguments(ctx, "wide").Should(And(ContainSubstring("NeverFitsZones"), ContainSubstring("needs 10 CPUs in one zone")))
		Expect(pods(ctx)).To(BeEmpty())
	})

	It("holds a JobSet back until all of its Jobs fit", func(ctx SpecContext) {
		submit(ctx, job("earlier", "training", 3, 5))
		expectRunning(ctx, "earlier", 3)
		submit(ctx, jobSet("set"))
		expectQueued(ctx, "set", "3 of 5 pods fit now")
		Expect(podsOf(ctx, "set")).To(BeZero())

		kubectl(ctx, "", "delete job earlier")
		expectRunning(ctx, "set", 5)

		By("counting its pods once, now that they are bound")
		submit(ctx, job("later", "training", 2, 5))
		expectRunning(ctx, "later", 2)
	})

	It("starts each group of a LeaderWorkerSet whole", func(ctx SpecContext) {
		submit(ctx, job("earlier", "training", 3, 5))
		expectRunning(ctx, "earlier", 3)
		submit(ctx, leaderWorkerSet("serve", 1))
		expectQueued(ctx, "serve", "3 of 4 pods fit now")
		Expect(podsOf(ctx, "serve")).To(BeZero())

		kubectl(ctx, "", "delete job earlier")
		expectRunning(ctx, "serve", 4)

		By("adding a group, for which there is quota and no room")
		kubectl(ctx, "", "scale leaderworkerset serve --replicas 2")
		expectQueued(ctx, "serve", "2 of 4 pods fit now; in flavor default")
		Expect(podsOf(ctx, "serve")).To(Equal(census{Running: 4}))
	})

	It("keeps a plain pod gated until it fits, and then counts it once", func(ctx SpecContext) {
		submit(ctx, job("earlier", "training", 6, 5))
		expectRunning(ctx, "earlier", 6)
		submit(ctx, header("v1", "Pod", "plain", "training")+"spec: "+podSpec(5, "Never"))
		expectQueued(ctx, "plain", "0 of 1 pods fit now")

		kubectl(ctx, "", "delete job earlier")
		expectRunning(ctx, "plain", 1)
		submit(ctx, job("later", "training", 5, 5))
		expectRunning(ctx, "later", 5)
	})

	It("judges the nodes that topology-aware scheduling has chosen", func(ctx SpecContext) {
		// Kueue packs by totals, so it puts all three on one node.
		submit(ctx, job("packed", "topology", 3, 5))
		expectQueued(ctx, "packed", "2 of 3 pods fit now; in the topology domain that Kueue chose")
		kubectl(ctx, "", "delete job packed")

		submit(ctx, job("even", "topology", 6, 4))
		expectRunning(ctx, "even", 6)
	})

	It("binds the sample's gang whole or not at all, after another pod has taken the room that it passed with", func(ctx SpecContext) {
		// The gate keeps the gang's pods from the scheduler for as long as the spec needs.
		sample := string(Must(os.ReadFile(samples + "job.yaml")))
		submit(ctx, strings.Replace(sample, "restartPolicy: Never", "restartPolicy: Never\n      schedulingGates: [{name: example.com/wait}]", 1))
		Eventually(pods).WithArguments(ctx).Should(HaveLen(4))
		submit(ctx, job("outsider", "unchecked", 3, 5))
		expectRunning(ctx, "outsider", 3)
		for _, pod := range pods(ctx) {
			Expect(lab.Client.Patch(ctx, &pod, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"schedulingGates": null}}`)))).To(Succeed())
		}
		Eventually(pods).WithArguments(ctx).Should(ContainElement(WithTransform(whyWaiting, ContainSubstring("3 of 4"))))
		Expect(podsOf(ctx, "train")).To(Equal(census{Waiting: 4}))

		kubectl(ctx, "", "delete job outsider")
		expectRunning(ctx, "train", 4)
	})

	It("is not left with a check that nothing answers, and keeps jobs running while the module is turned off and on", func(ctx SpecContext) {
		submit(ctx, job("earlier", "training", 2, 5))
		expectRunning(ctx, "earlier", 2)
		refusal, err := Must(lab.Command(ctx, lab.Kubeconfig, "", "kubectl numa disable kueue")).CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(refusal)).To(ContainSubstring("answers AdmissionCheck numa-zones"))

		for _, queue := range strings.Fields(kubectl(ctx, "", "get clusterqueues -o name")) {
			kubectl(ctx, "", "patch "+queue+` --type merge -p {"spec":{"admissionChecksStrategy":null}}`)
		}
		kubectl(ctx, "", "delete admissioncheck numa-zones")
		turn(ctx, "disable")
		submit(ctx, job("later", "training", 2, 5))
		expectRunning(ctx, "later", 2)

		By("putting the check back under the running jobs")
		before := pods(ctx)
		turn(ctx, "enable")
		Expect(lab.ApplyFiles(ctx, samples+"queue.yaml")).To(Succeed())
		Eventually(workloads).WithArguments(ctx).Should(HaveEach(HaveField("Status.AdmissionChecks", ConsistOf(HaveField("State", api.Ready)))))
		Expect(pods(ctx)).To(Equal(before))
	})
})

func whyWaiting(pod corev1.Pod) string { return podinfo.Condition(&pod, corev1.PodScheduled).Message }
