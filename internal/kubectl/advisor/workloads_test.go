package advisor_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	build "github.com/nearside-operator/nearside/internal/kubectl/snapshot/snapshottest"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// templateOf has the limits of [build.Pinned], and any further fields of a pod's spec.
func templateOf(cpus int, spec ...string) string {
	return fmt.Sprintf("{spec: {schedulerName: topo-aware-scheduler, containers: [{name: app, resources: {limits: {cpu: %d, memory: 1Gi}}}], %s}}", cpus, strings.Join(spec, ", "))
}

func manifest(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}", apiVersion, kind, name, spec)
}

func deployment(name string, replicas, cpus int, spec ...string) string {
	return manifest("apps/v1", "Deployment", name, fmt.Sprintf("replicas: %d, template: %s, %s", replicas, templateOf(cpus), strings.Join(spec, ", ")))
}

func training(master, workers, cpus int) string {
	return manifest("kubeflow.org/v1", "PyTorchJob", "train",
		fmt.Sprintf("pytorchReplicaSpecs: {Master: {template: %s}, Worker: {replicas: %d, template: %s}}", templateOf(master), workers, templateOf(cpus)))
}

// member is a pod of the Deployment of that name.
func member(of string, i, cpus int) build.Pod {
	return pinned(fmt.Sprint(of, "-", i), cpus).OwnedBy("ReplicaSet", of+"-5d8f7").Label("pod-template-hash", "5d8f7")
}

func subjectsIn(s *snapshot.Snapshot, manifests ...string) (*advisor.Cluster, []advisor.Subject) {
	GinkgoHelper()
	documents, err := yamlfile.Parse("f.yaml", strings.NewReader("---\n"+strings.Join(manifests, "\n---\n")), limits.AsKubectl)
	Expect(err).NotTo(HaveOccurred())
	objects, err := workload.Objects(documents)
	Expect(err).NotTo(HaveOccurred())
	read, err := workload.Read(objects, workload.Cluster{Definitions: s.Definitions})
	Expect(err).NotTo(HaveOccurred())
	s.Definitions = read.Definitions
	c := advisor.New(s)
	var subjects []advisor.Subject
	for _, w := range read.Workloads {
		subjects = append(subjects, c.FromFile(w))
	}
	return c, subjects
}

func explainAll(s *snapshot.Snapshot, manifests ...string) []*answer.Explanation {
	GinkgoHelper()
	c, subjects := subjectsIn(s, manifests...)
	return c.ExplainAll(subjects, nil)
}

func capacityAll(s *snapshot.Snapshot, manifests ...string) []*answer.Capacity {
	GinkgoHelper()
	c, subjects := subjectsIn(s, manifests...)
	return c.CapacityAll(subjects, nil)
}

func defragAll(s *snapshot.Snapshot, manifests ...string) *answer.Plan {
	GinkgoHelper()
	c, subjects := subjectsIn(s, manifests...)
	plan, err := c.DefragAll(subjects, advisor.Search{Moves: 4, Trials: 100_000})
	Expect(err).NotTo(HaveOccurred())
	return plan
}

func placing(placed, wanted int) OmegaMatcher {
	return And(HaveField("Placed", placed), HaveField("Wanted", wanted))
}

func fitting(pods int) OmegaMatcher { return And(HaveField("Fits", true), placing(pods, pods)) }

func failing(placed, wanted int) OmegaMatcher {
	return And(HaveField("Fits", false), placing(placed, wanted))
}

func remedying(text string) OmegaMatcher {
	return HaveField("Remedies", ContainElement(HaveField("Message", ContainSubstring(text))))
}

func waiting(s *snapshot.Snapshot, pods ...build.Pod) *snapshot.Snapshot {
	for _, p := range pods {
		s.Pods = append(s.Pods, *p.Pod)
	}
	return s
}

var _ = Describe("a workload", func() {
	It("fits only with all of its replicas", func() {
		Expect(explainAll(cluster(node("a")), deployment("du", 2, 10))).To(ConsistOf(fitting(2)))
		Expect(explainAll(cluster(node("a")), deployment("du", 3, 10))).To(ConsistOf(And(failing(2, 3),
			HaveField("Groups", ConsistOf(HaveField("Message", "app needs 10 CPUs in one zone; free: 6, 6"))),
			remedying("cpu: 8 instead of 10"), remedying("set spec.replicas to 2 instead of 3"))))
	})

	It("fits only with all of its templates", func() {
		e := explainAll(cluster(node("a")), training(10, 2, 10))[0]
		Expect(e).To(And(failing(2, 3), HaveField("Role", "Worker"), HaveField("Subject.Template", "spec.pytorchReplicaSpecs.Worker.template")))
		Expect(e.Templates).To(HaveExactElements(placing(1, 1), placing(1, 2)))
	})

	It("wants nothing at 0 replicas, and one pod on each open node as a DaemonSet", func() {
		Expect(explainAll(cluster(node("a")), deployment("du", 0, 20))).To(ConsistOf(And(fitting(0), HaveField("Groups", HaveLen(1)))))
		agent := manifest("apps/v1", "DaemonSet", "agent", "template: "+templateOf(4))
		s := cluster(node("a").Run(0, pinned("agent-a", 4).OwnedBy("DaemonSet", "agent")), node("b"), node("c").Free(2, 2), node("d").Taint("ran"))
		Expect(explainAll(s, agent)).To(ConsistOf(And(failing(2, 3), HaveField("Running", 1), HaveField("Groups", HaveExactElements(
			HaveField("Nodes", []string{"c"}), HaveField("Nodes", []string{"d"}))))))
	})

	It("shares the room with the others, of which those that fit whole come first", func() {
		all := explainAll(cluster(node("a"), node("b")), deployment("big", 5, 10), deployment("one", 2, 10), deployment("two", 1, 10))
		Expect(all).To(HaveExactElements(And(failing(1, 5), noting("shares the room")), fitting(2), fitting(1)))
	})

	It("gets only remedies that hold beside the others", func() {
		all := explainAll(cluster(node("a")), deployment("one", 2, 10), deployment("two", 1, 12))
		Expect(all[1]).To(And(failing(0, 1), remedying("cpu: 6 instead of 12"), remedying("best-effort")))
		all = explainAll(cluster(node("a")), deployment("one", 2, 10), deployment("two", 1, 13))
		Expect(all[1]).NotTo(remedying("best-effort"))
	})

	It("shares the quota with the others", func() {
		all := explainAll(quota("requests.cpu", "10", "0"), deployment("one", 2, 4), deployment("two", 2, 2))
		Expect(all).To(HaveExactElements(fitting(2), And(failing(1, 2), HaveField("Blockers", ConsistOf(ContainSubstring("enough for 1 pod"))))))
	})

	It("does not fit if one order of arrival leaves a pod no node", func() {
		s := func() *snapshot.Snapshot { return cluster(node("a").Free(16, 0), node("b").Free(16, 0)) }
		all := explainAll(s(), deployment("small", 2, 4), deployment("large", 1, 16))
		Expect(all).To(HaveExactElements(fitting(2), And(failing(1, 1), HaveField("DependsOnOrder", true),
			noting("first puts 2 pods of Deployment small on a, b, no node is left for a pod of Deployment large"))))
		Expect(explainAll(s(), deployment("small", 1, 4), deployment("large", 1, 16))).To(HaveEach(And(fitting(1), HaveField("Notes", BeEmpty()))))
	})

	It("finds the order that fills a template's only node, among too many to try", func() {
		s := func() *snapshot.Snapshot {
			nodes := []*build.Node{node("special").Label("nic", "e810")}
			for i := range 30 {
				nodes = append(nodes, node(fmt.Sprint("n", i)))
			}
			return cluster(nodes...)
		}
		many := []string{deployment("a", 35, 2), deployment("b", 35, 3), deployment("c", 35, 4), deployment("d", 10, 12)}
		Expect(explainAll(s(), many...)).To(HaveEach(And(HaveField("Fits", true), HaveField("OrdersUntried", true), noting("too many orders"))))
		choosy := manifest("batch/v1", "Job", "choosy", "template: "+templateOf(2, "nodeSelector: {nic: e810}"))
		Expect(explainAll(s(), append(many, choosy)...)[4]).To(And(HaveField("Fits", false), HaveField("DependsOnOrder", true)))
	})

	It("fits if a pod has only to wait for the one that it must be near", func() {
		near := "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + host + ", labelSelector: {matchLabels: {job-name: db}}}]}}"
		Expect(explainAll(cluster(node("a"), node("b")), manifest("batch/v1", "Job", "app", "template: "+templateOf(8, near)),
			manifest("batch/v1", "Job", "db", "template: "+templateOf(2)))).To(HaveEach(fitting(1)))
	})

	It("needs a rack for each group that wants one to itself", func() {
		set := "{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: llm, annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: rack}}, " +
			"spec: {replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: " + templateOf(4) + "}}}"
		Expect(explainAll(cluster(node("a").Label("rack", "1"), node("b").Label("rack", "1")), set)).To(ConsistOf(failing(2, 4)))
		Expect(explainAll(cluster(node("a").Label("rack", "1"), node("b").Label("rack", "2")), set)).To(ConsistOf(fitting(4)))
	})

	It("needs room for each of its steps, but not for all at once", func() {
		steps := func(first, second int) string {
			return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "set", fmt.Sprintf(`replicatedJobs: [{name: load, template: {spec: {template: %s}}},
				{name: train, replicas: 2, dependsOn: [{name: load, status: Complete}], template: {spec: {template: %s}}}]`, templateOf(first), templateOf(second)))
		}
		Expect(explainAll(cluster(node("a")), steps(16, 16))).To(ConsistOf(fitting(2)))
		Expect(explainAll(cluster(node("a")), steps(20, 16))).To(ConsistOf(And(failing(0, 1), HaveField("Role", "load"))))
		Expect(capacityAll(cluster(node("a")), steps(20, 16))).To(ConsistOf(And(failing(0, 1), HaveField("Replicas", 0))))
	})

	It("gets remedies in its own fields as a virtual machine, each of which works", func() {
		vm := func(metadata, cpu string) string {
			return manifest("kubevirt.io/v1", "VirtualMachine", "router", fmt.Sprintf(`runStrategy: Always, template: {metadata: {%s},
				spec: {schedulerName: topo-aware-scheduler, domain: {cpu: {dedicatedCpuPlacement: true, %s}, memory: {guest: 4Gi}}}}`, metadata, cpu))
		}
		s := func() *snapshot.Snapshot { return cluster(node("a").FullCores()) }
		e := explainAll(s(), vm("", "cores: 4, isolateEmulatorThread: true"))[0]
		Expect(e).To(And(failing(0, 1), remedying("EmulatorThreadCompleteToEvenParity"), remedying("isolateEmulatorThread to false"), Not(remedying("ask for"))))
		Expect(e.Remedies).To(ContainElement(HaveField("Edits", ConsistOf(answer.Edit{Field: "spec.template.spec.domain.cpu.cores", From: "4", To: "5"}))))
		for _, edited := range []string{
			vm("", "cores: 5, isolateEmulatorThread: true"), vm("", "cores: 4"),
			vm("annotations: {alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity: 'true'}", "cores: 4, isolateEmulatorThread: true"),
		} {
			Expect(explainAll(s(), edited)).To(ConsistOf(fitting(1)))
		}
	})

	It("is told how much less memory its guest needs", func() {
		vm := func(guest string) string {
			return manifest("kubevirt.io/v1", "VirtualMachineInstance", "db",
				"schedulerName: topo-aware-scheduler, domain: {cpu: {cores: 4, dedicatedCpuPlacement: true}, memory: {guest: "+guest+"}}")
		}
		edit := explainAll(cluster(node("a")), vm("64Gi"))[0].Remedies[0].Edits[0]
		Expect(edit).To(And(HaveField("Field", "spec.domain.memory.guest"), HaveField("To", MatchRegexp(`^6[45]\d\d\dMi$`))))
		Expect(explainAll(cluster(node("a")), vm(edit.To))).To(ConsistOf(fitting(1)))
	})
})

var _ = Describe("a workload that runs", func() {
	full := func() *build.Node { return node("a").Run(0, member("du", 0, 12)).Run(1, member("du", 1, 12)) }

	It("has its pods counted as placed", func() {
		Expect(explainAll(cluster(full()), deployment("du", 2, 12))).To(ConsistOf(And(
			fitting(2), HaveField("State", answer.StatePlaced), HaveField("Running", 2), HaveField("Remedies", BeEmpty()))))
		Expect(defragAll(cluster(full()), deployment("du", 2, 12))).To(And(HaveField("Found", true), HaveField("Moves", BeEmpty())))
		Expect(explainAll(cluster(full()), deployment("d", 2, 12))).To(ConsistOf(failing(0, 2)))
	})

	It("is never told to remove them", func() {
		s := func() *snapshot.Snapshot {
			return waiting(cluster(full(), node("b").Free(12, 0).Taint("ran")), member("du", 2, 12))
		}
		e := explainAll(s(), deployment("du", 3, 12))[0]
		Expect(e).To(And(failing(2, 3), HaveField("State", answer.StateWaiting), Not(remedying("end or move")), remedying("set spec.replicas to 2")))
		Expect(defragAll(s(), deployment("du", 3, 12))).To(And(HaveField("Found", false), placing(2, 3), HaveField("Unmovable", HaveKeyWithValue("the workload's own", 2))))
	})

	It("takes their room for an edited template, unless a rolling update would keep them", func() {
		Expect(explainAll(cluster(full()), deployment("du", 2, 16, "strategy: {type: Recreate}"))).To(ConsistOf(And(fitting(2), noting("counted as free"))))
		Expect(explainAll(cluster(full()), deployment("du", 2, 17, "strategy: {type: Recreate}"))).To(ConsistOf(failing(0, 2)))
		Expect(explainAll(cluster(full()), deployment("du", 2, 16))).To(ConsistOf(And(failing(0, 2), noting("set maxUnavailable to 1"), Not(remedying("end or move")))))
	})

	It("keeps them where too few run for a rolling update to end one, and is told so with new requests", func() {
		rolling := func(cpus, unavailable int) string {
			return deployment("du", 3, cpus, fmt.Sprintf("strategy: {rollingUpdate: {maxUnavailable: %d}}", unavailable))
		}
		Expect(explainAll(cluster(full()), rolling(12, 1))[0].Remedies).To(ContainElement(And(
			HaveField("Resizes", ConsistOf(HaveField("To", "8"))),
			HaveField("Edits", ConsistOf(answer.Edit{Field: "spec.strategy.rollingUpdate.maxUnavailable", From: "1", To: "2"})))))
		Expect(explainAll(cluster(full()), rolling(8, 1))).To(ConsistOf(And(failing(0, 3), noting("set maxUnavailable to 2"))))
		Expect(explainAll(cluster(full()), rolling(8, 2))).To(ConsistOf(fitting(3)))
	})

	It("keeps their number if its manifest gives none", func() {
		scaled := manifest("apps/v1", "Deployment", "du", "strategy: {type: Recreate}, template: "+templateOf(16))
		Expect(explainAll(cluster(full().Run(0, member("du", 2, 4))), scaled)).To(ConsistOf(failing(2, 3)))
	})

	DescribeTable("needs room for an update",
		func(stored, from, to string, updates bool) {
			s := cluster(full())
			for i := range s.Pods {
				for j := range s.Pods[i].Spec.Containers {
					s.Pods[i].Spec.Containers[j].Image = stored
				}
			}
			network := "{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: front, annotations: {k8s.v1.cni.cncf.io/resourceName: example.com/vf}}}"
			Expect(explainAll(s, network, strings.Replace(deployment("du", 2, 12), from, to, 1))).To(ConsistOf(HaveField("Fits", !updates)))
		},
		Entry("of its image", "ran/du:1", "name: app", "name: app, image: 'ran/du:2'", true),
		Entry("but not for a mirror", "mirror.example/ran/du:1", "name: app", "name: app, image: 'ran/du:1'", false),
		Entry("nor for a resolved tag", "ran/du@sha256:5d8f7", "name: app", "name: app, image: 'ran/du:1'", false),
		Entry("of its networks", "", "{spec: {", "{metadata: {annotations: {k8s.v1.cni.cncf.io/networks: front}}, spec: {", true),
		Entry("of its pod affinity", "", "{spec: {",
			"{spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {}}]}}, ", true),
		Entry("of its spread", "", "{spec: {", "{spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}], ", true),
	)

	It("is blocked by an edit to a scheduler name that nothing serves", func() {
		mistyped := strings.Replace(deployment("du", 2, 12), "scheduler,", "schedular,", 1)
		Expect(explainAll(cluster(full()), mistyped)).To(ConsistOf(And(failing(0, 2), HaveField("Blockers", HaveLen(1)))))
	})

	It("wants the extra pod of an update that is stuck", func() {
		surge := pinned("du-new", 12).OwnedBy("ReplicaSet", "du-7c9").Label("pod-template-hash", "7c9")
		Expect(explainAll(waiting(cluster(full()), surge), deployment("du", 2, 12))).To(ConsistOf(failing(2, 3)))
	})

	It("does not pay its quota twice", func() {
		s := waiting(quota("pods", "2", "2"), member("du", 0, 4), member("du", 1, 4))
		Expect(explainAll(s, deployment("du", 2, 4))).To(ConsistOf(fitting(2)))
	})
})

var _ = DescribeTable("a scheduler's name",
	func(name string, served bool, others ...build.Pod) {
		e := explain(waiting(cluster(node("a")), others...), pod("app 2").Scheduler(name))
		Expect(e.Fits).To(Equal(served))
		if !served {
			Expect(e).To(And(placing(0, 1), HaveField("Blockers", ConsistOf(ContainSubstring("no pod shows that anything serves that name")))))
		}
	},
	Entry("blocks if it is mistyped", "topo-aware-schedular", false),
	Entry("blocks if it is that of the stock program", "kube-scheduler", false,
		build.NewPod("kube-scheduler-a").On("a").With(func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} })),
	Entry("passes with a pod of that scheduler", "volcano", true, build.NewPod("volcano-scheduler-x2k4p").On("a")),
	Entry("passes with a pod that it has bound", "other", true, build.NewPod("web").Scheduler("other").On("a")),
	Entry("blocks once it ignores new pods", "other", false, build.NewPod("web").Scheduler("other").On("a"), build.NewPod("late").Scheduler("other").Aged(2*time.Minute)),
)

var _ = It("notes that another image places the pods", func() {
	s := cluster(node("a"))
	s.Schedulers[0].Spec.SchedulerImage = "registry.example/scheduler-plugins:1"
	Expect(explain(s, pod("app 2"))).To(noting("has an imageSpec, so another program"))
	Expect(capacity(s, pod("app 2"))).To(noting("imageSpec"))
})

var _ = Describe("the capacity for a workload", func() {
	two := func() *snapshot.Snapshot { return cluster(node("a"), node("b")) }

	It("counts a Deployment's pods, and says whether its replicas fit", func() {
		Expect(capacityAll(two(), deployment("du", 5, 10))).To(ConsistOf(And(failing(4, 5), HaveField("Replicas", 4), HaveField("Jobs", 0))))
	})

	It("counts whole jobs", func() {
		Expect(capacityAll(two(), training(2, 2, 7))).To(ConsistOf(And(fitting(3), HaveField("Jobs", 4), HaveField("PodsPerJob", 3), HaveField("Replicas", 12))))
		Expect(capacityAll(two(), training(10, 2, 10))).To(ConsistOf(And(HaveField("Jobs", 1), HaveField("Replicas", 3), HaveField("ByTotals", 6))))
		Expect(capacityAll(quota("pods", "7", "0"), training(1, 2, 1))).To(ConsistOf(And(fitting(3), HaveField("Jobs", 2), HaveField("Blockers", HaveLen(1)))))
	})

	It("leaves the others what they want", func() {
		Expect(capacityAll(two(), deployment("one", 1, 10), deployment("two", 2, 10))).To(HaveExactElements(
			And(fitting(1), HaveField("Replicas", 2)), And(fitting(2), HaveField("Replicas", 3))))
	})
})

var _ = Describe("a plan for several pods", func() {
	scattered := func() *snapshot.Snapshot {
		return cluster(crowded("a", replica("x", 4)), crowded("b", replica("y", 4)), node("c").Free(4, 4))
	}

	It("clears several nodes", func() {
		plan := defragAll(scattered(), deployment("du", 2, 16))
		Expect(plan).To(And(HaveField("Found", true), placing(2, 2), HaveField("Cordon", []string{"a", "b"})))
		Expect(movesOf(plan)).To(ConsistOf("x to c", "y to c"))
		Expect(movesOf(defragAll(scattered(), deployment("one", 1, 16), deployment("two", 1, 16)))).To(HaveLen(2))
	})

	It("is not found if there is room for only some", func() {
		Expect(defragAll(scattered(), deployment("du", 3, 16))).To(And(HaveField("Found", false), placing(0, 3)))
	})

	It("also cordons a node whose room a replacement could take", func() {
		plan := defragAll(cluster(crowded("a", replica("x", 4)), crowded("b"), node("c").Free(4, 4)), deployment("du", 2, 16))
		Expect(plan).To(And(HaveField("Cordon", []string{"a", "b"}), WithTransform(movesOf, ConsistOf("x to c"))))
	})

	It("makes the pods fit on random clusters, once it is followed", func() {
		plans := 0
		for seed := range uint64(150) {
			du := deployment("du", 2+int(seed%2), 12)
			plan := defragAll(withMoves(seed, nil), du)
			moved := map[string]string{}
			for _, move := range plan.Moves {
				if move.To != move.From {
					moved[move.Pod.Name] = move.To
				}
			}
			if len(moved) > 0 && len(moved) == len(plan.Moves) {
				plans++
				Expect(explainAll(withMoves(seed, nil), du)[0].Fits).To(BeFalse(), "seed %d", seed)
				Expect(explainAll(withMoves(seed, moved), du)[0].Fits).To(BeTrue(), "seed %d", seed)
			}
		}
		Expect(plans).To(BeNumerically(">", 10))
	})
})

// withMoves is a random cluster in which some pods have been bound to other nodes.
func withMoves(seed uint64, moved map[string]string) *snapshot.Snapshot {
	random, nodes := rand.New(rand.NewPCG(seed, 5)), map[string]*build.Node{}
	var all []*build.Node
	var leaving []build.Pod
	for i := range 3 {
		n := node(fmt.Sprint("n", i))
		for j := range 4 {
			if p := replica(fmt.Sprint("p", i, j), 2+random.IntN(5)); moved[p.Name] == "" {
				n.Run(j%2, p)
			} else {
				leaving = append(leaving, p)
			}
		}
		all, nodes[n.Object.Name] = append(all, n), n
	}
	for _, p := range leaving {
		nodes[moved[p.Name]].Bind(p.Aged(time.Duration(p.Spec.Containers[0].Resources.Limits.Cpu().Value()) * time.Second))
	}
	return cluster(all...)
}
