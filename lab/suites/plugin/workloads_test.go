package plugin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

func deployment(p build.Pod, replicas int) *appsv1.Deployment {
	set := replicaSet(p, replicas)
	return &appsv1.Deployment{ObjectMeta: set.ObjectMeta, Spec: appsv1.DeploymentSpec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template}}
}

func job(p build.Pod, workers int) *batchv1.Job {
	set := replicaSet(p, workers)
	set.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: set.ObjectMeta, Spec: batchv1.JobSpec{Parallelism: set.Spec.Replicas, Template: set.Spec.Template}}
}

// stored saves an object as `kubectl get -o json` prints it.
func stored(object client.Object) string {
	GinkgoHelper()
	live := object.DeepCopyObject().(client.Object)
	Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(object), live)).To(Succeed())
	return manifestOf(live)
}

func saved(name, content string) string {
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func settle(app string, fates map[string]int) {
	GinkgoHelper()
	Eventually(tally).WithArguments(app).Should(Equal(fates))
	awaitReports()
}

func placing(placed, wanted int) OmegaMatcher {
	return And(HaveField("Placed", placed), HaveField("Wanted", wanted), HaveField("Fits", placed == wanted))
}

// standInCRD serves a kind of another project, with any fields.
func standInCRD(group, version, kind, plural string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
		names: {kind: %[3]s, plural: %[4]s}, versions: [{name: %[2]s, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, version, kind, plural)
}

func apply(content string) {
	GinkgoHelper()
	Expect(lab.ApplyFiles(ctx, saved("applied.yaml", "---\n"+content))).To(Succeed())
}

var _ = Describe("a live workload", func() {
	It("has its running pods counted, by name, piped in and from its manifest", func() {
		du := deployment(inPool("cnf", pod("du", "app 10")), 4)
		create(du)
		settle("du", map[string]int{"Running": 4})
		forms := func() [][]string {
			return [][]string{{"deploy/du"}, {"deployments.v1.apps/du"}, {"-f", stored(du)}, {"-f", manifestOf(du)}}
		}
		for _, form := range forms() {
			Expect(numa(append([]string{"explain"}, form...)...)).To(Equal(outcome{Out: "Deployment default/du has 4 of 4 pods placed.\n"}))
		}

		du.Spec.Replicas = new(int32(5))
		Expect(lab.Client.Patch(ctx, du.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"replicas": 5}}`)))).To(Succeed())
		settle("du", map[string]int{"Running": 4, "Unschedulable": 1})
		for _, form := range forms() {
			Expect(ask[answer.Explanation](append([]string{"explain"}, form...)...)).To(And(placing(4, 5), HaveField("Running", 4),
				HaveField("Remedies", And(Not(BeEmpty()), Not(ContainElement(HaveField("Type", answer.RemedyRemove)))))), "%v", form)
		}
		Expect(numa("__complete", "explain", "deploy/d").Out).To(HavePrefix("deploy/du\n"))
		Expect(numa("capacity", "deploy/du").Code).To(Equal(1))
		Expect(numa("defrag", "deploy/du")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("4 pods (the workload's own)"))))
		Expect(numa("explain", "deploy/gone")).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring(`"gone" not found`))))
		Expect(numa("explain", "ran/du")).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring(`no kind "ran", and no pod "du" in namespace "ran"`))))
	})

	It("gets as many pods running as were said to fit", func() {
		train := job(confinedTo(gpu0, pod("train", "app 2 example.com/gpu=2")), 3)
		Expect(ask[answer.Explanation]("explain", "-f", manifestOf(train))).To(placing(2, 3))
		create(train)
		settle("train", map[string]int{"Running": 2, "Unschedulable": 1})
		Expect(ask[answer.Explanation]("explain", "job/train")).To(And(placing(2, 3), HaveField("Running", 2)))
	})

	It("is blocked by a scheduler name that nothing serves", func() {
		create(deployment(pod("du", "app 2").Scheduler("topo-aware-schedular"), 2))
		settle("du", map[string]int{"Pending": 2})
		Expect(ask[answer.Explanation]("explain", "deploy/du")).To(And(placing(0, 2), HaveField("Blockers", HaveLen(1))))
	})

	It("of another project's kind gets its network's devices, from the cluster and from a snapshot", func() {
		apply(standInCRD("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs") + "\n---\n" +
			standInCRD("k8s.cni.cncf.io", "v1", "NetworkAttachmentDefinition", "network-attachment-definitions"))
		const train = `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: train, namespace: default}, spec: {pytorchReplicaSpecs: {Worker: {replicas: 7,
			template: {metadata: {annotations: {k8s.v1.cni.cncf.io/networks: fast}}, spec: {containers: [{name: app, image: app}]}}}}}}`
		apply(train + "\n---\n" + `{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, spec: {config: s3cr3t},
			metadata: {name: fast, namespace: default, annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/gpu, note: s3cr3t}}}`)
		Eventually(func() string { return numa("explain", "pytorchjob/train").Out }).Should(ContainSubstring("room for 6 of its 7 pods"))
		gathered := numa("gather", "--to", "-").Out
		Expect(gathered).NotTo(ContainSubstring("s3cr3t"))
		Expect(ask[answer.Explanation]("explain", "-f", saved("train.yaml", "---\n"+train), "--from", saved("snapshot.json", gathered))).To(placing(6, 7))
	})

	It("runs whole once a plan for several nodes is followed", func() {
		for i, name := range []string{cnf0, cnf1} {
			occupy(name, 16)
			other := []string{cnf1, cnf0}[i]
			cordon(other, true)
			cordon(gpu0, true)
			DeferCleanup(cordon, other, false)
			DeferCleanup(cordon, gpu0, false)
			run(replicaSet(pod("web-"+name, "app 4").With(func(p *corev1.Pod) { p.Spec.Affinity = nodesAmong(name, gpu0) }), 1))
			cordon(other, false)
			cordon(gpu0, false)
		}
		du := deployment(inPool("cnf", pod("du", "app 16")), 2)
		plan := ask[answer.Plan]("defrag", "-f", manifestOf(du))
		Expect(plan).To(And(HaveField("Cordon", []string{cnf0, cnf1}), HaveField("Moves", And(HaveLen(2), HaveEach(HaveField("To", gpu0))))))
		follow(plan)
		create(du)
		settle("du", map[string]int{"Running": 2})
	})
})

func nodesAmong(names ...string) *corev1.Affinity {
	among := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: names}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{among}}},
	}}}
}

var _ = Describe("a gang is explained in the scheduler's words", func() {
	// said waits until the scheduler has said the same of all of the job's pods, and returns that and one of the pods.
	said := func(count int, text string) (message, name string) {
		GinkgoHelper()
		messageOf := func(p corev1.Pod) string { return podinfo.Condition(&p, corev1.PodScheduled).Message }
		Eventually(pods).Should(And(HaveLen(count), HaveEach(WithTransform(messageOf, ContainSubstring(text)))))
		return messageOf(pods()[0]), pods()[0].Name
	}
	labelled := func(minimum string) build.Pod {
		return inPool("cnf", pod("train", "app 10")).Label(gang.NameLabel, "train").Label(gang.MinimumLabel, minimum)
	}

	It("when it lacks room, for a pod, for its job and from a snapshot", func() {
		apply(standInCRD("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups"))
		apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: train, namespace: default}, spec: {minMember: 5}}`)
		create(job(inPool("cnf", pod("train", "app 10")).Label(gang.CoschedulingLabel, "train"), 5))
		const count, lacks = "gang default/train waits for room: 4 of 5 pods fit.", "app needs 10 CPUs in one zone; free: 6, 6"
		message, name := said(5, count)
		Expect(message).To(ContainSubstring(lacks))
		from := saved("snapshot.json", numa("gather", "--to", "-").Out)
		for _, args := range [][]string{{"explain", name}, {"explain", "job/train"}, {"explain", name, "--from", from}} {
			Expect(ask[answer.Explanation](args...)).To(And(placing(4, 5), HaveField("Gang.Message", And(HavePrefix(count), HaveSuffix(lacks)))), "%v", args)
		}
	})

	DescribeTable("when its minimum is at fault",
		func(minimum, text string) {
			create(job(labelled(minimum), 2))
			message, name := said(2, text)
			for _, subject := range []string{name, "job/train"} {
				e := ask[answer.Explanation]("explain", subject)
				Expect(e.Fits).To(BeFalse())
				Expect(message).To(MatchRegexp("^" + regexp.QuoteMeta(e.Gang.Message) + `\.?$`))
			}
		},
		Entry("as no number", "two", "give a whole number"),
		Entry("as more than its pods", "3", "it has 2 of 3"),
	)
})
